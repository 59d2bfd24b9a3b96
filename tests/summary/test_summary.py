"""Summaries that are saved and added up."""

import zipfile
from pathlib import Path

import offpolicy as op
import polars as pl
import pytest
from logs import frame, log_of, numbers
from numpy.testing import assert_allclose

DATA = frame(6000)

FOUR = [op.Mean(), op.Variance(), op.Quantile(0.5), op.CVaR(0.25)]

SAVED = Path(__file__).parents[1] / "saved"


def ranged(data, **options):
    return log_of(data, reward_range=(0, 1), **options)


def summed(**options):
    return sum(op.summarize(ranged(part), "t", **options) for part in DATA.iter_slices(1500))


@pytest.mark.parametrize("interval", ["normal", "guaranteed", "anytime"])
@pytest.mark.parametrize("by", [None, "country"])
def test_the_sum_gives_the_whole_logs_intervals(interval, by):
    whole = op.evaluate(ranged(DATA), "t", interval=interval, max_weight=20, by=by)
    assert_allclose(
        numbers(summed(max_weight=20, by=by).evaluate(interval=interval)), numbers(whole), rtol=1e-6
    )


def test_parts_may_lack_segments():
    total = sum(op.summarize(ranged(part), "t", by="country") for part in DATA.partition_by("country"))
    whole = op.evaluate(ranged(DATA), "t", by="country", interval="normal")
    assert_allclose(numbers(total.evaluate(interval="normal")), numbers(whole), rtol=1e-9)


@pytest.mark.parametrize("declared", [{}, {"cluster": "user"}, {"sample_weight": "s"}])
def test_the_default_interval_of_merged_parts_is_that_of_the_whole(declared, tmp_path):
    estimators = [op.IPW(), op.SNIPW(), op.DM(op.Predictions("q", "v"))]
    parts = DATA.with_columns(part=pl.col("user").str.slice(-1)).partition_by("part")
    summaries = [op.summarize(log_of(part, **declared), "t", estimators, disjoint=True) for part in parts]
    sum(summaries).save(tmp_path / "all.summary")
    merged = op.load(tmp_path / "all.summary").evaluate()
    assert {each.method for each in merged.estimates} == {"calibrated"}
    assert_allclose(
        numbers(merged), numbers(op.evaluate(log_of(DATA, **declared), "t", estimators)), rtol=1e-9
    )


def test_parts_with_one_seed_draw_apart():
    """Nearly equal parts with equal draws would make the interval twice too wide."""
    parts = [DATA.with_columns(pl.col("r") * (1 - 1e-9 * copy)) for copy in range(4)]
    total = sum(op.summarize(ranged(part), "t", resamples=2000, rng=0) for part in parts)
    bootstrap, normal = (numbers(total.evaluate(interval=kind)) for kind in ("bootstrap", "normal"))
    assert_allclose(bootstrap[:, 2] - bootstrap[:, 1], normal[:, 2] - normal[:, 1], rtol=0.1)


def test_a_saved_histogram_gives_brackets_and_bounds():
    binned, exact = summed().distribution(), op.distribution(ranged(DATA), "t")
    assert (binned.mean(), binned.variance()) == pytest.approx((exact.mean(), exact.variance()))
    for own in FOUR[2:]:
        low, high = binned.statistic(own)
        assert low <= exact.statistic(own) <= high < low + 1e-3
    assert_allclose(numbers(binned.bounds(FOUR)), numbers(exact.bounds(FOUR)), atol=2e-3)


def test_edges_come_from_an_earlier_summary():
    first = op.summarize(log_of(DATA[:3000]), "t", edges="data")
    low, high = (first + op.summarize(log_of(DATA[3000:]), "t", edges=first)).distribution().quantile(0.5)
    assert low <= op.distribution(log_of(DATA), "t").quantile(0.5) <= high
    with pytest.raises(op.InputError, match="histogram edges"):
        first + op.summarize(log_of(DATA[3000:]), "t", edges="data")


@pytest.mark.parametrize(
    ("policy", "options", "message"),
    [
        ("p", {}, "policy"),
        ("t", {"estimators": [op.IPW(clip=2), op.SNIPW()]}, "estimators"),
        ("t", {"by": "country"}, "segments"),
        ("t", {"max_weight": 50}, "weight caps"),
        ("t", {"resamples": 10}, "resamples"),
        ("t", {}, "count twice"),
    ],
)
def test_different_set_ups_are_refused(policy, options, message):
    with pytest.raises(op.InputError, match=message):
        op.summarize(ranged(DATA), "t") + op.summarize(ranged(DATA), policy, **options)


def test_clusters_merge_only_once_declared_disjoint():
    parts = [op.summarize(ranged(part, cluster="episode"), "t") for part in DATA.partition_by("country")]
    with pytest.raises(op.InputError, match="disjoint=True"):
        sum(parts)
    whole = op.evaluate(ranged(DATA, cluster="episode"), "t", interval="normal")
    assert_allclose(
        numbers(op.Summary.merge(parts, disjoint=True).evaluate(interval="normal")), numbers(whole)
    )


def test_it_refuses_what_it_does_not_list():
    summary = op.summarize(log_of(DATA), "t")
    assert summary.supports == ["auto", "normal"]
    for ask in (
        summary.distribution,
        *(lambda kind=kind: summary.evaluate(interval=kind) for kind in ("bootstrap", "guaranteed")),
    ):
        with pytest.raises(op.InputError):
            ask()


def test_damage_anywhere_is_refused_or_harmless(tmp_path, rng):
    path, summary = tmp_path / "summary", op.summarize(ranged(DATA[:20]), "t", edges=None)
    summary.save(path)
    content, refused = path.read_bytes(), 0
    for place in [*rng.integers(len(content), size=150), *range(len(content) - 250, len(content))]:
        flipped = content[:place] + bytes([content[place] ^ 1 << place % 8]) + content[place + 1 :]
        for damaged in (content[:place], flipped):
            path.write_bytes(damaged)
            try:
                assert repr(op.Summary.load(path).evaluate()) == repr(summary.evaluate())
            except op.InputError:
                refused += 1
    assert refused > 550


@pytest.mark.parametrize("member", ["header.json", "moments.f64"])
def test_an_edited_archive_is_refused(member, tmp_path):
    with (
        zipfile.ZipFile(SAVED / "version-1.summary") as old,
        zipfile.ZipFile(tmp_path / "edited", "w") as new,
    ):
        for name in old.namelist():
            content = old.read(name)
            edited = content.replace(b'"tail": 0', b'"tail": 9') if name == "header.json" else content[::-1]
            new.writestr(name, edited if name == member else content)
    with pytest.raises(op.InputError, match="changed since it was saved"):
        op.Summary.load(tmp_path / "edited")


def test_other_files_are_named_for_what_they_are(tmp_path):
    with pytest.raises(op.InputError, match="holds an offpolicy study, not a summary"):
        op.Summary.load(SAVED / "version-1.study")
    with zipfile.ZipFile(tmp_path / "later", "w") as archive:
        archive.writestr("header.json", '{"format": "offpolicy summary", "version": 99}')
    with pytest.raises(op.InputError, match="version 99"):
        op.Summary.load(tmp_path / "later")
