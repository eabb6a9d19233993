"""Signing in from a Fabric notebook whose environment has no token service, such as one on Spark."""

import sys


def is_in_notebook() -> bool:
    return "notebookutils" in sys.modules


def default_credentials(bucket: str) -> dict[str, str] | None:
    """The notebook's token for Azure and OneLake, which any other way to sign in overrides."""
    if not bucket.startswith(("abfs", "az", "adl")):
        return None
    try:
        token = sys.modules["notebookutils"].credentials.getToken("storage")
    except Exception:  # such as from the stubs that people install on their own machines
        return None
    return {"bearer_token": token, "is_default": "true"} if token and isinstance(token, str) else None
