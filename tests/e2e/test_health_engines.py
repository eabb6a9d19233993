"""The engines that DESCRIBE HEALTH says are shut out, against what the installed ones do."""

import re
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest
from deltalake import write_deltalake

from harness import read_deltalake
from harness.log import set_foreign

SOURCE = (Path(__file__).parents[2] / "src/delta/features.c").read_text("utf-8")
FEATURES = re.findall(r'^    \{(?:\.name = )?"([\w-]+)"', SOURCE, re.MULTILINE)
ROW = pa.table({"id": [7]})


def shut_out(shoal):
    return {each["engine"]: (each["cannot"], each["features"]) for each in shoal.row("DESCRIBE HEALTH t")["shutOut"]}


def refused(**attempts):
    """The first of the attempts that the engine refuses for the table's protocol, or None."""
    for name, attempt in attempts.items():
        try:
            attempt()
        except Exception as error:
            if not re.search("Unsupported table features|which polars does not support", str(error)):
                raise
            return name
    return None


def assert_as_the_engines_do(shoal):
    table, said = str(shoal.path("t")), {engine: cannot for engine, (cannot, _) in shut_out(shoal).items()}
    assert said.get("deltalake") == refused(
        read=lambda: read_deltalake(table), write=lambda: write_deltalake(table, ROW, mode="append")
    )
    assert said.get("Polars") == refused(
        read=lambda: pl.read_delta(table), write=lambda: pl.DataFrame(ROW).write_delta(table, mode="append")
    )


@pytest.mark.parametrize(
    "properties",
    [f"'delta.feature.{feature}' = 'supported', delta.minWriterVersion = 7" for feature in FEATURES]
    + [f"delta.minWriterVersion = {version}" for version in range(2, 7)]
    + [f"delta.columnMapping.mode = '{mode}'" for mode in ("name", "id")],
)
def test_each_feature_shuts_out_what_health_says(shoal, properties):
    assert {"deletionVectors", "domainMetadata", "identityColumns"} < set(FEATURES)
    shoal.sql(f"CREATE TABLE t TBLPROPERTIES ({properties}) AS SELECT id FROM range(3)")
    assert_as_the_engines_do(shoal)


def test_an_unknown_writer_feature_shuts_out_every_writer(shoal):
    shoal.sql("CREATE TABLE t AS SELECT id FROM range(3)")
    assert shut_out(shoal) == {}
    set_foreign(shoal.path("t"), writer_features=["appendOnly", "novel"])
    assert shut_out(shoal) == dict.fromkeys(["deltalake", "Polars", "DuckDB", "Delta Spark"], ("write", ["novel"]))
    assert_as_the_engines_do(shoal)


@pytest.mark.parametrize("mode", ["name", "id"])
def test_only_the_features_that_are_the_cause_are_named(shoal, mode):
    shoal.sql(f"""CREATE TABLE t (id BIGINT, at TIMESTAMP_NTZ) CLUSTER BY (id)
        TBLPROPERTIES (delta.columnMapping.mode = '{mode}', delta.enableDeletionVectors = true)""")
    said = shut_out(shoal)
    assert (said["deltalake"], said["Polars"]) == (("write", ["clustering"]), ("read", ["columnMapping"]))
    assert said["Fabric Direct Lake"] == ("read", ["timestampNtz"])
    assert said["Fabric SQL endpoint"] == ("read", ["columnMapping"] * (mode == "id") + ["timestampNtz"])
    assert "Delta Spark" not in said


def test_polars_is_shut_out_of_a_clone_until_it_has_files_of_its_own(shoal):
    shoal.sql("CREATE TABLE source AS SELECT id FROM range(3); CREATE TABLE t SHALLOW CLONE source")
    assert shut_out(shoal) == {"Polars": ("read", ["absolutePaths"])}
    assert len(read_deltalake(shoal.path("t"))) == 3
    with pytest.raises((OSError, pl.exceptions.PolarsError)):
        pl.read_delta(str(shoal.path("t")))
    shoal.sql("INSERT OVERWRITE t SELECT * FROM t")
    assert shut_out(shoal) == {}
    assert_as_the_engines_do(shoal)
