"""Spark reads and writes tables that have keys inside their partitions, or have given their partitions up."""

import pytest

from harness import delta, latest_version, live_files

WITH_IDS = "SELECT *, _metadata.row_id, _metadata.row_commit_version FROM {} ORDER BY id"


@pytest.mark.parametrize(
    "statement",
    [
        "OPTIMIZE {} WITH (clusterBy = 'id')",
        "OPTIMIZE {} WITH (clusterBy = 'p,id', unpartition = true)",
        "ALTER TABLE {} REPLACE PARTITIONED BY WITH CLUSTER BY (p, id)",
    ],
)
def test_spark_sees_the_same_rows_and_ids_and_no_change_and_so_after_restore(spark, shoal, tmp_path, statement):
    folder = tmp_path / "t"
    table = delta(folder)
    spark.sql(f"""CREATE TABLE {table} USING delta PARTITIONED BY (p)
                  TBLPROPERTIES (delta.enableRowTracking = true, delta.enableChangeDataFeed = true)
                  AS SELECT id, nullif(id % 3, 0) AS p FROM range(30)""")
    before = spark.sql(WITH_IDS.format(table)).collect()
    shoal.sql(statement.format(table))
    assert latest_version(folder) == 1
    assert spark.sql(WITH_IDS.format(table)).collect() == before
    spark.sql(f"INSERT INTO {table} VALUES (30, 1)")
    changes = spark.sql(f"SELECT id, p, _change_type FROM table_changes('{table}', 1)").collect()
    assert [tuple(row) for row in changes] == [(30, 1, "insert")]
    assert spark.sql(f"SELECT id FROM {table} WHERE p = 1").count() == 11

    shoal.sql(f"RESTORE {table} TO VERSION AS OF 0")
    assert spark.sql(WITH_IDS.format(table)).collect() == before
    spark.sql(f"INSERT INTO {table} VALUES (31, 2)")
    assert shoal.value(f"SELECT count(*) FROM {table} WHERE p = 2") == 11


@pytest.mark.parametrize("clusterer", ["spark", "shoal"])
def test_spark_skips_pages_rightly_in_a_converted_clone_that_was_changed_in_place(spark, shoal, tmp_path, clusterer):
    source, table = delta(tmp_path / "source"), delta(tmp_path / "t")
    rows = """SELECT id, id % 2 AS p, pmod(hash(id), 9999) AS a, CAST(id % 99 AS INT) AS v, id / 3 AS f,
        timestamp_seconds(id) AS at, if(id % 3 = 0, NULL, named_struct('x', id)) AS s FROM range(60000)"""
    shoal.sql(f"""CREATE TABLE {source} PARTITIONED BY (p) AS {rows}; CREATE TABLE {table} SHALLOW CLONE {source};
        ALTER TABLE {table} REPLACE PARTITIONED BY WITH CLUSTER BY (p, a)""")
    if clusterer == "spark":
        shoal.sql(f"INSERT OVERWRITE {table} SELECT * FROM {source} WHERE p = 0")
        shoal.sql(f"INSERT INTO {table} SELECT * FROM {source} WHERE p = 1")
        spark.sql(f"OPTIMIZE {table}").collect()
    cubes = {add["tags"]["ZCUBE_ID"] for add in live_files(tmp_path / "t")}
    for changed in (source, table):
        shoal.sql(f"UPDATE {changed} SET v = -1, s = NULL WHERE id % 1001 = 0")
    assert {add["tags"]["ZCUBE_ID"] for add in live_files(tmp_path / "t")} == cubes
    for condition in ("v < 0", "p = 1 AND a < 50", "s.x IS NULL AND a > 9900", "f > 19990", "at < '1970-01-01 00:01'"):
        query = f"SELECT id, p, a, v, f, unix_micros(at) AS us, s.x FROM {{}} WHERE {condition} ORDER BY id"
        expected = shoal.arrow(query.format(source)).to_pylist()
        assert expected
        assert [row.asDict() for row in spark.sql(query.format(table)).collect()] == expected
