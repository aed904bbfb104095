import dataclasses
import html
import io
import json
import re
import subprocess
import sys

import pandas as pd
import pytest
import vl_convert
from markdown_it import MarkdownIt
from rich.console import Console

import biasvar as bv
from biasvar.estimate import Result
from biasvar.render.document import document_of
from biasvar.render.markdown import as_markdown
from biasvar.render.terminal import as_text, show
from biasvar.saving import save


def kinds_of(base):
    return {kind for child in base.__subclasses__() for kind in (child, *kinds_of(child))}


def test_every_kind_of_result_is_among_those_tested(results):
    assert kinds_of(Result) <= {kind for result in results for kind in type(result).__mro__}


def test_every_result_prints_and_makes_a_chart(results):
    for result in results:
        assert document_of(result).answer[0].split()[0] in as_text(document_of(result))
        assert as_markdown(result).count("## ") == 1
        assert "role-mark" in vl_convert.vegalite_to_svg(bv.chart(result).to_dict(validate=False))


def test_every_result_saves_as_strict_json(results, tmp_path):
    for result in results:
        save(result, tmp_path / "result.json")
        fields = json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)
        assert fields["kind"] == type(result).__name__
        assert not isinstance(result, Result) or result.to_dict() == fields


def test_a_chart_is_valid_and_saves_as_a_picture(report, tmp_path):
    bv.chart(report.ladder).save(tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_under_a_limit_on_address_space_a_picture_is_refused_and_the_program_goes_on(tmp_path):
    program = """
import resource, biasvar as bv
resource.setrlimit(resource.RLIMIT_AS, (2**35, 2**35))
chart = bv.chart(bv.error_ladder(floor=0.01, train=0.02, dev=0.09)).properties(title="Mine")
try:
    chart.save("chart.png")
except bv.InputError as error:
    print(error)
chart.save("chart.json")
"""
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert "limit on address space" in said
    assert [path.name for path in tmp_path.iterdir()] == ["chart.json"]


def test_an_error_that_blows_up_leaves_its_line_short_enough_to_draw(report):
    wild = [bv.lab.polynomial_degree(degrees=[1, 3, 14], rows=16, fits=4, n_jobs=1)]
    for curve in (report.complexity_curve, report.learning_curve):
        high, validation = curve.high.copy(), curve.validation.copy()
        high[0] = validation[0] = 1e15
        wild.append(dataclasses.replace(curve, high=high, validation=validation))
    for result in wild:
        svg = vl_convert.vegalite_to_svg(bv.chart(result).to_dict(validate=False))
        paths = " ".join(re.findall(r' d="(.*?)"', svg))
        assert 1e4 < max(map(float, re.findall(r"\d+\.?\d*", paths))) < 1e7


def test_only_results_can_be_charted():
    with pytest.raises(bv.InputError, match="A list cannot be shown"):
        bv.chart([1, 2])


def test_the_text_opens_with_the_answer_and_says_what_was_read(report):
    text = " ".join(str(report).split())
    assert text.index(report.message) < text.index("Best fix tried") < text.index("Where the error")
    assert "400 rows and 4 features from train.csv" in text


def test_a_leading_finding_stands_above_the_verdict_and_gives_the_next_step(report):
    groups = bv.Finding("hidden-groups", "Rows cluster.", "Group them.", leads=True)
    doubted = dataclasses.replace(report, verdict="good", findings=(groups,), partial=True)
    text = str(doubted)
    order = ["hidden-groups", "Partial result", "Next: Group them.", "Where the error"]
    assert sorted(order, key=text.index) == order
    assert document_of(doubted).role != "best"


def test_a_leak_voids_the_verdict_and_hides_the_fixes(report):
    leak = bv.Finding("target-leak", "It leaks.", "Drop it.", leads=True, voids=True)
    void = dataclasses.replace(report, findings=(leak,))
    for text in (str(void), as_markdown(void)):
        assert text.index("It leaks.") < text.index("Verdict void") < text.index("Drop it.")
        assert not re.search("Overfit|Best fix|What helps|Four times", text)
    assert void.verdict == "overfit"


def test_the_best_fix_has_one_gain_wherever_it_stands(report):
    document, best = document_of(report), next(r for r in report.remedies if r.chosen)
    section = next(section for section in document.sections if section.title == "What helps")
    row = next(row for row in section.tables[0].rows if row.cells[0] == best.title)
    tile = next(tile for tile in document.tiles if tile.label == "Best fix")
    sentence = next(line for line in document.answer if line.startswith("Best fix"))
    places = [sentence, tile.value, row.cells[1], section.cards[0].text]
    gains = {re.search(r"(\d+)%", place)[1] for place in places}
    assert gains == {f"{100 * best.share.value:.0f}"}


@pytest.mark.parametrize(
    ("adopted", "words"),
    [(True, "only on splits that hidden-groups"), (False, "adopted until hidden-groups")],
)
def test_a_gain_from_doubtful_splits_is_never_shown_as_sure(report, adopted, words):
    remedies = tuple(
        dataclasses.replace(one, doubt="hidden-groups", chosen=one.chosen and adopted)
        for one in report.remedies
    )
    document = document_of(dataclasses.replace(report, remedies=remedies))
    section = next(section for section in document.sections if section.title == "What helps")
    assert words in " ".join(document.answer)
    assert "in doubt until hidden-groups" in section.text
    assert "best" not in {one.role for one in (*document.tiles, *section.cards)}


def test_the_shares_add_up_and_are_not_called_bounds(report):
    document = document_of(report)
    *parts, whole = (int(row.cells[-1][:-1]) for row in document.sections[0].tables[0].rows)
    avoidable = next(tile for tile in document.tiles if tile.label.startswith("Avoidable"))
    assert (sum(parts), f"{sum(parts[1:])}%") == (whole, avoidable.value)
    assert not re.search("at (least|most)", document.sections[0].text + avoidable.label)


@pytest.mark.parametrize(
    ("verdict", "step"),
    [
        ("overfit", "To lower the variance, prune it."),
        ("underfit", "To lower the bias, grow it."),
        ("good", "Keep this model"),
        ("no-signal", "other features"),
        ("unclear", "more rows"),
    ],
)
def test_without_remedies_the_next_step_follows_the_verdict(report, verdict, step):
    advice = {"bias": "grow it", "variance": "prune it"}
    quick = dataclasses.replace(report, verdict=verdict, remedies=(), advice=advice)
    assert step in document_of(quick).next_step


def test_accuracy_stands_beside_the_majority_class(report):
    familiar = {"accuracy": 0.91, "majority accuracy": 0.9}
    text = " ".join(str(dataclasses.replace(report, familiar=familiar)).split())
    assert "accuracy 0.91 against 0.9 for the majority class" in text


@pytest.mark.parametrize(
    "name", ["<img src=x>", "a|b", "*a* _b_ `c`", "[a](b) ![c](d)", "# a", "1. a", "&lt;", "a\\"]
)
def test_names_stay_text_in_markdown(report, name):
    remedy = dataclasses.replace(report.remedies[0], title=name, chosen=True)
    odd = dataclasses.replace(report, remedies=(remedy,), notes=(name,))
    page = MarkdownIt().enable("table").render(as_markdown(odd))
    assert f"<td>{html.escape(name)}</td>" in page
    assert f"<li>{html.escape(name)}</li>" in page


def test_markdown_mentions_nobody(report, tmp_path):
    dataclasses.replace(report, notes=("@team #12 https://a.example",)).save(tmp_path / "r.md")
    text = (tmp_path / "r.md").read_text("utf-8")
    assert "## Overfit" in text
    assert not re.search("@team|#12|https://", text)


def test_names_cannot_drive_the_terminal(report):
    made = dataclasses.replace(report.provenance, target="[red]\x1b[2J:smile:")
    assert r"[red]\x1b[2J:smile:" in str(dataclasses.replace(report, provenance=made))


def test_the_page_stays_small_for_a_very_wide_table(report):
    kinds = {f"a rather long name for column {n}": "number" for n in range(50_000)}
    made = dataclasses.replace(report.provenance, column_kinds=kinds)
    wide = dataclasses.replace(report, provenance=made, notes=tuple(kinds))
    assert len(wide.to_html().encode()) < 2_000_000


def test_a_commands_code_runs_as_pasted_from_a_narrow_terminal(report, markup):
    X, y = bv.lab.world("heteroscedastic").sample(60)
    X, stream = pd.DataFrame(X, columns=[markup, "b", "c", "d"]), io.StringIO()
    show(document_of(report), Console(file=stream, width=40))
    assert next(r for r in report.remedies if r.chosen).code.strip() in stream.getvalue()
    for remedy in report.remedies[:-1]:
        names = {}
        exec(remedy.code, names)
        assert names["model"].fit(X, y).predict(X).shape == y.shape
