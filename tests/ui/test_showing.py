import dataclasses
import html
import json

import pytest

import biasvar as bv
from biasvar.estimate import Result
from biasvar.render.document import document_of
from biasvar.render.terminal import as_text
from biasvar.saving import save


def kinds_of(base):
    return {kind for child in base.__subclasses__() for kind in (child, *kinds_of(child))}


def test_every_kind_of_result_is_among_those_tested(results):
    assert kinds_of(Result) <= {kind for result in results for kind in type(result).__mro__}


def test_every_result_prints_and_makes_a_valid_chart(results, tmp_path):
    for result in results:
        assert document_of(result).answer[0].split()[0] in as_text(document_of(result))
        bv.chart(result).save(tmp_path / "chart.svg")
        drawn = (tmp_path / "chart.svg").read_text()
        assert "role-mark" in drawn, type(result)
        assert "NaN" not in drawn, type(result)


def test_every_result_saves_as_strict_json(results, tmp_path):
    for result in results:
        save(result, tmp_path / "result.json")
        fields = json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)
        assert fields["kind"] == type(result).__name__


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_charts_save_as_pictures(report, tmp_path, suffix, start):
    bv.chart(report.ladder).save(tmp_path / f"chart.{suffix}")
    assert (tmp_path / f"chart.{suffix}").read_bytes().startswith(start)


def test_only_results_can_be_charted():
    with pytest.raises(bv.InputError, match="A list cannot be shown"):
        bv.chart([1, 2])


def test_the_text_opens_with_the_answer_and_says_what_was_read(report):
    text = " ".join(str(report).split())
    assert text.index(report.message) < text.index("Best fix tried") < text.index("Where the error")
    assert "400 rows and 4 features from train.csv" in text


def test_a_leak_and_a_partial_result_stand_above_the_verdict(report):
    leak = bv.Finding("target-leak", "It leaks.", "Drop it.", leads=True)
    text = str(dataclasses.replace(report, findings=(leak,), partial=True))
    assert text.index("target-leak") < text.index("Partial result") < text.index("Overfit")


def test_names_cannot_drive_the_terminal(report):
    made = dataclasses.replace(report.provenance, target="[red]\x1b[2J:smile:")
    assert r"[red]\x1b[2J:smile:" in str(dataclasses.replace(report, provenance=made))


def test_the_page_stays_small_for_a_very_wide_table(report):
    kinds = {f"a rather long name for column {n}": "number" for n in range(50_000)}
    made = dataclasses.replace(report.provenance, column_kinds=kinds)
    wide = dataclasses.replace(report, provenance=made, notes=tuple(kinds))
    frame = wide._repr_html_()
    assert frame.startswith("<iframe")
    assert len(html.unescape(frame).encode()) < 2_000_000


def test_a_commands_code_runs_with_nothing_defined(report, sine):
    for remedy in report.remedies[:-1]:
        names = {}
        exec(remedy.code, names)
        assert names["model"].fit(*sine).predict(sine[0]).shape == sine[1].shape
