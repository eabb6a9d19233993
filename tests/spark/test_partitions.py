"""Spark reads and writes tables that have keys inside their partitions, or have given their partitions up."""

import pytest

from harness import delta, latest_version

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
