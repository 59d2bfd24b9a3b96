"""One random log, in a random format and dialect, gives the answer that it gives in memory."""

import bz2
import gzip
import json
import os
import unicodedata

import numpy as np
import offpolicy as op
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from logs import numbers
from numpy.testing import assert_allclose

ROWS = 700
FORMATS = ["csv", "jsonl", "parquet", "arrow", "xlsx"]
COMPRESS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}
#: Other ways to write one cell of a text file, which keep its meaning.
RESPELLINGS = {
    "padded id": ("id", lambda cell: f" {cell} "),
    "id as a float": ("id", lambda cell: f"{cell}.0"),
    "decomposed accent": ("place", lambda cell: unicodedata.normalize("NFD", cell)),
    "padded number": ("r", lambda cell: f" {cell}"),
    "inch mark": ("note", lambda cell: '5"screen'),
    "line break": ("note", lambda cell: '"two\nlines"'),
    "numbers in a note": ("note", lambda cell: '"3,7"'),
}
#: Cells that may be refused, but must never give another number.
ACCIDENTS = {
    "stray quote": ("note", lambda cell: '"stray'),
    "other decimal mark": ("r", lambda cell: '"' + cell.translate(str.maketrans(".,", ",.")) + '"'),
    "unquoted space": ("note", lambda cell: '5" screen'),
    "word for a step": ("step", lambda cell: "late"),
    "missing reward": ("r", lambda cell: "NA"),
    "missing id": ("id", lambda cell: "NA"),
    "unquoted separators": ("note", lambda cell: "a,b;c\td|e f"),
}
ODD_CELLS = RESPELLINGS | ACCIDENTS


def pick(rng, choices):
    return list(choices)[rng.integers(len(choices))]


def random_log(rng):
    ids = rng.integers(250, size=ROWS)
    return pl.DataFrame(
        {
            "id": ids + pick(rng, [0, 10**14]),
            "step": rng.permutation(ROWS),
            "r": (rng.normal(size=ROWS) * pick(rng, [1, 3000])).round(pick(rng, [0, 2, 3])),
            "p": rng.choice([0.25, 0.5], ROWS),
            "a": rng.choice(["1", "007", "7", "tea"], ROWS),
            "place": np.array(["Zürich", "Besançon"])[ids % 2],
            "day": np.array(["1.1", "1.10"])[ids % 3 % 2],
            "note": "x",
        }
    )


def answer(data):
    log = op.Log(data, reward="r", propensity="p", action="a", episode="id", step="step", discount=0.5)
    policy = op.PolicyTable({"a": ["1", "007", "7", "tea"], "probability": [0.1, 0.2, 0.3, 0.4]})
    result = op.evaluate(log, policy, op.IPW(per_decision=True), interval="normal", by=["place", "day"])
    return [estimate.key["segment"] for estimate in result.estimates], numbers(result)


def csv_text(rows, odd_cell, rng, decimal):
    separator = pick(rng, ";\t|" if decimal == "," else ",;\t| ")
    quote = pick(rng, ["", '"'])
    grouping = "" if separator in ", " else pick(rng, ["", ","])
    marks = str.maketrans(".,", ",.") if decimal == "," else {}
    lines = [[pick(rng, [str, str.upper])(name) for name in rows.columns]]
    for row, record in enumerate(rows.iter_rows(named=True)):
        cells = {
            name: format(value, grouping).translate(marks) if isinstance(value, float) else str(value)
            for name, value in record.items()
        }
        lines.append([odd_cell(row, name, cell) or quote + cell + quote for name, cell in cells.items()])
    if rng.random() < 0.3:
        lines.insert(rng.integers(1, len(lines) + 1), [""] * pick(rng, [1, rows.width]))
    above = pick(rng, ["", "\ufeff", "Export of clicks\n\n"])
    text = above + "\n".join(map(separator.join, lines)) + pick(rng, ["", "\n", "\n\n"])
    return text.replace("\n", pick(rng, ["\n", "\r\n"]))


def write(rows, path, odd_cell, rng, decimal):
    kind = path.suffix[1:]
    if kind in ("parquet", "arrow"):
        rows = rows.cast({"id": pick(rng, [pl.Int64, pl.UInt64, pl.Float64, pl.String])})
        rows = rows.cast({"a": pick(rng, [pl.String, pl.Categorical])})
        rows.write_parquet(path, row_group_size=100) if kind == "parquet" else rows.write_ipc(path)
        return
    if kind == "csv":
        text = csv_text(rows, odd_cell, rng, decimal)
    else:
        records = [
            {name: odd_cell(row, name, str(value)) or value for name, value in record.items()}
            for row, record in enumerate(rows.iter_rows(named=True))
        ]
        if kind == "xlsx":
            with xlsxwriter.Workbook(path) as book:
                sheet = book.add_worksheet()
                for line, cells in enumerate([rows.columns, *(record.values() for record in records)]):
                    sheet.write_row(line, 0, cells)
            return
        text = "\n".join(map(json.dumps, records))
    compression = pick(rng, COMPRESS)
    path.with_name(path.name + compression).write_bytes(COMPRESS[compression](text.encode()))


@pytest.mark.parametrize("seed", range(int(os.environ.get("OFFPOLICY_FORMAT_SEEDS", 160))))
def test_the_answer_in_memory_or_a_refusal(seed, tmp_path, request):
    rng = np.random.default_rng(seed)
    # CSV has the most dialects, so it gets half of the seeds.
    kind = "csv" if seed % 2 else FORMATS[1 + seed // 2 % 4]
    if kind == "xlsx":
        pytest.importorskip("python_calamine", reason="The excel extra is not installed.")
    if rng.random() < 0.5:
        request.getfixturevalue("small_batches")
    data = random_log(rng)
    oddity = pick(rng, ODD_CELLS)
    odd_column, respell = ODD_CELLS[oddity]
    decimal = pick(rng, ".,")

    is_partitioned = rng.random() < 0.5
    groups = data.partition_by("day", as_dict=True, include_key=False) if is_partitioned else {("",): data}
    for (day,), group in groups.items():
        folder = tmp_path / f"day={day}" if is_partitioned else tmp_path
        folder.mkdir(exist_ok=True)
        for number, rows in enumerate(group.iter_slices(pick(rng, [130, 400, ROWS]))):
            odd_rows = rng.integers(len(rows), size=2).tolist()

            def odd_cell(row, column, cell, odd_rows=odd_rows):
                return respell(cell) if row in odd_rows and column == odd_column else None

            shuffled = rows.select(rng.permutation(rows.columns).tolist())
            write(shuffled, folder / f"{number}.{kind}", odd_cell, rng, decimal)

    try:
        labels, estimates = answer(tmp_path)
    except op.InputError:
        if oddity in ACCIDENTS and kind not in ("parquet", "arrow"):
            return
        raise
    expected_labels, expected = answer(data)
    assert labels == expected_labels
    assert_allclose(estimates, expected, rtol=1e-9)
