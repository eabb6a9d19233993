"""Rows as Python objects, with the types that PySpark gives them: out of a result's JSON, and into a VALUES list.

As in PySpark, a datetime without a zone stands for a TIMESTAMP in this process's local time.
"""

import base64
import datetime as dt
import functools
import json
import numbers
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from . import _sql
from ._types import INTEGERS, Type

_VOID = Type("void")


class Row(tuple[Any, ...]):
    """A tuple whose values also go by name: row.id and row["id"]. Row(id=1) makes one, and so does Row("id")(1)."""

    __fields__: Sequence[str]

    def __new__(cls, *values: Any, **named: Any) -> "Row":
        if values and named:
            raise TypeError("a Row takes values with names or without them, not both")
        return _row(list(named), named.values()) if named else tuple.__new__(cls, values)

    def __call__(self, *values: Any) -> "Row":
        if len(values) != len(self):
            raise TypeError(f"{self!r} takes {len(self)} values, not {len(values)}")
        return _row(list(self), values)

    def _names(self) -> Sequence[str]:
        names: Sequence[str] = vars(self).get("__fields__", ())
        return names

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self._names():
            raise KeyError(key)
        return super().__getitem__(self._names().index(key) if isinstance(key, str) else key)

    def __getattr__(self, name: str) -> Any:
        if name not in self._names():
            raise AttributeError(name)
        return self[name]

    def __contains__(self, item: object) -> bool:
        return item in self._names() if self._names() else super().__contains__(item)

    def __reduce__(self) -> tuple[Any, ...]:
        return _row, (self._names(), tuple(self))

    def __repr__(self) -> str:
        named = [f"{name}={value!r}" for name, value in zip(self._names(), self)]
        return f"Row({', '.join(named or map(repr, self))})"

    def asDict(self, recursive: bool = False) -> dict[str, Any]:
        return {name: _without_rows(value) if recursive else value for name, value in zip(self._names(), self)}


def _row(names: Sequence[str], values: Iterable[Any]) -> Row:
    row = tuple.__new__(Row, values)
    row.__fields__ = names
    return row


def _without_rows(value: Any) -> Any:
    if isinstance(value, Row):
        return value.asDict(True)
    if isinstance(value, dict):
        return {key: _without_rows(each) for key, each in value.items()}
    return [_without_rows(each) for each in value] if isinstance(value, list) else value


# ---- From JSON. Numbers are left as text, which keeps their digits, and objects as pairs, which keeps repeated names.

_parse = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=list).decode


def _local_time(text: str) -> dt.datetime:
    """`fold` marks the second time that a clock shows an hour, without which it would come back as the first."""
    local = dt.datetime.fromisoformat(text.replace("Z", "+00:00")).astimezone()
    is_near_limit = local.year in (dt.MINYEAR, dt.MAXYEAR)
    is_repeated = not is_near_limit and local.replace(tzinfo=None).astimezone() != local
    return local.replace(tzinfo=None, fold=int(is_repeated))


_DECODERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(INTEGERS, int),
    "boolean": lambda value: value in (True, "true"),
    "float": lambda text: struct.unpack("f", struct.pack("f", float(text)))[0],
    "double": float,
    "decimal": Decimal,
    "date": dt.date.fromisoformat,
    "timestamp": _local_time,
    "timestamp_ntz": dt.datetime.fromisoformat,
    "binary": base64.b64decode,
}


def _decoder(kind: Type) -> Callable[[Any], Any]:
    parts, names = [_decoder(part) for part in kind.parts], list(kind.fields)

    def decode_key(text: str) -> Any:
        key = parts[0](_parse(text) if kind.parts[0].parts else text)
        return tuple(key) if isinstance(key, list) else key

    nested: dict[str, Callable[[Any], Any]] = {
        "struct": lambda pairs: _row(names, [part(value) for part, (_, value) in zip(parts, pairs)]),
        "array": lambda values: list(map(parts[0], values)),
        "map": lambda pairs: {decode_key(key): parts[1](value) for key, value in pairs},
    }
    decode = nested.get(kind.name) or _DECODERS.get(kind.name.partition("(")[0], str)
    return lambda value: None if value is None else decode(value)


def rows_from_json(lines: str, schema: Type) -> list[Row]:
    decode = _decoder(schema)
    return [decode(_parse(line)) for line in lines.split("\n") if line]


# ---- Into SQL.

_INFERRED: list[tuple[type | tuple[type, ...], str]] = [
    (bool, "boolean"),
    (numbers.Integral, "bigint"),
    (numbers.Real, "double"),
    (Decimal, "decimal(38,18)"),
    (str, "string"),
    ((bytes, bytearray), "binary"),
    (dt.datetime, "timestamp"),
    (dt.date, "date"),
]
# For each inferred type, the declared ones that may hold such a value.
_SUITED = {
    "bigint": (*INTEGERS, "float", "double", "decimal", "string"),
    "double": ("float", "double", "string"),
    "decimal(38,18)": ("decimal", "string"),
    "timestamp": ("timestamp", "timestamp_ntz"),
}


def _scalar_type(value: object) -> str:
    for classes, name in _INFERRED:
        if isinstance(value, classes):
            return name
    raise TypeError(f"{value!r:.60} is of no SQL type")


def _field_names(row: Any) -> list[str]:
    """Those of a Row or a named tuple."""
    return list(getattr(row, "__fields__", None) or getattr(row, "_fields", None) or ())


def _common_type(a: Type, b: Type) -> Type:
    if a == b or _VOID in (a, b):
        return b if a == _VOID else a
    if a.name != b.name:
        raise TypeError(f"a column has values of both {a.sql()} and {b.sql()}; make them alike, or give a schema")
    if a.name != "struct":
        return Type(a.name, tuple(map(_common_type, a.parts, b.parts)))
    fields = dict(zip(a.fields, a.parts))
    for name, part in zip(b.fields, b.parts):
        fields[name] = _common_type(fields.get(name, _VOID), part)
    return Type("struct", tuple(fields.values()), tuple(fields))


def _type_of_all(values: Iterable[object]) -> Type:
    return functools.reduce(_common_type, map(_type_of, values), _VOID)


def _row_type(row: Any) -> Type:
    """A dict's columns are in the order of their names, as in PySpark."""
    if isinstance(row, Mapping):
        names = sorted(row)
        return Type("struct", tuple(_type_of(row[name]) for name in names), tuple(names))
    if not isinstance(row, tuple | list):
        raise TypeError(f"a row is a tuple, a list, a dict or a Row, not {row!r:.60}")
    names = _field_names(row) or [f"_{number + 1}" for number in range(len(row))]
    return Type("struct", tuple(map(_type_of, row)), tuple(names))


def _type_of(value: object) -> Type:
    if isinstance(value, tuple):
        return _row_type(value)
    if isinstance(value, list):
        return Type("array", (_type_of_all(value),))
    if isinstance(value, Mapping):
        return Type("map", (_type_of_all(value), _type_of_all(value.values())))
    return _VOID if value is None else Type(_scalar_type(value))


def _has_void(kind: Type) -> bool:
    return kind == _VOID or any(map(_has_void, kind.parts))


def infer_schema(rows: Sequence[Any]) -> Type:
    schema = functools.reduce(_common_type, map(_row_type, rows), _VOID)
    if _has_void(schema):
        raise ValueError("a column has no values to tell its type by; give a schema, such as 'id BIGINT, name STRING'")
    return schema


def _field_values(row: Any, kind: Type) -> Sequence[object]:
    """By name for a dict, and for a Row that has only the type's names; otherwise by position."""
    names = [] if isinstance(row, Mapping) else _field_names(row)
    if tuple(names) != kind.fields and sorted(names) == sorted(kind.fields):
        raise ValueError(
            f"{row!r:.60} has its fields in another order than {kind.sql()}, and PySpark would pair them by position. "
            "Put them in that order, or pass row.asDict() to pair them by name"
        )
    if names and len(set(names)) == len(names) and set(names) <= set(kind.fields):
        row = dict(zip(names, row))
    if isinstance(row, Mapping):
        return [row.get(name) for name in kind.fields]
    if not isinstance(row, tuple | list) or len(row) != len(kind.parts):
        raise ValueError(f"{row!r:.60} is not a row of the {len(kind.parts)} values in {kind.sql()}")
    return row


def _scalar(value: Any, kind: Type) -> str:
    found = _scalar_type(value)
    if kind.name.partition("(")[0] not in _SUITED.get(found, (found,)):
        raise TypeError(f"{value!r:.60} is not a value of the type {kind.sql()}")
    if found == "binary":
        return f"X'{value.hex()}'"
    if found == "timestamp":
        is_instant = kind.name == "timestamp"
        value = dt.datetime.astimezone(value, dt.timezone.utc) if is_instant else value.replace(tzinfo=None)
    return _sql.string(repr(float(value)) if found == "double" else value)


def _literal(value: Any, kind: Type) -> str:
    """SQL that a CAST to the type turns into the value. A scalar is spelled as a string, so that all of a column's are
    of one type, and none is rounded to suit another.
    """
    if value is None:
        return "NULL"
    if kind.name == "struct":
        items = [_literal(each, part) for each, part in zip(_field_values(value, kind), kind.parts)]
    elif kind.name == "array" and isinstance(value, list | tuple):
        items = [_literal(each, kind.parts[0]) for each in value]
    elif kind.name == "map" and isinstance(value, Mapping):
        items = [_literal(each, part) for pair in value.items() for each, part in zip(pair, kind.parts)]
    else:
        return _scalar(value, kind)
    return f"CAST({kind.name}({', '.join(items)}) AS {kind.sql()})"


def values_query(rows: Sequence[Any], schema: Type, names: Sequence[str]) -> str:
    """A SELECT of the rows, with `names` for the schema's columns."""
    cells = [", ".join(map(_literal, _field_values(row, schema), schema.parts)) for row in rows]
    values = ", ".join(f"({row})" for row in cells or [", ".join(["NULL"] * len(names))])
    columns = (f"CAST(col{i + 1} AS {part.sql()}) AS {_sql.name(names[i])}" for i, part in enumerate(schema.parts))
    return f"SELECT {', '.join(columns)} FROM (VALUES {values}){'' if rows else ' LIMIT 0'}"
