import pytest
from browsing import BROWSERS, launched
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with sync_playwright() as playwright, launched(playwright, request.param) as browser:
        yield browser


@pytest.fixture(scope="module")
def tab(browser):
    """One tab for all of a browser's tests, since a new one costs more than a test does."""
    page = browser.new_page(has_touch=True)
    page.requests, page.complaints = [], []
    page.on("request", lambda request: page.requests.append(request.url))
    page.on("console", lambda message: page.complaints.append(message.text))
    page.on("pageerror", lambda error: page.complaints.append(f"{error.message}\n{error.stack}"))
    return page
