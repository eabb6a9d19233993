"""Every storage option of delta-rs is honoured, makes no difference, or is refused by name."""

import re
import subprocess
import threading
from pathlib import Path

import pytest
from helpers import certify, only
from signing_in import Service, conf_of

from bench.servers import SECRET, Proxy
from harness import delta
from harness.program import PROGRAM

# The names that delta-rs and object_store take, without their prefixes.
CLIENT = """allow_http allow_invalid_certificates disable_system_certificates connect_timeout default_content_type
    http1_only http2_only http2_keep_alive_interval http2_keep_alive_timeout http2_keep_alive_while_idle
    http2_max_frame_size pool_idle_timeout pool_max_idle_per_host proxy_url proxy_ca_certificate proxy_excludes
    randomize_addresses read_timeout timeout user_agent"""
NAMES = {
    "aws_": f"""{CLIENT} access_key_id secret_access_key default_region region bucket bucket_name endpoint_url endpoint
        endpoint_url_s3 session_token token virtual_hosted_style_request s3_express imdsv1_fallback metadata_endpoint
        unsigned_payload checksum_algorithm container_credentials_relative_uri container_credentials_full_uri
        container_authorization_token_file web_identity_token_file role_arn role_session_name endpoint_url_sts
        skip_signature copy_if_not_exists conditional_put disable_tagging disable_bulk_delete request_payer
        server_side_encryption sse_kms_key_id sse_bucket_key_enabled sse_customer_key_base64 profile
        s3_addressing_style s3_locking_provider iam_role_arn s3_assume_role_arn iam_role_session_name
        s3_role_session_name s3_pool_idle_timeout_seconds sts_pool_idle_timeout_seconds
        s3_get_internal_server_error_retries s3_allow_unsafe_rename ec2_metadata_disabled ec2_metadata_timeout
        force_credential_load""",
    "azure_": f"""{CLIENT} client_id client_secret tenant_id authority_id authority_host endpoint msi_endpoint
        identity_endpoint object_id msi_resource_id federated_token_file use_fabric_endpoint use_azure_cli
        skip_signature container_name disable_tagging fabric_token_service_url fabric_workload_host
        fabric_session_token fabric_cluster_identifier credential_type""",
    "azure_storage_": """account_key access_key master_key account_name client_id client_secret tenant_id authority_id
        authority_host sas_key sas_token token use_emulator endpoint encryption_key""",
    "google_": f"""{CLIENT} service_account service_account_path service_account_key bucket bucket_name base_url
        application_credentials bearer_token skip_signature""",
    "mount_": "allow_unsafe_rename",
    "": """max_retries retry_timeout init_backoff backoff_config.init_backoff backoff.init_backoff max_backoff
        backoff_config.max_backoff backoff.max_backoff base backoff_config.base backoff.base max_concurrency
        concurrency_limit object_store_concurrency_limit certificate_path multi_threaded worker_threads thread_name
        enable_io enable_time""",
}


def test_every_name_of_delta_rs_is_known_and_in_the_manual(shoal):
    pairs = [(prefix, name) for prefix, names in NAMES.items() for name in names.split()]
    spellings = [spelling for prefix, name in pairs for spelling in (name, prefix + name, (prefix + name).upper())]
    shoal.sql(";".join(f"RESET shoal.storage.{spelling}" for spelling in spellings))
    docs = Path(__file__).parents[2] / "docs"
    manual = "".join((docs / f"{page}.md").read_text() for page in ("stores", "sign-in", "storage-options"))
    assert {name for _, name in pairs} - set(re.findall(r"`([\w.]+)[` ]", manual)) == set()


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("allow_invalid_certificates = true", "allow_invalid_certificates is not supported: .*certificate_path"),
        ("AWS_HTTP2_ONLY = on", "AWS_HTTP2_ONLY is not supported"),
        ("aws_s3_express = 1", "S3 Express"),
        ("server_side_encryption = kms", "takes AES256, aws:kms, aws:kms:dsse or sse-c"),
        ("checksum_algorithm = sha1", "takes CRC32, SHA256 or CRC64NVME"),
        ("credential_type = browser", "takes auto, bearer_token"),
        ("request_payer = me", "takes true or false"),
        ("max_concurrency = 0", "at least 1"),
        ("backoff.base = 0.5", "at least 1"),
    ],
)
def test_what_cant_be_honoured_is_refused_by_name(shoal, option, cause):
    assert re.search(cause, shoal.sql(f"SET shoal.storage.{option}", code=None).stderr)


def test_secrets_are_hidden(shoal):
    names = "sse_customer_key_base64 encryption_key fabric_session_token container_authorization_token proxy_url"
    listed = shoal.sql("SET", conf=conf_of(dict.fromkeys(names.split(), SECRET))).stdout
    assert (listed.count("(hidden)"), SECRET in listed) == (5, False)


def test_options_and_addresses_are_checked(shoal):
    assert (
        shoal.row("SET shoal.storage.AWS_SECRET_ACCESS_KEY = x; SET shoal.storage.aws_secret_access_key")["value"]
        == "(hidden)"
    )
    for statement, cause in {
        "SET shoal.storage.aws_secret = hunter2": "no storage option aws_secret",
        "SET shoal.storage.timeout = hunter2": "takes a time",
        "DESCRIBE delta.`s3://me:hunter2@bucket/t`": "goes in the storage options",
        "DESCRIBE delta.`az://container/t`": "names no account",
        "DESCRIBE delta.`abfss://container@elsewhere.invalid/t`": "not a host of Azure",
    }.items():
        said = shoal.sql(statement, code=None).stderr
        assert cause in said
        assert "hunter2" not in said


def test_variables_for_other_programs_change_nothing(shoal, table):
    names = "BUCKET BASE ENCRYPTION_KEY ALLOW_INVALID_CERTIFICATES HTTP2_ONLY S3_EXPRESS S3_ADDRESSING_STYLE OBJECT_ID"
    env = {prefix + name: "true" for prefix in ("", "AWS_", "AZURE_", "GOOGLE_") for name in names.split()}
    env |= {"TIMEOUT": "never", "PROXY_URL": "none", "AWS_IAM_ROLE_ARN": "another's", "AZURE_CREDENTIAL_TYPE": "?"}
    assert shoal.value(f"INSERT INTO {table} VALUES (1); SELECT count(*) FROM {table}", env=env) == 2


@only("s3")
def test_a_variable_that_counts_is_named_when_it_is_wrong(shoal, table):
    said = shoal.sql(f"SELECT * FROM {table}", env={"AWS_SERVER_SIDE_ENCRYPTION": "yes"}, code=1).stderr
    assert "the environment variable AWS_SERVER_SIDE_ENCRYPTION takes AES256" in said
    lock = conf_of({"conditional_put": "dynamo:locks"})
    assert "conditional_put says that" in shoal.sql(f"DELETE FROM {table}", conf=lock, code=1).stderr


class Recorder(Proxy):
    """It also serves as an HTTP proxy to its store."""

    def __init__(self, place, delay_seconds=0):
        super().__init__(place.port, delay_seconds)
        self.url, self.seen = f"http://127.0.0.1:{self.server_port}", []
        self.lock, self.busy, self.most_busy = threading.Lock(), 0, 0

    def answer(self, request):
        with self.lock:
            self.seen.append(request.headers)
            self.busy += 1
            self.most_busy = max(self.most_busy, self.busy)
        answer = super().answer(request)
        with self.lock:
            self.busy -= 1
        return answer


def test_the_agent_and_the_contents_type(shoal, place, table):
    with Recorder(place) as store:
        options = {"user_agent": "job/1", "default_content_type": "application/x-lake"}
        shoal.sql(f"INSERT INTO {table} VALUES (1)", conf=place.through(store).conf | conf_of(options))
    assert {headers["user-agent"] for headers in store.seen} == {"job/1"}
    name = "x-ms-blob-content-type" if place.kind == "az" else "content-type"
    assert {headers[name] for headers in store.seen if headers["content-length"]} == {"application/x-lake"}


@only("gs")
def test_a_proxy_and_what_it_excludes(shoal, place, table):
    with Recorder(place) as proxy:
        conf = conf_of({"proxy_url": proxy.url})
        assert shoal.value(f"SELECT id FROM {table}", conf=conf | conf_of({"proxy_excludes": "a.b,127.0.0.1"})) == 0
        assert not proxy.seen
        assert shoal.value(f"SELECT id FROM {table}", conf=conf) == 0
        assert proxy.seen


@only("s3")
@pytest.mark.parametrize(
    ("options", "host", "start"),
    [
        ({}, "localhost", "localhost/tests/t/"),
        ({"s3_addressing_style": "virtual"}, "localhost", "tests.localhost/t/"),
        ({"s3_addressing_style": "virtual"}, "tests.localhost", "tests.localhost/t/"),
        ({"virtual_hosted_style_request": "y"}, "localhost", "localhost/t/"),
    ],
)
@pytest.mark.usefixtures("place")
def test_where_the_buckets_name_goes(shoal, options, host, start):
    with Service(lambda *_: None) as proxy:
        port = f":{proxy.server_port}"
        options = {"endpoint": f"http://{host}{port}", "proxy_url": proxy.url} | options
        shoal.run("describe", "s3://tests/t", conf=conf_of(options), code=1)
    assert any(path.replace(port, "").startswith(f"http://{start}") for _, path in proxy.requests)


@only("gs")
def test_whom_to_trust(shoal, place, table, tmp_path):
    store = Proxy(place.port)
    certificate = certify(store, tmp_path)
    with store:
        shoal.conf["shoal.storage.google_base_url"] = f"https://127.0.0.1:{store.server_port}"
        query, alone = f"SELECT id FROM {table}", {"disable_system_certificates": "true"}
        assert shoal.value(query, conf=conf_of({"proxy_ca_certificate": certificate.read_text()})) == 0
        assert shoal.value(query, conf=conf_of(alone), env={"SSL_CERT_FILE": str(certificate)}) == 0
        assert (
            "needs the storage option certificate_path"
            in shoal.sql(query, conf=conf_of(alone), env={"SSL_CERT_FILE": ""}, code=1).stderr
        )
        assert "PEM text" in shoal.sql(query, conf=conf_of({"proxy_ca_certificate": certificate}), code=1).stderr


@only("gs")
@pytest.mark.parametrize("bundle", ["certs/ca-certificates.crt", "ca-bundle.pem", "cert.pem"])
def test_the_systems_authorities_are_found(place, table, tmp_path, bundle, monkeypatch):
    """In a mount namespace of its own, where a folder of the test's stands for /etc/ssl."""
    (tmp_path / "ssl" / "certs").mkdir(parents=True)
    inside = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount --bind "$0" /etc/ssl && "$@"',
        tmp_path / "ssl",
    ]
    if Path("/etc/pki/tls").exists() or subprocess.run([*inside, "true"], check=False).returncode:
        pytest.skip("the system's authorities can't be hidden here")
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    store = Proxy(place.port)
    certify(store, tmp_path).rename(tmp_path / "ssl" / bundle)
    conf = place.conf | conf_of({"google_base_url": f"https://127.0.0.1:{store.server_port}"})
    with store:
        command = [PROGRAM, "sql", f"SELECT id FROM {table}", *(f"--conf={key}={value}" for key, value in conf.items())]
        assert subprocess.check_output([*inside, *command, "--format=csv"]) == b"id\n0\n"


@only("gs")
def test_requests_at_once_are_limited(shoal, place):
    table = delta(f"{place.url}/t")
    shoal.sql(f"CREATE TABLE {table} PARTITIONED BY (p) AS SELECT id, id AS p FROM range(20)")
    with Recorder(place, 0.01) as store:
        env = {"OBJECT_STORE_CONCURRENCY_LIMIT": "2"}
        assert shoal.value(f"SELECT sum(id) FROM {table}", conf=place.through(store).conf, env=env) == 190
    assert store.most_busy <= 2


@only("gs")
def test_retries_follow_their_options(shoal, place):
    """With the default pauses, 100 retries would outlast the time at which a test is taken to hang."""

    def tries(**options):
        with Service(lambda *_: (503, [], b"")) as store:
            conf = place.through(store).conf | conf_of({"max_retries": 100} | options)
            assert "HTTP 503" in shoal.run("describe", f"{place.url}/t", conf=conf, code=1).stderr
        return len(store.requests)

    assert tries(**{"backoff_config.max_backoff": "2ms"}) > 100
    assert tries(**{"backoff.base": "1.0", "init_backoff": "1 millis", "retry_timeout": "1h 30m"}) > 100
    assert tries(retry_timeout="0.1s") < 100
