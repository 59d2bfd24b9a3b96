"""Vowpal Wabbit's logs."""

import offpolicy as op
import pytest


def test_dsjson(data):
    found = op.evaluate(op.convert.from_vw(data / "vw" / "dsjson_cb.json"), op.Uniform("n_actions"))
    assert (found["IPW"].value, found["SNIPW"].value) == pytest.approx((0.153453, 0.169014), abs=1e-6)
    assert found.diagnostics.rows == 23
