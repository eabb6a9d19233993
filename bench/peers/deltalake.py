"""delta-rs, through its Python package."""

from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from deltalake import DeltaTable, WriterProperties, write_deltalake

from ..units import TARGET_FILE_BYTES

_SNAPPY = WriterProperties(compression="SNAPPY")


def load(folder: str) -> None:
    """Up to its list of files, which is what planning needs."""
    DeltaTable(folder).file_uris()


def compact(folder: str) -> None:
    DeltaTable(folder).optimize.compact(target_size=TARGET_FILE_BYTES, writer_properties=_SNAPPY)


def compact_all(root: str) -> None:
    """Each table of each schema, one after another."""
    for folder in sorted(Path(root).glob("*/*")):
        compact(str(folder))


def z_order(folder: str, keys: list[str], memory_bytes: int | None = None) -> None:
    """Without `memory_bytes`, it sorts all the rows in memory."""
    DeltaTable(folder).optimize.z_order(
        keys, target_size=TARGET_FILE_BYTES, max_spill_size=memory_bytes, writer_properties=_SNAPPY
    )


def z_order_remote(url: str, keys: list[str], options: dict[str, str]) -> None:
    table = DeltaTable(url, storage_options=options)
    table.optimize.z_order(keys, target_size=TARGET_FILE_BYTES, writer_properties=_SNAPPY)


def write(folder: str, files: list[str]) -> None:
    rows = ds.dataset(files).scanner().to_reader()
    write_deltalake(folder, rows, target_file_size=TARGET_FILE_BYTES, writer_properties=_SNAPPY)


def load_in_order(folder: str, file: str) -> None:
    """An append for about each target size of the file, so that the table's files hold its rows in their order."""
    source = pq.ParquetFile(file)
    count = -(-Path(file).stat().st_size // TARGET_FILE_BYTES)
    for part in range(count):
        groups = range(source.num_row_groups * part // count, source.num_row_groups * (part + 1) // count)
        rows = source.read_row_groups(groups)
        write_deltalake(folder, rows, mode="append", target_file_size=2 * TARGET_FILE_BYTES, writer_properties=_SNAPPY)


def write_arrow(folder: str, rows: pa.Table) -> None:
    write_deltalake(folder, rows, target_file_size=TARGET_FILE_BYTES, writer_properties=_SNAPPY)


def upsert(folder: str, source: str, condition: str) -> None:
    merge = DeltaTable(folder).merge(pq.read_table(source), condition, "s", "t", writer_properties=_SNAPPY)
    merge.when_matched_update_all().when_not_matched_insert_all().execute()


def delete(folder: str, condition: str) -> None:
    DeltaTable(folder).delete(condition, writer_properties=_SNAPPY)
