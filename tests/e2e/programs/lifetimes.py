"""What test_python_lifetimes.py runs in a process of its own: lifetimes.py FUNCTION [JSON ARGUMENT ...]"""

import ctypes
import gc
import itertools
import json
import multiprocessing
import os
import resource
import signal
import sys
import threading
import time
from pathlib import Path

import shoal

THREADS = {"shoal.threads": 4}
SPLIT_ROWS = "SELECT id, md5(string(id)) AS text FROM range(0, 40000, 1, 8)"
HANG_SECONDS = 120
SMALL_FILES = {"delta.targetFileSize": "16k"}


def total(source):
    """Of the ids, through a new session, so that pyarrow need not be imported."""
    return shoal.connect(conf=THREADS).sql("SELECT sum(id) AS total FROM given", given=source)._records()[0]["total"]


def assert_refused(call):
    try:
        call()
    except shoal.Error as error:
        assert "survive a fork" in str(error), error
    else:
        raise AssertionError("it was not refused")


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def set_default_stack_size(size_kib):
    """ThreadSanitizer stops a child whose new thread gets the stack of one that was running in the parent.

    glibc keeps stacks apart that differ over fourfold, so the parent's get under a quarter of the pool's 8 MiB.
    """
    library, attributes = ctypes.CDLL(None), (ctypes.c_long * 16)()
    library.pthread_attr_init(attributes)
    library.pthread_attr_setstacksize(attributes, ctypes.c_size_t(size_kib << 10))
    assert library.pthread_setattr_default_np(attributes) == 0


def fork_and_wait(child, how="os"):
    """After os.fork, the child leaves as a program does, with every finalizer run."""

    def run():
        signal.alarm(HANG_SECONDS)
        set_default_stack_size(8192)
        child()

    if how == "multiprocessing":
        process = multiprocessing.get_context("fork").Process(target=run)
        process.start()
        process.join()
        assert process.exitcode == 0, process.exitcode
    elif process := os.fork():
        assert (status := os.waitpid(process, 0)[1]) == 0, status
    else:
        run()
        sys.exit(0)


def python_source(batches):
    """`batches` is given a batch of the ids below 5,000, and yields it as often as it likes."""
    import pyarrow as pa

    batch = pa.RecordBatchReader.from_stream(shoal.connect().sql("SELECT id FROM range(5000)")).read_next_batch()
    assert len(batch) == 5000
    return pa.RecordBatchReader.from_batches(batch.schema, batches(batch))


def data_files():
    return set(Path("t").glob("*.parquet"))


def until_a_file_is_written(batch):
    while not data_files():
        yield batch


def fork_after_use(how, root, options):
    session = shoal.connect(conf=THREADS, storage_options=options)
    shoal.write(f"{root}/t", session.sql(SPLIT_ROWS), options={"delta.targetFileSize": "200k"}, session=session)
    table = shoal.Table(f"{root}/t", storage_options=options)
    held = {"table": shoal.Table(f"{root}/t", session=session), "session": session}
    held["result"] = held["table"].scan()
    del session
    assert "text" in repr(held["result"])
    assert total(table) == sum(range(40000))

    def child():
        assert_refused(lambda: held["session"].sql("SELECT 1"))
        assert_refused(lambda: held["session"].conf.set("shoal.threads", 2))
        assert_refused(held["table"].detail)
        assert_refused(held["result"].show)
        assert_refused(lambda: total(held["result"]))
        held.clear()
        gc.collect()
        shoal.write(f"{root}/t", table.scan(where="id < 10"), "append", storage_options=options)
        assert total(shoal.Table(f"{root}/t", storage_options=options)) == sum(range(40000)) + 45

    fork_and_wait(child, how)
    assert total(held["result"]) == sum(range(40000))
    assert total(held["table"]) == total(table) == sum(range(40000)) + 45


def fork_during_a_write(how):
    """Prints how many batches the table got."""
    is_waiting, may_end, counter = threading.Event(), threading.Event(), itertools.count()

    def batches(batch):
        yield from (batch for batch, _ in zip(until_a_file_is_written(batch), counter))
        is_waiting.set()
        may_end.wait()

    def child():
        assert_refused(lambda: session.sql("SELECT 1"))
        shoal.write("other", shoal.connect(conf=THREADS).sql(SPLIT_ROWS))
        assert total(shoal.Table("other")) == sum(range(40000))

    session = shoal.connect(conf={"shoal.threads": 1})
    arguments = {"data": python_source(batches), "options": SMALL_FILES, "session": session}
    writer = threading.Thread(target=shoal.write, args=["t"], kwargs=arguments, daemon=True)
    writer.start()
    assert is_waiting.wait(HANG_SECONDS)
    files = data_files()
    fork_and_wait(child, how)
    assert data_files() == files and not list(Path("t").rglob("*.json"))
    may_end.set()
    writer.join()
    print(next(counter))


def fork_during_a_read():
    is_waiting, may_end, totals = threading.Event(), threading.Event(), []

    def batches(batch):
        is_waiting.set()
        may_end.wait()
        yield batch

    result = shoal.connect(conf=THREADS).sql("SELECT * FROM given", given=python_source(batches))
    reader = threading.Thread(target=lambda: totals.append(total(result)), daemon=True)
    reader.start()
    assert is_waiting.wait(HANG_SECONDS)
    fork_and_wait(lambda: assert_refused(lambda: total(result)))
    may_end.set()
    reader.join()
    assert totals == [sum(range(5000))]


def fork_inside_a_source(ending):
    """The child comes back into the parent's statement, with an exception or at the source's end."""
    counter = itertools.count()

    def batches(batch):
        yield from (batch for batch, _ in zip(until_a_file_is_written(batch), counter))
        files = data_files()
        if process := os.fork():
            os.waitpid(process, 0)
            assert data_files() == files and not list(Path("t").rglob("*.json"))
        elif ending == "raises":
            sys.exit(0)

    shoal.write("t", python_source(batches), options=SMALL_FILES, session=shoal.connect(conf={"shoal.threads": 1}))
    print(next(counter))


def exit_during(work, path="t", options=None):
    """For a table in a bucket, the test makes the file `uploaded` once the write has stored something."""
    session = shoal.connect(conf=THREADS | {"shoal.memory.limit": "64m"}, storage_options=options)
    endless = session.sql("SELECT md5(string(id)) AS text FROM range(0, 9000000000000000, 1, 4)")
    source = endless if work == "a result" else python_source(itertools.repeat)
    arguments = {"options": SMALL_FILES, "session": session}
    threading.Thread(target=shoal.write, args=[path, source], kwargs=arguments, daemon=True).start()
    wait_until(Path("uploaded").exists if options else data_files)


def write_in_a_finalizer():
    class Flusher:
        def __init__(self):
            self.session = shoal.connect(conf=THREADS, progress=False)
            self.rows = self.session.sql(SPLIT_ROWS)
            self.session.sql("CREATE TABLE 't' (id BIGINT, text STRING)")

        def __del__(self):
            self.session.sql("INSERT INTO 't' SELECT * FROM given", given=self.rows)

    globals()["flusher"] = Flusher()


def usage():
    """Threads, descriptors and resident bytes."""
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd")), pages * resource.getpagesize()


def keep_many(kind, count, path, options):
    """Prints what they added to the process's usage."""
    session = shoal.connect(storage_options=options)
    for mode in ("error", "append"):
        shoal.write(path, session.sql("SELECT id FROM range(5)"), mode, session=session)
    before, kept = usage(), []
    for _ in range(count):
        if kind == "sessions":
            table = shoal.Table(path, session=shoal.connect(conf=THREADS))
        else:
            table = shoal.Table(path, storage_options=options)
        assert len(table.scan()._records()) == 10
        kept.append(table)
    assert all(table.detail()["numFiles"] == 2 for table in kept[::100])
    print(json.dumps([now - then for now, then in zip(usage(), before)]))


set_default_stack_size(2000)
globals()[sys.argv[1]](*map(json.loads, sys.argv[2:]))
