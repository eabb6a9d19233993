"""Joins, set operations and correlated subqueries give Spark's columns, types and rows."""

import csv

import pytest

VIEWS = [
    "CREATE OR REPLACE TEMP VIEW t AS SELECT * FROM VALUES ('p', 1), ('q', 2), ('q', 2), ('r', NULL) v(x, k)",
    "CREATE OR REPLACE TEMP VIEW u AS SELECT * FROM VALUES ('y', 2L), ('z', 3L), ('n', NULL) v(y, k)",
]
QUERIES = [
    *(f"SELECT * FROM t {kind} JOIN u USING (k)" for kind in ("INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI")),
    *(f"SELECT u.*, t.* FROM t {kind} JOIN u USING (k)" for kind in ("INNER", "RIGHT", "FULL")),
    "SELECT * FROM t NATURAL FULL JOIN u JOIN t w USING (k)",
    "SELECT * FROM t JOIN u ON t.k <=> u.k",
    "SELECT * FROM t a, t b RIGHT JOIN u ON b.k = u.k",
    "SELECT * FROM t JOIN VALUES ('02'), ('3') v(s) ON k = s",
    "SELECT * FROM t JOIN VALUES (2.0), (1.5) v(d) ON k = d",
    """SELECT string(p) AS p, string(q) AS q FROM VALUES (double('nan')), (0.0d) a(p)
        JOIN VALUES (float('nan')), (float('-0')) b(q) ON p = q""",
    "SELECT k FROM t EXCEPT ALL SELECT k FROM u",
    "SELECT k FROM t MINUS SELECT 1.0",
    "SELECT k FROM t UNION ALL SELECT k FROM u INTERSECT ALL SELECT k FROM t EXCEPT DISTINCT SELECT 1",
    "SELECT k FROM t INTERSECT SELECT '2'",
    "SELECT k, (SELECT count(*) + 1 FROM u WHERE u.k = t.k) AS n FROM t",
    "SELECT k, (SELECT count(*) FROM u WHERE u.k = t.k GROUP BY u.k) AS n FROM t",
    "SELECT * FROM t WHERE k NOT IN (SELECT k FROM u WHERE y > x)",
    "SELECT * FROM t WHERE (k, 'y') NOT IN (SELECT int(k), y FROM u WHERE length(y) = length(x) AND k > 0)",
    "SELECT * FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE u.k = t.k) OR x = 'p'",
]


@pytest.mark.parametrize("query", QUERIES)
def test_a_query_gives_what_spark_gives(shoal, spark, query):
    for view in VIEWS:
        spark.sql(view)
    expected, views = spark.sql(query), ";".join(VIEWS)
    columns = [(row["col_name"], row["data_type"]) for row in shoal.rows(f"{views}; DESCRIBE QUERY {query}")]
    assert columns == expected.dtypes
    _, *rows = csv.reader(shoal.run("sql", "--format", "csv", f"{views}; {query}").stdout.splitlines())
    wanted = [["" if value is None else str(value) for value in row] for row in expected.collect()]
    assert sorted(row or [""] for row in rows) == sorted(wanted)
