"""What a study found: its flights, flows, measures and model, for files and pages."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from tmaflow import __version__
from tmaflow.airport import Airport
from tmaflow.airport.local_time import time_zone
from tmaflow.flights.finalise import Flights
from tmaflow.flights.movements import LEG_FACTS, Movements, Traffic
from tmaflow.flights.screen import cause_in_words
from tmaflow.flights.waypoints import Chart
from tmaflow.flows.discovery import FEWEST_FLIGHTS
from tmaflow.flows.modes import Modes
from tmaflow.flows.results import Flows
from tmaflow.flows.silhouette import plan_distances, silhouette
from tmaflow.measures import Measures
from tmaflow.measures.flows import airlines_of
from tmaflow.places.low_flights import LowFlights, count_low_flights
from tmaflow.places.passes import Sky, passes_by_hour
from tmaflow.places.shapes import Place
from tmaflow.settings import Settings
from tmaflow.window import Window

if TYPE_CHECKING:
    from tmaflow.model import Model

_SILHOUETTE_FLIGHTS = 500  # every pair of them is warped
_FIRST_COLUMNS = (
    *("flight_id", "callsign", "icao24", "movement", "runway", "flow", "status", "reason"),
    *("outlier_score", "runway_time", "family", "airline"),
)


@dataclass(frozen=True, repr=False, eq=False)
class Analysis:
    """What `mine` found. Its fields are facts, and the rest is derived from them.

    Attributes:
        source: The name of the input.
        settings: The radius and the methods.
        window: The period that `start` and `end` chose.
        chart: The waypoints, runways and map that were given.
        places: Those that were given to `mine`.
        recorded: The flights as they were read and repaired, before any flow was found.
        flows: Their `names`, `families` and `centres` (metres east and north of the airport), and
            the `features`, of shape (flights, 100, 7), of the usable `flight_ids`.
        modes: The runway configurations, when each was in use, and the flows of each.
        measures: Those of flights, flows and runways: a table for each CSV file, under its name.
        comparison: How an earlier study's flows have changed, and which are new; or None.
        make_model: Gives `model`, when that is first asked for.
        saved_summary: The summary of a study that was loaded, as its own version wrote it.
    """

    source: str
    settings: Settings
    window: Window
    chart: Chart
    places: tuple[Place, ...]
    recorded: Flights
    flows: Flows
    modes: Modes
    measures: Measures
    comparison: pl.DataFrame | None
    make_model: Callable[[], "Model"]
    saved_summary: dict[str, Any] | None = None

    @property
    def airport(self) -> Airport:
        """The airport: its `code`, `name` and position, the origin of the study's plane."""
        return self.recorded.movements.airport

    @cached_property
    def time_zone(self) -> str:
        """The airport's, in which hours, days and nights are counted."""
        return time_zone(self.airport)

    @property
    def has_altitudes(self) -> bool:
        """Whether the input has any."""
        return self.recorded.movements.has_altitudes

    @property
    def simulated(self) -> bool:
        """Whether the traffic is simulated, as it must then be called wherever it is shown."""
        return bool(self.recorded.table["simulated"].fill_null(False).all())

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
        return with_flows(self.recorded.movements, self.flows, self.modes)

    @property
    def features(self) -> pl.DataFrame:
        """A row for each usable flight: its `flight_id`, and 7 features at each of 100 points."""
        return self.flows.feature_table()

    @property
    def traffic(self) -> tuple[Traffic, Traffic]:
        """The tracks of all flights, with their ids: the usable movements, and the rest."""
        found = self.recorded.movements
        return Traffic(found.table["flight_id"], found.tracks), self.recorded.traffic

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
    def model(self) -> "Model":
        """The route tree and the past flights from which others are predicted."""
        return self.make_model()

    @cached_property
    def flights(self) -> pl.DataFrame:
        """Every flight in the input, once: the table of flights.csv."""
        listed, movements = self.recorded.table.drop("cause", "serves"), self.movements.table
        found = movements.drop(*listed.columns, *LEG_FACTS, strict=False)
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
        if self.saved_summary:
            return self.saved_summary
        flights, flows, listed = self.flights, self.flows, self.recorded.table

        def counted(table: pl.DataFrame, by: pl.Expr, *always: str) -> dict[str, int]:
            counts = table.group_by(by.alias("key")).len().sort("key")
            return dict.fromkeys(always, 0) | dict(counts.iter_rows())

        statuses = "in_flow", "outlier", "rejected", "other"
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
            "reports": {"total": self.recorded.reports.total(), **self.recorded.reports},
            "reading": dict(sorted(self.recorded.notes.items())),
            "flights": {"total": len(flights), **counted(flights, pl.col("status"), *statuses)},
            "movements": counted(flights, pl.col("movement"), *kinds, "other"),
            "rejected": counted(listed.filter(status="rejected"), cause_in_words()),
            "other": counted(listed.filter(status="other"), cause_in_words()),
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


def with_flows(movements: Movements, flows: Flows, modes: Modes | None = None) -> Movements:
    """Return `movements` with each one's flow and, given the `modes`, its configuration."""
    columns = flows.columns() + ([modes.of_flight] if modes else [])
    return replace(movements, table=movements.table.with_columns(columns))
