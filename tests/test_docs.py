"""The code in the README, the docs and the examples."""

import inspect
import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import offpolicy as op
import pytest
from logs import ab_log
from offpolicy.cli import main

ROOT = Path(__file__).parents[1]
MANUAL = runpy.run_path(ROOT / "docs" / "refresh.py")
PAGES = MANUAL["PAGES"]
NUMBER = re.compile(r"\d[\d,]*\.?\d*(?:e[-+]?\d+)?")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_page_shows_what_its_code_prints(page):
    """A model's fit differs a little between processors, so numbers may too."""
    texts = MANUAL["rerun"](page), page.read_text("utf-8")
    printed, shown = (NUMBER.sub("#", text).split() for text in texts)
    assert printed == shown, "Run docs/refresh.py."
    printed, shown = ([float(number.replace(",", "")) for number in NUMBER.findall(text)] for text in texts)
    assert printed == pytest.approx(shown, rel=0.02), "Run docs/refresh.py."


def test_the_commands_run():
    ab_log(5000, np.random.default_rng(0)).with_columns(country="arm").rename(
        {"r": "click", "B": "p_new", "arm": "variant"}
    ).write_csv("clicks.csv")
    for line in blocks(ROOT / "docs" / "command-line.md", "sh")[0].splitlines():
        assert main(shlex.split(line)[1:]) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_reference_has_every_public_name():
    listed = set(re.findall(r"^::: ([\w.]+)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE))
    modules = [getattr(op, name) for name in op.__all__ if inspect.ismodule(getattr(op, name))]
    covered = {
        name for module in modules if module.__name__ in listed for name in getattr(module, "__all__", ())
    }
    assert {name for name in op.__all__ if f"offpolicy.{name}" not in listed} <= covered


def test_the_recommender_decision():
    lifts = runpy.run_path(ROOT / "examples" / "recommender_decision.py")["lifts"]
    assert lifts["more music"].low < 0.07 / (0.17 / 3) - 1 < lifts["more music"].high
    assert (lifts["more music"].verdict, lifts["more news"].verdict) == ("better", "worse")


def test_the_treatments_tail_risk():
    found = runpy.run_path(ROOT / "examples" / "treatment_tail_risk.py")
    assert (found["on_average"].verdict, found["in_the_tail"].verdict) == ("better", "worse")


def test_the_estimator_benchmark():
    study = runpy.run_path(ROOT / "examples" / "estimator_benchmark.py")["study"]
    assert not study.failures and study.cvar()["DR"] < study.cvar()["DM"]
