"""Clustering and ZORDER BY lay out the pages within each row group."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from harness import assert_same_rows, assert_table_holds, delta, latest_version, read_deltalake, write_fragments
from harness.layouts import DB, MS, assert_at_rest, paths, points, reasons, sizes, tag_values
from harness.log import edit_commit
from harness.pages import assert_boxes, assert_sorted, box, cells, files, make_void, ordered_values, row_groups

SPAN = 10_000
PAGE_ROWS = 2000  # in a small table
GROUP_ROWS = "spark.sql.parquet.native.writer.maxRowGroupRowCount"
KEYS = f"int(pmod(xxhash64(id), {SPAN})) AS a, int(pmod(xxhash64(id, 1), {SPAN})) AS b"


def spread(count, keys="ab"):
    rng = np.random.default_rng(0)
    return pa.table({key: rng.integers(0, SPAN, count) for key in keys} | {"id": np.arange(count)})


def width(rows, key):
    """The share of lookups of a key of `spread` that have to read these rows."""
    return (pc.max(rows[key]).as_py() - pc.min(rows[key]).as_py() + 1) / SPAN


def assert_pages_are_cells(table, keys, least_count):
    for group in row_groups(table):
        assert len(set(map(tuple, group.page_starts.values()))) == 1
    pages = cells(table)
    assert len(pages) >= least_count
    assert_boxes(pages, keys)
    return pages


@pytest.mark.parametrize("flag", ["--cluster-by", "--zorder-by"])
@pytest.mark.parametrize("group_count", [1, 4])
def test_pages_are_boxes_that_are_narrow_on_both_keys(shoal, tmp_path, flag, group_count):
    rows = spread(128_000)
    table = write_fragments(tmp_path / "t", rows, 2)
    shoal.optimize(table, flag, "a,b", conf={GROUP_ROWS: 40_000} if group_count > 1 else {})
    pages = assert_pages_are_cells(table, "ab", 60)
    assert len(row_groups(table)) == group_count
    assert all(PAGE_ROWS * 0.6 < len(page) < PAGE_ROWS * 1.5 for page in pages)
    for key in "ab":  # 64 equal squares would give 0.125
        assert np.mean([width(page, key) for page in pages]) < 0.15
    assert_table_holds(table, rows)


@pytest.mark.parametrize("keys", ["ab", "abc"])
def test_any_run_of_neighbouring_pages_is_compact(shoal, tmp_path, keys):
    table = write_fragments(tmp_path / "t", spread(128_000, keys), 1)
    shoal.optimize(table, "--cluster-by", ",".join(keys))
    pages = cells(table)
    assert len(pages) == 64
    for length in (2, 4, 8):
        runs = [pa.concat_tables(pages[start : start + length]) for start in range(len(pages) - length + 1)]
        volumes = [np.prod([width(run, key) for key in keys]) * len(pages) / length for run in runs]
        assert np.mean(volumes) < 1.8 and max(volumes) < 4


def test_nested_columns_end_their_pages_with_the_cells(shoal):
    shoal.sql(f"""CREATE TABLE t AS SELECT CASE id % 4 WHEN 0 THEN NULL WHEN 1 THEN slice(array(id), 2, 0)
            ELSE array(id, NULL, -id) END AS list, map('k', array(named_struct('x', id))) AS map,
        if(id % 5 = 0, NULL, named_struct('flag', id % 3 = 0, 'text', string(id))) AS struct, {KEYS}
        FROM range(12000)""")
    before = read_deltalake(shoal.path("t"))
    shoal.optimize("t", "--cluster-by", "a,b")
    assert_pages_are_cells(shoal.path("t"), "ab", 6)
    assert_table_holds(shoal.path("t"), before)


def test_long_rows_get_cells_of_few_rows(shoal):
    shoal.sql(f"CREATE TABLE t AS SELECT {KEYS}, repeat(md5(string(id)), 200) AS text FROM range(1500)")
    before = read_deltalake(shoal.path("t"))
    shoal.optimize("t", "--cluster-by", "a,b")
    assert_pages_are_cells(shoal.path("t"), "ab", 8)
    assert_table_holds(shoal.path("t"), before)


def test_a_column_with_more_entries_than_fit_a_page_also_breaks_at_the_cells(shoal):
    shoal.sql(f"CREATE TABLE t AS SELECT {KEYS}, split(repeat('x,', int(id % 50)), ',') AS list FROM range(8000)")
    shoal.optimize("t", "--cluster-by", "a,b")
    (group,) = row_groups(shoal.path("t"))
    assert set(group.page_starts["a"]) < set(group.page_starts["list.list.element"])
    assert len(group.cells) >= 4
    assert_boxes(group.cells, "ab")


ODD_KEYS = {
    "NULL and NaN": "CASE id % 7 WHEN 0 THEN NULL WHEN 1 THEN double('NaN') WHEN 2 THEN -0.0D ELSE a - 5000D END",
    "one value in most rows": "if(id % 10 = 0, a, 5000)",
    "three values": "string(a % 3)",
    "only NULL": "int(NULL)",
    "decimal": "CAST(a - 5000 AS DECIMAL(30, 4))",
    "struct": "if(id % 9 = 0, NULL, named_struct('x', a % 10, 'y', if(id % 8 = 0, NULL, string(a))))",
    "array": "if(id % 9 = 0, NULL, array(a % 10, a))",
}


@pytest.mark.parametrize("keys", ["k", "k,b"])
@pytest.mark.parametrize("kind", ODD_KEYS)
def test_odd_keys_give_even_boxes(shoal, kind, keys):
    shoal.conf |= {MS + "clusteredTable.complexTypes.enabled": True, GROUP_ROWS: 10_000}
    shoal.sql(f"CREATE TABLE t AS SELECT {ODD_KEYS[kind]} AS k, b FROM (SELECT id, {KEYS} FROM range(16000))")
    table = shoal.path("t")
    before = read_deltalake(table)
    shoal.optimize(table, "--cluster-by", keys)
    pages = assert_pages_are_cells(table, keys.split(","), 6)
    assert max(map(len, pages)) <= 1.5 * PAGE_ROWS
    for group in row_groups(table):
        is_declared = keys == "k" and kind not in ("struct", "array") and (2,) not in ordered_values(group.rows, "k")
        assert group.sorted_by == ["k"] * is_declared
        if keys == "k":
            assert_sorted(group.rows, "k")
    assert_same_rows(read_deltalake(table), before)


def test_a_common_value_is_divided_by_the_other_key(shoal):
    shoal.sql(f"CREATE TABLE t AS SELECT if(id % 10 = 0, a, 5000) AS a, b FROM (SELECT id, {KEYS} FROM range(40000))")
    shoal.optimize("t", "--cluster-by", "a,b")
    common = [page.filter(pc.field("a") == 5000) for page in cells(shoal.path("t"))]
    assert sum(width(page, "b") for page in common if len(page)) <= 1


@pytest.mark.parametrize("keys", ["s.x", "s.x,b"])
def test_a_key_may_be_a_field_among_void_columns(shoal, keys):
    shoal.sql("CREATE TABLE t (nothing INT, list ARRAY<BIGINT>, s STRUCT<none: INT, w: BIGINT, x: INT>, b INT)")
    make_void(shoal.path("t"))
    shoal.sql(f"""INSERT INTO t SELECT NULL, array(id),
            if(id % 9 = 0, NULL, named_struct('none', NULL, 'w', id, 'x', a)), b
        FROM (SELECT id, {KEYS} FROM range(12000))""")
    before = shoal.arrow("SELECT * FROM t")
    shoal.optimize("t", "--cluster-by", keys)
    assert_pages_are_cells(shoal.path("t"), keys.split(","), 5)
    (group,) = row_groups(shoal.path("t"))
    assert group.sorted_by == ["s.x"] * (keys == "s.x")
    assert_same_rows(group.rows.select(["list", "b"]), before.select(["list", "b"]))
    assert_same_rows(shoal.arrow("SELECT * FROM t"), before)


@pytest.mark.parametrize(
    ("flag", "key"), [("--cluster-by", "a"), ("--cluster-by", "text"), ("--zorder-by", "real"), ("--zorder-by", "text")]
)
def test_one_key_gives_sorted_rows_and_says_so(shoal, tmp_path, flag, key):
    rows = points(6000)
    texts = [None if a % 11 == 0 else "aé日😀"[a % 4] + str(a) for a in rows["a"].to_pylist()]
    rows = rows.append_column("text", [texts]).append_column("real", pc.subtract(rows["b"], 5000.5))
    table = write_fragments(tmp_path / "t", rows, 2)
    shoal.optimize(table, flag, key, conf={GROUP_ROWS: 4000})
    groups = row_groups(table)
    assert [group.sorted_by for group in groups] == [[key]] * 2
    assert_sorted(pa.concat_tables(group.rows for group in groups), [key])
    assert_same_rows(read_deltalake(table), rows)


def test_sorted_pages_end_where_the_key_changes(shoal):
    shoal.sql("CREATE TABLE t CLUSTER BY (day) AS SELECT id, id % 23 AS day FROM range(20000); OPTIMIZE t")
    boxes = [box(page, ["day"])[0] for page in cells(shoal.path("t"))]
    assert len(boxes) > 8
    assert all(before[1] < after[0] for before, after in pairwise(boxes))


def test_rows_that_are_written_again_out_of_order_are_not_declared_sorted(shoal):
    shoal.sql("""CREATE TABLE t CLUSTER BY (a) AS SELECT id AS a FROM range(5000); OPTIMIZE t;
                 UPDATE t SET a = -a WHERE a % 2 = 0""")
    stayed, moved = row_groups(shoal.path("t"))
    assert (stayed.sorted_by, moved.sorted_by) == (["a"], [])
    assert stayed.rows["a"].to_pylist() == [0, *range(1, 5000, 2)]


def test_mapped_columns_row_ids_and_deleted_rows(shoal):
    shoal.sql(f"""CREATE TABLE t CLUSTER BY (a, b) TBLPROPERTIES (delta.columnMapping.mode = 'name',
            delta.enableRowTracking = true, delta.enableDeletionVectors = true)
        AS SELECT 'x' AS dropped, id, {KEYS} FROM range(24000);
        ALTER TABLE t DROP COLUMN dropped; ALTER TABLE t RENAME COLUMN a TO c; DELETE FROM t WHERE id % 3 = 0""")
    table = shoal.path("t")
    before = read_deltalake(table)
    shoal.optimize(table)
    (group,) = row_groups(table)
    ids, first, second, row_ids, _ = group.rows.column_names
    assert_pages_are_cells(table, [first, second], 8)
    assert group.rows[row_ids].equals(group.rows[ids])
    assert_same_rows(read_deltalake(table), before)


def test_zorder_cuts_the_pages_of_each_partition(shoal):
    shoal.sql(f"CREATE TABLE t PARTITIONED BY (p) AS SELECT id % 2 AS p, id, {KEYS} FROM range(32000)")
    before = read_deltalake(shoal.path("t"))
    shoal.sql("OPTIMIZE t ZORDER BY (b, a)")
    groups = row_groups(shoal.path("t"))
    assert [len(group.cells) for group in groups] == [8, 8]
    for group in groups:
        assert_boxes(group.cells, "ab")
    assert_same_rows(read_deltalake(shoal.path("t")), before)


@pytest.mark.parametrize("count", [1, 2, 2999, 3001])
@pytest.mark.parametrize("flags", [["a"], ["a,b"], ["a,b", "--vorder"], ["a,b", "--ranked", "b"]], ids=" ".join)
def test_a_table_of_about_one_page_keeps_its_rows(shoal, tmp_path, count, flags):
    table = write_fragments(tmp_path / "t", spread(count), 1)
    shoal.optimize(table, "--cluster-by", *flags)
    assert len(cells(table)) == 1 + (count > 3000)
    assert_same_rows(read_deltalake(table), spread(count))


@pytest.mark.in_process
@pytest.mark.parametrize("ranked", [None, "b"])
def test_workers_cut_pages_as_the_plan_says(package, tmp_path, ranked):
    rows = spread(128_000)
    table = write_fragments(tmp_path / "t", rows, 4)
    session = package.connect(tmp_path / "warehouse", {GROUP_ROWS: 5000}, progress=False)
    session.sql(f"ALTER TABLE {delta(table)} SET TBLPROPERTIES ('shoal.bloomFilter.columns' = 'id')")
    rounds = []

    class Pool(ThreadPoolExecutor):
        def map(self, task, numbers):
            rounds.append(len(numbers))
            return super().map(task, numbers)

    with Pool(2) as pool:
        package.Table(table, session=session).optimize(
            cluster_by=["a", "b"], ranked=ranked, target_size="80k", executor=pool, workers=4
        )
    assert rounds == [4, 4]
    assert_pages_are_cells(table, ranked or "ab", 2 * len(row_groups(table)) - 8)
    for group in row_groups(table):
        assert len(group.rows) <= 5000
        assert group.sorted_by == (["b", "a"] if ranked else [])
    assert all(pq.read_metadata(path).row_group(0).column(2).bloom_filter_offset for path in files(table))
    assert tag_values(table, "SHOAL_RANKED") == {ranked and json.dumps([ranked])}
    assert_same_rows(read_deltalake(table), rows)


@pytest.mark.parametrize("keys", ["a", "a,b"])
def test_pages_are_cut_in_little_memory(shoal, tmp_path, keys):
    rows = spread(600_000)
    table = write_fragments(tmp_path / "t", rows, 3)
    shoal.optimize(table, "--cluster-by", keys, conf={"shoal.memory.limit": "16m", "shoal.threads": 2})
    groups = row_groups(table)
    assert len(groups) > 4
    pages = [page for group in groups for page in group.cells]
    assert len(pages) > 200
    assert np.mean([width(page, "a") for page in pages]) < (0.01 if keys == "a" else 0.09)
    assert_same_rows(read_deltalake(table), rows)


@pytest.mark.parametrize("keys", ["a", "a,b"])
def test_vorder_sorts_within_coarse_cells(shoal, keys):
    product = "int(pmod(xxhash64(id, 2), 50))"
    copies = ", ".join(f"{product} * {i} AS p{i}" for i in range(1, 7))
    shoal.sql(f"CREATE TABLE t AS SELECT {KEYS}, {copies} FROM range(60000); CREATE TABLE plain AS SELECT * FROM t")
    shoal.optimize("t", "--cluster-by", keys, "--vorder")
    shoal.optimize("plain", "--cluster-by", keys)
    (group,) = row_groups(shoal.path("t"))
    assert (len(group.cells), group.sorted_by) == (4, [])
    assert_boxes(group.cells, keys.split(","))
    for cell in group.cells:
        assert np.count_nonzero(np.diff(cell["p1"])) == 49
    assert sizes(shoal.path("t"))[0] < 0.8 * sizes(shoal.path("plain"))[0]
    assert_same_rows(group.rows, row_groups(shoal.path("plain"))[0].rows)


def test_vorder_that_gains_nothing_leaves_the_pages_small(shoal):
    shoal.sql("CREATE TABLE t AS SELECT rand(1) AS a, rand(2) AS b FROM range(32000)")
    shoal.optimize("t", "--cluster-by", "a,b", "--vorder")
    assert_pages_are_cells(shoal.path("t"), "ab", 16)


@pytest.mark.parametrize("is_sealed", [False, True])
def test_only_full_rewrites_files_whose_pages_were_not_cut(shoal, tmp_path, is_sealed):
    if is_sealed:
        shoal.conf[DB + "optimize.clustering.mergeStrategy.minCubeSize.threshold"] = 1
    table = write_fragments(tmp_path / "t", spread(8000), 2)
    shoal.optimize(table, "--cluster-by", "a,b")
    edit_commit(table, latest_version(table), "add", lambda add: add["tags"].pop("SHOAL_PAGES"))
    before = paths(table)
    assert_at_rest(shoal, table)
    assert reasons(shoal.optimize(table, "--full")) == {"requested": 1}
    assert not before & paths(table)
    assert tag_values(table, "SHOAL_PAGES") == {"true"}
    assert_at_rest(shoal, table, *["--full"] * is_sealed)
    assert_table_holds(table, spread(8000))
