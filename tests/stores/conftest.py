"""A place of its own for each test, in each kind of store."""

import os
import time
import uuid
from dataclasses import dataclass, replace

import pyarrow as pa
import pytest
from deltalake import DeltaTable, QueryBuilder
from google_mock import GoogleMock
from signing_in import write  # noqa: F401

from bench import servers
from harness import delta
from harness.fixtures import shoal  # noqa: F401

BUCKET = "tests"
MACHINE_VARIABLES = (
    "AWS_ AZURE_ AZURITE_ IDENTITY_ GOOGLE_ GCE_ CLOUDSDK_ OBJECT_STORE_ DELTA_DYNAMO_ DYNAMO_LOCK_ MOUNT_"
)


@dataclass(frozen=True)
class Place:
    kind: str
    port: int
    files: object  # with `put`, `get` and `names`, apart from Shoal
    folder: str

    @property
    def url(self):
        return f"{self.kind}://{BUCKET}/{self.folder}"

    @property
    def options(self):
        endpoint = f"http://127.0.0.1:{self.port}"
        azure = {
            "account_name": servers.ACCOUNT,
            "account_key": servers.ACCOUNT_KEY,
            "endpoint": f"{endpoint}/{servers.ACCOUNT}",
        }
        google = {"google_base_url": endpoint, "bearer_token": servers.SECRET}
        return {"s3": servers.s3_options(self.port), "az": azure, "gs": google}[self.kind] | {"allow_http": "true"}

    @property
    def conf(self):
        return {f"shoal.storage.{key}": value for key, value in self.options.items()}

    def through(self, proxy):
        return replace(self, port=proxy.server_port)

    def put(self, name, data):
        self.files.put(f"{self.folder}/{name}", data)

    def names(self):
        return sorted(name.removeprefix(f"{self.folder}/") for name in self.files.names(self.folder))

    def table(self, name):
        """From the mock, a copy: deltalake's Google client would ask the real metadata service for a token."""
        if self.kind == "gs":
            return DeltaTable(self.files.copy_out(self.folder) / name)
        return DeltaTable(f"{self.url}/{name}", storage_options=self.options)

    def rows(self, name):
        """As deltalake reads them."""
        return pa.table(QueryBuilder().register("t", self.table(name)).execute("SELECT * FROM t").read_all())


class ArrowFiles:
    def __init__(self, system):
        self.system = system

    def put(self, key, data):
        with self.system.open_output_stream(f"{BUCKET}/{key}", compression=None) as file:
            file.write(data)

    def names(self, folder):
        found = self.system.get_file_info(
            pa.fs.FileSelector(f"{BUCKET}/{folder}", allow_not_found=True, recursive=True)
        )
        return [info.path.removeprefix(f"{BUCKET}/") for info in found if info.is_file]


class MockFiles:
    def __init__(self, mock, copies):
        self.mock, self.copies = mock, copies

    def copy_out(self, folder):
        copy = self.copies / uuid.uuid4().hex
        for key in self.names(folder):
            (copy / key).parent.mkdir(parents=True, exist_ok=True)
            (copy / key).write_bytes(self.mock.objects[key][0])
        return copy / folder

    def put(self, key, data):
        self.mock.objects[key] = (data, time.time())

    def names(self, folder):
        return [key for key in self.mock.objects if key.startswith(f"{folder}/")]


@pytest.fixture(autouse=True)
def no_credentials_of_the_machine(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(tuple(MACHINE_VARIABLES.split())) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with servers.minio(tmp_path_factory.mktemp("minio") / "data", BUCKET) as port:
        yield port, ArrowFiles(servers.s3_files(port))


@pytest.fixture(scope="session")
def az_server():
    with servers.azurite(BUCKET) as port:
        yield port, ArrowFiles(servers.azure_files(port))


@pytest.fixture
def gs_server(tmp_path):
    with GoogleMock(BUCKET, {servers.SECRET}) as mock:
        yield mock.server_port, MockFiles(mock, tmp_path)


@pytest.fixture(params=["s3", "az", "gs"])
def place(request, shoal):  # noqa: F811
    """The `shoal` fixture is signed in to it."""
    place = Place(request.param, *request.getfixturevalue(f"{request.param}_server"), uuid.uuid4().hex)
    shoal.conf |= place.conf
    return place


@pytest.fixture
def table(shoal, place):  # noqa: F811
    """The place's table `t`, which has one row."""
    shoal.sql(f"CREATE TABLE {delta(f'{place.url}/t')} AS SELECT 0 AS id")
    return delta(f"{place.url}/t")
