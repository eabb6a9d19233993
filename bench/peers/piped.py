"""DuckDB runs a query on Parquet files, and streams its rows to delta-rs."""

import duckdb
import pyarrow as pa
from deltalake import DeltaTable, WriterProperties, write_deltalake

from ..units import TARGET_FILE_BYTES

_SNAPPY = WriterProperties(compression="SNAPPY")


def _rows(query: str, views: dict[str, list[str]]) -> pa.RecordBatchReader:
    duckdb.execute("SET preserve_insertion_order = false; SET TimeZone = 'UTC'")
    for name, files in views.items():
        duckdb.read_parquet(files).create_view(name)
    return pa.RecordBatchReader.from_stream(duckdb.sql(query))


def write(folder: str, query: str, views: dict[str, list[str]]) -> None:
    write_deltalake(folder, _rows(query, views), target_file_size=TARGET_FILE_BYTES, writer_properties=_SNAPPY)


def merge(
    folder: str,
    query: str,
    views: dict[str, list[str]],
    *,
    on: str,
    when: str,
    updates: dict[str, str],
    inserts: dict[str, str],
) -> None:
    """The rows are fetched whole first, so that delta-rs has their statistics to skip files by."""
    merging = DeltaTable(folder).merge(
        _rows(query, views).read_all(), on, "s", "t", streamed_exec=False, writer_properties=_SNAPPY
    )
    merging.when_matched_update(updates, when).when_not_matched_insert(inserts).execute()
