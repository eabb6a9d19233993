"""Bad rows of text files go to reject files, when asked."""

import json

import pyarrow as pa
import pytest

from harness import assert_table_holds, latest_version

KEEP = "badRecordsPath = 'bad'"
CSV = 'id,name\n1,"a\nb"\nx,"c\nd"\n2\n3,5" pipe\n\nid,name\n4,e\n5,"f'
JSON = """{"id": 1, "s": {"a": [1]}}
{"id": 2, "s": {"a": [2, 3, "x"]}}
{"id": 3, "s": {"a": [
{"id": 4, "s": {"a": [4]}}
{"id": 5, "s": "cut sho
{"id":
{"id": 6}, "s": null}
log: restarted
{"id": 7}
"""


def rejected(shoal):
    files = sorted((shoal.folder / "bad").iterdir())
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def load(shoal, kind, content, columns, options=KEEP, code=0):
    (shoal.folder / "in").write_text(content)
    shoal.sql(f"CREATE TABLE IF NOT EXISTS t ({columns})")
    return shoal.sql(f"INSERT INTO t SELECT * FROM {kind}.`in` WITH ({options})", code=code)


def test_each_csv_row_is_loaded_or_rejected(shoal):
    run = load(shoal, "csv", CSV, "id BIGINT, name STRING")
    assert_table_holds(shoal.path("t"), pa.table({"id": [1, 4], "name": ["a\nb", "e"]}))
    found = rejected(shoal)
    records = [(4, 'x,"c\nd"'), (6, "2"), (7, '3,5" pipe'), (9, "id,name"), (11, '5,"f')]
    assert [(row["line"], row["record"]) for row in found] == records
    for row, cause in zip(found, ["column id", "1 cell,", "stray quote", "header", "never closes"], strict=True):
        assert cause in row["reason"]
        assert row["path"] == str(shoal.folder / "in")
    assert run.notices[-1] == f"rejected 5 bad rows of in. They are in {shoal.folder}/bad"


def test_a_json_line_that_is_cut_short_takes_no_other_with_it(shoal):
    columns = "id INT, s STRUCT<a: ARRAY<INT>>"
    assert "multiLine = false" in load(shoal, "json", JSON, columns, code=1).stderr
    load(shoal, "json", JSON.replace("[\n", "[3,\n").replace('{"id":\n', '{"id": 5\n'), columns)
    load(shoal, "json", JSON, columns, f"multiLine = false, {KEEP}")
    good = [{"id": 1, "s": {"a": [1]}}, {"id": 4, "s": {"a": [4]}}, {"id": 7, "s": None}]
    assert shoal.rows("SELECT * FROM t ORDER BY id") == [row for row in good for _ in range(2)]
    assert [row["line"] for row in rejected(shoal)] == [2, 3, 5, 6, 7, 8] * 2


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("json", '{"id": 1, "parts":\n  [\n{"id": 2}\n'),
        ("json", '[{"id": 1}, {"id": "2}, {"id": 3}]'),
        ("json", '[{"id": 1}, {"id": 2}'),
        ("csv", 'id\n1\n"2\n3\n4\n'),
        ("csv", "id\n1\n2\0\n"),
    ],
)
def test_a_fault_that_hides_where_the_rows_are_stays_an_error(shoal, kind, content):
    assert "in, line" in load(shoal, kind, content, "id INT", code=1).stderr
    assert latest_version(shoal.path("t")) == 0


def test_a_rejected_row_has_no_say_in_the_columns(shoal):
    (shoal.folder / "in").write_text('[{"n": 1}, {"n": "x", "other": 1,}, 7, {"n": oops}, 7, {"n": 2}]')
    assert shoal.rows(f"SELECT * FROM json.`in` WITH ({KEEP})") == [{"n": 1}, {"n": 2}]
    assert [row["record"] for row in rejected(shoal)] == ['{"n": "x", "other": 1,}', "7", '{"n": oops}', "7"]


def test_rows_are_on_record_once_however_they_are_read(shoal):
    (shoal.folder / "in").write_text("a,b\nshort\n" + "1,2\n" * 70000 + "x" + "é" * 50 + "\n")
    source = f"csv.`in` WITH ({KEEP})"
    shoal.sql(f"DESCRIBE SELECT * FROM {source}")
    assert not (shoal.folder / "bad").exists()
    assert "line 2" in shoal.sql(f"SELECT * FROM {source} LIMIT 1").notices[0]
    first = rejected(shoal)
    assert [row["line"] for row in first] == [2, 70003]
    assert shoal.value(f"SELECT count(*) FROM {source} WHERE a IN (SELECT a FROM {source})") == 70000
    assert rejected(shoal) == first


def test_a_file_of_nothing_but_bad_rows_needs_little_memory(shoal):
    shoal.conf["shoal.memory.limit"] = "16m"
    assert "rejected 40,000 " in load(shoal, "csv", "id\n" + f"x{'é' * 50}\n" * 40000, "id INT").stderr
    assert [row["line"] for row in rejected(shoal)] == list(range(2, 40002))


def test_dropping_says_how_many(shoal):
    notices = load(shoal, "csv", CSV, "id INT, name STRING", "mode = 'dropMalformed'").notices
    assert "line 4" in notices[0]
    assert "rejected 5 bad rows" in notices[1]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("mode = 'FAILFAST'", "line 4"),
        ("mode = 'PERMISSIVE'", "set badRecordsPath instead"),
        (f"mode = 'FAILFAST', {KEEP}", "keep one"),
        ("badRecordsPath = 'file/bad'", "badRecordsPath: "),
    ],
)
def test_nothing_is_loaded_unless_the_bad_rows_can_be_kept(shoal, options, said):
    (shoal.folder / "file").touch()
    assert said in load(shoal, "csv", CSV, "id INT, name STRING", options, code=1).stderr
    assert latest_version(shoal.path("t")) == 0


def test_reject_files_are_never_read_as_input(shoal):
    (shoal.folder / "in").mkdir()
    (shoal.folder / "in" / "a").write_text('{"a": 1}\nbad\n')
    shoal.fails("SELECT * FROM json.`in` WITH (badRecordsPath = 'in/bad')", "would be read as new ones")
    for _ in range(2):
        assert shoal.rows("SELECT * FROM json.`in` WITH (badRecordsPath = 'in/_bad')") == [{"a": 1}]


def test_a_number_that_needs_an_option_is_not_a_bad_row(shoal):
    run = load(shoal, "csv", "id;x\n1;1.5\n2;1.234\n", "id INT, x DOUBLE", code=1)
    assert "decimalComma" in run.stderr
    assert latest_version(shoal.path("t")) == 0
