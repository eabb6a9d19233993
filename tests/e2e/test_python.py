"""The Python package."""

import datetime as dt
import itertools
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake

import shoal
from harness import (
    assert_same_rows,
    assert_table_holds,
    commit_info,
    data_files,
    file_path,
    latest_version,
    live_files,
    metadata,
    random_schema,
    random_table,
    read_deltalake,
    write_fragments,
)
from harness.layouts import bounds, points, share_read, sizes, tag_values
from harness.program import PYTHON_PATH
from shoal import errors
from shoal.tables import DeltaTable

pytestmark = pytest.mark.in_process
ROWS = pa.table({"id": [1, 2, 3], "name": ["a", None, "é"]})


@pytest.fixture
def session(tmp_path):
    return shoal.connect(tmp_path / "warehouse", {"shoal.optimize.verify": True})


@pytest.fixture
def path(tmp_path):
    """With characters that SQL would mind."""
    return tmp_path / "it's a `table`"


@pytest.fixture
def table(session, path):
    shoal.write(path, ROWS)
    return shoal.Table(path, session=session)


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows: rows.to_reader(1),
        pl.DataFrame,
        lambda rows: pl.DataFrame(rows).with_columns(pl.col("id").cast(pl.UInt32), pl.col("name").cast(pl.Categorical)),
        lambda rows: rows.to_pandas().iloc[[2, 0, 1]],
        lambda rows: duckdb.connect().from_arrow(rows),
        lambda rows: shoal.connect().sql("SELECT * FROM given", given=rows),
    ],
)
def test_other_libraries_objects_are_written_as_they_are(path, convert):
    shoal.write(path, convert(ROWS))
    assert_table_holds(path, ROWS)


def test_other_libraries_read_a_table_and_a_result(table):
    result = table.scan()
    assert_same_rows(result.to_arrow(), ROWS)
    assert_same_rows(result.to_polars().to_arrow(), ROWS)
    assert result.to_pandas()["id"].tolist() == [1, 2, 3]
    assert duckdb.sql("SELECT sum(a.id) FROM result AS a JOIN result AS b USING (id)").fetchall() == [(6,)]
    assert pl.DataFrame(table).shape == (3, 2)


@pytest.mark.parametrize("target_kib", [16, 1024])
def test_a_stream_becomes_files_of_the_target_size_in_its_order(path, target_kib):
    rows = points(150_000).append_column("n", pa.array(range(150_000)))
    shoal.write(path, rows.to_reader(7000), options={"delta.targetFileSize": f"{target_kib}k"})
    assert_table_holds(path, rows)
    assert max(sizes(path)) <= 1.25 * 1024 * target_kib
    assert sorted(sizes(path))[1] >= 0.5 * 1024 * target_kib
    assert all(high + 1 == low for (_, high), (low, _) in itertools.pairwise(sorted(bounds(path, "n"))))


def test_a_stream_that_fails_late_leaves_no_file(path):
    def batches():
        yield from points(100_000).to_batches(5000)
        raise ValueError("the source broke")

    rows = pa.RecordBatchReader.from_batches(points(1).schema, batches())
    with pytest.raises(shoal.Error, match="the source broke"):
        shoal.write(path, rows, options={"delta.targetFileSize": "200k"})
    assert not path.exists()


def test_nested_rows_go_round(session):
    rows = random_table(random_schema(5), 200, 5)
    result = session.sql("CREATE TABLE t AS SELECT * FROM given; SELECT * FROM t", given=rows)
    assert_same_rows(result.to_arrow(), rows)
    assert_same_rows(result.to_arrow(), rows)


def test_a_value_that_would_change_is_refused(path):
    with pytest.raises(shoal.Error, match="at"):
        shoal.write(path, pd.DataFrame({"at": pd.to_datetime(["2024-01-01 00:00:00.000000001"])}))
    with pytest.raises(TypeError, match="no Arrow stream"):
        shoal.write(path, [1, 2])
    assert not path.exists()


def test_a_large_result_is_shown_freely_and_read_once(session):
    result = session.sql("SELECT * FROM range(300000)")
    assert "19" in repr(result)
    assert len(result.to_arrow()) == 300_000
    with pytest.raises(pa.ArrowInvalid, match="only once"):
        result.to_arrow()


def test_a_python_generator_feeds_a_query_and_a_result_feeds_its_own_session(session):
    def batches():
        yield from ROWS.to_batches(1)

    result = session.sql(
        "SELECT id FROM given WHERE id > 1", given=pa.RecordBatchReader.from_batches(ROWS.schema, batches())
    )
    assert pl.DataFrame(result)["id"].to_list() == [2, 3]
    inner = session.sql("SELECT * FROM range(0, 200000, 1, 4)")
    assert len(session.sql("CREATE TABLE t AS SELECT * FROM given; SELECT * FROM t", given=inner).to_arrow()) == 200_000


def test_a_notebook_shows_text_as_text_and_every_digit(session):
    page = session.sql(
        "SELECT '<b>' AS `<script>`, 0.10000000000000000001 AS n, NULL AS x FROM range(21)"
    )._repr_html_()
    assert "<script>" not in page
    assert page.count("<tr><td>&lt;b&gt;</td><td>0.10000000000000000001</td><td>NULL</td></tr>") == 20
    assert "first 20 rows" in page
    assert session.sql("CREATE TABLE t (a INT)")._repr_html_() == ""


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        -(2**31),
        2**63,
        0.1,
        float("inf"),
        Decimal("-0.0012345678901234567890123456789012"),
        Decimal("1E+3"),
        "'; DROP TABLE t; --\0",
        b"\xff\0",
        dt.date(1, 1, 1),
        dt.datetime(2024, 1, 2, 3, 4, 5, 6),
        dt.datetime(2024, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=-8))),
    ],
    ids=repr,
)
def test_a_parameter_keeps_its_value(session, value):
    assert session.sql("SELECT :x AS x", {"x": value}).to_arrow()["x"][0].as_py() == value
    with pytest.raises(errors.InvalidError, match="UNBOUND_SQL_PARAMETER"):
        session.sql("SELECT :x")


def test_errors_are_typed_and_survive_a_pickle(session, table, path):
    with pytest.raises(errors.InvalidError) as caught:
        session.sql("SELECT 1;\nSELECT 1 +")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.error_class, error.line, error.column) == ("PARSE_SYNTAX_ERROR", 2, 11)
    with pytest.raises(errors.InvalidError) as caught:
        table.scan(where="1 div (id - 2) = 1").to_polars()
    assert caught.value.error_class == "DIVIDE_BY_ZERO"
    with pytest.raises(errors.NotFoundError):
        session.table("absent")
    with pytest.raises(errors.ExistsError):
        shoal.write(path, ROWS)
    with pytest.raises(errors.InvalidError, match="second statement"):
        table.delete("false); SELECT (1")


def test_settings_and_notices(session, table, caplog):
    session.conf.set("shoal.threads", 3)
    assert session.conf.get("SHOAL.THREADS") == "3"
    session.conf.set("spark.databricks.delta.autoCompact.enabled", True)
    session.conf.unset("spark.databricks.delta.autoCompact.enabled")
    assert session.conf.get("spark.databricks.delta.autoCompact.enabled", "none") == "none"
    table.optimize()
    assert caplog.messages[0].startswith("nothing to do")


def test_a_tables_methods(table, path, tmp_path):
    assert table.update({"name": "concat(:mark, id)"}, "id > :least -- why", params={"mark": "'", "least": 1}) == 2
    assert table.delete("id = 1") == 1
    merge = table.merge(pa.table({"id": [2, 4, 5], "name": ["x", "y", "z"]}), "t.id = s.id").when_matched_update()
    merge = merge.when_not_matched_insert(where="id = 4").when_not_matched_insert({"id": "-id"})
    assert merge.when_not_matched_by_source_update({"name": "upper(name)"}).execute()["num_affected_rows"] == 4
    assert table.optimize(cluster_by="id", vorder=True, target_size="1m")["numFilesAdded"] == 1
    assert_table_holds(path, pa.table({"id": [2, 3, 4, -5], "name": ["x", "'3", "y", None]}))
    assert_same_rows(table.scan(["name"], "id = 3", version=0).to_arrow(), pa.table({"name": ["é"]}))
    assert [commit["operation"] for commit in table.history(2)] == ["OPTIMIZE", "MERGE"]
    assert table.detail()["clusteringColumns"] == [key["name"] for key in table.health()["keys"]] == ["id"]
    table._session.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", False)
    assert len(table.vacuum(0, dry_run=True)) == len(data_files(path)) - 1
    table.vacuum(0)
    assert len(data_files(path)) == 1
    table.scan("id", "id < 0").to_file(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split() == ["id", "-5"]


@pytest.mark.parametrize("partition_by", [None, "name"])
def test_write_without_upgrading_the_protocol_gives_portable_keys(path, caplog, partition_by):
    for _ in range(2):
        shoal.write(path, ROWS, "append", cluster_by="id", partition_by=partition_by, upgrade_protocol=False)
    detail = shoal.Table(path).detail()
    assert (detail["clusteringColumns"], detail["minWriterVersion"], caplog.text) == (["id"], 2, "")
    write_deltalake(path, ROWS, mode="append")
    assert_table_holds(path, pa.concat_tables([ROWS] * 3))


def test_write_with_keys_says_that_it_shuts_out_delta_rs(path, caplog):
    shoal.write(path, ROWS, cluster_by="id")
    assert "clustering" in shoal.Table(path).detail()["tableFeatures"]
    assert "delta-rs and Polars can't write" in caplog.text


def test_write_modes_and_options(path):
    def write(ids, mode, **options):
        shoal.write(
            path, pa.table({"p": [number % 2 for number in ids], "id": ids}), mode, partition_by="p", options=options
        )
        return sorted(shoal.Table(path).scan().to_arrow()["id"].to_pylist())

    with pytest.raises(errors.InvalidError, match="outside replaceWhere"):
        write([1, 2], "overwrite", replaceWhere="id < 2")
    assert write([1, 2], "append", **{"delta.appendOnly": False}) == write([9], "ignore") == [1, 2]
    assert (
        write([3], "append", txnAppId="a", txnVersion=1)
        == write([9], "append", txnAppId="a", txnVersion=1)
        == [1, 2, 3]
    )
    assert write([5], "overwrite", partitionOverwriteMode="dynamic") == [2, 5]
    assert write([7], "overwrite", replaceWhere="id > 4") == [2, 7]
    shoal.write(path, pa.table({"id": [0], "more": [0]}), "append", options={"mergeSchema": True})
    with pytest.raises(errors.InvalidError, match="overwriteSchema"):
        shoal.write(path, ROWS, "overwrite", cluster_by="id")
    shoal.write(path, ROWS, "overwrite", partition_by=["name"], options={"overwriteSchema": True})
    assert_table_holds(path, ROWS)
    assert (metadata(path)["partitionColumns"], metadata(path)["configuration"]) == (
        ["name"],
        {"delta.appendOnly": "false"},
    )


def test_pyspark_cells_run_with_a_changed_import(session, tmp_path):
    builder = DeltaTable.create(session).tableName("shop.people").addColumn("id", "BIGINT", comment="it's the key")
    builder.addColumn("name", "STRING").clusterBy("id").option("parquet.vorder.enabled", "true").property(
        "a", "b"
    ).execute()
    session.write(ROWS).format("delta").mode("append").option("optimizeWrite", True).saveAsTable("shop.people")
    people = tmp_path / "warehouse" / "shop" / "people"
    assert_table_holds(people, ROWS)
    assert None not in tag_values(people, "SHOAL_VORDER")
    assert "it's the key" in metadata(people)["schemaString"]
    assert DeltaTable.forName(session, "shop.people").detail()["clusteringColumns"] == ["id"]

    builder = DeltaTable.createOrReplace(session).location(tmp_path / "t").addColumn("id", "BIGINT", nullable=False)
    builder.addColumn("name", "STRING").partitionedBy("name").execute()
    session.write(ROWS).mode("overwrite").save(tmp_path / "t")
    assert len(DeltaTable.forPath(session, tmp_path / "t").scan().to_arrow()) == 3


ENDLESS = "SELECT max(id) FROM range(9000000000000000)"


def test_another_thread_runs_meanwhile_and_can_cancel(session):
    ended = threading.Event()

    def cancel():
        while not ended.wait(0.05):
            session.cancel()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(cancel)
        try:
            with pytest.raises(errors.CancelledError):
                session.sql(f"CREATE TABLE t AS {ENDLESS}".replace("max(id)", "max(id) AS m"))
        finally:
            ended.set()


def start_python(code, **options):
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": str(PYTHON_PATH)}, **options)


@pytest.mark.parametrize("call", [f"sql('CREATE TABLE t AS SELECT ({ENDLESS}) AS m')", f"sql('{ENDLESS}').to_arrow()"])
def test_ctrl_c_cancels_and_the_session_goes_on(tmp_path, call):
    code = f"""import shoal, pyarrow, sys, threading
session = shoal.connect()
threading.Timer(0.3, print, ['started'], {{'flush': True}}).start()
try:
    session.{call}
except KeyboardInterrupt:
    print(session.sql('SELECT 42').to_arrow()[0][0])"""
    with start_python(code, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "started\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "42\n"
        finally:
            process.kill()  # the query never ends by itself
    assert not (tmp_path / "warehouse" / "dbo" / "t").exists()


def test_a_notebook_gets_a_progress_bar_that_is_then_removed(session, table, monkeypatch):
    import IPython.display

    shown, drawn = [], threading.Event()

    class Handle:
        def update(self, bundle, raw):
            shown.append(bundle)
            drawn.set()

    def batches():
        assert drawn.wait(60)
        yield from ROWS.to_batches()

    monkeypatch.setattr(IPython, "get_ipython", lambda: type("Shell", (), {"kernel": None}))
    monkeypatch.setattr(IPython.display, "display", lambda *_, **__: Handle())
    given = pa.RecordBatchReader.from_batches(ROWS.schema, batches())
    session.sql(f"CREATE TABLE u AS SELECT * FROM {table._name} UNION ALL SELECT * FROM given", given=given)
    assert "<progress" in shown[0]["text/html"]
    assert shown[-1] == {"text/plain": ""}


class CountingPool(ThreadPoolExecutor):
    """Runs the first task of each round twice, as a scheduler may. With `fails`, the second round is lost."""

    rounds, fails = (), False

    def map(self, task, numbers):
        self.rounds += (len(numbers),)
        if self.fails and len(self.rounds) == 2:
            raise OSError("the worker was lost")
        list(super().map(task, numbers[:1]))
        return super().map(task, numbers)


@pytest.mark.parametrize("properties", [{}, {"delta.enableRowTracking": True}])
def test_one_cube_is_shared_out_among_workers(session, tmp_path, properties):
    rows = points(60_000)
    for name in ("local", "shared"):
        for part in rows.to_batches(10_000):
            shoal.write(tmp_path / name, part, "append", options=properties)
    options = {"cluster_by": ["a", "b"], "target_size": "28k"}
    shoal.Table(tmp_path / "local", session=session).optimize(**options)
    table, before = tmp_path / "shared", data_files(tmp_path / "shared")
    with CountingPool(3) as pool:
        assert shoal.Table(table, session=session).optimize(**options, executor=pool)["numFilesRemoved"] == 6
    assert (pool.rounds, latest_version(table), commit_info(table)["operation"]) == ((3, 4), 6, "OPTIMIZE")
    assert_table_holds(table, rows)
    assert sum(share_read(table, key) for key in "ab") <= 1.05 * sum(
        share_read(tmp_path / "local", key) for key in "ab"
    )
    left_over = data_files(table) - before - {file_path(table, add) for add in live_files(table)}
    # Only what the tasks that ran twice wrote is left for VACUUM: a third of one round and a quarter of the other.
    assert sum(path.stat().st_size for path in left_over) < sum(add["size"] for add in live_files(table)) * 0.9
    assert shoal.Table(table).optimize(target_size="28k")["numFilesRemoved"] == 0


def test_workers_files_catch_up_with_a_delete(session, tmp_path):
    table = tmp_path / "t"
    for part in points(60_000).to_batches(10_000):
        shoal.write(table, part, "append", options={"delta.enableDeletionVectors": True})

    class DeletingPool(CountingPool):
        def map(self, task, numbers):
            shoal.Table(table).delete(f"a = {len(self.rounds)}")
            return super().map(task, numbers)

    with DeletingPool(3) as pool:
        shoal.Table(table, session=session).optimize(cluster_by=["a", "b"], target_size="28k", executor=pool)
    assert (pool.rounds, commit_info(table)["operation"]) == ((3, 4), "OPTIMIZE")
    assert sorted(read_deltalake(table)["payload"].to_pylist()) == sorted(
        row["payload"] for row in points(60_000).to_pylist() if row["a"] > 1
    )


def test_a_failed_job_commits_nothing(tmp_path):
    table = write_fragments(tmp_path / "t", points(30_000), 4)
    with CountingPool(2) as pool, pytest.raises(OSError, match="lost"):
        pool.fails = True
        shoal.Table(table).optimize(zorder_by=["a", "b"], target_size="20k", executor=pool)
    assert latest_version(table) == 3
    assert_table_holds(table, points(30_000))


def test_processes_compact_partitions_and_their_errors_come_back_typed(tmp_path):
    rows = points(4000).append_column("p", pa.array([number % 3 for number in range(4000)]))
    table = write_fragments(tmp_path / "t", rows, 2, partition_by=["p"])
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert shoal.Table(table).optimize(executor=pool)["numBins"] == 3
        assert_table_holds(table, rows)
        file_path(table, live_files(table)[0]).write_bytes(b"damaged")
        with pytest.raises(errors.CorruptError):
            shoal.Table(table).optimize(vorder=True, executor=pool)


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_a_frame_is_not_cut_to_fit(session, path, mode):
    shoal.write(path, pa.table({"amount": [10]}))
    cents = pl.DataFrame({"amount": [20.0] * 100_000 + [19.99]})
    with pytest.raises(errors.InvalidError, match=r"`amount`.*19\.99.*exactValues"):
        shoal.write(path, cents, mode)
    with pytest.raises(errors.InvalidError, match=r"`amount`.*19\.99"):
        session.write(cents).mode(mode).option("mergeSchema", True).save(path)
    assert_table_holds(path, pa.table({"amount": [10]}))
    shoal.write(path, cents[:1], "overwrite")
    shoal.write(path, cents[-1:], "append", options={"exactValues": False})
    assert_table_holds(path, pa.table({"amount": [20, 19]}))


def test_a_frame_widens_a_column_where_the_table_allows_it(path):
    shoal.write(path, pa.table({"n": pa.array([1], pa.int32())}), options={"delta.enableTypeWidening": True})
    shoal.write(path, pa.table({"n": [2.5]}), "append", options={"mergeSchema": True})
    assert_same_rows(shoal.Table(path).scan().to_arrow(), pa.table({"n": [1.0, 2.5]}))
