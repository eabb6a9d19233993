"""Wrote `stored` with release 0.2.0: a table for each tag, property and record that 0.1.0 lacked.

rows.sql says what each table holds.
From the repository's root: PYTHONPATH=. .venv/bin/python tests/releases/0.2.0/write_tables.py PROGRAM
"""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.stores.google_mock import GoogleMock

PROGRAM = Path(sys.argv[1]).resolve()
STORED = Path(__file__).resolve().parent / "stored"
SMALL = "delta.targetFileSize = '4k'"


def shoal(*arguments, log=""):
    command = [PROGRAM, *arguments, "--quiet"]
    subprocess.run(command, cwd=STORED, input=log, text=True, check=True, stdout=subprocess.DEVNULL)


def sql(*statements):
    shoal("sql", ";".join(statements))


def points(start, end, more=""):
    return f"SELECT id, id * 7919 % 1000 AS a, id * id % 997 AS b{more} FROM range({start}, {end})"


def vacuum(table):
    sql("SET spark.databricks.delta.retentionDurationCheck.enabled = false", f"VACUUM {table} RETAIN 0 HOURS")


def write_ranked():
    """Its keys were the `clustering` feature's, until that was dropped."""
    properties = """shoal.clustering.ranked = 'a', shoal.rowGroup.rows = 1000, shoal.bloomFilter.columns = 'id',
        shoal.maintain.enabled = false, delta.checkpointInterval = 2"""
    sql(f"CREATE TABLE ranked CLUSTER BY (a, b) TBLPROPERTIES ({properties}) AS {points(0, 3000)}")
    sql("OPTIMIZE ranked", "ALTER TABLE ranked DROP FEATURE clustering")
    vacuum("ranked")


def write_cut_by_a_workload():
    """Its queries are for a rare range of b, for ranges of a, and for the latest days, which move with the data."""
    rows = points(0, 4000, ", DATE '2025-01-01' + int(id * 31 % 365) AS day")
    sql(f"CREATE TABLE workload TBLPROPERTIES ({SMALL}) AS {rows}")
    log = [f"b > {940 + i}" for i in range(40)]
    log += [f"day >= '2025-12-{10 + i % 15}' AND a BETWEEN {i * 20} AND {i * 20 + 99}" for i in range(40)]
    shoal("optimize", "workload", "--queries", "-", log=";".join(log))
    vacuum("workload")


def write_clustered_on_write():
    """The fourth layer asks the next OPTIMIZE for a merge."""
    properties = f"{SMALL}, shoal.clustering.portable = true, shoal.clustering.onWrite = true"
    sql(f"CREATE TABLE on_write CLUSTER BY (a, b) TBLPROPERTIES ({properties}) AS {points(0, 1000)}")
    sql(*(f"INSERT INTO on_write {points(start, start + 1000)}" for start in (1000, 2000, 3000)))


def write_partitions():
    for table, flags in (("in_partitions", []), ("unpartitioned", ["--unpartition"])):
        sql(f"CREATE TABLE {table} PARTITIONED BY (p) TBLPROPERTIES ({SMALL}) AS {points(0, 1000, ', id % 2 AS p')}")
        shoal("optimize", table, "--cluster-by", "a,b", *flags)
    vacuum("in_partitions")


def write_zordered():
    sql(f"CREATE TABLE zordered TBLPROPERTIES ({SMALL}) AS {points(0, 1000)}", "OPTIMIZE zordered ZORDER BY (a, b)")
    vacuum("zordered")


def write_analyzed():
    """The log can't hold the bounds of a column that has only NaN, in a file that no table's writer made."""
    folder = "warehouse/dbo/analyzed"
    (STORED / folder).mkdir()
    shoal("sql", points(0, 100, ", double('NaN') AS unknown"), "--output", f"{folder}/plain.parquet")
    sql(f"CONVERT TO DELTA parquet.`{folder}` NO STATISTICS", "ANALYZE TABLE analyzed COMPUTE DELTA STATISTICS")


def write_fed():
    """Its notes are from a log, but too few to repay a rewrite."""
    sql(f"CREATE TABLE fed TBLPROPERTIES ({SMALL}) AS {points(0, 2000)}", "ALTER TABLE fed CLUSTER BY AUTO")
    shoal("maintain", "warehouse", "--include", "fed", "--queries", "-", log="SELECT id FROM fed WHERE b = 4")


def write_with_a_bucket():
    """A clone and COPY INTO's record name files by their whole addresses, so those files are in a bucket."""
    with GoogleMock("bucket", {"token"}) as mock:
        mock.objects["landing/first file.csv"] = (b"id,a,b\n0,0,0\n1,919,1\n2,838,4\n", 10**9)
        options = {"endpoint": f"http://127.0.0.1:{mock.server_port}", "allow_http": "true", "token": "token"}
        sql(
            *(f"SET shoal.storage.{key} = {value}" for key, value in options.items()),
            f"CREATE TABLE 'gs://bucket/source' AS {points(0, 10)}",
            "CREATE TABLE in_bucket SHALLOW CLONE 'gs://bucket/source' LOCATION 'gs://bucket/clone'",
            "CREATE TABLE copied (id BIGINT, a BIGINT, b BIGINT)",
            "COPY INTO copied FROM 'gs://bucket/landing' FILEFORMAT = CSV",
        )
    for key, (data, _) in mock.objects.items():
        (STORED / "bucket" / key).parent.mkdir(parents=True, exist_ok=True)
        (STORED / "bucket" / key).write_bytes(data)


shutil.rmtree(STORED, ignore_errors=True)
STORED.mkdir()
write_ranked()
write_cut_by_a_workload()
write_clustered_on_write()
write_partitions()
write_zordered()
write_analyzed()
write_fed()
write_with_a_bucket()
