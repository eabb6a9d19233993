"""Without deletion vectors, UPDATE, DELETE and MERGE rewrite a laid-out file with its rows in their places."""

import json

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable

from harness import (
    actions,
    assert_same_rows,
    assert_table_holds,
    commit_info,
    data_files,
    delta,
    file_path,
    latest_version,
    live_files,
    metadata,
    parquet,
    random_schema,
    random_table,
    read_deltalake,
    stats,
    write_fragments,
)
from harness.bucket import Bucket
from harness.layouts import MS, assert_at_rest, paths, reasons, tag_values
from harness.log import edit_commit
from harness.pages import cells, files, footers, group_sizes, row_groups

COUNT = 24_000
_RNG = np.random.default_rng(0)
ROWS = pa.table(
    {
        "id": np.arange(COUNT),
        "a": _RNG.integers(0, 1000, COUNT),
        "b": _RNG.integers(0, 1000, COUNT),
        "p": np.arange(COUNT) % 2,
        "x": _RNG.random(COUNT),
        "s": [f"kind {i % 7}" for i in range(COUNT)],
    }
)


def laid_out(shoal, folder, *flags, properties="", **options):
    """Several files, with several row groups of several pages in all."""
    table = write_fragments(folder / "t", ROWS, 2, **options)
    shoal.sql(f"ALTER TABLE {delta(table)} SET TBLPROPERTIES (shoal.rowGroup.rows = 5000 {properties})")
    shoal.sql(f"ALTER TABLE {delta(table)} SET TBLPROPERTIES (delta.targetFileSize = '200k')")
    shoal.optimize(table, *(flags or ["--cluster-by", "a,b"]))
    return table


@pytest.fixture
def table(shoal, tmp_path):
    return laid_out(shoal, tmp_path)


def by_duckdb(*statements, rows=ROWS):
    """The rows after these statements on the table t."""
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.register("given", rows)
        connection.execute(";".join(["CREATE TABLE t AS FROM given", *statements]))
        return pa.table(connection.sql("FROM t"))


def ids_by_page(table, without=frozenset()):
    pages = ([i for i in page["id"].to_pylist() if i not in without] for page in cells(table))
    return sorted(filter(None, pages))


def layout_tags(table):
    return sorted(
        str((sorted((add.get("tags") or {}).items()), add.get("clusteringProvider"))) for add in live_files(table)
    )


def assert_true_statistics(table):
    for add in live_files(table):
        rows = pq.ParquetFile(file_path(table, add)).read()
        assert stats(add)["numRecords"] == len(rows)
        for name in set(ROWS.column_names) & set(rows.column_names):
            found = (json.loads(add["stats"])[kind].get(name) for kind in ("minValues", "maxValues", "nullCount"))
            assert tuple(found) == (pc.min(rows[name]).as_py(), pc.max(rows[name]).as_py(), rows[name].null_count)


@pytest.mark.parametrize("flag", ["--cluster-by", "--zorder-by"])
@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE t SET x = -x, s = 'new' WHERE id % 97 = 0",
        "UPDATE t SET s = NULL, a = a + 0",
        "UPDATE t SET x = NULL WHERE a = 5 AND b < 100",
        "DELETE FROM t WHERE id % 97 = 0",
        "DELETE FROM t WHERE a < 300 AND id % 1000 <> 1",
    ],
)
def test_rows_stay_in_their_pages_and_files_keep_their_tags(shoal, tmp_path, flag, statement):
    table = laid_out(shoal, tmp_path, flag, "a,b")
    expected = by_duckdb(statement)
    pages = ids_by_page(table, without=set(range(COUNT)) - set(expected["id"].to_pylist()))
    tags, before = layout_tags(table), paths(table)
    assert 1 < len(before) < len(group_sizes(table)) < len(pages)
    shoal.sql(statement.replace(" t ", f" {delta(table)} "))
    assert paths(table) != before
    assert (ids_by_page(table), layout_tags(table)) == (pages, tags)
    assert_table_holds(table, expected)
    assert_true_statistics(table)
    if flag == "--cluster-by" and "300" not in statement:
        assert_at_rest(shoal, table)


CLAUSES = """ON t.id = u.id
    WHEN MATCHED AND u.id % 4 = 0 THEN DELETE
    WHEN MATCHED AND u.id % 4 = 1 THEN UPDATE SET a = t.a + u.id % 3
    WHEN MATCHED THEN UPDATE SET s = 'merged', x = t.x + 1
    WHEN NOT MATCHED THEN INSERT (id, a, b, p, x, s) VALUES (u.id, 1, 2, 0, 0.5, 'new')
    WHEN NOT MATCHED BY SOURCE AND t.id % 1000 = 7 THEN UPDATE SET s = 'unmatched'"""
MERGED = range(0, COUNT + 500, 25)
SOURCE = f"(SELECT id FROM range(0, {COUNT + 500}, 25) ORDER BY hash(id)) u"
AS_DUCKDB = f"MERGE INTO t USING range(0, {COUNT + 500}, 25) u(id) {CLAUSES}"
MOVED = {i for i in MERGED if i >= COUNT or (i % 4 == 1 and i % 3)}
DELETED = {i for i in MERGED if i < COUNT and i % 4 == 0}


@pytest.mark.parametrize("conf", [{}, {"shoal.memory.limit": "16m"}])
def test_only_new_rows_and_those_with_new_keys_are_left_for_optimize(shoal, tmp_path, conf):
    table = laid_out(shoal, tmp_path, "--cluster-by", "a,b", "--upgrade-protocol")
    pages, tags = ids_by_page(table, without=MOVED | DELETED), layout_tags(table)
    shoal.sql(f"MERGE INTO {delta(table)} t USING {SOURCE} {CLAUSES}", conf=conf)
    (loose,) = [add for add in live_files(table) if not add.get("tags")]
    assert set(pq.read_table(file_path(table, loose))["id"].to_pylist()) == MOVED
    assert ids_by_page(table, without=MOVED) == pages
    assert layout_tags(table) == sorted([*tags, str(([], None))])
    assert all("liquid" in tag for tag in tags)
    metrics = commit_info(table)["operationMetrics"]
    counts = [int(metrics[f"numTargetRows{kind}"]) for kind in ("Copied", "Updated", "Deleted", "Inserted")]
    assert counts == [COUNT - 960 - 24, 720 + 24, 240, 20]
    assert_table_holds(table, by_duckdb(AS_DUCKDB))
    assert reasons(shoal.optimize(table)) == {"unclustered": 1}


def test_without_low_shuffle_a_merge_mixes_the_rows(shoal, table):
    shoal.sql(f"MERGE INTO {delta(table)} t USING {SOURCE} {CLAUSES}", conf={MS + "merge.lowShuffle.enabled": False})
    assert tag_values(table, "ZCUBE_ID") == {None}
    assert_table_holds(table, by_duckdb(AS_DUCKDB))


def test_the_change_feed_has_every_change_of_clustered_and_other_files(shoal, tmp_path):
    table = laid_out(shoal, tmp_path, properties=", delta.enableChangeDataFeed = true")
    more = f"INSERT INTO t VALUES ({COUNT + 25}, 1, 1, 1, 1, 'late'), ({COUNT + 26}, 1, 1, 1, 1, 'late')"
    shoal.sql(more.replace(" t ", f" {delta(table)} "))
    clauses = CLAUSES.replace("t.x + 1", "rand()")
    shoal.sql(f"MERGE INTO {delta(table)} t USING {SOURCE} {clauses}")
    feed = pa.table(DeltaTable(table).load_cdf(starting_version=latest_version(table)).read_all())

    def changes(*kinds):
        return [
            row
            for row in feed.select([*ROWS.column_names, "_change_type"]).to_pylist()
            if row.pop("_change_type") in kinds
        ]

    rows = {row["id"]: row for row in by_duckdb(more).to_pylist()}
    for row in changes("delete", "update_preimage"):
        assert rows.pop(row["id"]) == row
    assert len(changes("update_preimage")) == len(changes("update_postimage")) == 745
    assert_table_holds(table, pa.Table.from_pylist([*rows.values(), *changes("insert", "update_postimage")]))


def test_rows_keep_their_ids_and_only_updated_ones_get_a_new_version(shoal, tmp_path):
    query = "SELECT id, hash(id) AS a, 1 AS x, 's' AS s FROM range(24000)"
    properties = "delta.enableRowTracking = true, shoal.rowGroup.rows = 5000"
    shoal.sql(f"CREATE TABLE t CLUSTER BY (a) TBLPROPERTIES ({properties}) AS {query}; OPTIMIZE t")
    table = shoal.path("t")
    configuration = metadata(table)["configuration"]
    names = [configuration[f"delta.rowTracking.materializedRow{what}ColumnName"] for what in ("Id", "CommitVersion")]

    def tracked():
        found = {}
        for add in live_files(table):
            for position, row in enumerate(pq.read_table(file_path(table, add), columns=["id", *names]).to_pylist()):
                defaults = add["baseRowId"] + position, add["defaultRowCommitVersion"]
                found[row["id"]] = [row[name] if row[name] is not None else own for name, own in zip(names, defaults)]
        return found

    expected = tracked()
    shoal.sql("DELETE FROM t WHERE id = 9")  # which leaves most row groups to be copied
    del expected[9]
    for remainder, assignment in enumerate(["x = 0", "s = s", "a = id"]):
        shoal.sql(f"UPDATE {delta(table)} SET {assignment} WHERE id % 500 = {remainder}")
        for i in range(remainder, COUNT, 500):
            expected[i][1] = latest_version(table)
    assert tracked() == expected


def test_a_row_moves_to_its_new_partition(shoal, tmp_path):
    table = laid_out(shoal, tmp_path, partition_by=["p"])
    moved = set(range(1, COUNT, 202))
    pages = ids_by_page(table, without=moved)
    statement = "UPDATE t SET p = 0, x = 2 WHERE id % 101 = 1"
    shoal.sql(statement.replace(" t ", f" {delta(table)} "))
    (loose,) = [add for add in live_files(table) if not add.get("tags")]
    assert (loose["partitionValues"], stats(loose)["numRecords"]) == ({"p": "0"}, len(moved))
    assert ids_by_page(table, without=moved) == pages
    assert_table_holds(table, by_duckdb(statement))


def test_a_merge_adds_a_column_in_place(shoal, table):
    pages = ids_by_page(table)
    shoal.sql(f"""MERGE WITH SCHEMA EVOLUTION INTO {delta(table)} t
                  USING (SELECT id, -id AS z FROM range(0, {COUNT}, 50)) u ON t.id = u.id
                  WHEN MATCHED THEN UPDATE SET *""")
    assert ids_by_page(table) == pages
    assert_table_holds(table, by_duckdb("ALTER TABLE t ADD z BIGINT", "UPDATE t SET z = -id WHERE id % 50 = 0"))


def test_a_broken_constraint_leaves_no_file(shoal, table):
    shoal.sql(f"ALTER TABLE {delta(table)} ADD CONSTRAINT small CHECK (x < 5)")
    before = data_files(table)
    shoal.fails(f"UPDATE {delta(table)} SET x = if(a > 990 AND b < 20, 9, 0)", "small", conf={"shoal.threads": 1})
    assert data_files(table) == before


def test_columns_that_do_not_change_are_copied_with_their_bloom_filters(shoal, tmp_path):
    table = laid_out(shoal, tmp_path, properties=", shoal.bloomFilter.columns = 'id,x'")
    changed = by_duckdb("UPDATE t SET x = id + 7 WHERE id % 10 = 0")
    pq.write_table(changed[::5], tmp_path / "u.parquet")
    shoal.sql(
        f"""MERGE INTO {delta(table)} t USING {parquet(tmp_path / "u.parquet")} u ON t.id = u.id
            WHEN MATCHED THEN UPDATE SET *""",
        conf={"spark.sql.parquet.compression.codec": "zstd"},
    )
    for group in footers(*files(table)):
        chunks = [group.column(i) for i in range(group.num_columns)]
        assert [chunk.path_in_schema for chunk in chunks if chunk.compression == "ZSTD"] == ["x"]
    for column, value in (("id", 12_345), ("x", 12_347)):
        probes = f"parquet_bloom_probe({list(map(str, files(table)))}, '{column}', {value})"
        excluded = [row[0] for row in duckdb.sql(f"SELECT bloom_filter_excludes FROM {probes}").fetchall()]
        assert excluded.count(False) == 1 < len(excluded)
    assert_table_holds(table, changed)
    assert_true_statistics(table)


@pytest.mark.parametrize(
    "statement", ["UPDATE {} SET s = 'other' WHERE s = 'kind 3'", "DELETE FROM {} WHERE s = 'kind 3'"]
)
def test_an_old_value_does_not_linger_in_a_dictionary(shoal, tmp_path, statement):
    table = laid_out(shoal, tmp_path, properties=", delta.parquet.compression.codec = 'uncompressed'")
    shoal.sql(statement.format(delta(table)))
    assert {(b"kind 2" in path.read_bytes(), b"kind 3" in path.read_bytes()) for path in files(table)} == {
        (True, False)
    }


def test_a_sort_is_declared_only_while_it_holds(shoal, tmp_path):
    table = laid_out(shoal, tmp_path, "--cluster-by", "a")
    shoal.sql(f"UPDATE {delta(table)} SET x = 0, a = a + id % 2 WHERE id % 9 = 0")
    assert [group.sorted_by for group in row_groups(table)].count(["a"]) == len(group_sizes(table)) - 1

    shoal.optimize(table, "--full")
    edit_commit(table, latest_version(table), "add", lambda add: add["tags"].update(ZCUBE_ZORDER_BY='["b"]', OTHER="1"))
    shoal.sql(f"ALTER TABLE {delta(table)} CLUSTER BY (b); UPDATE {delta(table)} SET a = 0 WHERE id % 9 = 0")
    assert (tag_values(table, "ZCUBE_ZORDER_BY"), tag_values(table, "OTHER")) == ({'["b"]'}, {None})
    assert not any(group.sorted_by for group in row_groups(table))


@pytest.mark.parametrize("flags", [[], ["--cluster-by", "a,b"]])
def test_v_order_is_claimed_until_many_rows_are_updated(shoal, tmp_path, flags):
    table = laid_out(shoal, tmp_path, "--vorder", *flags)
    order = sorted(group.rows["id"].to_pylist() for group in row_groups(table))
    shoal.sql(f"UPDATE {delta(table)} SET s = 'few' WHERE id % 101 = 0")
    assert sorted(group.rows["id"].to_pylist() for group in row_groups(table)) == order
    assert tag_values(table, "SHOAL_VORDER") == {"true"}
    shoal.sql(f"UPDATE {delta(table)} SET s = 'many' WHERE id % 3 = 0")
    assert tag_values(table, "SHOAL_VORDER") == {None}


def test_rows_that_a_vector_hid_stay_out(shoal, tmp_path):
    table = laid_out(shoal, tmp_path, properties=", delta.enableDeletionVectors = true")
    statements = ["DELETE FROM t WHERE id % 50 = 0", "UPDATE t SET x = 1", "DELETE FROM t WHERE id % 50 = 1"]
    pages = ids_by_page(table, without={i for i in range(COUNT) if i % 50 < 3})
    for statement in statements:
        shoal.sql(statement.replace(" t ", f" {delta(table)} "))
    shoal.sql(f"ALTER TABLE {delta(table)} SET TBLPROPERTIES (delta.enableDeletionVectors = false)")
    shoal.sql(f"DELETE FROM {delta(table)} WHERE id % 50 = 2")
    assert ids_by_page(table) == pages
    assert_table_holds(table, by_duckdb(*statements, "DELETE FROM t WHERE id % 50 = 2"))


def test_values_that_outgrow_the_memory_make_more_row_groups_and_files(shoal, tmp_path):
    query = "SELECT id, hash(id) AS a, '' AS s FROM range(200000)"
    shoal.sql(f"CREATE TABLE t CLUSTER BY (a) TBLPROPERTIES (delta.targetFileSize = '4m') AS {query}; OPTIMIZE t")
    table = shoal.path("t")
    (old,) = files(table)
    shoal.sql("UPDATE t SET s = sha2(string(id), 512)", conf={"shoal.memory.limit": "32m"})
    new = [pq.read_table(file_path(table, add)) for add in actions(table, "add")]
    assert len(new) > 1
    assert len(tag_values(table, "ZCUBE_ID") - {None}) == 1
    assert pa.concat_tables(new)["id"] == pq.read_table(old)["id"]
    assert shoal.value("SELECT count(*) FROM t WHERE s = sha2(string(id), 512)") == 200_000


def test_a_bucket_gets_the_same_files_as_a_disk(shoal):
    statements = """CREATE TABLE {0} CLUSTER BY (a, b)
                    TBLPROPERTIES (delta.targetFileSize = '128k', shoal.rowGroup.rows = 3000)
                    AS SELECT id, hash(id) AS a, hash(id, 1) AS b, id % 5 AS v FROM range(40000); OPTIMIZE {0};
                    UPDATE {0} SET v = 9 WHERE id % 100 = 0; DELETE FROM {0} WHERE id % 5000 = 1"""
    shoal.sql(statements.format("t"))
    with Bucket() as bucket:
        conf = {f"shoal.storage.{key}": value for key, value in bucket.options.items()}
        shoal.sql(statements.format("delta.`gs://bucket/t`"), conf=conf)
        stored = {body for body, _ in bucket.objects.values()}
    assert len(files(shoal.path("t"))) > 3
    assert {path.read_bytes() for path in files(shoal.path("t"))} <= stored


@pytest.mark.parametrize("seed", range(6))
def test_values_of_any_type_are_changed_in_place(shoal, tmp_path, seed):
    def keyed(rows, ids):
        return rows.append_column("id", pa.array(ids)).append_column("k", pa.array([i * 7 % 100 for i in ids]))

    schema = random_schema(seed)
    old = keyed(random_table(schema, 600, seed), range(600))
    table = write_fragments(tmp_path / "t", old, 2)
    shoal.optimize(table, "--cluster-by", "k")
    if seed % 2:
        shoal.sql(f"ALTER TABLE {delta(table)} SET TBLPROPERTIES (delta.columnMapping.mode = 'name')")
    new = keyed(random_table(schema, 200, seed + 100), range(200))
    write_fragments(tmp_path / "u", pa.concat_tables([new, old[200:300]]), 1)
    shoal.sql(
        f"MERGE INTO {delta(table)} t USING {delta(tmp_path / 'u')} u ON t.id = u.id WHEN MATCHED THEN UPDATE SET *"
    )
    assert_same_rows(read_deltalake(table), pa.concat_tables([new, old[200:]]))
    shoal.sql(f"DELETE FROM {delta(table)} WHERE id >= 500")
    assert_same_rows(read_deltalake(table), pa.concat_tables([new, old[200:500]]))
    assert_at_rest(shoal, table)
