"""Known figures from the Open Bandit Dataset and Vowpal Wabbit's samples."""

import json

import offpolicy as op
import pytest
from offpolicy.cli import main

OPEN_BANDIT = [
    ("bts", "men", 0.003008626, 0.003189423, 655.7),
    ("bts", "women", 0.007437578, 0.002373046, 2.08),
    ("random", "men", 0.004540860, 0.004611073, 2476.1),
    ("random", "women", 0.006809730, 0.006806656, 1960.8),
]


@pytest.mark.parametrize(("arm", "campaign", "ipw", "snipw", "effective"), OPEN_BANDIT)
def test_open_bandit(data, arm, campaign, ipw, snipw, effective, capsys):
    logs, policies = op.datasets.open_bandit(data / "obd", campaign)
    found = op.evaluate(logs[arm], policies["random" if arm == "bts" else "bts"])
    assert (found["IPW"].value, found["SNIPW"].value) == pytest.approx((ipw, snipw), abs=1e-9)
    assert found.diagnostics.effective_sample_size == pytest.approx(effective, abs=0.05)
    assert found.reliable == (effective > 3)

    policy = (
        str(1 / {"men": 34, "women": 46}[campaign])
        if arm == "bts"
        else f"{data}/obd/bts_policy_{campaign}.csv"
    )
    flags = ["--reward", "click", "--propensity", "propensity_score", "--policy", policy, "--format", "json"]
    assert main(["evaluate", f"{data}/obd/{arm}_{campaign}.csv", *flags]) == 0
    printed = json.loads(capsys.readouterr().out)["estimates"]
    assert [own["value"] for own in printed] == pytest.approx([ipw, snipw], abs=1e-9)


def test_open_bandit_as_an_ab_test(data):
    tasks = op.ab_tasks(*op.datasets.open_bandit(data / "obd"))
    assert [task.true_value for task in tasks] == pytest.approx([0.0046, 0.0069])
    study = op.ieoe(tasks, [op.IPW(), op.SNIPW()], rng=0)
    assert study.truth_noise == pytest.approx((0.0046 + 0.0069) / 2 / 10_000, rel=0.05)
    assert "0.0046 ± 0.00068" in repr(study)
