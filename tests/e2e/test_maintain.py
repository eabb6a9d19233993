"""MAINTAIN."""

import datetime as dt
import shutil
import threading
import time

import pyarrow as pa
import pytest

from harness import actions, assert_table_holds, data_files, delta, latest_version, live_files, write_fragments
from harness.bucket import Bucket
from harness.layouts import paths, points, state
from harness.log import commit_path, edit_commit
from harness.program import parse_json_lines

FORGETFUL = "delta.deletedFileRetentionDuration = 'interval 0 seconds'"


@pytest.fixture
def lake(tmp_path):
    for name, row_count, file_count in (("few", 20_000, 2), ("deep/many", 2000, 8), ("one", 10, 1)):
        write_fragments(tmp_path / "lake" / name, points(row_count), file_count)
    return tmp_path / "lake"


def maintain(shoal, lake, *flags, code=0):
    rows = shoal.run("maintain", lake, "--format", "json", *flags, code=code).rows
    return [(row["path"].removeprefix(f"{lake}/"), row["outcome"]) for row in rows]


def test_maintain_goes_by_gain_within_its_budget(shoal, lake):
    before = state(lake / "deep/many")
    assert maintain(shoal, lake, "--dry-run") == [("deep/many", "planned"), ("few", "planned"), ("one", "healthy")]
    assert state(lake / "deep/many") == before
    assert maintain(shoal, lake, "--budget", "200k") == [
        ("deep/many", "optimized"),
        ("few", "overBudget"),
        ("one", "healthy"),
    ]
    assert (lake / "deep/many/_delta_log" / f"{8:020}.checkpoint.parquet").exists()
    assert_table_holds(lake / "deep/many", points(2000))
    assert "no tables under" in shoal.run("maintain", "absent", code=1).stderr


@pytest.mark.parametrize("is_clustered", [False, True])
def test_a_table_larger_than_the_budget_is_done_over_several_runs(shoal, lake, is_clustered):
    large = write_fragments(lake / "large", points(30_000), 30, configuration={"delta.targetFileSize": "131072"})
    if is_clustered:
        shoal.sql(f"""ALTER TABLE {delta(large)} SET TBLPROPERTIES (shoal.clustering.portable = true);
                      ALTER TABLE {delta(large)} CLUSTER BY (a, b)""")
    before = state(large)
    assert dict(maintain(shoal, lake, "--budget", "400k", "--dry-run"))["large"] == "partlyPlanned"
    assert state(large) == before
    outcomes = []
    while len(outcomes) < 8 and outcomes[-1:] != ["healthy"]:
        rows = shoal.run("maintain", lake, "--budget", "400k", "--format", "json").rows
        assert sum(row["rewriteBytes"] for row in rows if row["outcome"] != "overBudget") <= 400 << 10
        assert {row["outcome"] for row in rows if row["path"].endswith("many")} == {
            "healthy" if outcomes else "optimized"
        }
        outcomes += [row["outcome"] for row in rows if row["path"] == str(large)]
    assert (outcomes[:2], outcomes[-1]) == (["partlyOptimized"] * 2, "healthy")
    assert_table_holds(large, points(30_000))


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_maintain_gives_the_notices_of_the_single_commands_with_their_table(shoal, lake, flags):
    edit_commit(lake / "few", 0, "add", lambda add: add.update(tags={"VORDER": "true"}))
    alone = shutil.copytree(lake, lake.with_name("alone"))
    expected = []
    for name in ("deep/many", "few", "one"):
        notices = shoal.run("optimize", alone / name).notices + shoal.run("vacuum", alone / name, *flags).notices
        expected += [f"{lake / name}: {notice}" for notice in notices]
    assert any("Microsoft's V-Order" in notice for notice in expected)
    assert sorted(shoal.run("maintain", lake, "--vacuum", *flags).notices) == sorted(expected)


def test_one_tables_failure_leaves_the_rest_done(shoal, lake):
    next((lake / "deep/many").glob("*.parquet")).unlink()
    retention = "delta.deletedFileRetentionDuration = 'interval 0 seconds'"
    shoal.sql(f"ALTER TABLE {delta(lake / 'few')} SET TBLPROPERTIES ({retention})")
    assert maintain(shoal, lake, "--vacuum", code=1) == [
        ("deep/many", "failed"),
        ("few", "optimized"),
        ("one", "healthy"),
    ]
    assert len(list((lake / "few").glob("*.parquet"))) == 1


def test_runs_may_overlap(shoal, lake):
    for process in [shoal.start("maintain", lake, "--vacuum") for _ in range(4)]:
        shoal.finish(process)
    assert {outcome for _, outcome in maintain(shoal, lake)} == {"healthy"}
    assert_table_holds(lake / "few", points(20_000))


def by_name(run, root):
    return {row["path"].removeprefix(f"{root}/"): row for row in run.rows}


def test_a_row_accounts_for_what_was_written_and_deleted(shoal, lake):
    few = lake / "few"
    shoal.sql(f"ALTER TABLE {delta(few)} SET TBLPROPERTIES ({FORGETFUL})")
    commit_path(write_fragments(lake / "torn", points(1), 1), 0).write_text("{torn")
    old_bytes = sum(path.stat().st_size for path in data_files(few))
    rows = by_name(shoal.run("maintain", lake, "--vacuum", "--format", "json", code=1), lake)
    (new,) = data_files(few)
    counted = ["numFilesRemoved", "numFilesAdded", "numBytesAdded", "numFilesVacuumed", "numBytesVacuumed"]
    assert [rows["few"][name] for name in counted] == [2, 1, new.stat().st_size, 2, old_bytes]
    assert [rows["one"][name] for name in counted] == [0] * 5
    assert rows["deep/many"]["numBytesVacuumed"] == 0
    for name in ("few", "one", "deep/many"):
        assert rows[name]["version"] == latest_version(lake / name)
    assert rows["few"]["durationMs"] > 0
    assert "not valid JSON" in rows["torn"]["error"]
    assert (list(rows["torn"])[-1], rows["torn"]["outcome"], rows["torn"]["version"]) == ("error", "failed", None)


def test_a_row_says_what_a_lookup_read_before_and_after(shoal, lake):
    table = delta(lake / "keyed")
    rows = "SELECT id, id % 100 AS a FROM range(1000)"
    shoal.sql(f"CREATE TABLE {table} CLUSTER BY (a) AS {rows}; INSERT INTO {table} {rows}; INSERT INTO {table} {rows}")
    old_bytes = sum(file["size"] for file in live_files(lake / "keyed"))
    rows = by_name(shoal.run("maintain", lake, "--format", "json"), lake)
    names = ["lookupFilesBefore", "lookupBytesBefore", "lookupFilesAfter", "lookupBytesAfter"]
    assert [rows["keyed"][name] for name in names] == [3, old_bytes, 1, live_files(lake / "keyed")[0]["size"]]
    assert [rows["one"][name] for name in names] == [None] * 4


def test_a_dry_run_says_what_it_would_vacuum(shoal, lake):
    few = lake / "few"
    old_bytes = sum(path.stat().st_size for path in data_files(few))
    shoal.sql(f"ALTER TABLE {delta(few)} SET TBLPROPERTIES ({FORGETFUL}); OPTIMIZE {delta(few)}")
    before = set(lake.rglob("*"))
    row = by_name(shoal.run("maintain", lake, "--vacuum", "--dry-run", "--format", "json"), lake)["few"]
    assert (row["numFilesVacuumed"], row["numBytesVacuumed"], row["vacuumed"]) == (2, old_bytes, False)
    assert "\nWould vacuum 2 files (" in shoal.run("maintain", lake, "--vacuum", "--dry-run").stdout
    assert set(lake.rglob("*")) == before


NAMES = ["gold/sales", "gold/tmp_1", "raw/eu/sales", "raw/it's", "tmp_2"]


@pytest.fixture
def named(shoal, tmp_path):
    shoal.sql(";".join(f"CREATE TABLE {delta(tmp_path / 'lake' / name)} (id INT)" for name in NAMES))
    return tmp_path / "lake"


def test_patterns_choose_tables_however_they_are_typed(shoal, named):
    for flags, numbers in [
        (["--include", "gold/*"], [0, 1]),
        (["--include", "sales"], [0, 2]),
        (["--include=raw", "--include", "tmp_?", "--exclude", "gold", "--exclude", "it's"], [2, 4]),
        (["--exclude", "tmp_*"], [0, 2, 3]),
        (["--exclude", "raw/*/sales"], [0, 1, 3, 4]),
        (["--include", "gold*sales", "--include", "tmp_2"], [4]),
        *((["--exclude", typed], [0, 1, 4]) for typed in ("RAW", "raw/", "./lake/raw/", "raw/**", named / "raw")),
    ]:
        assert [name for name, _ in maintain(shoal, named, *flags)] == [NAMES[n] for n in numbers], flags


def test_a_table_is_matched_by_its_own_name_in_any_case_or_as_sql_writes_it(shoal, tmp_path):
    names = ["finance/invoices", "old [1]", "Été"]
    shoal.sql(";".join(f"CREATE TABLE {delta(tmp_path / 'lake' / name)} (id INT)" for name in names))
    for pattern, number in [("Finance.invoices", 0), ("old [1]", 1), ("éT*", 2), ("E\u0301te\u0301", 2)]:
        assert maintain(shoal, tmp_path / "lake", "--include", pattern) == [(names[number], "healthy")]
    assert "Commas don't separate" in shoal.run("maintain", "lake", "--exclude", "finance,old*").notices[0]


def test_a_pattern_that_matches_nothing_is_pointed_out(shoal, named):
    notices = shoal.run("maintain", named, "--exclude", "lake", "--exclude", "gold").notices
    assert [notice for notice in notices if "matches no table" in notice] == [
        "the pattern 'lake' matches no table. It should match a path such as gold/sales"
    ]
    assert "leave none of the 5 tables" in shoal.run("maintain", named, "--include", "glod", code=1).stderr


def test_a_table_that_opts_out_is_not_touched(shoal, lake):
    table = lake / "deep/many"
    shoal.sql(f"ALTER TABLE {delta(table)} SET TBLPROPERTIES (shoal.maintain.enabled = FALSE)")
    before = set(table.rglob("*"))
    assert dict(maintain(shoal, lake, "--vacuum", "--include", "many", "--include", "few")) == {
        "few": "optimized",
        "deep/many": "optedOut",
    }
    assert set(table.rglob("*")) == before
    shoal.sql(f"ALTER TABLE {delta(table)} UNSET TBLPROPERTIES (shoal.maintain.enabled)")
    assert dict(maintain(shoal, lake))["deep/many"] == "optimized"


@pytest.mark.parametrize("is_clustered", [False, True])
@pytest.mark.parametrize("budget", [[], ["--budget", "35k"]])
def test_files_with_microsofts_vorder_can_be_kept(shoal, lake, is_clustered, budget):
    table = lake / "deep/many"
    for version in (1, 2, 6):
        edit_commit(table, version, "add", lambda add: add.update(tags={"VORDER": "true"}))
    kept = {actions(table, "add", version)[0]["path"] for version in (1, 2, 6)}
    if is_clustered:
        shoal.sql(f"""ALTER TABLE {delta(table)} SET TBLPROPERTIES (shoal.clustering.portable = true);
                      ALTER TABLE {delta(table)} CLUSTER BY (a, b)""")
    run = shoal.run("maintain", table, "--keep-vorder", *budget)
    assert run.notices == [f"{table}: leaving 3 files with Microsoft's V-Order alone"]
    assert kept < paths(table) and len(paths(table)) < 8
    for _ in range(3 * len(budget)):
        shoal.run("maintain", table, "--keep-vorder", *budget)
    assert (maintain(shoal, table, "--keep-vorder"), len(paths(table))) == ([(str(table), "healthy")], 4)
    assert_table_holds(table, points(2000))
    shoal.run("maintain", table)
    assert not kept & paths(table)


def test_the_time_limit_needs_a_unit(shoal, named):
    good = ["90s", "45m", "1.5h", "1h30m", "2 Hours", " 1 day 10 min ", "60000ms"]
    rows = shoal.sql(
        ";".join(f"MAINTAIN '{named}' DRY RUN TIME LIMIT '{limit}' INCLUDE 'tmp_2'" for limit in good)
    ).rows
    assert [row["outcome"] for row in rows] == ["healthy"] * len(good)
    for limit in ["90", "0s", "-5m", "1h30", "1,5h", "2 weeks", "h", "1.2.3s", "9999d"]:
        assert "such as 90s" in shoal.run("maintain", named, f"--time-limit={limit}", code=1).stderr
    shoal.fails(f"MAINTAIN '{named}' VACUUM VACUUM", "given twice")
    shoal.fails(f"MAINTAIN '{named}' QUICKLY", "expected INCLUDE")


class HookedBucket(Bucket):
    """Calls `hook` with each request's method and path before it answers."""

    hook = staticmethod(lambda method, path: None)

    def answer(self, request):
        self.hook(request.command, request.path)
        return super().answer(request)

    def copy_to(self, folder):
        for key, (content, _) in self.objects.items():
            (folder / key).parent.mkdir(parents=True, exist_ok=True)
            (folder / key).write_bytes(content)
        return folder


@pytest.fixture
def bucket(shoal):
    """The tables a and b, each of which has two files in each of three partitions."""
    with HookedBucket() as mock:
        shoal.conf |= {f"shoal.storage.{key}": value for key, value in mock.options.items()}
        for table in (delta("gs://bucket/a"), delta("gs://bucket/b")):
            shoal.sql(f"""CREATE TABLE {table} PARTITIONED BY (p) TBLPROPERTIES ({FORGETFUL})
                AS SELECT id, id % 3 AS p FROM range(6); INSERT INTO {table} SELECT id, id % 3 FROM range(6, 12)""")
        yield mock


BUCKET_ROWS = pa.table({"id": range(12), "p": [number % 3 for number in range(12)]})


def run_out_of_time(shoal, bucket, is_held, format="json"):
    """Holds the first such request until the time is up. On a machine too slow to get there, it allows more time."""
    before = dict(bucket.objects)
    for seconds in (1, 5, 25):
        reached, start = [], time.monotonic()

        def hold(method, path, reached=reached, seconds=seconds):
            if is_held(method, path) and not reached:
                reached.append(time.monotonic())
                time.sleep(seconds)

        bucket.objects, bucket.hook = dict(before), hold
        flags = ["--time-limit", f"{seconds}s", "--vacuum", "--format", format]
        run = shoal.run("maintain", "gs://bucket", *flags, conf={"shoal.threads": 1, "shoal.memory.limit": "32m"})
        if reached and reached[0] - start < seconds:
            return run
    raise AssertionError("the request never came in time")


def reads_second_partition(method, path):
    return method == "GET" and "/a/p%3D1/" in path.replace("=", "%3D")


def test_the_summary_counts_only_the_files_that_were_replaced_in_time(shoal, bucket):
    assert " 2 files became 1 file " in run_out_of_time(shoal, bucket, reads_second_partition, "table").stdout


def test_the_time_limit_keeps_the_partitions_that_were_finished(shoal, bucket, tmp_path):
    run = run_out_of_time(shoal, bucket, reads_second_partition)
    assert [(row["outcome"], row["numFilesRemoved"], row["version"], row["error"]) for row in run.rows] == [
        ("outOfTime", 2, 2, None),
        ("outOfTime", 0, 1, None),
    ]
    assert run.notices == ["the time limit left 2 of 2 tables unfinished. What was done is kept"]
    table = bucket.copy_to(tmp_path / "copy") / "a"
    assert (len(live_files(table)), len(data_files(table))) == (5, 7)
    assert_table_holds(table, BUCKET_ROWS)
    rows = by_name(shoal.run("maintain", "gs://bucket", "--format", "json"), "gs://bucket")
    assert (rows["a"]["numFilesRemoved"], rows["b"]["numFilesRemoved"]) == (4, 6)


def test_a_table_that_gets_nowhere_in_the_time_suggests_a_budget(shoal, bucket):
    before = set(bucket.objects)
    run = run_out_of_time(shoal, bucket, lambda method, path: method == "GET" and ".parquet" in path)
    assert run.notices[0].startswith("gs://bucket/a: the time ran out") and "budget" in run.notices[0]
    assert set(bucket.objects) == before


def test_a_vacuum_that_the_time_limit_stops_logs_its_end(shoal, bucket, tmp_path):
    run = run_out_of_time(shoal, bucket, lambda method, path: method == "PUT" and path.endswith(f"{3:020}.json"))
    assert (run.rows[0]["outcome"], run.rows[0]["vacuumed"], run.rows[0]["version"]) == ("outOfTime", False, 4)
    table = bucket.copy_to(tmp_path / "copy") / "a"
    assert actions(table, "commitInfo")[0]["operation"] == "VACUUM END"
    assert_table_holds(table, BUCKET_ROWS)


@pytest.mark.parametrize(("limit", "expected"), [("1g", True), ("40m", False)])
def test_small_tables_run_side_by_side_if_memory_allows(shoal, bucket, limit, expected):
    """The first table to write a file waits for the other to do so, for long only if that is expected."""
    writers, other, met = [], threading.Event(), []

    def meet(method, path):
        if method == "PUT" and "/part-" in path:
            writers.append(path.split("/")[2])
            if len(set(writers)) > 1:
                other.set()
            elif not met:
                met.append(other.wait(60 if expected else 0.3))

    bucket.hook = meet
    shoal.run("maintain", "gs://bucket", conf={"shoal.threads": 2, "shoal.memory.limit": limit})
    assert (set(met), set(writers)) == ({expected}, {"a", "b"})


def test_many_threads_give_what_one_gives(shoal, tmp_path):
    one = tmp_path / "one"
    table = delta(one / "t0")
    shoal.sql(f"CREATE TABLE {table} AS SELECT id FROM range(9); INSERT INTO {table} SELECT id FROM range(9, 20)")
    for number in range(1, 40):
        shutil.copytree(one / "t0", one / f"t{number}")
    for path in (one / "t17").glob("*.parquet"):
        path.unlink()
    many = shutil.copytree(one, tmp_path / "many")
    budget = ["--budget", 30 * sum(path.stat().st_size for path in data_files(one / "t0"))]
    shoal.conf["shoal.threads"] = 1
    expected = maintain(shoal, one, *budget, code=1)
    shoal.conf["shoal.threads"] = 8
    assert maintain(shoal, many, *budget, code=1) == expected
    assert {outcome for _, outcome in expected} == {"optimized", "overBudget", "failed"}
    assert_table_holds(many / "t1", pa.table({"id": range(20)}))


@pytest.mark.in_process
def test_python_has_every_option(package, lake):
    session = package.connect(lake)
    edit_commit(lake / "few", 0, "add", lambda add: add.update(tags={"VORDER": "true"}))
    (row,) = session.maintain(lake, include="deep", budget=1, dry_run=True)
    assert (row["outcome"], row["version"]) == ("overBudget", 7)
    rows = session.maintain(lake, exclude=["one"], time_limit=dt.timedelta(hours=1), keep_vorder=True, vacuum=True)
    assert [(row["outcome"], row["vacuumed"]) for row in rows] == [("optimized", True), ("healthy", True)]
    assert [row["path"] for row in session.health(lake, exclude="many")] == [str(lake / "few"), str(lake / "one")]
    with pytest.raises(package.Error, match="such as 90s"):
        session.maintain(lake, time_limit="soon")


def test_the_log_names_each_tables_commits_and_outcome(shoal, lake):
    next((lake / "few").glob("*.parquet")).unlink()
    run = shoal.run(
        "maintain", lake, "--vacuum", "--log", "json", "--format", "json", code=1, conf={"shoal.threads": 4}
    )
    lines = parse_json_lines(run.stderr)
    assert sorted((line["table"], line["outcome"], "error" in line) for line in lines if line["event"] == "table") == [
        (str(lake / "deep/many"), "optimized", False),
        (str(lake / "few"), "failed", True),
        (str(lake / "one"), "healthy", False),
    ]
    commits = {(line["table"], line["version"]) for line in lines if line["event"] == "commit"}
    assert commits == {(str(lake / "deep/many"), n) for n in (8, 9, 10)} | {(str(lake / "one"), n) for n in (1, 2)}
