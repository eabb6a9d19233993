"""SET, RESET, and the rules for keys and values."""

from pathlib import Path

import pytest

from harness import live_files
from harness.layouts import DB, INCREMENTAL, MS, tag_values


def test_a_key_matches_without_case_and_reset_brings_back_its_default(shoal):
    assert shoal.row("SET SHOAL.commit.maxreruns = 9; SET shoal.commit.MAXRERUNS") == {
        "key": "shoal.commit.maxReruns",
        "value": "9",
    }
    key = "shoal.commit.rerunSeconds"
    assert shoal.row(f"SET {key} = 9; RESET {key}; SET {key}")["value"] == "120"


@pytest.mark.parametrize(
    ("key", "value", "word"),
    [
        (INCREMENTAL + ".autoRecluster.minOffendingFiles", "1", "2"),
        (INCREMENTAL + ".autoRecluster.minOverlapThreshold", "0.25", "0.25"),
        (MS + "targetFileSize.adaptive.minFileSize", "64m", "128"),
        (DB + "optimize.maxFileSize", "big", "size"),
        (DB + "autoCompact.enabled", "maybe", "true"),
        ("spark.fabric.resourceProfile", "fast", "readHeavyForPBI"),
        ("spark.sql.session.timeZone", "Mars/Olympus", "Mars/Olympus"),
        ("shoal.thread", "2", "shoal.threads"),
        ("spark.sql.ansi.enabled", "false", "true"),
    ],
)
def test_a_bad_setting_is_an_error_that_says_what_is_allowed(shoal, key, value, word):
    shoal.fails(f"SET {key} = {value}", key, word)


@pytest.mark.parametrize(
    ("key", "word"),
    [("spark.executor.memory", "no effect"), ("spark.sql.parquet.vorder.enabled", "spark.sql.parquet.vorder.default")],
)
def test_a_spark_key_without_effect_is_a_notice(shoal, key, word):
    assert word in shoal.sql(f"SET {key} = true").notices[0]


@pytest.mark.parametrize(
    ("settings", "file_count", "is_vordered"),
    [
        ("", 1, False),
        ("SET spark.fabric.resourceProfile = writeHeavy;", 3, False),
        ("SET spark.fabric.resourceProfile = READHEAVYFORPBI;", 1, True),
        ("SET spark.sql.parquet.vorder.default = false; SET spark.fabric.resourceProfile = ReadHeavy;", 1, False),
        (f"SET spark.fabric.resourceProfile = readHeavyForSpark; SET {DB}optimizeWrite.enabled = false;", 3, True),
    ],
)
def test_a_resource_profile_yields_to_explicit_settings(shoal, settings, file_count, is_vordered):
    shoal.sql(f"{settings} CREATE TABLE t AS SELECT * FROM range(0, 30, 1, 3)")
    assert len(live_files(shoal.path("t"))) == file_count
    assert (None not in tag_values(shoal.path("t"), "SHOAL_VORDER")) == is_vordered


def test_the_manual_has_each_setting_with_its_meaning(shoal):
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    settings = shoal.rows("SET -v")
    assert len(settings) > 40
    for setting in settings:
        default = "unset" if setting["default"] is None else setting["default"]
        assert f"| `{setting['key']}` | {default} | {setting['meaning']} |" in manual.splitlines()
