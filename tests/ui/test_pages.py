"""The report's page, in a real browser."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest
from sklearn.linear_model import LinearRegression

from biasvar import Estimate, lab
from biasvar.render import html
from biasvar.render.document import document_of
from biasvar.saving import save

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")

DRAWN = """figures => figures.map(figure => [...figure.querySelectorAll('.role-mark path')]
    .some(path => path.getBoundingClientRect().width > 0))"""
CUT = """[...document.querySelectorAll('td, dd, pre, .narrow text')].filter(part => {
    const box = part.getBoundingClientRect();
    const frame = part.closest('svg, .scroll, main').getBoundingClientRect();
    const outside = box.left < frame.left - 1 || box.right > frame.right + 1;
    const spills = part instanceof HTMLElement && part.scrollWidth > part.clientWidth + 1;
    const shown = box.width && part.getAttribute('opacity') !== '0';
    return shown && (outside || spills || part.textContent.includes('…'));
}).map(part => part.textContent)"""


@pytest.fixture(scope="module")
def visit():
    """Open a file, and on leaving check that it logged nothing and asked for nothing."""
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)

        @contextmanager
        def visit(path, width=1200, anchor="", **settings):
            page = browser.new_page(
                viewport={"width": width, "height": 900}, offline=True, **settings
            )
            complaints, requests = [], []
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", lambda error: complaints.append(str(error)))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri() + anchor)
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


def test_nothing_is_cut_on_a_phone(visit, report, tmp_path):
    title = "min_samples_leaf=20, max_features=0.35 and a blend with ridge regression"
    large = {
        name: Estimate(5.89e8 * k, 4.12e8 * k, 7.35e8 * k)
        for name, k in {"error": 1, "noise": 0.5, "bias": 0.3, "variance": 0.2}.items()
    }
    remedies = (replace(report.remedies[0], title=title), *report.remedies[1:])
    replace(report, remedies=remedies, **large).save(tmp_path / "large.html")
    with visit(tmp_path / "large.html", width=360) as page:
        page.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
        assert page.evaluate(CUT) == []
        assert "589 million" in page.inner_text("table")


def test_a_link_moves_the_address_and_the_focus_and_back_returns(visit, report_page):
    with visit(report_page) as page:
        page.get_by_role("link", name="What helps").press("Enter")
        page.wait_for_url("**#what-helps")
        assert page.evaluate("document.activeElement.id") == "what-helps"
        page.go_back()
        page.wait_for_function("scrollY === 0 && location.hash === ''")


def test_charts_left_to_the_browser_keep_an_anchor_and_follow_the_width(
    visit, report, tmp_path, monkeypatch
):
    monkeypatch.setattr(html, "to_svg", lambda *_: None)
    report.save(tmp_path / "live.html")
    with visit(tmp_path / "live.html", anchor="#what-helps") as page:
        page.wait_for_selector("body[data-drawn]")
        assert set(page.eval_on_selector_all(".chart", DRAWN)) == {True}
        assert abs(page.locator("#what-helps").bounding_box()["y"]) < 2
        page.set_viewport_size({"width": 360, "height": 900})
        page.wait_for_function(
            "[...document.querySelectorAll('.live svg')].every(s => s.width.baseVal.value < 320)"
        )


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="pdftotext is not on the PATH")
def test_a_pdf_keeps_each_heading_with_its_chart(visit, report_page, tmp_path):
    with visit(report_page) as page:
        page.pdf(path=tmp_path / "report.pdf")
    text = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True)
    sheets = [" ".join(sheet.split()) for sheet in text.split("\f")]
    for heading, in_chart in {
        "The refits as darts": "Their centre",
        "What more data would do": "4x the rows",
        "Simpler or more complex": "(simpler to more complex)",
        "What helps The most": "Change in error",
    }.items():
        assert in_chart in next(sheet for sheet in sheets if heading in sheet)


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
