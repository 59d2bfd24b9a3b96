"""Kernels over continuous actions of several columns."""

import offpolicy as op
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.linear_model import LinearRegression


@pytest.mark.parametrize("form", ["columns", "lists", "arrays"])
def test_a_kernel_is_the_product_over_the_components(form, rng):
    logged = rng.normal(size=(300, 2))
    wanted = rng.normal(size=(300, 2))
    rewards = logged @ [2, -3]
    density = norm.pdf(logged).prod(1)
    data = pl.DataFrame({"a": logged, "b": wanted, "a0": logged[:, 0], "a1": logged[:, 1]})
    data = data.with_columns(b0=wanted[:, 0], b1=wanted[:, 1])
    forms = {"columns": (["a0", "a1"], ["b0", "b1"]), "lists": ("a", "b"), "arrays": (logged, wanted)}
    action, target = forms[form]
    log = op.Log(data, reward=rewards, density=density, action=action)
    result = op.evaluate(log, op.policies.Kernel(target, 0.5), [op.IPW(), op.DM(LinearRegression())], rng=0)
    weights = norm.pdf(wanted, logged, 0.5).prod(1) / density
    assert result["IPW"].value == pytest.approx((weights * rewards).mean())
    assert result["DM"].value == pytest.approx((wanted @ [2, -3]).mean())


def test_the_components_must_match(rng):
    log = op.Log(reward=[1.0], density=[1.0], action=[[0.5, 0.5]])
    with pytest.raises(op.InputError, match="has 1 components, but the logged action has 2"):
        op.evaluate(log, op.policies.Kernel([0.5], 1))
