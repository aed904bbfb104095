"""Files as people have them give the clean file's table, or a refusal that names the way out."""

import gzip
import io
import sys
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from biasvar import InputError
from biasvar.io import options, source
from biasvar.io.read_table import load_table, read_table

CLEAN = "size,town,price\n54.5,Köln,1200\n71,Bonn,1850\n38.25,Köln,900\n"
FRAME = pd.DataFrame(
    {"size": [54.5, 71, 38.25], "town": ["Köln", "Bonn", "Köln"], "price": [1200, 1850, 900]}
)
NAN = float("nan")


@pytest.fixture
def load(tmp_path):
    def load(content, *args, **kwargs):
        path = tmp_path / "flats.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(path, *args, **kwargs)

    return load


@pytest.fixture
def column(load):
    def column(cells, **kwargs):
        text = "x\ttown\n" + "".join(f"{cell}\tBonn\n" for cell in cells)
        return load(text, **kwargs).frame["x"]

    return column


def workbook(**sheets):
    buffer = io.BytesIO()
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


ROWS = [list(FRAME), *FRAME.to_numpy().tolist()]
FORMS = {
    "aligned": FRAME.to_string(index=False),
    "aligned with an index": FRAME.to_string(),
    "aligned with decimal commas": FRAME.to_string(index=False, decimal=","),
    "R row names": 'size,town,price\n"1",54.5,Köln,1200\n"2",71,Bonn,1850\n"3",38.25,Köln,900\n',
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "export details": "Exported,2024-01-31\nBy,Ann\n\n" + CLEAN,
    "padded title": "price,,\n,,\n" + CLEAN,
    "group names": "Flat,,Sale\n" + CLEAN,
    "units": CLEAN.replace("price\n", "price\nm2,,EUR\n"),
    "units with dashes": CLEAN.replace("price\n", "price\nm2,-,-\n"),
    "totals": CLEAN + "Total,,3950\n",
    "footnote": CLEAN + "\nSource: land registry\n",
    "repeated header": CLEAN.replace("71,", "size,town,price\n71,"),
    "code fence": f"```\n{CLEAN}```\n",
    "spaces round quotes": CLEAN.replace(",Bonn,", ', "Bonn" , '),
    "spellings": CLEAN.replace("38.25,Köln", "38.25, KÖLN "),
    "gzip": gzip.compress(CLEAN.encode()),
    "workbook with a title": workbook(Notes=[["About"], ["Flats"]], Data=[["Flats"], [], *ROWS]),
    "parquet with an index": FRAME.set_axis([7, 3, 5]).to_parquet(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("target", [None, " PRICE"])
def test_each_form_gives_the_clean_table(load, form, target):
    table = load(FORMS[form], target)
    pd.testing.assert_frame_equal(table.frame, FRAME)
    assert table.target == (target and "price")
    assert table.kinds == {"size": "number", "town": "category", "price": "number"}


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ("export details", "Skipped 2 rows above the table"),
        ("units", "row of units"),
        ("totals", "'Total', '3950'"),
        ("footnote", "1 line of plain text"),
        ("repeated header", "1 repeat of the header"),
        ("spellings", "'KÖLN' became 'Köln'"),
        ("R row names", "Left out column 'Unnamed: 0'"),
    ],
)
def test_what_is_left_out_or_merged_is_noted(load, form, said):
    assert said in " ".join(load(FORMS[form]).notes)
    assert load(CLEAN).notes == ()


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    pd.testing.assert_frame_equal(read_table("-"), FRAME)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,200", "$0", "-$5", "($1,000)"], [1200, 0, -5, -1000]),
        (["1.234,5 €", "12 €", "2.000 €"], [1234.5, 12, 2000]),
        (["1\u00a0234,5", "\N{MINUS SIGN}3,25"], [1234.5, -3.25]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["12.5%", "100%"], [12.5, 100]),
        (["36 months", "60 months"], [36, 60]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1.234.567", "2.500"], [1234567, 2500]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1", "?", "NA", "n/a", "None", "-", "#DIV/0!"], [1, *[NAN] * 6]),
        (["-0,5", "NA", "12"], [-0.5, NAN, 12]),
        (["1"] * 300 + ["1,5"], [1] * 300 + [1.5]),
        (["5.2-", "3.5"], [-5.2, 3.5]),
        (["1e-3", " 2 ", "inf"], [0.001, 2, np.inf]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1"] * 300 + ["1.5"], [1] * 300 + [1.5]),
    ],
)
def test_numbers_as_people_write_them(column, cells, expected):
    np.testing.assert_array_equal(column(cells).to_numpy(), np.array(expected))


@pytest.mark.parametrize(
    "cells",
    [
        ["None", "Brick", "unknown"],
        ["0", "1", "2", "3+"],
        ["02134", "10001"],
        ["1.2.3", "1.2.10"],
        ["1A", "2A"],
        ["May", "June"],
        ["10:30", "11:45"],
    ],
)
def test_labels_stay_as_written(column, cells):
    assert column(cells).tolist() == cells


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M:%S",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H.%M.%S",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_dates_as_people_write_them(column, form):
    dates = pd.to_datetime(["2021-03-04 00:05", "2021-03-25 12:30", "2021-11-02 17:00"])
    assert column(dates.strftime(form)).tolist() == dates.tolist()


def test_offsets_become_utc(column):
    dates = column(["2021-03-28T01:00:00+01:00", "2021-03-28T03:00:00+02:00"])
    assert dates.dt.hour.tolist() == [0, 1]


def test_a_number_with_two_readings_needs_the_decimal_mark(load, column):
    cells = ["1,234", "12,500", "950"]
    with pytest.raises(InputError, match=r"column 'x'.*'1,234'.*--decimal"):
        column(cells)
    assert column(cells, decimal=".").tolist() == [1234, 12500, 950]
    assert column(cells, decimal=",").tolist() == [1.234, 12.5, 950]
    with pytest.raises(InputError, match="--decimal"):
        load("a;b\n1.234;1\n950;2\n")


def test_other_columns_settle_the_decimal_mark(load):
    assert load("a;b\n1.234;0,5\n950;2\n").frame["a"].tolist() == [1234, 950]
    assert load("a;b\n1,234;0,5\n950;2\n").frame["a"].tolist() == [1.234, 950]
    assert load("a;b\n1,234;0.5\n950;2\n").frame["a"].tolist() == [1234, 950]


def test_numbers_stored_in_a_workbook_are_never_in_doubt(load):
    table = load(workbook(Data=[["a", "b", "c"], [1.234, "0,5", True], [2.125, "1,5", False]]))
    assert table.frame.to_dict("list") == {"a": [1.234, 2.125], "b": [0.5, 1.5], "c": [True, False]}


def test_a_date_with_two_readings_is_never_guessed(load, column):
    cells = ["03/04/2021", "05/04/2021"]
    with pytest.raises(InputError, match=r"'03/04/2021'.*--day-first"):
        column(cells, time="x")
    assert column(cells).tolist() == cells
    assert column(cells, time="x", day_first=True).dt.day.tolist() == [3, 5]
    assert column(cells, time="x", day_first=False).dt.month.tolist() == [3, 5]


def test_a_stray_word_among_numbers_is_refused_with_ways_out(column):
    cells = [*map(str, range(20, 30)), "pending"]
    with pytest.raises(InputError, match=r"'pending' \(first in row 11.*--missing.*--categories"):
        column(cells)
    assert column(cells, missing="pending").isna().tolist() == [False] * 10 + [True]
    assert column(cells, categories="x").tolist() == cells


def test_a_missing_marker_matches_by_value(column):
    assert column(["-200,0", "1,5", "-200"], missing=[-200]).isna().tolist() == [True, False, True]


def test_headerless_files_take_column_numbers(load):
    table = load(CLEAN.partition("\n")[2], "2")
    assert (table.target, table.column(-3), len(table.frame)) == (2, 0, 3)
    with pytest.raises(InputError, match="no header, so give a number from 0 to 2"):
        table.column("price")


@pytest.mark.parametrize("names", [["0", "1", "2"], ["2019", "2020", "2021"], ["0", "1", "y"]])
def test_numbers_can_be_names(load, names):
    assert list(load(",".join(names) + "\n5,3,8\n2,9,4\n").frame) == names


def test_a_table_of_labels_alone(load):
    rows = "red,big,yes\nblue,big,no\nred,small,yes\n"
    assert load(rows).frame.shape == load("colour,size,ok\n" + rows).frame.shape == (3, 3)


def test_row_numbers_are_no_feature(load):
    text = "Id,day,y\n" + "".join(f"{i},{i},{i % 3}\n" for i in range(1, 21))
    table = load(text)
    assert list(table.frame) == ["day", "y"]
    assert table.column(2) == "y"
    assert "'day' counts from one row to the next" in table.notes[1]
    with pytest.raises(InputError, match="numbers the rows"):
        table.column("id")
    assert list(load(text, keep=["id"], drop=["DAY"]).frame) == ["Id", "y"]


def test_repeated_names_are_told_apart(load):
    assert list(load("a,a,a.1\n5,3,8\n2,9,4\n").frame) == ["a", "a.2", "a.1"]


def test_free_text_is_one_column_of_text(load):
    notes = [f'Flat {i}, "nice";\nsee photo' for i in range(300)]
    table = load(pd.DataFrame({"note": notes, "y": 1.5}).to_csv(index=False))
    assert table.frame["note"].tolist() == notes
    assert table.kinds["note"] == "text"


def test_several_sheets_of_data_need_a_choice(load):
    book = workbook(North=ROWS, South=ROWS[:3])
    with pytest.raises(InputError, match=r"'North', 'South'.*--sheet"):
        load(book, "price")
    assert len(load(book, sheet="south").frame) == len(load(book, sheet=1).frame) == 2


def test_parquet_keeps_its_types(load):
    stored = {"zip": ["10", "20"], "cost": [Decimal("1.5"), None], "tags": [[1], [2]]}
    table = load(pd.DataFrame({**stored, "day": ["2021-03-04", "2021-03-05"]}).to_parquet(), time=3)
    assert table.kinds == {"zip": "category", "cost": "number", "day": "date"}
    assert "Left out column 'tags'" in table.notes[0]


LONG = "a,b,c\n" + "1,2.5,x\n" * 300


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("", {}, "is empty"),
        ("a,b\n", {}, "a header and no rows"),
        (CLEAN, {"target": "prize"}, "Column 'prize' is not in flats.csv. Did you mean 'price'?"),
        (CLEAN, {"target": 3}, "numbered 0 to 2"),
        (CLEAN, {"encoding": "ascii"}, "--encoding"),
        (CLEAN, {"encoding": "klingon"}, "not an encoding"),
        (CLEAN, {"decimal": ";"}, "decimal mark must be"),
        ("a,b\n1,\n2,\n", {"target": "b"}, "has no values"),
        ("a,b\n5%,1\n0.05,2\n", {}, "different units"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", {}, "Line 2 of flats.csv has 4 fields"),
        (LONG + "1,2\n" + LONG[6:], {}, "Line 302 of flats.csv has 2 fields"),
        (LONG + '1,2,"x\n' + LONG[6:], {}, "Line 302 of flats.csv has a quote that is not closed"),
        ('[{"a": 1, "b": 2},\n{"a": 3, "b": 4}]', {}, "looks like JSON"),
        (gzip.compress(LONG.encode())[:-12], {}, "damaged gzip"),
        (b"PAR1 and no more", {}, "damaged Parquet"),
        (b"PK\x03\x04 and no more", {}, "cannot be opened as a workbook"),
        (b"\x80\x04\x95\x01\x02\x00\x81pickle", {}, "cannot be read as text"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(load, content, settings, message):
    with pytest.raises(InputError) as refusal:
        load(content, **settings)
    assert message in str(refusal.value)


def test_a_path_that_is_no_file(tmp_path):
    (tmp_path / "flats.csv").write_text(CLEAN, "utf-8")
    with pytest.raises(InputError, match=r"Did you mean 'flats\.csv'"):
        read_table(tmp_path / "flat.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path)


def test_the_limits_hold_after_unzipping(load, monkeypatch):
    monkeypatch.setattr(options, "MAX_CELLS", 800)
    with pytest.raises(InputError, match="too large"):
        load(LONG)
    monkeypatch.setattr(source, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="over 1,000 bytes"):
        load(gzip.compress(LONG.encode()))


def test_serial_numbers_are_dates_only_under_a_dates_name(load):
    table = load("sale_date,update,price\n44256,44256,5\n44300.5,44300,7\n,44301,9\n")
    assert table.frame["sale_date"][:2].tolist() == [
        pd.Timestamp("2021-03-01"),
        pd.Timestamp("2021-04-14 12:00"),
    ]
    assert table.kinds == {"sale_date": "date", "update": "number", "price": "number"}
    assert "44256 is 2021-03-01" in " ".join(table.notes)


def test_a_likely_marker_is_pointed_out_and_left_as_it_is(load):
    text = "gas,cold\n" + "-200,-20\n" * 3 + "1.5,-19\n2.5,4\n"
    table = load(text)
    (note,) = table.notes
    assert "-200" in note
    assert "'cold'" not in note
    assert table.frame["gas"].min() == -200
    assert "recurs" not in " ".join(load(text, missing=[-200]).notes)
