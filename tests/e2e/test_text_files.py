"""CSV and JSON, as people save them."""

import datetime as dt
import gzip
import json
from decimal import Decimal

import pyarrow as pa
import pytest

from harness import assert_same_rows, assert_table_holds, latest_version

CLEAN = 'id,name,price,day\n1,"Zoë, ""Z""",1.50,2024-01-31\n2,,20,2024-02-01\n'
ROWS = pa.table(
    {
        "id": [1, 2],
        "name": ['Zoë, "Z"', None],
        "price": [Decimal("1.50"), Decimal("20.00")],
        "day": [dt.date(2024, 1, 31), dt.date(2024, 2, 1)],
    }
)
LINES = """{"id": 1, "name": "Zo\\u00eb, \\"Z\\"", "price": 1.5, "day": "2024-01-31"}
{"DAY": "2024-02-01", "price": "20", "id": 2.0}"""
OBJECTS = [json.loads(line) for line in LINES.splitlines()]


@pytest.fixture
def load(shoal, tmp_path):
    shoal.sql("CREATE TABLE t (id INT, name STRING, price DECIMAL(9, 2), day DATE)")

    def load(content, options="", kind="csv", code=0):
        (tmp_path / "in").write_bytes(content if isinstance(content, bytes) else content.encode())
        return shoal.sql(f"INSERT INTO t SELECT * FROM {kind}.`in` {options and f'WITH ({options})'}", code=code).stderr

    return load


@pytest.mark.parametrize(
    ("content", "options", "kind"),
    [
        ("\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,\r\n\r\n", "", "csv"),
        (CLEAN.replace("\n", "\r").strip(), "", "csv"),
        (gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()), "", "csv"),
        (CLEAN.encode("utf-16"), "encoding = 'UTF-16'", "csv"),
        (CLEAN.encode("cp1252"), "encoding = 'windows-1252'", "csv"),
        ("Prices,,,\n\n" + CLEAN, "skipRows = 1", "csv"),
        (CLEAN.partition("\n")[2], "header = false", "csv"),
        ('DAY \tPrice\tName\tID\t\n2024/1/31\t1.5\t"Zoë, ""Z"""\t1\t\n2024-02-01 00:00:00\t2E1\t\t2.0\t\n', "", "csv"),
        ('id, name, price, day\n1, "Zoë, ""Z""", 1.5, 2024-01-31\n2, NA, 20, 2024-02-01', "nullValue = 'NA'", "csv"),
        (
            'sep=;\nid;name;price;day\n1;"Zoë, ""Z""";1,5;31.01.2024\n2;;20;1.2.2024\n',
            "decimalComma = true, dateFormat = 'dd.MM.yyyy'",
            "csv",
        ),
        (LINES, "", "json"),
        (gzip.compress(("\ufeff" + LINES.replace("\n", "\r\n\r\n")).encode()), "", "json"),
        (json.dumps(OBJECTS), "", "json"),
        (json.dumps(OBJECTS, indent=2).replace("\n", "\r\n"), "multiLine = true", "json"),
        (json.dumps(OBJECTS, indent=0, ensure_ascii=False).encode("utf-16"), "encoding = 'UTF-16'", "json"),
        ("\n".join(json.dumps(row, indent="\t") for row in OBJECTS), "", "json"),
        ("".join(map(json.dumps, OBJECTS)), "", "json"),
        ("[]\n" + "".join(f"\ufeff[{json.dumps(row)}]" for row in OBJECTS), "", "json"),
        ("Prices\n" + LINES.replace("2.0", '2, "name": "n/a"'), "skipRows = 1, nullValue = 'n/a'", "json"),
        (CLEAN.replace('""Z""', r"\"Z\""), r"escape = '\\'", "csv"),
        (CLEAN, r"escape = '\\'", "csv"),
        (CLEAN, "quote = '\"', escape = '\"'", "csv"),
        (CLEAN.replace('"Zoë, ""Z"""', """'Zoë, "Z"'"""), 'quote = "\'"', "csv"),
        ('id|name|price|day\n1|Zoë, "Z"|1.5|2024-01-31\n2||20|2024-02-01', "quote = ''", "csv"),
        ('|id|,|name|,|price|,|day|\n1,|Zoë, "Z"|,1.5,2024-01-31\n2,,20,2024-02-01', "quote = '|'", "csv"),
    ],
    ids=range(25),
)
def test_each_way_of_saving_gives_the_same_rows(shoal, load, content, options, kind):
    load(content, options, kind)
    assert_table_holds(shoal.path("t"), ROWS)


@pytest.mark.parametrize(
    ("content", "kind", "said"),
    [
        (CLEAN.replace("2024-02-01", "01/02/2024"), "csv", ["line 3: column day", "dateFormat"]),
        (CLEAN.replace("2024-02-01", "2024-02-01 10:00"), "csv", ["line 3: column day"]),
        (CLEAN.replace("2024-02-01", "45323"), "csv", ["line 3: column day"]),
        (CLEAN.replace("1.50", "1.505"), "csv", ["line 2: column price", "rounding"]),
        (CLEAN.replace("1.50", '"1,50"'), "csv", ["line 2: column price", "decimalComma"]),
        ("id;name;price;day\n1;a;1.500;2024-01-01", "csv", ["line 2: column price", "may group thousands"]),
        (CLEAN + "3,a\n", "csv", ["line 4", "2 cells"]),
        (CLEAN + '3,"a,1,2024-01-01\n\n', "csv", ["opens on line 4"]),
        (CLEAN + '3,5" pipe,1,2024-01-01\n', "csv", ["line 4", "cell 2 has a stray quote"]),
        (CLEAN + CLEAN, "csv", ["line 4", "header comes again"]),
        ("Prices\n" + CLEAN, "csv", ["line 2", "skipRows"]),
        ("Prices,,,\n" + CLEAN, "csv", ["line 2", "skipRows"]),
        (CLEAN.partition("\n")[2], "csv", ["line 1", "header = true or false"]),
        ("id,ID\n1,2", "csv", ["line 1", "two columns"]),
        (CLEAN.encode("cp1252"), "csv", ["line 2", "encoding"]),
        (CLEAN.encode("utf-16-le"), "csv", ["line 1", "encoding"]),
        (gzip.compress(CLEAN.encode())[:-5], "csv", ["cut short"]),
        (f"[{LINES}]", "json", ["line 2", "lacks a comma"]),
        (LINES.replace("2.0", '2, "id": 3'), "json", ["line 2", "twice"]),
        (LINES.replace("2.0", "2.5"), "json", ["line 2: id"]),
        (LINES + '\n{"name": word}', "json", ["line 3"]),
        (json.dumps(OBJECTS, indent=1)[:-1], "json", ["line 13", "cut short"]),
        (json.dumps(OBJECTS, indent=1)[:-5], "json", ["line 8", "doesn't close"]),
        (json.dumps(OBJECTS, indent=1).replace("2.0", "2.5"), "json", ["line 8: id"]),
        (json.dumps(OBJECTS)[:-1] + ",\n]", "json", ["line 2", "comma too many"]),
        (LINES.replace("\n", ",\n"), "json", ["line 1", "need [ and ]"]),
        ("[\n[1, 2]]", "json", ["line 2", "not an object"]),
        ("{'id': 1}", "json", ["line 1", "double quotes"]),
        (CLEAN.replace("1.50", "\u22121.50"), "csv", ["line 2", "not ASCII"]),
        (CLEAN + '3,"a,1,2024-01-01\n4,"b",1,2024-01-01\n', "csv", ["opens on line 4", "multiLine"]),
    ],
    ids=range(30),
)
def test_what_could_be_misread_is_refused_with_its_place(shoal, load, content, kind, said):
    error = load(content, kind=kind, code=1)
    assert all(part in error for part in [f"{shoal.folder}/in, line", *said]), error
    assert latest_version(shoal.path("t")) == 0


def test_inferred_types_keep_all_that_the_files_say(shoal, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "a.csv").write_text(
        'n,x,zip,big,at,ok,text\n1,1,007,9007199254740993,2024-01-01,TRUE," a\r\nb"\n', newline=""
    )
    (tmp_path / "in" / "b.csv").write_text('X;N;zip;big;at;text;more\n2.5;;8;0.5;2024-01-01T10:00:00+01:00;"";1\n')
    times = [dt.datetime(2024, 1, 1, hour, tzinfo=dt.timezone.utc) for hour in (0, 9)]
    expected = {"n": [1, None], "x": [1.0, 2.5], "zip": ["007", "8"], "big": ["9007199254740993", "0.5"], "at": times}
    shoal.sql("CREATE TABLE t AS SELECT * FROM csv.`in`")
    assert_table_holds(
        shoal.path("t"), pa.table(expected | {"ok": [True, None], "text": [" a\r\nb", ""], "more": [None, 1]})
    )


def test_nested_json_is_inferred_or_takes_the_tables_types(shoal, tmp_path):
    (tmp_path / "in").write_text(
        '{"s": {"a": [1, null]}, "m": {"k": 1}, "any": [1]}\n{"s": {"b": "1"}, "any": "x", "m": {}}\n'
    )
    assert shoal.sql("SELECT s, any FROM json.`in`").rows == [
        {"s": {"a": [1, None], "b": None}, "any": "[1]"},
        {"s": {"a": None, "b": "1"}, "any": "x"},
    ]
    merge = "MERGE INTO t USING json.`in` ON false WHEN NOT MATCHED THEN INSERT *; SELECT s.b, m FROM t"
    rows = shoal.sql(f"CREATE TABLE t (s STRUCT<b: INT, a: ARRAY<INT>>, m MAP<STRING, INT>); {merge}").rows
    assert rows[1:] == [{"b": None, "m": {"k": 1}}, {"b": 1, "m": {}}]
    assert (
        "no field of the table's struct"
        in shoal.sql(f"CREATE OR REPLACE TABLE t (s STRUCT<b: INT>); {merge}", code=1).stderr
    )


@pytest.mark.parametrize("kind", ["csv", "json"])
def test_a_large_result_comes_back(shoal, tmp_path, kind):
    query = """SELECT id, repeat('é,"\\n', int(id % 9 + 1)) AS s, id / 7 AS x FROM range(150000)"""
    shoal.run("sql", query, "-o", f"out.{kind}")
    (tmp_path / "out.gz").write_bytes(gzip.compress((tmp_path / f"out.{kind}").read_bytes(), 1))
    assert_same_rows(shoal.arrow(f"SELECT * FROM {kind}.`out.gz`"), shoal.arrow(query))


def read_time(shoal, cell, pattern, code=0):
    (shoal.folder / "in.csv").write_text(f"id;at\n1;{cell}\n")
    source = f'csv.`in.csv` WITH (timestampFormat = "{pattern}")'
    shoal.sql("CREATE TABLE times (id INT, at TIMESTAMP)")
    return shoal.sql(f"INSERT INTO times SELECT * FROM {source}; SELECT string(at) AS at FROM times", code=code)


@pytest.mark.parametrize(
    ("cell", "pattern", "time"),
    [
        ("31.01.2025 14", "dd.MM.yyyy HH", "2025-01-31 14:00:00"),
        ("20250131 1:30", "yyyyMMdd H:mm", "2025-01-31 01:30:00"),
        ("1/31/25 2 PM", "M/d/yy h a", "2025-01-31 14:00:00"),
        ("31 January 2025 at 12:05 AM", "d MMMM yyyy 'at' hh:mm a", "2025-01-31 00:05:00"),
        ("2025-01-02T14h05", "yyyy-dd-MM'T'HH'h'mm", "2025-02-01 14:05:00"),
        ("31.01.2025 14:05:06.12", "dd.MM.yyyy HH:mm:ss.SSS", "2025-01-31 14:05:06.12"),
        ("20250131140506123", "yyyyMMddHHmmssSSS", "2025-01-31 14:05:06.123"),
        ("1/31/2025 2:05:06.000001000 PM", "M/d/yyyy h:mm:ss.SSSSSSSSS a", "2025-01-31 14:05:06.000001"),
        ("31/Jan/2025:14:05:06 -0730", "dd/MMM/yyyy:HH:mm:ss Z", "2025-01-31 21:35:06"),
        ("31.01.2025 00:05:06,5+05:30", "dd.MM.yyyy HH:mm:ss,SXXX", "2025-01-30 18:35:06.5"),
        ("31.01.2025 14 +02", "dd.MM.yyyy HH X", "2025-01-31 12:00:00"),
        ("31.01.2025 14:05Z", "dd.MM.yyyy HH:mmXXX", "2025-01-31 14:05:00"),
        ("Jul 31 14:05:06 Europe/Paris 2025", "MMM dd HH:mm:ss VV yyyy", "2025-07-31 12:05:06"),
        ("31.01.2025 14:05 PST", "dd.MM.yyyy HH:mm z", "2025-01-31 22:05:00"),
        ("31.01.2025 14:05:06", "dd.MM.yyyy HH:mm:ss[.SSS][XXX]", "2025-01-31 14:05:06"),
        ("31.01.2025 14:05:06.5-01:00", "dd.MM.yyyy HH:mm:ss[.SSS][XXX]", "2025-01-31 15:05:06.5"),
    ],
)
def test_every_letter_of_a_format_takes_effect(shoal, cell, pattern, time):
    assert read_time(shoal, cell, pattern).rows[-1] == {"at": time}


@pytest.mark.parametrize(
    ("cell", "pattern", "said"),
    [
        ("31.01.2025 02 PM", "dd.MM.yyyy HH a", "a needs hh"),
        ("31.01.2025 02", "dd.MM.yyyy hh", "hh needs a"),
        ("31.01.2025 30", "dd.MM.yyyy ss", "need minutes"),
        ("31.01.2025 14:05", "dd.MM.yyyy HH:MM", "minutes are mm"),
        ("311.01.2025", "ddd.MM.yyyy", "it has ddd"),
        ("31.01.2025 14 Q1", "dd.MM.yyyy HH QQ", "it has QQ"),
        ("31.01.2025 +02", "dd.MM.yyyy X", "needs an hour"),
        ("31.01.2025 14:05.5", "dd.MM.yyyy HH:mm.S", "needs seconds"),
        ("31.01.2025 14:05:06.1234", "dd.MM.yyyy HH:mm:ss.SSS", "is no timestamp"),
        ("31.01.2025 14:05:06.1234567", "dd.MM.yyyy HH:mm:ss.SSSSSSSSS", "is no timestamp"),
        ("31.01.2025 14:05", "dd.MM.yyyy HH:mmXXX", "is no timestamp"),
        ("31.01.2025 14:05 Mars/Olympus", "dd.MM.yyyy HH:mm VV", "is no timestamp"),
        ("1122025", "ddMMyyyy", "'1122025' is no timestamp"),
        ("20250131 130", "yyyyMMdd Hmm", "is no timestamp"),
        ("2025-01-02", "yyyy-dd-MM HH:mm", "'2025-01-02' is no timestamp"),
    ],
)
def test_a_letter_that_could_not_take_effect_is_refused(shoal, cell, pattern, said):
    assert said in read_time(shoal, cell, pattern, code=1).stderr


def test_each_type_of_column_is_read_by_its_own_format(shoal):
    (shoal.folder / "in.csv").write_text("day,at\n01/02/2025,01/02/2025\n")
    shoal.sql("""CREATE TABLE times (day DATE, at TIMESTAMP);
        INSERT INTO times SELECT * FROM csv.`in.csv`
        WITH (dateFormat = 'dd/MM/yyyy', timestampFormat = 'MM/dd/yyyy')""")
    assert shoal.row("SELECT month(day) AS day, month(at) AS at FROM times") == {"day": 2, "at": 1}


def test_an_escape_applies_only_within_quotes_and_to_a_quote_or_itself(shoal):
    (shoal.folder / "in").write_text('a,b\nC:\\,"x\\\\"\n"\\",\n\\"",\\\\\n"\\n",""\n')
    assert shoal.rows(r"SELECT * FROM csv.`in` WITH (escape = '\\')") == [
        {"a": "C:\\", "b": "x\\"},
        {"a": '",\n"', "b": "\\\\"},
        {"a": "\\n", "b": ""},
    ]


@pytest.mark.parametrize("options", ["quote = 'ab'", "quote = ','", "sep = '\"'", "sep = ';', escape = ';'"])
def test_marks_that_cannot_work_are_refused(load, options):
    assert "the option " in load(CLEAN, options, code=1)


def test_json_that_is_kept_as_text_loses_its_indentation(shoal):
    (shoal.folder / "in").write_text(json.dumps([{"v": {"a b": ['" \\', 1]}}, {"v": 1}], indent=2))
    assert shoal.rows("SELECT v FROM json.`in`") == [{"v": r'{"a b":["\" \\",1]}'}, {"v": "1"}]


def write_folders(root, text):
    for number, folder in enumerate(["day=2025-01-01/shop=007", "day=2025-01-02/shop=__HIVE_DEFAULT_PARTITION__"]):
        (root / folder).mkdir(parents=True)
        (root / folder / "part").write_text(text % number)


@pytest.mark.parametrize(
    ("kind", "text", "options"),
    [
        ("csv", "n\n%d\n", ""),
        ("csv", "%d\n", "WITH (header = false)"),
        ("csv", "Day,n\nunused,%d\n", ""),
        ("json", '[{"n": %d, "day": {}}]', ""),
    ],
)
def test_folders_give_columns_of_the_tables_types(shoal, kind, text, options):
    write_folders(shoal.folder / "in", text)
    shoal.sql(f"CREATE TABLE t (shop STRING, n BIGINT, day DATE); INSERT INTO t SELECT * FROM {kind}.`in` {options}")
    days = [dt.date(2025, 1, 1), dt.date(2025, 1, 2)]
    assert_table_holds(shoal.path("t"), pa.table({"shop": ["007", None], "n": [0, 1], "day": days}))


def test_the_types_of_folders_are_inferred_as_for_parquet(shoal):
    write_folders(shoal.folder / "in", "n\n%d\n")
    columns = [(row["col_name"], row["data_type"]) for row in shoal.rows("DESCRIBE SELECT * FROM csv.`in`")]
    assert columns == [("n", "bigint"), ("day", "date"), ("shop", "int")]
    (shoal.folder / "in" / "loose").write_text("n\n2\n")
    shoal.fails("SELECT * FROM csv.`in`", "CONFLICTING_PARTITION_COLUMN_NAMES")


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ('a,b\nNA,NA\n,\n"",""\n \n', "nullValue = 'NA'", [[None, None], ["", ""]]),
        ('\n""\nNA\nx\n', "nullValue = 'NA', header = false", [[""], [None], ["x"]]),
        ("a,NA\nx,y\n", "nullValue = 'NA'", [["x", "y"]]),
    ],
)
def test_a_row_of_nulls_or_empty_strings_is_a_row(shoal, content, options, rows):
    (shoal.folder / "in").write_text(content)
    assert [list(row.values()) for row in shoal.rows(f"SELECT * FROM csv.`in` WITH ({options})")] == rows


@pytest.mark.parametrize(("encoding", "word"), [("windows-1258", "abc"), ("windows-1255", "שלום")])
def test_a_last_letter_that_an_accent_could_follow_is_kept(shoal, encoding, word):
    (shoal.folder / "in").write_bytes(f"a\n{word}".encode(encoding))
    assert shoal.value(f"SELECT a FROM csv.`in` WITH (encoding = '{encoding}')") == word


@pytest.mark.parametrize("beyond", [b"\xf4\x90\x80\x80", b"\xf7\xbf\xbf\xbf", b"\xf8\x88\x80\x80\x80"])
def test_a_number_past_the_end_of_unicode_is_refused(shoal, beyond):
    (shoal.folder / "in").write_bytes("a\n\U0010ffff\n".encode() + beyond + b"\n")
    shoal.fails("SELECT * FROM csv.`in`", "line 3", "not UTF-8")


def test_a_byte_order_mark_within_a_cell_is_kept(shoal):
    (shoal.folder / "in").write_text('\ufeffa\n\ufeff"x\n\ufeffy"\n')
    assert shoal.value("SELECT a FROM csv.`in`") == "x\n\ufeffy"


def test_the_word_for_null_has_no_say_in_the_type_of_a_json_field(shoal):
    (shoal.folder / "in").write_text('{"n": 1, "s": "NA"} {"n": "NA", "s": {"a": 2}}')
    rows = shoal.rows("SELECT * FROM json.`in` WITH (nullValue = 'NA')")
    assert rows == [{"n": 1, "s": None}, {"n": None, "s": {"a": 2}}]


def test_a_key_is_not_cut_off_at_a_nul(shoal):
    (shoal.folder / "in").write_text(r'{"id\u0000old": 1}')
    shoal.fails("SELECT * FROM json.`in`", "after a NUL")
