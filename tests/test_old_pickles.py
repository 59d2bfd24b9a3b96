"""Results that earlier versions pickled. Each file maps names to a result and the text that it printed."""

import pickle
import re
from pathlib import Path

import numpy as np
import offpolicy as op
import pytest
from logs import numbers
from offpolicy.results import Estimate, Evaluation
from offpolicy.risk import Bounds
from offpolicy.tables import Tabular, formatted

SAVED = Path(__file__).parent / "saved"


def numbers_in(text):
    return set(re.findall(r"-?\d+\.\d+(?:e-?\d+)?", text))


def in_full(result):
    """As results used to print: each record with six digits, then the notes."""
    rows, _ = (
        Tabular._shown(result, None)
        if isinstance(result, Evaluation | Estimate | Bounds)
        else result._shown(None)
    )
    return " ".join([*(formatted(cell) for row in rows for cell in row.values()), *result.notes()])


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_they_hold_what_they_printed_and_save_anew(version, tmp_path):
    saved = op.load(SAVED / f"{version}-results.pickle")
    assert len(saved) >= 6
    for result, printed in saved.values():
        # The note on unseen mass is now in the docs.
        lines = [line for line in printed.splitlines() if "No cap on the weights" not in line]
        assert numbers_in(" ".join(lines)) <= numbers_in(in_full(result)) != set()
        result.save(tmp_path / "again")
        assert op.load(tmp_path / "again").to_polars().equals(result.to_polars())


def test_the_numbers_are_whole():
    """The log had rewards [1, 1, 0, 1] and weights [2, 0, 2, 1]."""
    evaluation, _ = op.load(SAVED / "0.1.0-results.pickle")["evaluation"]
    assert numbers(evaluation)[:, 0] == pytest.approx([0.75, 0.6])
    assert evaluation.diagnostics.effective_sample_size == pytest.approx(25 / 9)


@pytest.mark.parametrize("protocol", [4, 5])
def test_arrays_in_each_protocol(protocol, tmp_path):
    arrays = [np.arange(6.0).reshape(2, 3).T, np.array([True, False]), np.float64(2.5)]
    (tmp_path / "arrays").write_bytes(pickle.dumps(arrays, protocol))
    assert [np.asarray(array).tolist() for array in op.load(tmp_path / "arrays")] == [
        array.tolist() for array in arrays
    ]


def test_no_code_runs(tmp_path):
    class Toucher:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    (tmp_path / "pickle").write_bytes(pickle.dumps(Toucher()))
    with pytest.raises(op.InputError, match="no offpolicy result"):
        op.load(tmp_path / "pickle")
    assert not (tmp_path / "touched").exists()
