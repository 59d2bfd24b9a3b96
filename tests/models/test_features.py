"""What models are given: action features, named frames, and matrices that cut no value."""

import tracemalloc

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from offpolicy.policies import Candidates, PlackettLuce, TopK
from pytest import approx
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ROWS = 3000


def direct(log, policy, model):
    return op.evaluate(log, policy, op.DM(model), interval=None, rng=0)["DM"].value


class Spy(RegressorMixin, BaseEstimator):
    """Keeps what it is given."""

    fitted_on = predicted_on = None

    def fit(self, features, target):
        Spy.fitted_on = features
        Spy.predicted_on = []
        return self

    def predict(self, features):
        Spy.predicted_on.append(features)
        return np.zeros(len(features))


@pytest.fixture
def shop(rng):
    """Each row is offered its logged item, and one that is never logged."""
    items = pl.DataFrame({"size": rng.random(400), "item": np.arange(400) * 7, "kind": ["new", "used"] * 200})
    logged, unlogged = rng.integers(200, size=ROWS), rng.integers(200, 400, size=ROWS)
    x = rng.normal(size=ROWS)
    worth = items["size"].to_numpy() + 3 * (items["kind"] == "used").to_numpy()
    data = pl.DataFrame(
        {
            "x": x,
            "item": logged * 7,
            "r": x + worth[logged],
            "candidates": np.column_stack([logged, unlogged]) * 7,
            "scores": np.tile([0.0, 1.0], (ROWS, 1)),
        }
    )
    return data, items, (x + worth[unlogged]).mean()


def shop_log(data, items):
    return op.Log(data, reward="r", propensity=0.5, action="item", context="x", action_features=items)


def by_name():
    columns = ColumnTransformer([("kind", OneHotEncoder(), ["kind"]), ("rest", "passthrough", ["x", "size"])])
    return make_pipeline(columns, LinearRegression())


@pytest.mark.parametrize("form", ["frame", "pandas", "csv", "streamed"])
def test_an_action_that_was_never_logged_is_scored_by_its_features(form, shop, tmp_path, small_batches):
    data, items, truth = shop
    items.write_csv(tmp_path / "items.csv")
    items = {"pandas": items.to_pandas(), "csv": tmp_path / "items.csv"}.get(form, items)
    log = shop_log(data.lazy() if form == "streamed" else data, items)
    target = TopK("candidates", "scores")
    assert direct(log, target, by_name()) == approx(truth)
    assert direct(log, target, HistGradientBoostingRegressor(max_iter=60)) == approx(truth, abs=0.05)
    assert direct(log, target, Ridge()) == approx(truth, abs=0.05)


def test_only_a_rows_candidates_are_predicted(shop):
    data, items, _ = shop
    direct(shop_log(data, items), Candidates("candidates"), op.Model(Spy(), frame=True))
    assert sum(map(len, Spy.predicted_on)) == 2 * ROWS
    assert list(Spy.fitted_on.columns) == ["x", "item", "size", "kind"]


def test_bad_action_features_are_refused(shop):
    data, items, _ = shop
    policy = Candidates("candidates")
    for table, message in [
        (
            items.filter(pl.col("item") != data["item"][0]),
            r"'item' must have a row in action_features.* row 0",
        ),
        (items.head(200), r"policy may take must have a row in action_features, but one in row \d"),
        (pl.concat([items, items.head(1)]), "must not repeat, but is 0 in row 400"),
        (items.rename({"item": "id"}), "no column 'item'"),
        (items.rename({"size": "x"}), "'x' is both context and"),
        (items.select("item"), "needs columns of features"),
        (items.with_columns(size=np.nan), "'size' must be finite for this model"),
    ]:
        with pytest.raises(op.InputError, match=message):
            direct(shop_log(data, table), policy, Ridge())


def test_a_frame_keeps_names_types_and_unseen_values(rng):
    pd = pytest.importorskip("pandas")
    data = pd.DataFrame(
        {
            "r": rng.random(400),
            "arm": rng.choice(["tea", "milk"], 400),
            "query": [None, *(f"q{row}" for row in range(399))],
            "shop": pd.Categorical(rng.choice([10, 20], 400)),
            "when": pd.date_range("2025-01-01", periods=400),
            "age": rng.integers(90, size=400),
        }
    )
    log = op.Log(data, reward="r", propensity=0.5, action="arm", context=["query", "shop", "when", "age"])
    direct(log, op.Deterministic("arm"), op.Model(Spy(), frame=True, max_rows=100))
    seen = pd.concat(frame.astype({"query": object}) for frame in Spy.predicted_on).sort_values("when")
    assert [kind.kind for kind in Spy.fitted_on.dtypes] == ["O", "O", "M", "i", "O"]
    for name in seen:
        assert (
            seen[name].astype(object).fillna("-").tolist() == data[name].astype(object).fillna("-").tolist()
        )


def test_only_a_selection_by_name_gets_a_frame(shop):
    log, policy = shop_log(*shop[:2]), Candidates("candidates")
    for columns in (["x"], "x", slice("x", "x"), make_column_selector("^x$"), [0]):
        keep = ColumnTransformer([("kept", "passthrough", [columns] if columns == "x" else columns)])
        assert direct(log, policy, make_pipeline(keep, LinearRegression())) == approx(
            shop[0]["r"].mean(), abs=0.05
        )
    direct(log, policy, Spy())
    assert isinstance(Spy.fitted_on, np.ndarray)
    with pytest.raises(op.InputError, match="on the frame of x, item, size, kind"):
        direct(log, policy, make_pipeline(ColumnTransformer([("kept", "passthrough", ["y"])]), Ridge()))


@pytest.mark.parametrize(
    "model", [LinearRegression(), HistGradientBoostingRegressor(), make_pipeline(StandardScaler(), Ridge())]
)
def test_the_rarest_of_many_actions_and_text_values_count(model, rng):
    action, city = rng.choice(300, (2, 30_000), p=np.repeat([2, 1], 150) / 450)
    sign = rng.choice([-1.0, 1.0], 300)
    reward = sign[action] + 2 * sign[city]
    data = {"r": reward, "a": action, "city": np.char.add("c", city.astype(str))}
    log = op.Log(data, reward="r", propensity=1 / 300, action="a", context="city")

    class Error(op.Estimator):
        def formula(self, s):
            return s.mean(abs(s.reward - s.predictions(model).logged))

    assert op.evaluate(log, op.Deterministic("a"), Error(), interval=None, rng=0)["Error"].value < 0.3


@pytest.mark.parametrize("model", [Ridge(), HistGradientBoostingRegressor(max_iter=2)])
def test_fine_text_takes_memory_in_line_with_the_input(model, rng):
    rows = 20_000
    text = {
        f"c{size}": np.char.add("v", rng.integers(size, size=rows).astype(str))
        for size in range(100, 2100, 100)
    }
    data = pl.DataFrame({"r": rng.random(rows), "a": rng.integers(3, size=rows), **text})
    log = op.Log(data, reward="r", propensity=1 / 3, action="a", context=list(text))
    tracemalloc.start()
    direct(log, op.Uniform(3), model)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    # An indicator for each column's 128 commonest values would take 20 kB a row.
    assert peak < 3000 * rows


@pytest.mark.parametrize(
    ("actions", "model"),
    [
        (2, LinearRegression()),
        (200, LinearRegression()),
        (2, make_pipeline(StandardScaler(), LinearRegression())),
    ],
)
def test_a_linear_model_lets_the_best_action_depend_on_the_context(actions, model, rng):
    x, action = rng.normal(size=20_000), rng.integers(actions, size=20_000)
    log = op.Log(reward=np.where(action % 2, x, -x), propensity=1 / actions, action=action, context=x)
    best = op.Deterministic((x > 0) * 1)
    assert direct(log, best, model) == approx(abs(x).mean(), abs=1e-3)
    assert direct(log, best, op.Model(model, interactions=False)) == approx(0, abs=0.3)


def test_a_frozen_model_goes_by_name_or_is_refused(shop):
    data, items, truth = shop
    joined = data.join(items, on="item").to_pandas()
    log, target = shop_log(data, items), TopK("candidates", "scores")
    fitted = by_name().fit(joined[["kind", "size", "x"]], joined["r"])
    assert direct(log, target, FrozenEstimator(fitted)) == approx(truth)
    plain = LinearRegression().fit(joined[["item", "x"]], joined["item"] - joined["x"])
    assert direct(log, target, FrozenEstimator(plain)) == approx(
        (data["candidates"].arr.last() - data["x"]).mean()
    )
    with pytest.raises(op.InputError, match="fitted on a frame"):
        direct(log, target, FrozenEstimator(Ridge().fit(np.eye(3), np.ones(3))))


def test_a_frozen_propensity_model_keeps_its_classes(rng):
    data = pl.DataFrame({"x": rng.normal(size=500), "a": rng.choice(["a", "b"], 500, p=[0.2, 0.8]), "r": 1.0})
    fitted = LogisticRegression().fit(data.select("x").to_pandas(), data["a"])
    chances = fitted.predict_proba(data.select("x").to_pandas())[:, 0]
    propensity = op.EstimatedPropensity(FrozenEstimator(fitted))
    log = op.Log(data, reward="r", action="a", context="x", propensity=propensity)
    found = op.evaluate(log, op.Deterministic(always="a"), op.IPW(), interval=None)
    assert found["IPW"].value == approx(((data["a"] == "a").to_numpy() / chances).mean())


def test_doubly_robust_on_slates_with_item_features():
    market = op.datasets.marketplace(15_000, n_items=300, rankers=["best"], rng=0)
    logger, best = (PlackettLuce("candidates", f"scores_{name}", epsilon=0.05) for name in ("logger", "best"))
    log = market.log(
        reward="dwell", propensity=logger, context=["taste", "appetite"], action_features=market.items
    )
    found = op.compare(log, {"best": best}, op.DR(Ridge()), interval="normal", rng=0)["best"]
    weighted = op.compare(log, {"best": best}, op.IPW(per_decision=True), interval="normal")["best"]
    assert found.low < market.lift("best", "dwell") < found.high
    assert found.high - found.low < 0.5 * (weighted.high - weighted.low)


def test_a_checkpoint_knows_its_action_features(shop, tmp_path):
    data, items, truth = shop

    def study(table):
        table.write_csv(tmp_path / "items.csv")
        task = op.Task(shop_log(data, tmp_path / "items.csv"), Candidates("candidates"), truth)
        return op.ieoe(task, op.DR(by_name()), seeds=2, checkpoint=tmp_path / "study", rng=0)

    first = study(items)
    assert not first.failure_notes()
    assert study(items).to_polars().equals(first.to_polars())
    with pytest.raises(op.InputError):
        study(items.with_columns(pl.col("size") * 2))
