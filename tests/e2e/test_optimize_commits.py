"""An OPTIMIZE that commits more than once: in batches, or because it lost some tasks to another writer."""

import contextlib
import fcntl
import random
import signal
import threading
import time
from collections import Counter

import pytest

from harness import (
    actions,
    assert_same_rows,
    commit_info,
    data_files,
    file_path,
    latest_version,
    live_files,
    metadata,
    read_deltalake,
)
from harness.deletions import commit_deletions
from harness.layouts import DB, KIB, assert_at_rest, reasons, tag_values
from harness.paused import Paused

BATCH, NO_RERUNS = DB + "optimize.batchSize", {"shoal.commit.maxReruns": 0}
CUBE = DB + "optimize.clustering.mergeStrategy.minCubeSize."
ROWS = "SELECT id, hash(id) AS a, xxhash64(id) AS b, id % 3 AS p FROM range({}, {})"


def create(shoal, layout="PARTITIONED BY (p)", vectors=False, files=2, each=1500):
    inserts = [f"INSERT INTO t {ROWS.format(start, start + each)}" for start in range(each, files * each, each)]
    shoal.sql(f"""CREATE TABLE t {layout} TBLPROPERTIES (delta.enableDeletionVectors = {vectors})
        AS {ROWS.format(0, each)}; {";".join(inserts)}""")
    return shoal.path("t")


def files_of(table, p):
    return [file_path(table, add) for add in live_files(table) if add["partitionValues"]["p"] == str(p)]


@contextlib.contextmanager
def held_at(shoal, path, statement, code=0, conf=None):
    """Runs a statement on one thread, and stops it where it opens `path`, which the block must not open."""
    handler, finished = signal.signal(signal.SIGIO, signal.SIG_IGN), []
    with open(path, "r+b") as leased:
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        process = shoal.start("sql", "--format", "json", statement, conf={"shoal.threads": 1} | (conf or {}))
        while fcntl.fcntl(leased, fcntl.F_GETLEASE) == fcntl.F_WRLCK and process.poll() is None:
            time.sleep(0.002)
        finished.append(process)
        yield finished
    signal.signal(signal.SIGIO, handler)
    finished.append(shoal.finish(process, code))


def partitions_written(table, version):
    return sorted(add["partitionValues"]["p"] for add in actions(table, "add", version))


def assert_no_stray_file(table):
    versions = range(latest_version(table) + 1)
    assert data_files(table) == {file_path(table, add) for v in versions for add in actions(table, "add", v)}


@pytest.mark.parametrize("clauses", ["", "ZORDER BY (a)", "WITH (clusterBy = 'a')"])
def test_only_the_lost_task_is_run_again_and_the_result_sums_both_commits(shoal, clauses):
    table = create(shoal)
    with held_at(shoal, files_of(table, 0)[0], f"OPTIMIZE t {clauses}") as runs:
        shoal.sql("DELETE FROM t WHERE p = 1 AND id = 1")
    assert (latest_version(table), partitions_written(table, 3), partitions_written(table, 4)) == (4, ["0", "2"], ["1"])
    metrics = runs[-1].rows[0]["metrics"]
    counts = [metrics[name] for name in ("numFilesRemoved", "numFilesAdded", "numBins", "numBatches")]
    assert (counts, metrics["partitionsOptimized"], sum(reasons(metrics).values())) == ([6, 3, 3, 2], 3, 6)
    assert_same_rows(read_deltalake(table), read_deltalake(table, 2))
    assert_no_stray_file(table)


def test_without_reruns_the_error_says_what_was_committed(shoal):
    table = create(shoal)
    with held_at(shoal, files_of(table, 0)[0], "OPTIMIZE t", code=3, conf=NO_RERUNS) as runs:
        shoal.sql("DELETE FROM t WHERE p = 1 AND id = 1")
    assert "[ConcurrentDeleteReadException]" in runs[-1].stderr
    assert "4 files were replaced by 2, up to version 3" in runs[-1].stderr
    assert "Nothing was committed" not in runs[-1].stderr
    assert_no_stray_file(table)


def test_a_running_task_that_is_lost_is_abandoned(shoal):
    table = create(shoal, "", files=3)
    first, _, last = [file_path(table, add) for add in live_files(table)]
    with held_at(shoal, first, "OPTIMIZE t") as runs:
        shoal.sql("DELETE FROM t WHERE id = 4000")
        last.unlink()  # so a task that went on would fail
        time.sleep(1.1)  # until the next look at the log is due
    assert "running it again" in runs[-1].notices[0]
    assert (len(live_files(table)), len(read_deltalake(table))) == (1, 4499)


def test_an_output_whose_rows_are_all_deleted_leaves_the_disk(shoal):
    table = create(shoal, "", vectors=True, files=3)
    statement = "OPTIMIZE t ZORDER BY (id) WITH (targetSize = '8k')"
    with held_at(shoal, file_path(table, live_files(table)[0]), statement, conf=NO_RERUNS):
        shoal.sql("DELETE FROM t WHERE id >= 3000")
    assert sorted(read_deltalake(table)["id"].to_pylist()) == list(range(3000))
    assert {path for path in data_files(table) if path.suffix == ".parquet"} == {
        file_path(table, add) for version in (0, 1, 2, 4) for add in actions(table, "add", version)
    }


def vector_files(table):
    return {path for path in data_files(table) if path.suffix == ".bin"}


@pytest.mark.parametrize("clauses", ["", "VORDER", "ZORDER BY (p) WITH (targetSize = '2k')"])
def test_it_catches_up_again_before_each_attempt_and_leaves_one_file_of_vectors(shoal, clauses):
    """Every row has many equals, in every row group."""
    shoal.sql("""CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true)
        AS SELECT id % 600 AS p FROM range(3000);
        INSERT INTO t SELECT * FROM t; INSERT INTO t SELECT id % 600 FROM range(3000)""")
    table, rng = shoal.path("t"), random.Random(1)
    hidden = {add["path"]: set() for add in live_files(table)}
    run = Paused(
        shoal.folder,
        f"""SET shoal.commit.maxReruns = 0;
        SET spark.sql.parquet.native.writer.maxRowGroupRowCount = 1000; OPTIMIZE t {clauses}""",
    )
    for _ in range(8):
        add = rng.choice(live_files(table))
        hidden[add["path"]] |= set(rng.sample(range(3000), 400))
        commit_deletions(table, add, hidden[add["path"]])
        run.step()
        assert len(vector_files(table)) == 1
    assert not run.finish().error
    assert (latest_version(table), len(vector_files(table))) == (11, 1)
    assert_same_rows(read_deltalake(table), read_deltalake(table, 10))


@pytest.mark.parametrize("deleted", ["id = 7", "id < 1500"])
def test_rows_that_come_back_after_it_has_caught_up_are_not_lost(shoal, deleted):
    table = create(shoal, "", vectors=True, files=3)
    run = Paused(shoal.folder, "OPTIMIZE t")
    shoal.sql(f"DELETE FROM t WHERE {deleted}")
    theirs = vector_files(table)
    run.step()
    shoal.sql("RESTORE TABLE t TO VERSION AS OF 2")
    assert run.finish().was_rerun
    assert (len(live_files(table)), vector_files(table)) == (1, theirs)
    assert_same_rows(read_deltalake(table), read_deltalake(table, 2))


@pytest.mark.slow
def test_a_task_whose_inputs_change_before_every_attempt_lets_the_others_commit(shoal):
    table = create(shoal, vectors=True)
    run = Paused(shoal.folder, "SET shoal.commit.maxReruns = 0; OPTIMIZE t")
    add = live_files(table)[0]
    for count in range(1, 202):
        commit_deletions(table, add, range(count))
        (add,) = actions(table, "add")
        run.step()
    assert "faster than it can follow" in run.finish().error
    assert (len(actions(table, "add")), vector_files(table)) == (2, set())


def test_auto_compaction_catches_up(shoal):
    table = create(shoal, "", vectors=True, files=3)
    conf = NO_RERUNS | {DB + "autoCompact.enabled": True, DB + "autoCompact.minNumFiles": 2}
    with held_at(shoal, file_path(table, live_files(table)[0]), f"INSERT INTO t {ROWS.format(-1, 0)}", conf=conf):
        shoal.sql("DELETE FROM t WHERE id = 4000")
    assert (commit_info(table)["operation"], len(live_files(table))) == ("OPTIMIZE", 1)
    assert sorted(read_deltalake(table)["id"].to_pylist()) == [i for i in range(-1, 4500) if i != 4000]


@pytest.mark.parametrize("clauses", ["VORDER", "ZORDER BY (a, b)"])
def test_it_commits_at_its_first_try_beside_a_stream_of_deletes(shoal, clauses):
    table = create(shoal, "", vectors=True, files=4, each=100_000)
    done, deleted = threading.Event(), []

    def delete():
        while not done.is_set():
            deleted.append(len(deleted) * 7919 % 400_000)
            shoal.sql(f"DELETE FROM t WHERE id = {deleted[-1]}")
            done.wait(0.05)

    (thread := threading.Thread(target=delete)).start()
    try:
        shoal.sql(f"OPTIMIZE t {clauses}", conf=NO_RERUNS)
    finally:
        done.set()
        thread.join()
    assert sorted(read_deltalake(table)["id"].to_pylist() + deleted) == list(range(400_000))
    shoal.sql("CHECK TABLE t")


@pytest.mark.parametrize(("size", "commits"), [("1", [1, 1, 1]), ("50k", [2, 1]), ("1g", [3])])
def test_a_batch_size_commits_bins_in_pieces(shoal, size, commits):
    table = create(shoal)
    before = read_deltalake(table)
    assert shoal.optimize(table, "--dry-run", conf={BATCH: size})["numBatches"] == len(commits)
    metrics = shoal.optimize(table, conf={BATCH: size})
    assert [len(actions(table, "add", version)) for version in range(2, latest_version(table) + 1)] == commits
    assert (metrics["numBatches"], metrics["numBins"], metrics["numFilesRemoved"]) == (len(commits), 3, 6)
    assert_same_rows(read_deltalake(table), before)


def test_batches_give_the_cubes_levels_and_clock_of_one_commit(shoal):
    table = create(shoal, "", files=8)

    def layout():
        tags = [add["tags"] for add in live_files(table)]
        cubes = list(Counter(tag["ZCUBE_ID"] for tag in tags).values())
        return cubes, tag_values(table, "SHOAL_LEVEL"), max(int(tag["SHOAL_CLOCK"]) for tag in tags)

    conf = {CUBE + "threshold": f"{100 * KIB}", CUBE + "targetCubeSize": f"{60 * KIB}"}
    flags = ["--cluster-by", "a,b", "--target-size", "32k"]
    once = shoal.optimize(table, *flags, conf=conf)
    expected = layout()
    shoal.sql("DROP TABLE t")
    create(shoal, "", files=8)
    batched = shoal.optimize(table, *flags, conf=conf | {BATCH: 1})
    assert batched["numBatches"] == once["numBins"] > len(expected[0]) > 1
    assert (layout(), batched["clusteringStats"]) == (expected, once["clusteringStats"])
    assert [len(actions(table, "metaData", v)) for v in range(8, 11)] == [1, 0, 0]
    assert_at_rest(shoal, table, *flags[2:], conf=conf)


def test_a_killed_run_keeps_its_batches_and_its_keys(shoal):
    table = create(shoal)
    before, last = read_deltalake(table), int(live_files(table)[2]["partitionValues"]["p"])
    statement = "OPTIMIZE t WITH (clusterBy = 'a')"
    with held_at(shoal, files_of(table, last)[0], statement, code=-signal.SIGKILL, conf={BATCH: 1}) as runs:
        runs[0].kill()
    assert (latest_version(table), len(live_files(table))) == (3, 4)
    assert "a" in metadata(table)["configuration"]["shoal.clustering.columns"]
    assert shoal.optimize(table)["numFilesRemoved"] == 2
    assert_same_rows(read_deltalake(table), before)


@pytest.mark.parametrize("vectors", [False, True])
def test_a_later_batch_reads_its_inputs_as_they_are_by_then(shoal, vectors):
    table = create(shoal, vectors=vectors, files=3)
    first, last = (int(live_files(table)[i]["partitionValues"]["p"]) for i in (0, 2))
    with held_at(shoal, files_of(table, first)[0], "OPTIMIZE t", conf=NO_RERUNS | {BATCH: 1}):
        shoal.sql(f"DELETE FROM t WHERE p = {last} AND id < 10")
    assert (latest_version(table), len(live_files(table))) == (6, 3 if vectors else 4)
    assert not any("deletionVector" in add for add in live_files(table))
    assert_same_rows(read_deltalake(table), read_deltalake(table, 3))


def test_a_full_run_does_its_first_batches_again_when_the_keys_change(shoal):
    table = create(shoal, "CLUSTER BY (a)", files=4)
    cubes = f"SET {CUBE}threshold = {10 * KIB}; SET {CUBE}targetCubeSize = {10 * KIB}"
    run = Paused(shoal.folder, f"{cubes}; SET {BATCH} = 1; OPTIMIZE t FULL")
    run.step()
    shoal.sql("ALTER TABLE t CLUSTER BY (b)")
    assert (run.finish().error, run.was_rerun) == ("", True)
    assert tag_values(table, "ZCUBE_ZORDER_BY") == {'["b"]'}
    assert_same_rows(read_deltalake(table), read_deltalake(table, 3))
