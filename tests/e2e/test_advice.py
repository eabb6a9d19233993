"""ADVISE, CLUSTER BY AUTO and MAINTAIN."""

import random
import shutil

import pytest

from harness import assert_table_holds, delta, latest_version, write_fragments
from harness.layouts import points, state
from harness.log import edit_commit

TABLE = """CREATE TABLE t TBLPROPERTIES (delta.targetFileSize = '12k') AS SELECT id, pmod(hash(id), 10000) AS a,
    named_struct('b', pmod(hash(id, 1), 10000)) AS s, concat('c', pmod(hash(id, 2), 8)) AS c FROM range(60000)"""
KINDS = {
    "a": lambda rng: f"a = {rng.randrange(10000)}",
    "b": lambda rng: f"s.b BETWEEN {(low := rng.randrange(9000))} AND {low + 500}",
    "c": lambda rng: f"c = 'c{rng.randrange(8)}'",
}


def filters(mix):
    rng = random.Random(1)
    return [" AND ".join(KINDS[kind](rng) for kind in kinds) for kinds in mix.split() * (60 // len(mix.split()))]


def bytes_read(shoal, table, conditions):
    scans = shoal.sql(";".join(f"EXPLAIN SELECT * FROM {delta(table)} WHERE {each}" for each in conditions)).rows
    return sum(scan["numBytesScanned"] / scan["numBytesTotal"] for scan in scans) / len(scans)


@pytest.mark.slow
@pytest.mark.parametrize("mix", ["a", "a b", "ab c", "a a a a a a a a a c", "a b c abc"])
def test_the_advised_keys_are_about_the_best(shoal, tmp_path, mix):
    shoal.sql(TABLE)
    conditions = filters(mix)
    (tmp_path / "q.sql").write_text(f"SELECT count(*) FROM sales WHERE {conditions[0]};\n" + "\n".join(conditions[1:]))
    advice = shoal.run("advise", "t", "--queries", "q.sql", "--format", "json").rows
    assert (len(advice), advice[0]["shareReadNow"]) == (2 ** len(set(mix) - {" "}) - 1, pytest.approx(1, abs=0.05))
    real = []
    for number, row in enumerate(advice):
        copy = shutil.copytree(shoal.path("t"), tmp_path / str(number))
        shoal.optimize(copy, "--cluster-by", ",".join(row["keys"]))
        real.append(bytes_read(shoal, copy, conditions))
    assert real[0] <= 1.1 * min(real)
    assert float(advice[0]["shareRead"]) == pytest.approx(real[0], rel=0.25)


def test_a_bad_query_is_named(shoal):
    assert "query 2" in shoal.sql(f"{TABLE}; ADVISE t FOR 'a = 1; absent = 2'", code=1).stderr


@pytest.mark.slow
def test_auto_follows_the_queries_once_that_repays_the_rewrite(shoal):
    def keys_after(conditions):
        version = latest_version(shoal.path("t"))
        shoal.sql(";".join(f"SELECT count(*) FROM t WHERE {each}" for each in conditions))
        assert latest_version(shoal.path("t")) == version
        return shoal.sql("OPTIMIZE t; DESCRIBE DETAIL t").rows[1]["clusteringColumns"]

    shoal.sql(TABLE)
    rows, records = shoal.arrow("SELECT * FROM t"), shoal.path("t") / "_shoal" / "filters"
    assert (keys_after(filters("a")), records.exists()) == ([], False)
    shoal.sql("ALTER TABLE t CLUSTER BY AUTO")
    assert keys_after(["a = 4321"]) == []
    assert [path.read_text() for path in records.iterdir()] == ["= a\n"]
    assert keys_after(filters("a")[:10]) == ["a"]
    assert keys_after(filters("b")[:1]) == ["a"]
    assert sorted(keys_after(filters("b")[:10])) == ["a", "s.b"]
    assert shoal.optimize("t")["numFilesRemoved"] == 0
    assert_table_holds(shoal.path("t"), rows)
    shutil.rmtree(records)
    records.write_text("in the way")
    assert keys_after(filters("c"))
    shoal.sql("ALTER TABLE t CLUSTER BY NONE")
    records.unlink()
    assert (keys_after(filters("c")), records.exists()) == ([], False)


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
        notices = shoal.run("optimize", alone / name).notices + (
            [] if flags else shoal.run("vacuum", alone / name).notices
        )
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
