"""What Shoal raises. A statement that fails has committed nothing, unless the message says that it may have."""

import errno
import re
from typing import NoReturn


class Error(Exception):
    """The base of them all."""

    error_class: str | None = None
    """Delta's or Spark's name for the error, such as UNRESOLVED_COLUMN."""
    line: int | None = None
    column: int | None = None
    """The place in the SQL text, from 1."""


class InvalidError(Error, ValueError):
    """The statement, a setting or a value is wrong."""


class NotFoundError(Error):
    """A table or a file isn't there."""


class ExistsError(Error):
    """There is a table already."""


class CorruptError(Error):
    """Stored bytes break their format."""


class UnsupportedError(Error):
    """It is valid, but Shoal can't do it safely."""


class StorageError(Error, OSError):
    """Reading or writing failed."""


class OutOfMemoryError(Error, MemoryError):
    """Something that can't spill passed the memory limit."""


class ConflictError(Error):
    """Another writer won, on every rerun too. It is safe to try again."""


class CancelledError(Error):
    """Session.cancel was called. Ctrl-C raises KeyboardInterrupt instead."""


# By shoal_status, from 1, with the errno value that a result stream gives for each.
_KINDS: list[tuple[type[Error], int]] = [
    (InvalidError, errno.EINVAL),
    (NotFoundError, errno.ENOENT),
    (ExistsError, errno.EEXIST),
    (CorruptError, errno.EBADMSG),
    (UnsupportedError, errno.ENOSYS),
    (StorageError, errno.EIO),
    (OutOfMemoryError, errno.ENOMEM),
    (ConflictError, errno.EAGAIN),
    (CancelledError, errno.ECANCELED),
    (Error, errno.ENOTRECOVERABLE),
]


def _visible(message: str) -> str:
    """A message may quote anyone's text, which must not get to drive the terminal that shows it."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]", lambda c: f"\\u{ord(c[0]):04x}", message)


def _raise(status: int, error_class: str, message: str, line: int = 0, column: int = 0) -> NoReturn:
    message = _visible(message)
    error = _KINDS[status - 1][0](f"[{error_class}] {message}" if error_class else message)
    error.error_class, error.line, error.column = error_class or None, line or None, column or None
    raise error from None


def _raise_for_stream(code: int, message: str) -> NoReturn:
    named = re.fullmatch(r"\[([\w.]+)\] (.*)", message, re.DOTALL)
    status = next((number for number, kind in enumerate(_KINDS, 1) if kind[1] == code), len(_KINDS))
    _raise(status, named[1] if named else "", named[2] if named else message)
