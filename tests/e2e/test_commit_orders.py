"""Three random statements read one version and stop before their commits, which are then let go in every order.

Whatever they do about each other, the table must be what running them one after another in that order leaves.
"""

import itertools
import os
import random
import shutil
from collections import Counter
from dataclasses import dataclass

import pytest

from harness import assert_same_rows, latest_version, read_deltalake
from harness.paused import Paused

SEEDS = range(int(os.environ.get("SHOAL_ORDER_SEEDS", "16")))
NAN, ZERO = "double('NaN')", "0.0D"
PRESENT = ["double(NULL)", NAN, ZERO, "1.5D", "2D", "3D", "4D", "5D", "6D"]
KEYS = [*PRESENT, "2.5D", "7D"]
NESTED = "named_struct('a', array({0}, NULL), 'm', map('x', double('NaN'), 'y', {0}))"


@dataclass
class Statement:
    text: str
    keys: set | None  # of all the rows that it looks for or writes; None if it may concern any
    moves_rows: bool = False


def values(rows, rng):
    """Zero is written with either sign, which comparisons ignore."""
    signed = [(rng.choice([key, f"-{key}"]) if key == ZERO else key, v) for key, v in rows]
    listed = ", ".join(f"({key}, {v})" for key, v in signed)
    return f"SELECT /*+ COALESCE(1) */ k, v % 2 AS p, v, {NESTED.format('v')} AS s FROM VALUES {listed} AS r(k, v)"


def one_of(keys):
    return "(" + " OR ".join(f"t.k <=> {key}" for key in keys) + ")"


def random_statement(rng, keys, word=""):
    """Its text has `word`."""
    *own, other = keys
    number = rng.randrange(2, 100)
    source = f"({values([(key, number) for key in own], rng)}) n"
    merge = f"MERGE INTO t USING {source} ON t.k {rng.choice(['=', '<=>', '<=>'])} n.k"
    change, insert = f"UPDATE SET v = t.v * 3 + {number}, s.a = array(t.v)", "WHEN NOT MATCHED THEN INSERT *"
    narrow = [
        f"DELETE FROM t WHERE {one_of(own)}",
        f"DELETE FROM t WHERE {one_of(own)} AND s.a[0] % 2 = 0",
        f"UPDATE t SET v = v * 3 + {number}, s.a = array(v) WHERE {one_of(own)}",
        f"UPDATE t SET k = {other}, p = 1 - p WHERE {one_of(own)}",
        f"INSERT INTO t SELECT * FROM {source}",
        f"{merge} {insert}",
        f"{merge} WHEN MATCHED THEN {change} {insert}",
        f"{merge} WHEN MATCHED AND t.v % 2 = 0 THEN DELETE {insert}",
        f"{merge} WHEN MATCHED THEN DELETE WHEN NOT MATCHED BY SOURCE AND {one_of([other])} THEN {change}",
        f"{merge} OR t.k = n.k + 100 WHEN MATCHED THEN {change}",
    ]
    wide = [
        f"DELETE FROM t WHERE p = {number % 2}",
        f"UPDATE t SET v = (SELECT int(sum(v)) FROM t) WHERE {one_of(own)}",
        f"{merge} WHEN NOT MATCHED BY SOURCE THEN DELETE",
        f"MERGE INTO t USING {source} ON t.v > n.v % 4 AND t.k <> n.k WHEN MATCHED THEN DELETE {insert}",
    ]
    if not word and rng.random() < 0.15:
        return Statement(rng.choice(wide), None)
    return Statement(rng.choice([text for text in narrow if word in text]), set(keys))


def random_statements(rng):
    """In a third of the cases their keys are dealt from one pack, so that none is shared."""
    if rng.random() < 1 / 3:
        pack = rng.sample(KEYS, 9)
        hands = [pack[:3], pack[3:6], pack[6:]]
    else:
        pack = rng.sample(KEYS, rng.randint(3, 7))
        hands = [rng.sample(pack, rng.randint(2, 3)) for _ in range(3)]
    statements = [random_statement(rng, hand) for hand in hands]
    if rng.random() < 0.25:  # rare by chance: the DELETE takes away a match, and so makes the MERGE insert
        statements[1:] = [
            random_statement(rng, hands[1], word) for word in ("DELETE FROM", "n.k WHEN NOT MATCHED THEN")
        ]
    if rng.random() < 0.4:
        statements[0] = Statement(rng.choice(["OPTIMIZE t", "OPTIMIZE t ZORDER BY (k, v)"]), set(), moves_rows=True)
    return statements


def make_table(shoal, rng):
    """Keys repeat within and across the files, and so do whole rows. Some files have a vector already."""
    layout = rng.choice(["", "PARTITIONED BY (p)"])
    script = f"""CREATE TABLE t (k DOUBLE, p INT, v INT, s STRUCT<a: ARRAY<INT>, m: MAP<STRING, DOUBLE>>) {layout}
        TBLPROPERTIES (delta.enableDeletionVectors = true, delta.enableChangeDataFeed = true,
            delta.enableRowTracking = {rng.random() < 0.5});"""
    for size in (3, 8, 8):
        rows = [(rng.choice(PRESENT), rng.randrange(5)) for _ in range(size)]
        script += f"INSERT INTO t {values(rows + rows[:1], rng)};"
    assert not Paused(shoal.folder, script + "DELETE FROM t WHERE v = 4").finish().error


def copy_of(shoal, name):
    shutil.rmtree(shoal.folder / name, ignore_errors=True)
    shutil.copytree(shoal.warehouse, shoal.folder / name / "warehouse", copy_function=os.link)
    return shoal.folder / name, shoal.folder / name / "warehouse/dbo/t"


def feed(folder):
    query = "SELECT _change_type, string(k) AS k, p, v, string(s) AS s FROM table_changes('t', 1)"
    run = Paused(folder, query).finish()
    assert not run.error
    return Counter(map(str, run.rows))


def run_together(folder, table, statements, order, rng):
    """Gives (statement, its run, the version after it), in the order of ending.

    Those that wait are sometimes let make an attempt, which they lose, so that they have to catch up twice.
    """
    runs = [Paused(folder, statement.text) for statement in statements]
    ended = {number: latest_version(table) for number, run in enumerate(runs) if run.has_ended}
    for number in order:
        if number in ended:
            continue
        runs[number].finish()
        ended[number] = latest_version(table)
        for other, run in enumerate(runs):
            if other not in ended and rng.random() < 0.5:
                run.step()
                if run.has_ended:
                    ended[other] = latest_version(table)
    return [(statements[number], runs[number], version) for number, version in ended.items()]


def must_not_be_rerun(statement, earlier):
    if statement.keys is None or statement.moves_rows:
        return False
    changes_rows = any(word in statement.text for word in ("UPDATE", "DELETE"))
    return all(
        other.keys is not None and not other.keys & statement.keys and not (other.moves_rows and changes_rows)
        for other in earlier
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_every_order_of_commits_equals_a_serial_replay(shoal, seed):
    """The first two commits of an order of three are an order of two, so the table is compared after each."""
    rng = random.Random(seed)
    make_table(shoal, rng)
    statements = random_statements(rng)
    for order in itertools.permutations(range(3)):
        (folder, table), (serial_folder, serial_table) = copy_of(shoal, "together"), copy_of(shoal, "serial")
        earlier = []
        for statement, run, version in run_together(folder, table, statements, order, rng):
            story = "\n".join(other.text for other in [*earlier, statement])
            serial = Paused(serial_folder, statement.text).finish()
            assert (run.error, serial.error) == ("", ""), story
            assert statement.moves_rows or run.rows == serial.rows, story
            assert not (run.was_rerun and must_not_be_rerun(statement, earlier)), story
            if earlier:
                assert_same_rows(read_deltalake(table, version), read_deltalake(serial_table), who=story)
            earlier.append(statement)
        assert feed(folder) == feed(serial_folder), story
