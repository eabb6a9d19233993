"""What the maintenance commands print for people."""

import os
import re
import subprocess
import sys
import types
import unicodedata

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from harness import data_files, delta, latest_version, live_files, stats, write_fragments
from harness.program import PROGRAM
from harness.terminal import on_terminal

ROWS = pa.table({"id": range(600), "day": [n % 30 for n in range(600)], "part": ["a", "b"] * 300})
TIME = r"(\d+ ms|\d+\.\d s)"
NO_RETENTION = {"spark.databricks.delta.retentionDurationCheck.enabled": False}
HOSTILE = "a\x1b]0;x\x07\x9b2J\u202e\rb"


@pytest.fixture
def table(tmp_path):
    return write_fragments(tmp_path / "t", ROWS, 6)


def lines(shoal, *arguments, **options):
    return shoal.run(*arguments, **options).stdout.splitlines()


def grid(shown):
    """The indented lines, by their first cell."""
    rows = [re.split(r" {3,}", line.strip()) for line in shown if line.startswith("  ")]
    return {row[0]: row[1:] for row in rows}


def size(size_bytes):
    assert size_bytes < 2**20
    return (
        f"{size_bytes} B"
        if size_bytes < 1024
        else f"{size_bytes / 1024:.1f} KiB".replace(".0 ", ".0 " if size_bytes % 1024 else " ")
    )


def live_size(table):
    return size(sum(file["size"] for file in live_files(table)))


def files_holding(table, column, value):
    return sum(
        stats(file)["minValues"][column] <= value <= stats(file)["maxValues"][column] for file in live_files(table)
    )


def test_optimize_shows_the_table_before_and_after(shoal, table):
    before = live_size(table)
    shown = lines(shoal, "optimize", table)
    after = live_size(table)
    assert re.fullmatch(rf"Compacted {table} in {TIME}, and committed version 6\.", shown[0])
    assert (grid(shown)["files"], grid(shown)["size"]) == (["6", "1"], [before, after])
    assert grid(shown)["lookup on day"] == [f"6 files ({before})", f"1 file ({after})"]
    assert shown[-1] == f"Rewrote 6 files ({before}) as 1 file ({after}): 6 small."
    assert len(shown) <= 8


@pytest.mark.parametrize(("flag", "verb"), [("--cluster-by", "Clustered"), ("--zorder-by", "Z-ordered")])
def test_the_files_that_a_lookup_reads_are_those_that_the_log_cannot_rule_out(shoal, flag, verb):
    shoal.sql(
        "CREATE TABLE t TBLPROPERTIES (delta.targetFileSize = '16k') AS "
        "SELECT id, pmod(hash(id), 9000) AS a, pmod(hash(id, 1), 9000) AS b FROM range(30000)"
    )

    def mean_files():
        return sum(files_holding(shoal.path("t"), "a", value) for value in range(150, 9000, 300)) / 30

    before = mean_files()
    shown = lines(shoal, "optimize", "t", flag, "a,b")
    assert shown[0].startswith(verb)
    said = [int(cell.split()[0]) for cell in grid(shown)["lookup on a"]]
    assert said == [pytest.approx(before, abs=1), pytest.approx(mean_files(), abs=1)]
    assert said[1] < said[0] / 2
    assert "lookup on id" not in grid(shown)


def test_a_dry_run_and_an_idle_run_say_that_the_version_stays(shoal, table):
    shown = lines(shoal, "optimize", table, "--dry-run")
    assert shown[0].startswith(f"Would compact {table}. It stays at version 5 ")
    assert (grid(shown)["now"], grid(shown)["files"], latest_version(table)) == (["would be"], ["6", "1"], 5)
    shoal.optimize(table)
    shown = lines(shoal, "optimize", table)
    assert shown[0].startswith(f"No file to rewrite in {table}. It stays at version 6 ")
    assert grid(shown)["size"] == [live_size(table)]
    assert shown[-1].startswith("That is because merging the small files")
    assert len(shown) <= 6


@pytest.mark.parametrize(
    "statement",
    [
        "OPTIMIZE t",
        "VACUUM t",
        "VACUUM t DRY RUN",
        "ANALYZE TABLE t COMPUTE DELTA STATISTICS",
        "RESTORE t TO VERSION AS OF 0 DRY RUN",
        "MAINTAIN 'warehouse' VACUUM",
    ],
)
def test_no_notice_repeats_the_summary_beside_it(shoal, statement):
    shoal.sql("CREATE TABLE t AS SELECT 1 AS a")
    shown = on_terminal(shoal, "sql", statement, "--conf", "spark.other=1", streams=("stdout", "stderr"))
    assert re.findall(r"notice: (.*)\r", shown) == ["spark.other has no effect in Shoal"]
    assert "notice: " in shoal.run("sql", statement, "--verbose", stderr=subprocess.STDOUT).stdout
    assert shoal.run("sql", statement).notices


def test_findings_count_files_in_words(shoal):
    shoal.sql("CREATE TABLE t CLUSTER BY (a) AS SELECT 1 AS a")
    assert "- 1 file is not clustered yet." in shoal.run("health", "t").stdout
    shoal.sql("INSERT INTO t VALUES (2)")
    assert "- 2 files are not clustered yet." in shoal.run("health", "t").stdout


@pytest.mark.in_process
def test_a_summary_that_fails_in_a_notebook_does_not_fail_its_statement(package, table, monkeypatch):
    def fail(*_):
        raise package.Error("out of memory")

    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: None))
    monkeypatch.setattr(package._native, "summarize", fail)
    assert package.connect(table.parent).maintain(table)[0]["numFilesRemoved"] == 6


def test_new_keys_without_a_rewrite_are_not_called_no_change(shoal):
    shoal.sql("CREATE TABLE t (a INT)")
    assert "committed version 1" in lines(shoal, "optimize", "t", "--cluster-by", "a")[0]


@pytest.mark.parametrize("command", ["optimize", "vacuum", "describe", "history", "check", "health", "maintain"])
def test_verbose_json_and_csv_have_every_field(shoal, table, command):
    fields = list(shoal.run(command, table, "--format", "json").rows[0])
    assert lines(shoal, command, table, "--format", "csv")[0] == ",".join(fields)
    verbose = shoal.run(command, table, "--verbose").stdout
    assert [field for field in fields if field not in verbose] == []
    assert verbose != shoal.run(command, table).stdout


def test_vacuum_counts_the_folder_before_and_after(shoal, tmp_path):
    table = write_fragments(tmp_path / "t", ROWS, 25)
    shoal.optimize(table)
    arguments = ("vacuum", table, "--retain-hours", "0")
    shown = lines(shoal, *arguments, "--dry-run", conf=NO_RETENTION)
    assert grid(shown)["files"] == ["26", "1"]
    assert sum(line.endswith(".parquet") for line in shown) == 20
    assert "and 5 more" in shown[-1]
    assert shoal.run(*arguments, "--dry-run", "-v", conf=NO_RETENTION).stdout.count(".parquet") == 25
    before = size(sum(file.stat().st_size for file in table.glob("*.parquet")))
    shown = lines(shoal, *arguments, conf=NO_RETENTION)
    assert shown[0].endswith(f"committed version {latest_version(table)}.")
    assert (grid(shown)["size"], len(data_files(table))) == ([before, live_size(table)], 1)


def test_statements_without_a_command_have_summaries_too(shoal):
    shoal.sql(
        "CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true, delta.dataSkippingNumIndexedCols = 0) "
        "AS SELECT id FROM range(2000); INSERT INTO t SELECT id FROM range(2000, 4000); DELETE FROM t WHERE id < 1200;"
        "ALTER TABLE t SET TBLPROPERTIES (delta.dataSkippingNumIndexedCols = 1)"
    )
    shown = lines(shoal, "sql", "ANALYZE TABLE t COMPUTE DELTA STATISTICS")
    assert [cell.split(" (")[0] for cell in grid(shown)["lookup on id"]] == ["2 files", "1 file"]
    assert shown[-1].startswith("Gave statistics to 2 files")
    shown = lines(shoal, "sql", "REORG TABLE t APPLY (PURGE)")
    assert (shown[0].split()[0], shown[-1]) == ("Purged", "Dropped 1,200 deleted rows.")
    shown = lines(shoal, "sql", "RESTORE t TO VERSION AS OF 0")
    assert re.fullmatch(rf"Restored \S+ to version 0 in {TIME}, and committed version 6\.", shown[0])
    assert grid(shown)["files"] == ["2", "1"]


def test_describe_and_check(shoal, tmp_path):
    table = write_fragments(tmp_path / "t", ROWS, 2, partition_by="part")
    facts = grid(lines(shoal, "describe", table))
    assert (facts["files"], facts["size"], facts["partitioned by"]) == (["4"], [live_size(table)], ["part"])
    shown = lines(shoal, "check", table)
    assert (shown[0].endswith("no problems."), grid(shown)["rows"]) == (True, ["600"])
    lost = next(table.glob("*/*.parquet"))
    lost.unlink()
    shown = lines(shoal, "check", table, code=1)
    assert "1 of 4 files failed" in shown[0]
    assert lost.name in shown[1]


def test_history_has_a_line_for_each_commit_of_any_engine(shoal, table):
    DeltaTable(table).delete("id < 7")
    DeltaTable(table).optimize.compact()
    shoal.sql(f"MERGE INTO {delta(table)} t USING range(10) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET day = 0")
    commits = grid(lines(shoal, "history", table))
    assert list(commits) == ["version", *"876543210"]
    assert commits["8"][1:] == ["MERGE", "Shoal", f"3 rows updated, {len(live_files(table))} files added, 1 removed"]
    assert commits["7"][1:] == ["OPTIMIZE", "delta-rs", "1 file added, 6 removed"]
    assert commits["6"][3] == "7 rows deleted, 1 file added, 1 removed"
    assert commits["0"][3] == "100 rows inserted, 1 file added"
    assert list(grid(lines(shoal, "history", table, "--limit", "2"))) == ["version", "8", "7"]
    assert len(shoal.run("history", table, "--limit=3", "--format", "json").rows) == 3
    assert "whole number" in shoal.run("history", table, "--limit", "1; DROP TABLE t", code=2).stderr


def test_maintain_names_only_the_tables_that_needed_something_and_those_that_failed(shoal, tmp_path):
    for name, count in (("needy", 3), ("well", 1), ("broken", 2)):
        write_fragments(tmp_path / "lake" / name, ROWS, count)
    (tmp_path / "lake/broken/_delta_log/00000000000000000001.json").write_text("{")
    before = live_size(tmp_path / "lake/needy")
    shown = lines(shoal, "maintain", "lake", code=1)
    assert shown[0].endswith(": 1 optimized, 1 healthy, 1 failed.")
    outcome, version, _, work = grid(shown)["needy"]
    assert (outcome, version) == ("optimized", "version 3")
    assert work == f"3 files ({before}) became 1 file ({live_size(tmp_path / 'lake/needy')})"
    assert f"now 1 file ({live_size(tmp_path / 'lake/needy')})" in shown[2]
    assert f"{tmp_path}/lake/broken failed." in shown
    assert "well" not in "".join(shown)


def paste_commands(shoal, shown, shell):
    commands = [line for line in shown.split("\n") if line.startswith("      shoal ")]
    assert commands
    env = os.environ | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    subprocess.run([shell, "-e"], input="\n".join(commands), text=True, cwd=shoal.folder, env=env, check=True)


@pytest.mark.parametrize(
    ("name", "shell"),
    [
        ("plain", "sh"),
        ('it\'s "a" `touch x` $(touch x) \\ *; ü!', "sh"),
        ("new\nline' \\ $(touch x) 1" + HOSTILE, "bash"),
    ],
)
@pytest.mark.parametrize("operand", ["table", "root"])
def test_the_commands_of_health_can_be_pasted_whatever_the_path(shoal, tmp_path, name, shell, operand):
    table = tmp_path / "lake" / name
    shoal.sql(
        f"CREATE TABLE {delta(table)} TBLPROPERTIES (delta.dataSkippingNumIndexedCols = 0) AS SELECT 1 AS a;"
        f"INSERT INTO {delta(table)} VALUES (2);"
        f"ALTER TABLE {delta(table)} SET TBLPROPERTIES (delta.dataSkippingNumIndexedCols = 1)"
    )
    shown = shoal.run("health", table if operand == "table" else "lake").stdout
    assert "has 2 findings.\n  - " in shown
    assert re.findall(r"^      shoal (\w+)", shown, re.MULTILINE) == ["optimize", "sql"]
    paste_commands(shoal, shown, shell)
    assert lines(shoal, "health", table)[0].endswith("has no findings.")
    assert [path.name for path in tmp_path.iterdir()] == ["lake"]


@pytest.mark.parametrize(("column", "command"), [("p", "optimize"), ("`it's`", "sql")])
def test_the_command_that_drops_tiny_partitions_can_be_pasted(shoal, column, command):
    shoal.sql(f"CREATE TABLE t PARTITIONED BY ({column}) AS SELECT id, id % 10 AS {column} FROM range(20)")
    shown = shoal.run("health", "t").stdout
    assert f"      shoal {command} " in shown
    paste_commands(shoal, shown, "sh")
    assert grid(lines(shoal, "describe", "t"))["clustered by"] == [column]


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        *(([command, HOSTILE], 0) for command in ["optimize", "vacuum", "describe", "history", "check", "health"]),
        (["maintain", ".", "--vacuum"], 0),
        (["maintain", ".", "--vacuum", "--log", "text"], 0),
        (["describe", HOSTILE, "--format", "csv"], 0),
        (["describe", HOSTILE, "--format", "json", "--log", "json"], 0),
        (["sql", f"SELECT `{HOSTILE}`"], 1),
        (["sql", "-f", HOSTILE + "?"], 2),
        ([HOSTILE], 2),
    ],
)
def test_nobodys_text_drives_the_terminal(shoal, arguments, code):
    table = delta(HOSTILE)
    shoal.sql(
        f"CREATE TABLE {table} COMMENT '{HOSTILE}' TBLPROPERTIES ('{HOSTILE}' = '{HOSTILE}') AS SELECT 1 AS a;"
        f"INSERT INTO {table} VALUES (2)",
        conf={"spark.databricks.delta.commitInfo.userMetadata": HOSTILE},
    )
    shown = on_terminal(shoal, *arguments, streams=("stdout", "stderr"), term="dumb", code=code).replace("\r\n", "\n")
    assert r"\u001b]0;x\u0007\u009b2J\u202e" in shown
    assert {letter for letter in shown if unicodedata.category(letter) in ("Cc", "Cf")} == {"\n"}


def test_describe_and_health_say_that_a_table_is_cut_by_a_workload(shoal, tmp_path):
    shoal.sql("""CREATE TABLE t TBLPROPERTIES (delta.targetFileSize = '16k')
        AS SELECT id, pmod(hash(id), 1000) AS a, pmod(hash(id, 1), 1000) AS b FROM range(40000)""")
    (tmp_path / "log.sql").write_text("".join(f"a > {970 + n}; b < {10 + n};" for n in range(20)))
    shoal.run("optimize", "t", "--queries", tmp_path / "log.sql")
    described = shoal.run("describe", "t").stdout
    assert re.search(r"shoal.clustering.workload = \([\d.]+ \w+ of JSON\)\n", described)
    for printed in (described, shoal.run("health", "t").stdout):
        assert re.search(r"cut by +a workload that filters on a, b\n", printed)
    shoal.sql("ALTER TABLE t CLUSTER BY (a)")
    assert "workload" not in shoal.run("describe", "t").stdout
