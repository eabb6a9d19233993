"""OPTIMIZE as plan, run and commit, in separate sessions, with other writers in between."""

import json
from contextlib import closing

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import (
    assert_same_rows,
    assert_table_holds,
    delta,
    file_path,
    latest_version,
    live_files,
    read_deltalake,
    write_fragments,
)
from harness.deletions import commit_deletions
from harness.layouts import assert_at_rest, assert_on_target, paths, points, reasons, state, tag_values
from harness.library import Session, ShoalError

pytestmark = pytest.mark.in_process
ROWS = pa.table({"id": range(12), "part": ["x", "y/z", None] * 4})


@pytest.fixture
def session(tmp_path):
    with closing(Session(tmp_path / "warehouse")) as opened:
        yield opened


@pytest.fixture
def table(tmp_path):
    return write_fragments(tmp_path / "t", ROWS, 2, partition_by=["part"])


def plan_and_run(session, table, clauses=""):
    plan, count = session.optimize_plan(f"OPTIMIZE {delta(table)} {clauses}")
    return plan, [session.optimize_run(plan, task) for task in range(count)]


def test_tasks_run_in_other_sessions_and_commit_in_any_order(session, table, tmp_path):
    before = state(table)
    plan, count = session.optimize_plan(f"OPTIMIZE {delta(table)} ZORDER BY (id)")
    assert (count, state(table)) == (3, before)
    with closing(Session(tmp_path / "elsewhere")) as worker:
        outcomes = [worker.optimize_run(plan, task) for task in (2, 0, 1)]
    assert latest_version(table) == 1
    metrics = session.optimize_commit(plan, outcomes)
    assert (metrics["numFilesAdded"], metrics["partitionsOptimized"], reasons(metrics)) == (3, 3, {"requested": 6})
    assert_table_holds(table, ROWS)


def test_a_plan_carries_its_keys_and_settings(shoal, session, tmp_path):
    table = write_fragments(tmp_path / "t", points(4000), 2)
    plan, _ = session.optimize_plan(f"OPTIMIZE {delta(table)} VORDER WITH (clusterBy = 'b,a', targetSize = '32k')")
    with closing(Session(tmp_path / "elsewhere")) as worker:
        worker.optimize_commit(plan, [worker.optimize_run(plan, 0)])
    assert_on_target(table, 32 * 1024)
    assert tag_values(table, "ZCUBE_ZORDER_BY") == {'["b","a"]'}
    assert_at_rest(shoal, table, "--vorder", "--target-size", "32k", because="already clustered")


def test_a_commit_needs_exactly_its_own_plans_outcomes(session, table):
    plan, outcomes = plan_and_run(session, table)
    _, foreign = plan_and_run(session, table)
    swapped = [json.dumps(json.loads(outcome) | {"task": (task + 1) % 3}) for task, outcome in enumerate(outcomes)]
    emptied = json.dumps(json.loads(outcomes[0]) | {"files": []})
    for wrong, words in [
        (outcomes[:2], "task 2 has no outcome"),
        ([*outcomes, outcomes[0]], "twice"),
        ([*outcomes, session.optimize_run(plan, 0)], "task 0 has two outcomes"),
        (foreign, "another plan"),
        (swapped, "partitions"),
        ([emptied, *outcomes[1:]], "hold 0 rows"),
        ([outcomes[0][:-9], *outcomes[1:]], "outcome 0"),
    ]:
        with pytest.raises(ShoalError, match=words):
            session.optimize_commit(plan, wrong)
    with pytest.raises(ShoalError, match="no task 3"):
        session.optimize_run(plan, 3)
    assert latest_version(table) == 1


def test_a_new_file_that_has_gone_stops_the_commit(session, table):
    plan, outcomes = plan_and_run(session, table)
    gone = file_path(table, json.loads(outcomes[1])["files"][0])
    gone.unlink()
    with pytest.raises(ShoalError, match=gone.name):
        session.optimize_commit(plan, outcomes)
    assert latest_version(table) == 1


def test_a_damaged_plan_is_refused(session, table):
    plan = json.loads(session.optimize_plan(f"OPTIMIZE {delta(table)}")[0])
    first, second, _ = plan["tasks"]
    for change, words in [
        ({"format": 99}, "Plan again"),
        ({"tableId": "another"}, "no longer the table"),
        ({"targetBytes": -1}, "targetBytes"),
        ({"keys": ["id"]}, "keys"),
        ({"tasks": [first, first]}, "listed twice"),
        ({"tasks": [first | {"inputs": ["other.parquet"]}]}, "not in the table"),
        ({"tasks": [first | {"inputs": first["inputs"] + second["inputs"]}]}, "2 partitions"),
    ]:
        with pytest.raises(ShoalError, match=words):
            session.optimize_run(json.dumps(plan | change), 0)


def test_committing_twice_adds_no_row_and_deletes_no_file(session, table):
    plan, outcomes = plan_and_run(session, table)
    session.optimize_commit(plan, outcomes)
    with pytest.raises(ShoalError, match="removed"):
        session.optimize_commit(plan, outcomes)
    assert latest_version(table) == 2
    assert_table_holds(table, ROWS)


def test_an_append_in_between_is_kept(session, table):
    plan, outcomes = plan_and_run(session, table)
    write_deltalake(table, ROWS, mode="append")
    session.optimize_commit(plan, outcomes)
    assert len(paths(table)) == 6
    assert_table_holds(table, pa.concat_tables([ROWS, ROWS]))


@pytest.mark.parametrize("by_vector", [False, True])
def test_rows_deleted_in_between_never_return(session, tmp_path, by_vector):
    options = {"configuration": {"delta.enableDeletionVectors": "true"}} if by_vector else {}
    table = write_fragments(tmp_path / "t", ROWS, 2, **options)
    plan, outcomes = plan_and_run(session, table)
    if by_vector:
        commit_deletions(table, live_files(table)[0], [0])
        session.optimize_commit(plan, outcomes)
    else:
        DeltaTable(table).delete("id = 0")
        with pytest.raises(ShoalError, match="removed"):
            session.optimize_commit(plan, outcomes)
    assert_same_rows(read_deltalake(table), ROWS.slice(1))
