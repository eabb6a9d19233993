"""What a query log is understood to ask of a table, as DESCRIBE WORKLOAD shows it."""

import csv
import datetime as dt
import gzip
import json
import random
import re
from importlib.metadata import distribution

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import assert_table_holds
from harness.bucket import Bucket

SALES = """CREATE TABLE sales (id BIGINT, day DATE, at TIMESTAMP, qty INT, price DECIMAL(9,2), rate DOUBLE, city STRING,
    paid BOOLEAN, `ship to` STRING, geo STRUCT<zip: INT, lat: DOUBLE>, date_key INT, item INT)
    TBLPROPERTIES (delta.columnMapping.mode = 'name');"""
YEAR = "day >= DATE '2024-01-01' AND day <= DATE '2024-12-31'"
SINCE_MARCH = "day >= DATE '2024-03-01'"


def describe(shoal, log, table="sales", options="", **more):
    return shoal.sql(f"DESCRIBE WORKLOAD {table} FOR QUERIES FROM '{log}' {options}", **more)


def filters_of(shoal, queries, table="sales"):
    """For each query, the filters of its scans."""
    pq.write_table(pa.table({"query": queries}), shoal.folder / "log.parquet")
    found = [[] for _ in queries]
    for row in describe(shoal, "log.parquet", table).rows:
        found[row["queryNumber"] - 1].append(row["filter"])
    return found


def check(shoal, cases):
    """A case has a query, and then the filter of each of its scans."""
    found = filters_of(shoal, [case[0] for case in cases])
    assert [(case[0], *each) for case, each in zip(cases, found, strict=True)] == cases


@pytest.fixture
def sales(shoal):
    shoal.sql(SALES)


def test_conditions_become_values_and_ranges(shoal, sales):
    cases = [
        ("qty = 5 AND city IN ('b', 'a', 'b', NULL)", "qty = 5 AND city IN ('a', 'b')"),
        ("qty > 1 AND 9 >= qty AND qty BETWEEN 0 AND 7", "qty > 1 AND qty <= 7"),
        ("qty = 1 OR qty = 3 OR qty IN (2)", "qty IN (1, 2, 3)"),
        ("qty IN (1, 5, 9) AND qty > 1", "qty IN (5, 9)"),
        ("NOT (qty < 3 OR city <> 'x')", "qty >= 3 AND city = 'x'"),
        ("qty NOT BETWEEN 2 AND 4", "qty < 2 OR qty > 4"),
        ("(qty = 1 AND city = 'a') OR (qty = 2 AND f(city))", "qty = 1 AND city = 'a' OR qty = 2"),
        ("qty = 1 OR f(city)", None),
        ("(qty, city) IN ((1, 'a'), (2, 'b'))", "qty = 1 AND city = 'a' OR qty = 2 AND city = 'b'"),
        ("qty < 2.5 AND item + 10 > 15", "qty <= 2 AND item >= 6"),
        ("-qty > 3 AND 5 - item > 1 AND qty % 2 = 0 AND month(day) = 3 AND lower(city) = 'a'", None),
        ("qty <> 1 AND qty NOT IN (2) AND city IS NOT NULL AND qty < item", None),
        ("price BETWEEN 0.06 - 0.01 AND 7", "price >= 0.05 AND price <= 7.00"),
        ("city LIKE 'Ro%'", "city >= 'Ro' AND city < 'Rp'"),
        ("city LIKE 'R!_%' ESCAPE '!'", "city >= 'R' AND city < 'S'"),
        ("city LIKE 'Rome' AND `ship to` LIKE '%x'", "city = 'Rome'"),
        ("substring(city FROM 1 FOR 2) = 'ab'", "city >= 'ab' AND city < 'ac'"),
        ("NOT paid AND city IS NULL AND geo.zip = '7'", "paid = false AND city IS NULL AND geo.zip = 7"),
        ("year(day) = 2024", YEAR),
        ("extract(year FROM day) = 2024", YEAR),
        ("date_format(day, 'yyyy') = '2024'", YEAR),
        ("date_trunc('month', day) > DATE '2024-02-10'", SINCE_MARCH),
        ("day >= TIMESTAMP '2024-02-29 12:00:00'", SINCE_MARCH),
        ("day >= date '2023-12-01' + interval '3' month (2)", SINCE_MARCH),
        ("day >= cast('2024-01-31' AS date) + 30 days", SINCE_MARCH),
        ("qty = 1 AND qty = 2",),
        ("1 = 0",),
        ("1 = 1 AND (0 = 1 OR qty = 4)", "qty = 4"),
        (
            " OR ".join(f"(qty = {i} AND item > {i})" for i in range(1, 3)),
            "qty = 1 AND item > 1 OR qty = 2 AND item > 2",
        ),
        (" OR ".join(f"(qty > {i} AND item = 7)" for i in range(1, 2000)), "qty > 1 AND item = 7"),
    ]
    check(shoal, [(f"SELECT * FROM sales WHERE {condition}", *filters) for condition, *filters in cases])


def test_the_common_dialects_are_understood(shoal, sales):
    unknown = ["?", "$1", ":n", "@p1", "%s", "%(n)s", "{{ n }}", "'{{n}}'", "${n}", "f(1)", "(SELECT max(x) FROM u)"]
    march = [
        "'2024-03-01'::date",
        "'20240301'",
        "{d '2024-03-01'}",
        "CONVERT(DATETIME2(7), N'2024-03-01', 120)",
        "DATEADD(mm, 2, '2024-01-01')",
        "date_add('day', -1, DATE '2024-03-02')",
        "DATEFROMPARTS(2024, 3, 1)",
        "DATE '2024-06-01' - INTERVAL '3 months'",
        "'2024-03-15'::date - '2 weeks'::interval",
        "DATE_SUB(DATE '2024-03-08', INTERVAL 7 DAY)",
        "TO_DATE('2024-03-01', 'YYYY-MM-DD')",
        "date_add(DATE '2024-02-28', 2)",
    ]
    cases = [
        *[(f"SELECT 1 FROM sales WHERE qty = {each} AND item = 1", "qty = ? AND item = 1") for each in unknown],
        *[(f"SELECT 1 FROM sales WHERE day >= {each}", SINCE_MARCH) for each in march],
        ("SELECT 1 FROM sales WHERE day >= ? AND day < ? AND qty IN (?, ?)", "day >= ? AND day < ? AND qty IN (?, ?)"),
        (
            "SELECT TOP (5) [s].[qty] FROM [lake].[dbo].[Sales] [s] WITH (NOLOCK) "
            "WHERE [s].[ship to] = N'it''s' OPTION (LABEL = 'x')",
            "`ship to` = 'it\\'s'",
        ),
        ('SELECT * FROM "dbo"."sales" AS "s" WHERE "s"."QTY" = 1 AND "city" = "other"', "qty = 1"),
        ('SELECT * FROM sales WHERE city = "Rome"', "city = 'Rome'"),
        (r"SELECT * FROM sales WHERE city = 'it\'s' AND qty = 1", r"city = 'it\'s' AND qty = 1"),
        (r"SELECT * FROM sales WHERE city = 'C:\' AND qty = 1", r"city = 'C:\\' AND qty = 1"),
        ("SELECT * FROM sales WHERE qty = ANY(ARRAY[1, 2]) AND paid = 1", "qty IN (1, 2) AND paid = true"),
        ("FROM delta_scan('s3://lake/dbo/sales/') SELECT qty WHERE qty = 2", "qty = 2"),
        ("SELECT * FROM delta.`/mnt/dbo/sales` VERSION AS OF 3 s WHERE s.qty = 3 LIMIT 5", "qty = 3"),
        ('/* {"app": "dbt"} */ SELECT * FROM {{ ref(\'sales\') }} WHERE qty = 4 -- it\'s', "qty = 4"),
        (
            "exec sp_executesql N'SELECT 1 FROM sales WHERE city = ''a'' AND qty > @p', N'@p int', @p=1",
            "city = 'a' AND qty > ?",
        ),
        (
            "SELECT a ->> 'b', [1, 2], x => y FROM sales TABLESAMPLE (1) WHERE odd(x -> x # 1) AND qty = 6 FOR UPDATE",
            "qty = 6",
        ),
        ("SELECT 1 FROM sales WHERE CASE WHEN a AND b THEN 1 END = 1 AND qty = 7", "qty = 7"),
        ("SELECT 1 FROM sales WHERE qty = 8 AND (item = 1 AND city = 'cut sho", "qty = 8 AND item = 1 AND city = ?"),
        ("SELECT 1 FROM sales LATERAL VIEW explode(xs) e AS x WHERE qty = 9", "qty = 9"),
    ]
    check(shoal, cases)


def test_filters_reach_the_table_through_the_query(shoal, sales):
    cases = [
        ("SELECT count(*) FROM sales", None),
        ("SELECT * FROM other WHERE qty = 1",),
        ("WITH sales AS (SELECT 1 AS qty) SELECT * FROM sales WHERE qty = 1",),
        (
            "WITH a (n) AS (SELECT qty FROM sales WHERE item = 1), b AS (FROM a) FROM b WHERE n = 2",
            "item = 1 AND qty = 2",
        ),
        ("SELECT [_].[n] FROM (SELECT [$T].[qty] AS [n] FROM [sales] AS [$T]) AS [_] WHERE [_].[n] = 1", "qty = 1"),
        (
            "SELECT * FROM (SELECT year(day) y, geo g FROM sales) WHERE y = 2024 AND g.zip = 1",
            YEAR + " AND geo.zip = 1",
        ),
        ("SELECT * FROM (SELECT qty, sum(item) item FROM sales GROUP BY qty) WHERE qty = 1 AND item = 2", "qty = 1"),
        ("SELECT qty FROM sales GROUP BY qty HAVING qty = 1 AND max(item) = 2", "qty = 1"),
        ("SELECT * FROM (SELECT * FROM sales WHERE item = 1 LIMIT 9) WHERE qty = 1", "item = 1"),
        ("SELECT * FROM (SELECT *, rank() OVER (ORDER BY id) r FROM sales) WHERE qty = 1", None),
        ("SELECT * FROM (SELECT qty FROM sales UNION ALL SELECT item FROM sales) WHERE qty = 1", "qty = 1", "item = 1"),
        ("SELECT * FROM (SELECT absent FROM sales) WHERE absent = 1", None),
        ("SELECT 1 FROM sales a, sales b WHERE a.qty = 1 AND b.item = 2", "qty = 1", "item = 2"),
        ("SELECT 1 FROM other, sales WHERE qty = 1 AND size = 2", "qty = 1"),
        ("SELECT 1 FROM sales s LEFT JOIN u ON s.qty = 1 AND s.id = u.id AND u.x = 1", None),
        ("SELECT 1 FROM u LEFT JOIN sales s ON s.qty = 1 WHERE s.id IS NULL", "qty = 1"),
        ("SELECT 1 FROM sales s FULL JOIN u ON s.qty = 1", None),
        ("SELECT 1 FROM sales JOIN u USING (item) WHERE u.item = 3", "item = 3"),
        ("SELECT 1 FROM sales s JOIN u ON s.item = u.k", None),
        ("SELECT 1 FROM sales s JOIN u ON s.item = u.k WHERE u.x = 1", "item JOINS 5% SCATTERED"),
        ("SELECT 1 FROM sales s JOIN u ON s.date_key = u.k WHERE u.x BETWEEN 1 AND 2", "date_key JOINS 10% ADJACENT"),
        ("SELECT 1 FROM sales, us, vs WHERE item = u_k AND u_v = v_k AND v_x = 1", "item JOINS 5% SCATTERED"),
        ("SELECT 1 FROM sales WHERE item IN (SELECT k FROM u WHERE qty = 1)", "item JOINS 5% SCATTERED"),
        ("SELECT 1 FROM sales WHERE item NOT IN (SELECT k FROM u WHERE x = 1)", None),
        ("SELECT 1 FROM sales s WHERE EXISTS (FROM u WHERE u.k = s.item AND u.x = 1)", "item JOINS 5% SCATTERED"),
        ("SELECT 1 FROM sales s WHERE NOT EXISTS (FROM u WHERE u.k = s.item AND s.qty = 1)", None),
        ("SELECT 1 FROM sales s WHERE qty < (SELECT avg(x) FROM u WHERE u.k = s.item)", None),
        ("SELECT (SELECT max(day) FROM sales WHERE qty = 1) FROM u", "qty = 1"),
        ("INSERT INTO sales (id) SELECT id FROM u",),
        ("INSERT INTO u (a, b) SELECT id, qty FROM sales WHERE qty = 1", "qty = 1"),
        ("CREATE TABLE u WITH (x = 1) AS (WITH a AS (FROM sales) SELECT * FROM a WHERE qty = 1)", "qty = 1"),
        ("UPDATE sales SET item = 2 WHERE qty = 1", "qty = 1"),
        ("UPDATE s SET item = 2 FROM u JOIN sales s ON 1 = 1 WHERE s.qty = 1", "qty = 1"),
        ("DELETE FROM sales USING u WHERE item = u.k AND u.x = 1", "item JOINS 5% SCATTERED"),
        (
            "MERGE INTO sales t USING u ON t.id = u.id AND t.qty = 1 WHEN MATCHED THEN DELETE",
            "qty = 1 AND id JOINS 1% SCATTERED",
        ),
        ("MERGE INTO sales t USING u ON t.id = u.id WHEN NOT MATCHED BY SOURCE THEN DELETE", None),
        ("CREATE VIEW v (n) AS SELECT qty FROM sales WHERE item = 1",),
        ("CREATE OR REPLACE TEMP VIEW db.w AS SELECT * FROM v",),
        ("SELECT * FROM db.w WHERE n = 2", "item = 1 AND qty = 2"),
        ("CREATE OR REPLACE VIEW v AS SELECT qty AS n FROM sales WHERE item = 3",),
        ("SELECT * FROM v WHERE n = 2", "item = 3 AND qty = 2"),
        ("CREATE VIEW unread AS SELECT * FROM sales WHERE item = 4", "item = 4"),
    ]
    check(shoal, cases)


def test_a_table_in_the_same_folder_tells_which_keys_pass(shoal, sales):
    shoal.sql("""CREATE TABLE days AS SELECT int(id) AS k, id DIV 100 AS season, id % 7 AS wd FROM range(1000);
                 CREATE TABLE items AS SELECT int(id) AS k, pmod(hash(id), 4) AS kind, id DIV 20000 AS lot
                 FROM range(200000)""")
    joins = [f"SELECT 1 FROM sales, days WHERE item = k AND {each}" for each in ("season = 2", "wd = 1", "season = ?")]
    joins += ["SELECT 1 FROM sales, days WHERE item = k AND season = 0 AND wd * 50 = 300 AND k + wd < 30"]
    joins += [f"SELECT 1 FROM sales JOIN items ON item = k WHERE {each} = 1" for each in ("kind", "lot")]
    found = [each for (each,) in filters_of(shoal, joins)]
    assert found[:4] == [
        "item >= 200 AND item <= 299",
        "item JOINS 14% SCATTERED",
        "item JOINS 5% SCATTERED",
        "item IN (6, 13, 20)",
    ]
    (kind, kind_lies), (lot, lot_lies) = (re.fullmatch(r"item JOINS (.*)% (.*)", each).groups() for each in found[4:])
    assert (float(kind), float(lot)) == (pytest.approx(25, abs=3), pytest.approx(10, abs=4))
    assert (kind_lies, lot_lies) == ("SCATTERED", "ADJACENT")
    # Each weekday has 143 rows, so a guessed twentieth of the rows leaves none of them out.
    check(shoal, [("SELECT 1 FROM sales, days WHERE item = wd AND season = ?", None)])


def test_windows_of_time_and_the_columns_read_are_noted(shoal, sales):
    weeks = ["current_date - 7", "DATEADD(day, -7, CAST(GETDATE() AS date))", "(now() - INTERVAL '1 week')::date"]
    queries = [f"SELECT city FROM (SELECT id, city, day FROM sales) WHERE day >= {each}" for each in weeks]
    (shoal.folder / "log.sql").write_text(";".join([*queries, "SELECT geo FROM sales WHERE qty = 1 ORDER BY id"]))
    *recent, other = describe(shoal, "log.sql").rows
    for row in recent:
        start = dt.date.fromisoformat(re.fullmatch(r"day >= DATE '(.*)'", row["filter"])[1])
        assert (dt.datetime.now(dt.timezone.utc).date() - start).days in (7, 8)
        assert (row["movesWithTime"], row["columnsRead"]) == (True, ["day", "city"])
    assert (other["movesWithTime"], other["columnsRead"]) == (False, ["id", "qty", "geo.zip", "geo.lat"])


def random_condition(rng, depth=0):
    if depth < 3 and rng.random() < 0.65:
        joined = rng.choice([" AND ", " OR "]).join(random_condition(rng, depth + 1) for _ in range(rng.randint(2, 3)))
        return f"{rng.choice(['', '', 'NOT '])}({joined})"
    sign, number, no = rng.choice(["=", "<", "<=", ">", ">=", "<>"]), rng.randrange(12), rng.choice(["", "NOT "])
    day = f"DATE '2023-12-01' + INTERVAL {rng.randrange(500)} DAY"
    return rng.choice(
        [
            f"qty {sign} {number}",
            f"{number}.5 {sign} qty",
            f"item - 3 {sign} {number}",
            f"qty {no}BETWEEN {number} AND {number + 3}",
            f"item {no}IN ({number}, {rng.randrange(12)})",
            f"item IS {no}NULL",
            f"day {sign} {day}",
            f"date_trunc('month', day) {sign} {day}",
            f"year(day) {sign} {2023 + number % 3}",
            f"city {no}LIKE '{rng.choice(['a', 'ab', 'b'])}%'",
            f"qty {sign} item",
        ]
    )


def test_no_row_that_a_query_needs_fails_its_filter(shoal, sales):
    rng, engine = random.Random(19), duckdb.connect()
    engine.sql("""CREATE TABLE sales AS SELECT (hash(i) % 12)::INT qty, nullif(hash(i, 1) % 13, 12)::INT item,
        DATE '2023-12-01' + (hash(i, 2) % 500)::INT AS day, ['a', 'ab', 'abc', 'b', 'c'][1 + i % 5] city
        FROM range(2000) r(i)""")
    conditions = list(dict.fromkeys(random_condition(rng) for _ in range(250)))
    found = filters_of(shoal, [f"SELECT * FROM sales WHERE {each}" for each in conditions])
    assert sum(each != [None] for each in found) > 80
    for condition, filters in zip(conditions, found, strict=True):
        kept = (filters[0] or "true") if filters else "false"
        lost = engine.sql(f"SELECT count(*) FROM sales WHERE {condition} AND ({kept}) IS NOT TRUE").fetchall()
        assert lost == [(0,)], (condition, kept)


TPCH_FILTERS = {  # the columns that each of a query's scans of the table is filtered on
    "lineitem": "1 shipdate; 3 orderkey shipdate; 4 orderkey; 5 orderkey suppkey; 6 discount quantity shipdate; "
    "7 orderkey shipdate suppkey; 8 orderkey partkey; 9 partkey; 10 orderkey returnflag; 12 receiptdate shipmode; "
    "14 shipdate; 15 shipdate; 15 shipdate; 17 partkey; 17 partkey; 18; 18; 19 partkey quantity shipinstruct shipmode",
    "part": "2 size; 8 type; 17 brand container; 19 brand container size; 20 name",
    "orders": "3 orderdate; 4 orderdate; 5 orderdate; 8 orderdate; 10 orderdate; 13; 21 orderstatus",
    "customer": "3 mktsegment; 5 nationkey; 7 nationkey; 13; 22 acctbal phone; 22 acctbal phone",
    "supplier": "2 nationkey; 2 nationkey; 7 nationkey; 11 nationkey; 11 nationkey; 20 nationkey suppkey; 21 nationkey",
    "partsupp": "2 partkey suppkey; 2 partkey suppkey; 9 partkey; 16 partkey; 20 partkey",
    "nation": "7 name; 7 name; 11 name; 11 name; 20 name; 21 name",
    "region": "2 name; 2 name; 5 name; 8 name",
}


@pytest.mark.parametrize("are_together", [True, False])
def test_every_tpch_query_is_understood_for_every_table(shoal, are_together):
    folder = distribution("lakebench").locate_file("lakebench/benchmarks/tpch/resources")
    queries = [(folder / f"queries/canonical/sf1000/q{number}.sql").read_text() for number in range(1, 23)]
    tables = dict(
        re.findall(
            r"(?is)create[^;(]* (\w+)\s*(\([^;]*\))", (folder / "ddl/canonical/ddl_v3.0.1.simple.sql").read_text()
        )
    )
    for table in TPCH_FILTERS:
        name = table if are_together else f"of_{table}.{table}"
        shoal.sql(f"CREATE SCHEMA IF NOT EXISTS of_{table}; CREATE TABLE {name} {tables[table]}")
    for table, expected in TPCH_FILTERS.items():
        found = filters_of(shoal, queries, table if are_together else f"of_{table}.{table}")
        assert [bool(each) for each in found] == [bool(re.search(rf"\b{table}\b", each)) for each in queries]
        for number, *columns in map(str.split, expected.split(";")):
            scans = [set(re.findall(r"\b[a-z]+_([a-z]+)", each or "")) for each in found[int(number) - 1]]
            assert any(scan >= set(columns) for scan in scans), (table, number, found[int(number) - 1])


def test_a_file_of_sql_is_divided_however_it_was_saved(shoal, sales):
    select = "SELECT 1 FROM sales\nWHERE qty ="
    text = f"""\ufeffSET x = 1; {select} 1;;\n{select} 2\nGO\n{select} 3 AND city = 'cut;\n{select} 4 AND city = 'é;b'
{select} 5\nUNION ALL\n{select} 6\nINSERT INTO u\n{select} 7; qty = 8\nqty = 9 AND\nqty > 0\nWHERE qty = 10;
select 1 /* again */ from SALES where qty = 1"""
    expected = [(2, "qty = 1"), (1, "qty = 2"), (1, "qty = 3 AND city = ?"), (1, "qty = 4 AND city = 'é;b'")]
    expected += [(1, f"qty = {number}") for number in range(5, 11)]
    saved = {
        "a.sql": text.encode(),
        "b.txt": text.replace("\n", "\r\n").encode("utf-16-le"),
        "c.sql.gz": gzip.compress(text.encode()),
        "d": text[1:].encode("cp1252"),
    }
    for name, content in saved.items():
        (shoal.folder / name).write_bytes(content)
        encoding = {"b.txt": "UTF-16", "d": "windows-1252"}.get(name)
        rows = describe(shoal, name, options=f"OPTIONS (encoding = '{encoding}')" if encoding else "").rows
        assert [(row["numRuns"], row["filter"]) for row in rows] == expected, name
    assert "option encoding" in describe(shoal, "b.txt", code=1).stderr


HISTORY = [('SELECT "id",\n qty FROM sales WHERE qty = 1', 3, 10.0), ("SELECT 1 FROM sales WHERE item = 2", 1, 30.0)]


def write_export(path, names, rows=HISTORY, title="", **dialect):
    path.parent.mkdir(exist_ok=True)
    records = [dict(zip(names, row, strict=False)) for row in rows]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    elif path.suffix == ".json":
        path.write_text(json.dumps(records, indent=1))
    else:
        with path.open("w", newline="") as file:
            file.write(title)
            csv.writer(file, **dialect).writerows([names, *(row[: len(names)] for row in rows)])


def weights(run):
    return [(row["filter"], row["numRuns"], float(row["weight"])) for row in run.rows]


def test_exports_give_counts_and_durations(shoal, sales, tmp_path):
    timed = [("qty = 1", 3, 1.0), ("item = 2", 1, 3.0)]
    usual = ["statement_text", "calls", "total_duration_ms"]
    for name in ("all/a.csv", "all/b.jsonl", "all/c.parquet", "d.json", "e.txt"):
        write_export(tmp_path / name, usual)
        assert weights(describe(shoal, name)) == timed, name
    assert weights(describe(shoal, "all")) == [("qty = 1", 9, 3.0), ("item = 2", 3, 9.0)]
    assert weights(describe(shoal, "all/*.csv")) == timed
    spelled = [(HISTORY[0][0], "3", "0,5 s"), (), (HISTORY[1][0], "1", "00:00:01.5")]
    write_export(tmp_path / "f.csv", ["Query Text", "Runs", "Duration"], spelled, "Query history\r\n", delimiter=";")
    assert weights(describe(shoal, "f.csv")) == timed
    grouped = [(HISTORY[0][0], "3.000", "1\xa0000,0"), (HISTORY[1][0], "1,000", "3.000,00"), ("COMMIT", "n/a", "")]
    write_export(tmp_path / "grouped.csv", usual, grouped)
    run = describe(shoal, "grouped.csv")
    assert (weights(run), "are no numbers" in run.stderr) == ([("qty = 1", 3000, 1000), ("item = 2", 1000, 3000)], True)
    write_export(tmp_path / "g.csv", ["query", "calls", "mean_exec_time"])
    assert weights(describe(shoal, "g.csv")) == [("qty = 1", 3, 2.0), ("item = 2", 1, 2.0)]
    write_export(tmp_path / "h.csv", ["command"])
    assert weights(describe(shoal, "h.csv")) == [("qty = 1", 1, 1.0), ("item = 2", 1, 1.0)]

    write_export(tmp_path / "odd.csv", ["a", "b", "c"])
    assert "--text-column" in describe(shoal, "odd.csv", code=1).stderr
    named = "OPTIONS (textColumn = 'a', countColumn = 'B', durationColumn = 'c')"
    assert weights(describe(shoal, "odd.csv", options=named)) == timed
    assert "no column z" in describe(shoal, "odd.csv", options="OPTIONS (textColumn = 'z')", code=1).stderr
    assert "no option nope" in describe(shoal, "odd.csv", options="OPTIONS (nope = 1)", code=1).stderr
    assert "absent.csv" in describe(shoal, "absent.csv", code=1).stderr


def test_exports_as_their_tools_save_them(shoal, sales, tmp_path):
    def check_file(name, content, expected, options=None):
        (tmp_path / name).write_bytes(content)
        run = describe(shoal, name, options=f"OPTIONS ({options})" if options else "")
        assert weights(run) == expected, name
        return run.stderr

    query, once = "SELECT * FROM sales WHERE city = 'Zürich'", [("city = 'Zürich'", 1, 1.0)]
    fabric = f"""start_time,total_elapsed_time_ms,command
NULL,NULL,"(@P1 decimal(9, 2),@P2 int)SELECT * FROM [dbo].[sales] WHERE qty=@P2"
2025-03-08 10:11:12.3450000,NULL,SET NOCOUNT ON {query}"""
    assert "no numbers" not in check_file("fabric.csv", fabric.encode("utf-8-sig"), [("qty = ?", 1, 1.0), *once])
    check_file("ssms.csv", f"7,2025-03-08,{query}".encode(), once, "textColumn = '_c2'")
    assert "_c0, _c1" in describe(shoal, "ssms.csv", code=1).stderr
    excel = f"Query\tDuration (ms)\r\n{query}\t1m 30s\r\nFROM sales WHERE qty = 1\t30000,000\r\n"
    timed = [("city = 'Zürich'", 1, 1.5), ("qty = 1", 1, 0.5)]
    check_file("excel.txt", excel.encode("utf-16"), timed, "encoding = 'UTF-16'")
    check_file("excel.gz", gzip.compress(excel.encode()), timed)
    assert "option encoding" in check_file("ansi.sql", query.encode("cp1252"), [("city = ?", 1, 1.0)])
    assert "no statements" in check_file("empty.csv", b"query\n", [])


def test_what_only_looks_like_a_filter_is_none(shoal, sales):
    two_schemas = "FROM raw.sales JOIN dbo.sales ON 1 = 1 WHERE"
    cases = [
        ("SELECT item, sum(qty) AS qty FROM sales GROUP BY item HAVING qty > 7 AND item = 1", "item = 1"),
        ("SELECT qty FROM sales WHERE item = 1 GROUP BY ROLLUP(qty) HAVING qty IS NULL", "item = 1"),
        ("FROM (SELECT qty FROM sales GROUP BY CUBE(qty)) WHERE qty IS NULL", None),
        ("FROM (SELECT * REPLACE (qty * -2 AS qty) FROM sales) WHERE qty = 9", None),
        ("FROM (SELECT qty FROM sales UNION ALL SELECT 1 FROM u LIMIT 5) WHERE qty = 1", None),
        ("FROM ((SELECT qty FROM sales) ORDER BY 1 LIMIT 5) WHERE qty = 1", None),
        ("FROM (SELECT id, qty FROM u UNION ALL BY NAME SELECT qty, id FROM sales) WHERE qty = 1", "qty = 1"),
        ("FROM sales WHERE qty <=> NULL AND item IS NOT DISTINCT FROM NULL", "qty IS NULL AND item IS NULL"),
        ("WITH sales AS (SELECT 1 AS qty) SELECT * FROM dbo.sales WHERE qty = 8", "qty = 8"),
        (f"{two_schemas} dbo.sales.qty = 1 AND raw.sales.item = 2", "qty = 1"),
        ("CREATE VIEW report.sales AS SELECT * FROM dbo.sales WHERE item = 3",),
        ("FROM dbo.sales WHERE qty = 4", "qty = 4"),
        ("FROM report.sales WHERE qty = 5", "item = 3 AND qty = 5"),
    ]
    check(shoal, cases)


def test_a_bare_filter_may_start_with_a_column_named_like_a_verb(shoal):
    shoal.sql("CREATE TABLE t (start INT)")
    found = filters_of(shoal, ["start + 1 > 5", "start NOT BETWEEN 1 AND 5", "START TRANSACTION"], "t")
    assert found == [["start >= 5"], ["start < 1 OR start > 5"], []]


def test_windows_of_an_old_history_move_to_the_newest_data(shoal, sales, tmp_path):
    shoal.sql("INSERT INTO sales (day, at) VALUES (DATE '2024-12-31', TIMESTAMP '2024-12-31 18:00:00Z')")
    cases = [
        ("day >= '2024-03-03'", "day >= DATE '2024-12-24'", True),
        ("day >= current_date - 7", "day >= DATE '2024-12-24'", True),
        ("day IN ('2024-03-09', '2024-03-02')", "day IN (DATE '2024-12-23', DATE '2024-12-30')", True),
        ("at > '2024-03-10 09:00:00Z'", "at > TIMESTAMP '2024-12-31 17:00:00Z'", True),
        ("day BETWEEN '0001-01-01' AND '2024-03-09'", "day >= DATE '0001-10-24' AND day <= DATE '2024-12-30'", True),
        ("day = '2023-12-24'", "day = DATE '2023-12-24'", False),
        ("day > '2020-01-01' AND qty = 3", "day > DATE '2020-01-01' AND qty = 3", False),
    ]
    expected = [case[1:] for case in cases]

    def found(start, options=""):
        rows = [(f"FROM sales WHERE {case[0]}", start) for case in cases]
        write_export(tmp_path / "log.csv", ["query_text", "START_TIME"], rows)
        run = describe(shoal, "log.csv", options=options)
        return [(row["filter"], row["movesWithTime"]) for row in run.rows], run.stderr

    for start in ("2024-03-10T10:00:00.000Z", "2024-03-10 02:00:00.000 -0800", 1710064800000, 1710064800):
        assert found(start)[0] == expected, start
    assert found("10/03/2024 10:00", "OPTIONS (timestampFormat = 'dd/MM/yyyy HH:mm')")[0] == expected
    filters, notices = found("10/03/2024 10:00")
    assert (filters[0], "--timestamp-format" in notices) == (("day >= DATE '2024-03-03'", False), True)
    # The table is a day behind the log, as it was when the queries ran.
    assert found("2025-01-01")[0][1] == ("day >= DATE '2024-12-25'", True)


def test_advice_reads_a_history_of_months_as_the_last_week(shoal, tmp_path):
    shoal.sql("""CREATE TABLE t TBLPROPERTIES (delta.targetFileSize = '8k') AS
        SELECT id, date_add(DATE '2024-01-01', CAST(pmod(hash(id), 366) AS INT)) AS day FROM range(30000)""")

    def advice(name, *flags):
        run = shoal.run("advise", "t", "--format", "json", "--queries", name, *flags)
        return [{key: value for key, value in row.items() if key != "advice"} for row in run.rows]

    days = [dt.date(2024, 2, 1) + dt.timedelta(10 * i) for i in range(30)]
    lines = [f'"SELECT \\"id\\" FROM t WHERE day > \'{day - dt.timedelta(7)}\'",{day:%d.%m.%Y}' for day in days]
    (tmp_path / "log.csv").write_text("\n".join(["query,ran", *lines]), encoding="utf-16")
    (tmp_path / "today.sql").write_text("SELECT id FROM t WHERE day > '2024-12-24';" * 30)
    flags = ["--encoding", "UTF-16", "--escape", "\\", "--timestamp-format", "dd.MM.yyyy"]
    assert advice("log.csv", *flags, "--start-column", "ran") == advice("today.sql") != advice("log.csv", *flags)


def test_a_log_may_be_in_a_bucket(shoal, sales):
    with Bucket() as bucket:
        shoal.conf |= {f"shoal.storage.{key}": value for key, value in bucket.options.items()}
        shoal.sql("CREATE TABLE delta.`gs://bucket/log` AS SELECT 'FROM sales WHERE qty = 1' AS query, 2 AS calls")
        assert weights(describe(shoal, "gs://bucket/log/*.parquet")) == [("qty = 1", 2, 2.0)]


def test_what_is_not_understood_is_counted_and_ends_nothing(shoal, sales, tmp_path):
    laughs = (
        "WITH v0 AS (FROM sales)" + "".join(f", v{i + 1} AS (FROM v{i} a, v{i} b)" for i in range(40)) + " FROM v40"
    )
    queries = ["COMMIT", "SELECT * FROM other", "what is this thing?", "nor is this one!", "absent = 1", laughs]
    queries += [f"SELECT 1 FROM sales WHERE {'(' * 100_000}", f"SELECT {'1,' * 600_000} 1 FROM sales", "qty = 1"]
    write_export(tmp_path / "log/a.jsonl", ["query"], [(each,) for each in queries])
    with (tmp_path / "log/a.jsonl").open("a") as file:
        file.write('{"query": "cut sh')
    (tmp_path / "log/b.parquet").write_text("damaged")
    run = describe(shoal, "log")
    assert weights(run) == [("qty = 1", 1, 1.0)]
    for expected in (
        "rejected 1 bad row",
        "passed over what could not be read of the query log .*b.parquet",
        r"has 9 statement\(s\): 1 used, 1 on other tables, 1 not queries, 6 skipped",
        r"skipped 2, such as query 3, because it is neither a query nor a filter: what is this thing\?",
        "query 5, because the table has no column absent",
        "query 6, because it has too many tables",
        "query 7, because it is nested over 100 deep",
        "query 8, because it is over 1 MiB long",
    ):
        assert re.search(expected, run.stderr), expected


def test_a_query_that_would_take_too_much_is_skipped(shoal, sales):
    many = range(20_000)
    narrowed = f"id IN ({','.join(map(str, many))})" + "".join(f" AND id > {i}" for i in many[:2000])
    joined = " AND ".join("a.id = b.id" for _ in many[:2000])
    queries = [f"FROM sales WHERE {narrowed}", f"FROM sales a, sales b WHERE {joined}", "FROM\xa0sales WHERE qty = 1"]
    queries.append(f"WITH {', '.join(f'v{i} AS (FROM u)' for i in many[:1001])} FROM sales")
    queries.append(f"SELECT {', '.join(f'a{i}' for i in many)} FROM sales WHERE f({', '.join(f'b{i}' for i in many)})")
    assert filters_of(shoal, queries) == [[], [], ["qty = 1"], [], []]


def test_which_names_mean_the_table(shoal, sales):
    def found(*names, options=""):
        text = "".join(f"SELECT 1 FROM {name} WHERE qty = {i};" for i, name in enumerate(names))
        (shoal.folder / "log.sql").write_text(text)
        return [int(row["filter"][-1]) for row in describe(shoal, "log.sql", options=options).rows]

    assert found("a", "b", "a, b") == [0, 1]
    assert found("a", "x.sales", "y.sales") == [1, 2]
    assert found("raw.sales", "dbo.sales", "sales", "warehouse.sales") == [1, 2, 3]
    assert found("x.a", "y.a", "sales", options="OPTIONS (loggedAs = 'y.a')") == [1]


def test_a_long_log_is_sampled_and_keeps_its_shares(shoal, sales, tmp_path):
    columns = ["id = {}", "id = {}", "id = {}", "qty = {}", "item = 1"]
    lines = (f"SELECT 1 FROM sales WHERE {columns[i % 5].format(i)} /* {'x' * 100} */;\n" for i in range(75_000))
    (tmp_path / "log.sql").write_text("".join(lines))
    run = describe(shoal, "log.sql", conf={"shoal.memory.limit": "128m"})
    assert (len(run.rows), "a sample of 10000" in run.stderr) == (10_000, True)
    shares = [
        sum(row["weight"] for row in run.rows if row["filter"].startswith(name)) for name in ("id", "qty", "item")
    ]
    assert list(map(float, shares)) == [pytest.approx(45_000, rel=0.05), pytest.approx(15_000, rel=0.08), 15_000]


AUTO = """CREATE TABLE {0} TBLPROPERTIES (delta.targetFileSize = '12k') AS SELECT id, pmod(hash(id), 10000) AS a,
    pmod(hash(id, 1), 10000) AS b FROM range(30000); ALTER TABLE {0} CLUSTER BY AUTO;"""


def records(shoal, table):
    return [path.read_text() for path in sorted((shoal.path(table) / "_shoal/filters").glob("*"))]


def test_auto_notes_the_keys_of_changes(shoal):
    shoal.sql(AUTO.format("t"))
    source = "(SELECT 1 AS a, 2 AS b) s"
    for statement, expected in (
        ("UPDATE t SET id = 0 WHERE a = 1 AND 5 < t.b AND id = b", ["= a\n< b\n"]),
        ("DELETE FROM t WHERE b IN (SELECT 7)", ["= b\n"]),
        ("DELETE FROM t WHERE a = 3 AND EXISTS (SELECT 1 FROM range(5) r WHERE r.id = t.b)", ["= a\n"]),
        (f"MERGE INTO t x USING {source} ON s.b = x.a AND s.a > 0 WHEN MATCHED THEN DELETE", ["= a\n"]),
        (f"MERGE INTO t USING {source} ON t.a = s.a WHEN NOT MATCHED BY SOURCE AND id < 0 THEN DELETE", []),
    ):
        before = records(shoal, "t")
        shoal.sql(statement)
        assert records(shoal, "t")[len(before) :] == expected, statement


def test_maintain_feeds_auto_from_a_log(shoal, tmp_path):
    def maintain(*flags):
        flags = ["--queries", "log.csv", "--text-column", "what", "--count-column", "times", "--format", "json", *flags]
        return shoal.run("maintain", shoal.warehouse, *flags)

    shoal.sql(AUTO.format("t") + AUTO.format("u") + "CREATE TABLE plain AS SELECT 1 AS a")
    rows = shoal.arrow("SELECT * FROM t")
    log = [
        ("SELECT * FROM t WHERE a = 98765", 5000),
        ("FROM [u] WHERE b BETWEEN @1 AND @2", 20),
        ("FROM plain WHERE a = 1", 9),
    ]
    write_export(tmp_path / "log.csv", ["what", "times"], log)
    assert sorted(row["outcome"] for row in maintain("--dry-run").rows) == ["healthy", "planned", "planned"]
    assert records(shoal, "t") == []
    for _ in range(2):
        maintain()
        assert [records(shoal, name) for name in ("t", "u", "plain")] == [["= a\n\n" * 500], ["< b\n\n" * 20], []]
        assert [shoal.row(f"DESCRIBE DETAIL {name}")["clusteringColumns"] for name in "tu"] == [["a"], ["b"]]
    assert_table_holds(shoal.path("t"), rows)
    assert "log was not used" in maintain("--include", "*plain").stderr


def test_the_command_takes_a_log_from_a_pipe_or_by_any_name(shoal, tmp_path):
    def keys(*flags, **options):
        return shoal.run("advise", "t", "--format", "json", "--queries", *flags, **options).rows[0]["keys"]

    shoal.sql(AUTO.format("t"))
    write_export(tmp_path / "it's [1].csv", ["x'y"], [("FROM facts WHERE b = ?",), ("FROM t WHERE a = ?",)])
    assert keys("-", input="a = 1") == ["a"]
    assert keys("it's [1].csv", "--text-column", "x'y") == ["a"]
    assert keys("it*.csv", "--text-column", "x'y", "--logged-as", "facts") == ["b"]
    assert "absent.sql" in shoal.run("advise", "t", "--queries", "absent.sql", code=2).stderr
    assert "goes with --queries" in shoal.run("optimize", "t", "--count-column", "n", code=2).stderr


@pytest.mark.in_process
def test_python_takes_a_log_or_a_list(shoal, package, tmp_path):
    shoal.sql(AUTO.format("t"))
    table = package.Table(shoal.path("t"))
    write_export(tmp_path / "log.csv", ["x"], [("FROM t WHERE b = ?",)])
    assert table.advise(["a = 1 -- it's one", "a = 2"])[0]["keys"] == ["a"]
    assert table.advise(tmp_path / "log.csv", query_options={"textColumn": "x"})[0]["keys"] == ["b"]
