"""The native engine behind a session: its settings, its lock and what is bound to it."""

import contextlib
import functools
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from . import _fabric, _native, _progress, _sql, errors

StorageOptions = Mapping[str, _sql.Setting]
Credentials = Callable[[str], str | StorageOptions | None]
_STORAGE = "shoal.storage."
ALL_ROWS = 2**63 - 1
TABLE, CSV, JSON, PARQUET = range(4)


def _ask(credentials: Credentials, bucket: str) -> tuple[bool, str]:
    """Whether it failed, and the reason or else the answer."""
    try:
        answer = credentials(bucket)
        return False, json.dumps({"bearer_token": answer} if isinstance(answer, str) else dict(answer or {}))
    except Exception as error:
        return True, f"{type(error).__name__}: {error}"


class Conf:
    """A session's settings, as SET and RESET see them."""

    def __init__(self, session: "Connection") -> None:
        self._session = session

    def _change(self, key: str, text: str | None) -> None:
        with self._session._working():
            _native.set_setting(self._session._engine, key, text)
            if key.lower().startswith(_STORAGE):
                self._session._storage[key.lower()] = text or ""

    def set(self, key: str, value: _sql.Setting) -> None:
        self._change(key, _sql.setting(value))

    def unset(self, key: str) -> None:
        self._change(key, None)

    def get(self, key: str, default: str | None = None) -> str | None:
        """The value in force, or `default` when the setting is unset."""
        with self._session._working():
            value = _native.get_setting(self._session._engine, key)
        return default if value is None else value


class Connection:
    """The part of a Session that its results, tables and writers work through."""

    def __init__(
        self,
        warehouse: _sql.Path | None = None,
        conf: Mapping[str, _sql.Setting] | None = None,
        *,
        storage_options: StorageOptions | None = None,
        credentials: Credentials | None = None,
        table_credentials: Credentials | None = None,
        progress: bool = True,
    ) -> None:
        if credentials and table_credentials:
            raise TypeError("give either credentials or table_credentials")
        folder = None if warehouse is None else os.fspath(warehouse)
        self._engine = _native.open_engine(folder, threading.main_thread().ident or 0)
        self._lock, self._shows_progress, self._process = threading.RLock(), progress, os.getpid()
        self._view_files: dict[str, object] = {}  # what the views that were made of results read, by name in lower case
        self._storage: dict[str, str] = {}  # for workers, since a secret can't be read back
        self._callbacks = credentials, table_credentials
        if callback := credentials or table_credentials:
            _native.supply_credentials(self._engine, functools.partial(_ask, callback), callback is table_credentials)
        elif _fabric.is_in_notebook():
            _native.supply_credentials(self._engine, functools.partial(_ask, _fabric.default_credentials), False)
        for key, value in {**(conf or {}), **{_STORAGE + k: v for k, v in (storage_options or {}).items()}}.items():
            self.conf.set(key, value)

    @property
    def conf(self) -> Conf:
        return Conf(self)

    def storage_options(self, location: _sql.Path) -> dict[str, str]:
        """Signs in for the table at a path or URL, and gives all that another process needs to use it.

        They hold the keys or the token itself, which may expire, and which nothing renews.
        """
        with self._working():
            return dict(json.loads(_native.storage_options(self._engine, os.fspath(location))))

    def _storage_settings(self) -> dict[str, str]:
        """As they were given, but without the secrets that were set in SQL."""
        shown = {row["key"].lower(): row["value"] for row in self._run("SET")}
        given = {key: self._storage.get(key) if value == "(hidden)" else value for key, value in shown.items()}
        return {key: value for key, value in given.items() if value and key.startswith(_STORAGE)}

    @contextlib.contextmanager
    def _working(self) -> Iterator[None]:
        if os.getpid() != self._process:
            raise errors.InvalidError("a session and its results don't survive a fork; connect again in this process")
        with self._lock, _progress.reporting(self._engine, self._shows_progress):
            yield

    @contextlib.contextmanager
    def _bound(self, params: _sql.Parameters | None, sources: Mapping[str, _sql.Source]) -> Iterator[None]:
        with self._working(), contextlib.ExitStack() as bindings:
            for name, value in (params or {}).items():
                _native.bind_value(self._engine, name, *_sql.parameter(value))
                bindings.callback(_native.bind_value, self._engine, name, None, None)
            for name, source in sources.items():
                if isinstance(source, _sql.Query):
                    self._run(f"CREATE OR REPLACE TEMP VIEW {_sql.name(name)} AS {source.text}")
                else:
                    _native.bind_stream(self._engine, name, _sql.stream(source))
                bindings.callback(_native.bind_stream, self._engine, name, None)
            yield

    def _run(self, statement: str) -> list[dict[str, Any]]:
        """Runs one statement that is no query, and gives its rows, if it has any."""
        with self._working():
            rows = _native.execute(self._engine, statement, -1, False)[0]
            text = (
                "" if rows is None else _native.write_rows(self._engine, _native.read_rows(rows, ALL_ROWS), JSON, None)
            )
        return [json.loads(line) for line in text.split("\n") if line]

    def _views(self) -> set[str]:
        """In lower case."""
        return {row["tableName"].lower() for row in self._run("SHOW TABLES") if row["isTemporary"]}

    def _describe(self, what: str) -> list[dict[str, Any]] | None:
        """The rows of a DESCRIBE, or None if its table doesn't exist."""
        try:
            return self._run(f"DESCRIBE {what}")
        except errors.Error as error:
            if error.error_class not in ("TABLE_OR_VIEW_NOT_FOUND", "DELTA_MISSING_DELTA_TABLE"):
                raise
            return None
