"""Puts the Python package that was built with this machine's program on the path."""

import harness.fixtures  # noqa: F401
