"""Clones, dropped features and moved columns, as Delta Spark sees them."""

import pytest

from harness import delta, live_files, metadata, protocol

ROWS = "SELECT id, element_at(array('a b', '5%20+é', 'x/y=:?#'), int(id % 3) + 1) AS p FROM range({}, {}, 1, 1)"


def ids(spark, table):
    return sorted(row.id for row in spark.sql(f"SELECT id FROM {table}").collect())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("layout", ["PARTITIONED BY (p)", "CLUSTER BY (id)"])
def test_each_engine_changes_the_others_clone(spark, shoal, layout):
    paths = [shoal.folder / "a b+é\u00a0[1]" / name for name in ("t", "ours", "theirs")]
    source, ours, theirs = map(delta, paths)
    mapping = "name" if layout.startswith("CLUSTER") else "none"
    shoal.sql(f"""CREATE TABLE {source} {layout} TBLPROPERTIES (delta.enableDeletionVectors = true,
        delta.enableRowTracking = true, delta.columnMapping.mode = '{mapping}') AS {ROWS.format(0, 12)};
        INSERT INTO {source} {ROWS.format(12, 24)}; OPTIMIZE {source}; DELETE FROM {source} WHERE id = 1""")
    before = contents(paths[0])
    result = shoal.row(f"CREATE TABLE {ours} SHALLOW CLONE {source}")
    assert result == spark.sql(f"CREATE TABLE {theirs} SHALLOW CLONE {source}").first().asDict()
    assert {add["path"] for add in live_files(paths[1])} == {add["path"] for add in live_files(paths[2])}
    assert set(protocol(paths[1])["writerFeatures"]) == set(protocol(paths[2])["writerFeatures"])
    assert metadata(paths[1])["configuration"].keys() == metadata(paths[2])["configuration"].keys()
    row_ids = spark.sql(f"SELECT _metadata.row_id FROM {ours}").collect()
    assert len(set(row_ids)) == 23

    spark.sql(f"DELETE FROM {ours} WHERE id IN (3, 4, 5)")
    shoal.sql(f"DELETE FROM {theirs} WHERE id IN (3, 4, 5)")
    for clone in (ours, theirs):
        assert ids(spark, clone) == [0, 2, *range(6, 24)]
        assert shoal.value(f"SELECT count(*) FROM {clone}") == 20
    assert contents(paths[0]) == before


def test_spark_goes_on_with_a_table_whose_clustering_was_dropped(spark, shoal):
    path = shoal.folder / "t"
    table = delta(path)
    spark.sql(f"CREATE TABLE {table} USING DELTA CLUSTER BY (id) AS {ROWS.format(0, 9)}")
    shoal.sql(f"OPTIMIZE {table}; ALTER TABLE {table} DROP FEATURE clustering")
    assert not any("clusteringProvider" in add for add in live_files(path))
    detail = spark.sql(f"DESCRIBE DETAIL {table}").first()
    assert (detail.clusteringColumns, detail.numFiles) == ([], 1)
    assert not {"clustering", "domainMetadata"} & set(detail.tableFeatures)
    spark.sql(f"INSERT INTO {table} VALUES (9, 'x')")
    assert ids(spark, table) == list(range(10))
    assert ids(spark, f"{table} VERSION AS OF 1") == list(range(9))
    assert shoal.row(f"DESCRIBE DETAIL {table}")["clusteringColumns"] == ["id"]


def test_columns_move_as_in_spark_and_it_runs_the_shown_statement(spark, shoal):
    ours, theirs, shown = (delta(shoal.folder / name) for name in ("ours", "theirs", "shown"))
    for table, run in ((ours, shoal.sql), (theirs, spark.sql)):
        shoal.sql(f"""CREATE TABLE {table} (a INT COMMENT 'it\\'s', s STRUCT<x: INT, y: STRING>, p INT)
            PARTITIONED BY (p); INSERT INTO {table} VALUES (1, named_struct('x', 2, 'y', 'z'), 3)""")
        for move in ("p FIRST", "a AFTER s", "s.x AFTER y"):
            run(f"ALTER TABLE {table} ALTER COLUMN {move}")
    assert spark.table(ours).schema == spark.table(theirs).schema
    assert spark.table(ours).collect() == [(3, ("z", 2), 1)]
    spark.sql(shoal.value(f"SHOW CREATE TABLE {ours}").replace(ours, shown))
    assert spark.table(shown).schema == spark.table(ours).schema
