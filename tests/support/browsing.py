"""Pages opened in Chromium and Firefox, with every request and complaint noted."""

import shutil
import socket
from contextlib import contextmanager
from itertools import combinations

import pytest
from playwright.sync_api import expect

expect.set_options(timeout=30_000)

# Ends a script, an attribute and a template expression, and would run if taken for markup.
MARKUP = "</script>\"'><IMG SRC=X ONERROR=ALERT(1)>{{7*7}}&AMP;"


BROWSERS = {
    "chromium": ("chromium", "chromium-browser", "chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
_FIREFOX_QUIET = {
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.dns.disablePrefetch": True,
    "network.trr.mode": 5,
    "toolkit.telemetry.enabled": False,
}


@contextmanager
def launched(playwright, name):
    """Yield the system's own browser, whose only way out of this machine is a closed port."""
    path = next(filter(None, map(shutil.which, BROWSERS[name])), None)
    if not path:
        pytest.skip(f"{name} is not on the PATH")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host, port = closed.getsockname()
        if name == "chromium":
            options = {"args": [f"--proxy-server={host}:{port}"]}
        else:
            proxy = {"type": 1, "http": host, "http_port": port, "ssl": host, "ssl_port": port}
            proxy |= {"failover_direct": False, "allow_bypass": False}
            choices = _FIREFOX_QUIET | {f"network.proxy.{key}": v for key, v in proxy.items()}
            options = {"channel": "moz-firefox", "firefox_user_prefs": choices}
        browser = getattr(playwright, name).launch(executable_path=path, **options)
        try:
            yield browser
        finally:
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
