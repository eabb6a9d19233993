"""The settings and properties with which Spark and Fabric jobs shape their commits."""

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

from harness import assert_table_holds, commit_info, latest_version, live_files, metadata, write_fragments
from harness.layouts import points
from harness.log import edit_commit, file_path

NOTE = "spark.databricks.delta.commitInfo.userMetadata"
COMPACTS = {"spark.databricks.delta.autoCompact.enabled": True, "spark.databricks.delta.autoCompact.minNumFiles": 2}


def commits(table, first=0):
    return [commit_info(table, version) for version in range(first, latest_version(table) + 1)]


def test_the_note_is_in_every_kind_of_commit(shoal, tmp_path):
    note = 'job "7"\né\\'
    (tmp_path / "in").mkdir()
    pq.write_table(pa.table({"id": [70], "n": [1]}), tmp_path / "in/a.parquet")
    foreign = write_fragments(tmp_path / "lake/foreign", points(100), 3)
    edit_commit(foreign, 0, "add", lambda add: add.pop("stats"))
    shoal.conf[NOTE] = note
    shoal.sql("""CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true) AS SELECT id, id AS n FROM range(9);
        INSERT INTO t VALUES (20, 1); UPDATE t SET n = 2 WHERE id = 1; DELETE FROM t WHERE id = 2;
        MERGE INTO t USING (SELECT 3L AS id) s ON t.id = s.id WHEN MATCHED THEN DELETE; REORG TABLE t APPLY (PURGE);
        COPY INTO t FROM 'in' FILEFORMAT = PARQUET; ALTER TABLE t ADD COLUMN c INT;
        ALTER TABLE t ADD CONSTRAINT positive CHECK (id >= 0); ALTER TABLE t CLUSTER BY (id); OPTIMIZE t;
        ALTER TABLE t DROP FEATURE clustering; RESTORE t VERSION AS OF 1; VACUUM t; CREATE TABLE c SHALLOW CLONE t;
        TRUNCATE TABLE c; CONVERT TO DELTA parquet.`in`;
        CREATE TABLE p PARTITIONED BY (n) AS SELECT * FROM t; ALTER TABLE p REPLACE PARTITIONED BY WITH CLUSTER BY (n);
        CREATE OR REPLACE TABLE p (id INT); INSERT OVERWRITE p VALUES (1);
        ANALYZE TABLE 'lake/foreign' COMPUTE DELTA STATISTICS; MAINTAIN 'lake' VACUUM""")
    shoal.sql("INSERT INTO p VALUES (2)", conf=COMPACTS)
    assert commit_info(shoal.path("p"))["operation"] == "OPTIMIZE"
    file_path(shoal.path("p"), live_files(shoal.path("p"))[0]).unlink()
    shoal.sql("FSCK REPAIR TABLE p")
    made = [info for table in (*map(shoal.path, "tcp"), tmp_path / "in") for info in commits(table)]
    made += commits(foreign, 3)
    assert {info.get("userMetadata") for info in made} == {note}
    assert {"COMPUTE STATS", "VACUUM END", "FSCK", "CONVERT", "CLONE", "REORG"} < {info["operation"] for info in made}
    assert next(iter(DeltaTable(foreign).history(1)))["userMetadata"] == note


def test_the_note_follows_the_session_and_yields_to_the_writer_option(shoal):
    rows = shoal.rows(f"""CREATE TABLE t (id INT); SET {NOTE} = first; INSERT INTO t VALUES (1); SELECT * FROM t;
        SET {NOTE} = second; DELETE FROM t; INSERT INTO t WITH (userMetadata = 'own') VALUES (2); RESET {NOTE};
        INSERT INTO t VALUES (3); DESCRIBE HISTORY t""")
    assert [row["userMetadata"] for row in rows] == [None, "own", "second", "first", None]


def test_auto_compaction_can_wait_for_a_checkpoint(shoal):
    shoal.conf |= COMPACTS | {"spark.microsoft.delta.autoCompact.onCheckpointOnly.enabled": True}
    shoal.sql("CREATE TABLE t (id BIGINT, p BIGINT) PARTITIONED BY (p) TBLPROPERTIES (delta.checkpointInterval = 4)")
    rows = pa.table({"id": range(7), "p": [0, 0, 0, 1, 1, 1, 2]})
    shoal.sql(";".join(f"INSERT INTO t VALUES ({row['id']}, {row['p']})" for row in rows.to_pylist()))
    made = commits(shoal.path("t"))
    assert [version for version, info in enumerate(made) if info["operation"] == "OPTIMIZE"] == [5, 9]
    assert len(live_files(shoal.path("t"))) == 3
    assert_table_holds(shoal.path("t"), rows)


def test_fabrics_extended_statistics_properties_are_kept(shoal):
    shoal.sql("""CREATE TABLE t (id INT) TBLPROPERTIES ('delta.stats.extended.collect' = true);
        ALTER TABLE t SET TBLPROPERTIES ('delta.stats.extended.INJECT' = 'False'); INSERT INTO t VALUES (1)""")
    assert metadata(shoal.path("t"))["configuration"] == {
        "delta.stats.extended.collect": "true",
        "delta.stats.extended.inject": "false",
    }
    shoal.fails("ALTER TABLE t SET TBLPROPERTIES (delta.stats.extended.collect = 'often')", "true or false")
