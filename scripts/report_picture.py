"""Draw docs/report.png: `python scripts/report_picture.py TRACKS`, with Chromium on the PATH.

TRACKS is a month at San Francisco, as examples/sfo_museum.py writes it.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

import tmaflow
from tmaflow.airport.basemap import CREDIT
from tmaflow.views import report_page

PICTURE = Path(__file__).parents[1] / "docs" / "report.png"
TRACKS_CREDIT = "Tracks: SFO Museum, from FAA SWIM (CDLA Permissive 1.0), repaired by tmaflow."

# The picture travels without the page's footer, so it carries its own credit.
END_WITH_CREDIT = """(words) => {
    const credit = Object.assign(document.createElement("p"), { textContent: words });
    credit.style = "margin:6px 0 40px;font-size:11px;color:var(--soft)";
    document.querySelector("#maps").after(credit);
    return credit.getBoundingClientRect().bottom + 8;
}"""


def main(tracks: str) -> None:
    report = report_page(tmaflow.mine(tracks, "KSFO"))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 960}, offline=True)
        page.set_content(report)
        height = page.evaluate(END_WITH_CREDIT, f"{TRACKS_CREDIT} {CREDIT}")
        frame = {"x": 0, "y": 0, "width": 1360, "height": height}
        page.screenshot(path=PICTURE, clip=frame, full_page=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
