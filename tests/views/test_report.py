"""report.html, as a reader meets it in Chromium with no network."""

import json
import re
from contextlib import contextmanager
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from browsing import MARKUP, chromium, fits_its_width, opened, overlapping_labels
from playwright.sync_api import expect

import tmaflow
from tmaflow.simulation import AIRPORT, simulate
from tmaflow.views import figures


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def traffic():
    return simulate(flights=500, seed=3, go_around_share=0.02, interval_s=8)


@pytest.fixture(scope="module")
def study(traffic):
    return tmaflow.mine(traffic.reports, AIRPORT)


@pytest.fixture(scope="module")
def folder(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "out"
    study.save(folder)
    return folder


@contextmanager
def report(browser, folder, **options):
    url = (folder / "report.html").as_uri()
    with opened(browser, url, offline=True, **options) as page:
        yield page
        assert page.requests == [url]
        assert not re.search(r"\b(NaN|undefined|null|None\b(?! of))", page.inner_text("main"))


@pytest.fixture
def page(browser, folder):
    with report(browser, folder) as page:
        yield page


@pytest.fixture
def report_of(browser, tmp_path):
    def save_and_open(reports, **options):
        tmaflow.mine(reports, AIRPORT, **options).save(tmp_path / "out")
        return report(browser, tmp_path / "out")

    return save_and_open


def cells(rows):
    return rows.evaluate_all("(rows) => rows.map((r) => [...r.cells].map((c) => c.innerText))")


def seconds(text):
    minutes, rest = text.split(":")
    return 60 * int(minutes) + int(rest)


def test_opens_on_the_findings_and_a_map_with_every_flow_named(page, folder):
    flows = pl.read_csv(folder / "flows.csv")
    counts = json.loads((folder / "summary.json").read_text())["flights"]
    expect(page.locator(".simulated")).to_be_in_viewport()
    expect(page.locator("#findings")).to_be_in_viewport(ratio=1)
    assert page.inner_text("#headline") == (
        f"{counts['in_flow']} of {counts['in_flow'] + counts['outlier']} arrivals and departures "
        f"within 40 NM follow {len(flows)} flows."
    )
    assert flows["flow"][0] in page.inner_text("#findings")
    assert page.locator("#sample").count() == 0
    for movement in ("arrival", "departure"):
        figure = page.locator(f"[data-flows={movement}]")
        expect(figure).to_be_in_viewport(ratio=0.8)
        named = figure.locator(".label.boxed").all_text_contents()
        assert sorted(named) == sorted(flows.filter(movement=movement)["flow"])
        assert "20 NM" in figure.locator(".label").all_text_contents()
        assert overlapping_labels(figure) == []


def test_the_map_puts_centre_lines_and_tracks_where_they_are(page, study):
    figure = page.locator("[data-flows=arrival]")
    edge = figure.locator(".ring.edge")
    x, y, radius = (float(edge.get_attribute(name)) for name in ("cx", "cy", "r"))
    expected = (x, y) + study.flows.centres[0, :, :2] * (1, -1) * radius / study.settings.radius_m
    path = figure.locator(f"[data-name='{study.flows.names[0]}'] path").last.get_attribute("d")
    drawn = np.array(re.findall(r"[-\d.]+", path), float).reshape(-1, 2)
    assert np.abs(drawn - expected).max() < 0.2

    ink = figure.locator("canvas").evaluate(
        """(canvas, pixels) => pixels.map(([x, y]) => {
            const scale = canvas.width / canvas.clientWidth;
            const near = canvas.getContext("2d").getImageData(scale * x - 4, scale * y - 4, 8, 8);
            return near.data.some((value) => value > 0);
        })""",
        [*expected[::10].tolist(), [3, 3]],
    )
    assert ink == [True] * 10 + [False]
    page.complaints[:] = [words for words in page.complaints if "getImageData" not in words]


def test_the_table_of_flows_is_flows_csv(page, folder):
    flows = pl.read_csv(folder / "flows.csv").to_dicts()
    for row, flow in zip(cells(page.locator("#flow-table tbody tr")), flows, strict=True):
        name, flights, share, _, time, distance, additional, level, width, held = row
        assert (name, int(flights), int(held)) == (
            flow["flow"],
            flow["flights"],
            flow["held_flights"],
        )
        assert float(share[:-1]) == pytest.approx(100 * flow["share"], abs=0.051)
        assert float(distance) == pytest.approx(flow["distance_nm_median"], abs=0.051)
        assert float(width) == pytest.approx(flow["width_median_nm"], abs=0.051)
        times = [flow[f"{measure}_s_median"] for measure in ("duration", "additional", "level")]
        assert list(map(seconds, (time, additional, level))) == times


def test_choosing_a_flow_highlights_it_everywhere_in_one_colour(page, folder):
    flow = pl.read_csv(folder / "flows.csv").row(2, named=True)
    name = flow["flow"]
    page.locator("[data-flows] .label", has_text=name).locator("text").click()
    assert page.input_value("#choice") == page.inner_text("#flow h3") == name
    assert page.locator("#flow-table .chosen th").all_inner_texts() == [name]
    assert page.locator("[data-flows] .boxed:not(.faint)").all_text_contents() == [name]
    assert page.locator("#use [data-flow][opacity='1'] text").all_text_contents() == [name]
    assert page.locator("#routes .corridor").count() == 1
    assert name in page.inner_text("#outliers-shown")
    assert page.locator("#flow .heading").all_text_contents() == [
        *("Corridor width (NM)", "Altitude (ft)", "Ground speed (kt)")
    ]
    users = pl.read_csv(folder / "users.csv").filter(flow=name, attribute="airline")
    airlines = cells(page.locator(".users table").first.locator("tbody tr"))
    assert [row[0] for row in airlines] == users["value"].head(5).to_list()

    colours = {
        page.locator(f"[data-flows] [data-name='{name}'] path").last.get_attribute("stroke"),
        page.locator("#flow-table .chosen .swatch path").get_attribute("stroke"),
        page.locator("#flow .chart path").last.get_attribute("stroke"),
        page.locator(f"#use [data-flow='{name}'] path").last.get_attribute("fill"),
    }
    assert len(colours) == 1
    page.keyboard.press("Escape")
    assert page.locator(".label.faint, tr.chosen").count() == 0
    page.locator("#flow-table button", has_text=name).press("Enter")
    assert page.input_value("#choice") == name


def test_no_two_flows_on_a_map_look_alike_and_every_axis_has_a_unit(page):
    for group in page.locator("#flow-table tbody").all():
        swatches = group.locator(".swatch path").evaluate_all(
            "(all) => all.map((p) => p.outerHTML)"
        )
        assert len(set(swatches)) == len(swatches) > 5
    titles = page.locator(".chart .axis").all_text_contents()
    assert len(titles) > page.locator(".chart").count() > 10
    assert all(re.search(r"\(.+\)$", title) for title in titles)


def test_zooming_in_names_the_runways(page):
    figure = page.locator("[data-flows=arrival]")
    for _ in range(3):
        figure.get_by_label("Zoom in").click()
    expect(figure.locator(".label", has_text=re.compile("^07L$"))).to_be_visible()


def test_use_over_time_tells_each_hour_of_flow_use_csv(page, folder):
    use = pl.read_csv(folder / "flow_use.csv", try_parse_dates=True).drop_nulls("flow")
    peak = use.sort("flights").row(-1, named=True)
    hours = use["start"].unique().sort().to_list()
    row = page.locator(f"#use [data-flow='{peak['flow']}']")
    row.scroll_into_view_if_needed()
    own = use.filter(pl.col("flights") > 0, flow=peak["flow"])["start"].to_list()
    first, last = hours.index(own[0]), hours.index(own[-1])
    bars = row.locator("path").last.bounding_box()
    along = (hours.index(peak["start"]) - first + 0.5) / (last - first + 1)
    row.hover()
    page.mouse.move(bars["x"] + along * bars["width"], bars["y"] + 3)
    assert page.inner_text("#tip").endswith(
        f"{peak['start']:%H:%M}\n{peak['flow']}: {peak['flights']} flights"
    )


def test_unusual_flights_are_ranked_explained_and_drawn_against_a_flow(page, folder):
    outliers = pl.read_csv(folder / "outliers.csv").to_dicts()
    cards = page.locator("#outliers .card")
    for card, flight in zip(cards.all(), outliers[:8], strict=True):
        assert card.locator("h3").inner_text() == f"{flight['rank']}. {flight['callsign']}"
        assert flight["explanation"][1:] in card.inner_text()
        for line in flight["flight_id"], flight["nearest_flow"]:
            assert card.locator(f"[data-name='{line}']").count() == 1
    page.click("#outliers .more")
    assert cards.count() == min(len(outliers), 24) > 8

    page.check("[value=holds]")
    longest = pl.read_csv(folder / "flights.csv").drop_nulls("hold_s").top_k(1, by="hold_s")
    assert cards.first.locator("h3").inner_text() == longest["callsign"][0]


@pytest.mark.parametrize("status", ["in_flow", "outlier", "other"])
def test_any_flight_is_found_by_its_call_sign(page, study, status):
    flight = study.flights.filter(status=status).drop_nulls("callsign").row(-1, named=True)
    page.fill("#find [type=search]", f" {flight['callsign'].lower()}")
    card = page.locator("#find .card").first
    expect(card.locator("h3")).to_have_text(flight["callsign"])
    expect(card).to_contain_text(flight["flow"] or flight["reason"])
    assert card.locator(f"[data-name='{flight['flight_id']}']").count() == (status != "other")
    page.fill("#find [type=date]", f"{flight['start'] + timedelta(days=1):%F}")
    expect(page.locator("#find [role=status]")).to_have_text("No flight found")
    page.fill("#find [type=date]", f"{flight['start']:%F}")
    expect(card.locator("h3")).to_have_text(flight["callsign"])


def test_the_tree_shows_each_route_with_its_share(page, folder):
    routes = pl.read_csv(folder / "routes.csv")
    drawn = page.locator("#routes [data-name]").evaluate_all(
        "(all) => all.map((g) => +g.dataset.name)"
    )
    assert sorted(drawn) == routes["route"].to_list()
    labels = page.locator("#routes .boxed").all_text_contents()
    shares = routes.filter(pl.col("share") < 1)["share"].sort()
    assert sorted(int(text.strip("<>%")) for text in labels) == pytest.approx(100 * shares, abs=1)


def test_every_flight_is_accounted_for_and_diagnostics_come_last(page, study):
    rows = cells(page.locator("#account table").first.locator("tr:not(.cause)"))
    total, *parts = (int(count) for _, count in rows)
    assert total == sum(parts) == len(study.flights)
    assert page.locator("section").last.get_attribute("id") == "method"
    assert page.locator("#decision .chart").count() == page.locator("#repairs figure").count() == 2
    assert page.locator("#reconstruction canvas:not([width='0'])").count() == 4


def test_a_phone_needs_no_sideways_scrolling(browser, folder):
    with report(browser, folder, width=360, has_touch=True) as page:
        assert fits_its_width(page)
        expect(page.locator("[data-flows=arrival]")).to_be_in_viewport(ratio=1)
        assert overlapping_labels(page.locator("[data-flows=departure]")) == []
        page.locator("#flow-table button").nth(1).tap()
        expect(page.locator("#flow h3")).to_be_in_viewport()


def test_figures_are_redrawn_for_paper_and_back(page):
    width = "document.querySelector('#use svg').viewBox.baseVal.width"
    on_screen = page.evaluate(width)
    page.evaluate(f"addEventListener('beforeprint', () => window.onPaper = {width})")
    pages = len(re.findall(rb"/Type /Page\b", page.pdf(format="A4")))
    assert 4 <= pages <= 14
    assert page.evaluate("onPaper") <= 700 < on_screen == page.evaluate(width)


def test_findings_and_tables_need_no_script(browser, folder, study):
    with report(browser, folder, java_script_enabled=False) as page:
        assert study.flows.names[-1] in page.inner_text("#flow-table")


def test_a_sample_is_called_one_and_still_holds_every_ranked_outlier(
    browser, study, tmp_path, monkeypatch
):
    monkeypatch.setattr(figures, "MOST_TRACKS", 40)
    study.save(tmp_path / "out")
    with report(browser, tmp_path / "out") as page:
        assert "a sample of 40 flights" in page.inner_text("#sample")
        assert page.locator("#outliers .card .chart").count() == 8
        page.fill("#find [type=search]", "SIM0001")
        expect(page.locator("#find")).to_contain_text("Its track is not in this page's sample")


def test_users_text_stays_text_and_their_chart_is_drawn(report_of, traffic):
    marked = [pl.col(name) + MARKUP for name in ("flight_id", "callsign", "typecode", "origin")]
    reports = traffic.reports.with_columns(marked).drop("simulated")
    waypoints = traffic.waypoints.with_columns(pl.col("ident") + MARKUP)
    with report_of(reports, waypoints=waypoints, runways=traffic.runways) as page:
        page.fill("#find [type=search]", "onerror")
        for place in "#find h3", "#outliers h3", "#findings", ".users", "#flow-table", "#use":
            expect(page.locator(place).first).to_contain_text(MARKUP, ignore_case=True)
        page.select_option("#choice", index=2)
        assert page.locator("#flow-table .chosen").count() == 1
        assert page.locator("img").count() == 0
        assert page.locator("[data-flows=arrival] .waypoint").count() > 10
        assert "simulated traffic" not in page.inner_text("body").lower()
        page.set_viewport_size({"width": 360, "height": 700})
        assert fits_its_width(page)


def test_then_and_now_marks_new_flows_and_keeps_the_colours_of_old(report_of, traffic, tmp_path):
    westerly = traffic.truth.filter(pl.col("runway").str.starts_with("25"))
    earlier = traffic.reports.join(westerly, "flight_id", "semi")
    looks = """(rows) => Object.fromEntries(rows.map((row) =>
        [row.dataset.flow, row.querySelector(".swatch").innerHTML]))"""
    with report_of(earlier) as page:
        then = page.locator("#flow-table tbody tr").evaluate_all(looks)
        assert page.locator("#changes").count() == 0
    with report_of(traffic.reports, model=tmp_path / "out" / "model") as page:
        assert then.items() < page.locator("#flow-table tbody tr").evaluate_all(looks).items()
        comparison = pl.read_csv(tmp_path / "out" / "comparison.csv")
        assert page.locator("#changes mark").count() == comparison["new"].sum() > 0
        assert f"{comparison['flow'][0]} moved most" in page.inner_text("#findings")


def test_one_flight_is_drawn_and_said_to_be_too_few(report_of, traffic, study):
    flight = study.flights.filter(status="in_flow").row(0, named=True)
    with report_of(traffic.reports.filter(flight_id=flight["flight_id"])) as page:
        assert page.inner_text("#headline").startswith("Too few flights for any flow")
        assert page.locator("[data-flows] canvas:not([width='0'])").count() == 1
        page.fill("#find [type=search]", flight["callsign"])
        expect(page.locator("#find .card .map")).to_be_visible()


def test_without_altitudes_no_profile_is_made_up(report_of, traffic):
    with report_of(traffic.reports.drop("altitude", "vertical_rate")) as page:
        assert "Ground speed (kt)" in page.text_content("#flow")
        assert "Altitude (ft)" not in page.locator(".axis").all_text_contents()
