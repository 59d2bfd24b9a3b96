"""Rankers and action features on the command line."""

import json
import shlex

import offpolicy as op
import pytest
from offpolicy.cli import main
from offpolicy.estimators import PositionBased
from offpolicy.policies import PlackettLuce, TopK
from sklearn.linear_model import Ridge

MARKET = op.datasets.marketplace(3000, n_items=100, rankers=["best"], rng=0)
LOG = (
    "evaluate log.parquet --reward dwell --action item --episode request --step slot --format json "
    "--propensity plackett-luce:candidates,scores_logger,epsilon=0.05 "
)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    MARKET.frame.write_parquet("log.parquet")
    MARKET.items.write_csv("items.csv")


def test_the_command_gives_the_librarys_values(capsys):
    line = (
        "--policy top=top-k:candidates,scores_best "
        "--policy plackett-luce:candidates,scores_best,temperature=2 "
        "--action-features items.csv --context taste --model linear "
        "--estimator DR --estimator 'PositionBased(1, 0.6, 0.4)'"
    )
    assert main(shlex.split(LOG + line)) == 0
    logger = PlackettLuce("candidates", "scores_logger", epsilon=0.05)
    log = MARKET.log(
        reward="dwell", propensity=logger, cluster=None, context="taste", action_features=MARKET.items
    )
    policies = {
        "top": TopK("candidates", "scores_best"),
        "soft": PlackettLuce("candidates", "scores_best", 2),
    }
    expected = op.evaluate(log, policies, [op.DR(Ridge()), PositionBased([1, 0.6, 0.4])], rng=0)
    printed = [estimate["value"] for estimate in json.loads(capsys.readouterr().out)["estimates"]]
    assert printed == pytest.approx([estimate.value for estimate in expected.estimates])


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("top-k:candidates", "two columns"),
        ("top-k:candidates,scores_best,heat=1", "heat"),
        ("top-k:a,b", "'a'"),
    ],
)
def test_a_misspelt_ranker_is_explained(policy, message, capsys):
    assert main(shlex.split(f"{LOG} --policy {policy}")) != 0
    assert message in capsys.readouterr().err
