"""The Cressie–Read interval (Karampatziakis et al. 2020): asymptotic, and aware of unseen weights."""

from __future__ import annotations

import math

import numpy as np

from .._types import Floats
from ..errors import InputError
from ..estimators.scores import Basis, Scores
from .ranges import ReturnRange


@np.errstate(all="ignore")
def cressie_read_limits(
    s: Scores, basis: Basis, cap: float | None, span: ReturnRange, delta: float
) -> Floats:
    """The extreme values over masses near uniform, on the rows plus one unseen (weight, reward) corner."""
    from scipy.special import fdtri

    if s.log.structure.cluster or s.log.sample_weight is not None:
        raise InputError(
            "The Cressie–Read interval needs independent episodes, with no clusters or sample weights."
        )
    width, segments = span.high - span.low, s.reader.segment_count
    if not math.isfinite(width):
        return np.full((2, segments), [[span.low], [span.high]])
    w, z = basis.weight, basis.weight * (basis.returns - span.low) / width
    n, *means = s.reader.measure([s.units, *map(s.mean, (w, z, w * w, w * z, z * z))])[0].T

    def corner(weight: float, reward: float) -> tuple[Floats, Floats, Floats]:
        """The least divergence, the value there, and the value's squared growth with further divergence."""
        if weight > 1e100:
            shifted, square = (
                means[1] - reward * means[0],
                means[4] - 2 * reward * means[3] + reward**2 * means[2],
            )
            return (n + 1) / n, shifted + reward, (square - shifted**2) * n / (n + 1) ** 2
        unseen = (weight, weight * reward, weight**2, weight**2 * reward, (weight * reward) ** 2)
        mean_w, mean_z, ww, wz, zz = (
            (n * mean + extra) / (n + 1) for mean, extra in zip(means, unseen, strict=True)
        )
        spread, shared = ww - mean_w**2, wz - mean_w * mean_z
        slope = np.divide(shared, spread, out=np.zeros(segments), where=spread > 0)
        least = np.divide(
            (n + 1) * (1 - mean_w) ** 2, spread, out=np.where(mean_w == 1, 0, np.inf), where=spread > 0
        )
        return least, mean_z + slope * (1 - mean_w), (zz - mean_z**2 - slope * shared) / (n + 1)

    weights = (0.0, cap or math.inf)
    allowed = fdtri(1, n, 1 - delta) + np.where(
        means[0] < 1, corner(weights[1], 0)[0], corner(weights[0], 0)[0]
    )
    ends = []
    for reward, side in ((0, -1), (1, 1)):
        reach = [
            np.where(
                allowed >= least,
                side * value + np.sqrt(np.maximum(allowed - least, 0) * np.maximum(growth, 0)),
                -np.inf,
            )
            for least, value, growth in (corner(weight, reward) for weight in weights)
        ]
        ends.append(span.low + width * np.clip(side * np.maximum(*reach), 0, 1))
    # Sums that overflow leave the whole range.
    return np.where(np.isfinite(sum(means) + sum(ends)), ends, [[span.low], [span.high]])
