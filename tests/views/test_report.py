"""report.html and the notebook's maps, as a reader meets them with no network."""

import json
import re
from contextlib import contextmanager
from datetime import timedelta
from zoneinfo import ZoneInfo

import hand_made as made
import numpy as np
import polars as pl
import pytest
from browsing import (
    MARKUP,
    fits_its_width,
    labels_on_lines,
    middle,
    once,
    opened,
    overlapping_labels,
    tab_to,
    tap,
)
from playwright.sync_api import expect

import tmaflow
from tmaflow.airport.geojson import feature
from tmaflow.simulation import AIRPORT, simulate
from tmaflow.views import figures, report_page
from tmaflow.views.headlines import findings
from tmaflow.views.words import counted, percent

# The simulated traffic is moved from the ocean to south of Lake Geneva, for a map and a time zone.
EAST = 6.4
HERE, ZONE = (AIRPORT.latitude, EAST), ZoneInfo("Europe/Paris")
GATE = {"type": "LineString", "coordinates": [[6.2, 45.85], [6.2, 46.05]]}
PLACES = {"type": "FeatureCollection", "features": [feature(GATE, {"name": f"Gate{MARKUP}"})]}
PARK = {"type": "Polygon", "coordinates": [[[5.4, 46.5], [5.9, 46.4], [5.5, 46.6], [5.4, 46.5]]]}

# A map lies within its frame, and was drawn for the size that it has.
FITS = """(map) => map.getBoundingClientRect().bottom < innerHeight
    && document.documentElement.scrollHeight <= innerHeight
    && map.querySelector("svg").viewBox.baseVal.height === map.clientHeight"""


@pytest.fixture(scope="module")
def traffic():
    return simulate(flights=400, seed=3, go_around_share=0.02, interval_s=12)


@pytest.fixture(scope="module")
def reports(traffic):
    east = pl.col("longitude") - AIRPORT.longitude + EAST
    return traffic.reports.with_columns(east, pl.col("callsign").str.replace("^ZA[A-M]", "CPA"))


@pytest.fixture(scope="module")
def study(reports):
    return tmaflow.mine(reports, HERE, places=PLACES, map=feature(PARK, {"name": "Park"}))


@pytest.fixture(scope="module")
def folder(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report") / "out"
    study.save(folder)
    return folder


@contextmanager
def report(tab, path, **options):
    with opened(tab, path.as_uri(), **options) as page:
        yield page
        assert all(url.startswith(path.as_uri()) for url in page.requests)
        assert not re.search(r"\b(NaN|undefined|null|None\b(?! of))", page.inner_text("body"))


@pytest.fixture
def page(tab, folder):
    with report(tab, folder / "report.html") as page:
        yield page


@pytest.fixture
def showing(tab, tmp_path):
    def write_and_open(text):
        (tmp_path / "page.html").write_text(text, encoding="utf-8")
        return report(tab, tmp_path / "page.html")

    return write_and_open


def cells(rows):
    return rows.evaluate_all("(rows) => rows.map((r) => [...r.cells].map((c) => c.textContent))")


def key_of(page):
    entries = "(all) => all.map((e) => [...e.querySelectorAll('span, b')].map((c) => c.innerText))"
    return [(name, int(n)) for name, n in page.locator(".key > *").evaluate_all(entries)]


def seconds(text):
    minutes, rest = text.split(":")
    return 60 * int(minutes) + int(rest)


def test_opens_on_the_commonest_configuration_and_its_families(page, study):
    commonest, share = study.modes.configurations.select("configuration", "time_share").row(0)
    flights = study.flights.filter(configuration=commonest)
    assert page.input_value("#scenes :checked") == commonest
    story = page.inner_text(".story:visible")
    assert story.startswith(f"For {share:.0%} of the time, aircraft land on ")
    assert flights.filter(movement="arrival")["runway"].mode()[0] in story
    expect(page.locator(".simulated")).to_be_in_viewport()

    listed = key_of(page)
    assert sum(count for _, count in listed) == len(flights)
    named = {entry for entry in listed if entry[0] != "Others"}
    assert 6 < len(named) < len(study.flows.families.names)
    assert named <= set(flights["family"].value_counts().rows())
    for movement in ("arrival", "departure"):
        figure, own = page.locator(f"[data-flows={movement}]"), flights.filter(movement=movement)
        expect(figure).to_be_in_viewport(ratio=0.95)
        most = own["family"].drop_nulls().value_counts()["count"].max()
        assert f"has {most}." in figure.locator("..").inner_text()
        assert overlapping_labels(figure) == labels_on_lines(figure) == []
    labels = page.locator("[data-flows] .boxed").all_text_contents()
    flows = dict(study.measures.families["family", "flows"].rows())
    flown = dict(flights.group_by("family").agg(pl.col("flow").n_unique()).rows())
    assert sorted(labels) == sorted(
        f"{name}{count} flights" + f" in {counted(flown[name], 'flow')}" * (flows[name] > 1)
        for name, count in named
    )
    assert page.locator(".label.family").count() == sum(flows[name] > 1 for name, _ in named) > 0


@once
def test_a_few_findings_come_first_and_the_method_is_folded_until_asked_for(page, study):
    expect(page.locator("#findings")).to_be_in_viewport(ratio=1)
    links = page.locator("#findings a")
    assert 3 <= links.count() <= 5
    assert all(page.locator(link.get_attribute("href")).count() == 1 for link in links.all())
    assert all(each.text in page.inner_text("main") for each in findings(study))

    assert page.locator("#routes [data-name], #repairs svg path").count() == 0
    page.focus("#method summary")
    page.keyboard.press("Enter")
    expect(page.locator("#repairs .chart")).to_have_count(1)
    assert all(re.search(r"\(.+\)$", t) for t in page.locator(".axis").all_text_contents())


def test_the_map_has_its_lake_towns_credit_runways_and_the_users_own(page, study):
    figure = page.locator("[data-flows=arrival]")
    edge = figure.locator(".ring.edge")
    x, y, radius = (float(edge.get_attribute(name)) for name in ("cx", "cy", "r"))

    def pixels(xy_m):
        return (x, y) + np.asarray(xy_m) * (1, -1) * radius / study.settings.radius_m

    line = figure.locator("[data-name]").first
    centre = study.flows.centres[study.flows.names.index(line.get_attribute("data-name"))]
    drawn = re.findall(r"[-\d.]+", line.locator("path").last.get_attribute("d"))
    assert np.abs(np.array(drawn, float).reshape(-1, 2) - pixels(centre[:, :2])).max() < 0.2

    holds = "(area, points) => points.map(([x, y]) => area.isPointInFill(new DOMPoint(x, y)))"
    lake_and_park = np.column_stack(study.airport.to_plane([46.45, 46.53], [6.55, 5.5]))
    for area, inside in (".water", [True, False]), (".own.area", [False, True]):
        assert figure.locator(area).evaluate(holds, pixels(lake_and_park).tolist()) == inside
    assert {"Lausanne", "GVA", "Park", "40 NM"} <= set(figure.locator(".label").all_text_contents())
    assert re.search("GSHHG.*GeoNames", page.inner_text("footer"))

    tab_to(page, "[aria-label='Zoom in']")
    for _ in range(4):
        page.keyboard.press("Enter")
    expect(figure.locator(".label", has_text=re.compile(r"^\d\d[LR]$")).first).to_be_visible()
    page.keyboard.press("ArrowRight")
    expect(edge).not_to_have_attribute("cx", f"{x:g}")


def test_keys_choose_a_configuration_and_a_family_which_survive_a_reload_and_back(page, study):
    second = study.modes.configurations["configuration"][1]
    tab_to(page, "#scenes input")
    page.keyboard.press("ArrowRight")
    assert sum(n for _, n in key_of(page)) == len(study.flights.filter(configuration=second))
    tab_to(page, ".key button")
    page.keyboard.press("Enter")
    name = key_of(page)[0][0]
    assert page.inner_text(".key :focus span") == name

    page.reload()
    assert page.input_value("#scenes :checked") == second
    assert page.inner_text("#flow h3") == name
    assert page.locator("#flows tr.chosen").get_attribute("data-choice") == f"family:{name}"
    assert name in page.inner_text("#outliers-shown")
    colours = {
        page.locator("[data-flows] [data-name][opacity='1'] path").last.get_attribute("stroke"),
        page.locator("#flows .chosen .swatch path").get_attribute("stroke"),
        page.locator("#flow .chart path").last.get_attribute("stroke"),
        page.locator(f"#use [data-row='{name}'] path").last.get_attribute("fill"),
    }
    assert len(colours) == 1
    page.keyboard.press("Escape")
    assert page.locator("tr.chosen").count() == 0
    assert "show=" not in page.evaluate("location.search")

    page.evaluate("history.back()")
    expect(page.locator("#flows tr.chosen")).to_have_attribute("data-choice", f"family:{name}")
    page.evaluate("history.go(-2)")
    expect(page.locator("#scenes input").first).to_be_checked()
    assert page.locator("tr.chosen").count() == 0


@once
def test_a_family_opens_to_its_flows_in_the_configuration_that_uses_it(page, study):
    family = study.measures.families.filter(pl.col("flows") > 1)["family"][-1]
    flows = study.measures.flows.filter(family=family)["flow"].to_list()
    assert page.locator("#flows .member:visible").count() == 0
    page.click(f"#flows [data-choice='family:{family}'] button")
    assert page.locator("#flows .member:visible th").all_inner_texts() == flows
    page.locator("[data-flows] .boxed").get_by_text(flows[0], exact=True).click()
    assert page.inner_text("#flow h3") == flows[0]


@once
def test_the_table_is_families_csv_and_a_share_is_the_same_everywhere(page, folder):
    families = {row["family"]: row for row in pl.read_csv(folder / "families.csv").to_dicts()}
    rows = cells(page.locator("#flows tr.family"))
    assert len(rows) == len(families)
    for name, flights, share, _, time, distance, _, _, night, held in rows:
        family = families[re.sub(r" \d+\sflows$", "", name)]
        counts = [family[column] for column in ("flights", "night_flights", "held_flights")]
        assert list(map(int, (flights, night, held))) == counts
        assert share == f"{family['share']:.1%}"
        if family["flights"] < 10:
            assert time == distance == "–"
            continue
        assert seconds(time) == family["duration_s_median"]
        assert float(distance) == pytest.approx(family["distance_nm_median"], abs=0.051)
    page.select_option("#choice", index=1)
    assert f"{rows[0][1]} flights, {rows[0][2]} of all arrivals" in page.inner_text("#flow")

    most_holding = max(families.values(), key=lambda family: family["held_flights"])
    page.select_option("#choice", f"family:{most_holding['family']}")
    page.check("[value=holds]")
    assert page.inner_text("#outliers-shown").endswith(f": {most_holding['held_flights']}.")


def test_charts_give_their_values_to_the_mouse_and_to_a_tap(page, study):
    tip = page.locator("#tip")
    page.select_option("#choice", index=1)
    page.mouse.move(*middle(page.locator("#flow .chart").nth(1)))
    to_go, altitude = re.match(
        r"Distance to go: (.*) NM\nAltitude: (.*) ft", tip.inner_text()
    ).groups()
    shapes = study.flows.families.shapes
    steps_nm = np.hypot(*np.diff(shapes.centres[0, ::-1, :2], axis=0).T) / 1852
    feet = np.interp(float(to_go), steps_nm.cumsum(), shapes.altitudes_m[0, -2::-1, 1] / 0.3048)
    assert float(altitude.replace(",", "")) == pytest.approx(feet, abs=50)

    page.keyboard.press("Escape")
    tap(page, *middle(page.locator("[data-hours=arrival]")))
    hour, count = re.match(r"(\d\d):00 to .*\nArrivals: (.*) a day", tip.inner_text()).groups()
    landed = study.flights.filter(movement="arrival")["runway_time"].dt.convert_time_zone(ZONE.key)
    assert float(count) == pytest.approx((landed.dt.hour() == int(hour)).sum(), rel=0.05)
    expect(tip).to_be_visible()

    name = study.flows.families.names[0]
    page.mouse.move(*middle(page.locator(f"#use [data-row='{name}']")))
    hour, count = re.match(rf".* (\d\d):00\n{name}: (\d+) flight", tip.inner_text()).groups()
    local_hour = pl.col("runway_time").dt.convert_time_zone(ZONE.key).dt.hour()
    assert int(count) == len(study.flights.filter(local_hour == int(hour), family=name))


def test_low_flights_and_passes_are_drawn(page, study):
    page.check("[name=low]")
    expect(page.locator("#map .low-key")).to_be_visible()
    figure, low = page.locator("[data-flows=arrival]"), study.low_flights
    # From the gate's middle down it, across the final approach. An empty cell has no tip.
    x, y = middle(page.locator("[data-place] .map"))
    said = []
    for down in range(12):
        page.mouse.move(x, y + down)
        tips = "".join(page.locator("#tip:visible").all_inner_texts())
        said += map(float, re.findall(r"(.*) flights? a day under 7,000 ft", tips))
    east, north = (
        np.ravel(study.airport.to_plane([45.95], [6.2])) / low.cell_m + len(low.per_day) / 2
    ).astype(int)
    near = low.per_day[north - round(3000 / low.cell_m) : north + 2, east - 1 : east + 2]
    assert max(said) > near.max() / 4
    assert all(np.isclose(near, flights, rtol=0.05).any() for flights in said)
    assert figure.locator(".coast").count() == 1

    passes = study.place_passes
    assert page.inner_text("#places h3") == f"Gate{MARKUP}: {len(passes)} passes"
    assert page.locator("#places .columns").get_attribute("d").count("M") == 24
    dots = page.locator("#places .dots").evaluate_all("(all) => all.map((p) => p.outerHTML)")
    assert "".join(dots).count("h0") == len(passes) > 20
    key = page.locator("#places .colours span").all_inner_texts()
    assert {"100+", *passes["family"].drop_nulls()} <= set(key)


def test_every_file_that_the_report_cites_is_beside_it(folder):
    text = re.sub(r"<script.*?</script>", "", (folder / "report.html").read_text(), flags=re.S)
    cited = set(re.findall(r"\w+\.(?:csv|json|parquet)\b", text))
    assert "place_passes.csv" in cited
    assert cited <= {path.name for path in folder.iterdir()}


@once
def test_unusual_flights_are_ranked_explained_and_counted(page, folder):
    outliers = pl.read_csv(folder / "outliers.csv").to_dicts()
    cards = page.locator("#outliers .card")
    assert page.inner_text("#outliers .tally") == f"8 of {len(outliers)} are shown."
    for card, flight in zip(cards.all()[:2], outliers, strict=False):
        assert card.locator("h3").inner_text() == f"{flight['rank']}. {flight['callsign']}"
        assert flight["explanation"][1:] in card.inner_text()
        for line in flight["flight_id"], flight["nearest_flow"]:
            assert card.locator(f"[data-name='{line}']").count() == 1
    page.click("#outliers .more")
    assert cards.count() == min(len(outliers), 24)


def test_a_flight_is_found_by_typing_its_flight_number(page, study):
    is_cathay = pl.col("callsign").str.contains(r"^CPA\d+$")
    flight = study.flights.filter(is_cathay, status="in_flow").row(-1, named=True)
    page.click("#find [type=search]")
    page.keyboard.type(f"cx 0{flight['callsign'][3:]}")
    card, start = page.locator("#find .card").first, flight["start"].astimezone(ZONE)
    expect(card.locator("h3")).to_have_text(flight["callsign"])
    expect(card).to_contain_text(f"{start:%b %Y %H:%M}")
    assert card.locator(f"[data-name='{flight['flight_id']}']").count() == 1
    page.fill("#find [type=date]", f"{start + timedelta(days=1):%F}")
    expect(page.locator("#find [role=status]")).to_have_text("No flight found")
    page.fill("#find [type=date]", f"{start:%F}")
    expect(card.locator("h3")).to_have_text(flight["callsign"])

    page.fill("#find [type=search]", "")
    days = study.flights["start"].dt.convert_time_zone(ZONE.key).dt.date()
    expect(page.locator("#find [role=status]")).to_have_text(
        f"{(days == start.date()).sum()} flights found"
    )


@once
def test_a_routes_tip_counts_the_flights_at_its_fork_if_it_has_one(page, folder):
    routes = pl.read_csv(folder / "routes.csv")
    forks, tips = dict(routes["name", "fork_flights"].rows()), {}
    page.click("#routes > summary")
    expect(page.locator("#routes .boxed").first).to_be_visible()
    for label in page.locator("#routes .boxed").all():
        page.mouse.move(*middle(label))
        tips[label.text_content().rpartition(": ")[0]] = page.inner_text("#tip")
    assert {forks[name] is None for name in tips} == {True, False}
    for name, tip in tips.items():
        among = f"{forks[name]} flights that reach" if forks[name] else "flights that start"
        assert f"% of the {among}" in tip


def test_routes_indicators_and_the_account_are_those_of_the_files(page, folder, study):
    routes = pl.read_csv(folder / "routes.csv")
    tap(page, *middle(page.locator("#routes > summary")))
    expect(page.locator("#routes .boxed").first).to_be_visible()
    drawn = "(all) => all.map((g) => +g.dataset.name)"
    assert sorted(page.locator("#routes [data-name]").evaluate_all(drawn)) == list(routes["route"])
    labels = page.locator("#routes .boxed").all_text_contents()
    assert labels and {label.rpartition(": ")[0] for label in labels} <= set(routes["name"])

    arrivals = pl.read_csv(folder / "indicators.csv").row(0, named=True)
    _, flights, night, _, continuous, *_ = cells(page.locator("#indicators tbody tr"))[0]
    assert (int(flights), int(night)) == (arrivals["flights"], arrivals["night_flights"])
    assert continuous == f"{arrivals['continuous_low_share']:.0%}"

    account = cells(page.locator("#account table").first.locator("tr:not(.cause)"))
    total, *parts = (int(count) for _, count in account)
    assert (
        total == sum(parts) == json.loads((folder / "summary.json").read_text())["flights"]["total"]
    )


def test_a_phone_shows_clear_maps_and_whole_columns_under_their_headings(tab, folder):
    with report(tab, folder / "report.html", width=390) as page:
        assert fits_its_width(page)
        for figure in page.locator("[data-flows]").all():
            assert overlapping_labels(figure) == labels_on_lines(figure) == []
        cut = page.locator("#flows .scrolls").evaluate(
            """async (box) => {
                box.scrollBy(100, 0);
                await new Promise((done) => setTimeout(done, 100));
                const [heads, row] = [...box.querySelectorAll("tr")].map((row) =>
                    [...row.cells].map((cell) => cell.getBoundingClientRect()));
                const edges = [row[0].right, box.getBoundingClientRect().right];
                return [box.scrollLeft > 0, row.filter((cell, i) => cell.left !== heads[i].left
                    || edges.some((edge) => cell.left < edge - 2 && cell.right > edge + 2)).length];
            }"""
        )
        assert cut == [True, 0]
        tap(page, *middle(page.locator("#flows tr.family:not(:has(small)) button").first))
        expect(page.locator("#flow h3")).to_be_in_viewport()


@once
def test_a_print_is_redrawn_for_paper_and_says_what_it_leaves_out(page, study):
    width = "document.querySelector('#use svg').viewBox.baseVal.width"
    on_screen = page.evaluate(width)
    printed = f"onPaper = [{width}, document.body.innerText]"
    page.evaluate(f"addEventListener('beforeprint', () => {printed})")
    assert 4 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 16
    on_paper, words = page.evaluate("onPaper")
    assert on_paper <= 700 < on_screen == page.evaluate(width)
    assert re.search(r"8 of \d+ are shown", words)
    for name, start in study.modes.periods["configuration", "start"].rows():
        assert re.search(rf"{re.escape(name)}\s+\d+ {start.astimezone(ZONE):%b %Y %H:%M}", words)


@once
def test_findings_and_tables_need_no_script(showing, folder, study):
    text = re.sub(r"<script.*?</script>", "", (folder / "report.html").read_text(), flags=re.S)
    with showing(text) as page:
        assert all(name in page.text_content("#flows") for name in study.flows.families.names)
        assert page.locator("#findings dd").count() >= 3
        assert page.locator(".story:visible").count() == 1


def test_a_notebook_shows_a_study_a_flow_and_a_flight(showing, study):
    flight = study.flights.filter(status="in_flow").row(0, named=True)
    shown = study, study.flow(flight["flow"]), study.flight(flight["flight_id"])
    with showing("".join(each._repr_html_() for each in shown)) as page:
        whole, flow, one = (page.locator("iframe").nth(k).content_frame for k in range(3))
        whole.locator(".key button").first.click()
        expect(whole.locator(".key [aria-pressed=true]")).to_have_count(1)
        for drawn in whole.locator("[data-flows]").all():
            assert drawn.evaluate(FITS)
        flow.owner.scroll_into_view_if_needed()  # a browser lays out only the frames in view
        expect(flow.locator(f".map [data-name='{flight['flow']}']")).to_be_attached()
        one.owner.scroll_into_view_if_needed()
        expect(one.locator(f".map [data-name='{flight['flight_id']}']")).to_be_attached()
        page.complaints[:] = [words for words in page.complaints if "Quirks Mode" not in words]
        page.requests.clear()


@once
def test_a_sample_is_called_one_and_still_holds_every_ranked_outlier(showing, study, monkeypatch):
    monkeypatch.setattr(figures, "MOST_TRACKS", 40)
    with showing(report_page(study)) as page:
        assert "a sample of 40 flights" in page.inner_text("#sample")
        assert page.locator("#outliers .card .chart").count() == 8
        page.fill("#find [type=search]", "SIM0001")
        expect(page.locator("#find")).to_contain_text("This page does not hold its track")
        assert page.locator("#find .card:has(.no-track) svg").count() == 0


@once
def test_users_text_stays_text_and_no_altitude_is_made_up(showing, traffic):
    marked = [pl.col(name) + MARKUP for name in ("flight_id", "callsign", "typecode", "origin")]
    reports = traffic.reports.with_columns(marked).drop("simulated", "altitude", "vertical_rate")
    waypoints = traffic.waypoints.with_columns(pl.col("ident") + MARKUP)
    study = tmaflow.mine(reports, AIRPORT, waypoints=waypoints, runways=traffic.runways)
    with showing(report_page(study)) as page:
        page.fill("#find [type=search]", "onerror")
        for place in "#find h3", "#outliers h3", "#findings", ".users", "#flows", "#use", ".key":
            expect(page.locator(place).first).to_contain_text(MARKUP, ignore_case=True)
        page.select_option("#choice", index=1)
        assert page.locator("#flows .chosen").count() == 1
        assert page.locator("img").count() == 0
        assert page.locator("[data-flows=arrival] .waypoint").count() > 10
        assert "simulated traffic" not in page.inner_text("body").lower()
        assert "Altitude (ft)" not in page.locator(".axis").all_text_contents()
        page.set_viewport_size({"width": 360, "height": 700})
        assert fits_its_width(page)


@once
def test_then_and_now_names_both_periods_and_keeps_colours(page, showing, reports, folder):
    looks = """(rows) => Object.fromEntries(rows.map((row) =>
        [row.dataset.choice, row.querySelector(".swatch").innerHTML]))"""
    then = page.locator("#flows tr.family").evaluate_all(looks)
    assert page.locator("#changes").count() == 0
    later = reports.with_columns(
        pl.col("timestamp") + timedelta(days=400), pl.col("altitude") * 0.8
    )
    study = tmaflow.mine(later, model=folder / "model")
    with showing(report_page(study)) as page:
        assert len(then.items() & page.locator("tr.family").evaluate_all(looks).items()) > 10
        assert re.search(r"Then is .* 2025 .* Now is .* 2026 ", page.inner_text("#changes .note"))
        assert "ft lower" in page.inner_text("#findings dd")
        for when in "then", "now":
            flown = study.comparison.filter(pl.col(f"flights_{when}") > 0)
            assert page.locator(f"[data-changes] .{when}").count() == len(flown)
        assert page.inner_text("#findings dd").startswith(study.changes["text"][0])
        shift = study.comparison.filter(movement="arrival")["vertical_shift_ft"][0]
        assert cells(page.locator("#changes tbody tr"))[0][8].startswith(f"−{-shift:,.0f}")
    page.requests.clear()


@pytest.fixture(scope="module")
def charted(study, reports):
    """The same flights on three days, with a chart: the busiest SID, and one not flown."""
    busiest = study.measures.flows.filter(movement="departure")["flow"][0]
    x_m, y_m, _ = study.flows.centres[study.flows.names.index(busiest)][3::12].T
    # The other lies along the busiest way in, where departures do not go.
    unflown = study.flows.centres[0][[10, 0]]
    x_m, y_m = np.append(x_m, unflown[:, 0]), np.append(y_m, unflown[:, 1])
    latitude, longitude = study.airport.to_degrees(x_m, y_m)
    chart = pl.DataFrame({"latitude": latitude, "longitude": longitude}).with_columns(
        procedure=pl.Series([f"FLOWN{MARKUP}"] * (len(x_m) - 2) + ["LONELY"] * 2),
        waypoint=pl.format("FIX{}", pl.int_range(pl.len())),
        movement=pl.lit("departure"),
    )
    days = [
        reports.with_columns(pl.col("timestamp") + timedelta(days=k), pl.col("flight_id") + str(k))
        for k in range(3)
    ]
    return tmaflow.mine(pl.concat(days), HERE, procedures=chart, places=PLACES)


@once
def test_the_chart_lies_under_the_flows_and_says_who_does_not_fly_it(showing, charted):
    with showing(report_page(charted)) as page:
        page.check("#scenes [value=All]")
        figure = page.locator("[data-flows=departure]")
        assert figure.locator(".ground .procedure").get_attribute("d").count("M") == 2
        assert page.inner_text("#unflown") == "LONELY"
        flown = charted.flights.drop_nulls("procedure")
        name, flights, *_, judged, kept = cells(page.locator("#procedures tbody tr"))[0]
        assert (name, int(flights)) == (f"FLOWN{MARKUP} departure", len(flown))
        assert (int(judged), kept) == (
            flown["kept_track"].count(),
            percent(flown["kept_track"].mean()),
        )

        page.select_option("#choice", f"family:{flown['family'].mode()[0]}")
        expect(figure.locator(".label", has_text="FIX").first).to_be_visible()
        uncharted = page.locator("#uncharted button").first
        flow = uncharted.inner_text().rpartition(" ")[0]
        assert charted.flights.filter(flow=flow)["procedure"].is_null().mean() > 0.5
        uncharted.click()
        assert page.inner_text("#flow h3") == flow
        page.uncheck("[name=procedures]")
        assert page.locator(".procedure").count() == 0


@once
def test_trends_are_of_the_airport_or_of_the_family_that_is_chosen(showing, charted):
    with showing(report_page(charted)) as page:
        titles = page.locator("#trends .heading").all_text_contents()
        for measure in (
            "Night",
            "additional",
            "level",
            "Track keeping",
            "Configur",
            "families",
            "Passes",
        ):
            assert any(measure in title for title in titles)
        family = charted.measures.families["family"][0]
        page.select_option("#choice", f"family:{family}")
        page.mouse.move(*middle(page.locator("#trends .chart").first))
        tip = re.fullmatch(rf"(\d+) \w+\nFlights: (\d+) a day\n{family}", page.inner_text("#tip"))
        day = pl.col("runway_time").dt.convert_time_zone(ZONE.key).dt.day()
        assert int(tip[2]) == len(charted.flights.filter(day == int(tip[1]), family=family))


@once
def test_level_flight_and_crossings_are_mapped_where_their_tables_have_them(showing, charted):
    place = charted.measures.level_places.row(0, named=True)
    crossing = charted.measures.crossings.row(0, named=True)
    with showing(report_page(charted)) as page:
        page.check("#scenes [value=All]")
        assert "not proof of its cause" in page.inner_text("#level")
        for kind, row, said in (
            ("level", place, f"{place['flights']} flights level at {place['altitude_ft']:,} ft"),
            ("crossings", crossing, f"Median gap: {crossing['gap_ft_median']:,} ft"),
        ):
            edge = page.locator(f"[data-conflicts={kind}] .ring.edge")
            scale = float(edge.get_attribute("r")) / charted.settings.radius_m
            x_m, y_m = charted.airport.to_plane(row["latitude"], row["longitude"])
            x, y = middle(edge)
            page.mouse.move(x + float(x_m) * scale, y - float(y_m) * scale)
            assert said in page.inner_text("#tip")


@once
def test_circuits_are_drawn_and_every_touch_and_go_counted(showing, real_data):
    study = tmaflow.mine(real_data / "tracks" / "butler.parquet", "KBTP")
    with showing(report_page(study)) as page:
        assert page.inner_text("#findings dt").lower() == "circuits"
        assert page.locator("#circuits canvas:not([width='0'])").count() == 1
        rows = np.array(cells(page.locator("#circuits tbody tr")))[:, 1:].astype(int)
        flights = study.flights
        counts = (
            flights["reason"].str.starts_with("circuit"),
            flights["touch_and_goes"],
            flights["low_approaches"],
        )
        assert rows.sum(axis=0).tolist() == [each.sum() for each in counts]
        assert rows.sum(axis=0)[1] > 200


@once
def test_a_hole_is_said_first_and_not_drawn_as_flown(showing):
    flights = [made.landing(f"a{k}", "14", 60 + k % 3, at=300 * k) for k in range(8)]
    holed = [pl.concat([each[:-130], each[-70:]]) for each in flights[:3]]
    study = tmaflow.mine(made.together(*holed, *flights[3:]), "LSZH")
    with showing(report_page(study)) as page:
        assert re.match(r"38% of the tracks \(3 of 8\) have a hole", page.inner_text("nav + *"))
        page.fill("#find [type=search]", "a0")
        expect(page.locator("#find [data-name=a0]")).to_have_count(2)
        assert page.locator("[data-hours] .unknown").count() >= 22


@once
def test_one_flight_is_drawn_and_said_to_be_too_few(showing, reports, study):
    flight = study.flights.filter(status="in_flow").row(0, named=True)
    alone = tmaflow.mine(reports.filter(flight_id=flight["flight_id"]), HERE)
    with showing(report_page(alone)) as page:
        assert page.inner_text("#headline").startswith("Too few flights for any flow")
        assert page.locator("[data-flows] canvas:not([width='0'])").count() == 1
        page.fill("#find [type=search]", flight["callsign"])
        expect(page.locator("#find .card .map")).to_be_visible()
