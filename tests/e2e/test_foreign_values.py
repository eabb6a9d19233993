"""What other engines store and Shoal must keep: spellings of partition values, nanoseconds, and types that it lacks."""

import decimal
import struct
import uuid
from datetime import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import (
    actions,
    assert_same_rows,
    data_files,
    file_path,
    latest_version,
    live_files,
    protocol,
    read_deltalake,
    stats,
)
from harness.log import append_commit, columns, edit_commit, metadata, set_foreign

ZONE = "spark.sql.session.timeZone"


def spelled_table(shoal, kind, spellings, properties=""):
    """A file for each spelling, with the ids 10 n to 10 n + 2."""
    shoal.sql(f"CREATE TABLE t (id INT, v INT, p {kind}) PARTITIONED BY (p) TBLPROPERTIES (a = 1{properties})")
    for number, spelling in enumerate(spellings):
        shoal.sql(f"INSERT INTO t SELECT {number * 10} + id, 0, NULL FROM range(3)")
        edit_commit(shoal.path("t"), number + 1, "add", lambda add, p=spelling: add.update(partitionValues={"p": p}))
    return shoal.path("t")


def spellings_of(table, files):
    return {
        number: action["partitionValues"]["p"]
        for action in files
        for number in pq.ParquetFile(file_path(table, action)).read()["id"].to_pylist()
    }


# In Los Angeles the first two are one instant, and so are the last two, since its clocks skipped 02:30.
TIMES = ["2024-01-01 00:00:00", "2024-01-01T08:00:00.000000Z", "2024-03-10 02:30:00", "2024-03-10 03:30:00"]
SPELLINGS = {"TIMESTAMP": TIMES, "DECIMAL(5, 2)": ["2.5", "2.50", "7"], "DOUBLE": ["1", "-0", "0.0", "1e3"]}
CHANGES = [
    "DELETE FROM t WHERE id % 10 = 1",
    "UPDATE t SET v = 1 WHERE id % 10 = 1",
    "MERGE INTO t USING (SELECT * FROM t WHERE id % 10 = 1) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *",
]


@pytest.mark.parametrize("feature", ["", "DeletionVectors", "ChangeDataFeed"])
@pytest.mark.parametrize("statement", CHANGES, ids=["delete", "update", "merge"])
@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_changed_or_copied_row_keeps_its_partitions_spelling(shoal, kind, statement, feature):
    table = spelled_table(shoal, kind, SPELLINGS[kind], feature and f", delta.enable{feature} = true")
    shoal.sql(statement, conf={ZONE: "America/Los_Angeles"})
    found = spellings_of(table, live_files(table))
    assert len(found) >= 2 * len(SPELLINGS[kind])
    for number, spelling in [*found.items(), *spellings_of(table, actions(table, "cdc")).items()]:
        assert spelling == SPELLINGS[kind][number // 10]


def test_a_row_that_is_given_a_time_gets_a_spelling_with_a_zone(shoal):
    table = spelled_table(shoal, "TIMESTAMP", ["2024-01-01 00:00:00", "2024-01-02 00:00:00"])
    shoal.sql("UPDATE t SET p = '2024-01-02' WHERE id IN (0, 10)", conf={ZONE: "Asia/Tokyo"})
    found = spellings_of(table, live_files(table))
    assert (found[0], found[1], found[10]) == ("2024-01-01T15:00:00.000000Z", TIMES[0], "2024-01-02 00:00:00")


@pytest.mark.parametrize("zone", ["UTC", "America/Los_Angeles"])
def test_optimize_merges_only_times_that_are_the_same_in_every_zone(shoal, zone):
    spellings = [*TIMES, "2024-01-01T00:00:00.000000Z", "2024-01-01 00:00:00.000000", "2024-01-01T09:00:00+01:00"]
    table = spelled_table(shoal, "TIMESTAMP", spellings)
    query = "SELECT id, unix_micros(p) FROM t ORDER BY id"
    before = shoal.rows(query, conf={ZONE: "Asia/Tokyo"})
    shoal.sql("OPTIMIZE t ZORDER BY (id)", conf={ZONE: zone})
    assert (len(live_files(table)), shoal.rows(query, conf={ZONE: "Asia/Tokyo"})) == (5, before)


def test_a_partition_time_without_a_zone_is_read_and_skipped_in_the_sessions(shoal):
    table = spelled_table(shoal, "TIMESTAMP", [TIMES[0], TIMES[0], "2024-01-01T00:00:00Z"])
    shoal.conf[ZONE] = "Asia/Tokyo"
    assert shoal.value("SELECT collect_list(string(p)) FROM t WHERE id IN (0, 20)") == [TIMES[0], "2024-01-01 09:00:00"]
    assert shoal.value("SELECT count(*) FROM t WHERE p = '2024-01-01'") == 6
    assert shoal.optimize(table, "--where", "p = '2024-01-01'")["numFilesRemoved"] == 2
    shoal.sql("INSERT OVERWRITE t PARTITION (p = '2024-01-01') VALUES (7, 7)")
    assert shoal.value("SELECT sort_array(collect_list(id)) FROM t") == [7, 20, 21, 22]


def nanosecond_table(shoal, nanoseconds, properties="", **options):
    shoal.sql(f"CREATE TABLE t (id BIGINT, at TIMESTAMP) TBLPROPERTIES (a = 1{properties})")
    table = shoal.path("t")
    rows = pa.table({"id": range(len(nanoseconds)), "at": pa.array(nanoseconds, pa.timestamp("ns", "UTC"))})
    for name in ("a.parquet", "b.parquet"):
        pq.write_table(rows, table / name, **options)
        size = (table / name).stat().st_size
        append_commit(
            table,
            {"add": {"path": name, "partitionValues": {}, "size": size, "modificationTime": 1, "dataChange": True}},
        )
    return table


def test_nanoseconds_are_read_as_deltalake_reads_them(shoal):
    table = nanosecond_table(shoal, [-1500, 1500, 2999, None, 3000], ", delta.enableDeletionVectors = true")
    assert_same_rows(shoal.arrow("SELECT * FROM t"), read_deltalake(table))
    assert shoal.value("SELECT count(*) FROM t WHERE at = timestamp_micros(2)") == 2
    shoal.sql("DELETE FROM t WHERE at = timestamp_micros(1); CREATE TABLE copy AS SELECT * FROM t")
    assert (shoal.row("CHECK TABLE t")["numRows"], shoal.value("SELECT count(*) FROM copy")) == (8, 8)


@pytest.mark.parametrize("as_int96", [False, True])
@pytest.mark.parametrize(
    "statement",
    [
        "OPTIMIZE t",
        "OPTIMIZE t ZORDER BY (at)",
        "DELETE FROM t WHERE id = 0",
        "UPDATE t SET id = 9",
        "INSERT OVERWRITE t SELECT * FROM t",
        "CREATE OR REPLACE TABLE t AS SELECT * FROM t",
    ],
)
def test_a_rewrite_drops_nanoseconds_only_with_the_setting(shoal, statement, as_int96):
    table = nanosecond_table(shoal, [1000, 2999], use_deprecated_int96_timestamps=as_int96)
    files = data_files(table)
    shoal.fails(statement, "nanoseconds", "shoal.rewrite.dropNanoseconds")
    assert (latest_version(table), data_files(table)) == (2, files)
    shoal.sql(statement, conf={"shoal.rewrite.dropNanoseconds": True})
    assert max(read_deltalake(table)["at"].cast("int64").to_pylist()) == 2


def test_whole_microseconds_stored_as_nanoseconds_need_no_setting(shoal):
    assert shoal.optimize(nanosecond_table(shoal, [-1000, 2000]))["numFilesRemoved"] == 2


def field(name, kind):
    return {"name": name, "type": kind, "nullable": True, "metadata": {}}


POINT = {"type": "udt", "class": "a.Point", "sqlType": {"type": "struct", "fields": [field("x", "double")]}}
STORED_PLAINLY = [
    ("interval day to second", "BIGINT", "id"),
    ("interval year to month", "INT", "id"),
    ({"type": "array", "elementType": "interval hour", "containsNull": True}, "ARRAY<BIGINT>", "array(id)"),
    (POINT, "STRUCT<x: DOUBLE>", "named_struct('x', id)"),
    ({"type": "udt", "pyClass": "a.Text", "serializedClass": "gASV/+==", "sqlType": "string"}, "STRING", "string(id)"),
]


@pytest.mark.parametrize(("declared", "plain", "value"), STORED_PLAINLY, ids=range(5))
def test_a_type_stored_as_something_plain_is_read_as_that_and_stays_declared(shoal, declared, plain, value):
    rows = f"SELECT id, CAST({value} AS {plain}) AS x FROM range(3)"
    shoal.sql(f"CREATE TABLE t TBLPROPERTIES (delta.enableTypeWidening = true) AS {rows}")
    table = shoal.path("t")
    set_foreign(table, changed_columns={"x": {"type": declared}})
    shoal.sql(f"""INSERT INTO t WITH (mergeSchema = true) SELECT *, 1 AS added FROM ({rows}); OPTIMIZE t;
        ALTER TABLE t SET TBLPROPERTIES (delta.columnMapping.mode = 'name'); UPDATE t SET added = 2; VACUUM t;
        CREATE TABLE copy AS SELECT DISTINCT id, x FROM t""")
    assert columns(table)["x"]["type"] == declared
    assert "x" not in stats(*live_files(table))["maxValues"]
    assert shoal.rows("SELECT * FROM copy ORDER BY id") == shoal.rows(rows)
    assert columns(shoal.path("copy"))["x"]["type"] == columns(table, 0)["x"]["type"]
    assert shoal.row("CHECK TABLE t")["problems"] == []
    shoal.fails("ALTER TABLE t ALTER COLUMN x TYPE DECIMAL(30, 0)", "can't be widened")
    shoal.fails("ALTER TABLE t ADD COLUMN (x.y INT)", "x.y")


@pytest.mark.parametrize("declared", ["geometry(OGC:CRS84)", "decimal(50,0)", "time(6)"])
def test_a_type_that_shoal_lacks_blocks_only_what_needs_its_values(shoal, declared):
    shoal.sql("""CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true)
        AS SELECT id, x'01' AS x FROM range(4); INSERT INTO t VALUES (4, x'02')""")
    table = shoal.path("t")
    set_foreign(table, changed_columns={"x": {"type": declared}})
    files = data_files(table)
    for statement in [
        "SELECT * FROM t",
        "DELETE FROM t WHERE x IS NULL",
        "OPTIMIZE t",
        "UPDATE t SET id = 0",
        "INSERT INTO t WITH (mergeSchema = true) VALUES (1, x'03')",
    ]:
        shoal.fails(statement, declared)
    assert (latest_version(table), data_files(table)) == (2, files)
    shoal.sql("""DELETE FROM t WHERE id = 1; INSERT INTO t (id) VALUES (5); ALTER TABLE t ADD COLUMN (y INT); VACUUM t;
        DESCRIBE t; DESCRIBE HISTORY t; DESCRIBE HEALTH t""")
    assert shoal.value("SELECT sum(id) FROM t") == 14
    assert (columns(table)["x"]["type"], shoal.row("CHECK TABLE t")["problems"]) == (declared, [])


def test_a_partition_column_of_such_a_type_allows_no_write(shoal):
    table = spelled_table(shoal, "BIGINT", ["INTERVAL '1' DAY", "INTERVAL '2' DAY"])
    set_foreign(table, changed_columns={"p": {"type": "interval day"}})
    assert shoal.value("VACUUM t; SELECT count(id) FROM t") == 6
    for statement in ("OPTIMIZE t", "DELETE FROM t WHERE id = 1", "INSERT INTO t (id) VALUES (1)", "SELECT p FROM t"):
        shoal.fails(statement, "interval day")


@pytest.mark.parametrize("key", ["CURRENT_DEFAULT", "delta.generationExpression"])
@pytest.mark.parametrize("expression", ["soundex(name)", "aggregate(array(`name`), '', (a, b) -> a || b)"])
def test_an_expression_that_shoal_cannot_compute_blocks_only_what_needs_it(shoal, key, expression):
    shoal.sql("""CREATE TABLE t TBLPROPERTIES (delta.columnMapping.mode = 'name')
        AS SELECT id, 'n' AS name, 'kept' AS x, 0 AS other FROM range(3)""")
    table = shoal.path("t")
    set_foreign(table, changed_columns={"x": {"metadata": columns(table)["x"]["metadata"] | {key: expression}}})
    shoal.sql("""DELETE FROM t WHERE id = 0; UPDATE t SET id = 7 WHERE id = 1; ALTER TABLE t DROP COLUMN other;
        MERGE INTO t USING range(3) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET id = 8; OPTIMIZE t""")
    assert sorted(read_deltalake(table).to_pylist(), key=str) == [{"id": n, "name": "n", "x": "kept"} for n in (7, 8)]
    shoal.fails("INSERT INTO t (id, name) VALUES (1, 'a')", " x")
    for statement in ("UPDATE t SET name = 'm'", "INSERT INTO t VALUES (1, 'a', 'b')"):
        shoal.sql(statement, code=int(key != "CURRENT_DEFAULT"))


def test_a_constraint_that_shoal_cannot_evaluate_blocks_only_changes_of_its_columns(shoal):
    shoal.sql("CREATE TABLE t AS SELECT 1 AS id, 'n' AS name")
    set_foreign(shoal.path("t"), {"delta.constraints.sound": "soundex(NAME) != ''"})
    assert shoal.value("UPDATE t SET id = 2; SELECT id FROM t") == 2
    shoal.fails("UPDATE t SET name = 'm'", "constraint sound")
    shoal.fails("INSERT INTO t VALUES (3, 'm')", "constraint sound")


def test_a_struct_with_a_required_field_cannot_be_null_but_one_that_is_blocks_nothing(shoal):
    shoal.sql("CREATE TABLE t (id INT, s STRUCT<a: INT>); INSERT INTO t VALUES (1, NULL), (2, named_struct('a', 2))")
    shoal.fails("ALTER TABLE t ALTER COLUMN s.a SET NOT NULL", "NOT NULL")
    required = {"type": "struct", "fields": [field("a", "integer") | {"nullable": False}]}
    set_foreign(shoal.path("t"), changed_columns={"s": {"type": required}})
    for statement in ("INSERT INTO t VALUES (3, NULL)", "INSERT INTO t (id) VALUES (3)", "UPDATE t SET s = NULL"):
        shoal.fails(statement, "NOT NULL", "s.a")
    assert shoal.value("UPDATE t SET id = id + 1; SELECT id FROM t WHERE s IS NULL") == 2


@pytest.mark.parametrize(
    ("values", "said"),
    [
        (pa.array([time(1, 2)], pa.time32("ms")), "TIME"),
        (pa.array([time(1, 2)], pa.time64("us")), "TIME"),
        (pa.array([[time(1, 2)]], pa.list_(pa.time64("ns"))), "TIME"),
        (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), "UUID"),
        (pa.array(np.array([1.5], np.float16)), "FLOAT16"),
        (pa.array([1000], pa.timestamp("ns")), "nanoseconds"),
        (pa.array([1], pa.decimal256(50, 0)), "decimal(50,0)"),
    ],
    ids=range(7),
)
def test_convert_refuses_a_parquet_type_that_delta_has_no_equal_of(shoal, tmp_path, values, said):
    (tmp_path / "t").mkdir()
    pq.write_table(pa.table({"odd": values}), tmp_path / "t" / "a.parquet")
    shoal.fails("CONVERT TO DELTA parquet.`t`", said, "odd")
    assert not (tmp_path / "t" / "_delta_log").exists()


def test_convert_takes_the_types_that_deltalake_then_reads_unchanged(shoal, tmp_path):
    unsigned = {f"u{bits}": pa.array([2**bits - 1], f"uint{bits}") for bits in (8, 16, 32, 64)}
    rows = pa.table(
        unsigned | {"fixed": pa.array([b"ab"], pa.binary(2)), "at": pa.array([5], pa.timestamp("ms", "UTC"))}
    )
    (tmp_path / "t").mkdir()
    pq.write_table(rows, tmp_path / "t" / "a.parquet")
    shoal.sql("CONVERT TO DELTA parquet.`t`")
    assert read_deltalake(tmp_path / "t").to_pylist() == rows.to_pylist()


@pytest.mark.parametrize(("low", "writer"), [(200, "3.0.0"), (400, pa.__version__)], ids=["old writer", "out of order"])
def test_a_copied_row_group_keeps_no_bounds_that_would_not_be_trusted(shoal, tmp_path, low, writer):
    three = pa.array(map(decimal.Decimal, (100, 200, 300)), pa.decimal128(20, 0))
    rows = pa.table({"d": three.take([0] + [1, 2] * 500_000), "sound": range(1_000_001)})
    sink = pa.BufferOutputStream()
    pq.write_table(rows, sink, row_group_size=2**21, store_schema=False, write_page_index=True)
    data = sink.getvalue().to_pybytes()
    size = struct.unpack("<I", data[-8:-4])[0] + 8
    footer = data[-size:].replace((100).to_bytes(9, "big"), low.to_bytes(9, "big"))
    footer = footer.replace(pa.__version__.encode(), writer.encode().ljust(len(pa.__version__)))
    table = tmp_path / "t"
    table.mkdir()
    for name in "ab":
        (table / f"{name}.parquet").write_bytes(data[:-size] + footer)
    assert shoal.value("CONVERT TO DELTA parquet.`t`; OPTIMIZE 't'; SELECT count(*) FROM 't' WHERE d = 100") == 2
    (add,) = live_files(table)
    group = pq.read_metadata(file_path(table, add)).row_group(0)
    kept = [(group.column(i).statistics.has_min_max, group.column(i).has_column_index) for i in range(2)]
    assert (group.num_rows, kept, stats(add)["minValues"]["d"]) == (1_000_001, [(False, False), (True, True)], 100)


@pytest.mark.parametrize(
    ("step", "between"),
    [
        (1, "SELECT 1"),
        (-1, "SELECT 1"),
        (1, "ALTER TABLE t RENAME COLUMN id TO other"),
        (1, "ALTER TABLE t DROP COLUMN id"),
        (1, "RESTORE t VERSION AS OF 0"),
    ],
)
def test_restore_gives_out_no_identity_twice(shoal, step, between):
    shoal.sql(f"""CREATE TABLE t (id BIGINT GENERATED ALWAYS AS IDENTITY (START WITH {step} INCREMENT BY {step}), v INT)
        TBLPROPERTIES (delta.columnMapping.mode = 'name');
        INSERT INTO t (v) VALUES (1); INSERT INTO t (v) VALUES (2); {between};
        RESTORE t VERSION AS OF 1; INSERT INTO t (v) VALUES (3)""")
    assert {row["v"]: row["id"] for row in read_deltalake(shoal.path("t")).to_pylist()} == {1: step, 3: 3 * step}


def test_restore_brings_back_the_features_and_row_ids_of_its_files(shoal):
    shoal.sql("""CREATE TABLE t TBLPROPERTIES (delta.enableDeletionVectors = true, delta.enableRowTracking = true)
        AS SELECT id FROM range(5); DELETE FROM t WHERE id = 1;
        ALTER TABLE t UNSET TBLPROPERTIES (delta.enableDeletionVectors); INSERT OVERWRITE t SELECT * FROM t LIMIT 0""")
    table = shoal.path("t")
    dropped = [
        {"metaData": metadata(table) | {"configuration": {}}},
        {"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["domainMetadata"]}},
        {"domainMetadata": {"domain": "delta.rowTracking", "configuration": "", "removed": True}},
    ]
    append_commit(table, *dropped)
    shoal.sql("RESTORE t VERSION AS OF 2; INSERT INTO t VALUES (9)")
    assert "deletionVectors" in protocol(table)["readerFeatures"]
    assert sorted(read_deltalake(table)["id"].to_pylist()) == [0, 2, 3, 4, 9]
    assert sorted(add["baseRowId"] for add in live_files(table)) == [0, 5]


def test_keys_that_are_partition_columns_are_refused_before_anything_is_written(shoal):
    shoal.sql(
        "CREATE TABLE t PARTITIONED BY (p) AS SELECT id, id % 3 AS p FROM range(30); INSERT INTO t SELECT * FROM t"
    )
    shoal.sql("CREATE TABLE keyed (p BIGINT) TBLPROPERTIES (shoal.clustering.portable = true) CLUSTER BY (p)")
    set_foreign(shoal.path("t"), metadata(shoal.path("keyed"))["configuration"])
    before = data_files(shoal.path("t"))
    shoal.fails("OPTIMIZE t", "p is a partition column")
    assert data_files(shoal.path("t")) == before
    shoal.sql("ALTER TABLE t CLUSTER BY NONE")
    assert shoal.optimize("t")["numFilesAdded"] == 3
