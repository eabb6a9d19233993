"""Advice: how near its predictions come, and what following it does for TPC-H."""

import hashlib
import json
import os
import random
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .. import output
from .. import tpch as standard
from ..runner import Bench, JobError, table_sql, timed, warm
from ..units import FULL_ROWS, GIB, MIB
from .rewrites import spark_clustering

MOST_ERROR = 1.3
QUERY_COUNT = 200
FULL_SCALE = 10
ROUNDS_WITHIN_SECONDS = 400  # no further round of TPC-H starts if it would end later than this
ARRIVAL, Z_ORDER, SPARK, SHOAL = "Arrival order", "delta-rs Z-order", "Delta Spark", "Shoal"

_AWKWARD = """SELECT id, pmod(hash(id), 365) AS day, pmod(hash(id, 1), 100000) AS customer,
    pmod(hash(id), 365) + pmod(hash(id, 2), 10) AS shipped,
    cast(1000000 / (1 + pmod(hash(id, 3), 1000000)) AS int) AS amount,
    CASE WHEN pmod(hash(id, 4), 20000) = 0 THEN 'failed' WHEN pmod(hash(id, 4), 2) = 0 THEN 'done' ELSE 'open' END
        AS status,
    CASE WHEN pmod(hash(id, 5), 30000) > 0 THEN pmod(hash(id, 6), 50) END AS store"""
Filter = Callable[[random.Random], str]
_MIXES: dict[str, list[Filter]] = {
    "Anywhere in a column": [lambda r: f"day = {r.randrange(365)}", lambda r: f"customer = {r.randrange(100000)}"],
    "At a column's ends": [
        lambda r: f"day = {r.choice([0, 1, 363, 364])}",
        lambda r: f"customer = {r.choice([r.randrange(20), 99999 - r.randrange(20)])}",
    ],
    "Rare values and NULLs": [
        lambda r: "status = 'failed'",
        lambda r: "store IS NULL",
        lambda r: f"day = {r.randrange(365)}",
    ],
    "The tail of a skewed column": [
        lambda r: f"amount > {r.randrange(5000, 100000)}",
        lambda r: f"customer = {r.randrange(100000)}",
    ],
    "Correlated columns, and the order of loading": [
        lambda r: f"day = {r.randrange(365)}",
        lambda r: f"shipped BETWEEN {(low := r.randrange(365))} AND {low + 6}",
        lambda r: f"id = {r.randrange(20000)}",
    ],
}


def _explain(bench: Bench, table: Path, filters: Sequence[str]) -> tuple[float, int]:
    """The share of the bytes that the average filter leaves, and the number of files."""
    scans = bench.sql(";".join(f"EXPLAIN SELECT * FROM {table_sql(table)} WHERE {each}" for each in filters)).rows
    share = statistics.fmean(scan["numBytesScanned"] / scan["numBytesTotal"] for scan in scans)
    return share, scans[0]["numFilesTotal"]


def _advise(bench: Bench, operand: Path, queries: Sequence[str]) -> list[dict[str, Any]]:
    log = bench.scratch / "queries.sql"
    log.write_text("".join(f"{query};\n" for query in queries))
    run = bench.shoal("advise", operand, "--queries", log)
    print(f"  advice took {run.seconds:.2f} s and {run.peak_bytes / MIB:,.0f} MiB", file=sys.stderr)
    return run.rows


def advice(bench: Bench) -> None:
    """Every share that advise predicts, against what EXPLAIN then shows for queries that it has not seen"""
    row_count, original = bench.data.rows // 5, bench.folder("original")
    bench.sql(f"""CREATE TABLE {table_sql(original)} TBLPROPERTIES (delta.targetFileSize = '{row_count // 6}b')
                  AS {_AWKWARD} FROM range({row_count})""")
    lines, miss_count, rng = [], 0, random.Random(0)
    for mix, kinds in _MIXES.items():
        seen, unseen = ([kinds[i % len(kinds)](rng) for i in range(QUERY_COUNT)] for _ in range(2))
        advised = bench.folder("advised", original)
        rows = _advise(bench, advised, seen)
        shares = {"As it is": (float(rows[0]["shareReadNow"]), *_explain(bench, original, unseen))}
        for row in rows:
            copy = bench.folder("keys", original)
            bench.shoal("optimize", copy, f"--cluster-by={','.join(row['keys'])}")
            shares[", ".join(row["keys"])] = (float(row["shareRead"]), *_explain(bench, copy, unseen))
        best = rows[0]["advice"]
        for statement in best["statements"]:
            bench.sql(statement)
        shares[f"The advice: {best['action']}"] = (float(best["shareRead"]), *_explain(bench, advised, unseen))
        for layout, (predicted, shown, file_count) in shares.items():
            is_near = max(predicted, shown) <= MOST_ERROR * min(predicted, shown)
            miss_count += not (is_near or abs(predicted - shown) <= 1 / file_count)
            lines.append([mix, layout, str(file_count), f"{predicted:.1%}", f"{shown:.1%}"])
    bench.report.table(["Queries", "Layout", "Files", "Predicted", "EXPLAIN"], lines)
    bench.report.exactly(f"Advice: shares of {len(lines)} that are off by over {MOST_ERROR}x and a file", miss_count, 0)


def _build_missing(tables: Mapping[Path, Path | None], build: Callable[[dict[Path, Path]], object]) -> None:
    """Builds the tables that no earlier run has left. Each starts from nothing, or from a copy of another table.

    `build` gets the folder in which to make each. A copy shares the original's files, which no engine changes.
    """
    began = time.monotonic()
    partials = {folder: folder.parent / "partial" / folder.name for folder in tables if not folder.exists()}
    for folder, partial in partials.items():
        shutil.rmtree(partial, ignore_errors=True)
        if original := tables[folder]:
            shutil.copytree(original, partial, copy_function=os.link)
    if partials:
        build(partials)
    for folder, partial in partials.items():
        partial.rename(folder)
        print(f"  wrote {folder} within {time.monotonic() - began:.0f} s", file=sys.stderr)


def _kept(folder: Path, build: Callable[[Path], object], copy_of: Path | None = None) -> Path:
    _build_missing({folder: copy_of}, lambda partials: build(partials[folder]))
    return folder


class Benchmark(NamedTuple):
    scale: float
    advice: dict[str, dict[str, Any]]  # for each table
    layouts: dict[str, dict[str, Path]]  # each layout's tables


def _load(bench: Bench, file: Path, folder: Path) -> Path:
    return _kept(folder, lambda to: bench.peer("deltalake", "load_in_order", folder=to, file=file))


def _build(bench: Bench) -> Benchmark:
    """The peers' tables are kept by their keys, and Shoal's by the program and the statements that made them."""
    scale = FULL_SCALE * bench.data.rows / FULL_ROWS
    generated = standard.parquet(bench.data.folder, scale)
    root, log = generated.parent, generated.parent / "log.sql"
    log.write_text("".join(f"{query};\n" for query in standard.log(generated, scale)))
    arrival = {name: _load(bench, generated / f"{name}.parquet", root / "arrival" / name) for name in standard.TABLES}
    run = bench.shoal("advise", root / "arrival", "--queries", log)
    print(f"\nAdvice on all the tables took {run.seconds:.1f} s and {run.peak_bytes / MIB:,.0f} MiB.")
    advised = {Path(row["path"]).name: row["advice"] for row in run.rows}
    layouts = {layout: dict(arrival) for layout in (ARRIVAL, Z_ORDER, SPARK, SHOAL)}
    for name, table in arrival.items():
        for layout, folder in _lay_out(bench, table, advised[name], root).items():
            layouts[layout][name] = folder
    by_spark = {folder: name for name, folder in layouts[SPARK].items() if folder != arrival[name]}

    def cluster(partials: dict[Path, Path]) -> None:
        keys = {str(to): sorted(advised[by_spark[folder]]["keys"]) for folder, to in partials.items()}
        bench.peer("spark", "sql_on_each", tables={to: spark_clustering(names) for to, names in keys.items()})

    _build_missing({folder: arrival[name] for folder, name in by_spark.items()}, cluster)
    return Benchmark(scale, advised, layouts)


def _lay_out(bench: Bench, table: Path, advised: Mapping[str, Any], root: Path) -> dict[str, Path]:
    """A table that Shoal leaves alone is left alone by all. Spark's is only named, and built later."""
    keys, script, layouts = sorted(advised["keys"]), ";\n".join(advised["statements"]), {}
    if script:
        digest = hashlib.sha256(bench.program.read_bytes() + script.encode()).hexdigest()[:12]
        folder = root / "shoal" / digest / table.name  # the log knows it by this name
        for stale in set(root.glob(f"shoal/*/{table.name}")) - {folder}:
            shutil.rmtree(stale)
        layouts[SHOAL] = _kept(folder, lambda to: bench.sql(script.replace(table_sql(table), table_sql(to))), table)
    if keys:
        name = "-".join([table.name, *keys])
        layouts[Z_ORDER] = _kept(
            root / "deltalake" / name,
            lambda to: bench.peer("deltalake", "z_order", folder=to, keys=keys, memory_bytes=8 * GIB),
            table,
        )
        layouts[SPARK] = root / "spark" / name
    return layouts


def _print_tables(bench: Bench, benchmark: Benchmark) -> None:
    rows = [
        [
            name,
            advised["action"],
            ", ".join(advised["keys"]) or "-",
            *(f"{output.shape(tables[name]).size_bytes / MIB:,.0f} MiB" for tables in benchmark.layouts.values()),
        ]
        for name, advised in benchmark.advice.items()
    ]
    bench.report.table(["Table", "Advice", "Keys", *benchmark.layouts], rows)


def tpch_tables(bench: Bench) -> None:
    """Builds the tables of the tpch scenario ahead of it, and keeps them"""
    _print_tables(bench, _build(bench))


def _run_rounds(bench: Bench, benchmark: Benchmark) -> list[dict[str, list[list[Any]]]]:
    """For each round and layout, each query's digest, bytes and seconds."""
    files = {
        layout: {name: output.live_files(folder) for name, folder in tables.items()}
        for layout, tables in benchmark.layouts.items()
    }
    for folder in {folder for tables in benchmark.layouts.values() for folder in tables.values()}:
        warm(folder)
    os.sync()
    rounds: list[dict[str, list[list[Any]]]] = []
    seconds = 0.0
    while len(rounds) < bench.repeats and seconds + seconds / max(len(rounds), 1) <= ROUNDS_WITHIN_SECONDS:
        arguments = {"layouts": files, "queries": standard.queries(benchmark.scale), "first": len(rounds)}
        run = timed([sys.executable, "-m", "bench.readers.tpch"], json.dumps(arguments))
        rounds.append(json.loads(run.output.splitlines()[-1]))
        seconds += run.seconds
        print(f"  round {len(rounds)}: {run.seconds:.0f} s", file=sys.stderr)
    return rounds


def tpch(bench: Bench) -> None:
    """TPC-H in DuckDB after following the advice for a log of other queries, against the peers on the same keys"""
    benchmark = _build(bench)
    _print_tables(bench, benchmark)
    rounds, names = _run_rounds(bench, benchmark), list(benchmark.layouts)
    costs: dict[str, list[tuple[float, float]]] = {name: [] for name in names}
    for number in range(standard.QUERY_COUNT):
        for name in names:
            digests, sizes, times = zip(*(figures[name][number] for figures in rounds))
            if set(digests) != {rounds[0][ARRIVAL][number][0]}:
                raise JobError(f"query {number + 1} has another answer on the layout {name} than in arrival order")
            costs[name].append((statistics.median(sizes) / MIB, statistics.median(times)))
    totals = {name: (sum(cost[0] for cost in costs[name]), sum(cost[1] for cost in costs[name])) for name in names}
    lines = {f"Q{number + 1}": [costs[name][number] for name in names] for number in range(standard.QUERY_COUNT)}
    lines["Total"] = list(totals.values())
    print(f"\nScale factor {benchmark.scale:g}, the median of {len(rounds)} rounds. Every answer is the same.")
    rows = [[label, *(f"{size:,.0f} MiB, {seconds:.2f} s" for size, seconds in line)] for label, line in lines.items()]
    bench.report.table(["Query", *names], rows)
    for name in names[:-1]:
        for measure, what in enumerate(("bytes read", "time")):
            bench.report.at_most(f"TPC-H: {what} against {name}", totals[SHOAL][measure] / totals[name][measure], 1)
