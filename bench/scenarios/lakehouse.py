"""A lakehouse of many small tables that need nothing, which is what most of a nightly run meets."""

import os
import shutil
import statistics
from collections.abc import Callable
from pathlib import Path

from deltalake import DeltaTable, write_deltalake

from .. import generate, output
from ..runner import Bench, JobError, Run
from ..units import MIB

TABLE_COUNT = 1000
APPEND_COUNT = 4
APPEND_ROWS = 250


def _build(bench: Bench) -> Path:
    """Copies of one table that deltalake has appended to and compacted, and that has no checkpoint."""
    table, root = bench.folder("table"), bench.folder("lakehouse")
    for number in range(APPEND_COUNT):
        write_deltalake(table, generate.sales(number, APPEND_ROWS), mode="append")
    DeltaTable(table).optimize.compact()
    for number in range(TABLE_COUNT):
        shutil.copytree(table, root / f"schema_{number % 10}" / f"table_{number}")
    return root


def _maintain(bench: Bench, root: Path, checkpoints: bool) -> Run:
    run = bench.shoal("maintain", root, "--quiet")
    if [(row["outcome"], row["checkpointed"]) for row in run.rows] != [("healthy", checkpoints)] * TABLE_COUNT:
        raise JobError(f"maintain didn't find {TABLE_COUNT} healthy tables in {root}")
    return run


def lakehouse(bench: Bench) -> None:
    """maintain and health over 1,000 healthy small tables, against a deltalake loop that opens and compacts each"""
    built = _build(bench)
    expected = output.checksum(output.relation(built / "schema_0" / "table_0"))
    jobs: dict[str, Callable[[Path], Run]] = {
        "deltalake, first run": lambda root: bench.peer("deltalake", "compact_all", root=root),
        "maintain, first run": lambda root: _maintain(bench, root, checkpoints=True),
        "deltalake, later runs": lambda root: bench.peer("deltalake", "compact_all", root=root),
        "maintain, later runs": lambda root: _maintain(bench, root, checkpoints=False),
        "health": lambda root: bench.shoal("health", root),
    }
    runs: dict[str, list[Run]] = {name: [] for name in jobs}
    for repeat in range(bench.repeats):
        root = bench.folder(f"copy {repeat}", built)  # ext4 is slow to make files just after many were deleted
        for name, job in jobs.items():
            os.sync()
            runs[name].append(job(root))
        bench.check_rows("maintain", root / "schema_0" / "table_0", expected)
    seconds = {name: statistics.median(run.seconds for run in runs[name]) for name in jobs}
    rows = [
        [name, f"{seconds[name]:.2f} s", f"{max(run.peak_bytes for run in runs[name]) / MIB:,.0f} MiB"] for name in jobs
    ]
    bench.report.table(["Job", "Median", "Peak memory"], rows)
    for when in ("first run", "later runs"):
        ratio = seconds[f"maintain, {when}"] / min(seconds["deltalake, first run"], seconds["deltalake, later runs"])
        bench.report.at_most(f"Lakehouse: maintain's time against deltalake's, {when}", ratio, 0.2)
