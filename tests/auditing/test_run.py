"""Finding, placing and naming faults in the propensities."""

import numpy as np
import offpolicy as op
import polars as pl
import pytest
from decisions import FAULTS, FAULTY_SEGMENT, audited
from logs import POLICY, frame, log_of


@pytest.mark.parametrize("knows_logger", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_placed_and_named(fault, knows_logger, rng):
    audit = audited(fault, 100_000, rng, knows_logger)
    finding = audit.findings[0]
    assert not audit.passed
    assert (finding.segment, finding.cause) == (FAULTY_SEGMENT, fault.partition(",")[0])
    assert f"In {FAULTY_SEGMENT}: " in repr(audit)


def test_sound_logs_pass(rng):
    audits = [audited(None, 5000, rng) for _ in range(100)]
    assert np.mean([audit.passed for audit in audits]) >= 0.95 - 2 * np.sqrt(0.05 * 0.95 / 100)
    assert audits[0].tests == ["mean weight", "action counts", "calibration", "balance"]


def test_a_fault_that_only_the_balance_shows(rng):
    """Too high where x is positive and too low elsewhere, so that the mean weight is still 1."""
    x = rng.normal(size=50_000)
    log = op.Log({"x": x}, reward=rng.random(50_000), propensity=0.5 / np.where(x > 0, 0.9, 1.1), context="x")
    (finding,) = op.audit(log, 0.5).findings
    assert (finding.tests, finding.place) == (("balance",), "the whole log")
    assert finding.evidence == ("The weights do not balance 'x'.",)


def test_a_fault_that_only_calibration_shows(rng):
    """The logger is sharper than its distribution says, but takes each action as often."""
    favourite = rng.integers(2, size=50_000)
    action = np.where(rng.random(50_000) < 0.9, favourite, 1 - favourite)
    logger = op.EpsilonGreedy(favourite, 0.4, 2)
    log = op.Log(reward=rng.random(50_000), propensity=logger, action=action)
    (finding,) = op.audit(log, logger).findings
    assert finding.tests == ("calibration",)


def test_by_period_and_streamed(either_way, tmp_path):
    market = op.datasets.marketplace(20_000, slots=1, rankers=["better"], lists=False, rng=0)
    is_stale = pl.col("time").dt.day() == 7
    market.frame.with_columns(p=pl.col("p_logger") * pl.when(is_stale).then(0.7).otherwise(1)).write_csv(
        tmp_path / "log.csv"
    )
    log = op.Log(
        tmp_path / "log.csv", reward="click", propensity="p", cluster="user", context=["appetite", "taste"]
    )
    audit = op.audit(log, "p_better", by=op.Period("time", "1d"))
    assert [finding.place for finding in audit.findings] == ["2025-03-07"]
    assert set(audit.skipped) == {"action counts", "calibration"}


@pytest.mark.parametrize(
    "declared", [{"episode": "episode", "step": "step"}, {"sample_weight": "s"}, {"cluster": "user"}]
)
def test_other_units(declared, either_way, tmp_path):
    frame().write_parquet(tmp_path / "log.parquet")
    audit = op.audit(log_of(tmp_path / "log.parquet", context="x", **declared), POLICY, by="country")
    assert audit.passed and "action counts" in audit.tests
    audit.save(tmp_path / "audit.result")
    assert repr(op.load(tmp_path / "audit.result")) == repr(audit)


def test_the_logger_must_be_a_distribution():
    with pytest.raises(op.InputError, match="whole distribution"):
        op.audit(log_of(frame()), "t", logger="p")
