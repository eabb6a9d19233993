"""What each release stored still opens, and the programs written against it still run. See tests/releases."""

import os

import pytest

from harness import assert_same_rows
from harness.clients import run_c, run_client, run_python
from harness.layouts import DB
from harness.releases import RELEASES, Stored

VERSIONS = sorted(path.parent.name for path in RELEASES.glob("*/stored"))
TABLES = [(release, path.name) for release in VERSIONS for path in (RELEASES / release).glob("stored/warehouse/dbo/*")]
each_release = pytest.mark.parametrize("release", VERSIONS)


@pytest.mark.parametrize(("release", "name"), sorted(pair for pair in TABLES if pair[1] != "in_bucket"))
def test_a_table_holds_its_rows_and_takes_writes_and_upkeep(shoal, release, name):
    stored = Stored(release, shoal)
    stored.assert_holds(name)
    assert shoal.row(f"CHECK TABLE {name}")["problems"] == []
    assert shoal.row(f"DESCRIBE HEALTH {name}")["numRows"] == len(stored.expected(f"FROM {name}"))

    for path in shoal.folder.rglob("*"):  # so that the log is cleaned and VACUUM has work, whatever the date
        os.utime(path, (10**9, 10**9))
    shoal.sql(f"""ALTER TABLE {name} SET TBLPROPERTIES (delta.checkpointInterval = 1);
        UPDATE {name} SET b = -1 WHERE id = 1; DELETE FROM {name} WHERE id = 2; OPTIMIZE {name};
        SET {DB}retentionDurationCheck.enabled = false; VACUUM {name} RETAIN 0 HOURS""")
    stored.assert_holds(name, f"SELECT * REPLACE (if(id = 1, -1, b) AS b) FROM {name} WHERE id != 2")


@each_release
def test_a_name_still_points_into_its_bucket(shoal, release):
    stored = Stored(release, shoal)
    with stored.bucket():
        rows = shoal.arrow("INSERT INTO in_bucket VALUES (-1, 0, 0); SELECT * FROM in_bucket")
    assert_same_rows(rows, stored.expected("FROM in_bucket UNION ALL VALUES (-1, 0, 0)"))


@each_release
def test_the_c_program_runs_with_its_own_header_and_todays_library(release, tmp_path):
    assert run_c(RELEASES / release / "program.c", tmp_path) == "done\n"


@each_release
@pytest.mark.in_process
def test_the_python_program_runs(release, tmp_path):
    assert run_python(RELEASES / release / "program.py", tmp_path) == "done\n"


@each_release
def test_the_shell_program_runs(release, tmp_path):
    assert run_client(["bash", RELEASES / release / "program.sh"], tmp_path) == "done\n"
