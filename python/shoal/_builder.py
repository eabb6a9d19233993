"""What the table builders of `shoal.spark` and `shoal.tables` share."""

from typing import TypeVar

from . import _sql, errors
from ._session import Session
from ._writer import layout_clause

Builder = TypeVar("Builder", bound="TableBuilder")


class TableBuilder:
    """Gathers a CREATE TABLE, which `execute` runs."""

    def __init__(self, session: Session, verb: str) -> None:
        self._session, self._verb = session, verb
        self._name: str | None = None
        self._location: str | None = None
        self._columns: list[str] = []
        self._partition_by: list[str] = []
        self._cluster_by: list[str] = []
        self._properties: dict[str, _sql.Setting] = {}
        self._options: dict[str, _sql.Setting] = {}

    def tableName(self: Builder, identifier: str) -> Builder:
        self._name = _sql.table(identifier)
        return self

    def location(self: Builder, location: _sql.Path) -> Builder:
        self._location = str(location)
        return self

    def comment(self: Builder, comment: str) -> Builder:
        return self.property("comment", comment)

    def _add_column(
        self: Builder, name: str, kind: str, nullable: bool, generated: str, comment: str | None
    ) -> Builder:
        """`kind` and `generated` are SQL."""
        column = f"{_sql.name(name)} {kind}{'' if nullable else ' NOT NULL'}{generated}"
        self._columns.append(column if comment is None else f"{column} COMMENT {_sql.string(comment)}")
        return self

    def partitionedBy(self: Builder, *cols: _sql.Columns) -> Builder:
        self._partition_by = [name for columns in cols for name in _sql.listed(columns)]
        return self

    def clusterBy(self: Builder, *cols: _sql.Columns) -> Builder:
        self._cluster_by = [name for columns in cols for name in _sql.listed(columns)]
        return self

    def option(self: Builder, key: str, value: _sql.Setting) -> Builder:
        """`parquet.vorder.enabled` sets the table's property, since there are no rows yet for it to act on."""
        if key.lower() == "parquet.vorder.enabled":
            return self.property("delta.parquet.vorder.enabled", value)
        self._options[key] = value
        return self

    def property(self: Builder, key: str, value: _sql.Setting) -> Builder:
        self._properties[key] = value
        return self

    def _create(self) -> str:
        """Gives the table's name in SQL."""
        table = self._name or (self._location and _sql.path(self._location))
        if not table:
            raise errors.InvalidError("the table needs a tableName or a location")
        statement = f"{self._verb} {table}" + (f" ({', '.join(self._columns)})" if self._columns else "")
        statement += layout_clause(self._partition_by, self._cluster_by)
        statement += f" LOCATION {_sql.string(self._location)}" if self._name and self._location else ""
        self._session._run(
            statement + _sql.clause("TBLPROPERTIES", self._properties) + _sql.clause("OPTIONS", self._options)
        )
        return table
