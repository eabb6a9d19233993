"""S3 and Azure in memory, written from their references, for what MinIO and Azurite can't show: real folders, Azure's
startFrom, files of any age, and tens of thousands of them in a moment. The tests use them too. No signature is checked.
"""

import re
import threading
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from email.utils import formatdate
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from .servers import Answer, Handler, Server

File = tuple[bytes, float]  # its content, and when it was written
Query = dict[str, str]


class MockStore(Server):
    """One bucket, of any name."""

    scheme = ""
    page_entries = 1000
    head_skew_seconds = 0  # how much later a file is by HEAD than by a listing

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[str, File] = {}
        self.lock = threading.Lock()
        self.hold: Callable[[], None] = lambda: None  # stands for the way to the store and back

    @property
    def conf(self) -> dict[str, str]:
        options = {"endpoint": f"http://127.0.0.1:{self.server_port}", "allow_http": "true", "skip_signature": "true"}
        return {f"shoal.storage.{name}": value for name, value in options.items()}

    def url(self, key: str) -> str:
        return f"{self.scheme}://bucket/{key}"

    def put(self, key: str, data: bytes, age_seconds: float = 2) -> None:
        self.files[key] = (data, time.time() - age_seconds)

    def under(self, folder: str) -> dict[str, bytes]:
        return {key: data for key, (data, _) in self.files.items() if key.startswith(f"{folder}/")}

    def copy_in(self, source: Path, folder: str, age_seconds: float = 2) -> None:
        for file in source.rglob("*"):
            if file.is_file():
                self.put(f"{folder}/{file.relative_to(source)}", file.read_bytes(), age_seconds)

    def copy_out(self, folder: str, target: Path) -> Path:
        for key, data in self.under(folder).items():
            (target / key).parent.mkdir(parents=True, exist_ok=True)
            (target / key).write_bytes(data)
        return target / folder

    def counts(self) -> Counter[str]:
        """The requests so far by method, where a listing is LIST."""
        return Counter("LIST" if re.search("list-type=|comp=list", url) else method for method, url in self.requests)

    def answer(self, request: Handler) -> Answer | None:
        self.hold()
        url = urlsplit(request.path)
        key, query = unquote(url.path)[1:].partition("/")[2], dict(parse_qsl(url.query, keep_blank_values=True))
        with self.lock:
            if key:
                return self.use_object(request, key)
            return self.delete_many(request.body) if request.command == "POST" else self.list_page(query)

    def use_object(self, request: Handler, key: str) -> Answer:
        if request.command == "PUT":
            if request.headers["if-none-match"] and key in self.files:
                return self.taken()
            self.put(key, request.body)
            return 201, [("etag", '"0"')], b""
        if request.command == "DELETE":
            return self.delete(key)
        if key not in self.files:
            return 404, [], b""
        data, modified = self.files[key]
        if request.command == "HEAD":
            return 200, [("last-modified", formatdate(modified + self.head_skew_seconds, usegmt=True))], data
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        return 206, [], data[first : last + 1]

    def page(self, keys: Iterable[str], query: Query, marker: str, size: str) -> tuple[list[str], str]:
        """The next keys and common prefixes, and the marker of the page after them."""
        prefix, names = query.get("prefix", ""), set()
        for key in keys:
            if key.startswith(prefix):
                end = key.find("/", len(prefix)) if "delimiter" in query else -1
                names.add(key if end < 0 else key[: end + 1])
        left = sorted(names, key=self.rank)
        if marker in query:
            last = self.rank(bytes.fromhex(query[marker]).decode())
            left = [name for name in left if self.rank(name) > last]
        page = left[: min(int(query.get(size, self.page_entries)), self.page_entries)]
        return page, page[-1].encode().hex() if page != left else ""

    def rank(self, key: str) -> str:
        return key

    def taken(self) -> Answer:
        raise NotImplementedError

    def delete(self, key: str) -> Answer:
        raise NotImplementedError

    def delete_many(self, body: bytes) -> Answer:
        raise NotImplementedError

    def list_page(self, query: Query) -> Answer:
        raise NotImplementedError


class S3Mock(MockStore):
    scheme = "s3"
    is_sorted = True  # a directory bucket's listing is not

    def rank(self, key: str) -> str:
        return key if self.is_sorted else f"{zlib.crc32(key.encode()):08x}{key}"

    def taken(self) -> Answer:
        return 412, [], b"<Error><Code>PreconditionFailed</Code></Error>"

    def delete(self, key: str) -> Answer:
        self.files.pop(key, None)
        return 204, [], b""

    def delete_many(self, body: bytes) -> Answer:
        keys = [element.text or "" for element in ElementTree.fromstring(body).iter("Key")]
        if len(keys) > 1000:
            return 400, [], b"<Error><Code>MalformedXML</Code></Error>"
        failed = [f"<Error><Key>{escape(key)}</Key></Error>" for key in keys if self.delete(key)[0] != 204]
        return 200, [], f"<DeleteResult>{''.join(failed)}</DeleteResult>".encode()

    def list_page(self, query: Query) -> Answer:
        after = query.get("start-after", "")
        keys = (key for key in self.files if key > after)
        page, marker = self.page(keys, query, "continuation-token", "max-keys")
        entries = [f"<IsTruncated>{str(bool(marker)).lower()}</IsTruncated>"]
        for key in page:
            if key.endswith("/") and "delimiter" in query and key != query.get("prefix"):
                entries.append(f"<CommonPrefixes><Prefix>{escape(key)}</Prefix></CommonPrefixes>")
                continue
            data, modified = self.files[key]
            when = time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(modified))
            facts = f"<LastModified>{when}</LastModified><Size>{len(data)}</Size>"
            entries.append(f"<Contents><Key>{escape(key)}</Key>{facts}</Contents>")
        entries.append(f"<NextContinuationToken>{marker}</NextContinuationToken>")
        return 200, [], f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()


def azure_fault(status: int, code: str) -> Answer:
    return status, [("x-ms-error-code", code)], b""


class BlobMock(MockStore):
    """An Azure account without a hierarchical namespace."""

    scheme = "az"
    page_entries = 5000
    start_from = "honoured"  # or "ignored", "refused", or "empty", as OneLake has been
    takes_batches = True

    @property
    def conf(self) -> dict[str, str]:
        return super().conf | {"shoal.storage.account_name": "mock"}

    def taken(self) -> Answer:
        return azure_fault(409, "BlobAlreadyExists")

    def delete(self, key: str) -> Answer:
        return (202, [], b"") if self.files.pop(key, None) else azure_fault(404, "BlobNotFound")

    def delete_many(self, body: bytes) -> Answer:
        parts = re.findall(r"Content-ID: (\d+)\r\n\r\nDELETE /[^/]+/([^ ?]+)", body.decode())
        if not self.takes_batches or len(parts) > 256:
            return azure_fault(400, "InvalidInput")
        replies = [  # in any order
            f"--reply\r\nContent-Type: application/http\r\nContent-ID: {number}\r\n\r\n"
            f"HTTP/1.1 {self.delete(unquote(key))[0]} Status\r\n\r\n"
            for number, key in reversed(parts)
        ]
        return 202, [("content-type", "multipart/mixed; boundary=reply")], f"{''.join(replies)}--reply--".encode()

    def keys(self, query: Query) -> Iterable[str]:
        return self.files

    def properties(self, key: str) -> str:
        data, modified = self.files[key]
        when = formatdate(modified, usegmt=True)
        return f"<Last-Modified>{when}</Last-Modified><Content-Length>{len(data)}</Content-Length>"

    def spell(self, key: str) -> str:
        return escape(key)

    def list_page(self, query: Query) -> Answer:
        keys = self.keys(query)
        if "startFrom" in query and self.start_from == "refused":
            return azure_fault(400, "UnsupportedQueryParameter")
        if "startFrom" in query and self.start_from != "ignored":
            first = self.rank(query["startFrom"])
            keys = [key for key in keys if self.start_from == "honoured" and self.rank(key) >= first]
        page, marker = self.page(keys, query, "marker", "maxresults")
        entries = "".join(
            f"<BlobPrefix><Name>{self.spell(key)}</Name></BlobPrefix>"
            if key.endswith("/") and "delimiter" in query
            else f"<Blob><Name>{self.spell(key)}</Name><Properties>{self.properties(key)}</Properties></Blob>"
            for key in page
        )
        body = f"<EnumerationResults><Blobs>{entries}</Blobs><NextMarker>{marker}</NextMarker></EnumerationResults>"
        return 200, [], body.encode()


class AdlsMock(BlobMock):
    """An account with a hierarchical namespace. A folder is made with its first file, and stays until it is deleted."""

    def __init__(self) -> None:
        super().__init__()
        self.folders: set[str] = set()

    def rank(self, key: str) -> str:
        return key.replace("/", "\0")

    def put(self, key: str, data: bytes, age_seconds: float = 2) -> None:
        super().put(key, data, age_seconds)
        self.make_folder(key.rpartition("/")[0])

    def make_folder(self, key: str) -> None:
        while key and key not in self.folders:
            self.folders.add(key)
            key = key.rpartition("/")[0]

    def use_object(self, request: Handler, key: str) -> Answer:
        if request.command == "HEAD" and key in self.folders:
            marks = [("x-ms-resource-type", "directory"), ("x-ms-meta-hdi_isfolder", "true")]
            return 200, [("last-modified", formatdate(0, usegmt=True)), *marks], b""
        return super().use_object(request, key)

    def delete(self, key: str) -> Answer:
        if key not in self.folders:
            return super().delete(key)
        prefix = f"{key}/"
        if any(other.startswith(prefix) for other in (*self.files, *self.folders)):
            return azure_fault(409, "DirectoryIsNotEmpty")
        self.folders.remove(key)
        return 202, [], b""

    def keys(self, query: Query) -> Iterable[str]:
        """Without a delimiter, a folder is listed as an empty blob."""
        ending = "/" if "delimiter" in query else ""
        return [*self.files, *(key + ending for key in self.folders if key + ending != query.get("prefix"))]

    def properties(self, key: str) -> str:
        if key in self.files:
            return f"{super().properties(key)}<ResourceType>file</ResourceType>"
        when = formatdate(0, usegmt=True)
        facts = f"<Last-Modified>{when}</Last-Modified><Content-Length>0</Content-Length>"
        return f"{facts}<ResourceType>directory</ResourceType>"


class Delay:
    """A MockStore's `hold` that delays each request, and adds up the time in which any is being delayed."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.lock = seconds, threading.Lock()
        self.waited_seconds = self.until = 0.0

    def __call__(self) -> None:
        with self.lock:
            now = time.monotonic()
            self.waited_seconds += now + self.seconds - max(now, self.until)
            self.until = now + self.seconds
        time.sleep(self.seconds)

    @property
    def request_times(self) -> float:
        return self.waited_seconds / self.seconds
