"""ANALYZE TABLE ... COMPUTE DELTA STATISTICS, and the statements that do its work or offer it."""

import datetime as dt
import fcntl
import json
import math
import signal
import time
from contextlib import contextmanager
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import (
    actions,
    assert_same_rows,
    assert_table_holds,
    commit_info,
    data_files,
    file_path,
    latest_version,
    live_files,
    random_schema,
    random_table,
    read_deltalake,
    stats,
)
from harness.log import edit_commit

ANALYZE = "ANALYZE TABLE t COMPUTE DELTA STATISTICS"
UNINDEXED = "delta.dataSkippingNumIndexedCols = 0"
INDEX = "ALTER TABLE t SET TBLPROPERTIES (delta.dataSkippingNumIndexedCols = 32)"


def converted(shoal, rows, **options):
    """The table t, of one file that pyarrow wrote, without any statistics."""
    table = shoal.path("t")
    table.mkdir(parents=True)
    pq.write_table(pa.table(rows), table / "a.parquet", **options)
    shoal.sql(f"CONVERT TO DELTA parquet.`{table}` NO STATISTICS")
    return table


def counts(shoal, **options):
    row = shoal.row(ANALYZE, **options)
    return row["numFilesAnalyzed"], row["numFilesRead"]


def assert_nothing_is_left(shoal):
    version, run = latest_version(shoal.path("t")), shoal.sql(f"{ANALYZE}; CHECK TABLE t; DESCRIBE HEALTH t")
    assert (run.rows[0]["numFilesAnalyzed"], latest_version(shoal.path("t"))) == (0, version)
    assert run.notices[0].startswith("nothing to do")
    assert not run.rows[1]["problems"]
    assert "missingStatistics" not in [finding["kind"] for finding in run.rows[2]["findings"]]


@pytest.mark.parametrize("options", [{}, {"write_statistics": False}, {"use_deprecated_int96_timestamps": True}])
@pytest.mark.parametrize("seed", range(4))
def test_random_files_get_the_statistics_that_writing_their_rows_gives(shoal, seed, options):
    rows = random_table(random_schema(seed), 200, seed)
    table = converted(shoal, rows, row_group_size=30, **options)
    before, files = read_deltalake(table), data_files(table)
    assert counts(shoal)[0] == 1
    shoal.sql("CREATE TABLE written AS SELECT * FROM t")
    assert [stats(add) for add in live_files(table)] == [stats(add) for add in live_files(shoal.path("written"))]
    assert data_files(table) == files
    assert_same_rows(read_deltalake(table), before)
    assert_nothing_is_left(shoal)


MOMENT = dt.datetime(2024, 2, 29, 1, 2, 3, 456789, dt.timezone.utc)


@pytest.mark.parametrize(
    ("values", "options", "is_read", "expected"),
    [
        ([5, None, -1], {}, 0, (-1, 5, 1)),
        ([5, None, -1], {"write_statistics": False}, 1, (-1, 5, 1)),
        (["é", "z" * 99, None], {}, 0, ("z" * 32, "é", 1)),
        (["a" * 9000, "b" * 9000], {}, 1, ("a" * 32, "b" * 32 + "\x7f", 0)),
        ([Decimal("-1.25"), Decimal("9" * 30 + ".01")], {}, 0, (Decimal("-1.25"), Decimal("9" * 30 + ".01"), 0)),
        ([1.5, math.nan, 2.5], {}, 1, (1.5, None, 0)),
        ([math.nan, None], {}, 1, (None, None, 1)),
        ([-math.inf, math.inf], {}, 1, (None, None, 0)),
        ([MOMENT], {}, 0, ("2024-02-29T01:02:03.456Z", "2024-02-29T01:02:03.457Z", 0)),
        (
            [MOMENT],
            {"use_deprecated_int96_timestamps": True},
            1,
            ("2024-02-29T01:02:03.456Z", "2024-02-29T01:02:03.457Z", 0),
        ),
        ([{"x": 1}, {"x": None}, None], {}, 1, ({"x": 1}, {"x": 1}, {"x": 2})),
        ([[None, 1], [], None], {}, 1, (None, None, 1)),
        (pa.array([None, None], pa.int32()), {}, 0, (None, None, 2)),
    ],
)
def test_a_column_is_read_only_where_its_footer_cannot_be_trusted(shoal, values, options, is_read, expected):
    table = converted(shoal, {"c": values}, row_group_size=2, **options)
    assert counts(shoal) == (1, is_read)
    found = stats(live_files(table)[0])
    assert tuple(found[section].get("c") for section in ("minValues", "maxValues", "nullCount")) == expected
    assert_nothing_is_left(shoal)


def test_only_the_missing_columns_are_measured_and_other_engines_skip_by_them(shoal):
    table = shoal.path("t")
    parts = [pa.table({"x": [0.5, 1.5], "id": [n, n + 1], "p": ["a", "a"]}) for n in (0, 10, 20)]
    for part in parts:
        write_deltalake(
            table, part, mode="append", partition_by="p", configuration={"delta.dataSkippingNumIndexedCols": "1"}
        )
    assert len(DeltaTable(table).to_pyarrow_dataset().files) == 3
    shoal.sql("ALTER TABLE t SET TBLPROPERTIES (delta.dataSkippingStatsColumns = 'id'); ALTER TABLE t ADD COLUMN n INT")
    assert counts(shoal) == (3, 0)
    assert stats(live_files(table)[0]) == {
        "numRecords": 2,
        "minValues": {"x": 0.5, "id": 0},
        "maxValues": {"x": 1.5, "id": 1},
        "nullCount": {"x": 0, "id": 0},
    }
    assert (commit_info(table)["operation"], commit_info(table)["isBlindAppend"]) == ("COMPUTE STATS", False)
    dataset = DeltaTable(table).to_pyarrow_dataset()
    assert len(list(dataset.get_fragments(pa.compute.field("id") == 11))) == 1
    shoal.sql("ALTER TABLE t SET TBLPROPERTIES (delta.dataSkippingStatsColumns = 'x, id, n')")
    assert counts(shoal) == (3, 0)
    assert shoal.row("EXPLAIN SELECT * FROM t WHERE n = 1")["numFilesScanned"] == 0
    assert_table_holds(table, pa.concat_tables(parts).append_column("n", pa.nulls(6, pa.int32())))


def test_bounds_are_in_the_widened_type(shoal):
    shoal.sql(f"""CREATE TABLE t TBLPROPERTIES ({UNINDEXED}, delta.enableTypeWidening = true)
        AS SELECT 7 AS i, 0.1F AS f, DATE '2024-02-29' AS d, 1.5BD AS n;
        ALTER TABLE t ALTER COLUMN i TYPE DECIMAL(12, 2); ALTER TABLE t ALTER COLUMN f TYPE DOUBLE;
        ALTER TABLE t ALTER COLUMN d TYPE TIMESTAMP_NTZ; ALTER TABLE t ALTER COLUMN n TYPE DECIMAL(30, 4); {INDEX}""")
    assert counts(shoal)[0] == 1
    found = stats(live_files(shoal.path("t"))[0])
    expected = {"i": 7, "f": Decimal("0.10000000149011612"), "d": "2024-02-29T00:00:00.000", "n": 1.5}
    assert found["minValues"] == found["maxValues"] == expected
    assert_nothing_is_left(shoal)


@pytest.mark.parametrize("mapping", ["none", "name", "id"])
def test_files_keep_all_but_their_statistics_and_the_change_feed_stays_empty(shoal, mapping):
    table = shoal.path("t")
    shoal.sql(f"""CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES ({UNINDEXED}, delta.enableDeletionVectors = true,
        delta.enableRowTracking = true, delta.enableChangeDataFeed = true, delta.columnMapping.mode = '{mapping}')
        AS SELECT id % 2 AS p, id, named_struct('d', id / 2, 'a', array(id)) AS s FROM range(100);
        OPTIMIZE t VORDER; DELETE FROM t WHERE id = 0; {INDEX};
        ALTER TABLE t SET TBLPROPERTIES (delta.appendOnly = true)""")
    before, rows = live_files(table), read_deltalake(table)
    assert all(add["tags"] and "baseRowId" in add for add in before)
    assert counts(shoal) == (2, 2)
    assert actions(table, "remove") == []
    unchanged = [add | {"stats": None, "dataChange": False} for add in before]
    assert [add | {"stats": None} for add in actions(table, "add")] == unchanged
    for add in live_files(table):
        found = stats(add)
        assert (found["numRecords"], found["tightBounds"]) == (50, "deletionVector" not in add)
        assert next(iter(found["minValues"].values())) == int(next(iter(add["partitionValues"].values())))
    assert shoal.rows(f"SELECT * FROM table_changes('t', {latest_version(table)})") == []
    assert_same_rows(read_deltalake(table), rows)
    assert shoal.row("DESCRIBE DETAIL t")["numFiles"] == 2
    assert_nothing_is_left(shoal)


def test_statistics_that_are_not_json_are_replaced(shoal):
    shoal.sql("CREATE TABLE t AS SELECT id FROM range(3)")
    good = stats(live_files(shoal.path("t"))[0])
    edit_commit(shoal.path("t"), 0, "add", lambda add: add.update(stats='{"numRecords":3,"minValues":{"id":9},'))
    assert counts(shoal) == (1, 0)
    assert stats(live_files(shoal.path("t"))[0]) == good


def test_long_sorted_strings_do_not_pile_up(shoal):
    values = [f"{n:05}" + "x" * 100_000 for n in range(600)]
    table = converted(shoal, {"s": values}, compression="zstd", row_group_size=10)
    assert counts(shoal, conf={"shoal.memory.limit": "16m"}) == (1, 1)
    assert stats(live_files(table)[0])["maxValues"] == {"s": values[-1][:32] + "\x7f"}


@contextmanager
def held_at(shoal, path, statement=ANALYZE):
    """Runs a statement, stopped for the length of the block where it opens a file. The list gets the finished run."""
    handler, finished = signal.signal(signal.SIGIO, signal.SIG_IGN), []
    with open(path, "r+b") as leased:
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        process = shoal.start("sql", "--format", "json", statement)
        while fcntl.fcntl(leased, fcntl.F_GETLEASE) == fcntl.F_WRLCK and process.poll() is None:
            time.sleep(0.002)
        yield finished
    signal.signal(signal.SIGIO, handler)
    finished.append(shoal.finish(process))


@pytest.mark.parametrize(
    ("change", "analyzed", "ids"),
    [
        ("DELETE FROM t WHERE p = 1", 2, [0, 2, 3, 5]),
        ("DELETE FROM t WHERE p = 1 AND id = 1", 2, [0, 2, 3, 4, 5]),
        ("INSERT INTO t VALUES (1, 6)", 3, [0, 1, 2, 3, 4, 5, 6]),
        ("TRUNCATE TABLE t", 0, []),
    ],
)
def test_what_another_writer_removes_meanwhile_stays_removed(shoal, change, analyzed, ids):
    table = shoal.path("t")
    shoal.sql(f"""CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES ({UNINDEXED}, delta.enableDeletionVectors = true)
        AS SELECT id % 3 AS p, id FROM range(6); {INDEX}""")
    (held,) = (file_path(table, add) for add in live_files(table) if add["partitionValues"] == {"p": "0"})
    with held_at(shoal, held) as runs:
        shoal.sql(change)
    assert runs[0].rows[0]["numFilesAnalyzed"] == analyzed
    assert sorted(read_deltalake(table)["id"].to_pylist()) == ids


@pytest.mark.parametrize("vectors", [False, True])
@pytest.mark.parametrize(
    ("change", "ids"),
    [("OPTIMIZE t", [0, 1, 2, 3]), ("DELETE FROM t WHERE id % 2 = 0", [1, 3])],
    ids=["optimize", "delete"],
)
def test_a_writer_that_analyze_overtakes_neither_loses_nor_repeats_a_row(shoal, vectors, change, ids):
    table = shoal.path("t")
    shoal.sql(f"""CREATE TABLE t TBLPROPERTIES ({UNINDEXED}, delta.enableDeletionVectors = {vectors})
        AS SELECT id FROM range(2); {INDEX}; INSERT INTO t SELECT id FROM range(2, 4)""")
    with held_at(shoal, file_path(table, live_files(table)[1]), change):
        assert counts(shoal) == (1, 0)
    assert sorted(read_deltalake(table)["id"].to_pylist()) == ids
    assert shoal.row("CHECK TABLE t")["problems"] == []


def test_a_missing_file_and_other_statistics_are_refused(shoal):
    table = converted(shoal, {"id": [1]})
    shoal.fails("ANALYZE TABLE t COMPUTE STATISTICS FOR ALL COLUMNS", "COMPUTE DELTA STATISTICS")
    (table / "a.parquet").unlink()
    shoal.fails(ANALYZE, "a.parquet is missing")
    assert latest_version(table) == 0


def test_maintain_analyzes_the_files_that_it_does_not_rewrite(shoal):
    table = converted(shoal, {"id": [1, 2]})
    for clause, analyzed, version in [("DRY RUN", 1, 0), ("", 1, 1), ("", 0, 1)]:
        row = shoal.row(f"MAINTAIN 'warehouse' {clause}")
        assert (row["numFilesAnalyzed"], row["error"], latest_version(table)) == (analyzed, None, version)
    assert stats(live_files(table)[0])["maxValues"] == {"id": 2}
    assert json.loads((table / "_delta_log" / "_last_checkpoint").read_text())["version"] == 1


@pytest.mark.parametrize("limit", ["NumIndexedCols = 1", "StatsColumns = 'a'"])
@pytest.mark.parametrize(
    "statement",
    [
        r"OPTIMIZE t WITH (clusterBy = 'a, `it\'s`, s.x')",
        "OPTIMIZE t ZORDER BY (s.x, `it's`)",
        "ALTER TABLE t CLUSTER BY (`it's`, s.x)",
        "ALTER TABLE t REPLACE PARTITIONED BY WITH CLUSTER BY (p, `it's`, s.x)",
    ],
)
def test_a_key_without_statistics_is_refused_with_the_statements_that_mend_it(shoal, limit, statement):
    shoal.sql(f"""CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES (delta.dataSkipping{limit},
        shoal.clustering.portable = true)
        AS SELECT 0 AS p, id AS a, id AS `it's`, named_struct('x', id) AS s FROM range(3)""")
    shoal.sql(shoal.fails(statement, "_STATS").splitlines()[0].partition("first run: ")[2])
    assert stats(live_files(shoal.path("t"))[0])["maxValues"] == {"a": 2, "it's": 2, "s": {"x": 2}}
    shoal.sql(statement)


def test_optimize_leaves_no_file_without_statistics_on_a_key(shoal):
    shoal.sql(f"""CREATE TABLE t CLUSTER BY (a) TBLPROPERTIES (delta.dataSkippingNumIndexedCols = 1)
        AS SELECT id AS a, -id AS b FROM range(10); OPTIMIZE t; {INDEX}; ALTER TABLE t CLUSTER BY (b);
        INSERT INTO t VALUES (50, 50); OPTIMIZE t DRY RUN""")
    table, old = shoal.path("t"), live_files(shoal.path("t"))[0]
    assert "b" not in stats(old)["minValues"]
    assert "statistics on a key to 1 file that lacked them" in shoal.sql("OPTIMIZE t").notices[-1]
    assert {add["path"]: stats(add)["minValues"]["b"] for add in live_files(table)}[old["path"]] == -9
    assert_nothing_is_left(shoal)
