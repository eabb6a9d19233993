"""The program itself: arguments, scripts, exit codes, and what goes to which stream."""

import re
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest

from harness import actions, assert_table_holds, commit_info, latest_version, live_files, protocol, write_fragments
from harness.terminal import on_terminal

ROOT = Path(__file__).parents[2]
COMMANDS = ["sql", "optimize", "vacuum", "describe", "history"]
ROWS = pa.table({"id": range(60), "Odd, `name'": [n % 7 for n in range(60)], "part": ["a", "b"] * 30})


@pytest.fixture
def table(tmp_path):
    return write_fragments(tmp_path / "t", ROWS, 2)


def test_version(shoal):
    assert re.fullmatch(r"shoal \d+\.\d+\.\d+\n", shoal.run("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_the_manual_cover_each_command_and_its_options(shoal, command):
    assert f"\n  {command} " in shoal.run("--help").stdout
    text = shoal.run(command, "--help").stdout
    assert text == shoal.run("help", command).stdout
    assert f"Usage: shoal {command}" in text
    manual = (ROOT / "docs" / "command-line.md").read_text("utf-8")
    assert [option for option in re.findall(r"--[a-z-]+", text) if option not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Usage: shoal COMMAND"),
        (["optimise", "t"], "unknown command 'optimise'"),
        (["optimize"], "needs a table"),
        (["optimize", "t", "u"], "unexpected argument 'u'"),
        (["optimize", "t", "--clusterby", "a"], "unknown option --clusterby"),
        (["optimize", "t", "--cluster-by"], "--cluster-by needs a value"),
        (["optimize", "t", "--where", "--dry-run"], "--where needs a value"),
        (["optimize", "t", "--where", "a = 1", "--where", "b = 2"], "--where is given twice"),
        (["optimize", "t", "--cluster-by", "a,,b"], "--cluster-by needs columns"),
        (["optimize", "t", "--cluster-by", "a", "--zorder-by", "b"], "not both"),
        (["optimize", "t", "--upgrade-protocol"], "goes with --cluster-by"),
        (["optimize", "t", "--dry-run=false"], "takes no value"),
        (["describe", "t", "--vorder"], "not an option of shoal describe"),
        (["vacuum", "t", "--retain-hours", "1 HOURS --"], "needs a number"),
        (["sql", "SELECT 1", "--format", "xml"], "table, csv or json"),
        (["sql", "SELECT 1", "-o", "out.xlsx"], ".parquet, .csv"),
        (["sql", "SELECT 1", "--conf", "shoal.threads"], "KEY=VALUE"),
        (["sql", "SELECT 1", "--param", "day"], "NAME=VALUE"),
        (["sql", "SELECT 1", "--param", ":day=1"], "NAME=VALUE"),
        (["sql", "SELECT 1", "--param", "a=1", "--param", "A=2"], "--param A is given twice"),
        (["sql", "SELECT 1", "--log", "xml"], "text or json"),
        (["sql", "SELECT 1", "-f", "script.sql"], "not both"),
        (["sql", "-f", "missing.sql"], "missing.sql: No such file"),
    ],
)
def test_bad_usage_exits_with_2_and_says_why(shoal, arguments, words):
    shoal.conf = {}
    run = shoal.run(*arguments, code=2)
    assert words in run.stderr
    assert run.stdout == ""


def test_a_bad_setting_stops_before_any_statement(shoal):
    shoal.fails("CREATE TABLE t (a INT)", "shoal.threads", conf={"shoal.thread": 2})
    assert not shoal.warehouse.exists()


def test_a_failed_statement_shows_its_place_and_stops_the_rest(shoal):
    run = shoal.sql("SELECT 1 AS a;\nSELECT 'é' FROM FROM;\nCREATE TABLE t (a INT)", code=1)
    assert run.rows == [{"a": 1}]
    assert run.stderr.startswith("error: [PARSE_SYNTAX_ERROR] ")
    *_, place, line, caret = run.stderr.splitlines()
    assert "line 2" in place
    assert line[caret.index("^") :].startswith("FROM")
    assert not shoal.warehouse.exists()


def test_a_script_comes_from_an_argument_a_file_or_a_pipe(shoal, tmp_path):
    script = "-- first\r\n%%sql\r\nSELECT ';' AS a; /* ; */ ;\r\n\r\n%%sql\nSELECT 2 AS a -- last"
    (tmp_path / "script.sql").write_bytes(script.encode("utf-8-sig"))
    runs = [
        shoal.run("sql", "--format=json", script),
        shoal.run("sql", "--format=json", "-f", "script.sql"),
        shoal.run("sql", "--format=json", "-f", "-", input=script),
        shoal.run("sql", "--format=JSON", input=script),
    ]
    assert [run.rows for run in runs] == [[{"a": ";"}, {"a": 2}]] * 4


@pytest.mark.parametrize("value", ["", "007", "a=b", "'; DROP TABLE t; --", "\\' :b ${b} 日本\n"])
def test_a_parameter_is_a_string_and_never_sql(shoal, value):
    script = "CREATE TABLE t AS SELECT :a AS a, ':a' AS text; SELECT *, :b AS b FROM t WHERE a = :a"
    rows = shoal.sql(script, "--param", f"a={value}", "--param=b=1").rows
    assert rows == [{"a": value, "text": ":a", "b": "1"}]


def test_a_parameter_is_cast_where_another_type_is_needed(shoal):
    shoal.sql("CREATE TABLE t AS SELECT id, date_add(DATE '2025-01-01', id) AS day FROM range(5); DELETE FROM t")
    query = "SELECT id FROM t VERSION AS OF :v WHERE day > :day ORDER BY id LIMIT :n"
    assert shoal.sql(query, "--param", "v=0", "--param", "day=2025-01-02", "--param", "n=2").rows == [
        {"id": 2},
        {"id": 3},
    ]
    assert "UTF-8" in shoal.sql("SELECT :a", "--param", "a=\udcff", code=1).stderr


@pytest.mark.parametrize("script", ["", " ;; ", "-- nothing"])
def test_an_empty_script_does_nothing(shoal, script):
    run = shoal.sql(script)
    assert (run.stdout, run.stderr) == ("", "")


def test_a_utf16_script_is_refused_whole(shoal, tmp_path):
    (tmp_path / "script.sql").write_text("SELECT 1", "utf-16")
    assert "UTF-8" in shoal.run("sql", "-f", "script.sql", code=2).stderr


def test_the_warehouse_is_the_option_then_the_variable_then_the_default(shoal, tmp_path):
    create, variable = "CREATE TABLE t (a INT)", {"SHOAL_WAREHOUSE": "variable"}
    for arguments, env, folder in (
        (["--warehouse", "option"], variable, "option"),
        ([], variable, "variable"),
        ([], {}, "warehouse"),
    ):
        shoal.sql(create, *arguments, env=env)
        assert latest_version(tmp_path / folder / "dbo" / "t") == 0


def test_a_table_is_a_path_if_one_is_there_and_otherwise_a_name(shoal, tmp_path, table):
    odd = write_fragments(tmp_path / "it's `odd`; --", ROWS, 1)
    shoal.sql("CREATE TABLE t (a INT); CREATE TABLE u (a INT); CREATE TABLE s.u (a INT)")
    places = {"t": table, "./t/": table, f"file://{table}": table, odd.name: odd}
    places |= {"u": shoal.path("u"), "s.u": shoal.path("s.u")}
    for name, folder in places.items():
        (detail,) = shoal.run("describe", name, "--format", "json").rows
        assert detail["id"] == actions(folder, "metaData", 0)[0]["id"], name
    assert "no/where" in shoal.run("describe", "no/where", code=1).stderr


def test_history_is_newest_first(shoal, table):
    assert [row["version"] for row in shoal.run("history", table, "--format", "json").rows] == [1, 0]


@pytest.mark.parametrize("option", ["--cluster-by", "--zorder-by"])
def test_column_names_in_options_are_never_taken_for_sql(shoal, table, option):
    assert "DRY RUN" in shoal.run("optimize", table, option, "id) DRY RUN --", code=1).stderr
    assert shoal.optimize(table, option, " ID , `Odd, ``name'`")["numFilesRemoved"] == 2
    assert_table_holds(table, ROWS)


def test_cluster_by_keeps_the_protocol_unless_told(shoal, table):
    before = protocol(table)
    shoal.optimize(table, "--cluster-by", "id")
    assert protocol(table) == before
    shoal.optimize(table, "--cluster-by", "id", "--upgrade-protocol")
    assert "clustering" in protocol(table)["writerFeatures"]


def test_where_is_one_predicate_and_cannot_undo_a_dry_run(shoal, tmp_path):
    table = write_fragments(tmp_path / "t", ROWS, 2, partition_by="part")
    assert shoal.optimize(table, "--where", "part = 'a' -- note", "--dry-run")["numFilesRemoved"] == 2
    shoal.run("optimize", table, "--where", "part = 'a'); SELECT (1", "--dry-run", code=1)
    assert latest_version(table) == 1
    shoal.optimize(table, "--where", "part = 'a'")
    assert sorted(add["partitionValues"]["part"] for add in live_files(table)) == ["a", "b", "b"]
    assert commit_info(table)["operation"] == "OPTIMIZE"


def test_vacuum_passes_on_its_options(shoal, table):
    shoal.optimize(table)
    shoal.run("vacuum", table, "--retain-hours", "0", code=1)
    shoal.conf["spark.databricks.delta.retentionDurationCheck.enabled"] = False
    assert len(shoal.run("vacuum", table, "--retain-hours", "0", "--lite", "--dry-run", "--format", "json").rows) == 2
    assert len(list(table.glob("*.parquet"))) == 3
    shoal.run("vacuum", table, "--retain-hours", "0")
    assert len(list(table.glob("*.parquet"))) == 1


def test_notices_go_to_standard_error_unless_quiet(shoal, table):
    shoal.optimize(table)
    run = shoal.run("optimize", table, "--format", "json")
    assert len(run.rows) == len(run.notices) == len(run.stderr.splitlines()) == 1
    assert shoal.run("optimize", table, "--quiet").stderr == ""


def test_a_progress_bar_is_drawn_and_erased_only_on_a_terminal(shoal, table):
    arguments = ("optimize", table, "--zorder-by", "id")
    shown = on_terminal(shoal, *arguments)
    assert re.search(r"\[[#-]+\] +\d+%", shown)
    assert shown.endswith("\r\033[K")
    assert on_terminal(shoal, *arguments, "--quiet") == ""
    assert on_terminal(shoal, *arguments, term="dumb") == ""
    assert shoal.run(*arguments).stderr == ""


def test_a_reader_that_stops_early_ends_the_query_quietly(shoal):
    process = shoal.start("sql", "SELECT * FROM range(1000000000000)", "--format", "csv")
    head = subprocess.Popen(["head", "-2"], stdin=process.stdout, stdout=subprocess.PIPE)
    process.stdout.close()
    assert head.communicate()[0] == b"id\n0\n"
    assert (process.wait(), process.stderr.read()) == (1, b"")
    process.stderr.close()


def test_a_result_that_cannot_be_printed_is_a_failure(shoal):
    with open("/dev/full", "w") as full:
        shoal.fails("SELECT 1", "No space left", stdout=full)
