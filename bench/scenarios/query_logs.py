"""Reading a long query history."""

import duckdb

from ..runner import Bench, table_sql
from ..units import FULL_ROWS, MIB

QUERY_COUNT = 1_000_000
_QUERY = """'SELECT TOP 100 [s].[id], SUM([s].[amount]) AS [a0] FROM [dbo].[sales] AS [s] JOIN [dbo].[shops] h ON '
    || 's.shop = h.id WHERE [s].[id] = ' || i || ' AND YEAR([day]) = ' || (2020 + i % 6) || ' AND h.country = @p1 '
    || 'GROUP BY [s].[id]'"""


def history(bench: Bench) -> None:
    """DESCRIBE WORKLOAD on a history of a million different queries"""
    count = max(QUERY_COUNT * bench.data.rows // FULL_ROWS, 1)
    table = table_sql(bench.folder("sales"))
    bench.sql(f"CREATE TABLE {table} (id BIGINT, day DATE, shop INT, amount DOUBLE)")
    queries = f"SELECT {_QUERY} AS command, i % 1000 AS total_elapsed_time_ms FROM range({count}) r(i)"
    rows = []
    for name in ("csv", "parquet"):
        log = bench.scratch / f"history.{name}"
        duckdb.execute(f"COPY ({queries}) TO '{log}'")
        run = bench.sql(f"SELECT count(filter) AS n FROM (DESCRIBE WORKLOAD {table} FOR QUERIES FROM '{log}')")
        rows.append([name, f"{count:,}", f"{run.seconds:.1f} s", f"{run.peak_bytes / MIB:,.0f} MiB"])
        bench.report.exactly(f"History in {name}: filters held", run.rows[0]["n"], min(count, 10_000))
        bench.report.at_most(f"History in {name}: time", run.seconds, 10, " s")
        bench.report.at_most(f"History in {name}: peak memory", run.peak_bytes / MIB, 256, " MiB")
    bench.report.table(["Format", "Queries", "Time", "Peak memory"], rows)
