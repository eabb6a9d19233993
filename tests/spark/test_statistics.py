"""ANALYZE and DESCRIBE HEALTH on tables that Delta Spark writes, and Spark on what ANALYZE leaves."""

from harness import delta, latest_version, live_files, stats

ROWS = """SELECT id, if(id = 7, double('nan'), id / 2) AS x, timestamp_seconds(id) AS at, string(id) AS s,
    if(id % 2 = 0, named_struct('n', id), NULL) AS nested, array(id) AS a FROM range({}, {})"""


def test_spark_skips_by_what_analyze_adds_and_goes_on_writing(spark, shoal, tmp_path):
    path = tmp_path / "t"
    table = delta(path)
    spark.sql(f"""CREATE TABLE {table} USING DELTA TBLPROPERTIES (delta.dataSkippingNumIndexedCols = 0,
        delta.enableDeletionVectors = true, delta.enableRowTracking = true, delta.enableChangeDataFeed = true)
        AS {ROWS.format(0, 10)}""")
    spark.sql(f"INSERT INTO {table} {ROWS.format(10, 20)}")
    spark.sql(f"DELETE FROM {table} WHERE id = 0")
    ids = f"SELECT id, _metadata.row_id, _metadata.row_commit_version FROM {table} ORDER BY id"
    before = spark.sql(ids).collect()
    shoal.sql(f"ALTER TABLE {table} UNSET TBLPROPERTIES (delta.dataSkippingNumIndexedCols)")
    assert shoal.row(f"ANALYZE TABLE {table} COMPUTE DELTA STATISTICS")["numFilesRead"] == 2
    assert [stats(add)["tightBounds"] for add in live_files(path) if "deletionVector" in add] == [False]

    assert spark.sql(ids).collect() == before
    for condition, count in [("id = 15", 1), ("at < timestamp_seconds(3)", 2), ("nested.n > 15", 2), ("x > 1e9", 1)]:
        found = spark.sql(f"SELECT * FROM {table} WHERE {condition}")
        assert len(found.collect()) == count
        scan = found._jdf.queryExecution().executedPlan().collectLeaves().head()
        assert scan.metrics().apply("numFiles").value() == 1
    assert spark.sql(f"SELECT min(id), count(*) FROM {table}").collect() == [(1, 19)]
    changes = spark.read.format("delta").options(readChangeFeed=True, startingVersion=latest_version(path))
    assert changes.load(str(path)).count() == 0
    spark.sql(f"DELETE FROM {table} WHERE id IN (1, 11)")
    assert shoal.value(f"SELECT count(*) FROM {table}") == 17
    assert shoal.row(f"CHECK TABLE {table}")["problems"] == []


def test_health_reads_the_metrics_of_sparks_merges_and_misses_nothing_in_its_statistics(spark, shoal, tmp_path):
    table = delta(tmp_path / "t")
    spark.sql(f"CREATE TABLE {table} USING DELTA AS {ROWS.format(0, 60000)}")
    for _ in range(2):
        spark.sql(f"MERGE INTO {table} t USING (SELECT 0 AS k) ON id = k WHEN MATCHED THEN UPDATE SET s = 'new'")
    (finding,) = shoal.row(f"DESCRIBE HEALTH {table}")["findings"]
    assert finding["finding"].startswith("2 recent MERGEs copied 119998 unchanged rows to change 2,")
    assert shoal.row(f"ANALYZE TABLE {table} COMPUTE DELTA STATISTICS")["numFilesAnalyzed"] == 0
