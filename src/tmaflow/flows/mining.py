"""From movements to named flows and outliers, by any of the methods."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tmaflow.flights.features import features
from tmaflow.flights.tracks import Movements, Z
from tmaflow.flows import published
from tmaflow.flows.baseline import FlowBook
from tmaflow.flows.catalogue import Catalogue, discover, fewest_flights
from tmaflow.flows.density import Hills
from tmaflow.flows.names import name_flows, runway_of
from tmaflow.flows.ofae import Autoencoder
from tmaflow.flows.paths import Ways, paths_of, without_loops
from tmaflow.flows.shapes import Shapes, shapes_of
from tmaflow.settings import Settings
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.progress import step

_UNUSUAL_IN_FLOW = 3.0  # times the flow's median residual: a rare flow reconstructs badly too
_LONE_HEIGHT_M, _FEWEST_FOR_HEIGHTS = 750.0, 20
_GO_AROUND_SCORE, _HIGHEST_SCORE = 2.0, 99.0
_DECISION = pl.Schema(
    {"flight": int, "density": float, "separation": float, "claim": float, "centre": bool}
)


@dataclass(frozen=True)
class Flows:
    """The flows that have flights: arrivals and then departures, each busiest first.

    `flow`, `outlier_scores` and `features` have a row for each movement. `flow` is a place in
    `names`, or -1. `decision` is the density peak decision graph: for each `flight` (a row of the
    movements) that took part, its `density` ρ, `separation` δ, `claim`, and if it is a `centre`.
    """

    names: list[str]
    shapes: Shapes
    flow: Ints
    outlier_scores: Floats
    features: Floats
    decision: pl.DataFrame
    book: FlowBook

    @property
    def centres(self) -> Floats:
        return self.shapes.centres

    @property
    def widths_m(self) -> Floats:
        return np.asarray(np.ptp(self.shapes.sides_m, axis=2))

    def columns(self) -> list[pl.Series]:
        """Return each movement's `flow` by name, and its `outlier_score`."""
        flow = pl.Series("flow", [*self.names, None], pl.String).gather(self.flow)
        return [flow, pl.Series("outlier_score", self.outlier_scores, pl.Float64).round(3)]

    def reconstructions(self, flights: Ints) -> Floats:
        """Return some rows of `features` as the autoencoder gives them back."""
        network = self.book.network
        return network.unscale(
            network.decode(network.encode(network.scale(self.features[flights])))
        )


class _Found(NamedTuple):
    catalogue: Catalogue
    usual_scores: Floats
    flow: Ints
    scores: Floats
    hills: list[Hills]


def find_flows(
    movements: Movements,
    settings: Settings,
    went_around: Ints,
    waypoints: pl.DataFrame | None = None,
    earlier: FlowBook | None = None,
) -> Flows:
    """Find the flows. Those of an `earlier` study keep their names, and come first to a flight."""
    if settings.method != "auto":
        published.check_size(settings.method, len(movements))
    step("Finding flows")
    flights = features(movements.tracks)
    direct = without_loops(flights)
    ways = _ways(movements, direct)
    # The matrices are small, so threads gain nothing; and one thread always rounds alike.
    with threadpool_limits(1, "blas"):
        network = (
            earlier.network if earlier and earlier.names else _train(flights, movements.radius_m)
        )
        if settings.method == "auto" or len(flights) < fewest_flights(0):
            found = _by_default(ways, flights, network, went_around, settings.flows, earlier)
        else:
            found = _as_published(ways, flights, network, settings)

    old_names = earlier.names if earlier else []
    counts = np.bincount(found.flow + 1, minlength=len(found.usual_scores) + 1)[1:]
    landing = found.catalogue.landing
    shown = np.lexsort((-counts, ~landing))
    shown = shown[counts[shown] > 0]
    place = np.full(len(counts) + 1, -1)
    place[shown] = np.arange(len(shown))
    flow = place[found.flow]
    shapes = shapes_of(direct, flow, len(shown), movements.radius_m)

    new = np.flatnonzero(shown >= len(old_names))
    runways = [runway_of(movements.table["runway"].filter(flow == k)) for k in new]
    new_names = name_flows(shapes.centres[new], landing[shown[new]], runways, waypoints, old_names)
    kept = np.concatenate([np.arange(len(old_names)), shown[new]])
    names = dict(zip(kept.tolist(), old_names + new_names, strict=True))
    book = FlowBook(
        *(movements.airport, movements.radius_m, list(names.values()), counts[kept].tolist()),
        *(found.usual_scores[kept], found.catalogue.keep(kept), network),
    )
    scores = np.minimum(found.scores, _HIGHEST_SCORE)
    in_order = [names[k] for k in shown]
    return Flows(in_order, shapes, flow, scores, flights, _decision(found.hills), book)


def _train(flights: Floats, radius_m: float) -> Autoencoder:
    samples = flights if len(flights) else np.zeros((1, *flights.shape[1:]), np.float32)
    least_span = np.array([radius_m, radius_m, 1000, 50, 10, 2, 2])  # m, m/s, and sines
    return Autoencoder.train(samples, least_span=least_span)


def _ways(movements: Movements, direct: Floats) -> Ways:
    landing = (movements.table["movement"] == "arrival").to_numpy()
    ends = movements.runways
    courses = dict(ends.select("direction", "course_deg").iter_rows())
    courses |= dict(ends.select("runway", "course_deg").iter_rows())
    course_deg = np.array([courses.get(name, np.nan) for name in movements.table["runway"]])
    return Ways(paths_of(direct, landing, movements.radius_m), landing, course_deg)


def _by_default(
    ways: Ways,
    flights: Floats,
    network: Autoencoder,
    went_around: Ints,
    count: int | None,
    earlier: FlowBook | None,
) -> _Found:
    """An outlier is beyond every flow's reach, reconstructs badly even for its own flow, flies
    at a height that none of its flow does, or went around."""
    catalogue, flow, strain, hills = discover(ways, earlier.catalogue if earlier else None, count)
    residual, within = network.scores(flights), np.where(strain <= 1, flow, -1)
    usual = _usual(residual, within, len(catalogue.reach))
    if earlier:
        usual[: len(earlier.names)] = earlier.usual_scores
    residual = np.minimum(residual, residual / (_UNUSUAL_IN_FLOW * np.append(usual, 1)[flow]))
    height = _height_apart_m(flights, within) / _LONE_HEIGHT_M
    scores = np.maximum.reduce([strain, residual, height])
    scores[went_around] = np.maximum(scores[went_around], _GO_AROUND_SCORE)
    return _Found(catalogue, usual, np.where(scores <= 1, flow, -1), scores, hills)


def _height_apart_m(flights: Floats, flow: Ints) -> Floats:
    """Return how far each flight's mean altitude is beyond nearly all the others of its flow."""
    mean_m, apart_m = flights[:, :, Z].mean(axis=1), np.zeros(len(flow))
    for k in range(flow.max(initial=-1) + 1):
        own_m = mean_m[flow == k]
        if len(own_m) >= _FEWEST_FOR_HEIGHTS:
            spare = max(2, len(own_m) // 100)
            low_m, high_m = np.sort(own_m)[[spare, -1 - spare]]
            apart_m[flow == k] = np.maximum(low_m - own_m, own_m - high_m)
    return apart_m


def _as_published(ways: Ways, flights: Floats, network: Autoencoder, settings: Settings) -> _Found:
    found = published.cluster(settings.method, flights, network, settings.flows, settings.cutoff)
    # A flow is of arrivals or of departures, so a cluster that mixes them is two.
    inside = found.labels >= 0
    flow = np.full(len(flights), -1)
    flow[inside] = np.unique((2 * found.labels + ways.landing)[inside], return_inverse=True)[1]
    catalogue = Catalogue.of(ways, flow)
    usual = _usual(network.scores(flights), flow, len(catalogue.reach))
    hills = [Hills(found.rows, found.peaks, found.centres, 1.0)] if found.peaks else []
    return _Found(catalogue, usual, flow, found.outlier_scores, hills)


def _usual(scores: Floats, flow: Ints, count: int) -> Floats:
    members = (scores[flow == k] for k in range(count))
    return np.array([max(np.median(own), 1e-6) if len(own) else 1.0 for own in members], float)


def _decision(hills: list[Hills]) -> pl.DataFrame:
    graphs = [pl.DataFrame(schema=_DECISION)]
    for rows, peaks, centres, _ in hills:
        centre = np.isin(np.arange(len(rows)), centres)
        columns = rows, peaks.density, peaks.separation, peaks.claim, centre
        graphs.append(pl.DataFrame(dict(zip(_DECISION, columns, strict=True)), _DECISION))
    return pl.concat(graphs)
