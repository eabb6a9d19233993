"""OPTIMIZE on a Spark standalone cluster: a master and two workers, on loopback."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyspark
import pytest
from pyspark.errors import PythonException

from bench.spark_session import start_spark
from harness import assert_table_holds, data_files, file_path, latest_version, live_files, write_fragments
from harness.layouts import points, share_read
from harness.program import HANG_SECONDS, PYTHON_PATH
from shoal import Table, _workers
from shoal._shares import Worker

SPARK_HOME = Path(pyspark.__file__).parent
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
ROWS = points(300_000)
LAYOUT = {"cluster_by": ["a", "b"], "target_size": "128k"}


def wait_until(is_true):
    deadline = time.monotonic() + HANG_SECONDS
    while not is_true():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def kill(process):
    """A worker's executor is in its group."""
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The master's address, and the workers' processes."""
    folder = tmp_path_factory.mktemp("cluster")
    options = f"{QUICK_JVM} -Dspark.master.rest.enabled=false"
    variables = {"SPARK_HOME": str(SPARK_HOME), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_DAEMON_JAVA_OPTS": options}
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    with contextlib.ExitStack() as stack:

        def start(name, kind, *arguments):
            command = [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{kind}", "--host", "127.0.0.1"]
            process = subprocess.Popen(
                [*command, "--webui-port", "0", *arguments],
                env=os.environ | variables | {"SPARK_LOCAL_DIRS": str(folder / name)},
                stderr=stack.enter_context((folder / f"{name}.log").open("w")),
                start_new_session=True,
            )
            stack.callback(kill, process)
            return process

        start("master", "master.Master", "--port", str(port))
        wait_until(lambda: "ALIVE" in (folder / "master.log").read_text())
        url = f"spark://127.0.0.1:{port}"
        yield url, [start(name, "worker.Worker", "-c", "1", "-m", "1g", "-d", folder / name, url) for name in "ab"]


@pytest.fixture(scope="module")
def spark(cluster, tmp_path_factory):
    settings = {
        "spark.master": cluster[0],
        "spark.executor.memory": "512m",
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.executorEnv.PYTHONPATH": str(PYTHON_PATH),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        session = start_spark(tmp_path_factory.mktemp("spark"), settings)
    wait_until(lambda: session.sparkContext.defaultParallelism == 2 and executor_count(session) == 2)
    yield session
    session.stop()


def executor_count(spark):
    return spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1  # the driver is listed too


@pytest.fixture
def table(tmp_path):
    return write_fragments(tmp_path / "t", ROWS, 8)


@pytest.fixture
def local(table, tmp_path):
    copy = shutil.copytree(table, tmp_path / "local")
    Table(copy).optimize(**LAYOUT)
    return copy


def assert_as_good_as(table, local):
    assert latest_version(table) == 8
    assert_table_holds(table, ROWS)
    assert sum(share_read(table, key) for key in "ab") <= 1.05 * sum(share_read(local, key) for key in "ab")


def test_workers_share_one_cube(spark, table, local):
    spark.sparkContext.setJobGroup("shared", "")
    assert Table(table).optimize(**LAYOUT, executor=spark)["numFilesRemoved"] == 8
    assert_as_good_as(table, local)
    tracker = spark.sparkContext.statusTracker()
    stages = [stage for job in tracker.getJobIdsForGroup("shared") for stage in tracker.getJobInfo(job).stageIds]
    assert [tracker.getStageInfo(stage).numTasks for stage in sorted(stages)] == [1, 2, 4]  # 1 counts the cores


def test_a_task_takes_its_share_of_the_worker_beside_the_heap(spark):
    cluster = _workers._spark_cluster(spark, None)
    assert (cluster.workers, cluster.shares.heap_bytes) == (2, 512 << 20)
    shares, worker = cluster.shares, Worker(cores=4, memory_bytes=(512 + 4000) << 20)
    assert cluster.map(lambda _: str(shares.of_task(worker, 1)), [0]) == [str((1, 500 << 20))]


def test_a_failed_job_commits_nothing(spark, table):
    damaged = file_path(table, live_files(table)[-1])
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:-1])
    with pytest.raises(PythonException, match="CorruptError"):
        Table(table).optimize(**LAYOUT, executor=spark)
    damaged.write_bytes(whole)
    assert latest_version(table) == 7
    assert_table_holds(table, ROWS)


def test_a_worker_is_killed_midway(spark, cluster, table, local):
    """It comes last, since the worker stays dead."""
    before = data_files(table)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(Table(table).optimize, **LAYOUT, executor=spark)
        wait_until(lambda: job.done() or data_files(table) != before)
        kill(cluster[1][0])
        assert latest_version(table) == 7
        job.result()
    assert executor_count(spark) == 1
    assert_as_good_as(table, local)
