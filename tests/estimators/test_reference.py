"""Agreement with OBP, SCOPE-RL and vw-estimators.

Where a peer departs from its formula, the files hold the formula.
"""

import gzip
import json
from pathlib import Path

import numpy as np
import offpolicy as op
import pytest
from offpolicy import estimators as est


def entries(name):
    cases = json.loads(
        gzip.decompress((Path(__file__).parents[1] / "reference" / f"{name}.json.gz").read_bytes())
    )["cases"]
    found = [
        pytest.param(
            {key: np.array(value) for key, value in case["inputs"].items()},
            entry,
            id=f"{case['name']}-{entry['estimator']}-{index}",
        )
        for case in cases
        for index, entry in enumerate(case["expected"])
        # It scales by the largest weight seen, which no guarantee may rest on.
        if entry["estimator"] != "clopper_pearson_interval"
    ]
    return pytest.mark.parametrize(("inputs", "entry"), found)


def estimate(log, policy, estimator, **options):
    return op.evaluate(log, policy, {"own": estimator}, **{"interval": None} | options)["own"]


def close(expected):
    return pytest.approx(expected, rel=1e-10, abs=1e-10)


@entries("bandit")
def test_bandit(inputs, entry):
    log, policy, q, params = (
        op.convert.from_obp(inputs),
        inputs["action_dist"],
        inputs["q_hat"],
        entry["params"],
    )
    threshold = float(params.get("lambda_", "inf"))
    if "lambdas" in params:
        threshold = op.Tuned(
            list(map(float, params["lambdas"])),
            params["method"],
            params["delta"],
            params.get("use_bias_upper_bound", False),
        )
    name = entry["estimator"].removesuffix("_tuned")
    if name == "replay":
        policy = op.Deterministic(inputs["greedy_action"][np.arange(len(q)), inputs["position"]])
    estimators = {
        "replay": est.Replay(),
        "snipw": op.SNIPW(),
        "dm": op.DM(q),
        "sndr": op.SNDR(q),
        "ipw": op.IPW(threshold),
        "dr": op.DR(q, threshold),
        "switch_dr": op.SwitchDR(q, threshold),
        "dros": op.DRos(q, threshold),
        "subgaussian_ipw": est.SubGaussianIPW(threshold),
        "subgaussian_dr": est.SubGaussianDR(q, threshold),
    }
    found = estimate(log, policy, estimators[name.removeprefix("clipped_")])
    assert found.value == close(entry["value"])
    if "best_lambda" in entry:
        assert list(found.tuned.values()) == [float(entry["best_lambda"])]


@entries("multi_logger")
def test_several_loggers(inputs, entry):
    kind, name = entry["estimator"].split("_")
    base = op.IPW() if name == "ipw" else op.DR(inputs["q_hat"])
    estimators = {
        "naive": [base],
        "balanced": [
            est.Balanced(base, inputs["pscore_avg"]),
            est.Balanced(base, dict(enumerate(inputs["pscore_by_logger"].T))),
        ],
        "weighted": [est.VarianceWeighted(base)],
    }
    for estimator in estimators[kind]:
        assert estimate(op.convert.from_obp(inputs), inputs["action_dist"], estimator).value == close(
            entry["value"]
        )


@entries("continuous")
def test_continuous_actions(inputs, entry):
    log, policy = op.convert.from_obp(inputs), op.policies.Kernel(inputs["target_action"], **entry["params"])
    at_target = op.Predictions(inputs["q_hat_target"], inputs["q_hat_target"])
    estimator = {"kernel_ipw": op.IPW(), "kernel_snipw": op.SNIPW(), "kernel_dr": op.DR(at_target)}[
        entry["estimator"]
    ]
    assert estimate(log, policy, estimator).value == close(entry["value"])
    if "formula_logged_residual" in entry:
        model = op.Predictions(inputs["q_hat_logged"], inputs["q_hat_target"])
        assert estimate(log, policy, op.DR(model)).value == close(entry["formula_logged_residual"])


@entries("embedding")
def test_embeddings(inputs, entry):
    estimator = est.MIPS(
        inputs["action_embed"], inputs["p_e_a"], inputs["pi_b"], normalize=entry["estimator"] == "sn_mips"
    )
    assert estimate(op.convert.from_obp(inputs), inputs["action_dist"], estimator).value == close(
        entry["value"]
    )


@entries("slate")
def test_slates(inputs, entry):
    name, normalize = entry["estimator"].removeprefix("sn_"), entry["estimator"].startswith("sn_")
    flat = {
        "reward": inputs["reward"],
        "action": inputs["action"],
        "pscore_cascade": inputs["logging_pscore_cascade"],
        "slate_id": np.arange(300).repeat(3),
    }
    log = op.convert.from_obp({key: value.ravel() for key, value in flat.items()})
    policy, estimator = (
        op.convert.slot_probabilities(inputs["target_pscore_cascade"]),
        (op.SNIPW if normalize else op.IPW)(per_decision=name != "standard_ips"),
    )
    if name == "independent_ips":
        log = op.Log(reward=inputs["reward"], propensity=inputs["logging_pscore_item_position"])
        policy, estimator = inputs["target_pscore_item_position"], est.IndependentIPW(normalize=normalize)
    elif name == "cascade_dr":
        policy, estimator = inputs["action_dist"], op.DR(inputs["q_hat"])
    assert estimate(log, policy, estimator).value == close(entry["value"])


@pytest.mark.parametrize("exact_steps", [32, 1])
@entries("trajectory")
def test_episodes(inputs, entry, exact_steps, monkeypatch):
    monkeypatch.setattr("offpolicy.estimators.scores.EXACT_STEPS", exact_steps)
    dataset = {key: inputs[key].ravel() for key in ("reward", "action", "pscore")} | {
        "step_per_trajectory": 5
    }
    q = inputs["q_hat"]
    estimators = {
        "tis": op.IPW(),
        "pdis": op.IPW(per_decision=True),
        "sntis": op.SNIPW(),
        "snpdis": op.SNIPW(per_decision=True),
        "dm": op.DM(q),
        "dr": op.DR(q),
        "sndr": op.SNDR(q),
    }
    log = op.convert.from_scope_rl(dataset, discount=entry["params"]["gamma"])
    assert estimate(log, inputs["action_dist"], estimators[entry["estimator"]]).value == close(entry["value"])


@entries("vw")
def test_vw_estimators(inputs, entry):
    name, params, reward = entry["estimator"], entry["params"], inputs["reward"]
    if inputs["p_log"].ndim == 2:
        log = op.Log(reward=np.pad(reward[:, None], ((0, 0), (0, 2))), propensity=inputs["p_log"])
        estimator = est.PseudoInverse()
    else:
        log = op.Log(reward=reward, propensity=inputs["p_log"], reward_range=(0, 1))
        estimator = {
            "snips": op.SNIPW(),
            "cressieread": est.CressieRead(),
            "mle": est.EmpiricalLikelihood(),
        }.get(name, op.IPW())
    interval = None if "interval" not in name else "cressie-read" if "cressie" in name else "normal"
    found = estimate(
        log,
        inputs["p_pred"],
        estimator,
        interval=interval,
        confidence=1 - params.get("alpha", 0.05),
        max_weight=float(params.get("wmax", "inf")),
    )
    assert (found.value if interval is None else [found.low, found.high]) == close(entry["value"])
