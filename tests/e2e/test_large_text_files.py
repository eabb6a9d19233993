"""A large CSV or JSON file is read in pieces, and gives what one reading from the top would."""

import csv
import io
import json

import pyarrow as pa
import pytest

from harness import assert_same_rows

ROW_COUNT = 6500
# Most of a file lies within quotes, in lines that look like rows themselves.
DECOY = 'é,"x"\r\n1,"},{",2\n{"id": 1}\n' * 60


def make_rows():
    rows = [{"id": i, "text": DECOY[i % 50 :], "x": i, "code": i, "late": None} for i in range(ROW_COUNT)]
    rows[ROW_COUNT // 2]["x"] = 0.5
    rows[-1] |= {"code": "word", "late": True}
    return rows


def as_csv(rows, header=True, **dialect):
    out = io.StringIO()
    writer = csv.DictWriter(out, list(rows[0]), **dialect)
    if header:
        writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def as_json(rows, **layout):
    return json.dumps([{key: value for key, value in row.items() if value is not None} for row in rows], **layout)


FORMS = {
    "csv": ("csv", "", lambda rows: ("\ufeff" + as_csv(rows)).encode()),
    "escaped": (
        "csv",
        r"escape = '\\', skipRows = 1, encoding = 'windows-1252'",
        lambda rows: ('a "title\n' + as_csv(rows, delimiter=";", doublequote=False, escapechar="\\")).encode("cp1252"),
    ),
    "headless": ("csv", "header = false", lambda rows: as_csv(rows, header=False).encode()),
    "array": ("json", "", lambda rows: as_json(rows).encode()),
    "indented": ("json", "", lambda rows: as_json(rows, indent=1).replace("\n", "\r\n").encode()),
    "lines": ("json", "", lambda rows: "\n".join(map(json.dumps, rows)).encode()),
}


def write(shoal, form, rows, *more_options):
    kind, options, spell = FORMS[form]
    data = spell(rows)
    assert len(data) > 10 << 20
    (shoal.folder / "in").write_bytes(data)
    options = ", ".join(filter(None, [options, *more_options]))
    return data, f"{kind}.`in` {options and f'WITH ({options})'} AS f(id, text, x, code, late)"


@pytest.mark.parametrize("form", FORMS)
def test_rows_order_and_types_are_those_of_the_file(shoal, form):
    rows = make_rows()
    _, source = write(shoal, form, rows)
    found = shoal.arrow(f"SELECT * FROM {source}", conf={"shoal.threads": 4, "shoal.memory.limit": "64m"})
    expected = pa.Table.from_pylist([row | {"x": float(row["x"]), "code": str(row["code"])} for row in rows])
    assert found["id"].to_pylist() == list(range(ROW_COUNT))
    assert_same_rows(found, expected)


@pytest.mark.parametrize("form", ["csv", "indented"])
def test_bad_rows_are_known_by_their_lines(shoal, form):
    """The first lies late in one piece, and the second early in the next, where another thread meets it sooner."""
    rows = make_rows()
    size = len(FORMS[form][2](rows))
    cut = ROW_COUNT * (8 << 20) // size
    for number, place in enumerate([cut - 30, cut + 30, ROW_COUNT - 2]):
        rows[place]["id"] = f"bad{number}"
    data, _ = write(shoal, form, rows)
    lines = [data.count(b"\n", 0, data.index(b"bad%d" % number)) + (form == "csv") for number in range(3)]

    load = f"INSERT INTO t SELECT * FROM {FORMS[form][0]}.`in`"
    shoal.conf["shoal.threads"] = 4
    shoal.sql("CREATE TABLE t (id INT, text STRING, x DOUBLE, code STRING, late BOOLEAN)")
    shoal.fails(load, f"in, line {lines[0]}: ", "bad0")
    assert "rejected 3 bad rows" in shoal.sql(f"{load} WITH (badRecordsPath = 'bad')").stderr
    assert [row["line"] for row in shoal.rows("SELECT line FROM json.`bad`")] == lines
    assert shoal.value("SELECT count(*) FROM t") == ROW_COUNT - 3


def test_bytes_that_are_a_mark_only_in_utf8_do_not_move_a_cut(shoal):
    """In Latin-1 the first line is one bad row, and in UTF-8 it would be two good ones."""
    lines = [json.dumps({"id": number, "text": "x" * 2000}) for number in range(4000)]
    (shoal.folder / "in").write_text('\ufeff{"id": -1}{"id": -2}\n' + "\n".join(lines))
    found = shoal.arrow("SELECT id FROM json.`in` WITH (encoding = 'ISO-8859-1', mode = 'DROPMALFORMED')")
    assert found["id"].to_pylist() == list(range(4000))
