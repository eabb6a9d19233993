"""The statements on one table, as methods."""

import abc
import datetime as dt
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from . import _result, _sql, _summary, _workers
from ._connection import Connection
from ._result import Result

Record = dict[str, Any]


def assignments(values: Mapping[str, str]) -> str:
    return ", ".join(f"{_sql.dotted(column)} = {_value(text)}" for column, text in values.items())


def inserted_row(values: Mapping[str, str]) -> str:
    return f"({_sql.names(list(values))}) VALUES ({', '.join(map(_value, values.values()))})"


def _value(text: str) -> str:
    if not isinstance(text, str):
        raise TypeError(f"{text!r:.60} is not SQL; write a value as ':name', and give it in params")
    return _sql.expression(text)


class Merge:
    """The clauses of a MERGE, in order. Conditions and values are SQL."""

    def __init__(self, session: Connection, start: str, source: _sql.Source, params: _sql.Parameters | None) -> None:
        self._session, self._text, self._source, self._params = session, start, source, params

    def _when(self, kind: str, condition: str | None, action: str) -> "Merge":
        text = f"{self._text}\nWHEN {kind}{_sql.where(condition, 'AND')} THEN {action}"
        return Merge(self._session, text, self._source, self._params)

    def when_matched_update(self, set: Mapping[str, str] | None = None, *, where: str | None = None) -> "Merge":
        """Without `set`, every column takes the source's value."""
        return self._when("MATCHED", where, f"UPDATE SET {'*' if set is None else assignments(set)}")

    def when_matched_delete(self, *, where: str | None = None) -> "Merge":
        return self._when("MATCHED", where, "DELETE")

    def when_not_matched_insert(self, values: Mapping[str, str] | None = None, *, where: str | None = None) -> "Merge":
        """Without `values`, every column takes the source's value."""
        return self._when("NOT MATCHED", where, f"INSERT {'*' if values is None else inserted_row(values)}")

    def when_not_matched_by_source_update(self, set: Mapping[str, str], *, where: str | None = None) -> "Merge":
        return self._when("NOT MATCHED BY SOURCE", where, f"UPDATE SET {assignments(set)}")

    def when_not_matched_by_source_delete(self, *, where: str | None = None) -> "Merge":
        return self._when("NOT MATCHED BY SOURCE", where, "DELETE")

    def execute(self) -> Record:
        """Gives num_affected_rows, num_updated_rows, num_deleted_rows and num_inserted_rows."""
        return _result.execute(self._session, self._text, self._params, _shoal_source=self._source)._records()[0]


class TableStatements(abc.ABC):
    """The methods of a Table, each of which runs one statement."""

    _name: str  # as SQL

    @property
    @abc.abstractmethod
    def _session(self) -> Connection: ...

    def _check(self) -> None:
        _result.execute(self._session, f"DESCRIBE {self._name}")

    def __repr__(self) -> str:
        return f"<shoal.Table {self._name}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.scan().__arrow_c_stream__()

    def scan(
        self,
        columns: _sql.Columns | None = None,
        where: str | None = None,
        version: int | dt.datetime | None = None,
        *,
        params: _sql.Parameters | None = None,
    ) -> Result:
        """Reads the table, or the version with a number or current at a time."""
        source = self._name + ("" if version is None else _sql.as_of(version))
        wanted = "*" if columns is None else _sql.names(columns)
        return _result.execute(self._session, f"SELECT {wanted} FROM {source}{_sql.where(where)}", params)

    def changes(self, start: int | dt.datetime, end: int | dt.datetime | None = None) -> Result:
        """The change data feed between two versions or times, both included. The default end is the latest version."""
        return _result.execute(self._session, _sql.change_feed(self._name, start, end))

    def version(self) -> int:
        """The latest version's number."""
        return int(self.history(1)[0]["version"])

    def schema(self) -> dict[str, str]:
        """Each column's type in SQL, such as "decimal(10,2)", by its name and in order."""
        rows = _result.execute(self._session, f"DESCRIBE {self._name}")._records()
        columns = itertools.takewhile(lambda row: row["data_type"], rows)  # partitions and keys follow, under headings
        return {row["col_name"]: row["data_type"] for row in columns}

    def restore(self, version: int | dt.datetime, *, dry_run: bool = False) -> Record:
        """Commits the table as it was at a version or a time, and gives the numbers of files restored and removed."""
        statement = f"RESTORE TABLE {self._name} TO{_sql.as_of(version)}{' DRY RUN' * dry_run}"
        return _result.execute(self._session, statement)._report()

    def history(self, limit: int | None = None) -> list[Record]:
        """Commits, newest first."""
        return _result.execute(
            self._session, f"DESCRIBE HISTORY {self._name}{'' if limit is None else f' LIMIT {limit:d}'}"
        )._reports()

    def detail(self) -> Record:
        return _result.execute(self._session, f"DESCRIBE DETAIL {self._name}")._report()

    def health(self) -> Record:
        """How well the table is laid out, with `findings` and the statement that mends each."""
        return _result.execute(self._session, f"DESCRIBE HEALTH {self._name}")._report()

    def check(self) -> Record:
        """Reads every live file. `problems` lists those that are missing, damaged or not as the log says."""
        return _result.execute(self._session, f"CHECK TABLE {self._name}")._report()

    def _change(self, statement: str, params: _sql.Parameters | None) -> int:
        return int(_result.execute(self._session, statement, params)._records()[0]["num_affected_rows"])

    def update(self, set: Mapping[str, str], where: str | None = None, *, params: _sql.Parameters | None = None) -> int:
        """`set` gives each column's new value as SQL. Returns the number of rows."""
        return self._change(f"UPDATE {self._name} SET {assignments(set)}{_sql.where(where)}", params)

    def delete(self, where: str | None = None, *, params: _sql.Parameters | None = None) -> int:
        """Returns the number of rows."""
        return self._change(f"DELETE FROM {self._name}{_sql.where(where)}", params)

    def merge(
        self,
        source: _sql.Source,
        on: str,
        *,
        source_alias: str = "s",
        target_alias: str = "t",
        schema_evolution: bool = False,
        params: _sql.Parameters | None = None,
    ) -> Merge:
        """Begins a MERGE. Nothing happens before its `execute`."""
        start = f"MERGE{' WITH SCHEMA EVOLUTION' * schema_evolution} INTO {self._name} AS {_sql.name(target_alias)}"
        start += f" USING _shoal_source AS {_sql.name(source_alias)} ON {_sql.expression(on)}"
        return Merge(self._session, start, source, params)

    def optimize(
        self,
        *,
        cluster_by: _sql.Columns | None = None,
        ranked: _sql.Columns | None = None,
        zorder_by: _sql.Columns | None = None,
        upgrade_protocol: bool = False,
        unpartition: bool = False,
        vorder: bool = False,
        full: bool = False,
        where: str | None = None,
        target_size: int | str | None = None,
        queries: _sql.Path | Sequence[str] | None = None,
        query_options: Mapping[str, _sql.Setting] | None = None,
        dry_run: bool = False,
        params: _sql.Parameters | None = None,
        executor: "_workers.Executor | None" = None,
        workers: int | None = None,
    ) -> Record:
        """Compacts or clusters the table, and gives the metrics.

        `queries` is the path of a query log, or a list of queries, to lay the table out for.

        With `executor`, a SparkSession or a concurrent.futures.Executor, its workers write the files. `workers` is how
        many tasks it runs at once, if it can't tell.
        """
        options: dict[str, _sql.Setting] = {"upgradeProtocol": True} if upgrade_protocol else {}
        if cluster_by:
            options["clusterBy"] = _sql.names(cluster_by)
        if unpartition:
            options["unpartition"] = True
        if ranked:
            options["ranked"] = _sql.names(ranked)
        if target_size is not None:
            options["targetSize"] = target_size
        statement = f"OPTIMIZE {self._name}{_sql.query_log(queries, query_options)}{' FULL' * full}{_sql.where(where)}"
        statement += f" ZORDER BY ({_sql.names(zorder_by)})" if zorder_by else ""
        statement += " VORDER" * vorder + " DRY RUN" * dry_run + _sql.clause("WITH", options)
        if executor is None or dry_run:
            result = _result.execute(self._session, statement, params)
        else:
            result = _workers.optimize(self._session, statement, params, executor, workers)
        return _summary.shown_as(dict(result._records()[0]["metrics"]), result._summarize)

    def advise(
        self, queries: _sql.Path | Sequence[str], *, query_options: Mapping[str, _sql.Setting] | None = None
    ) -> list[Record]:
        """Sets of keys for a query log or a list of queries, best first. It changes nothing.

        The first record also has the whole `advice`, with the `statements` that apply it.
        """
        statement = f"ADVISE {self._name}{_sql.query_log(queries, query_options)}"
        return _result.execute(self._session, statement, None)._reports()

    def vacuum(self, retain_hours: float | None = None, *, lite: bool = False, dry_run: bool = False) -> list[str]:
        """Deletes the files that no retained version needs. A dry run lists them instead."""
        retention = "" if retain_hours is None else f" RETAIN {retain_hours:f} HOURS"
        result = _result.execute(self._session, f"VACUUM {self._name}{' LITE' * lite}{retention}{' DRY RUN' * dry_run}")
        return _summary.shown_as([record["path"] for record in result._records()] if dry_run else [], result._summarize)
