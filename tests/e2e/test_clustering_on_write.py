"""With shoal.clustering.onWrite, a large write lands clustered, and OPTIMIZE doesn't write it again."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import actions, assert_table_holds, data_files, file_path, live_files, parquet, stats
from harness.layouts import INCREMENTAL, KIB, assert_at_rest, assert_on_target, points, reasons, share_read, tag_values
from harness.pages import assert_boxes, assert_sorted, cells, files

SWITCH = "shoal.clustering.onWrite"
TARGET_BYTES = 64 * KIB
SIZED = f"delta.targetFileSize = {TARGET_BYTES}"
ON = f"TBLPROPERTIES ({SIZED}, {SWITCH} = true)"


@pytest.fixture
def source(tmp_path):
    """Makes rows, and gives them with a query of them."""

    def make(count, seed=0):
        rows = points(count, seed)
        pq.write_table(rows, tmp_path / f"{seed}.parquet", row_group_size=7000)
        return rows, f"SELECT * FROM {parquet(tmp_path / f'{seed}.parquet')}"

    return make


def added(table, tag):
    return {(add.get("tags") or {}).get(tag) for add in actions(table, "add")}


def assert_clustered(shoal, table):
    assert_boxes([pq.read_table(path) for path in files(table)], "ab")
    assert max(share_read(table, key) for key in "ab") < 0.35
    assert (tag_values(table, "SHOAL_LEVEL"), tag_values(table, "ZCUBE_ZORDER_BY")) == ({"0"}, {'["a","b"]'})
    assert_on_target(table, TARGET_BYTES)
    assert_at_rest(shoal, table, because="already clustered")


EMPTY = f"CREATE TABLE t (a INT, b INT, payload BINARY) CLUSTER BY (a, b) {ON}"
OLD = f"{EMPTY}; INSERT INTO t SELECT int(id), hash(id), binary(sha2(string(id), 256)) FROM range(9000)"


@pytest.mark.parametrize(
    "statements",
    [
        f"CREATE TABLE t CLUSTER BY (a, b) {ON} AS ROWS",
        f"{EMPTY}; INSERT INTO t ROWS",
        f"{OLD}; INSERT OVERWRITE t ROWS",
        f"{OLD}; CREATE OR REPLACE TABLE t CLUSTER BY (a, b) {ON} AS ROWS",
        f"{EMPTY}; MERGE INTO t USING (ROWS) s ON t.payload = s.payload WHEN NOT MATCHED THEN INSERT *",
    ],
    ids=["create", "insert", "overwrite", "replace", "merge"],
)
def test_a_large_write_lands_clustered(shoal, source, statements):
    rows, query = source(40_000)
    shoal.sql(statements.replace("ROWS", query), conf={"spark.databricks.delta.optimizeWrite.enabled": False})
    table = shoal.path("t")
    assert_clustered(shoal, table)
    assert {(add["clusteringProvider"], add["dataChange"]) for add in live_files(table)} == {("liquid", True)}
    assert_table_holds(table, rows)


@pytest.mark.in_process
def test_a_stream_from_python_lands_clustered(shoal, package):
    rows = points(40_000)
    shoal.sql(EMPTY)
    package.write(shoal.path("t"), rows.to_reader(3000), mode="append")
    assert_clustered(shoal, shoal.path("t"))
    assert_table_holds(shoal.path("t"), rows)


@pytest.mark.parametrize(
    ("stored", "setting", "is_clustered"), [(None, None, False), (None, True, True), (True, False, False)]
)
def test_it_is_off_by_default_and_the_setting_beats_the_property(shoal, source, stored, setting, is_clustered):
    properties = ON if stored else f"TBLPROPERTIES ({SIZED})"
    conf = {} if setting is None else {SWITCH: setting}
    shoal.sql(f"CREATE TABLE t CLUSTER BY (a, b) {properties} AS {source(10_000)[1]}", conf=conf)
    assert tag_values(shoal.path("t"), "SHOAL_PAGES") == {"true" if is_clustered else None}


def test_a_table_without_keys_is_written_as_usual(shoal, source):
    shoal.sql(f"CREATE TABLE t {ON} AS {source(10_000)[1]}")
    assert tag_values(shoal.path("t"), "SHOAL_PAGES") == {None}


def test_each_partition_that_gets_half_a_file_is_clustered_in_a_cube_of_its_own(shoal, source):
    rows, query = source(20_000)
    shoal.sql(f"""CREATE TABLE t (p INT, a INT, b INT, payload BINARY) PARTITIONED BY (p) {ON};
                  OPTIMIZE t WITH (clusterBy = 'a,b');
                  INSERT INTO t SELECT if(a < 300, 0, if(a < 1200, 1, 2)), * FROM ({query})""")
    table = shoal.path("t")
    cubes = {(add["partitionValues"]["p"], (add.get("tags") or {}).get("ZCUBE_ID")) for add in live_files(table)}
    assert len(cubes) == len(set(dict(cubes).values())) == 3
    assert dict(cubes)["0"] is None
    assert not any("clusteringProvider" in add for add in live_files(table))
    assert reasons(shoal.optimize(table)) == {"unclustered": 1}
    partitions = [0 if a < 300 else 1 if a < 1200 else 2 for a in rows["a"].to_pylist()]
    assert_table_holds(table, rows.add_column(0, "p", pa.array(partitions, pa.int32())))


def test_writes_pile_up_on_levels_which_optimize_merges_once_there_are_too_many(shoal, source):
    parts = [source(30_000 if seed == 0 else 5000, seed) for seed in range(5)]
    shoal.sql(EMPTY)
    table, clocks = shoal.path("t"), []
    for level, (_, query) in enumerate(parts):
        shoal.sql(f"INSERT INTO t {query}")
        assert not actions(table, "remove")
        assert (added(table, "SHOAL_LEVEL"), added(table, "SHOAL_CROWDING")) == (
            {str(level)},
            {"true" if level > 2 else None},
        )
        clocks += map(int, added(table, "SHOAL_CLOCK"))
        assert clocks[-1] == sum(add["size"] for add in live_files(table))
        assert_at_rest(shoal, table, conf={f"{INCREMENTAL}.autoRecluster": level <= 2})
    assert len(tag_values(table, "ZCUBE_ID")) == 1
    assert set(reasons(shoal.optimize(table))) == {"overlapping"}
    assert (tag_values(table, "SHOAL_LEVEL"), tag_values(table, "SHOAL_CROWDING")) == ({"0", "1"}, {None})
    assert_at_rest(shoal, table)
    assert_table_holds(table, pa.concat_tables(rows for rows, _ in parts))


def test_ranks_order_the_rows(shoal):
    shoal.sql(f"""CREATE TABLE t CLUSTER BY (a, s.b)
                  TBLPROPERTIES ({SIZED}, {SWITCH} = true, shoal.clustering.ranked = 's.b')
                  AS SELECT hash(id) AS a, named_struct('b', id % 7) AS s FROM range(60000)""")
    table = shoal.path("t")
    assert tag_values(table, "SHOAL_RANKED") == {'["s.b"]'}
    assert_sorted(pa.concat_tables(pq.read_table(file_path(table, add)) for add in actions(table, "add")), ["s.b", "a"])
    assert_at_rest(shoal, table)


def test_rows_that_spill_are_cut_into_pages(shoal):
    shoal.sql(
        f"""CREATE TABLE t CLUSTER BY (a, b) TBLPROPERTIES (delta.targetFileSize = '2m', {SWITCH} = true)
            AS SELECT id, hash(id) AS a, hash(id, 1) AS b, sha2(string(id), 256) AS s FROM range(150000)""",
        conf={"shoal.memory.limit": "16m"},
    )
    table = shoal.path("t")
    pages = cells(table)
    assert len(pages) > 10 * len(live_files(table))
    assert_boxes(pages, "ab")
    assert sorted(pa.concat_tables(pages)["id"].to_pylist()) == list(range(150_000))


def test_rows_whose_keys_change_are_clustered_with_their_ids_and_the_feed_is_not(shoal):
    shoal.sql(f"""CREATE TABLE t CLUSTER BY (a) TBLPROPERTIES ({SIZED}, {SWITCH} = true, delta.enableRowTracking = true,
                  delta.enableChangeDataFeed = true) AS SELECT id, hash(id) AS a FROM range(30000)""")
    table = shoal.path("t")

    def row_ids():
        found = {}
        for add in live_files(table):
            rows = pq.read_table(file_path(table, add))
            first = add["baseRowId"]
            ids = rows[2].to_pylist() if rows.num_columns > 2 else range(first, first + stats(add)["numRecords"])
            found |= dict(zip(rows["id"].to_pylist(), ids))
        return found

    before = row_ids()
    shoal.sql("UPDATE t SET a = hash(id, 1) WHERE id % 3 = 0")
    assert (row_ids(), tag_values(table, "SHOAL_LEVEL")) == (before, {"0", "1"})
    assert sum(pq.read_metadata(file_path(table, cdc)).num_rows for cdc in actions(table, "cdc")) == 20_000


def test_a_failed_write_leaves_no_file(shoal, source):
    shoal.sql(f"{EMPTY}; ALTER TABLE t ADD CONSTRAINT low CHECK (a < 9999)")
    shoal.fails(f"INSERT INTO t {source(40_000)[1]}", "low")
    assert not data_files(shoal.path("t"))
