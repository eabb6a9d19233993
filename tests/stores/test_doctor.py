"""`shoal doctor` finds each way in which a store can let Shoal down, and leaves nothing behind."""

import json
import re
import socket
import threading
import time
from dataclasses import replace
from email.utils import formatdate

import pytest
from helpers import only
from onelake_mock import OneLakeMock

from bench.mock_stores import AdlsMock
from bench.servers import Proxy

CHECKS = [
    "signIn",
    "list",
    "write",
    "listNewFiles",
    "clock",
    "rangedRead",
    "multipartUpload",
    "conditionalCreate",
    "delete",
]
DENIED = 403, [], b"<Error><Code>AccessDenied</Code></Error>"


def examine(shoal, url, conf=None, code=0):
    ran = shoal.run("doctor", url, "--format", "json", conf=conf, code=code)
    rows = {row["check"]: row for row in ran.rows}
    assert list(rows) == CHECKS
    return rows


def troubles(rows):
    return {check: row["outcome"] for check, row in rows.items() if row["outcome"] != "ok"}


class Meddler(Proxy):
    """`meddle(request, pass_on)` gives an answer in the store's place, or None to leave the request alone."""

    def __init__(self, place, meddle):
        super().__init__(place.port)
        self.meddle = meddle

    def answer(self, request):
        return self.meddle(request, super().answer) or super().answer(request)


def examine_through(shoal, place, meddle, code=1):
    with Meddler(place, meddle) as proxy:
        return examine(shoal, place.url, place.through(proxy).conf, code)


def test_a_sound_store_passes_and_keeps_only_what_it_had(shoal, place, table):
    before = place.names()
    assert not troubles(examine(shoal, f"{place.url}/t"))
    assert place.names() == before


def test_a_local_folder_that_was_made_for_it_goes_again(shoal, tmp_path):
    (tmp_path / "lake").mkdir()
    assert not troubles(examine(shoal, tmp_path / "lake" / "new" / "er"))
    assert not list((tmp_path / "lake").iterdir())


@pytest.mark.parametrize("kind", [AdlsMock, OneLakeMock])
def test_real_folders_that_were_made_for_it_go_again(shoal, kind):
    with kind() as mock:
        mock.make_folder("lake/empty")
        conf = mock.conf | {"shoal.storage.proxy_url": f"http://127.0.0.1:{mock.server_port}"}
        for folder in ("lake/empty", "lake/new/er"):
            assert troubles(examine(shoal, mock.url(folder), conf, code=1)) == {
                "multipartUpload": "failed"
            }  # no blocks
            assert (mock.files, mock.folders) == ({}, {"lake", "lake/empty"})


@pytest.mark.parametrize(("headers", "most_tries"), [([], 4), ([("retry-after", "60")], 1)])
@only("gs")
def test_a_store_that_is_down_is_not_waited_for(shoal, place, headers, most_tries):
    with Meddler(place, lambda *_: (503, headers, b"")) as proxy:
        rows = examine(shoal, place.url, place.through(proxy).conf, code=1)
    assert "HTTP 503" in rows["list"]["error"]
    assert len(proxy.requests) <= 3 * most_tries  # a listing, a write, and clearing up


@only("s3")
@pytest.mark.parametrize(
    ("is_denied", "failed", "skipped", "permission"),
    [
        (lambda request: "list-type" in request.path, "list", ["listNewFiles"], "s3:ListBucket"),
        (lambda request: request.command == "PUT", "write", CHECKS[3:], "s3:PutObject"),
        (lambda request: "range" in request.headers, "rangedRead", CHECKS[6:8], "s3:GetObject"),
        (lambda request: "partNumber=2" in request.path, "multipartUpload", [], "s3:AbortMultipartUpload"),
    ],
)
def test_a_missing_permission_is_named(shoal, place, is_denied, failed, skipped, permission):
    rows = examine_through(shoal, place, lambda request, _: is_denied(request) and DENIED)
    assert troubles(rows) == {failed: "failed"} | dict.fromkeys(skipped, "skipped")
    assert "403 AccessDenied" in rows[failed]["error"]
    assert permission in rows[failed]["detail"]
    assert not place.names()


@pytest.mark.parametrize("answer", [DENIED, (204, [], b"")], ids=["refused", "ignored"])
@only("gs")
def test_files_that_could_not_be_deleted_are_pointed_out(shoal, place, answer):
    rows = examine_through(shoal, place, lambda request, _: request.command == "DELETE" and answer)
    assert troubles(rows) == {"delete": "failed"}
    (folder,) = {name.partition("/")[0] for name in place.names()}
    assert rows["delete"]["detail"].endswith(f"Delete this folder yourself: {place.url}/{folder}")


@only("gs")
def test_a_store_that_ignores_the_condition_fails(shoal, place):
    def drop_condition(request, _):
        del request.headers["x-goog-if-generation-match"]

    rows = examine_through(shoal, place, drop_condition)
    assert troubles(rows) == {"conditionalCreate": "failed"}
    assert "ignores the condition" in rows["conditionalCreate"]["error"]
    assert not place.names()


@only("gs")
def test_a_store_that_looks_and_then_writes_fails(shoal, place):
    both_have_looked = threading.Barrier(2, timeout=30)

    def race(request, _):
        if request.command == "PUT" and request.path.endswith("/commit") and request.body in (b"1", b"2"):
            both_have_looked.wait()
            del request.headers["x-goog-if-generation-match"]

    rows = examine_through(shoal, place, race)
    assert troubles(rows) == {"conditionalCreate": "failed"}
    assert "a rival then overwrote it" in rows["conditionalCreate"]["error"]


@only("gs")
def test_a_range_from_the_wrong_place_fails(shoal, place):
    def from_the_start(request, _):
        if "range" in request.headers:
            request.headers.replace_header("range", "bytes=0-999")

    rows = examine_through(shoal, place, from_the_start)
    assert "is not the one that was written" in rows["rangedRead"]["error"]


@only("gs")
def test_a_listing_that_lags_fails(shoal, place):
    def lag(request, pass_on):
        code, _, body = pass_on(request) if "prefix=" in request.path else (None, None, None)
        return code and (code, [], re.sub(rb"<Contents><Key>[^<]*/c</Key>.*?</Contents>", b"", body))

    rows = examine_through(shoal, place, lag)
    assert "/c was written, but a listing lacks it" in rows["listNewFiles"]["error"]


@only("gs")
def test_a_wrong_clock_is_only_a_warning(shoal, place):
    def an_hour_late(request, pass_on):
        if request.command == "HEAD":
            code, headers, body = pass_on(request)
            late = formatdate(time.time() - 3600, usegmt=True)
            return code, [(name, late if name.lower() == "last-modified" else value) for name, value in headers], body
        return None

    rows = examine_through(shoal, place, an_hour_late, code=0)
    assert troubles(rows) == {"clock": "warning"}
    assert "60 minutes behind" in rows["clock"]["detail"]


@only("s3")
def test_a_wrong_secret_or_a_closed_port_fails_and_shows_no_secret(shoal, place):
    rows = examine(shoal, place.url, {"shoal.storage.AWS_SECRET_ACCESS_KEY": "mistyped-secret"}, code=1)
    assert "SignatureDoesNotMatch" in rows["list"]["error"]
    assert "mistyped-secret" not in json.dumps(rows)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        rows = examine(shoal, place.url, replace(place, port=closed.getsockname()[1]).conf, code=1)
    assert rows["list"]["outcome"] == "failed"
    assert "s3:ListBucket" not in rows["list"]["detail"]


@only("s3")
def test_the_summary_says_what_to_change(shoal, place):
    with Meddler(place, lambda request, _: "partNumber" in request.path and DENIED) as proxy:
        printed = shoal.run("doctor", place.url, conf=place.through(proxy).conf, code=1).stdout
    assert "1 check failed" in printed.splitlines()[0]
    assert "multipartUpload: No file of over 8 MiB can be written.\n" in printed
    assert "- This needs s3:PutObject" in printed
    assert "Shoal signs in with an access key" in printed
