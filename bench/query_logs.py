"""Two query logs, drawn at random: a dashboard of flights, and TPC-H's filters as they fall on its joined tables."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

_JOINED = """
SELECT lineitem.*, o_orderdate, c_mktsegment, p_brand, p_container, p_size, p_type,
    customer_nation.n_name AS c_nation, customer_region.r_name AS c_region,
    supplier_nation.n_name AS s_nation, supplier_region.r_name AS s_region
FROM '{0}/lineitem.parquet' AS lineitem
JOIN '{0}/orders.parquet' ON l_orderkey = o_orderkey
JOIN '{0}/part.parquet' ON l_partkey = p_partkey
JOIN '{0}/customer.parquet' ON o_custkey = c_custkey
JOIN '{0}/nation.parquet' AS customer_nation ON c_nationkey = customer_nation.n_nationkey
JOIN '{0}/region.parquet' AS customer_region ON customer_nation.n_regionkey = customer_region.r_regionkey
JOIN '{0}/supplier.parquet' ON l_suppkey = s_suppkey
JOIN '{0}/nation.parquet' AS supplier_nation ON s_nationkey = supplier_nation.n_nationkey
JOIN '{0}/region.parquet' AS supplier_region ON supplier_nation.n_regionkey = supplier_region.r_regionkey
ORDER BY l_orderkey, l_linenumber
"""


def _literal(value: object) -> str:
    if isinstance(value, datetime):
        return f"TIMESTAMP_NTZ '{value}'"
    if isinstance(value, date):
        return f"DATE '{value}'"
    return f"'{value}'" if isinstance(value, str) else str(value)


@dataclass(frozen=True)
class Term:
    """Both ends are included, and None is an open one."""

    column: str
    low: Any = None
    high: Any = None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{self.column} " + (f"<= {_literal(self.high)}" if self.low is None else f">= {_literal(self.low)}")
        if self.low == self.high:
            return f"{self.column} = {_literal(self.low)}"
        return f"{self.column} BETWEEN {_literal(self.low)} AND {_literal(self.high)}"


Query = list[Term]


def sql(query: Query, table: str) -> str:
    return f"SELECT count(*) FROM {table} WHERE {' AND '.join(map(str, query))}"


def _equal(column: str, value: object) -> Term:
    return Term(column, value, value)


def _picker(rows: pa.Table, rng: random.Random) -> Callable[[str], Term]:
    """Asks for the value of a random row, so that common values are asked for more often."""
    return lambda column: _equal(column, rows[column][rng.randrange(len(rows))].as_py())


def flights(rows: pa.Table, rounds: int, seed: int) -> list[Query]:
    """Weeks that ended 20 days ago on average, single airports and routes, and long delays."""
    rng = random.Random(seed)
    pick, week = _picker(rows, rng), timedelta(days=7)
    first, last = pc.min(rows["date"]).as_py(), pc.max(rows["date"]).as_py()

    def recent() -> Term:
        end = max(last - timedelta(minutes=round(rng.expovariate(1 / 20) * 24 * 60)), first + week)
        return Term("date", end - week, end)

    def one_round() -> list[Query]:
        return [
            [recent()],
            [recent(), pick("origin")],
            [recent(), pick("destination")],
            [pick("origin"), pick("destination")],
            [Term("delay", low=rng.randrange(120, 240))],
            [pick("origin"), Term("delay", low=60)],
        ]

    return [query for _ in range(rounds) for query in one_round()]


def joined_rows(tpch_folder: Path) -> pa.Table:
    """lineitem in its own order, with the columns of other tables that the queries filter on."""
    rows = duckdb.sql(_JOINED.format(tpch_folder))
    assert rows is not None
    return rows.to_arrow_table()


def joined(rows: pa.Table, rounds: int, seed: int) -> list[Query]:
    """The filters of TPC-H's queries 3 to 8, 10, 12, 14, 17, 19 and 20."""
    rng = random.Random(seed)
    pick = _picker(rows, rng)

    def period(column: str, days: int) -> Term:
        start = date(1993, 1, 1) + timedelta(days=rng.randrange(5 * 365 - days))
        return Term(column, start, start + timedelta(days=days - 1))

    def one_round() -> list[Query]:
        day, region = date(1995, 3, rng.randint(1, 31)), pick("c_region")
        discount, quantity = Decimal(rng.randint(2, 9)) / 100, rng.randint(1, 30)
        two_years, cent = (date(1995, 1, 1), date(1996, 12, 31)), Decimal("0.01")
        return [
            [pick("c_mktsegment"), Term("o_orderdate", high=day), Term("l_shipdate", low=day)],
            [period("o_orderdate", 91)],
            [period("o_orderdate", 365), region, _equal("s_region", region.low)],
            [
                period("l_shipdate", 365),
                Term("l_discount", discount - cent, discount + cent),
                Term("l_quantity", high=23),
            ],
            [pick("s_nation"), pick("c_nation"), Term("l_shipdate", *two_years)],
            [pick("c_region"), Term("o_orderdate", *two_years), pick("p_type")],
            [period("o_orderdate", 91), _equal("l_returnflag", "R")],
            [pick("l_shipmode"), period("l_receiptdate", 365)],
            [period("l_shipdate", 30)],
            [pick("p_brand"), pick("p_container")],
            [
                pick("p_brand"),
                Term("l_quantity", quantity, quantity + 10),
                _equal("l_shipmode", "AIR"),
                _equal("l_shipinstruct", "DELIVER IN PERSON"),
            ],
            [pick("s_nation"), period("l_shipdate", 365)],
        ]

    return [query for _ in range(rounds) for query in one_round()]
