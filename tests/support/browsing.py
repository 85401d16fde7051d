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
# What a page says does not depend on the browser, so it is read in only one.
once = pytest.mark.parametrize("browser", ["chromium"], indirect=True, scope="module")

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
def opened(tab, url, width=1360):
    """Yield the tab at an address. Any complaint that a test leaves in it fails the test."""
    tab.requests.clear()
    tab.complaints.clear()
    tab.set_viewport_size({"width": width, "height": 850})
    tab.goto(url)
    yield tab
    assert tab.complaints == []


def middle(locator):
    """Bring an element into view, and return its middle once the page is drawn and at rest."""
    return locator.evaluate(
        """async (element) => {
            for (let [still, last] = [0, ""]; still < 3; ) {
                element.scrollIntoView({ block: "center" });
                await new Promise(requestAnimationFrame);
                const now = `${scrollY} ${element.getBoundingClientRect().y}`;
                [still, last] = [now === last ? still + 1 : 0, now];
            }
            const { x, y, width, height } = element.getBoundingClientRect();
            return [x + width / 2, y + height / 2].map(Math.round);
        }"""
    )


def tap(page, x, y):
    """Touch the screen or, since Playwright cannot touch Firefox's, click."""
    is_firefox = page.context.browser.browser_type.name == "firefox"
    (page.mouse.click if is_firefox else page.touchscreen.tap)(x, y)


def tab_to(page, selector, key="Tab"):
    """Press a key until an element has the focus, as a reader with no mouse does."""
    for _ in range(30):
        page.keyboard.press(key)
        if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"{key} never reaches {selector}")


def labels_on_lines(figure):
    """Return the labels on a map that cover a flow's centre line."""
    return figure.evaluate(
        """(map) => {
            const points = [...map.querySelectorAll("[data-name] path")].flatMap((path) =>
                Array.from({ length: 100 }, (_, k) =>
                    path.getPointAtLength(path.getTotalLength() * k / 99)));
            return [...map.querySelectorAll(".label rect")].filter((label) => {
                const { x, y, width, height } = label.getBBox();
                return points.some((p) =>
                    p.x > x + 2 && p.x < x + width - 2 && p.y > y + 2 && p.y < y + height - 2);
            }).map((label) => label.parentNode.textContent);
        }"""
    )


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
