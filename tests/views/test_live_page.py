"""The page of a watch, whose feed is in the test's hands."""

import queue
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import timedelta

import polars as pl
import pytest
from browsing import MARKUP, fits_its_width, once, opened, overlapping_labels, tab_to, tap
from playwright.sync_api import expect
from watching import eventually

import tmaflow
from tmaflow.live import server, watcher
from tmaflow.live.addresses import Address
from tmaflow.live.feeds import Feed
from tmaflow.simulation import AIRPORT, simulate

LOCAL = "127.0.0.1"


class HeldFeed(Feed):
    """Gives what it is handed. Its clock stands still in between, until it is given a speed."""

    def __init__(self):
        self.name, self.tally, self.speed, self.waiting = "a test", Counter(), 0, queue.Queue()

    def take(self):
        with suppress(queue.Empty):
            return self.waiting.get(timeout=0.02)

    def close(self):
        pass


@contextmanager
def watching(model, reports=None, port=0):
    """Yield a running watcher that has a `url`, and a `send` that waits for the answers."""
    watch, stop = watcher.Watcher(model, model.predictor, HeldFeed(), len), threading.Event()

    def send(reports):
        total = watch.reports + len(reports)
        watch.feed.waiting.put(reports)
        eventually(lambda: watch.reports == total or not thread.is_alive())

    thread = threading.Thread(target=watch.run, args=(stop,))
    thread.start()
    try:
        if reports is not None:
            send(reports)
        with server.listen(Address(LOCAL, port)) as listener:
            watch.port, watch.send = listener.getsockname()[1], send
            with server.serving(watch, listener, LOCAL) as watch.url:
                yield watch
    finally:
        stop.set()
        thread.join()


@pytest.fixture(scope="module")
def model():
    return tmaflow.mine(simulate(300, runway="07", interval_s=12).reports, AIRPORT).model


@pytest.fixture(scope="module")
def hour():
    """A busy hour, in which every name holds markup."""
    reports = simulate(120, seed=4, hours=1, runway="07").reports.sort("timestamp")
    return reports.with_columns(pl.col("flight_id", "callsign", "typecode") + MARKUP)


def minutes_of(hour, start, end):
    first, last = (hour["timestamp"].median() + timedelta(minutes=m) for m in (start, end))
    return hour.filter(pl.col("timestamp").is_between(first, last, "right"))


@pytest.fixture
def rush(tab, model, hour):
    with watching(model, minutes_of(hour, -12, 0)) as watch, opened(tab, watch.url) as page:
        expect(page.locator(".aircraft").first).to_be_attached()
        yield watch, page
        page.goto("about:blank")


def landing_order(state):
    aircraft = {each["id"]: each for each in state["aircraft"]}
    return [aircraft[each["id"]] for each in state["landing_order"]]


def pixel_of(page, aircraft, state):
    ring = page.evaluate("document.querySelector('.ring.edge').getBoundingClientRect().toJSON()")
    return (
        round(ring["x"] + ring["width"] * (1 + aircraft["x"] / state["radius_m"]) / 2),
        round(ring["y"] + ring["height"] * (1 - aircraft["y"] / state["radius_m"]) / 2),
    )


@once
def test_shows_every_aircraft_and_the_landing_order_and_asks_only_its_own_server(rush):
    watch, page = rush
    state = watch.state()
    expect(page.locator(".simulated")).to_be_in_viewport()
    expect(page.get_by_text("not for separating aircraft")).to_be_in_viewport()
    assert page.locator(".aircraft").count() == len(state["aircraft"]) > 15
    assert page.inner_text("#runways") == "Landing 07 · Departing 07"
    assert page.locator("#events li").count() == len(state["events"]) > 0
    assert any(route["name"] in page.inner_text("#events") for route in state["routes"])
    order = [aircraft["label"] for aircraft in landing_order(state)]
    assert page.locator("#order button").all_text_contents() == order and len(order) > 5
    assert overlapping_labels(page.locator("#map")) == []
    assert all(url.startswith(watch.url) for url in page.requests)


def test_keys_alone_find_a_flight_and_show_its_way_on(rush, hour):
    watch, page = rush
    first, *_, aircraft = landing_order(watch.state())
    panel, typed = page.locator("#flight"), aircraft["label"].removesuffix(MARKUP).lower()
    tab_to(page, "#search")
    page.keyboard.type(f"{typed}<")
    assert page.input_value("#search") == f"{typed}<"
    page.keyboard.press("Enter")
    expect(panel.locator("h3")).to_have_text(aircraft["label"])
    expect(panel).to_contain_text(f"Lands on {aircraft['landing_runway']} at")
    ways = watch.flight(aircraft["id"])
    expect(panel).to_contain_text(
        f"{ways['flows'][0]['flow']}{ways['flows'][0]['probability']:.0%}"[:-4]
    )
    expect(panel).to_contain_text("Track so far")
    expect(page.locator("#order button").first).to_be_in_viewport()
    drawn = page.locator("#map [data-name=ahead] path").get_attribute("d")
    assert drawn.count("L") == len(ways["way"]) > 9
    assert page.locator("img").count() == 0

    tab_to(page, "#order button")
    clock = page.inner_text("#clock")
    watch.send(minutes_of(hour, 0, 0.1))
    expect(page.locator("#clock")).not_to_have_text(clock)
    page.keyboard.press("Enter")
    expect(panel.locator("h3")).to_have_text(first["label"])
    page.keyboard.press("Escape")
    expect(page.locator("#map [data-name=ahead]")).to_have_count(0)


def test_a_tapped_aircraft_has_its_panel_on_a_phones_screen_and_its_tip_goes_with_it(rush, hour):
    watch, page = rush
    state = watch.state()
    aircraft = landing_order(state)[-1]
    page.mouse.move(*pixel_of(page, aircraft, state))
    expect(page.locator("#tip")).to_contain_text(aircraft["label"])
    watch.send(minutes_of(hour, 0, 2))
    expect(page.locator("#tip:visible", has_text=aircraft["label"])).to_have_count(0)

    page.set_viewport_size({"width": 390, "height": 700})
    page.reload()
    expect(page.locator(".aircraft").first).to_be_attached()
    aircraft = landing_order(state := watch.state())[-1]
    tap(page, *pixel_of(page, aircraft, state))
    expect(page.locator("#flight h3")).to_have_text(aircraft["label"])
    expect(page.locator("#flight table").first).to_be_in_viewport()
    assert fits_its_width(page)
    chart, sheet = (page.locator(part).bounding_box() for part in ("#map", "#flight"))
    assert -1 < chart["y"] < chart["y"] + chart["height"] <= sheet["y"]


@once
def test_the_choice_outlasts_a_restart_and_the_clock_outlasts_the_traffic(
    tab, model, hour, monkeypatch
):
    feed, panel = tab.locator("#feed"), tab.locator("#flight")
    with watching(model) as watch, opened(tab, watch.url) as page:
        expect(feed).to_have_text("Waiting for the first report")
        watch.send(minutes_of(hour, -5, 0))
        page.locator("#order button").last.click()
        label = panel.locator("h3").inner_text()
        expect(feed).to_have_text("Receiving")
    expect(feed).to_contain_text("No answer from tmaflow watch")

    renamed = minutes_of(hour, 0, 0.5).with_columns(pl.col("flight_id") + "again")
    with watching(model, renamed, watch.port) as watch:
        expect(feed).to_have_text("Receiving")
        expect(panel).to_contain_text(" kt")
        assert panel.locator("h3").inner_text() == label

        monkeypatch.setattr(watcher, "QUIET_S", 0)
        watch.feed.speed = 1000
        expect(page.locator(".aircraft.flying")).to_have_count(0)
        expect(page.locator("body.stale #feed")).to_contain_text("Feed quiet")
        expect(panel).to_contain_text("Last heard")
        expect(page.locator("#order")).to_contain_text("not heard")
        page.goto("about:blank")


@once
def test_a_first_run_says_that_it_is_starting(tab, model):
    unstarted = watcher.Watcher(model, model.predictor, HeldFeed(), len)
    listening = server.listen(Address(LOCAL, 0))
    with listening, server.serving(unstarted, listening, LOCAL) as url, opened(tab, url) as page:
        expect(page.locator("#feed")).to_contain_text("Starting")
        page.goto("about:blank")
