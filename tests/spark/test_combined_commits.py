"""Shoal's statements combine their deletion vectors with those of commits by Spark that came first."""

import shutil

import pytest

from harness import delta, latest_version
from harness.paused import NO_RERUNS, Paused

MERGE = """MERGE INTO {{t}} t USING (SELECT id, 5L AS v FROM range(50) WHERE id IN {}) s ON t.id = s.id
    WHEN MATCHED AND s.id < 10 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
OURS = [
    MERGE.format((1, 11, 41)),
    "UPDATE {t} SET v = 6 WHERE id IN (2, 12)",
    "DELETE FROM {t} WHERE id >= 20 AND id < 29",
]
SPARKS = [MERGE.format((3, 13, 43)), "UPDATE {t} SET v = 7 WHERE id IN (4, 29)", "DELETE FROM {t} WHERE id = 15"]


def create(shoal):
    """Three files, of ids 0 to 9, 10 to 19 and 20 to 29."""
    path = shoal.path("t")
    shoal.sql("""CREATE TABLE t (id BIGINT, v BIGINT) TBLPROPERTIES (delta.enableDeletionVectors = true,
        delta.enableChangeDataFeed = true, delta.enableRowTracking = true)""")
    for first in (0, 10, 20):
        shoal.sql(f"INSERT INTO t SELECT id, 0 FROM range({first}, {first + 10})")
    return path


def seen_by_spark(spark, path):
    """Each row with its commit version, the change feed, and each row's id."""
    rows = spark.sql(f"SELECT id, v, _metadata.row_commit_version, _metadata.row_id FROM {delta(path)}").collect()
    feed = spark.sql(f"SELECT _commit_version, _change_type, id, v FROM table_changes_by_path('{path}', 4)").collect()
    return sorted(tuple(row)[:3] for row in rows), sorted(map(tuple, feed)), {row[0]: row[3] for row in rows}


def test_the_feed_and_the_row_ids_are_those_of_statements_run_in_turn(spark, shoal):
    path = create(shoal)
    serial = shutil.copytree(path, shoal.folder / "serial")
    runs = [Paused(shoal.folder, NO_RERUNS + statement.format(t="t")) for statement in OURS]
    for statement in SPARKS:
        spark.sql(statement.format(t=delta(path))).collect()
    assert [run.finish().error for run in runs] == ["", "", ""]
    for statement in SPARKS + OURS:
        spark.sql(statement.format(t=delta(serial))).collect()

    (rows, feed, ids), (serial_rows, serial_feed, _) = seen_by_spark(spark, path), seen_by_spark(spark, serial)
    assert (latest_version(path), rows, feed) == (9, serial_rows, serial_feed)
    assert all(row_id == number for number, row_id in ids.items() if number < 30)
    assert len(set(ids.values())) == len(rows)


@pytest.mark.parametrize(
    ("theirs", "conflict"),
    [("DELETE FROM {t} WHERE id = 11", "DeleteRead"), (MERGE.format((12, 41)), "Append")],
)
def test_a_row_that_spark_has_changed_or_inserted_is_a_conflict(spark, shoal, theirs, conflict):
    path = create(shoal)
    run = Paused(shoal.folder, NO_RERUNS + OURS[0].format(t="t"))
    spark.sql(theirs.format(t=delta(path))).collect()
    assert f"[Concurrent{conflict}Exception]" in run.finish().error
    assert latest_version(path) == 4
