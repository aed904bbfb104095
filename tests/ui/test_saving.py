import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import biasvar as bv


def plain(value):
    """Unfold a result, keeping its types, so that two can be compared."""
    if dataclasses.is_dataclass(value):
        return type(value), {name: plain(item) for name, item in vars(value).items()}
    if isinstance(value, np.ndarray):
        return value.dtype.kind, value
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, tuple | list) else value


def strictly(path):
    return json.loads(path.read_text(), parse_constant=pytest.fail)


@pytest.fixture
def saved(report, tmp_path):
    report.save(tmp_path / "report.json")
    return tmp_path / "report.json"


def test_a_loaded_report_is_whole_but_for_its_model(report, saved):
    loaded = bv.Report.load(saved)
    assert report.best_model is not None
    np.testing.assert_equal(plain(loaded), plain(dataclasses.replace(report, best_model=None)))
    assert str(loaded) == str(report)


def test_the_answer_is_at_the_top_level(report, saved):
    fields = strictly(saved)
    assert (fields["format_version"], fields["verdict"]) == (1, "overfit")
    for part in ("error", "noise", "bias", "variance"):
        assert fields[part] == vars(getattr(report, part))


def test_values_that_json_lacks_survive_strict_json(report, tmp_path):
    curve = dataclasses.replace(report.learning_curve, train=np.array([np.nan, np.inf, 1.0]))
    finding = bv.Finding("odd", "", "", {"rows": np.arange(2), "count": np.int64(3)})
    odd = dataclasses.replace(
        report, train_error=np.nan, baseline=-np.inf, learning_curve=curve, findings=(finding,)
    )
    odd.save(tmp_path / "odd.json")
    assert strictly(tmp_path / "odd.json")["train_error"] is None
    loaded = bv.Report.load(tmp_path / "odd.json")
    np.testing.assert_equal([loaded.train_error, loaded.baseline], [np.nan, -np.inf])
    np.testing.assert_equal(loaded.learning_curve.train, curve.train)
    assert loaded.findings[0].evidence == {"rows": [0, 1], "count": 3}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda text: text[:200], "cut short"),
        (lambda text: "[1, 2]", "did not write it"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "Upgrade"),
        (lambda text: text.replace('"Report"', '"Ladder"'), "holds a 'Ladder'"),
        (lambda text: text.replace('"overfit"', '"splendid"'), r"damaged.*verdict"),
        (lambda text: text.replace('"learning_curve"', '"other"'), r"damaged.*learning_curve"),
    ],
)
def test_a_file_that_is_no_report_is_explained(saved, change, complaint):
    saved.write_text(change(saved.read_text()))
    with pytest.raises(bv.InputError, match=complaint):
        bv.Report.load(saved)


def test_a_failed_write_leaves_the_old_file_and_no_other(report, saved, monkeypatch):
    def fill_the_disk(path, text, **_):
        path.write_bytes(text[:10].encode())
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(bv.InputError, match="No space left"):
        report.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_saved_file_has_ordinary_permissions(saved):
    ordinary = saved.with_name("ordinary")
    ordinary.touch()
    assert saved.stat().st_mode == ordinary.stat().st_mode
