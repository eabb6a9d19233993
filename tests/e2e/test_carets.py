"""An error's caret stands under the thing that it names."""

import unicodedata

import pytest

from harness import Shoal

# The caret belongs under what follows the ^. Every script runs after a first line, which the places must count.
FAULTS = [
    "SELECT '東京😀', 'e\u0301',\t^nme FROM t",
    "SELECT id,\r\n\tname\r\nFROM t\r\nWHERE id = 1 AND\t^nope = 2",
    "SELECT id FROM t WHERE " + "id <> 123456789 AND " * 20 + "^nope" + " AND id > 0" * 20,
    "SELECT * FROM t WHERE id IN (\n  SELECT ^nope FROM p)",
    "SELECT id, ^foo(id) FROM t",
    "SELECT id, ^foo(id) OVER () FROM t",
    "SELECT sum(id) OVER ^w FROM t",
    "SELECT * FROM ^foo(3)",
    "SELECT 1, ^1 / (id - 1) FROM t",
    "SELECT id, ^:nope FROM t",
    "SELECT * EXCEPT (^nope) FROM t",
    "SELECT * FROM t JOIN p USING (^name2)",
    "SELECT 2 FROM t ORDER BY ^2",
    "SELECT nope /* nope */\nFROM ^nope",
    "SELECT nope FROM t,\n  ^nope",
    "SELECT * FROM t JOIN ^sch.nope ON true",
    "SELECT * FROM delta.^`./no/such/`",
    "SELECT * FROM ^'no/such'",
    "SELECT * FROM parquet.^`no/*.parquet`",
    "SELECT * FROM t VERSION AS OF ^99",
    "SELECT CAST(id AS ^intt) FROM t",
    "CREATE TABLE u (\n\ta INT,\n\tb ^strng)",
    "CREATE TABLE u (a INT, b INT, ^A INT)",
    "CREATE TABLE u (a INT) PARTITIONED BY (^b)",
    "CREATE TABLE u (a INT, b BOOLEAN)\nCLUSTER BY (a, ^b)",
    "CREATE TABLE u (a INT) TBLPROPERTIES (delta.appendOnly = true, ^delta.apendOnly = true)",
    "CREATE TABLE u (a INT) TBLPROPERTIES (^'delta.appendOnly' = 'maybe')",
    "CREATE TABLE u (name INT, b INT GENERATED ALWAYS AS (name + ^nme))",
    "CREATE TABLE u LIKE ^nope",
    "ALTER TABLE t ADD COLUMN ^t INT",
    "ALTER TABLE t ALTER COLUMN ^s.nope COMMENT 'x'",
    "ALTER TABLE t ADD CONSTRAINT c\nCHECK (id > ^nope)",
    "ALTER TABLE t SET TBLPROPERTIES (delta.dataSkippingStatsColumns = 'id,^nope')",
    "INSERT INTO t (id, ^`名前`) VALUES (1, 2)",
    "INSERT INTO t SELECT * FROM ^nope",
    "UPDATE t SET name = 'x', ^nope = 1",
    "MERGE INTO t USING p ON t.id = p.id AND p.d IS NULL\nWHEN MATCHED THEN UPDATE SET ^d = p.d",
    "OPTIMIZE t ZORDER BY (id, ^nope)",
    "OPTIMIZE t WITH (^clusterBi = 'id')",
    "SET ^shoal.thread = 2",
    "SET TIME ZONE ^'Mars/Base'",
    "USE ^nope",
    "CREATE TEMP VIEW v AS SELECT 1 / (id - 1) AS x FROM t;\n\n^SELECT x FROM v",
    "SELECT ^nope FROM t WHERE name = 's3://bucket/sales'",
]


@pytest.fixture(scope="module")
def shoal(tmp_path_factory):
    program = Shoal(tmp_path_factory.mktemp("carets"))
    program.sql(
        "CREATE TABLE t (id INT, name STRING, s STRUCT<x: INT>, t INT); INSERT INTO t (id) VALUES (1);"
        "CREATE TABLE p (id INT, d DATE) PARTITIONED BY (d)"
    )
    return program


def above_caret(stderr):
    """The excerpt from the caret's cell on, as a terminal lays it out."""
    *_, line, caret = stderr.splitlines()
    cell = 0
    for at, letter in enumerate(line):
        if cell == caret.index("^") and not unicodedata.combining(letter):
            return line[at:].removesuffix("...").rstrip()
        cell += 0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) == "W")
    raise AssertionError(stderr)


@pytest.mark.parametrize("marked", FAULTS)
def test_the_caret_is_under_the_fault(shoal, marked):
    before, _, after = f"SELECT 'nope', 'id' AS nme;\n{marked}; SELECT nope".partition("^")
    stderr = shoal.fails(before + after)
    line, column = before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
    assert f"  at line {line}, column {column}:\n" in stderr
    assert above_caret(stderr)[:20].rstrip() == after.splitlines()[0][:20].rstrip()


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["optimize", "p", "--where", "d IS NULL AND\n\t'日本' = nope"], "nope"),
        (["optimize", "p", "--where", "d IS NULL AND id = 1"], "id = 1"),
        (["optimize", "p", "--where", "d = = 1"], "= 1"),
        (["optimize", "t", "--cluster-by", "id, nope"], "`nope`"),
        (["optimize", "t", "--cluster-by", "id", "--ranked", "name"], "`name`"),
        (["optimize", "t", "--zorder-by", "id,s.nope"], "`s`.`nope`"),
        (["optimize", "t", "--target-size", "big"], "'big'"),
        (["maintain", "warehouse", "--budget", "lots"], "'lots'"),
    ],
)
def test_the_caret_is_under_the_fault_in_what_a_flag_built(shoal, arguments, fault):
    assert above_caret(shoal.run(*arguments, code=1).stderr).startswith(fault)


@pytest.mark.parametrize("arguments", [["optimize", "nope"], ["history", "no/such"], ["maintain", "nowhere"]])
def test_a_command_shows_no_sql_when_its_flags_are_not_at_fault(shoal, arguments):
    assert len(shoal.run(*arguments, code=1).stderr.splitlines()) == 1


@pytest.mark.parametrize(
    "text",
    [
        "https://me:hunter2@host/t",
        "az://c/t?sig=hunter2",
        "s3://b/t\nAWS_SECRET hunter2",
        "shoal.storage.key = hunter2",
    ],
)
def test_a_script_that_may_hold_a_secret_is_not_shown(shoal, text):
    stderr = shoal.fails(f"SELECT nope, '{text}'", "at line 1, column 8")
    assert "hunter2" not in stderr
