"""How time and memory grow with each thing that a table can have many of."""

import functools
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .. import output
from ..runner import Bench, JobError, Run, table_sql
from ..units import FULL_ROWS, MIB
from ..written import Recipe, Written, data_files

BYTES_PER_LIVE_FILE = 2048
LIMIT_MIB = 128
TINY_LIMIT_MIB = 256
JOBS = ("Compaction", "Clustering", "MERGE", "DELETE", "INSERT", "Scan", "VACUUM")
_MOST_GROWTH = 13
_MOST_SECONDS = 30  # a job that takes longer has failed
_REPEAT_WITHIN_SECONDS = 0.7
_LEAST_CPU_SECONDS = 0.01  # less than this is mostly noise

# Each axis has its n at the full size, and the table for a given n.
AXES: dict[str, tuple[int, Callable[[int], Recipe]]] = {
    "files": (1500, lambda n: Recipe(files=n, rows_per_file=20)),
    "partitions": (150, lambda n: Recipe(files=2 * n, rows_per_file=20, partitions=n)),
    "columns": (200, lambda n: Recipe(files=4, rows_per_file=500, columns=n)),
    "commits": (1500, lambda n: Recipe(commits=n)),
    "tombstones": (25_000, lambda n: Recipe(tombstones=n)),
    "keys": (300_000, lambda n: Recipe(files=10, rows_per_file=n // 10, keys=2)),
    "threads": (3_200_000, lambda n: Recipe(files=64, rows_per_file=n // 64)),
}


def allowed_bytes(limit_mib: int, live_files: int) -> float:
    return (1.25 * limit_mib + 64) * MIB + BYTES_PER_LIVE_FILE * live_files


def _checksum(rows: pa.Table) -> output.Checksum:
    return output.checksum(duckdb.from_arrow(rows))


@dataclass(frozen=True)
class Cost:
    cpu_seconds: float  # the median
    peak_bytes: int  # the highest


class Trial:
    """The jobs on one table. Each of MERGE and DELETE changes a tenth of the rows of every file."""

    def __init__(self, bench: Bench, name: str, recipe: Recipe, threads: int = 0) -> None:
        self.bench, self.name, self.table = bench, name, Written.kept_in(bench.data.folder, recipe)
        self.conf = {"shoal.memory.limit": f"{LIMIT_MIB}m"} | ({"shoal.threads": str(threads)} if threads else {})
        self.allowed_bytes = allowed_bytes(LIMIT_MIB, recipe.files)
        self.keys_repeat = recipe.keys < 10
        self.ids = np.arange(recipe.row_count)
        self.changed = self._shifted(recipe.rows(self.ids[::10]), "v", 1)
        self.fresh = self._shifted(recipe.rows(self.ids[::20] + recipe.row_count), "k", recipe.keys)
        self.source, self.scanned = bench.folder(f"{name} source"), bench.folder(f"{name} scan").with_suffix(".parquet")
        self.source.mkdir(parents=True)
        pq.write_table(pa.concat_tables([self.changed, self.fresh]), self.source / "rows.parquet")

    @staticmethod
    def _shifted(rows: pa.Table, name: str, by: int) -> pa.Table:
        return rows.set_column(rows.column_names.index(name), name, pc.add(rows[name], by))

    def statement(self, job: str, folder: Path) -> str:
        table, source = table_sql(folder), f"parquet.`{self.source}`"
        on = "t.k = s.k" if self.keys_repeat else "t.id = s.id WHEN MATCHED THEN UPDATE SET *"
        order = "ZORDER BY (k, v)" if self.table.recipe.partitions else "WITH (clusterBy = 'k,v')"
        return {
            "Compaction": f"OPTIMIZE {table}",
            "Clustering": f"OPTIMIZE {table} {order}",
            "MERGE": f"MERGE INTO {table} t USING {source} s ON {on} WHEN NOT MATCHED THEN INSERT *",
            "DELETE": f"DELETE FROM {table} WHERE id % 10 = 0",
            "INSERT": f"INSERT INTO {table} SELECT * FROM {source}",
            "Scan": f"SELECT * FROM {table}",
            "VACUUM": f"VACUUM {table}",
        }[job]

    @functools.cached_property
    def _checksums(self) -> dict[str, output.Checksum]:
        """Checksums add up, so each job's is made from those of four sets of rows."""
        rows = self.table.rows
        whole, tenth, changed, fresh = (
            np.array(_checksum(part), object) for part in (rows, rows.take(self.ids[::10]), self.changed, self.fresh)
        )
        sums = dict.fromkeys(JOBS, whole) | {
            "MERGE": whole + fresh if self.keys_repeat else whole - tenth + changed + fresh,
            "DELETE": whole - tenth,
            "INSERT": whole + changed + fresh,
        }
        return {job: output.Checksum(*pair) for job, pair in sums.items()}

    def check(self, job: str, folder: Path) -> None:
        table = self.table
        rows, file_count = (pq.read_table(self.scanned), 0) if job == "Scan" else table.read_copy(folder)
        if _checksum(rows) != self._checksums[job]:
            raise JobError("it left the wrong rows")
        if job in ("Compaction", "Clustering") and file_count >= table.recipe.files:
            raise JobError("it merged no files")
        if job == "VACUUM" and data_files(folder) != data_files(table.folder) - table.orphans:
            raise JobError("it deleted the wrong files")

    def cost(self, job: str) -> Cost:
        runs: list[Run] = []
        flags = ["--output", str(self.scanned)] if job == "Scan" else []
        while len(runs) < self.bench.repeats and sum(run.seconds for run in runs) < _REPEAT_WITHIN_SECONDS:
            # Each run has a new folder. After many files are deleted, ext4 without a journal makes new ones slowly.
            self.table.link_to(folder := self.bench.folder(f"{self.name} {job} {len(runs)}"))
            statement = self.statement(job, folder)
            runs.append(self.bench.shoal("sql", *flags, conf=self.conf, stdin=statement, most_seconds=_MOST_SECONDS))
        self.check(job, folder)
        return Cost(statistics.median(run.cpu_seconds for run in runs), max(run.peak_bytes for run in runs))


def _trials(bench: Bench, axis: str) -> list[Trial]:
    full, recipe = AXES[axis]
    n = full * bench.data.rows // FULL_ROWS
    if axis == "threads":
        return [Trial(bench, f"{count} threads", recipe(n // 1280 * 1280), count) for count in (6, 64)]
    noun = "rows with 2 keys" if axis == "keys" else axis
    return [Trial(bench, f"{size:,} {noun}", recipe(size)) for size in (max(n, 5), 10 * max(n, 5))]


def _measure_axis(bench: Bench, axis: str, start_seconds: float) -> list[str]:
    """Returns what went wrong."""
    trials, rows, failures = _trials(bench, axis), [], []
    growths: dict[str, float] = {}
    shares: dict[str, float] = {}
    for job in JOBS:
        cells, seconds = [], []
        for trial in trials:
            try:
                cost = trial.cost(job)
            except JobError as error:
                failures.append(f"{job} with {trial.name}: {str(error).strip()}")
                cells.append("FAILED")
                growths[job] = shares[job] = float("inf")
            else:
                cells.append(f"{cost.cpu_seconds:.2f} s, {cost.peak_bytes / MIB:,.0f} MiB")
                seconds.append(max(cost.cpu_seconds - start_seconds, _LEAST_CPU_SECONDS))
                shares[job] = max(shares.get(job, 0), cost.peak_bytes / trial.allowed_bytes)
            print(f"  {job} with {trial.name}: {cells[-1]}", file=sys.stderr)
        if job not in growths:
            growths[job] = seconds[1] / seconds[0]
        rows.append([job, *cells, f"{growths[job]:.1f}x" if len(seconds) == 2 else ""])
    allowed = ["Memory allowed", *(f"{trial.allowed_bytes / MIB:,.0f} MiB" for trial in trials), ""]
    bench.report.table(["Job", *(trial.name for trial in trials), "CPU growth"], [*rows, allowed])
    for what, figures, most in (("CPU time", growths, _MOST_GROWTH), ("peak against memory allowed", shares, 1)):
        worst = max(figures, key=figures.__getitem__)
        bench.report.at_most(f"Growth in {axis}: {what}, at worst ({worst})", figures[worst], most)
    return failures


def growth(bench: Bench) -> None:
    """CPU time and peak memory of seven jobs at n and 10n, under a 128 MiB limit"""
    start_seconds = statistics.median(bench.sql("SELECT 1").cpu_seconds for _ in range(5))
    failures = [failure for axis in bench.axes or AXES for failure in _measure_axis(bench, axis, start_seconds)]
    if failures:
        raise JobError("\n\n".join(failures))


def tiny(bench: Bench) -> None:
    """Compacting 50,000 files of 5 rows and 60 columns; Shoal has a 256 MiB limit"""
    files = 50_000 * bench.data.rows // FULL_ROWS
    recipe = Recipe(files=files, rows_per_file=5, columns=60, different_files=min(files, 1000))
    table, conf = Written.kept_in(bench.data.folder, recipe), {"shoal.memory.limit": f"{TINY_LIMIT_MIB}m"}
    expected = _checksum(table.rows)
    shoal = bench.measure("Shoal", lambda to: bench.shoal("optimize", to, conf=conf), expected, table.folder)
    delta_rs = bench.measure(
        "delta-rs compact", lambda to: bench.peer("deltalake", "compact", folder=to), expected, table.folder
    )
    bench.print_figures([shoal, delta_rs])
    if shoal.shape.file_count >= files:
        raise JobError("OPTIMIZE merged no files, so its time says nothing")
    bench.report.at_least("Tiny files: speed against delta-rs", delta_rs.seconds / shoal.seconds, 3)
    allowed_mib = round(allowed_bytes(TINY_LIMIT_MIB, files) / MIB)
    bench.report.at_most("Tiny files: peak memory", shoal.peak_bytes / MIB, allowed_mib, " MiB")
