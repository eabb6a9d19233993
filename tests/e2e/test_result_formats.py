"""Results as tables, CSV, JSON Lines and Parquet, on standard output and with -o."""

import csv
import io
import resource
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import assert_same_rows, random_schema, random_table

AWKWARD_TEXT = ["plain", "a,b", 'say "hi"', "two\nlines", "cr\rlf", " padded ", "日本語 😀", "\\", "\x1b[31m", "\x7f"]


def printed(shoal, rows, *arguments):
    pq.write_table(pa.table(rows), shoal.folder / "rows.parquet")
    return shoal.run("sql", "SELECT * FROM parquet.`rows.parquet`", *arguments)


def test_a_table_lines_up_numbers_and_wide_letters(shoal):
    assert printed(shoal, {"city": ["東京", "Oslo", None], "n": [1, 1000, None]}).stdout.splitlines() == [
        "city |    n",
        "-----+-----",
        "東京 |    1",
        "Oslo | 1000",
        "NULL | NULL",
        "(3 rows)",
    ]


def test_a_table_shows_control_characters_as_escapes(shoal):
    lines = printed(shoal, {"a\tb": ["\x1b[2J\n\u202e"]}).stdout.splitlines()
    assert (lines[0], lines[2]) == (r"a\tb", r"\u001b[2J\n\u202e")


def test_one_wide_row_is_a_record_with_its_structs_unfolded(shoal):
    rows = {"path": ["p" * 50], "metrics": [{"first": "x" * 40, "second": "y" * 40, "inner": {"n": 1}}]}
    assert printed(shoal, rows).stdout.splitlines() == [
        "path     " + "p" * 50,
        "metrics",
        "  first   " + "x" * 40,
        "  second  " + "y" * 40,
        '  inner   {"n":1}',
    ]


def test_a_long_table_leaves_no_row_out(shoal):
    lines = shoal.run("sql", "SELECT * FROM range(20000)").stdout.splitlines()
    assert [int(line) for line in lines[2:-1]] == list(range(20000))
    assert lines[-1] == "(20000 rows)"


@pytest.mark.parametrize(("name", "text"), [("table", "id\n--\n(0 rows)\n"), ("csv", "id\n"), ("json", "")])
def test_a_result_without_rows(shoal, name, text):
    assert shoal.run("sql", "SELECT * FROM range(0)", "--format", name).stdout == text


def test_text_survives_csv_and_json(shoal):
    rows = [{'a "b", c': text} for text in AWKWARD_TEXT]
    table = pa.Table.from_pylist(rows)
    assert list(csv.DictReader(io.StringIO(printed(shoal, table, "--format", "csv").stdout, newline=""))) == rows
    assert printed(shoal, table, "--format", "json").rows == rows


def test_csv_tells_null_from_the_empty_string(shoal):
    assert (
        printed(shoal, {"a": [None, ""], "b": [[1, None], None]}, "--format", "csv").stdout == 'a,b\n,"[1,null]"\n"",\n'
    )


def test_csv_for_spreadsheets_has_no_formula_and_keeps_its_numbers(shoal):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", '=HYPERLINK("a","b")', "  =1", "\uff1d1"]
    others = {"a=1": "a=1", "": "", "\t=1": "\t'=1", "a;=1": "a;'=1", "a\r\n-b": "a\r\n'-b"}
    texts = [*formulas, *others]
    numbers = {"int": -5, "decimal": Decimal("-1.50"), "float": -1e-20, "endless": float("-inf")}
    rows = {"=name": texts} | {name: [value] * len(texts) for name, value in numbers.items()}
    safe = ("--conf", "shoal.csv.escapeFormulas=true")

    def records(*arguments):
        return list(csv.reader(io.StringIO(printed(shoal, rows, "--format", "csv", *arguments).stdout, newline="")))

    assert [record[0] for record in records()] == ["=name", *texts]
    header, *body = records(*safe)
    assert header == ["'=name", *numbers]
    assert [record[0] for record in body] == [*("'" + text for text in formulas), *others.values()]
    assert body[0][1:] == ["-5", "-1.50", "-1.0E-20", "'-Infinity"]
    printed(shoal, rows, "-o", "out.csv", *safe)
    assert (shoal.folder / "out.csv").read_text().startswith("'=name,int")
    assert printed(shoal, rows, "--format", "json", *safe).rows[0]["=name"] == "=1+1"


def test_json_is_exact_and_nested(shoal):
    columns = {
        "long": [2**63 - 1],
        "decimal": [Decimal("1234567890123456789012345678.0123456789")],
        "floats": [[0.1, 1e300, float("nan"), float("-inf")]],
        "day": pa.array([19_782], pa.date32()),
        "instant": pa.array([1], pa.timestamp("us", "UTC")),
        "wall_clock": pa.array([1], pa.timestamp("us")),
        "bytes": [[b"", b"\xff", b"\x00\x01", b"abc"]],
        "map": pa.array([[(1, {"ok": True}), (2, None)]], pa.map_(pa.int32(), pa.struct([("ok", pa.bool_())]))),
    }
    assert printed(shoal, columns, "--format", "json").rows == [
        {
            "long": 2**63 - 1,
            "decimal": Decimal("1234567890123456789012345678.0123456789"),
            "floats": [Decimal("0.1"), Decimal("1e300"), "NaN", "-Infinity"],
            "day": "2024-02-29",
            "instant": "1970-01-01T00:00:00.000001Z",
            "wall_clock": "1970-01-01T00:00:00.000001",
            "bytes": ["", "/w==", "AAE=", "YWJj"],
            "map": {"1": {"ok": True}, "2": None},
        }
    ]


@pytest.mark.parametrize("seed", range(4))
def test_any_rows_can_be_written_in_every_format(shoal, tmp_path, seed):
    rows = random_table(random_schema(seed, columns=8), 200, seed)
    printed(shoal, rows, "-o", "out.parquet")
    assert_same_rows(pq.read_table(tmp_path / "out.parquet"), rows, ordered=True)
    assert [list(row) for row in printed(shoal, rows, "--format", "json").rows] == [rows.column_names] * 200
    records = csv.reader(io.StringIO(printed(shoal, rows, "--format", "csv").stdout, newline=""))
    assert [len(record) for record in records] == [8] * 201
    assert printed(shoal, rows).stdout.endswith("(200 rows)\n")


@pytest.mark.parametrize(("name", "text"), [("o.CSV", "b\n2\n"), ("o.json", '{"b":2}\n'), ("o.jsonl", '{"b":2}\n')])
def test_the_file_gets_the_last_result_and_nothing_is_printed(shoal, tmp_path, name, text):
    run = shoal.run("sql", "SELECT 1 AS a; SELECT 2 AS b; CREATE TEMP VIEW v AS SELECT 3", "-o", name)
    assert run.stdout == ""
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: text}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize(
    ("script", "limits"),
    [
        ("SELECT 1 / (id - 50000) FROM range(100000)", None),
        ("SELECT 1; SELECT nothing", None),
        ("SELECT xxhash64(id) FROM range(100000)", {resource.RLIMIT_FSIZE: 10_000}),
    ],
)
def test_a_failure_leaves_the_old_file(shoal, tmp_path, name, script, limits):
    (tmp_path / name).write_text("old")
    shoal.run("sql", script, "-o", name, limits=limits, code=1)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "old"}


def test_a_script_without_a_result_says_that_it_wrote_no_file(shoal, tmp_path):
    assert "no file" in shoal.run("sql", "CREATE TEMP VIEW v AS SELECT 1", "-o", "out.csv").notices[0]
    assert not list(tmp_path.iterdir())


def test_a_parquet_file_is_refused_two_columns_of_one_name(shoal):
    assert "two columns named A" in shoal.run("sql", "SELECT 1 AS a, 2 AS A", "-o", "out.parquet", code=1).stderr
