"""A program written against release 0.2.0, which uses the names and statements that it added.

It works in the current folder. With the argument `record`, it wrote results.json: the fields of each statement's
result, with their types.
"""

import json
import sys
from pathlib import Path

import polars as pl
import pyarrow as pa

import shoal
from shoal.spark import DeltaMergeBuilder, DeltaOptimizeBuilder, DeltaTable, DeltaTableBuilder, IdentityGenerator, Row

HERE = Path(__file__).parent
ROWS = pa.table({"id": [1, 2, 3], "name": ["a", None, "c"]})


def rows(result):
    return sorted(map(tuple, result.collect()), key=str)


def use_tables():
    options = {"delta.enableChangeDataFeed": True}
    shoal.write("own/t", pl.from_arrow(ROWS).lazy(), cluster_by=["id"], upgrade_protocol=False, options=options)
    table = shoal.Table("own/t")
    assert (table.detail()["clusteringColumns"], "clustering" in table.detail()["tableFeatures"]) == (["id"], False)
    table.delete("id = 2")
    assert (table.version(), table.schema()) == (1, {"id": "bigint", "name": "string"})
    assert table.changes(start=1, end=1).to_arrow()["_change_type"].to_pylist() == ["delete"]
    table.restore(version=0, dry_run=True)
    assert table.count() == 2
    table.restore(0)
    assert table.count() == 3

    shoal.write("own/parts", ROWS, partition_by="id")
    parts = shoal.Table("own/parts")
    assert parts.optimize(cluster_by=["id", "name"], ranked=["id"], unpartition=True)["numFilesRemoved"] == 3
    Path("own.csv").write_text("text\nSELECT * FROM t WHERE id = 1\n")
    log = {"queries": "own.csv", "query_options": {"textColumn": "text"}}
    assert table.advise(**log) and table.advise(queries=["id = 1"])
    assert "numFilesRemoved" in table.optimize(**log, dry_run=True)

    session, chosen = shoal.connect(), {"include": ["t", "parts"], "exclude": ["parts"]}
    (row,) = session.maintain(
        root="own", **chosen, **log, budget="1g", time_limit="1h", keep_vorder=True, vacuum=True, dry_run=True
    )
    assert row["error"] is None
    assert len(session.health(root="own", **chosen)) == len(session.advise(root="own", **log, **chosen)) == 1


def use_credentials():
    """Signing in with a token sends nothing."""
    session = shoal.connect(
        storage_options={"endpoint": "https://127.0.0.1:1"}, table_credentials=lambda table: table.rpartition("/")[2]
    )
    assert "sales" in session.storage_options(location="gs://bucket/sales").values()


def use_results(spark):
    people = spark.createDataFrame(data=[(1, "a"), (2, "b"), (2, "c")], schema="id INT, name STRING").cache()
    assert (people.columns, people.count(), people.isEmpty()) == (["id", "name"], 3, False)
    first = people.orderBy("name", ascending=False).limit(num=1).first()
    assert isinstance(first, Row) and first.asDict(recursive=True) == {"id": 2, "name": "c"}
    assert people.toArrow().num_rows == len(people.toPandas()) == 3
    assert rows(people.where(condition="id = 2").filter("name < 'c'").drop("id")) == [("b",)]
    assert rows(people.withColumnRenamed(existing="id", new="key").select("key").distinct()) == [(1,), (2,)]
    assert rows(people.sort("name").dropDuplicates(subset=["id"]).drop_duplicates()) == [(1, "a"), (2, "b")]
    assert people.union(other=people).unionAll(people).unionByName(people.drop("id"), True).count() == 12
    others = spark.createDataFrame([Row(id=1, age=5)]).alias(alias="o")
    assert rows(people.alias("p").join(other=others, on="id", how="inner").selectExpr("p.name", "age + 1")) == [
        ("a", 6)
    ]
    people.createOrReplaceTempView(name="seen")
    assert spark.catalog.tableExists(tableName="seen") and spark.catalog.dropTempView(viewName="seen")

    people.write.save(path="saved", format="delta", mode="overwrite", partitionBy="id", userMetadata="why")
    people.write.saveAsTable(name="named", format="delta", mode="error")
    people.write.insertInto(tableName="named", overwrite=False)
    assert spark.read.table(tableName="named").count() == 6
    assert spark.read.format(source="delta").option(key="versionAsOf", value=0).load(path="saved").count() == 3
    for extension in ("csv", "json", "parquet"):
        people.to_file(f"people.{extension}")
    by_schema = spark.read.schema(schema="id INT, name STRING").options(header=True).csv(path="people.csv")
    for result in (by_schema, spark.read.json(path="people.json"), spark.read.parquet("people.parquet")):
        assert rows(result) == rows(people)


def use_delta_tables(spark):
    for begin in (DeltaTable.create, DeltaTable.createIfNotExists, DeltaTable.replace, DeltaTable.createOrReplace):
        builder = begin(sparkSession=spark).tableName("people").addColumn("id", "BIGINT").addColumn("name", "STRING")
        assert isinstance(builder, DeltaTableBuilder) and isinstance(builder.execute(), DeltaTable)
    serial = IdentityGenerator(start=5, step=2)
    DeltaTable.create(spark).tableName("serial").addColumn("n", "BIGINT", generatedByDefaultAs=serial).execute()

    people = DeltaTable.forName(sparkSession=spark, tableOrViewName="people")
    spark.createDataFrame(ROWS).write.insertInto("people")
    version, time = people.history(limit=1).select("version", "timestamp").first()
    source = spark.createDataFrame([(1, "A"), (2, "B"), (4, "D"), (5, "E")], ["id", "name"]).alias("s")
    merge = people.alias(aliasName="t").merge(source=source, condition="t.id = s.id").withSchemaEvolution()
    assert isinstance(merge, DeltaMergeBuilder)
    merge = merge.whenMatchedDelete(condition="t.id = 0").whenMatchedUpdate(condition="t.id = 1", set={"name": "'x'"})
    merge = merge.whenMatchedUpdateAll().whenNotMatchedInsert(condition="s.id = 4", values={"id": "s.id"})
    merge = merge.whenNotMatchedInsertAll().whenNotMatchedBySourceDelete(condition="t.id = 0")
    merge.whenNotMatchedBySourceUpdate(set={"name": "upper(t.name)"}).execute()
    people.update(condition="id = 4", set={"name": "'d'"})
    people.delete(condition="id = 5")
    assert rows(people.toDF()) == [(1, "x"), (2, "B"), (3, "C"), (4, "d")]

    assert isinstance(people.optimize(), DeltaOptimizeBuilder)
    assert people.optimize().executeZOrderBy("id").first().metrics.numFilesAdded == 1
    saved = DeltaTable.forPath(sparkSession=spark, path="saved")
    assert saved.optimize().where(partitionFilter="id = 1").executeCompaction().count() == 1
    people.vacuum(retentionHours=200)
    people.generate(mode="symlink_format_manifest")
    assert people.clone(target="clone", isShallow=True, replace=False, properties={"a": "b"}).toDF().count() == 4
    assert people.cloneAtVersion(version=version, target="early", isShallow=True).toDF().count() == 3
    assert people.cloneAtTimestamp(timestamp=str(time.astimezone()), target="timed", isShallow=True).toDF().count() == 3
    people.restoreToVersion(version=0)
    people.restoreToTimestamp(timestamp=str(time.astimezone()))
    assert people.toDF().count() == 3
    people.upgradeTableProtocol(readerVersion=1, writerVersion=3)
    people.addFeatureSupport(featureName="domainMetadata")
    assert "domainMetadata" in people.detail().first().tableFeatures
    people.dropFeatureSupport(featureName="domainMetadata")

    Path("plain").mkdir()
    source.to_file("plain/a.parquet")
    assert not DeltaTable.isDeltaTable(sparkSession=spark, identifier="plain")
    assert DeltaTable.convertToDelta(sparkSession=spark, identifier="parquet.`plain`").toDF().count() == 4


def fields(kind, path=""):
    """Each leaf's path and type."""
    if pa.types.is_struct(kind):
        return [leaf for field in kind for leaf in fields(field.type, f"{path}.{field.name}".lstrip("."))]
    return fields(kind.value_type, f"{path}[]") if pa.types.is_list(kind) else [f"{path}: {kind}"]


def use_statements():
    """A later release may add fields."""
    session, found = shoal.connect("lake"), {}
    Path("landing/p=1").mkdir(parents=True)
    Path("landing/p=1/a.csv").write_text("id,v\n20,|a,b|\n21,x,y\n")
    Path("array.json").write_text('[\n  {"at": "31.01.2025 10:00:00.5+01:00"}\n]')
    Path("log.csv").write_text("q,n\nSELECT * FROM sales WHERE id = 1,2\n")
    Path("log.sql").write_text("SELECT * FROM t WHERE id = 1")
    for line in (HERE / "statements.sql").read_text().splitlines()[1:]:
        statement, _, answer = line.partition(" -- ")
        result = session.sql(statement)
        if answer:
            result.to_file("answer.csv")
            assert Path("answer.csv").read_text().splitlines()[1:] == answer.split(" | "), statement
        if not statement.startswith("SELECT") and result.columns:
            found[statement] = fields(pa.struct(result.to_arrow().schema))
    if sys.argv[1:] == ["record"]:
        (HERE / "results.json").write_text(json.dumps(found, indent=1) + "\n")
    for statement, recorded in json.loads((HERE / "results.json").read_text()).items():
        assert [field for field in found[statement] if field in recorded] == recorded, statement

    for name in (HERE / "functions.txt").read_text().split():
        try:
            session.sql(f"SELECT {name}()")
        except shoal.Error as error:  # most take arguments
            assert error.error_class != "UNRESOLVED_ROUTINE", name


use_tables()
use_credentials()
use_results(shoal.connect("house"))
use_delta_tables(shoal.connect("house"))
use_statements()
print("done")
