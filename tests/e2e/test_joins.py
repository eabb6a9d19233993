"""Joins and correlated subqueries: their names, what they read, their limits, and what is refused."""

import contextlib
import resource

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import data_files, delta, latest_version, read_deltalake, write_fragments
from harness.library import Session
from harness.paused import Paused

SMALL = {"shoal.memory.limit": "16m"}
TABLES = """CREATE TABLE t AS SELECT * FROM VALUES ('p', 1), ('q', 2), ('r', NULL) v(x, k);
    CREATE TABLE u AS SELECT * FROM VALUES (2L, 'y'), (3L, 'z') v(k, y);"""


def lines(shoal, statements, **options):
    """The header, and then the rows in sorted order."""
    header, *rows = shoal.run("sql", "--format", "csv", statements, **options).stdout.splitlines()
    return [header, *sorted(rows)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("* FROM t JOIN u USING (k)", ["k,x,y", "2,q,y"]),
        ("* FROM t NATURAL RIGHT OUTER JOIN u", ["k,x,y", "2,q,y", "3,,z"]),
        ("k, t.k, u.* FROM t FULL JOIN u USING (K)", ["k,k,k,y", ",,,", "1,1,,", "2,2,2,y", "3,,3,z"]),
        ("* FROM t LEFT ANTI JOIN u USING (k)", ["k,x", ",r", "1,p"]),
        ("/*+ BROADCAST(u) */ u.*, t.* FROM t, u WHERE t.k = u.k", ["k,y,x,k", "2,y,q,2"]),
        ("* EXCEPT (k) FROM t JOIN u ON t.k = u.k", ["x,y", "q,y"]),
        ("j.k, c.y FROM (t JOIN u USING (k)) j JOIN u c USING (k)", ["k,y", "2,y"]),
        ("count(*) AS n FROM t a, t b RIGHT JOIN u ON b.k = u.k", ["n", "4"]),
        ("* FROM ((SELECT 1 AS a) p JOIN (SELECT '01' AS b) q ON a = b)", ["a,b", "1,01"]),
        ("x, count(*) AS n FROM t JOIN u ON t.k < u.k GROUP BY t.x ORDER BY x", ["x,n", "p,2", "q,1"]),
        (
            "* FROM VALUES (double('nan')), (0.0d) a(p) JOIN VALUES (float('nan')), (float('-0')) b(q) ON p = q",
            ["p,q", "0.0,-0.0", "NaN,NaN"],
        ),
        ("x FROM t WHERE (k, 'y') NOT IN (SELECT k, y FROM u WHERE length(y) = length(x))", ["x", "p"]),
        ("(SELECT count(*) FROM VALUES ('2'), ('02') v(s) WHERE s = k) AS n FROM t", ["n", "0", "0", "2"]),
        ("(SELECT size(collect_list(y)) + t.k FROM u WHERE u.k = t.k) AS n FROM t WHERE k > 0", ["n", "1", "3"]),
        ("x FROM t WHERE k IN ((SELECT k FROM u) EXCEPT (SELECT 3)) AND k IN ((SELECT 1), (SELECT 2))", ["x", "q"]),
        ("x FROM t WHERE 0 < (SELECT count(*) FROM u WHERE u.k = t.k + sign(year(current_date)))", ["x", "p", "q"]),
        ("x FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.k = t.k LIMIT 1) AND 4 / (k - 1) > 0", ["x", "q"]),
        ("x, y FROM t JOIN u ON x = 'p' OR t.k = u.k OR 4 / (t.k - 1) = u.k", ["x,y", "p,y", "p,z", "q,y"]),
        ("y FROM t CROSS JOIN LATERAL explode(array(k + 2)) e(k) JOIN u ON e.k = u.k", ["y", "z"]),
        ("1 AS n UNION SELECT 1 UNION SELECT 2 UNION ALL SELECT 2", ["n", "1", "2", "2"]),
    ],
)
def test_a_query_gives_sparks_columns_and_rows(shoal, query, expected):
    assert lines(shoal, f"{TABLES} SELECT {query}") == expected


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("SELECT k FROM t JOIN u ON t.k = u.k", "AMBIGUOUS_REFERENCE"),
        ("SELECT y FROM t SEMI JOIN u ON t.k = u.k", "UNRESOLVED_COLUMN"),
        ("SELECT * FROM t JOIN u USING (x)", "right side of the join has no column x"),
        ("SELECT * FROM t JOIN u ON rand() < t.k", "random values"),
        ("SELECT * FROM t JOIN u ON max(t.k) = 1", "aggregate"),
        ("SELECT * FROM t, LATERAL (SELECT t.k)", "LATERAL"),
        ("SELECT * FROM t LEFT JOIN LATERAL explode(array(k)) e ON true", "only a CROSS JOIN"),
        ("SELECT k, x FROM t EXCEPT SELECT k FROM u", "NUM_COLUMNS_MISMATCH"),
        ("MERGE INTO t USING u JOIN u v USING (k) ON true WHEN MATCHED THEN DELETE", "one source"),
        ("UPDATE t SET x = (SELECT y FROM u WHERE u.k > t.k)", "SCALAR_SUBQUERY_TOO_MANY_ROWS"),
        ("SELECT (SELECT y FROM u WHERE u.k = t.k ORDER BY y LIMIT 1) FROM t", "LIMIT"),
        ("SELECT (SELECT max(y) FROM u WHERE u.k > t.k) FROM t", "anything but equalities"),
        ("SELECT (SELECT max(y) || k FROM u WHERE u.k = t.k) FROM t", "MISSING_AGGREGATION"),
        ("DELETE FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.k = t.k UNION SELECT 1)", "correlated"),
        ("DELETE FROM t WHERE EXISTS (SELECT 1 FROM u WHERE u.yy = t.x)", "no column `yy`"),
        ("DELETE FROM t WHERE k = ANY (SELECT k FROM u)", "IN or EXISTS"),
        ("SELECT 1 FROM " + ", ".join(["range(1)"] * 101), "at most 100 tables"),
        (f"WITH w AS (SELECT 1 FROM {', '.join(['range(1)'] * 100)}) SELECT 1 FROM w, w, w, w, w, w", "over 500 joins"),
    ],
    ids=lambda value: value[:40],
)
def test_a_wrong_statement_names_its_fault(shoal, statement, said):
    shoal.fails(TABLES + statement, said)
    assert latest_version(shoal.path("t")) == 0


def stacked(query, count):
    """`count` WITH queries, each of which reads the one before it."""
    parts = "".join(f", w{i + 1} AS ({query.format(f'w{i}')})" for i in range(count))
    return f"WITH w0 AS (SELECT 1 AS n){parts} SELECT n FROM w{count}"


@pytest.mark.parametrize(
    ("query", "levels_that_fit"),
    [
        ("SELECT n FROM {}" + ", range(1)" * 99, 5),
        ("SELECT n FROM {}" + " LATERAL VIEW explode(array(1))" * 99, 5),
        ("SELECT n" + ", explode(array(1))" * 99 + " FROM {}", 5),
        ("SELECT least(" + ", ".join(f"rank() OVER (ORDER BY n + {i})" for i in range(60)) + ") AS n FROM {}", 8),
        ("SELECT n FROM w0 x WHERE n + 1 NOT IN (SELECT y.n FROM {} y WHERE y.n = x.n)", 5),
    ],
    ids=["joins", "lateral", "generators", "windows", "not in"],
)
def test_steps_that_are_stacked_too_high_are_refused(shoal, query, levels_that_fit):
    assert shoal.value(stacked(query, levels_that_fit)) == 1
    shoal.fails(stacked(query, 90 if "NOT IN" in query else 190), "over 500")


def test_a_long_chain_of_unions_is_one_level(shoal):
    assert shoal.value(f"SELECT count(*) FROM ({' UNION '.join(f'SELECT {i % 700}' for i in range(1000))})") == 700


@pytest.mark.parametrize("tie", ["", "WHERE s.k = l.k"])
def test_in_does_not_pad_a_subquerys_char(shoal, tie):
    shoal.sql("""CREATE TABLE s (k int, c char(2)); INSERT INTO s VALUES (1, 'a');
        CREATE TABLE l (k int, c char(4)); INSERT INTO l VALUES (1, 'a')""")
    assert shoal.value(f"SELECT c IN (SELECT c FROM s {tie}) FROM l") is False
    assert shoal.value("SELECT EXISTS (SELECT 1 FROM s WHERE s.c = l.c) FROM l") is True


def test_a_hundred_tables_are_joined_in_little_memory(shoal):
    joins = "".join(f" JOIN range({2000 - i}) t{i} USING (id)" for i in range(99))
    assert shoal.value(f"SELECT count(*) FROM range(5000) t{joins}", conf=SMALL) == 1902


@pytest.fixture
def table(tmp_path):
    """Four files, of the ids from 0 to 399 in order."""
    return write_fragments(tmp_path / "big", pa.table({"id": np.arange(400), "v": np.zeros(400, int)}), 4)


@pytest.mark.parametrize(
    ("source", "scanned", "count"),
    [
        ("{big} b JOIN {few} f ON b.id = f.id", 2, 2),
        ("{few} f, {big} b WHERE f.id <=> b.id AND f.id < 200", 1, 1),
        ("{few} f LEFT JOIN {big} b USING (id)", 2, 2),
        ("{few} f ANTI JOIN {big} b USING (id)", 2, 0),
        ("{few} f JOIN (SELECT id, count(*) FROM {big} GROUP BY id) USING (id)", 2, 2),
        ("{big} b WHERE EXISTS (SELECT 1 FROM {few} f WHERE f.id = b.id)", 2, 2),
        ("{big} b LEFT JOIN {few} f USING (id)", 4, 400),
        ("{big} b LEFT JOIN {few} f USING (id) WHERE b.id < 100", 1, 100),
        ("{big} b LEFT JOIN {few} f ON b.id = f.id AND b.id < 100", 4, 400),
        ("{big} b FULL JOIN {few} f ON b.id = f.id WHERE f.id > 0", 2, 2),
        ("{big} b LEFT JOIN {few} f ON b.id = f.id WHERE f.id IS NULL", 4, 398),
    ],
)
def test_filters_and_keys_skip_files_where_the_join_allows(shoal, table, source, scanned, count):
    query = "SELECT count(*) FROM " + source.format(big=delta(table), few="(SELECT id FROM range(150, 400, 200))")
    assert shoal.row(f"EXPLAIN {query}")["numFilesScanned"] == scanned
    for path in data_files(table):
        if scanned == 2 and pq.read_table(path)["id"][0].as_py() in (0, 200):
            path.unlink()
    assert shoal.value(query) == count


def test_a_join_reads_only_the_columns_that_it_needs(shoal):
    source = "(SELECT id, 1 / (id - id) AS fails FROM range(3))"
    assert shoal.value(f"SELECT sum(a.id) FROM {source} a FULL JOIN {source} b USING (id)") == 3
    shoal.fails(f"SELECT b.fails FROM {source} a JOIN {source} b USING (id)", "DIVIDE_BY_ZERO")


@pytest.mark.parametrize("equality", ["a.id = b.id", "b.id <=> a.id", "a.id + 1 = b.id + 1"])
def test_an_equality_in_where_is_hashed(shoal, equality):
    """There are ninety billion pairs."""
    assert shoal.value(f"SELECT count(*) FROM range(300000) a, range(300000) b WHERE {equality}") == 300_000


@pytest.mark.parametrize(
    ("kind", "test", "count"),
    [
        ("INNER", "a.id = b.id", 399),
        ("LEFT", "a.id = b.id", 400),
        ("RIGHT", "a.id = b.id", 599),
        ("FULL", "a.id = b.id", 600),
        ("SEMI", "a.id = b.id", 399),
        ("ANTI", "a.id >= b.id", 1),
    ],
)
@pytest.mark.parametrize("wider", "ab")
def test_one_key_that_overfills_the_memory_on_both_sides_is_joined_in_pieces(shoal, kind, test, count, wider):
    def side(name, ids):
        size = 60_000 if name == wider else 20_000
        return f"(SELECT id, 1 AS k, repeat(sha2(string(id), 256), {size} div 64) AS s FROM range({ids}, 1, 20)) {name}"

    on = f"a.k = b.k AND {test} AND left(a.s, 1) || left(b.s, 1) <> ''"
    query = f"SELECT count(*) FROM {side('a', '0, 400')} {kind} JOIN {side('b', '1, 600')} ON {on}"
    shoal.fails(query, "spilling", conf=SMALL, limits={resource.RLIMIT_FSIZE: 1000})
    assert shoal.value(query, conf=SMALL) == count


def test_a_large_row_in_every_pair_stays_within_the_memory(shoal):
    large = "(SELECT id, if(id = 0, repeat('x', 200000), '') AS s FROM range(900))"
    query = f"SELECT sum(length(upper(a.s))), max(size(b.l)) AS most FROM {large} a JOIN"
    lists = "(SELECT 0 AS k, array(id, 1, 2, 3) AS l FROM range(3000))"
    assert list(shoal.row(f"{query} {lists} b ON a.id = b.k", conf=SMALL).values()) == [600_000_000, 4]


def test_joins_and_with_feed_the_statements_that_write(shoal):
    shoal.sql(f"""{TABLES}
        CREATE TABLE w AS SELECT * FROM t LEFT JOIN u USING (k) WHERE k > 0;
        WITH n AS (SELECT k + 5 AS k, x FROM t) INSERT INTO w SELECT n.*, y FROM n JOIN u ON n.k = u.k + 4;
        WITH n AS (SELECT u.k, y FROM u ANTI JOIN w USING (k))
            MERGE INTO w USING n ON w.k = n.k WHEN NOT MATCHED THEN INSERT (k, y) VALUES (n.k, n.y);
        WITH n AS (TABLE t) DELETE FROM w WHERE y IS NULL AND EXISTS (SELECT 1 FROM n WHERE n.k = w.k)""")
    rows = sorted(tuple(row.values()) for row in read_deltalake(shoal.path("w")).to_pylist())
    assert rows == [(2, "q", "y"), (3, None, "z"), (6, "p", "y"), (7, "q", "z")]


def test_a_correlated_update_records_its_changes(shoal):
    shoal.sql(f"""{TABLES} ALTER TABLE t SET TBLPROPERTIES (delta.enableChangeDataFeed = true);
        UPDATE t SET x = (SELECT y FROM u WHERE u.k = t.k) WHERE k IN (SELECT k FROM u WHERE y > x);
        DELETE FROM t WHERE NOT EXISTS (SELECT 1 FROM u WHERE u.k >= t.k)""")
    changes = lines(shoal, "SELECT x, _change_type FROM table_changes('t', 2)")[1:]
    assert changes == ["q,update_preimage", "r,delete", "y,update_postimage"]


def test_a_correlated_change_is_rerun_with_rows_that_arrive_meanwhile(shoal):
    shoal.sql("""CREATE TABLE e TBLPROPERTIES (delta.enableDeletionVectors = true, delta.enableRowTracking = true)
        AS SELECT * FROM VALUES (1, 1), (1, 2), (2, 1) v(k, at)""")
    slow = Paused(shoal.folder, "DELETE FROM e WHERE EXISTS (SELECT 1 FROM e l WHERE l.k = e.k AND l.at > e.at)")
    shoal.sql("INSERT INTO e VALUES (2, 5); UPDATE e SET at = 0 WHERE at = 2")
    assert slow.finish().was_rerun and not slow.error
    assert lines(shoal, "TABLE e") == ["k,at", "1,1", "2,5"]


@pytest.mark.in_process
def test_streams_are_read_on_both_sides_and_in_subqueries(tmp_path):
    with contextlib.closing(Session(tmp_path)) as session:
        session.bind("a", pa.table({"id": range(1000)}).to_reader(100))
        session.bind("b", pa.table({"id": range(500, 2000)}).to_reader(100))
        query = """SELECT count(*) AS n FROM (TABLE a UNION ALL TABLE b) x FULL JOIN b USING (id)
            WHERE id NOT IN (SELECT a.id FROM a WHERE a.id % 2 = x.id % 2)"""
        assert session.execute(query)["n"].to_pylist() == [1000]


@pytest.mark.in_process
def test_a_stream_can_be_joined_with_itself_after_explain(tmp_path):
    with contextlib.closing(Session(tmp_path)) as session:
        session.bind("given", pa.table({"id": range(1000)}).to_reader(100))
        query = "SELECT count(*) AS n FROM given a LEFT JOIN given b ON a.id = b.id + 1 WHERE b.id IS NOT NULL"
        session.execute(f"EXPLAIN {query}")
        assert session.execute(query)["n"].to_pylist() == [999]
