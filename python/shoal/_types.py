"""Spark SQL's types: from a result's Arrow schema, from PySpark's objects, and as SQL."""

from typing import Any, NamedTuple, Protocol

from . import _sql

_BY_FORMAT = {
    "n": "void",
    "b": "boolean",
    "c": "tinyint",
    "s": "smallint",
    "i": "int",
    "l": "bigint",
    "f": "float",
    "g": "double",
    "tdD": "date",
    "tsu:UTC": "timestamp",
    "tsu:": "timestamp_ntz",
    "u": "string",
    "z": "binary",
    "+s": "struct",
    "+l": "array",
    "+m": "map",
}
INTEGERS = ("tinyint", "smallint", "int", "bigint")


class Type(NamedTuple):
    """An array has one part, its element, and a map two, its key and its value."""

    name: str
    parts: tuple["Type", ...] = ()
    fields: tuple[str, ...] = ()  # the names of a struct's parts

    def sql(self) -> str:
        parts = [part.sql() for part in self.parts]
        if self.name == "struct":
            parts = [f"{_sql.name(field)}: {part}" for field, part in zip(self.fields, parts)]
        return f"{self.name}<{', '.join(parts)}>" if self.name in ("struct", "array", "map") else self.name

    def has_fields_of(self, other: "Type") -> bool:
        """Whether the structs within both have the same names in the same order."""
        mine, theirs = ([field.lower() for field in each.fields] for each in (self, other))
        return self.name != other.name or (mine == theirs and all(map(Type.has_fields_of, self.parts, other.parts)))


def from_arrow(described: tuple[str, str, tuple[Any, ...]]) -> Type:
    """Takes what _native.describe_rows gives."""
    _, form, children = described
    if form.startswith("d:"):
        return Type(f"decimal({form[2:]})")
    parts = tuple(map(from_arrow, children))
    if form == "+m":
        return Type("map", parts[0].parts)
    return Type(_BY_FORMAT[form], parts, tuple(child[0] for child in children) if form == "+s" else ())


class SparkType(Protocol):
    """A DataType or a StructField of PySpark's, which need not be installed."""

    def jsonValue(self) -> Any: ...


def _json_sql(value: Any, keeps_rules: bool) -> str:
    if isinstance(value, str):
        return value
    if value["type"] == "array":
        return f"array<{_json_sql(value['elementType'], keeps_rules)}>"
    if value["type"] == "map":
        return f"map<{_json_sql(value['keyType'], keeps_rules)}, {_json_sql(value['valueType'], keeps_rules)}>"
    if value["type"] != "struct":
        raise TypeError(f"Shoal has no type like {value!r:.100}")
    return f"struct<{', '.join(_field_sql(field, keeps_rules) for field in value['fields'])}>"


def _field_sql(field: dict[str, Any], keeps_rules: bool) -> str:
    text, comment = (
        f"{_sql.name(field['name'])} {_json_sql(field['type'], keeps_rules)}",
        field["metadata"].get("comment"),
    )
    if keeps_rules:
        text += " NOT NULL" * (not field["nullable"]) + ("" if comment is None else f" COMMENT {_sql.string(comment)}")
    return text


def type_sql(given: str | SparkType) -> str:
    """With the NOT NULL and the comments of any fields within it."""
    return given if isinstance(given, str) else _json_sql(given.jsonValue(), True)


def columns_sql(schema: str | SparkType) -> str:
    """The names and types of a StructType, as in "a int, b string", which is taken as it is."""
    if isinstance(schema, str):
        inner = schema.strip()
        return inner[len("struct<") : -1] if inner.lower().startswith("struct<") and inner.endswith(">") else inner
    value = schema.jsonValue() if hasattr(schema, "jsonValue") else None
    if not isinstance(value, dict) or "fields" not in value:
        raise TypeError(f"a schema is a StructType, or text such as 'id BIGINT, name STRING', not {schema!r:.60}")
    return ", ".join(_field_sql(field, False) for field in value["fields"])
