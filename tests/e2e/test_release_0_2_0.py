"""The tags, properties and records that release 0.2.0 added still have their meaning."""

import pyarrow.parquet as pq
import pytest

from harness import latest_version, live_files
from harness.layouts import assert_at_rest, paths, reasons, tag_values
from harness.releases import Stored


@pytest.fixture
def stored(shoal):
    return Stored("0.2.0", shoal)


def rewrite_with_a_copy(shoal, stored, name):
    """Doubles the table's rows, and clusters them all."""
    shoal.sql(f"INSERT INTO {name} SELECT * FROM {name}; OPTIMIZE {name} FULL")
    stored.assert_holds(name, f"FROM {name} UNION ALL FROM {name}")


def test_ranks_row_groups_and_bloom_filters_hold_for_new_files(shoal, stored):
    table = shoal.path("ranked")
    assert_at_rest(shoal, table)
    rewrite_with_a_copy(shoal, stored, "ranked")
    assert tag_values(table, "SHOAL_RANKED") == {'["a"]'}
    footers = [pq.read_metadata(table / path) for path in paths(table)]
    groups = [footer.row_group(i) for footer in footers for i in range(footer.num_row_groups)]
    assert max(group.num_rows for group in groups) <= 1000
    assert all(group.column(0).bloom_filter_offset for group in groups)


def test_a_table_that_opted_out_is_left_alone(shoal, stored):
    assert shoal.row("MAINTAIN 'warehouse' INCLUDE 'ranked'")["outcome"] == "optedOut"


def test_new_rows_are_cut_by_the_stored_workload(shoal, stored):
    table = shoal.path("workload")
    (summary,) = tag_values(table, "SHOAL_WORKLOAD")
    assert_at_rest(shoal, table)
    rewrite_with_a_copy(shoal, stored, "workload")
    assert summary
    assert tag_values(table, "SHOAL_WORKLOAD") == {summary}
    scan = shoal.row("EXPLAIN SELECT * FROM workload WHERE b > 960")
    assert scan["numFilesScanned"] <= scan["numFilesTotal"] / 5


def test_layers_that_writes_have_crowded_are_merged(shoal, stored):
    assert "true" in tag_values(shoal.path("on_write"), "SHOAL_CROWDING")
    assert set(reasons(shoal.optimize("on_write"))) == {"overlapping"}
    stored.assert_holds("on_write")


def test_only_a_partition_that_changes_is_clustered_again(shoal, stored):
    assert_at_rest(shoal, shoal.path("in_partitions"))
    shoal.sql("INSERT INTO in_partitions SELECT * FROM in_partitions WHERE p = 1")
    assert shoal.optimize("in_partitions")["partitionsOptimized"] == 1


def test_giving_up_partitions_can_be_undone(shoal, stored):
    assert_at_rest(shoal, shoal.path("unpartitioned"))
    shoal.sql("RESTORE unpartitioned TO VERSION AS OF 0")
    assert shoal.row("DESCRIBE DETAIL unpartitioned")["partitionColumns"] == ["p"]
    stored.assert_holds("unpartitioned")


def test_a_change_keeps_the_stored_z_order(shoal, stored):
    table = shoal.path("zordered")
    file_count = len(live_files(table))
    shoal.sql("DELETE FROM zordered WHERE id % 10 = 0")
    assert (len(live_files(table)), tag_values(table, "SHOAL_ZORDER_BY")) == (file_count, {'["a","b"]'})


def test_an_analyzed_file_is_not_read_again(shoal, stored):
    assert tag_values(shoal.path("analyzed"), "SHOAL_ANALYZED") == {"true"}
    assert shoal.row("ANALYZE TABLE analyzed COMPUTE DELTA STATISTICS")["numFilesAnalyzed"] == 0


def test_a_log_that_was_fed_is_not_counted_twice(shoal, stored):
    notes = shoal.path("fed") / "_shoal" / "filters"
    before = sorted(notes.iterdir())
    shoal.sql("MAINTAIN 'warehouse' INCLUDE 'fed' FOR 'SELECT id FROM fed WHERE b = 4'")
    assert before
    assert sorted(notes.iterdir()) == before


def test_a_file_that_was_copied_in_is_skipped(shoal, stored):
    version = latest_version(shoal.path("copied"))
    with stored.bucket():
        row = shoal.row("COPY INTO copied FROM 'gs://bucket/landing' FILEFORMAT = CSV")
    assert (row["num_skipped_files"], row["num_changed_files"]) == (1, 0)
    assert latest_version(shoal.path("copied")) == version
