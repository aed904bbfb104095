"""Files as people have them give the clean file's table, or a refusal that names the way out."""

import bz2
import gzip
import io
import lzma
import sys
import tarfile
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from biasvar import InputError
from biasvar.cli.inputs import read_problem
from biasvar.io import options, source
from biasvar.io.read_table import frame_from_bytes, load_table, read_table
from biasvar.words import at_command_line

CLEAN = "size,town,price\n54.5,Köln,1200\n71,Bonn,1850\n38.25,Köln,900\n"
FRAME = pd.DataFrame(
    {"size": [54.5, 71, 38.25], "town": ["Köln", "Bonn", "Köln"], "price": [1200, 1850, 900]}
)
NAN = float("nan")


@pytest.fixture(autouse=True)
def options_as_flags():
    with at_command_line():
        yield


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


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def tarred(content):
    buffer, member = io.BytesIO(), tarfile.TarInfo("./data/flats.csv")
    member.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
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
    "padding at the end": CLEAN + "\0\0\x1a",
    "gzip": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode(), preset=0),
    "tar": tarred(CLEAN.encode()),
    "zip": zipped({"flats.csv": CLEAN, "README.txt": "Flats", "__MACOSX/._flats.csv": "x"}),
    "JSON lines": FRAME.to_json(orient="records", lines=True),
    "JSON lines in a fence": f"```json\n# Flats\n{FRAME.to_json(orient='records', lines=True)}```",
    "JSON records": FRAME.to_json(orient="records", indent=1),
    "ARFF": "% Flats\n@RELATION flats\n@attribute size real\n@attribute town {Köln, 'Bonn'}\n"
    "@attribute price numeric\n@data\n" + CLEAN.partition("\n")[2],
    "one tab": "size  town\tprice\n54.5  Köln\t1200\n71    Bonn\t1850\n38.25 Köln\t900\n",
    "commas above aligned rows": "size, town, price\n54.5 Köln 1200\n71 Bonn 1850\n38.25 Köln 900",
    "one row with spare commas": CLEAN.replace("1850", "1850,,"),
    "a title for each block": CLEAN.replace("71,", "Second half,,\nsize,town,price\n71,"),
    "subtotals": CLEAN.replace("38.25", "125.5,Subtotal,3050\n38.25") + "38.25,Köln Total,900\n",
    "parquet with an index that repeats": FRAME.set_axis([0, 1, 0]).to_parquet(),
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
        ("totals", "1 total (row 5 of the file)"),
        ("footnote", "1 text line (row 6 of the file)"),
        ("repeated header", "1 repeated header (row 3"),
        ("spellings", "1 row changed, first row 4"),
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
        (["4,25,000", "80,000"], [425000, 80000]),
        (["76.5平米", "120平米"], [76.5, 120]),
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
        ["AA", "Aa", "aa", "AABB", "AaBb", "aabb"],
        ["x7Kq", "X7kq"],
        ["9234567890123456789", "9234567890123456788"],
        ['say ""hi"" , ok', "a"],
        ['"great film', "dull", 'a screen of 12"', '"Best" of all'],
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
    with pytest.raises(InputError, match=r"'pending' \(first in row 12.*--missing.*--categories"):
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
        ('{"a": 1}\n{"a": 2}\n{"a": 3', {}, "not valid JSON"),
        ('{"a": 1}\n\n\n{"a": two}', {}, "line 4 column 7"),
        ('{"a": [1, 2], "b": [3, 4]}', {}, "not a record for each row"),
        ("<html><table>", {}, "looks like XML or HTML"),
        ("@relation r\n@attribute a real\n@data\n1,2\n", {}, "not valid ARFF"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), {}, "holds 'a.csv', 'b.csv'. Unpack it"),
        (
            CLEAN.encode() + b"1,Z\xfcrich,2\n",
            {},
            "Line 5 of flats.csv has a byte that is not utf-8",
        ),
        (LONG + '1,2,"x\n1,2,y\n1,2,z"\n', {}, "Line 302 of flats.csv has a quote"),
        (gzip.compress(LONG.encode())[:-12], {}, "damaged or locked archive"),
        (b"PAR1 and no more", {}, "damaged Parquet"),
        (b"PK\x03\x04 and no more", {}, "damaged or locked archive or workbook"),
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
    with pytest.raises(InputError, match="a folder with other files"):
        read_table(tmp_path)


def test_the_limits_hold_after_unzipping(load, monkeypatch):
    monkeypatch.setattr(options, "MAX_CELLS", 800)
    with pytest.raises(InputError, match="too large"):
        load(LONG)
    monkeypatch.setattr(source, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="over 1,000 bytes"):
        load(gzip.compress(LONG.encode()))


def test_serial_numbers_are_dates_only_under_a_dates_name(load):
    table = load("sale_date,revenue_to_date,price\n44256,44256,5\n44300.5,44300,7\n,44301,9\n")
    assert table.frame["sale_date"][:2].tolist() == [
        pd.Timestamp("2021-03-01"),
        pd.Timestamp("2021-04-14 12:00"),
    ]
    assert table.kinds == {"sale_date": "date", "revenue_to_date": "number", "price": "number"}
    assert "count of days" in " ".join(table.notes)


def test_a_likely_marker_is_pointed_out_and_left_as_it_is(load):
    text = "gas,cold\n" + "-200,-20\n" * 3 + "1.5,-19\n2.5,4\n"
    table = load(text)
    (note,) = table.notes
    assert "-200" in note
    assert "'cold'" not in note
    assert table.frame["gas"].min() == -200
    assert "recurs" not in " ".join(load(text, missing=[-200]).notes)


@pytest.mark.parametrize("blank", [None, "", "n/a", "unknown"])
@pytest.mark.parametrize("start", [123456789012345678, 7234567890123456789])
def test_long_identifiers_stay_distinct(column, start, blank):
    cells = [str(start + i) for i in range(20)]
    values = column(cells if blank is None else [*cells, blank])
    assert [str(value) for value in values[:20]] == cells


@pytest.mark.parametrize("blank", ["", "NA", "unknown", "-"])
@pytest.mark.parametrize(
    "codes", [["02134", "10001"], ["012345678901234567", "912345678901234567"]]
)
def test_codes_keep_their_leading_zero_beside_any_blank(column, codes, blank):
    assert column(codes).tolist() == codes
    assert column([*codes, blank]).dropna().tolist() == codes


@pytest.mark.parametrize("stored", [True, False])
def test_every_column_can_be_written_to(load, stored):
    days = pd.to_datetime(["2021-03-04", "2021-03-05", "2021-03-06"])
    table = FRAME.assign(day=days, sold=[True, False, True], fee=["$1.5", "$2", "$3"], id=2**60)
    frame = load(table.to_parquet() if stored else table.to_csv(index=False)).frame
    for name in frame:
        frame.loc[0, name] = frame.loc[1, name]
    assert frame.iloc[0].tolist() == frame.iloc[1].tolist()


def test_long_identifiers_with_a_gap_stay_distinct_in_typed_formats(load):
    frame = pd.DataFrame({"user": pd.array([2**60, 2**60 + 1, None], "Int64"), "y": 1})
    lines = f'{{"user": {2**60}}}\n{{"user": {2**60 + 1}}}\n{{"user": null}}\n'
    for content in frame.to_parquet(), lines:
        assert load(content).frame["user"][:2].tolist() == [str(2**60), str(2**60 + 1)]


def test_two_digit_years_fall_in_the_likely_century(load, column):
    assert column(["25/03/55", "14/07/68", "30/01/05"]).dt.year.tolist() == [1955, 1968, 2005]
    soon = pd.Timestamp.now().year + 5
    table = load(f"expiry,dateOfBirth\n25/03/{soon % 100},25/03/{soon % 100}\n14/07/20,14/07/20\n")
    assert [dates[0].year for _, dates in table.frame.items()] == [soon, soon - 100]


def test_words_merge_across_case(column):
    assert column(["Yes", "Yes", "yes", "No", "No", "NO"]).tolist() == ["Yes"] * 3 + ["No"] * 3


def test_a_column_named_as_a_category_keeps_na(column):
    assert column(["EU", "NA"], categories="x").tolist() == ["EU", "NA"]
    assert column(["EU", "NA"]).isna().tolist() == [False, True]


def test_a_space_inside_quotes_is_kept(load):
    assert load('a,b\n1, "say ""hi"" , ok" \n2,"x"\n').frame["b"][0] == 'say "hi" , ok'


def test_a_cell_of_several_lines_may_look_like_rows(load):
    notes = ["Dear Ann\nwell, yes\nbye, Bob", "two\nlines"]
    text = pd.DataFrame({"y": [1, 2], "note": notes}).to_csv(index=False)
    assert load(text).frame["note"].tolist() == notes


def test_a_row_number_may_skip_values(load):
    text = "row.names,y\n" + "".join(f"{i},{i % 3}\n" for i in range(1, 21) if i != 7)
    assert list(load(text).frame) == ["y"]


def test_a_named_parquet_index_is_a_column(load):
    frame = pd.DataFrame({"y": [3, 1, 2]}, index=pd.RangeIndex(1990, 1996, 2, name="year"))
    assert load(frame.to_parquet()).frame["year"].tolist() == [1990, 1992, 1994]


def test_a_folder_of_parquet_files_gives_all_their_rows_and_columns(tmp_path):
    FRAME.to_parquet(tmp_path, partition_cols=["town"])
    FRAME.assign(floor=2).to_parquet(tmp_path, partition_cols=["town"], basename_template="z{i}")
    (tmp_path / "_SUCCESS").touch()
    frame = read_table(tmp_path)
    assert frame.groupby("town")["price"].sum().to_dict() == {"Bonn": 3700, "Köln": 4200}
    assert frame["floor"].count() == 3


def test_merged_cells_fill_the_rows_that_they_cover(load):
    frame = pd.DataFrame({"site": list("aabb"), "unit": list("pqpq"), "y": [1.5, 2, NAN, 4]})
    buffer = io.BytesIO()
    frame.set_index(["site", "unit"]).to_excel(buffer)
    pd.testing.assert_frame_equal(load(buffer.getvalue()).frame, frame)


def test_a_firm_called_total_is_data(load):
    rows = "".join(f"BP,{2000 + i},{7 + i},3\nTotal,{2000 + i},{5 + i},4\n" for i in range(6))
    assert len(load("firm,year,sales,sites\n" + rows).frame) == 12


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("gbk", ["杭州", "深圳", "成都"]),
        ("cp1251", ["Пермь", "Томск", "Омск"]),
        ("cp932", ["京都府", "北海道", "ながの"]),
        ("cp949", ["인천", "광주", "대전"]),
        ("cp1252", ["Zürich", "Genève", "Bern"]),
        ("cp1252", ["under £5", "over £5", "free"]),
        ("cp1252", ["thé", "water", "milk"]),
        ("cp1252", ["µg/m³", "ppm"]),
    ],
)
def test_the_encoding_is_found_and_named(load, encoding, labels):
    text = "x,y\n" + "plain,1\n" * 500 + "".join(f"{label},2\n" for label in labels)
    table = load(text.encode(encoding))
    assert table.frame["x"][500:].tolist() == labels
    assert f"as {encoding.replace('gbk', 'gb18030')}." in table.notes[0]


@pytest.mark.parametrize("encoding", ["gbk", "cp932", "utf-16"])
def test_two_labels_that_repeat_show_the_encoding(load, encoding):
    labels = ["男性", "女性"] * 150
    text = "x,y\n" + "".join(f"{label},{i}.5\n" for i, label in enumerate(labels))
    assert load(text.encode(encoding)).frame["x"].tolist() == labels


def test_all_the_bad_columns_are_named_at_once(load):
    text = "a,b,c\n" + "".join(f"{i},{i},{i} kg\n" for i in range(20)) + "ask,tbd,3 g\n"
    with pytest.raises(InputError, match=r"(?s)'a'.*'ask'.*'b'.*'tbd'.*'c'.*units"):
        load(text)
    assert frame_from_bytes(text.encode(), "log", options.Options())["b"].iloc[-1] == "tbd"


def test_notes_quote_no_skipped_line_and_no_label(load):
    rows = [f"ann{i % 2}@secret.example,0713{i},0{i + 1}/02/1971,{i % 3},5" for i in range(8)]
    rows += [
        "A secret remark",
        "ANN0@secret.example,07139,01/02/1971,secret,5",
        "A secret note,,,,",
    ]
    notes = load("\n".join(["Secret title", "mail,zip,born,n,y", "secret,-,-,-,-", *rows])).notes
    assert len(notes) == 9
    assert not any(private in " ".join(notes).lower() for private in ("secret", "0713", "1971"))


def test_a_test_file_is_read_with_the_conventions_of_the_training_file(tmp_path):
    train = [
        "Yes;1.500,5;25/03/2021;7a;true",
        "Yes;2,5;01/02/2021;8b;false",
        "no;3;01/02/2021;9;true",
    ]
    test = ["yes;1.500;03/04/2021;9;", "NO;2;05/04/2021;9;TRUE"]
    for name, rows in ("train", train), ("test", test):
        (tmp_path / name).write_text("\n".join(["y;cost;day;code;ok", *rows]))
    X, y = read_problem(tmp_path / "train", target="y", test=tmp_path / "test").test
    assert y.tolist() == ["Yes", "no"]
    assert X.iloc[0].tolist()[:3] == [1500, pd.Timestamp("2021-04-03"), "9"]
    assert X["ok"][1] == 1
