"""What a log says about how its episodes stop."""

from __future__ import annotations

from typing import Any, NamedTuple

from .engine.expr import EPISODE, Expr, field_column
from .engine.layout import Structure
from .errors import InputError
from .sources import Field, Source
from .sources.done import NO_FLAG
from .sources.naming import as_name, fields_for


class Endings(NamedTuple):
    #: For each step, 1 or 0. On an episode's last row, 0 means that it did not end there.
    flags: Expr | None = None
    #: Whether a 1 means that it really ended. From `done` alone, it may also have been cut.
    is_certain: bool = False
    #: The context after the last row of an episode, a field for each of the context's.
    next_context: tuple[Field, ...] = ()

    @classmethod
    def of(
        cls,
        source: Source,
        structure: Structure,
        context: tuple[Field, ...],
        terminated: Any,
        done: Any,
        next_context: Any,
    ) -> Endings:
        following = fields_for(source, next_context, "next_context")
        if terminated is None:
            if following:
                raise InputError("next_context needs terminated, to say which episodes went on from there.")
            return cls(None if done is None else field_column(Field(as_name(done), "done")))
        if following and len(following) != len(context):
            raise InputError(
                f"next_context has {len(following)} columns, but context has {len(context)}. "
                "Give one for each, in the same order."
            )
        return cls(_checked_flags(Field(as_name(terminated), "terminated"), structure), True, following)


def _checked_flags(field: Field, structure: Structure) -> Expr:
    given = field_column(field, per_episode=True)
    flags = given.after((given * (1 - given)).checked(0, 0, field, NO_FLAG))
    if not structure.is_episodic:
        return flags
    # A column that holds one value for the whole episode is as good.
    raised = Expr("total", (flags,), EPISODE)
    lowered = Expr("total", (1 - flags,), EPISODE)
    last = Expr("held_at", (flags,), EPISODE, float(2**53))
    problem = "must be 0 in the episode that starts here"
    early = ((raised - last) * lowered.minimum(1)).checked(
        0, 0, f"The number of rows before the last on which the {field} is true", problem
    )
    return flags.after(early)
