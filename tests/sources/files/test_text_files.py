"""Quotes, totals, compression and other things that text files have."""

import bz2
import gzip
import lzma

import offpolicy as op
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

COMPRESS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
}


@pytest.fixture
def mean(tmp_path, either_way):
    """The mean of column r in a file with this text, and its number of rows."""

    def mean(text, name="log.csv", compression="", **options):
        path = tmp_path / (name + compression)
        path.write_bytes(COMPRESS[compression](text.encode()))
        result = op.evaluate(op.Log(path, reward="r", propensity=1, **options), 1, op.IPW(), interval=None)
        return result["IPW"].value, result.diagnostics.rows

    return mean


def with_notes(notes):
    return "id,note,r\n" + "".join(f"{row},{notes.get(row, 'x')},{row % 2}\n" for row in range(2000))


@pytest.mark.parametrize("compression", ["", ".gz"])
@pytest.mark.parametrize(
    "notes",
    [
        {300: '5" screen'},
        {300: '5" screen', 1500: '6" screen'},
        {1999: '5" screen'},
        {300: '"two\nlines, and a comma"', 1500: '"say ""so"""'},
    ],
)
def test_quotes_that_have_one_meaning(notes, compression, mean):
    assert mean(with_notes(notes), compression=compression) == (0.5, 2000)
    assert mean(with_notes(notes).rstrip(), compression=compression) == (0.5, 2000)


@pytest.mark.parametrize("compression", ["", ".gz"])
@pytest.mark.parametrize("later", [{1500: '"other'}, {1500: 'other"'}, {301: 'other"'}, {}])
def test_a_stray_quote_is_refused_with_its_line(later, compression, mean):
    with pytest.raises(op.InputError, match=r'quote \("\) in line 302 of'):
        mean(with_notes({300: '"stray', **later}), compression=compression, bad_rows="skip")


def test_an_empty_cell_between_spaces_shifts_no_column(mean):
    with pytest.raises(op.InputError, match=r"Line 4 of .* has 2 of 3 cells"):
        mean("country r x\nde 1 7\n\n 0 7\nfr 1 7\n")
    assert mean("country r x\nde 1 7\n\nNA 0 7\n") == (0.5, 2)


def test_lines_are_counted_past_a_cell_with_line_breaks(mean):
    with pytest.raises(op.InputError, match=r"'oops' in row 1 \(line 6\)"):
        mean('Title\nnote,r\n"a\n\nb",1\nc,oops\n')


@pytest.mark.parametrize("compression", ["", ".gz"])
@pytest.mark.parametrize("label", ["Summe", "All", "", "合計", "Total 2027"])
@pytest.mark.parametrize("is_above", [False, True])
def test_a_totals_row_is_refused(label, is_above, compression, mean):
    rows = [f"item {row % 7},{row % 3 - 0.5}\n" for row in range(600)]
    rows.insert(0 if is_above else 600, f"{label},300.0\n")
    with pytest.raises(op.InputError, match=r"totals row: its 'r' of 300\.0 is the sum"):
        mean("item,r\n" + "".join(rows) + "\n", compression=compression)


@pytest.mark.parametrize(
    "text",
    [
        "item,r\na,1\nb,0\nc,1\n",
        "item,r\na,1\nb,1\na,2\n",
        "id,r\n7,1\n8,1\n9,2\n",
        "item,r\nb,0\nmean,0\n" + "a,0\n" * 300 + "mean,1\n",
    ],
)
def test_other_rows_are_no_totals(text, mean):
    assert mean(text)[1] == text.count("\n") - 1


def test_a_row_of_averages_is_refused(mean):
    with pytest.raises(op.InputError, match="starts with 'Average'"):
        mean("item,r\na,1\nb,0\nAverage,0.5\n")


@pytest.mark.parametrize("compression", COMPRESS)
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("log.csv", "x,r\n7,1\n8,0.5\n"),
        ("log.txt", "x r\n7 1\n8 0.5\n"),
        ("log.txt", '  x      r\n "a b"   1\n  8    0.5  \n'),
        ("log.json", '{"r": 1}\n\n{"x": 8, "r": 0.5}\n \n'),
        ("log.jsonl", '\ufeff{"r": 1}\r\n{"r": "0.5"}'),
    ],
)
def test_formats_and_compressions(name, text, compression, mean):
    assert mean(text, name, compression) == (0.75, 2)


@pytest.mark.parametrize("compression", [".gz", ".bz2", ".xz", ".zst"])
@pytest.mark.parametrize("damage", [lambda whole: whole[:-40], lambda whole: whole[:20] + whole[40:]])
def test_a_damaged_archive_is_named(compression, damage, tmp_path):
    path = tmp_path / f"log.csv{compression}"
    path.write_bytes(damage(COMPRESS[compression](with_notes({}).encode())))
    with pytest.raises(op.InputError, match=rf"log\.csv\{compression}'.* may be damaged"):
        op.evaluate(op.Log(path, reward="r", propensity=1), 1)


def test_thousands_of_columns(mean):
    names = ",".join(f"feature {column}" for column in range(8000))
    assert mean(f"{names},r\n" + f"{'0.5,' * 8000}1\n" * 3 + "\n") == (1, 3)


def test_a_bad_json_line_is_named(mean):
    with pytest.raises(op.InputError, match="line 20001 of"):
        mean('{"r": 1}\n' * 20_000 + '{"r": \n', "log.jsonl")


def test_long_ids_in_json_lists_stay_apart(tmp_path):
    data = pl.DataFrame(
        {"r": [1], "a": [2**60 + 1], "offered": [[2**60, 2**60 + 1]], "chances": [[0.25, 0.75]]}
    )
    data.write_ndjson(tmp_path / "log.jsonl")
    log = op.Log(tmp_path / "log.jsonl", reward="r", propensity=0.5, action="a")
    assert op.evaluate(log, op.policies.Candidates("offered", "chances"))["IPW"].value == approx(1.5)
