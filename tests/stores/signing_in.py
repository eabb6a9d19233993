"""What the tests of signing in share. Every token and metadata service is a mock on loopback."""

import base64
import hmac
import json
import os
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest

from bench.servers import ACCOUNT, KEY_ID, SECRET, Server
from harness import delta

KEYS = {"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "Expiration": "2100-01-01T00:00:00Z"}


class Service(Server):
    """Answers with what `respond(request, form)` gives, or with 401 for nothing. The form includes the query."""

    def __init__(self, respond):
        super().__init__()
        self.respond, self.url = respond, f"http://127.0.0.1:{self.server_port}"

    def answer(self, request):
        body = self.respond(request, dict(parse_qsl(urlsplit(request.path).query) + parse_qsl(request.body.decode())))
        if isinstance(body, tuple):
            return body
        text = body if isinstance(body, str) else json.dumps(body or {"error": "invalid_client"})
        return 200 if body else 401, [], text.encode()


def conf_of(options):
    return {f"shoal.storage.{key}": value for key, value in options.items()}


def jwt(life_seconds, name="me"):
    claims = json.dumps({"sub": f"{name}???>>>", "exp": int(time.time() + life_seconds)}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


def account_sas():
    fields = {"sp": "rwdlac", "ss": "b", "srt": "sco", "se": "2100-01-01T00:00:00Z", "sv": "2019-12-12"}
    signed = "\n".join([ACCOUNT, fields["sp"], "b", "sco", "", fields["se"], "", "", fields["sv"], ""])
    return urlencode(fields | {"sig": base64.b64encode(hmac.digest(SECRET.encode(), signed.encode(), "sha256"))})


def fake_program(folder, name, script):
    """Gives the environment in which `name` is this shell script."""
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / "bin" / name).chmod(0o755)
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}


@pytest.fixture
def write(shoal, place):
    """Runs a write with the place's address, but only the ways to sign in that are given."""
    shoal.conf = {key: value for key, value in place.conf.items() if "key" not in key.lower() and "token" not in key}

    def write(code=0, env=None, **options):
        statements = f"CREATE OR REPLACE TABLE {delta(f'{place.url}/t')} AS SELECT 1 AS a; SET"
        run = shoal.sql(statements, conf=conf_of(options), env=env, code=code)
        assert SECRET not in run.stdout + run.stderr
        assert code or place.rows("t").num_rows == 1
        return run.stderr

    return write
