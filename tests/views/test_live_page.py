"""The page of a real `tmaflow watch`, in Chromium."""

import json
import socket
from datetime import timedelta
from urllib.parse import quote

import polars as pl
import pytest
from browsing import MARKUP, chromium, fits_its_width, opened, overlapping_labels
from playwright.sync_api import expect
from watching import Watch, eventually

import tmaflow
from tmaflow.simulation import AIRPORT, datagrams, simulate


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tmaflow.mine(simulate(500, runway="07", interval_s=8).reports, AIRPORT).model.save(folder)
    return folder


@pytest.fixture(scope="module")
def rush():
    """Reports that stop in the middle of a busy hour."""
    reports = simulate(120, seed=4, hours=1, runway="07").reports
    middle = reports["timestamp"].median()
    return reports.filter(pl.col("timestamp").is_between(middle - timedelta(minutes=12), middle))


@pytest.fixture(scope="module")
def still(model, rush, tmp_path_factory):
    """A replay that has ended, so that the picture holds still. Every name in it is markup."""
    path = tmp_path_factory.mktemp("replay") / "rush.parquet"
    rush.with_columns(pl.col("flight_id", "callsign", "typecode") + MARKUP).write_parquet(path)
    with Watch(model, "--replay", path, "--speed", 10_000) as watch:
        eventually(lambda: watch.state()["feed"]["state"] == "ended")
        yield watch


def ways_of(watch, aircraft):
    return json.loads(watch.request(f"/flight?id={quote(aircraft['id'], safe='')}")[1])


def test_shows_routes_by_use_and_every_aircraft_and_asks_only_its_own_server(browser, still):
    state = still.state()
    with opened(browser, still.url) as page:
        expect(page.locator("#feed")).to_have_text("The feed has ended")
        expect(page.locator(".simulated")).to_be_in_viewport()
        expect(page.get_by_text("not for separating aircraft")).to_be_in_viewport()
        expect(page.locator(".aircraft")).to_have_count(len(state["aircraft"]))
        assert len(state["aircraft"]) > 15
        assert page.inner_text("#runways") == "Landing 07 · Departing 07"
        assert page.locator("#events li").count() == len(state["events"]) > 0

        widths = page.evaluate(
            """Object.fromEntries([...document.querySelectorAll("#map [data-name] path")].map(
                (path) => [path.parentNode.dataset.name, +path.getAttribute("stroke-width")]))"""
        )
        by_use = [widths[str(r["id"])] for r in sorted(state["routes"], key=lambda r: r["recent"])]
        assert by_use == sorted(by_use) and by_use[0] < by_use[-1]
        assert overlapping_labels(page.locator("#map")) == []
        assert all(url.startswith(still.url) for url in page.requests)


def test_a_clicked_aircraft_shows_its_ways_on_and_why_as_text(browser, still):
    state = still.state()
    aircraft = next(a for a in state["aircraft"] if len(ways_of(still, a)["next_routes"]) > 1)
    ways = ways_of(still, aircraft)
    with opened(browser, still.url) as page:
        expect(page.locator(".ring.edge")).to_be_attached()
        ring = page.evaluate("document.querySelector('.ring.edge').getBoundingClientRect()")
        page.mouse.click(
            ring["x"] + ring["width"] * (1 + aircraft["x"] / state["radius_m"]) / 2,
            ring["y"] + ring["height"] * (1 - aircraft["y"] / state["radius_m"]) / 2,
        )
        panel = page.locator("#flight")
        expect(panel.locator("h3")).to_have_text(aircraft["label"])
        assert MARKUP in aircraft["label"]
        routes, flows, why = (panel.locator("table").nth(k).locator("tbody tr") for k in range(3))
        route, flow = ways["next_routes"][0], ways["flows"][0]
        expect(routes.first).to_have_text(f"Route {route['route']}{route['probability']:.0%}")
        expect(flows.first).to_contain_text(flow["flow"])
        expect(why.first).to_contain_text("Track so far")
        expect(why.filter(has_text="Runway in use")).to_contain_text("07")
        expect(page.locator("#map [data-name=ahead]")).to_be_attached()
        assert page.locator("img").count() == 0

        page.keyboard.press("Escape")
        expect(page.locator("#map [data-name=ahead]")).to_have_count(0)


def test_an_aircraft_is_found_by_call_sign_on_a_phone(browser, still):
    label = still.state()["aircraft"][-1]["label"]
    with opened(browser, still.url, width=360, has_touch=True) as page:
        page.fill("#search", label.lower())
        page.locator("#matches button").first.tap()
        expect(page.locator("#flight h3")).to_have_text(label)
        assert fits_its_width(page)


def test_says_when_the_feed_is_waiting_live_quiet_or_gone(browser, rush):
    with (
        Watch("--airport", AIRPORT.code, "--udp", "127.0.0.1:0") as watch,
        opened(browser, watch.url) as page,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        feed, stale = page.locator("#feed"), page.locator("body.stale")
        expect(feed).to_have_text("Waiting for the first report")
        for payload in datagrams(rush.head(300)):
            sender.sendto(payload, ("127.0.0.1", int(watch.feed.rpartition(":")[2])))
        expect(feed).to_have_text("Receiving")
        expect(stale).to_have_count(0)
        expect(page.locator(".aircraft").first).to_be_attached()

        expect(feed).to_contain_text("Feed quiet: no report for")
        expect(stale).to_have_count(1)
        assert page.complaints == []
        assert watch.stop() == 0
        expect(feed).to_contain_text("No answer from tmaflow watch")
        page.goto("about:blank")
        page.complaints[:] = [words for words in page.complaints if "net::ERR_" not in words]
