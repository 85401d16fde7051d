"""The data of the figures about what flies over the ground: low flights, and the user's places."""

import base64

import numpy as np
import polars as pl

from tmaflow.airport.geojson import Json
from tmaflow.analysis import Analysis
from tmaflow.support.sampling import evenly
from tmaflow.units import NM
from tmaflow.views.backdrop import named_shape

MOST_PLACES = 50
_MOST_DOTS = 6000  # for all the lines together


def low_flights(study: Analysis) -> Json | None:
    """Return a `study`'s low flights a day, as 16-bit roots, which keep small rates exact too."""
    low = study.low_flights
    if low is None or not low.per_day.any():
        return None
    roots = np.sqrt(low.per_day.astype(float))
    step = roots.max() / np.iinfo(np.uint16).max
    return {
        "ceiling": low.ceiling_ft,
        "cell": low.cell_m / NM,
        "size": len(roots),
        "step": step,
        "roots": base64.b64encode((roots / step).round().astype("<u2").tobytes()).decode(),
    }


def places(study: Analysis) -> list[Json]:
    """Return a `study`'s places, with their passes by hour and, for a line, where they crossed."""
    found: list[Json] = []
    every, hours, summary = study.place_passes, study.place_hours, study.place_summary
    if every is None or hours is None or summary is None:
        return found
    rows = summary.iter_rows(named=True)
    shown = study.places[:MOST_PLACES]
    most_dots = _MOST_DOTS // max(sum(place.kind == "line" for place in shown), 1)
    for place, row in zip(shown, rows, strict=False):
        passes = every.filter(place=place.name)
        crossings = passes.drop_nulls(["offset_nm", "height_ft"])
        dots = crossings[evenly(len(crossings), most_dots)].select(
            "flow", "offset_nm", "height_ft", name=pl.coalesce("callsign", "flight_id")
        )
        found.append(
            {
                **named_shape(place.name, place.shape),
                **row,
                "within": place.within_m / NM,
                "length": place.shape.length / NM,
                "hours": hours.filter(place=place.name)["per_day"].round(3).to_list(),
                "crossings": len(crossings),
                "dots": dots.to_dicts(),
            }
        )
    return found
