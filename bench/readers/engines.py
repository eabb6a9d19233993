"""Answers queries with one reader, at its default settings, in a process that loads no other reader.

Standard input has the pickled arguments of `main`, and the last line of output has each query's figures as JSON. Bytes
are what the kernel counts as returned by read() and its kin, from the page cache or not, so they include the log and
the footers. Each query opens the table anew.
"""

import csv
import json
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from .query import LATE, Query


@dataclass(frozen=True)
class Engine:
    answer: Callable[[Path, Query], Sequence[Any]]
    process_id: int | str = "self"  # the one that reads; the children that it has waited for count too
    forget: Callable[[Path], object] = lambda folder: None  # before each query, and not counted


def _duckdb(_: Path) -> Engine:
    """DuckDB's Delta extension is a separate download, so it is given the live files, and is spared the log."""
    import duckdb
    from deltalake import DeltaTable

    files: dict[Path, list[str]] = {}
    connections: list[duckdb.DuckDBPyConnection] = []

    def forget(folder: Path) -> None:
        if folder not in files:
            files[folder] = DeltaTable(folder).file_uris()
        connections[:] = [duckdb.connect()]

    def answer(folder: Path, query: Query) -> Sequence[Any]:
        return connections[0].execute(query.sql("read_parquet($files)"), {"files": files[folder]}).fetchall()[0]

    return Engine(answer, forget=forget)


def _deltalake(_: Path) -> Engine:
    from deltalake import DeltaTable, QueryBuilder

    def answer(folder: Path, query: Query) -> Sequence[Any]:
        rows = QueryBuilder().register("t", DeltaTable(folder)).execute(query.sql("t")).read_all()
        return [column[0].as_py() for column in rows.columns]

    return Engine(answer)


def _polars(_: Path) -> Engine:
    import polars as pl

    summands: dict[str, Callable[[pl.Expr], pl.Expr]] = {
        "value": lambda column: column,
        "day": lambda column: column.dt.day(),
        "length": lambda column: column.str.len_chars(),
        "is late": lambda column: column >= LATE,
    }

    def answer(folder: Path, query: Query) -> Sequence[Any]:
        rows = pl.scan_delta(str(folder))
        for name, low, end in query.ranges:
            column = pl.col(name)
            rows = rows.filter(column == low if end is None else (column >= low) & (column < end))
        values = rows.select(summands[summand](pl.col(name)) for name, summand in query.columns)
        widened = values.cast({pl.Int32: pl.Int64})  # or their sums wrap around
        return widened.select(pl.len(), pl.all().sum()).collect().row(0)

    return Engine(answer)


def _spark(_: Path) -> Engine:
    from ..peers.spark import session

    spark: Any = session()
    return Engine(
        lambda folder, query: spark.sql(query.sql(f"delta.`{folder}`")).collect()[0],
        spark._jvm.ProcessHandle.current().pid(),
        lambda folder: spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache(),
    )


def _shoal(program: Path) -> Engine:
    def answer(folder: Path, query: Query) -> Sequence[Any]:
        command = [str(program), "sql", "--format=csv", query.sql(f"delta.`{folder}`")]
        lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
        return next(csv.reader(lines[-1:]))

    return Engine(answer)


ENGINES = {"duckdb": _duckdb, "deltalake": _deltalake, "polars": _polars, "spark": _spark, "shoal": _shoal}


def bytes_read(process_id: int | str) -> int:
    counts = dict(line.split(": ") for line in Path(f"/proc/{process_id}/io").read_text().splitlines())
    return int(counts["rchar"])


def _measure(engine: Engine, folder: Path, query: Query) -> tuple[list[str], int, float]:
    engine.forget(folder)
    before, began = bytes_read(engine.process_id), time.perf_counter()
    answer = engine.answer(folder, query)
    seconds, read_bytes = time.perf_counter() - began, bytes_read(engine.process_id) - before
    return [f"{Decimal(value or 0):.2f}" for value in answer], read_bytes, seconds


def main(reader: str, program: Path, warm_ups: list[tuple[Path, Query]], jobs: list[tuple[Path, Query]]) -> None:
    """The warm-ups make the reader load its code, which would otherwise count as bytes read."""
    engine = ENGINES[reader](program)
    print(json.dumps([_measure(engine, *job) for job in warm_ups + jobs][len(warm_ups) :]))


if __name__ == "__main__":
    main(*pickle.load(sys.stdin.buffer))
