"""Both pages, in a real browser."""

import shutil
from contextlib import contextmanager

import pytest
from sklearn.linear_model import LinearRegression

from biasvar import lab
from biasvar.cli import main
from biasvar.render.document import document_of
from biasvar.saving import save

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")

DRAWN = """figures => figures.map(figure => [...figure.querySelectorAll('.role-mark path')]
    .some(path => path.getBoundingClientRect().width > 0))"""


@pytest.fixture(scope="module")
def visit():
    """Open a file, and on leaving check that it logged nothing and asked for nothing."""
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)

        @contextmanager
        def visit(path, width=1200, **settings):
            page = browser.new_page(
                viewport={"width": width, "height": 900}, offline=True, **settings
            )
            complaints, requests = [], []
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", lambda error: complaints.append(str(error)))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            yield page
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            page.close()
            assert (complaints, requests) == ([], [path.as_uri()])

        yield visit
        browser.close()


@pytest.fixture(scope="module")
def report_page(report, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    report.save(path)
    return path


@pytest.mark.parametrize("settings", [{}, {"width": 360}, {"java_script_enabled": False}])
def test_the_report_draws_every_chart_and_keeps_names_as_text(visit, report_page, markup, settings):
    with visit(report_page, **settings) as page:
        assert page.eval_on_selector_all(".chart", DRAWN) == [True] * 6
        assert markup in page.inner_text("main")
        assert page.locator("img").count() == 0


def test_the_report_has_tooltips_and_code_to_copy(visit, report_page, report):
    with visit(report_page) as page:
        page.locator(".wide [aria-label^='Variance:']").first.hover(position={"x": 12, "y": 7})
        assert str(report.variance) in page.inner_text("#tip")
        page.locator(".copy").first.click()
        chosen = next(remedy for remedy in report.remedies if remedy.chosen)
        assert page.evaluate("getSelection().toString()").strip() == chosen.code.strip()


def test_charts_follow_the_dark_theme_except_in_print(visit, report_page):
    paper = "getComputedStyle(document.querySelector('.chart svg > rect')).fill"
    with visit(report_page, color_scheme="dark") as page:
        assert page.evaluate(paper) == "rgb(23, 27, 34)"
        page.emulate_media(media="print")
        assert page.evaluate(paper) == "rgb(255, 255, 255)"
        page.emulate_media(media="screen")
        page.click("#theme")
        assert page.evaluate(paper) == "rgb(255, 255, 255)"


def test_a_notebook_shows_the_whole_report(visit, report, tmp_path):
    notebook = tmp_path / "notebook.html"
    notebook.write_text(f"<meta charset=utf-8>{report._repr_html_()}", encoding="utf-8")
    with visit(notebook) as page:
        page.wait_for_function("document.querySelector('iframe').offsetHeight > 3000")
        assert page.frames[1].locator("section").count() == len(document_of(report).sections)


def test_names_inside_charts_stay_text(visit, results, markup, tmp_path):
    comparison = next(result for result in results if hasattr(result, "differences"))
    boards = lab.dartboards({markup: LinearRegression()}, sizes=[9], fits=2)
    for result in (comparison, boards):
        save(result, tmp_path / "page.html")
        with visit(tmp_path / "page.html") as page:
            page.locator("svg text", has_text=markup).first.wait_for()
            assert page.locator("img").count() == 0


def test_every_slider_of_the_lab_changes_its_charts(visit, tmp_path):
    path = tmp_path / "lab.html"
    assert main(["lab", "--out", str(path), "--jobs", "1"]) == 0
    assert path.stat().st_size < 6_000_000
    with visit(path, width=390, color_scheme="dark") as page:
        page.wait_for_selector("body[data-drawn]", timeout=120_000)
        assert set(page.eval_on_selector_all(".chart", DRAWN)) == {True}
        assert page.locator(".chart svg[style*='255, 255, 255']").count() == 0
        numbers = {int(text.split()[1]) for text in page.locator(".kicker").all_inner_texts()}
        assert numbers == set(range(1, 11))
        assert "not reproduced" in page.inner_text("main")
        pictures = "charts => charts.map(chart => chart.querySelector('svg').innerHTML)"
        before = page.eval_on_selector_all(".chart", pictures)
        for slider in page.locator("input[type=range]").all():
            slider.fill("1" if slider.input_value() == "0" else "0")
        after = page.eval_on_selector_all(".chart", pictures)
        assert [n for n, old in enumerate(before) if old == after[n]] == []
