"""OPTIMIZE with other commits between its run and its commit: it hides the rows they deleted, or loses the task."""

import json
import math
import random
import struct
from contextlib import closing
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import (
    actions,
    assert_same_rows,
    assert_table_holds,
    commit_info,
    data_files,
    delta,
    file_path,
    latest_version,
    live_files,
    metadata,
    random_schema,
    random_table,
    read_deltalake,
    stats,
    write_fragments,
)
from harness.deletions import commit_deletions
from harness.layouts import paths
from harness.library import Session, ShoalError
from harness.log import append_commit, edit_commit

pytestmark = pytest.mark.in_process
VECTORS = {"delta.enableDeletionVectors": "true"}
ROWS = "SELECT id, hash(id) % 1000 AS a, md5(string(id)) AS b, id % 3 AS p FROM range({}, {})"
STATEMENTS = {
    "compact": "OPTIMIZE t",
    "vorder": "OPTIMIZE t VORDER",
    "zorder": "OPTIMIZE t ZORDER BY (a, b) WITH (targetSize = '64k')",
    "cluster": "OPTIMIZE t WITH (clusterBy = 'b,a', targetSize = '64k')",
    "cluster_vorder": "OPTIMIZE t VORDER WITH (clusterBy = 'a')",
    "purge": "REORG TABLE t APPLY (PURGE)",
}


@pytest.fixture
def session(shoal):
    with closing(Session(shoal.warehouse)) as opened:
        opened.execute("SET spark.sql.parquet.native.writer.maxRowGroupRowCount = 1000")
        yield opened


@pytest.fixture
def table(shoal):
    return shoal.path("t")


def run_all(session, *statements):
    for statement in statements:
        session.execute(statement)


def create(session, layout="", properties="", files=3, each=2000):
    """Ids from 0, in that many files for each partition."""
    session.execute(f"""CREATE TABLE t {layout} TBLPROPERTIES (delta.enableDeletionVectors = true {properties})
        AS {ROWS.format(0, each)}""")
    for start in range(each, files * each, each):
        session.execute(f"INSERT INTO t {ROWS.format(start, start + each)}")


def pause(session, statement="OPTIMIZE t"):
    """Plans and runs. Gives the function that commits."""
    plan, count = session.optimize_plan(statement)
    assert count
    outcomes = [session.optimize_run(plan, task) for task in range(count)]
    return lambda: session.optimize_commit(plan, outcomes)


def hidden_count(table):
    return sum((add.get("deletionVector") or {"cardinality": 0})["cardinality"] for add in actions(table, "add"))


def commit_and_compare(commit, table):
    before, version = read_deltalake(table), latest_version(table)
    metrics = commit()
    assert commit_info(table, version + 1)["operation"] in ("OPTIMIZE", "REORG")
    assert {action["dataChange"] for kind in ("add", "remove") for action in actions(table, kind, version + 1)} == {
        False
    }
    assert_same_rows(read_deltalake(table), before)
    return metrics


def assert_lost(commit, table, words):
    before = latest_version(table), data_files(table)
    with pytest.raises(ShoalError, match=f"{words}.*Nothing was committed"):
        commit()
    assert (latest_version(table), data_files(table)) == before


@pytest.mark.parametrize("name", STATEMENTS)
def test_deleted_updated_and_merged_rows_are_hidden_in_the_new_files(session, table, name):
    create(session)
    session.execute("DELETE FROM t WHERE id % 50 = 0")
    inputs, commit = paths(table), pause(session, STATEMENTS[name])
    run_all(
        session,
        "DELETE FROM t WHERE id IN (1, 1999, 2001, 5999)",
        "UPDATE t SET a = -1 WHERE id % 1000 = 7",
        f"MERGE INTO t USING ({ROWS.format(5990, 6010)}) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET b = 'merged'",
        "DELETE FROM t WHERE id = 1007",
    )
    metrics = commit_and_compare(commit, table)
    assert (hidden_count(table), metrics["numFilesRemoved"], paths(table) & inputs) == (4 + 6 + 9, 3, set())
    assert metrics["deletionVectorStats"] == {"numDeletionVectorsRemoved": 3, "numDeletionVectorRowsRemoved": 120}
    with_vectors = [add for add in actions(table, "add") if "deletionVector" in add]
    assert {stats(add)["tightBounds"] for add in with_vectors} == {False}
    assert commit_info(table)["operationMetrics"]["numDeletionVectorsAdded"] == str(len(with_vectors))
    checksum = json.loads((table / "_delta_log" / f"{latest_version(table):020}.crc").read_text())
    assert (checksum["numDeletedRecordsOpt"], checksum["numFiles"]) == (19 + 1, len(live_files(table)))
    session.execute("CHECK TABLE t")


@pytest.mark.parametrize("name", ["compact", "vorder", "cluster"])
def test_row_ids_and_the_change_feed_are_as_without_optimize(session, table, name):
    create(session, properties=", delta.enableRowTracking = true, delta.enableChangeDataFeed = true")
    session.execute("INSERT INTO t SELECT * FROM t WHERE id < 10")
    commit = pause(session, STATEMENTS[name])
    # The copies of the first ten rows differ from those only in their row ids.
    commit_deletions(table, live_files(table)[-1], [0, 3, 9])
    session.execute("UPDATE t SET a = 0 WHERE id = 4000")

    changes = "SELECT * FROM table_changes('t', 4) ORDER BY ALL"
    before = session.execute(changes)
    commit_and_compare(commit, table)
    assert (session.execute(changes), len(before), hidden_count(table)) == (before, 3 + 2, 4)
    session.execute("REORG TABLE t APPLY (PURGE)")
    column = metadata(table)["configuration"]["delta.rowTracking.materializedRowIdColumnName"]
    ids = [row_id for add in live_files(table) for row_id in pq.read_table(file_path(table, add))[column].to_pylist()]
    assert sorted(ids) == sorted(set(range(6010)) - {6000, 6003, 6009})


def test_deltalakes_change_feed_passes_over_the_commit(session, table):
    create(session, properties=", delta.enableChangeDataFeed = true")
    commit = pause(session)
    session.execute("UPDATE t SET a = 0 WHERE id = 4000")
    commit()
    changes = pa.table(DeltaTable(table).load_cdf(starting_version=3).read_all())
    assert (hidden_count(table), changes["_commit_version"].to_pylist()) == (1, [3, 3])


def test_inputs_without_statistics_catch_up(session, table):
    create(session)
    for version in range(3):
        edit_commit(table, version, "add", lambda add: add.pop("stats"))
    commit = pause(session)
    session.execute("DELETE FROM t WHERE id < 2000 OR id = 5000")
    commit_and_compare(commit, table)
    assert (hidden_count(table), len(live_files(table))) == (2001, 1)


@pytest.mark.parametrize("clauses", ["", "VORDER", "ZORDER BY (x)", "ZORDER BY (k)"])
def test_rows_that_compare_equal_are_told_apart_by_their_bits(session, table, clauses):
    other_nan = struct.unpack("d", struct.pack("Q", 0x7FF8000000000123))[0]
    maps = [[("a", 1), ("b", 2)], [("b", 2), ("a", 1)], [], None]
    lists = [[[1], []], [[], [1]], [[1, None]], [None], []]
    floats = [0.0, -0.0, math.nan, other_nan, None]
    rows = [{"k": 1, "x": x, "m": entries, "l": items} for x in floats for entries in maps for items in lists]
    kinds = {
        "k": pa.int32(),
        "x": pa.float64(),
        "m": pa.map_(pa.string(), pa.int32()),
        "l": pa.list_(pa.list_(pa.int32())),
    }
    rows = pa.Table.from_pylist(rows * 4, pa.schema(kinds))
    write_fragments(table, rows, 2, configuration=VECTORS)
    commit = pause(session, f"OPTIMIZE t {clauses}")
    for seed, add in enumerate(live_files(table)):
        commit_deletions(table, add, random.Random(seed).sample(range(200), 70))

    def exactly():
        left = read_deltalake(table).to_pylist()
        return sorted(repr((row, row["x"] is not None and struct.pack("d", row["x"]))) for row in left)

    before = exactly()
    commit()
    assert (exactly(), hidden_count(table)) == (before, 140)


@pytest.mark.parametrize("threads", [1, 8])
def test_compaction_hides_the_very_row_among_its_duplicates(session, table, threads):
    session.execute(f"SET shoal.threads = {threads}")
    write_fragments(table, pa.table({"v": [i * i % 257 for i in range(60_000)]}), 30, configuration=VECTORS)
    inputs = live_files(table)
    commit_deletions(table, inputs[-1], [0, 5])
    commit = pause(session, "OPTIMIZE t WITH (targetSize = '12k')")
    commit_deletions(table, live_files(table)[-1], [0, 5, 1900])
    commit_and_compare(commit, table)
    assert hidden_count(table) == 1
    last = actions(table, "add")[-1]
    assert "deletionVector" in last
    order = pq.read_table(file_path(table, last))["v"].to_pylist()
    left = session.execute("SELECT v FROM t")["v"].to_pylist()
    assert left[-1500:] == (order[:-100] + order[-99:])[-1500:]


def test_a_row_group_that_was_copied_whole_catches_up(session, table):
    create(session)

    def chunks(add):
        return pq.ParquetFile(file_path(table, add)).metadata.num_row_groups

    assert [chunks(add) for add in live_files(table)] == [2, 2, 2]
    commit = pause(session)
    session.execute("DELETE FROM t WHERE id IN (999, 1000, 5999)")
    commit_and_compare(commit, table)
    assert (hidden_count(table), chunks(live_files(table)[0])) == (3, 6)


@pytest.mark.parametrize("clauses", ["", "ZORDER BY (n, at)"])
def test_values_that_the_rewrite_converts_are_found(session, table, clauses):
    table.mkdir(parents=True)
    for part in range(2):
        ids = range(part * 50, part * 50 + 50)
        rows = {"n": pa.array(ids, pa.int32()), "f": pa.array([i / 7 for i in ids], pa.float32()), "old": list(ids)}
        rows["at"] = pa.array([datetime(2020, 1, 1, microsecond=i) for i in ids], pa.timestamp("us", "UTC"))
        pq.write_table(pa.table(rows), table / f"{part}.parquet", use_deprecated_int96_timestamps=True)
    run_all(
        session,
        f"CONVERT TO DELTA parquet.`{table}`",
        """ALTER TABLE t SET TBLPROPERTIES (delta.enableDeletionVectors = true, delta.enableTypeWidening = true,
            delta.columnMapping.mode = 'name')""",
        "ALTER TABLE t ALTER COLUMN n TYPE BIGINT",
        "ALTER TABLE t ALTER COLUMN f TYPE DOUBLE",
        "ALTER TABLE t DROP COLUMN old",
        "ALTER TABLE t ADD COLUMN (new STRUCT<x: INT>)",
    )
    commit = pause(session, f"OPTIMIZE t {clauses}")
    session.execute("DELETE FROM t WHERE n % 10 = 3")
    before = session.execute("SELECT * FROM t ORDER BY n")
    commit()
    assert (session.execute("SELECT * FROM t ORDER BY n"), hidden_count(table), len(before)) == (before, 10, 90)


def test_a_file_that_is_added_again_with_new_tags_is_removed_as_it_now_stands(session, table):
    create(session)
    commit = pause(session)
    append_commit(table, {"add": live_files(table)[0] | {"dataChange": False, "tags": {"new": "tag"}}})
    commit_and_compare(commit, table)
    assert (len(live_files(table)), hidden_count(table)) == (1, 0)
    assert [remove.get("tags") for remove in actions(table, "remove")].count({"new": "tag"}) == 1


@pytest.mark.parametrize("change", [{"baseRowId": 70_000}, {"defaultRowCommitVersion": 3}, {"size": 5}])
def test_a_file_that_is_added_again_to_read_otherwise_loses_the_task(session, table, change):
    create(session, properties=", delta.enableRowTracking = true")
    commit = pause(session)
    append_commit(table, {"add": live_files(table)[0] | {"dataChange": False} | change})
    assert_lost(commit, table, "other row ids")


def test_a_delete_that_is_undone_needs_no_vector(session, table):
    create(session)
    commit = pause(session)
    run_all(session, "DELETE FROM t WHERE id < 2005", "RESTORE TABLE t TO VERSION AS OF 2")
    commit_and_compare(commit, table)
    assert (len(read_deltalake(table)), hidden_count(table)) == (6000, 0)


@pytest.mark.parametrize("then_deleted", ["-1", "2", "2, 3"])
def test_rows_that_come_back_lose_the_task(session, table, then_deleted):
    create(session)
    session.execute("DELETE FROM t WHERE id = 1")
    commit = pause(session)
    run_all(session, "RESTORE TABLE t TO VERSION AS OF 2", f"DELETE FROM t WHERE id IN ({then_deleted})")
    assert_lost(commit, table, "have come back")


def test_an_input_that_is_deleted_whole_takes_whole_outputs_with_it(session, table):
    create(session)
    commit = pause(session, "OPTIMIZE t ZORDER BY (id) WITH (targetSize = '32k')")
    session.execute("DELETE FROM t WHERE id < 2000")
    written = data_files(table)
    assert len(live_files(table)) == 2
    assert commit_and_compare(commit, table)["numFilesRemoved"] == 2
    assert hidden_count(table) < 1000
    assert len(written) - 3 > len(live_files(table)) > 1


def test_an_input_that_another_engine_copied_is_hidden_whole(session, table):
    create(session)
    commit = pause(session, STATEMENTS["cluster"])
    DeltaTable(table).update({"a": "0"}, predicate="id = 2500")
    commit_and_compare(commit, table)
    assert (hidden_count(table), len(read_deltalake(table))) == (2000, 6000)


@pytest.mark.parametrize(
    ("rivals", "words"),
    [
        (["DELETE FROM t WHERE id % 5 < 3"], "more than half"),
        (["TRUNCATE TABLE t"], "more than half"),
        (["DELETE FROM t WHERE id = 0", "REORG TABLE t APPLY (PURGE)"], "rewritten it already"),
        (
            ["DELETE FROM t WHERE id = 0", "ALTER TABLE t SET TBLPROPERTIES (delta.enableDeletionVectors = false)"],
            "allows no new deletion vectors",
        ),
        (["DELETE FROM t WHERE id = 0", "ALTER TABLE t ADD COLUMN (c INT)"], "schema or properties"),
    ],
)
def test_what_it_cannot_follow_loses_the_task(session, table, rivals, words):
    create(session)
    commit = pause(session)
    run_all(session, *rivals)
    assert_lost(commit, table, words)


def test_a_table_with_manifests_gets_no_vector(session, table):
    create(session)
    commit = pause(session)
    session.execute("DELETE FROM t WHERE id < 2000")
    changed = metadata(table)
    changed["configuration"]["delta.compatibility.symlinkFormatManifest.enabled"] = "true"
    append_commit(table, {"metaData": changed})
    assert_lost(commit, table, "allows no new deletion vectors")


def test_an_input_that_was_deleted_and_vacuumed_loses_the_task(session, table):
    create(session)
    first, commit = live_files(table)[0], pause(session)
    session.execute("DELETE FROM t WHERE id < 2000")
    file_path(table, first).unlink()
    assert_lost(commit, table, "is gone")


def test_committing_twice_never_hides_the_first_commits_rows(session, table):
    create(session, "PARTITIONED BY (p)")
    commit = pause(session)
    session.execute("DELETE FROM t WHERE id = 0")
    commit()
    run_all(session, "RESTORE TABLE t TO VERSION AS OF 2", "RESTORE TABLE t TO VERSION AS OF 4")
    assert_lost(commit, table, "rewritten it already")
    assert len(read_deltalake(table)) == 5999


def test_a_lost_task_costs_the_others_nothing(session, table):
    create(session, "PARTITIONED BY (p)")
    commit = pause(session)
    run_all(session, "DELETE FROM t WHERE p = 1 AND id > 100", "DELETE FROM t WHERE id = 5")
    before = read_deltalake(table)
    with pytest.raises(ShoalError, match=r"more than half.*6 files were replaced by 2, up to version 5\."):
        commit()
    assert sorted(add["partitionValues"]["p"] for add in actions(table, "add")) == ["0", "2"]
    assert_same_rows(read_deltalake(table), before)


def test_dropping_the_partitions_never_catches_up(session, table):
    create(session, "PARTITIONED BY (p)")
    commit = pause(session, "OPTIMIZE t WITH (clusterBy = 'p,a', unpartition = true)")
    session.execute("DELETE FROM t WHERE id = 0")
    assert_lost(commit, table, "removed")


def test_more_deleted_rows_than_fit_in_memory_are_found_in_parts(session, table):
    session.execute("RESET spark.sql.parquet.native.writer.maxRowGroupRowCount")
    session.execute("CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true) AS SELECT id FROM range(900000)")
    commit = pause(session, "OPTIMIZE t ZORDER BY (id) WITH (targetSize = '1m')")
    run_all(session, "DELETE FROM t WHERE id % 5 < 2", "SET shoal.memory.limit = 16m")
    commit()
    ids = read_deltalake(table)["id"]
    assert (hidden_count(table), len(ids), pc.count_distinct(ids).as_py()) == (360_000, 540_000, 540_000)
    assert pc.min(pc.subtract(ids, pc.multiply(pc.divide(ids, 5), 5))).as_py() == 2


@pytest.mark.parametrize("seed", range(12))
def test_random_rows_and_random_commits(session, table, seed):
    rng = random.Random(seed)
    rows = random_table(random_schema(seed), 400, seed)
    rows = rows.append_column("k", pa.array([rng.choice([None, *range(20)]) for _ in range(400)], pa.int32()))
    rows = rows.take([rng.randrange(400) for _ in range(3000)])
    write_fragments(table, rows, 6, configuration=VECTORS)
    keys = [field.name for field in rows.schema if not pa.types.is_nested(field.type)]
    keys = [key for key in keys if rows[key].type not in (pa.binary(), pa.bool_())]
    chosen = ",".join(rng.sample(keys, min(len(keys), rng.randint(1, 3))))
    clauses = rng.choice(["", "VORDER"]) + rng.choice(["", f" WITH (clusterBy = '{chosen}', targetSize = '16k')"])
    session.execute(f"SET shoal.optimize.verify = {seed % 2 == 0}")
    inputs, hidden = [add["path"] for add in live_files(table)], {}

    def hide_some():
        path = rng.choice(inputs)
        hidden[path] = hidden.get(path, set()) | set(rng.sample(range(500), rng.choice([1, 5, 60])))
        commit_deletions(table, next(add for add in live_files(table) if add["path"] == path), hidden[path])

    hide_some()
    commit = pause(session, f"OPTIMIZE t {clauses}")
    for _ in range(rng.randint(1, 6)):
        hide_some()
    write_deltalake(table, rows.slice(0, 20), mode="append")
    session.execute(rng.choice(["DELETE FROM t WHERE k = 3", "UPDATE t SET k = 99 WHERE k IS NULL"]))
    expected = read_deltalake(table)
    commit_and_compare(commit, table)
    assert not paths(table) & set(inputs)
    session.execute(f"REORG TABLE {delta(table)} APPLY (PURGE)")
    assert_table_holds(table, expected)
