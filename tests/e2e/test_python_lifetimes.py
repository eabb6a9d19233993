"""Sessions, results and tables in Python: across threads, forks and the interpreter's exit, and by the thousand."""

import gc
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

import shoal
from harness import assert_table_holds, latest_version, read_deltalake
from harness.bucket import Bucket
from harness.clients import run_python, sanitizers
from harness.layouts import KIB, MIB

pytestmark = pytest.mark.in_process
PROGRAM = Path(__file__).with_name("programs") / "lifetimes.py"
WAYS_TO_FORK = ["os", "multiprocessing"]
FILE_ROWS, FILE_COUNT = 12_000, 6


@pytest.fixture
def alone(tmp_path):
    """Runs one of the program's functions, and gives what it printed."""
    return lambda name, *arguments: run_python(PROGRAM, tmp_path, name, *map(json.dumps, arguments))


@pytest.fixture
def bucket():
    with Bucket() as mock:
        yield mock


def start_reading(result):
    """Gives the reader, which needs no turn in the session, and its first batch."""
    reader = pa.RecordBatchReader.from_stream(result)
    return reader, reader.read_next_batch()


def ids_of(first, reader):
    return [number for batch in itertools.chain([first], reader) for number in batch["id"].to_pylist()]


def write_files(session, table):
    for start in range(0, FILE_ROWS * FILE_COUNT, FILE_ROWS):
        shoal.write(
            table, session.sql(f"SELECT id FROM range({start}, {start + FILE_ROWS})"), "append", session=session
        )
    return shoal.Table(table, session=session)


# Settings and other threads


def test_settings_change_while_other_threads_read_results(tmp_path):
    session = shoal.connect(conf={"shoal.threads": 2})
    queries = [
        "SELECT id, md5(string(id)) FROM range(0, 100000, 1, 8)",
        "SELECT id FROM range(0, 100000, 1, 8) GROUP BY id ORDER BY id",
    ]
    settings = {
        "shoal.threads": [3, 1, 8],
        "shoal.memory.limit": ["16m", "1g"],
        "shoal.spill.directory": [str(tmp_path), str(tmp_path.parent)],
        "spark.sql.session.timeZone": ["Asia/Tokyo", "UTC"],
        "shoal.storage.timeout": ["1s", "2s"],
    }
    with ThreadPoolExecutor(2) as pool:
        reads = [pool.submit(pa.RecordBatchReader.from_stream(session.sql(query)).read_all) for query in queries]
        for turn in itertools.takewhile(lambda _: not all(read.done() for read in reads), itertools.count()):
            for key, values in settings.items():
                session.conf.set(key, values[turn % len(values)])
            assert len(session.sql("SELECT * FROM range(0, 8, 1, 8)").to_arrow()) == 8
    assert [read.result()["id"].to_pylist() for read in reads] == [list(range(100_000))] * 2


def test_a_result_keeps_its_threads_zone_and_spill_folder(tmp_path):
    session = shoal.connect(conf={"shoal.threads": 2, "shoal.memory.limit": "16m"})
    result = session.sql("""SELECT id, hour(timestamp_micros(id)) AS hour, repeat('x', 300) || id AS text
        FROM range(0, 40000, 1, 16) ORDER BY -id""")
    (gone := tmp_path / "gone").mkdir()
    session.sql(f"SET shoal.threads = 16; SET spark.sql.session.timeZone = +09:00; SET shoal.spill.directory = {gone}")
    session.sql("SELECT 1")
    gone.rmdir()
    rows = result.to_arrow()
    assert (rows["id"].to_pylist(), set(rows["hour"].to_pylist())) == (list(range(40_000))[::-1], {0})


def test_a_result_and_a_later_statement_each_have_their_own_memory_limit():
    session = shoal.connect(conf={"shoal.memory.limit": "4g", "shoal.threads": 2})
    result = session.sql("SELECT id, repeat('x', 20000) || id AS text FROM range(16000) ORDER BY -id")
    session.conf.set("shoal.memory.limit", "16m")
    session.sql("SELECT 1")
    reader, first = start_reading(result)
    assert len(session.sql("SELECT * FROM range(100000)").to_arrow()) == 100_000
    assert ids_of(first, reader) == list(range(16_000))[::-1]


def test_a_result_keeps_its_storage_options(bucket):
    session = shoal.connect(conf={"shoal.threads": 1}, storage_options=bucket.options)
    reader, first = start_reading(write_files(session, "gs://bucket/t").scan())
    with Bucket() as empty:
        session.conf.set("shoal.storage.endpoint", empty.options["endpoint"])
        with pytest.raises(shoal.errors.NotFoundError):
            shoal.Table("gs://bucket/t", session=session)
        assert sorted(ids_of(first, reader)) == list(range(FILE_ROWS * FILE_COUNT))


def test_a_cancel_is_not_undone_by_another_threads_next_statement():
    session, is_waiting, may_go_on = shoal.connect(), threading.Event(), threading.Event()
    batch = pa.record_batch({"id": [1]})

    def batches():
        is_waiting.set()
        may_go_on.wait()
        yield from [batch] * 10

    result = session.sql("SELECT max(id) FROM given", given=pa.RecordBatchReader.from_batches(batch.schema, batches()))
    with ThreadPoolExecutor(1) as pool:
        read = pool.submit(pa.RecordBatchReader.from_stream(result).read_all)
        is_waiting.wait()
        session.cancel()
        session.sql("SELECT 1")
        may_go_on.set()
        with pytest.raises(OSError, match="cancelled"):
            read.result()


@pytest.mark.parametrize("root", ["disk", "bucket"])
def test_other_threads_read_and_collect_results_whose_session_is_gone(root, tmp_path, bucket):
    options = {key: value for key, value in bucket.options.items() if key != "token"}
    session = shoal.connect(conf={"shoal.threads": 2}, storage_options=options, credentials=lambda _: "token")
    table = write_files(session, tmp_path / "t" if root == "disk" else "gs://bucket/t")
    whole = [start_reading(table.scan()) for _ in range(3)]
    abandoned = [start_reading(table.scan()) for _ in range(6)]
    abandoned.append(abandoned)  # so that only a collection frees them
    del session, table, abandoned
    with ThreadPoolExecutor(4) as pool:
        pool.submit(gc.collect)
        reads = [pool.submit(ids_of, *whole.pop()[::-1]) for _ in range(3)]
    assert [sorted(read.result()) for read in reads] == [list(range(FILE_ROWS * FILE_COUNT))] * 3


# Forks


@pytest.mark.parametrize("how", WAYS_TO_FORK)
def test_a_child_forked_after_use_works_and_exits(alone, tmp_path, how):
    alone("fork_after_use", how, ".", {})
    assert len(read_deltalake(tmp_path / "t")) == 40_010


@pytest.mark.parametrize("how", WAYS_TO_FORK)
def test_a_child_leaves_its_parents_connections_alone(alone, bucket, how):
    alone("fork_after_use", how, "gs://bucket", bucket.options)
    assert sum(key.endswith(".json") for key in bucket.objects) == 2


def assert_written_once(table, batch_count):
    assert latest_version(table) == 0
    assert_table_holds(table, pa.table({"id": list(range(5000)) * int(batch_count)}))


@pytest.mark.parametrize("how", WAYS_TO_FORK)
def test_a_child_neither_deletes_nor_commits_the_files_of_another_threads_write(alone, tmp_path, how):
    assert_written_once(tmp_path / "t", alone("fork_during_a_write", how))


@pytest.mark.parametrize("ending", ["raises", "returns"])
def test_a_child_forked_inside_a_source_neither_deletes_nor_commits_the_files(alone, tmp_path, ending):
    assert_written_once(tmp_path / "t", alone("fork_inside_a_source", ending))


def test_a_child_is_refused_a_result_that_another_thread_was_reading(alone):
    assert alone("fork_during_a_read") == ""


# The exit


def test_the_exit_cancels_a_daemon_threads_write_which_leaves_no_file(alone, tmp_path):
    alone("exit_during", "a result")
    assert not list(tmp_path.rglob("*.parquet"))


def test_the_exit_waits_for_a_store_that_is_slow_to_delete(alone, tmp_path):
    class SlowBucket(Bucket):
        pause_seconds = 3  # longer than the exit waits for a Python source

        def answer(self, request):
            if request.command == "DELETE":
                time.sleep(self.pause_seconds)
                self.pause_seconds = 0
            reply = super().answer(request)
            if self.objects:
                (tmp_path / "uploaded").touch()
            return reply

    with SlowBucket() as bucket:
        alone("exit_during", "a result", "gs://bucket/t", bucket.options)
        assert not bucket.objects


def test_the_exit_is_clean_while_a_daemon_thread_writes_a_python_source(alone, tmp_path):
    alone("exit_during", "a generator")
    assert not list(tmp_path.rglob("*.json"))


def test_a_finalizer_can_still_write_at_the_exit(alone, tmp_path):
    alone("write_in_a_finalizer")
    assert len(read_deltalake(tmp_path / "t")) == 40_000


# Thousands


@pytest.mark.parametrize(("kind", "count"), [("tables", 10_000), ("sessions", 2_000)])
def test_thousands_of_live_objects_hold_no_thread_or_descriptor(alone, kind, count):
    count //= 10 if sanitizers() else 1  # they make a thread slow to start
    threads, descriptors, size_bytes = json.loads(alone("keep_many", kind, count, "t", {}))
    assert (threads, descriptors) == (0, 0)
    assert sanitizers() or size_bytes < 16 * MIB + count * 32 * KIB  # they keep freed memory


def test_only_the_latest_tables_in_a_bucket_keep_connections(alone, bucket):
    threads, descriptors, _ = json.loads(alone("keep_many", "tables", 300, "gs://bucket/t", bucket.options))
    assert threads < 100
    assert descriptors < 300
