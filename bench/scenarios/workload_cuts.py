"""What queries that a layout has never seen read of it: cut by a workload, against clustered by the best keys."""

import itertools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from .. import output, query_logs
from ..data import Table
from ..query_logs import Query
from ..runner import Bench, JobError, table_sql
from ..units import MIB

FILE_COUNT = 256
LOGGED_COUNT, UNSEEN_COUNT = 240, 1200
SAMPLE_ROWS = 100_000
MOST_KEYS, KEPT_SETS, FINAL_SETS = 4, 4, 3
WORKLOAD, HILBERT, QUANTILES = "Workload cuts", "Hilbert, best keys", "Quantile cuts, best keys"
_CURVES = {HILBERT: "fixed", QUANTILES: "adaptive", WORKLOAD: "adaptive"}

Keys = tuple[str, ...]


@dataclass(frozen=True)
class Reading:
    """What the average query reads of a layout, in the files that the log's bounds don't rule out."""

    file_count: int
    files_read: float
    share_of_rows: float
    size_bytes: float


def _read(folder: Path, queries: Sequence[Query]) -> Reading:
    adds = pa.table(DeltaTable(folder).get_add_actions(flatten=True))
    bounds = {name: np.array(adds[name].to_pylist()) for name in adds.column_names if name[:4] in ("min.", "max.")}
    is_read = np.ones((len(queries), len(adds)), bool)
    for files, query in zip(is_read, queries):
        for term in query:
            if term.low is not None:
                files &= bounds[f"max.{term.column}"] >= term.low
            if term.high is not None:
                files &= bounds[f"min.{term.column}"] <= term.high
    odds, row_counts = is_read.mean(0), adds["num_records"].to_numpy()
    return Reading(len(adds), odds.sum(), odds @ row_counts / row_counts.sum(), odds @ adds["size_bytes"].to_numpy())


@dataclass(frozen=True)
class Layout:
    keys: Keys
    folder: Path
    target_bytes: int
    seconds: float


def _optimize(bench: Bench, source: Path, name: str, keys: Keys, how: str, target_bytes: int) -> Layout:
    folder = bench.folder(name, source)
    conf = {"shoal.layout.curve": _CURVES[name]}
    run = bench.shoal("optimize", folder, how, f"--target-size={target_bytes}b", conf=conf)
    return Layout(keys, folder, target_bytes, run.seconds)


def _lay_out(bench: Bench, source: Path, name: str, keys: Keys, how: str = "") -> Layout:
    """Corrects the target size until there are about FILE_COUNT files, since more files would be read less."""
    target_bytes = output.shape(source).size_bytes // FILE_COUNT
    for _ in range(5):
        layout = _optimize(bench, source, name, keys, how or f"--cluster-by={','.join(keys)}", target_bytes)
        file_count = len(output.live_files(layout.folder))
        if abs(file_count - FILE_COUNT) <= FILE_COUNT // 25:
            break
        target_bytes = target_bytes * file_count // FILE_COUNT
    return layout


def _best_keys(bench: Bench, table: Table, sample: Path, name: str, queries: Sequence[Query]) -> Keys:
    """Every set of one or two columns is tried on a sample, and then every set that adds a column to one of the best.

    The best few are tried on the whole table. They are judged by the very queries that will score them.
    """
    columns = sorted({term.column for query in queries for term in query})
    target_bytes = _lay_out(bench, sample, name, tuple(columns[:2])).target_bytes
    shares: dict[Keys, float] = {}
    for size in range(1, MOST_KEYS + 1):
        best = sorted((keys for keys in shares if len(keys) == size - 1), key=shares.__getitem__)[:KEPT_SETS]
        for keys in itertools.combinations(columns, size):
            if size <= 2 or any(set(smaller) < set(keys) for smaller in best):
                layout = _optimize(bench, sample, name, keys, f"--cluster-by={','.join(keys)}", target_bytes)
                shares[keys] = _read(layout.folder, queries[: LOGGED_COUNT * 2]).share_of_rows
    finalists = sorted(shares, key=shares.__getitem__)[:FINAL_SETS]
    print(f"  {name}: tried {len(shares)} sets of keys, of which the best are {finalists}", file=sys.stderr)
    return min(finalists, key=lambda keys: _read(_lay_out(bench, table.folder, name, keys).folder, queries).size_bytes)


def _check_with_explain(bench: Bench, folder: Path, queries: Sequence[Query]) -> None:
    statements = ";".join(f"EXPLAIN {query_logs.sql(query, table_sql(folder))}" for query in queries)
    explained = sum(row["numFilesScanned"] for row in bench.sql(statements).rows)
    if explained != (counted := round(_read(folder, queries).files_read * len(queries))):
        raise JobError(f"EXPLAIN says that the queries read {explained} files of {folder}, and the log {counted}")


def _compare(bench: Bench, table: Table, draw: Callable[[pa.Table, int, int], list[Query]], limit: float) -> None:
    rows = pq.read_table(table.files)
    per_round = len(draw(rows, 1, 0))
    logged, unseen = draw(rows, LOGGED_COUNT // per_round, 1), draw(rows, UNSEEN_COUNT // per_round, 2)
    log, sample = bench.folder("log").with_suffix(".sql"), bench.folder("sample")
    chosen = np.sort(np.random.default_rng(0).permutation(len(rows))[:SAMPLE_ROWS])
    write_deltalake(sample, rows.select(sorted({term.column for query in unseen for term in query})).take(chosen))
    log.write_text("".join(f"{query_logs.sql(query, table.name)};\n" for query in logged))

    layouts = {
        name: _lay_out(bench, table.folder, name, _best_keys(bench, table, sample, name, unseen))
        for name in (HILBERT, QUANTILES)
    }
    layouts[WORKLOAD] = _lay_out(bench, table.folder, WORKLOAD, (), f"--queries={log}")
    for name, layout in layouts.items():
        bench.check_rows(name, layout.folder, table.checksum)
    _check_with_explain(bench, layouts[WORKLOAD].folder, unseen[:LOGGED_COUNT])
    readings = {name: _read(layout.folder, unseen) for name, layout in layouts.items()}

    print(f"\n### {table.name}")
    lines = [
        [
            name,
            ", ".join(layout.keys),
            f"{layout.seconds:.2f} s",
            f"{output.shape(layout.folder).size_bytes / MIB:,.1f} MiB",
            str(readings[name].file_count),
            f"{readings[name].share_of_rows:.2%}",
            f"{readings[name].size_bytes / MIB:,.2f} MiB",
        ]
        for name, layout in layouts.items()
    ]
    bench.report.table(["Layout", "Keys", "OPTIMIZE", "Size", "Files", "Rows read", "Bytes read"], lines)
    ours, theirs = readings[WORKLOAD], readings[HILBERT]
    what = f"{table.name}: {{}} that unseen queries read of workload cuts, against Hilbert on the best keys"
    bench.report.at_most(what.format("rows"), ours.share_of_rows / theirs.share_of_rows, limit)
    bench.report.at_most(what.format("bytes"), ours.size_bytes / theirs.size_bytes, limit)


def workload(bench: Bench) -> None:
    """Unseen queries on flights and on TPC-H joined, cut by a workload and clustered by the best keys"""
    _compare(bench, bench.data.flights(), query_logs.flights, 0.6)
    _compare(bench, bench.data.tpch_joined(), query_logs.joined, 0.75)
