"""The command line."""

import csv
import io
import json
import shlex
import subprocess
import sys

import offpolicy as op
import polars as pl
import pytest
from logs import ab_log, frame, log_of, numbers
from offpolicy.cli import main

DATA = frame()
LOG = "log.csv --reward r --propensity p"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("log.csv")

    def run(line, code=0):
        assert main(shlex.split(line)) == code
        return capsys.readouterr()

    return run


def printed(output):
    return [[own[name] for name in ("value", "low", "high")] for own in json.loads(output.out)["estimates"]]


def test_evaluate_prints_the_librarys_result(run):
    expected = op.evaluate(log_of(DATA), "t")
    output = run(f"evaluate {LOG} --policy t --format json")
    assert printed(output) == pytest.approx(numbers(expected))
    assert json.loads(output.out)["diagnostics"]["units"] == 3000 and not output.err
    assert repr(expected) in run(f"evaluate {LOG} --policy t").out
    rows = list(csv.DictReader(io.StringIO(run(f"evaluate {LOG} --policy t --format csv").out)))
    assert float(rows[1]["value"]) == pytest.approx(expected["SNIPW"].value)


def test_estimators_policies_metrics_and_segments(run):
    pl.DataFrame({"a": range(4), "probability": [0.1, 0.2, 0.3, 0.4]}).write_csv("table.csv")
    policies = {"table": op.PolicyTable("table.csv"), "flat": op.Uniform(4)}
    log = log_of(DATA, reward={"r": "r", "r/click": op.Ratio("r", "click")})
    expected = op.evaluate(log, policies, [op.IPW(clip=2), op.SNIPW()], by="country")
    flags = (
        "--reward r/click --action a --policy table=table.csv --policy flat=uniform:4 --by "
        "country --format json"
    )
    found = run(f"evaluate {LOG} {flags} --estimator 'ipw(clip=2)' --estimator SNIPW")
    assert printed(found) == pytest.approx(numbers(expected))
    given = run(f"evaluate {LOG} --policy t --estimator DM --predictions q v --format json")
    assert printed(given)[0][0] == pytest.approx(DATA["v"].mean())
    fitted = run(f"evaluate {LOG} --action a --context x --policy uniform:4 --model linear --format json")
    assert printed(fitted)[2][0] == pytest.approx(0.5, abs=0.02)


def test_distribution(run):
    found = run(
        f"distribution {LOG} --policy t --reward-range -1 1 --statistic cvar:0.1,upper --statistic "
        "median --format json"
    )
    expected = op.distribution(log_of(DATA, reward_range=(-1, 1)), "t").bounds(
        [op.CVaR(0.1, "upper"), op.Quantile(0.5)]
    )
    assert printed(found) == pytest.approx(numbers(expected))


def test_compare_gates_a_pipeline(run):
    flags = f"compare {LOG} --action a --policy good=deterministic:3"
    assert "better" in run(f"{flags} --require better").out
    run(f"{flags} --policy bad=deterministic:0 --require better", 4)
    run(f"{flags} --policy bad=deterministic:0 --require any-better")
    run(f"{flags} --policy bad=deterministic:0 --baseline good --require not-worse", 4)
    run(f"compare {LOG} --policy 0.9 --require not-worse", 4)
    run(f"{flags} --interval none --require not-worse", 2)


def test_ieoe(run, rng):
    ab_log(5000, rng).write_parquet("test.parquet")
    flags = (
        "--arm arm --reward r --propensity p --policy A=A --policy B=B --estimator SNIPW --estimator IPW:0.5"
    )
    found = json.loads(run(f"ieoe test.parquet {flags} --seeds 50 --format json --report out.html").out)
    assert found["can_rank"] and found["scores"][0]["estimator"] == "SNIPW"


def test_summarise_and_merge(run):
    for index, part in enumerate(DATA.iter_slices(1000)):
        part.write_parquet(f"{index}.parquet")
        run(
            f"summarise {index}.parquet --reward r --propensity p --policy t --reward-range 0 1 --out "
            f"{index}.summary"
        )
    run("merge 0.summary 1.summary --out 0.summary")
    assert printed(run("merge 0.summary 2.summary --format json")) == pytest.approx(
        numbers(op.evaluate(log_of(DATA), "t"))
    )
    assert "guaranteed" in run("merge 0.summary --statistic cvar:0.1").out
    assert "count twice" in run("merge 0.summary 1.summary", 2).err
    assert "left as it is" in run(f"summarize {LOG} --policy t --out log.csv", 2).err


def test_an_unreliable_result_warns_or_fails(run):
    assert run(f"evaluate {LOG} --policy 0.9").err.startswith("warning: Unreliable")
    run(f"evaluate {LOG} --policy 0.9 --strict", 3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate log.csv --reward clik --propensity p --policy t", "Did you mean 'click'?"),
        ("evaluate none.csv --reward r --propensity p --policy t", "No file matches"),
        (f"evaluate {LOG}", "--policy"),
        (f"evaluate {LOG} --policy t --estimator SNIPS", "Did you mean 'SNIPW'?"),
        (f"evaluate {LOG} --policy t --estimator IPW(limit=2)", "limit"),
        (f"evaluate {LOG} --policy t --confidence 95", "confidence"),
        (f"evaluate {LOG} --policy x", "must be a probability"),
        (f"evaluate {LOG} --policy t --report none/out.html", "Cannot write"),
        (f"distribution {LOG} --policy t", "range of returns"),
        ("merge log.csv", "damaged"),
        ("evalute", "evaluate"),
    ],
)
def test_mistakes_get_a_message(run, line, message):
    assert message in run(line, 2).err


def test_a_report_never_replaces_the_log(run):
    run(f"evaluate {LOG} --policy t --report log.csv", 2)
    assert len(pl.read_csv("log.csv")) == 3000


def test_names_stay_text(run, tmp_path):
    names = ["=cmd()", "<script>alert(1)</script>", "[bold]$\\frac{$\x1b[31m"]
    DATA.with_columns(pl.col("country").replace(["DE", "FR", "US"], names)).write_parquet("odd.parquet")
    line = "evaluate odd.parquet --reward r --propensity p --policy t --by country"
    table = run(f"{line} --report out.html").out
    assert "[bold]$\\frac{$\\x1b[31m" in table and "\x1b" not in table
    page = (tmp_path / "out.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and page.count("<img") == 3
    assert "'=cmd()" in run(f"{line} --format csv").out


@pytest.mark.parametrize("command", ["evaluate", "distribution", "compare", "ieoe", "summarize", "merge"])
def test_help_has_an_example(run, command):
    assert f"Example: offpolicy {command}" in run(f"{command} --help").out


def test_the_demo(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "offpolicy", "demo"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    pictures = sorted(path.relative_to(tmp_path) for path in tmp_path.rglob("*.png"))
    assert len(pictures) == 2 and all(str(path) in done.stdout for path in pictures)
    assert "SNDR" in done.stdout and "truth" in done.stdout and "Seeds" in done.stderr
