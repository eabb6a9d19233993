"""ALTER TABLE."""

import json

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from harness import actions, commit_info, latest_version, metadata, protocol, read_deltalake

MAPPED = "ALTER TABLE t SET TBLPROPERTIES (delta.columnMapping.mode = 'name')"


@pytest.fixture
def table(shoal):
    rows = pa.table({"id": [1, 2], "s": [{"x": 1, "y": "a"}, None], "l": [[{"e": 1}], []], "note": ["n", None]})
    write_deltalake(shoal.path("t"), rows)
    return shoal.path("t")


def rows_of(table):
    return sorted(read_deltalake(table).to_pylist(), key=lambda row: row["id"])


def assert_refused(shoal, change, *words):
    version = latest_version(shoal.path("t"))
    shoal.fails(f"ALTER TABLE t {change}", *words)
    assert latest_version(shoal.path("t")) == version


def test_cluster_by_upgrades_the_protocol_with_a_notice_and_rewrites_nothing(shoal, table):
    run = shoal.sql("ALTER TABLE t CLUSTER BY NONE; ALTER TABLE t CLUSTER BY (ID, s.x)")
    assert latest_version(table) == 1
    assert "delta-rs" in run.notices[-1]
    assert {"clustering", "domainMetadata"} <= set(protocol(table)["writerFeatures"])
    assert commit_info(table)["operationParameters"] == {"oldClusteringColumns": "", "newClusteringColumns": "id,s.x"}
    assert actions(table, "add") == []

    assert shoal.sql("ALTER TABLE t CLUSTER BY NONE").notices == []
    assert json.loads(actions(table, "domainMetadata")[0]["configuration"])["clusteringColumns"] == []


def test_portable_keys_keep_other_writers_working_until_the_property_goes(shoal, table):
    shoal.sql("ALTER TABLE t SET TBLPROPERTIES (shoal.clustering.portable = true); ALTER TABLE t CLUSTER BY (id)")
    assert protocol(table) == protocol(table, 0)
    write_deltalake(table, read_deltalake(table), mode="append")

    detail = shoal.row("ALTER TABLE t UNSET TBLPROPERTIES (shoal.clustering.portable); DESCRIBE DETAIL t")
    assert (detail["clusteringColumns"], detail["properties"]) == (["id"], {})
    assert "clustering" in detail["tableFeatures"]


def test_clustering_keys_keep_their_statistics(shoal, table):
    shoal.sql("ALTER TABLE t SET TBLPROPERTIES (delta.dataSkippingNumIndexedCols = 1); ALTER TABLE t CLUSTER BY (id)")
    missing = "DELTA_CLUSTERING_COLUMN_MISSING_STATS"
    assert_refused(shoal, "CLUSTER BY (note)", missing)
    assert_refused(shoal, "SET TBLPROPERTIES (delta.dataSkippingStatsColumns = 'note')", missing)
    assert_refused(shoal, "ADD COLUMN early INT FIRST", missing)


def test_properties_are_checked_set_and_unset(shoal, table):
    shoal.sql("""ALTER TABLE t SET TBLPROPERTIES (a = 1, b = 'it\\'s', delta.enableDeletionVectors = true,
        comment = 'c');
        ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS (a, absent); ALTER TABLE t UNSET TBLPROPERTIES IF EXISTS (a)""")
    seen = DeltaTable(str(table))
    assert (seen.version(), seen.metadata().description) == (2, "c")
    assert seen.metadata().configuration == {"b": "it's", "delta.enableDeletionVectors": "true"}
    assert seen.protocol().reader_features == ["deletionVectors"]
    assert_refused(shoal, "UNSET TBLPROPERTIES (b, absent)", "no property absent")
    assert_refused(shoal, "SET TBLPROPERTIES (c = 1, delta.appendOnly = 'maybe')", "true or false")
    assert_refused(shoal, "SET TBLPROPERTIES (delta.constraints.c = 'id < 0')", "CONSTRAINT")


def test_added_columns_and_fields_are_null_in_old_rows(shoal, table):
    shoal.sql("""ALTER TABLE t ADD COLUMNS (top INT FIRST, s.z VARCHAR(1) AFTER x, l.element.f INT, end INT
        COMMENT 'c');
        INSERT INTO t VALUES (0, 3, struct(3, 'z', 'y'), array(struct(3, 4)), 'n', 5)""")
    old, _, new = rows_of(table)
    assert list(old) == ["top", "id", "s", "l", "note", "end"]
    assert (old["top"], old["s"], old["l"]) == (None, {"x": 1, "z": None, "y": "a"}, [{"e": 1, "f": None}])
    assert (new["top"], new["s"], new["l"]) == (0, {"x": 3, "z": "z", "y": "y"}, [{"e": 3, "f": 4}])
    shoal.fails("INSERT INTO t (s) VALUES (struct(1, 'zz', ''))", "varchar(1)")
    assert_refused(shoal, "ADD COLUMNS (fresh INT, NOTE INT)", "FIELD_ALREADY_EXISTS")
    assert_refused(shoal, "ADD COLUMN fresh INT NOT NULL", "SET NOT NULL")
    assert_refused(shoal, "ADD COLUMN id.x INT", "no fields")
    assert_refused(shoal, "ADD COLUMN l.x INT", "element")


def test_constraint_holds_for_old_rows_and_binds_every_writer(shoal, table):
    assert_refused(shoal, "ADD CONSTRAINT c CHECK (s.x > 0)", "1 row of", "NULL")
    assert_refused(shoal, "ADD CONSTRAINT c CHECK (1 = 0)", "2 rows of")
    assert_refused(shoal, "ADD CONSTRAINT c CHECK (rand() < 2)", "NON_DETERMINISTIC")
    assert_refused(shoal, "ADD CONSTRAINT c CHECK (id IN (SELECT 1))", "subquer")
    shoal.sql("ALTER TABLE t ADD CONSTRAINT Small CHECK (id < 3)")
    assert metadata(table)["configuration"] == {"delta.constraints.small": "id < 3"}
    assert_refused(shoal, "ADD CONSTRAINT SMALL CHECK (id < 4)", "DELTA_CONSTRAINT_ALREADY_EXISTS")
    shoal.fails("INSERT INTO t (id) VALUES (3)", "small")
    with pytest.raises(Exception, match="3"):
        write_deltalake(table, read_deltalake(table).set_column(0, "id", pa.array([3, 3])), mode="append")

    shoal.sql("""ALTER TABLE t DROP CONSTRAINT sMall; ALTER TABLE t DROP CONSTRAINT IF EXISTS small;
        INSERT INTO t (id) VALUES (3)""")
    assert_refused(shoal, "DROP CONSTRAINT small", "DELTA_CONSTRAINT_DOES_NOT_EXIST")


def test_not_null_is_set_only_where_no_row_is_null(shoal, table):
    assert_refused(shoal, "ALTER COLUMN note SET NOT NULL", "DELTA_NEW_NOT_NULL_VIOLATION")
    shoal.sql("ALTER TABLE t ALTER COLUMN id SET NOT NULL; ALTER TABLE t ALTER COLUMN id COMMENT 'key'")
    field = DeltaTable(str(table)).schema().fields[0]
    assert (field.nullable, field.metadata) == (False, {"comment": "key"})
    shoal.fails("INSERT INTO t (id) VALUES (NULL)", "NOT NULL")
    shoal.sql("ALTER TABLE t ALTER COLUMN id DROP NOT NULL; INSERT INTO t (id) VALUES (NULL)")


def test_renamed_columns_keep_their_values_and_dropped_ones_never_return(shoal, table):
    assert_refused(shoal, "RENAME COLUMN note TO remark", "delta.columnMapping.mode")
    assert_refused(shoal, "DROP COLUMN note", "delta.columnMapping.mode")
    shoal.sql(f"""{MAPPED}; ALTER TABLE t RENAME COLUMN s.x TO `x 2`; ALTER TABLE t RENAME COLUMN note TO remark;
        ALTER TABLE t DROP COLUMNS IF EXISTS (l, s.y, absent); ALTER TABLE t ADD COLUMNS (note STRING, l INT);
        INSERT INTO t VALUES (3, struct(3), 'r', 'new', 4)""")
    assert rows_of(table) == [
        {"id": 1, "s": {"x 2": 1}, "remark": "n", "note": None, "l": None},
        {"id": 2, "s": None, "remark": None, "note": None, "l": None},
        {"id": 3, "s": {"x 2": 3}, "remark": "r", "note": "new", "l": 4},
    ]
    assert shoal.rows("SELECT * FROM t ORDER BY id") == rows_of(table)
    assert_refused(shoal, "SET TBLPROPERTIES (delta.columnMapping.mode = 'none')", "MAPPING_MODE_CHANGE")
    assert_refused(shoal, "RENAME COLUMN note TO ID", "FIELD_ALREADY_EXISTS")
    assert_refused(shoal, "DROP COLUMN s.`x 2`", "last field")


def test_keys_and_statistics_columns_follow_a_rename_and_constraints_prevent_one(shoal, table):
    detail = shoal.row(f"""{MAPPED}; ALTER TABLE t SET TBLPROPERTIES (delta.dataSkippingStatsColumns = 'note, s.x');
        ALTER TABLE t CLUSTER BY (s.x); ALTER TABLE t ADD CONSTRAINT c CHECK (id > 0);
        ALTER TABLE t RENAME COLUMN s TO `s 2`; ALTER TABLE t DROP COLUMN note; DESCRIBE DETAIL t""")
    assert detail["clusteringColumns"] == ["`s 2`.x"]
    assert detail["properties"]["delta.dataSkippingStatsColumns"] == "`s 2`.x"
    assert_refused(shoal, "DROP COLUMN `s 2`", "DELTA_UNSUPPORTED_DROP_CLUSTERING_COLUMN")
    assert_refused(shoal, "DROP COLUMN id", "DEPENDENT_COLUMN_CHANGE", "id > 0")
    assert_refused(shoal, "RENAME COLUMN id TO key", "DEPENDENT_COLUMN_CHANGE")


def test_partition_column_is_renamed_but_not_dropped(shoal):
    shoal.sql(f"""CREATE TABLE t PARTITIONED BY (p) AS SELECT 1 AS id, 'a' AS p; {MAPPED};
        ALTER TABLE t RENAME COLUMN p TO q; INSERT INTO t PARTITION (q = 'b') VALUES (2)""")
    assert rows_of(shoal.path("t")) == [{"id": 1, "q": "a"}, {"id": 2, "q": "b"}]
    assert_refused(shoal, "DROP COLUMN q", "DELTA_UNSUPPORTED_DROP_PARTITION_COLUMN")
    assert_refused(shoal, "CLUSTER BY (id)", "PARTITIONED_TABLE_NOT_ALLOWED")
