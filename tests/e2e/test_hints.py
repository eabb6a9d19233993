"""A hint in an error corrects a slip, and never offers a statement that means something else."""

import pytest

MERGE = "MERGE INTO t USING g ON t.id = g.id"


@pytest.fixture(autouse=True)
def tables(shoal):
    shoal.sql("CREATE TABLE t AS SELECT id, id AS code1 FROM range(9); CREATE TABLE g AS SELECT 3 AS id, 3 AS code2")


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ("DELETE FROM t c WHERE EXISTS (SELECT c.id FROM g)", "correlated"),
        ("DELETE FROM t WHERE EXISTS (SELECT 1 FROM g ORDER BY code1)", "correlated"),
        ("SELECT (SELECT 1 FROM g WHERE id IN (SELECT code1 FROM g)) FROM t", "correlated"),
        ("DELETE FROM t c WHERE g.id = 1", "no table, alias or column `g`"),
        ("DELETE FROM t WHERE price = 1", "no column `price`"),
        (f"{MERGE} WHEN MATCHED AND t.note = 1 THEN DELETE", "no column `note`"),
        (f"{MERGE} WHEN NOT MATCHED THEN INSERT (id) VALUES (t.id)", "side of the MERGE"),
        (f"{MERGE} WHEN NOT MATCHED BY SOURCE AND code2 = 1 THEN DELETE", "side of the MERGE"),
        ("SELECT rank(id) FROM t", "rank is a window function"),
        ("SELECT acosh(id) FROM t", "lacks the function `acosh`"),
        ("UPSERT INTO t VALUES (1, 1)", "expected a statement"),
        ("DROP INDEX t", "no such statement"),
        ("SET shoal.keep.everything = true", "no setting"),
    ],
)
def test_nothing_else_is_suggested(shoal, statement, said):
    assert "did you mean" not in shoal.fails(statement, said)


@pytest.mark.parametrize("statement", ["TRUNCATE TABLE t WHERE id = 1", "DELETE FROM t WHER id = 1"])
def test_no_semicolon_is_offered_that_would_cut_a_condition_off(shoal, statement):
    assert "semicolon" not in shoal.fails(statement, "expected the end")


@pytest.mark.parametrize(
    ("statement", "meant"),
    [
        (f"{MERGE} WHEN MATCHED AND g.code = 1 THEN DELETE", "`code2`"),
        ("SELECT 1 FROM t WHERE EXISTS (SELECT 1 FROM g WHERE idd = 1)", "`id`"),
        ("SELCET 1", "SELECT"),
        ("SET shoal.thread = 1", "shoal.threads"),
    ],
)
def test_a_slip_is_corrected(shoal, statement, meant):
    shoal.fails(statement, f"did you mean {meant}")
