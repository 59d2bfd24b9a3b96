"""Every form of a policy gives the weights of its dense form."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from logs import POLICY, frame, log_of, numbers
from pytest import approx
from sklearn.linear_model import LogisticRegression

DATA = frame()

PANDAS = DATA.to_pandas()


@pytest.mark.parametrize("ids", [["d", "b", "c", "a"], [1, 2, 3, 4], [70, 10, 3_000_000_000, -5]])
def test_ids_are_not_positions(ids, rng):
    action, reward, context = rng.choice([0, 1, 3], 300), rng.integers(2, size=300), rng.normal(size=(300, 2))
    dense, q, shares = rng.dirichlet(np.ones(4), 300), rng.random((300, 4)), [0.1, 0.2, 0.3, 0.4]

    def results(names, declared):
        names = np.array(names)
        log = op.Log(
            reward=reward,
            propensity=np.full(300, 1 / 3),
            action=names[action],
            actions=declared,
            context=context,
        )
        policies = {
            "dense": dense,
            "uniform": op.Uniform(4),
            "one": op.Deterministic(names[dense.argmax(1)]),
            "table": op.PolicyTable({"action": names, "probability": shares}),
        }
        found = op.evaluate(
            log, policies, {"IPW": op.IPW(), "given": op.DR(q), "fitted": op.DR(LogisticRegression())}, rng=0
        )
        return [own.value for own in found.estimates]

    assert results(ids, ids) == approx(results(range(4), None))


def test_a_policys_columns_go_by_their_labels():
    policy = PANDAS[POLICY].set_axis(range(4), axis=1)[[2, 0, 3, 1]]
    assert numbers(op.evaluate(log_of(PANDAS), policy)) == pytest.approx(
        numbers(op.evaluate(log_of(DATA), "t"))
    )


def test_a_classifiers_features_go_by_name_and_it_may_lack_classes():
    classifier = LogisticRegression().fit(PANDAS[["x", "s"]], np.where(PANDAS["x"] > 0, 3, 0))
    dense = np.zeros((3000, 4))
    dense[:, [0, 3]] = classifier.predict_proba(PANDAS[["x", "s"]])
    log = log_of(PANDAS, context=["s", "country", "x"], actions=range(4))
    assert numbers(op.evaluate(log, op.policies.ClassifierPolicy(classifier))) == pytest.approx(
        numbers(op.evaluate(log, dense))
    )


def test_one_text_action_in_every_row():
    log = log_of(DATA.with_columns(a="item " + pl.col("a").cast(str)))
    expected = numbers(op.evaluate(log_of(DATA), op.Deterministic(2))).tolist()
    assert numbers(op.evaluate(log, op.Deterministic(always="item 2"))).tolist() == expected
