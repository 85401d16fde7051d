"""What a study found: its flights, flows, measures and model, for files and pages."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from tmaflow import __version__
from tmaflow.airport import Airport
from tmaflow.airport.local_time import time_zone
from tmaflow.flights.loading import Intake
from tmaflow.flights.movements import Movements
from tmaflow.flights.waypoints import Chart
from tmaflow.flows.baseline import KnownFlows
from tmaflow.flows.comparison import compare
from tmaflow.flows.discovery import FEWEST_FLIGHTS
from tmaflow.flows.modes import Modes, find_modes
from tmaflow.flows.results import Flows
from tmaflow.flows.silhouette import plan_distances, silhouette
from tmaflow.measures import Measures, measure
from tmaflow.measures.asma import Reference
from tmaflow.measures.flows import airlines_of
from tmaflow.places.low_flights import LowFlights, count_low_flights
from tmaflow.places.passes import Named, Sky, passes_by_hour
from tmaflow.places.shapes import Place
from tmaflow.settings import Settings
from tmaflow.window import Window

if TYPE_CHECKING:
    from concurrent.futures import Future

    from tmaflow.model import Model
    from tmaflow.routes.tree import RouteTree

_SILHOUETTE_FLIGHTS = 500  # every pair of them is warped
_FIRST_COLUMNS = (
    *("flight_id", "callsign", "icao24", "movement", "runway", "flow", "status", "reason"),
    *("outlier_score", "runway_time", "family", "airline"),
)


@dataclass(frozen=True, repr=False, eq=False)
class Analysis:
    """What `mine` found. The measures and the model are made when first asked for."""

    source: str
    settings: Settings
    intake: Intake
    flows: Flows
    chart: Chart
    earlier: KnownFlows | None
    earlier_reference: Reference | None = None
    places: tuple[Place, ...] = ()
    window: Window = field(default_factory=Window)
    _routes: "Future[RouteTree] | None" = None  # if they were begun early

    @property
    def airport(self) -> Airport:
        """The airport: its `code`, `name` and position, the origin of the study's plane."""
        return self.intake.movements.airport

    @cached_property
    def time_zone(self) -> str:
        """The airport's, in which hours, days and nights are counted."""
        return time_zone(self.airport)

    @cached_property
    def has_altitudes(self) -> bool:
        """Whether the input has any."""
        return self.intake.movements.has_altitudes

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
            f"and a flow needs at least {FEWEST_FLIGHTS} that fly the same way."
        )

    @cached_property
    def movements(self) -> Movements:
        """The usable flights, with `flow`, `family`, `outlier_score` and `configuration`."""
        found = self.intake.movements
        table = found.table.with_columns(*self.flows.columns(), self.modes.of_flight)
        return replace(found, table=table)

    @cached_property
    def modes(self) -> Modes:
        """The runway configurations, when each was in use, and the flows of each."""
        found = self.intake.movements
        return find_modes(replace(found, table=found.table.with_columns(self.flows.columns())))

    @property
    def features(self) -> pl.DataFrame:
        """A row for each usable flight: its `flight_id`, and 7 features at each of 100 points."""
        return self.flows.feature_table()

    @property
    def traffic(self) -> tuple[Named, Named]:
        """The tracks of all flights, with their ids: the usable movements, and the rest."""
        found = self.intake.movements
        return (found.table["flight_id"], found.tracks), self.intake.traffic

    @property
    def sky(self) -> Sky:
        """All the traffic, as it is searched for passes."""
        facts = self.settings.radius_m, self.time_zone, self.has_altitudes
        return Sky(self.airport, *facts, self.flights, lambda _: self.traffic)

    @cached_property
    def place_passes(self) -> pl.DataFrame | None:
        """The passes by `places`, if any were given: the table of place_passes.csv."""
        return self.sky.passes(self.places) if self.places else None

    @property
    def place_hours(self) -> pl.DataFrame | None:
        """How many passes each of `places` had in each local hour of the day."""
        passes = self.place_passes
        return None if passes is None else passes_by_hour(passes, self.places, self.time_zone)

    @cached_property
    def low_flights(self) -> LowFlights | None:
        """How many flights a day cross each square of the map under 7,000 ft."""
        if not self.has_altitudes:
            return None
        tracks, elevation_m = (tracks for _, tracks in self.traffic), self.airport.elevation_m
        return count_low_flights(tracks, elevation_m, self.settings.radius_m, self.measures.days)

    @cached_property
    def measures(self) -> Measures:
        """The measures of flights, flows and runways: a table for each CSV file, under its name."""
        no_test_target = pl.col("simulated").fill_null(False) == self.simulated
        rejected = self.intake.flights.filter(no_test_target, status="rejected")
        rejected = rejected.drop_nulls(["runway", "runway_time"])
        return measure(self.movements, rejected, self.flows, self.time_zone, self.earlier_reference)

    @cached_property
    def model(self) -> "Model":
        """The route tree and the past flights from which others are foretold."""
        from tmaflow.intent.training import train
        from tmaflow.model import Model

        return Model(train(self.movements, self.flows.known, self._routes), self.measures.reference)

    @cached_property
    def comparison(self) -> pl.DataFrame | None:
        """How an earlier study's flows have changed in share and shape, and which are new."""
        if self.earlier is None:
            return None
        return compare(self.earlier, self.flows, self.movements)

    @cached_property
    def flights(self) -> pl.DataFrame:
        """Every flight in the input, once: the table of flights.csv."""
        listed, movements = self.intake.flights, self.movements.table
        found = movements.drop(listed.columns, strict=False)
        known = self.measures.flights.drop("go_arounds").hstack(found)
        table = listed.join(known, "flight_id", "left", maintain_order="left")
        status = pl.when(pl.col("flow").is_null()).then(pl.lit("outlier"))
        few = "too few flights for any flow" if self.verdict else "too few flights to judge it by"
        why = pl.when(pl.col("outlier_score").is_null()).then(pl.lit(few)).otherwise("explanation")
        table = table.with_columns(
            airlines_of(table["callsign"]),
            status=pl.coalesce("status", status, pl.lit("in_flow")),
            reason=pl.coalesce("reason", why),
            simulated=pl.col("simulated").fill_null(False),
            go_arounds=pl.when(self.has_altitudes).then("go_arounds"),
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
        rates = self.measures.indicators.filter(by="airport").drop("by", "name")
        fit = silhouette(flows.features, flows.flow, plan_distances, _SILHOUETTE_FLIGHTS)
        return {
            "version": __version__,
            "source": self.source,
            "simulated": self.simulated,
            "airport": asdict(self.airport),
            "settings": asdict(self.settings),
            "time_zone": self.time_zone,
            "window": asdict(self.window),
            "days": round(self.measures.days, 2),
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
                "go_arounds": int(usable["go_arounds"].sum()) if self.has_altitudes else None,
            },
            "asma": self.measures.asma_summary,
            "indicators": {row.pop("movement"): row for row in rates.to_dicts()},
            "quality": {
                "silhouette": None if fit is None else round(fit, 4),
                "outlier_share": round(int((flows.flow < 0).sum()) / max(len(flows.flow), 1), 4),
                "median_offset_nm": flights.filter(status="in_flow")["mean_offset_nm"].median(),
            },
            "families": {
                name: int((flows.families.flow == k).sum())
                for k, name in enumerate(flows.families.names)
            },
            "configurations": dict(self.modes.configurations["configuration", "time_share"].rows()),
            "coverage_note": flows.coverage_note,
            "note": self.verdict,
        }
