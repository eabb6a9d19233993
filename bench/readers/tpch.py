"""Runs whole queries in DuckDB on several layouts of the same tables, in a process that does nothing else.

Standard input has the JSON arguments of `main`, and the output has its figures as JSON. Each query gets a new
connection, so that it finds nothing in DuckDB's own cache of files.
"""

import hashlib
import json
import sys
import time

import duckdb

from .engines import bytes_read


def _digest(rows: list[tuple[object, ...]]) -> str:
    """The same in any order of rows, since ORDER BY leaves ties open. An average may differ in its last digits."""
    lines = sorted(repr([f"{value:.10g}" if isinstance(value, float) else value for value in row]) for row in rows)
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()


def _run(query: str, files: dict[str, list[str]]) -> tuple[str, int, float]:
    with duckdb.connect() as connection:
        for table, paths in files.items():
            connection.read_parquet(paths, hive_partitioning=False).create_view(table)
        before, began = bytes_read("self"), time.perf_counter()
        rows = connection.execute(query).fetchall()
        seconds, read_bytes = time.perf_counter() - began, bytes_read("self") - before
    return _digest(rows), read_bytes, seconds


def main(layouts: dict[str, dict[str, list[str]]], queries: list[str], first: int) -> None:
    """The layouts take turns at each query, starting one further on each time, so that none always runs first."""
    names = list(layouts)
    figures: dict[str, list[tuple[str, int, float]]] = {name: [] for name in names}
    _run("SELECT count(*) FROM nation", layouts[names[0]])
    for number, query in enumerate(queries):
        for turn in range(len(names)):
            name = names[(first + number + turn) % len(names)]
            figures[name].append(_run(query, layouts[name]))
    print(json.dumps(figures))


if __name__ == "__main__":
    main(**json.load(sys.stdin))
