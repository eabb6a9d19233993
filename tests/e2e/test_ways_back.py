"""DROP FEATURE, RESTORE ... DRY RUN, and the notices of engines that are shut out."""

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness import actions, assert_table_holds, latest_version, live_files, metadata, protocol, read_deltalake
from harness.log import append_commit
from harness.paused import Paused

CLUSTERED = """CREATE TABLE t CLUSTER BY (id, b) TBLPROPERTIES (delta.targetFileSize = '8k' {})
    AS SELECT id, pmod(hash(id), 1000) * 1L AS b FROM range(5000); OPTIMIZE t"""
DROP = "ALTER TABLE t DROP FEATURE clustering"
ROW = pa.table({"id": [-1], "b": [-1]})


def test_dropping_clustering_keeps_keys_and_cubes_and_lets_delta_rs_write(shoal):
    shoal.sql(CLUSTERED.format(", shoal.clustering.ranked = 'b'"))
    table, rows = shoal.path("t"), shoal.arrow("SELECT * FROM t")
    before = {add["path"]: add for add in live_files(table)}
    assert len(before) > 1
    with pytest.raises(Exception, match="Unsupported table features"):
        write_deltalake(table, ROW, mode="append")

    assert shoal.sql(f"{DROP}; CHECK TABLE t").notices == []
    assert protocol(table) == {"minReaderVersion": 1, "minWriterVersion": 2}
    assert [domain["removed"] for domain in actions(table, "domainMetadata", 2)] == [True]
    for add in live_files(table):
        assert add | {"clusteringProvider": "liquid"} == before.pop(add["path"])
        assert "clusteringProvider" not in add
    assert not before
    assert shoal.row("DESCRIBE DETAIL t")["clusteringColumns"] == ["id", "b"]
    assert shoal.optimize("t")["numFilesRemoved"] == 0

    write_deltalake(table, ROW, mode="append")
    shoal.optimize("t", "--full")
    assert_table_holds(table, pa.concat_tables([rows.cast(ROW.schema), ROW]))
    assert protocol(table)["minWriterVersion"] == 2


def test_other_features_and_deleted_rows_stay(shoal):
    shoal.sql(CLUSTERED.format(", delta.enableDeletionVectors = true, delta.enableRowTracking = true"))
    shoal.sql("DELETE FROM t WHERE id < 10")
    table = shoal.path("t")
    features, row_ids = set(protocol(table)["writerFeatures"]), {add["baseRowId"] for add in live_files(table)}
    (notice,) = shoal.sql(DROP).notices
    assert "rowTracking" in notice
    assert set(protocol(table)["writerFeatures"]) == features - {"clustering"}
    assert {add["baseRowId"] for add in live_files(table)} == row_ids
    assert len(read_deltalake(table)) == 4990
    shoal.fails("ALTER TABLE t DROP FEATURE domainMetadata", "rowTracking")
    shoal.fails("ALTER TABLE t DROP FEATURE 'deletionVectors'", "can't drop the feature deletionVectors")
    shoal.fails(DROP, "doesn't have the feature clustering")
    shoal.fails(f"{DROP} TRUNCATE HISTORY", "leave that out")


@pytest.mark.parametrize("properties", ["delta.enableChangeDataFeed = true", "delta.columnMapping.mode = 'name'"])
def test_dropping_gives_back_the_protocol_from_before_cluster_by(shoal, properties):
    shoal.sql(f"CREATE TABLE t TBLPROPERTIES ({properties}) AS SELECT id FROM range(3)")
    before = protocol(shoal.path("t"))
    shoal.sql(f"ALTER TABLE t CLUSTER BY (id); OPTIMIZE t; {DROP}")
    assert protocol(shoal.path("t")) == before
    assert shoal.row("DESCRIBE DETAIL t")["clusteringColumns"] == ["id"]


def test_a_domain_of_another_writer_keeps_its_feature(shoal):
    shoal.sql("CREATE TABLE t (id INT) CLUSTER BY (id); ALTER TABLE t CLUSTER BY NONE")
    append_commit(shoal.path("t"), {"domainMetadata": {"domain": "theirs", "configuration": "{}", "removed": False}})
    shoal.sql(DROP)
    assert protocol(shoal.path("t"))["writerFeatures"] == ["appendOnly", "domainMetadata", "invariants"]
    assert metadata(shoal.path("t"))["configuration"] == {}
    shoal.fails("ALTER TABLE t DROP FEATURE domainMetadata", "theirs")


@pytest.mark.parametrize("rival", ["DELETE FROM t WHERE id = 1", "OPTIMIZE t"])
def test_dropping_takes_account_of_writers_that_commit_first(shoal, rival):
    shoal.sql(f"{CLUSTERED.format('')}; INSERT INTO t VALUES (5000, 0); INSERT INTO t VALUES (5001, 0)")
    drop = Paused(shoal.folder, DROP)
    shoal.sql(rival)
    drop.step()
    drop.step()
    rows = shoal.arrow("INSERT INTO t VALUES (5002, 0); SELECT * FROM t")
    assert (drop.has_ended, drop.finish().error, drop.was_rerun) == (False, "", True)
    table = shoal.path("t")
    assert protocol(table)["minWriterVersion"] == 2
    assert not any("clusteringProvider" in add for add in live_files(table))
    assert len(rows) == 5003 - rival.startswith("DELETE")
    assert_table_holds(table, rows)


def test_restore_of_a_partitioned_version_drops_clustering(shoal):
    shoal.sql("""CREATE TABLE t PARTITIONED BY (b) AS SELECT id, id % 2 AS b FROM range(6);
        ALTER TABLE t REPLACE PARTITIONED BY WITH CLUSTER BY (id); RESTORE t TO VERSION AS OF 0""")
    table = shoal.path("t")
    assert metadata(table)["partitionColumns"] == ["b"]
    write_deltalake(table, ROW, mode="append")
    assert_table_holds(table, pa.table({"id": [*range(6), -1], "b": [0, 1] * 3 + [-1]}))


def test_a_dry_run_of_restore_tells_of_partitions_and_keys(shoal):
    run = shoal.sql("""CREATE TABLE t (id INT, b INT) PARTITIONED BY (b);
        ALTER TABLE t REPLACE PARTITIONED BY WITH CLUSTER BY (id); RESTORE t TO VERSION AS OF 0 DRY RUN""")
    assert run.notices[-1].startswith('that version has partition columns ["b"] and clustering keys [], while')


def test_adding_old_files_again_counts_as_no_write(shoal):
    amplification = "SELECT writeAmplification FROM (DESCRIBE HEALTH t)"
    before = shoal.value(f"{CLUSTERED.format('')}; {amplification}")
    assert shoal.value(f"{DROP}; {amplification}") == before
    assert shoal.value(f"RESTORE t TO VERSION AS OF 0; {amplification}") == before


def test_asking_for_the_feature_by_its_property_keeps_the_keys(shoal):
    shoal.sql(
        f"{CLUSTERED.format('')}; {DROP}; ALTER TABLE t SET TBLPROPERTIES (delta.feature.clustering = 'supported')"
    )
    assert shoal.row("DESCRIBE DETAIL t")["clusteringColumns"] == ["id", "b"]
    assert "shoal.clustering.columns" not in metadata(shoal.path("t"))["configuration"]


def test_a_partitioned_table_cannot_ask_for_the_feature_by_its_property(shoal):
    create, feature = (
        "CREATE TABLE t (id INT, b INT) PARTITIONED BY (b)",
        "TBLPROPERTIES (delta.feature.clustering = 'supported')",
    )
    shoal.fails(f"{create} {feature}", "--cluster-by")
    shoal.fails(f"{create}; ALTER TABLE t SET {feature}", "--cluster-by")
    assert protocol(shoal.path("t"))["minWriterVersion"] == 2


def test_a_dry_run_of_restore_tells_what_the_real_one_does(shoal):
    shoal.sql(f"{CLUSTERED.format('')}; {DROP}; ALTER TABLE t ADD COLUMN c INT; DELETE FROM t WHERE id < 9")
    version = latest_version(shoal.path("t"))
    dry = shoal.sql("RESTORE TABLE t TO VERSION AS OF 0 DRY RUN")
    assert latest_version(shoal.path("t")) == version
    assert "columns differ" in dry.notices[0]
    real = shoal.sql("RESTORE TABLE t TO VERSION AS OF 0")
    assert dry.rows == real.rows
    assert real.rows[0]["num_restored_files"] > 0
    assert dry.notices[1:] == [f"if it is restored, {real.notices[0]}"]
    shoal.sql("SET spark.databricks.delta.retentionDurationCheck.enabled = false; VACUUM t RETAIN 0 HOURS")
    shoal.fails("RESTORE t VERSION AS OF 1 DRY RUN", "VACUUM")


@pytest.mark.parametrize(
    ("statement", "told"),
    [
        ("CREATE TABLE n CLUSTER BY (id) AS SELECT * FROM t", "delta-rs and Polars can't write to it"),
        ("CREATE TABLE n (id BIGINT GENERATED ALWAYS AS IDENTITY)", "can't write to it, because of identityColumns"),
        ("CREATE OR REPLACE TABLE t (id INT DEFAULT 1)", "because of allowColumnDefaults"),
        ("CREATE TABLE n SHALLOW CLONE t TBLPROPERTIES (delta.enableRowTracking = true)", "because of rowTracking"),
        ("CREATE TABLE n LIKE t TBLPROPERTIES (delta.enableTypeWidening = true)", "delta-rs and Polars can't read"),
        ("ALTER TABLE t SET TBLPROPERTIES (delta.columnMapping.mode = 'name')", "Polars can't read it"),
        ("ALTER TABLE t SET TBLPROPERTIES (delta.enableDeletionVectors = true)", "can no longer read"),
        ("ALTER TABLE t ADD CONSTRAINT c CHECK (id >= 0)", "DuckDB can't write"),
        ("INSERT INTO t WITH (mergeSchema = true) SELECT 1 AS id, TIMESTAMP_NTZ '2024-01-01' AS at", "Direct Lake"),
    ],
)
def test_the_statement_that_shuts_an_engine_out_says_so_once(shoal, statement, told):
    assert shoal.sql("CREATE TABLE t AS SELECT id FROM range(3)").notices == []
    assert sum(told in notice for notice in shoal.sql(statement).notices) == 1
    changed = "n" if shoal.path("n").exists() else "t"
    assert shoal.sql(f"ALTER TABLE {changed} SET TBLPROPERTIES (team = 'a')").notices == []
