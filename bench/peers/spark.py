"""Delta Spark, in local mode. Each job has run once before it is timed, so that the JVM is warm."""

import atexit
import functools
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from ..spark_session import start_spark
from ..units import TARGET_FILE_BYTES

_scratch = tempfile.TemporaryDirectory()


@functools.cache
def session() -> SparkSession:
    settings = {
        "spark.driver.memory": "8g",
        "spark.sql.shuffle.partitions": str(4 * len(os.sched_getaffinity(0))),
        "spark.databricks.delta.snapshotPartitions": "2",
        "spark.databricks.delta.optimize.maxFileSize": str(TARGET_FILE_BYTES),
    }
    spark = start_spark(Path(_scratch.name), settings)
    atexit.register(_wait_for_jvm, spark)
    return spark


def _wait_for_jvm(spark: SparkSession) -> None:
    """A child's peak memory counts only once it has been waited for. The JVM ends when its input does."""
    gateway: Any = spark.sparkContext._gateway
    spark.stop()
    gateway.proc.communicate()


def warm_up(job: Callable[..., None], arguments: dict[str, Any]) -> None:
    """Runs the job on a copy of the table `sample`, which it takes out of the arguments."""
    copy = shutil.copytree(arguments.pop("sample"), Path(_scratch.name) / "sample")
    job(**{**arguments, "folder": copy})


def sql(folder: str, statements: list[str]) -> None:
    for statement in statements:
        session().sql(statement.replace("TARGET", f"delta.`{folder}`")).collect()


def sql_on_each(tables: dict[str, list[str]]) -> None:
    """The statements for each of several folders, so that Spark starts only once."""
    for folder, statements in tables.items():
        sql(folder, statements)
