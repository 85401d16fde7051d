"""Operating modes: the airport's runway configurations, and when each was in use."""

from dataclasses import dataclass

import polars as pl

from tmaflow.flights.movements import Movements, at_runway
from tmaflow.runways.in_use import configurations_in_hindsight


@dataclass(frozen=True, repr=False)
class Modes:
    """An airport's runway configurations. docs/methods/flows.md defines each column."""

    of_flight: pl.Series  # each movement's configuration
    configurations: pl.DataFrame
    periods: pl.DataFrame
    flows: pl.DataFrame

    def __repr__(self) -> str:
        return f"<Configurations: {self.commonest() or 'none known'}>"

    def commonest(self) -> str:
        """Return the three configurations most in use, with their shares of the time, in words."""
        first = self.configurations.select("configuration", "time_share").head(3)
        return "; ".join(f"{name} {share:.0%}" for name, share in first.rows())

    def tables(self) -> dict[str, pl.DataFrame]:
        """Return the tables by the stems of their files."""
        return {
            "modes": self.configurations,
            "mode_periods": self.periods,
            "mode_flows": self.flows,
        }


def find_modes(movements: Movements) -> Modes:
    """Return the configurations of `movements`, whose table has `flow` and `family`."""
    return modes_of(movements.table, movements.courses_deg)


def modes_of(flights: pl.DataFrame, courses_deg: dict[str, float]) -> Modes:
    """Return the configurations of usable `flights`, given the course of each runway direction."""
    flights = flights.select(
        *("movement", "family", "flow", "direction"),
        time=at_runway(flights),
        landing=pl.col("movement") == "arrival",
    )
    flights = flights.with_row_index("row").sort("time", maintain_order=True)
    flights = configurations_in_hindsight(flights, courses_deg)
    periods = _periods(flights)
    named = flights.join(periods.select("period", "configuration"), "period").sort("row")
    periods = periods.drop_nulls("configuration")
    configurations = _configurations(periods)
    return Modes(
        named["configuration"],
        configurations,
        periods.select("configuration", "start", "end", "arrivals", "departures"),
        _flows_by_mode(named, configurations),
    )


def _periods(flights: pl.DataFrame) -> pl.DataFrame:
    """A period lasts from its first flight to the first of the next, or to a hole in the data."""
    landing = pl.col("landing")

    def runways(movement: pl.Expr) -> pl.Expr:
        seen = pl.col("direction").filter(pl.col("in_use") & movement)
        return seen.unique().sort().str.join("+").replace("", None)

    parts = pl.format("ARR {}", "arrival_runway"), pl.format("DEP {}", "departure_runway")
    return (
        flights.group_by("stretch", "period", maintain_order=True)
        .agg(
            start=pl.col("time").min(),
            end=pl.col("time").max(),
            arrival_runway=runways(landing),
            departure_runway=runways(~landing),
            arrivals=landing.sum(),
            departures=(~landing).sum(),
        )
        .with_columns(
            end=pl.coalesce(pl.col("start").shift(-1).over("stretch"), "end"),
            configuration=pl.concat_str(parts, separator=" / ", ignore_nulls=True).replace(
                "", None
            ),
        )
    )


def _configurations(periods: pl.DataFrame) -> pl.DataFrame:
    hours = pl.col("hours")
    return (
        periods.group_by("configuration", "arrival_runway", "departure_runway")
        .agg(
            pl.col("arrivals", "departures").sum(),
            hours=(pl.col("end") - pl.col("start")).sum().dt.total_seconds() / 3600,
            periods=pl.len(),
        )
        .sort("hours", "configuration", descending=[True, False])
        .select(
            *("configuration", "arrival_runway", "departure_runway"),
            hours.round(2),
            (hours / hours.sum()).fill_nan(1 / pl.len()).round(6).alias("time_share"),
            *("arrivals", "departures", "periods"),
        )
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
