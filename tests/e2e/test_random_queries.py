"""Seeded random joins, set operations and subqueries, over NULLs and duplicates, give DuckDB's rows."""

import random
import resource
from collections import Counter

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from harness import read_deltalake

SMALL = {"shoal.memory.limit": "16m"}
NO_FILES = {resource.RLIMIT_FSIZE: 1000}
KINDS = ["INNER", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"]
KEYS = ["{l}.a = {r}.a", "{r}.s = {l}.s", "{l}.a = {r}.b", "{l}.b <=> {r}.b", "{l}.a + 1 = {r}.a"]
TESTS = ["{l}.id < {r}.id", "{l}.b <> {r}.a", "({l}.a = {r}.b OR {l}.s = {r}.s)", "{l}.b > 1", "{r}.a < 4", "1 = 0"]
FILTERS = ["{t}.a IS NULL", "{t}.b > 1", "{t}.s <> '2'", "coalesce({t}.a, 0) < 3", "{t}.id % 3 = 0", "{t}.b IN (1, 2)"]


def random_rows(seed, count, distinct):
    rng = np.random.default_rng(seed)
    a, b, s = (pa.array(rng.integers(0, distinct, count), mask=rng.random(count) < 0.15) for _ in range(3))
    return pa.table({"id": np.arange(count), "a": a, "b": b.cast(pa.int32()), "s": s.cast(pa.string())})


class Engines:
    """The same tables in both engines."""

    def __init__(self, shoal, tables):
        self.shoal, self.duck, self.views = shoal, duckdb.connect(config={"threads": 1}), ""
        for name, rows in tables.items():
            pq.write_table(rows, shoal.folder / f"{name}.parquet", row_group_size=len(rows) // 3 + 1)
            self.views += f"CREATE TEMP VIEW {name} AS SELECT * FROM parquet.`{name}.parquet`;\n"
            self.duck.register("given", rows).execute(f"CREATE TABLE {name} AS FROM given")

    def expected(self, statement):
        return self.duck.execute(statement.replace("<=>", "IS NOT DISTINCT FROM")).fetchall()

    def check(self, queries, **options):
        script = "".join(f"SELECT {i} AS query, * FROM ({query});\n" for i, query in enumerate(queries))
        actual = [Counter() for _ in queries]
        for row in self.shoal.sql(self.views + script, **options).rows:
            actual[row.pop("query")][tuple(row.values())] += 1
        for query, rows in zip(queries, actual):
            assert rows == Counter(self.expected(query)), query
        return sum(map(bool, actual))


def small_tables(shoal, seed):
    sizes = random.Random(seed).sample([0, 3, 12, 25, 40, 90], 3)
    return Engines(shoal, {name: random_rows([seed, size], size, 6) for name, size in zip("tuv", sizes)})


def pick(rng, choices, least, most, **names):
    return [term.format(**names) for term in rng.sample(choices, rng.randint(least, most))]


def where(terms):
    return f" WHERE {' AND '.join(terms)}" if terms else ""


def random_join(rng):
    source, visible, filters = f"{rng.choice('tuv')} x", ["x"], []
    for alias in "yz"[: rng.randint(1, 2)]:
        names = {"l": rng.choice(visible), "r": alias}
        terms = pick(rng, KEYS, 0, 2, **names)
        if rng.random() < 0.3:
            either = [" AND ".join([key, *pick(rng, TESTS, 0, 1, **names)]) for key in pick(rng, KEYS, 2, 3, **names)]
            terms[1:] = [f"({' OR '.join(either)})"]
        terms += pick(rng, TESTS, not terms, 2, **names)
        rng.shuffle(terms)
        kind = rng.choice([*KINDS, "CROSS"])
        source += f" {kind} JOIN {rng.choice('tuv')} {alias}"
        if kind == "CROSS":
            filters += terms
        else:
            source += f" ON {' AND '.join(terms)}"
        visible += [alias] * (kind not in ("SEMI", "ANTI"))
    filters += [term for alias in visible for term in pick(rng, FILTERS, 0, rng.randint(0, 1), t=alias)]
    columns = [f"{alias}.{name} AS {alias}{name}" for alias in visible for name in ("id", "a", "s")]
    return f"SELECT {', '.join(rng.sample(columns, rng.randint(0, 3))) or 'count(*)'} FROM {source}{where(filters)}"


def random_sets(rng, depth=3):
    if not depth or rng.random() < 0.2:
        filters = where(pick(rng, FILTERS, 0, 1, t="x"))
        return f"SELECT {rng.choice('ab')} % 3 AS c, s FROM {rng.choice('tuv')} x{filters}"
    parts = [rng.choice(["{}", "({})"]).format(random_sets(rng, depth - 1)) for _ in range(2)]
    return f" {rng.choice(['UNION', 'INTERSECT', 'EXCEPT'])} {rng.choice(['', 'ALL', 'DISTINCT'])} ".join(parts)


def random_subquery(rng):
    """A condition on the table x."""

    def source(tests=0):
        terms = pick(rng, KEYS, 1, 2, l="x", r="y") + pick(rng, TESTS, 0, tests, l="x", r="y")
        return f"FROM {rng.choice('uv')} y{where(terms + pick(rng, FILTERS, 0, 1, t='y'))}"

    aggregate = rng.choice(["count(*)", "count(y.b) + 1", "max(y.a)", "coalesce(sum(b), 2)", "count(DISTINCT s)"])
    negation = rng.choice(["", "NOT"])
    return rng.choice(
        [
            f"{negation} EXISTS (SELECT * {source(2)})",
            f"{negation} EXISTS (SELECT b {source()} GROUP BY 1 HAVING count(*) > 1)",
            f"{negation} EXISTS (SELECT max(a) {source()} HAVING count(*) < 2)",
            f"x.b {negation} IN (SELECT y.a {source(1)})",
            f"x.a {negation} IN (SELECT {aggregate} {source()})",
            f"x.a {negation} IN (SELECT {aggregate} {source()} GROUP BY y.s)",
            f"x.a <= (SELECT {aggregate} {source()})",
            f"(SELECT {aggregate} {source()} HAVING count(*) <> 1) IS NULL",
            f"(SELECT y.b {source(1)} AND y.id = x.a) > 2",
            f"EXISTS (SELECT 1 {source()} AND y.a {negation} IN (SELECT z.a FROM t z WHERE z.b = y.b))",
        ]
    )


def random_condition(rng):
    terms = [random_subquery(rng) for _ in range(rng.randint(1, 2))] + pick(rng, FILTERS, 0, 1, t="x")
    rng.shuffle(terms)
    return rng.choice([" AND ", " AND ", " OR "]).join(terms)


def random_correlated(rng):
    return rng.choice(
        [
            f"SELECT * FROM t x WHERE {random_condition(rng)}",
            f"SELECT id, {random_condition(rng)} AS c FROM t x",
            f"SELECT s, count(CASE WHEN {random_subquery(rng)} THEN 1 END) AS n FROM t x GROUP BY s",
            f"SELECT id, {random_subquery(rng)} AS c FROM t x GROUP BY id, a, b, s HAVING {random_subquery(rng)}",
        ]
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [random_join, random_sets, random_correlated])
def test_random_queries_agree_with_duckdb(shoal, make, seed):
    rng = random.Random(seed)
    engines = small_tables(shoal, seed)
    with_rows = engines.check([make(rng) for _ in range(50)])
    assert with_rows > 5 or not engines.expected("FROM t")


@pytest.mark.parametrize(("seed", "vectors"), [(0, "true"), (1, "false"), (2, "true")])
def test_random_updates_and_deletes_agree_with_duckdb(shoal, seed, vectors):
    rng = random.Random(seed)
    engines = Engines(shoal, {name: random_rows([seed, size], size, 6) for name, size in zip("tuv", (60, 20, 300))})
    script = f"CREATE TABLE w PARTITIONED BY (s) TBLPROPERTIES (delta.enableDeletionVectors = {vectors}) AS TABLE t;"
    engines.expected("CREATE TABLE w AS FROM t")
    counts = []
    for _ in range(6):
        value = f"CASE WHEN {random_subquery(rng)} THEN b ELSE (SELECT count(*) FROM u WHERE u.a = x.b) % 6 END"
        for statement in (
            f"UPDATE w x SET a = {value}, b = a" + rng.choice(["", f" WHERE {random_condition(rng)}"]),
            f"DELETE FROM w x WHERE id % 5 = {rng.randrange(5)} AND ({random_condition(rng)})",
        ):
            script += f"{statement};\n"
            counts.append(engines.expected(statement)[0][0])
    assert [row["num_affected_rows"] for row in shoal.sql(engines.views + script).rows] == counts
    actual = read_deltalake(shoal.path("w")).select(["id", "a", "b", "s"]).to_pylist()
    assert Counter(tuple(row.values()) for row in actual) == Counter(engines.expected("FROM w"))


@pytest.fixture
def large(shoal):
    """Neither table fits in the small memory limit. A third of the rows of each have one `b`."""
    tables = {name: random_rows(size, size, 150_000) for name, size in (("t", 150_000), ("u", 220_000))}
    for name, rows in tables.items():
        b = pa.array(np.where(np.arange(len(rows)) % 3, rows["b"].fill_null(0), 7), pa.int32())
        tables[name] = rows.set_column(2, "b", b).set_column(3, "s", pc.utf8_lpad(rows["s"], 60, "x"))
    return Engines(shoal, tables)


def summary(query):
    """The query has the columns p and q."""
    return f"SELECT count(*), count(p), count(q), sum(p), sum(coalesce(p, 1) * coalesce(q, 2) % 1009) FROM ({query})"


LARGE = [
    *(
        f"SELECT x.id AS p, {'x.a' if kind in ('SEMI', 'ANTI') else 'y.id'} AS q FROM {x} x {kind} JOIN {y} y ON {on}"
        for kind in KINDS
        for x, y, on in [("t", "u", "x.s = y.s"), ("u", "t", "x.s = y.s AND x.id < y.id AND x.a > 9000")]
    ),
    "SELECT x.id AS p, y.id + length(y.s) AS q FROM t x FULL JOIN u y ON x.b = y.id",
    "SELECT id AS p, length(s) AS q FROM t x WHERE EXISTS (SELECT 1 FROM u y WHERE y.b = x.b)",
    "SELECT id AS p, a AS q FROM t x WHERE NOT EXISTS (SELECT 1 FROM u y WHERE y.s = x.s AND y.id > x.id)",
    "SELECT id + length(s) AS p, (SELECT length(y.s) FROM u y WHERE y.id = x.a) AS q FROM t x",
    "SELECT id AS p, (SELECT count(*) FROM u y WHERE y.s = x.s) AS q FROM t x",
    "SELECT id AS p, CAST(a % 2 NOT IN (SELECT y.a % 2 FROM u y WHERE y.s = x.s) AS int) AS q FROM t x",
    "SELECT id AS p, CAST(s IN (SELECT s FROM u WHERE s IS NOT NULL) AS int) AS q FROM t",
    "SELECT id AS p, a AS q FROM t WHERE s IN (SELECT s FROM u)",
    *(
        f"SELECT CAST(replace(s, 'x', '') AS bigint) AS p, 1 AS q FROM (SELECT s FROM u {operation} SELECT s FROM t)"
        for operation in ("INTERSECT", "EXCEPT ALL")
    ),
]


@pytest.mark.parametrize("settings", [{}, SMALL])
def test_the_alternatives_of_an_or_are_hashed(shoal, large, settings):
    """There are thirty billion pairs, so DuckDB is given each alternative by itself."""
    large.expected("""CREATE TABLE pairs AS SELECT x.id AS p, y.id AS q FROM t x JOIN u y ON x.s = y.s
        UNION SELECT x.id, y.id FROM t x JOIN u y ON x.id = y.a AND x.b < y.b""")
    on = "(x.s = y.s OR x.id = y.a AND x.b < y.b)"
    for ours, theirs in [
        (
            f"SELECT x.id AS p, y.id AS q FROM t x FULL JOIN u y ON {on}",
            "SELECT x.id AS p, y.id AS q FROM t x LEFT JOIN pairs ON x.id = p FULL JOIN u y ON y.id = q",
        ),
        (
            f"SELECT id AS p, a AS q FROM t x WHERE NOT EXISTS (SELECT 1 FROM u y WHERE {on})",
            "SELECT id AS p, a AS q FROM t ANTI JOIN pairs ON id = pairs.p",
        ),
    ]:
        row = shoal.row(large.views + summary(ours), conf=settings)
        assert [tuple(row.values())] == large.expected(summary(theirs))


@pytest.mark.parametrize("first", range(4))
def test_queries_that_spill_agree_with_duckdb(shoal, large, first):
    queries = [summary(query) for query in LARGE[first::4]]
    for query in queries:
        shoal.fails(large.views + query, "spilling", conf=SMALL, limits=NO_FILES)
    large.check(queries, conf=SMALL)
    large.check(queries[::2])


@pytest.mark.parametrize("settings", [{}, SMALL])
def test_the_greatest_struct_of_each_key_agrees_with_duckdb(shoal, large, settings):
    """Each key is in many batches, and its rows hold NULLs, strings and lists."""
    ours = "SELECT max(struct(b % 5 AS r, id, s, array(a, id) AS l)) AS m FROM u GROUP BY id % 30011"
    theirs = "SELECT max({'r': b % 5, 'id': id, 's': s, 'l': [a, id]}) AS m FROM u GROUP BY id % 30011"
    totals = "SELECT sum(m.id), count(m.s), count(DISTINCT m.s), sum(m.l[{}]) FROM ({})"
    row = shoal.row(large.views + totals.format(0, ours), conf=settings)
    assert [tuple(row.values())] == large.expected(totals.format(1, theirs))
