"""Ways to sign in to Azure Storage and OneLake."""

import json
import sys
import types

import pytest
from helpers import only
from signing_in import Service, account_sas, conf_of, fake_program, jwt

import shoal as package
from bench.servers import ACCOUNT, ACCOUNT_KEY, SECRET

TABLE = "abfss://My Space@onelake.dfs.fabric.microsoft.com/Shop.Lakehouse/Tables/t"


class EmptyLake(Service):
    """Has no files, and lets in those with one of `tokens`."""

    def __init__(self):
        super().__init__(self.list)
        self.tokens, self.seen = {"issued"}, []
        self.options = {"endpoint": self.url, "allow_http": "true"}

    def list(self, request, _):
        self.seen.append(request.headers.get("authorization", "").removeprefix("Bearer "))
        if self.seen[-1] not in self.tokens:
            return None
        return (
            "<EnumerationResults><NextMarker/></EnumerationResults>" if "comp=list" in request.path else (404, [], b"")
        )


@pytest.fixture
def lake():
    with EmptyLake() as lake:
        yield lake


@pytest.fixture
def look(shoal, lake):
    """Gives True if the lake let Shoal in, and otherwise the error."""

    def look(env=None, table=TABLE, **options):
        said = shoal.run("describe", table, conf=conf_of(lake.options | options), env=env, code=1).stderr
        assert SECRET not in said
        return "is not a Delta table" in said or said

    return look


@only("az")
def test_azure_sas(write):
    token = account_sas()
    write(sas_token=f"?{token}")
    assert "sig" not in write(1, env={"AZURE_STORAGE_SAS_TOKEN": token.replace("2100", "2099")})


@pytest.mark.parametrize("way", [{"bearer_token": "issued"}, {"client_secret": SECRET}, {"instance_metadata": True}])
def test_azure_tokens_on_a_onelake_address(shoal, way):
    def respond(request, form):
        is_client = request.path == "/tenant/oauth2/v2.0/token" and (form["client_id"], form["client_secret"]) == (
            "app",
            SECRET,
        )
        if is_client or (request.path.startswith("/metadata/identity/") and request.headers["metadata"]):
            return {"access_token": "issued", "expires_in": "3599"}
        return (
            request.headers["authorization"] == "Bearer issued"
            and "<EnumerationResults><NextMarker/></EnumerationResults>"
        )

    with Service(respond) as service:
        options = dict.fromkeys(["endpoint", "authority_host", "metadata_endpoint"], service.url)
        options |= way | {"allow_http": True, "client_id": "app", "tenant_id": "tenant"}
        url = "abfss://My Space@onelake.dfs.fabric.microsoft.com/Shop.Lakehouse/Tables/t"
        said = shoal.run(
            "describe", url, conf={f"shoal.storage.{key}": value for key, value in options.items()}, code=1
        ).stderr
    assert "is not a Delta table" in said
    assert ("HEAD", "/My%20Space/Shop.Lakehouse/Tables/t/_delta_log/_last_checkpoint") in service.requests


@only("az")
def test_the_emulator(shoal, place):
    shoal.conf = conf_of({"use_emulator": "true", "account_name": ACCOUNT, "account_key": ACCOUNT_KEY})
    env = {"AZURITE_BLOB_STORAGE_URL": f"http://127.0.0.1:{place.port}"}
    shoal.sql(f"CREATE TABLE delta.`adl://tests/{place.folder}/t` AS SELECT 1 AS a", env=env)
    assert place.rows("t").num_rows == 1


def test_the_emulator_has_an_account_and_a_key_of_its_own(shoal, lake):
    env = {"AZURITE_BLOB_STORAGE_URL": lake.url, "AZURE_STORAGE_USE_EMULATOR": "true"}
    shoal.run("describe", "az://box/t", env=env, code=1)
    assert lake.requests[0][1].startswith("/devstoreaccount1/box")
    assert lake.seen[0].startswith("SharedKey devstoreaccount1:")


def fabric_variables(service):
    return {
        "AZURE_FABRIC_TOKEN_SERVICE_URL": f"{service.url}/access",
        "AZURE_FABRIC_WORKLOAD_HOST": "https://workload",
        "AZURE_FABRIC_SESSION_TOKEN": SECRET,
        "AZURE_FABRIC_CLUSTER_IDENTIFIER": "cluster",
    }


def test_a_fabric_notebook_needs_no_set_up(look, lake):
    def respond(request, form):
        names = ["partner-token", "cluster-identifier", "workload-resource-moniker", "proxy-host"]
        asked = [*(request.headers[f"x-ms-{name}"] for name in names), form["resource"]]
        return asked == [SECRET, "cluster", "cluster", "https://workload", "https://storage.azure.com"] and "issued"

    fresh, ending = jwt(3600), jwt(60)
    lake.tokens |= {fresh, ending}
    with Service(respond) as service:
        env = fabric_variables(service)
        for token, used in [
            (fresh, [fresh]),
            (ending, ["issued"]),
            ("revoked", ["revoked", "issued"]),
            ("", ["issued"]),
        ]:
            lake.seen.clear()
            assert look(env | {"AZURE_STORAGE_TOKEN": token}) is True
            assert list(dict.fromkeys(lake.seen)) == used
        assert "with the Fabric session" in look(env | {"AZURE_FABRIC_CLUSTER_IDENTIFIER": "other"})
        assert look(env | {"AZURE_FABRIC_CLUSTER_IDENTIFIER": "other", "AZURE_STORAGE_TOKEN": ending}) is True
        assert "fabric_workload_host" in look(env | {"AZURE_FABRIC_WORKLOAD_HOST": ""})
        assert "given a bearer token" in look(env, bearer_token="my own")


@pytest.mark.in_process
def test_a_notebook_without_variables_asks_notebookutils(lake, monkeypatch):
    def token_for(**options):
        return package.Session(storage_options=lake.options | options).storage_options(TABLE)["bearer_token"]

    utilities = types.SimpleNamespace(credentials=types.SimpleNamespace(getToken={"storage": "issued"}.get))
    monkeypatch.setitem(sys.modules, "notebookutils", utilities)
    with pytest.raises(package.errors.Error, match="is not a Delta table"):
        package.Table(TABLE, storage_options=lake.options)
    assert token_for(bearer_token="my own") == "my own"
    monkeypatch.setenv("AZURE_STORAGE_TOKEN", fresh := jwt(3600))
    assert token_for() == fresh
    monkeypatch.setenv("AZURE_STORAGE_TOKEN", jwt(-1))
    assert token_for() == "issued"
    utilities.credentials = None  # as in the stubs that people install for their editors
    assert token_for(bearer_token="my own") == "my own"


def test_a_token_that_has_expired_is_called_so(look):
    assert "have expired; give new ones" in look(bearer_token=jwt(-60))


def test_the_azure_cli(look, tmp_path):
    arguments = "account get-access-token --output json --scope https://storage.azure.com/.default"
    answer = json.dumps({"accessToken": "issued", "expires_on": 4102444800, "tokenType": "Bearer"})
    env = fake_program(tmp_path, "az", f"""[ "$*" = "{arguments}" ] && echo '{answer}'""")
    assert "or use_azure_cli after az login" in look(env)
    assert look(env, use_azure_cli="true") is True
    assert look(env | {"AZURE_USE_AZURE_CLI": "1"}) is True
    assert look(env | {"AZURE_STORAGE_TOKEN": "stale"}, credential_type="azure_cli") is True
    fake_program(tmp_path, "az", f"echo '{SECRET}' >&2; exit 1")
    assert "run az login" in look(env, use_azure_cli="true")


@pytest.mark.parametrize(
    ("option", "on_app", "on_machine"),
    [
        ("client_id", "client_id", "client_id"),
        ("object_id", "principal_id", "object_id"),
        ("msi_resource_id", "mi_res_id", "msi_res_id"),
    ],
)
def test_managed_identities(look, option, on_app, on_machine):
    def respond(request, form):
        is_app = request.headers["x-identity-header"] == SECRET and form["api-version"] == "2019-08-01"
        is_right = form.get(on_app if is_app else on_machine) == "/an id&" and (is_app or request.headers["metadata"])
        return is_right and {"access_token": "issued", "expires_on": "4102444800"}

    identity = {option: "/an id&"}
    with Service(respond) as service:
        assert look({"IDENTITY_ENDPOINT": f"{service.url}/msi/token", "IDENTITY_HEADER": SECRET}, **identity) is True
        assert look(msi_endpoint=service.url, **identity) is True
        assert (
            look(credential_type="managed_identity", account_key="unused", metadata_endpoint=service.url, **identity)
            is True
        )
        assert "there are no credentials" in look(metadata_endpoint=service.url, **identity)
    assert len(service.requests) == 3


def test_variables_of_other_programs_choose_no_identity(look):
    def respond(_, form):
        asked.append({name: value for name, value in form.items() if name.endswith("_id")})
        return {"access_token": "issued"}

    asked = []
    with Service(respond) as service:
        machine = {"instance_metadata": "true", "metadata_endpoint": service.url}
        assert look({"AZURE_OBJECT_ID": "a user"}, client_id="job", **machine) is True
        assert look({"AZURE_CLIENT_ID": "an app"}, object_id="job", **machine) is True
        assert look({"AZURE_OBJECT_ID": "job"}, **machine) is True
        for kind in ("managed_identity", "DefaultAzureCredential"):
            env = {"AZURE_CREDENTIAL_TYPE": kind, "AZURE_STORAGE_TOKEN": "issued"}
            assert look(env, metadata_endpoint=service.url) is True
    assert asked == [{"client_id": "job"}, {"object_id": "job"}, {"object_id": "job"}]


def test_credential_type_chooses_among_several(look, tmp_path):
    def respond(_, form):
        return form.get("client_assertion") == "federated" and {"access_token": "issued", "expires_in": 3599}

    (tmp_path / "token").write_text("federated")
    with Service(respond) as entra:
        env = {"AZURE_AUTHORITY_HOST": entra.url, "AZURE_CLIENT_ID": "app", "AZURE_TENANT_ID": "tenant"}
        env |= {"AZURE_CLIENT_SECRET": SECRET, "AZURE_FEDERATED_TOKEN_FILE": "token"}
        assert "with a client secret" in look(env)
        assert look(env, credential_type="workload_identity") is True
        assert "needs the storage option sas_token" in look(env, credential_type="sas_token")


@pytest.mark.parametrize("service", ["dfs", "blob"])
def test_a_url_of_onelake_is_decoded(look, lake, service):
    url = f"HTTPS://OneLake.{service}.fabric.microsoft.com/My%20Space/Shop.Lakehouse/Tables/100%2525/"
    assert look(table=url, bearer_token="issued") is True
    assert ("HEAD", "/My%20Space/Shop.Lakehouse/Tables/100%2525/_delta_log/_last_checkpoint") in lake.requests
    assert "goes in the storage option sas_token" in look(table=f"{url}?sig={SECRET}")


@only("az")
def test_urls_name_the_same_table_as_abfss(shoal, place):
    dfs, blob = (f"https://{ACCOUNT}.{part}.core.windows.net/tests/{place.folder}" for part in ("dfs", "blob"))
    shoal.sql(f"CREATE TABLE delta.`{dfs}/t` AS SELECT 1 AS a; INSERT INTO delta.`{blob}/t` VALUES (2)")
    shoal.sql(f"SELECT * FROM delta.`{dfs}/t`", "-o", f"{blob}/out.csv")
    assert place.rows("t").num_rows == shoal.value(f"SELECT count(*) FROM csv.`{dfs}/*.csv`") == 2
    location = shoal.row(f"DESCRIBE DETAIL delta.`{blob}/t`")["location"]
    assert location == f"abfss://tests@{ACCOUNT}.dfs.core.windows.net/{place.folder}/t"
