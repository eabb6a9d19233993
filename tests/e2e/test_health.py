"""DESCRIBE HEALTH."""

import json
import random
import re
from collections import Counter

import pyarrow as pa
import pytest

from harness import data_files, delta, live_files, write_fragments
from harness.layouts import points, sizes, state


def health(shoal, table):
    run = shoal.run("health", table, "--format", "json")
    assert not run.notices
    return run.rows[0]


def findings(report):
    return {finding["kind"]: finding for finding in report["findings"]}


def page_data(shoal):
    return json.loads(re.search('id="data">(.*)</script>', shoal.value("DESCRIBE HEALTH t AS HTML"))[1])["tables"][0]


@pytest.mark.parametrize("flags", [[], ["--cluster-by", "a,s"], ["--cluster-by", "a"]])
def test_the_share_read_is_what_explain_reports(shoal, tmp_path, flags):
    rows = points(40_000)
    rows = rows.append_column("s", pa.array([f"customer-{b:04}" for b in rows["b"].to_pylist()]))
    table = write_fragments(tmp_path / "t", rows, 10)
    if flags:
        shoal.optimize(table, *flags, "--target-size", "32k")
    keys = health(shoal, table)["keys"]
    assert [key["name"] for key in keys] == (flags[1].split(",") if flags else ["a", "b", "s"])
    for key in keys:
        values = random.Random(1).sample(rows[key["name"]].to_pylist(), 200)
        scans = shoal.sql(
            ";".join(f"EXPLAIN SELECT * FROM {delta(table)} WHERE {key['name']} = {v!r}" for v in values)
        ).rows
        assert float(key["shareRead"]) == pytest.approx(
            sum(s["numBytesScanned"] for s in scans) / 200 / sum(sizes(table)), rel=0.1
        )
        assert float(key["meanDepth"]) == pytest.approx(sum(s["numFilesScanned"] for s in scans) / 200, rel=0.1)
        assert key["worstDepth"] >= max(s["numFilesScanned"] for s in scans)


def test_strings_that_fill_several_files_are_counted(shoal):
    shoal.sql("""CREATE TABLE t CLUSTER BY (s) TBLPROPERTIES (delta.targetFileSize = '12k')
        AS SELECT id, concat('s', int(sqrt(id % 400))) AS s FROM range(100000); OPTIMIZE t""")
    scans = shoal.sql(";".join(f"EXPLAIN SELECT * FROM t WHERE s = 's{int(n**0.5)}'" for n in range(400))).rows
    depth = sum(scan["numFilesScanned"] for scan in scans) / 400
    assert depth > 2
    assert float(health(shoal, "t")["keys"][0]["meanDepth"]) == pytest.approx(depth, rel=0.1)


def test_keys_within_partitions_are_judged_within_them(shoal):
    shoal.sql("""CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES (delta.targetFileSize = '16k')
        AS SELECT id % 3 AS p, pmod(hash(id), 1000) AS a, pmod(hash(id, 1), 1000) AS b, id FROM range(60000);
        OPTIMIZE t WITH (clusterBy = 'a,b')""")
    report = health(shoal, "t")
    assert report["findings"] == []
    for key in report["keys"]:
        lookups = (f"EXPLAIN SELECT * FROM t WHERE p = {n % 3} AND {key['name']} = {n}" for n in range(0, 1000, 10))
        scans = shoal.sql(";".join(lookups)).rows
        assert float(key["meanDepth"]) == pytest.approx(sum(s["numFilesScanned"] for s in scans) / 100, rel=0.1)
        assert float(key["shareRead"]) == pytest.approx(
            sum(s["numBytesScanned"] for s in scans) / 100 / (report["sizeInBytes"] / 3), rel=0.1
        )
    page = page_data(shoal)
    assert sorted(page["partitions"]) == ["p = 0", "p = 1", "p = 2"]
    for version in page["versions"]:
        files = Counter(f"p = {add['partitionValues']['p']}" for add in live_files(shoal.path("t"), version["version"]))
        assert [len(each["files"]) for each in version["maps"]] == [files[label] for label in page["partitions"]]

    shoal.sql("ALTER TABLE t REPLACE PARTITIONED BY WITH CLUSTER BY (p, a)")
    page = page_data(shoal)
    assert (page["partitions"], [each["version"] for each in page["versions"]]) == ([], [1, 2])
    assert page["versions"][0]["shares"][0] == pytest.approx(3333, rel=0.05)


def test_the_figures_and_findings_of_a_table_follow_its_upkeep(shoal):
    table = shoal.path("a`b")
    shoal.sql("""CREATE TABLE `a``b` PARTITIONED BY (`p-q`) TBLPROPERTIES (delta.enableDeletionVectors = true,
        delta.deletedFileRetentionDuration = 'interval 0 seconds') AS SELECT id % 12 AS `p-q`, id FROM range(1200);
        INSERT INTO `a``b` VALUES (0, -1); DELETE FROM `a``b` WHERE `p-q` = 1 AND id < 600""")
    before, report = state(table), health(shoal, "a`b")
    assert state(table) == before
    assert [report[f"num{what}"] for what in ("Files", "Rows", "DeletedRows", "TinyPartitions")] == [13, 1151, 50, 12]
    assert report["fileSizes"] == {
        "min": min(sizes(table)),
        "median": sorted(sizes(table))[6],
        "max": max(sizes(table)),
    }
    assert list(findings(report)) == ["smallFiles", "deletedRows", "tinyPartitions"]
    done = shoal.row(findings(report)["smallFiles"]["fix"])
    assert done["metrics"]["filesRemoved"]["totalSize"] == findings(report)["smallFiles"]["rewriteBytes"]

    report = health(shoal, table)
    assert report["vacuumBytes"] == sum(path.stat().st_size for path in data_files(table)) - sum(sizes(table))
    assert 1 < report["writeAmplification"] < 1.3
    shoal.sql(findings(report)["garbage"]["fix"])
    assert list(findings(health(shoal, table))) == ["tinyPartitions"]
    shoal.sql(findings(report)["tinyPartitions"]["fix"] + "; OPTIMIZE `a``b` VORDER; VACUUM `a``b`")
    report = health(shoal, table)
    assert (report["findings"], report["numRows"], report["vorderShare"], report["isClustered"]) == ([], 1151, 1, True)
    shoal.sql("ALTER TABLE `a``b` CLUSTER BY (id)")
    assert findings(health(shoal, table))["otherKeys"]["fix"].endswith(" FULL")


def test_an_empty_table_and_extreme_bounds(shoal):
    shoal.sql("CREATE TABLE t (n BIGINT, d DOUBLE, s STRING, x DECIMAL(38, 0), flag BOOLEAN)")
    assert {(key["worstDepth"], key["shareRead"]) for key in health(shoal, "t")["keys"]} == {(0, 0)}
    shoal.sql(f"""INSERT INTO t VALUES (-9223372036854775807, -1e308, '', -{"9" * 38}, true);
        INSERT INTO t VALUES (9223372036854775807, 1e308, 'é', {"9" * 38}, true); INSERT INTO t (flag) VALUES (true)""")
    assert [(key["meanDepth"], key["worstDepth"]) for key in health(shoal, "t")["keys"]] == [(1, 1)] * 4
