"""Any table in any ordinary form reads back, and any bytes give a table or an InputError."""

import contextlib
import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from biasvar import InputError
from biasvar.io.read_table import load_table

LABELS = ["Köln", "São Paulo", "None", "a, b", 'the "old" town', "x;y", "l'été"]
PIECES = [
    *",,,;;\t|\n\n\n\r \"'.-+/:%$()e\0\ufeff²٣",
    *["1", "23", "456", "1,234", "1.5", "1e999", "9" * 25, "inf", "NA", "a", "Total", "true"],
    *["2021-03-04", "0001-01-01", "03/04/21", "31 Jan 9999", " 25:61", " 5:30 PM", " kg"],
]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


@st.composite
def written_tables(draw):
    def choose(*choices):
        return draw(st.sampled_from(choices))

    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    rows = choose(8, 40, 260)
    days = pd.to_timedelta(np.append(19, rng.integers(0, 900, rows - 1)), unit="D")
    frame = pd.DataFrame(
        {
            "größe": np.append(np.nan, rng.normal(0, 5000, rows - 1).round(2)),
            "count": rng.integers(-5, 500, rows),
            "town": rng.choice(LABELS, rows),
            "day": (pd.Timestamp("2020-01-01") + days).as_unit("us"),
            "y": rng.uniform(0, 1, rows).round(2),
        }
    )
    frame = frame[draw(st.permutations(list(frame)))]

    marks = str.maketrans(",.", choose(",.", ".,", " ,"))
    number = choose("{:.2f}", "{:,.2f}", "{:,.2f} €", "{:.2f}%")
    blank = choose("", "?", "NA", "n/a")
    text = frame.astype(str).assign(
        größe=[blank if np.isnan(v) else number.format(v).translate(marks) for v in frame["größe"]],
        y=[f"{v:.2f}".translate(marks) for v in frame["y"]],
        day=frame["day"].dt.strftime(choose("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y")),
    )
    if draw(st.booleans()):
        text.insert(0, "", range(rows))
    lines = [list(text), *text.to_numpy().tolist()]
    if draw(st.booleans()):
        lines = [[*line, ""] for line in lines]
    if draw(st.booleans()):
        lines.insert(4, choose([], [""] * len(lines[0])))
    lines = choose([], [["Sales, by town"], []], [["Exported", "2024-01-31"]]) + lines

    buffer = io.StringIO()
    csv.writer(
        buffer,
        delimiter=choose(*",;\t|"),
        lineterminator=choose("\n", "\r\n", "\r"),
        quoting=choose(csv.QUOTE_MINIMAL, csv.QUOTE_ALL),
    ).writerows(lines)
    content = buffer.getvalue().encode(choose("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return frame, choose(bytes, gzip.compress)(content), choose(None, "Y")


@settings(max_examples=30)
@given(written_tables())
def test_a_table_in_any_ordinary_form_reads_back(path, written):
    frame, content, target = written
    path.write_bytes(content)
    pd.testing.assert_frame_equal(load_table(path, target).frame, frame)


cells = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
loose_text = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
odd_cells = st.lists(cells, min_size=1, max_size=6).map(
    lambda column: pd.DataFrame({"a": column, "b": 1}).to_csv(index=False, quoting=csv.QUOTE_ALL)
)


@settings(max_examples=100)
@given(
    st.binary(max_size=60) | (loose_text | odd_cells).map(str.encode), st.sampled_from([None, 0])
)
def test_only_input_errors_come_out(path, content, target):
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        table = load_table(path, target)
        assert len(table.frame) > 0
        assert list(table.kinds) == list(table.frame)
