"""Plots draw the numbers of their result, and users' text as text."""

import numpy as np
import offpolicy as op
import pytest
from logs import frame, log_of
from scipy.stats import loguniform

LOG = log_of(frame(), reward_range=(0, 1))
ODD = r"_$\frac{$"


def drawn(ax):
    ax.figure.canvas.draw()
    return ax


def test_intervals():
    for result in (op.evaluate(LOG, {ODD: "t"}), op.compare(LOG, {ODD: "t"})):
        ax, first = drawn(result.plot()), result.estimates[0]
        assert ax.lines[0].get_xdata().tolist() == [first.low, first.high]
        assert "frac" in ax.get_yticklabels()[0].get_text()


def test_the_cdf_with_its_band_and_the_logger():
    found = op.distribution(LOG, "t")
    ax = drawn(found.plot())
    assert ax.get_legend_handles_labels()[1] == ["target", "logger", "95% band (guaranteed)"]
    assert np.array_equal(ax.lines[0].get_ydata(), found.cdf(ax.lines[0].get_xdata()))


def test_weights_clipping_and_sample_size():
    result = op.evaluate(LOG, "t")
    assert drawn(result.diagnostics.plot()).lines[0].get_ydata()[0] == result.diagnostics.max_weight
    assert drawn(op.plot.weights(LOG, "t")).patches[1].get_data().values.sum() == pytest.approx(1)
    assert drawn(op.plot.clipping(LOG, "t")).lines[0].get_ydata()[-1] == pytest.approx(result["IPW"].value)
    sizes, values = drawn(op.plot.sample_size(LOG, "t", rng=0)).lines[0].get_data()
    assert (sizes[-1], values[-1]) == pytest.approx((3000, result["SNIPW"].value)) and sizes[0] < 300


def test_a_study():
    study = op.ieoe(
        op.Task(LOG, "t", 0.5), {ODD: op.IPW(clip=loguniform(1, 100)), "b": op.SNIPW()}, seeds=30, rng=0
    )
    points, shares = drawn(study.plot()).lines[1].get_data()
    assert np.array_equal(shares, study.error_cdf(points)["b"])
    assert len(drawn(study.plot_density()).get_legend().texts) == 2
    assert np.array_equal(
        drawn(study.plot_hyperparameter(ODD, "clip")).collections[0].get_offsets()[:, 1],
        study.squared_errors[ODD],
    )
    assert len(drawn(study.summary().plot()).patches) == 2


def test_a_long_label_keeps_its_ends():
    result = op.evaluate(LOG, "t", {"first" + "x" * 300 + "last": op.IPW()})
    (label,) = (tick.get_text() for tick in drawn(result.plot()).get_yticklabels())
    assert label == "first" + "x" * 15 + "…" + "x" * 15 + "last"
