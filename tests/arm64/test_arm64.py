"""The arm64 program, under qemu-user, beside this machine's program and the other engines."""

import contextlib
from pathlib import Path

import pytest

from harness import (
    Shoal,
    assert_same_rows,
    assert_table_holds,
    delta,
    live_files,
    random_schema,
    random_table,
    read_deltalake,
    write_fragments,
)
from harness.layouts import points, share_read
from shoal import Error, connect

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build" / "arm64"


@pytest.fixture
def arm(tmp_path):
    assert (BUILD / "shoal").read_bytes()[18:20] == b"\xb7\0", "ELF's number for arm64"
    return Shoal(tmp_path, ROOT / "scripts" / "arm64_shoal.sh")


@pytest.fixture
def here(tmp_path):
    return Shoal(tmp_path)


@pytest.mark.parametrize(("seed", "codec"), [(1, "snappy"), (2, "zstd"), (3, "gzip")])
def test_values_of_every_type_are_rewritten_there_and_read_here(arm, here, tmp_path, seed, codec):
    rows = random_table(random_schema(seed, columns=12), 1500, seed)
    table = write_fragments(tmp_path / "t", rows, 3)
    arm.optimize(table, "--vorder", conf={"spark.sql.parquet.compression.codec": codec})
    assert len(live_files(table)) == 1
    assert_table_holds(table, rows)
    assert_same_rows(here.arrow(f"SELECT * FROM {delta(table)}"), arm.arrow(f"SELECT * FROM {delta(table)}"))


@pytest.mark.parametrize("page_bytes", [4096, 65536])
def test_a_table_is_clustered_as_well_there_as_here(arm, here, tmp_path, page_bytes):
    """Some arm64 systems have pages of 64 KiB."""
    rows = points(100_000)
    ours, theirs = (write_fragments(tmp_path / name, rows, 4) for name in ("ours", "theirs"))
    flags = ["--cluster-by", "a,b", "--target-size", "64k"]
    here.optimize(ours, *flags)
    arm.optimize(theirs, *flags, env={"QEMU_PAGESIZE": str(page_bytes)})
    assert_table_holds(theirs, rows)
    assert [share_read(theirs, key) for key in "ab"] == pytest.approx([share_read(ours, key) for key in "ab"], rel=0.05)
    assert here.optimize(theirs, "--target-size", "64k")["numFilesRemoved"] == 0


def test_changes_with_deletion_vectors_and_a_checkpoint_are_read_here(arm, here):
    arm.sql("""
        CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true, delta.checkpointInterval = 2)
        AS SELECT id, id / 4 AS real, concat('é', string(id % 9)) AS name FROM range(20000);
        DELETE FROM t WHERE id % 3 = 0;
        MERGE INTO t USING range(0, 20000, 10) AS s ON t.id = s.id WHEN MATCHED THEN UPDATE SET real = -real""")
    expected = [{"id": n, "real": n / 4 if n % 10 else -n / 4, "name": f"é{n % 9}"} for n in range(20000) if n % 3 != 0]
    assert list((arm.path("t") / "_delta_log").glob("*2.checkpoint.parquet"))
    assert sorted(read_deltalake(arm.path("t")).to_pylist(), key=lambda row: row["id"]) == expected
    assert here.arrow("SELECT * FROM t ORDER BY id").to_pylist() == expected


def test_expressions_have_the_same_values_there_as_here(arm, here):
    """They include what differs between the processors: the sign of char and of NaN, and conversions out of range."""
    lines = (ROOT / "tests" / "spark" / "expressions.txt").read_text("utf-8").splitlines()
    expressions = [item for line in lines if not line.startswith("#") for item in line.split("  ;  ") if item]
    reals = ["double('inf') - double('inf')", "sqrt(-1)", "-1e300D", "1e19D", "9223372036854775808D", "-0.0D", "0.1D"]
    uses = [f"try_cast(@ AS {kind})" for kind in ("tinyint", "int", "bigint", "decimal(38, 0)", "timestamp", "string")]
    uses += [
        "floor(@)",
        "round(@, 1)",
        "hash(@)",
        "xxhash64(@)",
        "@ > 1",
        "@ * 10 - 1",
        "INTERVAL 5 MICROSECONDS * (@)",
    ]
    expressions += [use.replace("@", real) for use in uses for real in reals]
    expressions += ["ascii('é')", "hash(x'80ff')", "hex(x'80ff')", "x'80' > x'7f'", "crc32('é')"]
    session, script = connect(), []
    for expression in expressions:
        with contextlib.suppress(Error):
            session.sql(query := f"SELECT {expression} AS value").to_arrow()
            script.append(query)
    assert len(script) > 400
    there, expected = (program.sql(";\n".join(script)).stdout.splitlines() for program in (arm, here))
    assert list(zip(script, there, strict=True)) == list(zip(script, expected, strict=True))
