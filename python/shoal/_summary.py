"""How a notebook shows the library's summary of a statement."""

import html
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

Records = TypeVar("Records", bound=dict[str, Any] | list[Any])


def as_html(summary: str) -> str:
    return f"<pre>{html.escape(summary)}</pre>"


class _Summarized:
    summary: str

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(self.summary)

    def _repr_html_(self) -> str:
        return as_html(self.summary)


class _Dict(_Summarized, dict[str, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _List(_Summarized, list[Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def shown_as(records: Records, summarize: Callable[[], str | None]) -> Records:
    """Under IPython, a copy that is displayed as the summary. Other programs neither see one nor pay for it."""
    summary = summarize() if "IPython" in sys.modules else None
    if not summary:
        return records
    shown = _Dict(records) if isinstance(records, dict) else _List(records)
    shown.summary = summary
    return cast(Records, shown)
