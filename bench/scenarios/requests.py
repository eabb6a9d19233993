"""How long statements on many files wait for an object store, with 30 ms added to every request."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake

from ..mock_stores import AdlsMock, BlobMock, Delay, MockStore, S3Mock
from ..runner import Bench, JobError
from .stores import DELAY_SECONDS, METHODS

OLD_SECONDS = 60 * 86400
STORES: dict[str, type[MockStore]] = {"S3": S3Mock, "Azure Blob": BlobMock, "ADLS": AdlsMock}
PARTITIONS, EXPIRED_FILES, COMMITS, MERGED_FILES = 5000, 5000, 20_000, 1000


def put_long_log(
    store: MockStore, key: str, commit_count: int, folder: Path, checkpoint: int, age_seconds: float = 2
) -> None:
    """A table of one row, whose later commits change nothing. deltalake writes its checkpoint, in `folder`."""
    write_deltalake(folder, pa.table({"id": [0]}), configuration={"delta.checkpointInterval": "10"})
    commit = json.dumps({"commitInfo": {"operation": "WRITE"}}).encode() + b"\n"
    for version in range(1, commit_count):
        store.put(f"{key}/_delta_log/{version:020}.json", commit, age_seconds)
    DeltaTable(folder).create_checkpoint()
    log = folder / "_delta_log"
    (log / f"{0:020}.checkpoint.parquet").rename(log / f"{checkpoint:020}.checkpoint.parquet")
    pointer = json.loads((log / "_last_checkpoint").read_text())
    (log / "_last_checkpoint").write_text(json.dumps(pointer | {"version": checkpoint}))
    store.copy_in(folder, key, age_seconds)
    shutil.rmtree(folder)


def _measure(
    bench: Bench, fill: Callable[[MockStore], None], statement: str, is_right: Callable[[MockStore], bool]
) -> dict[str, tuple[float, int]]:
    """Runs it on the table {t} in each store. Gives the waiting, in request times, and the number of listings."""
    figures, rows = {}, []
    for name, kind in STORES.items():
        with kind() as store:
            fill(store)
            store.hold = delay = Delay(DELAY_SECONDS)
            run = bench.sql(statement.format(t=f"delta.`{store.url('t')}`"), conf=store.conf)
        if not is_right(store):
            raise JobError(f"the wrong files or rows were left on {name}")
        counts = store.counts()
        figures[name] = (delay.request_times, counts["LIST"])
        rows.append([name, f"{run.seconds:.2f} s", f"{delay.request_times:.0f}"])
        rows[-1] += [f"{counts[method]:,}" for method in ("LIST", *METHODS)]
    bench.report.table(["Store", "Time", "Request times waited", "LIST", *METHODS], rows)
    return figures


def remote_vacuum(bench: Bench) -> None:
    """VACUUM of 5,000 partitions, each with a file to keep and one to delete, with 30 ms added to each request"""
    folder = bench.scratch / "partitions"
    bench.sql(f"CREATE TABLE delta.`{folder}` PARTITIONED BY (p) AS SELECT id, id AS p FROM range({PARTITIONS})")
    live = {f"t/{file.relative_to(folder)}" for file in folder.glob("p=*/*.parquet")}

    def fill(store: MockStore) -> None:
        store.copy_in(folder, "t", OLD_SECONDS)
        for number in range(PARTITIONS):
            store.put(f"t/p={number}/old.parquet", b"old", OLD_SECONDS)

    figures = _measure(bench, fill, "VACUUM {t}", lambda store: {key for key in store.files if "p=" in key} == live)
    for name, (waited, _) in figures.items():
        bench.report.at_most(f"{name}: VACUUM of 5,000 partitions, request times waited", waited, 100, "")


def remote_log(bench: Bench) -> None:
    """An INSERT that expires 5,000 log files, and opening 20,000 commits, with 30 ms added to each request"""
    folder = bench.scratch / "log"
    figures = _measure(
        bench,
        lambda store: put_long_log(store, "t", EXPIRED_FILES + 10, folder, EXPIRED_FILES, OLD_SECONDS),
        "INSERT INTO {t} VALUES (1)",
        lambda store: min(store.under("t/_delta_log")) == f"t/_delta_log/{EXPIRED_FILES:020}.checkpoint.parquet",
    )
    for name, (waited, _) in figures.items():
        bench.report.at_most(f"{name}: INSERT that expires 5,000 log files, request times waited", waited, 100, "")
    figures = _measure(
        bench,
        lambda store: put_long_log(store, "t", COMMITS, folder, COMMITS - 10),
        "SELECT * FROM {t}",
        lambda store: len(store.under("t/_delta_log")) == COMMITS + 2,
    )
    for name, (_, listing_count) in figures.items():
        bench.report.exactly(f"{name}: pages listed to open 20,000 commits", listing_count, 1)


def remote_merge(bench: Bench) -> None:
    """A MERGE that updates a row in each of 1,000 files with deletion vectors, with 30 ms added to each request"""
    folder, file_rows = bench.scratch / "vectors", 10_000
    row_count = MERGED_FILES * file_rows
    bench.sql(f"""CREATE TABLE delta.`{folder}` PARTITIONED BY (p) TBLPROPERTIES (delta.enableDeletionVectors = true)
        AS SELECT id, id DIV {file_rows} AS p, 0 AS changed, rand(1) AS filler FROM range({row_count});
        DELETE FROM delta.`{folder}` WHERE id % {file_rows} = 0""")

    def is_right(store: MockStore) -> bool:
        """A part at a time, since deltalake hangs on hundreds of deletion vectors (delta-rs issue 4657)."""
        copy = store.copy_out("t", bench.scratch / "copy")
        reader = QueryBuilder().register("t", DeltaTable(copy))
        query = "SELECT count(*) AS n, sum(changed) AS changed FROM t WHERE p >= {} AND p < {}"
        parts = [pa.table(reader.execute(query.format(p, p + 100)).read_all()) for p in range(0, MERGED_FILES, 100)]
        shutil.rmtree(copy)
        return all(part.to_pylist() == [{"n": 100 * (file_rows - 1), "changed": 100}] for part in parts)

    merge = f"""MERGE INTO {{t}} t USING (SELECT id * {file_rows} + 1 AS id FROM range({MERGED_FILES})) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET changed = 1"""
    for name, (waited, _) in _measure(bench, lambda store: store.copy_in(folder, "t"), merge, is_right).items():
        bench.report.at_most(f"{name}: MERGE into 1,000 files, request times waited", waited, 200, "")
