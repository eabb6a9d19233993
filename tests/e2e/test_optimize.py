"""Compaction, ZORDER BY, WHERE, DRY RUN, metrics, and what a failure leaves."""

import json
import random
import resource
import signal
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import (
    actions,
    assert_same_rows,
    assert_table_holds,
    commit_info,
    delta,
    file_path,
    latest_version,
    live_files,
    random_schema,
    random_table,
    read_deltalake,
    read_pyarrow,
    write_fragments,
)
from harness.layouts import (
    KIB,
    MIB,
    MS,
    assert_at_rest,
    assert_no_data_change,
    assert_on_target,
    paths,
    points,
    reasons,
    share_read,
    sizes,
    state,
    tag_values,
)

MODES = {"compact": [], "zorder": ["--zorder-by", "a,b"], "cluster": ["--cluster-by", "a,b"], "vorder": ["--vorder"]}
each_mode = pytest.mark.parametrize("flags", MODES.values(), ids=MODES)


def by_parity(rows):
    return rows.append_column("part", pc.bit_wise_and(rows["a"], 1).cast(pa.int32()))


def test_compaction_merges_small_files_in_arrival_order(shoal, tmp_path):
    rows = points(600)
    table = write_fragments(tmp_path / "t", rows, 6)
    shoal.optimize(table)
    assert len(paths(table)) == 1
    assert_no_data_change(table)
    assert_table_holds(table, rows)
    assert_same_rows(read_pyarrow(table), rows, ordered=True)
    assert tag_values(table, "ZCUBE_ID") == {None}
    assert_at_rest(shoal, table, because="would not lower the file count")


def test_metrics_and_history_are_delta_sparks(shoal, tmp_path):
    table = write_fragments(tmp_path / "t", points(600), 3)
    before = sizes(table)
    row = shoal.row(f"OPTIMIZE {delta(table)}")
    metrics, (after,) = row["metrics"], sizes(table)
    assert row["path"] == str(table)
    assert " ".join(metrics) == (
        "numFilesAdded numFilesRemoved filesAdded filesRemoved partitionsOptimized zOrderStats clusteringStats numBins "
        "numBatches totalConsideredFiles totalFilesSkipped preserveInsertionOrder "
        "numFilesSkippedToReduceWriteAmplification numBytesSkippedToReduceWriteAmplification startTimeMs endTimeMs "
        "totalClusterParallelism totalScheduledTasks autoCompactParallelismStats deletionVectorStats numTableColumns "
        "numTableColumnsWithStats filesRemovedBreakdown"
    )
    assert metrics["filesAdded"] == {"min": after, "max": after, "avg": after, "totalFiles": 1, "totalSize": after}
    assert (metrics["filesRemoved"]["min"], metrics["filesRemoved"]["max"]) == (min(before), max(before))
    assert metrics["filesRemovedBreakdown"]["small"] == {"numFiles": 3, "numBytes": sum(before)}
    counts = "numFilesAdded", "numFilesRemoved", "partitionsOptimized", "totalFilesSkipped", "numTableColumns"
    assert [metrics[name] for name in counts] == [1, 3, 1, 0, 3]
    assert metrics["zOrderStats"] is metrics["clusteringStats"] is None

    info = commit_info(table)
    assert info["operation"] == "OPTIMIZE"
    assert info["operationParameters"] == {"predicate": "[]", "zOrderBy": "[]", "clusterBy": "[]", "auto": False}
    assert info["operationMetrics"]["numRemovedBytes"] == str(sum(before))
    assert info["operationMetrics"]["p50FileSize"] == str(after)
    assert next(iter(DeltaTable(table).history(1)))["operation"] == "OPTIMIZE"


@each_mode
def test_dry_run_reports_what_the_run_removes_and_writes_nothing(shoal, tmp_path, flags):
    table = write_fragments(tmp_path / "t", points(400), 4)
    before = state(table)
    planned = shoal.optimize(table, *flags, "--dry-run", conf={MS + "targetFileSize.adaptive.enabled": True})
    assert state(table) == before
    done = shoal.optimize(table, *flags)
    for name in ("numFilesAdded", "numFilesRemoved", "filesRemoved", "filesRemovedBreakdown"):
        assert planned[name] == done[name]


@each_mode
@pytest.mark.parametrize("seed", range(3))
def test_every_engine_sees_the_same_nested_rows_afterwards(shoal, tmp_path, flags, seed):
    keys = [pa.field("a", pa.float64()), pa.field("b", pa.string())]
    rows = random_table(pa.schema([*keys, *random_schema(seed)]), 300, seed)
    table = write_fragments(tmp_path / "t", rows, 3)
    assert shoal.optimize(table, *flags, "--target-size", "1m")["numFilesRemoved"] == 3
    assert_table_holds(table, rows)


@each_mode
def test_files_come_out_on_target_and_only_zorder_runs_again(shoal, tmp_path, flags):
    rows = points(12_000)
    table = write_fragments(tmp_path / "t", rows, 24, configuration={"delta.targetFileSize": str(48 * KIB)})
    shoal.optimize(table, *flags)
    assert_on_target(table, 48 * KIB)
    assert_table_holds(table, rows)
    if "--zorder-by" in flags:
        count = len(paths(table))
        assert reasons(shoal.optimize(table, *flags)) == {"requested": count}
    else:
        assert_at_rest(shoal, table, *flags)


def test_well_sized_files_are_left_alone(shoal, tmp_path):
    table = write_fragments(tmp_path / "t", points(4000), 2)
    large = paths(table)
    assert_at_rest(shoal, table, "--target-size", "64k", because="no file is small")
    write_fragments(table, points(20), 2)
    metrics = shoal.optimize(table, "--target-size", "64k")
    assert (metrics["totalConsideredFiles"], metrics["totalFilesSkipped"], reasons(metrics)) == (4, 2, {"small": 2})
    assert large < paths(table)


def test_an_empty_table_has_nothing_to_do(shoal):
    shoal.sql("CREATE TABLE t (a INT, p INT) PARTITIONED BY (p)")
    for flags in ([], ["--where", "p = 1"], ["--zorder-by", "a"]):
        assert_at_rest(shoal, shoal.path("t"), *flags, because="no data files")


def test_files_without_rows_are_removed(shoal, tmp_path):
    table = write_fragments(tmp_path / "t", points(10), 1)
    pq.write_table(points(10).slice(0, 0), table / "empty.parquet")
    add = {"path": "empty.parquet", "size": (table / "empty.parquet").stat().st_size, "partitionValues": {}}
    add |= {"modificationTime": 0, "dataChange": True}
    (table / "_delta_log" / f"{1:020}.json").write_text(json.dumps({"add": add}))
    assert shoal.optimize(table)["numFilesRemoved"] == 2
    assert_table_holds(table, points(10))


def test_where_chooses_partitions(shoal, tmp_path):
    rows = by_parity(points(300))
    table = write_fragments(tmp_path / "t", rows, 3, partition_by=["part"])
    metrics = shoal.optimize(table, "--where", "PART + 1 = 2")
    assert (metrics["partitionsOptimized"], metrics["totalConsideredFiles"]) == (1, 3)
    assert sorted(add["partitionValues"]["part"] for add in live_files(table)) == ["0", "0", "0", "1"]
    assert len(json.loads(commit_info(table)["operationParameters"]["predicate"])) == 1
    assert_at_rest(shoal, table, "--where", "part = 7", because="no data files in scope")
    assert_table_holds(table, rows)


def test_awkward_partition_values_keep_their_rows(shoal, tmp_path):
    values = ["north east", "x/y", "x?", "50%", "x+y", "é", None]
    rows = pa.table({"id": range(len(values) * 2), "part": values * 2})
    table = write_fragments(tmp_path / "t", rows, 2, partition_by=["part"])
    metrics = shoal.optimize(table)
    assert metrics["partitionsOptimized"] == metrics["numFilesAdded"] == len(paths(table)) == len(values)
    assert_table_holds(table, rows)


def test_two_spellings_of_a_partition_value_are_one_partition(shoal, tmp_path):
    rows = pa.table({"id": [1, 2], "part": pa.array([Decimal("2.50")] * 2, pa.decimal128(8, 2))})
    table = write_fragments(tmp_path / "t", rows, 2, partition_by=["part"])
    commit = table / "_delta_log" / f"{1:020}.json"
    assert '"part":"2.50"' in commit.read_text()
    commit.write_text(commit.read_text().replace('"part":"2.50"', '"part":"2.5"'))
    shoal.optimize(table)
    assert [add["partitionValues"] for add in live_files(table)] == [{"part": "2.50"}]
    assert_table_holds(table, rows)


def test_zorder_orders_each_partition_and_remembers_nothing(shoal, tmp_path):
    rows = by_parity(points(16_000))
    table = write_fragments(tmp_path / "t", rows, 2, partition_by=["part"])
    metrics = shoal.optimize(table, "--zorder-by", "a,b", "--target-size", "16k")
    assert (metrics["zOrderStats"]["strategyName"], metrics["zOrderStats"]["numOutputCubes"]) == ("all", 2)
    assert commit_info(table)["operationParameters"]["zOrderBy"] == '["a","b"]'
    assert max(share_read(table, "a"), share_read(table, "b")) < 0.4
    assert tag_values(table, "ZCUBE_ID") == {None}
    assert not actions(table, "metaData")
    assert_table_holds(table, rows)


@pytest.mark.parametrize(
    ("clauses", "words"),
    [
        ("WHERE a > 1", ["DELTA_NON_PARTITION_COLUMN_REFERENCE", "a is not a partition column"]),
        ("WHERE part > rand()", ["random"]),
        ("ZORDER BY (part)", ["DELTA_ZORDERING_ON_PARTITION_COLUMN"]),
        ("ZORDER BY (nope)", ["DELTA_ZORDERING_COLUMN_DOES_NOT_EXIST", "nope"]),
        ("ZORDER BY (b)", ["DELTA_ZORDERING_ON_COLUMN_WITHOUT_STATS", "delta.dataSkippingStatsColumns"]),
        ("FULL", ["DELTA_OPTIMIZE_FULL_NOT_SUPPORTED"]),
        ("WITH (clusterBy = 'a', upgradeProtocol = true)", ["can't have Spark's clustering feature", "portable keys"]),
        ("WITH (clusterBy = 'a,part')", ["part is a partition column", "--unpartition"]),
        ("WITH (unpartition = true)", ["goes with clusterBy"]),
        ("WHERE part = 1 WITH (clusterBy = 'a', unpartition = true)", ["leave WHERE out"]),
        ("WHERE a = 1 WITH (clusterBy = 'a')", ["DELTA_NON_PARTITION_COLUMN_REFERENCE", "FULL WHERE"]),
        ("FULL WHERE b = 1 WITH (clusterBy = 'a')", ["DELTA_UNSUPPORTED_CLUSTERING_COLUMN_PREDICATES", "b is neither"]),
        ("WITH (targetSize = 'big')", ["256m"]),
    ],
)
def test_a_bad_request_is_refused_and_changes_nothing(shoal, tmp_path, clauses, words):
    options = {"partition_by": ["part"], "configuration": {"delta.dataSkippingNumIndexedCols": "1"}}
    table = write_fragments(tmp_path / "t", by_parity(points(20)), 2, **options)
    before = state(table)
    shoal.fails(f"OPTIMIZE {delta(table)} {clauses}", *words)
    assert state(table) == before


@each_mode
def test_a_corrupt_input_leaves_no_commit_and_no_new_files(shoal, tmp_path, flags):
    partitions = {} if "--cluster-by" in flags else {"partition_by": ["part"]}
    table = write_fragments(tmp_path / "t", by_parity(points(4000)), 4, **partitions)
    broken = file_path(table, max(live_files(table), key=lambda add: add["path"]))
    broken.write_bytes(broken.read_bytes()[:-100])
    before = state(table)
    assert broken.name in shoal.run("optimize", table, *flags, "--target-size", "64k", code=1).stderr
    assert state(table) == before


def test_a_row_count_that_differs_from_the_log_stops_the_commit(shoal, tmp_path):
    table = write_fragments(tmp_path / "t", points(20), 2)
    commit = table / "_delta_log" / f"{1:020}.json"
    commit.write_text(commit.read_text().replace('\\"numRecords\\":10', '\\"numRecords\\":11'))
    before = state(table)
    shoal.fails(f"OPTIMIZE {delta(table)}", "11")
    assert state(table) == before


@each_mode
def test_a_write_that_fails_leaves_no_new_files(shoal, tmp_path, flags):
    table = write_fragments(tmp_path / "t", points(4000), 2)
    before = state(table)
    ignored = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    try:
        process = shoal.start("optimize", table, *flags, limits={resource.RLIMIT_FSIZE: 8 * KIB}, restore_signals=False)
    finally:
        signal.signal(signal.SIGXFSZ, ignored)
    assert "too large" in shoal.finish(process, code=1).stderr
    assert state(table) == before


def test_vorder_selects_the_files_that_lack_it(shoal, tmp_path):
    rows = points(4000)
    table = write_fragments(tmp_path / "t", rows, 2, configuration={"delta.targetFileSize": str(64 * KIB)})
    assert_at_rest(shoal, table, conf={"spark.sql.parquet.vorder.default": True})
    assert reasons(shoal.optimize(table, "--vorder")) == {"requested": 2}
    assert None not in tag_values(table, "SHOAL_VORDER")
    assert tag_values(table, "VORDER") == {None}
    assert_at_rest(shoal, table, "--vorder")
    assert_table_holds(table, rows)


@pytest.mark.parametrize(
    ("session", "stored", "is_on"), [(False, None, False), (True, "false", True), (False, "true", True)]
)
def test_the_session_or_the_property_vorders_what_optimize_writes(shoal, session, stored, is_on):
    properties = f"TBLPROPERTIES (delta.parquet.vorder.enabled = {stored})" if stored else ""
    shoal.sql(f"""CREATE TABLE t {properties} AS SELECT * FROM range(5); INSERT INTO t VALUES (7);
                  SET spark.sql.parquet.vorder.default = {session}; OPTIMIZE t""")
    (tag,) = tag_values(shoal.path("t"), "SHOAL_VORDER")
    assert (len(paths(shoal.path("t"))), tag is not None) == (1, is_on)


def test_microsofts_vorder_counts_and_a_notice_tells_of_its_loss(shoal, tmp_path):
    table = write_fragments(tmp_path / "t", points(4000), 2)
    for version in range(2):
        commit = table / "_delta_log" / f"{version:020}.json"
        lines = [json.loads(line) for line in commit.read_text().splitlines()]
        for line in lines:
            line.get("add", {})["tags"] = {"VORDER": "true"}
        commit.write_text("\n".join(map(json.dumps, lines)))
    assert_at_rest(shoal, table, "--vorder", "--target-size", "64k")
    (notice,) = shoal.run("optimize", table).notices
    assert "2 of the files to rewrite have Microsoft's V-Order" in notice
    assert tag_values(table, "VORDER") == {None}


def test_a_column_is_matched_without_case_and_keeps_its_spelling(shoal, tmp_path):
    table = write_fragments(tmp_path / "t", pa.table({"Amount": [3, 1, 2, 4]}), 2)
    shoal.sql(f"OPTIMIZE {delta(table)} ZORDER BY (amount)")
    assert commit_info(table)["operationParameters"]["zOrderBy"] == '["Amount"]'
    shoal.optimize(table, "--cluster-by", "AMOUNT")
    assert tag_values(table, "ZCUBE_ZORDER_BY") == {'["Amount"]'}
    assert pq.read_schema(file_path(table, live_files(table)[0])).names == ["Amount"]


@each_mode
def test_old_rows_have_null_in_a_new_column_and_a_new_field(shoal, tmp_path, flags):
    old, new = {"a": 1, "s": {"x": 1}}, {"a": 2, "s": {"x": 2, "y": "new"}, "b": 5}
    write_deltalake(tmp_path / "t", pa.Table.from_pylist([old]))
    write_deltalake(tmp_path / "t", pa.Table.from_pylist([new]), mode="append", schema_mode="merge")
    assert shoal.optimize(tmp_path / "t", *flags)["numFilesRemoved"] == 2
    assert_table_holds(tmp_path / "t", pa.Table.from_pylist([new, old]))


@each_mode
@pytest.mark.parametrize("values", [[1, 2], [1, None]], ids=["full", "null"])
def test_an_optional_field_for_a_not_null_column_has_its_values_checked(shoal, tmp_path, flags, values):
    table, rows = tmp_path / "t", pa.table({"a": pa.array(values, pa.int64()), "b": [5, 6]})
    write_fragments(table, rows, 2)
    commit = table / "_delta_log" / f"{0:020}.json"
    commit.write_text(commit.read_text().replace('\\"nullable\\":true', '\\"nullable\\":false'))
    before = state(table)
    if None in values:
        assert "NULL" in shoal.run("optimize", table, *flags, code=1).stderr
        assert state(table) == before
    else:
        assert shoal.optimize(table, *flags)["numFilesRemoved"] == 2
        assert_table_holds(table, rows)


@pytest.mark.parametrize("flags", [[], ["--cluster-by", "a"]], ids=["compact", "cluster"])
def test_inputs_that_shrink_when_merged_still_give_files_on_target(shoal, tmp_path, flags):
    rng = random.Random(1)
    words = [rng.randbytes(40).hex() for _ in range(50)]
    rows = points(6000).append_column("word", pa.array(words * 120))
    table = write_fragments(tmp_path / "t", rows, 30)
    before = sum(sizes(table))
    shoal.optimize(table, *flags, "--target-size", "48k")
    assert sum(sizes(table)) < before * 0.6
    assert_on_target(table, 48 * KIB)
    assert_at_rest(shoal, table, *flags, "--target-size", "48k")


def wide_rows(rng):
    return pa.table({f"c{i}": pa.array([rng.getrandbits(31) for _ in range(2000)], pa.int32()) for i in range(400)})


def long_strings(rng):
    return pa.table({"c0": rng.sample(range(48), 48), "text": [rng.randbytes(MIB // 2).hex() for _ in range(48)]})


def one_common_key(rng):
    keys = [7 if rng.random() < 0.9 else rng.randrange(1000) for _ in range(20_000)]
    return points(20_000).append_column("c0", pa.array(keys))


@pytest.mark.parametrize(
    ("make", "target_bytes"), [(wide_rows, MIB), (long_strings, 8 * MIB), (one_common_key, 64 * KIB)]
)
def test_awkward_shapes_are_clustered_on_target_within_the_memory_limit(shoal, tmp_path, make, target_bytes):
    rows = make(random.Random(0))
    table = write_fragments(tmp_path / "t", rows, 2)
    flags = "--cluster-by", "c0", "--target-size", target_bytes
    shoal.optimize(table, *flags, conf={"shoal.memory.limit": "64m", "shoal.threads": 2})
    assert_on_target(table, target_bytes)
    order = [(name, "ascending") for name in rows.column_names[:3]]
    assert read_deltalake(table).cast(rows.schema).sort_by(order).equals(rows.sort_by(order))
    assert_at_rest(shoal, table, *flags)


def test_an_append_only_table_can_be_optimized(shoal, tmp_path):
    table = write_fragments(tmp_path / "t", points(20), 2, configuration={"delta.appendOnly": "true"})
    shoal.optimize(table)
    assert (latest_version(table), len(paths(table))) == (2, 1)
