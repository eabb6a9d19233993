"""Each finding of DESCRIBE HEALTH: when it is made, and that its fix ends it and harms nothing."""

import re
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import assert_same_rows, latest_version, metadata, protocol, read_deltalake
from harness.log import append_commit, edit_commit

ROWS = "SELECT id, pmod(hash(id), 1000) AS a, pmod(hash(id, 1), 1000) AS b FROM range({}, {})"
VECTORS = "delta.enableDeletionVectors"


def create(shoal, clauses="", properties="", rows=None):
    shoal.sql(f"""CREATE TABLE t {clauses} COMMENT 'kept' TBLPROPERTIES (owned = 'by us' {properties})
        AS {rows or ROWS.format(0, 2000)};
        ALTER TABLE t ADD CONSTRAINT whole CHECK (id >= 0); ALTER TABLE t ALTER COLUMN id COMMENT 'the key'""")


def findings(shoal):
    return {finding["kind"]: finding for finding in shoal.row("DESCRIBE HEALTH t")["findings"]}


def unclustered(shoal):
    create(shoal, "CLUSTER BY (a)")


def small_files(shoal):
    create(shoal)
    shoal.sql(f"INSERT INTO t {ROWS.format(2000, 2010)}")


def deleted_rows(shoal):
    create(shoal, properties=f", {VECTORS} = true")
    shoal.sql("DELETE FROM t WHERE a < 500")


def overlapping(shoal):
    create(shoal, "CLUSTER BY (a, b)", ", delta.targetFileSize = '16k'", ROWS.format(0, 20000))
    for first in range(20000, 50000, 10000):
        shoal.sql(f"OPTIMIZE t; INSERT INTO t {ROWS.format(first, first + 10000)}")


def other_keys(shoal):
    create(shoal, "CLUSTER BY (a)")
    shoal.sql("OPTIMIZE t; ALTER TABLE t CLUSTER BY (b)")


def unclustered_pages(shoal):
    create(shoal, "CLUSTER BY (a)")
    shoal.sql("OPTIMIZE t")
    edit_commit(shoal.path("t"), latest_version(shoal.path("t")), "add", lambda add: add["tags"].pop("SHOAL_PAGES"))


def append_in_order(shoal, keys="id, a", count=5, second="pmod(hash(id), 1000)", options="", clauses=""):
    rows = f"SELECT id, {second} AS a, hash(id, 1) AS b, id % 2 AS p FROM range({{}}, {{}})"
    create(shoal, clauses, ", delta.targetFileSize = '16k'", rows.format(0, 12000))
    shoal.sql(f"OPTIMIZE t WITH (clusterBy = '{keys}' {options})")
    shoal.sql(";".join(f"INSERT INTO t {rows.format(n * 12000, (n + 1) * 12000)}; OPTIMIZE t" for n in range(1, count)))


def missing_statistics(shoal):
    create(shoal, properties=", delta.dataSkippingNumIndexedCols = 1")
    shoal.sql("ALTER TABLE t SET TBLPROPERTIES (delta.dataSkippingNumIndexedCols = 32)")


def merge_twice(shoal, properties="", one_in=70000):
    create(shoal, properties=properties, rows=ROWS.format(0, 70000))
    for first in range(2):
        source = f"range({first}, 70000, {one_in})"
        shoal.sql(f"MERGE INTO t USING {source} s ON t.id = s.id WHEN MATCHED THEN UPDATE SET b = b + 1")


def tiny_partitions(shoal, properties=""):
    create(shoal, "PARTITIONED BY (`p'`, flag)", properties, "SELECT id, id % 12 AS `p'`, true AS flag FROM range(99)")


def skewed_partitions(shoal):
    create(shoal, "PARTITIONED BY (p)", rows="SELECT id, hash(id) AS a, least(id, 2) AS p FROM range(9000)")
    shoal.sql("OPTIMIZE t WITH (clusterBy = 'a')")


def partly_vordered(shoal):
    create(shoal)
    shoal.sql(f"OPTIMIZE t VORDER; INSERT INTO t {ROWS.format(2000, 4000)}")


def row_group_sizes(shoal):
    create(shoal, properties=", shoal.rowGroup.rows = 200000", rows="SELECT id % 2 AS id FROM range(1100000)")
    shoal.sql("""ALTER TABLE t UNSET TBLPROPERTIES (shoal.rowGroup.rows);
        ALTER TABLE t SET TBLPROPERTIES (delta.parquet.vorder.enabled = true)""")


def no_encoding_stats(shoal):
    shoal.path("t").mkdir(parents=True)
    pl.DataFrame({"id": [1, 2]}).write_parquet(shoal.path("t") / "a.parquet")
    shoal.sql(f"""CONVERT TO DELTA parquet.`{shoal.path("t")}`;
        ALTER TABLE t SET TBLPROPERTIES (delta.parquet.vorder.enabled = true)""")


def garbage(shoal):
    create(shoal, properties=", delta.deletedFileRetentionDuration = 'interval 0 seconds'")
    shoal.sql("DELETE FROM t WHERE a < 500")


CASES = {
    "unclustered": unclustered,
    "smallFiles": small_files,
    "deletedRows": deleted_rows,
    "overlapping": overlapping,
    "otherKeys": other_keys,
    "unclusteredPages": unclustered_pages,
    "orderedAppends": append_in_order,
    "missingStatistics": missing_statistics,
    "copyingMerges": merge_twice,
    "tinyPartitions": tiny_partitions,
    "skewedPartitions": skewed_partitions,
    "partlyVOrdered": partly_vordered,
    "rowGroupSizes": row_group_sizes,
    "noEncodingStats": no_encoding_stats,
    "garbage": garbage,
}


def test_every_finding_that_has_a_fix_has_a_case():
    source = (Path(__file__).parents[2] / "src/maintenance/health/findings.c").read_text("utf-8")
    kinds = re.findall(r'(?:_finding\(\s*report, |{REASON_\w+, |are_tiny \? |(?<=Partitions") : )"(\w+)"', source)
    assert set(kinds) - {"refused", "unreadableFiles"} == set(CASES)


def assert_the_fix_works(shoal, kind):
    table = shoal.path("t")
    rows, before = read_deltalake(table), metadata(table)
    shoal.sql(findings(shoal)[kind]["fix"])
    assert kind not in findings(shoal)
    after = metadata(table)
    assert all(after.get(key) == before.get(key) for key in ("id", "description", "schemaString"))
    before["configuration"].pop("shoal.clustering.columns", None)
    assert before["configuration"].items() <= after["configuration"].items()
    order = [(name, "ascending") for name in rows.column_names]
    assert read_deltalake(table).sort_by(order).equals(rows.sort_by(order))


@pytest.mark.parametrize("kind", CASES)
def test_a_fix_ends_its_finding_and_keeps_the_rows_and_the_metadata(shoal, kind):
    CASES[kind](shoal)
    assert_the_fix_works(shoal, kind)


def test_replacing_tiny_partitions_keeps_delta_rs_writing_unless_it_cannot_already(shoal):
    tiny_partitions(shoal)
    table, finding = shoal.path("t"), findings(shoal)["tinyPartitions"]
    shoal.sql(finding["fix"])
    rows = read_deltalake(table)
    write_deltalake(table, rows, mode="append")
    assert_same_rows(read_deltalake(table), pa.concat_tables([rows, rows]))

    other = re.search(r"ALTER TABLE .*\)", finding["finding"])[0]
    shoal.sql(f"RESTORE t TO VERSION AS OF 2; {other}")
    assert "clustering" in protocol(table)["writerFeatures"]

    shoal.sql("DROP TABLE t")
    tiny_partitions(shoal, ", delta.enableRowTracking = true")
    assert findings(shoal)["tinyPartitions"]["fix"] == other
    assert_the_fix_works(shoal, "tinyPartitions")


def test_the_keys_that_replace_partitions_include_those_within_them(shoal):
    skewed_partitions(shoal)
    shoal.sql(findings(shoal)["skewedPartitions"]["fix"])
    assert [key["name"] for key in shoal.row("DESCRIBE HEALTH t")["keys"]] == ["p", "a"]


@pytest.mark.parametrize("clauses", ["", "PARTITIONED BY (p)"])
def test_reclustering_ordered_appends_gains_what_the_finding_says(shoal, clauses):
    append_in_order(shoal, clauses=clauses)
    finding = findings(shoal)["orderedAppends"]
    now, then = map(int, re.search(r"order of id,.* on a reads (\d+)%.* about (\d+)%", finding["finding"]).groups())
    lookups = ";".join(f"EXPLAIN SELECT * FROM t WHERE a = {n}" for n in range(0, 1000, 20))
    for said, statement in [(now, "SELECT 1"), (then, finding["fix"])]:
        size = shoal.row(f"{statement}; DESCRIBE DETAIL t")["sizeInBytes"]
        read = sum(scan["numBytesScanned"] for scan in shoal.sql(lookups).rows) / 50
        assert 100 * read / size == pytest.approx(said, rel=0.3)


@pytest.mark.parametrize(
    "difference",
    [{"count": 3}, {"keys": "a, b"}, {"keys": "id"}, {"second": "7"}, {"second": "id"}, {"options": ", ranked = 'id'"}],
    ids=str,
)
def test_appends_that_reclustering_would_not_help_are_no_finding(shoal, difference):
    append_in_order(shoal, **difference)
    assert "orderedAppends" not in findings(shoal)


@pytest.mark.parametrize(
    "difference",
    [
        {"one_in": 8},
        {"properties": f", {VECTORS} = true"},
        {"properties": ", delta.compatibility.symlinkFormatManifest.enabled = true"},
    ],
    ids=str,
)
def test_merges_that_vectors_would_not_help_are_no_finding(shoal, difference):
    merge_twice(shoal, **difference)
    assert "copyingMerges" not in findings(shoal)


@pytest.mark.filterwarnings("ignore:The pyarrow engine")
def test_merges_of_delta_rs_count_and_the_readers_that_the_fix_shuts_out_are_named(shoal):
    table = shoal.path("t")
    write_deltalake(table, pa.table({"id": range(60000), "v": range(60000)}))
    for _ in range(2):
        assert findings(shoal) == {}
        merge = DeltaTable(table).merge(pa.table({"id": [1], "v": [0]}), "t.id = s.id", "s", "t")
        merge.when_matched_update_all().execute()
    finding = findings(shoal)["copyingMerges"]
    assert finding["finding"].startswith("2 recent MERGEs copied 119998 unchanged rows to change 2,")
    assert "to_pyarrow_table" in finding["finding"]
    assert "delta-rs writes no deletion vectors" in finding["finding"]
    assert_the_fix_works(shoal, "copyingMerges")
    with pytest.raises(Exception, match="deletionVectors"):
        DeltaTable(table).to_pyarrow_table()


def test_metrics_that_make_no_sense_are_passed_over(shoal):
    create(shoal)
    for version, copied in enumerate(["many", "-5", str(2**63 - 1), str(2**63 - 1)], 3):
        append_commit(shoal.path("t"), {"txn": {"appId": "a", "version": version}})
        metrics = {"operation": "MERGE", "operationMetrics": {"numTargetRowsCopied": copied}}
        edit_commit(shoal.path("t"), version, "commitInfo", lambda info, metrics=metrics: info.update(metrics))
        assert ("copyingMerges" in findings(shoal)) == (version == 6)


def test_analyzing_counts_as_no_write(shoal):
    missing_statistics(shoal)
    shoal.sql(findings(shoal)["missingStatistics"]["fix"])
    assert shoal.row("DESCRIBE HEALTH t")["writeAmplification"] == 1
