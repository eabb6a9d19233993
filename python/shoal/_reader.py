"""Where a PySpark cell gets its rows: `read` and `createDataFrame`."""

import itertools
import sys
import urllib.parse
from collections.abc import Iterable, Sequence
from typing import Any

from . import _result, _sql, _types, _values, errors
from ._connection import Connection
from ._result import Result
from ._types import SparkType, Type

_FORMATS = ("delta", "parquet", "csv", "json")
_DEFAULTS: dict[str, dict[str, _sql.Setting]] = {  # Spark's, where they aren't Shoal's
    "csv": {"header": False, "inferschema": False, "sep": ",", "escape": "\\", "nullvalue": ""},
    "json": {"infertimestamp": False},
}
_FEED_OPTIONS = ("readchangefeed", "readchangedata")


def _declared(session: Connection, schema: str | SparkType) -> Type:
    return _result.query(session, f"SELECT CAST(NULL AS struct<{_types.columns_sql(schema)}\n>)")._schema().parts[0]


def _can_cast(stored: Type, wanted: Type) -> bool:
    """Whether CAST gives the value that the file has, or else fails. It would cut 1.5 to 1, and respell a time."""
    kind = wanted.name.partition("(")[0]
    numbers = {"double": ("float", "decimal"), "float": ("double",)}
    numbers |= dict.fromkeys(_types.INTEGERS, (*_types.INTEGERS, "float", "double", "decimal", "string"))
    if stored.parts and stored.name == wanted.name and stored.has_fields_of(wanted):
        return all(map(_can_cast, stored.parts, wanted.parts))
    is_plain = stored.name == "string" and not wanted.parts
    return stored == wanted or stored.name == "void" or is_plain or kind in numbers.get(stored.name, ())


class Reader:
    """PySpark's DataFrameReader. `Session.read` makes one. What it gives reads its source anew each time it is used."""

    def __init__(self, session: Connection) -> None:
        self._session, self._format = session, "parquet"
        self._schema: str | SparkType | None = None
        self._options: dict[str, _sql.Setting] = {}

    def format(self, source: str) -> "Reader":
        if source.lower() not in _FORMATS:
            raise errors.UnsupportedError(f"the format is one of {', '.join(_FORMATS)}, not {source}")
        self._format = source.lower()
        return self

    def schema(self, schema: str | SparkType) -> "Reader":
        """The columns of a CSV file in order, or the wanted ones of a JSON or Parquet file by name."""
        self._schema = schema
        return self

    def option(self, key: str, value: _sql.Setting | None) -> "Reader":
        if value is not None:
            self._options["sep" if key.lower() == "delimiter" else key.lower()] = value
        return self

    def options(self, **options: _sql.Setting | None) -> "Reader":
        for key, value in options.items():
            self.option(key, value)
        return self

    def load(
        self,
        path: _sql.Path | Sequence[_sql.Path] | None = None,
        format: str | None = None,
        schema: str | SparkType | None = None,
        **options: _sql.Setting | None,
    ) -> Result:
        self.format(format or self._format).options(**options)
        self._schema = self._schema if schema is None else schema
        given = dict(self._options)
        option = given.pop("path", None)
        paths = list(path) if isinstance(path, list | tuple) else [option if path is None else path]
        if len(paths) != 1 or paths[0] is None:
            raise errors.InvalidError("give one path. A folder or a glob such as 'day-{1,2}.csv' can name many files")
        source = f"{self._format}.{_sql.name(str(paths[0]))}"
        return self._delta(source, given) if self._format == "delta" else self._files(source, given)

    def parquet(self, *paths: _sql.Path, **options: _sql.Setting | None) -> Result:
        return self.load(paths, "parquet", None, **options)

    def csv(self, path: _sql.Path, schema: str | SparkType | None = None, **options: _sql.Setting | None) -> Result:
        """With PySpark's defaults: commas, no header, and strings in every column."""
        return self.load(path, "csv", schema, **options)

    def json(self, path: _sql.Path, schema: str | SparkType | None = None, **options: _sql.Setting | None) -> Result:
        return self.load(path, "json", schema, **options)

    def table(self, tableName: str) -> Result:
        """A table, or the rows that a temporary view has now."""
        return self._table(_sql.table(tableName))

    def _table(self, name: str) -> Result:
        if name.lower() in map(_sql.name, self._session._views()):
            rows = _result.execute(self._session, f"SELECT * FROM {name}{_sql.clause('WITH', self._options)}")
            return rows.alias(name[1:-1].replace("``", "`"))
        path, alias = locate(self._session, name)
        return self._delta(path, dict(self._options), alias)

    def _checked(self, table: str, alias: str | None = None) -> Result:
        self._session._run(f"DESCRIBE QUERY SELECT * FROM {table}")
        return _result.of_table(self._session, table, alias)

    def _delta(self, table: str, options: dict[str, _sql.Setting], alias: str | None = None) -> Result:
        if self._schema is not None:
            raise errors.InvalidError("a Delta table has its own schema; leave this one out")
        if "true" not in [_sql.setting(options.pop(key, False)).lower() for key in _FEED_OPTIONS]:
            return self._checked(table + _sql.clause("WITH", options), alias)
        start, end = self._feed_end(options, "starting"), self._feed_end(options, "ending")
        if start is None or options:
            raise errors.InvalidError(
                "readChangeFeed takes startingVersion or startingTimestamp, maybe endingVersion or endingTimestamp, "
                "and no other option"
            )
        return self._checked(f"({_sql.change_feed(table, start, end)})", alias)

    @staticmethod
    def _feed_end(options: dict[str, _sql.Setting], which: str) -> int | str | None:
        if f"{which}version" in options:
            return int(options.pop(f"{which}version"))
        return str(options.pop(f"{which}timestamp")) if f"{which}timestamp" in options else None

    def _files(self, source: str, options: dict[str, _sql.Setting]) -> Result:
        defaults = _DEFAULTS.get(self._format, {})
        if self._schema is None:
            return self._checked(source + _sql.clause("WITH", defaults | options))
        source += _sql.clause("WITH", defaults | options | {key: False for key in defaults if key.startswith("infer")})
        stored, folders = self._columns_of(source)
        wanted = _declared(self._session, self._schema)
        values = self._by_position(stored, wanted, folders) if self._format == "csv" else self._by_name(stored, wanted)
        last = {name.lower(): _sql.name(name) for name in folders}  # as in Spark, wherever the schema has them
        columns = []
        for value, kind, name in zip(values, wanted.parts, wanted.fields):
            column = f"CAST({value} AS {kind.sql()}) AS {_sql.name(name)}"
            if name.lower() in last:
                last[name.lower()] = column
            else:
                columns.append(column)
        columns += last.values()
        return _result.query(self._session, f"SELECT {', '.join(columns)} FROM {source}")

    def _columns_of(self, source: str) -> tuple[Type, list[str]]:
        """All the files' columns, and the names of those that come from folders such as day=2025-01-01."""
        sample = _result.execute(self._session, f"SELECT _metadata.file_path, * FROM {source} LIMIT 1")
        schema, first = sample._schema(), sample._records()
        path = urllib.parse.unquote(first[0]["file_path"]) if first else ""
        stored = Type("struct", schema.parts[1:], schema.fields[1:])
        return stored, list(itertools.takewhile(lambda name: f"/{name}=" in path, stored.fields[::-1]))[::-1]

    def _parsed(self, column: str, kind: Type) -> str:
        """A column of strings, read with the option dateFormat or timestampFormat if it is to be of that type."""
        pattern = self._options.get(kind.name.removesuffix("_ntz") + "format")
        return column if pattern is None else f"to_{kind.name}({column}, {_sql.string(pattern)})"

    def _by_position(self, stored: Type, wanted: Type, folders: list[str]) -> Iterable[str]:
        """The folders' columns go by name."""
        named = set(map(str.lower, folders))
        own, count = (
            [name for name in stored.fields if name not in folders],
            sum(name.lower() not in named for name in wanted.fields),
        )
        if len(own) != count:
            raise errors.InvalidError(f"the schema has {count} columns, and the file {len(own)}")
        for name, kind in zip(wanted.fields, wanted.parts):
            yield _sql.name(name) if name.lower() in named else self._parsed(_sql.name(own.pop(0)), kind)

    def _by_name(self, stored: Type, wanted: Type, owner: str = "") -> Iterable[str]:
        """`owner` is the struct that the fields are in, with a dot after it."""
        found = {name.lower(): kind for name, kind in zip(stored.fields, stored.parts)}
        for name, kind in zip(wanted.fields, wanted.parts):
            has, value = found.get(name.lower()), owner + _sql.name(name)
            if has is None:
                yield "NULL"
            elif has.name == kind.name == "struct":
                yield f"if({value} IS NULL, NULL, struct({', '.join(self._by_name(has, kind, f'{value}.'))}))"
            elif _can_cast(has, kind):
                yield self._parsed(value, kind) if has.name == "string" else value
            else:
                raise errors.UnsupportedError(
                    f"the column {value} reads as {has.sql()}, and making it {kind.sql()} could change "
                    "its values. Leave the schema out, and cast the column in SQL"
                )


def locate(session: Connection, table: str) -> tuple[str, str | None]:
    """A table in SQL by its whole path, which no view or USE can take over, and the last part of its name if any."""
    (detail,) = session._run(f"DESCRIBE DETAIL {table}")
    return _sql.path(detail["location"]), detail["name"] and detail["name"].rpartition(".")[2]


def create_frame(session: Connection, data: Any, schema: str | SparkType | Sequence[str] | None) -> Result:
    names, declared = [], None
    if isinstance(schema, list | tuple):
        names = list(schema)
    elif schema is not None:
        declared = _declared(session, schema)  # type: ignore[arg-type]
    is_frame = hasattr(data, "__arrow_c_stream__") or hasattr(data, "collect_schema")
    rows = [] if is_frame else list(data)
    frame = _result.execute(session, "SELECT * FROM _shoal_rows", _shoal_rows=data) if is_frame else None
    found = frame._schema() if frame else declared or _values.infer_schema(rows)
    wanted = declared or found
    if not declared and isinstance(data, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        # pandas has no other type for PySpark's TIMESTAMP.
        wanted = found._replace(
            parts=tuple(Type("timestamp") if part.name == "timestamp_ntz" else part for part in found.parts)
        )
    if len(names) > len(found.parts) or len(wanted.parts) != len(found.parts):
        raise ValueError(f"the schema has {len(names or wanted.parts)} columns, and the data {len(found.parts)}")
    names += wanted.fields[len(names) :]
    if not frame:
        return _result.query(session, _values.values_query(rows, wanted, names))
    for name, stored, kind in zip(names, found.parts, wanted.parts):
        if not _can_cast(stored, kind) and {stored.name, kind.name} != {"timestamp", "timestamp_ntz"}:
            raise TypeError(f"the column {name} is of the type {stored.sql()}, and not {kind.sql()}")
    columns = (f"CAST(c{i} AS {kind.sql()}) AS {_sql.name(names[i])}" for i, kind in enumerate(wanted.parts))
    return frame if schema is None and wanted == found else frame._select(", ".join(columns))
