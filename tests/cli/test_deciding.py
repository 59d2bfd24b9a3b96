"""The commands that gate a release."""

import json

import offpolicy as op
import polars as pl
import pytest
from offpolicy.cli import main

LOG = "--reward revenue --reward click --reward hide --minimize hide --propensity p_logger --cluster user"
GOALS = "--goal click --guardrail hide=2%"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    frame = op.datasets.marketplace(100_000, slots=1, lists=False, rng=0).frame
    frame = frame.with_columns(pl.col("country").replace("US", "<b>$US$</b>"))
    frame.write_parquet(folder / "sound.parquet")
    stale = pl.col("p_logger") * pl.when(pl.col("country") == "JP").then(0.8).otherwise(1)
    frame.with_columns(p_logger=stale).write_parquet(folder / "stale.parquet")
    return folder


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda line: main(line.split())


def test_decide_exits_with_0_only_for_a_winner(run, capsys):
    assert run(f"decide sound.parquet {LOG} {GOALS} --policy p_clickbait --policy p_best --format json") == 0
    document = json.loads(capsys.readouterr().out)
    assert document["winner"] == "p_best"
    assert [each["verdict"] for each in document["policies"]] == ["ship", "do not ship"]
    assert run(f"decide sound.parquet {LOG} {GOALS} --policy p_clickbait --policy p_same") == 4
    assert run(f"decide sound.parquet {LOG} --goal click --guardrail hide=much --policy p_same") == 2


def test_not_worse_needs_the_loss_ruled_out(run):
    line = (
        "compare sound.parquet --reward revenue --propensity p_logger --policy p_same --relative "
        "--require not-worse"
    )
    assert [run(line), run(f"{line} --margin 0.2")] == [4, 0]


def test_the_report_opens_with_the_decision_and_holds_the_audit(run, folder, capsys):
    run(f"decide stale.parquet {LOG} {GOALS} --policy p_best --by time:1w --by country --report page.html")
    page = (folder / "page.html").read_text("utf-8")
    assert (
        page.index("Ship nothing yet") < page.index("the propensities are wrong in JP") < page.index("<h2>")
    )
    assert "By period: hide" in page and "<b>$US$" not in page and "&lt;b&gt;$US$" in page
    assert "In JP: The mean weight is 1.2" in capsys.readouterr().err


def test_audit(run, capsys):
    assert run(f"audit sound.parquet {LOG} --policy p_best --by country") == 0
    capsys.readouterr()
    assert run(f"audit stale.parquet {LOG} --policy p_best --by country --format csv") == 4
    assert capsys.readouterr().out.splitlines()[1].startswith("JP,mean weight,stale,")


def test_plan(run, folder, capsys):
    assert run(f"plan sound.parquet {LOG} --metric click --policy p_better --lift 1% --format json") == 0
    log = op.Log(folder / "sound.parquet", reward="click", propensity="p_logger", cluster="user")
    assert json.loads(capsys.readouterr().out)["units"] == op.plan(log, "p_better", lift=0.01).units
