"""The course's page, in a real browser."""

import re
import shutil
from contextlib import contextmanager
from functools import partial

import pytest

from biasvar.cli import main
from biasvar.lab import course

playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on the PATH")

# As many fits as are ever drawn, so that the page is as large as the real one.
FEWER = {
    "dartboards": {"fits": 4},
    "trade-off": {"fits": 12},
    "learning-curves": {"fits": 4},
    "regularisation": {"fits": 12},
    "boundaries": {"fits": 4},
    "ensembles": {"fits": 2},
    "cross-validation": {"repeats": 2},
    "double-descent": {"fits": 2},
}
PICTURES = "charts => charts.map(chart => chart.innerHTML).join()"
DRAWN = """charts => charts.every(chart => [...chart.querySelectorAll('.role-mark path')]
    .some(path => path.getBoundingClientRect().width > 0))"""
IN_VIEW = """parts => parts.every(part => {
    const box = part.getBoundingClientRect();
    return box.top >= 0 && box.bottom <= innerHeight;
})"""
FITTED = """[...document.querySelectorAll('.live')].every(holder =>
    Math.abs(holder.querySelector('svg')?.width.baseVal.value - holder.clientWidth) < 2)"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("lab") / "lab.html"
    cheap = [
        lesson._replace(run=partial(lesson.run, **FEWER.get(lesson.anchor, {})))
        for lesson in course.COURSE
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(course, "COURSE", cheap)
        assert main(["lab", "--out", str(path), "--jobs", "1"]) == 0
    return path


@pytest.fixture(scope="module")
def visit(path):
    """Open the page afresh, and on leaving check that it logged nothing and asked for nothing."""
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)

        @contextmanager
        def visit(anchor="", width=1280, height=720):
            page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
            complaints, requests = [], []
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", lambda error: complaints.append(str(error)))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(f"{path.as_uri()}#{anchor}")
            page.wait_for_selector("body[data-drawn]", timeout=120_000)
            yield page
            page.close()
            assert (complaints, requests) == ([], [path.as_uri()])

        yield visit
        browser.close()


@pytest.fixture(scope="module")
def page(visit):
    with visit() as page:
        yield page


def test_the_page_is_small_and_draws_every_chart(path, page):
    assert path.stat().st_size < 6_000_000
    assert page.locator("section:has(.chart)").count() == len(course.COURSE)
    assert page.eval_on_selector_all(".chart", DRAWN)


def test_no_number_is_raw(page):
    readings = page.eval_on_selector_all(".sliders", "all => all.map(one => one.dataset.readings)")
    words = " ".join([page.inner_text("main"), *readings])
    assert re.findall(r"\de[-+]\d+|\bnan\b|\binf\b", words, re.IGNORECASE) == []


def test_every_slider_has_a_name_and_changes_its_charts(page):
    for section in page.locator("section").all():
        names = re.findall(r'- slider "(.+?)"', section.aria_snapshot())
        assert len(set(names)) == section.get_by_role("slider").count() in (2, 3)
        for name in names:
            slider = section.get_by_role("slider", name=name, exact=True)
            before = section.locator(".live").evaluate_all(PICTURES)
            slider.press("End" if slider.input_value() == "0" else "Home")
            assert section.locator(".live").evaluate_all(PICTURES) != before, name
            shown = slider.locator("..").locator("b").inner_text()
            assert slider.get_attribute("aria-valuetext") == shown


def test_the_sentence_follows_all_the_sliders(page):
    section = page.locator("#trade-off")
    for name, key in {"Degree": "Home", "Training rows": "End", "Noise": "End"}.items():
        section.get_by_role("slider", name=name).press(key)
    assert re.search("noise 0.360.*underfits", section.locator(".sliders p").inner_text())


def test_a_marker_that_is_off_its_chart_stays_at_the_edge_and_says_so(page):
    section = page.locator("#trade-off")
    for name, key in {"Degree": "End", "Training rows": "Home", "Noise": "End"}.items():
        section.get_by_role("slider", name=name).press(key)
    error = re.search(r"error is ([\d.]+)", section.locator(".sliders p").inner_text())[1]
    label = section.locator("svg text", has_text="off the chart").text_content()
    assert float(label.split(",")[0]) == float(error)


def test_a_focused_slider_has_its_charts_in_view(page):
    page.locator("nav a").last.focus()
    for _ in range(page.get_by_role("slider").count()):
        page.keyboard.press("Tab")
        parts = page.locator("input:focus, section:has(input:focus) .chart")
        assert parts.count() > 1
        assert parts.evaluate_all(IN_VIEW)


@pytest.mark.parametrize(("anchor", "width"), [("boundaries", 1280), ("fukushima", 390)])
def test_a_link_opens_on_its_experiment_from_a_cold_load(visit, anchor, width):
    with visit(anchor, width) as page:
        assert abs(page.locator(f"#{anchor}").bounding_box()["y"]) < 2


def test_charts_grow_on_a_projector_and_follow_a_phone(page):
    section, heights = page.locator("#learning-curves"), []
    for width, height in [(1280, 720), (1920, 1080), (360, 740), (740, 360)]:
        page.set_viewport_size({"width": width, "height": height})
        page.wait_for_function(FITTED, timeout=120_000)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        heights.append(section.locator("svg").first.bounding_box()["height"])
    assert heights[1] > 1.25 * heights[0]
    assert page.eval_on_selector_all(".chart", DRAWN)
    page.set_viewport_size({"width": 1280, "height": 720})
