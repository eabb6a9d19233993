"""The tags, properties and records that release 0.1.0 stored still have their meaning."""

import pytest

from harness import latest_version, live_files, protocol
from harness.layouts import DB, MS, assert_at_rest, paths, reasons, tag_values
from harness.releases import Stored


@pytest.fixture
def stored(shoal):
    return Stored("0.1.0", shoal)


def append(shoal, name, start):
    shoal.sql(f"INSERT INTO {name} SELECT id + {start}, a, b FROM {name} WHERE id < 1000")


@pytest.mark.parametrize("name", ["feature_keys", "portable_keys"])
def test_clustering_goes_on_from_the_stored_levels(shoal, stored, name):
    table = shoal.path(name)
    old_files, cube, old_protocol = paths(table), tag_values(table, "ZCUBE_ID"), protocol(table)
    clock = max(map(int, tag_values(table, "SHOAL_CLOCK")))
    assert shoal.row(f"DESCRIBE DETAIL {name}")["clusteringColumns"] == ["a", "b"]
    assert_at_rest(shoal, table)

    append(shoal, name, 2000)
    assert set(reasons(shoal.optimize(table))) == {"unclustered"}
    assert old_files < paths(table)
    new_tags = [add["tags"] for add in live_files(table) if add["path"] not in old_files]
    assert {(tags["SHOAL_LEVEL"], int(tags["SHOAL_CLOCK"]) > clock) for tags in new_tags} == {("2", True)}

    append(shoal, name, 3000)
    assert "overlapping" in reasons(shoal.optimize(table))
    assert (tag_values(table, "ZCUBE_ID"), protocol(table)) == (cube, old_protocol)
    more = f"SELECT id + start, a, b FROM {name}, (VALUES (2000), (3000)) AS starts(start) WHERE id < 1000"
    stored.assert_holds(name, f"FROM {name} UNION ALL {more}")


@pytest.mark.parametrize("name", ["feature_keys", "portable_keys"])
def test_full_cuts_the_pages_of_a_sealed_cube_once(shoal, stored, name):
    shoal.conf[DB + "optimize.clustering.mergeStrategy.minCubeSize.threshold"] = 1
    table = shoal.path(name)
    assert_at_rest(shoal, table, because="sealed")
    shoal.optimize(table, "--full")
    assert tag_values(table, "SHOAL_PAGES") == {"true"}
    assert_at_rest(shoal, table, "--full", because="sealed")
    stored.assert_holds(name)


def test_automatic_keys_are_chosen_from_the_stored_notes(shoal, stored):
    shoal.optimize("automatic")
    assert sorted(shoal.row("DESCRIBE DETAIL automatic")["clusteringColumns"]) == ["a", "b"]


def test_vordered_files_are_known_as_such(shoal, stored):
    assert shoal.row("DESCRIBE HEALTH vordered")["vorderShare"] == 1
    assert_at_rest(shoal, shoal.path("vordered"), "--vorder")


def test_a_file_keeps_its_own_target_when_the_tables_is_raised(shoal, stored):
    table, conf = shoal.path("own_targets"), {MS + "optimize.fileLevelTarget.enabled": True}
    old_files = paths(table)
    append(shoal, "own_targets", 1000)
    append(shoal, "own_targets", 2000)
    assert shoal.optimize(table, "--target-size", "1m", conf=conf)["numFilesRemoved"] == 2
    assert old_files < paths(table)


def test_settled_files_are_merged_only_for_another_target(shoal, stored):
    conf = {DB + "optimize.maxFileSize": "8k", DB + "optimize.minFileSize": "8k"}
    assert_at_rest(shoal, shoal.path("settled"), conf=conf)
    assert reasons(shoal.optimize("settled")) == {"small": 2}


def test_deletion_vectors_keep_their_history_and_can_be_purged(shoal, stored):
    changes = "SELECT _change_type AS kind, count(*) AS n FROM table_changes('deletion_vectors', 1) GROUP BY ALL"
    counts = {row["kind"]: row["n"] for row in shoal.rows(changes)}
    assert counts == {"delete": 10, "update_preimage": 1, "update_postimage": 1}
    metrics = shoal.row("REORG TABLE deletion_vectors APPLY (PURGE)")["metrics"]
    assert metrics["deletionVectorStats"]["numDeletionVectorRowsRemoved"] == 11
    stored.assert_holds("deletion_vectors")
    shoal.sql("RESTORE deletion_vectors TO VERSION AS OF 0")
    stored.assert_holds("deletion_vectors", "FROM points(1000)")


def test_new_rows_join_the_stored_partitions(shoal, stored):
    assert shoal.row("EXPLAIN SELECT * FROM partitioned WHERE city = 'a/b=é %'")["numFilesScanned"] == 2
    shoal.sql("INSERT INTO partitioned SELECT * FROM partitioned")
    metrics = shoal.optimize("partitioned")
    assert (metrics["numFilesRemoved"], metrics["numFilesAdded"]) == (12, 6)
    stored.assert_holds("partitioned", "FROM partitioned UNION ALL FROM partitioned")


def test_stored_rules_and_marks_hold_for_new_rows(shoal, stored):
    version = latest_version(shoal.path("features"))
    shoal.sql("INSERT INTO features WITH (txnAppId = 'loader', txnVersion = 7) (id) VALUES (50)")
    shoal.fails("INSERT INTO features (id) VALUES (-1)", "positive")
    assert latest_version(shoal.path("features")) == version
    row = shoal.row("INSERT INTO features (id) VALUES (50); SELECT serial, twice, label FROM features WHERE id = 50")
    assert row == {"serial": 510, "twice": 100, "label": "none"}


def test_the_bounds_of_the_releases_files_are_trusted_as_shoals_own(shoal, stored):
    """Another writer's maximum of a float skips nothing."""
    assert shoal.row("EXPLAIN SELECT * FROM types WHERE real > 13")["numFilesScanned"] == 0
