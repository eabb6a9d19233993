"""MERGE's join: the ways to write ON, repeated keys, little memory, and wide tables."""

import random

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import read_deltalake

SEVERAL = "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE"
APART = {"spark.databricks.delta.optimizeWrite.enabled": False}
NULL_SAFE = [
    "t.a <=> s.a",
    "s.a IS NOT DISTINCT FROM t.a",
    "NOT (t.a IS DISTINCT FROM s.a)",
    "equal_null(t.a, s.a)",
    "t.a = s.a OR (t.a IS NULL AND s.a IS NULL)",
    "(isnull(s.a) AND isnull(t.a)) OR s.a = t.a",
    "t.a = s.a OR coalesce(s.a, t.a) IS NULL",
    "coalesce(t.a = s.a, t.a IS NULL AND s.a IS NULL)",
    "if(t.a IS NULL, s.a IS NULL, t.a = s.a)",
    "CASE WHEN t.a = s.a OR (t.a IS NULL AND s.a IS NULL) THEN 0 ELSE 1 END = 0",
    "NOT (t.a <> s.a OR t.a IS NULL OR s.a IS NULL) OR NOT (isnotnull(t.a) OR s.a IS NOT NULL)",
    "nvl(t.a, -1) = ifnull(s.a, -1)",
]
# Shoal and DuckDB read these alike.
CONDITIONS = [
    "t.a = s.a",
    "t.b = s.b AND t.a IS NOT DISTINCT FROM s.a",
    "(t.a = s.a OR (t.a IS NULL AND s.a IS NULL)) AND ((t.b IS NULL AND s.b IS NULL) OR s.b = t.b)",
    "NOT (t.a IS DISTINCT FROM s.a OR t.b <> s.b)",
    "t.a = s.a OR t.b = s.b",
    "t.a = s.a OR t.a = s.c OR t.b IS NOT DISTINCT FROM s.b",
    "t.c % 2 = s.c % 2 AND (t.a = s.a AND t.id > s.id OR t.b = s.b AND s.c > 2) AND t.id + s.id <> 9",
    "t.a = s.a OR (t.a IS NULL AND s.b IS NULL)",
    "t.a = s.a OR s.a IS NULL",
    "t.a = s.a OR t.id = 3",
    "t.a = s.a OR t.id > s.id + 30",
    "coalesce(t.a = s.a, true)",
    "t.a = s.a AND t.id < s.id",
    "t.a = s.a AND t.c > 1 AND s.c < 9",
    "t.a <> s.a AND t.b = s.b",
]
DELETE, UPDATE = "WHEN MATCHED THEN DELETE", "WHEN MATCHED THEN UPDATE SET c = t.id + s.id"
INSERT, OTHERS = "WHEN NOT MATCHED THEN INSERT *", "WHEN NOT MATCHED BY SOURCE THEN UPDATE SET c = -1"
CLAUSES = [[INSERT], [DELETE], [OTHERS], [DELETE, INSERT, OTHERS], [UPDATE], [UPDATE, INSERT, OTHERS]]


def random_rows(seed, count, distinct, null_share):
    rng = np.random.default_rng(seed)
    a, b, c = rng.integers(0, distinct, (3, count))
    a_nulls, b_nulls = rng.random((2, count)) < null_share
    b = pa.array(b, mask=b_nulls).cast(pa.string())
    return pa.table({"id": np.arange(count), "a": pa.array(a, mask=a_nulls), "b": b, "c": c})


def expected_rows(t, s, pairs, clauses):
    """What MERGE leaves, given a query for the ids of the matching pairs; None if it must fail."""
    with duckdb.connect() as db:
        db.register("t", t).register("s", s).execute(f"CREATE TABLE m AS FROM ({pairs}) p(t_id, s_id)")
        if UPDATE in clauses and db.sql("SELECT count(*) > count(DISTINCT t_id) FROM m").fetchall()[0][0]:
            return None
        parts = [f"SELECT id, a, b, {'-1::BIGINT' if OTHERS in clauses else 'c'} AS c FROM t ANTI JOIN m ON id = t_id"]
        if UPDATE in clauses:
            parts.append("SELECT id, a, b, t_id + s_id FROM t JOIN m ON id = t_id")
        elif DELETE not in clauses:
            parts.append("FROM t SEMI JOIN m ON id = t_id")
        if INSERT in clauses:
            parts.append("FROM s ANTI JOIN m ON id = s_id")
        return pa.table(db.sql(" UNION ALL ".join(parts)))


def check_merge(shoal, name, t, s, on, clauses, pairs=None, conf=None):
    pq.write_table(t, shoal.folder / "t.parquet", row_group_size=len(t) // 3)
    pq.write_table(s, shoal.folder / "s.parquet", row_group_size=len(s) // 3)
    shoal.sql(f"CREATE TABLE {name} AS SELECT * FROM parquet.`t.parquet`", conf=APART)
    merge = f"MERGE INTO {name} t USING parquet.`s.parquet` s ON {on} {' '.join(clauses)}"
    expected = expected_rows(t, s, pairs or f"SELECT t.id, s.id FROM t JOIN s ON {on}", clauses)
    if expected is None:
        shoal.fails(merge, SEVERAL, conf=conf)
        return
    shoal.sql(merge, conf=conf)
    order = [(column, "ascending") for column in t.column_names]
    actual = read_deltalake(shoal.path(name)).cast(expected.schema)
    assert actual.sort_by(order).equals(expected.sort_by(order)), merge


@pytest.mark.parametrize("seed", range(len(CONDITIONS)))
def test_random_merges_agree_with_duckdb(shoal, seed):
    for number, clauses in enumerate([*random.Random(seed).sample(CLAUSES[:4], 2), CLAUSES[-1]]):
        t = random_rows([seed, number], 40, 12, 0.15)
        s = random_rows([seed, number, 1], *((3, 12, 0.1) if UPDATE in clauses else (25, 16, 0.1)))
        check_merge(shoal, f"t{number}", t, s, CONDITIONS[seed], clauses)


@pytest.mark.parametrize("on", NULL_SAFE)
def test_each_spelling_of_null_safe_equality_is_a_key(shoal, on):
    """The error shows only keys. Two terms are used because one OR alone would also be joined by its sides."""
    shoal.sql("CREATE TABLE t AS SELECT * FROM (VALUES (1, 1), (2, 2), (NULL, NULL), (1, NULL)) v(a, b)")
    merge = f"ON ({on}) AND ({on.replace('.a', '.b')}) WHEN MATCHED THEN UPDATE SET b = 7"
    message = shoal.fails(f"MERGE INTO t USING (VALUES (1, 1), (1, 1)) s(a, b) {merge}", SEVERAL)
    assert message.count(" = 1") == 2
    shoal.sql(f"MERGE INTO t USING (VALUES (1, 1), (2, NULL), (NULL, NULL)) s(a, b) {merge}")
    rows = {(row["a"], row["b"]) for row in read_deltalake(shoal.path("t")).to_pylist()}
    assert rows == {(1, 7), (2, 2), (None, 7), (1, None)}


def test_a_pair_that_meets_both_sides_of_an_or_is_one_match(shoal):
    shoal.sql("CREATE TABLE t AS SELECT id AS a, id AS b, 0 AS v FROM range(4)")
    merge = "s(a, b) ON t.a = s.a OR t.b = s.b WHEN MATCHED THEN UPDATE SET v = v + 1"
    assert shoal.row(f"MERGE INTO t USING (VALUES (0, 0), (1, 2)) {merge}")["num_updated_rows"] == 3
    assert read_deltalake(shoal.path("t")).sort_by("a")["v"].to_pylist() == [1, 1, 1, 0]
    shoal.fails(f"MERGE INTO t USING (VALUES (0, 9), (9, 0)) {merge}", SEVERAL)


def test_intervals_are_compared_without_a_key(shoal):
    shoal.sql("CREATE TABLE t AS SELECT id FROM range(4)")
    on = "t.id * INTERVAL 1 DAY = s.id * INTERVAL 2 DAY"
    assert shoal.row(f"MERGE INTO t USING range(2) s ON {on} {DELETE}")["num_deleted_rows"] == 2


@pytest.mark.parametrize("clauses", [CLAUSES[3], CLAUSES[5]], ids=["delete", "update"])
def test_an_or_is_joined_in_parts(shoal, clauses):
    t, s = random_rows(1, 60_000, 90_000, 0.01), random_rows(2, 60_000, 90_000, 0.01)
    if UPDATE in clauses:
        t, s = (
            rows.set_column(1, "a", ids).set_column(2, "b", ids.cast(pa.string()))
            for rows, ids in [(t, t["id"]), (s, pa.array(np.arange(30_000, 90_000)))]
        )
        s = s.set_column(1, "a", pa.array(s["a"].to_numpy(), mask=np.arange(len(s)) % 3 == 0))
    pairs = " UNION ".join(f"SELECT t.id, s.id FROM t JOIN s USING ({key})" for key in "ab")
    check_merge(shoal, "t", t, s, "t.a = s.a OR t.b = s.b", clauses, pairs, {"shoal.memory.limit": "16m"})


@pytest.mark.parametrize("limit", ["16m", "1g"])
@pytest.mark.parametrize("rest", ["", "AND t.id <> s.id"])
def test_keys_that_repeat_on_both_sides_are_not_joined_pair_by_pair(shoal, limit, rest):
    """There are ten billion pairs."""
    t, s = random_rows(1, 200_000, 3, 0.01), random_rows(2, 200_000, 2, 0.01)
    pairs = "SELECT id, -1 FROM t WHERE a < 2 UNION ALL SELECT -1, id FROM s WHERE a < 2"
    check_merge(shoal, "t", t, s, f"t.a = s.a {rest}", CLAUSES[3], pairs, {"shoal.memory.limit": limit})


def test_a_wide_table_is_changed_in_little_memory(shoal):
    names = [f"c{i}" for i in range(3000)]
    shoal.sql(f"CREATE TABLE t AS SELECT id, {', '.join(f'id AS {name}' for name in names)} FROM range(3)")
    shoal.sql(
        f"""UPDATE t SET {", ".join(f"{name} = t.{name.upper()} + 1" for name in names)} WHERE id > 0;
        MERGE INTO t USING t s ON t.id = s.id - 2 WHEN MATCHED THEN UPDATE SET * {INSERT}""",
        conf={"shoal.memory.limit": "16m"},
    )
    rows = read_deltalake(shoal.path("t"))
    assert sorted(rows["c0"].to_pylist()) == sorted(rows["c2999"].to_pylist()) == [0, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("on", "matched"),
    [
        ("t.id = s.id AND (t.a = s.a OR CAST(t.x AS int) = s.y)", [1]),
        ("t.id = s.id AND (s.d = 0 OR t.a = 10 / s.d)", [1]),
        ("s.d = 0 OR t.a = 10 / s.d", [1, 2]),
        ("(t.id = s.id AND CAST(t.x AS int) > 0) OR t.a = s.a", [1]),
        ("equal_null(CAST(t.x AS int), s.y) AND t.id = s.id", [1]),
        ("t.id = s.id AND NOT (t.a = s.a OR CAST(t.x AS int) < 0)", [1]),
        ("(t.id = s.id AND t.a > s.y OR t.a = s.a) AND t.a / s.d > 0", []),
        ("t.id = s.id OR left('no', t.a)", [1]),
    ],
)
def test_a_term_of_on_does_not_fail_on_rows_that_another_rules_out(shoal, on, matched):
    shoal.sql("CREATE TABLE t AS SELECT * FROM VALUES (1, 1, '5'), (2, 2, 'junk') v(id, a, x)")
    source = "(VALUES (1, 9, 5, 0), (7, 7, 7, 2)) s(id, a, y, d)"
    shoal.sql(f"MERGE INTO t USING {source} ON {on} WHEN MATCHED THEN DELETE")
    assert sorted(row["id"] for row in shoal.rows("SELECT id FROM t")) == [n for n in (1, 2) if n not in matched]


@pytest.mark.parametrize(
    "later", ["t.b = 10 / s.d", "10 / t.b = s.d", "10 / s.d > 1 OR t.b = s.d", "t.b = s.d OR s.a = CAST(t.x AS int)"]
)
def test_an_alternative_of_on_guards_those_after_it(shoal, later):
    shoal.sql("CREATE TABLE t AS SELECT 1 AS a, 0 AS b, 'junk' AS x, 0 AS v")
    merge = "MERGE INTO t USING (VALUES ({}, {})) s(a, d) ON t.a = s.a OR {} WHEN MATCHED THEN UPDATE SET v = v + 1"
    assert shoal.row(merge.format(1, 0, later))["num_updated_rows"] == 1
    shoal.fails(merge.format(2, int("CAST" in later), later), "CAST_INVALID" if "CAST" in later else "DIVIDE_BY_ZERO")
