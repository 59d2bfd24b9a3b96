"""The code in the README, the docs and the examples."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from logs import ab_log
from offpolicy.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_pages_code_runs(page, capsys):
    exec("\n".join(blocks(page, "python")), {"__name__": __name__})
    printed = capsys.readouterr().out
    assert printed == blocks(page, "text")[0] if page.name == "README.md" else printed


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
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text("utf-8").lower()


def test_the_reference_is_current():
    builder = runpy.run_path(ROOT / "docs" / "build_reference.py")
    assert builder["page"]() == builder["PAGE"].read_text("utf-8")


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
