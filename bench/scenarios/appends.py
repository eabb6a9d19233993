"""Append about one file's worth of rows and OPTIMIZE, over and over: what clustering writes, and what lookups read."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .. import output
from ..generate import Integers
from ..runner import Bench, table_sql
from .lookups import Layout

ROUNDS = 200
FILE_ROWS = 1000
LOOKUP_COUNT = 1000
KEYS = ["day", "customer"]

WHOLE_RANGE, LATE, IN_ORDER = "over the whole key range", "in date order, 5% late", "in date order"
DEFAULT, EAGER, FULL_REWRITE = "Levels", "Levels, threshold 0.4", "Full rewrite"
_INCREMENTAL = "spark.microsoft.delta.optimize.clustering.strategy.incremental"
_POLICIES: dict[str, dict[str, str]] = {
    DEFAULT: {},
    EAGER: {f"{_INCREMENTAL}.autoRecluster.minOverlapThreshold": "0.4"},
    FULL_REWRITE: {_INCREMENTAL: "false"},
}
# The most bytes written per byte appended, and the most that lookups may read against a fresh layout.
_TARGETS: dict[tuple[str, str], tuple[float, float | None]] = {
    (WHOLE_RANGE, DEFAULT): (10, 1.5),
    (LATE, DEFAULT): (10, 1.5),
    (IN_ORDER, DEFAULT): (2, None),
    (IN_ORDER, EAGER): (10, 1.2),
}


@dataclass(frozen=True)
class Workload:
    folder: Path  # holds 0.parquet, 1.parquet, ...
    lookups: list[Integers]  # for each round, the keys of rows that are in the table by then: [key, lookup]


@dataclass(frozen=True)
class History:
    seconds: float
    written_per_appended: float
    shares_read: list[float]  # after each round of the second half


def _rows(kind: str, turn: int, row_count: int, rng: np.random.Generator) -> pa.Table:
    """In date order, each round brings a new week."""
    days = 7 * turn + rng.integers(7, size=row_count)
    if kind == WHOLE_RANGE:
        days = rng.integers(1000, size=row_count)
    elif kind == LATE:
        days = np.where(rng.random(row_count) < 0.05, rng.integers(7 * turn + 7, size=row_count), days)
    measures = {name: rng.random(row_count) for name in ("x", "y", "z")}
    return pa.table({"day": days, "customer": rng.integers(10**6, size=row_count), **measures})


def _workload(folder: Path, kind: str) -> Workload:
    """Appends vary from 0.7 to 1.3 files' worth."""
    folder.mkdir()
    rng, keys, lookups = np.random.default_rng(1), np.empty((len(KEYS), 0), np.int64), []
    for turn in range(ROUNDS):
        rows = _rows(kind, turn, FILE_ROWS * (70 + 15 * (turn % 5)) // 100, rng)
        pq.write_table(rows, folder / f"{turn}.parquet")
        keys = np.hstack([keys, [rows[key].to_numpy() for key in KEYS]])
        lookups.append(keys[:, rng.integers(keys.shape[1], size=LOOKUP_COUNT)])
    return Workload(folder, lookups)


def _target_bytes(bench: Bench, workload: Workload) -> int:
    """The size of a file of FILE_ROWS rows, which the third append has."""
    folder = bench.folder("one file")
    bench.sql(f"CREATE TABLE {table_sql(folder)} AS SELECT * FROM parquet.`{workload.folder}/2.parquet`")
    return output.shape(folder).size_bytes


def commits(folder: Path) -> Iterator[list[dict[str, Any]]]:
    for commit in sorted((folder / "_delta_log").glob("[0-9]*.json")):
        yield [json.loads(line) for line in commit.read_text("utf-8").splitlines()]


def logged_layout(stats: list[dict[str, Any]]) -> Layout:
    lows, highs = (np.array([[file[end][key] for file in stats] for key in KEYS]) for end in ("minValues", "maxValues"))
    return Layout(np.array([file["numRecords"] for file in stats]), lows, highs)


def _read_history(folder: Path, workload: Workload, seconds: float) -> History:
    live: dict[str, dict[str, Any]] = {}
    appended_bytes, written_bytes, shares, turn = 0, 0, [], 0
    for commit in commits(folder):
        adds = [action["add"] for action in commit if "add" in action]
        removed = {action["remove"]["path"] for action in commit if "remove" in action}
        live = {path: stats for path, stats in live.items() if path not in removed}
        live |= {add["path"]: json.loads(add["stats"]) for add in adds}
        if not removed:
            appended_bytes += sum(add["size"] for add in adds)
            continue
        written_bytes += sum(add["size"] for add in adds)
        if turn >= ROUNDS // 2:
            shares.append(logged_layout(list(live.values())).shares_read(workload.lookups[turn])[0])
        turn += 1
    return History(seconds, written_bytes / appended_bytes, shares)


def _play(bench: Bench, workload: Workload, target_bytes: int, conf: Mapping[str, str]) -> History:
    """The table's own target is unset, so that appends arrive as one file each, as they would from another engine."""
    folder = bench.folder("table")
    table = table_sql(folder)
    statements = [
        f"""CREATE TABLE {table} (day BIGINT, customer BIGINT, x DOUBLE, y DOUBLE, z DOUBLE)
            CLUSTER BY ({", ".join(KEYS)})
            TBLPROPERTIES (delta.deletedFileRetentionDuration = 'interval 0 seconds')"""
    ]
    for turn in range(ROUNDS):
        statements += [f"INSERT INTO {table} SELECT * FROM parquet.`{workload.folder}/{turn}.parquet`"]
        statements += [f"OPTIMIZE {table}"]
    run = bench.sql(";\n".join(statements), {"spark.databricks.delta.optimize.maxFileSize": f"{target_bytes}b", **conf})
    bench.check_rows("Appends", folder, output.checksum(output.relation(workload.folder)))
    return _read_history(folder, workload, run.seconds)


def appends(bench: Bench) -> None:
    """200 appends to a table clustered by day and customer, each followed by OPTIMIZE"""
    rows = []
    for kind in (WHOLE_RANGE, LATE, IN_ORDER):
        workload = _workload(bench.folder(kind), kind)
        target_bytes = _target_bytes(bench, workload)
        histories = {policy: _play(bench, workload, target_bytes, conf) for policy, conf in _POLICIES.items()}
        fresh = histories[FULL_REWRITE].shares_read  # it lays the whole table out anew in each round
        for policy, history in histories.items():
            written, read = history.written_per_appended, float(np.mean(np.divide(history.shares_read, fresh)))
            figures = (
                f"{written:.1f}x",
                f"{np.mean(history.shares_read):.1%}",
                f"{read:.2f}x",
                f"{history.seconds:.1f} s",
            )
            rows.append([kind, policy, *figures])
            most_written, most_read = _TARGETS.get((kind, policy), (None, None))
            what = f"Appends {kind} ({policy.lower()})"
            if most_written:
                bench.report.at_most(f"{what}: bytes written per byte appended", written, most_written)
            if most_read:
                bench.report.at_most(f"{what}: lookups against a fresh layout", read, most_read)
    bench.report.table(["Appends", "Policy", "Written", "A lookup reads", "Against fresh", "Time"], rows)
