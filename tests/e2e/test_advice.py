"""ADVISE and CLUSTER BY AUTO."""

import random
import shutil

import pytest

from harness import assert_table_holds, delta, latest_version

TABLE = """CREATE TABLE t TBLPROPERTIES (delta.targetFileSize = '12k') AS SELECT id, pmod(hash(id), 10000) AS a,
    named_struct('b', pmod(hash(id, 1), 10000)) AS s, concat('c', pmod(hash(id, 2), 8)) AS c FROM range(60000)"""
KINDS = {
    "a": lambda rng: f"a = {rng.randrange(10000)}",
    "b": lambda rng: f"s.b BETWEEN {(low := rng.randrange(9000))} AND {low + 500}",
    "c": lambda rng: f"c = 'c{rng.randrange(8)}'",
}


def filters(mix):
    rng = random.Random(1)
    return [" AND ".join(KINDS[kind](rng) for kind in kinds) for kinds in mix.split() * (60 // len(mix.split()))]


def bytes_read(shoal, table, conditions):
    scans = shoal.sql(";".join(f"EXPLAIN SELECT * FROM {delta(table)} WHERE {each}" for each in conditions)).rows
    return sum(scan["numBytesScanned"] / scan["numBytesTotal"] for scan in scans) / len(scans)


@pytest.mark.slow
@pytest.mark.parametrize("mix", ["a", "a b", "ab c", "a a a a a a a a a c", "a b c abc"])
def test_the_advised_keys_are_about_the_best(shoal, tmp_path, mix):
    shoal.sql(TABLE)
    conditions = filters(mix)
    (tmp_path / "q.sql").write_text(f"SELECT count(*) FROM sales WHERE {conditions[0]};\n" + "\n".join(conditions[1:]))
    advice = shoal.run("advise", "t", "--queries", "q.sql", "--format", "json").rows
    assert (len(advice), advice[0]["shareReadNow"]) == (2 ** len(set(mix) - {" "}) - 1, pytest.approx(1, abs=0.05))
    real = []
    for number, row in enumerate(advice):
        copy = shutil.copytree(shoal.path("t"), tmp_path / str(number))
        shoal.optimize(copy, "--cluster-by", ",".join(row["keys"]))
        real.append(bytes_read(shoal, copy, conditions))
    assert real[0] <= 1.1 * min(real)
    assert float(advice[0]["shareRead"]) == pytest.approx(real[0], rel=0.25)


@pytest.mark.slow
def test_auto_follows_the_queries_once_that_repays_the_rewrite(shoal):
    def keys_after(conditions):
        version = latest_version(shoal.path("t"))
        shoal.sql(";".join(f"SELECT count(*) FROM t WHERE {each}" for each in conditions))
        assert latest_version(shoal.path("t")) == version
        return shoal.sql("OPTIMIZE t; DESCRIBE DETAIL t").rows[1]["clusteringColumns"]

    shoal.sql(TABLE)
    rows, records = shoal.arrow("SELECT * FROM t"), shoal.path("t") / "_shoal" / "filters"
    assert (keys_after(filters("a")), records.exists()) == ([], False)
    shoal.sql("ALTER TABLE t CLUSTER BY AUTO")
    assert keys_after(["a = 4321"]) == []
    assert [path.read_text() for path in records.iterdir()] == ["= a\n"]
    assert keys_after(filters("a")[:10]) == ["a"]
    assert keys_after(filters("b")[:1]) == ["a"]
    assert sorted(keys_after(filters("b")[:10])) == ["a", "s.b"]
    assert shoal.optimize("t")["numFilesRemoved"] == 0
    assert_table_holds(shoal.path("t"), rows)
    shutil.rmtree(records)
    records.write_text("in the way")
    assert keys_after(filters("c"))
    shoal.sql("ALTER TABLE t CLUSTER BY NONE")
    records.unlink()
    assert (keys_after(filters("c")), records.exists()) == ([], False)
