"""Ways to sign in to S3. MinIO checks each signature, and its own token service those that assume a role."""

import hashlib
import json
import re

import pytest
from helpers import only
from signing_in import KEYS, Service, conf_of, fake_program

import shoal as package
from bench.servers import KEY_ID, SECRET, Proxy

KEYS_XML = f"<Credentials>{''.join(f'<{key}>{value}</{key}>' for key, value in KEYS.items())}</Credentials>"
ROLE = "arn:aws:iam::1:role/lake"


def signer(request):
    """The key and the service of a request's signature."""
    found = re.search(r"Credential=([^/]+)/\d+/[^/]+/(\w+)/", request.headers.get("authorization", ""))
    return found and found.groups()


def configure(home, config):
    (home / ".aws").mkdir(exist_ok=True)
    (home / ".aws" / "config").write_text(config)


class Watcher(Proxy):
    def __init__(self, place):
        super().__init__(place.port)
        self.url, self.signers = f"http://127.0.0.1:{self.server_port}", []

    def answer(self, request):
        self.signers.append(signer(request))
        return super().answer(request)


@only("s3")
def test_aws_variables_profiles_and_a_process(write, tmp_path):
    write(env={"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET})
    write(aws_access_key_id=KEY_ID, aws_secret_access_key=SECRET, env={"AWS_SESSION_TOKEN": "of other keys"})
    (tmp_path / ".aws").mkdir()
    (tmp_path / "keys.json").write_text(json.dumps(KEYS | {"Version": 1}))
    (tmp_path / ".aws" / "credentials").write_text(
        "[other]\r\naws_access_key_id=x\r\n\r\n[default]\r\n# mine\r\n"
        f"AWS_ACCESS_KEY_ID = {KEY_ID}\r\naws_secret_access_key = {SECRET}"
    )
    (tmp_path / ".aws" / "config").write_text(
        "[profile tool]\ncredential_process = cat keys.json\n[profile broken]\ncredential_process = false\n"
    )
    write()
    write(env={"AWS_PROFILE": "tool"})
    assert "credential_process failed" in write(1, aws_profile="broken")
    assert "absent is missing" in write(1, aws_profile="absent")


@only("s3")
def test_aws_web_identity(write, tmp_path):
    def respond(_, form):
        is_right = (form["Action"], form["RoleArn"], form["WebIdentityToken"]) == (
            "AssumeRoleWithWebIdentity",
            "a:b/c",
            "e.y+J",
        )
        return (
            is_right
            and f"<Credentials>{''.join(f'<{key}>{value}</{key}>' for key, value in KEYS.items())}</Credentials>"
        )

    (tmp_path / "token").write_text("e.y+J\n")
    with Service(respond) as sts:
        env = {"AWS_ROLE_ARN": "a:b/c", "AWS_WEB_IDENTITY_TOKEN_FILE": "token", "AWS_ENDPOINT_URL_STS": sts.url}
        write(env=env)
        assert len(sts.requests) == 1
        assert "HTTP 401" in write(1, env=env | {"AWS_ROLE_ARN": "other"})


@only("s3")
@pytest.mark.parametrize("name", ["role_arn", "AWS_IAM_ROLE_ARN", "AWS_S3_ASSUME_ROLE_ARN"])
def test_keys_with_a_role_act_as_the_role(write, place, name):
    with Watcher(place) as store:
        write(access_key_id=KEY_ID, secret_access_key=SECRET, endpoint=store.url, **{name: ROLE})
    assert store.signers[0] == (KEY_ID, "sts")
    ((key, service),) = set(store.signers[1:])
    assert (key != KEY_ID, service) == (True, "s3")


@only("s3")
def test_a_role_that_is_refused_is_not_done_without(write):
    keys = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
    with Service(lambda *_: (403, [], b"<Error><Code>AccessDenied</Code></Error>")) as sts:
        keys["AWS_ENDPOINT_URL_STS"] = sts.url
        said = write(1, env=keys, role_arn=ROLE)
        assert f"as the role {ROLE}" in said
        assert "HTTP 403 AccessDenied" in said
        write(1, env=keys | {"AWS_IAM_ROLE_ARN": ROLE})
        write(env=keys | {"AWS_ROLE_ARN": "set by EKS", "AWS_WEB_IDENTITY_TOKEN_FILE": "token"})


def test_a_role_is_renewed_in_the_same_region_after_the_buckets_is_corrected(shoal):
    def region_of(request):
        return request.headers["authorization"].split("/")[2]

    def issue(request, _):
        regions.append(region_of(request))
        return KEYS_XML

    def refuse(request, _):
        return (403, [], b"") if region_of(request) == "far" else (301, [("x-amz-bucket-region", "far")], b"")

    regions = []
    with Service(issue) as sts, Service(refuse) as store:
        options = {"endpoint": store.url, "sts_endpoint": sts.url, "allow_http": "true", "region": "near"}
        options |= {"access_key_id": KEY_ID, "secret_access_key": SECRET, "role_arn": ROLE}
        assert "HTTP 403" in shoal.run("describe", "s3://b/t", conf=conf_of(options), code=1).stderr
    assert len(regions) > 1
    assert set(regions) == {"near"}


@only("s3")
def test_profiles_assume_roles_from_one_another(write, tmp_path):
    asked = []

    def respond(request, form):
        asked.append((signer(request)[0], form["RoleArn"], form.get("ExternalId"), form["RoleSessionName"]))
        is_whole = request.headers["x-amz-content-sha256"] == hashlib.sha256(request.body).hexdigest()
        return is_whole and (KEYS_XML if form["RoleArn"] == "last" else KEYS_XML.replace(KEY_ID, "between"))

    configure(
        tmp_path,
        "[profile  first]\naws_access_key_id = mine\naws_secret_access_key = x\n"
        "[profile second]\nrole_arn = middle\nsource_profile = first\n; external_id = none\n"
        "[profile third]\nrole_arn = last\nsource_profile = second\nexternal_id = 7\nrole_session_name = job\n"
        "[profile own]\nrole_arn = last\nsource_profile = own\naws_access_key_id = own\naws_secret_access_key = x\n"
        "[profile variables]\nrole_arn = last\ncredential_source = Environment\n"
        "[profile circle]\nrole_arn = last\nsource_profile = circle\n"
        "[profile code]\nrole_arn = last\nsource_profile = first\nmfa_serial = 1\n",
    )
    with Service(respond) as sts:
        env = {"AWS_ENDPOINT_URL_STS": sts.url}
        write(env=env, profile="third")
        write(env=env, profile="own")
        write(env=env | {"AWS_ACCESS_KEY_ID": "set", "AWS_SECRET_ACCESS_KEY": "x"}, profile="variables")
        assert "no credentials to assume its role with" in write(1, env=env, profile="variables")
        assert "in a circle" in write(1, env=env, profile="circle")
        assert "needs an MFA code" in write(1, env=env, profile="code")
    assert asked == [
        ("mine", "middle", None, "shoal"),
        ("between", "last", "7", "job"),
        ("own", "last", None, "shoal"),
        ("set", "last", None, "shoal"),
    ]


@pytest.mark.in_process
def test_a_profile_names_the_endpoint(tmp_path):
    keys = "aws_access_key_id = a\naws_secret_access_key = b\n"
    configure(
        tmp_path,
        f"[default]\n{keys}endpoint_url = https://127.0.0.1:1\n"
        f"[profile each]\n{keys}s3 =\n  region = nested\nregion = far\n"
        "endpoint_url = https://127.0.0.1:2\nservices = s\n"
        "[services s]\nsqs =\n  endpoint_url = https://127.0.0.1:3\ns3 =\n  endpoint_url = https://127.0.0.1:4\n",
    )

    def found(**options):
        options = package.Session(storage_options=options).storage_options("s3://b/t")
        return options.get("endpoint"), options["region"]

    assert found() == ("https://127.0.0.1:1", "us-east-1")
    assert found(profile="each") == ("https://127.0.0.1:4", "far")
    assert found(profile="each", endpoint="https://127.0.0.1:5") == ("https://127.0.0.1:5", "far")
    assert found(access_key_id="of elsewhere", secret_access_key="b") == (None, "us-east-1")


@only("s3")
def test_single_sign_on(write, tmp_path):
    def respond(request, form):
        asked = (request.headers["x-amz-sso_bearer_token"], form["account_id"], form["role_name"])
        keys = {"accessKeyId": KEY_ID, "secretAccessKey": SECRET, "expiration": 4102444800000}
        return asked == ("login", "12", "Lake") and {"roleCredentials": keys}

    def cache(session, end):
        path = tmp_path / ".aws" / "sso" / "cache" / f"{hashlib.sha1(session.encode()).hexdigest()}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"accessToken": "login", "expiresAt": end}))

    role = "sso_account_id = 12\nsso_role_name = Lake\n"
    configure(
        tmp_path,
        f"[profile it's]\n{role}sso_session = work\n[sso-session work]\nsso_region = eu-west-1\n"
        f"[profile old]\n{role}sso_start_url = start\nsso_region = eu-west-1\n"
        "aws_access_key_id = stale\naws_secret_access_key = copy\n"
        "[profile console]\nlogin_session = me\n",
    )
    cache("work", "2100-01-01T00:00:00Z")
    cache("start", "2100-01-01T00:00:00UTC")
    (tmp_path / "keys.json").write_text(json.dumps(KEYS))
    with Service(respond) as portal:
        env = fake_program(tmp_path, "aws", "echo noise >&2; exit 255") | {"AWS_ENDPOINT_URL_SSO": portal.url}
        write(env=env, profile="it's")
        write(env=env, profile="old")
        cache("work", "2020-01-01T00:00:00Z")
        said = write(1, env=env, profile="it's")
        assert "Run aws sso login --profile it's" in said
        assert "noise" not in said
        assert "Run aws login --profile console" in write(1, env=env, profile="console")
        fake_program(tmp_path, "aws", """[ "$*" = "configure export-credentials --profile=it's" ] && cat keys.json""")
        write(env=env, profile="it's")
    assert len(portal.requests) == 2


@only("s3")
def test_the_roles_of_ecs_and_of_eks_pod_identity(write, tmp_path):
    def respond(request, _):
        asked = (request.path, request.headers["authorization"])
        return asked in [("/v2/credentials/task", None), ("/v1/credentials", "pod")] and KEYS

    (tmp_path / "token").write_text("pod\n")
    with Service(respond) as agent:
        write(env={"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "/v2/credentials/task"}, metadata_endpoint=agent.url)
        pod = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{agent.url}/v1/credentials"}
        write(env=pod | {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "token"})
        write(env=pod | {"AWS_CONTAINER_AUTHORIZATION_TOKEN": "pod"})
        assert "with the container's role" in write(1, env=pod)
        write(env=pod, access_key_id=KEY_ID, secret_access_key=SECRET)


@only("s3")
def test_an_instance_without_sessions_is_used_only_when_allowed(write):
    def respond(request, _):
        return (403, [], b"") if request.command == "PUT" else KEYS if request.path.endswith("/role") else "role"

    with Service(respond) as instance:
        assert "HTTP 403" in write(1, instance_metadata=True, metadata_endpoint=instance.url)
        write(instance_metadata=True, imdsv1_fallback="yes", metadata_endpoint=f"{instance.url}/")
