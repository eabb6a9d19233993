"""The recipes in the page of Delta's manual on deletes, updates and merges give Delta Spark's rows and schemas.

Each is one function, which gets a session and its DeltaTable class. deltalake writes the tables that it starts with,
and reads those that it leaves.
"""

import datetime as dt
import json

import delta.tables
import pyarrow as pa
import pytest
from deltalake import write_deltalake
from py4j.protocol import Py4JJavaError
from pyspark.errors import AnalysisException

import shoal
import shoal.spark
from harness import metadata, read_deltalake

pytestmark = pytest.mark.in_process
EVOLUTION = "spark.databricks.delta.schema.autoMerge.enabled"
REFUSALS = (AnalysisException, Py4JJavaError)  # PySpark fails to convert some of Delta's errors
TODAY = dt.datetime.now(dt.timezone.utc).date()


def ago(days):
    return TODAY - dt.timedelta(days)


def rows_of(names, *rows):
    return pa.table(dict(zip(names.split(), zip(*rows))))


@pytest.fixture
def compare(spark, tmp_path):
    def run(recipe, start, partition_by=None, fails=False, evolves=False):
        outcomes = []
        ours = shoal.connect(tmp_path / "warehouse", {"spark.sql.session.timeZone": "UTC"})
        for session, module, error in [(spark, delta.tables, REFUSALS), (ours, shoal.spark, shoal.Error)]:
            path = tmp_path / module.__name__
            write_deltalake(path, start, partition_by=partition_by)
            before = sorted(map(repr, read_deltalake(path).to_pylist()))
            session.conf.set(EVOLUTION, evolves)
            if fails:
                with pytest.raises(error, match=r"UNRESOLVED|SCHEMA_MISMATCH|INCOMPATIBLE_DATA"):
                    recipe(session, module.DeltaTable, str(path))
            else:
                recipe(session, module.DeltaTable, str(path))
            rows = sorted(map(repr, read_deltalake(path).to_pylist()))
            assert (rows == before) == fails
            outcomes.append((rows, json.loads(metadata(path)["schemaString"])))
        assert outcomes[1] == outcomes[0]

    return run


def view(spark, name, values):
    spark.sql(f"CREATE OR REPLACE TEMP VIEW {name} AS SELECT * FROM VALUES {values}")
    return spark.table(name)


# ---- Delete, update and upsert

BOATS = rows_of(
    "hull rig launched",
    (1, "K", dt.date(1931, 4, 2)),
    (2, "S", dt.date(1948, 12, 31)),
    (3, "K", dt.date(1962, 6, 6)),
    (4, "S", dt.date(1999, 1, 1)),
    (5, "Y", None),
    (6, None, dt.date(2020, 2, 29)),
)
SURVEYS = "(2L, 'cutter', DATE '1949-01-01'), (5L, NULL, NULL), (7L, 'yawl', DATE '2024-05-05') v(hull, rig, launched)"


def delete(spark, DeltaTable, path):
    spark.sql(f"CREATE TABLE scrapped USING delta LOCATION '{path}'")
    spark.sql("DELETE FROM scrapped WHERE launched < '1940-01-01'")
    spark.sql(f"DELETE FROM delta.`{path}` WHERE launched > '2020-02-28'")
    DeltaTable.forPath(spark, path).delete("launched < '1949-01-01'")


def update(spark, DeltaTable, path):
    spark.sql(f"CREATE TABLE refitted USING delta LOCATION '{path}'")
    spark.sql("UPDATE refitted SET rig = 'ketch' WHERE rig = 'K';")
    spark.sql(f"UPDATE delta.`{path}` SET rig = 'sloop' WHERE rig = 'S';")
    DeltaTable.forPath(spark, path).update(condition="rig = 'Y'", set={"rig": "'yawl'"})


def upsert_in_sql(spark, DeltaTable, path):
    spark.sql(f"CREATE TABLE boats USING delta LOCATION '{path}'")
    view(spark, "surveys", SURVEYS)
    spark.sql("""MERGE INTO boats USING surveys ON boats.hull = surveys.hull
        WHEN MATCHED THEN UPDATE SET hull = surveys.hull, rig = surveys.rig, launched = surveys.launched
        WHEN NOT MATCHED THEN INSERT (hull, rig, launched) VALUES (surveys.hull, surveys.rig, surveys.launched)""")


def upsert_in_python(spark, DeltaTable, path):
    write_deltalake(f"{path}-surveys", rows_of("hull rig launched", (2, "cutter", None), (7, None, ago(1))))
    surveys = DeltaTable.forPath(spark, f"{path}-surveys").toDF()
    values = {name: f"surveys.{name}" for name in BOATS.column_names}
    merge = DeltaTable.forPath(spark, path).alias("boats").merge(surveys.alias("surveys"), "boats.hull = surveys.hull")
    merge.whenMatchedUpdate(set=values).whenNotMatchedInsert(values=values).execute()


def mirror_in_sql(spark, DeltaTable, path):
    view(spark, "source", SURVEYS)
    spark.sql(f"""MERGE INTO delta.`{path}` target USING source ON source.hull = target.hull
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT * WHEN NOT MATCHED BY SOURCE THEN DELETE""")


def mirror_in_python(spark, DeltaTable, path):
    target = DeltaTable.forPath(spark, path).alias("target")
    merge = target.merge(view(spark, "source", SURVEYS), "source.hull = target.hull")
    merge.whenMatchedUpdateAll().whenNotMatchedInsertAll().whenNotMatchedBySourceDelete().execute()


@pytest.mark.parametrize("recipe", [delete, update, upsert_in_sql, upsert_in_python, mirror_in_sql, mirror_in_python])
def test_deletes_updates_and_upserts(compare, recipe):
    compare(recipe, BOATS)


# ---- Rows that the source no longer has

PINGS = "(1L, TIMESTAMP '2031-03-04 23:30:00'), (9L, TIMESTAMP '2031-03-05 00:30:00') v(buoy, timestamp)"
HEARD_LATELY = "target.heard >= (current_date() - INTERVAL '5' DAY)"


def mark_the_silent_in_sql(spark, DeltaTable, path):
    view(spark, "source", PINGS)
    spark.sql(f"""MERGE INTO delta.`{path}` target USING source ON source.buoy = target.buoy
        WHEN MATCHED THEN UPDATE SET target.heard = source.timestamp
        WHEN NOT MATCHED THEN INSERT (buoy, heard, state) VALUES (source.buoy, source.timestamp, 'new')
        WHEN NOT MATCHED BY SOURCE AND {HEARD_LATELY} THEN UPDATE SET target.state = 'silent'""")


def mark_the_silent_in_python(spark, DeltaTable, path):
    values = {"target.buoy": "source.buoy", "target.heard": "source.timestamp", "target.state": "'new'"}
    (
        DeltaTable.forPath(spark, path)
        .alias("target")
        .merge(view(spark, "source", PINGS), "source.buoy = target.buoy")
        .whenMatchedUpdate(set={"target.heard": "source.timestamp"})
        .whenNotMatchedInsert(values=values)
        .whenNotMatchedBySourceUpdate(condition=HEARD_LATELY, set={"target.state": "'silent'"})
        .execute()
    )


@pytest.mark.parametrize("recipe", [mark_the_silent_in_sql, mark_the_silent_in_python])
def test_rows_that_the_source_lacks(compare, recipe):
    compare(recipe, rows_of("buoy heard state", (1, ago(2), "up"), (2, ago(2), "up"), (3, ago(9), "up"), (4, None, "")))


# ---- Schema evolution

BOTH_STARS = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
DEPTHS = rows_of("key fathoms", (1, 10), (2, 20))
METRES = "(2L, 36.6d), (3L, 54.9d) v(key, metres)"


def lists_of(*elements):
    return rows_of("key legs", (1, list(elements)), (2, list(elements[:1])))


def legs(element):
    return f"(2L, array({element})), (3L, array({element}, NULL)) v(key, legs)"


# The target, the source, the clauses, and whether they need evolution.
EVOLUTIONS = {
    "one more column": (DEPTHS, "(2L, 21L, 'mud'), (3L, 30L, 'rock') v(key, fathoms, bottom)", BOTH_STARS, False),
    "another column": (DEPTHS, METRES, BOTH_STARS, True),
    "a new column set": (DEPTHS, METRES, "WHEN MATCHED THEN UPDATE SET metres = s.metres", True),
    "a new column inserted": (
        DEPTHS,
        METRES,
        "WHEN NOT MATCHED THEN INSERT (key, metres) VALUES (s.key, s.metres)",
        True,
    ),
    "fields in another order": (
        lists_of({"x": 1, "y": 2}),
        legs("named_struct('y', '40', 'x', '30')"),
        BOTH_STARS,
        False,
    ),
    "other fields": (
        lists_of({"port": "1", "pilot": "Ada"}, None),
        legs("named_struct('port', 7, 'tug', 'Bo', 'berth', 'C4')"),
        BOTH_STARS,
        True,
    ),
    "one more inner field": (
        lists_of({"port": "Vik", "crew": {"cook": "Ada"}}, {"port": "Nes", "crew": None}),
        legs("named_struct('port', 'Os', 'crew', named_struct('cook', 'Bo', 'mate', 'Cy'))"),
        BOTH_STARS,
        True,
    ),
}


@pytest.mark.parametrize("evolves", [False, True])
@pytest.mark.parametrize("case", EVOLUTIONS)
def test_schema_evolution(compare, case, evolves):
    start, source, clauses, needs_evolution = EVOLUTIONS[case]

    def recipe(spark, DeltaTable, path):
        view(spark, "soundings", source)
        spark.sql(f"MERGE INTO delta.`{path}` t USING soundings s ON t.key = s.key {clauses}")

    compare(recipe, start, fails=needs_evolution and not evolves, evolves=evolves)


# ---- Leaving out rows that the table has

ENTRIES = ", ".join(f"('{key}', DATE '{ago(days)}', 'again')" for key, days in zip("abcde", [1, 30, 2, 30, 1]))
ENTRIES += " v(entry, date, note)"
SAME_ENTRY = "logbook.entry = fresh.entry"
THIS_WEEK = "date > current_date() - INTERVAL 7 DAYS"


def add_the_new_in_python(spark, DeltaTable, path):
    logbook = DeltaTable.forPath(spark, path).alias("logbook")
    logbook.merge(view(spark, "entries", ENTRIES).alias("fresh"), SAME_ENTRY).whenNotMatchedInsertAll().execute()


def add_the_new_of_this_week_in_sql(spark, DeltaTable, path):
    view(spark, "fresh", ENTRIES)
    spark.sql(f"""MERGE INTO delta.`{path}` logbook USING fresh ON {SAME_ENTRY} AND logbook.{THIS_WEEK}
        WHEN NOT MATCHED AND fresh.{THIS_WEEK} THEN INSERT *""")


def add_the_new_of_this_week_in_python(spark, DeltaTable, path):
    logbook = DeltaTable.forPath(spark, path).alias("logbook")
    merge = logbook.merge(view(spark, "entries", ENTRIES).alias("fresh"), f"{SAME_ENTRY} AND logbook.{THIS_WEEK}")
    merge.whenNotMatchedInsertAll(f"fresh.{THIS_WEEK}").execute()


@pytest.mark.parametrize(
    "recipe", [add_the_new_in_python, add_the_new_of_this_week_in_sql, add_the_new_of_this_week_in_python]
)
def test_deduplication(compare, recipe):
    start = rows_of("entry date note", ("a", ago(1), "first"), ("b", ago(30), "first"), ("e", ago(30), "first"))
    compare(recipe, start, partition_by="date")


# ---- Slowly changing dimensions of type 2

MOVES = """(1L, 'Vik', DATE '2025-03-01'), (2L, 'Nes', DATE '2025-03-02'), (3L, 'Os', DATE '2025-03-03'),
    (4L, 'Moss', DATE '2025-03-04'), (5L, 'Bud', DATE '2025-03-05') v(boatId, harbour, since)"""
HAS_MOVED = "berths.current = true AND berths.harbour <> staged.harbour"


def keep_history_in_python(spark, DeltaTable, path):
    berths, moves = DeltaTable.forPath(spark, path), view(spark, "moves", MOVES)
    moved = (
        moves.alias("moves")
        .join(berths.toDF().alias("berths"), "boatid")
        .where("berths.current = true AND moves.harbour <> berths.harbour")
    )
    staged = moved.selectExpr("NULL as mergeKey", "moves.*").union(moves.selectExpr("moves.boatId as mergeKey", "*"))
    values = {"boatid": "staged.boatId", "harbour": "staged.harbour", "since": "staged.since"}
    (
        berths.alias("berths")
        .merge(staged.alias("staged"), "berths.boatId = mergeKey")
        .whenMatchedUpdate(condition=HAS_MOVED, set={"current": "false", "until": "staged.since"})
        .whenNotMatchedInsert(values={**values, "current": "true", "until": "null"})
        .execute()
    )


def keep_history_in_sql(spark, DeltaTable, path):
    view(spark, "moves", MOVES)
    spark.sql(f"""MERGE INTO delta.`{path}` berths USING (
            SELECT moves.boatId AS mergeKey, moves.* FROM moves
            UNION ALL
            SELECT NULL AS mergeKey, moves.* FROM moves JOIN delta.`{path}` berths ON moves.boatid = berths.boatid
            WHERE berths.current = true AND moves.harbour <> berths.harbour
        ) staged ON berths.boatId = mergeKey
        WHEN MATCHED AND {HAS_MOVED} THEN UPDATE SET current = false, until = staged.since
        WHEN NOT MATCHED THEN INSERT (boatid, harbour, current, since, until)
            VALUES (staged.boatId, staged.harbour, true, staged.since, null)""")


@pytest.mark.parametrize("recipe", [keep_history_in_python, keep_history_in_sql])
def test_slowly_changing_dimension(compare, recipe):
    """The boats move back, stay, come from nowhere, are new, and have only a past."""
    first, second = dt.date(2020, 1, 1), dt.date(2022, 1, 1)
    start = rows_of(
        "boatId harbour current since until",
        (1, "Vik", False, first, second),
        (1, "Nes", True, second, None),
        (2, "Nes", True, first, None),
        (3, None, True, first, None),
        (5, "Os", False, first, second),
    )
    compare(recipe, start)


# ---- Change data capture

CHANGES = """(1L, 2, 'later', false), (1L, 1, NULL, true), (2L, 1, 'brief', false), (2L, 3, NULL, true),
    (4L, 5, 'new', false), (5L, 1, 'brief', false), (5L, 2, NULL, true), (6L, 1, NULL, false), (NULL, 1, 'x', false)
    v(key, time, newValue, deleted)"""
LATEST = {
    "max": """SELECT key, latest.* FROM (
        SELECT key, max(struct(time, newValue, deleted)) AS latest FROM changes GROUP BY key)""",
    "row_number": """SELECT key, newValue, deleted FROM (
        SELECT *, row_number() OVER (PARTITION BY key ORDER BY time DESC) AS rank FROM changes) WHERE rank = 1""",
}
CARGO = rows_of("key value", (1, "salt"), (2, "cod"), (3, "tar"))


@pytest.mark.parametrize("form", LATEST)
def test_change_data_in_sql(compare, form):
    def recipe(spark, DeltaTable, path):
        view(spark, "changes", CHANGES)
        spark.sql(f"""MERGE INTO delta.`{path}` t USING ({LATEST[form]}) s ON s.key = t.key
            WHEN MATCHED AND s.deleted = true THEN DELETE
            WHEN MATCHED THEN UPDATE SET key = s.key, value = s.newValue
            WHEN NOT MATCHED AND s.deleted = false THEN INSERT (key, value) VALUES (s.key, s.newValue)""")

    compare(recipe, CARGO)


def test_change_data_in_python(compare):
    """The manual's groupBy needs a Column, so a window finds the latest change."""

    def recipe(spark, DeltaTable, path):
        changes = view(spark, "changes", CHANGES).selectExpr("key", "struct(time, newValue, deleted) as change")
        latest = changes.selectExpr("key", "max(change) OVER (PARTITION BY key) AS latest").distinct()
        values = {"key": "s.key", "value": "s.newValue"}
        (
            DeltaTable.forPath(spark, path)
            .alias("t")
            .merge(latest.select("key", "latest.*").alias("s"), "s.key = t.key")
            .whenMatchedDelete(condition="s.deleted = true")
            .whenMatchedUpdate(set=values)
            .whenNotMatchedInsert(condition="s.deleted = false", values=values)
            .execute()
        )

    compare(recipe, CARGO)


# ---- The methods of a DataFrame that such recipes are made of

CHAINS = [
    lambda a, b: a.join(b, ["K"], "full").selectExpr("b.*", "a.k AS own", "k + 1 AS next"),
    lambda a, b: a.join(b, "k", "right_outer").where("a.x <> 'q'").join(b.alias("c"), "k", "left").select("a.x", "c.*"),
    lambda a, b: a.join(b, "k", "leftanti").withColumnRenamed("X", "y").unionByName(b).drop("absent", "K"),
    lambda a, b: a.orderBy("k", "x", ascending=[False, True]).limit(2).unionByName(b, allowMissingColumns=True),
    lambda a, b: a.select("k").union(b.select("b.k")).dropDuplicates(["k"]).filter("a.k > 1"),
]


@pytest.mark.parametrize("chain", CHAINS)
def test_a_chain_of_methods_gives_the_same_rows(spark, tmp_path, chain):
    outcomes = []
    for session in (spark, shoal.connect(tmp_path)):
        a = view(session, "a", "('p', 1), ('q', 2), ('r', 2), ('s', NULL) v(x, k)")
        b = view(session, "b", "('y', 2), ('z', 3), ('n', NULL) v(y, k)")
        outcomes.append(sorted(map(repr, chain(a, b).collect())))
    assert outcomes[1] == outcomes[0] != []
