"""Windows, generators and the functions on JSON give Spark's types and rows, or fail where Spark does."""

import pytest
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

ROWS = """(SELECT int(id) AS id, nullif(id % 3, 1) AS k, int(nullif(id * 7 % 10, 4)) AS n,
    element_at(array(0.1D, 0.7D, NULL, 1e16D, -0.0D, 0.3D, double('NaN')), int(id % 7) + 1) AS x,
    CAST(nullif(id % 7, 2) / 4 AS DECIMAL(5, 2)) AS d, nullif('s' || id % 5, 's2') AS s, float(id % 4) AS f,
    date_add(DATE '2024-01-28', int(nullif(id * 5 % 40, 10))) AS day, timestamp_seconds(id % 9 * 1000) AS at,
    if(id % 5 = 0, NULL, slice(array(id, NULL, -id), 1, int(id % 4))) AS a,
    if(id % 4 = 0, NULL, map('p', id, 'q', NULL)) AS m,
    if(id % 6 = 0, NULL, slice(array(named_struct('u', id, 'v', 'x'), NULL), 1, int(id % 3))) AS r FROM range(24)) t"""
BY_ID = "PARTITION BY k ORDER BY id"
MOVING = f"{BY_ID} ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING"
FOLDS = ["count(*)", "count(s)", "sum(n)", "sum(x)", "sum(d)", "sum(f)", "avg(n)", "avg(d)", "avg(x)", "min(s)"]
FOLDS += ["max(x)", "max(a)", "first(s)", "last(s, true)", "first(s) IGNORE NULLS", "last_value(n) RESPECT NULLS"]
FOLDS += ["max_by(s, id)", "count_if(n > 3)", "collect_list(s)", "nth_value(s, 2)", "nth_value(s, 2) IGNORE NULLS"]
FOLDS += ["round(stddev(n), 9)", "max(struct(n, id))", "approx_count_distinct(s)", "any_value(n, true)"]
SHIFTS = ["lag(s)", "lag(n, 2, -1)", "lead(d, 1, 0)", "lead(a, -1)", "lag(s, 0) IGNORE NULLS", "lag(s, 2) IGNORE NULLS"]
SHIFTS += ["lead(s, 1, 'z') IGNORE NULLS", "lead(m)", "lag(n, 1, id)", "row_number()", "ntile(3)"]
RANKS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
RANGES = [
    "n RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING",
    "n DESC RANGE BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING",
    "n NULLS LAST RANGE BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING",
    "n RANGE 1.5 PRECEDING",
    "x DESC NULLS FIRST RANGE BETWEEN 0.5 PRECEDING AND 0.2 FOLLOWING",
    "d RANGE BETWEEN 0.25 PRECEDING AND CURRENT ROW",
    "f RANGE 1 PRECEDING",
    "day RANGE BETWEEN 7 PRECEDING AND 3 FOLLOWING",
    "day DESC RANGE INTERVAL 10 DAYS PRECEDING",
    "day RANGE INTERVAL 1 MONTH PRECEDING",
    "at RANGE BETWEEN INTERVAL 1 HOUR PRECEDING AND CURRENT ROW",
    "s, n RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING",
]


def over(calls, window):
    return [
        f"round({call[6:-4]} OVER ({window}), 9)" if "round" in call else f"{call} OVER ({window})" for call in calls
    ]


def select(columns, rest=f"FROM {ROWS}"):
    return f"SELECT {', '.join(f'{column} AS c{i}' for i, column in enumerate(columns))} {rest}"


QUERIES = [
    select(["id", *over(FOLDS, BY_ID), *over(FOLDS, MOVING)]),
    select(["id", *over(FOLDS, f"{BY_ID} ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING")]),
    select(["id", *over(SHIFTS, BY_ID), *over(RANKS, "ORDER BY x DESC"), *over(RANKS, "PARTITION BY s ORDER BY a")]),
    select(["id", *(f"sum(id) OVER (ORDER BY {frame})" for frame in RANGES)]),
    select(["id", "sort_array(collect_set(s) OVER (PARTITION BY x))", "count(*) OVER ()"]),
    select(["k", "sum(count(*)) OVER w"], f"FROM {ROWS} GROUP BY k WINDOW v AS (ORDER BY max(id)), w AS v"),
    f"SELECT id, explode(a), row_number() OVER (ORDER BY id) > 15 AS late FROM {ROWS} WHERE size(a) != 2",
    *(
        f"SELECT id, {name}{outer}({value}) FROM {ROWS}"
        for name, values in [("explode", "am"), ("posexplode", "am"), ("inline", "r")]
        for value in values
        for outer in ("", "_outer")
    ),
    f"SELECT explode(a) AS e, posexplode(m) AS (p, mk, mv) FROM {ROWS}",
    f"SELECT k, explode(sort_array(collect_list(n))) AS e FROM {ROWS} GROUP BY k",
    f"SELECT id, e.*, u, w FROM {ROWS} LATERAL VIEW OUTER posexplode(a) e LATERAL VIEW inline(r) i AS u, w",
    f"SELECT struct(t.*) AS own, struct(*) AS every FROM {ROWS}",
    "SELECT * FROM explode(map(1, 'a'))",
]


def spelled(query, names):
    columns = [f"typeof(`{name}`) || ' ' || coalesce(string(`{name}`), 'NULL') AS `{name}`" for name in names]
    return f"SELECT {', '.join(columns)} FROM ({query})"


def differences(spark, shoal, query):
    names = spark.sql(query).columns
    assert list(shoal.sql(query).rows[0]) == names
    theirs = sorted(tuple(row) for row in spark.sql(spelled(query, names)).collect())
    ours = sorted(tuple(row.values()) for row in shoal.rows(spelled(query, names)))
    assert len(ours) == len(theirs)
    return [
        f"{name} of {their_row[0]}: Spark gives {their}, and Shoal {our}"
        for their_row, our_row in zip(theirs, ours, strict=True)
        for name, their, our in zip(names, their_row, our_row, strict=True)
        if their != our
    ]


@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_a_query_gives_sparks_names_types_and_rows(spark, shoal, query):
    found = differences(spark, shoal, query)
    assert not found, "\n".join(found)


DOCUMENTS = [
    *["", " ", "null", "7", '"a"', "[]", "{}", "nonsense", '{"a": 1', '{"a": 1,}', '{"a": 1} {"a": 2}', '{"A": 1}'],
    *['{"a": 1, "b": tru}', '{"b": [1, , 2], "a": 1}', "{a: 1}", "{'a': 'it\\'s \"x\"', 'b': 2}", '{"a": 1, "a": 2}'],
    *['[{"a": 1}, {"a": "x", "b": 2}]', '[{"a": 1}, null]', "[1, null, 2]", '[1, "x"]', "[[1, 2], [3], [[4]]]"],
    *(
        f'{{"b": 2, "a": {value}}}'
        for value in [
            *["null", "1", "-0", "01", "1.50", "1e2", "300", "3000000000", "123456789012345678901234567890", "true"],
            *[
                "NaN",
                '"-Infinity"',
                '"1"',
                '"1.5"',
                '""',
                '"true"',
                '"\\u00e9\\n\\"\\/"',
                '"\\x"',
                '"aGk="',
                '"\\u001f\\r"',
                '"a\tb"',
            ],
            *['"2024-02-29"', '"2024-02-29T10:00:00.123+01:00"', '"2024-02-29 10:00:00"', '"29/02/2024"'],
            *["[]", "[1]", "[1, null]", '["x", "y"]', '[{"c": 1}, {"c": "x"}, {"d": 3}]', '[{"c": [1, 2]}]'],
            *["{}", '{"c": 1}', '{ "c" : "x\\t", "d": [1.0, 2e0] }', '{"c": null}'],
        ]
    ),
]
TYPES = ["BOOLEAN", "TINYINT", "INT", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL(5, 1)", "STRING", "DATE", "TIMESTAMP"]
TYPES += ["TIMESTAMP_NTZ", "ARRAY<INT>", "ARRAY<STRING>", "STRUCT<c: INT>", "ARRAY<STRUCT<c: INT>>", "MAP<STRING, INT>"]
SCHEMAS = [*(f"a {kind}, b INT" for kind in TYPES), "a INT, _corrupt_record STRING", "STRUCT<a: INT NOT NULL>"]
SCHEMAS += ["ARRAY<INT>", "ARRAY<STRUCT<a: INT, b: INT>>", "MAP<STRING, STRING>", "MAP<STRING, INT>"]
PATHS = ["$", "$.a", "$['a']", "$.a.c", "$.a[0]", "$.a[1]", "$.a[*]", "$.a[*].c", "$.a[*].c[*]", "$[*].a", "$[0][*]"]
PATHS += ["$[*][*]", "$[*][0]", "$.*", "a", "$.a[", "$..a"]


def quoted(text):
    return "'{}'".format(text.replace("\\", "\\\\").replace("'", "\\'"))


def test_json_is_read_as_in_spark(spark, shoal):
    calls = [f"from_json(j, '{schema}')" for schema in SCHEMAS]
    calls += ["from_json(j, 'a DATE', map('dateFormat', 'dd/MM/yyyy'))", "hex(from_json(j, 'a BINARY').a)"]
    calls += [f"get_json_object(j, {quoted(path)})" for path in PATHS]
    documents = ", ".join(f"({quoted(text)})" for text in DOCUMENTS)
    columns = ", ".join(f"{call} AS `{call}`" for call in calls)
    found = differences(spark, shoal, f"SELECT j, {columns} FROM VALUES (NULL), {documents} AS t(j)")
    assert not found, "\n".join(found)


@pytest.mark.parametrize("text", ['{"a": "x"}', '{"a": 1', "[]", '{"a": 1, "b": {"c": 1.5}}'])
def test_failfast_fails_as_in_spark(spark, shoal, text):
    query = f"SELECT from_json('{text}', 'a INT, b STRUCT<c: INT>', map('mode', 'FAILFAST'))"
    with pytest.raises((Py4JJavaError, PySparkException), match="MALFORMED_RECORD_IN_PARSING"):
        spark.sql(query).collect()
    shoal.fails(query, "MALFORMED_RECORD_IN_PARSING")
