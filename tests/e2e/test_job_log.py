"""--log, which says what a job that nobody watches is doing."""

import datetime as dt
import json
import re
import signal
import time

import pyarrow as pa
import pytest

from harness import latest_version, write_fragments
from harness.program import parse_json_lines
from harness.terminal import on_terminal

ROWS = pa.table({"id": range(60)})


@pytest.fixture
def table(tmp_path):
    return write_fragments(tmp_path / "t", ROWS, 3).rename(tmp_path / 'a "t"\n')


def logged(shoal, *arguments, **options):
    return parse_json_lines(shoal.run(*arguments, "--log", "json", **options).stderr)


def test_json_lines_tell_the_start_the_progress_the_commit_and_the_end(shoal, table):
    began = dt.datetime.now(dt.timezone.utc) - dt.timedelta(seconds=1)
    log = logged(shoal, "optimize", table, env={"TZ": "Asia/Tokyo"})
    assert [line["event"] for line in log] == ["start", "progress", "commit", "end"]
    assert {(line["table"], line["operation"]) for line in log} == {(str(table), "OPTIMIZE")}
    times = [dt.datetime.strptime(line["time"], "%Y-%m-%dT%H:%M:%S.%f%z") for line in log]
    assert [began, *times] == sorted([began, *times])
    assert times[-1] <= dt.datetime.now(dt.timezone.utc)
    assert (log[1]["stage"], log[2]["version"]) == ("compacting", 3)
    assert (log[3]["outcome"], log[3]["version"], log[3]["numCommits"], "error" in log[3]) == ("succeeded", 3, 1, False)

    log = logged(shoal, "optimize", table)
    assert [line["event"] for line in log] == ["start", "notice", "end"]
    assert (log[1]["message"].startswith("nothing to do"), log[2]["version"]) == (True, None)
    assert [line["event"] for line in logged(shoal, "optimize", table, "--quiet")] == ["start", "end"]


def test_text_has_one_line_for_each_event_and_no_bar_even_on_a_terminal(shoal, table):
    lines = on_terminal(shoal, "optimize", table, "--log", "text").splitlines()
    name = re.escape(str(table).replace("\n", r"\u000a"))
    events = [re.fullmatch(rf"\d{{4}}-\d\d-\d\dT[\d:.]+Z (\w+) +{name}: [ -~]+", line)[1] for line in lines]
    assert events == ["start", "progress", "commit", "end"]


def test_each_statement_names_its_own_table_and_a_failure_has_its_class_and_place(shoal):
    script = (
        "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT * FROM a; SELECT * FROM b;\nUPDATE a SET nope = 1"
    )
    log = logged(shoal, "sql", script, code=1)
    a, b = str(shoal.path("a")), str(shoal.path("b"))
    for event in ("start", "end"):
        assert [line["table"] for line in log if line["event"] == event] == [a, b, b, a]
    error = log[-1]["error"]
    assert (log[-1]["outcome"], "nope" in error.pop("message")) == ("failed", True)
    assert error == {"status": "invalid", "class": "UNRESOLVED_COLUMN", "line": 2, "column": 14}
    text = shoal.run("sql", "\nUPDATE a SET nope = 1", "--log=text", code=1).stderr
    assert re.search(r"end .*: UPDATE failed .*\[UNRESOLVED_COLUMN\] .*\(at line 2, column 14\)\n$", text)


@pytest.mark.parametrize(
    ("arguments", "code", "name", "words"),
    [
        (["sql", "SELEC 1"], 1, None, "SELEC"),
        (["sql", "-f", "missing.sql"], 2, None, "missing.sql"),
        (["optimize", "t", "--conf", "shoal.thread=1"], 1, "t", "shoal.threads"),
        (["optimize", "t", "--where", "a = = 1"], 1, "t", "expected"),
        (["optimize", "t", "--unpartition"], 2, "t", "--cluster-by"),
        (["optimize", "t", "--fast"], 2, "t", "--fast"),
        (["optimize", "t", "--where"], 2, "t", "needs a value"),
        (["optimise", "t"], 2, None, "optimise"),
    ],
)
def test_a_failure_before_any_statement_is_a_line_too(shoal, arguments, code, name, words):
    (line,) = logged(shoal, *arguments, code=code)
    assert (line["event"], line["outcome"], line["table"]) == ("end", "failed", name)
    assert words in line["error"]["message"]


def test_a_misspelt_setting_is_in_the_log(shoal, table):
    line = logged(shoal, "describe", table, conf={"spark.databricks.delta.optimize.maxFileSiz": 1})[0]
    assert (line["event"], line["table"], "did you mean" in line["message"]) == ("notice", str(table), True)


def test_making_a_page_too_repeats_no_line(shoal, table):
    log = logged(shoal, "health", ".", "--html", "page.html", "--exclude", "absent")
    assert [line["event"] for line in log if line["event"] != "progress"] == ["start", "notice", "table", "end"]


@pytest.mark.slow
def test_progress_is_repeated_after_ten_seconds_and_no_sooner(shoal):
    """The job waits for the reader of its log meanwhile, so this takes no CPU."""
    rows = "SELECT id % 60 AS p, id FROM range(60)"
    shoal.sql(f"CREATE TABLE t PARTITIONED BY (p) AS {rows}; INSERT INTO t {rows}")
    conf = {"spark.databricks.delta.optimize.batchSize": 1}
    process = shoal.start("optimize", "t", "--log", "json", conf=conf, bufsize=0, pipesize=4096)
    _, first = (json.loads(process.stderr.readline()) for _ in range(2))
    time.sleep(10)
    second = next(line for line in parse_json_lines(shoal.finish(process).stderr) if line["event"] == "progress")
    times = [dt.datetime.strptime(line["time"], "%Y-%m-%dT%H:%M:%S.%f%z") for line in (first, second)]
    assert (first["stage"], second["stage"], second["done"] > first["done"]) == ("compacting", "compacting", True)
    assert times[1] - times[0] > dt.timedelta(seconds=9.9)


def test_tables_that_are_maintained_side_by_side_keep_their_lines_apart(shoal, tmp_path):
    root = tmp_path / "lake"
    counts = {str(write_fragments(root / f"t{n}", ROWS, n % 3 + 1)): n % 3 + 1 for n in range(9)}
    broken = write_fragments(root / "broken", ROWS, 2)
    (broken / "_delta_log/00000000000000000001.json").write_text("{")
    log = logged(shoal, "maintain", root, conf={"shoal.threads": 4}, code=1)

    def lines_of(event):
        return {line["table"]: line for line in log if line["event"] == event}

    commits = {table: line["version"] for table, line in lines_of("commit").items()}
    assert commits == {table: count for table, count in counts.items() if count > 1}
    assert set(lines_of("notice")) == {table for table, count in counts.items() if count == 1}
    outcomes = {table: "optimized" if count > 1 else "healthy" for table, count in counts.items()}
    assert {table: line["outcome"] for table, line in lines_of("table").items()} == outcomes | {str(broken): "failed"}
    assert lines_of("table")[str(broken)]["error"]["status"] == "corrupt"
    assert [(line["event"], line["table"]) for line in (log[0], log[-1])] == [("start", str(root)), ("end", str(root))]
    assert (log[-1]["outcome"], log[-1]["numCommits"], log[-1]["version"]) == ("failed", 6, None)


def terminated(shoal, arguments, is_due, **options):
    """Sends SIGTERM at the first line that is due, and gives the last. The job can't get far ahead of a small pipe."""
    process = shoal.start(*arguments, "--log", "json", bufsize=0, pipesize=4096, **options)
    while not is_due(json.loads(process.stderr.readline())):
        pass
    process.send_signal(signal.SIGTERM)
    return parse_json_lines(shoal.finish(process, code=1).stderr)[-1]


def test_a_terminated_job_says_what_it_was_doing_and_that_it_committed_nothing(shoal):
    endless = "INSERT INTO t SELECT max(n + id) FROM t, range(9000000000000000)"
    script = f"CREATE TABLE t AS SELECT 1L AS n; {endless}"
    end = terminated(shoal, ["sql", script], lambda line: (line["event"], line["operation"]) == ("progress", "INSERT"))
    assert (end["outcome"], end["signal"], end["table"]) == ("cancelled", "SIGTERM", str(shoal.path("t")))
    assert (end["stage"], end["numCommits"], latest_version(shoal.path("t"))) == ("reading", 0, 0)
    assert re.search(
        r"SIGTERM came while INSERT was reading \(\d+% done\)\. It had committed nothing\. What earlier statements",
        end["error"]["message"],
    )


@pytest.mark.parametrize("command", ["optimize", "maintain"])
def test_a_terminated_job_says_what_it_had_committed(shoal, command):
    rows = "SELECT id % 60 AS p, xxhash64(id) AS a FROM range(6000)"
    shoal.sql(f"CREATE TABLE t PARTITIONED BY (p) AS {rows}; INSERT INTO t {rows}")
    conf = {"spark.databricks.delta.optimize.batchSize": 1}
    end = terminated(shoal, [command, shoal.path("t")], lambda line: line["event"] == "commit", conf=conf)
    version = latest_version(shoal.path("t"))
    assert end["numCommits"] == version - 1 > 0
    assert re.search(rf"compacting.* \(\d+% done\)\. It had made .* version {version} of ", end["error"]["message"])


def test_without_a_log_the_error_says_as_much(shoal):
    process = shoal.start("sql", "SELECT * FROM range(9000000000000000)", "--format", "csv")
    process.stdout.readline()
    process.send_signal(signal.SIGTERM)
    assert re.search("SIGTERM came while SELECT was .*It had committed nothing", shoal.finish(process, code=1).stderr)


def test_advice_on_a_folder_logs_each_table(shoal, tmp_path):
    tables = [str(write_fragments(tmp_path / "lake" / name, ROWS, 2)) for name in "ab"]
    (tmp_path / "log.sql").write_text("SELECT * FROM a WHERE id = 1")
    log = logged(shoal, "advise", tmp_path / "lake", "--queries", tmp_path / "log.sql")
    assert {line["table"]: line["outcome"] for line in log if line["event"] == "table"} == dict.fromkeys(
        tables, "advised"
    )
