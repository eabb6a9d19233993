"""The recipes of docs/scheduling.md, taken from the page. The schedulers themselves are stood in for."""

import configparser
import functools
import logging
import os
import re
import shlex
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import assert_table_holds, commit_info, delta, live_files, write_fragments
from harness.layouts import points
from harness.log import commit_path
from harness.program import HANG_SECONDS, PROGRAM, parse_json_lines
from tests.stores.onelake_mock import OneLakeMock

PAGE = (Path(__file__).parents[2] / "docs/scheduling.md").read_text("utf-8")


def recipe(heading, folder):
    """The first block under the heading, with its paths moved into `folder`."""
    text = re.search(rf"## {heading}\n.*?```\w+\n(.*?)```", PAGE, re.DOTALL)[1]
    for shown, real in (("/usr/local/bin", PROGRAM.parent), ("/srv", folder), ("/var/log", folder)):
        text = text.replace(shown, str(real))
    return text


def run(command, **variables):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "timeout": HANG_SECONDS}
    return subprocess.run(command, env=os.environ | variables, check=False, **options)


def by_cron(folder, monkeypatch):
    *_, command = recipe("cron", folder).split(maxsplit=5)
    assert "%" not in command  # cron would take it for a line break
    done = run(["/bin/sh", "-c", command], PATH="/usr/bin:/bin")
    assert done.stdout == ""
    return done.returncode, (folder / "shoal.log").read_text()


def by_systemd(folder, monkeypatch):
    unit = configparser.ConfigParser()
    unit.read_string(recipe("A systemd timer", folder).replace("\\\n", " "))
    done = run(shlex.split(unit["Service"]["ExecStart"]))
    return done.returncode, done.stdout


def by_airflow(folder, monkeypatch):
    tasks = []
    stand_in = SimpleNamespace(DAG=lambda *_, **__: nullcontext(), BashOperator=lambda **task: tasks.append(task))
    for name in ("airflow.sdk", "airflow.providers.standard.operators.bash"):
        monkeypatch.setitem(sys.modules, name, stand_in)
    exec(recipe("Airflow", folder), {})
    (task,) = tasks
    variables = {name: value.replace("{{ run_id }}", "manual $1 'a'") for name, value in task["env"].items()}
    done = run(["bash", "-c", task["bash_command"]], PATH=f"{PROGRAM.parent}:/usr/bin:/bin", **variables)
    assert len(parse_json_lines(done.stdout)) > 3
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    ("schedule", "note"),
    [(by_cron, None), (by_systemd, "shoal-maintain.service"), (by_airflow, "airflow manual $1 'a'")],
)
def test_a_recipe_maintains_the_tables_and_fails_if_one_does(tmp_path, monkeypatch, schedule, note):
    table = write_fragments(tmp_path / "lake/sales", points(100), 3)
    code, log = schedule(tmp_path, monkeypatch)
    assert (code, len(live_files(table)), commit_info(table, 3).get("userMetadata")) == (0, 1, note)
    assert re.search(rf"\d\d:\d\d:\d\d.*{table}.*committed version 3", log)
    assert_table_holds(table, points(100))
    commit_path(write_fragments(tmp_path / "lake/torn", points(1), 1), 0).write_text("{torn")
    code, log = schedule(tmp_path, monkeypatch)
    assert code == 1 and re.search(r"\d\d:\d\d:\d\d.*lake/torn.*failed", log)


@pytest.mark.in_process
def test_the_notebook_maintains_a_lakehouse_and_raises_if_a_table_fails(shoal, package, tmp_path, monkeypatch, capsys):
    class Lake(OneLakeMock):
        def answer(self, request):
            return super().answer(request) if request.headers["authorization"] == "Bearer token" else (401, [], b"")

    cell = recipe("A Fabric Python notebook", tmp_path)
    sales = re.search(r'abfss://[^"]*', cell)[0] + "/sales"
    credentials = SimpleNamespace(getToken={"storage": "token"}.get)
    monkeypatch.setitem(sys.modules, "notebookutils", SimpleNamespace(credentials=credentials))
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    with Lake() as lake:
        shoal.conf |= lake.conf | {"shoal.storage.proxy_url": f"http://127.0.0.1:{lake.server_port}"}
        shoal.sql(f"CREATE TABLE {delta(sales)} AS SELECT 1 AS id; INSERT INTO {delta(sales)} VALUES (2)")
        address = {key: shoal.conf[f"shoal.storage.{key}"] for key in ("endpoint", "allow_http", "proxy_url")}
        monkeypatch.setattr(package, "connect", functools.partial(package.connect, storage_options=address))
        exec(cell, {})
        assert f"{sales}: optimized" in capsys.readouterr().err
        assert shoal.rows(f"DESCRIBE HISTORY {delta(sales)}")[0]["userMetadata"] == "nightly notebook"
        lake.put(f"Shop.Lakehouse/Tables/torn/_delta_log/{0:020}.json", b"{torn")
        with pytest.raises(RuntimeError, match="Tables/torn"):
            exec(cell, {})
