"""The same PySpark cells, run by Delta Spark and by shoal.spark, leave the same rows."""

import datetime as dt
from decimal import Decimal

import delta.tables
import pytest

import shoal
import shoal.spark

pytestmark = pytest.mark.in_process
SCHEMA = "id INT, city STRING, born DATE"
STOCK = [(1, "Oslo", dt.date(1950, 1, 1)), (2, "Bergen", dt.date(1990, 5, 5)), (3, None, None)]
NEWS = [(2, "Bodø", dt.date(1991, 1, 1)), (3, "gone", None), (4, "Tromsø", dt.date(2001, 2, 3))]


def delete_and_update(spark, table, news):
    table.delete("born < '1955-01-01'")
    table.update(condition="city IS NULL", set={"city": "'unknown'", "id": "id + 10"})


def upsert(spark, table, news):
    merge = table.alias("t").merge(news.alias("s"), "t.id = s.id")
    merge = merge.whenNotMatchedInsert(values={"id": "s.id", "t.city": "upper(s.city)"})
    return merge.whenMatchedDelete("s.city = 'gone'").whenMatchedUpdate(set={"city": "s.city"}).execute().collect()


def follow_the_source(spark, table, news):
    merge = table.alias("t").merge(news.alias("s"), "t.id = s.id + 1").whenMatchedUpdateAll().whenNotMatchedInsertAll()
    merge.whenNotMatchedBySourceUpdate("t.id = 1", {"city": "'old'"}).whenNotMatchedBySourceDelete().execute()


def insert_only_what_is_new_with_another_column(spark, table, news):
    news.createOrReplaceTempView("news")
    wider = spark.sql("SELECT *, id * 2 AS twice FROM news")
    table.alias("t").merge(wider.alias("s"), "t.id = s.id").withSchemaEvolution().whenNotMatchedInsertAll().execute()
    return wider.count()


def optimize_and_restore(spark, table, news):
    news.write.format("delta").mode("append").save(table.detail().first().location)
    removed = table.optimize().executeZOrderBy("id").collect()[0].metrics.numFilesRemoved
    table.restoreToVersion(0)
    return removed, [(row.version, row.operation) for row in table.history(3).collect()]


def python_values(spark, table, news):
    row = (1, 0.5, "é", True, Decimal("1.25"), dt.datetime(2024, 7, 1, 1, 2, 3, 4), [1, None], {"k": (1, b"\0")})
    typed = spark.createDataFrame([{"f": 0.1, "d": Decimal("1.255")}], "d DECIMAL(4, 2), f FLOAT, absent INT")
    return repr([frame.collect() for frame in (spark.createDataFrame([row]), typed)])


@pytest.mark.parametrize(
    "cell",
    [
        delete_and_update,
        upsert,
        follow_the_source,
        insert_only_what_is_new_with_another_column,
        optimize_and_restore,
        python_values,
    ],
)
def test_a_cell_does_the_same(spark, tmp_path, cell):
    outcomes = []
    for session, tables in [(spark, delta.tables), (shoal.connect(tmp_path / "warehouse"), shoal.spark)]:
        path = str(tmp_path / tables.__name__)
        session.createDataFrame(STOCK, SCHEMA).write.format("delta").save(path)
        table = tables.DeltaTable.forPath(session, path)
        given = cell(session, table, session.createDataFrame(NEWS, SCHEMA))
        rows = session.read.format("delta").load(path).collect()
        outcomes.append((given, sorted(map(repr, rows))))
    assert outcomes[1] == outcomes[0]


def json_as_it_is(spark, folder):
    return spark.read.json(f"{folder}/json").select("at", "d", "n", "day")


def json_with_a_schema(spark, folder):
    schema = "at STRING, d TIMESTAMP, s STRUCT<l: ARRAY<STRUCT<x: INT>>, absent: DATE, a: STRING>"
    return spark.read.schema(schema).json(f"{folder}/json")


def csv_with_a_schema(spark, folder):
    return spark.read.schema("n INT, day STRING, said STRING").option("header", True).csv(f"{folder}/csv")


def csv_with_its_files(spark, folder):
    rows = spark.read.option("header", True).csv(f"{folder}/csv")
    return rows.where("id > 0").selectExpr("*", "_metadata.file_name AS name", "input_file_name() AS path")


@pytest.mark.parametrize("cell", [json_as_it_is, json_with_a_schema, csv_with_a_schema, csv_with_its_files])
def test_a_cell_reads_the_same(spark, tmp_path, cell):
    files = {
        "json": '{"at": "2025-01-01T10:00:00+02:00", "d": "2025-01-01", "n": 1, "s": {"a": "x", "l": [{"x": 2}]}}',
        "csv": 'id,v\n1,"a \\"b\\", c"\n2,\n4,""\n3,c:\\d\n',
    }
    for kind, text in files.items():
        (tmp_path / kind / "day=2025-01-02").mkdir(parents=True)
        (tmp_path / kind / "day=2025-01-02" / f"a.{kind}").write_text(text)
    theirs, ours = (sorted(map(repr, cell(each, tmp_path).collect())) for each in (spark, shoal.connect(tmp_path)))
    assert ours == theirs
