"""One query for many aggregates, each of which is asked for once."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, TypeAlias

import polars as pl

from ..._types import Array
from ...sources.relation import Aggregate, Relation, Value
from .rows import SEGMENT, Rows


class Declined(Exception):
    """The engine's answer will not do, so the rows must be read."""


class Atom(NamedTuple):
    """A number for each row."""

    #: `plain`, `negated`, `size`, `up` or `down`, of a node; `centred`, for a node less a term's centre;
    #: or `probe`.
    kind: str
    node: int
    term: int = 0


#: Atoms in order, multiplied. None at all make 1.
Product: TypeAlias = tuple[Atom, ...]
PROBE: Product = (Atom("probe", 0),)


class Wanted(NamedTuple):
    """An aggregate of some products multiplied. If `by_cluster`, each is first summed within its cluster."""

    kind: str
    products: tuple[Product, ...]
    by_cluster: bool = False


def of_rows(kind: str, *products: Product) -> Wanted:
    return Wanted(kind, (tuple(sorted(atom for product in products for atom in product)),))


def centre_name(term: int) -> str:
    return f"centre{term}"


class Query:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self._values: dict[Product, Value] = {}

    def value(self, product: Product) -> Value:
        if product not in self._values:
            self._values[product] = self._atom(product[0]) if len(product) == 1 else self._multiplied(product)
        return self._values[product]

    def _multiplied(self, product: Product) -> Value:
        """From the longest product that is known already, which an engine then computes only once."""
        atoms = Counter(product)
        known = max((part for part in self._values if Counter(part) < atoms), key=len, default=product[:1])
        return self.value(known) * self.value(tuple((atoms - Counter(known)).elements()))

    def _atom(self, atom: Atom) -> Value:
        if atom.kind == "probe":
            return self.rows.probe()
        relation = self.rows.relation
        value = self.rows.node(atom.node)
        match atom.kind:
            case "centred":
                return value - self.rows.of_segment(centre_name(atom.term))
            case "negated":
                return -value
            case "size":
                return relation.call("abs", value)
            case "up":
                return relation.call("maximum", value, relation.number(0))
            case "down":
                return relation.call("maximum", -value, relation.number(0))
        return value

    def _over_rows(self, kind: str, product: Product) -> Aggregate:
        if kind == "rows":
            return Aggregate("rows", None)
        if not product:
            # Where the probe is null the answer is declined anyway.
            return Aggregate("count", self.value(PROBE))
        return Aggregate(kind, self.value(product))

    def clusters(
        self, aggregates: Sequence[tuple[str, Product]]
    ) -> tuple[Relation, dict[tuple[str, Product], Value]]:
        """A row for each cluster in each segment, and these aggregates of its rows as floats."""
        rows = self.rows
        names = {each: f"within{place}" for place, each in enumerate(dict.fromkeys(aggregates))}
        keys = rows.columns([*rows.segment_keys, *rows.unit_keys])
        clusters = rows.relation.aggregate(
            keys, {name: self._over_rows(*each) for each, name in names.items()}
        )
        return clusters, {each: clusters.as_number(clusters[name]) for each, name in names.items()}

    def answer(self, wanted: Sequence[Wanted], segments: int) -> dict[Wanted, Array]:
        """Each aggregate, by segment."""
        rows = self.rows
        names = {each: f"sum{place}" for place, each in enumerate(wanted)}
        if rows.unit_keys:
            relation, aggregates = self._over_clusters(names)
        else:
            relation = rows.relation
            aggregates = {name: self._over_rows(each.kind, each.products[0]) for each, name in names.items()}
        table = relation.aggregate({key: relation[key] for key in rows.segment_keys}, aggregates).fetch()
        if table.height != segments or any(column.has_nulls() for column in table):
            raise Declined
        if rows.unit_keys and table["odd"].sum():
            raise Declined
        table = table.sort(SEGMENT) if rows.segment_keys else table
        return {each: table[name].cast(pl.Float64).to_numpy() for each, name in names.items()}

    def _over_clusters(self, names: dict[Wanted, str]) -> tuple[Relation, dict[str, Aggregate]]:
        def inner(each: Wanted) -> list[tuple[str, Product]]:
            return [("sum" if each.by_cluster else each.kind, product) for product in each.products]

        clusters, within = self.clusters([part for each in names for part in inner(each)])
        aggregates = {}
        for each, name in names.items():
            if not each.products:
                aggregates[name] = Aggregate("rows", None)
                continue
            kind = "sum" if each.kind in ("count", "rows") else each.kind
            aggregates[name] = Aggregate(kind, reduce(operator.mul, [within[part] for part in inner(each)]))
        # A missing id is a bad row, and the engine would split an id that has two spellings.
        oddities = [clusters.call("is_null", clusters[key]) for key in self.rows.unit_keys]
        oddities += [clusters.call("is_not_plain", clusters[key]) for key in self.rows.text_keys]
        aggregates["odd"] = Aggregate(
            "count", clusters.when(reduce(operator.or_, oddities), clusters.number(1))
        )
        return clusters, aggregates
