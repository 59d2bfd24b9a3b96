"""What a study's numbers rest on, so that a checkpoint resumes only the study that wrote it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .._types import Values
from ..describe import contents, describe, digest
from ..engine.expr import Expr
from ..engine.layout import Layout
from ..estimators import Estimator
from ..identity.settings import Settings
from ..log import Log
from ..reader import Reader
from ..sources import Batch, Field
from .seeds import Problem
from .spaces import Sampler, all_parts
from .tasks import Task
from .version1 import has_new_terms, with_bare_models

#: Starts an identity. Format version 1 saved a bare digest.
_PREFIX = "identity "


class Setup(NamedTuple):
    tasks: Sequence[Task]
    problems: Sequence[Problem]
    estimators: dict[str, Estimator]
    sampler: Sampler
    sample_size: int | None
    root: int

    def identity(self, name: str | None) -> str:
        settings = Settings(name)
        truths = [task.true_value for task in self.tasks]
        parts = [settings.text([name, self.root, truths, self.estimators, self.sampler, self.sample_size])]
        for problem in self.problems:
            log = problem.log
            declared = {key: value for key, value in vars(log).items() if _is_declaration(key)}
            fields = [*problem.fields, *columns_read(log, list(self.estimators.values()))]
            parts += [settings.text([problem.policy, declared]), *_data(log, fields, _as_read)]
        return _PREFIX + digest(repr(parts).encode())

    def is_version_1_of(self, saved: str) -> bool:
        """Whether format version 1 would have saved this digest for the study."""
        if saved.startswith(_PREFIX) or has_new_terms(self.estimators):
            return False
        bare = self._replace(estimators=with_bare_models(self.estimators))
        return self._has_version_1_digest(saved) or bare._has_version_1_digest(saved)

    def _has_version_1_digest(self, saved: str) -> bool:
        parts: list[Any] = [self.root, [task.true_value for task in self.tasks]]
        parts.append(describe([self.estimators, self.sampler, self.sample_size], with_arrays=True))
        mentions = describe(list(self.estimators.values()))
        for problem in self.problems:
            log = problem.log
            propensity = None if isinstance(log.propensity, Expr) else log.propensity
            declared = describe([problem.policy, propensity, log.discount], with_arrays=True)
            mentioned = [Field(name, "input") for name in log.source.names if repr(name) in mentions]
            parts.append([declared, *_data(log, [*problem.fields, *mentioned], log.source.as_version_1)])
        return saved == digest(repr(parts).encode())


def _is_declaration(attribute: str) -> bool:
    """Of a `Log`'s attributes. Any that it gains is then part of a study's identity too."""
    return attribute not in ("source", "rewards") and not attribute.startswith("_")


def _as_read(batch: Batch, field: Field) -> Values:
    return batch.raw(field, per_episode=True)


def _data(log: Log, fields: Sequence[Field], read: Callable[[Batch, Field], Values]) -> list[str]:
    """The fields' names, and a digest of each one's values in each batch."""

    def digests(batch: Batch, _: Layout) -> list[str]:
        return [contents(read(batch, field)) for field in fields]

    return [*map(str, fields), *Reader(log).reduce(fields, digests, operator.add, grouped=False)]


def columns_read(log: Log, spaces: list[Estimator]) -> list[Field]:
    """The log's columns that these estimators may read, which a sample of a streamed log must bring along."""
    parts = [part for space in spaces for part in all_parts(space)]
    if any(
        isinstance(part, Estimator) and not type(part).__module__.startswith("offpolicy.") for part in parts
    ):
        # A user's formula may ask for any column.
        return [Field(name, "input") for name in log.source.names if isinstance(name, str)]
    named = dict.fromkeys(part for part in parts if isinstance(part, str))
    return [Field(name, "input") for name in named if log.source.has(name)]
