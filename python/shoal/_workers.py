"""OPTIMIZE on other processes or machines: the driver plans and commits, and workers write the files."""

import concurrent.futures
import contextlib
import functools
import itertools
import json
import os
import pickle
import random
import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias
from urllib.parse import unquote

from . import _native, _result, _sql, errors
from ._connection import Connection, Credentials
from ._result import Result
from ._shares import MIB, PoolShares, SparkShares, Worker

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Executor: TypeAlias = "concurrent.futures.Executor | SparkSession"
_MACHINE_SETTINGS = ("shoal.threads", "shoal.memory.limit", "shoal.spill.directory")


@dataclass(frozen=True)
class _Task:
    """Runs any one task of a round. Schedulers log what they run, so its repr leaves the storage options out."""

    plan: str = field(repr=False)
    count: int
    conf: dict[str, str]
    shares: PoolShares | SparkShares
    storage: dict[str, str] = field(repr=False)
    source_storage: dict[str, dict[str, str]] = field(repr=False)  # by folder, for a shallow clone's files
    may_be_refused: bool
    # Only a last pass has these, with which a worker signs in as the driver does.
    settings: dict[str, str] | None = field(default=None, repr=False)
    callbacks: tuple[Credentials | None, Credentials | None] = field(default=(None, None), repr=False)

    def connect(self, signs_in: bool = False) -> Connection:
        if signs_in:
            by_bucket, by_table = self.callbacks
            session = Connection(conf=self.settings, credentials=by_bucket, table_credentials=by_table, progress=False)
        else:
            sources = self.source_storage.get if self.source_storage else None
            session = Connection(storage_options=self.storage, table_credentials=sources, progress=False)
        # By default a session takes all the cores that its process may use, and half the memory.
        cores, half = (session.conf.get(key) or "" for key in _MACHINE_SETTINGS[:2])
        threads, memory_bytes = self.shares.of_task(Worker(int(cores), 2 * _size_bytes(half)), self.count)
        for key, value in (
            {"shoal.threads": str(threads), "shoal.memory.limit": f"{memory_bytes}b"} | self.conf
        ).items():
            session.conf.set(key, value)
        return session

    def run(self, session: Connection, number: int) -> str:
        with session._working():
            return _native.optimize_run(session._engine, self.plan, number)

    def __call__(self, number: int) -> str | None:
        """The outcome, or None if the task should be tried again with new credentials."""
        try:
            return self.run(self.connect(), number)
        except errors.StorageError:
            if self.may_be_refused:
                return None
            if self.settings is not None:
                with contextlib.suppress(errors.StorageError, errors.InvalidError):  # it may have no way to sign in
                    return self.run(self.connect(signs_in=True), number)
            raise


@dataclass(frozen=True)
class _Cluster:
    map: Callable[[_Task, list[int]], Iterable[str | None]]
    workers: int
    shares: PoolShares | SparkShares


def _size_bytes(text: str) -> int:
    """A size such as 512m or 4GB, or a plain number of MiB."""
    digits, unit = re.findall(r"(\d+)([bkmgtp]?)", text.lower())[0]
    return int(digits) << 10 * "bkmgtp".index(unit) if unit else int(digits) * MIB


def _pool_cluster(pool: concurrent.futures.Executor, workers: int | None) -> _Cluster:
    slots = getattr(pool, "_max_workers", None)  # which the pools of one machine have
    return _Cluster(pool.map, workers or slots or len(os.sched_getaffinity(0)), PoolShares(slots))


def _map_in_spark(spark: "SparkSession", task: _Task, numbers: list[int]) -> list[str | None]:
    from pyspark.sql.functions import udf

    run = udf(lambda index: task(numbers[index]), "string", useArrow=False).asNondeterministic()
    return [row[0] for row in spark.range(0, len(numbers), 1, len(numbers)).select(run("id")).collect()]


def _spark_cluster(spark: "SparkSession", workers: int | None) -> _Cluster:
    """It uses only DataFrames and settings, since a session of Spark Connect has no SparkContext."""

    def setting(key: str, default: str = "") -> str:
        return spark.conf.get(f"spark.{key}", None) or default

    if not workers:  # a range has a partition for each of the cluster's cores, and `tail` runs only the last
        cores = spark.range(1 << 20).selectExpr("spark_partition_id() + 1").tail(1)[0][0]
        workers = max(cores // int(setting("task.cpus", "1")), 1)
    local = re.match(r"local(?:\[(\d+)|\[\*|$)", setting("master"))
    executor_cores = (local[1] or "") if local else setting("executor.cores")
    heap_bytes = _size_bytes(setting("driver.memory" if local else "executor.memory", "1g"))
    shares = SparkShares(int(executor_cores) if executor_cores else None, heap_bytes)
    return _Cluster(functools.partial(_map_in_spark, spark), workers, shares)


def _is_remote(path: str) -> bool:
    return bool(re.match(r"(?!file:)\w+://", path))


def _places(plan: str) -> tuple[str, set[str]]:
    """The table, and the folders of inputs that lie in other tables, as src/store/router/scope.c finds those."""
    parsed = json.loads(plan)
    paths = (path for task in parsed["tasks"] for path in task["inputs"] if _is_remote(path))
    return parsed["table"], {unquote(re.sub(r"(/[^/]*=[^/]*)*/[^/]*$", "", path)) for path in paths}


def _run_last_pass(session: Connection, cluster: _Cluster, task: _Task, numbers: list[int]) -> list[str | None]:
    """A task may outlast any one token. So a worker that is refused again signs in by itself, and can then renew."""
    task = replace(task, may_be_refused=False, settings=session._storage_settings())
    if any(session._callbacks):
        with contextlib.suppress(pickle.PicklingError, AttributeError, TypeError):  # a callback that can't be sent
            return list(cluster.map(replace(task, callbacks=session._callbacks), numbers))
        task = replace(task, settings=None)  # without it, the worker would sign in as someone else
    return list(cluster.map(task, numbers))


def _run_round(session: Connection, cluster: _Cluster, conf: dict[str, str], plan: str, count: int) -> tuple[str, ...]:
    """A round may outlast its credentials. So the tasks that fail on an object store are sent again with new ones, for
    as long as others succeed. After a pass in which none does comes the last, whose failure is the executor's to raise.
    """
    table, sources = _places(plan)
    outcomes: dict[int, str] = {}
    is_stuck = False
    while pending := [number for number in range(count) if number not in outcomes]:
        source_storage = {folder: session.storage_options(folder) for folder in sources}
        storage = session.storage_options(table)
        task = _Task(plan, count, conf, cluster.shares, storage, source_storage, _is_remote(table) or bool(sources))
        results = _run_last_pass(session, cluster, task, pending) if is_stuck else list(cluster.map(task, pending))
        outcomes |= {number: outcome for number, outcome in zip(pending, results) if outcome}
        is_stuck = not any(results)
        if len(outcomes) < count:  # credentials with no stated end are renewed when the store refuses the driver too
            session._run(f"DESCRIBE HISTORY delta.{_sql.name(table)} LIMIT 1")
    return tuple(outcomes.values())


def _rerun_pauses(session: Connection) -> Iterator[float]:
    """The pause in seconds before each rerun that the settings allow, by the rules of src/table/reruns.h."""
    most, seconds = session.conf.get("shoal.commit.maxReruns"), int(session.conf.get("shoal.commit.rerunSeconds") or 0)
    end = time.monotonic() + seconds
    for count in range(int(most)) if most else itertools.count():
        if not most and time.monotonic() >= end and (count >= 3 or not seconds):
            return
        yield random.uniform(0, 0.02 * 2 ** min(count, 6))


def optimize(
    session: Connection, statement: str, params: _sql.Parameters | None, executor: Executor, workers: int | None
) -> Result:
    """Plans again after a conflict, as a statement would be run again."""
    if isinstance(executor, concurrent.futures.Executor):
        cluster = _pool_cluster(executor, workers)
    elif hasattr(executor, "range") and hasattr(executor, "udf"):
        cluster = _spark_cluster(executor, workers)
    else:
        raise TypeError("executor must be a concurrent.futures.Executor or PySpark's SparkSession")
    listed = _result.execute(session, "SET -v")._records()
    conf = {
        record["key"]: record["value"] for record in listed if record["isSet"] and record["key"] in _MACHINE_SETTINGS
    }

    def attempt() -> Result:
        with session._bound(params, {}):
            state: tuple[str, int] | _native.Rows = _native.optimize_plan(session._engine, statement, cluster.workers)
        while isinstance(state, tuple):
            outcomes = _run_round(session, cluster, conf, *state)
            with session._working():
                state = _native.optimize_end_round(session._engine, state[0], outcomes)
        return Result(session, state)

    pauses = _rerun_pauses(session)
    while True:
        try:
            return attempt()
        except errors.ConflictError:
            if (seconds := next(pauses, None)) is None:
                raise
        time.sleep(seconds)
