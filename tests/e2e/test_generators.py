"""explode and its kin, and the functions that take JSON apart. tests/spark compares their finer points with Spark."""

import json
import random

import duckdb
import pyarrow as pa
import pytest

from harness import assert_same_rows, delta, write_fragments

ITEM = pa.struct([("sku", pa.string()), ("count", pa.int64())])
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "tags": pa.list_(pa.string()),
        "items": pa.list_(ITEM),
        "sizes": pa.map_(pa.string(), pa.int64()),
    }
)


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    rng = random.Random(0)

    def maybe(value):
        return None if rng.random() < 0.15 else value

    def some(make):
        return maybe([make(i) for i in range(rng.choice([0, 1, 2, 5]))])

    rows = [
        {
            "id": number,
            "tags": some(lambda _: maybe(rng.choice(["a", 'q"\\', "é\n", ""]))),
            "items": some(lambda i: maybe({"sku": maybe(f"s{i}"), "count": maybe(rng.randrange(9))})),
            "sizes": some(lambda i: (f"k{i}", maybe(rng.randrange(9)))),
        }
        for number in range(400)
    ]
    table = pa.Table.from_pylist(rows, SCHEMA)
    return table, write_fragments(tmp_path_factory.mktemp("orders") / "t", table, 3)


OR_NULL = "if(len({0}) > 0, {0}, [NULL])"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("SELECT id, explode(tags) FROM t", "SELECT id, unnest(tags) AS col FROM t"),
        ("SELECT id, explode_outer(tags) AS g FROM t", f"SELECT id, unnest({OR_NULL.format('tags')}) AS g FROM t"),
        (
            "SELECT posexplode(tags) AS (p, g), items FROM t",
            "SELECT generate_subscripts(tags, 1) - 1 AS p, unnest(tags) AS g, items FROM t",
        ),
        ("SELECT id, explode(sizes) FROM t", "SELECT id, unnest(map_entries(sizes), recursive := true) FROM t"),
        ("SELECT id, inline(items) FROM t", "SELECT id, unnest(items, recursive := true) FROM t"),
        (
            "SELECT id, i.* FROM t LATERAL VIEW OUTER inline(items) i",
            f"SELECT id, unnest({OR_NULL.format('items')}, recursive := true) FROM t",
        ),
        (
            """SELECT id, g, v.i.sku FROM t LATERAL VIEW explode(tags) AS g LATERAL VIEW explode(t.items) v AS i
                WHERE id < 300 AND g = 'a'""",
            "SELECT id, g, i.sku FROM t, unnest(tags) u(g), unnest(items) v(i) WHERE id < 300 AND g = 'a'",
        ),
        (
            "SELECT g, count(*) AS n FROM t, LATERAL explode(tags) AS u(g) GROUP BY g",
            "SELECT g, count(*) AS n FROM t, unnest(tags) u(g) GROUP BY g",
        ),
        (
            "SELECT id % 3 AS r, explode(collect_list(id)) AS e FROM t GROUP BY r ORDER BY e DESC LIMIT 5",
            "SELECT id % 3 AS r, id AS e FROM t ORDER BY e DESC LIMIT 5",
        ),
        ("SELECT * FROM explode(array(3, 4)) AS u(n) WHERE n > 3", "SELECT 4 AS n"),
    ],
)
def test_generators_give_the_rows_of_duckdbs_unnest(shoal, orders, ours, theirs):
    rows, path = orders
    result = shoal.arrow(f"CREATE TEMP VIEW t AS SELECT * FROM {delta(path)}; {ours}")
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("t", rows)
        assert_same_rows(result, pa.table(connection.sql(theirs)))
    assert len(result)


def test_a_long_array_beside_a_large_value_stays_within_memory(shoal):
    """Repeated for every element at once, the array would take over 2 GB."""
    query = """SELECT count(*) AS n, sum(p) AS positions, min(size(a)) AS least
        FROM (SELECT split(repeat('x,', 11999 + int(id)), ',') AS a FROM range(1)) LATERAL VIEW posexplode(a) AS p, e"""
    result = shoal.row(query, conf={"shoal.memory.limit": "16m"})
    assert result == {"n": 12000, "positions": sum(range(12000)), "least": 12000}


def test_from_json_reads_back_what_python_wrote(shoal, orders, tmp_path):
    rows, _ = orders
    objects = [
        row | {"sizes": row["sizes"] if row["sizes"] is None else dict(row["sizes"])} for row in rows.to_pylist()
    ]
    texts = [json.dumps(row, indent=row["id"] % 2 or None, sort_keys=row["id"] % 3 == 0) for row in objects]
    source = delta(write_fragments(tmp_path / "texts", pa.table({"text": texts}), 2))
    schema = "id BIGINT, tags ARRAY<STRING>, items ARRAY<STRUCT<sku: STRING, count: BIGINT>>, sizes MAP<STRING, BIGINT>"
    parsed = f"SELECT j.* FROM (SELECT from_json(text, '{schema}', map('mode', 'FAILFAST')) AS j FROM {source})"
    assert_same_rows(shoal.arrow(parsed), rows)
    picked = shoal.rows(f"SELECT get_json_object(text, '$.tags[1]') AS tag FROM {source} ORDER BY text")
    expected = [(row["tags"] or [])[1:2] for _, row in sorted(zip(texts, objects, strict=True))]
    assert [row["tag"] for row in picked] == [
        None if not tag else "null" if tag == [None] else tag[0] for tag in expected
    ]


def test_json_that_is_cut_short_or_too_deep_is_malformed(shoal):
    text = '{"a": [1.5e3, {"b": "x\\\\u00e9"}], "c": true}'
    whole = f"(SELECT left('{text}', int(id)) AS text FROM range(60))"
    read = (
        f"SELECT DISTINCT text FROM {whole} WHERE from_json(text, 'c BOOLEAN').c OR get_json_object(text, '$.a') > ''"
    )
    assert shoal.value(read) == text.replace("\\\\", "\\")
    assert shoal.value("SELECT get_json_object(repeat('[', 100000) || repeat(']', 100000), '$')") is None


def test_a_star_in_a_struct_stands_for_a_tables_columns_or_a_structs_fields(shoal):
    row = shoal.row("""SELECT struct(*) AS every, struct(t.*) AS own, struct(0 AS z, s.*) AS fields
        FROM (SELECT 1 AS a, named_struct('b', 2) AS s) t""")
    assert row == {"every": {"a": 1, "s": {"b": 2}}, "own": {"a": 1, "s": {"b": 2}}, "fields": {"z": 0, "b": 2}}


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT explode(array(1)) + 1", "UNSUPPORTED_GENERATOR"),
        ("SELECT 1 WHERE explode(array(true))", "UNSUPPORTED_GENERATOR"),
        ("SELECT explode('a,b')", "an array or a map"),
        ("SELECT inline(array(1))", "an array of structs"),
        ("SELECT explode(map(1, 2)) AS e", "gives 2 columns"),
        ("SELECT upper('a') AS (b, c)", "gives one column"),
        ("SELECT * FROM range(1) LATERAL VIEW json_tuple('{}', 'a') j AS a", "json_tuple is not supported"),
        ("SELECT * FROM range(1) LATERAL VIEW explode(array(1)) e JOIN range(1)", "after all the joins"),
        ("SELECT from_json('{\"a\": \"x\"}', 'a INT', map('mode', 'FAILFAST'))", "MALFORMED_RECORD_IN_PARSING"),
        ("SELECT from_json('{}', 'a INT', map('allowComments', 'true'))", "allowComments is not supported"),
        ("SELECT from_json('{}', 'a WORD')", "expected a type"),
        ("SELECT from_json('{}', string(id)) FROM range(1)", "the schema"),
    ],
)
def test_a_wrong_call_names_its_fault(shoal, query, words):
    shoal.fails(query, words)


def test_a_generator_can_be_the_source_of_a_merge(shoal):
    shoal.sql("""CREATE TABLE t AS SELECT 1 AS k;
        MERGE INTO t USING explode(array(1, 2)) e(k) ON t.k = e.k WHEN NOT MATCHED THEN INSERT *""")
    assert shoal.rows("SELECT k FROM t ORDER BY k") == [{"k": 1}, {"k": 2}]
