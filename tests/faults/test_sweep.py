"""Fails each statement's 1st file operation or allocation, then its 2nd, and so on. sweep.c does the running."""

import json
import os
import subprocess

import pytest

from harness import file_path, live_files
from harness.program import PROGRAM

MOST_RUNS = os.environ.get("SHOAL_SWEEP_RUNS", "40")
IO, NO_MEMORY = 6, 7
ROWS = """SELECT id, int(id % 2) AS p, concat('v', id % 7) AS v, named_struct('x', array(id)) AS s FROM range({}, {})"""


def table(layout="", properties=""):
    """Its next commit is due a checkpoint, and it has files for VACUUM."""
    return f"""CREATE TABLE t {layout} TBLPROPERTIES (delta.checkpointInterval = 3, delta.targetFileSize = '8k',
            delta.deletedFileRetentionDuration = 'interval 0 seconds' {properties}) AS {ROWS.format(0, 300)};
        INSERT INTO t {ROWS.format(300, 600)}; DELETE FROM t WHERE id % 100 = 99"""


PLAIN, PARTITIONED, CLUSTERED = table(), table("PARTITIONED BY (p)"), table("CLUSTER BY (id, v)")
FEATURES = table(
    properties=""", delta.enableDeletionVectors = true, delta.enableChangeDataFeed = true,
    delta.enableRowTracking = true, delta.columnMapping.mode = 'name', delta.checkpointPolicy = 'v2'"""
)
FILTERED = table(properties=", 'shoal.bloomFilter.columns' = 'id, v'")
UNINDEXED = f"""{table(properties=", delta.dataSkippingNumIndexedCols = 1")};
    ALTER TABLE t UNSET TBLPROPERTIES (delta.dataSkippingNumIndexedCols)"""
MANIFESTS = table("PARTITIONED BY (p)", ", delta.compatibility.symlinkFormatManifest.enabled = true")
SOURCE = f"""CREATE TABLE other CLUSTER BY (id) TBLPROPERTIES (delta.enableDeletionVectors = true)
    AS {ROWS.format(0, 50)}; DELETE FROM other WHERE id = 7"""
WIDENING = """CREATE TABLE t (a ARRAY<INT>, code CHAR(3)) TBLPROPERTIES (delta.enableTypeWidening = true);
    INSERT INTO t VALUES (array(1), 'US')"""
LARGE = """CREATE TABLE t AS SELECT -id AS id, array(repeat(md5(string(id)), 70)) AS a FROM range(4000);
    ALTER TABLE t SET TBLPROPERTIES (delta.targetFileSize = '100k')"""
MERGE = f"""MERGE INTO t USING ({ROWS.format(550, 650)}) n ON t.id = n.id WHEN MATCHED AND n.p = 0 THEN DELETE
    WHEN MATCHED THEN UPDATE SET v = 'new' WHEN NOT MATCHED THEN INSERT *"""
COPY = "COPY INTO t FROM (SELECT *, input_file_name() AS file FROM 'in') FILEFORMAT = CSV"
COPIED = f"""CREATE TABLE t (a INT, p INT, file STRING) TBLPROPERTIES (delta.checkpointInterval = 2);
    {COPY} PATTERN = 'p=0'"""
STATEMENTS = {
    "create": ("CREATE TABLE other (a INT)", "CREATE TABLE t (a INT NOT NULL, b STRING) CLUSTER BY (a)"),
    "create_as": ("CREATE TABLE other (a INT)", f"CREATE TABLE t PARTITIONED BY (p) AS {ROWS.format(0, 100)}"),
    "replace": (PLAIN, "CREATE OR REPLACE TABLE t AS SELECT v, count(*) AS n FROM t GROUP BY v"),
    "clone": (SOURCE, "CREATE TABLE t SHALLOW CLONE other VERSION AS OF 1"),
    "clone_over": (f"{SOURCE}; {PLAIN}", "CREATE OR REPLACE TABLE t SHALLOW CLONE other"),
    "like": (SOURCE, "CREATE TABLE t LIKE other"),
    "insert": (PARTITIONED, f"INSERT INTO t {ROWS.format(600, 700)}"),
    "insert_csv": ("CREATE TABLE t (a INT, b STRING)", "INSERT INTO t SELECT * FROM csv.`rows.csv`"),
    "insert_json": ("CREATE TABLE t (a INT, b STRING)", "INSERT INTO t SELECT * FROM json.`rows.json`"),
    "copy": (COPIED, COPY),
    "copy_rejects": (COPIED, f"{COPY} FORMAT_OPTIONS (badRecordsPath = 'bad')"),
    "restore_copy": (f"{COPIED}; {COPY}", "RESTORE TABLE t TO VERSION AS OF 1"),
    "overwrite": (PARTITIONED, f"INSERT INTO t REPLACE WHERE p = 0 {ROWS.format(600, 601)}"),
    "update": (PLAIN, "UPDATE t SET v = upper(v) WHERE v RLIKE '[12]'"),
    "delete": (FEATURES, "DELETE FROM t WHERE id IN (SELECT id * 7 FROM range(50))"),
    "correlated": (FEATURES, "UPDATE t SET v = (SELECT max(v) FROM t u WHERE u.id = t.id + 1) WHERE p = 0"),
    "join": (PLAIN, "INSERT INTO t SELECT b.* FROM t a FULL JOIN t b ON a.id = b.id + 9 EXCEPT ALL TABLE t"),
    "truncate": (PLAIN, "TRUNCATE TABLE t"),
    "merge": (PARTITIONED, MERGE),
    "merge_features": (FEATURES, MERGE),
    "merge_beside": (FEATURES, MERGE.replace("WHEN MATCHED THEN", "WHEN MATCHED AND n.id < 590 THEN")),
    "delete_beside": (FEATURES, "DELETE FROM t WHERE id % 300 > 1"),
    "compact_beside": (FEATURES, "OPTIMIZE t"),
    "cluster_beside": (FEATURES, "OPTIMIZE t ZORDER BY (v, id)"),
    "batches": (PARTITIONED, "SET spark.databricks.delta.optimize.batchSize = 1; OPTIMIZE t ZORDER BY (v)"),
    "compact": (PLAIN, "OPTIMIZE t VORDER"),
    "zorder": (PARTITIONED, "OPTIMIZE t ZORDER BY (v)"),
    "cluster": (CLUSTERED, "OPTIMIZE t"),
    "ranked": (FILTERED, "OPTIMIZE t WITH (clusterBy = 'id,v', ranked = 'v')"),
    "spill": (LARGE, "SET shoal.memory.limit = 16m; OPTIMIZE t ZORDER BY (id)"),
    "purge": (FEATURES, "REORG TABLE t APPLY (PURGE)"),
    "analyze": (UNINDEXED, "ANALYZE TABLE t COMPUTE DELTA STATISTICS"),
    "vacuum": (PLAIN, "VACUUM t"),
    "vacuum_lite": (PARTITIONED, "VACUUM t LITE"),
    "maintain": (PLAIN, "MAINTAIN 'warehouse' VACUUM"),
    "restore": (FEATURES, "RESTORE TABLE t TO VERSION AS OF 0"),
    "add_column": (FEATURES, "ALTER TABLE t ADD COLUMN (extra DATE COMMENT 'new')"),
    "move_column": (FEATURES, "ALTER TABLE t ALTER COLUMN v FIRST"),
    "drop_feature": (f"{CLUSTERED}; OPTIMIZE t", "ALTER TABLE t DROP FEATURE clustering"),
    "show_create": (FEATURES, "SHOW CREATE TABLE t"),
    "show_partitions": (PARTITIONED, "SHOW PARTITIONS t"),
    "constraint": (PLAIN, "ALTER TABLE t ADD CONSTRAINT positive CHECK (id >= 0)"),
    "convert": ("CREATE TABLE other (a INT)", "CONVERT TO DELTA parquet.`warehouse/dbo/t`"),
    "drop": (PLAIN, "DROP TABLE t"),
    "query": (FEATURES, "SELECT v, sum(id), max(s.x[0]) FROM t WHERE id > 5 GROUP BY v ORDER BY v"),
    "changes": (FEATURES, "SELECT count(*) FROM table_changes('t', 1)"),
    "health": (CLUSTERED, "DESCRIBE HEALTH t"),
    "manifests": (MANIFESTS, "DELETE FROM t WHERE p = 1"),
    "generate": (PARTITIONED, "GENERATE symlink_format_manifest FOR TABLE t"),
    "check": (FEATURES, "CHECK TABLE t"),
    "repair": (PARTITIONED, "FSCK REPAIR TABLE t"),
    "widen": (WIDENING, "INSERT INTO t WITH (mergeSchema = true) SELECT array(2.5D), code FROM t WHERE code = 'US'"),
    "advise": (PLAIN, "ADVISE t FOR 'id = 1; v = \"v1\"'"),
}
# Other writers' statements, of which one commits before each attempt of the statement above. None conflicts with it.
RIVALS = {
    "merge_beside": f"""UPDATE t SET v = 'rival' WHERE id IN (301, 302); DELETE FROM t WHERE id = 303;
        INSERT INTO t {ROWS.format(0, 1000)} WHERE id IN (1, 999)""",
    "delete_beside": "DELETE FROM t WHERE id IN (0, 300); UPDATE t SET v = 'rival' WHERE id = 1",
    "compact_beside": "DELETE FROM t WHERE id IN (0, 300); UPDATE t SET v = 'rival' WHERE id = 1",
    "cluster_beside": "UPDATE t SET v = 'rival' WHERE id = 1; DELETE FROM t WHERE id >= 340",
}
PROBE = "SELECT * FROM t ORDER BY ALL; DESCRIBE t; SHOW TBLPROPERTIES t; CHECK TABLE t"
# These commit more than once, and no commit changes a row.
PROBES = dict.fromkeys(["vacuum", "vacuum_lite", "maintain", "batches"], PROBE.removesuffix("; CHECK TABLE t"))
# Its second commit only takes away domainMetadata, and may be left for later.
PROBES["drop_feature"] = "SELECT * FROM t ORDER BY ALL; DESCRIBE t; SHOW TBLPROPERTIES t (shoal.clustering.columns)"
PROBES["spill"] = "SELECT sum(xxhash64(id, a) % 1000003) FROM t; CHECK TABLE t"
# The record of loaded files must be as old or as new as the rows, which loading again shows.
PROBES |= dict.fromkeys(
    ["copy", "copy_rejects", "restore_copy"], f"{PROBE}; {COPY} FORMAT_OPTIONS (mode = 'DROPMALFORMED')"
)


@pytest.mark.parametrize("how_long", ["once", "lasting"])
@pytest.mark.parametrize("kind", ["store", "memory"])
@pytest.mark.parametrize("name", STATEMENTS)
def test_a_fault_leaves_the_table_wholly_old_or_wholly_new(shoal, tmp_path, name, kind, how_long):
    setup, statement = STATEMENTS[name]
    for number in range(3):
        (folder := tmp_path / "in" / f"p={number}").mkdir(parents=True)
        (folder / "rows").write_text(f"a\n{number}\n" + "bad\n" * (number if name == "copy_rejects" else 0))
    shoal.sql(setup)
    (tmp_path / "rows.csv").write_text("a;b\n1;x\n2;y\n")
    (tmp_path / "rows.json").write_text('{"a": 1, "b": "x"}\n')
    if name == "convert":
        shoal.path("t").mkdir()
        shoal.sql(ROWS.format(0, 100), "-o", shoal.path("t") / "rows.parquet")
    if name == "repair":
        file_path(shoal.path("t"), live_files(shoal.path("t"))[0]).unlink()
    if name == "spill":
        shoal.fails(statement, "spilling", conf={"shoal.spill.directory": "/proc"})
    shoal.warehouse.rename(tmp_path / "original")
    # One thread makes sure that every operation has its turn, and two that failures meet.
    settings = f"SET shoal.threads = {1 if how_long == 'once' else 2}; SET shoal.optimize.verify = true"
    probe = PROBES.get(name, PROBE)
    command = [PROGRAM.parent / "tests/faults/sweep", kind, how_long, MOST_RUNS, settings, statement, probe]
    command.append(RIVALS.get(name, ""))
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) as sweep:
        runs = map(json.loads, sweep.stdout)
        old, new = next(runs), next(runs)
        assert (new["statement"]["error"], new["probe"]["status"] != 0) == ("", name == "drop")
        assert "running it again" not in new["statement"]["output"]
        failures = [judge(run, old, new, name, kind, how_long) for run in runs]
    assert sweep.returncode == 0
    assert any(failures)


def judge(run, old, new, name, kind, how_long):
    """Gives whether the statement failed."""
    status, error, output = run["statement"].values()
    place = f"operation {run['number']}: {error or output}"
    assert run["leaks"] == 0, place
    assert run["probe"] in (old["probe"], new["probe"]), place
    if not status:
        if name == "maintain" and '"failed"' in output:
            return True
        assert run["probe"] == new["probe"], place
        if name == "health" and kind == "store" and '"unreadableFiles"' in output:
            assert "Input/output error" in output, place
            return True
        assert name not in ("query", "changes", "health", "advise") or output == new["statement"]["output"], place
        return False
    is_in_doubt = "may or may not have been committed" in error
    assert status == (IO if kind == "store" or is_in_doubt else NO_MEMORY), place
    assert ("Input/output error" if kind == "store" else "out of memory") in error, place
    if is_in_doubt:
        return True
    if "is committed" in error or "is dropped" in error:
        assert run["probe"] == new["probe"], place
    else:
        assert run["probe"] == old["probe"], place
        most_files = (new if name == "generate" else old)["files"]  # each partition's manifest stands by itself
        assert run["files"] <= most_files or how_long == "lasting", f"a file is left behind at {place}"
    return True
