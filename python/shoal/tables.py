"""The names of `delta.tables` for making and finding a shoal.Table. `shoal.spark` has PySpark's methods too."""

from typing import Protocol, cast

from . import _sql
from ._builder import TableBuilder
from ._session import Session, Table

__all__ = ["DeltaTable", "DeltaTableBuilder"]


class _SparkType(Protocol):
    def simpleString(self) -> str: ...


class DeltaTable(Table):
    """A shoal.Table. Wherever PySpark takes a SparkSession, this takes a Session."""

    @classmethod
    def forPath(cls, session: Session, path: _sql.Path) -> "DeltaTable":
        return cls(path, session=session)

    @classmethod
    def forName(cls, session: Session, name: str) -> "DeltaTable":
        return cast(DeltaTable, cls._at(session, _sql.dotted(name)))

    @staticmethod
    def create(session: Session | None = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(session or Session(), "CREATE TABLE")

    @staticmethod
    def createIfNotExists(session: Session | None = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(session or Session(), "CREATE TABLE IF NOT EXISTS")

    @staticmethod
    def createOrReplace(session: Session | None = None) -> "DeltaTableBuilder":
        return DeltaTableBuilder(session or Session(), "CREATE OR REPLACE TABLE")


class DeltaTableBuilder(TableBuilder):
    """Gathers a CREATE TABLE, which `execute` runs."""

    def addColumn(
        self,
        colName: str,
        dataType: str | _SparkType,
        nullable: bool = True,
        generatedAlwaysAs: str | None = None,
        comment: str | None = None,
    ) -> "DeltaTableBuilder":
        """`dataType` is SQL, such as "DECIMAL(10, 2)", or a PySpark type."""
        kind = dataType if isinstance(dataType, str) else dataType.simpleString()
        return self._add_column(colName, kind, nullable, _sql.where(generatedAlwaysAs, "GENERATED ALWAYS AS"), comment)

    def execute(self) -> DeltaTable:
        return cast(DeltaTable, DeltaTable._at(self._session, self._create()))
