"""Times Shoal against its peers, and prints the figures as Markdown. Exits with 1 if a job fails or changes a row."""

import argparse
import os
import shutil
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from .data import Data
from .release import COMMIT, Release
from .report import Report
from .runner import ROOT, Bench, JobError
from .scenarios import (
    advice,
    appends,
    busy,
    changes,
    cores,
    from_python,
    growth,
    health,
    lakehouse,
    loads,
    logs,
    lookups,
    nights,
    partitioned,
    queries,
    query_logs,
    requests,
    rewrites,
    scale,
    stores,
    upkeep,
    workload_cuts,
    writers,
    writes,
)
from .units import FULL_ROWS

_FUNCTIONS: list[Callable[[Bench], None]] = [
    rewrites.compact,
    rewrites.cluster,
    rewrites.threads,
    rewrites.splice,
    queries.queries,
    queries.bloom,
    lookups.flights,
    workload_cuts.workload,
    advice.advice,
    advice.tpch_tables,
    advice.tpch,
    query_logs.history,
    appends.appends,
    nights.nights,
    partitioned.months,
    partitioned.unpartition,
    writes.vorder,
    writes.partitions,
    upkeep.settle,
    upkeep.autocompact,
    changes.merge,
    changes.delete,
    loads.load,
    writers.writers,
    busy.busy,
    from_python.arrow,
    from_python.workers,
    stores.latency,
    requests.remote_vacuum,
    requests.remote_log,
    requests.remote_merge,
    health.health,
    lakehouse.lakehouse,
    logs.logs,
    logs.start,
    scale.shapes,
    scale.large,
    growth.growth,
    growth.tiny,
    cores.cores,
]
# A scenario's docstring is its title.
SCENARIOS = {function.__name__: function for function in _FUNCTIONS}
MIN_ROWS = 20_000


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="scenarios:\n" + "\n".join(f"  {name:12} {function.__doc__}" for name, function in SCENARIOS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="the ones to run (default: all)")
    parser.add_argument("--rows", type=int, default=FULL_ROWS, help="rows of sales (default: %(default)s)")
    parser.add_argument("--repeats", type=int, default=3, help="most runs of a job (default: %(default)s)")
    parser.add_argument("--axis", action="append", choices=growth.AXES, default=[], help="run growth only along this")
    parser.add_argument("--program", type=Path, default=ROOT / "build" / "shoal", help="default: build/shoal")
    parser.add_argument("--folder", type=Path, default=ROOT / "build" / "bench", help="for data (default: build/bench)")
    parser.add_argument("--release", type=Path, help=f"the last release's program (default: build commit {COMMIT})")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.scenarios if name not in SCENARIOS]:
        parser.error(f"no scenario is named {unknown[0]}; there are: {', '.join(SCENARIOS)}")
    if arguments.rows < MIN_ROWS or arguments.repeats < 1:
        parser.error(f"--rows is at least {MIN_ROWS}, and --repeats at least 1")
    if not arguments.program.is_file():
        parser.error(f"there is no {arguments.program}; run make first")
    if arguments.release and not arguments.release.is_file():
        parser.error(f"there is no {arguments.release}; leave out --release to have the release built")
    return arguments


def _run(name: str, bench: Bench) -> bool:
    """What a failed scenario wrote stays, to be looked at, until that scenario is run again."""
    bench.report.heading(f"{name}: {SCENARIOS[name].__doc__}")
    shutil.rmtree(bench.scratch, ignore_errors=True)
    bench.scratch.mkdir(parents=True)
    try:
        SCENARIOS[name](bench)
    except JobError as error:
        print(f"\nFAILED: {error}", flush=True)
        return False
    shutil.rmtree(bench.scratch)
    return True


def main() -> int:
    arguments, began, report = _parse_arguments(), time.monotonic(), Report()
    program, folder = arguments.program.resolve(), arguments.folder.resolve()
    data = Data(folder / "data", arguments.rows)
    release = Release(ROOT, folder / "release", arguments.release and arguments.release.resolve())
    peers = ", ".join(f"{name} {version(name)}" for name in ("deltalake", "duckdb", "polars", "pyarrow", "delta-spark"))
    print(f"{len(os.sched_getaffinity(0))} cores, {data.rows:,} rows of sales; {peers}")

    failed = []
    for name in arguments.scenarios or SCENARIOS:
        bench = Bench(program, data, folder / "scratch" / name, arguments.repeats, report, release, axes=arguments.axis)
        if not _run(name, bench):
            failed.append(name)
    report.print_targets()
    print(f"\nTook {time.monotonic() - began:.0f} s." + (f" Failed: {', '.join(failed)}." if failed else ""))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
