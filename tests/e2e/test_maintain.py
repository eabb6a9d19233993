"""MAINTAIN."""

import shutil

import pytest

from harness import assert_table_holds, delta, write_fragments
from harness.layouts import points, state
from harness.log import edit_commit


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
