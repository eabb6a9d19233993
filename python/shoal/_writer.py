"""Writing rows to a table that may not exist yet."""

from collections.abc import Mapping
from typing import Any

from . import _sql, errors
from ._connection import Connection

_MODES = ("append", "overwrite", "error", "errorifexists", "ignore")
# A replaced table keeps its other properties. Shoal carries these over by itself, or they go with the old columns.
_OWN_PROPERTIES = (
    "delta.columnMapping.maxColumnId",
    "delta.constraints.",
    "delta.inCommitTimestampEnablement",
    "delta.requireCheckpointProtection",
    "delta.rowTracking",
    "shoal.clustering.columns",
)


def layout_clause(partition_by: list[str], cluster_by: list[str]) -> str:
    partitions = f" PARTITIONED BY ({', '.join(map(_sql.name, partition_by))})" if partition_by else ""
    return partitions + (f" CLUSTER BY ({_sql.names(cluster_by)})" if cluster_by else "")


def _with_exact_values(options: dict[str, _sql.Setting]) -> dict[str, _sql.Setting]:
    return options if any(key.lower() == "exactvalues" for key in options) else {**options, "exactValues": True}


class Writer:
    """PySpark's DataFrameWriter, for Delta. `Result.write` and `Session.write` make one."""

    def __init__(self, session: Connection, data: _sql.Source) -> None:
        self._session, self._data, self._mode = session, data, "error"
        self._options: dict[str, _sql.Setting] = {}
        self._partition_by: list[str] = []
        self._cluster_by: list[str] = []

    def format(self, source: str) -> "Writer":
        if source.lower() != "delta":
            raise errors.UnsupportedError(
                f"the format is always delta, not {source}; Result.to_file writes plain files"
            )
        return self

    def mode(self, saveMode: str) -> "Writer":
        if saveMode.lower() not in _MODES:
            raise errors.InvalidError(f"the mode is one of {', '.join(_MODES)}, not {saveMode}")
        self._mode = saveMode.lower()
        return self

    def option(self, key: str, value: _sql.Setting | None) -> "Writer":
        """A writer option, or for a new table a property under `delta.` or `shoal.`. None takes it away."""
        self._options = {old: kept for old, kept in self._options.items() if old.lower() != key.lower()}
        if value is not None:
            self._options[key] = value
        return self

    def options(self, **options: _sql.Setting | None) -> "Writer":
        for key, value in options.items():
            self.option(key, value)
        return self

    def partitionBy(self, *cols: _sql.Columns) -> "Writer":
        self._partition_by = [name for columns in cols for name in _sql.listed(columns)]
        return self

    def clusterBy(self, *cols: _sql.Columns) -> "Writer":
        self._cluster_by = [name for columns in cols for name in _sql.listed(columns)]
        return self

    def _take(
        self, format: str | None, mode: str | None, partition_by: _sql.Columns | None, options: Mapping[str, Any]
    ) -> str | None:
        """Takes the arguments that stand for the methods of their names, and gives the option `path`."""
        self.format(format or "delta").mode(mode or self._mode).partitionBy(partition_by or self._partition_by)
        self.options(**options)
        return next((str(value) for key, value in self._options.items() if key.lower() == "path"), None)

    def save(
        self,
        path: _sql.Path | None = None,
        format: str | None = None,
        mode: str | None = None,
        partitionBy: _sql.Columns | None = None,
        **options: _sql.Setting | None,
    ) -> None:
        option = self._take(format, mode, partitionBy, options)
        if (path := option if path is None else path) is None:
            raise errors.InvalidError("give save a path, or set the option path")
        self._save(_sql.path(path), None)

    def saveAsTable(
        self,
        name: str,
        format: str | None = None,
        mode: str | None = None,
        partitionBy: _sql.Columns | None = None,
        **options: _sql.Setting | None,
    ) -> None:
        self._save(_sql.table(name), self._take(format, mode, partitionBy, options))

    def insertInto(self, tableName: str, overwrite: bool | None = None) -> None:
        """Adds the rows to a table that exists, or replaces its rows. Columns pair by position, as in PySpark."""
        verb = "OVERWRITE" if (self._mode == "overwrite" if overwrite is None else overwrite) else "INTO"
        options = _sql.clause("WITH", _with_exact_values(self._options))
        with self._session._bound(None, {"_shoal_source": self._data}):
            self._session._run(f"INSERT {verb} {_sql.table(tableName)}{options} SELECT * FROM _shoal_source")

    def _save(self, table: str, location: str | None) -> None:
        properties = {
            key: value for key, value in self._options.items() if key.lower().startswith(("delta.", "shoal."))
        }
        options = _with_exact_values(
            {key: value for key, value in self._options.items() if key not in properties and key.lower() != "path"}
        )
        with self._session._bound(None, {"_shoal_source": self._data}):
            if self._mode == "ignore":
                self._create("CREATE TABLE IF NOT EXISTS", table, location, properties, options)
            elif self._mode.startswith("error"):
                self._create("CREATE TABLE", table, location, properties, options)
            elif detail := self._session._describe(f"DETAIL {table}"):
                self._write_into(table, detail[0], properties, options)
            else:
                self._create("CREATE TABLE", table, location, properties, options)

    def _create(
        self,
        verb: str,
        table: str,
        location: str | None,
        properties: Mapping[str, _sql.Setting],
        options: Mapping[str, _sql.Setting],
    ) -> None:
        """A new table has nothing for replaceWhere to replace, but its rows must still lie within the condition."""
        bounds = next((str(value) for key, value in options.items() if key.lower() == "replacewhere"), None)
        check = bounds and f"assert_true({_sql.expression(bounds)}, 'a row lies outside replaceWhere') IS NULL"
        statement = f"{verb} {table}{layout_clause(self._partition_by, self._cluster_by)}"
        statement += f" LOCATION {_sql.string(location)}" if location else ""
        statement += _sql.clause("TBLPROPERTIES", properties)
        statement += _sql.clause(
            "OPTIONS", {key: value for key, value in options.items() if key.lower() != "replacewhere"}
        )
        self._session._run(f"{statement} AS SELECT * FROM _shoal_source{_sql.where(check)}")

    def _write_into(
        self,
        table: str,
        detail: dict[str, Any],
        properties: Mapping[str, _sql.Setting],
        options: Mapping[str, _sql.Setting],
    ) -> None:
        asked = [[_sql.dotted(name).lower() for name in names] for names in (self._partition_by, self._cluster_by)]
        actual = [
            [_sql.dotted(name).lower() for name in detail[key]] for key in ("partitionColumns", "clusteringColumns")
        ]
        given = {key.lower(): _sql.setting(value).lower() for key, value in options.items()}
        if not any(asked) or asked == actual:
            verb = "INTO" if self._mode == "append" else "OVERWRITE"
            self._session._run(
                f"INSERT {verb} {table}{_sql.clause('WITH', options)} BY NAME SELECT * FROM _shoal_source",
            )
        elif self._mode == "overwrite" and given.get("overwriteschema") == "true" and self._replaces_all(given):
            kept = {key: value for key, value in detail["properties"].items() if not key.startswith(_OWN_PROPERTIES)}
            self._create("CREATE OR REPLACE TABLE", table, None, {**kept, **properties}, options)
        else:
            raise errors.InvalidError(
                f"the table is partitioned by {detail['partitionColumns']} "
                f"and clustered by {detail['clusteringColumns']}. "
                "Leave those out, or change them by overwriting the whole table with the option overwriteSchema"
            )

    def _replaces_all(self, given: Mapping[str, str]) -> bool:
        session_mode = self._session.conf.get("spark.sql.sources.partitionOverwriteMode") or ""
        return "replacewhere" not in given and given.get("partitionoverwritemode", session_mode.lower()) == "static"
