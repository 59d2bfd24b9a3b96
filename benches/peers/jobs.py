"""Runs in the peers' environment: `jobs.py JOB INPUTS.npz` prints the time, memory and answer as JSON."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1]))
from measure import best_time, peak_heap

Call = Callable[[], Any]


def _obp_estimators() -> list[Any]:
    from obp import ope

    return [
        ope.InverseProbabilityWeighting(),
        ope.SelfNormalizedInverseProbabilityWeighting(),
        ope.DirectMethod(),
        ope.DoublyRobust(),
        ope.SelfNormalizedDoublyRobust(),
        ope.SwitchDoublyRobust(lambda_=5.0),
        ope.DoublyRobustWithShrinkage(lambda_=100.0),
    ]


def _obp_inputs(reward: Any, propensity: Any, action: Any, policy: Any) -> dict[str, Any]:
    return {"reward": reward, "pscore": propensity, "action": action, "action_dist": policy[:, :, None]}


def obp_values(predictions: Any, **log: Any) -> Call:
    given = {**_obp_inputs(**log), "estimated_rewards_by_reg_model": predictions[:, :, None]}
    estimators = _obp_estimators()
    return lambda: [estimator.estimate_policy_value(**given) for estimator in estimators]


def obp_bootstrap(predictions: Any, **log: Any) -> Call:
    estimator, given = _obp_estimators()[1], _obp_inputs(**log)
    return lambda: list(estimator.estimate_interval(**given, n_bootstrap_samples=1000).values())[1:]


def _scope_inputs(reward: Any, propensity: Any, action: Any, policy: Any, predictions: Any) -> dict[str, Any]:
    return {
        "step_per_trajectory": reward.shape[1],
        "action": action.ravel(),
        "reward": reward.ravel(),
        "pscore": propensity.ravel(),
        "evaluation_policy_action_dist": policy.reshape(reward.size, -1),
        "state_action_value_prediction": predictions.reshape(reward.size, -1),
        "gamma": 0.95,
    }


def scope_values(**log: Any) -> Call:
    from scope_rl.ope import discrete

    given = _scope_inputs(**log)
    kinds = (
        discrete.TrajectoryWiseImportanceSampling,
        discrete.PerDecisionImportanceSampling,
        discrete.SelfNormalizedTIS,
        discrete.SelfNormalizedPDIS,
        discrete.DoublyRobust,
    )
    return lambda: [kind().estimate_policy_value(**given) for kind in kinds]


def scope_distribution(**log: Any) -> Call:
    from scope_rl.ope.discrete import CumulativeDistributionSNTIS

    given, own = (
        {**_scope_inputs(**log), "reward_scale": np.linspace(0, 8.1, 101)},
        CumulativeDistributionSNTIS(),
    )

    def call() -> list[float]:
        own.estimate_cumulative_distribution_function(**given)
        own.estimate_conditional_value_at_risk(**given, alphas=np.array([0.25]))
        own.estimate_interquartile_range(**given, alpha=0.25)
        # Its CDF discounts the first step too.
        return [own.estimate_mean(**given) / 0.95, own.estimate_variance(**given) / 0.95**2]

    return call


def _vw(kind: Any, reward: Any, propensity: Any, target: Any) -> Call:
    rows = list(zip(propensity.tolist(), reward.tolist(), target.tolist(), strict=True))

    def call() -> Any:
        interval = kind()
        for row in rows:
            interval.add_example(*row)
        return interval.get()

    return call


def vw_cressie_read(**log: Any) -> Call:
    from estimators.bandits import cressieread

    return _vw(cressieread.Interval, **log)


def vw_anytime(**log: Any) -> Call:
    from estimators.bandits import cs

    return _vw(cs.Interval, **log)


def pyieoe_study(context: Any, truth: Any, seeds: Any, model: Any, **log: Any) -> Call:
    from pyieoe.evaluator import InterpretableOPEEvaluator
    from sklearn.dummy import DummyClassifier
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    # pyIEOE always fits a model, so the cheapest stands for none.
    models = {
        "none": DummyClassifier(),
        "logistic": LogisticRegression(max_iter=10_000),
        "forest": RandomForestClassifier(max_depth=6, min_samples_split=12),
        "boosting": HistGradientBoostingClassifier(max_depth=6, min_samples_leaf=12, learning_rate=0.01),
    }
    feedback = _obp_inputs(**log)
    policy = feedback.pop("action_dist")
    feedback |= {"context": context, "position": None, "n_rounds": len(policy), "n_actions": policy.shape[1]}

    def call() -> list[float]:
        study = InterpretableOPEEvaluator(
            random_states=np.arange(seeds),
            ope_estimators=_obp_estimators()[: 2 if model == "none" else None],
            bandit_feedbacks=[feedback],
            evaluation_policies=[(float(truth), policy)],
            regression_models=[models[str(model)]],
            regression_model_hyperparams={"unused": {}},
        )
        return [own.mean() for own in study.estimate_policy_value(n_folds_=2).values()][:2]

    return call


def main() -> None:
    warnings.simplefilter("ignore")
    call = globals()[sys.argv[1]](**np.load(sys.argv[2]))
    timings = []
    for threads in (1, None):
        with threadpool_limits(threads):
            timings.append(best_time(call, rounds=2))
    seconds, answer = min(timings, key=lambda timing: timing[0])
    print(json.dumps([seconds, peak_heap(call), np.asarray(answer, float).tolist()]))


if __name__ == "__main__":
    main()
