"""Real files, against the facts that their index records."""

import json

import pandas as pd
import pytest

from biasvar.io.read_table import load_table, read_table

RAW = [
    "Advertising.csv",
    "AirQualityUCI.csv",
    "Residential-Building-Data-Set.xlsx",
    "SeoulBikeData.csv",
    "auto_imports.csv",
    "bank.csv",
    "cost_revenue_dirty.csv",
    "housing.data",
    "synchronous_machine.csv",
]


@pytest.mark.parametrize("name", RAW)
@pytest.mark.parametrize("with_target", [True, False])
def test_published_files_give_their_rows_columns_and_types(shared_data, name, with_target):
    facts = json.loads((shared_data / "raw" / "index.json").read_text("utf-8"))[name]
    table = load_table(
        shared_data / "raw" / name,
        facts["target"] if with_target else None,
        missing=[-200] if name == "AirQualityUCI.csv" else (),
    )
    assert table.frame.shape == (facts["rows"], facts["columns"])
    assert [c for c, kind in table.kinds.items() if kind == "number"] == facts["numeric"]
    assert table.frame.isna().sum().sum() == facts["missing_cells"]
    if "target_mean" in facts:
        assert table.frame[facts["target"]].mean() == pytest.approx(facts["target_mean"], abs=1e-4)


def test_an_exported_csv_reads_like_its_parquet(shared_data, tmp_path):
    for path in sorted((shared_data / "tables").glob("*.parquet")):
        stored = pd.read_parquet(path)
        for column in stored.select_dtypes("str"):
            stored[column] = stored[column].str.strip()
        pd.testing.assert_frame_equal(read_table(path), stored)
        stored = stored.head(1000)
        stored.to_csv(tmp_path / "export.csv", index=False)
        # A CSV cannot say that its digits are labels.
        digits = [c for c in stored.select_dtypes("str") if stored[c].str.fullmatch(r"-?\d+").all()]
        read = read_table(tmp_path / "export.csv", categories=digits)
        pd.testing.assert_frame_equal(read, stored, check_dtype=False, check_exact=True)
