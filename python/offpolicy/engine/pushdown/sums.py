"""A shape's moments from plain sums of products, which any engine can add up.

A unit has a weight D = Σw and a total E = Σw·(x − c), around a centre c. With the shift δ = ΣE/ΣD, its share
is d = D/ΣD and its influence e = (E − δD)/ΣD. Products of these expand into products of E and D.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product as choices

import numpy as np

from ..._types import Array, Flags, Floats
from ..program import Program
from ..units import blank
from .query import Atom, Declined, Product, Wanted, of_rows

#: A centre is too far off if the variance is less than this share of the mean square around it.
LEAST_VARIANCE_SHARE = 1e-2
ROWS = of_rows("rows")

Answers = Mapping[Wanted, Array]


def plain(node: int) -> Product:
    return (Atom("plain", node),)


class Sums:
    """`centres` holds, for the terms that need one, a number for each segment."""

    def __init__(self, program: Program, has_clusters: bool, centres: Mapping[int, Floats]) -> None:
        self.program = program
        self.centres = centres
        self._has_clusters = has_clusters
        self._sample_weight = self._factors(program.sample_weight)
        self._units = Wanted("rows", (), by_cluster=True) if has_clusters else ROWS

    def _factors(self, node: int | None) -> Product:
        """Products are taken apart, so that w·r is summed once however it was written."""
        if node is None or self.program.operations[node].name == "ones":
            return ()
        name, operands, _ = self.program.operations[node]
        if name == "multiply" and all(self._varies(operand) for operand in operands):
            return tuple(sorted(self._factors(operands[0]) + self._factors(operands[1])))
        return plain(node)

    def _varies(self, node: int) -> bool:
        return self.program.operations[node].name not in ("constant", "segment_constant")

    def weight(self, term: int) -> Product:
        return tuple(sorted(self._factors(self.program.terms[term].weight) + self._sample_weight))

    def total(self, term: int) -> Product:
        node = self.program.terms[term].value
        value = (Atom("centred", node, term),) if term in self.centres else self._factors(node)
        return tuple(sorted(self.weight(term) + value))

    def lever(self, node: int, kind: str) -> Product | None:
        """Its `size`, or its part that is `up` or `down`. `None` if that is surely 0."""
        if self._is_never_negative(node):
            return None if kind == "down" else tuple(sorted(self._factors(node) + self._sample_weight))
        return tuple(sorted((Atom(kind, node), *self._sample_weight)))

    def _is_never_negative(self, node: int) -> bool:
        name, operands, number = self.program.operations[node]
        if name in ("add", "multiply", "divide", "divide_or_zero", "minimum"):
            return all(map(self._is_never_negative, operands))
        is_checked = any(each.node == node and each.expr.data.low >= 0 for each in self.program.checks)
        return is_checked or name in ("ones", "abs", "exp", "at_most") or (name == "constant" and number >= 0)

    def _of_units(self, kind: str, *products: Product) -> Wanted:
        if self._has_clusters:
            return Wanted(kind, tuple(sorted(products)), by_cluster=True)
        return of_rows(kind, *products)

    def _groups(self) -> list[tuple[int, ...]]:
        shape = self.program.shape
        singles = [(term,) * count for term in range(shape.terms) for count in (1, 2)]
        return [*singles, *shape.pairs, *shape.triples]

    def _expansion(self, terms: Sequence[int]) -> Iterator[tuple[str, Wanted]]:
        """The sum for each choice of E or D from each of the terms."""
        for letters in choices("ed", repeat=len(terms)):
            pairs = zip(letters, terms, strict=True)
            factors = [self.total(term) if letter == "e" else self.weight(term) for letter, term in pairs]
            yield "".join(letters), self._of_units("sum", *factors)

    def _peak(self, term: int) -> Wanted | None:
        """`None` where each unit has weight 1."""
        weight = self.weight(term)
        return self._of_units("max", weight) if weight or self._has_clusters else None

    def _lever_sums(self) -> Iterator[tuple[int, str, Wanted]]:
        for place, node in enumerate(self.program.shape.levers):
            for name, power in (("squares", 2), ("cubes", 3)):
                for side in ("up", "down"):
                    if (lever := self.lever(node, side)) is not None:
                        yield place, f"{side}.{name}", of_rows("sum", *[lever] * power)
                if self._has_clusters:
                    yield (
                        place,
                        f"clusters.{name}",
                        self._of_units("sum", *[self.lever(node, "size") or ()] * power),
                    )

    def wanted(self) -> list[Wanted]:
        shape = self.program.shape
        wanted = [ROWS, self._units, of_rows("sum")]
        wanted += [each for terms in self._groups() for _, each in self._expansion(terms)]
        wanted += filter(None, map(self._peak, range(shape.terms)))
        wanted += [each for _, _, each in self._lever_sums()]
        wanted += [of_rows(end, plain(node)) for node in shape.extremes for end in ("min", "max")]
        return wanted

    def tables(self, answers: Answers) -> dict[str, Array]:
        """All those of `Moments` but the lists."""
        shape = self.program.shape
        segments = len(answers[ROWS])
        if not np.array_equal(answers[ROWS], answers[of_rows("sum")]):
            raise Declined
        counts = blank("counts", segments)
        counts["rows"] = answers[ROWS]
        counts["units"] = answers[self._units]
        tables = {"counts": counts, "terms": self._terms(answers)}
        for name, groups in (("pairs", shape.pairs), ("triples", shape.triples)):
            tables[name] = blank(name, segments, len(groups))
            for place, terms in enumerate(groups):
                for letters, sums in self._co_moments(answers, terms).items():
                    tables[name][letters][:, place] = sums
        tables["levers"] = blank("levers", segments, len(shape.levers))
        for place, name, each in self._lever_sums():
            tables["levers"][name][:, place] = answers[each]
        tables["extremes"] = blank("extremes", segments, len(shape.extremes))
        for place, node in enumerate(shape.extremes):
            tables["extremes"]["least"][:, place] = answers[of_rows("min", plain(node))]
            tables["extremes"]["greatest"][:, place] = answers[of_rows("max", plain(node))]
        if not all(np.isfinite(table.view(np.float64)).all() for table in tables.values()):
            raise Declined
        return tables

    def _mass(self, answers: Answers, term: int) -> Floats:
        return answers[self._of_units("sum", self.weight(term))]

    def _per_mass(self, answers: Answers, term: int, sums: Floats | float) -> Floats:
        mass = self._mass(answers, term)
        return np.divide(sums, mass, out=np.zeros_like(mass), where=mass != 0)

    def _shift(self, answers: Answers, term: int) -> Floats:
        return self._per_mass(answers, term, answers[self._of_units("sum", self.total(term))])

    def mean(self, answers: Answers, term: int) -> Floats:
        mean = self.centres.get(term, 0.0) + self._shift(answers, term)
        node = self.program.terms[term].value
        if node in self.program.shape.extremes:
            # The mean of equal values is that value, with no rounding.
            mean = mean.clip(*(answers[of_rows(end, plain(node))] for end in ("min", "max")))
        return np.where(self._mass(answers, term) == 0, 0.0, mean)

    def _co_moments(self, answers: Answers, terms: Sequence[int]) -> dict[str, Floats]:
        """Applies E ← E − δD to one factor after another, and then divides by the weights."""
        sums = {letters: answers[each] for letters, each in self._expansion(terms)}
        for place, term in enumerate(terms):
            shift = self._shift(answers, term)
            for letters in [letters for letters in sums if letters[place] == "e"]:
                sums[letters] = sums[letters] - shift * sums[f"{letters[:place]}d{letters[place + 1 :]}"]
        scale = math.prod(self._per_mass(answers, term, 1.0) for term in terms)
        return {letters: scale * value for letters, value in sums.items()}

    def _terms(self, answers: Answers) -> Array:
        table = blank("terms", len(answers[ROWS]), self.program.shape.terms)
        for term, records in enumerate(table.T):
            mass = records["weighted.total.mantissa"] = self._mass(answers, term)
            if ((mass != 0) & ((mass < 1e-70) | (mass > 1e70))).any():  # Their cubes may not fit in floats.
                raise Declined
            records["weighted.mean"] = self.mean(answers, term)
            for letters, sums in self._co_moments(answers, (term, term)).items():
                records[f"products.{letters}"] = sums
            records["products.ee"] = np.maximum(records["products.ee"], 0)
            peak = self._peak(term)
            records["peak_share"] = self._per_mass(answers, term, 1.0 if peak is None else answers[peak])
        return table

    def is_off_centre(self, answers: Answers, term: int) -> Flags:
        """By segment: whether the shift has cancelled digits that a better centre would keep."""
        total = self.total(term)
        if total == self.weight(term):  # Every value is 1, and the cancellation is exact.
            return np.zeros(len(answers[ROWS]), bool)
        squares = answers[self._of_units("sum", total, total)] * self._per_mass(answers, term, 1.0) ** 2
        is_cancelled = self._co_moments(answers, (term, term))["ee"] < LEAST_VARIANCE_SHARE * squares
        can_move = abs(self._shift(answers, term)) > 4 * np.spacing(abs(self.mean(answers, term)))
        return np.asarray(is_cancelled & can_move)
