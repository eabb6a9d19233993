"""What a task of `executor=` takes from its worker, and what it is given by the driver."""

import multiprocessing
import os
import pickle
import shlex
import subprocess
import sys
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

import shoal
from harness import assert_same_rows, write_fragments
from harness.bucket import Bucket
from harness.clients import run_client
from shoal import errors
from shoal._shares import MIB, PoolShares, SparkShares, Worker

pytestmark = pytest.mark.in_process
GIB = 1024 * MIB
ROWS = pa.table({"id": range(60), "p": [number % 3 for number in range(60)]})
TABLE = "gs://bucket/t"
UNSHARE = ["unshare", "--map-root-user", "--mount"]


class Elsewhere(Executor):
    """An executor that says nothing of its machines. It keeps what it is sent, and calls `before` for each task."""

    def __init__(self, before=lambda: None):
        self.sent, self.before = [], before

    def map(self, task, numbers):
        self.sent.append((task, numbers))
        for number in numbers:
            self.before()
            yield pickle.loads(pickle.dumps(task))(number)


class OfTwo(Elsewhere):
    _max_workers = 2


def share_within(groups, files, task, folder):
    """The task's share in a process that sees these lines in /proc/self/cgroup, and these files in /sys/fs/cgroup."""
    if subprocess.run([*UNSHARE, "true"], capture_output=True).returncode:
        pytest.skip("a mount namespace is not permitted")
    for name, text in {"groups": groups, **{f"cgroup/{name}": text for name, text in files.items()}}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    (folder / "task").write_bytes(pickle.dumps(task))
    python = shlex.join([sys.executable, str(Path(__file__).parent / "programs" / "task_share.py"), "task"])
    script = f"mount --bind cgroup /sys/fs/cgroup && mount --bind groups /proc/$$/cgroup && exec {python}"
    return run_client([*UNSHARE, "sh", "-c", script], folder).split()


VERSION_2 = {"a/memory.max": 1200 * MIB, "a/b/memory.max": "max", "a/b/cpu.max": "100000 100000"}
VERSION_1 = {
    "memory/memory.limit_in_bytes": 2**63 - 4096,
    "memory/yarn/c/memory.limit_in_bytes": 1200 * MIB,
    "cpu/yarn/cpu.cfs_quota_us": 50000,
    "cpu/yarn/cpu.cfs_period_us": 100000,
}
CONTAINER = {name.replace("yarn/c/", "").replace("yarn/", ""): text for name, text in VERSION_1.items()}


@pytest.mark.parametrize(
    ("groups", "files", "executor", "memory_bytes"),
    [
        ("0::/a/b", VERSION_2, Elsewhere, 600 * MIB),
        ("0::/a/b", VERSION_2, OfTwo, 300 * MIB),
        ("5:cpuset:/x\n4:memory:/yarn/c\n2:cpu,cpuacct:/yarn/c\n0::/", VERSION_1, OfTwo, 300 * MIB),
        ("4:memory:/docker/f00\n2:cpuacct,cpu:/docker/f00", CONTAINER, Elsewhere, 600 * MIB),
    ],
)
def test_a_task_keeps_to_the_limits_of_the_worker_that_runs_it(tmp_path, groups, files, executor, memory_bytes):
    pool = executor()
    shoal.Table(write_fragments(tmp_path / "t", ROWS, 2, partition_by=["p"])).optimize(executor=pool)
    assert share_within(groups, files, pool.sent[0][0], tmp_path) == ["1", f"{memory_bytes}b"]


def test_what_the_session_has_set_holds_on_every_worker(tmp_path):
    session, pool = shoal.connect(conf={"shoal.threads": 3, "shoal.memory.limit": "99m"}), OfTwo()
    shoal.Table(write_fragments(tmp_path / "t", ROWS, 2), session=session).optimize(executor=pool)
    assert share_within("0::/a/b", VERSION_2, pool.sent[0][0], tmp_path) == ["3", "99m"]


@pytest.mark.parametrize(
    ("slots", "task_count", "share"),
    [(4, 100, (4, 8 * GIB)), (4, 2, (8, 16 * GIB)), (32, 100, (1, GIB)), (None, 100, (1, 2 * GIB))],
)
def test_tasks_side_by_side_divide_the_cores_and_half_the_memory(slots, task_count, share):
    assert PoolShares(slots).of_task(Worker(cores=16, memory_bytes=64 * GIB), task_count) == share


@pytest.mark.parametrize(("installed_gib", "free_gib"), [(512, 28), (64, 4)])
def test_sparks_tasks_leave_room_for_the_heap_of_each_executor(monkeypatch, installed_gib, free_gib):
    """Two tasks run in an executor. It is alone in a container, or one of four on a machine."""
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": installed_gib, "SC_PAGE_SIZE": GIB}.get)
    shares = SparkShares(executor_cores=4, heap_bytes=8 * GIB)
    assert shares.beside_the_heap(Worker(cores=16, memory_bytes=64 * GIB), threads=2) == free_gib * GIB


class Catalog(Bucket):
    """A bucket that takes only the newest of its tokens."""

    def __init__(self):
        super().__init__()
        self.count = 0
        self.expire()

    def expire(self):
        self.count += 1
        self.tokens = {f"secret-{self.count}"}

    def connect(self):
        """The callback is one that couldn't be sent to a worker."""
        options = {key: value for key, value in self.options.items() if key != "token"}
        return shoal.connect(storage_options=options, table_credentials=lambda _: f"secret-{self.count}")

    def table(self):
        session = self.connect()
        for part in ROWS.to_batches(30):
            shoal.write(TABLE, part, "append", partition_by=["p"], session=session)
        return shoal.Table(TABLE, session=session)


@pytest.fixture
def catalog():
    with Catalog() as bucket:
        yield bucket


def test_processes_use_the_token_that_the_driver_fetched(catalog):
    table = catalog.table()
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert table.optimize(executor=pool)["numFilesRemoved"] == 6
    assert_same_rows(table.scan().to_arrow().sort_by("id"), ROWS)


def test_the_token_is_in_no_plan_description_or_file(catalog):
    pool = Elsewhere()
    catalog.table().optimize(executor=pool)
    ((task, _),) = pool.sent
    assert "secret-1" in task.storage.values()
    assert "secret" not in task.plan + repr(task) + str(catalog.objects)


def test_tasks_that_outlast_the_token_are_sent_again_with_a_new_one(catalog):
    table, turns = catalog.table(), iter([False, True, False, False, True, False])
    pool = Elsewhere(lambda: next(turns) and catalog.expire())
    assert table.optimize(executor=pool)["numFilesRemoved"] == 6
    assert [numbers for _, numbers in pool.sent] == [[0, 1, 2], [1, 2], [2]]
    assert_same_rows(table.scan().to_arrow().sort_by("id"), ROWS)


def test_a_refusal_that_new_tokens_dont_mend_is_raised(catalog):
    table, pool = catalog.table(), Elsewhere(catalog.expire)
    with pytest.raises(errors.StorageError, match="HTTP 401") as raised:
        table.optimize(executor=pool)
    assert "secret" not in str(raised.value)
    assert [any(task.callbacks) for task, _ in pool.sent] == [False, True, False]  # the callback can't be pickled
    assert len(table.history()) == 2


def test_a_callback_that_processes_cant_be_sent_doesnt_hide_the_refusal(catalog):
    class Late(ProcessPoolExecutor):
        def map(self, *arguments):
            catalog.expire()
            return super().map(*arguments)

    with Late(1, multiprocessing.get_context("spawn")) as pool, pytest.raises(errors.StorageError, match="HTTP 401"):
        catalog.table().optimize(executor=pool)


def test_a_worker_renews_the_token_of_a_task_that_outlasts_each_one(catalog):
    class InThisProcess(Elsewhere):
        def map(self, task, numbers):
            self.sent.append(task)
            catalog.expire()
            return map(task, numbers)

    table, pool = catalog.table(), InThisProcess()
    assert table.optimize(executor=pool)["numFilesRemoved"] == 6
    assert [any(task.callbacks) for task in pool.sent] == [False, True]
    assert_same_rows(table.scan().to_arrow().sort_by("id"), ROWS)


def test_only_a_last_pass_has_the_sessions_own_secrets(catalog):
    catalog.table()
    session, pool = shoal.connect(storage_options=catalog.options | {"token": "secret-1"}), Elsewhere()
    session.sql("SET shoal.storage.max_retries = 1")
    run_tasks = pool.map

    def refused_on_workers(task, numbers):
        catalog.tokens = {"other"}
        yield from run_tasks(task, numbers)
        catalog.tokens = {"secret-1"}

    pool.map = refused_on_workers
    with pytest.raises(errors.StorageError, match="HTTP 401"):
        shoal.Table(TABLE, session=session).optimize(executor=pool)
    (first, _), (last, _) = pool.sent
    assert first.settings is None and "secret" not in repr(last)
    assert (last.settings["shoal.storage.token"], last.settings["shoal.storage.max_retries"]) == ("secret-1", "1")


def test_workers_get_credentials_for_a_shallow_clones_source(catalog):
    session, clone = catalog.table()._session, "gs://bucket/clone"
    session.sql(f"CREATE TABLE delta.`{clone}` SHALLOW CLONE delta.`{TABLE}`")
    pool = Elsewhere()
    assert shoal.Table(clone, session=session).optimize(executor=pool)["numFilesRemoved"] == 6
    assert list(pool.sent[0][0].source_storage) == [TABLE]
    assert_same_rows(shoal.Table(clone, session=session).scan().to_arrow().sort_by("id"), ROWS)


def test_other_things_are_no_executors(tmp_path):
    with pytest.raises(TypeError, match="executor must be"):
        shoal.Table(write_fragments(tmp_path / "t", ROWS, 2)).optimize(executor=ThreadPoolExecutor)
