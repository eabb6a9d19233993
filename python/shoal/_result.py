"""A statement's rows.

Most results are a stream, which holds the rows as they were when the statement began. The extension keeps a small one
for reading again. PySpark's methods expect to read any result again, so they first copy a large one to a temporary
file, and from then on it stands for a query of that file. What `Session.read` and the like give is such a query from
the start, and runs anew each time that it is read.
"""

import contextlib
import html
import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from . import _native, _sql, errors
from ._connection import ALL_ROWS, CSV, JSON, PARQUET, TABLE, Connection
from ._writer import Writer

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

    from ._types import Type
    from ._values import Row

_SHOWN_ROWS, _SHOWN_LETTERS = 20, 200
_KEPT_ROWS = 10_000  # as in native/rows.c
_FORMATS = {".csv": CSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON, ".parquet": PARQUET}


class _Origin:
    """What a result shares with its aliases. With a `query`, `rows` is only its latest run."""

    def __init__(self, rows: "_native.Rows | None", query: _sql.Query | None, needs: object) -> None:
        self.rows, self.query, self.needs = rows, query, needs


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


class Result:
    """A stream of rows, which anything that takes Arrow can read: pyarrow.table(result), polars.DataFrame(result).

    A query runs as it is read. Showing a result spends none of it, and one of up to 10,000 rows can be read any number
    of times; a larger one, once, unless `cache` or another of PySpark's methods is called first.
    """

    def __init__(self, session: Connection, rows: "_native.Rows | None", query: _sql.Query | None = None) -> None:
        self._session, self._origin = session, _Origin(rows, query, tuple(session._view_files.values()))
        self._alias: str | None = None

    @property
    def _has_rows(self) -> bool:
        return self._origin.rows is not None or self._origin.query is not None

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._stream(ALL_ROWS)

    def _stream(self, limit: int) -> object:
        origin, rows = self._origin, self._origin.rows
        if origin.query:
            origin.rows = None
            origin.rows = rows = execute(self._session, origin.query.text)._origin.rows
        if rows is None:
            raise errors.InvalidError("the statement has run, but is not one that returns rows")
        return _native.read_rows(rows, limit)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """A reader's own exception gives way to the one that the query failed with."""
        try:
            with self._session._working():
                yield
        except Exception:
            if (rows := self._origin.rows) is not None and (failure := _native.failure(rows)):
                errors._raise_for_stream(*failure)
            raise

    def _text(self, kind: int, limit: int = ALL_ROWS, path: str | None = None) -> str:
        with self._reading():
            return _native.write_rows(self._session._engine, self._stream(limit), kind, path)

    def _records(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._text(JSON).split("\n") if line]

    def to_arrow(self) -> "pyarrow.Table":
        import pyarrow

        # pyarrow.table would first import pandas, which is slow and can swallow a Ctrl-C.
        with self._reading():
            return pyarrow.RecordBatchReader.from_stream(self).read_all()

    def to_pandas(self) -> "pandas.DataFrame":
        return self.to_arrow().to_pandas()

    def to_polars(self) -> "polars.DataFrame":
        import polars

        with self._reading():
            return polars.DataFrame(self)

    def to_file(self, path: _sql.Path) -> None:
        """Writes Parquet, CSV or JSON Lines, by the extension. The file appears whole, or is left as it was."""
        kind = _FORMATS.get(os.path.splitext(path)[1].lower())
        if kind is None:
            raise errors.InvalidError(f"{os.fspath(path)} must end in one of {', '.join(_FORMATS)}")
        self._text(kind, path=os.fspath(path))

    def show(self, rows: int = _SHOWN_ROWS, truncate: bool | int = True, *, n: int | None = None) -> None:
        """Prints the first rows. PySpark calls their number `n`, and its `truncate` makes no difference."""
        rows = rows if n is None else n
        if self._has_rows:
            print(self._text(TABLE, max(rows, 0)), end="")

    def __repr__(self) -> str:
        return self._text(TABLE, _SHOWN_ROWS).rstrip("\n") if self._has_rows else "<no rows>"

    def _repr_html_(self) -> str:
        if not self._has_rows:
            return ""
        lines = self._text(JSON, _SHOWN_ROWS + 1).split("\n")[:-1]
        if not lines:
            return f"<pre>{html.escape(repr(self))}</pre>"
        header = json.loads(lines[0], object_pairs_hook=lambda pairs: [key for key, _ in pairs])
        body = [_html_row("td", _cell_texts(line)) for line in lines[:_SHOWN_ROWS]]
        more = f"<p>The first {_SHOWN_ROWS} rows</p>" if len(lines) > _SHOWN_ROWS else ""
        return f"<table><thead>{_html_row('th', header)}</thead><tbody>{''.join(body)}</tbody></table>{more}"

    # ---- The methods of PySpark's DataFrame.

    toArrow, toPandas = to_arrow, to_pandas

    def _schema(self) -> "Type":
        from ._types import from_arrow

        with self._reading():
            return from_arrow(_native.describe_rows(self._stream(0)))

    @property
    def columns(self) -> list[str]:
        return list(self._schema().fields) if self._has_rows else []

    def _select(self, wanted: str, limit: int = ALL_ROWS) -> "Result":
        """A query of these rows, in which the columns are c0, c1 and so on, since their own names may repeat."""
        numbered = ", ".join(f"c{i}" for i in range(len(self.columns)))
        rows = self._origin.query or _Capsule(self._stream(limit))
        return execute(self._session, f"SELECT {wanted} FROM _shoal_rows AS r({numbered})", _shoal_rows=rows)

    def _count(self, limit: int = ALL_ROWS) -> int:
        with self._reading():
            return int(self._select("count(*) AS n", limit)._records()[0]["n"])

    def _as_query(self) -> _sql.Query:
        with self._reading():
            if not self._origin.query:
                file = _TemporaryFile(self._session.conf.get("shoal.spill.directory"))
                columns = ", ".join(f"c{i} AS {_sql.name(name)}" for i, name in enumerate(self.columns))
                self._select("*").to_file(file.path)
                self._origin.query = _sql.Query(f"SELECT {columns} FROM parquet.{_sql.name(file.path)}", file)
                self._origin.rows = self._origin.needs = None
            return self._origin.query

    def _source_for(self, session: Connection) -> _sql.Source:
        """The rows for a statement that must not spend them."""
        query = self.cache()._origin.query
        return query if query and session is self._session else self

    def cache(self) -> "Result":
        """Lets the result be read any number of times. Over 10,000 rows go to a file in shoal.spill.directory."""
        if self._has_rows and not self._origin.query and self._count(_KEPT_ROWS + 1) > _KEPT_ROWS:
            self._as_query()
        return self

    def alias(self, alias: str) -> "Result":
        """The same rows, under the name that a merge's conditions use for them."""
        if not isinstance(alias, str):
            raise TypeError(f"an alias is a str, not {alias!r:.60}")
        named = Result(self._session, None)
        named._origin, named._alias = self._origin, alias
        return named

    def _collect(self, limit: int) -> "list[Row]":
        from ._values import rows_from_json

        return rows_from_json(self._text(JSON, limit), self._schema()) if self._has_rows else []

    def collect(self) -> "list[Row]":
        """Every row, with the Python types that PySpark gives."""
        return self.cache()._collect(ALL_ROWS)

    def first(self) -> "Row | None":
        return next(iter(self._collect(1)), None)

    def count(self) -> int:
        return self.cache()._count() if self._has_rows else 0

    @property
    def write(self) -> Writer:
        return Writer(self._session, self._source_for(self._session))

    def createOrReplaceTempView(self, name: str) -> None:
        """Names the rows for the session's SQL, until the view is dropped or replaced."""
        with self._session._working():
            query = self._as_query()
            self._session._run(f"CREATE OR REPLACE TEMP VIEW {_sql.name(name)} AS {query.text}")
            self._session._view_files[name.lower()] = query.needs


def query(session: Connection, text: str, alias: str | None = None) -> Result:
    """A result that runs `text` each time that it is read. It must name no view, since that could be replaced."""
    result = Result(session, None, _sql.Query(text))
    result._alias = alias
    return result


def execute(
    session: Connection, statement: str, params: _sql.Parameters | None = None, /, **sources: _sql.Source
) -> Result:
    """Refuses a second statement, so that no piece of SQL in it can add one."""
    with session._bound(params, sources):
        return Result(session, _native.execute(session._engine, statement, -1, bool(sources))[0])


def _cell_texts(line: str) -> list[str]:
    """The values of a JSON object as they are spelled there, which keeps every digit. A string loses its quotes."""
    decoder, texts, at = json.JSONDecoder(), [], 1
    while at < len(line) - 1:
        start = decoder.raw_decode(line, at)[1] + 1
        value, end = decoder.raw_decode(line, start)
        texts.append("NULL" if value is None else value if isinstance(value, str) else line[start:end])
        at = end + 1
    return texts


def _html_row(tag: str, texts: list[str]) -> str:
    short = (text if len(text) <= _SHOWN_LETTERS else text[:_SHOWN_LETTERS] + "…" for text in texts)
    return "<tr>{}</tr>".format("".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in short))
