"""Shows a long statement's progress, in a notebook or on a terminal, and logs its notices."""

import contextlib
import html
import logging
import sys
import threading
from collections.abc import Iterator
from typing import Any

from . import _native, errors

QUIET_SECONDS, REFRESH_SECONDS = 1.0, 0.2
_log = logging.getLogger("shoal")


class _NotebookBar:
    def __init__(self) -> None:
        from IPython.display import display

        self._handle: Any = display({"text/plain": ""}, raw=True, display_id=True)

    def draw(self, stage: str, share: float | None) -> None:
        value = "" if share is None else f' value="{share:.3f}"'
        self._handle.update({"text/html": f"<progress{value}></progress> {html.escape(stage)}"}, raw=True)

    def erase(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)


class _TerminalBar:
    def draw(self, stage: str, share: float | None) -> None:
        print(f"\r\x1b[K{stage} {'' if share is None else f'{share:.0%}'}", end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def _kind_of_bar() -> type[_NotebookBar | _TerminalBar] | None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _NotebookBar
    return _TerminalBar if sys.stderr and sys.stderr.isatty() else None


def take_news(engine: "_native.Engine") -> tuple[str | None, float | None]:
    """Logs the notices, and gives the stage and the share of it that is done."""
    notices, stage, done, total = _native.take_news(engine)
    for notice in notices.split("\0")[:-1]:
        _log.warning("%s", errors._visible(notice))
    return stage, min(done / total, 1) if total else None


@contextlib.contextmanager
def reporting(engine: "_native.Engine", shows_progress: bool) -> Iterator[None]:
    kind, ended = _kind_of_bar() if shows_progress else None, threading.Event()

    def follow(make_bar: type[_NotebookBar | _TerminalBar]) -> None:
        if ended.wait(QUIET_SECONDS):
            return
        bar = make_bar()
        while not ended.wait(REFRESH_SECONDS):
            stage, share = take_news(engine)
            if stage:
                bar.draw(stage, share)
        bar.erase()

    follower = threading.Thread(target=follow, args=(kind,), daemon=True)
    if kind:
        follower.start()
    try:
        yield
    finally:
        ended.set()
        if kind:
            follower.join()
        take_news(engine)
