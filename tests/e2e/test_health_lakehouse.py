"""The health of every table under a folder. tests/install/test_page.py has the page in a browser."""

import json
import os
import re

import pytest

from harness import delta, latest_version, live_files, write_fragments
from harness.bucket import Bucket
from harness.layouts import points
from harness.log import append_commit, commit_path, edit_commit


@pytest.fixture
def lake(shoal, tmp_path):
    lake = tmp_path / "lake"
    for name, file_count in (("a_fine", 1), ("b_few", 2), ("deep/c`many", 5), ("d_lost", 1), ("e_torn", 2)):
        write_fragments(lake / name, points(50), file_count)
    next((lake / "d_lost").glob("*.parquet")).unlink()
    commit_path(lake / "e_torn", 1).write_text("{torn")
    return lake


def page_data(html):
    return json.loads(re.search('id="data">(.*)</script>', html)[1])


def test_tables_are_ranked_by_need_and_a_broken_one_ends_nothing(shoal, lake, tmp_path):
    before = set(lake.rglob("*"))
    run = shoal.run("health", "lake", "--format", "json", "--html", "page.html", code=1)
    names = ["e_torn", "d_lost", "deep/c`many", "b_few", "a_fine"]
    assert [row["path"] for row in run.rows] == [str(lake / name) for name in names]
    assert [row["gainBytes"] for row in run.rows] == [None, 0, 4 * 4 << 20, 4 << 20, 0]
    assert {name for name, value in run.rows[0].items() if value is not None} - {"errorClass"} == {"path", "error"}
    assert f"{1:020}.json" in run.rows[0]["error"]
    for row in run.rows[1:]:
        alone = shoal.row(f"DESCRIBE HEALTH {delta(row['path'])}")
        assert row == alone | {"path": row["path"], "gainBytes": row["gainBytes"], "errorClass": None, "error": None}
    assert [table["name"] for table in page_data((tmp_path / "page.html").read_text())["tables"]] == names
    assert set(lake.rglob("*")) == before
    assert shoal.row(run.rows[2]["findings"][0]["fix"])["metrics"]["numFilesRemoved"] == 5


def test_patterns_and_sql_choose_among_the_tables(shoal, lake):
    rows = shoal.run("health", lake, "--include", "?_f*", "--exclude", "a_*", "--format", "json").rows
    assert [row["path"] for row in rows] == [str(lake / "b_few")]
    assert shoal.value("SELECT sum(numFiles) FROM (DESCRIBE HEALTH UNDER 'lake' EXCLUDE 'deep', 'b_few')") == 2
    assert "one table" in shoal.run("health", lake, "--html", "page.html", "--beside", "1", code=2).stderr


def test_a_tables_name_wins_over_a_folder_and_a_typo_keeps_its_error(shoal, lake):
    shoal.sql("CREATE TABLE lake (id INT); CREATE TABLE under (id INT); DESCRIBE HEALTH under")
    assert "path" not in shoal.run("health", "lake", "--format", "json").rows[0]
    assert len(shoal.run("health", "./lake", "--format", "json", code=1).rows) == 5
    assert "TABLE_OR_VIEW_NOT_FOUND" in shoal.run("health", "absent", code=1).stderr
    assert "DELTA_MISSING_DELTA_TABLE" in shoal.run("health", "./absent", code=1).stderr


def test_the_tables_of_a_bucket(shoal):
    with Bucket() as bucket:
        shoal.conf |= {f"shoal.storage.{key}": value for key, value in bucket.options.items()}
        tables = [delta(f"gs://bucket/lake/t{number:02}") for number in range(20)]
        shoal.sql(";".join(f"CREATE TABLE {table} AS SELECT 1 AS id" for table in tables))
        shoal.sql(f"INSERT INTO {tables[9]} VALUES (2)")
        rows = shoal.run("health", "gs://bucket/lake", "--format", "json").rows
    assert [(row["path"][-3:], row["numRows"]) for row in rows[:3]] == [("t09", 2), ("t00", 1), ("t01", 1)]
    assert len(rows) == 20


def test_a_folder_whose_name_is_not_utf8_spoils_no_page(shoal, tmp_path):
    shoal.sql("CREATE TABLE delta.`lake/t` AS SELECT 1 AS id")
    os.rename(tmp_path / "lake/t", bytes(tmp_path) + b"/lake/caf\xe9")
    (table,) = page_data(shoal.value("DESCRIBE HEALTH UNDER 'lake' AS HTML"))["tables"]
    assert table["name"] == "caf\ufffd"


def history(shoal):
    (table,) = page_data(shoal.value("DESCRIBE HEALTH t AS HTML"))["tables"]
    return [(version, file_count, size_bytes) for version, _, _, file_count, size_bytes in table["history"]]


def logged(table, first):
    versions = [(version, live_files(table, version)) for version in range(first, latest_version(table) + 1)]
    return [(version, len(files), sum(add["size"] for add in files)) for version, files in versions]


def test_the_history_has_the_files_and_size_of_each_version(shoal):
    table = write_fragments(shoal.path("t"), points(300), 3)
    edit_commit(table, 1, "add", lambda add: add.pop("stats"))
    shoal.sql("""ANALYZE TABLE t COMPUTE DELTA STATISTICS; ALTER TABLE t SET TBLPROPERTIES
        (delta.enableDeletionVectors = true); DELETE FROM t WHERE a < 500; OPTIMIZE t; RESTORE t VERSION AS OF 5;
        VACUUM t; INSERT OVERWRITE t SELECT * FROM t LIMIT 5; INSERT INTO t SELECT * FROM t""")
    assert history(shoal) == logged(table, 0)
    append_commit(table, {"remove": {"path": live_files(table)[0]["path"], "dataChange": True}})
    unsized = latest_version(table)
    shoal.sql("INSERT INTO t SELECT * FROM t")
    assert history(shoal) == logged(table, unsized)
