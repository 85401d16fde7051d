"""Additional time in the arrival sequencing and metering area (ASMA), by EUROCONTROL's method."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Self

import polars as pl

from tmaflow.measures.entries import SECTORS, find_sectors, sector_of
from tmaflow.measures.lookup import looked_up
from tmaflow.reports import to_epoch
from tmaflow.support.archive import Arrays, read_archive, require, write_archive

# The method's own figures.
_REFERENCE_QUANTILE, _FEWEST_AT_OR_UNDER = 0.05, 20
_LONGEST_TRANSIT_S = 120 * 60
_REFERENCE_PERIOD = timedelta(days=365)
_HELICOPTERS = """
A109 A119 A139 A149 A169 A189 ALO2 ALO3 AS32 AS3B AS50 AS55 AS65 B06 B06T B105 B212 B222 B407 B412
B427 B429 B430 B505 BK17 EC20 EC25 EC30 EC35 EC45 EC55 EC75 EH10 EN48 EXPL G2CA GAZL H160 H269 H47
H500 H53 H60 H64 KA27 LYNX MD52 MD60 MI8 NH90 PUMA R22 R44 R66 S61 S76 S92 UH1 W3
""".split()  # noqa: SIM905

# The method's rule suits a year. In less it leaves out the rare runways, which are the late ones.
_FEWEST_PROVISIONAL = 20  # with fewer, not one whole flight is under the 5th percentile

_FORMAT, FILE_NAME = 1, "asma.npz"
_GROUP = ["entry_sector", "runway"]
_GROUPS = pl.Schema(
    {
        "entry_sector": pl.String(),
        "runway": pl.String(),
        "reference_flights": pl.Int64(),
        "reference_s": pl.Float64(),
        "provisional": pl.Boolean(),
    }
)


@dataclass(frozen=True)
class Reference:
    """The unimpeded time of each entry sector and runway, and the period that it comes from."""

    sectors: pl.DataFrame
    groups: pl.DataFrame
    start: datetime | None
    end: datetime | None

    @classmethod
    def of(cls, flights: pl.DataFrame) -> Self:
        """Take it from the last year of flights that have been through `with_transits`."""
        landed = pl.col("runway_time")
        sample = _eligible(flights).filter(landed > landed.max() - _REFERENCE_PERIOD)
        sectors = find_sectors(sample["entry_deg"].drop_nulls().to_numpy())
        period = sample.select(start=landed.min(), end=landed.max()).row(0)
        return cls(sectors, _references(sample, sectors), *period)

    def completed(self, flights: pl.DataFrame) -> Self:
        """Give the groups that it lacks, such as a runway not used then, one from these flights."""
        local = _references(_eligible(flights), self.sectors)
        lacking = local.join(self.groups, _GROUP, "anti").with_columns(provisional=True)
        return replace(self, groups=pl.concat([self.groups, lacking]).sort(_GROUP))

    def save(self, folder: Path) -> None:
        """Write it into a model's folder."""
        about: dict[str, Any] = {"sectors": self.sectors.rows(), "groups": self.groups.rows()}
        about["period"] = [time and time.isoformat() for time in (self.start, self.end)]
        write_archive(folder / FILE_NAME, _FORMAT, about, {})

    @staticmethod
    def load(model: Path) -> "Reference | None":
        """Read the one saved with a model, if there is one."""
        folder = model.parent if model.is_file() else model
        for path in folder / FILE_NAME, folder / "model" / FILE_NAME:
            if path.is_file():
                return read_archive(path, _FORMAT, _from_archive)
        return None


def _eligible(flights: pl.DataFrame) -> pl.DataFrame:
    return flights.select("runway", "runway_time", "entry_deg", "transit_s").filter(
        flights["eligible"]
    )


def _references(flights: pl.DataFrame, sectors: pl.DataFrame) -> pl.DataFrame:
    transit_s = pl.col("transit_s")
    reference_s = transit_s.quantile(_REFERENCE_QUANTILE, "linear")
    return (
        flights.select("runway", transit_s, entry_sector=sector_of(pl.col("entry_deg"), sectors))
        .drop_nulls(_GROUP)
        .group_by(_GROUP)
        .agg(
            reference_flights=pl.len(),
            reference_s=reference_s,
            provisional=(transit_s <= reference_s).sum() < _FEWEST_AT_OR_UNDER,
        )
        .filter(pl.col("reference_flights") >= _FEWEST_PROVISIONAL)
        .sort(_GROUP)
        .cast(_GROUPS)
    )


def _from_archive(about: dict[str, Any], _: Arrays) -> Reference:
    sectors = pl.DataFrame(about["sectors"], SECTORS, orient="row")
    groups = pl.DataFrame(about["groups"], _GROUPS, orient="row")
    require(not groups.select(_GROUP).is_duplicated().any(), "groups")
    start, end = (time and datetime.fromisoformat(time) for time in about["period"])
    return Reference(sectors, groups, start, end)


def with_transits(flights: pl.DataFrame) -> pl.DataFrame:
    """Add `transit_s`, and whether the method counts the flight, given its entry and `night`."""
    transit_s = to_epoch(pl.col("runway_time")) - pl.col("entry_s")
    helicopter = pl.col("typecode").str.to_uppercase().is_in(_HELICOPTERS).fill_null(False)
    eligible = (transit_s <= _LONGEST_TRANSIT_S) & ~pl.col("night") & ~helicopter
    return flights.with_columns(transit_s=transit_s, eligible=eligible.fill_null(False))


def with_additional_time(flights: pl.DataFrame, reference: Reference) -> pl.DataFrame:
    """Add each arrival's sector and, where its group has a reference, its time over that."""
    flights = flights.with_columns(entry_sector=sector_of(pl.col("entry_deg"), reference.sectors))
    flights = looked_up(flights, reference.groups, *_GROUP)
    reference_s = pl.when("eligible").then("reference_s")
    return flights.with_columns(reference_s, additional_s=pl.col("transit_s") - reference_s)


def asma_groups(flights: pl.DataFrame, reference: Reference) -> pl.DataFrame:
    """Return the flights that count, by sector and runway, with their reference if any."""
    return (
        flights.select(*_GROUP, "additional_s")
        .filter(flights["eligible"])
        .group_by(_GROUP)
        .agg(flights=pl.len(), additional_s_mean=pl.col("additional_s").mean())
        .join(reference.sectors, "entry_sector", "left")
        .join(reference.groups, _GROUP, "left")
        .select(*SECTORS, "runway", "flights", *list(_GROUPS)[2:], "additional_s_mean")
        .sort(_GROUP, nulls_last=True)
    )


def asma_summary(groups: pl.DataFrame, reference: Reference, fixed: bool) -> dict[str, Any]:
    """Return the airport's figure for all arrivals, the method's own, and what they rest on."""

    def mean_s(some: pl.DataFrame) -> float | None:
        total_s = float((some["additional_s_mean"] * some["flights"]).sum())
        return round(total_s / int(some["flights"].sum()), 1) if len(some) else None

    measured, official = groups.drop_nulls("reference_s"), groups.filter(provisional=False)
    flights, strict, eligible = (int(g["flights"].sum()) for g in (measured, official, groups))
    return {
        "additional_s_mean": mean_s(measured),
        "flights": flights,
        "official_s_mean": mean_s(official),
        "official_flights": strict,
        "provisional_flights": flights - strict,
        "eligible_flights": eligible,
        "share_without_reference": round(1 - flights / eligible, 6) if eligible else None,
        "provisional": measured["provisional"].any(),
        "fixed_reference": fixed,
        "reference_start": reference.start,
        "reference_end": reference.end,
    }
