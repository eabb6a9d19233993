"""Sessions, and the entry points that open one when they are given none.

A session makes tables and a table may open a session, so both classes are here. What they do is in the modules below.
"""

import datetime as dt
import functools
import os
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from . import _native, _result, _sql
from ._connection import Connection, Credentials, StorageOptions
from ._result import Result
from ._table import Record, TableStatements
from ._writer import Writer

if TYPE_CHECKING:
    from ._reader import Reader
    from ._types import SparkType

_connected: "weakref.WeakValueDictionary[int, Session]" = weakref.WeakValueDictionary()  # the latest of each process


def _tables_under(root: _sql.Path, include: str | Sequence[str], exclude: str | Sequence[str]) -> str:
    clauses = [_sql.string(os.fspath(root))]
    for word, patterns in (("INCLUDE", include), ("EXCLUDE", exclude)):
        clauses += [f"{word} {_sql.string(each)}" for each in ([patterns] if isinstance(patterns, str) else patterns)]
    return " ".join(clauses)


class Catalog:
    """The part of PySpark's Catalog that a load asks."""

    def __init__(self, session: Connection) -> None:
        self._session = session

    def tableExists(self, tableName: str, dbName: str | None = None) -> bool:
        """Whether there is such a table or view."""
        name = _sql.table(tableName) if dbName is None else f"{_sql.name(dbName)}.{_sql.name(tableName)}"
        return self._session._describe(name) is not None

    def dropTempView(self, viewName: str) -> bool:
        """Whether there was one."""
        with self._session._working():
            exists = viewName.lower() in self._session._views()
            if exists:
                self._session._run(f"DROP VIEW {_sql.name(viewName)}")
                self._session._view_files.pop(viewName.lower(), None)
            return exists


class Session(Connection):
    """Settings, views and a warehouse. Threads may share one, and then take turns."""

    def sql(self, text: str, /, params: _sql.Parameters | None = None, **sources: _sql.Source) -> Result:
        """Runs one or more statements, and gives the last one's result.

        `params` has the values of :name. Each other keyword names a source, which one of the statements may read.
        PySpark's `args` may stand for `params`.
        """
        if params is None and isinstance(args := sources.get("args"), dict):
            params, sources = args, {name: source for name, source in sources.items() if name != "args"}
        with self._bound(params, sources):
            rows, offset = None, 0
            while offset >= 0:
                rows, offset = _native.execute(self._engine, text, offset, bool(sources))
            return Result(self, rows)

    def table(self, name: str) -> "Table":
        """A table in the warehouse, by `name` or `schema.name`. It has the methods of a DataFrame too."""
        return Table._at(self, _sql.table(name))

    def write(self, data: _sql.Source) -> Writer:
        """PySpark's `data.write`, for any source. It reads the rows once, as they come."""
        return Writer(self, data)

    @property
    def read(self) -> "Reader":
        from ._reader import Reader

        return Reader(self)

    @property
    def catalog(self) -> "Catalog":
        return Catalog(self)

    def createDataFrame(self, data: Any, schema: "str | SparkType | Sequence[str] | None" = None) -> Result:
        """A result made of any source, or of a list of tuples, dicts or Rows.

        `schema` is a list of names, text such as "id BIGINT, name STRING", or a StructType.
        """
        from ._reader import create_frame

        return create_frame(self, data, schema)

    def maintain(
        self,
        root: _sql.Path,
        *,
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        budget: int | str | None = None,
        time_limit: dt.timedelta | str | None = None,
        keep_vorder: bool = False,
        vacuum: bool = False,
        queries: _sql.Path | Sequence[str] | None = None,
        query_options: Mapping[str, _sql.Setting] | None = None,
        dry_run: bool = False,
    ) -> list[Record]:
        """Optimizes and checkpoints every table under a folder or bucket, and gives a record for each.

        A table that fails raises nothing, so that the rest are still done: its record has an `error`.
        """
        if isinstance(time_limit, dt.timedelta):
            time_limit = f"{time_limit.total_seconds():f}s"
        statement = f"MAINTAIN {_tables_under(root, include, exclude)}{_sql.query_log(queries, query_options)}"
        for words, value in (("BUDGET", budget), ("TIME LIMIT", time_limit)):
            statement += "" if value is None else f" {words} {_sql.string(str(value))}"
        statement += " KEEP VORDER" * keep_vorder + " VACUUM" * vacuum + " DRY RUN" * dry_run
        return _result.execute(self, statement)._reports()

    def health(
        self, root: _sql.Path, *, include: str | Sequence[str] = (), exclude: str | Sequence[str] = ()
    ) -> list[Record]:
        """The health of every table under a folder or bucket, the neediest first. A broken one has an `error`."""
        return _result.execute(self, f"DESCRIBE HEALTH UNDER {_tables_under(root, include, exclude)}")._reports()

    def advise(
        self,
        root: _sql.Path,
        queries: _sql.Path | Sequence[str],
        *,
        query_options: Mapping[str, _sql.Setting] | None = None,
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
    ) -> list[Record]:
        """A record with the `advice` for each table under a folder or bucket. A broken table has an `error`."""
        statement = f"ADVISE UNDER {_tables_under(root, include, exclude)}{_sql.query_log(queries, query_options)}"
        return _result.execute(self, statement)._reports()

    def cancel(self) -> None:
        """From another thread: makes the running statement fail soon, unless it has committed."""
        _native.cancel(self._engine)


def connect(
    warehouse: _sql.Path | None = None,
    conf: Mapping[str, _sql.Setting] | None = None,
    *,
    storage_options: StorageOptions | None = None,
    credentials: Credentials | None = None,
    table_credentials: Credentials | None = None,
    progress: bool = True,
) -> Session:
    """Opens a session. `warehouse` holds named tables; the default is $SHOAL_WAREHOUSE, or else ./warehouse.

    `storage_options` have delta-rs's names. `credentials` is called with a bucket's address whenever a token is needed,
    and gives a bearer token, or storage options with an optional `expires_at` in seconds since 1970.
    `table_credentials` is the same, but is called with each table's path, as a catalog needs.
    """
    session = Session(
        warehouse,
        conf,
        storage_options=storage_options,
        credentials=credentials,
        table_credentials=table_credentials,
        progress=progress,
    )
    _connected[os.getpid()] = session
    return session


def active_session() -> Session:
    """The one that `connect` gave last, if it is still in use, or else a new one."""
    return _connected.get(os.getpid()) or Session()


class OwnSession:
    """The session of a Table that was given none. Only the latest few are kept, since each may hold connections."""

    def __init__(self, storage_options: StorageOptions | None) -> None:
        self.storage_options = dict(storage_options or {})

    def get(self) -> Session:
        return _kept_session(self, os.getpid())


@functools.lru_cache(maxsize=8)
def _kept_session(owner: OwnSession, process: int) -> Session:
    return Session(storage_options=owner.storage_options)


def session_for(session: Session | None, storage_options: StorageOptions | None) -> Session:
    if session and storage_options:
        raise TypeError("give storage_options to shoal.connect, or leave out the session")
    return session or Session(storage_options=storage_options)


class Table(TableStatements):
    """The Delta table at a path. Each call sees its latest version. A `where` is SQL, with `params` for each :name."""

    def __init__(
        self, path: _sql.Path, *, session: Session | None = None, storage_options: StorageOptions | None = None
    ) -> None:
        self._given_or_own = session_for(session, storage_options) if session else OwnSession(storage_options)
        self._name = _sql.path(path)
        self._check()

    @classmethod
    def _at(cls, session: Session, name: str) -> "Table":
        table = cls.__new__(cls)
        table._given_or_own, table._name = session, name
        table._check()
        return table

    @property
    def _session(self) -> Session:
        return self._given_or_own.get() if isinstance(self._given_or_own, OwnSession) else self._given_or_own

    def _shoal_frame(self) -> Result:
        return self._session.read._table(self._name)

    def __getattr__(self, name: str) -> Any:
        """PySpark's `spark.table` gives a DataFrame, so a table has the methods of the result that reads it."""
        if name.startswith("_") or not hasattr(Result, name):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._shoal_frame(), name)


def write(
    path: _sql.Path,
    data: _sql.Source,
    mode: str = "error",
    *,
    cluster_by: _sql.Columns | None = None,
    partition_by: _sql.Columns | None = None,
    upgrade_protocol: bool = True,
    options: Mapping[str, _sql.Setting] | None = None,
    session: Session | None = None,
    storage_options: StorageOptions | None = None,
) -> None:
    """Writes rows to the table at `path`, making it if need be. Columns pair by name.

    A value that its column's type would change, such as 19.99 for an integer, is refused unless the option
    `exactValues` is false.

    `mode` says what happens if it exists: append, overwrite, error or ignore. `options` are writer options, and for a
    new table properties under `delta.` or `shoal.`.

    `cluster_by` gives a new table Spark's clustering feature, after which delta-rs and Polars can't write to it. With
    `upgrade_protocol=False` the keys are portable instead, and the table may be partitioned too.
    """
    writer = Writer(session_for(session, storage_options), data).mode(mode).options(**options or {})
    if cluster_by and not upgrade_protocol:
        writer.option("shoal.clustering.portable", True)
    writer.partitionBy(partition_by or ()).clusterBy(cluster_by or ()).save(path)
