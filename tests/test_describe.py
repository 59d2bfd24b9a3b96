"""Set-ups that differ are told apart."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import frame, log_of
from sklearn.linear_model import LogisticRegression

DATA = frame()

PANDAS = DATA.to_pandas()


@pytest.mark.parametrize("change", ["policy", "rewards", "predictions", "discount"])
def test_a_checkpoint_knows_its_data(change, tmp_path):
    def run(policy=1, rewards=1, predictions=1, discount=1):
        data = DATA.with_columns(r=pl.col("r") if rewards == 1 else pl.col("r").reverse())
        task = op.Task(log_of(data, episode="episode", discount=discount), policy * DATA["t"].to_numpy(), 0.5)
        model = op.Predictions("q", predictions * DATA["v"].to_numpy())
        return op.ieoe(task, op.DR(model), seeds=2, checkpoint=tmp_path / "study").estimates.tolist()

    assert run() == run()
    with pytest.raises(op.InputError, match="another study"):
        run(**{change: 0.5})


def test_summaries_of_different_fitted_policies_do_not_merge():
    def summary(part, policy):
        return op.summarize(log_of(PANDAS[part::2], context=["x"]), policy)

    def constant(share):
        return op.policies.FunctionPolicy(lambda rows: np.full(len(rows), share))

    def fitted(shift):
        return op.policies.ClassifierPolicy(
            LogisticRegression().fit(PANDAS[["x"]], (PANDAS["a"] + shift) % 4)
        )

    for make, same, other in ((constant, 0.25, 0.3), (fitted, 0, 1)):
        assert (summary(0, make(same)) + summary(1, make(same))).rows == 3000
        with pytest.raises(op.InputError, match="Their policy"):
            summary(0, make(same)) + summary(1, make(other))
