"""Leaving partitions behind: REPLACE PARTITIONED BY WITH CLUSTER BY, and --unpartition."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from harness import (
    actions,
    assert_same_rows,
    assert_table_holds,
    commit_info,
    data_files,
    delta,
    file_path,
    latest_version,
    live_files,
    metadata,
    protocol,
    read_deltalake,
    stats,
    write_fragments,
)
from harness.layouts import DB, assert_at_rest, assert_no_data_change, points, share_read, state
from harness.library import Session, ShoalError

REPLACE = "ALTER TABLE t REPLACE PARTITIONED BY WITH CLUSTER BY"
DAYS = [date(2024, 1, day) for day in range(1, 20)] + [None]
ROWS = points(12_000).append_column("day", pa.array(DAYS * 600))


def row_ids(table):
    """Each row's id and commit version, by its first column. Rows that a deletion vector hides are included."""
    names = [
        metadata(table)["configuration"][f"delta.rowTracking.materializedRow{what}ColumnName"]
        for what in ("Id", "CommitVersion")
    ]
    found = {}
    for add in live_files(table):
        for position, row in enumerate(pq.ParquetFile(file_path(table, add)).read().to_pylist()):
            defaults = add["baseRowId"] + position, add["defaultRowCommitVersion"]
            found[next(iter(row.values()))] = [row.get(name, default) for name, default in zip(names, defaults)]
    return found


@pytest.fixture
def table(tmp_path):
    return write_fragments(tmp_path / "t", ROWS, 2, partition_by=["day"])


def test_the_command_keeps_the_protocol_and_restore_undoes_it(shoal, table):
    flags = ["--cluster-by", "day,a", "--unpartition", "--target-size", "16k"]
    before = state(table)
    assert shoal.optimize(table, *flags, "--dry-run")["numFilesRemoved"] == 40
    assert state(table) == before
    assert shoal.optimize(table, *flags)["numFilesRemoved"] == 40
    assert (latest_version(table), metadata(table)["partitionColumns"]) == (2, [])
    assert protocol(table) == protocol(table, 0)
    assert commit_info(table)["operationParameters"]["oldPartitionBy"] == '["day"]'
    assert_no_data_change(table)
    assert all(not add["partitionValues"] and "/" not in add["path"] for add in live_files(table))
    assert share_read(table, "a") < 0.35
    lookup = shoal.row(f"EXPLAIN SELECT * FROM {delta(table)} WHERE day = '2024-01-15'")
    assert lookup["numFilesScanned"] < len(live_files(table)) / 2
    assert_table_holds(table, ROWS)
    assert_table_holds(table, ROWS, version=1)
    assert_at_rest(shoal, table, *flags)

    write_deltalake(table, ROWS, mode="append")
    assert_table_holds(table, pa.concat_tables([ROWS, ROWS]))
    shoal.sql(f"RESTORE {delta(table)} TO VERSION AS OF 1")
    assert (metadata(table)["partitionColumns"], metadata(table)["configuration"]) == (["day"], {})
    assert_table_holds(table, ROWS)


@pytest.mark.parametrize("mapping", ["none", "name", "id"])
def test_the_statement_keeps_the_definition_and_the_row_ids_and_feeds_no_change(shoal, mapping):
    shoal.sql(f"""
        CREATE TABLE t (id BIGINT NOT NULL COMMENT 'the id', p STRING COMMENT 'a part',
            q INT GENERATED ALWAYS AS (CAST(id % 2 AS INT)))
        PARTITIONED BY (p, q) COMMENT 'a table'
        TBLPROPERTIES (delta.enableChangeDataFeed = true, delta.enableRowTracking = true,
            delta.enableDeletionVectors = true, delta.columnMapping.mode = '{mapping}', owner.team = 'x');
        ALTER TABLE t ADD CONSTRAINT positive CHECK (id >= 0);
        INSERT INTO t (id, p) SELECT id, nullif(concat('a/', id % 3), 'a/0') FROM range(60);
        DELETE FROM t WHERE id % 7 = 0""")
    table = shoal.path("t")
    old, rows = metadata(table), read_deltalake(table)
    ids = {key: numbers for key, numbers in row_ids(table).items() if key % 7}
    assert shoal.row(f"{REPLACE} (p, id)")["metrics"]["numFilesRemoved"] == 6
    assert (latest_version(table), metadata(table)) == (4, old | {"partitionColumns": []})
    assert "clustering" in protocol(table)["writerFeatures"]
    assert shoal.row("DESCRIBE DETAIL t")["clusteringColumns"] == ["p", "id"]
    assert not actions(table, "cdc")
    assert shoal.rows("SELECT * FROM table_changes('t', 4)") == []
    assert_same_rows(read_deltalake(table), rows)
    assert row_ids(table) == ids
    shoal.fails("INSERT INTO t (id, p) VALUES (-1, 'a')", "positive")

    shoal.sql("RESTORE t TO VERSION AS OF 3")
    assert metadata(table) == old
    assert "clustering" not in protocol(table)["writerFeatures"]
    assert_same_rows(read_deltalake(table), rows)
    assert shoal.optimize("t", "--cluster-by", "id")["partitionsOptimized"] == 6
    assert row_ids(table) == ids


@pytest.mark.parametrize(
    "value",
    [
        "id % 3 = 1",
        "CAST(id % 3 - 1 AS TINYINT)",
        "CAST(id % 3 / 3 AS DECIMAL(30, 9))",
        "element_at(array(double('NaN'), double('-inf'), 0.1d), CAST(id % 3 + 1 AS INT))",
        "timestamp_micros(id % 3 * 1000001)",
        "make_timestamp_ntz(2024, 3, 31, 2, id % 3, 1.5)",
        "concat(' é%=/', id % 3)",
        "CAST(concat('b', id % 3) AS BINARY)",
    ],
)
def test_a_partition_value_of_any_type_moves_into_the_files(shoal, value):
    query = f"SELECT id, if(id % 4 = 0, NULL, {value}) AS p FROM range(24)"
    shoal.sql(f"CREATE TABLE t PARTITIONED BY (p) AS {query}; {REPLACE} (id)")
    assert_table_holds(shoal.path("t"), shoal.arrow(query))


def test_without_keys_the_partition_columns_are_taken_and_the_property_keeps_them_portable(shoal):
    shoal.sql(f"""CREATE TABLE t (id INT, p INT) PARTITIONED BY (p) TBLPROPERTIES (shoal.clustering.portable = true);
                  {REPLACE}""")
    detail = shoal.row("DESCRIBE DETAIL t")
    assert (detail["partitionColumns"], detail["clusteringColumns"], detail["minWriterVersion"]) == ([], ["p"], 2)
    assert commit_info(shoal.path("t"))["operation"] == "REPLACE PARTITIONED BY WITH CLUSTER BY"
    shoal.fails(f"{REPLACE} (id)", "no partitions to replace")
    shoal.fails(f"{REPLACE} AUTO", "name the keys")


def test_without_keys_those_inside_the_partitions_are_kept_and_a_boolean_is_passed_over(shoal):
    shoal.sql("CREATE TABLE t (s STRUCT<x: INT>, b BOOLEAN, p INT) PARTITIONED BY (b, p)")
    shoal.optimize("t", "--cluster-by", "s.x")
    assert shoal.row(f"{REPLACE}; DESCRIBE DETAIL t")["clusteringColumns"] == ["p", "s.x"]
    shoal.fails(f"CREATE OR REPLACE TABLE t (id INT, b BOOLEAN) PARTITIONED BY (b); {REPLACE}", "Name the keys")


@pytest.mark.parametrize("mapping", ["none", "name"])
def test_the_feed_has_whole_rows_when_the_partitions_come_back_and_go_again(shoal, mapping):
    shoal.sql(f"""CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES (delta.enableChangeDataFeed = true,
            delta.columnMapping.mode = '{mapping}') AS SELECT id, nullif(id, 0) AS p FROM range(3);
        OPTIMIZE t WITH (clusterBy = 'id', unpartition = true);
        RESTORE t TO VERSION AS OF 0; RESTORE t TO VERSION AS OF 1""")
    for version in (2, 3):
        changes = shoal.rows(f"SELECT _change_type, id, p FROM table_changes('t', {version}, {version}) ORDER BY 1, 2")
        assert [tuple(row.values()) for row in changes] == [
            (kind, key, key or None) for kind in ("delete", "insert") for key in range(3)
        ]


def test_a_notice_tells_that_deltalake_s_empty_strings_become_null(shoal):
    write_deltalake(
        shoal.path("t"), pa.table({"id": [1, 2], "p": ["", "a"], "q": [None, "a"]}), partition_by=["p", "q"]
    )
    (notice,) = shoal.sql("OPTIMIZE t WITH (clusterBy = 'id', unpartition = true)").notices
    assert "gives p an empty string" in notice
    assert_table_holds(shoal.path("t"), pa.table({"id": [1, 2], "p": [None, "a"], "q": [None, "a"]}))


@pytest.mark.parametrize("is_first", [False, True])
def test_no_column_of_a_wide_table_loses_its_skipping(shoal, is_first):
    names = [f"c{number}" for number in range(40)]
    columns = ", ".join(f"id AS {name}" for name in (["p", *names] if is_first else [*names, "p"]))
    run = shoal.sql(f"CREATE TABLE t PARTITIONED BY (p) AS SELECT {columns} FROM range(3); {REPLACE} (p)")
    assert any("delta.dataSkippingStatsColumns" in notice for notice in run.notices)
    (add,) = live_files(shoal.path("t"))
    assert set(stats(add)["minValues"]) == {"p", *names[:32]}


def test_vacuum_clears_the_old_folders_even_if_they_look_hidden(shoal):
    shoal.sql(f"CREATE TABLE t PARTITIONED BY (_p) AS SELECT id, id % 3 AS _p FROM range(9); {REPLACE}")
    table = shoal.path("t")
    shoal.sql("VACUUM t RETAIN 0 HOURS", conf={DB + "retentionDurationCheck.enabled": False})
    assert data_files(table) == {file_path(table, add) for add in live_files(table)}
    assert len(read_deltalake(table)) == 9


@pytest.mark.in_process
def test_an_append_in_between_is_a_conflict_and_keeps_its_partition_values(table, tmp_path):
    with closing(Session(tmp_path / "warehouse")) as session:
        plan, count = session.optimize_plan(f"OPTIMIZE {delta(table)} WITH (clusterBy = 'a', unpartition = true)")
        outcomes = [session.optimize_run(plan, task) for task in range(count)]
        write_deltalake(table, ROWS, mode="append")
        with pytest.raises(ShoalError, match="concurrent WRITE"):
            session.optimize_commit(plan, outcomes)
    assert_table_holds(table, pa.concat_tables([ROWS, ROWS]))


@pytest.mark.in_process
def test_workers_share_the_conversion(package, table):
    with ThreadPoolExecutor(4) as executor:
        package.Table(table).optimize(
            cluster_by=["day", "a"], unpartition=True, target_size="8k", executor=executor, workers=4
        )
    assert metadata(table)["partitionColumns"] == []
    assert data_files(table) == {file_path(table, add) for version in (1, 2) for add in live_files(table, version)}
    assert_table_holds(table, ROWS)
