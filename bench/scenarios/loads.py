"""A nightly load: keep the last change of each order, and apply those to a table that keeps history (type 2)."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import duckdb
from deltalake import DeltaTable, Field
from deltalake.schema import PrimitiveType

from .. import generate, output
from ..runner import ONE_GIB_LIMIT, Bench, Figures, Run, table_sql

CHANGES_PER_ORDER = 5
_COLUMNS = ", ".join(generate.sales(0, 1).column_names)

_LATEST = f"""SELECT {_COLUMNS}, changed_at
              FROM (SELECT *, row_number() OVER (PARTITION BY order_id ORDER BY changed_at DESC) AS age
                    FROM {{changes}})
              WHERE age = 1"""
# An order whose status changed comes twice: with its key to close the old row, and without to add the new one.
_STAGED = """SELECT c.order_id AS merge_key, c.* FROM {latest} c
             UNION ALL
             SELECT NULL AS merge_key, c.* FROM {latest} c JOIN {sales} o ON c.order_id = o.order_id
             WHERE o.valid_to IS NULL AND c.status <> o.status"""
_ON, _IS_CHANGED = "t.order_id = s.merge_key AND t.valid_to IS NULL", "t.status <> s.status"
_INSERTED = {name: f"s.{name}" for name in _COLUMNS.split(", ")}
_MERGE = f"""MERGE INTO TARGET t USING ({_STAGED}) s ON {_ON}
             WHEN MATCHED AND {_IS_CHANGED} THEN UPDATE SET valid_to = s.changed_at
             WHEN NOT MATCHED THEN INSERT ({_COLUMNS}) VALUES ({", ".join(_INSERTED.values())})"""


def _query(text: str, **views: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    for name, rows in views.items():
        rows.create_view(name)
    return cast(duckdb.DuckDBPyRelation, duckdb.sql(text))


def _write_changes(bench: Bench) -> Path:
    """A tenth as many rows as sales, in no order: five changes each of one order in fifty. A tenth of those are new."""
    path, sales = bench.scratch / "changes.parquet", output.relation(bench.data.sales().folder)
    changes = f"""SELECT * EXCLUDE (number) REPLACE (
                      if(hash(order_id, 1) % 10 = 0, -1 - order_id, order_id) AS order_id,
                      ['delivered', 'returned', 'cancelled'][1 + CAST(hash(order_id, number) % 3 AS INT)] AS status),
                      ordered_at + to_hours(number) AS changed_at
                  FROM sales, range({CHANGES_PER_ORDER}) AS numbers(number)
                  WHERE order_id % 50 = 0 ORDER BY hash(order_id, number, 2)"""
    _query(changes, sales=sales).write_parquet(str(path))
    return path


def _score(bench: Bench, what: str, jobs: list[Figures]) -> None:
    shoal, piped, spark = jobs
    bench.print_figures(jobs)
    bench.report.at_least(f"{what}: speed against Delta Spark", spark.seconds / shoal.seconds, 10)
    bench.report.at_least(f"{what}: speed against DuckDB feeding delta-rs", piped.seconds / shoal.seconds, 1)
    bench.score_memory(what, shoal)


def _dedupe(bench: Bench, changes: Path) -> Path:
    """Gives a Parquet file of the latest changes."""
    latest, query = bench.scratch / "latest.parquet", _LATEST.format(changes=f"parquet.`{changes}`")
    _query(_LATEST.format(changes="changes"), changes=duckdb.read_parquet(str(changes))).write_parquet(str(latest))
    expected = output.checksum(duckdb.read_parquet(str(latest)))

    def shoal(folder: Path) -> Run:
        return bench.sql(f"CREATE TABLE {table_sql(folder)} AS {query}", ONE_GIB_LIMIT)

    def piped(folder: Path) -> Run:
        return bench.peer(
            "piped", "write", folder=folder, query=_LATEST.format(changes="changes"), views={"changes": [changes]}
        )

    jobs = [bench.measure("Dedupe, Shoal", shoal, expected), bench.measure("DuckDB and delta-rs", piped, expected)]
    statement = f"CREATE OR REPLACE TABLE TARGET USING delta AS {query}"
    empty = bench.folder("empty")
    bench.sql(f"CREATE TABLE {table_sql(empty)} AS {query} LIMIT 0")
    _score(bench, "Dedupe", [*jobs, bench.spark("Delta Spark", [statement], expected, empty)])
    return latest


def _with_history(bench: Bench, name: str, sales: Path) -> Path:
    folder = bench.folder(name, sales)
    DeltaTable(folder).alter.add_columns([Field("valid_to", PrimitiveType("timestamp"))])
    return folder


def _merged_checksum(sales: Path, latest: Path) -> output.Checksum:
    query = f"""SELECT o.*, if(c.status <> o.status, c.changed_at, NULL) AS valid_to
                       FROM sales o LEFT JOIN latest c USING (order_id)
                       UNION ALL
                       SELECT {_COLUMNS}, NULL FROM latest ANTI JOIN sales USING (order_id, status)"""
    return output.checksum(_query(query, sales=output.relation(sales), latest=duckdb.read_parquet(str(latest))))


def _type_2(bench: Bench, latest: Path) -> None:
    sales = bench.data.sales()
    history, expected = _with_history(bench, "history", sales.folder), _merged_checksum(sales.folder, latest)
    statement = _MERGE.format(latest=f"parquet.`{latest}`", sales="TARGET")

    def shoal(folder: Path) -> Run:
        return bench.sql(statement.replace("TARGET", table_sql(folder)), ONE_GIB_LIMIT)

    def piped(folder: Path) -> Run:
        """DuckDB reads the files without the log, and so is told of the column that they lack."""
        query = _STAGED.format(latest="latest", sales="(SELECT *, NULL AS valid_to FROM sales)")
        clauses = {"on": _ON, "when": _IS_CHANGED, "updates": {"valid_to": "s.changed_at"}, "inserts": _INSERTED}
        return bench.peer(
            "piped", "merge", folder=folder, query=query, views={"latest": [latest], "sales": sales.files}, **clauses
        )

    sample = replace(sales, folder=_with_history(bench, "sample", bench.data.sales_sample().folder))
    jobs = [
        bench.measure("Type 2 MERGE, Shoal", shoal, expected, history),
        bench.measure("DuckDB and delta-rs", piped, expected, history),
        bench.spark("Delta Spark", [statement], expected, history, sample),
    ]
    _score(bench, "Type 2 MERGE", jobs)


def load(bench: Bench) -> None:
    """Deduplicating changes to sales, and a type 2 MERGE of them; Shoal has a 1 GiB limit"""
    _type_2(bench, _dedupe(bench, _write_changes(bench)))
