"""COPY INTO loads each file exactly once."""

import datetime as dt
import os
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import actions, assert_table_holds, commit_info, latest_version, protocol, read_deltalake
from harness.bucket import Bucket

COPY = "COPY INTO t FROM 'in' FILEFORMAT = CSV"
FORGETFUL = """delta.logRetentionDuration = 'interval 0 seconds', delta.deletedFileRetentionDuration =
    'interval 0 seconds', delta.setTransactionRetentionDuration = 'interval 0 seconds'"""


@pytest.fixture
def land(shoal):
    def land(name, text):
        path = shoal.folder / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if isinstance(text, str) else f"id\n{text}\n")
        return path

    shoal.sql("CREATE TABLE t (id BIGINT)")
    (shoal.folder / "in").mkdir()
    return land


def ids(shoal):
    return sorted(read_deltalake(shoal.path("t"))["id"].to_pylist())


def loaded(shoal, statement=COPY):
    return shoal.row(statement)["num_loaded_files"]


def test_only_new_files_are_loaded(shoal, land):
    before = protocol(shoal.path("t"))
    assert loaded(shoal) == 0
    first = land("a b", "id\n1\n2\n")
    assert loaded(shoal) == 1
    (record,) = actions(shoal.path("t"), "txn", 1)
    assert record == {
        "appId": f"shoal.copyInto:file:{shoal.folder}/in/a%20b",
        "version": int(first.stat().st_mtime) << 31 | 7,
        "lastUpdated": 253402300799999,
    }
    land("deeper/a b", 3)
    land("no rows", "id\n")
    assert list(shoal.row(COPY).values()) == [1, 1, 0, 2, 1, 0]
    assert loaded(shoal) == 0
    assert (ids(shoal), latest_version(shoal.path("t")), protocol(shoal.path("t"))) == ([1, 2, 3], 2, before)
    assert commit_info(shoal.path("t"))["operation"] == "COPY INTO"


def test_every_spelling_of_a_path_is_one_file(shoal, land):
    land("a.csv", 1)
    (shoal.folder / "in" / "latest.csv").symlink_to("a.csv")
    (shoal.folder / "link").symlink_to("in")
    assert loaded(shoal) == 1
    for spelling in ["./in/", "in/../in//a.csv", f"file://{shoal.folder}/in", "link", "i?/*.csv"]:
        row = shoal.row(COPY.replace("'in'", f"'{spelling}'"))
        assert (row["num_loaded_files"], row["num_skipped_files"]) == (0, 1)


@pytest.mark.parametrize("checkpointer", ["shoal", "deltalake"])
def test_the_record_outlasts_maintenance_and_the_log(shoal, land, checkpointer):
    table = shoal.path("t")
    shoal.sql(f"ALTER TABLE t SET TBLPROPERTIES ({FORGETFUL})")
    for number in range(2):
        land(str(number), number)
        shoal.sql(COPY)
    write_deltalake(table, pa.table({"id": [2]}), mode="append")
    shoal.sql("OPTIMIZE t; VACUUM t; DELETE FROM t WHERE id = 0")
    if checkpointer == "shoal":
        shoal.sql("ALTER TABLE t SET TBLPROPERTIES (delta.checkpointInterval = 1)")
        for commit in (table / "_delta_log").iterdir():
            os.utime(commit, (0, 0))
        shoal.sql("ALTER TABLE t SET TBLPROPERTIES (touched = 'yes')")
    else:
        DeltaTable(table).create_checkpoint()
        DeltaTable(table).cleanup_metadata()
    assert not (table / "_delta_log" / f"{3:020}.json").exists()
    assert (loaded(shoal), ids(shoal)) == (0, [1, 2])


def test_the_record_follows_the_rows_through_restore_replace_and_clone(shoal, land):
    for number in range(2):
        land(str(number), number)
        shoal.sql(COPY)
    for statement, count in [
        ("RESTORE t TO VERSION AS OF 1", 1),
        ("RESTORE t TO VERSION AS OF 0; RESTORE t TO VERSION AS OF 2", 0),
        ("CREATE OR REPLACE TABLE t (id BIGINT)", 2),
        ("CREATE OR REPLACE TABLE t AS SELECT * FROM t", 0),
    ]:
        shoal.sql(statement)
        assert (loaded(shoal), ids(shoal)) == (count, [0, 1]), statement
    assert loaded(shoal, f"CREATE TABLE c SHALLOW CLONE t; {COPY.replace('INTO t', 'INTO c')}") == 0
    assert loaded(shoal, f"TRUNCATE t; {COPY}") == 0


def test_a_changed_file_is_reported_and_loaded_only_by_force(shoal, land):
    os.utime(land("a", 1), (0, 0))
    land("b", 2)
    shoal.sql(COPY)
    land("a", 3)
    run = shoal.sql(COPY)
    assert (run.rows[0]["num_changed_files"], ids(shoal)) == (1, [1, 2])
    assert f"such as {shoal.folder}/in/a." in run.notices[0]
    shoal.sql(f"{COPY} FILES = ('a', './a') COPY_OPTIONS ('force' = 'true')")
    assert (shoal.sql(COPY).notices, ids(shoal)) == ([], [1, 2, 3])


def test_unfinished_files_wait(shoal, land):
    names = [".a", "_b", "c.csv.tmp", "d.PART", "_temporary/e"]
    waiting = [land(name, number) for number, name in enumerate(names)]
    land("empty", "")
    assert "left 3 files" in shoal.sql(COPY).notices[0]
    for number, file in enumerate(waiting):
        file.rename(shoal.folder / "in" / str(number))
    land("empty", 5)
    assert (loaded(shoal), ids(shoal)) == (6, list(range(6)))


def test_a_failure_loads_no_file_and_rejects_are_counted(shoal, land):
    land("a", 1)
    land("b", "id\n2\nx\n")
    shoal.fails(COPY, "in/b, line 3")
    assert list(shoal.row(f"{COPY} FORMAT_OPTIONS (badRecordsPath = 'bad')").values()) == [2, 2, 1, 2, 0, 0]
    assert shoal.value("SELECT record FROM json.`bad`") == "x"


def test_a_pattern_keeps_the_columns_of_folders(shoal, land):
    shoal.sql("CREATE OR REPLACE TABLE t (shop STRING, id BIGINT) PARTITIONED BY (shop)")
    for shop in ("007", "008", "100"):
        pq.write_table(pa.table({"id": [int(shop)]}), land(f"shop={shop}/a.parquet", ""))
    copy = "COPY INTO t FROM 'in' FILEFORMAT = PARQUET"
    assert [loaded(shoal, f"{copy} {which}") for which in ["PATTERN = 'shop=00{7,8}/*.parquet'", ""]] == [2, 1]
    assert_table_holds(shoal.path("t"), pa.table({"shop": ["007", "008", "100"], "id": [7, 8, 100]}))


def test_a_select_reads_only_what_it_passes_on_as_the_tables_type(shoal, land):
    shoal.sql("CREATE OR REPLACE TABLE t (id STRING, day DATE, source STRING)")
    land("a", "day,id\n31 days,1.50\n0 days,2\n")
    shoal.sql("""COPY INTO t FROM (SELECT id, date_add(DATE '2025-01-01', int(left(day, 2))) AS day,
        _metadata.file_name AS source FROM 'in' WHERE id != '2') FILEFORMAT = CSV""")
    assert_table_holds(shoal.path("t"), pa.table({"id": ["1.50"], "day": [dt.date(2025, 2, 1)], "source": ["a"]}))


def test_rows_that_an_object_wraps_can_be_taken_out(shoal, land):
    land("a", '{"rows": [{"id": 1}, {"id": 2}]}')
    select = "SELECT r.id FROM 'in' LATERAL VIEW explode(rows) v AS r WHERE _metadata.file_name = 'a'"
    assert [loaded(shoal, f"COPY INTO t FROM ({select}) FILEFORMAT = JSON") for _ in range(2)] == [1, 0]
    assert ids(shoal) == [1, 2]


@pytest.mark.parametrize(("columns", "row"), [("", "01,2"), ("BY POSITION", "01,2"), ("(b, a)", "2,01")])
def test_files_without_a_header_are_paired_by_position(shoal, land, columns, row):
    shoal.sql("CREATE OR REPLACE TABLE t (twice INT GENERATED ALWAYS AS (b * 2), a STRING, b INT)")
    land("a", row)
    shoal.sql(f"COPY INTO t {columns} FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'false')")
    assert shoal.row("SELECT * FROM t") == {"twice": 4, "a": "01", "b": 2}


def test_a_select_by_position_reads_no_column_as_the_type_of_its_namesake(shoal, land):
    shoal.sql("CREATE OR REPLACE TABLE t (a STRING, b INT, c STRING)")
    land("a", "c,b,a\n1.50,x,2\n")
    shoal.sql("COPY INTO t BY POSITION FROM (SELECT b, a, c FROM 'in') FILEFORMAT = CSV")
    assert shoal.row("SELECT * FROM t") == {"a": "x", "b": 2, "c": "1.50"}


@pytest.mark.parametrize("source", ["in", "in/*", "in/other/*.parquet"])
def test_the_files_of_another_table_are_refused(shoal, land, source):
    for mode in ("append", "overwrite"):
        write_deltalake(shoal.folder / "in" / "other", pa.table({"id": [1]}), mode=mode)
    shoal.fails(f"COPY INTO t FROM '{source}' FILEFORMAT = PARQUET", "in/other is a Delta table")
    land("a.csv", 2)
    assert (loaded(shoal, f"{COPY} PATTERN = '*.csv'"), ids(shoal)) == (1, [2])


def test_merge_schema_adds_columns_and_fields(shoal, land):
    shoal.sql("CREATE OR REPLACE TABLE t (id INT, s ARRAY<STRUCT<a: INT>>, z STRUCT<a: INT>)")
    copy = "COPY INTO t FROM 'in' FILEFORMAT = JSON FORMAT_OPTIONS ('mergeSchema' = 'true')"
    land("none", "[]")
    assert loaded(shoal, copy) == 1
    land("a", '{"more": true, "id": 1, "z": null, "s": [{"b": "x", "a": 2}]}')
    shoal.fails(copy, "no column more", "COPY_OPTIONS")
    shoal.sql(f"{copy} COPY_OPTIONS ('mergeSchema' = 'true')")
    rows = read_deltalake(shoal.path("t")).to_pylist()
    assert rows == [{"id": 1, "s": [{"a": 2, "b": "x"}], "z": None, "more": True}]


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        (COPY.replace("'in'", "'missing'"), "PATH_NOT_FOUND"),
        (COPY.replace("'in'", "'warehouse/dbo/t'"), "is a Delta table"),
        (COPY.replace("'in'", "'.'"), "own folder"),
        (COPY.replace("'in'", "(SELECT * FROM 'in' LIMIT 1)"), "no LIMIT"),
        (COPY.replace("'in'", "(SELECT * FROM t)"), "FROM 'folder'"),
        (COPY.replace("CSV", "AVRO"), "CSV, JSON and PARQUET"),
        (COPY.replace("FROM", "BY POSITION FROM"), "can't be matched by position"),
        (COPY.replace("FROM 'in'", "(id) FROM (SELECT * FROM 'in')"), "can't be matched by position"),
        (f"{COPY} FILES = ('b')", "FILES names 'b'"),
        (f"{COPY} FILES = ('a') PATTERN = '*'", "either FILES or PATTERN"),
        (f"{COPY} VALIDATE ALL", "VALIDATE is not supported"),
        (f"{COPY} COPY_OPTIONS (replaceWhere = 'true')", "only adds rows"),
        (f"{COPY} COPY_OPTIONS (force = 'maybe')", "true or false"),
    ],
)
def test_what_cannot_be_done_is_refused(shoal, land, statement, said):
    land("a", 1)
    shoal.sql("INSERT INTO t VALUES (0)")
    shoal.fails(statement, said)
    assert latest_version(shoal.path("t")) == 1


class WatchedBucket(Bucket):
    """Calls `meanwhile` once, when the file in/a is first read."""

    meanwhile = None

    def answer(self, request):
        if "range" in request.headers and request.path.endswith("in/a") and self.meanwhile:
            action, self.meanwhile = self.meanwhile, None
            action()
        return super().answer(request)

    def put(self, name, number):
        self.objects[f"in/{name}"] = (b"id\n%d\n" % number, time.time())


@pytest.fixture
def bucket(shoal, land):
    with WatchedBucket() as bucket:
        shoal.conf |= {f"shoal.storage.{key}": value for key, value in bucket.options.items()}
        bucket.put("a", 1)
        bucket.put("b", 2)
        yield bucket


FROM_BUCKET = COPY.replace("'in'", "'gs://bucket/in'")


def test_of_two_runs_at_once_the_later_chooses_its_files_again(shoal, bucket):
    bucket.meanwhile = lambda: shoal.sql(f"{FROM_BUCKET} FILES = ('b')")
    run = shoal.sql(FROM_BUCKET)
    assert "ConcurrentTransactionException" in run.stderr
    assert (run.rows[0]["num_loaded_files"], ids(shoal)) == (1, [1, 2])


def test_runs_that_share_no_file_do_not_conflict(shoal, bucket):
    bucket.meanwhile = lambda: shoal.sql(f"{FROM_BUCKET} FILES = ('b'); INSERT INTO t VALUES (3); OPTIMIZE t")
    assert (shoal.sql(f"{FROM_BUCKET} PATTERN = 'a'").notices, ids(shoal)) == ([], [1, 2, 3])


def test_a_file_that_grows_while_it_is_read_is_not_recorded(shoal, bucket):
    bucket.meanwhile = lambda: bucket.put("a", 100)
    shoal.fails(FROM_BUCKET, "in/a changed while it was being read")
    assert (loaded(shoal, FROM_BUCKET), ids(shoal)) == (2, [2, 100])


def test_insert_too_fails_when_a_file_is_replaced_while_it_is_read(shoal, bucket):
    """It would otherwise read as many bytes as were listed, and so take 100 for 10."""
    bucket.meanwhile = lambda: bucket.put("a", 100)
    shoal.fails("INSERT INTO t SELECT * FROM csv.`gs://bucket/in`", "in/a changed while it was being read")
    assert latest_version(shoal.path("t")) == 0
