"""A table as a numeric matrix, for estimators that take no names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._types import Array, Floats
from . import parts
from .table import Categories, Numbers, Table, require_room
from .terms import Terms, dense, joined, sparse

#: A dense matrix has indicators for up to this many categories a column, and twice as many a side.
MOST_INDICATORS = 128
#: A sparse one has them for any column with this many rows for each category.
_ROWS_PER_INDICATOR = 10
#: A linear model gets a sparse matrix, if it can take one, in place of a wider dense one.
_WIDEST_DENSE = 256
#: Least squares on few rows is quicker and more exact on a dense one, up to this shape.
_SMALL_ROWS = 4096
_SMALL_WIDTH = 1024
#: Interactions that would hold more numbers than this are left out.
MOST_INTERACTION_CELLS = 2**26
_INNER_FOLDS = 5


class MatrixEncoder:
    """Numbers as they are, and categories as indicators or by their mean target.

    A linear model also gets the products of the context's columns with the action's. Without them, it would
    rank the actions alike in every context. Features are known by their place in `Table.features`.
    """

    description = "the matrix of context and action"

    def __init__(self, estimator: Any, table: Table, interactions: bool) -> None:
        from sklearn.linear_model import LogisticRegression
        from sklearn.utils import get_tags

        self._is_linear = parts.is_linear(estimator)
        can_be_sparse = (
            self._is_linear and not hasattr(estimator, "steps") and get_tags(estimator).input_tags.sparse
        )
        self._indicated = _sparse_indicators(table) if can_be_sparse else _dense_indicators(table)
        self._crossed = _crossed(table, self._indicated) if interactions and self._is_linear else None
        is_small = len(table) <= _SMALL_ROWS and not hasattr(estimator, "predict_proba")
        self._widest_dense = (_SMALL_WIDTH if is_small else _WIDEST_DENSE) if can_be_sparse else np.inf
        self._is_sparse = False
        # Centring moves only a linear model's intercept, and spares an iterative solver most of its steps.
        self._may_centre = getattr(estimator, "fit_intercept", False) and (
            getattr(estimator, "solver", None) != "liblinear"
        )
        self._centres_dense = self._may_centre and type(estimator) is LogisticRegression
        #: For each feature that is encoded by its target, a line for each code, and last for −1.
        self._encodings: dict[int, Floats] = {}
        #: For each feature that is no set of indicators.
        self._means: dict[int, Floats] = {}
        self._centre: Floats | None = None
        #: The numbers that the matrix holds for each row.
        self.width = 0

    def fit_transform(self, table: Table, target: Array, is_nominal: bool, seed: int) -> Any:
        """A target that `is_nominal` numbers classes, whose mean says nothing."""
        outputs = len(np.unique(target)) if is_nominal else 1
        held_out: dict[int, Floats] = {}
        for place, feature in enumerate(table.features):
            if isinstance(feature, Categories) and place not in self._indicated:
                require_room(len(table), (len(held_out) + 1) * outputs)
                held_out[place], self._encodings[place] = _target_encoding(feature, target, is_nominal, seed)
        blocks = self._blocks(table, held_out)
        if self._is_linear:
            self._means = {
                place: _finite_mean(block.values)
                for place, block in enumerate(blocks)
                if block.places is None
            }
        self._choose_form(blocks, len(table))
        require_room(len(table), self.width)
        matrix = self._assemble(blocks, len(table))
        if self._centres_dense and not self._is_sparse:
            self._centre = matrix.mean(0)
            matrix -= self._centre
        return matrix

    def transform(self, table: Table) -> Any:
        matrix = self._assemble(self._blocks(table, {}), len(table))
        if self._centre is not None:
            matrix -= self._centre
        return matrix

    def _blocks(self, table: Table, held_out: dict[int, Floats]) -> list[Terms]:
        """One for each feature."""
        blocks = []
        for place, feature in enumerate(table.features):
            if isinstance(feature, Numbers):
                blocks.append(Terms.of_numbers(feature.floats()))
            elif place in self._indicated:
                blocks.append(Terms.of_codes(feature.known_codes(), max(feature.known, 1)))
            else:
                codes = feature.known_codes()
                encoded = held_out[place] if held_out else self._encodings[place][codes]
                # Its rank lets a tree tell apart two categories with one mean.
                ranked = encoded if self._is_linear else np.column_stack([encoded, codes])
                blocks.append(Terms.of_numbers(ranked))
        return blocks

    def _choose_form(self, blocks: list[Terms], rows: int) -> None:
        sides = [[blocks[place] for place in side] for side in self._crossed or ((), ())]
        context_width, action_width = (sum(block.width for block in side) for side in sides)
        context_entries, action_entries = (sum(block.entries for block in side) for side in sides)
        width = sum(block.width for block in blocks)
        self._is_sparse = width + context_width * action_width > self._widest_dense
        if self._is_sparse:
            self.width = sum(block.entries for block in blocks)
            products = context_entries * action_entries
        else:
            self.width = width
            products = context_width * action_width
        if rows * products > MOST_INTERACTION_CELLS:
            self._crossed = None
            self._choose_form(blocks, rows)
        else:
            self.width += products

    def _centred(self, blocks: Sequence[Terms], places: Sequence[int]) -> list[Terms]:
        return [
            Terms.of_numbers(blocks[place].values - self._means[place])
            if place in self._means
            else blocks[place]
            for place in places
        ]

    def _assemble(self, blocks: list[Terms], rows: int) -> Any:
        products = []
        if self._crossed is not None:
            context, action = (joined(self._centred(blocks, side)) for side in self._crossed)
            products = [context.times(action)]
        if not self._is_sparse:
            return dense(blocks + products) if blocks else np.zeros((rows, 1))
        return sparse((self._centred(blocks, range(len(blocks))) if self._may_centre else blocks) + products)


def _finite_mean(values: Floats) -> Floats:
    is_finite = np.isfinite(values)
    return np.asarray(values.sum(0, where=is_finite) / np.maximum(is_finite.sum(0), 1))


def _sizes(table: Table) -> dict[int, int]:
    features = enumerate(table.features)
    return {place: feature.known for place, feature in features if isinstance(feature, Categories)}


def _dense_indicators(table: Table) -> set[int]:
    """The features that get indicators: on each side, those with the fewest categories."""
    indicated = set()
    room = {"context": 2 * MOST_INDICATORS, "action": 2 * MOST_INDICATORS}
    for place, size in sorted(_sizes(table).items(), key=lambda entry: entry[1]):
        side = "context" if place < len(table.context) else "action"
        if size <= min(MOST_INDICATORS, room[side]):
            indicated.add(place)
            room[side] -= size
    return indicated


def _sparse_indicators(table: Table) -> set[int]:
    most = max(MOST_INDICATORS, len(table) // _ROWS_PER_INDICATOR)
    return {place for place, size in _sizes(table).items() if size <= most}


def _crossed(table: Table, indicated: set[int]) -> tuple[list[int], list[int]] | None:
    """The context's features and the action's, of which to take products.

    Many indicators would give too many, unless they are all that tells the actions apart.
    """
    sizes = _sizes(table)
    coarse = [
        place
        for place in range(len(table.features))
        if place not in indicated or sizes[place] <= MOST_INDICATORS
    ]
    first_action = len(table.context)
    context = [place for place in coarse if place < first_action]
    action = [place for place in coarse if place >= first_action] or [first_action]
    return (context, action) if context and table.action else None


def _target_encoding(
    feature: Categories, target: Array, is_nominal: bool, seed: int
) -> tuple[Floats, Floats]:
    """Each row's encoding from other rows' targets; and each code's from all, with that of −1 last."""
    from sklearn import config_context
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import TargetEncoder

    folds = min(_INNER_FOLDS, len(target))
    encoder = TargetEncoder(target_type="auto" if is_nominal else "continuous", cv=folds)
    if encoder.get_params().get("random_state", "deprecated") is None:
        encoder.set_params(random_state=seed)
    else:
        # From scikit-learn 1.9 on, a splitter holds the seed.
        encoder.set_params(cv=KFold(folds, shuffle=True, random_state=seed))
    with config_context(transform_output="default"):
        held_out = encoder.fit_transform(feature.known_codes()[:, None], target)
        return held_out, encoder.transform(np.append(np.arange(feature.known), -1)[:, None])
