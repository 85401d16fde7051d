"""What a study found: its flights, flows, measures and model, for files and pages."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from tmaflow import __version__
from tmaflow.airport import Airport
from tmaflow.flights.loading import Intake
from tmaflow.flights.tracks import Movements
from tmaflow.flights.waypoints import Chart
from tmaflow.flows.baseline import FlowBook
from tmaflow.flows.comparison import compare
from tmaflow.flows.mining import Flows
from tmaflow.flows.silhouette import plan_distances, silhouette
from tmaflow.measures import Measures, measure
from tmaflow.settings import Settings

if TYPE_CHECKING:
    from tmaflow.model import Model

_SILHOUETTE_FLIGHTS = 500
_FIRST_COLUMNS = (
    *("flight_id", "callsign", "icao24", "movement", "runway", "flow", "status", "reason"),
    "outlier_score",
)


@dataclass(frozen=True)
class Analysis:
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
