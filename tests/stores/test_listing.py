"""Listings, folders and times as the real services have them, which neither MinIO nor Azurite does."""

import random
import threading
import time
from urllib.parse import unquote

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake
from helpers import NO_RETENTION, is_commit
from onelake_mock import OneLakeMock

from bench.mock_stores import AdlsMock, BlobMock, S3Mock, azure_fault
from bench.scenarios.requests import OLD_SECONDS, put_long_log
from bench.servers import Proxy
from harness import delta

HOME = "Shop.Lakehouse/Tables"
T = f"{HOME}/t"
MOCKS = {"s3": S3Mock, "unsorted": S3Mock, "blob": BlobMock, "adls": AdlsMock, "onelake": OneLakeMock}


def on(*kinds):
    return pytest.mark.parametrize("store", kinds, indirect=True)


@pytest.fixture(params=MOCKS)
def store(request, shoal, monkeypatch):
    with MOCKS[request.param]() as mock:
        mock.is_sorted = request.param != "unsorted"
        if request.param == "onelake":
            monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{mock.server_port}")
        shoal.conf |= mock.conf | NO_RETENTION
        yield mock


def listings(store):
    return [unquote(url) for _, url in store.requests if "list-type=" in url or "comp=list" in url]


def ids(store, tmp_path):
    """As deltalake reads them."""
    copy = store.copy_out(T, tmp_path / f"copy {len(store.requests)}")
    return sorted(DeltaTable(copy).to_pyarrow_dataset().to_table()["id"].to_pylist())


@on("s3", "blob", "adls")
def test_opening_a_table_lists_one_page_of_a_long_log(shoal, store, tmp_path):
    store.page_entries = 20
    put_long_log(store, T, 205, tmp_path / "made", checkpoint=200)
    assert shoal.value(f"SELECT count(*) FROM {delta(store.url(T))}") == 1
    assert len(listings(store)) == 1


@on("adls")
@pytest.mark.parametrize("start_from", ["ignored", "refused", "empty"])
def test_no_commit_is_missed_where_a_listing_cannot_start_at_a_key(shoal, store, tmp_path, start_from):
    store.page_entries, store.start_from, table = 20, start_from, delta(store.url(T))
    put_long_log(store, T, 55, tmp_path / "made", checkpoint=50)
    shoal.sql(f"INSERT INTO {table} VALUES (1); INSERT INTO {table} VALUES (2)")
    assert ids(store, tmp_path) == [0, 1, 2]
    assert f"{T}/_delta_log/{56:020}.json" in store.files
    if start_from != "ignored":
        assert sum("startFrom" in url for url in listings(store)) == 1


def test_vacuum_of_a_wide_tree_deletes_exactly_the_garbage(shoal, store, tmp_path):
    """Names that begin with one another, sort around the slash or share half a letter, on pages of a few entries."""
    draw, store.page_entries = random.Random(type(store).__name__), 23
    values = sorted(
        {"".join(draw.choices("a1-.0", k=draw.randint(1, 4))) + "z" * draw.randint(0, 1) for _ in range(99)}
    )
    rows = pa.table({"id": range(len(values)), "p": values})
    write_deltalake(tmp_path / "made", rows, partition_by=["p"])
    store.copy_in(tmp_path / "made", T, OLD_SECONDS)
    folders = sorted({key.rpartition("/")[0] for key in store.files if "/p=" in key})
    assert len(folders) > 64
    strays = [f"{T}/{name}" for name in ("é", "è", "èa", "metadata2", "metadat", "_change_data", "p", "p=")]
    garbage = {f"{folder}/{name}" for folder in draw.sample(folders, 20) + strays for name in ("old", "in/side/old")}
    garbage.add(f"{T}/p=loose")
    spared = {f"{folder}/{name}" for folder in draw.sample(folders, 9) for name in ("_old", ".in/old", "_in/a/old")}
    for table in (f"{folders[3]}/nested", f"{T}/p=table", f"{T}/p=a/deep/er"):
        spared |= {f"{table}/{name}" for name in ("_delta_log/0.json", "A/old", "a/b/old", "0", "z")}
    spared |= {f"{T}/metadata/old", f"{T}/_other/old", f"{T}2/p=a/old", f"{T}.old"}
    if not isinstance(store, AdlsMock):  # the ways in which tools mark a folder
        spared |= {folders[0], f"{folders[1]}/", f"{strays[0]}/in", f"{folders[2]}//old", f"{folders[2]}/../old"}
    for key in garbage | spared:
        store.put(key, b"", OLD_SECONDS)
    store.put(f"{folders[5]}/young", b"")
    before = set(store.files)
    shoal.sql(f"VACUUM {delta(store.url(T))}")
    assert before - set(store.files) == garbage
    assert shoal.value(f"SELECT count(*) FROM {delta(store.url(T))}") == len(values)
    if not isinstance(store, OneLakeMock):
        assert not any(f"prefix={T}/&" in f"{url}&" and "delimiter" not in url for url in listings(store))


@on("onelake")
def test_vacuum_of_a_wide_table_enters_no_shortcut(shoal, store):
    table = delta(store.url(T))
    shoal.sql(f"CREATE TABLE {table} PARTITIONED BY (p) AS SELECT id, id AS p FROM range(80)")
    store.put("Other.Lakehouse/Files/raw/old", b"", OLD_SECONDS)
    store.shortcuts = {f"{T}/{name}": "Other.Lakehouse/Files/raw" for name in ("p=800", "p=7/inner")}
    shoal.sql(f"VACUUM {table}")
    assert store.under("Other.Lakehouse")
    assert not any("p=800" in url or "inner" in url for url in listings(store))


@on("adls", "onelake")
def test_drop_leaves_no_folder(shoal, store):
    house = {"SHOAL_WAREHOUSE": store.url(HOME)}
    shoal.sql("CREATE TABLE t PARTITIONED BY (p, q) AS SELECT id, id % 70 AS p, 1 AS q FROM range(70)", env=house)
    store.make_folder(f"{HOME}/dbo/t/_delta_log/_staged_commits")
    store.make_folder(f"{HOME}/dbo/t/empty")
    shoal.sql("DROP TABLE t", env=house)
    assert (store.files, store.folders) == ({}, {"Shop.Lakehouse", HOME, f"{HOME}/dbo"})


@on("adls", "onelake")
def test_a_create_that_fails_leaves_no_folder(shoal, store):
    store.make_folder(HOME)
    shoal.fails(f"CREATE TABLE {delta(store.url(T))} AS SELECT 1 DIV (id - 3) AS id FROM range(5)", "zero")
    assert (store.files, store.folders) == ({}, {"Shop.Lakehouse", HOME})


@on("adls", "onelake")
@pytest.mark.parametrize("mode", ["FULL", "LITE"])
def test_vacuum_removes_the_folders_that_it_empties_and_asks_about_no_other(shoal, store, tmp_path, mode):
    table = delta(store.url(T))
    shoal.sql(f"""CREATE TABLE {table} PARTITIONED BY (p, q) AS SELECT id, id DIV 2 AS p, id AS q FROM range(6);
        DELETE FROM {table} WHERE id < 3; VACUUM {table} {mode} RETAIN 0 HOURS""")
    left = {key.removeprefix(f"{T}/") for key in store.folders if "p=" in key}
    assert left == {"p=1", "p=1/q=3", "p=2", "p=2/q=4", "p=2/q=5"}
    assert not any(method == "DELETE" and "p=2" in unquote(url) for method, url in store.requests)
    assert ids(store, tmp_path) == [3, 4, 5]


@on("s3", "adls", "onelake")
def test_maintain_passes_over_the_empty_log_of_a_dropped_table(shoal, store):
    shoal.sql(f"CREATE TABLE {delta(store.url(T))} AS SELECT 1 AS id")
    if isinstance(store, AdlsMock):
        store.make_folder(f"{HOME}/gone/_delta_log/_sidecars")
    else:
        store.put(f"{HOME}/gone/_delta_log/", b"")
    assert [row["path"] for row in shoal.run("maintain", store.url(HOME), "--format", "json").rows] == [store.url(T)]
    shoal.sql(f"CREATE TABLE {delta(store.url(f'{HOME}/gone'))} AS SELECT 1 AS id")


@on("onelake")
def test_an_item_may_be_spelled_in_another_case_than_onelake_lists_it(shoal, store, tmp_path):
    table = delta(store.url(T.replace(".Lakehouse", ".lakehouse")))
    shoal.sql(f"""CREATE TABLE {table} PARTITIONED BY (p) AS SELECT 1 AS id, 1 AS p; INSERT INTO {table} VALUES (2, 1);
        OPTIMIZE {table}; VACUUM {table} RETAIN 0 HOURS""")
    assert len(store.under(f"{T}/p=1")) == 1
    assert ids(store, tmp_path) == [1, 2]


@on("s3")
@pytest.mark.parametrize("is_listed", [True, False], ids=["listed", "missed by a listing"])
def test_a_commit_whose_time_differs_by_head_is_not_taken_for_a_new_table(shoal, store, tmp_path, is_listed):
    """Rivals take the versions of two attempts. The second attempt must recognise the winner of the first."""
    table, answer, rivals = delta(store.url(T)), store.answer, [[1, 2], [3]]
    shoal.sql(f"CREATE TABLE {table} AS SELECT 0 AS id")
    store.head_skew_seconds = 1
    name = f"{T}/_delta_log/{{:020}}.json".format

    def with_rivals(request):
        if is_commit(request) and rivals:
            for version in rivals.pop(0):
                store.put(name(version), b'{"commitInfo":{"operation":"WRITE"}}\n')
        if is_listed or "list-type" not in request.path or len(rivals) != 1:
            return answer(request)
        status, headers, body = answer(request)
        checkpoint = name(2).replace("json", "checkpoint.parquet")  # which shows that version 2 exists
        return status, headers, body.replace(name(2).encode(), checkpoint.encode())

    store.answer = with_rivals
    store.requests.clear()
    shoal.sql(f"INSERT INTO {table} VALUES (1)")
    assert sum(method == "PUT" and url.endswith(".parquet") for method, url in store.requests) == 1  # it ran once
    assert ids(store, tmp_path) == [0, 1]


@on("s3")
def test_a_source_file_whose_time_differs_by_head_has_not_changed(shoal, store):
    store.put("in/a.csv", b"id\n1\n")
    store.head_skew_seconds = 1
    assert shoal.value(f"SELECT count(*) FROM csv.`{store.url('in')}`") == 1
    store.head_skew_seconds = 2
    shoal.fails(f"SELECT count(*) FROM csv.`{store.url('in')}`", "changed while it was being read")


@on("s3", "blob")
def test_a_clean_up_that_stops_half_way_harms_nothing_and_is_finished_later(shoal, store, tmp_path):
    table, delete, stuck = delta(store.url(T)), store.delete, f"{T}/_delta_log/{7:020}.json"
    put_long_log(store, T, 30, tmp_path / "made", checkpoint=20, age_seconds=OLD_SECONDS)
    store.put(f"{T}/_delta_log/.{3:020}.json.crc", b"crc")
    store.delete = lambda key: azure_fault(403, "Denied") if key == stuck else delete(key)
    assert "log clean-up failed" in shoal.run("sql", f"INSERT INTO {table} VALUES (1)").stderr
    log = sorted(store.under(f"{T}/_delta_log"))
    assert log[:2] == [stuck, f"{T}/_delta_log/{20:020}.checkpoint.parquet"]
    assert ids(store, tmp_path) == [0, 1]
    store.delete = delete
    shoal.sql(f"VACUUM {table}; CHECK TABLE {table}" + f"; INSERT INTO {table} VALUES (2)" * 8)
    assert stuck not in store.files
    assert ids(store, tmp_path) == [0, 1] + [2] * 8


@on("s3")
def test_neither_changes_nor_times_are_read_across_a_gap_that_a_clean_up_left(shoal, store):
    table, name = delta(store.url(T)), f"{T}/_delta_log/{{:020}}.json".format
    properties = "delta.enableChangeDataFeed = true, delta.checkpointInterval = 4"
    inserts = "".join(f"; INSERT INTO {table} VALUES ({version})" for version in range(1, 6))
    shoal.sql(f"CREATE TABLE {table} TBLPROPERTIES ({properties}) AS SELECT 0 AS id{inserts}")
    for version in range(6):  # a day apart, from 1 January 2020
        store.files[name(version)] = (store.files[name(version)][0], 1577836800 + version * 86400)
    del store.files[name(2)]
    changes = f"SELECT sum(id) FROM table_changes('{table}', {{}})".format
    for bounds in ("1", "2", "1, 2", "'2020-01-01 12:00:00'"):
        shoal.fails(changes(bounds), "no longer holds version 2")
    assert [shoal.value(changes(bounds)) for bounds in ("4", "1, 1")] == [9, 1]
    shoal.fails(f"RESTORE {table} TO TIMESTAMP AS OF '2020-01-03 12:00:00'", "between versions 1 and 3")
    assert shoal.value(f"SELECT count(*) FROM {table} TIMESTAMP AS OF '2020-01-05 12:00:00'") == 5


@on("s3", "onelake")
def test_a_drop_that_stops_half_way_leaves_no_older_version(shoal, store):
    house, delete = {"SHOAL_WAREHOUSE": store.url(HOME)}, store.delete
    shoal.sql("CREATE TABLE t AS SELECT 0 AS id; INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)", env=house)
    store.delete = lambda key: azure_fault(403, "Denied") if key.endswith(f"{0:020}.json") else delete(key)
    assert "DROP TABLE again" in shoal.run("sql", "DROP TABLE t", env=house, code=1).stderr
    assert f"{HOME}/dbo/t/_delta_log/{2:020}.json" in store.files
    store.delete = delete
    shoal.sql("DROP TABLE t", env=house)
    assert not store.files


@on("s3")
def test_a_rerun_reads_a_replaced_table_and_source_afresh(shoal, store, tmp_path):
    table, answer = delta(store.url(T)), store.answer
    shoal.sql(f"CREATE TABLE {table} AS SELECT 7 AS id; INSERT INTO {table} VALUES (8)")
    shoal.sql(f"INSERT INTO {table} VALUES (0)")  # the version that the statement will try first
    store.put("in.csv", b"id\n9\n")
    replacement, store.files = store.files, {}
    shoal.sql(f"CREATE TABLE {table} AS SELECT 1 AS id; INSERT INTO {table} VALUES (3)")
    store.put("in.csv", b"id\n2\n")
    store.files = {key: (data, modified - 60) for key, (data, modified) in store.files.items()}

    def with_replacement(request):
        if is_commit(request) and replacement:
            store.files = dict(replacement)
            replacement.clear()
        return answer(request)

    store.answer = with_replacement
    source = f"csv.`{store.url('in.csv')}`"
    shoal.sql(f"INSERT INTO {table} SELECT id + 10 FROM {table} UNION ALL SELECT CAST(id AS INT) FROM {source}")
    assert ids(store, tmp_path) == [0, 7, 8, 9, 10, 17, 18]


@on("onelake")
def test_a_session_closes_most_connections_between_statements(shoal, store):
    """Each deletion waits until there are more connections than may be kept. The mock has a thread for each."""
    table, crowd, answer, most_open = delta(store.url(T)), threading.Event(), store.answer, []
    shoal.sql(f"CREATE TABLE {table} AS SELECT 1 AS id")
    for number in range(800):
        store.put(f"{T}/old{number}", b"", OLD_SECONDS)
    connections = set()

    def counting(request):
        connections.add(threading.current_thread())
        if len(connections) >= 90:
            crowd.set()
        if request.command == "DELETE" and "/old" in request.path:
            assert crowd.wait(20)
        if "last.csv" in request.path and not most_open:
            for _ in range(200):
                most_open[:] = [sum(thread.is_alive() for thread in connections)]
                time.sleep(0.05 * (most_open[0] > 64))
        return answer(request)

    store.answer = counting
    store.put(f"{HOME}/last.csv", b"id\n1\n")
    shoal.sql(f"VACUUM {table}; SELECT * FROM csv.`{store.url(HOME)}/last.csv`")
    assert most_open[0] <= 64 < len(connections)


@on("blob")
def test_a_batch_that_finds_nothing_is_not_taken_for_a_deletion(shoal, store):
    shoal.sql(f"CREATE TABLE {delta(store.url(T))} AS SELECT 1 AS id")
    for number in range(2):
        store.put(f"{T}/old{number}", b"", OLD_SECONDS)
    delete_many = store.delete_many
    store.delete_many = lambda body: delete_many(body.replace(b"/old", b"/elsewhere"))
    shoal.sql(f"VACUUM {delta(store.url(T))}")
    assert not any("old" in key for key in store.files)


@pytest.mark.parametrize(("store", "obstacle"), [("blob", "refused"), ("s3", "turned off")], indirect=["store"])
def test_files_are_deleted_one_by_one_where_batches_are_not_to_be_had(shoal, store, obstacle):
    shoal.sql(f"CREATE TABLE {delta(store.url(T))} AS SELECT 1 AS id")
    for number in range(5):
        store.put(f"{T}/old{number}", b"", OLD_SECONDS)
    store.takes_batches = obstacle != "refused"
    shoal.sql(f"VACUUM {delta(store.url(T))}", conf={"shoal.storage.disable_bulk_delete": obstacle == "turned off"})
    assert not any("old" in key for key in store.files)
    assert store.counts()["POST"] == (obstacle == "refused")


@pytest.mark.parametrize("place", ["s3", "az"], indirect=True)
def test_the_servers_take_flat_listings_and_batches_of_deletions(shoal, place):
    table = delta(f"{place.url}/t")
    shoal.sql(f"""CREATE TABLE {table} PARTITIONED BY (p) AS SELECT id, 'a b+é' || id AS p FROM range(70);
        DELETE FROM {table} WHERE id > 0""")
    with Proxy(place.port) as proxy:
        shoal.sql(f"VACUUM {table} RETAIN 0 HOURS", conf=NO_RETENTION | place.through(proxy).conf)
    assert sum(name.endswith(".parquet") for name in place.names()) == 1
    assert len(proxy.requests) < 69
