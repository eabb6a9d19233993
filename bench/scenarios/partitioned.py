"""Clustering the tables that are partitioned today."""

from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from .. import output
from ..runner import ONE_GIB_LIMIT, Bench, JobError, table_sql
from .rewrites import KEYS

MONTH_COUNT = 48
_CLUSTER = f"--cluster-by={','.join(KEYS)}"


def _copy_of_sales(bench: Bench, name: str, columns: str, partition_by: str) -> Path:
    folder = bench.folder(name)
    query = f"SELECT {columns} FROM {table_sql(bench.data.sales().folder)}"
    bench.sql(f"CREATE TABLE {table_sql(folder)} PARTITIONED BY ({partition_by}) AS {query}")
    return folder


def months(bench: Bench) -> None:
    """Clustering sales inside 48 monthly partitions, and again after an append to one"""
    folder = _copy_of_sales(bench, "months", "*, date_format(order_date, 'yyyy-MM') AS month", "month")
    table, changed = table_sql(folder), []
    rows: list[list[str]] = []
    for step in ("The first run", "After an append to one month", "The run after that"):
        if len(rows) == 1:
            bench.sql(f"INSERT INTO {table} SELECT * FROM {table} WHERE month = '2024-06' AND order_id % 10 = 0")
        before, checksum = set(output.live_files(folder)), output.checksum(output.relation(folder))
        run = bench.shoal("optimize", folder, _CLUSTER)
        bench.check_rows(step, folder, checksum)
        removed = before - set(output.live_files(folder))
        changed.append({Path(file).parent.name for file in removed})
        rows.append([step, f"{run.seconds:.2f} s", str(len(removed)), str(len(changed[-1]))])
    if len(changed[0]) != MONTH_COUNT or "month=2024-06" not in changed[1]:
        raise JobError("OPTIMIZE left new data unclustered")
    bench.report.table(["OPTIMIZE", "Time", "Files rewritten", "Partitions"], rows)
    bench.report.exactly("After an append to one partition: partitions rewritten", len(changed[1]), 1)
    bench.report.exactly("The run after that: partitions rewritten", len(changed[2]), 0)


def unpartition(bench: Bench) -> None:
    """Converting sales from 1,461 daily partitions, against clustering it from as many files"""
    sales, daily = bench.data.sales(), _copy_of_sales(bench, "daily", "*", "order_date")
    flat = bench.folder("flat")
    flat.mkdir()
    for number, file in enumerate(sorted(output.live_files(daily))):  # the same files, but with the column inside
        day = date.fromisoformat(Path(file).parent.name.partition("=")[2])
        rows = pq.ParquetFile(file).read()
        pq.write_table(rows.add_column(1, "order_date", pa.repeat(day, len(rows))), flat / f"part-{number:05}.parquet")
    bench.sql(f"CONVERT TO DELTA {table_sql(flat).replace('delta', 'parquet', 1)}")
    jobs = [
        bench.measure(
            "Clustering", lambda to: bench.shoal("optimize", to, _CLUSTER, conf=ONE_GIB_LIMIT), sales.checksum, flat
        ),
        bench.measure(
            "Converting",
            lambda to: bench.shoal("optimize", to, _CLUSTER, "--unpartition", conf=ONE_GIB_LIMIT),
            sales.checksum,
            daily,
        ),
    ]
    bench.print_figures(jobs)
    bench.report.at_most("Converting: time against clustering as many files", jobs[1].seconds / jobs[0].seconds, 1.5)
    bench.score_memory("Converting", jobs[1])
