"""The main job: from reports to an airport's flows, outliers, measures and model."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tmaflow import __version__
from tmaflow.airport import Airport, find_airport
from tmaflow.chart import Chart, read_chart
from tmaflow.errors import InputError
from tmaflow.flights.tracks import Movements
from tmaflow.flows.book import FlowBook
from tmaflow.flows.comparison import compare
from tmaflow.flows.mining import Flows, find_flows
from tmaflow.flows.silhouette import plan_distances, silhouette
from tmaflow.intake import Inputs, Intake, busiest_airport, take_in
from tmaflow.measures import Measures, measure
from tmaflow.measures.vertical import went_around
from tmaflow.settings import DEFAULT_RADIUS, Repair, Settings
from tmaflow.sources.attributes import apply_attributes, read_attributes
from tmaflow.sources.options import ReadOptions
from tmaflow.units import parse_distance
from tmaflow.workers import workers_at

if TYPE_CHECKING:
    from tmaflow.model import Model

_SILHOUETTE_FLIGHTS = 500
_FIRST_COLUMNS = (
    *("flight_id", "callsign", "icao24", "movement", "runway", "flow", "status", "reason"),
    "outlier_score",
)


@dataclass(frozen=True)
class Study:
    """What `mine` found. The measures and the model are made when first asked for."""

    source: str
    settings: Settings
    intake: Intake
    flows: Flows
    chart: Chart
    earlier: FlowBook | None

    @property
    def airport(self) -> Airport:
        return self.intake.movements.airport

    @property
    def simulated(self) -> bool:
        """Whether the traffic is simulated, as it must then be called wherever it is shown."""
        return bool(self.intake.flights["simulated"].fill_null(False).all())

    @property
    def verdict(self) -> str | None:
        """Why there are no flows, if there are none."""
        if self.flows.names:
            return None
        return (
            f"Too few flights for any flow: {len(self.movements):,} usable at {self.airport.code}, "
            "and a flow needs at least 3 that fly the same way."
        )

    @cached_property
    def movements(self) -> Movements:
        """The usable arrivals and departures, each with its `flow` and `outlier_score`."""
        found = self.intake.movements
        return replace(found, table=found.table.with_columns(self.flows.columns()))

    @cached_property
    def measures(self) -> Measures:
        return measure(self.movements, self.flows)

    @cached_property
    def model(self) -> "Model":
        from tmaflow.model import Model

        return Model.fit(self.movements)

    @cached_property
    def comparison(self) -> pl.DataFrame | None:
        """How the shares of an earlier study's flows have moved, and which flows are new."""
        return compare(self.earlier, self.flows.book) if self.earlier else None

    @cached_property
    def flights(self) -> pl.DataFrame:
        """Every flight in the input, once: the table of flights.csv."""
        known = self.measures.flights.with_columns(self.flows.columns())
        table = self.intake.flights.join(known, "flight_id", "left", maintain_order="left")
        status = pl.when(pl.col("flow").is_null()).then(pl.lit("outlier"))
        why = pl.lit("too few flights for any flow") if self.verdict else pl.col("explanation")
        table = table.with_columns(
            status=pl.coalesce("status", status, pl.lit("in_flow")),
            reason=pl.coalesce("reason", why),
            simulated=pl.col("simulated").fill_null(False),
        )
        return table.select(*_FIRST_COLUMNS, pl.exclude(*_FIRST_COLUMNS, "explanation"))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        flights, flows = self.flights, self.flows

        def counted(table: pl.DataFrame, by: pl.Expr, *always: str) -> dict[str, int]:
            counts = table.group_by(by.alias("key")).len().sort("key")
            return dict.fromkeys(always, 0) | dict(counts.iter_rows())

        statuses = "in_flow", "outlier", "rejected", "other"
        cause = pl.col("reason").str.split(":").list.first()
        usable = flights.filter(pl.col("status").is_in(statuses[:2]))
        kinds, runway = ("arrival", "departure"), pl.col("runway").fill_null("unknown")
        fit = silhouette(flows.features, flows.flow, plan_distances, _SILHOUETTE_FLIGHTS)
        return {
            "version": __version__,
            "source": self.source,
            "simulated": self.simulated,
            "airport": asdict(self.airport),
            "settings": asdict(self.settings),
            "start": flights["start"].min(),
            "end": flights["end"].max(),
            "reports": {"total": self.intake.reports.total(), **self.intake.reports},
            "reading": dict(sorted(self.intake.notes.items())),
            "flights": {"total": len(flights), **counted(flights, pl.col("status"), *statuses)},
            "movements": counted(flights, pl.col("movement"), *kinds, "other"),
            "rejected": counted(flights.filter(status="rejected"), cause),
            "other": counted(flights.filter(status="other"), cause),
            "flows": {name: int((flows.flow == k).sum()) for k, name in enumerate(flows.names)},
            "runways": {kind: counted(usable.filter(movement=kind), runway) for kind in kinds},
            "events": {
                "held_flights": int((usable["holds"] > 0).sum()),
                "go_arounds": int(usable["go_arounds"].sum()),
            },
            "quality": {
                "silhouette": None if fit is None else round(fit, 4),
                "outlier_share": round(int((flows.flow < 0).sum()) / max(len(flows.flow), 1), 4),
                "median_offset_nm": flights.filter(status="in_flow")["mean_offset_nm"].median(),
            },
            "note": self.verdict,
        }

    def save(self, folder: str | PathLike[str]) -> None:
        """Write every result into a folder. An earlier one is replaced whole, or not at all."""
        from tmaflow.results import save

        save(self, Path(folder))


def mine(
    reports: Any,
    airport: str | tuple[float, float] | Airport | None = None,
    *,
    radius: str | None = None,
    attributes: Any = None,
    method: str = "auto",
    flows: int | None = None,
    cutoff: float | None = None,
    repair_lambda: float = Repair.tolerance,
    repair_window: int = Repair.window,
    model: str | PathLike[str] | None = None,
    waypoints: Any = None,
    runways: Any = None,
    scheduler: str | None = None,
    **reading: Any,
) -> Study:
    """Find an airport's flows and outliers in anything that `tmaflow.read` takes.

    The keywords are the options of `tmaflow mine`; the rest go to the reader. `airport` is a code
    or a position, and the busiest in the data if left out. `radius` is 40nm if left out.
    """
    options = ReadOptions(**reading)
    earlier = FlowBook.load(Path(model)) if model else None
    radius_m = (
        earlier.radius_m if earlier and not radius else parse_distance(radius or DEFAULT_RADIUS)
    )
    settings = Settings(radius_m, method, flows, cutoff, Repair(repair_lambda, repair_window))
    if isinstance(airport, tuple):
        airport = ",".join(f"{degrees:f}" for degrees in airport)
    if isinstance(airport, str):
        airport = find_airport(airport)
    if earlier:
        _check_comparable(earlier, airport, settings, model)
        airport = earlier.airport
    known = None if attributes is None else read_attributes(attributes, options)

    with workers_at(scheduler) as workers:
        inputs = Inputs.of(reports, options, workers)
        if airport is None:
            inputs = inputs.for_two_passes()
            airport = busiest_airport(inputs)
        chart = read_chart(waypoints, runways, airport, radius_m, options)
        intake = take_in(inputs, airport, settings, chart.runways)
    if known is not None:
        intake = _with_attributes(intake, known)
    found = find_flows(
        intake.movements, settings, went_around(intake.movements), chart.waypoints, earlier
    )
    return Study(inputs.name, settings, intake, found, chart, earlier)


def _check_comparable(
    earlier: FlowBook, airport: Airport | None, settings: Settings, model: object
) -> None:
    if settings.method != "auto" or settings.flows:
        raise InputError("--model brings its own flows. Leave out --method and --flows.")
    if settings.radius_m != earlier.radius_m or (airport and airport.code != earlier.airport.code):
        raise InputError(
            f"{model} is a study of {earlier.airport.code} within {earlier.radius_m / 1000:g} km. "
            "Leave out --airport and --radius to compare with it."
        )


def _with_attributes(intake: Intake, attributes: pl.DataFrame) -> Intake:
    flights = apply_attributes(intake.flights, attributes, "start", intake.notes)
    usable = flights.filter(pl.col("status").is_null()).drop("status", "reason")
    return intake._replace(flights=flights, movements=replace(intake.movements, table=usable))
