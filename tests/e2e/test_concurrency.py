"""Writers that overlap: which conflict, which don't, and that no mix of them loses a row."""

import contextlib
import fcntl
import multiprocessing
import random
import re
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import CommitProperties, Transaction, write_deltalake
from deltalake.exceptions import CommitFailedError, DeltaError

from harness import actions, data_files, file_path, latest_version, live_files, read_deltalake
from harness.library import Session

NO_RERUNS = {"shoal.commit.maxReruns": 0}
ADD_V = "WHEN MATCHED THEN UPDATE SET v = t.v + s.v WHEN NOT MATCHED THEN INSERT *"


@contextlib.contextmanager
def held_up(shoal, statement, source, code=0, **options):
    """Runs a statement, and stops it for the length of the block where it opens `held.parquet`, which holds `source`.

    It has read the table's log by then. The list that this gives gets the finished run.
    """
    pq.write_table(pa.table(source), shoal.folder / "held.parquet")
    handler, finished = signal.signal(signal.SIGIO, signal.SIG_IGN), []
    with open(shoal.folder / "held.parquet", "r+b") as leased:
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        process = shoal.start("sql", statement.replace("HELD", "parquet.`held.parquet`"), **options)
        while fcntl.fcntl(leased, fcntl.F_GETLEASE) == fcntl.F_WRLCK and process.poll() is None:
            time.sleep(0.002)
        yield finished
    signal.signal(signal.SIGIO, handler)
    finished.append(shoal.finish(process, code))


@pytest.fixture(params=[False, True], ids=["copying", "vectors"])
def table(request, shoal):
    """Ids 0 to 5, in partitions 0 and 1, with v = 0."""
    shoal.sql(f"""CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES (delta.enableDeletionVectors = {request.param})
        AS SELECT id, id % 2 AS p, 0L AS v FROM range(6)""")
    return shoal.path("t")


def changed(table):
    return sorted((row["id"], row["v"]) for row in read_deltalake(table).to_pylist() if row["v"])


def merge(source, p):
    return f"MERGE INTO t USING {source} s ON t.p = {p} AND t.id = s.id {ADD_V}"


def test_merges_into_different_partitions_both_commit(shoal, table):
    with held_up(shoal, merge("HELD", 0), {"id": [0, 8], "p": [0, 0], "v": [1, 1]}, conf=NO_RERUNS):
        shoal.sql(merge("(SELECT id, 1 AS p, 2 AS v FROM range(1, 8, 6))", 1), conf=NO_RERUNS)
    assert changed(table) == [(0, 1), (1, 2), (7, 2), (8, 1)]


def test_merges_of_the_same_rows_give_one_commit_and_one_named_conflict(shoal, table):
    with held_up(shoal, merge("HELD", 0), {"id": [0], "p": [0], "v": [1]}, code=3, conf=NO_RERUNS) as runs:
        shoal.sql(merge("(SELECT 0 AS id, 0 AS p, 2 AS v)", 0), conf=NO_RERUNS)
        written = data_files(table)
    assert "[ConcurrentAppendException]" in runs[0].stderr
    assert (latest_version(table), changed(table), data_files(table)) == (1, [(0, 2)], written)


def test_a_statement_that_conflicts_is_run_again_on_the_new_version(shoal, table):
    with held_up(shoal, merge("HELD", 0), {"id": [0], "p": [0], "v": [1]}) as runs:
        shoal.sql("UPDATE t SET v = 2 WHERE id = 0")
    assert "running it again" in runs[0].notices[0]
    assert changed(table) == [(0, 3)]


@pytest.mark.parametrize(
    ("other", "conflict"),
    [
        ("INSERT INTO t VALUES (100, 0, 0)", None),
        ("INSERT INTO t VALUES (8, 0, 0)", "ConcurrentAppendException"),
        ("DELETE FROM t WHERE p = 1", None),
        ("DELETE FROM t WHERE p = 0", "ConcurrentDeleteReadException"),
        ("OPTIMIZE t WHERE p = 1 ZORDER BY (id)", None),
        ("OPTIMIZE t ZORDER BY (id)", "ConcurrentDeleteReadException"),
        ("ALTER TABLE t SET TBLPROPERTIES (owner = 'x')", "MetadataChangedException"),
        ("ALTER TABLE t SET TBLPROPERTIES (delta.feature.domainMetadata = 'supported')", "ChangedException"),
    ],
)
def test_only_what_the_statement_could_have_read_conflicts(shoal, table, other, conflict):
    source = {"id": [2, 8], "p": [0, 0], "v": [1, 1]}
    with held_up(shoal, merge("HELD", 0), source, code=3 if conflict else 0, conf=NO_RERUNS) as runs:
        shoal.sql(other)
    assert (conflict or "") in runs[0].stderr
    assert changed(table) == ([] if conflict else [(2, 1), (8, 1)])


@pytest.mark.parametrize(("level", "code"), [("Serializable", 3), ("WriteSerializable", 0)])
def test_write_serializable_orders_a_blind_append_after_the_statement(shoal, table, level, code):
    shoal.sql(f"ALTER TABLE t SET TBLPROPERTIES (delta.isolationLevel = '{level}')")
    with held_up(shoal, "UPDATE t SET v = 1 WHERE id IN (SELECT id FROM HELD)", {"id": [0]}, code, conf=NO_RERUNS):
        shoal.sql("INSERT INTO t VALUES (0, 0, 5)")
    assert changed(table) == ([(0, 5)] if code else [(0, 1), (0, 5)])


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("INSERT INTO t SELECT * FROM HELD s ANTI JOIN t USING (id)", [(8, 5)]),
        ("UPDATE t SET v = v + 1 WHERE EXISTS (SELECT 1 FROM HELD s WHERE s.id = t.id)", [(2, 1), (8, 6)]),
        (
            "UPDATE t SET v = (SELECT count(*) FROM t u WHERE u.p = t.p) WHERE id IN (SELECT p FROM HELD)",
            [(0, 4), (8, 5)],
        ),
        (merge("(SELECT 1L AS id, 1 AS p, sum(t.v) + 1 AS v FROM t JOIN HELD USING (id))", 1), [(1, 6), (8, 5)]),
    ],
    ids=["insert", "update", "own rows", "merge"],
)
def test_a_statement_that_joins_its_target_sees_rows_that_came_meanwhile(shoal, table, statement, expected):
    with held_up(shoal, statement, {"id": [2, 8], "p": [0, 0], "v": [1, 1]}) as runs:
        shoal.sql("INSERT INTO t VALUES (8, 0, 5)")
    assert "running it again" in runs[0].notices[0]
    assert changed(table) == expected


def test_an_append_conflicts_with_no_change_of_files(shoal, table):
    with held_up(shoal, "INSERT INTO t SELECT * FROM HELD", {"id": [9], "p": [0], "v": [9]}, conf=NO_RERUNS):
        shoal.sql("INSERT INTO t VALUES (8, 0, 8); OPTIMIZE t; DELETE FROM t WHERE id = 0")
    assert changed(table) == [(8, 8), (9, 9)]


def test_two_runs_of_one_transaction_write_once(shoal, table):
    insert = "INSERT INTO t WITH (txnAppId = 'job', txnVersion = 1) "
    with held_up(shoal, insert + "SELECT * FROM HELD", {"id": [9], "p": [0], "v": [9]}) as runs:
        shoal.sql(insert + "VALUES (9, 0, 9)")
    assert "ConcurrentTransactionException" in runs[0].notices[0]
    assert changed(table) == [(9, 9)]


@pytest.mark.in_process
@pytest.mark.parametrize("statement", ["INSERT OVERWRITE t SELECT * FROM given", merge("given", "s.p")])
def test_a_rerun_gets_all_the_rows_of_a_stream_again(shoal, table, statement):
    rows = pa.table({"id": [1, 2], "p": [1, 0], "v": [1, 2]})

    def batches():
        for batch in rows.to_batches(1):
            shoal.sql("INSERT INTO t VALUES (1, 1, 0); DELETE FROM t WHERE id = 1")
            yield batch

    with contextlib.closing(Session(shoal.warehouse)) as session:
        session.bind("given", pa.RecordBatchReader.from_batches(rows.schema, batches()))
        session.execute(statement)
    assert changed(table) == [(1, 1), (2, 2)]


@pytest.mark.in_process
def test_an_append_whose_stream_is_spent_fails_with_the_conflict(shoal, table):
    rows = pa.table({"id": [9], "p": [0], "v": [9]})

    def batches():
        shoal.sql("ALTER TABLE t ADD CONSTRAINT small CHECK (v < 9)")
        yield from rows.to_batches()

    with contextlib.closing(Session(shoal.warehouse)) as session:
        session.bind("given", pa.RecordBatchReader.from_batches(rows.schema, batches()))
        with pytest.raises(Exception, match="a concurrent ADD CONSTRAINT"):
            session.execute("INSERT INTO t SELECT * FROM given")
    assert changed(table) == []


# Eight writers at once. A row is (id, p, v), and each statement is given with what it does to a list of rows.

COMMITS = 1000
RETENTION_SECONDS = 15


def wait_out_lull(stop):
    """delta-rs commits only if no one else does while it reads the log, so the others rest for 0.6 s in every 3."""
    stop.wait(max(0, 0.6 - time.monotonic() % 3))


def some_rows(rng):
    return [(number, number % 4, rng.randrange(100)) for number in rng.sample(range(400), 3)]


def append(rng):
    rows = some_rows(rng)
    return f"INSERT INTO t VALUES {str(rows)[1:-1]}", lambda table: table + rows


def upsert(rng):
    rows = {row[0]: row for row in some_rows(rng)}

    def apply(table):
        updated = [(number, p, v + rows[number][2]) if number in rows else (number, p, v) for number, p, v in table]
        return updated + [rows[number] for number in rows.keys() - {row[0] for row in table}]

    source = f"(VALUES {str(list(rows.values()))[1:-1]}) AS s(id, p, v)"
    return f"MERGE INTO t USING {source} ON t.id = s.id AND t.p = s.p {ADD_V}", apply


def delete(rng):
    low, p = rng.randrange(400), rng.randrange(4)
    statement = f"DELETE FROM t WHERE p = {p} AND id BETWEEN {low} AND {low + 20}"
    return statement, lambda table: [row for row in table if not (row[1] == p and low <= row[0] <= low + 20)]


def append_with_deltalake(table, stop, acknowledged):
    rng = random.Random(0)
    schema = pa.schema([(name, pa.int64()) for name in ("id", "p", "v")])
    for number in range(10**6):
        if stop.wait(0.1):
            break
        rows, mark = (
            some_rows(rng),
            CommitProperties(max_commit_retries=200, app_transactions=[Transaction("deltalake", number)]),
        )
        before = latest_version(table)
        try:
            write_deltalake(table, pa.table(list(zip(*rows)), schema=schema), mode="append", commit_properties=mark)
        except CommitFailedError:
            continue
        except DeltaError as error:
            # A folder's listing can miss a commit made meanwhile and show its checksum or a later commit, and delta-rs
            # then gives up, before or after its own commit. A real gap fails the replay, which reads every version.
            if not re.search("is missing or unavailable|Invalid table version|newer than log segment", str(error)):
                raise
            marks = [
                txn for version in range(before, latest_version(table) + 1) for txn in actions(table, "txn", version)
            ]
            if ("deltalake", number) not in [(txn["appId"], txn["version"]) for txn in marks]:
                continue
        acknowledged.put((number, rows))
    acknowledged.put(None)


@pytest.mark.slow
def test_eight_writers_leave_what_a_serial_replay_of_their_statements_does(shoal):
    shoal.sql(f"""CREATE TABLE t (id BIGINT, p BIGINT, v BIGINT) PARTITIONED BY (p) TBLPROPERTIES (
        delta.enableDeletionVectors = true,
        delta.deletedFileRetentionDuration = 'interval {RETENTION_SECONDS} seconds')""")
    table, processes = shoal.path("t"), multiprocessing.get_context("spawn")
    stop, appended, effects, first_files = processes.Event(), processes.Queue(), {}, set()

    def write(name, make):
        rng = random.Random(name)
        for number in range(10**6):
            if stop.is_set():
                break
            statement, effect = make(rng)
            conf = {"spark.databricks.delta.write.txnAppId": name, "spark.databricks.delta.write.txnVersion": number}
            run = shoal.sql(statement, code=None, conf=conf if effect else {})
            assert run.code in (0, 3), run.stderr
            if effect and not run.code:
                effects[name, number] = effect
            stop.wait(0 if effect else 0.2)
            wait_out_lull(stop)

    makers = [append, upsert, upsert, upsert, delete, lambda _: ("OPTIMIZE t", None), lambda _: ("VACUUM t", None)]
    appender = processes.Process(target=append_with_deltalake, args=(table, stop, appended))
    appender.start()
    with ThreadPoolExecutor(len(makers)) as threads:
        writers = [threads.submit(write, f"writer {number}", make) for number, make in enumerate(makers)]
        try:
            while appender.is_alive() and not any(writer.done() for writer in writers):
                time.sleep(0.5)
                first_files = first_files or {file_path(table, add) for add in live_files(table)}
                has_vacuumed = not all(path.exists() for path in first_files)
                if latest_version(table) >= COMMITS and has_vacuumed and not appended.empty():
                    break
        finally:
            stop.set()
    for number, rows in iter(lambda: appended.get(timeout=60), None):
        effects["deltalake", number] = lambda table, rows=rows: table + rows
    appender.join()
    for writer in writers:
        writer.result()

    commits = (actions(table, "txn", version) for version in range(latest_version(table) + 1))
    order = [(txn["appId"], txn["version"]) for commit in commits for txn in commit]
    assert sorted(order) == sorted(effects)
    assert len({name for name, _ in order}) == 6
    expected = []
    for statement in order:
        expected = effects[statement](expected)
    assert Counter((row["id"], row["p"], row["v"]) for row in read_deltalake(table).to_pylist()) == Counter(expected)
