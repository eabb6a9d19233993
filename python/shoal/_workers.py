"""OPTIMIZE on other processes or machines: the driver plans and commits, and workers write the files."""

import concurrent.futures
import functools
import itertools
import os
import random
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeAlias

from . import _native, _result, _sql, errors
from ._connection import Connection, Credentials
from ._result import Result

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Executor: TypeAlias = "concurrent.futures.Executor | SparkSession"
_Task = Callable[[int], str]
_MACHINE_SETTINGS = ("shoal.threads", "shoal.memory.limit", "shoal.spill.directory")


def _run_task(plan: str, conf: dict[str, str], credentials: Credentials | None, number: int) -> str:
    session = Connection(conf=conf, credentials=credentials, progress=False)
    with session._working():
        return _native.optimize_run(session._engine, plan, number)


def _rerun_pauses(session: Connection) -> Iterator[float]:
    """The pause in seconds before each rerun that the settings allow, by the rules of src/table/reruns.h."""
    most, seconds = session.conf.get("shoal.commit.maxReruns"), int(session.conf.get("shoal.commit.rerunSeconds") or 0)
    end = time.monotonic() + seconds
    for count in range(int(most)) if most else itertools.count():
        if not most and time.monotonic() >= end and (count >= 3 or not seconds):
            return
        yield random.uniform(0, 0.02 * 2 ** min(count, 6))


def _run_in_pool(pool: concurrent.futures.Executor, task: _Task, count: int) -> list[str]:
    return list(pool.map(task, range(count)))


def _run_in_spark(spark: "SparkSession", task: _Task, count: int) -> list[str]:
    return spark.sparkContext.parallelize(range(count), max(count, 1)).map(task).collect()


def _worker_conf(session: Connection, threads: int, sharers: int) -> dict[str, str]:
    """What the session has set holds for each task. Otherwise a task takes its share of the machine."""
    listed = {record["key"]: record["value"] for record in _result.execute(session, "SET")._records()}
    memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    shares = {"shoal.threads": str(threads), "shoal.memory.limit": f"{max(memory_bytes // 2 // sharers, 1 << 28)}b"}
    storage = {key: value for key, value in session._storage.items() if value}
    return shares | storage | {key: listed[key] for key in _MACHINE_SETTINGS if key in listed}


def optimize(
    session: Connection, statement: str, params: _sql.Parameters | None, executor: Executor, workers: int | None
) -> Result:
    """Plans again after a conflict, as a statement would be run again."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    run: Callable[[_Task, int], list[str]]
    if isinstance(executor, concurrent.futures.Executor):
        workers = workers or int(getattr(executor, "_max_workers", cores))
        run, threads = functools.partial(_run_in_pool, executor), max(cores // workers, 1)
    elif hasattr(executor, "sparkContext"):
        threads = int(executor.conf.get("spark.task.cpus", "1") or 1)
        workers = workers or max(executor.sparkContext.defaultParallelism // threads, 1)
        run = functools.partial(_run_in_spark, executor)
    else:
        raise TypeError("executor must be a concurrent.futures.Executor, or a SparkSession that has a sparkContext")
    conf = _worker_conf(session, threads, min(workers, max(cores // threads, 1)))

    def attempt() -> Result:
        with session._bound(params, {}):
            state: tuple[str, int] | _native.Rows = _native.optimize_plan(session._engine, statement, workers)
        while isinstance(state, tuple):
            plan, count = state
            outcomes = tuple(run(functools.partial(_run_task, plan, conf, session._credentials), count))
            with session._working():
                state = _native.optimize_end_round(session._engine, plan, outcomes)
        return Result(session, state)

    pauses = _rerun_pauses(session)
    while True:
        try:
            return attempt()
        except errors.ConflictError:
            if (seconds := next(pauses, None)) is None:
                raise
        time.sleep(seconds)
