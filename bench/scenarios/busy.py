"""OPTIMIZE on a table whose rows another writer keeps deleting."""

import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .. import output
from ..data import Table
from ..runner import Bench, table_sql, warm
from ..units import MIB
from .rewrites import KEYS

DELETES_A_SECOND = 5
_STRIDE = 7_368_787  # a prime, so that the deletes go to all the files and no row is deleted twice


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    written_bytes: int
    deleted: list[int]
    folder: Path


def _stored_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.iterdir() if path.is_file())


def _delete_until(bench: Bench, folder: Path, row_count: int, done: threading.Event) -> list[int]:
    deleted: list[int] = []
    start = time.monotonic()
    while not deleted or not done.wait(start + len(deleted) / DELETES_A_SECOND - time.monotonic()):
        deleted.append(len(deleted) * _STRIDE % row_count)
        bench.sql(f"DELETE FROM {table_sql(folder)} WHERE order_id = {deleted[-1]}", {"shoal.threads": "1"})
    return deleted


def cluster(bench: Bench, sales: Table, with_deletes: bool) -> Cost:
    """Reruns are off, so the job fails unless it commits at its first try."""
    folder, done = bench.folder("busy" if with_deletes else "alone", sales.folder), threading.Event()
    bench.sql(f"ALTER TABLE {table_sql(folder)} SET TBLPROPERTIES (delta.enableDeletionVectors = true)")
    warm(folder)
    bytes_before = _stored_bytes(folder)
    with ThreadPoolExecutor(1) as pool:
        deletes = pool.submit(_delete_until, bench, folder, sales.checksum[0], done) if with_deletes else None
        try:
            run = bench.shoal(
                "optimize", folder, f"--cluster-by={','.join(KEYS)}", conf={"shoal.commit.maxReruns": "0"}
            )
        finally:
            done.set()
    deleted = deletes.result() if deletes else []
    return Cost(run.seconds, run.cpu_seconds, _stored_bytes(folder) - bytes_before, deleted, folder)


def check_rows(bench: Bench, sales: Table, cost: Cost) -> None:
    kept = output.relation(sales.folder).filter(f"order_id NOT IN ({', '.join(map(str, cost.deleted))})")
    bench.check_rows("Clustering beside deletes", cost.folder, output.checksum(kept))


def busy(bench: Bench) -> None:
    """Clustering sales beside five one-row DELETEs a second"""
    sales = bench.data.sales()
    pairs = [(cluster(bench, sales, False), cluster(bench, sales, True)) for _ in range(bench.repeats)]
    check_rows(bench, sales, pairs[-1][1])
    rows, cpu_seconds, written_bytes = [], [], []
    for name, costs in zip(["Alone", "Beside the DELETEs"], zip(*pairs)):
        cpu_seconds.append(statistics.median(cost.cpu_seconds for cost in costs))
        written_bytes.append(max(cost.written_bytes for cost in costs))
        seconds = statistics.median(cost.seconds for cost in costs)
        delete_count = statistics.median_low(len(cost.deleted) for cost in costs)
        rows.append(
            [
                name,
                f"{seconds:.2f} s",
                f"{cpu_seconds[-1]:.2f} s",
                f"{written_bytes[-1] / MIB:,.1f} MiB",
                str(delete_count),
            ]
        )
    bench.report.table(["Job", "Median", "CPU", "Written", "DELETEs"], rows)
    bench.report.at_most(
        "Clustering beside deletes: bytes written against alone", written_bytes[1] / written_bytes[0], 1.1
    )
    bench.report.at_most("Clustering beside deletes: CPU against alone", cpu_seconds[1] / cpu_seconds[0], 1.5)
