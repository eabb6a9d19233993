"""On a table with deletion vectors, UPDATE, DELETE and MERGE conflict with other writers only over rows."""

import json
import signal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import actions, commit_info, data_files, file_path, latest_version, live_files, read_deltalake, stats
from harness.deletions import commit_deletions
from harness.log import append_commit, edit_commit
from harness.paused import NO_RERUNS, Paused

APPEND, DELETE_READ = "[ConcurrentAppendException]", "[ConcurrentDeleteReadException]"
UPDATE = "UPDATE t SET v = 1 WHERE id % 100 IN (2, 4)"
INSERT = "WHEN NOT MATCHED THEN INSERT *"
MERGE = "MERGE INTO t USING (VALUES (2L, 1), (4L, 1), (40L, 1)) AS s(id, v) ON t.id = s.id"
UPSERT = f"{MERGE} WHEN MATCHED THEN UPDATE SET * {INSERT}"
NO_UPDATE_OF_4 = f"{MERGE} WHEN MATCHED AND s.id = 2 THEN UPDATE SET * {INSERT}"
BY_SOURCE = f"{MERGE} WHEN NOT MATCHED BY SOURCE AND v = 0 AND id % 10 = 5 THEN DELETE"


def create(shoal, properties=""):
    """Version 1 has ids 0 to 9 in one file and 10 to 19 in another, with v = 0."""
    shoal.sql(f"""CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true {properties})
        AS SELECT id, 0 AS v FROM range(0, 10, 1, 1); INSERT INTO t SELECT id, 0 FROM range(10, 20, 1, 1)""")
    return shoal.path("t")


def rows(table, version=None):
    return sorted((row["id"], row["v"]) for row in read_deltalake(table, version).to_pylist())


def race(shoal, statement, other):
    """Runs `other` between the statement's reading and its commit."""
    run = Paused(shoal.folder, NO_RERUNS + statement)
    assert not run.has_ended
    shoal.sql(other)
    return run.finish()


def vector_files(table):
    return {path for path in data_files(table) if path.suffix == ".bin"}


@pytest.mark.parametrize(
    ("statement", "other", "conflict"),
    [
        (UPDATE, "DELETE FROM t WHERE id = 3", ""),
        (UPDATE, "UPDATE t SET v = 5 WHERE id IN (1, 9)", ""),
        (UPDATE, "DELETE FROM t WHERE id = 4", DELETE_READ),
        (UPDATE, "UPDATE t SET v = 5 WHERE id = 4", APPEND),
        (UPDATE, "UPDATE t SET id = 102 WHERE id = 3", APPEND),
        (UPDATE, "INSERT INTO t VALUES (1, 7), (103, 7)", ""),
        (UPDATE, "INSERT INTO t VALUES (1, 7), (104, 7)", APPEND),
        (UPDATE, "INSERT INTO t VALUES (104, 7); DELETE FROM t WHERE v = 7", ""),
        (UPDATE, "DELETE FROM t WHERE id >= 10", ""),
        (UPDATE, "DELETE FROM t WHERE id < 10", DELETE_READ),
        (UPDATE, "OPTIMIZE t", DELETE_READ),
        ("DELETE FROM t WHERE id < 10", "DELETE FROM t WHERE id = 3", DELETE_READ),
        ("DELETE FROM t WHERE id < 10", "DELETE FROM t WHERE id = 13", ""),
        ("DELETE FROM t WHERE id < 10", "INSERT INTO t VALUES (-1, 0)", APPEND),
        (UPSERT, "INSERT INTO t VALUES (3, 7), (41, 7)", ""),
        (UPSERT, "INSERT INTO t VALUES (3, 7), (40, 7)", APPEND),
        (f"{MERGE} AND t.v < s.v {INSERT}", "INSERT INTO t VALUES (40, 7)", ""),
        (f"{MERGE} AND t.v < s.v {INSERT}", "INSERT INTO t VALUES (40, 0)", APPEND),
        (NO_UPDATE_OF_4, "DELETE FROM t WHERE id = 3", ""),
        (NO_UPDATE_OF_4, "DELETE FROM t WHERE id = 4", DELETE_READ),
        (NO_UPDATE_OF_4.removesuffix(INSERT), "DELETE FROM t WHERE id = 4", ""),
        (f"{MERGE} {INSERT}", "DELETE FROM t WHERE id < 10", DELETE_READ),
        (f"{MERGE} {INSERT}", "OPTIMIZE t ZORDER BY (id); DELETE FROM t WHERE id = 3", ""),
        (f"{MERGE} {INSERT}", "OPTIMIZE t ZORDER BY (id); DELETE FROM t WHERE id = 4", DELETE_READ),
        (f"{MERGE} {INSERT}", "DELETE FROM t WHERE id = 4; OPTIMIZE t ZORDER BY (id)", DELETE_READ),
        (f"{MERGE} {INSERT}", "INSERT INTO t VALUES (40, 0); OPTIMIZE t", APPEND),
        (BY_SOURCE, "INSERT INTO t VALUES (25, 7), (26, 0)", ""),
        (BY_SOURCE, "INSERT INTO t VALUES (25, 0)", APPEND),
        ("DELETE FROM t WHERE id = (SELECT count(*) - 5 FROM t)", "DELETE FROM t WHERE id = 3", "[Concurrent"),
        (f"MERGE INTO t USING (SELECT count(*) AS id, 1 AS v FROM t) s ON t.id = s.id {INSERT}",
         "DELETE FROM t WHERE id = 3", "[Concurrent"),
        ("DELETE FROM t WHERE id = 2 AND rand() < 2", "DELETE FROM t WHERE id = 3", "[Concurrent"),
        ("DELETE FROM t WHERE 10 / (id - 30) = -0.5", "INSERT INTO t VALUES (30, 0)", "could not be checked"),
        (UPDATE, "DELETE FROM t WHERE id = 3; RESTORE TABLE t TO VERSION AS OF 1", "[MetadataChangedException]"),
        (UPDATE, "ALTER TABLE t ADD CONSTRAINT zero CHECK (v = 0)", "[MetadataChangedException]"),
    ],
)  # fmt: skip
def test_a_statement_follows_a_commit_unless_that_concerns_its_rows(shoal, statement, other, conflict):
    table = create(shoal)
    run = race(shoal, statement, other)
    assert (conflict in run.error) if conflict else not run.error
    outcome = rows(table)
    shoal.sql("DROP TABLE t")
    create(shoal)
    shoal.sql(other if conflict else f"{other}; {statement}")
    assert outcome == rows(table)


@pytest.mark.parametrize(("hidden", "conflict"), [("3", ""), ("3, 4", APPEND)])
def test_rows_that_a_vector_stops_hiding_count_as_added(shoal, hidden, conflict):
    table = create(shoal)
    shoal.sql(f"DELETE FROM t WHERE id IN ({hidden}, 9)")
    run = Paused(shoal.folder, NO_RERUNS + UPDATE)
    commit_deletions(table, actions(table, "add")[0], [9])
    assert (conflict in run.finish().error) if conflict else not run.finish().error
    assert rows(table) == [(number, int(number in (2, 4) and not conflict)) for number in range(20) if number != 9]


def test_a_file_is_not_dropped_once_it_has_rows_back(shoal):
    table = create(shoal)
    shoal.sql("DELETE FROM t WHERE id IN (1, 3, 5, 7, 9)")
    run = Paused(shoal.folder, NO_RERUNS + "DELETE FROM t WHERE id % 2 = 0")
    commit_deletions(table, actions(table, "add")[0], [1])
    assert DELETE_READ in run.finish().error


@pytest.mark.parametrize(("during", "after", "conflict"), [(3, 5, ""), (3, 4, DELETE_READ), (4, 5, DELETE_READ)])
def test_matches_are_followed_through_an_optimize_that_caught_up(shoal, during, after, conflict):
    table = create(shoal)
    run, optimize = (
        Paused(shoal.folder, NO_RERUNS + text) for text in (f"{MERGE} {INSERT}", "OPTIMIZE t ZORDER BY (id)")
    )
    shoal.sql(f"DELETE FROM t WHERE id = {during}")
    assert not optimize.finish().error
    assert [(add["dataChange"], add["deletionVector"]["cardinality"]) for add in actions(table, "add")] == [(False, 1)]
    shoal.sql(f"DELETE FROM t WHERE id = {after}")
    assert (conflict in run.finish().error) if conflict else not run.finish().error
    assert [number for number, _ in rows(table)] == sorted({*range(20), *([] if conflict else [40])} - {during, after})


def test_a_conflict_among_several_commits_names_their_range(shoal):
    create(shoal)
    run = race(shoal, UPDATE, "DELETE FROM t WHERE id = 4; DELETE FROM t WHERE id = 5")
    assert "one of versions 2 to 3" in run.error


def test_only_the_vectors_that_are_committed_stay_on_disk(shoal):
    """The statement catches up three times, and each time only one of its two files has changed."""
    table = create(shoal)
    run = Paused(shoal.folder, NO_RERUNS + "DELETE FROM t WHERE id IN (0, 10)")
    for number in (1, 11, 2):
        shoal.sql(f"DELETE FROM t WHERE id = {number}")
        run.step()
    assert not run.finish().error
    named = {
        add["deletionVector"]["pathOrInlineDv"] for version in range(2, 6) for add in actions(table, "add", version)
    }
    assert len(vector_files(table)) == len(named) == 5
    assert [number for number, _ in rows(table)] == [*range(3, 10), *range(12, 20)]

    run = Paused(shoal.folder, NO_RERUNS + "DELETE FROM t WHERE id IN (3, 13)")
    shoal.sql("DELETE FROM t WHERE id = 4")
    run.step()
    shoal.sql("DELETE FROM t WHERE id = 13")
    assert DELETE_READ in run.finish().error
    assert len(vector_files(table)) == 7


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM t WHERE id % 2 = 0",
        "MERGE INTO t USING range(0, 20, 2) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET v = 1",
    ],
)
def test_a_file_that_two_statements_empty_is_dropped_and_the_metrics_are_those_of_a_later_run(shoal, statement):
    def last_commit():
        metrics = commit_info(table)["operationMetrics"]
        return {name: value for name, value in metrics.items() if "Time" not in name}, len(live_files(table))

    other, table = "DELETE FROM t WHERE id % 2 = 1 AND id < 13", create(shoal, ", delta.enableChangeDataFeed = true")
    assert not race(shoal, statement, other).error
    shoal.run("check", "t")
    combined = last_commit(), rows(table)
    shoal.sql("DROP TABLE t")
    create(shoal, ", delta.enableChangeDataFeed = true")
    shoal.sql(f"{other}; {statement}")
    assert combined == (last_commit(), rows(table))


def test_new_statistics_of_a_file_are_kept(shoal):
    table = create(shoal)
    run = Paused(shoal.folder, NO_RERUNS + "DELETE FROM t WHERE id = 2")
    add = live_files(table)[0]
    looser = json.dumps(json.loads(add["stats"]) | {"maxValues": {"id": 99}})
    append_commit(table, {"add": add | {"stats": looser, "tags": {"by": "another"}, "dataChange": False}})
    assert not run.finish().error
    (again,) = actions(table, "add")
    assert (stats(again)["maxValues"], again["tags"], len(rows(table))) == ({"id": 99}, {"by": "another"}, 19)


@pytest.mark.parametrize(("positions", "conflict"), [([3], ""), ([2], DELETE_READ), ([3, 10], DELETE_READ)])
def test_another_engines_inline_vector_is_combined_if_it_is_sound(shoal, positions, conflict):
    table = create(shoal)
    run = Paused(shoal.folder, NO_RERUNS + "DELETE FROM t WHERE id = 2")
    commit_deletions(table, live_files(table)[0], positions)
    assert (conflict in run.finish().error) if conflict else not run.finish().error
    assert conflict or [number for number, _ in rows(table)] == [0, 1, *range(4, 20)]


def test_a_removal_that_claims_to_change_no_data_still_loses_the_matches(shoal):
    table = create(shoal)
    run = Paused(shoal.folder, NO_RERUNS + f"{MERGE} {INSERT}")
    append_commit(table, {"remove": {"path": live_files(table)[0]["path"], "dataChange": False}})
    assert DELETE_READ in run.finish().error


def test_an_added_file_that_cannot_be_read_is_a_conflict(shoal):
    table = create(shoal)
    run = Paused(shoal.folder, NO_RERUNS + UPDATE)
    shoal.sql("INSERT INTO t VALUES (1, 7), (103, 7)")
    file_path(table, actions(table, "add")[0]).unlink()
    assert "could not be checked" in run.finish().error


@pytest.mark.parametrize(("key", "conflict"), [(41, ""), (40, APPEND)])
def test_the_rows_that_deltalake_writes_are_read(shoal, key, conflict):
    table = create(shoal)
    run = Paused(shoal.folder, NO_RERUNS + UPSERT)
    write_deltalake(table, pa.table({"id": [3, key], "v": pa.array([7, 7], pa.int32())}), mode="append")
    DeltaTable(table).update({"v": "8"}, predicate="id = 15")
    assert (conflict in run.finish().error) if conflict else not run.finish().error
    ours = [] if conflict else [(2, 1), (4, 1), (40, 1)]
    assert [row for row in rows(table) if row[1]] == sorted([(3, 7), (15, 8), (key, 7), *ours])


def test_write_serializable_passes_over_an_append_but_not_over_an_update(shoal):
    table = create(shoal, ", delta.isolationLevel = 'WriteSerializable'")
    assert not race(shoal, UPDATE, "INSERT INTO t VALUES (2, 7), (3, 7); DELETE FROM t WHERE id = 3").error
    assert [row for row in rows(table) if row[1]] == [(2, 1), (2, 7), (4, 1)]
    assert APPEND in race(shoal, UPDATE, "UPDATE t SET id = 102 WHERE id = 5").error


def test_identity_values_are_never_given_twice(shoal):
    shoal.sql("""CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY, v INT)
        TBLPROPERTIES (delta.enableDeletionVectors = true); INSERT INTO t (v) VALUES (1), (2), (3)""")
    merge = """MERGE INTO t USING (VALUES ({0}), ({0}0)) AS s(v) ON t.v = s.v
        WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (v) VALUES (s.v)"""
    assert not race(shoal, merge.format(1), "DELETE FROM t WHERE v = 2").error
    assert "[MetadataChangedException]" in race(shoal, merge.format(3), merge.format(4)).error
    assert rows(shoal.path("t")) == [(3, 3), (4, 10), (5, 4), (6, 40)]


@pytest.mark.parametrize(
    ("statement", "other", "conflict", "values"),
    [
        ("OPTIMIZE t", "INSERT INTO t (v) VALUES (4)", "", [1, 2, 3, 4]),
        ("DELETE FROM t WHERE v = 1", "INSERT INTO t (v) VALUES (4)", "", [2, 3, 4]),
        ("DELETE FROM t WHERE v = 1", "INSERT INTO t (v) VALUES (1)", APPEND, [1, 2, 3, 1]),
        ("INSERT INTO t (v) VALUES (5)", "INSERT INTO t (v) VALUES (4)", "[MetadataChanged", [1, 2, 3, 4]),
        ("DELETE FROM t WHERE v = 1", "ALTER TABLE t ALTER COLUMN v SET NOT NULL", "[MetadataChanged", [1, 2, 3]),
    ],
)
@pytest.mark.parametrize("marks", ["first", "later"])
def test_new_identity_values_fail_only_a_statement_that_generates_some(
    shoal, marks, statement, other, conflict, values
):
    given = ("(id, v) VALUES (-3, 1), (-2, 2)", "(id, v) VALUES (-1, 3)" if marks == "first" else "(v) VALUES (3)")
    shoal.sql(f"""CREATE TABLE t (id BIGINT GENERATED BY DEFAULT AS IDENTITY, v INT)
        TBLPROPERTIES (delta.enableDeletionVectors = true); INSERT INTO t {given[0]}; INSERT INTO t {given[1]}""")
    run = race(shoal, statement, other)
    assert (conflict in run.error) if conflict else not run.error
    shoal.sql("INSERT INTO t (v) VALUES (9)")
    found = rows(shoal.path("t"))
    assert ([v for _, v in found], len(dict(found))) == ([*values, 9], len(found))


def test_a_file_that_is_added_again_to_another_partition_has_new_rows(shoal):
    shoal.sql("""CREATE TABLE t PARTITIONED BY (v) TBLPROPERTIES (delta.enableDeletionVectors = true)
        AS SELECT id, 0 AS v FROM range(0, 10, 1, 1)""")
    table, run = shoal.path("t"), Paused(shoal.folder, NO_RERUNS + "DELETE FROM t WHERE v = 0 AND id = 2")
    append_commit(table, {"add": live_files(table)[0] | {"partitionValues": {"v": "1"}}})
    assert DELETE_READ in run.finish().error


def test_a_merge_that_adds_a_column_follows_rows_that_lack_it(shoal):
    table = create(shoal, ", delta.columnMapping.mode = 'name'")
    merge = f"""MERGE WITH SCHEMA EVOLUTION INTO t USING (VALUES (2L, 1, 'x'), (40L, 1, 'y')) AS s(id, v, w)
        ON t.id = s.id WHEN MATCHED THEN UPDATE SET * {INSERT}"""
    assert not race(shoal, merge, "UPDATE t SET v = 5 WHERE id IN (1, 3)").error
    changed = sorted(tuple(row.values()) for row in read_deltalake(table).to_pylist() if row["v"])
    assert changed == [(1, 5, None), (2, 1, "x"), (3, 5, None), (40, 1, "y")]


def test_one_transaction_id_commits_once_though_the_rows_differ(shoal):
    create(shoal)
    same = "SET spark.databricks.delta.write.txnAppId = job; SET spark.databricks.delta.write.txnVersion = 1; "
    assert "[ConcurrentTransactionException]" in race(shoal, same + UPDATE, same + "DELETE FROM t WHERE id = 3").error


def test_a_source_that_spilled_is_joined_with_the_new_rows(shoal):
    """Its keys are too many for a list, so only the join itself can tell that the odd ones don't match."""
    table = create(shoal)
    merge = """SET shoal.memory.limit = 16m; MERGE INTO t USING (SELECT id FROM range(0, 2000000, 2)) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET v = v + 1"""
    assert not race(shoal, merge, "INSERT INTO t VALUES (101, 0), (1999997, 0); DELETE FROM t WHERE id = 1").error
    assert APPEND in race(shoal, merge, "INSERT INTO t VALUES (101, 0), (1999998, 0)").error
    assert sum(v for _, v in rows(table)) == 10


# ---- Reruns ----


def lose_again_and_again(shoal, settings, most):
    """Gives the run, and how many times it lost."""
    run, count = Paused(shoal.folder, f"{settings} UPDATE t SET v = v + 100 WHERE id = 0"), 0
    while not run.has_ended and count < most:
        shoal.sql("UPDATE t SET v = v + 1 WHERE id = 0")
        run.step()
        count += 1
    return run.finish(), count


def test_reruns_go_on_beyond_three_with_one_notice(shoal):
    table = create(shoal)
    run, _ = lose_again_and_again(shoal, "", 5)
    assert (run.error, rows(table)[0], latest_version(table)) == ("", (0, 105), 7)
    assert sum("conflicted with another writer" in line for line in run.lines) == 1


@pytest.mark.parametrize(
    ("settings", "losses"),
    [
        ("SET shoal.commit.maxReruns = 4; SET shoal.commit.rerunSeconds = 0;", [5]),
        ("SET shoal.commit.rerunSeconds = 0;", [1]),
        ("SET shoal.commit.rerunSeconds = 1;", range(4, 50)),
    ],
)
def test_reruns_end_with_the_conflict(shoal, settings, losses):
    table = create(shoal)
    run, count = lose_again_and_again(shoal, settings, 50)
    assert APPEND in run.error
    assert count in losses
    assert rows(table)[0] == (0, count)


def test_a_restore_gives_up_soon_unless_told_otherwise_and_can_then_be_interrupted(shoal):
    """A VACUUM that never ended conflicts with every run."""
    table = create(shoal)
    shoal.sql("DELETE FROM t")
    append_commit(table)
    edit_commit(table, 3, "commitInfo", lambda info: info.update(operation="VACUUM START"))
    restore = "RESTORE TABLE t TO VERSION AS OF 0"
    assert len(shoal.sql(restore, code=3, conf={"shoal.commit.rerunSeconds": 86400}).notices) == 1
    process = shoal.start("sql", restore, conf={"shoal.commit.maxReruns": 1000})
    assert b"running it again" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert "cancelled" in shoal.finish(process, code=None).stderr
