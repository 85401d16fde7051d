"""Pages opened in Chromium, with every request and complaint noted."""

import shutil
from contextlib import contextmanager
from itertools import combinations

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=30_000)

# Ends a script, an attribute and a template expression, and would run if taken for markup.
MARKUP = "</script>\"'><IMG SRC=X ONERROR=ALERT(1)>{{7*7}}&AMP;"


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
    if not path:
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


@contextmanager
def opened(browser, url, width=1360, **options):
    """Yield a page that has `requests` and `complaints`. Any complaint left fails the test."""
    page = browser.new_page(viewport={"width": width, "height": 850}, **options)
    page.requests, page.complaints = [], []
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("console", lambda message: page.complaints.append(message.text))
    page.on("pageerror", lambda error: page.complaints.append(error.stack))
    try:
        page.goto(url)
        yield page
        assert page.complaints == []
    finally:
        page.close()


def overlapping_labels(figure):
    """Return the pairs of labels on a map that cover each other."""
    labels = figure.evaluate(
        """(map) => [...map.querySelectorAll(".label rect")].map((box) =>
            ({ text: box.parentNode.textContent, ...box.getBoundingClientRect().toJSON() }))"""
    )
    assert labels
    return [
        (a["text"], b["text"])
        for a, b in combinations(labels, 2)
        if max(a["left"], b["left"]) < min(a["right"], b["right"])
        and max(a["top"], b["top"]) < min(a["bottom"], b["bottom"])
    ]


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
