"""kill -9 at random moments of the statements that rewrite and delete files."""

import os
import random
import signal
import time

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from harness import read_deltalake
from harness.paused import NO_RERUNS, Paused

KILLS = int(os.environ.get("SHOAL_KILLS", "40"))
ROW_COUNT = 40_000
SCHEMA = pa.schema({"id": pa.int64(), "merges": pa.int32(), "text": pa.string()})
MERGE = f"""MERGE INTO t USING (SELECT id FROM range(0, {ROW_COUNT}, 50)) n ON t.id = n.id
    WHEN MATCHED THEN UPDATE SET merges = merges + 1"""
# What comes before, and what is killed. Every commit is followed by a checkpoint and a clean-up of the log.
JOBS = {
    "optimize": (MERGE, "OPTIMIZE t ZORDER BY (id, text)"),
    "merge": ("", MERGE),
    "checkpoint": ("", "ALTER TABLE t SET TBLPROPERTIES (touched = 'yes')"),
    "vacuum": (f"{MERGE}; REORG TABLE t APPLY (PURGE)", "VACUUM t"),
}


def merges_seen(table):
    """How many whole MERGEs deltalake finds to have been made."""
    rows = read_deltalake(table).select(SCHEMA.names).cast(SCHEMA).sort_by("id")
    count = rows["merges"][0].as_py()
    assert rows["id"].to_pylist() == list(range(ROW_COUNT))
    assert rows["merges"].to_pylist() == ([count] + [0] * 49) * (ROW_COUNT // 50)
    assert pc.all(pc.equal(rows["text"], pc.binary_repeat(rows["id"].cast(pa.string()), 40))).as_py()
    return count


@pytest.mark.parametrize("with_vectors", [False, True])
@pytest.mark.parametrize("job", JOBS)
def test_a_killed_statement_harms_nothing(shoal, tmp_path, job, with_vectors):
    (spill := tmp_path / "spill").mkdir()
    shoal.conf |= {"shoal.spill.directory": spill, "shoal.memory.limit": "16m"}
    shoal.sql(f"""CREATE TABLE t TBLPROPERTIES (
            delta.enableDeletionVectors = {with_vectors}, delta.checkpointInterval = 1,
            delta.targetFileSize = '64k', delta.logRetentionDuration = 'interval 0 seconds',
            delta.deletedFileRetentionDuration = 'interval 0 seconds')
        AS SELECT id, 0 AS merges, repeat(string(id), 40) AS text FROM range({ROW_COUNT})""")
    before, statement = JOBS[job]
    shoal.fails(JOBS["optimize"][1], "spilling", conf={"shoal.spill.directory": "/proc"})
    rng, merges, kills, seconds = random.Random(1), 0, 0, 0
    while kills < KILLS / len(JOBS) / 2:
        shoal.sql(before)
        merges += MERGE in before
        process = shoal.start("sql", statement)
        time.sleep(rng.uniform(0, seconds))
        process.kill()
        code = shoal.finish(process, code=None).code
        assert code in (0, -signal.SIGKILL)
        kills += code != 0 and seconds > 0
        seen = merges_seen(shoal.path("t"))
        assert seen - merges in ({0} if job != "merge" else {0, 1} if code else {1})
        assert not list(spill.iterdir())

        began = time.monotonic()
        shoal.sql(statement)
        seconds = max(seconds * 0.9, time.monotonic() - began)
        merges = seen + (job == "merge")
    shoal.sql("VACUUM t")
    shoal.run("check", "t")
    assert merges_seen(shoal.path("t")) == merges


def test_a_merge_that_is_killed_while_it_combines_vectors_harms_nothing(shoal):
    """Its rival changes other rows of the same files, and changes them to what they were."""
    shoal.sql(f"""CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true,
            delta.deletedFileRetentionDuration = 'interval 0 seconds')
        AS SELECT id, 0 AS merges, repeat(string(id), 40) AS text FROM range({ROW_COUNT})""")
    rng, merges, kills, seconds = random.Random(1), 0, 0, 0
    while kills < KILLS / 4:
        shoal.sql("OPTIMIZE t ZORDER BY (id)")
        run = Paused(shoal.folder, NO_RERUNS + MERGE)
        shoal.sql("UPDATE t SET merges = 0 WHERE id % 50 = 1")
        began = time.monotonic()
        if not seconds:
            assert not run.finish().error
            merges, seconds = 1, time.monotonic() - began
            continue
        code = run.kill_after(rng.uniform(0, seconds))
        assert code in (0, -signal.SIGKILL)
        kills, seconds = kills + (code != 0), seconds * (1.1 if code else 0.7)
        seen = merges_seen(shoal.path("t"))
        assert seen - merges in ({0, 1} if code else {1})
        merges = seen
    shoal.sql("VACUUM t")
    shoal.run("check", "t")
    assert merges_seen(shoal.path("t")) == merges


def test_killed_and_competing_copies_load_each_file_once(shoal, tmp_path):
    """Each file has 2,000 good rows and a bad one. Two runs start together, and one or both are killed."""
    copy = "COPY INTO t FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS (badRecordsPath = 'bad')"
    shoal.sql("""CREATE TABLE t (id BIGINT) TBLPROPERTIES (delta.checkpointInterval = 1,
        delta.logRetentionDuration = 'interval 0 seconds')""")
    (tmp_path / "in").mkdir()
    rng, file_count, kills, seconds = random.Random(1), 0, 0, 0
    while kills < KILLS / 4:
        file_count += 3
        for number in range(file_count - 3, file_count):
            ids = "\n".join(map(str, range(number * 2000, (number + 1) * 2000)))
            (tmp_path / "in" / str(number)).write_text(f"id\n{ids}\nbad\n")
        runs = [shoal.start("sql", copy) for _ in range(2)]
        time.sleep(rng.uniform(0, seconds))
        for process in runs[: rng.randint(1, 2)]:
            process.kill()
        codes = [shoal.finish(process, code=None).code for process in runs]
        assert set(codes) <= {0, -signal.SIGKILL}
        kills += any(codes) and seconds > 0

        began = time.monotonic()
        shoal.sql(copy)
        seconds = max(seconds * 0.9, time.monotonic() - began)
        assert sorted(read_deltalake(shoal.path("t"))["id"].to_pylist()) == list(range(file_count * 2000))
        assert shoal.value("SELECT count(*) FROM json.`bad`") == file_count


def test_an_optimize_that_is_killed_while_it_catches_up_or_between_batches_harms_nothing(shoal):
    shoal.sql(f"""CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES (delta.enableDeletionVectors = true,
            delta.deletedFileRetentionDuration = 'interval 0 seconds')
        AS SELECT id, 0 AS merges, repeat(string(id), 40) AS text, id % 3 AS p FROM range({ROW_COUNT})""")
    script = f"{NO_RERUNS} SET spark.databricks.delta.optimize.batchSize = 1; OPTIMIZE t ZORDER BY (id, text)"
    rng, merges, kills, seconds = random.Random(1), 0, 0, 0
    while kills < KILLS / 4:
        run = Paused(shoal.folder, script)
        shoal.sql(MERGE)
        merges, began = merges + 1, time.monotonic()
        if seconds:
            code = run.kill_after(rng.uniform(0, seconds))
            assert code in (0, -signal.SIGKILL)
            kills, seconds = kills + (code != 0), seconds * (1.1 if code else 0.7)
        else:
            assert not run.finish().error
            seconds = time.monotonic() - began
        assert merges_seen(shoal.path("t")) == merges
    shoal.sql("VACUUM t")
    shoal.run("check", "t")
    assert merges_seen(shoal.path("t")) == merges
