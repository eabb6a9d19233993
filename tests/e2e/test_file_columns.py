"""_metadata and input_file_name() say which file a row comes from."""

import os
from urllib.parse import unquote

import pyarrow.parquet as pq
import pytest

from harness import file_path, live_files


@pytest.mark.parametrize("kind", ["csv", "json", "parquet"])
def test_each_row_of_a_folder_knows_its_file(shoal, kind):
    (folder := shoal.folder / "a b" / "p=1").mkdir(parents=True)
    files = [folder / f"{number}.{kind}" for number in range(3)]
    for number, file in enumerate(files):
        shoal.sql(f"SELECT {number * 100} AS n", "-o", file)
        os.utime(file, (0, 86400 * number))
    rows = shoal.rows(f"SELECT *, _metadata.*, input_file_name() AS input FROM {kind}.`a b` WHERE n > 0")
    assert rows == [
        {
            "n": number * 100,
            "p": 1,
            "file_path": f"file:{files[number]}".replace(" ", "%20"),
            "file_name": files[number].name,
            "file_size": files[number].stat().st_size,
            "file_modification_time": f"1970-01-0{number + 1}T00:00:00.000000Z",
            "input": f"file://{files[number]}".replace(" ", "%20"),
        }
        for number in (1, 2)
    ]


def test_a_tables_rows_know_their_files_when_others_are_skipped(shoal):
    shoal.sql("""CREATE TABLE t PARTITIONED BY (p) TBLPROPERTIES (delta.enableDeletionVectors = true)
        AS SELECT id, concat('a %', id % 4) AS p FROM range(20); DELETE FROM t WHERE id = 7""")
    files = {str(file_path(shoal.path("t"), add)): add for add in live_files(shoal.path("t"))}
    rows = shoal.rows("SELECT id, t._metadata FROM t WHERE p > 'a %1' AND _metadata.file_size > 0")
    assert len(rows) == 9
    for row in rows:
        path = unquote(row["_metadata"]["file_path"]).removeprefix("file:")
        assert row["id"] in pq.ParquetFile(path).read()["id"].to_pylist()
        assert row["_metadata"]["file_size"] == files[path]["size"]
    counts = shoal.rows("SELECT input_file_name(), count(*) AS n FROM t GROUP BY input_file_name() ORDER BY n")
    assert [row["n"] for row in counts] == [4, 5, 5, 5]
    assert shoal.value("SELECT count(*) FROM t WHERE _metadata.file_path LIKE '%1/part-%' OR id = 0") == 6


def test_a_star_within_a_call_leaves_them_out(shoal):
    (shoal.folder / "a").write_text("k,x\n1,2\n")
    row = shoal.row("SELECT struct(*) AS whole, struct(a.*) AS named, _metadata.file_name FROM csv.`a` a")
    assert row == {"whole": {"k": 1, "x": 2}, "named": {"k": 1, "x": 2}, "file_name": "a"}


def test_they_are_hidden_from_stars_and_from_joins(shoal):
    (shoal.folder / "a").write_text("k,x\n1,2\n")
    (shoal.folder / "b").write_text("k,y\n1,3\n")
    both = "csv.`a` a NATURAL JOIN csv.`b` b"
    row = shoal.row(f"SELECT *, a._metadata.file_name AS l, b._metadata.file_name AS r FROM {both}")
    assert row == {"k": 1, "x": 2, "y": 3, "l": "a", "r": "b"}
    assert shoal.row(f"SELECT b.* FROM {both} ORDER BY b._metadata.file_size") == {"k": 1, "y": 3}
    shoal.fails(f"SELECT input_file_name() FROM {both}", "several tables")
    shoal.fails("SELECT input_file_name() FROM range(1)", "names a table or files")


def test_a_real_column_wins(shoal):
    (shoal.folder / "a").write_text('{"_Metadata": {"file_name": "mine"}}')
    row = shoal.row("SELECT *, _metadata.file_name AS name, input_file_name() AS input FROM json.`a`")
    assert row == {"_Metadata": {"file_name": "mine"}, "name": "mine", "input": f"file://{shoal.folder}/a"}


@pytest.mark.parametrize(
    "rest",
    [
        "QUALIFY row_number() OVER (PARTITION BY k ORDER BY _metadata.file_name DESC) = 1",
        "WINDOW w AS (PARTITION BY k ORDER BY input_file_name() DESC) QUALIFY rank() OVER w = 1",
        "f WHERE EXISTS (SELECT 1 FROM VALUES ('b') AS n(name) WHERE name = f._metadata.file_name)",
    ],
)
def test_every_clause_can_use_them(shoal, rest):
    (shoal.folder / "a").write_text("k,x\n1,old\n")
    (shoal.folder / "b").write_text("k,x\n1,new\n")
    assert shoal.rows(f"SELECT * FROM csv.`[ab]` {rest}") == [{"k": 1, "x": "new"}]
