"""A MERGE and an OPTIMIZE every night on a clustered table: what each writes, and what lookups read in the end."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .. import output
from ..generate import Integers
from ..runner import Bench, table_sql
from .appends import KEYS, LOOKUP_COUNT, commits, logged_layout

NIGHTS = 30
DAYS = 1000  # at the start, so a night's inserts are a day's worth
RECENT_DAYS = 30
FILE_COUNT = 100
SALES_ROWS_PER_ROW = 100
ROW_BYTES = 36  # about, in Parquet


@dataclass(frozen=True)
class Changes:
    updates_recent: bool  # only the last RECENT_DAYS days, rather than any
    inserts_new_days: bool  # the next day, rather than any


CHANGES = {
    "scattered changes": Changes(updates_recent=False, inserts_new_days=False),
    "recent updates, scattered inserts": Changes(updates_recent=True, inserts_new_days=False),
    "recent updates, inserts of a new day": Changes(updates_recent=True, inserts_new_days=True),
}


@dataclass(frozen=True)
class Workload:
    folder: Path  # holds start.parquet, and 0.parquet, 1.parquet, ... with each night's changes
    row_count: int  # at the start
    checksum: output.Checksum  # at the end
    lookups: Integers  # [key, lookup]


@dataclass(frozen=True)
class Outcome:
    seconds: float
    merge_tables: float  # the bytes written in all, in multiples of the table's size at the start
    optimize_tables: float
    against_fresh: float  # what lookups read at the end, against the same rows laid out anew
    worst_against_fresh: float  # the same after the worst night


def make_workload(folder: Path, row_count: int, changes: Changes, nights: int = NIGHTS) -> Workload:
    """Each night updates 0.1% of the rows, without changing their keys, and inserts as many."""
    folder.mkdir(parents=True)
    rng, count = np.random.default_rng(1), max(row_count // 1000, 1)
    total = row_count + nights * count
    days = rng.integers(DAYS, size=total)
    if changes.inserts_new_days:
        days[row_count:] = DAYS + np.arange(nights * count) // count
    columns = {"id": np.arange(total), "day": days, "customer": rng.integers(10**6, size=total)}
    measures = {name: rng.random(total) for name in ("x", "y", "z")}
    pq.write_table(pa.table(columns | measures)[:row_count], folder / "start.parquet")
    for night in range(nights):
        present = row_count + night * count
        candidates = np.flatnonzero(
            days[:present] >= (days[:present].max() - RECENT_DAYS if changes.updates_recent else 0)
        )
        updated = rng.choice(candidates, min(count, len(candidates)), replace=False)
        measures["x"][updated] = rng.random(len(updated))
        changed = np.concatenate([updated, np.arange(present, present + count)])
        pq.write_table(pa.table(columns | measures).take(changed), folder / f"{night}.parquet")
    lookups = np.array([columns[key] for key in KEYS])[:, rng.integers(total, size=10 * LOOKUP_COUNT)]
    return Workload(folder, row_count, output.checksum(duckdb.from_arrow(pa.table(columns | measures))), lookups)


def _is_of(commit: list[dict[str, Any]], operation: str) -> bool:
    return any(action.get("commitInfo", {}).get("operation") == operation for action in commit)


def _rows_read(folder: Path, lookups: Integers) -> list[float]:
    """After each OPTIMIZE, the mean rows in the files that a lookup on one key can't skip, deleted ones included."""
    live: dict[str, dict[str, Any]] = {}
    means = []
    for commit in commits(folder):
        for action in commit:
            live.pop(action.get("remove", {}).get("path"), None)
        live |= {action["add"]["path"]: json.loads(action["add"]["stats"]) for action in commit if "add" in action}
        if _is_of(commit, "OPTIMIZE"):
            layout = logged_layout(list(live.values()))
            means.append(layout.shares_read(lookups)[0] * int(layout.row_counts.sum()))
    return means


def _bytes_written(folder: Path, operation: str) -> list[int]:
    """By each commit of that operation. A file that is only added again with a deletion vector was not written."""
    sizes = []
    seen: set[str] = set()
    for commit in commits(folder):
        adds = {action["add"]["path"]: action["add"]["size"] for action in commit if "add" in action}
        if _is_of(commit, operation):
            sizes.append(sum(size for path, size in adds.items() if path not in seen))
        seen |= adds.keys()
    return sizes


def play(bench: Bench, workload: Workload, with_vectors: bool, file_count: int = FILE_COUNT) -> Outcome:
    folder = bench.folder("table")
    table = table_sql(folder)
    conf = {"spark.databricks.delta.optimize.maxFileSize": f"{workload.row_count * ROW_BYTES // file_count}b"}
    bench.sql(
        f"""CREATE TABLE {table} CLUSTER BY ({", ".join(KEYS)})
            TBLPROPERTIES (delta.enableDeletionVectors = {str(with_vectors).lower()})
            AS SELECT * FROM parquet.`{workload.folder}/start.parquet`;
            OPTIMIZE {table}""",
        conf,
    )
    statements = [
        f"""MERGE INTO {table} t USING parquet.`{source}` s ON t.id = s.id
            WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
            OPTIMIZE {table}"""
        for source in sorted(workload.folder.glob("[0-9]*.parquet"), key=lambda path: int(path.stem))
    ]
    run = bench.sql(";\n".join(statements), conf)
    bench.check_rows("Nights", folder, workload.checksum)
    table_bytes, *optimized = _bytes_written(folder, "OPTIMIZE")
    merged = _bytes_written(folder, "MERGE")
    fresh = bench.folder("fresh", folder)
    bench.sql(f"OPTIMIZE {table_sql(fresh)} FULL", conf)
    *by_night, when_fresh = _rows_read(fresh, workload.lookups)
    return Outcome(
        run.seconds,
        sum(merged) / table_bytes,
        sum(optimized) / table_bytes,
        by_night[-1] / when_fresh,
        max(by_night) / when_fresh,
    )


def nights(bench: Bench) -> None:
    """30 nights of MERGE (0.1% updates, 0.1% inserts) and OPTIMIZE on a table clustered by day and customer"""
    rows = []
    row_count = max(bench.data.rows // SALES_ROWS_PER_ROW, 1000 * FILE_COUNT)
    for kind, changes in CHANGES.items():
        workload = make_workload(bench.folder(kind), row_count, changes)
        for with_vectors in (False, True):
            outcome = play(bench, workload, with_vectors)
            figures = (
                outcome.merge_tables,
                outcome.optimize_tables,
                outcome.against_fresh,
                outcome.worst_against_fresh,
            )
            vectors = "with" if with_vectors else "without"
            rows.append([kind, vectors, *(f"{figure:.2f}x" for figure in figures), f"{outcome.seconds:.1f} s"])
            what = f"Nights of {kind}, {vectors} deletion vectors"
            if not with_vectors:
                bench.report.at_most(f"{what}: tables written by OPTIMIZE", outcome.optimize_tables, 1)
            bench.report.at_most(f"{what}: lookups against a fresh layout", outcome.against_fresh, 1.3)
    header = [
        "Changes",
        "Vectors",
        "Tables written by MERGE",
        "By OPTIMIZE",
        "Lookups against fresh",
        "At worst",
        "Time",
    ]
    bench.report.table(header, rows)
