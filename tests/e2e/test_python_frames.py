"""The methods that make a result of other results, and what else a PySpark cell that loads a table meets."""

import datetime as dt
import enum
import functools
import gc
import time

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import shoal
from harness import commit_info, latest_version, read_deltalake
from shoal import errors
from shoal.spark import DeltaTable, Row

pytestmark = pytest.mark.in_process
ODD = "a`b'c.d\\ --"
A = [("p", 1), ("q", 2), ("r", 2), ("s", None)]
B = [("y", 2), ("z", 3), ("n", None)]


@pytest.fixture
def spark(tmp_path):
    (tmp_path / "spill").mkdir()
    return shoal.connect(tmp_path / "warehouse", {"shoal.spill.directory": str(tmp_path / "spill")})


@pytest.fixture
def a(spark):
    return spark.createDataFrame(A, "x STRING, k INT").alias("a")


@pytest.fixture
def b(spark):
    return spark.createDataFrame(B, "y STRING, k INT").alias("b")


def same(rows, query):
    views = f"WITH a(x, k) AS (VALUES {str(A)[1:-1]}), b(y, k) AS (VALUES {str(B)[1:-1]})".replace("None", "NULL")
    return sorted(map(repr, map(tuple, rows.collect()))) == sorted(map(repr, duckdb.sql(f"{views} {query}").fetchall()))


@pytest.mark.parametrize(
    ("how", "kind"), [(None, "INNER"), ("left_outer", "LEFT"), ("RIGHT", "RIGHT"), ("outer", "FULL")]
)
def test_a_join_keeps_its_aliases_through_filters_and_further_joins(a, b, how, kind):
    for on in ("K", ["k"], "a.k = b.k -- the key"):
        joined = a.join(b, on, how).where("a.x IS NULL OR a.x <> 'q'").filter("b.y IS DISTINCT FROM 'z'")
        wanted = f"FROM a {kind} JOIN b ON a.k = b.k WHERE a.x IS DISTINCT FROM 'q' AND b.y IS DISTINCT FROM 'z'"
        assert same(joined.select("a.x", "a.k", "b.k"), f"SELECT x, a.k, b.k {wanted}")
        wanted = f"SELECT j.x, j.y, c.y FROM b c LEFT JOIN (SELECT x, y, a.k {wanted}) j ON c.k = j.k"
        assert same(joined.join(b.alias("c"), "c.k = a.k", "right").selectExpr("a.x", "b.y", "c.y"), wanted)
        assert same(b.alias("c").join(joined, "c.k = a.k", "left").select(["a.x", "b.y", "c.y"]), wanted)


def test_other_joins_and_other_sides(spark, a, b, tmp_path):
    assert a.join(b, "k").columns == ["k", "x", "y"]
    assert same(a.join(b.where("b.k > 0"), "k", "semi").select("a.x"), "SELECT x FROM a WHERE k = 2")
    assert same(a.join(b, "k", "left_anti").distinct().select("a.x"), "SELECT x FROM a WHERE k IS DISTINCT FROM 2")
    assert a.join(b).count() == a.join(b, how="cross").count() == 12
    b.write.save(tmp_path / "b")
    for other in (shoal.Table(tmp_path / "b"), b.to_polars(), shoal.connect().createDataFrame(B, ["y", "k"])):
        assert same(a.join(other, "k"), "SELECT k, x, y FROM a JOIN b USING (k)")


def test_unions(spark, a, b):
    assert same(a.union(b).unionAll(a), "FROM a UNION ALL FROM b UNION ALL FROM a")
    assert same(a.union(a).where("k = 1").union(b.limit(0)), "VALUES ('p', 1), ('p', 1)")
    assert same(a.unionByName(a.selectExpr("k AS K", "x")), "FROM a UNION ALL FROM a")
    assert same(a.unionByName(b, allowMissingColumns=True), "FROM a UNION ALL BY NAME FROM b")


def test_an_order_holds_through_later_steps(spark):
    rows = spark.sql("SELECT id % 3 AS k, id FROM range(50000)").orderBy("k", "id", ascending=[True, False])
    assert rows.selectExpr("-id AS id").limit(2).collect() == [(-49998,), (-49995,)]
    assert rows.dropDuplicates(["k"]).collect() == [(0, 49998), (1, 49999), (2, 49997)]
    assert rows.limit(2).where("k = 1").isEmpty()
    assert rows.where("k = 1").drop("k").first() == (49999,)
    assert rows.select("k").dropDuplicates().sort("k", ascending=False).collect() == [(2,), (1,), (0,)]


def test_names_stay_names(spark):
    rows = spark.createDataFrame([(1, (2,))], ["k", "s"]).withColumnRenamed("K", ODD).withColumnRenamed("absent", "z")
    quoted = f"`{ODD.replace('`', '``')}`"
    assert rows.alias(ODD).select(f"{quoted}.{quoted}", "s.*").orderBy(quoted).first().asDict() == {ODD: 1, "_1": 2}
    assert rows.join(rows, ODD).dropDuplicates([ODD]).drop("S", "absent").first().asDict() == {ODD: 1}
    assert rows.join(rows).withColumnRenamed(ODD, "k").columns == ["k", "s", "k", "s"]


def test_loops_of_unions_and_renamings_do_not_nest(spark):
    parts = [spark.createDataFrame([(i,)], ["n"]) for i in range(300)]
    assert functools.reduce(shoal.Result.union, parts).selectExpr("sum(n)").first() == (sum(range(300)),)
    wide = spark.createDataFrame([tuple(range(300))])
    for name in wide.columns:
        wide = wide.withColumnRenamed(name, f"c{name}")
    assert wide.first().asDict() == {f"c_{i + 1}": i for i in range(300)}


def test_mistakes_are_named(spark, a, b):
    column, pair = pl.col("k"), "named_struct('{}', 1, '{}', 2) AS s"
    for method in ("where", "select", "selectExpr", "drop", "orderBy", "dropDuplicates"):
        with pytest.raises(TypeError, match="no Column API"):
            getattr(a, method)(column)
    for call, kind, words in [
        (lambda: a.join(b, [column]), TypeError, "no Column API"),
        (lambda: a.join(b, []), ValueError, "needs"),
        (lambda: a.join(b, "k", "sideways"), errors.InvalidError, "sideways"),
        (lambda: a.join(b, "y").count(), errors.InvalidError, "left side"),
        (lambda: a.orderBy("k", ascending=[True, False]), ValueError, "ascending"),
        (lambda: a.unionByName(b), errors.InvalidError, "allowMissingColumns"),
        (lambda: a.join(a).unionByName(a), errors.InvalidError, "repeat"),
        (
            lambda: a.selectExpr(pair.format("m", "n")).unionByName(a.selectExpr(pair.format("n", "m"))),
            errors.UnsupportedError,
            "fields",
        ),
        (lambda: a.where("true); DROP TABLE t; SELECT (1").collect(), errors.InvalidError, "statement"),
    ]:
        with pytest.raises(kind, match=words):
            call()


def test_a_step_follows_a_table_but_not_a_view_that_is_replaced(spark, a):
    a.write.saveAsTable("t")
    a.where("k = 1").createOrReplaceTempView("v")
    twos, viewed = spark.table("t").where("t.k = 2"), a.where("k IN (SELECT k FROM v)")
    spark.sql("DELETE FROM t WHERE x = 'q'")
    twos.createOrReplaceTempView("v")
    assert (twos.collect(), spark.table("v").collect(), viewed.collect()) == ([("r", 2)], [("r", 2)], [("p", 1)])


def test_cache_keeps_random_values(a):
    keyed = a.selectExpr("x", "uuid() AS id").cache()
    assert keyed.join(keyed.where("true"), "id").count() == len(A)


def test_a_table_stands_for_a_data_frame_under_its_name(spark, a, tmp_path):
    a.write.saveAsTable("t")
    spark.sql("CREATE TABLE changes AS SELECT 'new' AS x, 1 AS k")
    changes = spark.table("changes")
    assert (isinstance(changes, shoal.Table), changes.columns, hasattr(changes, "absent")) == (True, ["x", "k"], False)
    assert changes.orderBy("changes.k").alias("c").select("c.x").first() == ("new",)
    DeltaTable.forName(spark, "t").merge(changes, "t.k = changes.k").whenMatchedUpdateAll().execute()
    assert spark.table(f"delta.`{tmp_path}/warehouse/dbo/t`").where("k = 1").collect() == [("new", 1)]


def test_a_reader_keeps_the_file_of_a_result_that_is_gone(spark, tmp_path):
    reader = pa.RecordBatchReader.from_stream(spark.sql("SELECT id FROM range(50000)").cache())
    gc.collect()
    assert reader.read_all().num_rows == 50000
    del reader
    assert not list((tmp_path / "spill").iterdir())


def test_a_schema_may_be_called_delta(spark, a, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spark.write(a).saveAsTable("delta.`my-table`")
    assert read_deltalake(tmp_path / "warehouse/delta/my-table").num_rows == spark.table("delta.`my-table`").count()


def test_a_daily_load(spark, tmp_path):
    (tmp_path / "in/day=2025-01-02").mkdir(parents=True)
    (tmp_path / "in/day=2025-01-02/a.csv").write_text('id,seen,said\n1,1,old\n1,2,"\\"new\\""\n,3,lost\n"",4,lost\n')
    for _ in range(2):
        rows = spark.read.schema("id INT, seen INT, said STRING").option("header", True).csv(tmp_path / "in")
        rows = rows.where("id IS NOT NULL").orderBy("seen", ascending=False).dropDuplicates(["id"]).drop("seen")
        if spark.catalog.tableExists("t"):
            rows = rows.join(spark.table("t"), "id", "left_anti")
        rows.write.saveAsTable("t", format="delta", mode="append", partitionBy="day")
    wanted = [{"id": 1, "said": '"new"', "day": dt.date(2025, 1, 2)}]
    assert read_deltalake(tmp_path / "warehouse/dbo/t").to_pylist() == wanted
    rows.createOrReplaceTempView("v")
    assert [spark.catalog.tableExists(*name) for name in [("v",), ("t", "dbo"), ("no.t",)]] == [True, True, False]
    assert [spark.catalog.dropTempView("V") for _ in range(2)] == [True, False]


def test_json_keeps_its_strings_and_its_folders(spark, tmp_path):
    (tmp_path / "in/p=7").mkdir(parents=True)
    (tmp_path / "in/p=7/a.json").write_text('{"at": "2025-01-01T10:00:00+02:00", "s": {"b": 1, "a": "2025-02-01"}}\n{}')
    rows = spark.read.json(tmp_path / "in").selectExpr("at", "_metadata.file_name")
    assert rows.first() == ("2025-01-01T10:00:00+02:00", "a.json")
    typed = spark.read.json(tmp_path / "in", "s STRUCT<a: DATE, c: INT, B: INT>", dateFormat="yyyy-dd-MM")
    assert typed.collect() == [((dt.date(2025, 1, 2), None, 1), 7), (None, 7)]
    assert spark.read.json(tmp_path / "in", inferTimestamp=True).first().s.a == dt.date(2025, 2, 1)


def test_arguments_as_pyspark_takes_them(spark, a, tmp_path):
    a.write.option("userMetadata", "why").option("userMetadata", None).option("path", str(tmp_path / "t")).save()
    assert "userMetadata" not in commit_info(tmp_path / "t")
    a.write.save(tmp_path / "t", "delta", "append", userMetadata="why")
    assert (latest_version(tmp_path / "t"), commit_info(tmp_path / "t")["userMetadata"]) == (1, "why")
    assert (
        spark.sql("SELECT :n", args={"n": 1}).first()
        == spark.sql("SELECT * FROM args", args=pa.table({"n": [1]})).first()
    )
    assert spark.sql("DESCRIBE QUERY (SELECT 1 AS n) UNION (SELECT 2L)").first()[:2] == ("n", "bigint")


def test_python_values_are_not_changed(spark, monkeypatch):
    colour = enum.Enum("Colour", {"RED": "red"}, type=str)
    assert spark.createDataFrame([Row(c=colour.RED)]).first().c == "red"
    assert spark.createDataFrame(pd.DataFrame({"t": [dt.datetime(2020, 1, 1)]})).to_arrow()["t"].type.tz == "UTC"
    hours = spark.sql("SELECT timestamp_seconds(1729989000 + id * 3600) AS t FROM range(2)")  # 02:30 twice
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        again = spark.createDataFrame(hours.collect())
    time.tzset()
    assert again.to_arrow()["t"].to_pylist() == hours.to_arrow()["t"].to_pylist()
