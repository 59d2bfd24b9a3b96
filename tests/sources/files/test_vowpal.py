"""Vowpal Wabbit's logs. The expected values are what the `vowpalwabbit` package, version 9.11, parses."""

import json

import numpy as np
import offpolicy as op
import pytest
from offpolicy.cli import main
from offpolicy.sources import Field
from pytest import approx


def columns(log):
    return log.source.collect([Field(name, "input") for name in log.source.names]).data


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        is_text = isinstance(content, str)
        path = tmp_path / ("log.vw" if is_text else "log.json")
        lines = (line if isinstance(line, str) else json.dumps(line) for line in content)
        path.write_text(content if is_text else "\n".join(lines))
        return op.convert.from_vw(path, **options)

    return read


def ipw(log, policy):
    return op.evaluate(log, policy, op.IPW(), interval=None)["IPW"].value


@pytest.mark.parametrize(
    ("name", "rows", "weighted_rewards", "actions", "choices"),
    [
        ("cats.acpx", 57, -529850.7, 535306, None),
        ("cb_load.dat", 113, 98.31357, 189, 791),
        ("cb_multi_cost.dat", 5, -12.85714, 7, None),
        ("cb_simple_pdrop.json", 1, 2, 1, 2),
        ("cb_test.ldf", 2, -2, 1, 5),
        ("cb_test256.json", 260, -260, 130, 650),
        ("ccb_data.json", 66, 113.44, 93, 257),
        ("ccb_reuse_small.data", 4, 0, 3, 8),
        ("ccb_test.dat", 45, 29.70028, 100, 180),
        ("decisionservice.json", 3, 2.448979, 27, 36),
        ("dsjson_cb.json", 23, 14.11765, 30, 92),
        ("slates_simple.txt", 4, -2.666667, 2, 10),
    ],
)
def test_its_own_samples(data, name, rows, weighted_rewards, actions, choices):
    """The figures are sums over the rows."""
    log = op.convert.from_vw(data / "vw" / name)
    frame = columns(log)
    assert len(frame) == rows
    assert (frame["reward"] / frame[:, 1]).sum() == approx(weighted_rewards, rel=1e-6)
    assert np.floor(frame["action"].to_numpy()).sum() == actions
    assert (frame["n_actions"].sum() if "n_actions" in frame else None) == choices
    assert log.is_continuous == name.startswith("cats")
    assert log.structure.is_episodic == name.startswith(("ccb", "slates"))


def test_the_uniform_policy_on_a_sample(data):
    result = op.evaluate(op.convert.from_vw(data / "vw" / "dsjson_cb.json"), op.Uniform("n_actions"))
    assert (result["IPW"].value, result["SNIPW"].value) == approx((0.153453, 0.169014), abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "1:-1:0.5 | a:2\n2:0:0.25 | b\n\n2:-0.5:0.5 tag| c\n",
        "shared | s\n0:-1:0.5 | a\n| b\n\n| a\n7:0:0.25 | b\n\nshared | s\n| a:1\n0:-0.5:0.5 | b\n",
        "1:-1:0.5 | a\r2:0:0.25 | b\r2:-0.5:0.5 | c\r",
        "0:-1:0.5 | a\r\n| b\r\n\r\n| a\r\n0:0:0.25 | b\r\n\r\n\r\n| a\r\n0:-0.5:0.5 | b",
    ],
)
def test_vowpal_wabbit_text(text, tmp_path, either_way):
    (tmp_path / "log.vw").write_bytes(text.encode())
    log = op.convert.from_vw(tmp_path / "log.vw")
    assert op.evaluate(log, op.Deterministic(1))["IPW"].value == pytest.approx(1 / 3)
    assert op.evaluate(log, op.Uniform(2))["SNIPW"].value == pytest.approx(1.5 / 4)


def test_dsjson(tmp_path):
    event = {"_label_cost": -1, "_label_probability": 0.5, "_label_Action": 2, "a": [2, 1]}
    lines = [
        event,
        {**event, "_label_cost": 0, "pdrop": 0.75},
        {**event, "_skipLearn": True},
        {"RewardValue": 1},
        [1],
    ]
    (tmp_path / "log.json").write_text("\n".join(map(json.dumps, lines)))
    assert op.evaluate(op.convert.from_vw(tmp_path / "log.json"), op.Uniform("n_actions"))["IPW"].value == 0.2


@pytest.mark.parametrize(
    "text", ["1:x:0.5 | a", "1:1 | a", "| a\n| b", "0:1:0.5 | a\n0:1:0.5 | b\n| c\n| d\n| e", "", "\udcff"]
)
def test_bad_vowpal_wabbit_text(text, tmp_path):
    (tmp_path / "log.vw").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(op.InputError):
        op.evaluate(op.convert.from_vw(tmp_path / "log.vw"), 0.5)


@pytest.mark.parametrize(
    ("text", "decisions"),
    [
        ("1:-1 2:-3:0.5 | x", [(3, 0.5, 1)]),
        ("1 2:-3:0.5 3 | x", [(3, 0.5, 1)]),
        ("1:-1:0.5 'a:b| x\n'c:d| y\n2:0:0.25 e:f| z", [(1, 0.5, 0), (0, 0.25, 1)]),
        ("id:7\t2:-1:0.5 | x", [(1, 0.5, 1)]),
        ("| a\n3:-1:0.5 | b\n| c\n| d\n1:0:0.25 | e\n| f", [(1, 0.5, 2), (0, 0.25, 0)]),
        ("5:-1:1 | a\n\n" * 3 + "| a\n5:0:0.5 | b", [(1, 1, 0)] * 3 + [(0, 0.5, 1)]),
        ("shared | s\n| a\n| b\n\nshared | s\n| a\n0:-1:0.5 | b", [(1, 0.5, 1)]),
        ("ca 1.5:-2:4 | x\nca | y", [(2, 4, 1.5)]),
    ],
)
def test_labels_are_cut_out_as_it_does(text, decisions, read):
    assert columns(read(text))[:, :3].rows() == decisions


CCB_TEXT = """ccb shared | s
ccb action | a
ccb action | b
ccb action | c
ccb slot 2:-1:0.5,0:0.25,1:0.25 | x
ccb slot 0:-2:0.25 0,1,2 | y
"""
CCB_SLOTS = [
    {"_label_cost": -1, "_a": [2, 0, 1], "_p": [0.5, 0.25, 0.25]},
    {"_label_cost": -2, "_a": [0, 1], "_p": [0.25, 0.75]},
]
SLATE_TEXT = """slates shared -3 | s
slates action 0 | a
slates action 0 | b
slates action 0 | c
slates action 1 | d
slates action 1 | e
slates slot 2:0.5 | x
slates slot 0:0.25,1:0.75 | y
"""
SLATE_EVENT = {
    "_label_cost": -3,
    "_outcomes": [{"_a": 2, "_p": 0.5}, {"_a": [0, 1], "_p": [0.25, 0.75]}],
    "c": {"_multi": [{"_slot_id": slot} for slot in (0, 0, 0, 1, 1)], "_slots": [{}, {}]},
}


@pytest.mark.parametrize(
    "content",
    [
        CCB_TEXT,
        [{"c": {"_multi": [{}] * 3, "_slots": [{}, {}]}, "_outcomes": CCB_SLOTS}],
        [{"_multi": [{}] * 3, "_slots": CCB_SLOTS}],
        SLATE_TEXT,
        [SLATE_EVENT],
    ],
)
def test_slots_are_the_steps_of_an_episode(content, read, either_way):
    # The uniform policy has three choices and then two. The whole reward is 3.
    assert ipw(read(content), op.Uniform("n_actions")) == approx(3 * (1 / 3 / 0.5) * (1 / 2 / 0.25))


def test_events_in_two_files_stay_apart_also_on_the_command_line(tmp_path, capsys):
    for name in "ab":
        (tmp_path / f"{name}.vw").write_text(CCB_TEXT)
    flags = "--reward reward --propensity propensity --policy propensity --format json"
    assert main(["evaluate", str(tmp_path), *flags.split()]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["estimates"][0]["value"], printed["diagnostics"]["units"]) == (3, 2)


@pytest.mark.parametrize(
    "event",
    [
        {"_label": "2:-1:0.5"},
        {"_label": {"Action": 2, "Cost": -1, "Probability": 0.5}},
        {"_multi": [{"f": 1}, {"_label": "0:-1:0.5"}]},
        {"_labelIndex": 1, "_label_Action": 0, "_label_Cost": -1, "_label_Probability": 0.5},
    ],
)
def test_json_labels(event, read):
    assert columns(read([event, {"unlabelled": 1}]))[:, :3].rows() == [(1, 0.5, 1)]


def test_a_continuous_label_in_json_is_a_density(read):
    log = read([{"_label_ca": {"cost": -2, "pdf_value": 4, "action": 1.5}, "c": {}}])
    assert log.is_continuous
    assert ipw(log, 1.0) == 0.5


EVENT = {"_label_cost": -1, "_label_probability": 0.5, "_label_Action": 2, "a": [2, 1]}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (json.dumps(EVENT)[:30], "line 3, which is not JSON"),
        ("Checkpoint 7", "line 3, which is not JSON"),
        (EVENT | {"_label_cost": float("nan")}, r"NaN in row 1 \(line 3\)"),
        (EVENT | {"a": []}, "line 3, which lists no actions"),
        (EVENT | {"pdrop": 1}, "line 3, whose labels cannot be read"),
    ],
)
def test_a_bad_event_is_named_or_skipped(line, message, read, either_way):
    lines = [EVENT, "", line, EVENT]
    with pytest.raises(op.InputError, match=message):
        ipw(read(lines), 0.5)
    result = op.evaluate(read(lines, bad_rows="skip"), op.Uniform("n_actions"))
    assert (result["IPW"].value, result.diagnostics.skipped_rows) == (1, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 | a\n-1 | b", "Line 1 .* simple or multiclass label"),
        ("1,3 | a", "multilabel"),
        ("1:0.5 2:1 | a", "cost-sensitive"),
        ([{"_label": 1}], "simple or multiclass"),
        ("1:0:0.5 | a\nca 1:0:0.5 | b", "Line 2 .* continuous label"),
        ([EVENT, SLATE_EVENT], "Line 2 .* slates label"),
        ("| a\n| b", "no labelled decisions"),
        ("1:0:0.5 | a\n1:0:0.5|b", "line 2, whose label Vowpal Wabbit would drop"),
        ("shared | s\n0:1:0.5 | a\n0:1:0.5 | b", "several labels"),
        (CCB_TEXT + CCB_TEXT, "line 1, whose labels cannot be read"),
    ],
)
def test_other_labels_are_refused_by_name(content, message, read):
    with pytest.raises(op.InputError, match=message):
        ipw(read(content), 0.5)


def test_a_file_that_could_be_lines_or_blocks_must_be_named(read):
    text = "| a\n1:-1:0.5 | b\n\n1:0:0.5 | a\n2:0:0.5 | b"
    with pytest.raises(op.InputError, match="format='vw-lines' or 'vw-blocks'"):
        read(text)
    assert columns(read(text, format="vw-lines"))["action"].to_list() == [0, 0, 1]
    assert columns(read(text, format="vw-blocks"))["action"][0] == 1
