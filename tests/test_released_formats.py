"""Reports that a release saved open, whole, in every later one. Never edit their files."""

import json
from pathlib import Path

import pytest

import biasvar as bv

SAVED = sorted(Path(__file__).with_name("fixtures").glob("format_*/*.json"))


def lost(old, new, place=""):
    """List the places where `new` lacks or changes what `old` holds."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [p for key in old for p in lost(old[key], new.get(key, ...), f"{place}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [p for pair in zip(old, new, strict=True) for p in lost(*pair, place)]
    return [] if old == new else [place]


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_report_opens_whole_and_can_be_shown(path, tmp_path):
    saved = json.loads(path.read_text("utf-8"))
    report = bv.Report.load(path)
    report.save(tmp_path / "again.json")
    report.save(tmp_path / "again.html")

    assert lost(saved, json.loads((tmp_path / "again.json").read_text("utf-8"))) == []
    assert saved["provenance"]["model"] in (tmp_path / "again.html").read_text("utf-8")
    assert saved["provenance"]["model"] in repr(report)
