"""Objects that would give other numbers get other digests, and equal ones the same in any process."""

import functools
import os
import pickle
import subprocess
import sys
import threading
import types

import numpy as np
import offpolicy as op
import pandas as pd
import polars as pl
import pytest
from offpolicy.identity.fingerprint import fingerprint
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer


def defined(source, **names):
    """The `f` of a user's script."""
    names["__name__"] = "__main__"
    exec(source, names)
    return names["f"]


def module_with(**attributes):
    module = types.ModuleType("settings_of_a_user")
    vars(module).update(attributes)
    return module


class Plain:
    def __init__(self, share):
        self.share = share
        self.itself = self

    def chance(self, rows):
        return self.share


X = np.arange(40.0).reshape(20, 2)
MAKERS = {
    "attribute": Plain,
    "partial": lambda n: functools.partial(np.full, fill_value=n),
    "bound method": lambda n: Plain(n).chance,
    "closure": lambda n: lambda rows: n,
    "operator": lambda n: defined(f"f = lambda x: x {'+*'[n - 1]} 2"),
    "inner function": lambda n: defined(f"f = lambda x: [y + {n} for y in x]"),
    "keyword default": lambda n: defined("def f(x, *, k=N): return k", N=n),
    "global": lambda n: defined("f = lambda x: N", N=n),
    "helper": lambda n: defined(f"def g(): return {n}\ndef f(x): return f(g())"),
    "cached helper": lambda n: defined(
        f"import functools\ng = functools.cache(lambda: {n})\nf = lambda: g()"
    ),
    "module's constant": lambda n: defined("f = lambda x: settings.N", settings=module_with(N=n)),
    "method": lambda n: defined(f"class C:\n def m(self): return {n}\nf = C()"),
    "property": lambda n: defined(f"class C:\n m = property(lambda self: {n})\nf = C()"),
    "enum": lambda n: defined(f"import enum\nf = enum.Enum('E', 'a b')({n})"),
    "whole or fraction": lambda n: RandomForestRegressor(max_features=[1, 1.0][n - 1]),
    "long id": lambda n: [2**60 + n],
    "shape": lambda n: np.zeros((n, 4 // n)),
    "pandas": lambda n: pd.DataFrame({"item": ["a", "b"], "score": [n, 0.5]}),
    "polars": lambda n: pl.DataFrame({"item": ["a", "b" * n], "score": [1, 0.5]}, strict=False),
    "expression": lambda n: pl.col("x") * n,
    "pipeline": lambda n: make_pipeline(FunctionTransformer([np.log, np.exp][n - 1])),
    "forest": lambda n: RandomForestRegressor(3, random_state=0).fit(X, X[:, 0] ** n),
    "distribution": lambda n: stats.uniform(0, n),
    "listed distribution": lambda n: stats.rv_discrete(values=([0, n], [0.5, 0.5])),
}


@pytest.mark.parametrize("kind", MAKERS)
def test_one_change_changes_the_digest(kind):
    make = MAKERS[kind]
    first = fingerprint(make(1))
    np.random.random()
    assert first == fingerprint(make(1)) != fingerprint(make(2))


@pytest.mark.parametrize("model", [RandomForestRegressor(3), HistGradientBoostingClassifier(max_iter=2)])
def test_a_model_is_the_same_after_use_and_after_saving(model):
    before = fingerprint(model.fit(X, np.arange(20) % 2))
    model.predict(X)
    assert before == fingerprint(model) == fingerprint(pickle.loads(pickle.dumps(model)))


def test_another_process_finds_the_same_digest():
    script = """
import dataclasses, numpy as np
from offpolicy.identity.fingerprint import fingerprint
WORDS = set("abcdefgh")
@dataclasses.dataclass(frozen=True)
class Rule:
    share: float = 0.5
    def __call__(self, x):
        return np.where(x in {"tea", "milk", "ale"}, self.share, len(WORDS))
print(fingerprint(Rule()))
"""
    environments = ({**os.environ, "PYTHONHASHSEED": seed} for seed in "12")
    first, second = (subprocess.check_output([sys.executable, "-c", script], env=env) for env in environments)
    assert first == second


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (Plain(threading.Lock()), "lock"),
        (defined("def f():\n import settings_of_a_user"), "imports settings_of_a_user"),
        (Plain(module_with(N=1)), "whole module"),
    ],
)
def test_what_cannot_be_known_needs_a_name(value, cause):
    with pytest.raises(op.InputError, match=f"{cause}.*Pass name="):
        fingerprint(value)
