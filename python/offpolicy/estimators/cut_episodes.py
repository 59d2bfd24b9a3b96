"""The doubts that cut episodes raise."""

from __future__ import annotations

from ..dynamics.cuts import Cuts, cuts_of, may_be_cut
from ..dynamics.outcomes import MOST_HIDDEN
from ..reader import Reader
from .fit import Doubt, Fit

_CUT = (
    "Some episodes stop before they end, so their returns are incomplete. If a time limit stopped them and "
    "nothing after it counts, pass it as horizon= to Log. "
    "Otherwise use FQE or Rollouts, which go on from a cut."
)
_UNFINISHED = "The last episode has no row that is done, so its return is incomplete. Leave its rows out."
_HIDDEN = (
    "Many episodes are cut at uneven lengths, and the log does not say where they went: pass next_context=."
)


def _suspicion(cuts: Cuts) -> tuple[Doubt, ...]:
    if not cuts.is_suspected:
        return ()
    sentence = (
        f"Far more episodes have {cuts.longest:,} steps than just fewer, "
        f"though the horizon is {cuts.horizon:,}, so they seem to be cut. "
        "Pass terminated= to Log, or a horizon of that length if they really end there."
    )
    return (Doubt(sentence),)


def with_cut_doubts(fit: Fit, reader: Reader) -> Fit:
    """Incomplete returns make an estimate unreliable."""
    if fit.continues_from_cuts or not may_be_cut(reader.log) or not (cuts := cuts_of(reader)).affects_weights:
        return fit
    doubts = _suspicion(cuts)
    if cuts.is_cut.any():
        doubts += (Doubt(_CUT if reader.log.endings.is_certain else _UNFINISHED, cuts.is_cut),)
    return fit._replace(doubts=(*fit.doubts, *doubts))


def doubts_of_model(reader: Reader) -> tuple[Doubt, ...]:
    """For a model of the environment."""
    cuts = cuts_of(reader)
    is_hidden = cuts.open_share > MOST_HIDDEN and not reader.log.endings.next_context
    doubts = _suspicion(cuts) + ((Doubt(_HIDDEN),) if is_hidden else ())
    declared = reader.log.structure.horizon
    if declared is not None and cuts.horizon is not None and cuts.horizon < declared:
        sentence = (
            f"Every episode has {cuts.longest:,} steps, so the model stops there, though the horizon is "
            f"{declared:,}. "
            "Pass terminated= to Log, or a horizon of that length if they really end there."
        )
        doubts += (Doubt(sentence),)
    return doubts
