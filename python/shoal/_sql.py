"""Python values as SQL: names and strings that stay what they are, and parameters."""

import datetime as dt
import numbers
import os
import sys
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Protocol

Path = str | os.PathLike[str]
Columns = str | Sequence[str]
Setting = str | int | float | bool
Parameters = Mapping[str, object]


class ArrowSource(Protocol):
    """A pyarrow table or reader, a Polars or pandas DataFrame, a DuckDB relation, a Result, or the like."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class Query:
    """A SELECT that can be run any number of times. `needs` keeps alive the temporary files that it reads."""

    def __init__(self, text: str, needs: object = None) -> None:
        self.text, self.needs = text, needs


class LazyFrame(Protocol):
    """Polars's."""

    def collect_schema(self) -> object: ...


Source = ArrowSource | LazyFrame | Query


def name(text: str) -> str:
    return "`{}`".format(text.replace("`", "``"))


def dotted(text: str) -> str:
    """A name like a.b, in which a part with a dot in it has backticks."""
    parts, is_quoted = [""], False
    for number, letter in enumerate(text):
        if letter == "`":
            parts[-1] += "`" * (not is_quoted and text[:number].endswith("`"))
            is_quoted = not is_quoted
        elif letter == "." and not is_quoted:
            parts.append("")
        else:
            parts[-1] += letter
    return ".".join(map(name, parts))


def dotted_or_star(text: str) -> str:
    return "*" if text == "*" else f"{dotted(text[:-2])}.*" if text.endswith(".*") else dotted(text)


def text(given: object, what: str) -> str:
    if not isinstance(given, str):
        raise TypeError(f"{what} must be SQL in a string, not a {type(given).__name__}; Shoal has no Column API")
    return given


def table(identifier: str) -> str:
    """A table as Spark names it: `schema.name`, or a format and a path, as in delta.`/data/sales`.

    A schema may be called delta too, so a path needs a slash, which no name has.
    """
    prefix, _, rest = identifier.partition(".")
    if prefix.lower() in ("delta", "parquet") and rest.startswith("`") and "/" in rest:
        return f"{prefix}.{dotted(rest)}"
    return dotted(identifier)


def listed(columns: Columns | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns or ())


def names(columns: Columns) -> str:
    return ", ".join(map(dotted, listed(columns)))


def setting(value: Setting) -> str:
    if isinstance(value, str):
        return str.__str__(value)  # str() would give the name of an Enum's member
    return str(value).lower() if isinstance(value, bool) else str(value)


def string(value: Setting) -> str:
    return "'{}'".format(setting(value).replace("\\", "\\\\").replace("'", "\\'").replace("\0", "\\u0000"))


def clause(keyword: str, pairs: Mapping[str, Setting]) -> str:
    """Such as WITH ('a' = 'b'), or nothing without pairs."""
    items = ", ".join(f"{string(key)} = {string(value)}" for key, value in pairs.items())
    return f" {keyword} ({items})" if pairs else ""


def query_log(queries: Path | Sequence[str] | None, options: Mapping[str, Setting] | None) -> str:
    """The FOR clause for a log's path or for a list of queries. A line break ends any comment in a query."""
    if isinstance(queries, str | os.PathLike):
        return f" FOR QUERIES FROM {string(os.fspath(queries))}{clause('OPTIONS', options or {})}"
    if options:
        raise TypeError("query_options goes with the path of a query log")
    return "" if queries is None else " FOR " + string("\n;\n".join(queries))


def expression(text: str) -> str:
    """The line break ends any comment in it."""
    return f"({text}\n)"


def where(condition: str | None, keyword: str = "WHERE") -> str:
    return "" if condition is None else f" {keyword} {expression(condition)}"


def as_of(version: int | dt.datetime) -> str:
    return f" {'TIMESTAMP' if isinstance(version, dt.datetime) else 'VERSION'} AS OF {string(str(version))}"


def change_feed(table_name: str, start: int | dt.datetime | str, end: int | dt.datetime | str | None) -> str:
    """Each end is a version's number, or else a time."""
    ends = [start] if end is None else [start, end]
    texts = (f"{each:d}" if isinstance(each, numbers.Integral) else string(str(each)) for each in ends)
    return f"SELECT * FROM table_changes({string(table_name)}, {', '.join(texts)})"


def path(location: Path) -> str:
    return "delta." + name(os.fspath(location))


def parameter(value: object) -> tuple[str, str | bytes | None]:
    """Its type and its text."""
    if type(value).__module__ == "numpy" and hasattr(value, "dtype") and value.dtype.kind == "b":
        value = bool(value)
    if value is None:
        return "void", None
    if isinstance(value, bool):
        return "boolean", setting(value)
    if isinstance(value, numbers.Integral):
        size = max(int(value), ~int(value)).bit_length()
        return "int" if size < 32 else "bigint" if size < 64 else "decimal(38,0)", str(value)
    if isinstance(value, Decimal) and value.is_finite():
        whole, _, fraction = f"{value.copy_abs():f}".partition(".")
        return f"decimal({max(len(whole.lstrip('0')) + len(fraction), 1)},{len(fraction)})", f"{value:f}"
    if isinstance(value, float):
        return "double", repr(float(value))
    if isinstance(value, dt.datetime) and not getattr(value, "nanosecond", 0):
        return "timestamp_ntz" if value.tzinfo is None else "timestamp", value.isoformat()
    if type(value) is dt.date:
        return "date", value.isoformat()
    if isinstance(value, str | bytes):
        return "string" if isinstance(value, str) else "binary", value
    raise TypeError(
        f"{value!r:.60} can't be a parameter; use None, a bool, number, str, bytes, date or datetime of whole "
        "microseconds, or pass many values as an Arrow source"
    )


def stream(source: object) -> object:
    """Its capsule. A pandas index without a name is no column. A LazyFrame runs as its rows are read."""
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if polars and isinstance(source, polars.LazyFrame):
        batches = source.collect_batches(lazy=True) if hasattr(source, "collect_batches") else None
        source = batches if hasattr(batches, "__arrow_c_stream__") else source.collect()
    if pandas and isinstance(source, pandas.DataFrame) and not any(source.index.names):
        source = source.reset_index(drop=True)
    if not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(
            f"a {type(source).__name__} gives no Arrow stream; pass a pyarrow table or reader, a Polars or pandas "
            "DataFrame, a Polars LazyFrame, or a DuckDB relation"
        )
    return source.__arrow_c_stream__()
