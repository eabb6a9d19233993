"""OPTIMIZE through Spark Connect, whose server runs on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pyspark
import pytest
from pyspark.sql.connect.session import SparkSession

import shoal
from harness import assert_table_holds
from harness.bucket import Bucket
from harness.layouts import points
from harness.program import HANG_SECONDS, PYTHON_PATH

SPARK_HOME = Path(pyspark.__file__).parent
ROWS = points(60_000)
SECRET = "ya29-of-the-driver"


@pytest.fixture(autouse=True)
def forget_tables():
    """There is no JVM in this process."""


@pytest.fixture
def spark(tmp_path, monkeypatch):
    """The server logs all that it can into `tmp_path`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "connect.grpc.binding.address": "127.0.0.1",
        "connect.grpc.binding.port": port,
        "driver.host": "127.0.0.1",
        "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "ui.enabled": "false",
        "log.level": "INFO",
        "eventLog.enabled": "true",
        "eventLog.compress": "false",
        "eventLog.rolling.enabled": "false",
        "eventLog.dir": tmp_path,
    }
    command = [SPARK_HOME / "bin" / "spark-submit", "--master", "local[2]"]
    command += [f"--conf=spark.{key}={value}" for key, value in settings.items()]
    command += ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    variables = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable, "PYTHONPATH": str(PYTHON_PATH)}
    with (tmp_path / "server.log").open("w") as log:
        server = subprocess.Popen(command, cwd=tmp_path, env=os.environ | variables, stderr=log, start_new_session=True)
    try:
        deadline = time.monotonic() + HANG_SECONDS
        while "Spark Connect server started" not in (said := (tmp_path / "server.log").read_text()):
            assert server.poll() is None and time.monotonic() < deadline, said
            time.sleep(0.1)
        monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
        session = SparkSession.builder.remote(f"sc://127.0.0.1:{port}").create()
        yield session
        session.stop()
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_a_bucket_is_clustered_with_the_drivers_token_and_no_log_shows_it(spark, tmp_path):
    with Bucket() as bucket:
        bucket.tokens = {SECRET}
        options = {key: value for key, value in bucket.options.items() if key != "token"}
        session = shoal.connect(storage_options=options, credentials=lambda _: SECRET)
        for part in ROWS.to_batches(10_000):
            shoal.write("gs://bucket/t", part, "append", session=session)
        table = shoal.Table("gs://bucket/t", session=session)
        assert table.optimize(cluster_by=["a", "b"], target_size="28k", executor=spark)["numFilesRemoved"] == 6
    for key, (data, _) in bucket.objects.items():
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_bytes(data)
    assert_table_holds(tmp_path / "t", ROWS)

    (events,) = tmp_path.glob("local-*")
    logs = events.read_text() + (tmp_path / "server.log").read_text()
    assert "BatchEvalPython" in logs and "with 2 output partitions" in logs and "with 4 output partitions" in logs
    assert SECRET[:8] not in logs
