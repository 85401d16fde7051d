"""Operating modes: the airport's runway configurations, and when each was in use."""

from dataclasses import dataclass
from datetime import timedelta

import polars as pl

from tmaflow.flights.movements import at_runway
from tmaflow.runways.in_use import configurations_in_hindsight

LEAST_SHARE_KNOWN = 0.5  # the few flights whose runway is known are no sample of the rest
_SILENCE = timedelta(hours=1)  # in a longer one, no runway is in use
_UNKNOWN = "?"


@dataclass(frozen=True, repr=False)
class Modes:
    """An airport's runway configurations. docs/methods/flows.md defines each column."""

    of_flight: pl.Series  # each movement's configuration
    configurations: pl.DataFrame
    periods: pl.DataFrame
    flows: pl.DataFrame

    def __repr__(self) -> str:
        first = self.configurations.select("configuration", "time_share").head(3).rows()
        shares = "; ".join(f"{name} {share:.0%}" for name, share in first)
        return f"<Configurations: {shares or 'none known'}>"

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the tables by the stems of their files."""
        return {
            "modes": self.configurations,
            "mode_periods": self.periods,
            "mode_flows": self.flows,
        }


def modes_of(flights: pl.DataFrame, courses_deg: dict[str, float]) -> Modes:
    """Return the configurations of usable `flights`, given the course of each runway direction."""
    known = pl.col("direction").is_not_null()
    flights = flights.select(
        *("movement", "family", "flow"),
        # A run of flights on no known runway is a period too, and not more of the one before.
        pl.col("direction").fill_null(_UNKNOWN),
        known=known,
        time=at_runway(flights),
        landing=pl.col("movement") == "arrival",
    )
    flights = flights.with_row_index("row").sort("time", maintain_order=True)
    flights = _named(configurations_in_hindsight(flights, courses_deg))
    periods = _periods(flights)
    configurations = _configurations(periods)
    return Modes(
        flights.sort("row")["configuration"],
        configurations,
        periods.drop_nulls("configuration").select(
            "configuration", "start", "end", "arrivals", "departures", pl.col("hours").round(2)
        ),
        _flows_by_mode(flights, configurations),
    )


def _named(flights: pl.DataFrame) -> pl.DataFrame:
    """Name the runways that each period's flights were seen to use, and to use together."""
    landing, known, time = pl.col("landing"), pl.col("known"), pl.col("time")
    used = pl.col("in_use") & known

    def runways(movement: pl.Expr) -> pl.Expr:
        directions = pl.col("direction").filter(used & movement).unique().sort().str.join("+")
        return pl.when(known.filter(movement).mean() >= LEAST_SHARE_KNOWN).then(directions)

    arrival, departure = pl.col("arrival_runway"), pl.col("departure_runway")
    lands, leaves = time.filter(used & landing), time.filter(used & ~landing)
    periods = flights.group_by("period").agg(
        arrival_runway=runways(landing).replace("", None),
        departure_runway=runways(~landing).replace("", None),
        first_landing=lands.min(),
        first_take_off=leaves.min(),
        in_turn=(lands.min() > leaves.max()) | (leaves.min() > lands.max()),
    )
    # The last take-offs one way, and then the first landings another, were never a configuration.
    apart = (pl.col("in_turn") & (arrival != departure)).fill_null(False)
    second = time >= pl.max_horizontal("first_landing", "first_take_off")
    landings_turn = second == (pl.col("first_landing") > pl.col("first_take_off"))
    parts = pl.format("ARR {}", arrival), pl.format("DEP {}", departure)
    name = pl.concat_str(parts, separator=" / ", ignore_nulls=True).replace("", None)
    return (
        flights.join(periods, "period", maintain_order="left")
        .with_columns(
            pl.when(~apart | landings_turn).then(arrival),
            pl.when(~apart | ~landings_turn).then(departure),
        )
        .with_columns(configuration=name)
    )


def _periods(flights: pl.DataFrame) -> pl.DataFrame:
    """A period lasts from its first flight to the first of the next, but not through a silence."""
    landing, time = pl.col("landing"), pl.col("time")
    following = time.shift(-1)
    return (
        flights.with_columns(
            period=pl.struct("stretch", "configuration").rle_id(),
            end=pl.when(following - time <= _SILENCE).then(following).otherwise(time),
        )
        .group_by("period", maintain_order=True)
        .agg(
            pl.col("configuration", "arrival_runway", "departure_runway").first(),
            start=time.min(),
            end=pl.col("end").max(),
            arrivals=landing.sum(),
            departures=(~landing).sum(),
            hours=(pl.col("end") - time).sum().dt.total_seconds() / 3600,
        )
    )


def _configurations(periods: pl.DataFrame) -> pl.DataFrame:
    hours = pl.col("hours")
    return (
        periods.group_by("configuration", "arrival_runway", "departure_runway")
        .agg(pl.col("arrivals", "departures", "hours").sum(), periods=pl.len())
        .sort("hours", "configuration", descending=[True, False])
        .select(
            *("configuration", "arrival_runway", "departure_runway"),
            hours.round(2),
            (hours / hours.sum()).fill_nan(1 / pl.len()).round(6).alias("time_share"),
            *("arrivals", "departures", "periods"),
        )
        .drop_nulls("configuration")
    )


def _flows_by_mode(flights: pl.DataFrame, configurations: pl.DataFrame) -> pl.DataFrame:
    count = pl.col("flights")
    return (
        flights.group_by("configuration", "movement", "family", "flow")
        .len("flights")
        .with_columns(share=(count / count.sum().over("configuration", "movement")).round(6))
        .join(configurations.select("configuration").with_row_index(), "configuration")
        .sort("index", "movement", -count.cast(int), "flow", nulls_last=True)
        .drop("index")
    )
