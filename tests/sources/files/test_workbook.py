"""Workbooks."""

import datetime
import sys

import offpolicy as op
import pytest
import xlsxwriter

pytest.importorskip("python_calamine", reason="The excel extra is not installed.")

ROWS = [["item", "r", "p"], ["a", 1, 0.1234567890123456], [], ["b", True, 1e-12]]
MEAN = (1 / 0.1234567890123456 + 1e12) / 2


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"default_date_format": "dd/mm/yy"}) as workbook:
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 1, row)
        return tmp_path / "log.xlsx"

    return book


def ipw(data, **options):
    return op.evaluate(op.Log(data, reward="r", propensity="p", **options), 1, op.IPW())["IPW"].value


def test_the_sheet_with_the_columns_is_read_in_full_precision(book, either_way):
    assert ipw(book(notes=[["Read me"]], log=[["Clicks"], [], *ROWS])) == pytest.approx(MEAN, rel=1e-14)


def test_of_two_such_sheets_one_must_be_named(book):
    path = book(january=ROWS, february=[["r", "p"], [3, 1]])
    with pytest.raises(op.InputError, match=r"\['january', 'february'\].*sheet="):
        ipw(path)
    assert ipw(op.Files(path, sheet="february")) == 3


def test_dates_order_steps(book):
    days = [datetime.date(2027, 2, 1), datetime.datetime(2027, 1, 2, 8, 30)]
    path = book(log=[["id", "at", "r", "p"], [7, days[0], 1, 1], [7, days[1], 0, 1]])
    assert ipw(path, episode="id", step="at", discount=0.5) == 0.5


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (["c", "oops", 1], r"'oops' in row 2 \(line 5\)"),
        (["Summe", 2, 1], "totals row"),
        ([1234567890123456789, 0, 1], "must be written with all its digits"),
    ],
)
def test_bad_rows(row, message, book):
    with pytest.raises(op.InputError, match=message):
        ipw(book(log=[ROWS[0], ["a", 1, 1], [], ["b", 1, 1], row]), cluster="item")


def test_other_failures_are_named(book, monkeypatch):
    path = book(log=ROWS)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(op.InputError, match="Cannot read the workbook"):
        ipw(path)
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(op.InputError, match=r"install offpolicy\[excel\]"):
        ipw(path)
