"""Remake docs/report.png from the demo's report. Needs Playwright, Pillow and chromium.

Run it as ``python docs/picture.py``.
"""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from biasvar.cli import main

SHOWN = ("where-the-error-comes-from", "simpler-or-more-complex")
KEEP_SECTIONS = """(sections, shown) => sections
    .filter(section => !shown.includes(section.id))
    .forEach(section => section.remove())"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        report = Path(folder, "report.html")
        main(["demo", "--out", str(report)])
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1140, "height": 800}, device_scale_factor=1.5)
        page.goto(report.as_uri())
        page.eval_on_selector_all("section", KEEP_SECTIONS, list(SHOWN))
        page.add_style_tag(content="footer { display: none }")
        picture = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    picture.quantize(256, dither=Image.Dither.NONE).save(
        Path(__file__).with_name("report.png"), optimize=True
    )
