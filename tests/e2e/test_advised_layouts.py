"""ADVISE: its predictions hold, and its statements apply what it advises."""

import json
import random
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from harness import assert_table_holds, delta, latest_version, write_fragments

COLUMNS = """id, pmod(hash(id), 365) AS day, pmod(hash(id, 1), 100000) AS customer"""
AWKWARD = f"""{COLUMNS}, pmod(hash(id), 365) + pmod(hash(id, 2), 10) AS shipped,
    cast(1000000 / (1 + pmod(hash(id, 3), 1000000)) AS int) AS amount,
    CASE WHEN pmod(hash(id, 4), 15000) = 0 THEN 'failed' WHEN pmod(hash(id, 4), 2) = 0 THEN 'done' ELSE 'open' END
        AS status,
    CASE WHEN pmod(hash(id, 5), 20000) > 0 THEN pmod(hash(id, 6), 50) END AS store"""


def create(shoal, columns=COLUMNS, rows=50_000, size="16k", clauses="", properties="", name="t"):
    shoal.sql(f"""CREATE TABLE {delta(shoal.path(name))} {clauses} TBLPROPERTIES (delta.targetFileSize = '{size}'
                  {properties}) AS SELECT {columns} FROM range({rows})""")
    return shoal.path(name)


def advise(shoal, table, queries, *flags, code=0):
    log = shoal.folder / "log.sql"
    log.write_text(";\n".join(queries))
    return shoal.run("advise", table, "--queries", log, "--format", "json", *flags, code=code).rows


def apply(shoal, advice):
    shoal.sql(";".join(advice["statements"]))


def assert_explain_shows(shoal, table, filters, predicted, what=""):
    scans = shoal.sql(";".join(f"EXPLAIN SELECT * FROM {delta(table)} WHERE {each}" for each in filters)).rows
    shown = sum(scan["numBytesScanned"] / scan["numBytesTotal"] for scan in scans) / len(scans)
    predicted, file_count = float(predicted), scans[0]["numFilesTotal"]
    is_near = max(predicted, shown) <= 1.3 * min(predicted, shown) or abs(predicted - shown) <= 1 / file_count
    assert is_near, f"{what}: predicted {predicted:.3f}, but {shown:.3f} of {file_count} files"


def assert_predictions_hold(shoal, table, filters):
    rows = advise(shoal, table, filters)
    assert_explain_shows(shoal, table, filters, rows[0]["shareReadNow"], "now")
    assert [float(row["shareRead"]) for row in rows] == sorted(float(row["shareRead"]) for row in rows)
    for number, row in enumerate(rows):
        copy = shutil.copytree(table, shoal.path(f"copy{number}"))
        shoal.optimize(copy, "--cluster-by", ",".join(row["keys"]), "--conf", "shoal.optimize.verify=false")
        assert_explain_shows(shoal, copy, filters, row["shareRead"], row["keys"])
    if rows[0]["advice"]["statements"]:
        apply(shoal, rows[0]["advice"])
    assert_explain_shows(shoal, table, filters, rows[0]["advice"]["shareRead"], rows[0]["advice"])
    return rows


@pytest.mark.slow
@pytest.mark.parametrize(
    "filters",
    [
        "day = 100; customer = 99990; customer < 4",
        "day = 7; status = 'failed'",
        "day = 200; store IS NULL",
        "customer = 50000; amount > 40000",
        "day = 364; shipped = 373; shipped = 0; day = 9999",
    ],
)
def test_predictions_hold_for_values_that_an_even_sample_lacks(shoal, filters):
    assert_predictions_hold(shoal, create(shoal, AWKWARD, 300_000, "150k"), filters.split(";"))


def test_predictions_count_the_files_that_a_rewrite_would_make(shoal, tmp_path):
    rng = random.Random(1)
    rows = pa.table({name: [rng.randrange(300) for _ in range(60_000)] for name in "ab"})
    table = write_fragments(tmp_path / "t", rows, 60, configuration={"delta.targetFileSize": "8192"})
    assert_predictions_hold(shoal, table, ["a = 20", "b = 170", "a = 299", "b BETWEEN 3 AND 9"])


def test_predictions_know_that_the_log_cuts_strings_short(shoal):
    table = create(shoal, "concat(repeat('x', 40), pmod(hash(id), 1000)) AS url, hash(id, 1) AS other", 30_000, "8k")
    assert float(assert_predictions_hold(shoal, table, [f"url = '{'x' * 40}5'"])[0]["shareRead"]) == 1


def test_a_partitioned_table_gets_keys_inside_its_partitions(shoal):
    table = create(shoal, f"{COLUMNS}, cast(log2(1 + pmod(id, 15)) AS int) AS p", clauses="PARTITIONED BY (p)")
    rows = assert_predictions_hold(shoal, table, ["p = 3 AND customer = 77", "customer = 4321", "p = 0"])
    assert ([row["keys"] for row in rows], rows[0]["advice"]["keys"]) == ([["customer"]], ["customer"])
    assert DeltaTable(table).metadata().partition_columns == ["p"]


def test_applied_advice_keeps_the_rows_and_is_not_given_again(shoal):
    table = create(shoal, name="it's `odd`")
    before = shoal.arrow(f"SELECT * FROM {delta(table)}")
    queries = ["day = 5", "customer = 5", "day = ?", "customer = :c"]
    rows = advise(shoal, table, queries)
    advice = rows[0]["advice"]
    assert (latest_version(table), [row["advice"] for row in rows[1:]]) == (0, [None, None])
    assert (sorted(advice["keys"]), advice["numQueries"], advice["slower"]) == (["customer", "day"], 4, [])
    assert advice["queryBytes"] < advice["queryBytesNow"] / 3
    apply(shoal, advice)
    assert_table_holds(table, before)
    again = advise(shoal, table, queries)[0]["advice"]
    assert (again["action"], again["statements"], again["queriesToRepay"]) == ("keep", [], None)


def test_statements_quote_odd_column_names(shoal):
    names = ["`a,b`", "`it's.x`", "`back``tick \\`"]
    columns = ", ".join(f"pmod(hash(id, {number}), 1000) AS {name}" for number, name in enumerate(names))
    properties = ", delta.columnMapping.mode = 'name', delta.dataSkippingStatsColumns = 'id'"
    table = create(shoal, f"id, {columns}", 20_000, "8k", properties=properties)
    filters = [f"{name} BETWEEN 500 AND 520" for name in names]
    advice = advise(shoal, table, filters)[0]["advice"]
    assert sorted(advice["keys"]) == sorted(advice["statisticsColumns"]) == sorted(names)
    apply(shoal, advice)
    assert_explain_shows(shoal, table, filters, advice["shareRead"])


@pytest.mark.parametrize("queries", [["id = 500", "id BETWEEN 7 AND 900"], ["SELECT sum(day) FROM t"]])
def test_a_table_that_suits_its_queries_is_left_alone(shoal, queries):
    row = advise(shoal, create(shoal), queries)[0]
    assert (row["advice"]["action"], row["advice"]["statements"]) == ("keep", [])
    assert row["advice"]["shareRead"] == row["shareReadNow"]


def test_a_small_table_is_not_sorted_by_the_order_that_it_has(shoal):
    table = create(shoal, "id div 4 AS part, id % 16 AS cycle, md5(string(id)) AS note", size="128m")
    advice = advise(shoal, table, ["SELECT sum(cycle) FROM t WHERE part > 100"])[0]["advice"]
    assert advice["action"] == "keep"
    assert advice["queryBytesNow"] < next(table.glob("*.parquet")).stat().st_size / 5


def test_lookups_that_lose_the_load_order_are_named_and_get_a_bloom_filter(shoal):
    table = create(shoal)
    lookups = [f"SELECT * FROM t WHERE id = {number}" for number in (20_000, 30_000)]
    ranges = ["SELECT * FROM t WHERE id BETWEEN 100 AND 200"]
    advice = advise(shoal, table, [f"customer = {n * 331}" for n in range(300)] + ranges + lookups)[0]["advice"]
    assert advice["keys"] == ["customer"]
    slower = {each["query"]: each for each in advice["slower"]}
    assert {number: (each["example"], each["numQueries"]) for number, each in slower.items()} == {
        301: (ranges[0], 1),
        302: (lookups[0], 2),
    }
    assert slower[301]["queryBytes"] > 10 * slower[301]["queryBytesNow"]
    assert advice["bloomFilterColumns"] == ["id"]
    apply(shoal, advice)
    columns = pq.read_metadata(DeltaTable(table).file_uris()[0]).row_group(0)
    assert [bool(columns.column(i).bloom_filter_offset) for i in range(3)] == [True, False, False]


def test_a_bloom_filter_is_advised_where_the_order_is_worth_keeping(shoal):
    table = create(shoal, "id, md5(string(id)) AS token", 40_000, "32k")
    filters = [f"id BETWEEN {n * 900} AND {n * 900 + 200}" for n in range(40)] + ["token = '7fa2'"]
    advice = assert_predictions_hold(shoal, table, filters)[0]["advice"]
    assert (advice["action"], advice["bloomFilterColumns"], advice["slower"]) == ("index", ["token"], [])
    assert advise(shoal, table, filters)[0]["advice"]["action"] == "keep"


def test_a_key_that_every_query_names_is_ranked_and_loses_its_rank_again(shoal):
    table = create(shoal, "pmod(hash(id), 16) AS region, pmod(hash(id, 1), 100000) AS customer", 128_000)
    by_region = ["region = ?"] * 20 + ["region = ? AND customer = ?"] * 20
    advice = advise(shoal, table, by_region)[0]["advice"]
    assert (advice["keys"], advice["ranked"]) == (["region", "customer"], ["region"])
    apply(shoal, advice)
    assert DeltaTable(table).metadata().configuration["shoal.clustering.ranked"] == "region"
    advice = advise(shoal, table, ["customer BETWEEN 100 AND 900", "region = ?"])[0]["advice"]
    assert (sorted(advice["keys"]), advice["ranked"]) == (["customer", "region"], [])
    apply(shoal, advice)
    assert "shoal.clustering.ranked" not in DeltaTable(table).metadata().configuration


@pytest.mark.parametrize(("filter_", "action"), [("customer = 77", "cluster"), ("late = 77", "index")])
def test_a_column_without_statistics_gets_them(shoal, filter_, action):
    table = create(shoal, f"{COLUMNS}, id AS late", properties=", delta.dataSkippingNumIndexedCols = 2")
    row = advise(shoal, table, [filter_])[0]
    advice = row["advice"]
    assert (float(row["shareReadNow"]), advice["action"], advice["statisticsColumns"]) == (
        1,
        action,
        [filter_.split()[0]],
    )
    apply(shoal, advice)
    assert float(advice["shareRead"]) < 0.1
    assert_explain_shows(shoal, table, [filter_], advice["shareRead"])


def test_many_columns_are_cut_by_the_workload(shoal):
    rng = random.Random(2)
    table = create(
        shoal, "id % 7 AS pad, " + ", ".join(f"pmod(hash(id, {n}), 1000) AS c{n}" for n in range(6)), 60_000, "8k"
    )
    seen, unseen = ([f"c{n % 6} > {rng.randrange(950, 990)}" for n in range(60)] for _ in range(2))
    rows = advise(shoal, table, seen)
    advice = rows[0]["advice"]
    assert advice["action"] == "workloadCuts"
    assert float(advice["shareRead"]) < 0.7 * float(rows[0]["shareRead"])
    apply(shoal, advice)
    assert_explain_shows(shoal, table, unseen, advice["shareRead"])
    assert advise(shoal, table, unseen)[0]["advice"]["action"] == "keep"


@pytest.mark.slow
def test_lookups_in_one_large_file_get_smaller_files(shoal):
    table = create(shoal, ", ".join(f"xxhash64(id, {n}) AS c{n}" for n in range(12)), 450_000, "1g")
    advice = advise(shoal, table, ["SELECT * FROM t WHERE c0 = 5"])[0]["advice"]
    apply(shoal, advice)
    assert (advice["targetFileSize"], advice["numFiles"], len(DeltaTable(table).file_uris())) == (16 << 20, 3, 3)


def test_every_table_under_a_folder_gets_a_row_even_if_it_is_broken(shoal):
    for name in ("sales", "idle", "broken", "skipped"):
        create(shoal, rows=30_000, size="16k", name=f"lake/{name}")
    next(shoal.path("lake/broken").glob("*.parquet")).unlink()
    queries = ["SELECT * FROM sales s JOIN broken b ON s.id = b.id WHERE s.day = 5 AND b.customer = 3", "VACUUM x"]
    rows = advise(shoal, shoal.path("lake"), queries, "--exclude", "skipped", code=1)
    assert [(row["path"].rpartition("/")[2], row["advice"] and row["advice"]["action"]) for row in rows] == [
        ("idle", "keep"),
        ("sales", rows[1]["advice"]["action"]),
        ("broken", None),
    ]
    assert ("day" in rows[1]["advice"]["keys"], ".parquet" in rows[2]["error"]) == (True, True)


def test_a_log_that_never_reads_the_table_is_refused(shoal):
    create(shoal, rows=10)
    assert "none of the queries" in shoal.sql(f"ADVISE {delta(shoal.path('t'))} FOR 'absent = 2'", code=1).stderr


def test_the_summary_says_what_to_do_and_who_loses(shoal):
    table = create(shoal)
    statements = advise(shoal, table, ["customer = ?"] * 200 + ["id BETWEEN 1 AND 50"])[0]["advice"]["statements"]
    text = shoal.run("advise", table, "--queries", shoal.folder / "log.sql", "--format", "table").stdout
    assert text.startswith(f"{table}: cluster it by customer.")
    assert "Query 201 would read" in text
    assert all(f"{statement};" in text for statement in statements)


@pytest.mark.in_process
def test_python_gives_the_same_advice(shoal, package):
    table = create(shoal, name="lake/t")
    session, queries = package.connect(), ["SELECT * FROM t WHERE day = 5"]
    [alone], [under] = package.Table(table, session=session).advise(queries), session.advise(table.parent, queries)
    assert json.dumps(alone["advice"]) == json.dumps(under["advice"])
    for statement in alone["advice"]["statements"]:
        session.sql(statement)
    assert session.advise(table.parent, queries)[0]["advice"]["action"] == "keep"


def test_a_table_of_many_files_is_cut_just_as_predicted(shoal):
    """With a value this rare beside the median, a tree from another sample can read far more, or far less."""
    table = create(shoal, AWKWARD, 600_000, "90k")
    filters = ["status = 'failed'", "store IS NULL", "day = 100"]
    (row,) = [row for row in advise(shoal, table, filters) if len(row["keys"]) == 3]
    shoal.optimize(table, "--cluster-by", ",".join(row["keys"]))
    scans = shoal.sql(";".join(f"EXPLAIN SELECT * FROM t WHERE {each}" for each in filters)).rows
    assert 47 < scans[0]["numFilesTotal"] < 90
    shown = sum(scan["numBytesScanned"] / scan["numBytesTotal"] for scan in scans) / len(scans)
    assert float(row["shareRead"]) == pytest.approx(shown, rel=0.04)
