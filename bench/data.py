"""The input tables. delta-rs writes each when it is first needed, and it is kept for later runs."""

import functools
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake

from . import generate, output, query_logs, tpch
from .units import FULL_ROWS

APPEND_COUNT = 200
LARGE_FILE_ROWS = 1_000_000
_FLIGHTS_PACKAGE = "vega-datasets@3.3.1"
_FLIGHTS_FILE = "package/data/flights-3m.parquet"


@dataclass(frozen=True)
class Table:
    name: str
    folder: Path
    checksum: output.Checksum

    @functools.cached_property
    def files(self) -> list[str]:
        """In the order they were written, which is the order of their rows."""
        return sorted(output.live_files(self.folder), key=lambda file: Path(file).stat().st_mtime_ns)


def _download_flights() -> pa.Table:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["npm", "pack", "--silent", _FLIGHTS_PACKAGE], cwd=folder, check=True, stdout=subprocess.PIPE)
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
            return pq.read_table(archive.extractfile(_FLIGHTS_FILE))


@dataclass(frozen=True)
class Data:
    folder: Path
    rows: int  # of sales; the other made-up tables are sized from it

    def _cached(self, name: str, appends: Callable[[], Iterable[pa.Table]]) -> Table:
        folder, marker = self.folder / name, self.folder / f"{name}.complete"
        if not (marker.exists() and folder.exists()):
            print(f"  writing {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            for rows in appends():
                write_deltalake(folder, rows, mode="append")
            marker.touch()
        return Table(name.partition("-")[0], folder, _checksum(folder))

    def _generated(self, rows_from: Callable[[int, int], pa.Table], append_count: int, count: int) -> Table:
        name = f"{rows_from.__name__}-{append_count}x{count}"
        return self._cached(name, lambda: (rows_from(number * count, count) for number in range(append_count)))

    def sales(self) -> Table:
        return self._generated(generate.sales, APPEND_COUNT, self.rows // APPEND_COUNT)

    def sales_sample(self) -> Table:
        """A tenth as many files, of the same size."""
        return self._generated(generate.sales, APPEND_COUNT // 10, self.rows // APPEND_COUNT)

    def sales_in_large_files(self) -> Table:
        """Files too small for the target, whose row groups are large enough to keep."""
        return self._generated(generate.sales, max(2, self.rows // LARGE_FILE_ROWS), LARGE_FILE_ROWS)

    def sales_tenfold(self) -> Table:
        return self._generated(generate.sales, APPEND_COUNT * 10, self.rows // APPEND_COUNT)

    def wide(self) -> Table:
        return self._generated(generate.wide, 20, self.rows // 400)

    def documents(self) -> Table:
        return self._generated(generate.documents, 20, self.rows // 10_000)

    def random_values(self) -> Table:
        return self._generated(generate.random_values, 4, self.rows // 20)

    def sorted_readings(self) -> Table:
        return self._generated(generate.sorted_readings, 4, self.rows // 20)

    def payments(self) -> Table:
        return self._generated(generate.payments, 20, self.rows // 40)

    def flights(self) -> Table:
        """Three million US flights of 2001, in order of time."""
        return self._cached("flights", lambda: [_download_flights()])

    def tpch_joined(self) -> Table:
        """TPC-H's lineitem, at scale factor 1 unless there are fewer rows than usual, with columns of other tables."""
        scale = round(max(self.rows / FULL_ROWS, 0.01), 2)
        return self._cached(f"joined-{scale:g}", lambda: [query_logs.joined_rows(tpch.parquet(self.folder, scale))])


@functools.cache
def _checksum(folder: Path) -> output.Checksum:
    """Not kept on disk: DuckDB's hash may differ from one release to the next."""
    return output.checksum(output.relation(folder))
