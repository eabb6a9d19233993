"""Checksums, what CHECK TABLE finds in the log, what VACUUM then refuses, and FSCK REPAIR TABLE."""

import json
import os

import pyarrow as pa
import pytest

from harness import assert_table_holds, commit_info, data_files, file_path, latest_version, live_files, protocol
from harness.log import actions, append_commit, commit_path, metadata

GONE_AT_ONCE = "delta.deletedFileRetentionDuration = 'interval 0 seconds'"
GO_ON = {"shoal.log.refuseDamaged": False}


def ids(*values):
    return pa.table({"id": pa.array(values, pa.int64())})


def make(shoal, count, properties=GONE_AT_ONCE):
    """Version n adds a file with the row n."""
    inserts = "".join(f"; INSERT INTO t VALUES ({number})" for number in range(1, count))
    shoal.sql(f"CREATE TABLE t TBLPROPERTIES ({properties}) AS SELECT 0L AS id{inserts}")
    return shoal.path("t")


def checksum_path(table, version):
    return commit_path(table, version).with_suffix(".crc")


def test_each_commit_has_a_checksum_of_the_table_that_it_leaves(shoal):
    shoal.sql("""CREATE TABLE t CLUSTER BY (id) TBLPROPERTIES (delta.enableDeletionVectors = true)
        AS SELECT id FROM range(9); INSERT INTO t VALUES (9), (10); DELETE FROM t WHERE id % 4 = 1;
        ALTER TABLE t SET TBLPROPERTIES (delta.enableInCommitTimestamps = true); OPTIMIZE t;
        RESTORE t VERSION AS OF 2""")
    table = shoal.path("t")
    for version in range(6):
        stated, files = json.loads(checksum_path(table, version).read_text()), live_files(table, version)
        vectors = [add["deletionVector"]["cardinality"] for add in files if "deletionVector" in add]
        assert (stated["numFiles"], stated["tableSizeBytes"]) == (len(files), sum(add["size"] for add in files))
        assert (stated["numDeletionVectorsOpt"], stated["numDeletedRecordsOpt"]) == (len(vectors), sum(vectors))
        assert (stated["metadata"], stated["protocol"]) == (metadata(table, version), protocol(table, version))
        assert stated.get("inCommitTimestampOpt") == commit_info(table, version).get("inCommitTimestamp")
        assert [domain["domain"] for domain in stated["domainMetadata"]] == ["delta.clustering"]
    assert shoal.row("CHECK TABLE t")["problems"] == []
    shoal.sql("INSERT INTO t VALUES (0)", conf={"spark.databricks.delta.writeChecksumFile.enabled": False})
    assert not checksum_path(table, 6).exists()


DAMAGES = {
    "empty": (lambda path: path.write_text(""), "version 3 is empty"),
    "blank": (lambda path: path.write_text("\n"), "version 3 is empty"),
    "zeroed": (lambda path: path.write_bytes(bytes(path.stat().st_size)), f"{3:020}.json"),
    "torn": (lambda path: path.write_bytes(path.read_bytes()[:-20]), f"{3:020}.json"),
    "cut between lines": (lambda path: path.write_text(path.read_text().splitlines()[0]), "version 3 had 4 files"),
    "missing": (lambda path: path.unlink(), "version 3 is missing"),
}


@pytest.mark.parametrize("count", [4, 6, 13], ids=["last", "before others", "before a checkpoint"])
@pytest.mark.parametrize("name", DAMAGES)
def test_a_damaged_commit_fails_the_check_and_stops_vacuum(shoal, name, count):
    table, (damage, said) = make(shoal, count), DAMAGES[name]
    damage(commit_path(table, 3))
    files = data_files(table)
    for statement in ("CHECK TABLE t", "VACUUM t", "VACUUM t LITE", "VACUUM t DRY RUN"):
        shoal.fails(statement, said)
    (row,) = shoal.run("maintain", table, "--vacuum", "--budget", "0", "--format", "json", code=1).rows
    assert said in row["error"]
    assert data_files(table) == files


def test_a_later_writer_does_not_hide_a_commit_that_was_cut_short(shoal):
    table = make(shoal, 5)
    DAMAGES["cut between lines"][0](commit_path(table, 3))
    shoal.sql("; ".join(["INSERT INTO t VALUES (9)"] * 8))
    shoal.fails("VACUUM t", "version 3 had 4 files")


def test_the_rows_of_a_damaged_commit_can_be_given_up(shoal):
    table = make(shoal, 5)
    lost = file_path(table, actions(table, "add", 3)[0])
    commit_path(table, 3).write_text("")
    assert "is empty" in shoal.sql("SELECT * FROM t").notices[0]
    (row,) = shoal.run("check", "t", "--format", "json", conf=GO_ON, code=1).rows
    assert [problem["path"] for problem in row["problems"]] == [f"_delta_log/{3:020}.{end}" for end in ("json", "crc")]
    shoal.sql("VACUUM t", conf=GO_ON)
    assert not lost.exists()
    assert sorted(row["id"] for row in shoal.rows("SELECT id FROM t")) == [0, 1, 2, 4]


def test_no_commit_takes_the_place_of_one_that_is_lost(shoal):
    table = make(shoal, 3)
    commit_path(table, 2).unlink()
    files = data_files(table)
    shoal.fails("INSERT INTO t VALUES (7)", "version 2 is missing", f"delete {2:020}.crc too")
    assert data_files(table) == files
    checksum_path(table, 2).unlink()
    shoal.sql("INSERT INTO t VALUES (7); CHECK TABLE t")
    assert_table_holds(table, ids(0, 1, 7))


def test_the_log_does_not_expire_past_an_empty_commit(shoal):
    table = make(shoal, 12)
    commit_path(table, 3).write_text("")
    for path in (table / "_delta_log").iterdir():
        os.utime(path, (1e9, 1e9))
    run = shoal.sql("; ".join(["INSERT INTO t VALUES (0)"] * 9))
    assert any("expiring it would hide" in notice for notice in run.notices)
    assert commit_path(table, 3).exists()


def test_an_expired_log_and_files_added_again_are_no_damage(shoal):
    table = make(shoal, 12)
    for version in range(7):
        commit_path(table, version).unlink()
    append_commit(table, {"add": live_files(table)[0] | {"dataChange": False}})
    shoal.sql("INSERT INTO t VALUES (12); VACUUM t")
    assert shoal.row("CHECK TABLE t")["problems"] == []
    assert_table_holds(table, ids(*range(13)))


@pytest.mark.parametrize("name", [f"{10:020}.checkpoint.parquet", f"{4:020}.crc"])
def test_a_damaged_file_that_no_row_depends_on_is_listed_and_stops_nothing(shoal, name):
    table = make(shoal, 12)
    (table / "_delta_log" / name).write_text("nonsense")
    (row,) = shoal.run("check", "t", "--format", "json", code=1).rows
    assert ([problem["path"] for problem in row["problems"]], row["numRows"]) == ([f"_delta_log/{name}"], 12)
    shoal.sql("VACUUM t")


def test_repair_takes_out_only_the_lost_files_and_can_be_undone(shoal, tmp_path):
    table = make(shoal, 4)
    (add,) = actions(table, "add", 2)
    assert (shoal.rows("FSCK REPAIR TABLE t"), latest_version(table)) == ([], 3)
    file_path(table, add).rename(tmp_path / "away")
    shoal.fails("SELECT * FROM t", "FSCK REPAIR TABLE")
    found = shoal.row("FSCK REPAIR TABLE t DRY RUN")
    assert (found["dataFilePath"], found["dataFileMissing"], found["numRecords"]) == (add["path"], True, 1)
    assert latest_version(table) == 3
    assert shoal.row("FSCK REPAIR TABLE t") == found
    assert commit_info(table)["operation"] == "FSCK"
    assert_table_holds(table, ids(0, 1, 3))
    (tmp_path / "away").rename(file_path(table, add))
    shoal.sql("RESTORE t VERSION AS OF 3")
    assert_table_holds(table, ids(0, 1, 2, 3))


def test_repair_does_not_guess_what_a_lost_deletion_vector_hid(shoal):
    shoal.sql("""CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true) AS SELECT id FROM range(9);
        DELETE FROM t WHERE id = 5""")
    table = shoal.path("t")
    next(table.glob("*.bin")).unlink()
    found = shoal.row("FSCK REPAIR TABLE t DRY RUN")
    assert (found["dataFileMissing"], found["deletionVectorFileMissing"]) == (False, True)
    shoal.fails("FSCK REPAIR TABLE t", "deletion vector", "nothing was changed")
    assert latest_version(table) == 1
    next(table.glob("*.parquet")).unlink()
    assert shoal.row("FSCK REPAIR TABLE t")["numRecords"] == 8
    assert live_files(table) == []
