"""OPTIMIZE catches up with what Spark deletes, updates and merges, and Spark can't tell that it ran."""

import shutil

import pytest

from harness import actions, delta, latest_version, live_files
from harness.paused import NO_RERUNS, Paused

BESIDE = [
    "DELETE FROM {t} WHERE id IN (3, 150) OR id >= 280",
    """MERGE INTO {t} t USING (SELECT id, 5L AS v FROM range(400) WHERE id IN (4, 14, 114, 399)) s ON t.id = s.id
        WHEN MATCHED AND s.id < 10 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""",
]
AFTERWARDS = "DELETE FROM {t} WHERE id IN (2, 5)"


def seen_by_spark(spark, path, version):
    """The rows of a version with their ids, and the whole change feed."""
    rows = f"SELECT *, _metadata.row_id, _metadata.row_commit_version FROM {delta(path)} VERSION AS OF {version}"
    feed = f"SELECT _commit_version, _change_type, id, v FROM table_changes_by_path('{path}', 3)"
    return sorted(map(tuple, spark.sql(rows).collect())), sorted(map(tuple, spark.sql(feed).collect()))


@pytest.mark.parametrize("clauses", ["", "WITH (clusterBy = 'v,id', targetSize = '3k')"])
def test_the_feed_and_the_row_ids_are_as_if_optimize_had_not_run(spark, shoal, clauses):
    path, rows = shoal.path("t"), "SELECT id, bigint(hash(id)) AS v FROM range({}, {})"
    shoal.sql(f"""CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true, delta.enableChangeDataFeed = true,
            delta.enableRowTracking = true) AS {rows.format(0, 100)};
        INSERT INTO t {rows.format(100, 200)}; INSERT INTO t {rows.format(200, 300)}""")
    inputs = {add["path"] for add in live_files(path)}
    run = Paused(shoal.folder, f"{NO_RERUNS} OPTIMIZE t {clauses}")
    for statement in BESIDE:
        spark.sql(statement.format(t=delta(path))).collect()
        run.step()
    without = shutil.copytree(path, shoal.folder / "without")
    assert (run.finish().error, latest_version(path)) == ("", 5)
    assert {remove["path"] for remove in actions(path, "remove")} == inputs
    assert any("deletionVector" in add for add in actions(path, "add"))

    spark.sql(AFTERWARDS.format(t=delta(path))).collect()
    (rows, feed), (expected_rows, earlier_feed) = seen_by_spark(spark, path, 5), seen_by_spark(spark, without, 4)
    later_feed = [(6, "delete", row[0], row[1]) for row in expected_rows if row[0] in (2, 5)]
    assert (len(rows), rows, feed) == (278, expected_rows, earlier_feed + later_feed)

    stream = spark.readStream.format("delta").option("startingVersion", 5).option("skipChangeCommits", "true")
    query = stream.load(str(path)).writeStream.format("memory").queryName("streamed").trigger(availableNow=True).start()
    query.awaitTermination()
    assert spark.table("streamed").count() == 0
