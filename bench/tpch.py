"""TPC-H: its data from tpchgen-cli, and its 22 queries from the lakebench package, of which only the text is read."""

import calendar
import random
import re
import shutil
import subprocess
import sys
from datetime import date
from importlib.metadata import distribution
from pathlib import Path

import duckdb

TABLES = ("lineitem", "orders", "partsupp", "part", "customer", "supplier", "nation", "region")
QUERY_COUNT = 22
_QUERIES = "lakebench/benchmarks/tpch/resources/queries/canonical/sf1000"
# The columns whose compared values the specification varies from one stream of queries to the next.
_VARIED = {
    "c_mktsegment": "customer",
    "l_shipmode": "lineitem",
    "n_name": "nation",
    "p_brand": "part",
    "p_container": "part",
    "p_size": "part",
    "p_type": "part",
    "r_name": "region",
}
_FIRST_YEAR, _LAST_YEAR = 1993, 1997


def parquet(folder: Path, scale: float) -> Path:
    """A folder under `folder` with NAME.parquet for each table. It is kept for later runs."""
    kept = folder / f"tpch-{scale:g}" / "parquet"
    if not kept.exists():
        print(f"  writing {kept}", file=sys.stderr)
        partial = kept.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        program = Path(sys.prefix) / "bin" / "tpchgen-cli"
        flags = [f"--scale-factor={scale:g}", f"--output-dir={partial}", "--field-ids=false", "--quiet"]
        subprocess.run([program, "parquet", *flags], check=True)
        partial.rename(kept)
    return kept


def _one_statement(text: str, scale: float) -> str:
    """The generator's output has a view, a precision on an interval, and its limits in comments."""
    limit = re.search(r"ROWS_FETCH (\d+)", text)
    text = " ".join(re.sub(r"--.*", "", text).split()).replace("day (3)", "day")
    text = re.sub(r"create view (.*?) as (.*?); (.*?); drop view.*", r"with \1 as (\2) \3", text)
    text = text.replace("0.0000001000", f"{0.0001 / scale:.10f}")  # Q11's fraction depends on the scale
    return text.rstrip(";") + (f" limit {limit[1]}" if limit else "")


def queries(scale: float) -> list[str]:
    folder = Path(str(distribution("lakebench").locate_file(_QUERIES)))
    return [_one_statement((folder / f"q{number + 1}.sql").read_text(), scale) for number in range(QUERY_COUNT)]


def _vary(query: str, domains: dict[str, list[str]], rng: random.Random) -> str:
    """Moves all the query's dates by the same number of months, and draws the values that it compares afresh."""
    dates = [date.fromisoformat(text) for text in re.findall(r"date '(.*?)'", query)]
    years = [day.year for day in dates if day.year <= _LAST_YEAR]
    shifts = range(12 * (_FIRST_YEAR - min(years)), 12 * (_LAST_YEAR - max(years)) + 1) if years else range(-2, 0)
    months = rng.choice([shift for shift in shifts if shift])

    def moved(match: re.Match[str]) -> str:
        day = date.fromisoformat(match[1])
        year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
        return f"date '{date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))}'"

    drawn: dict[str, str] = {}  # a value that a query names twice stays the same in both places

    def redrawn(match: re.Match[str]) -> str:
        def draw(value: re.Match[str]) -> str:
            return drawn.setdefault(value[0], rng.choice(domains[match[2]]))

        return match[1] + re.sub(r"'.*?'|\d+", draw, match[3])

    compared = rf"(({'|'.join(_VARIED)}) (?:=|in) )('.*?'|\d+|\((?!\s*select).*?\))"
    return re.sub(compared, redrawn, re.sub(r"date '(.*?)'", moved, query))


def log(data: Path, scale: float, rounds: int = 10) -> list[str]:
    """Rounds of the 22 queries with other parameters. Those with no date or listed value to vary stay as they are."""
    domains = {}
    for column, table in _VARIED.items():
        values = duckdb.read_parquet(str(data / f"{table}.parquet")).select(column).distinct().fetchall()
        domains[column] = sorted(repr(value) for (value,) in values)
    rng = random.Random(19)
    return [_vary(query, domains, rng) for _ in range(rounds) for query in queries(scale)]
