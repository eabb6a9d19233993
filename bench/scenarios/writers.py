"""Writers that merge different keys into the same files at once, against the last release."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import duckdb

from .. import output
from ..runner import Bench, table_sql

WRITERS = 8
MOST_RERUNS = 1000  # that the setting allows


@dataclass(frozen=True)
class Load:
    merge_count: int = 1000
    row_count: int = 100_000
    file_count: int = 4
    keys_per_merge: int = 20

    @property
    def stride(self) -> int:
        """Between the keys of one MERGE, which thus changes every file. MERGE number n starts at the key n."""
        return self.row_count // self.keys_per_merge


@dataclass(frozen=True)
class Outcome:
    seconds: float
    cpu_seconds: float
    longest_wait: int  # the most commits by others that came between two of one writer's


def _make_table(bench: Bench, folder: Path, load: Load) -> None:
    table, file_rows = table_sql(folder), load.row_count // load.file_count
    statements = [
        f"""CREATE TABLE {table} (id BIGINT, merges BIGINT, note STRING)
            TBLPROPERTIES (delta.enableDeletionVectors = true)"""
    ]
    for first in range(0, load.row_count, file_rows):
        statements.append(f"INSERT INTO {table} SELECT id, 0, string(id * 7) FROM range({first}, {first + file_rows})")
    bench.sql(";\n".join(statements))


def _script(folder: Path, load: Load, writer: int) -> str:
    """The source's alias tells the writers' commits apart."""
    return ";\n".join(
        f"""MERGE INTO {table_sql(folder)} t USING range({first}, {load.row_count}, {load.stride}) writer{writer}
            ON t.id = writer{writer}.id WHEN MATCHED THEN UPDATE SET merges = merges + 1"""
        for first in range(writer, load.merge_count, WRITERS)
    )


def _longest_wait(folder: Path) -> int:
    last: dict[str, int] = {}
    longest = count = 0
    for commit in sorted((folder / "_delta_log").glob("[0-9]*.json")):
        info = json.loads(commit.read_text("utf-8").partition("\n")[0])["commitInfo"]
        if info["operation"] == "MERGE":
            writer = info["operationParameters"]["predicate"]
            longest = max(longest, count - last.get(writer, 0))
            last[writer] = count = count + 1
    return longest


def race(bench: Bench, name: str, load: Load, reruns: int) -> Outcome:
    """A MERGE that fails ends the job, and one that is lost or applied twice leaves the wrong rows."""
    folder = bench.folder(name)
    _make_table(bench, folder, load)
    scripts = [_script(folder, load, writer) for writer in range(WRITERS)]
    began = time.monotonic()
    with ThreadPoolExecutor(WRITERS) as pool:
        runs = list(pool.map(lambda script: bench.sql(script, {"shoal.commit.maxReruns": str(reruns)}), scripts))
    seconds = time.monotonic() - began
    print(f"  {name}: {seconds:.2f} s", file=sys.stderr)
    expected = duckdb.connect().sql(f"""SELECT id, (id % {load.stride} < {load.merge_count})::BIGINT AS merges,
        (id * 7)::VARCHAR AS note FROM range({load.row_count}) AS numbers(id)""")
    bench.check_rows(name, folder, output.checksum(expected))
    return Outcome(seconds, sum(run.cpu_seconds for run in runs), _longest_wait(folder))


def writers(bench: Bench) -> None:
    """Eight writers, and 1,000 MERGEs of different keys into the same four files"""
    load = Load()
    jobs = {"Shoal, reruns off": (bench, 0), "The release, unlimited reruns": (bench.of_release(), MOST_RERUNS)}
    rounds = [
        [race(runner, name, load, reruns) for name, (runner, reruns) in jobs.items()] for _ in range(bench.repeats)
    ]
    outcomes = {
        name: sorted(runs, key=lambda run: run.seconds)[len(runs) // 2] for name, runs in zip(jobs, zip(*rounds))
    }
    rows = [
        [
            name,
            f"{outcome.seconds:.1f} s",
            f"{load.merge_count / outcome.seconds:.1f}",
            f"{outcome.cpu_seconds:.1f} s",
            f"{outcome.longest_wait} commits",
        ]
        for name, outcome in outcomes.items()
    ]
    bench.report.table(["Job", "Median", "MERGEs a second", "CPU", "Longest wait"], rows)
    ours, release = outcomes.values()
    bench.report.at_least("Eight writers: MERGEs a second against the release", release.seconds / ours.seconds, 2)
