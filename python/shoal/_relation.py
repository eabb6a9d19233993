"""The SQL that a chain of DataFrame methods stands for.

A relation is a SELECT * that is still open: a query, a table or a join, then conditions, then an order. A step that
fits there leaves it open, so that the aliases of a join stay in reach. Any other step makes the whole a subquery, which
can have only one alias. Unions and renamings, which programs make in loops, add no level of nesting when repeated.
"""

from collections.abc import Sequence
from typing import NamedTuple

from . import _sql, errors

_JOINS = {
    **dict.fromkeys(("inner", "cross"), "INNER"),
    **dict.fromkeys(("left", "leftouter"), "LEFT"),
    **dict.fromkeys(("right", "rightouter"), "RIGHT"),
    **dict.fromkeys(("outer", "full", "fullouter"), "FULL"),
    **dict.fromkeys(("semi", "leftsemi"), "LEFT SEMI"),
    **dict.fromkeys(("anti", "leftanti"), "LEFT ANTI"),
}


class Relation(NamedTuple):
    source: str  # a query, unless `is_table` or `is_join`
    alias: str | None = None  # for a join, the one that all its columns go by, if there is one
    is_table: bool = False  # or files; their _metadata is in reach
    is_join: bool = False
    is_union: bool = False
    names: tuple[str, ...] = ()  # new ones for the query's columns
    conditions: tuple[str, ...] = ()
    order: str = ""

    @property
    def _is_bare(self) -> bool:
        return not (self.is_table or self.is_join or self.names or self.conditions or self.order)

    def _from(self) -> str:
        if self.is_join:
            return self.source
        if self.names:
            return (
                f"({self.source}) AS {_sql.name(self.alias or '_shoal_rows')}({', '.join(map(_sql.name, self.names))})"
            )
        return (self.source if self.is_table else f"({self.source})") + (
            "" if self.alias is None else f" AS {_sql.name(self.alias)}"
        )

    def _select(self, items: str, qualify: str = "") -> str:
        where = f" WHERE {' AND '.join(self.conditions)}" if self.conditions else ""
        return f"SELECT {items} FROM {self._from()}{where}{qualify}{self.order}"

    def query(self) -> str:
        return self.source if self._is_bare else self._select("*")

    def _closed(self) -> "Relation":
        return Relation(self.query(), self.alias)

    def _without_order(self) -> "Relation":
        return self._closed() if self.order else self

    def where(self, condition: str) -> "Relation":
        return self._replace(conditions=(*self.conditions, _sql.expression(condition)))

    def order_by(self, keys: Sequence[str]) -> "Relation":
        return self._replace(order=f" ORDER BY {', '.join(keys)}")

    def limit(self, count: int) -> "Relation":
        return Relation(f"{self._select('*')} LIMIT {count:d}", self.alias)

    def select(self, items: Sequence[str]) -> "Relation":
        """The items are columns under their own names, so an ORDER BY beside them means what it did."""
        return Relation(self._select(", ".join(items)), self.alias)

    def compute(self, items: Sequence[str]) -> "Relation":
        """The line breaks end any comments."""
        return self._without_order().select([f"{item}\n" for item in items])

    def rename(self, old: Sequence[str], new: Sequence[str]) -> "Relation":
        """The columns are first picked by name, if they can be, since their table may change before it is read."""
        renamed = self
        if not self._replace(names=())._is_bare or not self.names:
            is_distinct = len({name.lower() for name in old}) == len(old)
            renamed = self.select(list(map(_sql.name, old))) if is_distinct else self._closed()
        return renamed._replace(names=tuple(new))

    def distinct(self) -> "Relation":
        return Relation(self._without_order()._select("DISTINCT *"), self.alias)

    def first_of_each(self, keys: Sequence[str]) -> "Relation":
        window = f"PARTITION BY {', '.join(keys)}{self.order or f' ORDER BY {keys[0]}'}"
        return Relation(self._select("*", f" QUALIFY row_number() OVER ({window}) = 1"), self.alias)

    def union(self, other: "Relation") -> "Relation":
        first = self.source if self.is_union and self._is_bare else f"({self.query()})"
        return Relation(f"{first} UNION ALL ({other.query()})", self.alias, is_union=True)

    def _as_side(self) -> str:
        """A subquery would hide the aliases of a join, so its conditions become those of a semi join with one row."""
        if not self.is_join:
            return (self._replace(order="")._closed() if self.conditions else self)._from()
        kept = f" LEFT SEMI JOIN (SELECT 1 AS _shoal_one) ON {' AND '.join(self.conditions)}" if self.conditions else ""
        return f"({self.source}{kept})"

    def join(self, other: "Relation", how: str, on: str | Sequence[str]) -> "Relation":
        """`on` is a condition, or a list of names."""
        kind = _JOINS.get(how.lower().replace("_", ""))
        if kind is None:
            raise errors.InvalidError(f"a join is inner, left, right, full, semi, anti or cross, not {how}")
        tie = f"ON {_sql.expression(on)}" if isinstance(on, str) else f"USING ({', '.join(map(_sql.name, on))})"
        alias = self.alias if kind in ("LEFT SEMI", "LEFT ANTI") else None
        return Relation(f"{self._as_side()} {kind} JOIN {other._as_side()} {tie}", alias, is_join=True)
