"""Queries give what DuckDB gives, in memory and spilled. tests/spark checks the expressions one by one."""

import re
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from harness import assert_same_rows, delta, write_fragments

ROOT = Path(__file__).parents[2]
QUERIES = [
    "SELECT k, count(*) AS n, count(s) AS m, min(s) AS low, max(x) AS high FROM t GROUP BY k",
    "SELECT k % 3 AS r, CAST(sum(id) AS BIGINT) AS total FROM t WHERE k > 2 GROUP BY 1 HAVING count(*) > 9",
    "SELECT count(DISTINCT s) AS a, count(DISTINCT k) AS b, count(*) FILTER (WHERE x < 0) AS c FROM t",
    "SELECT count(*) AS n, max(s) AS high FROM t WHERE id < 0",
    "SELECT s, count(*) AS n FROM t GROUP BY ALL",
    "SELECT DISTINCT k, s IS NULL AS missing FROM t",
    "SELECT id, s FROM t ORDER BY s DESC NULLS FIRST, k NULLS LAST, id",
    "SELECT id FROM t ORDER BY x, id LIMIT 7 OFFSET 3",
    "SELECT id FROM t WHERE k IN (SELECT k FROM t WHERE id < 3) AND s LIKE '%1_'",
    "SELECT id FROM t WHERE k NOT IN (SELECT k FROM t WHERE id < 300)",
    "SELECT k FROM t WHERE id < 9 UNION ALL SELECT id FROM t WHERE id > (SELECT max(id) - 2 FROM t)",
    "WITH u AS (SELECT k, count(*) AS n FROM t GROUP BY k) SELECT max(n) AS most FROM (SELECT n FROM u) AS v",
    "SELECT CASE WHEN k > 5 THEN upper(s) WHEN x > 0 THEN substring(s, 3, 4) END AS c, coalesce(k, -id) AS d FROM t",
    "SELECT md5(s) AS h, length(s || 'é') AS n, regexp_extract(s, '(1+)2', 1) AS e FROM t WHERE id % 50 = 0",
]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    rng, count = np.random.default_rng(0), 150_000
    columns = {
        "id": np.arange(count),
        "k": pa.array(rng.integers(0, 12, count), mask=rng.random(count) < 0.1),
        "s": pa.array(np.char.mod("name %060d", rng.integers(0, count, count)), mask=rng.random(count) < 0.1),
        "x": rng.normal(size=count),
    }
    return pa.table(columns), write_fragments(tmp_path_factory.mktemp("queries") / "t", pa.table(columns), 5)


@pytest.mark.parametrize("limit", ["1g", "16m"])
@pytest.mark.parametrize("query", QUERIES)
def test_a_query_gives_duckdbs_rows(shoal, source, query, limit):
    rows, table = source
    result = shoal.arrow(
        f"CREATE TEMP VIEW t AS SELECT * FROM {delta(table)}; {query}", conf={"shoal.memory.limit": limit}
    )
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("t", rows)
        assert_same_rows(result, pa.table(connection.sql(query)), ordered="ORDER BY" in query)


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("SELECT id FROM range(1) GROUP BY ROLLUP (id)", "DuckDB"),
        ("SELECT id, count(*) FROM range(1)", "MISSING_AGGREGATION"),
        ("SELECT idd FROM range(1)", "did you mean `id`"),
        ("SELECT lenght('a')", "did you mean length"),
        ("SELECT 2147483647 + int(id) FROM range(2)", "ARITHMETIC_OVERFLOW"),
        ("SELECT int('x' || id) FROM range(1)", "CAST_INVALID_INPUT"),
        ("SELECT repeat('ab', 2000000000)", "1 GiB"),
        ("SELECT " + "(" * 5000 + "1" + ")" * 5000, "levels deep"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_query_names_its_fault(shoal, query, word):
    shoal.fails(query, word)


def test_random_values_depend_on_the_seed_and_not_on_the_threads(shoal):
    query = """SELECT min(r) AS low, max(r) AS high, count(DISTINCT r) AS n FROM (SELECT rand(7) AS r
        FROM range(0, 200000, 1, 5))"""
    one, four = (shoal.row(query, conf={"shoal.threads": threads}) for threads in (1, 4))
    assert one == four
    assert (0 <= one["low"] < 0.001, 0.999 < one["high"] < 1, one["n"]) == (True, True, 200_000)


def test_an_interval_is_scaled_exactly_unless_the_factor_is_real(shoal):
    """In doubles, 45 * 0.7 and 33 / 4.4 fall just short of a half."""
    cases = {"45 * 0.7": 32, "45 * -0.7": -32, "45 * 0.7D": 31, "33 / 4.4": 8, "33 / 4.4D": 7, "5 / -2": -3, "7 / 3": 2}
    cases |= {"1 * 9007199254740993": 2**53 + 1, "5 * '0.3'": 2, "5 * NULL": None, "5 * int(NULL)": None}

    def micros(case):
        return f"unix_micros(timestamp_micros(0) + INTERVAL {case.replace(' ', ' MICROSECONDS ', 1)})"

    columns = ", ".join(f"{micros(case)} AS `{case}`" for case in cases)
    assert shoal.arrow(f"SELECT {columns}").to_pylist() == [cases]
    for zero in ("0", "0.0", "0D"):
        shoal.fails(f"SELECT {micros(f'5 / {zero}')}", "INTERVAL_DIVIDED_BY_ZERO")
    for case in ("5 * 9223372036854775807", "5 * 1e19D", f"5 * {'9' * 38}", f"5 / 0.{'0' * 37}1"):
        shoal.fails(f"SELECT {micros(case)}", "OVERFLOW")


def test_the_manual_lists_every_function():
    tables = "".join(path.read_text() for path in (ROOT / "src" / "expr" / "functions").glob("*.c"))
    names = {name for entry in re.findall(r'^    \{"([^"]+)", "[^"]*>', tables, re.MULTILINE) for name in entry.split()}
    documented = set(re.findall(r"\w+", (ROOT / "docs" / "expressions.md").read_text().lower()))
    assert len(names) > 200
    assert {name for name in names if name.isidentifier()} <= documented
