"""delta-spark's `delta.tables`, so that a PySpark cell runs with a changed import.

Wherever that takes a SparkSession, this takes a shoal.Session, and a shoal.Result stands for a DataFrame. Conditions
and values are SQL strings, since there is no Column API.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from . import _reader, _result, _sql, _types, errors
from ._builder import TableBuilder
from ._result import Result
from ._session import Session, active_session
from ._table import assignments, inserted_row
from ._types import SparkType
from ._values import Row

__all__ = ["DeltaMergeBuilder", "DeltaOptimizeBuilder", "DeltaTable", "DeltaTableBuilder", "IdentityGenerator", "Row"]

_MATCHED, _NOT_MATCHED, _BY_SOURCE = _CLAUSE_ORDER = ("MATCHED", "NOT MATCHED", "NOT MATCHED BY SOURCE")


def _checked(session: Session | None) -> Session:
    if session is None:
        return active_session()
    if not isinstance(session, Session):
        raise TypeError(f"a {type(session).__name__} is no Shoal session; make one with spark = shoal.connect()")
    return session


def _condition(condition: str | None, keyword: str = "WHERE") -> str:
    return "" if condition is None else _sql.where(_sql.text(condition, "a condition"), keyword)


def _columns(values: Mapping[str, str] | None, argument: str) -> dict[str, str]:
    if not isinstance(values, Mapping | None):
        raise TypeError(f"'{argument}' must be a dict, not a {type(values).__name__}")
    if not values:
        raise ValueError(f"'{argument}' needs a dict of columns and their values")
    return {_sql.text(key, "a column"): _sql.text(value, f"the value of {key}") for key, value in values.items()}


def _integer(given: int, what: str) -> int:
    if not hasattr(given, "__index__"):
        raise ValueError(f"{what} must be an int, not {given!r:.60}")
    return int(given)


def _aliased(name: str, alias: str | None) -> str:
    return name if alias is None else f"{name} AS {_sql.name(alias)}"


class DeltaTable:
    """A Delta table. Each call sees its latest version. `forPath`, `forName` and the builders make one."""

    def __init__(self, session: Session, table: str, alias: str | None = None) -> None:
        """`table` is SQL. It is kept as a whole path, so that a later view of the same name can't take its place."""
        self._session = session
        self._table, name = _reader.locate(session, table)
        self._alias = alias or name

    def __repr__(self) -> str:
        return f"<shoal.spark.DeltaTable {self._table}>"

    @classmethod
    def forPath(
        cls, sparkSession: Session, path: _sql.Path, hadoopConf: Mapping[str, str] | None = None
    ) -> "DeltaTable":
        if hadoopConf:
            raise errors.UnsupportedError("Shoal has no use for hadoopConf; give storage_options to shoal.connect")
        return cls(_checked(sparkSession), _sql.path(path))

    @classmethod
    def forName(cls, sparkSession: Session, tableOrViewName: str) -> "DeltaTable":
        return cls(_checked(sparkSession), _sql.table(tableOrViewName))

    @classmethod
    def isDeltaTable(cls, sparkSession: Session, identifier: _sql.Path) -> bool:
        """Whether the path is a Delta table's folder."""
        return _checked(sparkSession)._describe(_sql.path(identifier)) is not None

    @classmethod
    def convertToDelta(
        cls, sparkSession: Session, identifier: str, partitionSchema: str | SparkType | None = None
    ) -> "DeltaTable":
        """`identifier` is like "parquet.`/data/sales`", and `partitionSchema` like "day DATE"."""
        session, (prefix, _, rest) = _checked(sparkSession), identifier.partition(".")
        is_path = prefix.lower() in ("delta", "parquet") and rest.startswith("`")
        folder = f"{prefix}.{_sql.dotted(rest)}" if is_path else _sql.dotted(identifier)
        partitions = "" if partitionSchema is None else f" PARTITIONED BY ({_types.columns_sql(partitionSchema)}\n)"
        session._run(f"CONVERT TO DELTA {folder}{partitions}")
        return cls(session, f"delta.{_sql.dotted(rest)}" if is_path else folder)

    @classmethod
    def create(cls, sparkSession: Session | None = None) -> "DeltaTableBuilder":
        """Without a session, the builders use the one that shoal.connect gave last."""
        return DeltaTableBuilder(_checked(sparkSession), "CREATE TABLE")

    @classmethod
    def createIfNotExists(cls, sparkSession: Session | None = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(_checked(sparkSession), "CREATE TABLE IF NOT EXISTS")

    @classmethod
    def replace(cls, sparkSession: Session | None = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(_checked(sparkSession), "REPLACE TABLE")

    @classmethod
    def createOrReplace(cls, sparkSession: Session | None = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(_checked(sparkSession), "CREATE OR REPLACE TABLE")

    def _execute(self, statement: str) -> Result:
        return _result.execute(self._session, statement)

    def alias(self, aliasName: str) -> "DeltaTable":
        """The same table, under the name that conditions use for it."""
        named = object.__new__(type(self))
        vars(named).update(vars(self), _alias=_sql.text(aliasName, "an alias"))
        return named

    def toDF(self) -> Result:
        """The table's rows, as they are each time that the result is read."""
        return _result.of_table(self._session, self._table, self._alias)

    def history(self, limit: int | None = None) -> Result:
        most = "" if limit is None else f" LIMIT {_integer(limit, 'limit')}"
        return self._execute(f"DESCRIBE HISTORY {self._table}{most}")

    def detail(self) -> Result:
        return self._execute(f"DESCRIBE DETAIL {self._table}")

    def delete(self, condition: str | None = None) -> None:
        self._execute(f"DELETE FROM {_aliased(self._table, self._alias)}{_condition(condition)}")

    def update(self, condition: str | None = None, set: Mapping[str, str] | None = None) -> None:
        changes = assignments(_columns(set, "set"))
        self._execute(f"UPDATE {_aliased(self._table, self._alias)} SET {changes}{_condition(condition)}")

    def merge(self, source: _sql.Source, condition: str) -> "DeltaMergeBuilder":
        """`source` is a result, or any other source. Nothing happens before the builder's `execute`."""
        if source is None or condition is None:
            raise ValueError("merge needs a source and a condition")
        return DeltaMergeBuilder(self, source, _condition(condition, "ON"))

    def optimize(self) -> "DeltaOptimizeBuilder":
        return DeltaOptimizeBuilder(self)

    def vacuum(self, retentionHours: float | None = None) -> Result:
        retention = "" if retentionHours is None else f" RETAIN {float(retentionHours):f} HOURS"
        return self._execute(f"VACUUM {self._table}{retention}")

    def restoreToVersion(self, version: int) -> Result:
        return self._execute(f"RESTORE TABLE {self._table} TO VERSION AS OF {_integer(version, 'version')}")

    def restoreToTimestamp(self, timestamp: str) -> Result:
        return self._execute(f"RESTORE TABLE {self._table} TO TIMESTAMP AS OF {_sql.string(timestamp)}")

    def generate(self, mode: str) -> None:
        if mode.lower() != "symlink_format_manifest":
            raise errors.InvalidError(f"the only mode is symlink_format_manifest, not {mode}")
        self._execute(f"GENERATE symlink_format_manifest FOR TABLE {self._table}")

    def _set(self, properties: Mapping[str, _sql.Setting]) -> None:
        self._execute(f"ALTER TABLE {self._table}{_sql.clause('SET TBLPROPERTIES', properties)}")

    def upgradeTableProtocol(self, readerVersion: int, writerVersion: int) -> None:
        reader, writer = _integer(readerVersion, "readerVersion"), _integer(writerVersion, "writerVersion")
        self._set({"delta.minReaderVersion": reader, "delta.minWriterVersion": writer})

    def addFeatureSupport(self, featureName: str) -> None:
        self._set({f"delta.feature.{featureName}": "supported"})

    def dropFeatureSupport(self, featureName: str, truncateHistory: bool | None = None) -> None:
        history = " TRUNCATE HISTORY" if truncateHistory else ""
        self._execute(f"ALTER TABLE {self._table} DROP FEATURE {_sql.name(featureName)}{history}")

    def _clone(
        self, as_of: str, target: _sql.Path, is_shallow: bool, replaces: bool, properties: Mapping[str, str] | None
    ) -> "DeltaTable":
        if not is_shallow:
            raise errors.UnsupportedError("a clone is shallow; pass isShallow=True, or copy with toDF().write")
        is_path = "/" in os.fspath(target) and not os.fspath(target).endswith("`")
        table = _sql.path(target) if is_path else _sql.table(os.fspath(target))
        statement = f"CREATE{' OR REPLACE' if replaces else ''} TABLE {table} SHALLOW CLONE {self._table}{as_of}"
        self._execute(statement + _sql.clause("TBLPROPERTIES", properties or {}))
        return DeltaTable(self._session, table)

    def clone(
        self,
        target: _sql.Path,
        isShallow: bool = False,
        replace: bool = False,
        properties: Mapping[str, str] | None = None,
    ) -> "DeltaTable":
        """`target` is a path if it has a slash, and otherwise a name."""
        return self._clone("", target, isShallow, replace, properties)

    def cloneAtVersion(
        self,
        version: int,
        target: _sql.Path,
        isShallow: bool = False,
        replace: bool = False,
        properties: Mapping[str, str] | None = None,
    ) -> "DeltaTable":
        return self._clone(f" VERSION AS OF {_integer(version, 'version')}", target, isShallow, replace, properties)

    def cloneAtTimestamp(
        self,
        timestamp: str,
        target: _sql.Path,
        isShallow: bool = False,
        replace: bool = False,
        properties: Mapping[str, str] | None = None,
    ) -> "DeltaTable":
        return self._clone(f" TIMESTAMP AS OF {_sql.string(timestamp)}", target, isShallow, replace, properties)


@dataclass(frozen=True, eq=False, repr=False)
class DeltaMergeBuilder:
    """A MERGE. Each call gives a new builder. Clauses of one kind are tried in the order in which they were added."""

    _target: DeltaTable
    _source: _sql.Source
    _on: str
    _clauses: tuple[tuple[str, str], ...] = ()  # the kind of each, and what follows it
    _evolves: bool = False

    def _when(self, kind: str, condition: str | None, action: str) -> "DeltaMergeBuilder":
        return replace(self, _clauses=(*self._clauses, (kind, f"{_condition(condition, 'AND')} THEN {action}")))

    def whenMatchedUpdate(
        self, condition: str | None = None, set: Mapping[str, str] | None = None
    ) -> "DeltaMergeBuilder":
        return self._when(_MATCHED, condition, f"UPDATE SET {assignments(_columns(set, 'set'))}")

    def whenMatchedUpdateAll(self, condition: str | None = None) -> "DeltaMergeBuilder":
        return self._when(_MATCHED, condition, "UPDATE SET *")

    def whenMatchedDelete(self, condition: str | None = None) -> "DeltaMergeBuilder":
        return self._when(_MATCHED, condition, "DELETE")

    def whenNotMatchedInsert(
        self, condition: str | None = None, values: Mapping[str, str] | None = None
    ) -> "DeltaMergeBuilder":
        return self._when(_NOT_MATCHED, condition, f"INSERT {inserted_row(_columns(values, 'values'))}")

    def whenNotMatchedInsertAll(self, condition: str | None = None) -> "DeltaMergeBuilder":
        return self._when(_NOT_MATCHED, condition, "INSERT *")

    def whenNotMatchedBySourceUpdate(
        self, condition: str | None = None, set: Mapping[str, str] | None = None
    ) -> "DeltaMergeBuilder":
        return self._when(_BY_SOURCE, condition, f"UPDATE SET {assignments(_columns(set, 'set'))}")

    def whenNotMatchedBySourceDelete(self, condition: str | None = None) -> "DeltaMergeBuilder":
        return self._when(_BY_SOURCE, condition, "DELETE")

    def withSchemaEvolution(self) -> "DeltaMergeBuilder":
        return replace(self, _evolves=True)

    def execute(self) -> Result:
        """Gives num_affected_rows, num_updated_rows, num_deleted_rows and num_inserted_rows."""
        if not self._clauses:
            raise errors.InvalidError("a merge needs a clause, such as whenMatchedUpdateAll or whenNotMatchedInsertAll")
        target, source, alias = self._target, _result.as_frame(self._source), None
        if isinstance(source, Result):
            alias = source._alias
            source = source._source_for(target._session)
        statement = f"MERGE{' WITH SCHEMA EVOLUTION' * self._evolves} INTO {_aliased(target._table, target._alias)}"
        statement += f" USING {_aliased('_shoal_source', alias)}{self._on}"
        for kind, rest in sorted(self._clauses, key=lambda clause: _CLAUSE_ORDER.index(clause[0])):
            statement += f"\nWHEN {kind}{rest}"
        return _result.execute(target._session, statement, _shoal_source=source)


class DeltaOptimizeBuilder:
    """An OPTIMIZE. Its result has the table's `path` and the `metrics`."""

    def __init__(self, table: DeltaTable) -> None:
        self._table = table
        self._filters: list[str] = []

    def where(self, partitionFilter: str) -> "DeltaOptimizeBuilder":
        """Keeps to the partitions that match this filter, and any earlier ones."""
        self._filters.append(_sql.expression(_sql.text(partitionFilter, "a filter")))
        return self

    def _execute(self, ordering: str) -> Result:
        where = _sql.where(" AND ".join(self._filters) or None)
        return self._table._execute(f"OPTIMIZE {self._table._table}{where}{ordering}")

    def executeCompaction(self) -> Result:
        """Compacts the table, or clusters it if it has keys."""
        return self._execute("")

    def executeZOrderBy(self, *cols: _sql.Columns) -> Result:
        return self._execute(f" ZORDER BY ({_sql.names([name for each in cols for name in _sql.listed(each)])})")


@dataclass
class IdentityGenerator:
    """How an identity column counts."""

    start: int = 1
    step: int = 1


def _generated(always: str | IdentityGenerator | None, by_default: IdentityGenerator | None) -> str:
    if always is not None and by_default is not None:
        raise ValueError("a column takes generatedAlwaysAs or generatedByDefaultAs, not both")
    if not isinstance(by_default, IdentityGenerator | None):
        raise TypeError(f"generatedByDefaultAs must be an IdentityGenerator, not {by_default!r:.60}")
    generator = by_default or always
    if not isinstance(generator, IdentityGenerator):
        return _condition(generator, "GENERATED ALWAYS AS")
    counting = f"START WITH {_integer(generator.start, 'start')} INCREMENT BY {_integer(generator.step, 'step')}"
    return f" GENERATED {'BY DEFAULT' if by_default else 'ALWAYS'} AS IDENTITY ({counting})"


class DeltaTableBuilder(TableBuilder):
    """Gathers a CREATE TABLE, which `execute` runs."""

    def addColumn(
        self,
        colName: str,
        dataType: str | SparkType,
        nullable: bool = True,
        generatedAlwaysAs: str | IdentityGenerator | None = None,
        generatedByDefaultAs: IdentityGenerator | None = None,
        comment: str | None = None,
    ) -> "DeltaTableBuilder":
        """`dataType` is SQL, such as "DECIMAL(10, 2)", or a PySpark type."""
        generated = _generated(generatedAlwaysAs, generatedByDefaultAs)
        return self._add_column(colName, _types.type_sql(dataType), nullable, generated, comment)

    def addColumns(self, cols: Sequence[Any]) -> "DeltaTableBuilder":
        """Takes a StructType, or a list of StructField."""
        for field in cols:
            if not hasattr(field, "dataType"):
                raise TypeError(f"addColumns takes a StructType or a list of StructField, and {field!r:.60} is none")
            expression, comment = (field.metadata.get(key) for key in ("delta.generationExpression", "comment"))
            self.addColumn(field.name, field.dataType, field.nullable, expression, comment=comment)
        return self

    def execute(self) -> DeltaTable:
        return DeltaTable(self._session, self._create())
