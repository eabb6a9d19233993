"""Window functions give what DuckDB gives, in memory and spilled. tests/spark checks their types and Spark's forms."""

import random

import duckdb
import numpy as np
import pyarrow as pa
import pytest

from harness import assert_same_rows, delta, write_fragments

TIGHT = {"shoal.memory.limit": "16m"}


def random_rows(count):
    """`id` is unique. Doubles are whole or special, so their sums don't depend on the order of adding."""
    rng = np.random.default_rng(count)

    def with_nulls(values, share=0.15):
        return pa.array(values, mask=rng.random(count) < share)

    special = rng.choice([np.nan, np.inf, -np.inf], count)
    return pa.table(
        {
            "id": rng.permutation(count),
            "few": with_nulls(rng.integers(0, 3, count).astype(np.int32)),
            "many": with_nulls(np.char.mod("key %d", rng.integers(0, count // 6, count)), 0.02),
            "n": with_nulls(rng.integers(-count // 8, count // 8, count)),
            "x": with_nulls(np.where(rng.random(count) < 0.01, special, rng.integers(-50, 50, count))),
            "s": with_nulls(np.char.mod("text %020d", rng.integers(0, count, count)), 0.6),
            "price": with_nulls(rng.integers(-999, 999, count).astype(np.int32)).cast(pa.decimal128(30, 2)),
            "day": with_nulls(rng.integers(0, 400, count).astype(np.int32)).cast(pa.date32()),
        }
    )


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    made = {"small": random_rows(600), "large": random_rows(80_000)}
    return {name: (rows, write_fragments(tmp_path_factory.mktemp(name) / "t", rows, 4)) for name, rows in made.items()}


def on_table(path, query):
    return f"CREATE TEMP VIEW t AS SELECT * FROM {delta(path)}; {query}"


def assert_agrees(shoal, table, query, conf=None, ordered=False):
    rows, path = table
    ours = shoal.arrow(on_table(path, query), conf=conf)
    with duckdb.connect(config={"threads": 1, "default_null_order": "nulls_first_on_asc_last_on_desc"}) as connection:
        connection.register("arrow_rows", rows)
        connection.sql("CREATE TABLE t AS FROM arrow_rows")
        theirs = pa.table(connection.sql(query))
    assert len(ours) == len(theirs) > 0, query
    if ordered:
        assert_same_rows(ours, theirs.cast(ours.schema), ordered=True, who=query)
        return
    key = [(ours.column_names[0], "ascending")]
    for name, mine, other in zip(ours.column_names, ours.sort_by(key), theirs.sort_by(key), strict=True):
        other = other.cast(mine.type)
        if pa.types.is_floating(mine.type):
            assert mine.is_null().equals(other.is_null()), f"{name} of {query}"
            np.testing.assert_allclose(mine, other, rtol=1e-9, atol=1e-6, err_msg=f"{name} of {query}")
        else:
            assert mine.equals(other), f"{name} of {query}"


def random_frame(rng, unit, longest):
    low, high = sorted(rng.choice([-1, 1]) * rng.choice([0, 1, 2, 7, 40, longest]) for _ in range(2))

    def spell(offset):
        return f"{abs(offset)} {'PRECEDING' if offset < 0 else 'FOLLOWING'}" if offset else "CURRENT ROW"

    start = "UNBOUNDED PRECEDING" if rng.random() < 0.25 else spell(low)
    return f"{unit} BETWEEN {start} AND {'UNBOUNDED FOLLOWING' if rng.random() < 0.25 else spell(high)}"


ON_PEERS = ["rank()", "dense_rank()", "percent_rank()", "cume_dist()"]
ON_POSITIONS = ["row_number()", "ntile(7)", "ntile(100000)", "lag(s)", "lead(x, 3)", "lag(n, 2, id)", "lead(s, 0)"]
ON_POSITIONS += ["lag(s IGNORE NULLS)", "lead(s, 2, 'none' IGNORE NULLS)", "lag(day, 5000)", "lead(n, -2)"]
FOLDS = ["count(*)", "count(s)", "sum(n)", "sum(x)", "sum(price)", "avg(n)", "avg(x)", "min(n)", "max(x)", "min(s)"]
FOLDS += ["max(s)", "max(price)", "min(day)", "bit_xor(n)", "bool_or(n > 5)", "var_pop(n)"]
FOLDS += ["max_by(coalesce(s, ''), id)", "sum(n) FILTER (WHERE few = 1)"]
PICKS = ["first_value(s)", "last_value(x)", "first_value(s IGNORE NULLS)", "last_value(s IGNORE NULLS)"]
PICKS += ["nth_value(n, 3)", "nth_value(s, 2 IGNORE NULLS)"]


def random_calls(rng, partition, longest):
    """Calls over two windows. Those that tell tied rows apart get an order without ties."""
    key = rng.choice(["n", "n", "x", "day"])
    tied = f"{partition} ORDER BY {key} {rng.choice(['ASC', 'DESC'])} {rng.choice(['', 'NULLS FIRST', 'NULLS LAST'])}"
    total = f"{tied}, {rng.choice(['id', 'id DESC', 's, id'])}"
    return [
        *(f"{call} OVER ({tied})" for call in [*rng.sample(ON_PEERS, 2), rng.choice(FOLDS)]),
        *(f"{call} OVER ({tied} {random_frame(rng, 'RANGE', longest)})" for call in rng.sample(FOLDS, 4)),
        *(f"{call} OVER ({total})" for call in [*rng.sample(ON_POSITIONS, 3), rng.choice(PICKS)]),
        *(f"{call} OVER ({total} {random_frame(rng, 'ROWS', longest)})" for call in rng.sample(FOLDS + PICKS, 6)),
    ]


def query_of(calls):
    return f"SELECT id, {', '.join(f'{call} AS c{i}' for i, call in enumerate(calls))} FROM t"


@pytest.mark.parametrize("seed", range(30))
def test_random_windows_agree_with_duckdb(shoal, tables, seed):
    rng = random.Random(seed)
    partition = rng.choice(["", "PARTITION BY few", "PARTITION BY many", "PARTITION BY x, few", "PARTITION BY id % 5"])
    calls = [*random_calls(rng, partition, 150), f"{rng.choice(FOLDS)} OVER ({partition})"]
    assert_agrees(shoal, tables["small"], query_of(calls))


@pytest.mark.parametrize("partition", ["", "PARTITION BY few", "PARTITION BY many"])
def test_windows_that_spill_agree_with_duckdb(shoal, tables, partition):
    """Without PARTITION BY, the one partition and its longest frames are larger than the memory."""
    query = query_of(random_calls(random.Random(partition), partition, 9000))
    nowhere = TIGHT | {"shoal.spill.directory": shoal.folder / "missing"}
    shoal.fails(on_table(tables["large"][1], query), "shoal.spill.directory", conf=nowhere)
    assert_agrees(shoal, tables["large"], query, TIGHT)


def test_frames_reach_across_the_batches_of_a_partition_in_memory(shoal, tables):
    assert_agrees(shoal, tables["large"], query_of(random_calls(random.Random(1), "", 40_000)))


LATEST = "row_number() OVER (PARTITION BY many ORDER BY day DESC, id)"


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT * FROM t QUALIFY {LATEST} = 1",
        f"SELECT id, {LATEST} AS place FROM t QUALIFY place <= 2 AND n > 0",
        f"SELECT id, -id AS n FROM t QUALIFY {LATEST} = 1 AND n > 0",
        f"SELECT * FROM (SELECT id, n, {LATEST} AS place FROM t) WHERE n > 0",
        f"SELECT * FROM (SELECT id, many, {LATEST} AS place FROM t) WHERE many < 'key 3' AND place > 1",
        f"SELECT id FROM (SELECT id, {LATEST} AS place FROM t) WHERE id < 50",
        f"SELECT * FROM (SELECT id, many, {LATEST} AS a, count(*) OVER () AS b FROM t) WHERE many = 'key 1' AND a = 1",
        "SELECT id, sum(n) OVER w AS a, rank() OVER v AS b FROM t WINDOW w AS (PARTITION BY few), v AS (ORDER BY x)",
        "SELECT many, sum(sum(n)) OVER (ORDER BY many) AS a, rank() OVER (ORDER BY count(*)) AS b FROM t GROUP BY many",
        "SELECT many FROM t GROUP BY many HAVING count(*) > 3 QUALIFY rank() OVER (ORDER BY max(day) DESC) < 9",
        "SELECT DISTINCT few, max(s) OVER (PARTITION BY few) AS a FROM t",
        "SELECT id, n - lag(n) OVER (ORDER BY id) AS a, count(DISTINCT n) OVER (PARTITION BY few) AS b FROM t",
        "SELECT id, count(DISTINCT few) OVER (ORDER BY id ROWS 3 PRECEDING) AS a FROM t",
        "SELECT id, array_agg(id) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING) AS a FROM t",
        "SELECT id, array_agg(id) OVER (PARTITION BY many ORDER BY id) AS a FROM t",
        "SELECT id, lag(CASE WHEN n > 0 THEN s END) OVER (ORDER BY id) AS a FROM t WHERE few = 1",
        "SELECT id, count(*) OVER (ORDER BY day RANGE INTERVAL 7 DAYS PRECEDING) AS a FROM t",
        "SELECT id FROM t WHERE id IN (SELECT max(id) OVER (PARTITION BY few) FROM t)",
        "SELECT id, rank() OVER (ORDER BY (SELECT max(u.n) FROM t u WHERE u.many = t.many)) AS a FROM t",
        f"SELECT id FROM t QUALIFY {LATEST} = 1 AND EXISTS (SELECT 1 FROM t u WHERE u.n = t.id)",
        "SELECT count(*) AS a FROM (SELECT count(*) OVER () AS c FROM t) WHERE c = 600",
    ],
)
def test_windows_work_with_the_rest_of_a_query(shoal, tables, query):
    assert_agrees(shoal, tables["small"], query)


def test_a_window_may_order_the_result(shoal, tables):
    assert_agrees(shoal, tables["small"], f"SELECT id FROM t ORDER BY {LATEST} DESC, id LIMIT 40", ordered=True)


def test_no_rows_give_no_rows(shoal):
    assert shoal.rows("SELECT count(*) OVER (), rank() OVER (PARTITION BY id ORDER BY id) FROM range(0)") == []


def test_only_a_filter_on_the_partition_keys_skips_files(shoal):
    shoal.sql("CREATE TABLE t PARTITIONED BY (p) AS SELECT id, id % 2 AS p FROM range(10)")
    for file in shoal.path("t").glob("p=0/*.parquet"):
        file.unlink()
    query = "SELECT max(c) FROM (SELECT p, count(id) OVER ({}) AS c FROM t) WHERE p = 1"
    assert shoal.value(query.format("PARTITION BY p")) == 5
    shoal.fails(query.format("ORDER BY p"), "p=0")


def test_a_large_value_that_every_row_repeats_stays_within_memory(shoal):
    query = """SELECT sum(size(a)) FROM (SELECT first_value(if(id = 0, split(repeat('x,', 20000), ','), NULL))
        OVER (ORDER BY id) AS a FROM range(1500))"""
    assert shoal.value(query, conf=TIGHT) == 1500 * 20001


def test_lists_of_large_values_stay_within_memory(shoal):
    query = """SELECT count(a) FROM (SELECT collect_list(split(repeat('x,', 3000) || id, ',')) OVER () AS a
        FROM range(100))"""
    assert shoal.value(query, conf=TIGHT) == 100


def test_the_most_windows_run_in_the_least_memory(shoal):
    def ranks(count):
        total = " + ".join(f"rank() OVER (PARTITION BY id % 2 ORDER BY id + {i})" for i in range(count))
        return f"SELECT max(total) FROM (SELECT {total} AS total FROM range(10000))"

    assert shoal.value(ranks(64), conf=TIGHT | {"shoal.threads": 8}) == 64 * 5000
    shoal.fails(ranks(65), "at most 64 windows")


def test_a_merge_takes_the_latest_change_of_each_key(shoal):
    shoal.sql("""CREATE TABLE a AS SELECT id AS k, -1L AS v FROM range(3); CREATE TABLE b AS SELECT * FROM a;
        CREATE TABLE changes AS SELECT id % 5 + 1 AS k, id AS at, id * 10 AS v FROM range(20)""")
    sources = {
        "a": "SELECT * FROM changes QUALIFY row_number() OVER (PARTITION BY k ORDER BY at DESC) = 1",
        "b": "SELECT k, latest.* FROM (SELECT k, max(struct(at, v)) AS latest FROM changes GROUP BY k)",
    }
    for table, source in sources.items():
        shoal.sql(f"""MERGE INTO {table} t USING ({source}) s ON t.k = s.k
            WHEN MATCHED THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT (k, v) VALUES (s.k, s.v)""")
        assert [row["v"] for row in shoal.rows(f"SELECT v FROM {table} ORDER BY k")] == [-1, 150, 160, 170, 180, 190]


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT id FROM t WHERE rank() OVER (ORDER BY id) = 1", "Use QUALIFY"),
        ("SELECT id FROM t GROUP BY id HAVING rank() OVER (ORDER BY id) = 1", "Use QUALIFY"),
        ("SELECT rank() OVER (ORDER BY id) AS r FROM t GROUP BY r", "a window function belongs"),
        ("SELECT sum(rank() OVER (ORDER BY id)) FROM t", "within an aggregate"),
        ("SELECT sum(rank() OVER (ORDER BY id)) OVER () FROM t", "another window function"),
        ("UPDATE t SET id = rank() OVER (ORDER BY id)", "a window function belongs"),
        ("ALTER TABLE t ADD CONSTRAINT c CHECK (count(*) OVER () > 0)", "a window function belongs"),
        ("SELECT (SELECT count(*) OVER () FROM t u WHERE u.id = t.id) FROM t", "with a window function"),
        ("SELECT sum(id) OVER () FROM t GROUP BY s", "MISSING_AGGREGATION"),
        ("SELECT row_number() FROM t", "WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE"),
        ("SELECT row_number() OVER () FROM t", "add ORDER BY"),
        ("SELECT upper(s) OVER () FROM t", "UNSUPPORTED_EXPR_FOR_WINDOW"),
        ("SELECT rank() OVER w FROM t", "MISSING_WINDOW_SPECIFICATION"),
        ("SELECT rank() OVER w FROM t WINDOW w AS w", "MISSING_WINDOW_SPECIFICATION"),
        ("SELECT id FROM t QUALIFY id = 1", "has none"),
        ("SELECT lag(id) OVER (ORDER BY id ROWS 2 PRECEDING) FROM t", "takes no frame"),
        ("SELECT ntile(0) OVER (ORDER BY id) FROM t", "number of tiles"),
        ("SELECT lag(id, id) OVER (ORDER BY id) FROM t", "the offset of lag"),
        ("SELECT sum(DISTINCT id) OVER () FROM t", "DISTINCT_WINDOW_FUNCTION_UNSUPPORTED"),
        ("SELECT sum(id) IGNORE NULLS OVER () FROM t", "belongs to lag"),
        ("SELECT sum(id) OVER (ORDER BY id, s RANGE 1 PRECEDING) FROM t", "exactly one ORDER BY"),
        ("SELECT sum(id) OVER (ORDER BY s RANGE 1 PRECEDING) FROM t", "needs numbers"),
        ("SELECT sum(id) OVER (ORDER BY id RANGE id PRECEDING) FROM t", "must be a constant"),
        ("SELECT sum(id) OVER (ORDER BY id GROUPS 1 PRECEDING) FROM t", "GROUPS is not supported"),
        ("SELECT sum(id) OVER (ORDER BY id ROWS 1 PRECEDING EXCLUDE TIES) FROM t", "EXCLUDE is not supported"),
        ("SELECT sum(9223372036854775807 - id) OVER () FROM t", "ARITHMETIC_OVERFLOW"),
    ],
)
def test_a_wrong_window_names_its_fault(shoal, query, words):
    shoal.fails(f"CREATE TABLE t AS SELECT id, string(id) AS s FROM range(3); {query}", words)
