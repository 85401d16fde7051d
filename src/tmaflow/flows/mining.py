"""From movements to named flows and outliers, by any of the methods."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tmaflow.flights.features import Resampled
from tmaflow.flights.movements import Movements, at_runway
from tmaflow.flows import published
from tmaflow.flows.baseline import KnownFlows
from tmaflow.flows.catalogue import Catalogue
from tmaflow.flows.comparison import flown_against
from tmaflow.flows.density import PeaksAmong, strongest_peaks
from tmaflow.flows.discovery import FEWEST_FLIGHTS, discover, rediscover
from tmaflow.flows.families import in_families
from tmaflow.flows.names import name_flows, outlines_of
from tmaflow.flows.own_methods import own_labels
from tmaflow.flows.paths import Ways, coverage_m, seen_share, seen_whole, ways_of
from tmaflow.flows.profiles import Profiles
from tmaflow.flows.results import Families, Flows, Placed, busiest_first
from tmaflow.flows.shapes import Shapes, family_shapes, shapes_of
from tmaflow.settings import OWN_METHOD, Settings
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.threads import stage

# A score above 1 is an outlier's. The highest stands for a flight with no flow to compare it with.
_JUST_OUTSIDE_SCORE, _GO_AROUND_SCORE, _HIGHEST_SCORE = 1.001, 2.0, 99.0
# To fit no flow is unusual only if nearly all flights do fit one. In a small study, many ordinary
# ways are flown only once or twice.
_MOST_UNPLACED, _AMPLE_FLIGHTS = 0.1, 300
_SAME_COVERAGE = 0.9  # of an earlier study's range: so small a loss is no reason to cut its flows
_DECISION = pl.Schema(
    {"flight": int, "density": float, "separation": float, "claim": float, "centre": bool}
)


class _Sample(NamedTuple):
    """Movements as flows see them, and which were seen as `whole` as most are."""

    movements: Movements
    points: Resampled
    ways: Ways
    whole: Bools
    share: Floats  # of each one's way

    @classmethod
    def of(
        cls, movements: Movements, points: Resampled, covered_m: Floats, others: Ways | None = None
    ) -> "_Sample":
        ways = ways_of(movements, points, covered_m)
        whole = seen_whole(ways, ways if others is None else others) & points.seen.all(axis=1)
        return cls(movements, points, ways, whole, seen_share(points, ways.landing, covered_m))


class _Found(NamedTuple):
    catalogue: Catalogue
    flow: Ints
    scores: Floats
    profiles: Profiles
    peaks: list[PeaksAmong]
    names: list[str] | None = None  # if the method brings its own


def find_flows(
    movements: Movements,
    settings: Settings,
    waypoints: pl.DataFrame | None = None,
    earlier: KnownFlows | None = None,
    own_method: Any = None,
) -> Flows:
    """Find the flows of `movements`, by the method of `settings` or the user's `own_method`.

    Flows are named after the procedures that their flights flew, or any `waypoints`. Those of an
    `earlier` study keep their names and places. If the table of `movements` says which earlier
    `flow` each was in, flows are found anew. If not, the earlier ones come first to a flight.
    """
    if settings.method not in ("auto", OWN_METHOD):
        published.check_size(settings.method, len(movements))
    stage("Finding flows")
    points = Resampled.of(movements)
    before = _covering(earlier, movements, points.direct)
    sample = _Sample.of(movements, points, before.covered_m)
    # The matrices are small, so threads gain nothing; and one thread always rounds alike.
    with threadpool_limits(1, "blas"):
        if settings.method == OWN_METHOD:
            labels = own_labels(own_method, movements.table, points.direct)
            found = _as_labelled(sample.ways, *labels)
        elif settings.method == "auto" or len(movements) < FEWEST_FLIGHTS:
            found = _by_default(sample, settings.flows, before)
        else:
            found = _as_published(sample.ways, points.features, settings)
        known, flow = _learned(before, found, sample, waypoints)
    scores = np.minimum(found.scores, _HIGHEST_SCORE)
    return _flows(known, sample, flow, scores, _decision(found.peaks))


def match_flows(movements: Movements, known: KnownFlows) -> Placed:
    """Place `movements` among the `known` flows, and look for no new one."""
    sample = _Sample.of(
        movements, Resampled.of(movements), known.covered_m, known.catalogue.examples
    )
    nearest, scaled_distance = known.catalogue.at_runways(movements.courses_deg).match(sample.ways)
    scores = _scores(sample, nearest, scaled_distance, known.profiles, known.landing).clip(
        max=_HIGHEST_SCORE
    )
    return Placed(known, np.where(scores <= 1, nearest, -1), nearest, scores, sample.share)


def flows_as_labelled(movements: Movements) -> KnownFlows:
    """Return the flows that the `flow` column of `movements` names."""
    settings, labels = Settings(movements.radius_m, OWN_METHOD), movements.table["flow"]
    return find_flows(movements, settings, own_method=labels).known


def restore_flows(movements: Movements, known: KnownFlows, decision: pl.DataFrame) -> Flows:
    """Return a saved study's flows, from the `flow` and `outlier_score` of its `movements`, the
    flows `known` to its model, and its `decision` graph."""
    sample = _Sample.of(movements, Resampled.of(movements), known.covered_m)
    flow = _places(movements.table["flow"], known)
    if np.isnan(known.shapes.sides_m[flow[flow >= 0]]).any():  # format 2 has no corridors
        profiles = Profiles.of(
            sample.points.direct, np.where(sample.whole, flow, -1), known.landing
        )
        shapes = _shapes(known.shapes, len(known.names), sample, flow, same_lines=True)
        known = replace(known, shapes=shapes, profiles=profiles)
    scores = movements.table["outlier_score"].cast(pl.Float64).to_numpy()
    return _flows(known, sample, flow, scores, decision)


def _places(names: pl.Series, known: KnownFlows) -> Ints:
    place = {name: k for k, name in enumerate(known.names)}
    return np.array([place.get(name, -1) for name in names], int)


def _covering(earlier: KnownFlows | None, movements: Movements, direct: Floats) -> KnownFlows:
    """Return the earlier flows, if any, as far out as both recordings reach."""
    known = earlier or KnownFlows.empty(movements.airport, movements.radius_m)
    seen_m = coverage_m(direct, movements.arriving, movements.radius_m)
    settled = np.isin([False, True], known.landing) & (seen_m > _SAME_COVERAGE * known.covered_m)
    covered_m = np.where(settled, known.covered_m, np.minimum(seen_m, known.covered_m))
    catalogue = known.catalogue.narrowed(covered_m / known.covered_m)
    return replace(
        known, covered_m=covered_m, catalogue=catalogue.at_runways(movements.courses_deg)
    )


def _by_default(sample: _Sample, count: int | None, before: KnownFlows) -> _Found:
    ways, table = sample.ways, sample.movements.table
    peaks: list[PeaksAmong] = []
    if count and not before.names:
        catalogue, peaks = strongest_peaks(ways, count)
        flow, scaled_distance = catalogue.match(ways)
    elif before.names and "flow" in table:
        was = _places(table["flow"], before)
        catalogue, flow, scaled_distance = rediscover(ways, before.covered_m, before.catalogue, was)
    else:
        catalogue, flow, scaled_distance = discover(ways, before.covered_m, before.catalogue)
    members = np.where((scaled_distance <= 1) & sample.whole, flow, -1)
    profiles = Profiles.of(sample.points.direct, members, catalogue.landing)
    thin = np.flatnonzero(np.isnan(profiles.length_m[: len(before.names)]))
    for now, then in zip(profiles, before.profiles, strict=True):
        now[thin] = then[thin]
    unjudged = np.where(
        _too_few_to_judge(ways.landing, scaled_distance > 1), np.nan, scaled_distance
    )
    scores = _scores(sample, flow, unjudged, profiles, catalogue.landing)
    return _Found(catalogue, np.where(scores <= 1, flow, -1), scores, profiles, peaks)


def _scores(
    sample: _Sample, flow: Ints, scaled_distance: Floats, profiles: Profiles, landing: Bools
) -> Floats:
    """An outlier is beyond every flow's reach, leaves its flow's profile, or went around.

    The profile of a flight seen in part is not judged: how far it had to fly is unknown.
    """
    judged = np.where((scaled_distance <= 1) & sample.whole, flow, -1)
    scores = np.maximum(scaled_distance, profiles.scores(sample.points.direct, judged, landing))
    went_around = sample.movements.table["go_arounds"].fill_null(0).to_numpy() > 0
    return np.where(went_around, np.fmax(scores, _GO_AROUND_SCORE), scores)


def _too_few_to_judge(landing: Bools, unplaced: Bools) -> Bools:
    kind = landing.astype(int)
    flights, left = np.bincount(kind, minlength=2), np.bincount(kind, unplaced, 2)
    too_few = (flights < _AMPLE_FLIGHTS) & (left > _MOST_UNPLACED * flights)
    return np.asarray(unplaced & too_few[kind])


def _as_published(ways: Ways, flights: Floats, settings: Settings) -> _Found:
    found = published.cluster(*published.compared(flights, settings), settings)
    peaks = [PeaksAmong(found.rows, found.peaks, found.centres)] if found.peaks else []
    return _as_labelled(ways, found.labels)._replace(scores=found.outlier_scores, peaks=peaks)


def _as_labelled(ways: Ways, labels: Ints, words: list[str] | None = None) -> _Found:
    keys, flow = published.as_flows(labels, ways.landing)
    catalogue = Catalogue.of(ways, [np.flatnonzero(flow == k) for k in range(len(keys))])
    names = words and [
        f"{('DEP', 'ARR')[key % 2]} " * ((key ^ 1) in keys) + words[key // 2] for key in keys
    ]
    # The method has decided which are outliers; the score says how far each is from a flow.
    scaled_distance = catalogue.match(ways)[1]
    scores = np.where(
        flow >= 0, np.minimum(scaled_distance, 1), np.maximum(scaled_distance, _JUST_OUTSIDE_SCORE)
    )
    return _Found(catalogue, flow, scores, Profiles.unknown(len(keys)), [], names)


def _learned(
    before: KnownFlows, found: _Found, sample: _Sample, waypoints: pl.DataFrame | None
) -> tuple[KnownFlows, Ints]:
    """Return the earlier flows and then the new ones that have flights, and each flight's."""
    movements, old = sample.movements, len(before.names)
    shown = busiest_first(found.flow, found.catalogue.landing)[0]
    kept = np.concatenate([np.arange(old), shown[shown >= old]])
    place = np.full(len(found.catalogue) + 1, -1)
    place[kept] = np.arange(len(kept))
    flow, catalogue = place[found.flow], found.catalogue.keep(kept)
    shapes = _shapes(before.shapes, len(kept), sample, flow)
    outlines = outlines_of(shapes.centres, catalogue, movements.table, flow)
    if found.names:
        names = [found.names[k] for k in kept]
    else:
        names = name_flows(outlines, before.names, waypoints, before.families)
    time_s = at_runway(movements.table).dt.epoch("s").to_numpy()
    known = replace(
        before,
        names=names,
        families=in_families(outlines, names, before.families),
        flights=[outline.flights for outline in outlines],
        shapes=shapes,
        profiles=Profiles._make(values[kept] for values in found.profiles),
        catalogue=catalogue,
        movements=np.bincount(movements.arriving, minlength=2).tolist(),
        flown=flown_against(movements, *sample.points[:2], flow, shapes.centres, sample.share),
        period_s=[float(time_s.min()), float(time_s.max())] if len(time_s) else None,
    )
    return known, flow


def _shapes(
    earlier: Shapes, count: int, sample: _Sample, flow: Ints, same_lines: bool = False
) -> Shapes:
    """Return the shapes of `count` flows. One that has no flight now keeps its `earlier` shape."""
    shapes = Shapes.unknown(count, earlier.radius_m)
    shapes.put(np.arange(len(earlier.centres)), earlier)
    flown, place = busiest_first(flow, np.zeros(count, bool))
    lines = shapes.centres[flown] if same_lines else None
    shapes.put(flown, shapes_of(sample.points.direct, place, sample.whole, earlier.radius_m, lines))
    return shapes


def _flows(
    known: KnownFlows, sample: _Sample, flow: Ints, scores: Floats, decision: pl.DataFrame
) -> Flows:
    """Return those of the `known` flows and families that have flights, given each one's `flow`."""
    shown, place = busiest_first(flow, known.landing)
    shapes, nearest = known.shapes.take(shown), place.copy()
    nearest[place < 0] = known.catalogue.keep(shown).match(sample.ways.take(place < 0))[0]

    names, first, of_known = np.unique(known.families, return_index=True, return_inverse=True)
    order, family = busiest_first(np.append(of_known, -1)[flow], known.landing[first])
    of_flow = np.array([order.tolist().index(k) for k in of_known[shown]], int)
    landing = known.landing[first[order]]
    outlines = family_shapes(sample.points.direct, family, sample.whole, landing, shapes, of_flow)
    return Flows(
        names=[known.names[k] for k in shown],
        shapes=shapes,
        flow=place,
        families=Families(names[order].tolist(), outlines, family, of_flow),
        flight_ids=sample.movements.table["flight_id"],
        nearest=nearest,
        outlier_scores=scores,
        seen_share=sample.share,
        features=sample.points.features,
        decision=decision,
        known=known,
    )


def _decision(found: list[PeaksAmong]) -> pl.DataFrame:
    graphs = [pl.DataFrame(schema=_DECISION)]
    for rows, peaks, centres in found:
        centre = np.isin(np.arange(len(rows)), centres)
        columns = rows, peaks.density, peaks.separation, peaks.claim, centre
        graphs.append(pl.DataFrame(dict(zip(_DECISION, columns, strict=True)), _DECISION))
    return pl.concat(graphs)
