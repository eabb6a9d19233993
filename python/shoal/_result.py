"""A statement's rows, as PySpark's DataFrame.

Most results are a stream, which holds the rows as they were when the statement began. The extension keeps a small one
for reading again. PySpark's methods expect to read any result again, so they first copy a large one to a temporary
file, and from then on it stands for a query of that file. What `Session.read` and the like give is such a query from
the start, and runs anew each time that it is read. `where`, `join` and their kin make longer queries of those.
"""

import operator
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import _native, _sql, errors
from ._connection import ALL_ROWS, JSON, Connection
from ._relation import Relation
from ._stream import Stream
from ._writer import Writer

if TYPE_CHECKING:
    from ._types import Type
    from ._values import Row

_KEPT_ROWS = 10_000  # as in native/rows.c
_CHANGING_CALL = r"(?i)\b(uuid|rand|randn|random|shuffle|now|unix_timestamp)\s*\(|\b(current_|local)timestamp\b"


class _Capsule:
    def __init__(self, stream: object) -> None:
        self._stream = stream

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._stream


class _TemporaryFile:
    """It is deleted with this object, or at the exit, by the process that made it."""

    def __init__(self, parent: str | None) -> None:
        import shutil
        import tempfile
        import weakref

        folder, process = os.path.abspath(tempfile.mkdtemp(prefix="shoal-", dir=parent)), os.getpid()
        self.path = os.path.join(folder, "rows.parquet")
        weakref.finalize(self, lambda: shutil.rmtree(folder, ignore_errors=True) if os.getpid() == process else None)


class Result(Stream):
    """A stream of rows, which anything that takes Arrow can read: pyarrow.table(result), polars.DataFrame(result).

    A query runs as it is read. Showing a result spends none of it, and one of up to 10,000 rows can be read any number
    of times; a larger one, once, unless `cache` or another of PySpark's methods is called first.
    """

    _alias: str | None = None
    _relation: Relation | None = None  # the query in a form that further steps can add to

    toArrow, toPandas = Stream.to_arrow, Stream.to_pandas

    def _schema(self) -> "Type":
        from ._types import from_arrow

        with self._reading():
            return from_arrow(_native.describe_rows(self._stream(0)))

    @property
    def columns(self) -> list[str]:
        if self._relation and self._relation.names:
            return list(self._relation.names)
        return list(self._schema().fields) if self._has_rows else []

    def _select(self, wanted: str, limit: int = ALL_ROWS) -> "Result":
        """A query of these rows, in which the columns are c0, c1 and so on, since their own names may repeat."""
        numbered = ", ".join(f"c{i}" for i in range(len(self.columns)))
        rows = self._origin.query or _Capsule(self._stream(limit))
        return execute(self._session, f"SELECT {wanted} FROM _shoal_rows AS r({numbered})", _shoal_rows=rows)

    def _count(self, limit: int = ALL_ROWS) -> int:
        with self._reading():
            return int(self._select("count(*) AS n", limit)._records()[0]["n"])

    def _copy(self) -> _sql.Query:
        file = _TemporaryFile(self._session.conf.get("shoal.spill.directory"))
        columns = ", ".join(f"c{i} AS {_sql.name(name)}" for i, name in enumerate(self.columns))
        self._select("*").to_file(file.path)
        return _sql.Query(f"SELECT {columns} FROM parquet.{_sql.name(file.path)}", file)

    def _as_query(self) -> _sql.Query:
        with self._reading():
            if not self._origin.query:
                self._origin.query = self._copy()
                self._origin.rows = self._origin.needs = None
            return self._origin.query

    def _source_for(self, session: Connection) -> _sql.Source:
        """The rows for a statement that must not spend them."""
        query = self._kept()._origin.query
        return query if query and session is self._session else self

    def cache(self) -> "Result":
        """Lets the result be read any number of times. Over 10,000 rows go to a file in shoal.spill.directory.

        A result that calls uuid(), rand() or the like keeps its values from then on.
        """
        if self._origin.query and not self._origin.is_copy and re.search(_CHANGING_CALL, self._origin.query.text):
            self._origin.query, self._origin.rows, self._origin.is_copy = self._copy(), None, True
        return self._kept()

    def _kept(self) -> "Result":
        if self._has_rows and not self._origin.query and self._count(_KEPT_ROWS + 1) > _KEPT_ROWS:
            self._as_query()
        return self

    def alias(self, alias: str) -> "Result":
        """The same rows, under the name that the conditions of a join or a merge use for them."""
        if not isinstance(alias, str):
            raise TypeError(f"an alias is a str, not {alias!r:.60}")
        named = Result(self._session, None)
        named._origin, named._alias = self._origin, alias
        if self._relation and self._relation.is_table and not (self._relation.conditions or self._relation.order):
            named._relation = self._relation._replace(alias=alias)
        return named

    def _collect(self, limit: int) -> "list[Row]":
        from ._values import rows_from_json

        return rows_from_json(self._text(JSON, limit), self._schema()) if self._has_rows else []

    def collect(self) -> "list[Row]":
        """Every row, with the Python types that PySpark gives."""
        return self._kept()._collect(ALL_ROWS)

    def first(self) -> "Row | None":
        return next(iter(self._collect(1)), None)

    def count(self) -> int:
        return self._kept()._count() if self._has_rows else 0

    def isEmpty(self) -> bool:
        return self.first() is None

    @property
    def write(self) -> Writer:
        return Writer(self._session, self._source_for(self._session))

    def createOrReplaceTempView(self, name: str) -> None:
        """Names the rows for the session's SQL, until the view is dropped or replaced."""
        with self._session._working():
            query = self._as_query()
            self._session._run(f"CREATE OR REPLACE TEMP VIEW {_sql.name(name)} AS {query.text}")
            self._session._view_files[name.lower()] = query.needs

    # ---- Results of other results. None is checked or run before it is read, since planning may read whole files.

    def _open(self) -> Relation:
        text = self._as_query().text
        return self._relation if self._relation and not self._origin.is_copy else Relation(text, self._alias)

    def _may_read_view(self, text: str) -> bool:
        views = self._session._views() if re.search(r"\b(select|table)\b", text) else ()
        return any(re.search(rf"(?<!\w){re.escape(_sql.name(view)[1:-1])}(?!\w)", text) for view in views)

    def _derive(self, relation: Relation, other: "Result | None" = None, texts: Sequence[str] = ()) -> "Result":
        """If a subquery in the user's `texts` may read a view, the result is a stream, since a view can be replaced."""
        needs = [each._as_query().needs for each in (self, other) if each is not None]
        if self._may_read_view("\n".join(texts).lower()):
            derived = execute(self._session, relation.query())
            derived._origin.needs = needs, derived._origin.needs
        else:
            derived = Result(self._session, None, _sql.Query(relation.query(), needs))
            derived._relation = relation
        derived._alias = relation.alias
        return derived

    def _beside(self, other: _sql.Source) -> "Result":
        """The other side of a join or a union, in this session."""
        other = as_frame(other)
        if isinstance(other, Result) and other._session is self._session:
            return other
        rows = other._source_for(self._session) if isinstance(other, Result) else other
        copy = execute(self._session, "SELECT * FROM _shoal_rows", _shoal_rows=rows)
        copy._alias = other._alias if isinstance(other, Result) else None
        return copy

    def _has_column(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.columns)

    def where(self, condition: str) -> "Result":
        return self._derive(self._open().where(_sql.text(condition, "a condition")), texts=[condition])

    filter = where

    def select(self, *cols: _sql.Columns) -> "Result":
        """Takes names, such as "id", "t.id", "address.city", "t.*" and "*"."""
        return self._derive(self._open().select(list(map(_sql.dotted_or_star, _texts(cols, "a column")))))

    def selectExpr(self, *expr: _sql.Columns) -> "Result":
        items = _texts(expr, "an expression")
        return self._derive(self._open().compute(items), texts=items)

    def drop(self, *cols: str) -> "Result":
        """A name that no column has is ignored."""
        columns = set(map(str.lower, self.columns))
        names = [_sql.name(name) for name in cols if _sql.text(name, "a column").lower() in columns]
        return self._derive(self._open().select([f"* EXCEPT ({', '.join(names)})"])) if names else self

    def withColumnRenamed(self, existing: str, new: str) -> "Result":
        """A name that no column has is ignored."""
        old, existing, new = self.columns, _sql.text(existing, "a column"), _sql.text(new, "a name")
        names = [new if name.lower() == existing.lower() else name for name in old]
        return self if names == old else self._derive(self._open().rename(old, names))

    def orderBy(self, *cols: _sql.Columns, ascending: bool | Sequence[bool] = True) -> "Result":
        names = _texts(cols, "a column")
        rising = list(ascending) if isinstance(ascending, Sequence) else [ascending] * len(names)
        if len(rising) != len(names) or isinstance(ascending, str):
            raise ValueError(f"'ascending' is a bool, or a list of one for each of the {len(names)} columns")
        keys = [_sql.dotted(name) + ("" if rises else " DESC") for name, rises in zip(names, rising)]
        return self._derive(self._open().order_by(keys))

    sort = orderBy

    def limit(self, num: int) -> "Result":
        return self._derive(self._open().limit(operator.index(num)))

    def distinct(self) -> "Result":
        return self._derive(self._open().distinct())

    def dropDuplicates(self, subset: _sql.Columns | None = None) -> "Result":
        """Keeps one row for each value of `subset`: straight after `orderBy` the first, and otherwise any."""
        if subset is None:
            return self.distinct()
        return self._derive(self._open().first_of_each(list(map(_sql.name, _texts([subset], "a column")))))

    drop_duplicates = dropDuplicates

    def join(self, other: _sql.Source, on: _sql.Columns | None = None, how: str | None = None) -> "Result":
        """`on` is a name that both sides have, a list of them, or a condition in SQL."""
        right, texts = self._beside(other), ["true"] if on is None else _texts([on], "a join's condition or column")
        is_condition = on is None or (isinstance(on, str) and not on.isidentifier() and not self._has_column(on))
        relation = self._open().join(right._open(), how or "inner", texts[0] if is_condition else texts)
        return self._derive(relation, right, texts)

    def union(self, other: _sql.Source) -> "Result":
        """Pairs columns by position, and keeps duplicates."""
        right = self._beside(other)
        return self._derive(self._open().union(right._open()), right)

    unionAll = union

    def unionByName(self, other: _sql.Source, allowMissingColumns: bool = False) -> "Result":
        right = self._beside(other)
        first, second, schema = self._open(), right._open(), self._schema()
        names, sides = _paired_by_name(schema, right._schema(), allowMissingColumns)
        first = first if tuple(names) == schema.fields else first.compute(sides[0])
        return self._derive(first.union(second.compute(sides[1])), right)


def _texts(arguments: Sequence[object], what: str) -> list[str]:
    """Each argument is one, or a list of them."""
    texts = [each for given in arguments for each in (given if isinstance(given, list | tuple) else [given])]
    if not texts:
        raise ValueError(f"this needs {what}")
    return [_sql.text(each, what) for each in texts]


def _paired_by_name(left: "Type", right: "Type", allows_missing: bool) -> tuple[list[str], list[list[str]]]:
    """The names of a union's columns, and what to select for them on each side."""
    sides = [{name.lower(): kind for name, kind in zip(side.fields, side.parts)} for side in (left, right)]
    if [len(side) for side in sides] != [len(left.fields), len(right.fields)]:
        raise errors.InvalidError("unionByName can't pair columns whose names repeat; rename or drop one of them")
    names = [*left.fields, *(name for name in right.fields if name.lower() not in sides[0])]
    for name in names:
        kinds = [side[name.lower()] for side in sides if name.lower() in side]
        if len(kinds) == 1 and not allows_missing:
            raise errors.InvalidError(f"only one side has the column {name}; allowMissingColumns=True makes it NULL")
        if not kinds[0].has_fields_of(kinds[-1]):
            raise errors.UnsupportedError(
                f"the column {name} is {kinds[0].sql()} on one side and {kinds[1].sql()} on the other, and "
                "unionByName doesn't pair the fields within it; make them alike with selectExpr and named_struct"
            )
    return names, [["NULL AS " * (name.lower() not in side) + _sql.name(name) for name in names] for side in sides]


def as_frame(source: _sql.Source) -> _sql.Source:
    """A shoal.Table as the result that reads it, and anything else as it is."""
    frame = getattr(type(source), "_shoal_frame", None)
    return frame(source) if frame else source


def query(session: Connection, text: str, alias: str | None = None) -> Result:
    """A result that runs `text` each time that it is read. It must name no view, since that could be replaced."""
    result = Result(session, None, _sql.Query(text))
    result._alias = alias
    return result


def of_table(session: Connection, table: str, alias: str | None = None) -> Result:
    """The same, for all of a table or of some files, as FROM names them."""
    result = query(session, f"SELECT * FROM {table}", alias)
    result._relation = Relation(table, alias, is_table=True)
    return result


def execute(
    session: Connection, statement: str, params: _sql.Parameters | None = None, /, **sources: _sql.Source
) -> Result:
    """Refuses a second statement, so that no piece of SQL in it can add one."""
    with session._bound(params, sources):
        return Result(session, _native.execute(session._engine, statement, -1, bool(sources))[0])
