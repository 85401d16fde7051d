"""The data of the maps of level flight and of crossings."""

import numpy as np
import polars as pl

from tmaflow.airport.geojson import Json
from tmaflow.analysis import Analysis
from tmaflow.views.geometry import in_nm

_LISTED = 8  # places and crossings
_MOST_DOTS = 4000


def conflicts(study: Analysis) -> Json:
    """Return where a `study`'s flights fly level, and where its families cross."""
    measures = study.measures
    segments = measures.level_segments
    # Drawn by their time and not by their number, the dots are densest where most time is spent.
    elapsed_s = segments["duration_s"].cum_sum().to_numpy()
    moments_s = np.linspace(0, elapsed_s.max(initial=0), min(len(segments), _MOST_DOTS))
    dots = segments[np.unique(elapsed_s.searchsorted(moments_s))]
    return {
        "listed": _LISTED,
        "places": _placed(study, measures.level_places.head(_LISTED)),
        "dots": _placed(study, dots.select("family", "latitude", "longitude")),
        "crossings": _placed(study, measures.crossings),
    }


def _placed(study: Analysis, table: pl.DataFrame) -> list[Json]:
    x_m, y_m = study.airport.to_plane(*table["latitude", "longitude"].to_numpy().T)
    rows = table.drop("latitude", "longitude").iter_rows(named=True)
    places = in_nm(np.column_stack([x_m, y_m]))
    return [row | {"at": at} for row, at in zip(rows, places, strict=True)]
