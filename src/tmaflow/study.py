"""The main job: from reports to an airport's flows, outliers, measures and model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from tmaflow.airport import Airport, find_airport, known_positions
from tmaflow.airport.basemap import read_own_map
from tmaflow.analysis import Analysis
from tmaflow.errors import InputError
from tmaflow.excerpt import Excerpt
from tmaflow.findings import MOST_IN_MEMORY, discover
from tmaflow.flights.inputs import Inputs
from tmaflow.flights.loading import busier_neighbour, confirm, likeliest_airport
from tmaflow.flights.waypoints import Chart, read_chart
from tmaflow.flows.baseline import KnownFlows
from tmaflow.flows.comparison import compare
from tmaflow.flows.own_methods import named_or_own
from tmaflow.growing import described, files_of, grown, tell_of_runways
from tmaflow.intent.facts import Facts
from tmaflow.intent.past import MOST_FLIGHTS
from tmaflow.measures.asma import Reference
from tmaflow.measures.changes import largest_changes
from tmaflow.model import Model
from tmaflow.places.shapes import Place, Position, Source, find_places
from tmaflow.procedures.chart import read_procedures
from tmaflow.procedures.matching import Keeping
from tmaflow.recording.joining import Joined, record
from tmaflow.recording.seams import Coverage
from tmaflow.routes.learning import learn_routes
from tmaflow.settings import (
    DEFAULT_KEEP_UP_TO,
    DEFAULT_KEEP_WITHIN,
    DEFAULT_RADIUS,
    DEFAULT_WITHIN,
    Repair,
    Settings,
)
from tmaflow.sources.attributes import read_attributes
from tmaflow.sources.inputs import tell_tally
from tmaflow.sources.options import ReadOptions
from tmaflow.support.progress import tell
from tmaflow.support.threads import Task
from tmaflow.support.workers import workers_at
from tmaflow.units import NM, parse_distance
from tmaflow.window import Moment, Window

if TYPE_CHECKING:
    from tmaflow.backbones import Backbones


class Study(Analysis):
    """An airport's traffic, as `mine` found it. The model is made on first use.

    Get one from `mine` or `Study.load`. In a notebook it shows as a map.
    """

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Read the study that `save`, or the command `mine`, wrote into a `folder`."""
        from tmaflow.export.restoring import restore

        return restore(cls, Path(folder), MOST_IN_MEMORY)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write every result into a `folder`. An earlier one is replaced whole, or not at all."""
        from tmaflow.export.folder import save

        save(self, Path(folder))

    def add(self, reports: Any, *, attributes: Any = None, **reading: Any) -> Self:
        """Join more traffic to this study, as `tmaflow add` does, and return it. `save` keeps that.

        Args:
            reports: Anything that `tmaflow.read` takes, of any days.
            attributes: A file or frame of each flight's type and airports.
            **reading: The options of `tmaflow.read`, where they are not the study's own.
        """
        self.__dict__ = vars(grown(self, reports, attributes, ReadOptions(**reading)))
        return self

    def period(
        self, start: Moment = None, end: Moment = None, time_zone: str | None = None
    ) -> Self:
        """Return the study of the flights of a period, with the same flows, reference and model.

        Args:
            start: The first time, or day, as ISO text or a `datetime`.
            end: The time before which it ends, or its last day.
            time_zone: Of times without an offset. UTC if left out.
        """
        window = Window.of(start, end, time_zone)
        recording = self.recording.during(window)
        rows = self.findings.rows.only(recording.table["flight_id"])
        return replace(
            self,
            window=window,
            recording=replace(recording, coverage=Coverage.closed(recording.table)),
            findings=self.findings._replace(rows=rows),
            make_model=lambda _: self.model,
            reference=self.measures.reference,
            comparison=None,
            changes=None,
            additions=(),
            stated={},
        )

    def passes(
        self,
        near: Position | None = None,
        *,
        places: Source | None = None,
        within: str = DEFAULT_WITHIN,
        below: str | None = None,
        start: Moment = None,
        end: Moment = None,
        time_zone: str | None = None,
    ) -> pl.DataFrame:
        """Return a row for each pass of any flight by a place, as `tmaflow passes` writes them.

        Args:
            near: One point, as `(latitude, longitude)` or `"LAT,LON"`.
            places: Instead, a GeoJSON file or dictionary of points, lines and areas. With neither,
                the places that were given to `mine`.
            within: How near to a point a flight must come, such as `"2km"`.
            below: The altitude above sea level that it must pass under, such as `"5000ft"`.
            start: The earliest time, or day, as ISO text or a `datetime`.
            end: The time before which it must pass, or the last day.
            time_zone: Of times without an offset. UTC if left out.
        """
        chosen = self.places
        if near is not None or places is not None or not chosen:
            chosen = find_places(near, places, within, self.airport, self.settings.radius_m)
        return self.sky.passes(chosen, below, Window.of(start, end, time_zone))

    def backbones(self, periods: str | Sequence[int] = (7, 19, 23)) -> "Backbones":
        """Return a noise model's tracks, operations and profiles, as `tmaflow backbones` does.

        Args:
            periods: The local hours at which day, evening and night begin.
        """
        from tmaflow.backbones import find_backbones

        recorded = self.measures.hours_recorded
        return find_backbones(self.movements, self.flights, periods, self.time_zone, recorded)

    def flow(self, name: str) -> Excerpt:
        """Return the flow, or else the family of flows, of this `name`."""
        for level in ("flow", "family"):
            if len(flights := self.flights.filter(pl.col(level) == name)):
                return Excerpt(self, flights, name)
        raise InputError(f"No flow or family is named {name!r}. `study.flows.names` lists them.")

    def flight(self, flight_id: str) -> Excerpt:
        """Return the flight of this `flight_id`, or of this call sign if only one has it."""
        for column in ("flight_id", "callsign"):
            if len(flights := self.flights.filter(pl.col(column) == str(flight_id))) == 1:
                return Excerpt(self, flights)
        raise InputError(
            f"{len(flights) or 'No'} flights are called {flight_id!r}. "
            "Give a `flight_id` of `study.flights`."
        )

    def __repr__(self) -> str:
        flights, airport, usable = self.recording.table, self.airport, self.findings.rows.flights
        place = "simulated traffic" if self.simulated else f"{airport.code}, {airport.name}"
        return (
            f"<Study of {place}, within {self.settings.radius_m / NM:.3g} NM\n"
            f" {Window.around(flights)}\n"
            f" flights: {len(flights):,}, usable: {len(usable):,}, "
            f"in a flow: {usable['flow'].count():,}; flows: {len(self.flows.names)}, "
            f"families: {len(self.flows.families.names)}>"
        )

    def _repr_html_(self) -> str:
        from tmaflow.views.notebook import map_html

        return map_html(self)


def mine(
    reports: Any,
    airport: str | tuple[float, float] | Airport | None = None,
    *,
    radius: str | None = None,
    attributes: Any = None,
    method: Any = "auto",
    flows: int | None = None,
    cutoff: float | None = None,
    scaling: str = "feature",
    repair: str = "auto",
    repair_lambda: float = Repair.tolerance,
    repair_window: int = Repair.window,
    model: str | PathLike[str] | None = None,
    procedures: Any = None,
    keep_within: str = DEFAULT_KEEP_WITHIN,
    keep_up_to: str = DEFAULT_KEEP_UP_TO,
    waypoints: Any = None,
    runways: Any = None,
    map: Source | None = None,
    places: Source | None = None,
    within: str = DEFAULT_WITHIN,
    start: Moment = None,
    end: Moment = None,
    scheduler: str | None = None,
    eager: bool = False,
    **reading: Any,
) -> Study:
    """Find an airport's flows and outliers in anything that `tmaflow.read` takes.

    Args:
        reports: A path, a Polars or pandas frame, or a list of them.
        airport: An ICAO or IATA code, or a position. The busiest in the data if left out.
        radius: With its unit, such as `"60km"`. 40 NM if left out.
        attributes: A file or frame of each flight's type and airports.
        method: `"auto"` or a published method. Or a scikit-learn clusterer, which is given x, y
            and z in NM at 100 points of each flight. Or labels: by flight id, or one for each
            row of `Study.features`.
        flows: How many flows to find. As many as there are if left out.
        cutoff: A published method's d_c, or DBSCAN's scan radius.
        scaling: How a published method scales its input: by `"feature"` or by `"column"`.
        repair: `"auto"`, or `"published"` for the paper's rule alone.
        repair_lambda: The repair's λ.
        repair_window: The repair's T.
        model: An earlier study's folder, whose flows and reference times to keep.
        procedures: A chart of SIDs and STARs: a file, a frame or a GeoJSON dictionary.
        keep_within: How near to its procedure a departure must stay, to keep track.
        keep_up_to: The height above the airport up to which it must.
        waypoints: A file or frame of points to name flows after.
        runways: A file or frame of runways, in place of the built-in ones.
        map: A GeoJSON file or dictionary to draw under the maps.
        places: A GeoJSON file or dictionary of points, lines and areas whose passes to report.
        within: How near to one of those points a flight must come.
        start: The first time, or day, of the period to study: --from.
        end: The time before which it ends, or its last day: --to.
        scheduler: The address of a Dask cluster to read and repair on.
        eager: Begin the model and the report at once. That is quicker if the study is to be saved.
        **reading: The options of `tmaflow.read`.
    """
    options = ReadOptions(**reading)
    window = Window.of(start, end, options.time_zone)
    reference = Reference.load(Path(model)) if model else None
    earlier = KnownFlows.load(Path(model)) if model else None
    radius_m = (
        earlier.radius_m if earlier and not radius else parse_distance(radius or DEFAULT_RADIUS)
    )
    keeping = Keeping.parse(keep_within, keep_up_to)
    name, own_method = named_or_own(method)
    mending = Repair(repair_lambda, repair_window, repair)
    settings = Settings(radius_m, name, flows, cutoff, mending, scaling)
    if isinstance(airport, tuple):
        airport = ",".join(f"{degrees:f}" for degrees in airport)
    if isinstance(airport, str):
        airport = find_airport(airport)
    if earlier:
        _check_comparable(earlier, airport, settings, model)
        airport = earlier.airport
        if earlier.landing.any() and (reference is None or reference.groups.is_empty()):
            tell(f"{model} has no reference for additional time, so this traffic's own is used.")
    known = None if attributes is None else read_attributes(attributes, options)

    def look_at(airport: Airport) -> tuple[Chart, tuple[Place, ...], Joined]:
        chart = read_chart(waypoints, runways, airport, radius_m, options)
        chart = chart._replace(own_map=read_own_map(map, airport, radius_m))
        if procedures is not None:
            lines = read_procedures(procedures, airport, radius_m, options, chart.runways)
            chart = chart._replace(procedures=lines)
        chosen = () if places is None else find_places(None, places, within, airport, radius_m)
        if eager:
            Task(_prepare_report, airport, radius_m)
        describe = partial(described, attributes=known, chart=chart, keeping=keeping)
        return chart, chosen, record(inputs, airport, settings, chart.runways, describe, window)

    Task(known_positions)  # Python loads these while Polars reads
    with workers_at(scheduler) as workers:
        inputs = Inputs.of(reports, options, workers)
        inputs = inputs if airport else inputs.for_two_passes()
        chart, chosen, joined = look_at(airport or likeliest_airport(inputs))
        if airport is None and (busier := busier_neighbour(joined.recording.table)):
            del joined
            chart, chosen, joined = look_at(busier)
        tell_tally(joined.notes)
        recording = joined.recording
        confirm(inputs, recording.table, recording.airport, guessed=airport is None)
    tell_of_runways(recording.runways)
    if window:
        count, recording = len(recording.table), recording.during(window)
        tell(f"Taking the {len(recording.table):,} flights {window}, of {count:,}.")
    sample, routes = recording.sample(MOST_IN_MEMORY), None
    if eager and len(recording.usable) <= MOST_FLIGHTS:  # of more, flows choose those of a model
        routes = Task(learn_routes, sample.movements, chart.fixes)
    findings, found = discover(recording, sample, settings, chart.waypoints, earlier, own_method)

    def make_model(study: Analysis) -> Model:
        facts = Facts.of(study.movements, found.known, routes, study.recorded, chart.fixes)
        return Model(facts, study.measures.reference)

    files = files_of(inputs, attributes, procedures, waypoints, runways, map, places)
    study = Study(
        *(inputs.name, settings, options, window, chart, keeping, chosen, files),
        recording=recording,
        findings=findings,
        make_model=make_model,
        reference=reference,
        most_in_memory=MOST_IN_MEMORY,
    )
    if study.is_all_in_memory:
        study.recorded, study.flows = sample, found
    if earlier:
        study.comparison = compare(earlier, study.flows, study.movements)
        rows = findings.rows.flights
        study.changes = largest_changes(earlier, rows, study.comparison, study.movements)
    return study


def _prepare_report(airport: Airport, radius_m: float) -> None:
    from tmaflow.views import backdrop, page

    page.compile_templates("report")
    backdrop.load_ground(airport, radius_m)


def _check_comparable(
    earlier: KnownFlows, airport: Airport | None, settings: Settings, model: object
) -> None:
    if settings.method != "auto" or settings.flows:
        raise InputError("--model brings its own flows. Leave out --method and --flows.")
    if settings.radius_m != earlier.radius_m or (airport and airport.code != earlier.airport.code):
        raise InputError(
            f"{model} is a study of {earlier.airport.code} within {earlier.radius_m / 1000:g} km. "
            "Leave out --airport and --radius to compare with it."
        )
