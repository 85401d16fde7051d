"""The first paper's table 3: each method of finding flows, on the same flights."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from tmaflow.flows import published
from tmaflow.flows.mining import find_flows
from tmaflow.flows.paths import distances_to_all
from tmaflow.flows.results import Flows
from tmaflow.flows.silhouette import plan_distances, silhouette
from tmaflow.settings import METHODS, Settings
from tmaflow.sources.attributes import apply_labels
from tmaflow.study import Study
from tmaflow.support.progress import step, tell
from tmaflow.support.sampling import evenly

_MOST_FLIGHTS = 5000  # the published methods then take a minute between them
_SILHOUETTE_FLIGHTS = 1500
_WARM_UP_FLIGHTS = 20


def evaluate_flows(
    study: Study, labels: pl.DataFrame | None = None, scaling_of_published: str = "feature"
) -> pl.DataFrame:
    """Return a row for each method, on the flights of a `study`.

    `labels` is a table from `read_labels`, and `scaling_of_published` is as `scaling` in `mine`.
    """
    movements = study.intake.movements
    unusable = study.intake.flights.filter(pl.col("status").is_not_null())
    if len(movements) > _MOST_FLIGHTS:
        tell(f"Comparing methods on {_MOST_FLIGHTS:,} of the {len(movements):,} flights")
        unusable = unusable[evenly(len(unusable), len(unusable) * _MOST_FLIGHTS // len(movements))]
        movements = movements.take(evenly(len(movements), _MOST_FLIGHTS))
    truth = None
    if labels is not None:
        flights = pl.concat([movements.table, unusable], how="diagonal")
        truth = apply_labels(flights, labels)["label"]

    few = movements.take(np.arange(min(len(movements), _WARM_UP_FLIGHTS)))
    rows = []
    for method in METHODS:
        count = None if method == "dtw-dbscan" else study.settings.flows
        scaling = "feature" if method == "auto" else scaling_of_published
        settings = replace(study.settings, method=method, flows=count, cutoff=None, scaling=scaling)
        find_flows(few, settings)  # so that compiling is not timed
        started = time.perf_counter()
        flows = find_flows(movements, settings)
        seconds = time.perf_counter() - started
        step(f"Scoring {method}")
        common = silhouette(flows.features, flows.flow, plan_distances, _SILHOUETTE_FLIGHTS)
        rows.append(
            {
                "method": method,
                "flights": len(movements),
                "flows": len(flows.names),
                "silhouette_as_published": _own_silhouette(settings, flows),
                "silhouette_on_tracks": common,
                "outlier_share": int((flows.flow < 0).sum()) / max(len(movements), 1),
                "seconds": seconds,
                "ari": None if truth is None else _agreement(truth, flows),
            }
        )
    table = pl.DataFrame(rows).with_columns(pl.col(pl.Null).cast(pl.Float64))
    return table.with_columns(pl.col(pl.Float64).round(3))


def _own_silhouette(settings: Settings, flows: Flows) -> float | None:
    """The silhouette by the method's own distance, on what it clustered, without its outliers."""
    if not flows.names:
        return None
    method = settings.method
    if method == "auto":
        paths, flow = flows.known.catalogue.examples.paths, flows.known.catalogue.flow
        return silhouette(
            paths, flow, lambda some: distances_to_all(some, some), _SILHOUETTE_FLIGHTS
        )
    with threadpool_limits(1, "blas"):  # as when they were clustered, so that they round alike
        tracks = published.compared(flows.features, settings)[0]
    return silhouette(tracks, flows.flow, partial(published.distances, method), _SILHOUETTE_FLIGHTS)


def _agreement(truth: pl.Series, flows: Flows) -> float | None:
    """A labelled flight without a flow is a cluster of its own, so dropping hard flights costs."""
    found = -1 - np.arange(len(truth))
    found[np.flatnonzero(flows.flow >= 0)] = flows.flow[flows.flow >= 0]
    labelled = truth.is_not_null().to_numpy()
    if not labelled.any():
        return None
    return float(adjusted_rand_score(truth.drop_nulls().to_numpy(), found[labelled]))
