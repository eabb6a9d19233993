"""What DESCRIBE HEALTH finds inside files: row groups, encodings and pages."""

import shutil

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import assert_table_holds, file_path, latest_version, live_files, parquet, read_deltalake
from harness.bucket import Bucket
from harness.layouts import DB, sizes
from harness.log import edit_commit
from harness.releases import RELEASES

RELEASED = RELEASES / "0.1.0/stored/warehouse/dbo"
MILLION = 1_000_000
VORDER_ON = {"spark.sql.parquet.vorder.default": True}


def health(shoal, **options):
    return shoal.row("DESCRIBE HEALTH t", **options)


def findings(shoal, **options):
    return {finding["kind"]: finding for finding in health(shoal, **options)["findings"]}


def shares(columns):
    return {column["name"]: float(column["share"]) for column in columns}


def convert(shoal, *files, **options):
    """Makes the table t of files that pyarrow writes."""
    shoal.path("t").mkdir(parents=True, exist_ok=True)
    for number, rows in enumerate(files):
        pq.write_table(rows, shoal.path("t") / f"{number:04}.parquet", **options)
    shoal.sql(f"CONVERT TO DELTA {parquet(shoal.path('t'))}")


def repetitive(count):
    return pa.table({"n": pa.concat_arrays([pa.array(range(100), pa.int32())] * (count // 100))})


def footers(shoal):
    return [pq.read_metadata(file_path(shoal.path("t"), add)) for add in live_files(shoal.path("t"))]


def group_rows(shoal):
    return sorted(footer.row_group(g).num_rows for footer in footers(shoal) for g in range(footer.num_row_groups))


def run_fix(shoal, finding):
    metrics = shoal.row(finding["fix"])["metrics"]
    assert metrics["filesRemoved"]["totalSize"] == finding["rewriteBytes"]


@pytest.mark.parametrize("page_index", [False, True])
def test_the_footers_of_another_writer(shoal, page_index):
    count = 25_000
    rows = {
        "coded": [n % 5 for n in range(count)],
        "plain": range(count),
        "overflows": [f"{n:020}" for n in range(count)],
        "s": [{"coded": 1, "a-b": [n, n]} for n in range(count)],
        "flag": [True] * count,
        "nothing": pa.nulls(count, pa.int32()),
    }
    convert(
        shoal,
        pa.table(rows),
        row_group_size=10_000,
        use_dictionary=["coded", "overflows", "s.coded"],
        dictionary_pagesize_limit=24 * 2500,
        write_batch_size=500,
        max_rows_per_page=500,
        write_page_index=page_index,
        bloom_filter_options={"plain": {"ndv": 100}},
    )
    report = health(shoal)
    assert report["sample"] == {
        "numFiles": 1,
        "numUnreadableFiles": 0,
        "numRowGroups": 3,
        "numWithoutEncodingStats": 0,
        "numWithoutPageIndex": 0 if page_index else 3,
    }
    assert report["rowGroupRows"] == {"min": 5000, "median": 10_000, "max": 10_000}
    assert shares(report["plainColumns"]) == {"plain": 1, "overflows": pytest.approx(0.7, abs=0.03), "s.`a-b`": 1}
    assert shares(report["bloomFilters"]) == {"plain": 1}
    assert (list(findings(shoal)), report["isForDirectLake"]) == (["missingStatistics"], False)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_columns_have_their_names_in_the_table(shoal, mode):
    shoal.sql(f"""CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES (delta.columnMapping.mode = '{mode}')
        AS SELECT 1 AS p, xxhash64(id, 1) AS dropped, id % 3 AS few, named_struct('x', xxhash64(id)) AS s
        FROM range(9000); ALTER TABLE t DROP COLUMN dropped;
        ALTER TABLE t RENAME COLUMN s.x TO y; ALTER TABLE t ADD COLUMN (added INT)""")
    assert shares(health(shoal)["plainColumns"]) == {"s.y": 1}


def test_the_sample_is_bounded_even_and_repeatable(shoal):
    """File n has n + 1 rows, and the odd ones are plain."""
    shoal.path("t").mkdir(parents=True)
    for n in range(400):
        pq.write_table(pa.table({"x": [1] * (n + 1)}), shoal.path("t") / f"{n:04}.parquet", use_dictionary=n % 2 == 0)
    convert(shoal)
    report = health(shoal)
    assert (report["sample"]["numFiles"], report["sample"]["numRowGroups"]) == (100, 100)
    assert report["rowGroupRows"] == pytest.approx({"min": 1, "median": 200, "max": 400}, abs=4)
    assert shares(report["plainColumns"]) == {"x": pytest.approx(0.5, abs=0.1)}
    assert health(shoal, conf={"shoal.threads": 1}) == health(shoal, conf={"shoal.threads": 5}) == report


def test_a_bucket_gives_the_same_sample(shoal):
    create = "PARTITIONED BY (p) AS SELECT id % 40 AS p, xxhash64(id) AS x FROM range(4000)"
    shoal.sql(f"CREATE TABLE t {create}")
    with Bucket() as bucket:
        conf = {f"shoal.storage.{key}": value for key, value in bucket.options.items()}
        table = "delta.`gs://bucket/t`"
        remote = shoal.row(f"CREATE TABLE {table} {create}; DESCRIBE HEALTH {table}", conf=conf)
    assert remote["sample"]["numRowGroups"] == 40
    for field in ("sample", "rowGroupRows", "plainColumns"):
        assert remote[field] == health(shoal)[field]


def test_missing_and_damaged_files_are_counted(shoal):
    convert(shoal, *[repetitive(100)] * 4)
    missing, cut, scrambled, last = (file_path(shoal.path("t"), add) for add in live_files(shoal.path("t")))
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:50])
    content = scrambled.read_bytes()
    scrambled.write_bytes(b"\xff" * (len(content) - 8) + content[-8:])
    sample = health(shoal)["sample"]
    assert (sample["numFiles"], sample["numUnreadableFiles"], sample["numRowGroups"]) == (4, 3, 1)
    finding = findings(shoal)["unreadableFiles"]
    assert finding["finding"].startswith("3 of 4")
    assert f"{missing.name} is missing" in finding["finding"]
    last.unlink()
    assert health(shoal, conf=VORDER_ON)["rowGroupRows"] is None
    assert '"unreadable":4' in shoal.value("DESCRIBE HEALTH t AS HTML")


@pytest.mark.parametrize("by", ["property", "setting", "profile"])
def test_small_row_groups_are_a_finding_only_for_direct_lake(shoal, by):
    rows = repetitive(1_200_000)
    convert(shoal, rows, row_group_size=100_000)
    assert findings(shoal) == {}
    if by == "property":
        shoal.sql("ALTER TABLE t SET TBLPROPERTIES (delta.parquet.vorder.enabled = true)")
    conf = {"setting": VORDER_ON, "profile": {"spark.fabric.resourceProfile": "readHeavyForPBI"}}.get(by)
    found = findings(shoal, conf=conf)
    assert list(found) == ["rowGroupSizes"]
    run_fix(shoal, found["rowGroupSizes"])
    assert (group_rows(shoal), findings(shoal, conf=conf)) == ([len(rows)], {})
    assert health(shoal)["isForDirectLake"]


@pytest.mark.parametrize(
    ("count", "group", "change"),
    [
        (900_000, 100_000, "comment = 'too few rows'"),
        (1_200_000, 100_000, "delta.targetFileSize = '4k'"),
        (1_200_000, 100_000, "shoal.rowGroup.rows = 125000"),
        (1_200_000, 100_000, "shoal.rowGroup.rows = 1000000"),
        (2_100_000, 2 * MILLION, "comment = 'only a remainder is small'"),
    ],
)
def test_row_groups_that_could_be_no_better_are_no_finding(shoal, count, group, change):
    convert(shoal, repetitive(count), row_group_size=group)
    shoal.sql(f"ALTER TABLE t SET TBLPROPERTIES ({change})")
    report = health(shoal, conf=VORDER_ON)
    assert (report["rowGroupRows"]["min"], report["findings"]) == (100_000, [])


def test_row_groups_that_memory_kept_small_are_no_finding(shoal):
    convert(shoal, repetitive(3 * MILLION), row_group_size=100_000)
    shoal.sql("OPTIMIZE t VORDER", conf={"shoal.memory.limit": "16m"})
    assert max(group_rows(shoal)) < MILLION
    assert findings(shoal) == {}


def test_small_v_ordered_files_are_merged(shoal):
    rows = "SELECT int(id % 100) AS n FROM range(600000)"
    shoal.sql(f"CREATE TABLE t AS {rows}; INSERT INTO t {rows}", conf=VORDER_ON)
    run_fix(shoal, findings(shoal)["rowGroupSizes"])
    assert (group_rows(shoal), findings(shoal)) == ([1_200_000], {})


def tag_as_fabrics(shoal):
    edit_commit(shoal.path("t"), 0, "add", lambda add: add.update(tags={"VORDER": "true"}))


def test_a_huge_row_group_is_a_finding_unless_fabric_wrote_it(shoal):
    convert(shoal, pa.table({"n": pa.repeat(pa.scalar(1, pa.int8()), 16 * MILLION + 1)}), row_group_size=17 * MILLION)
    finding = findings(shoal, conf=VORDER_ON)["rowGroupSizes"]
    shutil.copytree(shoal.path("t"), shoal.path("copy"))
    run_fix(shoal, finding)
    assert MILLION <= min(group_rows(shoal)) <= max(group_rows(shoal)) <= 16 * MILLION
    shutil.rmtree(shoal.path("t"))
    shoal.path("copy").rename(shoal.path("t"))
    tag_as_fabrics(shoal)
    assert findings(shoal) == {}


def test_files_that_fabric_v_ordered_get_a_fix_that_rewrites_them(shoal):
    convert(shoal, repetitive(1_200_000).rename_columns(["n-1"]), row_group_size=100_000)
    tag_as_fabrics(shoal)
    finding = findings(shoal)["rowGroupSizes"]
    assert finding["fix"].endswith(" ZORDER BY (`n-1`) VORDER")
    run_fix(shoal, finding)
    assert (group_rows(shoal), findings(shoal)) == ([1_200_000], {})


def test_missing_encoding_stats(shoal):
    rows = pa.table({"few": ["a", "b"] * 500, "many": pa.array(range(1000), pa.float64())})
    shoal.path("t").mkdir(parents=True)
    pl.DataFrame(rows).write_parquet(shoal.path("t") / "polars.parquet")
    convert(shoal)
    shoal.sql("ANALYZE TABLE t COMPUTE DELTA STATISTICS")
    report = health(shoal)
    assert (report["sample"]["numWithoutEncodingStats"], report["findings"]) == (1, [])
    assert shares(report["plainColumns"]) == {"many": 1}
    run_fix(shoal, findings(shoal, conf=VORDER_ON)["noEncodingStats"])
    report = health(shoal)
    assert (report["sample"]["numWithoutEncodingStats"], report["findings"]) == (0, [])
    assert_table_holds(shoal.path("t"), rows)


@pytest.mark.parametrize("sealed", [False, True])
@pytest.mark.parametrize("name", ["feature_keys", "portable_keys"])
def test_full_brings_up_the_files_that_the_first_release_clustered(shoal, name, sealed):
    table = shutil.copytree(RELEASED / name, shoal.path("t"), copy_function=shutil.copyfile)
    if sealed:
        shoal.conf[f"{DB}optimize.clustering.mergeStrategy.minCubeSize.threshold"] = 1
    version = latest_version(table)
    old = {"numFiles": len(sizes(table)), "sizeInBytes": sum(sizes(table))}
    shoal.sql("OPTIMIZE t")
    assert (latest_version(table), health(shoal)["unclusteredPages"]) == (version, old)

    shoal.sql("INSERT INTO t SELECT * FROM t LIMIT 1")
    assert health(shoal)["unclusteredPages"] == old
    rows = read_deltalake(table)
    finding = findings(shoal)["unclusteredPages"]
    assert finding["fix"].endswith(" FULL")
    run_fix(shoal, finding)
    assert health(shoal)["unclusteredPages"] == {"numFiles": 0, "sizeInBytes": 0}
    assert set(findings(shoal)) <= {"garbage"}
    assert_table_holds(table, rows)


def test_clustered_files_that_fabric_v_ordered_need_full(shoal):
    convert(shoal, repetitive(1_200_000), row_group_size=100_000)
    tags = {"VORDER": "true", "ZCUBE_ID": "cube", "ZCUBE_ZORDER_BY": '["n"]'}
    edit_commit(shoal.path("t"), 0, "add", lambda add: add.update(tags=tags))
    shoal.sql("ALTER TABLE t CLUSTER BY (n)")
    found = findings(shoal)
    assert list(found) == ["unclusteredPages", "rowGroupSizes"]
    assert found["rowGroupSizes"]["fix"].endswith(" FULL VORDER")
    run_fix(shoal, found["rowGroupSizes"])
    assert (group_rows(shoal), findings(shoal)) == ([1_200_000], {})
