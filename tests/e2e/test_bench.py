"""The benchmark's own checks. Its timings are never tested."""

from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from bench import generate, output
from bench.data import Data, Table
from bench.readers import measure, workloads
from bench.release import COMMIT, Release
from bench.report import Report
from bench.runner import Bench, Figures, JobError, table_sql, timed
from bench.scenarios import busy, cores, growth, nights, scale, writers
from bench.scenarios.lookups import Layout
from bench.scenarios.queries import share_with_filters
from bench.units import MIB
from bench.written import Recipe, Written
from harness import write_fragments
from harness.program import PROGRAM


@pytest.fixture
def bench(tmp_path):
    release = Release(tmp_path / "no clone", tmp_path / "release")
    return Bench(PROGRAM, Data(tmp_path / "data", 0), tmp_path / "scratch", 2, Report(), release)


@pytest.fixture
def sales(tmp_path):
    """A folder, and its checksum."""
    folder = write_fragments(tmp_path / "sales", generate.sales(0, 1000), 2)
    return folder, output.checksum(output.relation(folder))


def test_each_run_gets_a_fresh_copy_of_the_table(bench, sales):
    folder, checksum = sales

    def job(copy):
        assert len(output.live_files(copy)) == 2
        return bench.shoal("optimize", copy)

    figures = bench.measure("Shoal", job, checksum, folder)
    assert (figures.run_count, figures.shape.file_count, figures.shape.rows_per_group) == (2, 1, 1000)


def test_a_job_that_changes_one_value_fails(bench, sales):
    folder, checksum = sales
    others = ", ".join(name for name in generate.sales(0, 1).column_names if name != "status")
    query = f"SELECT {others}, if(order_id = 7, 'lost', status) AS status FROM {table_sql(folder)}"
    with pytest.raises(JobError, match="wrong rows"):
        bench.measure("Shoal", lambda to: bench.sql(f"CREATE TABLE {table_sql(to)} AS {query}"), checksum)


def test_peak_memory_is_the_jobs_and_not_the_benchmarks(bench, tmp_path):
    ballast = np.ones(200 * MIB, np.uint8)
    assert 0 < bench.peer("system", "copy", folder=tmp_path / "copy", files=[]).peak_bytes < ballast.nbytes / 2


def test_a_missed_target_is_called_missed(capsys):
    report = Report()
    report.at_least("fast", 1.999, 2)
    report.at_most("small", 1.0, 1)
    report.print_targets()
    assert [line.split()[-2] for line in capsys.readouterr().out.splitlines()[-2:]] == ["MISSED", "met"]


def test_a_lookup_reads_the_files_whose_bounds_hold_it():
    layout = Layout(row_counts=np.array([1, 3]), lows=np.array([[0, 5], [0, 0]]), highs=np.array([[4, 9], [9, 9]]))
    assert layout.shares_read(np.array([[4], [7]])) == ((0.25 + 1) / 2, 0.25)


@pytest.mark.parametrize("reader", ["duckdb", "deltalake", "polars", "shoal"])
def test_a_reader_is_charged_for_the_columns_that_it_reads_every_time(tmp_path, reader):
    rows = generate.payments(0, 100_000)
    write_deltalake(tmp_path, rows)
    query = workloads.payments(tmp_path, 1).lookups["a reference"][0]
    trial = measure.Trial({"only": tmp_path}, workloads.Workload({"twice": [query, query]}, query))
    measure.run(reader, PROGRAM, measure.lookups(trial))

    order_id = rows["reference"].to_pylist().index(query.ranges[0].low)
    assert trial.answers[query][0][:2] == ["1.00", f"{order_id}.00"]
    references = pq.read_metadata(output.live_files(tmp_path)[0]).row_group(0).column(4).total_compressed_size
    first, second = (cost.read_bytes for cost in trial.costs[reader, "only", "twice"])
    assert references <= min(first, second) <= max(first, second) < output.shape(tmp_path).size_bytes + MIB


def test_a_layout_that_gives_another_answer_fails(tmp_path, sales):
    other = write_fragments(tmp_path / "other", generate.sales(0, 1000), 1)
    DeltaTable(other).update({"customer_id": "customer_id + 1"}, predicate="order_id = 7")
    trial = measure.Trial({"right": sales[0], "wrong": other}, workloads.sales(sales[0], 1))
    with pytest.raises(JobError, match=r"with DuckDB on .*other, but"):
        measure.run("duckdb", PROGRAM, measure.scans(trial, 1))


def test_row_groups_without_a_bloom_filter_are_noticed(tmp_path):
    rows = generate.payments(0, 100)
    pq.write_table(rows, tmp_path / "with.parquet", bloom_filter_options={"reference": {"ndv": 100}})
    pq.write_table(rows, tmp_path / "without.parquet")
    assert (share_with_filters(tmp_path, "reference"), share_with_filters(tmp_path, "order_id")) == (0.5, 0)


@pytest.mark.parametrize("changes", nights.CHANGES.values())
def test_nights_count_what_each_statement_writes(bench, changes):
    workload = nights.make_workload(bench.folder("changes"), 20_000, changes, nights=3)
    without, with_vectors = (nights.play(bench, workload, vectors, file_count=10) for vectors in (False, True))
    assert 0 < without.optimize_tables < with_vectors.merge_tables < 0.1 < without.merge_tables < 3.1
    assert 1 < with_vectors.against_fresh <= with_vectors.worst_against_fresh < 1.1
    with pytest.raises(JobError, match="wrong rows"):
        nights.play(bench, replace(workload, checksum=output.Checksum(0, 0)), True, file_count=10)


def test_a_clone_without_the_release_says_what_to_do(bench):
    with pytest.raises(JobError, match=f"commit {COMMIT}.*--unshallow.*--release"):
        bench.of_release()


def test_a_job_that_overruns_is_ended():
    with pytest.raises(JobError, match="ended after"):
        timed(["sleep", "60"], most_seconds=0.01)


@pytest.mark.parametrize("shape", [{"partitions": 2, "commits": 3}, {"tombstones": 5}, {"different_files": 2}])
def test_a_written_table_is_what_deltalake_reads_before_and_after_a_change(bench, shape):
    table = Written.kept_in(bench.data.folder, Recipe(files=4, rows_per_file=3, columns=7, **shape))
    table.link_to(copy := bench.folder("copy"))

    def read():
        return DeltaTable(copy).to_pyarrow_dataset().to_table().sort_by("id")

    assert read() == table.rows.sort_by("id")
    DeltaTable(copy).delete("id = 4")
    assert read() == table.read_copy(copy)[0].sort_by("id")


@pytest.mark.parametrize("job", growth.JOBS)
def test_growth_accepts_a_job_and_refuses_one_that_does_something_else(bench, job):
    trial = growth.Trial(replace(bench, repeats=1), "small", Recipe(files=4, rows_per_file=20, partitions=2))
    assert trial.cost(job).cpu_seconds > 0
    trial.statement = lambda _, folder: f"SELECT * FROM {table_sql(folder)} WHERE id <> 7"
    with pytest.raises(JobError, match=r"wrong rows|merged no files|wrong files"):
        trial.cost(job)


def test_a_failed_cell_misses_the_target_and_the_other_cells_still_run(bench, monkeypatch, capsys):
    def cost(trial, job):
        if (job, trial.name) == ("MERGE", "50 files"):
            raise JobError("no memory")
        return growth.Cost(trial.table.recipe.files, MIB)

    monkeypatch.setattr(growth.Trial, "cost", cost)
    with pytest.raises(JobError, match="MERGE with 50 files: no memory"):
        growth.growth(replace(bench, axes=["files", "commits"]))
    bench.report.print_targets()
    printed = capsys.readouterr().out
    assert printed.count("FAILED") == 1
    assert [line.split()[-2] for line in printed.splitlines()[-4:]] == ["MISSED", "MISSED", "met", "met"]


def test_the_estimate_follows_amdahls_law_until_a_lock_limits_it():
    usual = cores.Census(seconds=[1, 3, 64], waited=0, held=0)
    crowded = replace(usual, seconds=[1, 3, *[0] * 30, 64])
    assert [cores.speed_up(usual, crowded, count) for count in (1, 16, 64)] == [1, 68 / (4 + 4), 68 / (4 + 2)]
    assert cores.speed_up(replace(usual, held=17), crowded, 64) == 4


@pytest.mark.parametrize(("times", "median"), [([10], 10), ([20], 20), ([13.5, 30, 12], 13.5)])
def test_the_long_job_is_repeated_only_for_a_close_call(times, median):
    def job(seconds):
        return Figures("job", seconds, 1, 0, None, None)

    _, long = scale.compare(lambda: job(1), map(job, times).__next__, 3)
    assert (long.seconds, long.run_count) == (median, len(times))


def test_racing_writers_all_commit_and_a_lost_merge_is_noticed(bench, monkeypatch):
    load = writers.Load(merge_count=24, row_count=400, keys_per_merge=8)
    assert 7 <= writers.race(bench, "right", load, reruns=0).longest_wait < 24
    script = writers._script
    monkeypatch.setattr(writers, "_script", lambda *arguments: script(*arguments).partition(";")[2])
    with pytest.raises(JobError, match="wrong rows"):
        writers.race(bench, "wrong", load, reruns=0)


def test_clustering_beside_deletes_is_measured_and_a_row_that_came_back_is_noticed(bench, sales):
    table = Table("sales", *sales)
    cost = busy.cluster(bench, table, with_deletes=True)
    assert cost.written_bytes >= output.shape(cost.folder).size_bytes
    busy.check_rows(bench, table, cost)
    with pytest.raises(JobError, match="wrong rows"):
        busy.check_rows(bench, table, replace(cost, deleted=[*cost.deleted, 1]))
