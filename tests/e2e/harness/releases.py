"""The tables that releases stored, in tests/releases."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa

from .bucket import Bucket
from .readers import assert_table_holds, read_deltalake
from .rows import assert_same_rows

RELEASES = Path(__file__).parents[2] / "releases"
NEEDING_A_DELTA_READER = ("deletion_vectors", "features")


class Stored:
    """A copy of a release's tables, whose files are new, where `shoal` finds them by name."""

    def __init__(self, release, shoal):
        self.folder, self.shoal = RELEASES / release, shoal
        shutil.copytree(
            self.folder / "stored", shoal.folder, symlinks=True, copy_function=shutil.copyfile, dirs_exist_ok=True
        )

    def expected(self, query):
        """The query's rows, over what the tables held when they were stored."""
        with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
            return pa.table(connection.execute((self.folder / "rows.sql").read_text("utf-8")).sql(query))

    def assert_holds(self, name, query=None):
        rows = self.expected(query or f"FROM {name}")
        assert_same_rows(self.shoal.arrow(f"SELECT * FROM {name}"), rows)
        if name in NEEDING_A_DELTA_READER:
            assert_same_rows(read_deltalake(self.shoal.path(name)), rows, who="deltalake")
        else:
            assert_table_holds(self.shoal.path(name).resolve(), rows)

    @contextmanager
    def bucket(self):
        """Serves what the release stored in gs://bucket."""
        folder = self.shoal.folder / "bucket"
        with Bucket() as mock:
            files = (path for path in folder.rglob("*") if path.is_file())
            mock.objects = {str(path.relative_to(folder)): (path.read_bytes(), 10**9) for path in files}
            self.shoal.conf |= {f"shoal.storage.{key}": value for key, value in mock.options.items()}
            yield mock
