"""shoal.spark, and the methods that results and sessions have for PySpark's sake."""

import ast
import datetime as dt
import gc
import importlib.util
import inspect
import math
import pickle
import re
import subprocess
import sys
import time
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shoal
from harness import assert_same_rows, commit_info, data_files, latest_version, metadata, protocol, read_deltalake
from harness.log import columns
from harness.program import PYTHON_PATH
from shoal import errors
from shoal import spark as module
from shoal.spark import DeltaTable, IdentityGenerator, Row

pytestmark = pytest.mark.in_process
HOSTILE = "a`b'c\\\"; DROP TABLE t; --"


@pytest.fixture
def spark(tmp_path):
    (tmp_path / "spill").mkdir()
    return shoal.connect(tmp_path / "warehouse", {"shoal.spill.directory": str(tmp_path / "spill")})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "it's a`table"


@pytest.fixture
def table(spark, path):
    rows = spark.createDataFrame([(1, "a"), (2, "b"), (3, "c")], ["id", "v"])
    rows.write.format("delta").option("delta.enableChangeDataFeed", True).save(path)
    return DeltaTable.forPath(spark, path)


def stored(path):
    return sorted(tuple(row.values()) for row in read_deltalake(path).to_pylist())


def test_every_method_of_delta_spark_is_there_with_its_arguments():
    found = importlib.util.find_spec("delta")
    if not found:
        pytest.skip("delta-spark is not installed")
    tree = ast.parse(Path(found.origin).with_name("tables.py").read_text("utf-8"))
    theirs = {
        (each.name, method.name): [argument.arg for argument in method.args.args[1:]]
        for each in tree.body
        if isinstance(each, ast.ClassDef)
        for method in each.body
        if isinstance(method, ast.FunctionDef) and not method.name.startswith("_")
    }
    assert len(theirs) > 40
    for (owner, name), arguments in theirs.items():
        ours = inspect.signature(getattr(getattr(module, owner), name)).parameters.values()
        assert [each.name for each in ours if each.name != "self" and each.kind != each.VAR_POSITIONAL] == arguments


def test_update_and_delete(table, path):
    rows = table.toDF()
    assert table.update("id = 1", {"v": "'x' -- the first"}) is None
    table.alias("t").update(set={"t.id": "t.id * 10"})
    table.alias(HOSTILE).delete(f"`{HOSTILE.replace('`', '``')}`.id = 20")
    assert stored(path) == sorted(rows.collect()) == [(10, "x"), (30, "c")]
    table.delete()
    assert (stored(path), rows.count(), rows.first()) == ([], 0, None)


def test_a_merge_takes_its_clauses_in_any_order_and_each_builder_stays_as_it_was(spark, table, path):
    source = spark.createDataFrame(
        [(1, "gone", 0), (2, "new", 1), (4, "d", 2), (5, "e", 3)], "id LONG, v STRING, n INT"
    )
    merge = table.alias("t").merge(source.alias("s"), "t.id = s.id")
    merge.whenMatchedDelete()
    counts = (
        merge.whenNotMatchedBySourceUpdate(set={"v": "upper(t.v)"})
        .whenNotMatchedInsert("s.id = 4", {"t.id": "s.id + 100"})
        .whenMatchedDelete("s.v = 'gone'")
        .whenNotMatchedInsertAll()
        .whenMatchedUpdate(set={"v": "concat(t.v, s.v)"})
        .execute()
    )
    assert counts.collect() == [Row(num_affected_rows=5, num_updated_rows=2, num_deleted_rows=1, num_inserted_rows=2)]
    assert stored(path) == [(2, "bnew"), (3, "C"), (5, "e"), (104, None)]
    merge.withSchemaEvolution().whenMatchedUpdateAll().whenNotMatchedBySourceDelete("t.id > 3").execute()
    assert stored(path) == [(2, "new", 1), (3, "C", None), (5, "e", 3)]


def test_named_tables_go_by_their_names_and_no_view_takes_their_place(spark, tmp_path):
    spark.sql("CREATE TABLE shop.people AS SELECT 1 AS id; CREATE TABLE news AS SELECT id FROM range(3)")
    people, news = DeltaTable.forName(spark, "shop.people"), spark.read.table("news")
    news.createOrReplaceTempView("news")
    people.merge(news, "people.id = news.id").whenNotMatchedInsertAll().execute()
    people.merge(pl.DataFrame({"key": [0]}), "id = key").whenMatchedDelete().execute()
    people.merge(spark.read.table("news"), "people.id = news.id + 2").whenMatchedDelete().execute()
    assert DeltaTable.forName(spark, f"delta.`{tmp_path}/warehouse/shop/people`").toDF().collect() == [(1,)]


def test_mistakes_are_named_and_change_nothing(spark, table, path):
    merge = table.merge(table.toDF(), "true")
    for call, kind, words in [
        (lambda: table.delete(pl.col("id") == 1), TypeError, "no Column API"),
        (lambda: table.update(set={"id": 1}), TypeError, "no Column API"),
        (lambda: table.update({"id": "1"}), ValueError, "'set'"),
        (lambda: table.delete("true); DROP TABLE t; SELECT (1"), errors.InvalidError, "statement"),
        (lambda: table.restoreToVersion("0"), ValueError, "int"),
        (lambda: table.clone("copy"), errors.UnsupportedError, "isShallow"),
        (lambda: table.generate("other"), errors.InvalidError, "symlink"),
        (merge.execute, errors.InvalidError, "needs a clause"),
        (merge.whenNotMatchedInsert, ValueError, "'values'"),
        (lambda: DeltaTable.forPath(object(), path), TypeError, "shoal.connect"),
        (lambda: DeltaTable.forPath(spark, path, {"fs.a": "b"}), errors.UnsupportedError, "storage_options"),
        (lambda: DeltaTable.forPath(spark, path / "absent"), errors.NotFoundError, "absent"),
        (lambda: DeltaTable.replace().tableName("absent").addColumn("a", "INT").execute(), errors.Error, "absent"),
    ]:
        with pytest.raises(kind, match=words):
            call()
    assert latest_version(path) == 0


def test_history_restore_vacuum_and_clones(spark, table, path, tmp_path):
    table.delete("id > 1")
    assert [(row.version, row["operation"]) for row in table.history(1).collect()] == [(1, "DELETE")]
    assert table.restoreToVersion(0).first().num_restored_files == 1
    assert table.detail().first().numFiles == 1
    then = table.history().collect()[1].timestamp.astimezone().isoformat()
    table.restoreToTimestamp(then)
    assert stored(path) == [(1, "a")]
    assert table.cloneAtVersion(0, "early", True, properties={HOSTILE: HOSTILE}).toDF().count() == 3
    assert metadata(tmp_path / "warehouse/dbo/early")["configuration"][HOSTILE] == HOSTILE
    assert table.cloneAtTimestamp(then, "early", True, replace=True).toDF().count() == 1
    assert table.clone(tmp_path / "copy", isShallow=True).toDF().count() == 1
    table.generate("symlink_format_manifest")
    assert (path / "_symlink_format_manifest" / "manifest").exists()
    files = data_files(path)
    spark.conf.set("spark.databricks.delta.retentionDurationCheck.enabled", False)
    table.vacuum(0)
    assert data_files(path) < files
    assert stored(path) == [(1, "a")]


def test_optimize_keeps_to_its_filters(spark, path):
    for _ in range(2):
        spark.sql("SELECT id, id % 3 AS p FROM range(30)").write.mode("append").partitionBy("p").save(path)
    table = DeltaTable.forPath(spark, path)
    assert (
        table.optimize().where("p = 0 OR p = 1").where("p > 0").executeCompaction().first().metrics.numFilesRemoved == 2
    )
    assert table.optimize().executeZOrderBy(["id"]).first().metrics.numFilesRemoved == 5
    assert commit_info(path)["operationParameters"]["zOrderBy"] == '["id"]'


def test_convert_and_the_protocol(spark, path):
    (path / "p=1").mkdir(parents=True)
    pq.write_table(pa.table({"id": [7]}), path / "p=1" / "a.parquet")
    assert not any(DeltaTable.isDeltaTable(spark, each) for each in (path, path / "no", path / "p=1" / "a.parquet"))
    table = DeltaTable.convertToDelta(spark, f"parquet.`{str(path).replace('`', '``')}`", "p INT")
    assert (DeltaTable.isDeltaTable(spark, path), table.toDF().collect()) == (True, [(7, 1)])
    table.upgradeTableProtocol(1, 3)
    assert protocol(path)["minWriterVersion"] == 3
    table.addFeatureSupport("domainMetadata")
    assert "domainMetadata" in protocol(path)["writerFeatures"]
    table.dropFeatureSupport("domainMetadata")
    assert "domainMetadata" not in protocol(path).get("writerFeatures", [])


def test_the_builder_takes_pyspark_types_and_the_latest_session(spark, tmp_path):
    types = pytest.importorskip("pyspark.sql.types")
    inner = types.StructType().add("x y", types.ArrayType(types.DecimalType(5, 2)), False)
    schema = types.StructType().add("s", inner, metadata={"comment": HOSTILE}).add("n", "long", False)
    table = (
        DeltaTable.createIfNotExists()
        .tableName("t")
        .addColumn("id", types.LongType(), generatedAlwaysAs=IdentityGenerator(10, -1))
        .addColumns(schema)
        .addColumn("twice", "BIGINT", generatedAlwaysAs="n * 2")
        .property("delta.columnMapping.mode", "name")
        .execute()
    )
    spark.createDataFrame([(([Decimal("1.5")],), 4)], schema).write.mode("append").saveAsTable("t")
    assert table.toDF().first().asDict(True) == {"id": 10, "s": {"x y": [Decimal("1.5")]}, "n": 4, "twice": 8}
    made = columns(tmp_path / "warehouse/dbo/t")
    assert (made["s"]["metadata"]["comment"], made["n"]["nullable"]) == (HOSTILE, False)
    assert made["s"]["type"]["fields"][0]["nullable"] is False


VALUES = {
    "boolean": True,
    "bigint": -(2**63),
    "double": 5e-324,
    "decimal(38,18)": Decimal("12345678901234567890.123456789012345678"),
    "string": HOSTILE + "\0\n😀${x}",
    "binary": b"\0\xff",
    "date": dt.date(1, 1, 1),
    "timestamp": dt.datetime(2024, 7, 1, 1, 2, 3, 456789),
    "array<array<bigint>>": [[1, None], [], None],
    "map<date,array<boolean>>": {dt.date(2024, 2, 29): [False]},
    "struct<a:string,b:struct<_1:bigint>>": Row(a="x", b=(1,)),
}


@pytest.fixture
def tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def test_python_values_go_in_and_come_out_unchanged(spark, path, tokyo):
    rows = [tuple(VALUES.values()), (None,) * len(VALUES)]
    frame = spark.createDataFrame(rows, [f"c{i}" for i in range(len(VALUES))])
    frame.write.save(path)
    assert list(shoal.Table(path).schema().values()) == list(VALUES)
    assert frame.collect() == spark.read.load(path, "delta").collect() == rows
    assert read_deltalake(path)["c7"][0].as_py().hour == 16
    assert read_deltalake(path)["c4"][0].as_py() == VALUES["string"]
    assert spark.createDataFrame(frame.collect()).collect() == rows


def test_a_schema_gives_the_types(spark):
    schema = "f FLOAT, d DOUBLE, n TIMESTAMP_NTZ, s STRUCT<a: TINYINT>, m MAP<ARRAY<INT>, INT>"
    moment = dt.datetime(2024, 1, 1)
    (row,) = spark.createDataFrame(
        [{"f": 0.1, "d": math.nan, "n": moment, "s": {"a": 1}, "m": {(1,): 2}}], schema
    ).collect()
    assert (row.f, math.isnan(row.d), row.n, row.s.a, row.m) == (0.10000000149011612, True, moment, 1, {(1,): 2})
    empty = spark.createDataFrame([], schema)
    assert (empty.collect(), empty.columns) == ([], ["f", "d", "n", "s", "m"])
    assert spark.createDataFrame([{"b": 1}, {"a": "x"}]).collect() == [(1, None), (None, "x")]
    frame = pd.DataFrame({"a": [1], "b": ["x"]})
    assert spark.createDataFrame(frame, [HOSTILE]).columns == [HOSTILE, "b"]
    assert spark.createDataFrame(frame, "i INT, s STRING").toArrow().schema.types == [pa.int32(), pa.string()]


@pytest.mark.parametrize(
    ("data", "schema", "words"),
    [
        ([(1.5,)], "a INT", "not a value of the type int"),
        (pl.DataFrame({"a": [1.5]}), "a INT", "of the type double"),
        ([(300,)], "a TINYINT", "300"),
        ([(1, 2)], "a INT", "not a row"),
        ([(1,)], ["a", "b"], "2 columns"),
        ([Row(b=1, a=2)], "a INT, b INT", "another order"),
        ([(1,), ("x",)], None, "both"),
        ([(None,)], None, "give a schema"),
        ([], None, "give a schema"),
        ([(object(),)], None, "no SQL type"),
        ([1], None, "a row is"),
    ],
)
def test_values_that_do_not_fit_are_refused(spark, data, schema, words):
    with pytest.raises((TypeError, ValueError), match=words):
        spark.createDataFrame(data, schema).collect()


def test_a_row_is_a_tuple_with_names(spark):
    row = spark.sql("SELECT 1 AS a, 2 AS a, 'x' AS `b c`").first()
    assert (row, row.a, row["b c"], row[-1], "a" in row) == ((1, 2, "x"), 1, "x", "x", True)
    assert repr(pickle.loads(pickle.dumps(row))) == "Row(a=1, a=2, b c='x')"
    assert Row("a", "b")(1, 2).asDict() == {"a": 1, "b": 2}
    assert not hasattr(row, "absent")
    nothing = spark.sql("CREATE TABLE t (a INT)")
    assert (nothing.collect(), nothing.count(), nothing.columns) == ([], 0, [])


@pytest.mark.parametrize("count", [10_000, 10_001, 50_000])
def test_a_result_can_be_used_again_and_keeps_the_rows_that_it_began_with(spark, path, tmp_path, count):
    spark.sql(f"CREATE TABLE t AS SELECT id FROM range({count})")
    rows = spark.sql("SELECT id, array(NULL, id) AS a FROM t ORDER BY id DESC")
    spark.sql("DELETE FROM t WHERE id > 0")
    rows.write.save(path)
    merge = DeltaTable.forPath(spark, path).alias("t").merge(rows.alias("s"), "t.id = s.id")
    assert merge.whenMatchedDelete().execute().first().num_deleted_rows == rows.count() == count
    assert [row.id for row in rows.collect()] == rows.to_arrow()["id"].to_pylist() == list(range(count))[::-1]
    assert len(list((tmp_path / "spill").iterdir())) == (count > 10_000)
    del rows, merge
    gc.collect()
    assert not list((tmp_path / "spill").iterdir())


def test_a_large_result_may_repeat_a_name(spark):
    rows = spark.sql("SELECT id, -id AS id FROM range(20000)")
    assert (rows.count(), rows.collect()[-1], rows.columns) == (20000, (19999, -19999), ["id", "id"])


def test_a_view_can_be_read_many_times_and_be_replaced_by_a_query_of_itself(spark, tmp_path):
    spark.createDataFrame(pa.table({"id": range(20000)}).to_reader()).createOrReplaceTempView("v")
    earlier = spark.sql("SELECT max(id) FROM v")
    spark.sql("SELECT id FROM v WHERE id < :most", {"most": 3}).createOrReplaceTempView("V")
    gc.collect()
    assert [spark.sql("SELECT sum(id) FROM v").first()[0] for _ in range(2)] == [3, 3]
    assert earlier.first() == (19999,)
    del earlier
    gc.collect()
    assert len(list((tmp_path / "spill").iterdir())) == 1


def test_a_query_that_fails_raises_its_own_error(spark):
    for use in (shoal.Result.count, shoal.Result.collect, lambda rows: rows.createOrReplaceTempView("v")):
        with pytest.raises(errors.InvalidError, match="DIVIDE_BY_ZERO"):
            use(spark.sql("SELECT 1 DIV (id - 90000) AS n FROM range(100000)"))


def test_copying_a_table_keeps_its_variants_and_insert_into_goes_by_position(spark, path):
    spark.sql("""CREATE TABLE t AS SELECT 1 AS id, parse_json('{"a": 1}') AS v; CREATE TABLE u (a INT, b INT)""")
    spark.read.table("t").write.save(path)
    assert shoal.Table(path).schema() == {"id": "int", "v": "variant"}
    rows = spark.createDataFrame([(1, 2)], ["b", "a"])
    rows.write.insertInto("u")
    rows.write.insertInto("u", overwrite=True)
    assert spark.read.table("u").collect() == [(1, 2)]


def test_read_has_the_defaults_of_pyspark(spark, tmp_path):
    csv, json = tmp_path / "it's.csv", tmp_path / "a.json"
    csv.write_text("id,day\n007,2025-02-01\n")
    json.write_text('{"id": 1, "x": 1.5, "at": "2025-01-01T10:00:00Z"}\n')
    assert spark.read.csv(csv).collect() == [("id", "day"), ("007", "2025-02-01")]
    assert spark.read.format("csv").option("header", "true").load(csv).first() == Row(id="007", day="2025-02-01")
    assert spark.read.csv(csv, header=True, inferSchema=True).first().day == dt.date(2025, 2, 1)
    typed = spark.read.schema("n INT, d DATE").options(header=True, dateFormat="yyyy-dd-MM").csv(csv)
    assert typed.first().asDict() == {"n": 7, "d": dt.date(2025, 1, 2)}
    assert spark.read.json(json, "X DECIMAL(2, 1), id INT, other DATE").collect() == [(Decimal("1.5"), 1, None)]
    spark.read.json(json).to_file(tmp_path / "a.parquet")
    assert spark.read.parquet(tmp_path / "a.parquet").count() == spark.read.load(tmp_path / "a.parquet").count() == 1
    for call, words in [
        (lambda: spark.read.json(json, "x INT"), "could change"),
        (lambda: spark.read.json(json, "x STRING"), "could change"),
        (lambda: spark.read.csv(csv, "a INT"), "the file 2"),
        (lambda: spark.read.csv(csv, novel=1), "novel"),
        (lambda: spark.read.parquet(csv, json), "one path"),
        (lambda: spark.read.format("orc"), "orc"),
        (lambda: spark.read.csv(tmp_path / "absent"), "absent"),
    ]:
        with pytest.raises(errors.Error, match=words):
            call()


def test_read_takes_versions_and_the_change_feed(spark, table, path):
    table.delete("id = 1")
    table.delete("id = 2")
    assert spark.read.format("delta").option("versionAsOf", 1).load(path).count() == 2
    feed = spark.read.format("delta").options(readChangeFeed="true", startingVersion=1)
    assert sorted((row.id, row._change_type) for row in feed.load(path).collect()) == [(1, "delete"), (2, "delete")]
    assert feed.option("endingVersion", "1").load(path).count() == 1
    with pytest.raises(errors.InvalidError, match="startingVersion"):
        spark.read.format("delta").option("readChangeFeed", True).load(path)


def test_a_table_has_its_version_schema_changes_and_restore(spark, path):
    rows = pa.table({"# id": [1, 2], "p": ["a", "b"]})
    mapped = {"delta.enableChangeDataFeed": True, "delta.columnMapping.mode": "name"}
    shoal.write(path, rows, partition_by="p", options=mapped)
    table = shoal.Table(path)
    table.delete("p = 'a'")
    assert (table.version(), table.schema()) == (1, {"# id": "bigint", "p": "string"})
    first, second = (
        dt.datetime.fromisoformat(each["timestamp"].replace("Z", "+00:00")) for each in table.history()[::-1]
    )
    assert table.changes(1).to_arrow()["_change_type"].to_pylist() == ["delete"]
    assert [table.changes(*ends).count() for ends in [(0,), (0, 0), (second,), (first, first)]] == [3, 2, 1, 2]
    assert (table.restore(first, dry_run=True)["num_restored_files"], table.version()) == (1, 1)
    assert (table.restore(0)["num_restored_files"], table.version()) == (1, 2)
    assert_same_rows(read_deltalake(path), rows)
    wanted = table.scan(["p"], where="`# id` = 2")  # noqa: F841, which DuckDB finds by its name
    assert duckdb.sql("SELECT * FROM wanted").fetchall() == [("b",)]


def test_a_lazy_frame_is_a_source(spark, path):
    lazy = pl.LazyFrame({"id": range(300_000)}).with_columns(v=pl.col("id").cast(pl.String))
    shoal.write(path, lazy)
    assert read_deltalake(path).num_rows == spark.createDataFrame(lazy).count() == 300_000
    assert spark.sql("SELECT v FROM rows LIMIT 1", rows=lazy).first() == ("0",)
    merge = shoal.Table(path).merge(lazy.filter(pl.col("id") < 5), "t.id = s.id").when_matched_delete()
    assert merge.execute()["num_deleted_rows"] == 5
    with pytest.raises(errors.Error, match="conversion"):
        shoal.write(path, lazy.with_columns(pl.col("id").cast(pl.Int8)), "overwrite")
    assert latest_version(path) == 1


def test_importing_the_package_loads_none_of_this_and_using_it_needs_no_other_package(tmp_path):
    program = f"""import sys; sys.path.insert(0, {str(PYTHON_PATH)!r}); import shoal
assert not {{"shoal._reader", "shoal._values", "shoal._types", "shoal.spark"}} & set(sys.modules)
from shoal.spark import *
spark = shoal.connect()
"""
    page = (Path(__file__).parents[2] / "docs" / "python.md").read_text("utf-8")
    program += re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    program += """assert not {"pyarrow", "pandas", "polars", "pyspark"} & set(sys.modules)"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.stderr, done.stdout) == ("", re.search(r"```text\n(.*?)```", page, re.DOTALL)[1])
