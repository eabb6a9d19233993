"""A proxy that misbehaves: no commit is lost or doubled."""

import itertools
import random
import signal
import socket
import struct
import threading

import pytest
from helpers import certify, ids, is_commit, only

from bench.servers import Proxy

only_s3 = only("s3")


class FaultyProxy(Proxy):
    """`choose` gives each request's fault, or None."""

    def __init__(self, place, choose):
        super().__init__(place.port)
        self.choose, self.faults, self.ended = choose, [], threading.Event()

    def server_close(self):
        self.ended.set()
        super().server_close()

    def answer(self, request):
        fault = self.choose(request)
        self.faults.append(fault)
        if fault in (429, 503):
            return fault, [], b"<Error><Code>SlowDown</Code></Error>"
        if fault == "reset":
            request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            request.connection.close()
            return None
        answer = super().answer(request)
        if fault == "stall":
            self.ended.wait()
        elif fault == "cut":
            request.send(answer, len(answer[2]) // 2)
        elif fault == "late 500":
            return 500, [], b""
        return None if fault else answer


def test_a_storm_of_faults(shoal, place, table):
    rng, kinds = random.Random(1), itertools.cycle([503, 429, "reset", "cut", "dropped", "late 500"])

    def choose(request):
        return next(kinds) if len(proxy.faults) > 3 and rng.random() < (0.5 if is_commit(request) else 0.15) else None

    inserts = ";".join(f"INSERT INTO {table} VALUES ({id})" for id in range(1, 12))
    with FaultyProxy(place, choose) as proxy:
        script = f"{inserts}; UPDATE {table} SET id = id + 100; OPTIMIZE {table}; DELETE FROM {table} WHERE id = 105"
        shoal.sql(script, conf=place.through(proxy).conf | {"shoal.storage.max_retries": 20})
    assert len(set(proxy.faults)) == 7
    assert ids(place) == [id for id in range(100, 112) if id != 105]
    assert [commit["operation"] for commit in place.table("t").history()].count("WRITE") == 11


@pytest.mark.parametrize("fault", ["dropped", "stall"])
def test_a_commit_whose_reply_is_lost_is_found_behind_later_ones(shoal, place, table, fault):
    def choose(request):
        if is_commit(request) and fault in proxy.faults and 503 not in proxy.faults:
            shoal.sql(f"INSERT INTO {table} VALUES (2)")
            return 503
        return fault if is_commit(request) and fault not in proxy.faults else None

    with FaultyProxy(place, choose) as proxy:
        shoal.sql(f"INSERT INTO {table} VALUES (1)", conf=place.through(proxy).conf | {"shoal.storage.timeout": "1s"})
    assert (ids(place), place.table("t").version(), 503 in proxy.faults) == ([0, 1, 2], 2, True)


@only("gs")
@pytest.mark.parametrize("is_own_gone", [False, True])
def test_a_commit_whose_reply_is_lost_is_not_run_again_after_the_log_is_cleaned_up(shoal, place, table, is_own_gone):
    """The repeated request finds the statement's own commit in its way, and then that commit or the one before goes."""

    def choose(request):
        if is_commit(request) and "dropped" not in proxy.faults:
            return "dropped"
        if "dropped" in proxy.faults[:-1] and not cleaned:
            shoal.sql(f"ALTER TABLE {table} SET TBLPROPERTIES (delta.checkpointInterval = 1)")
            cleaned.extend(f"{place.folder}/t/_delta_log/{version:020}.json" for version in range(1 + is_own_gone))
            for key in cleaned:
                del place.files.mock.objects[key]
        return None

    cleaned = []
    with FaultyProxy(place, choose) as proxy:
        run = shoal.sql(f"INSERT INTO {table} VALUES (1)", conf=place.through(proxy).conf, code=None)
    assert ids(place) == [0, 1]
    assert (run.code, "may or may not have been committed" in run.stderr) == (is_own_gone, is_own_gone)


def test_an_unknown_outcome_is_said_and_its_files_stay(shoal, place, table):
    with FaultyProxy(place, lambda request: "dropped" if is_commit(request) else None) as proxy:
        conf = place.through(proxy).conf | {"shoal.storage.max_retries": 1}
        assert (
            "may or may not have been committed"
            in shoal.sql(f"INSERT INTO {table} VALUES (1)", conf=conf, code=1).stderr
        )
    assert ids(place) == [0, 1]


def test_the_log_does_not_count_commits_when_one_is_in_doubt(shoal, place, table):
    with FaultyProxy(place, lambda request: "dropped" if is_commit(request) else None) as proxy:
        conf = place.through(proxy).conf | {"shoal.storage.max_retries": 0}
        run = shoal.sql(f"INSERT INTO {table} VALUES (1)", "--log", "json", conf=conf, code=1)
    assert '"outcome":"failed"' in run.stderr
    assert '"numCommits":null' in run.stderr


def test_every_step_of_an_upload_loses_a_reply(shoal, place, table):
    seen = set()

    def choose(request):
        is_new = "?" in request.path and request.command != "GET" and (request.command, request.path) not in seen
        seen.add((request.command, request.path))
        return "late 500" if is_new else None

    large = f"CREATE OR REPLACE TABLE {table} AS SELECT id, sha2(string(id), 256) AS s FROM range(200000)"
    with FaultyProxy(place, choose) as proxy:
        shoal.sql(large, conf=place.through(proxy).conf)
    assert proxy.faults.count("late 500") >= 3
    assert ids(place) == list(range(200_000))


@only_s3
def test_an_endpoint_that_ignores_the_condition_is_only_read(shoal, place, table):
    before = place.names()

    class Careless(Proxy):
        def answer(self, request):
            status, headers, body = super().answer(request)
            return (200, [], b"") if status == 412 else (status, headers, body)

    with Careless(place.port) as proxy:
        conf = place.through(proxy).conf
        assert shoal.row(f"SELECT id FROM {table}", conf=conf) == {"id": 0}
        assert "ignores the condition" in shoal.sql(f"INSERT INTO {table} VALUES (1)", conf=conf, code=1).stderr
    assert place.names() == before


@only_s3
def test_ctrl_c_ends_a_stalled_request(shoal, place, table):
    asked = threading.Event()
    with FaultyProxy(place, lambda _: asked.set() or "stall") as proxy:
        process = shoal.start(
            "sql", f"SELECT * FROM {table}", conf=place.through(proxy).conf | {"shoal.storage.timeout": "60m"}
        )
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert "cancelled" in shoal.finish(process, None).stderr


@only_s3
def test_tls_is_verified_and_plain_http_asked_for(shoal, place, table, tmp_path):
    query, conf = f"SELECT id FROM {table}", {"shoal.storage.allow_http": False}
    assert "set the storage option allow_http" in shoal.sql(query, conf=conf, code=1).stderr
    proxy = Proxy(place.port)
    certificate = certify(proxy, tmp_path)
    with proxy:
        conf["shoal.storage.AWS_ENDPOINT_URL"] = f"https://127.0.0.1:{proxy.server_port}"
        assert "can't be verified" in shoal.sql(query, conf=conf, code=1).stderr
        assert shoal.row(query, conf=conf | {"shoal.storage.certificate_path": certificate}) == {"id": 0}
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        conf["shoal.storage.AWS_ENDPOINT_URL"] = f"https://127.0.0.1:{unlistening.getsockname()[1]}"
        assert "cannot reach 127.0.0.1" in shoal.sql(query, conf=conf, code=1).stderr
