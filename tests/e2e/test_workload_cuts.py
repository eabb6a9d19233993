"""OPTIMIZE with a query log: cuts that are chosen for a workload, and the summary that later runs follow."""

import json
import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import write_deltalake

from harness import assert_same_rows, assert_table_holds, commit_info, latest_version, metadata, read_deltalake
from harness.layouts import DB, assert_at_rest, assert_no_data_change, paths, reasons, sizes, state, tag_values
from harness.log import live_files, protocol, set_foreign, stats
from harness.pages import cells
from harness.paused import Paused
from harness.program import Shoal, delta

SUMMARY, TAG = "shoal.clustering.workload", "SHOAL_WORKLOAD"
CUBE = DB + "optimize.clustering.mergeStrategy.minCubeSize."
FIRST_DAY, DAYS, ROWS = date(2024, 1, 1), 100, 40_000
TARGET_BYTES = 24 << 10
SMALL_FILES = {"delta.targetFileSize": f"{TARGET_BYTES}"}


def events(count=ROWS, first_day=0, days=DAYS):
    """In order of day. `state` is 'failed' in one row of 200."""
    rng = np.random.default_rng(first_day)
    numbers = np.arange(count)
    return pa.table(
        {
            "id": numbers + first_day * ROWS,
            "day": np.datetime64(FIRST_DAY) + first_day + numbers * days // count,
            **{name: rng.integers(1000, size=count, dtype=np.int32) for name in "abcd"},
            "state": rng.choice(["done", "failed", "open"], count, p=[0.6, 0.005, 0.395]),
            "payload": [rng.bytes(12) for _ in numbers],
        }
    )


def dashboard(rounds=20, seed=0, days=DAYS):
    """Each query is a list of (column, low, high)."""
    rng = random.Random(seed)

    def one(column):
        return column, (value := rng.randrange(1000)), value

    week = "day", str(FIRST_DAY + timedelta(days - 7)), None
    return [
        query
        for _ in range(rounds)
        for query in (
            [week, one("a")],
            [week, one("b")],
            [("c", rng.randrange(960, 990), None)],
            [("d", None, rng.randrange(10, 40))],
            [("state", "failed", "failed")],
        )
    ]


def lookups(column, count=30):
    return [[(column, value, value)] for value in random.Random(0).sample(range(1000), count)]


def text(query):
    def term(column, low, high):
        if low == high:
            return f"{column} = {low!r}"
        return " AND ".join(f"{column} {sign} {end!r}" for sign, end in ((">=", low), ("<=", high)) if end is not None)

    return f"SELECT * FROM t WHERE {' AND '.join(term(*each) for each in query)}"


def learn(shoal, table, queries, *flags, **options):
    """Runs `shoal optimize --queries`. A query is a list of terms, or text."""
    log = shoal.folder / "log.sql"
    log.write_text("".join(f"{query if isinstance(query, str) else text(query)};\n" for query in queries))
    return shoal.run("optimize", table, "--queries", log, *flags, "--format", "json", **options)


def share_of(parts, queries):
    """The mean share of rows that the queries read. A part is (row count, minima, maxima)."""

    def reads(query, least, most):
        return all(
            name in least and (low is None or most[name] >= low) and (high is None or least[name] <= high)
            for name, low, high in query
        )

    read = sum(count for query in queries for count, *bounds in parts if reads(query, *bounds))
    return read / len(queries) / sum(count for count, _, _ in parts)


def share_read(table, queries, without=()):
    files = [stats(add) for add in live_files(table) if add["path"] not in without]
    return share_of([(file["numRecords"], file["minValues"], file["maxValues"]) for file in files], queries)


def share_of_pages(table, queries):
    def ends(page, pick):
        return {name: pick(page[name]).as_py() for name in ("a", "b", "c", "d", "state")} | {
            "day": str(pick(page["day"]))
        }

    return share_of([(len(page), ends(page, pc.min), ends(page, pc.max)) for page in cells(table)], queries)


def summary(table):
    stored = metadata(table)["configuration"].get(SUMMARY)
    return stored and json.loads(stored)


def keys(shoal, table):
    return shoal.row(f"DESCRIBE DETAIL {delta(table)}")["clusteringColumns"]


def make(path, rows=None, properties=SMALL_FILES, **options):
    write_deltalake(path, events() if rows is None else rows, configuration=properties, **options)
    return path


@pytest.fixture
def table(tmp_path):
    return make(tmp_path / "t")


@pytest.fixture(scope="module")
def learned_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    learn(Shoal(folder), make(folder / "t"), dashboard())
    return folder / "t"


@pytest.fixture
def learned(learned_once, tmp_path):
    return shutil.copytree(learned_once, tmp_path / "t")


UNSEEN = dashboard(seed=1)


def test_unseen_queries_read_far_less_than_with_the_best_keys(shoal, table, tmp_path):
    before = protocol(table)
    (notice,) = learn(shoal, table, dashboard()).notices
    assert notice.startswith("cutting by the workload, on 6 columns")
    assert (latest_version(table), protocol(table)) == (1, before)
    assert tag_values(table, TAG) == {summary(table)["id"]}
    assert_no_data_change(table)
    assert_table_holds(table, events())
    assert TARGET_BYTES / 2 <= min(sizes(table)) <= max(sizes(table)) <= TARGET_BYTES * 1.25
    assert_at_rest(shoal, table)
    assert shoal.row(f"DESCRIBE HEALTH {delta(table)}")["findings"] == []

    by_keys = make(tmp_path / "by_keys")
    shoal.optimize(by_keys, "--cluster-by", ",".join(keys(shoal, table)))
    assert share_read(table, UNSEEN) < min(0.12, 0.4 * share_read(by_keys, UNSEEN))
    assert share_read(table, [[("state", "failed", "failed")]]) < 0.15


@pytest.mark.slow
def test_pages_follow_the_workload_and_keep_their_rows_in_order(shoal, tmp_path):
    table, by_keys = (make(tmp_path / name, properties={}) for name in ("t", "by_keys"))
    learn(shoal, table, dashboard())
    shoal.optimize(by_keys, "--cluster-by", ",".join(keys(shoal, table)))
    assert len(paths(table)) == 1
    assert share_of_pages(table, UNSEEN) < 0.6 * share_of_pages(by_keys, UNSEEN)
    for page in cells(table):
        assert page["id"].to_pylist() == sorted(page["id"].to_pylist())


def test_the_summary_holds_no_literal(shoal, tmp_path):
    rows = events(15_000)
    table = make(tmp_path / "t", rows.set_column(2, "a", pc.add(rows["a"], 77_123_000)))
    secret = [[("a", 77_123_456, 77_123_456), ("day", "2024-04-02", None)]] * 20
    learn(shoal, table, dashboard() + secret)
    assert ["a"] in summary(table)["columns"]
    logged = json.dumps([metadata(table), commit_info(table)["operationParameters"]])
    days_since_1970 = (date(2024, 4, 2) - date(1970, 1, 1)).days
    for word in ("77123", "failed", "2024-", "SELECT", f",{days_since_1970}]"):
        assert word not in logged


@pytest.mark.slow
def test_many_columns_and_shapes_give_a_bounded_summary_and_gain_statistics(shoal, tmp_path):
    rng, names = np.random.default_rng(0), [f"c{number}" for number in range(40)]
    rows = pa.table({name: rng.integers(1000, size=3000, dtype=np.int32) for name in names})
    table = make(tmp_path / "t", rows, {"delta.targetFileSize": "12000"})
    tails = [[(name, 990, None)] for name in names[-6:]]
    rare = [[(str(name), 900, None) for name in rng.choice(names, 10, replace=False)] for _ in range(150)]
    run = learn(shoal, table, tails * 40 + rare)
    properties = metadata(table)["configuration"]
    assert "columns that have no statistics" in run.stderr
    assert properties["delta.dataSkippingNumIndexedCols"] == "40"
    assert len(properties[SUMMARY]) < 30_000
    assert 6 < len(summary(table)["columns"]) <= 32
    assert share_read(table, tails) < 0.2
    assert_table_holds(table, rows)


def test_a_list_of_columns_with_statistics_is_extended(shoal, tmp_path):
    table = make(tmp_path / "t", properties=SMALL_FILES | {"delta.dataSkippingStatsColumns": "id,a"})
    learn(shoal, table, dashboard())
    listed = metadata(table)["configuration"]["delta.dataSkippingStatsColumns"].split(",")
    assert (listed[:2], set(listed[2:])) == (["id", "a"], {"day", "b", "c", "d", "state"})
    assert set(stats(live_files(table)[0])["minValues"]) == set(listed)


@pytest.mark.parametrize("on_write", [False, True])
def test_later_rows_follow_the_summary_and_its_window_moves(shoal, learned, on_write):
    old, stored, new_rows = paths(learned), summary(learned), events(ROWS, DAYS, 40)
    if on_write:
        source = make(shoal.folder / "source", new_rows)
        shoal.sql(
            f"INSERT INTO {delta(learned)} SELECT * FROM {delta(source)}", conf={"shoal.clustering.onWrite": True}
        )
    else:
        write_deltalake(learned, new_rows, mode="append")
        assert set(reasons(shoal.optimize(learned))) == {"unclustered"}
    assert old < paths(learned)
    assert (summary(learned), tag_values(learned, TAG)) == (stored, {stored["id"]})
    assert_at_rest(shoal, learned)

    def lookups_in_week(first_day):
        week = "day", *(str(FIRST_DAY + timedelta(day)) for day in (first_day, first_day + 6))
        return share_read(learned, [[week, *query] for query in lookups("a")], without=old)

    # A week is 17.5% of the new rows, and only cuts on `a` within it can bring its lookups below that.
    assert lookups_in_week(DAYS + 33) < 0.175 < lookups_in_week(DAYS + 20) / 2
    assert share_read(learned, [[("c", 980, None)]], without=old) < 0.12
    assert_table_holds(learned, pa.concat_tables([events(), new_rows]))


@pytest.mark.parametrize("on_write", [False, True])
def test_new_rows_are_not_cut_for_a_range_that_lies_below_them(shoal, table, on_write):
    oldest_ids = [[("id", None, 4000), *query] for query in lookups("a", 60)]
    learn(shoal, table, oldest_ids + [[("c", 980, None)]] * 10 + [[("d", None, 20)]] * 10 + lookups("b", 5))
    assert summary(table)
    old = paths(table)
    source = make(shoal.folder / "source", events(ROWS // 2, DAYS))
    shoal.sql(f"INSERT INTO {delta(table)} SELECT * FROM {delta(source)}", conf={"shoal.clustering.onWrite": on_write})
    if not on_write:
        shoal.optimize(table)
    assert share_read(table, lookups("a"), without=old) > (0.93 if on_write else 0.99)
    assert share_read(table, lookups("b"), without=old) < 0.25


def test_plain_keys_are_used_when_they_do_as_well(shoal, table):
    (notice,) = learn(shoal, table, lookups("b")).notices
    assert notice.startswith("clustering by the keys b, since cuts by the workload would do no better")
    assert (keys(shoal, table), summary(table), tag_values(table, TAG)) == (["b"], None, {None})
    assert share_read(table, lookups("b", 200)) < 1.2 / len(paths(table))


@pytest.mark.parametrize("queries", [dashboard(seed=2), lookups("b", 2)], ids=["similar", "too short"])
def test_a_log_that_would_not_repay_the_rewrite_changes_nothing_unless_forced(shoal, learned, queries):
    before, stored = state(learned), summary(learned)
    assert "would not repay the rewrite" in learn(shoal, learned, queries).notices[0]
    assert state(learned) == before
    old = paths(learned)
    learn(shoal, learned, queries, "--full")
    assert summary(learned) != stored
    assert not old & paths(learned)


def test_a_different_log_rewrites_sealed_cubes_too(shoal, learned):
    sealed = {CUBE + "threshold": "1k"}
    queries = [[(name, 490, 510)] for name in "abcd"] * 20 + [[("id", None, 400)]] * 20
    count, stored = len(paths(learned)), summary(learned)
    metrics = learn(shoal, learned, queries, conf=sealed).rows[-1]["metrics"]
    assert metrics["numFilesRemoved"] == count
    assert summary(learned) != stored
    assert tag_values(learned, TAG) == {(summary(learned) or {}).get("id")}


def test_a_rerun_finishes_the_layout_that_its_first_batch_committed(shoal, table):
    shoal.sql(f"""CREATE TABLE dbo.t CLUSTER BY (id) TBLPROPERTIES (delta.targetFileSize = {TARGET_BYTES})
        AS SELECT * FROM {delta(table)}; OPTIMIZE t""")
    (shoal.folder / "log.sql").write_text("".join(f"{text(query)};" for query in dashboard()))
    halves = f"SET {CUBE}threshold = 700000; SET {CUBE}targetCubeSize = 700000; SET {DB}optimize.batchSize = 1"
    run = Paused(shoal.folder, f"{halves}; OPTIMIZE t FOR QUERIES FROM 'log.sql'")
    run.step()
    shoal.sql("UPDATE t SET payload = NULL WHERE id % 100 = 0")
    assert (run.finish().error, run.was_rerun) == ("", True)
    assert tag_values(shoal.path("t"), TAG) == {summary(shoal.path("t"))["id"]}


@pytest.mark.slow
def test_a_long_log_keeps_its_few_heavy_queries(shoal, tmp_path):
    table = make(tmp_path / "t", events(15_000))
    heavy = [[("c", 980, None)], [("d", None, 20)]]
    learn(shoal, table, [[("id", number, number)] for number in range(0, 15_000, 5)] + heavy * 1000)
    assert share_read(table, heavy) < 0.1
    assert share_read(table, [[("id", 7001, 7001)]]) < 0.2


def test_a_dry_run_says_what_it_would_do_and_writes_nothing(shoal, table):
    before = state(table)
    run = learn(shoal, table, dashboard(), "--dry-run")
    assert (state(table), run.rows[-1]["metrics"]["numFilesRemoved"]) == (before, len(paths(table)))
    predicted = float(re.search(r"should read ([\d.]+)%", run.notices[0])[1]) / 100
    learn(shoal, table, dashboard())
    assert predicted / 1.5 < share_of_pages(table, UNSEEN) < predicted * 1.5


def test_a_log_without_useful_filters_leaves_an_ordinary_optimize(shoal, table):
    run = learn(shoal, table, ["SELECT count(*) FROM t", "SELECT * FROM t WHERE payload = X'00'"])
    assert "no query has a filter on this table that a layout could serve" in run.stderr
    assert keys(shoal, table) == []
    shoal.sql("CREATE TABLE empty (a INT)")
    assert "no rows" in shoal.sql("OPTIMIZE empty FOR 'SELECT * FROM empty WHERE a = 1'").stderr


@pytest.mark.parametrize("clause", ["WITH (clusterBy = 'a')", "WITH (ranked = 'a')", "ZORDER BY (a)"])
def test_keys_are_refused_beside_a_log(shoal, clause):
    shoal.fails(f"OPTIMIZE t FOR 'a = 1' {clause}", "no keys can be named", code=None)


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE {t} CLUSTER BY NONE",
        "ALTER TABLE {t} CLUSTER BY AUTO",
        "ALTER TABLE {t} CLUSTER BY ({keys})",
        "OPTIMIZE {t} WITH (clusterBy = '{keys}')",
        f"ALTER TABLE {{t}} UNSET TBLPROPERTIES ('{SUMMARY}')",
    ],
)
def test_naming_keys_ends_the_workload(shoal, learned, statement):
    files = paths(learned)
    shoal.sql(statement.format(t=delta(learned), keys=",".join(keys(shoal, learned))))
    assert (summary(learned), paths(learned)) == (None, files)
    if keys(shoal, learned):
        assert reasons(shoal.optimize(learned, "--full")) == {"otherKeys": len(files)}
        assert tag_values(learned, TAG) == {None}


def test_auto_leaves_a_workload_alone(shoal, table):
    shoal.sql(f"ALTER TABLE {delta(table)} CLUSTER BY AUTO")
    learn(shoal, table, dashboard())
    shoal.sql(f"SELECT count(*) FROM {delta(table)} WHERE id = 5;" * 30)
    assert summary(table)
    assert_at_rest(shoal, table)


def _with_term(**members):
    def change(stored):
        stored["shapes"][0]["terms"][0] |= members
        return {SUMMARY: json.dumps(stored)}

    return change


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stored: {SUMMARY: json.dumps(stored)[:-40]}, "can't be read"),
        (lambda stored: {SUMMARY: json.dumps(stored | {"version": 2})}, "a later release"),
        (lambda stored: {SUMMARY: json.dumps(stored | {"shapes": stored["shapes"] * 100})}, '"terms"'),
        (lambda stored: {SUMMARY: json.dumps(stored | {"id": "x" * 100_000})}, '"id"'),
        (_with_term(column=99), '"column"'),
        (_with_term(kind="other"), '"kind"'),
        (_with_term(place=[[0, 5], [1000000, 4]]), '"place"'),
        (lambda _: {"shoal.clustering.columns": '[["id"]]'}, "have changed"),
    ],
)
def test_a_summary_that_cannot_be_followed_leaves_the_keys(shoal, learned, change, cause):
    old = paths(learned)
    set_foreign(learned, change(summary(learned)))
    write_deltalake(learned, events(3000, DAYS), mode="append")
    notice = shoal.run("optimize", learned).notices[0]
    assert "is not followed" in notice
    assert cause in notice
    new = [add["tags"] for add in live_files(learned) if add["path"] not in old]
    assert {(TAG in tags, "ZCUBE_ID" in tags) for tags in new} == {(False, True)}
    shoal.optimize(learned, "--cluster-by", ",".join(keys(shoal, learned)))
    assert SUMMARY not in metadata(learned)["configuration"]


@pytest.mark.parametrize("kind", ["between", "from", "upTo"])
def test_a_summary_with_the_most_extreme_numbers_keeps_the_rows(shoal, learned, kind):
    stored, ends = summary(learned), [[0, -(2**50)], [0, 0], [1000000, 0], [1000000, 2**50]]
    for number, shape in enumerate(stored["shapes"]):
        for term in shape["terms"]:
            spread = [ends, ends[::3], [[0, 2**50], ends[3]]][number % 3]
            term |= {"kind": kind, "place": spread, "width": ends[::3], "anywhere": 500000}
    set_foreign(learned, {SUMMARY: json.dumps(stored)})
    write_deltalake(learned, events(5000, DAYS), mode="append")
    assert shoal.run("optimize", learned).notices == []
    assert_same_rows(read_deltalake(learned), pa.concat_tables([events(), events(5000, DAYS)]))


def test_a_run_that_learns_catches_up_with_a_delete(shoal, table):
    properties = f"delta.enableDeletionVectors = true, delta.targetFileSize = {TARGET_BYTES}"
    shoal.sql(f"""CREATE TABLE dbo.t TBLPROPERTIES ({properties}, delta.dataSkippingNumIndexedCols = 1)
        AS SELECT * FROM {delta(table)}""")
    (shoal.folder / "log.sql").write_text("".join(f"{text(query)};" for query in dashboard()))
    run = Paused(shoal.folder, "OPTIMIZE t FOR QUERIES FROM 'log.sql'")
    shoal.sql("DELETE FROM t WHERE id % 100 = 0")
    assert (run.finish().error, run.was_rerun) == ("", False)
    cut = shoal.path("t")
    assert tag_values(cut, TAG) == {summary(cut)["id"]}
    assert sum(add["deletionVector"]["cardinality"] for add in live_files(cut) if add.get("deletionVector")) == 400
    assert share_read(cut, UNSEEN) < 0.12
    assert_same_rows(read_deltalake(cut), events().filter(np.arange(ROWS) % 100 != 0))


@pytest.mark.parametrize("by", ["auto compaction", "maintain"])
def test_upkeep_follows_the_summary_and_settles(shoal, learned, by):
    old, stored, new_rows = paths(learned), summary(learned), events(8000, DAYS, 40)
    source = make(shoal.folder / "source", new_rows)
    insert = "".join(
        f"INSERT INTO {delta(learned)} SELECT * FROM {delta(source)} WHERE id % 40 = {part};" for part in range(40)
    )
    if by == "maintain":
        shoal.sql(insert)
        shoal.run("maintain", learned)
        before = state(learned)
        shoal.run("maintain", learned)
        assert state(learned) == before
    else:
        compact = DB + "autoCompact."
        shoal.sql(insert, conf={compact + "enabled": True, compact + "minNumFiles": 40})
    assert (summary(learned), tag_values(learned, TAG)) == (stored, {stored["id"]})
    assert share_read(learned, [[("c", 980, None)]], without=old) < 0.5
    assert_at_rest(shoal, learned)
    assert_same_rows(read_deltalake(learned), pa.concat_tables([events(), new_rows]))


def test_many_sealed_cubes_settle(shoal, table):
    small = {CUBE + "threshold": "100k", CUBE + "targetCubeSize": "300k"}
    for first_day in range(DAYS, DAYS + 3):
        write_deltalake(table, events(5000, first_day, 1), mode="append")
    learn(shoal, table, dashboard(), conf=small)
    assert len(tag_values(table, "ZCUBE_ID")) > 1
    assert_at_rest(shoal, table, conf=small)


def test_the_layout_is_the_same_on_any_number_of_threads(shoal, table, learned_once):
    learn(shoal, table, dashboard(), conf={"shoal.threads": 5})
    assert summary(table) | {"id": ""} == summary(learned_once) | {"id": ""}
    assert sorted(add["stats"] for add in live_files(table)) == sorted(add["stats"] for add in live_files(learned_once))


def test_advice_keeps_files_that_do_better_than_their_keys(shoal, learned):
    shoal.sql(f"ALTER TABLE {delta(learned)} CLUSTER BY (c)")
    (shoal.folder / "tails.sql").write_text("c > 980; d < 20; state = 'failed'")
    run = shoal.run("advise", learned, "--queries", "tails.sql", "--format", "json")
    advice, now = run.rows[0]["advice"], float(run.rows[0]["shareReadNow"])
    assert advice["queryBytesNow"] < 1.3 * now * sum(sizes(learned))
    assert float(advice["shareRead"]) <= now


@pytest.mark.slow
def test_long_strings_are_sampled_within_a_small_memory_limit(shoal):
    rows = """SELECT id, repeat(md5(string(id)), 200) AS s, pmod(hash(id, 1), 1000) AS a, pmod(hash(id, 2), 1000) AS b
        FROM range(25000)"""
    shoal.sql(f"CREATE TABLE t TBLPROPERTIES (delta.targetFileSize = '256k') AS {rows}")
    tails = [[("s", None, "04")], [("a", 985, None)], [("b", None, 15)]]
    lookup = [("s", *["0" * 6400] * 2)]
    learn(shoal, "t", tails * 6 + [lookup], conf={"shoal.memory.limit": "32m"})
    assert ["s"] in summary(shoal.path("t"))["columns"]
    assert share_read(shoal.path("t"), tails) < 0.15
    assert shoal.value("SELECT count(DISTINCT id) FROM t WHERE s = repeat(md5(string(id)), 200)") == 25000


def test_it_works_with_the_clustering_feature_and_follows_renamed_and_dropped_columns(shoal, table):
    properties = f"delta.columnMapping.mode = 'name', delta.targetFileSize = {TARGET_BYTES}"
    shoal.sql(f"CREATE TABLE dbo.t CLUSTER BY (id) TBLPROPERTIES ({properties}) AS SELECT * FROM {delta(table)}")
    mapped = shoal.path("t")
    learn(shoal, mapped, dashboard())
    assert {add["clusteringProvider"] for add in live_files(mapped)} == {"liquid"}
    assert "shoal.clustering.portable" not in metadata(mapped)["configuration"]
    dropped = next(name for name in ("state", "a", "b", "d") if name not in keys(shoal, mapped))
    shoal.sql(f"ALTER TABLE t RENAME COLUMN c TO renamed; ALTER TABLE t DROP COLUMN {dropped}")
    assert shoal.sql("OPTIMIZE t FULL").notices == []
    assert tag_values(mapped, TAG) == {summary(mapped)["id"]}
    explained = shoal.row("EXPLAIN SELECT * FROM t WHERE renamed >= 980")
    assert explained["numFilesScanned"] <= explained["numFilesTotal"] / 8
    assert shoal.value("SELECT count(DISTINCT id) FROM t") == ROWS


def test_each_partition_is_cut_by_the_workload(shoal, tmp_path):
    rows = events().append_column("part", pa.array(np.arange(ROWS) % 2))
    table = make(tmp_path / "t", rows, partition_by=["part"])
    learn(shoal, table, dashboard() + [[("part", 1, 1), ("c", 970, None)]] * 5)
    assert ["part"] not in summary(table)["columns"]
    assert share_read(table, UNSEEN) < 0.25
    assert_table_holds(table, rows)


def test_an_update_keeps_the_layout(shoal, learned):
    before = share_read(learned, UNSEEN)
    shoal.sql(f"UPDATE {delta(learned)} SET payload = X'000102030405060708090a0b' WHERE id % 1000 = 0")
    assert (tag_values(learned, TAG), share_read(learned, UNSEEN)) == ({summary(learned)["id"]}, before)
    assert_at_rest(shoal, learned)


def test_nulls_nans_long_strings_and_placeholders(shoal, tmp_path):
    rng, rows = np.random.default_rng(0), events()
    extra = {
        "closed": pa.array(rng.integers(1000, size=ROWS), mask=rng.random(ROWS) < 0.02),
        "score": np.where(rng.random(ROWS) < 0.01, np.nan, rng.random(ROWS)),
        "url": [f"https://example.com/a/long/shared/prefix/{number}" for number in rng.integers(50, size=ROWS)],
        "s": pa.StructArray.from_arrays([rows["a"].combine_chunks()], ["x"]),
        "never": pa.nulls(ROWS, pa.date32()),
    }
    for name, values in extra.items():
        rows = rows.append_column(name, pa.array(values))
    table = make(tmp_path / "t", rows)
    served = ["closed IS NULL", "score < 0.02", "s.x IN (3, 5, 8)", "c > 990 OR d < 10"]
    others = ["url = 'https://example.com/a/long/shared/prefix/7'", "never > '2024-01-01'", "b = ? AND day >= ?"]
    learn(shoal, table, [f"SELECT * FROM t WHERE {condition}" for condition in served + others] * 20)
    assert ["url"] not in summary(table)["columns"]
    for condition in served:
        explained = shoal.row(f"EXPLAIN SELECT * FROM {delta(table)} WHERE {condition}")
        assert explained["numFilesScanned"] <= explained["numFilesTotal"] / 4, condition
    assert_same_rows(read_deltalake(table), rows)


KINDS = {
    "CAST({} AS DECIMAL(30, 2))": "{}",
    "date_add(DATE '1969-06-01', CAST({} AS INT))": "date_add(DATE '1969-06-01', {})",
    "timestamp_seconds({} * 3600)": "timestamp_seconds({} * 3600)",
    "if({0} % 7 = 0, NULL, CAST({0} AS STRING))": "'{}'",
    "CAST(sqrt({}) AS FLOAT)": "sqrt({})",
    "if({} = 3, 1, 0)": "1",
}


@pytest.mark.parametrize("seed", [0, 1, 3])  # with 2, plain keys do as well
def test_any_summary_keeps_the_rows_of_any_later_task(shoal, seed):
    """Later tasks have one row, equal rows, or rows beyond all the others."""
    rng = random.Random(seed)
    kinds = rng.sample(sorted(KINDS), 4)

    def rows(count, value):
        columns = (f"{kind.format(f'({value.format(i)})')} AS c{i}" for i, kind in enumerate(kinds))
        return f"SELECT {', '.join(columns)}, xxhash64(id) AS id FROM range({count})"

    def term(i):
        low, high = (KINDS[kinds[i]].format(end) for end in sorted(rng.choices([0, 5, 300, 990, 2000], k=2)))
        return f"c{i} " + rng.choice([f"= {low}", f"> {high}", f"< {low}", f"BETWEEN {low} AND {high}", "IS NULL"])

    log = [
        f"SELECT * FROM t WHERE {' AND '.join(map(term, rng.sample(range(4), rng.randint(1, 2))))}" for _ in range(30)
    ]
    first = rows(6000, "pmod(hash(id, {}), 1000)")
    later = [rows(1, "id"), rows(5000, "id * 0 + 7"), rows(5000, "id + 5000"), rows(3, "id")]
    shoal.sql(
        f"CREATE TABLE t TBLPROPERTIES (delta.targetFileSize = '4k', delta.enableDeletionVectors = true) AS {first}"
    )
    learn(shoal, "t", log)
    assert summary(shoal.path("t"))
    shoal.sql(
        "".join(f"INSERT INTO t {more}; OPTIMIZE t;" for more in later)
        + "DELETE FROM t WHERE id % 3 = 0; OPTIMIZE t FULL"
    )
    assert tag_values(shoal.path("t"), TAG) == {summary(shoal.path("t"))["id"]}
    expected = shoal.arrow(f"SELECT * FROM ({' UNION ALL '.join([first, *later])}) WHERE id % 3 != 0")
    assert_same_rows(shoal.arrow("SELECT * FROM t"), expected)


@pytest.mark.slow
def test_it_stays_within_a_small_memory_limit(shoal):
    columns = ", ".join(f"pmod(hash(id, {number}), 1000) AS c{number}" for number in range(12))
    shoal.sql(f"CREATE TABLE t AS SELECT id, {columns} FROM range(300000)")
    tails = [[(f"c{number}", 990, None)] for number in range(12)]
    learn(shoal, "t", tails * 3, "--target-size", "64k", conf={"shoal.memory.limit": "64m"})
    assert share_read(shoal.path("t"), tails) < 0.2


@pytest.mark.in_process
def test_python_shares_the_work_out_and_gets_as_good_a_layout(package, tmp_path):
    properties = {"delta.targetFileSize": "12000", "delta.dataSkippingNumIndexedCols": "2"}
    local, shared = (make(tmp_path / name, events(1000), properties) for name in ("local", "shared"))
    queries = [text(query) for query in dashboard()]
    rounds = []

    class Pool(ThreadPoolExecutor):
        def map(self, task, numbers):
            rounds.append(len(numbers))
            return super().map(task, numbers)

    for table in (local, shared):
        for part in events().slice(1000).to_batches(10_000):
            write_deltalake(table, part, mode="append")
    package.Table(local).optimize(queries=queries)
    with Pool(3) as pool:
        package.Table(shared).optimize(queries=queries, executor=pool)
    assert len(rounds) == 2
    assert tag_values(shared, TAG) == {summary(shared)["id"]}
    assert share_read(shared, UNSEEN) < 1.3 * share_read(local, UNSEEN)
    assert_same_rows(read_deltalake(shared), read_deltalake(local))
