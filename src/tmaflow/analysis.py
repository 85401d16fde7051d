"""What a study found: its flights, flows, measures and model, for files and pages."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from tmaflow import __version__
from tmaflow.airport import Airport
from tmaflow.airport.local_time import time_zone
from tmaflow.airport.runways import courses_of
from tmaflow.findings import OF_EACH_CONFIGURATION, OF_EACH_FLOW, Findings
from tmaflow.flights.finalise import Flights
from tmaflow.flights.movements import LEG_FACTS, Movements, Traffic
from tmaflow.flights.screen import cause_in_words
from tmaflow.flights.waypoints import Chart
from tmaflow.flows.discovery import FEWEST_FLIGHTS
from tmaflow.flows.mining import restore_flows
from tmaflow.flows.modes import Modes, modes_of
from tmaflow.flows.results import Flows
from tmaflow.flows.silhouette import plan_distances, silhouette
from tmaflow.measures import Measures, summarise
from tmaflow.measures.asma import Reference
from tmaflow.measures.flows import airlines_of
from tmaflow.places.low_flights import LowFlights, count_low_flights
from tmaflow.places.passes import Sky
from tmaflow.places.shapes import Place
from tmaflow.places.summary import passes_by_hour, summarise_places
from tmaflow.procedures.matching import Keeping
from tmaflow.procedures.tables import procedure_tables
from tmaflow.recording.parts import PartTracks
from tmaflow.recording.recording import Recording
from tmaflow.settings import Settings
from tmaflow.sources.options import ReadOptions
from tmaflow.window import Window

if TYPE_CHECKING:
    from tmaflow.model import Model

_SILHOUETTE_FLIGHTS = 500  # every pair of them is warped
_FIRST_COLUMNS = (
    *("flight_id", "callsign", "icao24", "movement", "runway", "flow", "status", "reason"),
    *("outlier_score", "runway_time", "family", "airline"),
)


@dataclass(repr=False, eq=False)
class Brief:
    """What a study was asked for. It keeps this as days are added.

    Attributes:
        source: The name of the input.
        settings: The radius and the methods.
        reading: The options that its files were read with.
        window: The period that `start` and `end` chose.
        chart: The procedures, waypoints, runways and map that were given.
        keeping: The limits within which a departure keeps to its procedure.
        places: Those that were given to `mine`.
        given_files: All that this run has read, which saving must not replace.
    """

    source: str
    settings: Settings
    reading: ReadOptions
    window: Window
    chart: Chart
    keeping: Keeping
    places: tuple[Place, ...]
    given_files: tuple[Path, ...]


class Searched(NamedTuple):
    """The `passes` by a study's places that were found in its parts before the `next_part`."""

    passes: pl.DataFrame
    next_part: int


@dataclass(repr=False, eq=False, kw_only=True)
class Analysis(Brief):
    """What `mine` found. Its fields are facts, and the rest is derived from them.

    Attributes:
        recording: The flights as they were read and repaired, before any flow was found.
        findings: The flows, and what each flight's track showed.
        make_model: Gives `model`, when that is first asked for.
        reference: The unimpeded times to measure against, if not its own.
        comparison: How an earlier study's flows have changed, and which are new; or None.
        changes: The largest changes of any sort since that study, in words; or None.
        additions: A mark for each time that it was added to.
        most_in_memory: Of more movements than this, only a sample's tracks are held in memory.
        stated: What the summary of a loaded study said, that its saved facts cannot give again.
    """

    recording: Recording
    findings: Findings
    make_model: Callable[["Analysis"], "Model"]
    reference: Reference | None = None
    comparison: pl.DataFrame | None = None
    changes: pl.DataFrame | None = None
    additions: tuple[str, ...] = ()
    most_in_memory: int
    searched: Searched | None = None
    stated: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def recorded(self) -> Flights:
        """Every flight's row, and the tracks that are held."""
        last, size = self.findings.last_of_each, self.most_in_memory
        of_flows = last("flow", size * OF_EACH_FLOW)
        whole_hours = last(self.modes.of_flight, size * OF_EACH_CONFIGURATION)
        return self.recording.sample(size, pl.concat([of_flows, whole_hours]))

    @cached_property
    def flows(self) -> Flows:
        """Their `names`, `families` and `centres`, in metres east and north of the airport."""
        movements, findings = self.movements, self.findings
        rows = movements.table.select("flight_id", flight=pl.int_range(pl.len()))
        decision = rows.join(findings.decision, "flight_id", maintain_order="right")
        return restore_flows(movements, findings.known, decision.drop("flight_id"))

    @cached_property
    def modes(self) -> Modes:
        """The runway configurations, when each was in use, and the flows of each."""
        return modes_of(self.findings.rows.flights, courses_of(self.recording.runways))

    @cached_property
    def measures(self) -> Measures:
        """Those of flights, flows and runways: a table for each CSV file, under its name."""
        rows = self.findings.rows
        return summarise(rows, self.modes, self.movements, self.flows, self.reference)

    @property
    def airport(self) -> Airport:
        """The airport: its `code`, `name` and position, the origin of the study's plane."""
        return self.recording.airport

    @cached_property
    def time_zone(self) -> str:
        """The airport's, in which hours, days and nights are counted."""
        return time_zone(self.airport)

    @property
    def has_altitudes(self) -> bool:
        """Whether the input has any."""
        return self.recording.has_altitudes

    @property
    def simulated(self) -> bool:
        """Whether the traffic is simulated, as it must then be called wherever it is shown."""
        return bool(self.recording.table["simulated"].fill_null(False).all())

    @property
    def verdict(self) -> str | None:
        """Why there are no flows, if there are none."""
        if self.flows.names:
            return None
        usable = len(self.recording.usable)
        return (
            f"Too few flights for any flow: {usable:,} usable at {self.airport.code}, "
            f"and a flow needs at least {FEWEST_FLIGHTS} that fly the same way."
        )

    @cached_property
    def movements(self) -> Movements:
        """The usable flights that are held, with their flows, scores and `configuration`."""
        rows = self.findings.rows
        rows = rows._replace(flights=rows.flights.with_columns(self.modes.of_flight))
        labels = "flow", "family", "outlier_score", "configuration"
        return self.findings._replace(rows=rows).labelled(self.recorded.movements, *labels)

    @property
    def features(self) -> pl.DataFrame:
        """A row for each usable flight: its `flight_id`, and 7 features at each of 100 points."""
        return self.flows.feature_table()

    @property
    def traffic(self) -> tuple[Traffic, Traffic]:
        """The tracks that are held, with their ids: the usable movements, and the rest."""
        found = self.recorded.movements
        return Traffic(found.table["flight_id"], found.tracks), self.recorded.traffic

    def tracks_of(self, flight_ids: pl.Series) -> tuple[Traffic, Traffic]:
        """Return the tracks of any `flight_ids`, held or not: usable movements, and the rest."""
        tracks = PartTracks.of(self.recording.with_tracks(flight_ids))
        return tracks.usable, tracks.others

    @property
    def is_all_in_memory(self) -> bool:
        """Whether `movements` and `traffic` have every flight, and not a sample."""
        return len(self.recording.usable) <= self.most_in_memory

    @property
    def sky(self) -> Sky:
        """All the traffic, as it is searched for passes."""
        return self._sky(0)

    def _sky(self, first_part: int) -> Sky:
        def tracks_near(places: Sequence[Place]) -> Iterator[Traffic]:
            if self.is_all_in_memory and not first_part:
                yield from self.traffic
                return
            for number, part in self.recording.parts.items():
                if number >= first_part:
                    usable, *_, others = part.read(self.recording.ids_of(number))
                    yield from (usable, others)

        facts = self.settings.radius_m, self.time_zone, self.has_altitudes
        return Sky(self.airport, *facts, self.flights, tracks_near)

    @cached_property
    def place_passes(self) -> pl.DataFrame | None:
        """The passes by `places`, if any were given: the table of place_passes.csv."""
        if not (self.places and self.searched):
            return self.sky.passes(self.places) if self.places else None
        passes, next_part = self.searched
        unchanged = self.recording.table.filter(pl.col("part") < next_part)
        passes = passes.join(unchanged, "flight_id", "semi", maintain_order="left")
        labels = self.flights.select("flight_id", "flow", "family")
        passes = passes.update(labels, "flight_id", include_nulls=True)
        if max(self.recording.parts) < next_part:
            return passes
        passes = pl.concat([passes, self._sky(next_part).passes(self.places)], how="diagonal")
        in_order = pl.col("place").cast(pl.Enum([*dict.fromkeys(p.name for p in self.places)]))
        return passes.sort(in_order, "timestamp", "flight_id")

    @cached_property
    def place_hours(self) -> pl.DataFrame | None:
        """The passes by each of `places` in each local hour of the day; null if never recorded."""
        if (passes := self.place_passes) is None:
            return None
        return passes_by_hour(passes, self.places, self.time_zone, self.measures.hours_recorded)

    @cached_property
    def place_summary(self) -> pl.DataFrame | None:
        """The passes a day and a night by each of `places`, and how low: place_summary.csv."""
        passes, hours = self.place_passes, self.place_hours
        if passes is None or hours is None:
            return None
        return summarise_places(passes, hours, self.places, self.measures.days)

    @cached_property
    def low_flights(self) -> LowFlights | None:
        """How many flights a day cross each square of the map under 7,000 ft."""
        if not self.has_altitudes:
            return None
        tracks, days = [tracks for _, tracks in self.traffic], self.measures.days
        if not self.is_all_in_memory:  # only the sample's latest days are whole
            latest = self.recording.latest(self.most_in_memory // 2).implode()
            tracks = [each.take(np.flatnonzero(ids.is_in(latest))) for ids, each in self.traffic]
            days *= tracks[0].flight_count / len(self.recording.usable)
        return count_low_flights(tracks, self.airport.elevation_m, self.settings.radius_m, days)

    @cached_property
    def procedures(self) -> dict[str, pl.DataFrame]:
        """The tables of the chart and of filed procedures, by the stems of their files."""
        return procedure_tables(self.flights, self.chart.procedures, self.time_zone)

    @cached_property
    def model(self) -> "Model":
        """The route tree and the past flights from which others are predicted."""
        return self.make_model(self)

    @cached_property
    def flights(self) -> pl.DataFrame:
        """Every flight in the input, once: the table of flights.csv."""
        listed, usable = self.recording.table.drop("cause", "serves", "part"), self.recording.usable
        given = [name for name in usable.columns if name not in (*listed.columns, *LEG_FACTS)]
        found = self.findings.rows.flights.select(*given, "flow", "family", "outlier_score")
        known = self.measures.flights.drop("go_arounds").with_columns(*found, self.modes.of_flight)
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
        flights, flows, listed = self.flights, self.flows, self.recording.table

        def counted(table: pl.DataFrame, by: pl.Expr, *always: str) -> dict[str, int]:
            counts = table.group_by(by.alias("key")).len().sort("key")
            return dict.fromkeys(always, 0) | dict(counts.iter_rows())

        statuses = "in_flow", "outlier", "rejected", "other"
        usable = flights.filter(pl.col("status").is_in(statuses[:2]))
        kinds, runway = ("arrival", "departure"), pl.col("runway").fill_null("unknown")
        rates = self.measures.indicators.filter(by="airport").drop("by", "name")
        cause = pl.coalesce(cause_in_words(), "reason")  # an earlier version had further causes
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
            "rejected": counted(listed.filter(status="rejected"), cause),
            "other": counted(listed.filter(status="other"), cause_in_words()),
            "flows": counted(usable.drop_nulls("flow"), pl.col("flow"), *flows.names),
            "runways": {kind: counted(usable.filter(movement=kind), runway) for kind in kinds},
            "events": {
                "held_flights": int((usable["holds"] > 0).sum()),
                "go_arounds": int(usable["go_arounds"].sum()) if self.has_altitudes else None,
            },
            "asma": self.measures.asma_summary,
            "indicators": {row.pop("movement"): row for row in rates.to_dicts()},
            "quality": {
                "silhouette": None if fit is None else round(fit, 4),
                "outlier_share": round(usable["flow"].null_count() / max(len(usable), 1), 4),
                "median_offset_nm": flights.filter(status="in_flow")["mean_offset_nm"].median(),
            },
            "families": counted(
                usable.drop_nulls("family"), pl.col("family"), *flows.families.names
            ),
            "configurations": dict(self.modes.configurations["configuration", "time_share"].rows()),
            "coverage_note": flows.coverage_note,
            "note": self.verdict,
        } | self.stated
