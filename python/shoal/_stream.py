"""Reading a statement's rows: as Arrow, into a file, or for show."""

import contextlib
import html
import json
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from . import _native, _sql, _summary, errors
from ._connection import ALL_ROWS, CSV, JSON, PARQUET, TABLE, Connection

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

_SHOWN_ROWS, _SHOWN_LETTERS = 20, 200
_FORMATS = {".csv": CSV, ".json": JSON, ".jsonl": JSON, ".ndjson": JSON, ".parquet": PARQUET}


class _Origin:
    """What a result shares with its aliases. With a `query`, `rows` is only its latest run."""

    def __init__(self, rows: "_native.Rows | None", query: _sql.Query | None, needs: object) -> None:
        self.rows, self.query, self.needs = rows, query, needs
        self.is_copy = False  # whether a file of its rows has taken the place of its first query


class Stream:
    """The methods of a Result that are not PySpark's."""

    def __init__(self, session: Connection, rows: "_native.Rows | None", query: _sql.Query | None = None) -> None:
        self._session, self._origin = session, _Origin(rows, query, tuple(session._view_files.values()))

    @property
    def _has_rows(self) -> bool:
        return self._origin.rows is not None or self._origin.query is not None

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._stream(ALL_ROWS)

    def _stream(self, limit: int) -> object:
        origin, rows = self._origin, self._origin.rows
        if origin.query:
            origin.rows = None
            with self._session._working():
                origin.rows = rows = _native.execute(self._session._engine, origin.query.text, -1, False)[0]
        if rows is None:
            raise errors.InvalidError("the statement has run, but is not one that returns rows")
        needs = origin.query.needs if origin.query else origin.needs  # a reader may outlive this object
        return _native.read_rows(rows, limit, needs) if needs else _native.read_rows(rows, limit)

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

    def _summarize(self) -> str | None:
        """The library's few lines on a maintenance statement. It has succeeded, so its rows stand in if they fail."""
        if self._origin.query or self._origin.rows is None:
            return None
        text = None
        with self._session._working(), contextlib.suppress(errors.Error):
            text = _native.summarize(self._session._engine, self._origin.rows)
        return text and text.rstrip("\n")

    def _report(self) -> dict[str, Any]:
        """The only row, which a notebook displays as the summary."""
        return _summary.shown_as(self._records()[0], self._summarize)

    def _reports(self) -> list[dict[str, Any]]:
        """The same for all the rows."""
        return _summary.shown_as(self._records(), self._summarize)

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
        if not self._has_rows:
            return "<no rows>"
        return self._summarize() or self._text(TABLE, _SHOWN_ROWS).rstrip("\n")

    def _repr_html_(self) -> str:
        if not self._has_rows:
            return ""
        if summary := self._summarize():
            return _summary.as_html(summary)
        lines = self._text(JSON, _SHOWN_ROWS + 1).split("\n")[:-1]
        if not lines:
            return _summary.as_html(repr(self))
        header = json.loads(lines[0], object_pairs_hook=lambda pairs: [key for key, _ in pairs])
        body = [_html_row("td", _cell_texts(line)) for line in lines[:_SHOWN_ROWS]]
        more = f"<p>The first {_SHOWN_ROWS} rows</p>" if len(lines) > _SHOWN_ROWS else ""
        return f"<table><thead>{_html_row('th', header)}</thead><tbody>{''.join(body)}</tbody></table>{more}"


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
