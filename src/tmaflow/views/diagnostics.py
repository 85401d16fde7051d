"""The data of the figures that show the method at work."""

import numpy as np
import polars as pl

from tmaflow.airport.geojson import Json
from tmaflow.analysis import Analysis
from tmaflow.flights.features import POINTS
from tmaflow.flights.movements import Movements
from tmaflow.support.arrays import Ints
from tmaflow.support.sampling import evenly
from tmaflow.tracks import X, Y, Z
from tmaflow.units import FT, NM
from tmaflow.views.geometry import evenly_spaced, packed

_MOST_DOTS = 2000
_MOST_RECONSTRUCTED = 400
_MOST_REPAIR_POINTS = 5000


def diagnostics(study: Analysis, sample: Ints) -> Json:
    """Return the decision graph, and tracks before and after repair and reconstruction."""
    flows = study.flows
    shown = np.isin(np.arange(len(flows.decision)), evenly(len(flows.decision), _MOST_DOTS))
    dots = flows.decision.filter(pl.col("centre") | pl.Series(shown))
    numbers = dots.select("centre", pl.col("density", "separation").round(5))
    return {
        "decision": {
            **labels(study, dots["flight"].to_numpy()),
            **numbers.to_dict(as_series=False),
            "total": len(flows.decision),
        },
        "repairs": _repairs(study.movements.take(sample)),
        "reconstruction": _reconstruction(study),
    }


def _reconstruction(study: Analysis) -> Json | None:
    """Return some flights before and after the autoencoder, if the study's method has it."""
    if not (study.settings.method.startswith("ofae") and study.flows.names):
        return None
    flows, few = study.flows, evenly(len(study.movements), _MOST_RECONSTRUCTED)
    return {
        **labels(study, few),
        "before": packed(evenly_spaced(flows.features[few]), POINTS),
        "after": packed(evenly_spaced(flows.reconstructions(few, study.settings.scaling)), POINTS),
    }


def labels(study: Analysis, flights: Ints) -> Json:
    """Return the flow of each of these movements, or -1, and whether it is an arrival."""
    arriving = study.movements.arriving[flights].astype(int)
    return {"flow": study.flows.flow[flights].tolist(), "arriving": arriving.tolist()}


def _repairs(movements: Movements) -> list[Json]:
    """Return the flights that repair changed most: one in position, and one in altitude."""
    tracks, reported = movements.tracks, movements.reported
    if not len(movements) or reported is None:
        return []
    change = np.nan_to_num(tracks.state[:, : Z + 1] - reported.state[:, : Z + 1])
    found = []
    for kind, size in (
        ("position", np.hypot(change[:, X], change[:, Y]) / NM),
        ("altitude", np.abs(change[:, Z]) / FT),
    ):
        if not size.any():
            continue
        most = np.add.reduceat(size, tracks.offsets[:-1]).argmax(0, keepdims=True)
        one = movements.take(most)
        time_s = one.tracks.time_s - one.tracks.time_s[0]
        kept = np.linspace(0, len(time_s) - 1, min(len(time_s), _MOST_REPAIR_POINTS)).astype(int)
        found.append(
            {
                "kind": kind,
                "flight": one.table["callsign"][0] or one.table["flight_id"][0],
                "minutes": (time_s[kept] / 60).round(3).tolist(),
                "before": packed(reported.take(most), _MOST_REPAIR_POINTS),
                "after": packed(one.tracks, _MOST_REPAIR_POINTS),
            }
        )
    return found
