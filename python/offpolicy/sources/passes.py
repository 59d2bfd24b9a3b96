"""Sources that read their rows anew in every pass, and so must be held to the contract."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._cached import cached_property
from ..errors import BadRows, InputError
from .batch import Batch
from .contract import Contract, Tally
from .field import Field
from .source import Merge, Source, T, Work

#: After a bad row, this long goes to counting the others.
_COUNTING_SECONDS = 2.0


def reduce_batches(batches: Iterable[Batch], work: Work[T], merge: Merge[T]) -> T | None:
    result: T | None = None
    failure: BadRows | None = None
    deadline = np.inf
    for batch in batches:
        if failure is not None and time.monotonic() > deadline:
            failure.counted_all = False
            break
        try:
            part = work(batch)
        except BadRows as error:
            if failure is None:
                failure = error
                deadline = time.monotonic() + _COUNTING_SECONDS
            elif failure.same_check(error):
                failure.count += error.count
                failure.counted_all &= error.counted_all
            else:
                failure.counted_all = False
            continue
        if failure is None:
            result = merge_present(merge, result, part)
    if failure is not None:
        raise failure
    return result


def merge_present(merge: Merge[T], first: T | None, second: T | None) -> T | None:
    if first is None or second is None:
        return second if first is None else first
    return merge(first, second)


class Tallied(NamedTuple):
    """Some batches' result, with what they held."""

    result: Any
    tally: Tally


def _work_and_tally(work: Work[Any], columns: Sequence[str], is_exact: bool, batch: Batch) -> Tallied:
    result = work(batch)
    return Tallied(result, Tally.of(batch, columns, is_exact))


def _merge_tallied(merge: Merge[Any], first: Tallied, second: Tallied) -> Tallied:
    return Tallied(merge_present(merge, first.result, second.result), first.tally + second.tally)


class CheckedSource(Source):
    """Subclasses say how to run a pass. What it reads is checked here."""

    #: Whether `require_unchanged` would notice any change, so that the values need no digests.
    has_versions = False

    @cached_property
    def _contract(self) -> Contract:
        return Contract(self.is_ordered)

    def require_unchanged(self) -> None:
        """Refuses data that is known to have changed since the source was made."""

    def marks(self) -> dict[str, str]:
        digests = self._contract.contents
        return {f"{type(self).__name__} {column}": f"{digest:x}" for column, digest in digests.items()}

    def refresh(self, kept: set[str | None]) -> None:
        self.require_unchanged()
        self._contract.start_call()

    def require_rows(self, rows: int) -> None:
        self._contract.check(Tally(rows, {}, {}, order_matters=False), (), None)

    @abstractmethod
    def _run_pass(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[Tallied], merge: Merge[Tallied]
    ) -> Tallied | None:
        """`fields` include the `keys`."""

    def _columns(self, fields: Iterable[Field]) -> dict[str, str]:
        """One at least, to tell how many rows there are."""
        return self.select(fields) or {self.names[0]: self.names[0]}

    def _reduce_batches(
        self, fields: Sequence[Field], keys: Sequence[Field], work: Work[T], merge: Merge[T]
    ) -> T | None:
        for key in keys:
            if key.column is None:
                raise InputError(f"In a log this large, {key.role} must be a column, not an array.")
        fields = [*fields, *keys]
        return self._checked(partial(self._run_pass, fields, keys), self._columns(fields), keys, work, merge)

    def _checked(
        self,
        run: Callable[[Work[Tallied], Merge[Tallied]], Tallied | None],
        columns: Iterable[str],
        keys: Sequence[Field],
        work: Work[T],
        merge: Merge[T],
    ) -> T | None:
        digested = [] if self.has_versions else list(columns)
        self.require_unchanged()
        try:
            outcome = run(
                partial(_work_and_tally, work, digested, self.is_ordered), partial(_merge_tallied, merge)
            )
        finally:
            # If a file changed meanwhile, that is also the cause of any error.
            self.require_unchanged()
        outcome = outcome or Tallied(None, Tally(0, {}, {}, order_matters=False))
        self._contract.check(outcome.tally, tuple(str(key.column) for key in keys), self.expected_rows())
        return outcome.result  # type: ignore[no-any-return]
