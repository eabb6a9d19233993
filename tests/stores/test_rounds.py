"""No statement makes its requests for many files one after another. The rounds are counted, and nothing is timed."""

import json
import shutil
import threading
import uuid

import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable
from helpers import NO_RETENTION, is_commit

from bench.mock_stores import AdlsMock, azure_fault
from bench.scenarios.requests import OLD_SECONDS, put_long_log
from harness import delta
from harness.program import Shoal

COUNT = 100  # of partitions, commits or tables. With one thread, a request for each in turn takes as many rounds
QUIET_SECONDS = 0.01
CONVERT = "CONVERT TO DELTA parquet.`{root}lake/parquet`"


class Rounds:
    """A MockStore's `hold`. It holds requests until no more come, and then lets them all go, which is one round."""

    def __init__(self):
        self.changed = threading.Condition()
        self.count = self.arrivals = 0

    def __call__(self):
        with self.changed:
            self.arrivals += 1
            own_round, own_arrival = self.count, self.arrivals
            if not self.changed.wait_for(lambda: self.count > own_round, QUIET_SECONDS):
                if self.arrivals == own_arrival:
                    self.count += 1
                    self.changed.notify_all()
                self.changed.wait_for(lambda: self.count > own_round)


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    """`t` has two files in each partition, half of them with deletion vectors. `plain` has one, and no vectors."""
    folder = tmp_path_factory.mktemp("lake")
    rows = f"SELECT id, id % {COUNT} AS p, 0 AS v FROM range({COUNT * 3})"
    t, plain = delta(folder / "t"), delta(folder / "plain")
    Shoal(folder).sql(f"""CREATE TABLE {t} PARTITIONED BY (p) TBLPROPERTIES (delta.enableDeletionVectors = true,
            delta.enableChangeDataFeed = true, delta.columnMapping.mode = 'name') AS {rows};
        DELETE FROM {t} WHERE id < {COUNT}; INSERT INTO {t} SELECT -1 - id, id, 0 FROM range({COUNT});
        CREATE TABLE {plain} PARTITIONED BY (p) TBLPROPERTIES (delta.enableDeletionVectors = false) AS {rows}""")
    return folder


@pytest.fixture
def store(shoal, lake):
    with AdlsMock() as mock:
        mock.copy_in(lake, "lake")
        for key, data in mock.under("lake/plain").items():
            if "/p=" in key:
                mock.put(key.replace("lake/plain", "lake/parquet"), data)
                mock.put(key.replace("lake/plain", "csv") + ".csv", b"id,v\n1,2\n")
        shoal.conf |= mock.conf | NO_RETENTION | {"shoal.threads": 1, "shoal.memory.limit": "8g"}
        yield mock


def fill_in(statement, store):
    tables = {name: delta(store.url(f"lake/{name}")) for name in ("t", "plain", "parquet", "new")}
    return statement.format(root=store.url(""), **tables)


def run(shoal, store, statement, **options):
    """Gives the rows."""
    store.hold = rounds = Rounds()
    rows = shoal.run("sql", "--format=json", fill_in(statement, store), **options).rows
    store.hold = lambda: None
    assert 0 < rounds.count < COUNT, store.counts()
    return rows


@pytest.mark.parametrize(
    ("before", "statement"),
    [
        ("", "SELECT sum(id) FROM {t}"),
        ("", "INSERT INTO {t} SELECT * FROM {plain}"),
        ("", "DELETE FROM {t} WHERE id >= 200"),
        ("", "UPDATE {plain} SET v = 1 WHERE id < 100"),
        ("", "MERGE INTO {t} t USING range(100, 200) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET v = 1"),
        ("", "OPTIMIZE {t}"),
        ("", "REORG TABLE {t} APPLY (PURGE)"),
        ("", "CHECK TABLE {t}"),
        ("", "FSCK REPAIR TABLE {t}"),
        ("", "DESCRIBE HEALTH {t}"),
        (f"{CONVERT} NO STATISTICS PARTITIONED BY (p BIGINT)", "ANALYZE TABLE {parquet} COMPUTE DELTA STATISTICS"),
        ("", "CREATE TABLE {new} SHALLOW CLONE {t}"),
        ("", "SELECT sum(id) FROM table_changes('{t}', 0)"),
        ("", f"{CONVERT} PARTITIONED BY (p BIGINT)"),
        ("", "SELECT sum(id) FROM csv.`{root}csv/*/*`"),
        ("CREATE TABLE {new} (id LONG, v INT, p LONG)", "COPY INTO {new} FROM '{root}csv' FILEFORMAT = CSV"),
        (
            "CREATE TABLE {new} (id LONG, v INT, p LONG)",
            "COPY INTO {new} FROM '{root}lake/parquet' FILEFORMAT = PARQUET",
        ),
        ("DELETE FROM {plain}", "RESTORE {plain} TO VERSION AS OF 0"),
        ("DELETE FROM {plain}", "VACUUM {plain} RETAIN 0 HOURS"),
        ("DELETE FROM {plain}", "VACUUM {plain} LITE RETAIN 0 HOURS"),
        ("GENERATE symlink_format_manifest FOR TABLE {plain}", "GENERATE symlink_format_manifest FOR TABLE {plain}"),
    ],
)
def test_a_statement_on_many_files(shoal, store, before, statement):
    if before:
        shoal.sql(fill_in(before, store))
    run(shoal, store, statement)


def test_drop(shoal, store):
    run(shoal, store, "DROP TABLE {plain}", env={"SHOAL_WAREHOUSE": store.url("lake")})
    assert not store.under("lake/plain")


def test_clearing_up_after_a_commit_that_is_refused(shoal, store):
    before, answer = set(store.files), store.answer
    store.answer = lambda request: azure_fault(403, "Denied") if is_commit(request) else answer(request)
    run(shoal, store, "OPTIMIZE {t}", code=1)
    assert set(store.files) == before


@pytest.mark.parametrize("statement", ["OPTIMIZE {t}", "DELETE FROM {t} WHERE id >= 200"])
def test_following_a_rival_that_deleted_a_row_of_each_partition(shoal, store, statement):
    table, answer, before = delta(store.url("lake/t")), store.answer, dict(store.files)
    shoal.sql(f"DELETE FROM {table} WHERE id BETWEEN 100 AND 199")
    rival, store.files = store.files, before

    def with_rival(request):
        if is_commit(request):
            with store.lock:
                store.files |= rival
        return answer(request)

    store.answer = with_rival
    run(shoal, store, statement)
    assert shoal.value(f"SELECT count(*) FROM {table}") == COUNT * (2 if "OPTIMIZE" in statement else 1)


@pytest.mark.parametrize("statement", ["DESCRIBE HISTORY {new}", "VACUUM {new}", "INSERT INTO {new} VALUES (1)"])
def test_a_long_log(shoal, store, tmp_path, statement):
    put_long_log(store, "lake/new", COUNT + 10, tmp_path / "made", COUNT, OLD_SECONDS)
    run(shoal, store, statement)
    assert (f"lake/new/_delta_log/{1:020}.json" in store.files) == ("HISTORY" in statement)


def test_passing_many_commits_of_rivals(shoal, store):
    answer, log = store.answer, "lake/plain/_delta_log"

    def with_rivals(request):
        for version in range(1, COUNT + 1) if is_commit(request) else ():
            store.files.setdefault(f"{log}/{version:020}.json", (b'{"commitInfo":{"operation":"WRITE"}}\n', 1e9))
        return answer(request)

    store.answer = with_rivals
    run(shoal, store, "INSERT INTO {plain} VALUES (0, 0, 0)")
    assert f"{log}/{COUNT + 1:020}.json" in store.files


def test_a_checkpoint_with_many_sidecars(shoal, store, tmp_path, lake):
    log = "lake/plain/_delta_log"
    first = [json.loads(line) for line in store.files[f"{log}/{0:020}.json"][0].splitlines()]
    features = {"readerFeatures": ["v2Checkpoint"], "writerFeatures": ["v2Checkpoint"]}
    lines = [{"checkpointMetadata": {"version": 0}}, next(action for action in first if "metaData" in action)]
    lines.append({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}})
    rows = pq.read_table(checkpoint_of(lake / "plain", tmp_path / "copy"), columns=["add"]).drop_null()
    for number in range(COUNT):
        pq.write_table(rows.slice(number, 1), tmp_path / "sidecar")
        store.put(f"{log}/_sidecars/{number}.parquet", data := (tmp_path / "sidecar").read_bytes())
        lines.append({"sidecar": {"path": f"{number}.parquet", "sizeInBytes": len(data), "modificationTime": 0}})
    store.put(f"{log}/{0:020}.checkpoint.{uuid.UUID(int=1)}.json", "\n".join(map(json.dumps, lines)).encode())
    assert run(shoal, store, "SELECT count(*) AS n FROM {plain}") == [{"n": COUNT * 3}]
    assert sum("_sidecars/" in url for _, url in store.requests) >= COUNT


def checkpoint_of(table, copy):
    DeltaTable(shutil.copytree(table, copy)).create_checkpoint()
    return next(copy.glob("_delta_log/*.checkpoint.parquet"))


def test_finding_many_tables(shoal, store):
    for number in range(COUNT):
        store.put(f"many/dbo/t{number}/_delta_log/{0:020}.json", b"{}")
    assert len(run(shoal, store, "SHOW TABLES", env={"SHOAL_WAREHOUSE": store.url("many")})) == COUNT
