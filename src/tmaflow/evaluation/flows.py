"""The first paper's table 3: each method of finding flows, on the same flights."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tmaflow.flights.features import features
from tmaflow.flights.movements import Movements
from tmaflow.flows import published
from tmaflow.flows.discovery import FEWEST_FLIGHTS
from tmaflow.flows.dtw import dtw_matrix
from tmaflow.flows.mining import find_flows
from tmaflow.flows.paths import distances_to_all
from tmaflow.flows.silhouette import plan_distances, silhouette
from tmaflow.settings import METHODS, Settings
from tmaflow.sources.attributes import apply_labels
from tmaflow.study import Study
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.progress import step, tell
from tmaflow.support.sampling import evenly

Result = TypeVar("Result")

_MOST_FLIGHTS = 5000  # the published methods' work grows as the square
_SILHOUETTE_FLIGHTS = 1500
_WARM_UP_FLIGHTS = 20


class _Run(NamedTuple):
    """Each flight's flow by one method, or -1, and how to find its silhouette as published: by
    the method's own distance, on what it clustered, without its outliers."""

    method: str
    flow: Ints
    seconds: float
    own_silhouette: Callable[[], float | None]


class Trial(NamedTuple):
    """The `runs` of all methods on flights with these `features`, and any true labels."""

    features: Floats
    runs: list[_Run]
    truth: pl.Series | None

    def table(self) -> pl.DataFrame:
        """Return a row of scores for each method. This is not timed, so may share the cores."""
        flights = len(self.features)
        rows = [
            {
                "method": method,
                "flights": flights,
                "flows": int(flow.max(initial=-1)) + 1,
                "silhouette_as_published": own_silhouette(),
                "silhouette_on_tracks": _silhouette(self.features, flow, plan_distances),
                "outlier_share": int((flow < 0).sum()) / max(flights, 1),
                "seconds": seconds,
                "ari": None if self.truth is None else _agreement(self.truth, flow),
            }
            for method, flow, seconds, own_silhouette in self.runs
        ]
        table = pl.DataFrame(rows).with_columns(pl.col(pl.Null).cast(pl.Float64))
        return table.with_columns(pl.col(pl.Float64).round(3))


def try_methods(
    study: Study, labels: pl.DataFrame | None = None, scaling_of_published: str = "feature"
) -> Trial:
    """Run and time each method in turn on the flights of a `study`.

    `labels` is a table from `read_labels`, and `scaling_of_published` is as `scaling` in `mine`.
    """
    movements = study.recorded.movements
    unusable = study.recorded.table.filter(pl.col("status").is_not_null())
    if len(movements) > _MOST_FLIGHTS:
        tell(f"Comparing methods on {_MOST_FLIGHTS:,} of the {len(movements):,} flights")
        unusable = unusable[evenly(len(unusable), len(unusable) * _MOST_FLIGHTS // len(movements))]
        movements = movements.take(evenly(len(movements), _MOST_FLIGHTS))
    truth = None
    if labels is not None:
        flights = pl.concat([movements.table, unusable], how="diagonal")
        truth = apply_labels(flights, labels)["label"]

    settings = replace(study.settings, method="auto", cutoff=None, scaling="feature")
    few = find_flows(movements.take(np.arange(min(len(movements), _WARM_UP_FLIGHTS))), settings)
    flows, seconds = _timed(find_flows, movements, settings)
    paths, of_path = flows.known.catalogue.examples.paths, flows.known.catalogue.flow
    in_its_metric = partial(_silhouette, paths, of_path, lambda some: distances_to_all(some, some))
    default = _Run("auto", flows.flow, seconds, in_its_metric)
    if len(movements) < FEWEST_FLIGHTS:  # as in `mine`, no other method is run on so few
        return Trial(flows.features, [default._replace(method=name) for name in METHODS], truth)
    dtw_matrix(few.features)  # as with `few` itself, so that compiling is not timed
    with threadpool_limits(1, "blas"):  # as in `mine`, so that they round alike
        others = _published(movements, settings, scaling_of_published)
    return Trial(flows.features, [default, *others], truth)


def _published(movements: Movements, common: Settings, scaling: str) -> list[_Run]:
    """Work that methods share is done once, and its time counts in full for each."""
    flights, features_s = _timed(features, movements.tracks)
    runs, inputs = [], {}
    for method in METHODS[1:]:
        step(f"Finding flows by {method}")
        learned = method != "dtw-dbscan"
        flows = common.flows if learned else None
        settings = replace(common, method=method, flows=flows, scaling=scaling)
        if learned not in inputs:
            inputs[learned] = _timed(published.compared, flights, settings)
        (tracks, scores), inputs_s = inputs[learned]
        found, cluster_s = _timed(published.cluster, tracks, scores, settings)
        flow = published.as_flows(found.labels, movements.arriving)[1]
        in_its_metric = partial(_silhouette, tracks, flow, partial(published.distances, method))
        runs.append(_Run(method, flow, features_s + inputs_s + cluster_s, in_its_metric))
    return runs


def _timed(work: Callable[..., Result], *given: object) -> tuple[Result, float]:
    started = time.perf_counter()
    return work(*given), time.perf_counter() - started


def _silhouette(tracks: Floats, flow: Ints, distances: Callable[[Floats], Floats]) -> float | None:
    return silhouette(tracks, flow, distances, _SILHOUETTE_FLIGHTS)


def _agreement(truth: pl.Series, flow: Ints) -> float | None:
    """A labelled flight without a flow is a cluster of its own, so dropping hard flights costs."""
    from sklearn.metrics import adjusted_rand_score

    found = -1 - np.arange(len(truth))
    found[np.flatnonzero(flow >= 0)] = flow[flow >= 0]
    labelled = truth.is_not_null().to_numpy()
    if not labelled.any():
        return None
    return float(adjusted_rand_score(truth.drop_nulls().to_numpy(), found[labelled]))
