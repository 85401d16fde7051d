"""Who flies the procedures, and who keeps to them: tables from the rows of flights alone."""

import polars as pl

from tmaflow.airport.local_time import at_night, local_hour
from tmaflow.flights.movements import at_runway
from tmaflow.procedures.matching import filed_procedure, is_filed

_JUDGED, _KEPT = pl.col("kept_track").count(), pl.col("kept_track").sum()
_KEEPING = {"judged": _JUDGED, "kept": _KEPT, "kept_share": pl.col("kept_track").mean().round(4)}


def procedure_tables(
    flights: pl.DataFrame, procedures: pl.DataFrame | None, time_zone: str
) -> dict[str, pl.DataFrame]:
    """Return each table under the name of its file, given the rows of flights.csv as `flights`.

    All but `filed_procedures` need the chart's `procedures`, and that needs flight plans.
    """
    usable = flights.filter(pl.col("status").is_in(["in_flow", "outlier"]))
    usable = usable.with_columns(time=at_runway(usable), filed=filed_procedure())
    tables = {}
    if procedures is not None:
        tables["procedures"] = _use(usable, procedures, time_zone)
        tables["track_keeping"] = _keeping(usable, time_zone)
        tables["flow_procedures"] = _of_flows(usable)
    if usable["filed"].count():
        tables["filed_procedures"] = _filed_and_flown(usable, procedures)
    return tables


def _use(flights: pl.DataFrame, procedures: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Return a row for each procedure of the chart, whether or not anyone flew it."""
    keys, early = ["procedure", "movement"], pl.col("left_procedure_early")
    used = (
        flights.with_columns(total=pl.len().over("movement"))
        .group_by(keys)
        .agg(
            flights=pl.len(),
            share=(pl.len() / pl.col("total").first()).round(4),
            night_share=at_night(pl.col("time"), zone).mean().round(4),
            **_KEEPING,
            left_early=early.sum(),
            median_left_nm=pl.col("left_procedure_nm").filter(early).median().round(1),
            median_left_ft=pl.col("left_procedure_ft").filter(early).median(),
        )
    )
    return (
        procedures.select(keys)
        .unique()
        .join(used, keys, "left")
        .with_columns(pl.col("flights", "share", "judged", "kept", "left_early").fill_null(0))
        .sort("movement", "flights", "procedure", descending=[False, True, False])
    )


def _keeping(flights: pl.DataFrame, zone: str) -> pl.DataFrame:
    """Return each SID's track keeping in all, by airline, and by local hour."""
    departures = flights.filter(movement="departure").drop_nulls("procedure")
    hour = local_hour(pl.col("time"), zone).cast(pl.String).str.zfill(2)
    groups = {"all": pl.lit(None, pl.String), "airline": pl.col("airline"), "hour": hour}
    return (
        pl.concat(departures.with_columns(by=pl.lit(by), name=name) for by, name in groups.items())
        .group_by("procedure", "by", "name")
        .agg(departures=pl.len(), **_KEEPING)
        .sort("procedure", "by", "name", nulls_last=True)
    )


def _of_flows(flights: pl.DataFrame) -> pl.DataFrame:
    """Return each flow's commonest procedure, which may be none, and its share of the flights."""
    counts = flights.drop_nulls("flow").group_by("flow", "movement", "procedure").len()
    return (
        counts.sort("len", "procedure")
        .group_by("flow", "movement")
        .agg(
            flights=pl.col("len").sum(),
            procedure=pl.col("procedure").last(),
            share=(pl.col("len").last() / pl.col("len").sum()).round(4),
        )
        .sort("movement", "flights", "flow", descending=[False, True, False])
    )


def _filed_and_flown(flights: pl.DataFrame, procedures: pl.DataFrame | None) -> pl.DataFrame:
    """Count each pair. `as_filed` is empty where the chart lacks what was filed."""
    flown = pl.lit(None, pl.String) if procedures is None else pl.col("procedure")
    pairs = flights.drop_nulls("filed").group_by("movement", "filed", flown=flown).len("flights")
    names = [] if procedures is None else procedures["procedure"].unique().to_list()
    charted = pl.any_horizontal(False, *(is_filed(pl.col("filed"), pl.lit(name)) for name in names))
    as_filed = is_filed(pl.col("filed"), pl.col("flown")).fill_null(False)
    return pairs.with_columns(as_filed=pl.when(charted).then(as_filed)).sort(
        "movement", "filed", "flights", "flown", descending=[False, False, True, False]
    )
