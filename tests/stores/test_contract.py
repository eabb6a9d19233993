"""What every store has to do, and whole statements on top of it."""

import io
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import NO_RETENTION

import shoal as package
from bench.servers import Proxy
from harness import assert_same_rows, delta, parquet


def parquet_bytes(rows, **options):
    pq.write_table(rows, file := io.BytesIO(), **options)
    return file.getvalue()


def test_write_cluster_merge_four_writers_and_vacuum(shoal, place):
    table = delta(f"{place.url}/t")
    shoal.sql(f"""CREATE TABLE {table} TBLPROPERTIES (delta.enableDeletionVectors = true)
        AS SELECT id, id % 97 AS a, 0 AS v FROM range(40000)""")
    assert shoal.optimize(f"{place.url}/t", "--cluster-by", "a,id", "--target-size", "8k")["numFilesAdded"] > 8
    shoal.sql(f"""MERGE INTO {table} t USING range(39900, 40100) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET v = 1
        WHEN NOT MATCHED THEN INSERT (id, a, v) VALUES (s.id, s.id % 97, 1); DELETE FROM {table} WHERE a = 3""")

    def write(writer):
        shoal.sql(";".join(f"INSERT INTO {table} VALUES ({-5 * writer - turn - 1}, 0, 2)" for turn in range(5)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    shoal.sql(f"OPTIMIZE {table} FULL; VACUUM {table} RETAIN 0 HOURS", conf=NO_RETENTION)
    rows = [(id, id % 97, int(id >= 39900)) for id in range(40100) if id % 97 != 3] + [
        (-id - 1, 0, 2) for id in range(20)
    ]
    assert_same_rows(place.rows("t"), pa.table(list(map(list, zip(*rows))), ["id", "a", "v"]))
    names = place.names()
    assert len([name for name in names if "_delta_log" not in name]) == len(place.table("t").file_uris())
    assert "t/_delta_log/00000000000000000020.checkpoint.parquet" in names
    assert not [name for name in names if "/." in name]
    assert shoal.row(f"SELECT count(*) AS n FROM (SELECT * FROM {table})") == {"n": len(rows)}


def test_odd_letters_in_keys(shoal, place):
    values = ["a b", "a+b", "100%", "%41", "é日本", "a&b<c>", "a/b?c#d"]
    table, listed = delta(f"{place.url}/a b+c%20é"), ", ".join(f"('{value}', 1)" for value in values)
    shoal.sql(f"CREATE TABLE {table} (p STRING, n INT) PARTITIONED BY (p); INSERT INTO {table} VALUES {listed}")
    shoal.sql(f"UPDATE {table} SET n = 2; VACUUM {table} RETAIN 0 HOURS", conf=NO_RETENTION)
    assert all(name.startswith("a b+c%20é/") for name in place.names())
    assert len([name for name in place.names() if name.endswith(".parquet")]) == len(values)
    assert sorted(row["p"] for row in shoal.sql(f"SELECT p FROM {table} WHERE n = 2").rows) == sorted(values)
    shoal.sql(f"CREATE TABLE {delta(f'{place.url}/t')} PARTITIONED BY (p) AS SELECT * FROM {table}")
    assert_same_rows(place.rows("t"), pa.table({"p": values, "n": [2] * len(values)}))


def test_listings_and_deletes_go_past_one_page(shoal, place):
    count, table = 5100 if place.kind == "az" else 1100, delta(f"{place.url}/t")
    shoal.sql(f"CREATE TABLE {table} AS SELECT 1 AS a")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: place.put(f"t/stray-{number}", b"x"), range(count)))
    assert len(shoal.sql(f"VACUUM {table} RETAIN 0 HOURS DRY RUN", conf=NO_RETENTION).rows) == count
    if place.kind != "az":  # Azurite takes a minute over so many
        shoal.sql(f"VACUUM {table} RETAIN 0 HOURS", conf=NO_RETENTION)
        assert len([name for name in place.names() if "_delta_log" not in name]) == 1


def test_vacuum_lite_lists_no_folder_of_data_files(shoal, place):
    table = delta(f"{place.url}/t")
    shoal.sql(f"""CREATE TABLE {table} PARTITIONED BY (p) AS SELECT id, id AS p FROM range(4);
        DELETE FROM {table} WHERE p < 3""")
    place.put("t/p=0/unknown.parquet", b"x")
    place.put("t/p=2/_delta_log/00000000000000000000.json", b"{}")
    before = {name for name in place.names() if name.endswith(".parquet")}
    garbage = {name for name in before if name.startswith(("t/p=0/part", "t/p=1/part"))}
    assert len(garbage) == 2

    def vacuum(mode):
        """The folders that it lists, and what it says."""
        with Proxy(place.port) as proxy:
            run = shoal.sql(f"VACUUM {table} {mode} RETAIN 0 HOURS", conf=NO_RETENTION | place.through(proxy).conf)
        queries = [dict(parse_qsl(urlsplit(path).query)) for _, path in proxy.requests]
        prefixes = {query.get("prefix", "") for query in queries if {"prefix", "delimiter"} & set(query)}
        return {prefix.removeprefix(f"{place.folder}/") for prefix in prefixes}, " ".join(run.notices)

    logs = {f"t/{folder}_delta_log/" for folder in ("", "p=0/", "p=1/", "p=2/")}
    for count in (2, 0):  # the second time, the log names files that are gone
        listed, notices = vacuum("LITE")
        assert listed == logs | {"t/metadata/", "t/_iceberg/metadata/", "t/.hoodie/"}
        assert f"deleted {count:,} file" in notices
        assert {name for name in place.names() if name.endswith(".parquet")} == before - garbage
    assert {"t/", "t/p=3/"} <= vacuum("FULL")[0]


def test_a_large_file_goes_up_in_parts_and_comes_back_in_ranges(shoal, place):
    table, query = delta(f"{place.url}/t"), "SELECT id, sha2(string(id), 256) AS s FROM range(400000)"
    shoal.sql(f"CREATE TABLE {table} AS {query}", conf={"shoal.memory.limit": "128m"})
    assert pa.table(place.table("t").get_add_actions())["size_bytes"][0].as_py() > 16 << 20
    assert place.rows("t").num_rows == 400_000
    for limit in ("16m", "1g"):
        check = f"SELECT count(*) AS n FROM {table} WHERE s = sha2(string(id), 256)"
        assert shoal.row(check, conf={"shoal.memory.limit": limit}) == {"n": 400_000}


def test_source_files_results_and_conversion(shoal, place):
    for day in (1, 2):
        place.put(f"raw/day={day}/rows.parquet", parquet_bytes(pa.table({"id": range(1000)}), row_group_size=100))
    assert shoal.row(f"SELECT sum(day) AS n FROM {parquet(f'{place.url}/raw')} WHERE id > 499") == {"n": 1500}
    shoal.run("sql", f"SELECT id FROM {parquet(f'{place.url}/raw/*2/*.parquet')}", "-o", f"{place.url}/out.parquet")
    assert shoal.row(f"SELECT count(*) AS n FROM {parquet(f'{place.url}/out.parquet')}") == {"n": 1000}
    shoal.sql(f"CONVERT TO DELTA {parquet(f'{place.url}/raw')} PARTITIONED BY (day INT)")
    assert place.rows("raw").num_rows == 2000
    place.put("raw/day=1/rows.parquet", b"short")
    assert "truncated" in shoal.sql(f"SELECT sum(id) FROM {delta(f'{place.url}/raw')}", code=1).stderr
    assert "no files at" in shoal.sql(f"SELECT * FROM {parquet(f'{place.url}/ra')}", code=1).stderr


def test_a_warehouse_in_a_bucket(shoal, place):
    def sql(text):
        return shoal.sql(text, env={"SHOAL_WAREHOUSE": f"{place.url}/house"}).rows

    sql(f"""CREATE SCHEMA shop; CREATE TABLE shop.Sales AS SELECT 1 AS a; CREATE TABLE shop.sales2 AS SELECT 2 AS a;
        CREATE TABLE shop.far LOCATION '{place.url}/far' AS SELECT 3 AS a; UPDATE shop.sales SET a = 5;
        RESTORE shop.sales TO VERSION AS OF 0""")
    assert [row["tableName"] for row in sql("SHOW TABLES IN shop")] == ["Sales", "far", "sales2"]
    assert sql("SELECT a FROM SHOP.SALES UNION ALL SELECT a FROM shop.far") == [{"a": 1}, {"a": 3}]
    sql("DROP TABLE shop.sales; DROP TABLE shop.far")
    assert {name.split("/")[2] for name in place.names() if name.startswith("house")} == {".schema", "sales2"}
    assert shoal.sql(f"CREATE TABLE near LOCATION '{place.url}/far'; SELECT a FROM near; DROP TABLE near").rows == [
        {"a": 3}
    ]
    assert place.rows("far").num_rows == 1


def test_a_failed_write_leaves_nothing(shoal, place):
    query = "SELECT assert_true(id < 900000) IS NULL AS a, id FROM range(1000000)"
    shoal.sql(f"CREATE TABLE {delta(f'{place.url}/t')} AS {query}", code=1)
    assert place.names() == []


def test_wrong_credentials_and_a_missing_bucket_are_named(shoal, place):
    secret = {"s3": "aws_secret_access_key", "az": "account_key", "gs": "bearer_token"}[place.kind]
    said = shoal.run("describe", f"{place.url}/t", conf={f"shoal.storage.{secret}": "d3Jvbmc="}, code=1).stderr
    assert "Check the credentials" in said
    assert "d3Jvbmc" not in said
    assert f"{place.kind}://absent doesn't exist" in shoal.run("describe", f"{place.kind}://absent/t", code=1).stderr


@pytest.mark.in_process
def test_from_python_and_its_workers(place):
    rows = pa.table({"id": range(50_000), "a": [id * 7919 % 1000 for id in range(50_000)]})
    for batch in rows.to_batches(10_000):
        package.write(f"{place.url}/t", batch, "append", storage_options=place.options)
    table = package.Table(f"{place.url}/t", storage_options=place.options)
    with ThreadPoolExecutor(2) as pool:
        assert table.optimize(cluster_by=["a", "id"], target_size="8k", executor=pool)["numFilesRemoved"] == 5
    assert_same_rows(table.scan().to_arrow(), rows)
    assert_same_rows(place.rows("t"), rows)
