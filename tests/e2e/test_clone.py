"""CREATE TABLE ... SHALLOW CLONE."""

import json
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable

from harness import (
    actions,
    assert_same_rows,
    assert_table_holds,
    commit_info,
    delta,
    file_path,
    latest_version,
    live_files,
    metadata,
    protocol,
    read_deltalake,
)
from harness.bucket import Bucket
from harness.log import columns, set_foreign

ROWS = "SELECT id, element_at(array('a b', '5%20+é', 'x/y=:?#'), int(id % 3) + 1) AS p FROM range({}, {})"
FORGETFUL = "delta.deletedFileRetentionDuration = 'interval 0 seconds'"
VECTORS = "delta.enableDeletionVectors = true"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def ids(shoal, table):
    return [row["id"] for row in shoal.rows(f"SELECT id FROM {table} ORDER BY id")]


def test_a_clone_lists_its_sources_files_whatever_their_names(shoal):
    source = shoal.folder / "a b%41+é#?" / "t"
    shoal.sql(f"CREATE TABLE {delta(source)} PARTITIONED BY (p) TBLPROPERTIES (team = 'a') AS {ROWS.format(0, 30)}")
    run = shoal.sql(f"CREATE TABLE c SHALLOW CLONE {delta(source)} TBLPROPERTIES (team = 'b', more = 1)")
    clone, size = shoal.path("c"), sum(add["size"] for add in live_files(source))
    assert [list(row.values()) for row in run.rows] == [[size, 3, 0, 0, 0, 0]]
    assert "VACUUM" in run.notices[-1]
    assert [path.name for path in clone.iterdir()] == ["_delta_log"]
    assert {unquote(add["path"]) for add in live_files(clone)} == {
        f"file:{file_path(source, add)}" for add in live_files(source)
    }
    assert_table_holds(clone, shoal.arrow(ROWS.format(0, 30)))
    assert metadata(clone)["configuration"] == {"team": "b", "more": "1"}
    assert metadata(clone)["id"] != metadata(source)["id"]
    assert (commit_info(clone)["operation"], commit_info(clone)["operationParameters"]["sourceVersion"]) == ("CLONE", 0)


@pytest.mark.parametrize("properties", [FORGETFUL, f"{FORGETFUL}, {VECTORS}, delta.enableChangeDataFeed = true"])
@pytest.mark.parametrize("layout", ["PARTITIONED BY (p)", "CLUSTER BY (id)"])
def test_nothing_that_is_done_to_a_clone_touches_its_source(shoal, layout, properties):
    shoal.sql(f"""CREATE TABLE t {layout} TBLPROPERTIES ({properties}, delta.checkpointInterval = 2,
            delta.logRetentionDuration = 'interval 1 hour') AS {ROWS.format(0, 30)};
        INSERT INTO t {ROWS.format(30, 60)}; DELETE FROM t WHERE id = 1; CREATE TABLE c SHALLOW CLONE t""")
    before = contents(shoal.path("t"))
    sweep = "VACUUM c LITE; VACUUM c; FSCK REPAIR TABLE c; CHECK TABLE c"
    for statement in [
        "DELETE FROM c WHERE id = 4",
        "UPDATE c SET id = 100 WHERE id = 40",
        "MERGE INTO c USING (SELECT 7 AS id) s ON c.id = s.id WHEN MATCHED THEN DELETE",
        "REORG TABLE c APPLY (PURGE)",
        "OPTIMIZE c",
    ]:
        shoal.sql(f"{statement}; {sweep}")
    assert sorted(read_deltalake(shoal.path("c"))["id"].to_pylist()) == sorted({*range(60), 100} - {1, 4, 7, 40})
    shoal.sql(f"RESTORE c TO VERSION AS OF 0; {sweep}")
    assert ids(shoal, "c") == ids(shoal, "t")
    shoal.sql(f"MAINTAIN '{shoal.path('c')}' VACUUM; TRUNCATE c; {sweep}")
    shoal.sql("CREATE OR REPLACE TABLE c SHALLOW CLONE t; DROP TABLE c")
    assert not shoal.path("c").exists()
    assert contents(shoal.path("t")) == before


def test_the_notice_is_true_of_polars_and_delta_rs(shoal):
    notice = shoal.sql("CREATE TABLE t AS SELECT id FROM range(3); CREATE TABLE c SHALLOW CLONE t").notices[-1]
    assert "Polars can't read such files, and delta-rs can't change them" in notice
    clone = str(shoal.path("c"))
    with pytest.raises(FileNotFoundError):
        pl.read_delta(clone)
    with pytest.raises(Exception, match="storage location"):
        DeltaTable(clone).delete("id = 1")
    shoal.sql("INSERT OVERWRITE c SELECT * FROM c")
    DeltaTable(clone).delete("id = 1")
    assert sorted(pl.read_delta(clone)["id"]) == [0, 2]


def test_a_clone_of_a_clone_reads_both_and_outlives_their_names(shoal):
    shoal.sql(f"""CREATE TABLE t LOCATION 'far/t' TBLPROPERTIES ({VECTORS}) AS SELECT id FROM range(10);
        DELETE FROM t WHERE id = 1; CREATE TABLE b SHALLOW CLONE t LOCATION 'far/b'; INSERT INTO b VALUES (10), (11);
        DELETE FROM b WHERE id = 11; CREATE TABLE c SHALLOW CLONE b; DROP TABLE t; DROP TABLE b""")
    expected = [0, *range(2, 11)]
    assert ids(shoal, "c") == sorted(read_deltalake(shoal.path("c"))["id"].to_pylist()) == expected
    assert {add["deletionVector"]["storageType"] for add in live_files(shoal.path("c"))} == {"p"}


@pytest.mark.parametrize("mode", ["name", "id"])
def test_a_clone_keeps_the_column_mapping(shoal, mode):
    shoal.sql(f"""CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES (delta.columnMapping.mode = '{mode}')
        AS SELECT id, named_struct('x', id) AS s, id % 2 AS p, 1 AS gone FROM range(4);
        ALTER TABLE t RENAME COLUMN s.x TO y; ALTER TABLE t DROP COLUMN gone; CREATE TABLE c SHALLOW CLONE t""")
    assert columns(shoal.path("c")) == columns(shoal.path("t"))
    assert_same_rows(read_deltalake(shoal.path("c")), shoal.arrow("SELECT * FROM t"))
    assert shoal.value("ALTER TABLE c ADD COLUMN gone INT; SELECT count(gone) FROM c") == 0
    shoal.fails("CREATE TABLE d SHALLOW CLONE t TBLPROPERTIES (delta.columnMapping.mode = 'none')", "columnMapping")


def test_a_clone_has_its_own_row_ids_timestamps_and_transactions(shoal):
    shoal.sql("""CREATE TABLE t (id BIGINT, n BIGINT GENERATED ALWAYS AS IDENTITY) CLUSTER BY (id)
            TBLPROPERTIES (delta.enableRowTracking = true);
        INSERT INTO t (id) SELECT id FROM range(5);
        ALTER TABLE t SET TBLPROPERTIES (delta.enableInCommitTimestamps = true);
        INSERT INTO t WITH (txnAppId = 'a', txnVersion = 1) (id) VALUES (5); OPTIMIZE t;
        CREATE TABLE c SHALLOW CLONE t""")
    source, clone = shoal.path("t"), shoal.path("c")
    assert protocol(clone) == protocol(source)
    assert [(add["baseRowId"], add["defaultRowCommitVersion"]) for add in live_files(clone)] == [(0, 0)]
    domains = {each["domain"]: json.loads(each["configuration"]) for each in actions(clone, "domainMetadata")}
    assert domains["delta.rowTracking"] == {"rowIdHighWaterMark": 5}
    assert domains["delta.clustering"]["clusteringColumns"] == [["id"]]
    ours, theirs = metadata(clone)["configuration"], metadata(source)["configuration"]
    assert all(ours[key] != theirs[key] for key in theirs if key.startswith("delta.rowTracking.materialized"))
    assert {key for key in theirs if key not in ours} == {
        "delta.inCommitTimestampEnablementVersion",
        "delta.inCommitTimestampEnablementTimestamp",
    }
    assert shoal.optimize("c")["numFilesRemoved"] == 0
    shoal.sql("INSERT INTO c WITH (txnAppId = 'a', txnVersion = 1) (id) VALUES (6)")
    assert shoal.value("SELECT count(DISTINCT n) FROM c") == 7


def test_a_clone_knows_which_files_its_source_had_loaded(shoal):
    (shoal.folder / "in").mkdir()
    load = "COPY INTO {} FROM 'in' FILEFORMAT = PARQUET"
    shoal.sql("SELECT 1L AS id", "-o", "in/1.parquet")
    shoal.sql(f"CREATE TABLE t (id BIGINT); {load.format('t')}")
    shoal.sql("SELECT 2L AS id", "-o", "in/2.parquet")
    for _ in range(2):
        shoal.sql(f"CREATE OR REPLACE TABLE c SHALLOW CLONE t; {load.format('c')}")
        assert ids(shoal, "c") == [1, 2]
    assert [len(actions(shoal.path("c"), "txn", version)) for version in (0, 2)] == [1, 1]


def test_replacing_with_a_clone_commits_the_difference(shoal):
    shoal.sql(f"""CREATE TABLE t TBLPROPERTIES ({VECTORS}) AS SELECT id FROM range(3); INSERT INTO t VALUES (3), (4);
        CREATE TABLE c SHALLOW CLONE t; INSERT INTO c VALUES (9); DELETE FROM c WHERE id = 3;
        INSERT INTO t VALUES (5)""")
    clone, identity = shoal.path("c"), metadata(shoal.path("c"))["id"]
    shoal.fails("CREATE TABLE c SHALLOW CLONE t", "already exists")
    shoal.sql("CREATE TABLE IF NOT EXISTS c SHALLOW CLONE t")
    assert shoal.row("CREATE OR REPLACE TABLE c SHALLOW CLONE t")["num_removed_files"] == 2
    assert (latest_version(clone), len(actions(clone, "add")), metadata(clone)["id"]) == (3, 2, identity)
    assert_table_holds(clone, pa.table({"id": range(6)}))
    assert ids(shoal, "c VERSION AS OF 2") == [0, 1, 2, 4, 9]


def test_an_earlier_version_is_cloned_while_its_files_are_there(shoal):
    shoal.sql(f"""CREATE TABLE t TBLPROPERTIES ({FORGETFUL}) AS SELECT id FROM range(3); INSERT OVERWRITE t VALUES (7);
        CREATE TABLE c SHALLOW CLONE t VERSION AS OF 0; CREATE TABLE own SHALLOW CLONE c;
        INSERT OVERWRITE own SELECT * FROM own""")
    stamp = shoal.rows("DESCRIBE HISTORY t")[0]["timestamp"]
    assert shoal.value(f"CREATE TABLE d SHALLOW CLONE t TIMESTAMP AS OF '{stamp}'; SELECT id FROM d") == 7
    assert ids(shoal, "c") == [0, 1, 2]
    shoal.sql("VACUUM t")
    shoal.fails("CREATE TABLE e SHALLOW CLONE t VERSION AS OF 0", "VACUUM")
    assert not shoal.path("e").exists()
    shoal.fails("SELECT * FROM c", "shallow clone", "vacuumed")
    assert ids(shoal, "own") == [0, 1, 2]


@pytest.mark.parametrize(
    ("statement", "word"),
    [
        ("CREATE OR REPLACE TABLE t SHALLOW CLONE t VERSION AS OF 0", "RESTORE"),
        ("CREATE OR REPLACE TABLE delta.`link` SHALLOW CLONE t", "itself"),
        ("CREATE OR REPLACE TABLE t SHALLOW CLONE c", "VACUUM could delete"),
        ("CREATE OR REPLACE TABLE delta.`link` SHALLOW CLONE c", "VACUUM could delete"),
        ("CREATE TABLE delta.`warehouse/dbo/t/inner` SHALLOW CLONE t", "inside"),
        ("CREATE TABLE delta.`warehouse` SHALLOW CLONE t", "holds the table"),
        ("CREATE TABLE n SHALLOW CLONE c LOCATION 'warehouse/dbo/t'", "already"),
        ("CREATE OR REPLACE TABLE keyed SHALLOW CLONE t", "DROP FEATURE"),
        ("CREATE TABLE n SHALLOW CLONE t TBLPROPERTIES (delta.feature.icebergCompatV2 = 'supported')", "icebergCompat"),
        ("CREATE TABLE n SHALLOW CLONE t CLUSTER BY (id)", "laid out like its source"),
        ("CREATE TABLE n SHALLOW CLONE absent", "no table"),
        ("CREATE TABLE n DEEP CLONE t", "only SHALLOW CLONE"),
    ],
)
def test_a_clone_that_is_unsafe_is_refused(shoal, statement, word):
    shoal.sql(f"""CREATE TABLE t PARTITIONED BY (p) AS {ROWS.format(0, 3)}; CREATE TABLE c SHALLOW CLONE t;
        CREATE TABLE keyed (id INT) CLUSTER BY (id)""")
    (shoal.folder / "link").symlink_to(shoal.path("t"))
    before = contents(shoal.warehouse)
    shoal.fails(statement, word)
    assert contents(shoal.warehouse) == before


def test_a_source_with_an_unknown_writer_feature_is_refused(shoal):
    shoal.sql("CREATE TABLE t AS SELECT id FROM range(3)")
    set_foreign(shoal.path("t"), writer_features=["novel"])
    shoal.fails("CREATE TABLE c SHALLOW CLONE t", "novel")


def test_a_clone_in_a_bucket_leaves_its_sources_objects_alone(shoal):
    source, clone = "delta.`gs://bucket/a b%41/t`", "delta.`gs://bucket/a b%41/t2`"
    with Bucket() as bucket:
        shoal.conf |= {f"shoal.storage.{key}": value for key, value in bucket.options.items()}
        shoal.sql(f"""CREATE TABLE {source} PARTITIONED BY (p) TBLPROPERTIES ({FORGETFUL}, {VECTORS})
            AS {ROWS.format(0, 9)}; DELETE FROM {source} WHERE id = 1; CREATE TABLE near (a INT)""")
        before = dict(bucket.objects)
        shoal.sql(f"CREATE TABLE {clone} SHALLOW CLONE {source}; DELETE FROM {clone} WHERE id = 2")
        assert ids(shoal, clone) == [0, *range(3, 9)]
        shoal.sql(f"TRUNCATE {clone}; VACUUM {clone} LITE; VACUUM {clone}")
        assert before.items() <= bucket.objects.items()
        shoal.fails(f"CREATE TABLE c SHALLOW CLONE {source}", "both be on a disk")
        shoal.fails("CREATE TABLE delta.`gs://bucket/c` SHALLOW CLONE near", "both be on a disk")
