"""The threads and the memory of one task of a distributed OPTIMIZE, worked out on the worker that runs it."""

import os
from dataclasses import dataclass

MIB = 1 << 20
_LEAST_BYTES = 64 * MIB


@dataclass(frozen=True)
class Worker:
    """What the worker's process may use, within the limits of its control groups."""

    cores: int
    memory_bytes: int


@dataclass(frozen=True)
class PoolShares:
    """`slots` tasks run at once on one machine. If that isn't known, there is taken to be one on each core."""

    slots: int | None

    def of_task(self, worker: Worker, task_count: int) -> tuple[int, int]:
        sharers = min(self.slots or worker.cores, task_count)
        return max(worker.cores // sharers, 1), max(worker.memory_bytes // 2 // sharers, _LEAST_BYTES)


@dataclass(frozen=True)
class SparkShares:
    """Every slot counts, however few the tasks, since other jobs may fill the rest."""

    executor_cores: int | None
    heap_bytes: int

    def of_task(self, worker: Worker, task_count: int) -> tuple[int, int]:
        from pyspark import TaskContext

        context = TaskContext.get()
        threads = context.cpus() if context else 1
        # This is the task's part of spark.executor.pyspark.memory, which Spark enforces.
        granted_bytes = int(os.environ.get("PYSPARK_EXECUTOR_MEMORY_MB", "0")) * MIB
        free_bytes = granted_bytes if granted_bytes > 0 else self.beside_the_heap(worker, threads)
        return min(threads, worker.cores), max(free_bytes // 2, _LEAST_BYTES)

    def beside_the_heap(self, worker: Worker, threads: int) -> int:
        """A limit on memory is taken to be one executor's container. A whole machine is taken to be full of them."""
        cores = self.executor_cores or worker.cores
        is_contained = worker.memory_bytes < 0.99 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        executors = 1 if is_contained else max(worker.cores // cores, 1)
        return (worker.memory_bytes // executors - self.heap_bytes) // max(cores // threads, 1)
