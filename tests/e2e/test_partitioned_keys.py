"""Clustering keys inside partitions, and OPTIMIZE FULL WHERE."""

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness import assert_table_holds, delta, live_files, protocol, stats, write_fragments
from harness.layouts import DB, assert_at_rest, assert_no_data_change, paths, points, reasons, share_read, tag_values

SEAL = DB + "optimize.clustering.mergeStrategy.minCubeSize.threshold"
PARTS = ["x", "y/z", None]


def in_parts(count, seed, parts=PARTS):
    return points(count, seed).append_column("part", pa.array(parts * (count // len(parts)), pa.string()))


def of_part(table, part):
    return [add for add in live_files(table) if add["partitionValues"]["part"] == part]


def tags_of(table, part, tag):
    return {add["tags"].get(tag, "0") for add in of_part(table, part)}


@pytest.fixture
def table(shoal, tmp_path):
    shoal.conf[DB + "optimize.maxFileSize"] = "16k"
    table = write_fragments(tmp_path / "t", in_parts(15_000, 0), 2, partition_by=["part"])
    shoal.optimize(table, "--cluster-by", "a,b")
    return table


def test_each_partition_is_clustered_into_a_cube_of_its_own(shoal, table):
    assert protocol(table) == protocol(table, 0)
    assert_no_data_change(table)
    assert [len(tags_of(table, part, "ZCUBE_ID")) for part in PARTS] == [1, 1, 1]
    assert len(tag_values(table, "ZCUBE_ID")) == 3
    for part in PARTS:
        assert tags_of(table, part, "SHOAL_CLOCK") == {str(sum(add["size"] for add in of_part(table, part)))}
    assert max(share_read(table, "a"), share_read(table, "b")) < 0.45
    assert_table_holds(table, in_parts(15_000, 0))
    assert_at_rest(shoal, table, because="already clustered")


def test_appends_to_one_partition_are_layered_and_merged_there_alone(shoal, table):
    others = [of_part(table, part) for part in PARTS[1:]]
    cube, rows, levels = tags_of(table, "x", "ZCUBE_ID"), [in_parts(15_000, 0)], []
    for seed in range(1, 4):
        rows.append(in_parts(1800 - 300 * seed, seed, ["x"]))
        write_deltalake(table, rows[-1], mode="append")
        metrics = shoal.optimize(table)
        assert metrics["partitionsOptimized"] == 1
        levels.append(("overlapping" in reasons(metrics), len(tags_of(table, "x", "SHOAL_LEVEL"))))
        assert_at_rest(shoal, table)
    assert levels == [(False, 2), (False, 3), (True, 3)]
    assert tags_of(table, "x", "ZCUBE_ID") == cube
    assert [of_part(table, part) for part in PARTS[1:]] == others
    assert_table_holds(table, pa.concat_tables(rows))


def test_where_and_maintain_pick_up_partitions(shoal, table):
    write_deltalake(table, in_parts(3000, 1), mode="append")
    assert reasons(shoal.optimize(table, "--where", "part IS NULL")) == {"unclustered": 1}
    assert [add["partitionValues"]["part"] for add in live_files(table) if not add.get("tags")].count(None) == 0
    (row,) = shoal.run("maintain", table, "--format", "json").rows
    assert (row["outcome"], row["numFiles"]) == ("optimized", 2)
    assert None not in tag_values(table, "ZCUBE_ID")
    assert_table_holds(table, pa.concat_tables([in_parts(15_000, 0), in_parts(3000, 1)]))


def test_sql_gives_a_partitioned_table_keys_only_if_they_are_portable(shoal):
    create = "CREATE TABLE t PARTITIONED BY (p) CLUSTER BY (id) {} AS SELECT id, id % 2 AS p FROM range(10)"
    shoal.fails(create.format(""), "SPECIFY_CLUSTER_BY_WITH_PARTITIONED_BY_IS_NOT_ALLOWED", "shoal.clustering.portable")
    assert not shoal.path("t").exists()
    shoal.sql(create.format("TBLPROPERTIES (shoal.clustering.portable = true)"))
    shoal.fails("ALTER TABLE t UNSET TBLPROPERTIES (shoal.clustering.portable)", "PARTITIONED_TABLE_NOT_ALLOWED")
    assert shoal.optimize("t")["clusteringStats"]["numOutputZCubes"] == 2
    detail = shoal.row("DESCRIBE DETAIL t")
    assert (detail["partitionColumns"], detail["clusteringColumns"]) == (["p"], ["id"])


def may_hold(add, low, high):
    return stats(add)["minValues"]["a"] <= high and stats(add)["maxValues"]["a"] >= low


@pytest.mark.parametrize("seal", ["100g", "1b"])
def test_full_where_rewrites_exactly_the_files_in_the_range(shoal, tmp_path, seal):
    shoal.conf |= {DB + "optimize.maxFileSize": "16k", SEAL: seal}
    table = write_fragments(tmp_path / "t", points(20_000), 2)
    shoal.optimize(table, "--cluster-by", "a,b")
    write_deltalake(table, points(10_000, 1), mode="append")
    shoal.optimize(table)
    lookup = f"EXPLAIN SELECT * FROM {delta(table)} WHERE a = 500 AND b = 5000"
    assert shoal.row(lookup)["numFilesScanned"] == 2
    outside = {add["path"] for add in live_files(table) if not may_hold(add, 0, 1500)}
    before = paths(table)
    shoal.optimize(table, "--full", "--where", "a <= 1500")
    assert paths(table) & before == outside
    assert 0 < len(outside) < len(before)
    assert shoal.row(lookup)["numFilesScanned"] == 1
    assert {add["tags"]["SHOAL_LEVEL"] for add in live_files(table) if add["path"] not in before} == {"0"}
    assert_no_data_change(table)
    assert_table_holds(table, pa.concat_tables([points(20_000), points(10_000, 1)]))
    assert_at_rest(shoal, table)
    assert_at_rest(shoal, table, "--full", "--where", "a < 0", because="no data files in scope")


def test_full_where_takes_a_partition_and_a_range_together(shoal, table):
    inside = {add["path"] for add in of_part(table, "x") if may_hold(add, 9000, 9999)}
    before = paths(table)
    shoal.sql(f"OPTIMIZE {delta(table)} FULL WHERE part = 'x' AND a >= 9000")
    assert before - paths(table) == inside != set()
    assert_table_holds(table, in_parts(15_000, 0))
