"""A notebook shows the same summaries as the program."""

import copy
import html
import logging
import pickle
import re
import sys
import types

import pytest

from harness import delta

pytestmark = pytest.mark.in_process
NAME = "<img src=x onerror=alert(1)>\x1b[2J"


@pytest.fixture
def table(shoal, tmp_path):
    shoal.sql(f"CREATE TABLE {delta(NAME)} AS SELECT 1 AS a; INSERT INTO {delta(NAME)} VALUES (2)")
    return tmp_path / NAME


def timeless(text):
    return re.sub(r"\d+ ms|\d+\.\d s", "TIME", text).rstrip("\n")


@pytest.mark.parametrize(
    "form", ["OPTIMIZE {} DRY RUN", "DESCRIBE HEALTH {}", "DESCRIBE HISTORY {}", "CHECK TABLE {}", "VACUUM {} DRY RUN"]
)
def test_a_result_shows_what_the_program_prints(package, shoal, table, form):
    statement = form.format(delta(table))
    result = package.connect().sql(statement)
    rows = result.collect()
    assert timeless(repr(result)) == timeless(shoal.run("sql", statement).stdout)
    assert result._repr_html_() == f"<pre>{html.escape(repr(result))}</pre>"
    assert ("<img" in result._repr_html_(), "\x1b" in repr(result)) == (False, False)
    assert result.collect() == rows


def test_a_summary_tells_of_its_own_version_however_late_it_is_shown(package, table):
    session = package.connect()
    result = session.sql(f"OPTIMIZE {delta(table)}")
    session.sql(f"INSERT INTO {delta(table)} VALUES (3)")
    assert re.search(r"committed version 2\.\n.*\n  files +2 +1\n", repr(result))


def test_a_tables_methods_give_plain_data_that_only_ipython_displays_as_a_summary(package, table, monkeypatch):
    methods = package.connect().table(delta(table))
    monkeypatch.delitem(sys.modules, "IPython", raising=False)
    plain = methods.health()
    assert type(plain) is dict
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: None))
    shown = methods.health()
    assert (shown, repr(shown)) == (plain, repr(plain))
    assert type(pickle.loads(pickle.dumps(shown))) is type(copy.deepcopy(shown)) is dict
    assert "has 1 finding.\n" in shown._repr_html_()
    assert "&lt;img" in methods.optimize()._repr_html_()
    printed = []
    methods.history()._repr_pretty_(types.SimpleNamespace(text=printed.append), False)
    assert [line.split()[0] for line in printed[0].splitlines()] == ["version", "2", "1", "0"]


def test_errors_and_notices_cannot_drive_a_terminal(package, table, caplog):
    session = package.connect()
    with pytest.raises(package.Error, match=r"\\u001b\[2J") as raised:
        session.sql(f"SELECT 1,\n  2 FROM {delta(table / 'none')}")
    assert (raised.value.line, raised.value.column) == (2, 16)
    with caplog.at_level(logging.WARNING, "shoal"):
        session.maintain(table, vacuum=True)
    assert r"\u001b[2J: deleted" in caplog.text
