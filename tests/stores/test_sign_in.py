"""What signing in has in common on every cloud: callbacks, renewal, and handing credentials on."""

import threading
import time
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from deltalake import DeltaTable
from helpers import NO_RETENTION, only
from signing_in import KEYS, Service

import shoal as package
from bench.servers import KEY_ID, SECRET, Proxy


def test_nothing_is_asked_without_credentials(write):
    with Service(lambda *_: None) as instance:
        assert "there are no credentials" in write(1, metadata_endpoint=instance.url)
    assert not instance.requests


@pytest.mark.parametrize("place", ["s3", "gs"], indirect=True)
def test_instance_metadata_when_asked_for(write):
    def respond(request, _):
        if request.headers["metadata-flavor"] == "Google":
            return {"access_token": SECRET, "expires_in": 3599}
        if request.command == "PUT":
            return "session"
        return request.headers["x-aws-ec2-metadata-token"] == "session" and (
            KEYS if request.path.endswith("/role") else "role"
        )

    with Service(respond) as instance:
        write(instance_metadata=True, metadata_endpoint=instance.url)


@only("gs")
@pytest.mark.in_process
def test_a_callback_renews_a_token_that_is_refused_or_has_expired(place):
    mock, asked = place.files.mock, []

    def issue(bucket):
        asked.append(bucket)
        mock.tokens = {SECRET, f"token {len(asked)}"}
        if len(asked) == 4:
            raise ValueError("signed out")
        return (
            "token 1"
            if len(asked) == 1
            else {"token": f"token {len(asked)}", "expires_at": time.time() + 3600 * (len(asked) - 2)}
        )

    session = package.connect(place.url, storage_options=place.options, credentials=issue)
    session.sql("CREATE TABLE t AS SELECT 1 AS a")
    mock.tokens = {SECRET}
    session.sql("INSERT INTO t VALUES (2)")
    time.sleep(1.1)
    assert session.sql("SELECT a FROM t").to_polars()["a"].sum() == 3
    assert (asked, place.rows("dbo/t").num_rows) == (["gs://tests"] * 3, 2)
    mock.tokens = set()
    with pytest.raises(package.errors.StorageError, match="ValueError: signed out"):
        session.sql("SELECT a FROM t")


@only("gs")
@pytest.mark.in_process
def test_a_failed_early_renewal_keeps_the_token_that_still_holds(place):
    asked = []

    def issue(_):
        asked.append(True)
        if len(asked) > 1:
            raise ValueError("the catalog is down")
        return {"token": SECRET, "expires_at": time.time() + 600}

    session = package.connect(place.url, storage_options=place.options, credentials=issue)
    session.sql("CREATE TABLE t AS SELECT 1 AS a")
    assert session.storage_options(place.url)["bearer_token"] == SECRET  # which wants more than ten minutes
    session.sql("INSERT INTO t VALUES (2)")
    assert (len(asked), place.rows("dbo/t").num_rows) == (2, 2)
    place.files.mock.tokens = set()
    with pytest.raises(package.errors.StorageError, match="the catalog is down"):
        session.sql("SELECT a FROM t")


class PrefixGuard(Proxy):
    """As a store does with a catalog's credentials: a token is the one place that it is good for."""

    def answer(self, request):
        url = urlsplit(request.path)
        wanted = f"gs:/{unquote(url.path)}/{dict(parse_qsl(url.query)).get('prefix', '')}"
        token = request.headers["authorization"].removeprefix("Bearer ")
        if not wanted.startswith(f"{token}/"):
            return 403, [], b"<Error><Code>AccessDenied</Code></Error>"
        request.headers.replace_header("authorization", f"Bearer {SECRET}")
        return super().answer(request)


@only("gs")
@pytest.mark.in_process
def test_each_table_has_credentials_of_its_own(place):
    asked, refused = [], set()
    sales, more, clone, late = (f"{place.url}/{name}" for name in ("sales", "sales2", "deep/clone", "late"))

    def ask_catalog(path):
        if path not in (sales, more, clone, late, f"{place.url}/rows.csv"):
            refused.add(path)
            raise KeyError(path)
        asked.append(path)
        return path

    place.put("rows.csv", b"n\n1\n")
    with PrefixGuard(place.port) as store:

        def run(statements):
            asked.clear()
            options = place.through(store).options
            session = package.connect(place.url, NO_RETENTION, storage_options=options, table_credentials=ask_catalog)
            return session.sql(statements)

        run(f"""
            CREATE TABLE delta.`{sales}` PARTITIONED BY (p) AS SELECT id, id % 3 AS p FROM range(9);
            CREATE TABLE delta.`{more}` TBLPROPERTIES (delta.columnMapping.mode = 'name') AS SELECT 9 AS id, 0 AS p;
            MERGE INTO delta.`{sales}` AS t USING delta.`{more}` AS s ON t.id = s.id WHEN NOT MATCHED THEN INSERT *;
            OPTIMIZE delta.`{sales}`; VACUUM delta.`{sales}` RETAIN 0 HOURS;
            CREATE TABLE delta.`{clone}` SHALLOW CLONE delta.`{sales}`; DROP TABLE delta.`{more}`""")
        assert sorted(asked) == [clone, sales, more]
        total = run(f"""
            CREATE TABLE delta.`{late}` (a INT);
            SELECT sum(id) AS s FROM delta.`{clone}` CROSS JOIN csv.`{place.url}/rows.csv`""")
        assert total.to_polars()["s"][0] == 45
        assert sorted(asked) == [clone, late, f"{place.url}/rows.csv", sales]
    assert refused == {place.url, f"{place.url}/deep"}  # CREATE TABLE looks for a table above its own
    assert place.rows("sales").num_rows == 10


@only("gs")
@pytest.mark.in_process
def test_a_folder_that_was_mistaken_for_a_table_speaks_for_nothing_in_it(place):
    source = f"{place.url}/in/rows.csv"
    place.put("in/rows.csv", b"n\n1\n")
    session = package.connect(storage_options=place.options, table_credentials=lambda path: {source: SECRET}[path])
    with pytest.raises(package.errors.StorageError, match="KeyError"):
        session.sql(f"SELECT * FROM delta.`{place.url}/in`")
    assert session.sql(f"SELECT * FROM csv.`{source}`").count() == 1


@pytest.mark.in_process
def test_ten_thousand_tables_keep_their_own_credentials():
    def issue(path):
        asked.append(path)
        return path

    asked, tables = [], [f"gs://b/t{number * 7919 % 10_000}" for number in range(10_000)]
    session = package.connect(conf={"shoal.memory.limit": "256m"}, table_credentials=issue)
    for table in tables + tables[::100]:
        assert session.storage_options(table)["bearer_token"] == table
    assert asked == tables


@pytest.mark.parametrize(
    ("past", "future"),
    [
        (10**9, 4 * 10**9),
        (1e9 + 0.5, 4e9 + 0.5),
        (10**12, 4 * 10**12),
        ("2001-01-01T00:00:00Z", "2100-01-01T00:00:00Z"),
    ],
)
@pytest.mark.in_process
def test_an_end_may_be_written_as_catalogs_write_it(past, future):
    answers = iter(
        [{"token": "old", "expires_at": past}, {"token": "new", "expires_at": future}, {"token": "needless"}]
    )
    session = package.connect(credentials=lambda _: next(answers))
    assert [session.storage_options("gs://b/t")["bearer_token"] for _ in range(3)] == ["old", "new", "new"]


@only("gs")
@pytest.mark.in_process
def test_requests_that_wait_for_one_renewal_share_its_failure(place):
    class Revoker(Proxy):
        def answer(self, request):
            if request.command != "DELETE" or not request.path.endswith(".parquet"):
                return super().answer(request)
            all_have_come.wait()
            return 401, [], b""

    def issue(_):
        asked.append(True)
        if len(asked) > 1:
            time.sleep(0.5)
            raise ValueError("the catalog is down")
        return SECRET

    asked, all_have_come = [], threading.Barrier(12, timeout=30)
    with Revoker(place.port) as store:
        session = package.connect(conf=NO_RETENTION, storage_options=place.through(store).options, credentials=issue)
        session.sql(f"CREATE TABLE delta.`{place.url}/t` (a INT)")
        for number in range(12):
            place.files.mock.objects[f"{place.folder}/t/{number}.parquet"] = (b"old", 1e9)
        with pytest.raises(package.errors.StorageError, match="the catalog is down"):
            session.sql(f"VACUUM delta.`{place.url}/t` RETAIN 0 HOURS")
    assert len(asked) < 6


@pytest.mark.in_process
def test_a_table_callback_must_answer_in_storage_options():
    session = package.connect(table_credentials=lambda _: {"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET})
    with pytest.raises(package.errors.InvalidError, match="s3://b/t: the credentials callback gave no keys"):
        session.storage_options("s3://b/t")
    with pytest.raises(TypeError, match="either"):
        package.connect(credentials=str, table_credentials=str)


@pytest.mark.parametrize("place", ["s3", "az"], indirect=True)
@pytest.mark.in_process
@pytest.mark.usefixtures("table")
def test_the_options_that_are_handed_on_work_by_themselves(place):
    role = {"role_arn": "arn:aws:iam::1:role/lake"}
    options = package.connect(storage_options=place.options | role).storage_options(f"{place.url}/t")
    assert "role_arn" not in options
    assert ("session_token" in options) == (place.kind == "s3")
    assert package.Table(f"{place.url}/t", storage_options=options).delete() == 1
    assert DeltaTable(f"{place.url}/t", storage_options=options).version() == 1
