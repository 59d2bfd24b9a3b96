"""One call's queries. Each method gives `None` where the rows must be read instead."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from ... import _core
from ..._cached import cached_property
from ..._types import Flags, Floats
from ...errors import BadRows
from ...sources import Batch, Field, Source
from ...sources.field import parts_of
from ...sources.relation import EngineError, Relation
from ...sources.values import is_text
from ..inputs import Input
from ..layout import Layout
from ..program import Program
from ..units import blank
from .lists import TopList, greatest, list_tables, read_heaviest, read_list, segments_of, top_lists
from .query import Declined, Query, centre_name
from .rows import Rows, are_stored, is_translatable, renamed
from .sketch import read_sketch
from .sums import LEAST_VARIANCE_SHARE, Answers, Sums

#: The first rows suggest the centres, and rule most of the others out of the lists.
FIRST_ROWS = 4096
MOST_DISTINCT = 1 << 18
MOST_BAD_ROWS = 1 << 16
#: A query finds a mean to about twelve digits of its distance from the centre.
_MOST_CENTRINGS = 3


class _Glimpse(NamedTuple):
    centres: dict[int, Floats]
    floors: dict[TopList, Floats]


class Pushdown:
    """For a source that `computes`, and a log of one-step rows."""

    def __init__(self, source: Source, cluster: Sequence[Field]) -> None:
        self._source = source
        self._cluster = cluster
        self._distinct: dict[tuple[str, ...], Batch | None] = {}
        self._has_answered = False

    def _batch(self, relation: Relation, names: Mapping[str, str]) -> Batch:
        fetched = relation.fetch(are_numbers=False)
        frame = pl.DataFrame({column: fetched[name] for column, name in names.items()})
        return Batch(frame, (frame.height,), origin=self._source.origin(0))

    def _tells_text_apart(self, fields: Sequence[Field]) -> bool:
        """A column's collation may ignore case, accents or a final space, and so merge what we tell apart."""
        texts = [field for field in parts_of(fields) if field.column and is_text(self._source.glimpse(field))]
        for field in texts:
            relation, names = renamed(self._source, [field])
            text = relation[names[str(field.column)]]
            first, *others = (relation.call("append", text, ending) for ending in ("e", "E", "é", "e "))
            is_merged = reduce(operator.or_, [first == other for other in others])
            probe = relation.filter(~relation.call("is_null", text)).select({"is_merged": is_merged}).head(1)
            try:
                if probe.fetch(are_numbers=False)["is_merged"].any():
                    return False
            except EngineError:
                return False
        return True

    @cached_property
    def _tells_clusters_apart(self) -> bool:
        return self._tells_text_apart(self._cluster)

    def distinct(self, fields: Sequence[Field]) -> Batch | None:
        """The distinct rows of these fields, if they are few."""
        if not fields or not are_stored(fields):
            return None
        columns = tuple(self._source.select(fields))
        if columns not in self._distinct:
            relation, names = renamed(self._source, fields)
            try:
                rows = self._batch(relation.distinct().head(MOST_DISTINCT + 1), names)
                self._distinct[columns] = (
                    rows if 0 < rows.rows <= MOST_DISTINCT and self._tells_text_apart(fields) else None
                )
            except EngineError:
                self._distinct[columns] = None
        return self._distinct[columns]

    def _keys(self, fields: Sequence[Field]) -> Batch:
        if (rows := self.distinct(fields)) is None:
            raise Declined
        return rows

    def sample(self, fields: Sequence[Field], share: float) -> Batch | None:
        if not are_stored(fields):
            return None
        relation, names = renamed(self._source, fields)
        try:
            return self._batch(relation.sample(share) if share < 1 else relation, names)
        except EngineError:
            return None

    def summarize(self, program: Program, segments: Input | None, count: int) -> _core.Moments | None:
        """`segments` gives each row's, and there are `count`."""
        if not is_translatable(program, self._source, self._cluster) or not program.columns:
            return None
        if (segments and self.distinct(segments.fields) is None) or not self._tells_clusters_apart:
            return None

        def query(centres: Mapping[int, Floats]) -> Query:
            by_segment = {centre_name(term): centre for term, centre in centres.items()}
            return Query(Rows(program, self._source, self._keys, self._cluster, segments, by_segment))

        try:
            with np.errstate(all="ignore"):
                moments = self._moments(program, query, count)
        except (Declined, BadRows, EngineError) as error:
            self._refuse_bad_rows(program)
            if isinstance(error, EngineError):
                _warn_of(error)
            return None
        self._has_answered = True
        self._source.require_rows(int(moments.rows.sum()))
        return moments

    def sketch(self, program: Program, segments: Input | None, wanted: Flags) -> _core.Sketch | None:
        """For rows that `summarize` has accepted. Clusters that it declined may be split by spelling."""
        if not (self._has_answered and is_translatable(program, self._source, self._cluster)):
            return None
        try:
            return read_sketch(
                Query(Rows(program, self._source, self._keys, self._cluster, segments, {})), wanted
            )
        except Declined:
            return None
        except EngineError as error:
            _warn_of(error)
            return None

    def _moments(
        self, program: Program, query: Callable[[Mapping[int, Floats]], Query], count: int
    ) -> _core.Moments:
        shape = program.shape
        has_clusters = bool(self._cluster)
        uncentred = query({})
        centres, floors = _glimpse(uncentred, count)
        ends = [each.end for each in floors]
        for _ in range(_MOST_CENTRINGS):
            sums = Sums(program, has_clusters, centres)
            wanted = list(dict.fromkeys([*sums.wanted(), *ends]))
            answers = (query(centres) if centres else uncentred).answer(wanted, count)
            tables = sums.tables(answers)
            for checked in program.checks:
                extremes = tables["extremes"][:, checked.extremes]
                if not checked.allows(extremes["least"].min(), extremes["greatest"].max()):
                    raise Declined
            if not (better := _better_centres(sums, answers)):
                break
            centres = centres | better
        else:
            raise Declined

        lists = {each: read_list(uncentred, each, answers, floor) for each, floor in floors.items()}
        plain_sums = Sums(program, has_clusters, {})
        heaviest = [read_heaviest(uncentred, plain_sums, each, count) for each in shape.heaviest]
        tables["heaviest"] = np.hstack([blank("heaviest", count, 0), *heaviest])
        return _core.Moments(shape, **tables, **list_tables(shape, lists, count))

    def _refuse_bad_rows(self, program: Program) -> None:
        """Fetches only the rows whose columns fail a check, for the usual error."""
        if self._source.numbers_rows:  # Reading them all tells where the first one is.
            return
        relation, names = renamed(self._source, program.fields)
        failures = []
        for checked in program.checks:
            name, operands, _ = program.operations[checked.node]
            if name == "column" and (stored := program.columns[operands[0]].stored):
                value = relation.as_number(relation[names[str(stored[0].column)]])
                is_within = (value >= relation.number(checked.expr.data.low)) & (
                    value <= relation.number(checked.expr.data.high)
                )
                failures.append(relation.call("is_null", value) | ~is_within)
        if not failures:
            return
        try:
            bad = self._batch(relation.filter(reduce(operator.or_, failures)).head(MOST_BAD_ROWS), names)
        except EngineError:
            return
        if bad.rows:
            bad.is_chunk = bad.rows == MOST_BAD_ROWS
            program.summarize(bad, Layout(bad.rows))


def _warn_of(error: EngineError) -> None:
    warnings.warn(f"The rows are read out, since a query failed: {error}", stacklevel=3)


def _glimpse(query: Query, segments: int) -> _Glimpse:
    rows = query.rows
    program = rows.program
    lists = top_lists(program.shape)
    nodes = {term.value for term in program.terms} | {each.node for each in lists}
    if not nodes:
        return _Glimpse({}, {})
    columns = {f"node{node}": rows.node(node) for node in nodes}
    first = rows.relation.select(rows.columns(rows.segment_keys) | columns).head(FIRST_ROWS).fetch()
    if first.is_empty() or any(column.has_nulls() for column in first):
        raise Declined

    centres = {}
    for place, term in enumerate(program.terms):
        values = first[f"node{term.value}"].to_numpy()
        is_offset = values.var() < 10 * LEAST_VARIANCE_SHARE * (values**2).mean()
        if is_offset and program.operations[term.value].name != "ones":
            centres[place] = np.full(segments, values.mean().clip(values.min(), values.max()))
    floors = {}
    for each in lists:
        values = first[f"node{each.node}"].to_numpy()
        ranked = greatest(-values if each.is_negated else values, segments_of(first), segments, each.length)
        floors[each] = ranked[:, -1]
    return _Glimpse(centres, floors)


def _better_centres(sums: Sums, answers: Answers) -> dict[int, Floats]:
    terms = range(sums.program.shape.terms)
    return {term: sums.mean(answers, term) for term in terms if sums.is_off_centre(answers, term).any()}
