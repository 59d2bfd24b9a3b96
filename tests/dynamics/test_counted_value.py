"""FQE with a count model."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from markov import LOGGER, POLICY, TARGET, counted_value, estimate, fit_of, log_of, play, true_value
from offpolicy.cli import main

FQE = op.FQE(op.Tabular())


def test_by_hand():
    # In "a", going left ends with 1, and going right earns 0 and leads to "b", which ends with 4 or 2.
    columns = {
        "id": [0, 1, 1, 2, 2],
        "s": ["a", "a", "b", "a", "b"],
        "a": ["left", "right", "left", "right", "left"],
        "r": [1, 0, 4, 0, 2],
        "target": [0.25, 0.75, 0.5, 0.75, 0.5],
    }
    log = op.Log(columns, reward="r", action="a", context="s", episode="id", discount=0.5)
    assert estimate(log, "target", FQE).value == pytest.approx(0.25 * 1 + 0.75 * 0.5 * 3)


@pytest.mark.parametrize(
    ("steps", "horizon", "discount"), [(30, 30, 1), (8, 30, 1), (8, 200, 0.9), (8, None, 1)]
)
def test_it_agrees_with_dense_arrays(steps, horizon, discount, rng):
    columns = play(200, steps, rng, noise=1)
    value = estimate(log_of(columns, horizon=horizon, discount=discount), POLICY, FQE).value
    assert value == pytest.approx(counted_value(columns, horizon or 1000, discount), rel=1e-7)


def test_every_form_of_the_log_and_policy_agrees(rng, tmp_path, either_way):
    columns = play(300, 12, rng)
    expected = counted_value(columns, 40)
    frame = pl.DataFrame(columns).with_columns(
        target=TARGET[columns["s"], columns["a"]],
        name=pl.format("room {}", "s"),
        next_name=pl.when(~pl.col("ended")).then(pl.format("room {}", "next")),
        high=pl.col("s") // 2,
        low=pl.col("s") % 2,
        next_high=pl.col("next") // 2,
        next_low=pl.col("next") % 2,
    )
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0)
    shuffled.write_csv(tmp_path / "log.csv")
    shuffled.write_parquet(tmp_path / "log.parquet")
    for data in (shuffled, shuffled.to_pandas(), tmp_path / "log.csv", tmp_path / "log.parquet"):
        for context, following in [
            ("s", "next"),
            ("name", "next_name"),
            (["high", "low"], ["next_high", "next_low"]),
        ]:
            log = log_of(data, context=context, next_context=following, horizon=40)
            found = estimate(log, POLICY if context == "s" else "target", FQE)
            assert found.value == pytest.approx(expected)
            assert 0.2 < fit_of(log, "target", FQE).model_error.refits.std() < 1.5
    lists = frame.group_by("id", maintain_order=True).agg(pl.all())
    assert estimate(log_of(lists, episode=None, step=None, horizon=40), POLICY, FQE).value == pytest.approx(
        expected
    )


def test_segments_have_their_own_models(rng):
    columns = play(400, 20, rng)
    columns["site"] = columns["id"] % 2
    columns["r"] = columns["r"] * (1 + columns["site"])
    result = op.evaluate(log_of(columns, horizon=20), POLICY, FQE, by="site")
    for site, found in enumerate(result.estimates):
        part = {name: values[columns["site"] == site] for name, values in columns.items()}
        assert found.value == pytest.approx(counted_value(part, 20))


def test_sample_weights_count(rng):
    columns = play(200, 20, rng)
    columns["w"] = 1.0 + columns["id"] % 3
    found = estimate(log_of(columns, horizon=20, sample_weight="w"), POLICY, FQE)
    assert found.value == pytest.approx(counted_value(columns, 20, weights=columns["w"]))


def test_refits_resample_whole_clusters(rng):
    columns = play(200, 20, rng)
    copies = {name: np.tile(values, 9) for name, values in columns.items()}
    copies["copy"] = np.arange(9).repeat(len(columns["id"]))
    logs = [log_of(copies, episode=["id", "copy"], cluster=cluster, horizon=20) for cluster in (None, "id")]
    apart, together = (fit_of(log, POLICY, FQE).model_error.refits.std() for log in logs)
    assert 2 < together / apart < 4.5


@pytest.mark.parametrize("options", [{}, {"next_context": None}])
def test_the_interval_covers_and_is_narrow_on_cut_episodes(options, rng):
    truth = true_value(100)
    found = [
        estimate(log_of(play(300, 10, rng), horizon=100, **options), POLICY, FQE, rng=rng) for _ in range(100)
    ]
    assert sum(each.low <= truth <= each.high for each in found) >= 90
    assert np.mean([each.high - each.low for each in found]) < 5.5 * np.std([each.value for each in found])
    assert all(each.reliable for each in found)
    assert "Markov" in " ".join(found[0].caveats)


def test_a_true_lift_of_0_gets_no_verdict(rng):
    policies = {"same": op.PolicyTable.from_array(LOGGER), "better": POLICY}
    verdicts = []
    for _ in range(40):
        lifts = op.compare(log_of(play(3000, 10, rng), horizon=100), policies, FQE, rng=rng)
        verdicts.append((lifts["same"].low <= 0 <= lifts["same"].high, lifts["better"].verdict == "better"))
    assert np.sum(verdicts, 0).min() >= 37


def test_lifts_are_paired(rng):
    log = log_of(play(300, 30, rng), horizon=30)
    near = op.PolicyTable.from_array(0.95 * TARGET + 0.05 * LOGGER)
    lift = op.compare(log, {"near": near}, FQE, baseline=POLICY, rng=0)["near"]
    alone = estimate(log, POLICY, FQE)
    assert lift.high - lift.low < (alone.high - alone.low) / 3


@pytest.mark.parametrize("propensity", ["p", None])
def test_an_action_that_the_logger_avoids_widens_the_interval(propensity, rng):
    timid = LOGGER.copy()
    timid[3] = 1, 0
    columns = play(500, 30, rng, timid)
    log = log_of({**columns, "s": columns["s"]}, horizon=30, propensity=propensity)
    found = estimate(log, POLICY, FQE)
    assert found.value < true_value(30) - 1
    assert not found.reliable and "too little" in " ".join(found.reasons)
    assert fit_of(log, POLICY, FQE).model_error.above > 1


def test_the_weights_expose_a_context_that_is_no_state(rng):
    # The second step pays for the first one's action, which the context forgets.
    actions = rng.integers(2, size=(4000, 2))
    rewards = np.column_stack([np.zeros(4000), actions[:, 0]])
    log = op.Log(reward=rewards, action=actions, propensity=0.5, context=np.zeros((4000, 2), int))
    found = estimate(log, op.PolicyTable.from_array([[0.1, 0.9]]), FQE)
    assert found.value == pytest.approx(0.5, abs=0.05) and not found.reliable


def test_episodes_that_never_end_do_not_settle():
    columns = {"s": [0, 0, 0], "a": [0, 0, 1], "r": [1, 1, 0], "ended": [0, 0, 1], "id": [0, 0, 0]}
    log = log_of(columns, step=None, propensity=None, next_context=None)
    assert "does not settle" in " ".join(estimate(log, op.Deterministic(always=0), FQE).reasons)


def test_refusals(rng):
    columns = play(50, 10, rng)
    with pytest.raises(op.InputError, match="same context"):
        op.evaluate(log_of(columns), rng.random(len(columns["s"])), FQE)
    with pytest.raises(op.InputError, match="needs the action"):
        op.evaluate(log_of(columns, action=None), 0.5, FQE)
    with pytest.raises(op.InputError, match="few values"):
        ids = np.arange(5000)
        op.evaluate(op.Log(reward=ids, action=ids, context=ids), 0.5, FQE)
    columns["next"] = np.where(columns["t"] == 9, np.nan, columns["next"])
    with pytest.raises(
        op.InputError, match=r"next_context column 'next' must have a value, but is NaN in row \d+"
    ):
        op.evaluate(log_of(columns), POLICY, FQE)


@pytest.mark.parametrize("interval", ["normal", "bootstrap"])
def test_other_intervals_leave_the_models_error_out(interval, rng):
    found = estimate(log_of(play(300, 20, rng), horizon=20), POLICY, FQE, interval=interval)
    assert "Only the default interval" in " ".join(found.reasons)


def test_a_policy_may_beat_every_logged_episode(rng):
    actions = rng.integers(2, size=(200, 30))
    log = op.Log(reward=actions, action=actions, propensity=0.5)
    found = estimate(log, op.EpsilonGreedy(op.Deterministic(always=1), 0.1, 2), FQE)
    assert found.value == pytest.approx(28.5) and actions.sum(1).max() < 25
    assert "outside the range" not in " ".join(found.reasons)


def test_a_few_episodes_are_too_few_to_resample(rng):
    assert "too few" in " ".join(estimate(log_of(play(10, 20, rng), horizon=20), POLICY, FQE).reasons)


def test_the_command(rng, tmp_path, capsys):
    columns = play(2000, 8, rng)
    frame = pl.DataFrame(columns).with_columns(
        target=TARGET[columns["s"], columns["a"]], done=pl.col("ended") | (pl.col("t") == 7)
    )
    frame.write_csv(tmp_path / "log.csv")
    flags = (
        "--reward r --propensity p --action a --context s --done done --terminated ended --next-context next"
    )
    flags += " --horizon 20 --policy target --estimator FQE --model tabular --format json --strict"
    assert main(["evaluate", str(tmp_path / "log.csv"), *flags.split()]) == 0
    assert f"{counted_value(columns, 20):.10f}"[:8] in capsys.readouterr().out


def test_a_study_resamples_it(rng):
    task = op.Task(log_of(play(300, 20, rng), horizon=20), POLICY, true_value(20))
    estimators = {"FQE": FQE, "DR": op.DR(op.Tabular()), "IPW": op.IPW()}
    study = op.ieoe(task, estimators, seeds=20)
    assert not study.failures and study.cvar()["FQE"] < study.cvar()["IPW"] / 10
    assert 0.1 < np.std([row["estimate"] for row in study.records() if row["estimator"] == "FQE"]) < 1
