"""Encryption, Object Lock, requester pays and regions, against a gate that keeps the rules which MinIO doesn't."""

import base64
import hashlib
import random
import zlib
from urllib.parse import parse_qsl, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google_mock import GoogleMock, fault
from helpers import NO_RETENTION, ids, is_commit, only
from signing_in import account_sas, conf_of

import shoal as package
from bench.servers import KEY_ID, SECRET, Proxy

SSE = "x-amz-server-side-encryption"
KEY = bytes(range(32))
KEY_TEXT = base64.b64encode(KEY).decode()
TABLE = "delta.`s3://tests/t`"


def digest(name, data):
    return base64.b64encode(hashlib.new(name, data).digest()).decode()


def starting(request, prefix):
    return {
        name.lower().removeprefix(prefix): value
        for name, value in request.headers.items()
        if name.lower().startswith(prefix)
    }


class Amazon(GoogleMock):
    """A bucket with Object Lock, whose policy demands `encryption`. The objects' API is the same as Google's."""

    def __init__(self, encryption=None, region="us-east-1", tells_region_in=(), is_paid_for=False):
        super().__init__("tests", {""})
        self.encryption, self.is_paid_for = encryption or {}, is_paid_for
        self.region, self.tells_region_in = region, tells_region_in
        keys = {"access_key_id": KEY_ID, "secret_access_key": SECRET, "disable_bulk_delete": "true"}
        self.conf = conf_of(keys | {"endpoint": f"http://127.0.0.1:{self.server_port}", "allow_http": "true"})

    def redirect(self, request, is_bucket):
        has_header = "header" in self.tells_region_in or (is_bucket and request.command == "HEAD")
        region = f"<Region>{self.region}</Region>" * ("body" in self.tells_region_in)
        body = f"<Error><Code>AuthorizationHeaderMalformed</Code>{region}</Error>" if region else ""
        return 400, [("x-amz-bucket-region", self.region)] * has_header, body.encode()

    def answer(self, request):
        url, headers = urlsplit(request.path), request.headers
        query, is_bucket = dict(parse_qsl(url.query, keep_blank_values=True)), url.path == "/tests"
        if f"/{self.region}/s3/" not in headers["authorization"]:
            return self.redirect(request, is_bucket)
        signed = headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
        if {f"x-amz-{name}" for name in starting(request, "x-amz-")} - set(signed):
            return fault(403, "AccessDenied")
        if self.is_paid_for and headers["x-amz-request-payer"] != "requester":
            return fault(403, "AccessDenied")
        if request.command == "PUT" and headers["content-md5"] != digest("md5", request.body):
            return fault(400, "InvalidRequest")
        begins = "uploads" in query or (request.command == "PUT" and not query)
        needs_key = "-customer-key" in self.encryption and not is_bucket and request.command != "DELETE"
        if starting(request, SSE) != (self.encryption if begins or needs_key else {}):
            return fault(403, "AccessDenied") if begins else fault(400, "InvalidArgument")
        del headers["authorization"]
        if headers["if-none-match"]:
            headers["x-goog-if-generation-match"] = "0"
        return super().answer(request)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """A file whose rows take two parts to upload."""
    path, generator = tmp_path_factory.mktemp("large") / "rows.parquet", random.Random(1)
    pq.write_table(pa.table({"id": range(90), "b": [generator.randbytes(100_000) for _ in range(90)]}), path)
    return f"parquet.`{path}`"


def use_every_request(shoal, table, large, **options):
    """Whole uploads and ones in parts, commits, a checkpoint, reads, listings and deletions."""
    statements = f"""
        CREATE TABLE {table} TBLPROPERTIES (delta.checkpointInterval = 1) AS SELECT * FROM {large};
        INSERT INTO {table} VALUES (-1, NULL); DELETE FROM {table} WHERE b IS NULL; VACUUM {table} RETAIN 0 HOURS;
        SELECT sum(length(b)) FROM {table}"""
    assert shoal.value(statements, conf=NO_RETENTION | options.pop("conf", {}), **options) == 9_000_000


@pytest.mark.parametrize(
    ("options", "headers"),
    [
        ({}, {}),
        ({"server_side_encryption": "aes256"}, {"": "AES256"}),
        ({"sse_kms_key_id": "alias/lake"}, {"": "aws:kms", "-aws-kms-key-id": "alias/lake"}),
        (
            {"server_side_encryption": "aws:kms", "sse_bucket_key_enabled": "1"},
            {"": "aws:kms", "-bucket-key-enabled": "true"},
        ),
        (
            {"server_side_encryption": "aws:kms:dsse", "sse_kms_key_id": "k"},
            {"": "aws:kms:dsse", "-aws-kms-key-id": "k"},
        ),
        (
            {"server_side_encryption": "sse-c", "sse_customer_key_base64": KEY_TEXT},
            {"-customer-algorithm": "AES256", "-customer-key": KEY_TEXT, "-customer-key-md5": digest("md5", KEY)},
        ),
    ],
)
def test_every_upload_is_encrypted_and_has_a_checksum(shoal, large, options, headers):
    with Amazon(headers) as store:
        env = {f"AWS_{name.upper()}": value for name, value in options.items()}
        use_every_request(shoal, TABLE, large, conf=store.conf, env=env)
        assert any("partNumber=2" in path for _, path in store.requests)
        if headers:
            assert "the store refused" in shoal.sql(f"DELETE FROM {TABLE}", conf=store.conf, code=1).stderr


@only("s3")
@pytest.mark.parametrize(
    ("options", "header"),
    [
        ({"checksum_algorithm": "crc32"}, "x-amz-checksum-crc32"),
        ({"checksum_algorithm": "sha256"}, "x-amz-checksum-sha256"),
        ({"checksum_algorithm": "CRC64NVME", "unsigned_payload": "false"}, "x-amz-checksum-crc64nvme"),
    ],
)
def test_minio_accepts_the_other_checksums(shoal, place, large, options, header):
    class Checker(Proxy):
        def answer(self, request):
            is_signed = request.headers["x-amz-content-sha256"] != "UNSIGNED-PAYLOAD"
            is_right = is_signed == ("unsigned_payload" in options) and (
                request.command != "PUT" or request.headers[header]
            )
            return super().answer(request) if is_right else fault(400, "InvalidRequest")

    with Checker(place.port) as store:
        use_every_request(shoal, f"delta.`{place.url}/t`", large, conf=place.through(store).conf | conf_of(options))
    assert place.rows("t").num_rows == 90


def test_aws_itself_gets_the_cheap_checksum(shoal, large):
    """The mock is reached as a proxy, so that the endpoint can have a name like AWS's."""

    class Checker(GoogleMock):
        def answer(self, request):
            headers, crc = request.headers, base64.b64encode(zlib.crc32(request.body).to_bytes(4, "big")).decode()
            if request.command == "PUT" and (headers["x-amz-checksum-crc32"], headers["content-md5"]) != (crc, None):
                return fault(400, "BadDigest")
            if "?uploads" in request.path and headers["x-amz-checksum-algorithm"] != "CRC32":
                return fault(400, "InvalidRequest")
            if request.body.count(b"<Part>") != request.body.count(b"<ChecksumCRC32>"):
                return fault(400, "InvalidRequest")
            if headers["if-none-match"]:
                headers["x-goog-if-generation-match"] = "0"
            return super().answer(request)

    with Checker("tests", {""}) as store:
        options = {"endpoint": "http://s3.amazonaws.localhost", "proxy_url": f"http://127.0.0.1:{store.server_port}"}
        flags = dict.fromkeys(["allow_http", "skip_signature", "disable_bulk_delete"], "true")
        use_every_request(shoal, TABLE, large, conf=conf_of(options | flags))
    assert any("partNumber=2" in path for _, path in store.requests)


@only("az")
def test_azure_gets_a_customers_key_with_every_blob(shoal, place, large):
    class Checker(Proxy):
        def answer(self, request):
            is_blob = place.folder in urlsplit(request.path).path and request.command != "DELETE"
            wanted = {"algorithm": "AES256", "key": KEY_TEXT, "key-sha256": digest("sha256", KEY)} if is_blob else {}
            if starting(request, "x-ms-encryption-") != wanted:
                return 409, [("x-ms-error-code", "BlobUsesCustomerSpecifiedEncryption")], b""
            for name in wanted:  # Azurite takes none of them, and a SAS doesn't sign them
                del request.headers[f"x-ms-encryption-{name}"]
            return super().answer(request)

    with Checker(place.port) as store:
        table = f"delta.`{place.url}/t`"
        conf = place.through(store).conf | conf_of({"account_key": "", "sas_token": account_sas(), "max_retries": 0})
        use_every_request(shoal, table, large, conf=conf, env={"AZURE_STORAGE_ENCRYPTION_KEY": KEY_TEXT})
        assert "those of encryption included" in shoal.sql(f"SELECT * FROM {table}", conf=conf, code=1).stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"server_side_encryption": "sse-c"}, "give both or neither"),
        ({"sse_customer_key_base64": KEY_TEXT}, "give both or neither"),
        ({"server_side_encryption": "sse-c", "sse_customer_key_base64": KEY_TEXT[4:]}, "a key of 32 bytes"),
        ({"server_side_encryption": "AES256", "sse_kms_key_id": "k"}, "set that to aws:kms"),
    ],
)
def test_options_that_dont_go_together_are_refused_before_any_request(shoal, options, cause):
    with Amazon() as store:
        said = shoal.sql(f"CREATE TABLE {TABLE} (a INT)", conf=store.conf | conf_of(options), code=1).stderr
    assert (cause in said, KEY_TEXT[4:] in said, store.requests) == (True, False, [])


def test_the_requester_pays(shoal):
    with Amazon(is_paid_for=True) as store:
        statement = f"CREATE TABLE {TABLE} AS SELECT 1 AS a; SELECT a FROM {TABLE}"
        assert "given an access key" in shoal.sql(statement, conf=store.conf, code=1).stderr
        assert shoal.value(statement, conf=store.conf, env={"AWS_REQUEST_PAYER": "requester"}) == 1


@pytest.mark.parametrize("tells_region_in", [["header"], ["body"], []])
def test_a_wrong_region_is_corrected(shoal, tells_region_in):
    """A reply to HEAD has no body, so the statements begin with a HEAD and with a listing."""
    with Amazon(region="eu-north-1", tells_region_in=tells_region_in) as store:
        assert shoal.value(f"CREATE TABLE {TABLE} AS SELECT 1 AS a; SELECT a FROM {TABLE}", conf=store.conf) == 1
        assert len(shoal.sql("SHOW TABLES", "--warehouse", "s3://tests", conf=store.conf).rows) == 1


@pytest.mark.in_process
def test_a_session_that_has_expired_is_renewed_after_a_head_that_cant_say_so():
    class Expiring(Amazon):
        def answer(self, request):
            is_expired = request.headers["x-amz-security-token"] == "old"
            return fault(400, "ExpiredToken") if is_expired else super().answer(request)

    tokens, keys = iter(["old", "new"]), {"access_key_id": KEY_ID, "secret_access_key": SECRET}
    with Expiring() as store:
        store.objects["rows.csv"] = (b"id\n7\n", 0)
        session = package.connect(conf=store.conf, credentials=lambda _: keys | {"session_token": next(tokens)})
        assert session.sql("SELECT * FROM csv.`s3://tests/rows.csv`").count() == 1
    assert store.requests[0] == ("HEAD", "/tests/rows.csv")


@only("az")
def test_path_already_exists_is_a_version_that_is_taken(shoal, place, table):
    class Rival(Proxy):
        has_raced = False

        def answer(self, request):
            if is_commit(request) and not self.has_raced:
                self.has_raced = shoal.sql(f"INSERT INTO {table} VALUES (1)")
            answer = super().answer(request)
            return (409, [("x-ms-error-code", "PathAlreadyExists")], b"") if answer[0] in (409, 412) else answer

    with Rival(place.port) as store:
        shoal.sql(f"INSERT INTO {table} VALUES (2)", conf=place.through(store).conf)
    assert ids(place) == [0, 1, 2]
