"""Scores of a ranking of policies."""

import numpy as np
import offpolicy as op
import pytest


def test_selection_scores_by_hand():
    estimates, truths = {"a": 3, "b": 2, "c": 1}, {"a": 1.0, "b": 4.0, "c": 5.0}
    assert [op.selection.regret(estimates, truths, k) for k in (1, 2, 3)] == [4, 1, 0]
    assert op.selection.rank_correlation(estimates, truths) == pytest.approx(-1)
    assert op.selection.sharpe_ratio(estimates, truths, 2, logger_value=2) == pytest.approx(2 / np.sqrt(4.5))
