"""Ways to sign in to Google Cloud Storage."""

import base64
import json
import subprocess

import pytest
from helpers import only
from signing_in import Service

import shoal as package
from bench.servers import SECRET

TOKEN = {"access_token": SECRET, "expires_in": 3599}
LOGIN = {"type": "authorized_user", "client_id": "gcloud", "client_secret": SECRET, "refresh_token": "1//again"}


@only("gs")
def test_google_service_account(write, tmp_path):
    subprocess.run(["openssl", "genrsa", "-out", tmp_path / "key.pem"], check=True, capture_output=True)

    def respond(_, form):
        signed, _, signature = form["assertion"].rpartition(".")
        made = subprocess.check_output(
            ["openssl", "dgst", "-sha256", "-sign", tmp_path / "key.pem"], input=signed.encode()
        )
        claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
        is_right = made == base64.urlsafe_b64decode(signature + "==") and (claims["iss"], claims["aud"]) == (
            "me",
            service.url,
        )
        return is_right and {"access_token": SECRET, "expires_in": 3599}

    with Service(respond) as service:
        key = json.dumps(
            {"client_email": "me", "private_key": (tmp_path / "key.pem").read_text(), "token_uri": service.url}
        )
        (tmp_path / "key.json").write_text(key)
        write(env={"GOOGLE_APPLICATION_CREDENTIALS": "key.json"})
        write(google_service_account_key=key)
        assert "PRIVATE" not in write(1, google_service_account=key)


@only("gs")
def test_the_login_of_gcloud(write, tmp_path):
    def respond(_, form):
        return form | {"type": "authorized_user"} == LOGIN | {"grant_type": "refresh_token"} and TOKEN

    folder = tmp_path / ".config" / "gcloud"
    folder.mkdir(parents=True)
    with Service(respond) as service:
        (folder / "application_default_credentials.json").write_text(json.dumps(LOGIN | {"token_uri": service.url}))
        write()
        folder.rename(tmp_path / "moved")
        assert "gcloud auth application-default login" in write(1)
        write(env={"CLOUDSDK_CONFIG": "moved"})


def federation(request, form):
    """A provider of identities, Google's token exchange, and its service that impersonates."""
    if request.path == "/identity":
        return request.headers["Metadata"] == "True" and {"value": "subject"}
    if request.path == "/me:generateAccessToken":
        is_right = (
            request.headers["authorization"] == "Bearer wide" and "devstorage" in json.loads(request.body)["scope"][0]
        )
        return is_right and {"accessToken": SECRET, "expireTime": "2100-01-01T00:00:00Z"}
    if form["grant_type"] == "refresh_token":
        return {"access_token": "wide"}
    asked = [form[name] for name in ("grant_type", "audience", "subject_token", "subject_token_type")]
    if asked != ["urn:ietf:params:oauth:grant-type:token-exchange", "//pool", "subject", "jwt"]:
        return None
    return {"access_token": "wide"} if form["scope"].endswith("/cloud-platform") else TOKEN


@only("gs")
def test_external_accounts_and_impersonation(write, tmp_path):
    (tmp_path / "subject").write_text("subject\n")
    with Service(federation) as service:
        account = {
            "type": "external_account",
            "audience": "//pool",
            "subject_token_type": "jwt",
            "token_url": service.url,
        }
        as_account = {"service_account_impersonation_url": f"{service.url}/me:generateAccessToken"}
        by_url = {
            "url": f"{service.url}/identity",
            "headers": {"Metadata": "True"},
            "format": {"type": "json", "subject_token_field_name": "value"},
        }
        login = LOGIN | {"token_uri": service.url}
        for key in [
            account | {"credential_source": {"file": "subject"}},
            account | {"credential_source": by_url} | as_account,
            {"type": "impersonated_service_account", "source_credentials": login, "delegates": []} | as_account,
        ]:
            write(service_account_key=json.dumps(key))
        on_aws = account | {"credential_source": {"environment_id": "aws1", "url": service.url}}
        assert "must be a file or a URL" in write(1, service_account_key=json.dumps(on_aws))
    assert len(service.requests) == 6


@only("gs")
@pytest.mark.parametrize(
    ("key", "cause"),
    [("{", "no JSON object"), ('{"type": "gdch"}', "type gdch is not supported"), ('{"a": 1}', "lacks client_email")],
)
def test_a_key_that_cant_be_used_says_why(write, key, cause):
    assert cause in write(1, service_account_key=key)


@pytest.mark.in_process
def test_an_emulators_key_names_it_and_needs_no_token():
    key = {"gcs_base_url": "https://127.0.0.1:1", "disable_oauth": True, "client_email": "", "private_key": ""}
    session = package.Session(storage_options={"service_account_key": json.dumps(key)})
    assert session.storage_options("gs://b/t") == {"base_url": "https://127.0.0.1:1", "skip_signature": "true"}
