"""The chart under the flows, and who flies it."""

import polars as pl

from tmaflow.airport.geojson import Json
from tmaflow.analysis import Analysis
from tmaflow.units import FT
from tmaflow.views.geometry import in_nm
from tmaflow.views.tables import HANDFUL, usable
from tmaflow.views.words import counted, feet, listed, percent

_NAMED = 3
_LISTED = 12  # airlines


def chart_lines(study: Analysis) -> list[Json]:
    """Return each line of a `study`'s chart, with the names of its points."""
    if study.chart.procedures is None:
        return []
    return [
        {
            **points.select("procedure", "transition", "movement", "runway").row(0, named=True),
            "line": in_nm(points["x_m", "y_m"].to_numpy()),
            "waypoints": points["waypoint"].to_list(),
        }
        for points in study.chart.procedures.partition_by("line")
    ]


def procedure_rows(study: Analysis) -> dict[str, list[Json]]:
    """Return the rows of the tables of a `study`'s procedures. It may have none, or only some."""
    tables = dict(study.procedures)
    if (keeping := tables.pop("track_keeping", None)) is not None:
        summed = keeping.group_by("by", "name").agg(pl.col("departures", "judged", "kept").sum())
        summed = summed.filter(pl.col("judged") >= HANDFUL).drop_nulls("name")
        airlines = summed.filter(by="airline").sort("judged", "name", descending=[True, False])
        tables |= {
            "airlines": airlines.head(_LISTED),
            "hours": summed.filter(by="hour").sort("name"),
        }
    return {name: table.to_dicts() for name, table in tables.items()}


def adherence(study: Analysis) -> str:
    """Say how many of a `study`'s flights fly a charted procedure, and keep to it."""
    if study.chart.procedures is None or (flights := usable(study)).is_empty():
        return ""
    following = percent(flights["procedure"].count() / len(flights))
    text = f"{following} of flights follow a charted procedure."
    judged, keeping = flights["kept_track"].drop_nulls(), study.keeping
    if len(judged) >= HANDFUL:
        kept = percent(int(judged.sum()) / len(judged))
        text += (
            f" Of {len(judged):,} departures judged, {kept} stay "
            f"within {keeping.tolerance_m / 1000:.3g}\N{NO-BREAK SPACE}km of it up to "
            f"{feet(keeping.ceiling_m / FT)}."
        )
    unflown = study.procedures["procedures"].filter(flights=0)["procedure"].to_list()
    if len(unflown) > _NAMED:
        return f"{text} Nobody flies {counted(len(unflown), 'procedure')} of the chart."
    return f"{text} Nobody flies {listed(unflown, 'or')}." if unflown else text
