"""Interval methods, a file for each. `METHODS` names them for the calls and for the command."""

from __future__ import annotations

from ..errors import one_of
from .base import IntervalMethod, NoInterval, Options
from .betting import Anytime, Guaranteed
from .bootstrap import Bootstrap
from .cressie_read import CressieRead
from .default import Default
from .normal import Normal

__all__ = ["METHODS", "IntervalMethod", "method_named"]

METHODS: dict[str | None, type[IntervalMethod]] = {
    "auto": Default,
    "normal": Normal,
    "bootstrap": Bootstrap,
    "guaranteed": Guaranteed,
    "anytime": Anytime,
    "cressie-read": CressieRead,
    None: NoInterval,
}


def method_named(name: str | None, resamples: int) -> IntervalMethod:
    one_of("interval", name, METHODS)
    return METHODS[name](Options.checked(resamples))
