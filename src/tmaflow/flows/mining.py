"""From movements to named flows and outliers, by any of the methods."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tmaflow.flights.features import features
from tmaflow.flights.movements import Movements, at_runway
from tmaflow.flows import published
from tmaflow.flows.baseline import KnownFlows
from tmaflow.flows.catalogue import Catalogue
from tmaflow.flows.comparison import flown_against
from tmaflow.flows.density import PeaksAmong
from tmaflow.flows.discovery import FEWEST_FLIGHTS, discover, strongest_peaks
from tmaflow.flows.families import in_families
from tmaflow.flows.names import Outline, name_flows, runway_of
from tmaflow.flows.own_methods import own_labels
from tmaflow.flows.paths import Ways, coverage_m, ways_of
from tmaflow.flows.profiles import profile_scores
from tmaflow.flows.results import Flows, busiest_first, flows_from
from tmaflow.flows.shapes import shapes_of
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


class _Found(NamedTuple):
    catalogue: Catalogue
    flow: Ints
    scores: Floats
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

    Flights that went around are outliers. Flows are named after any `waypoints`. Those of an
    `earlier` study keep their names, and come first to a flight.
    """
    if settings.method not in ("auto", OWN_METHOD):
        published.check_size(settings.method, len(movements))
    stage("Finding flows")
    flights, direct = features(movements.tracks), features(movements.without_holds())
    before = _covering(earlier, movements, direct)
    ways = ways_of(movements, direct, before.covered_m)
    # The matrices are small, so threads gain nothing; and one thread always rounds alike.
    with threadpool_limits(1, "blas"):
        if settings.method == OWN_METHOD:
            found = _as_labelled(ways, *own_labels(own_method, movements.table, direct))
        elif settings.method == "auto" or len(flights) < FEWEST_FLIGHTS:
            went_around = np.flatnonzero(movements.table["go_arounds"])
            found = _by_default(ways, direct, went_around, settings.flows, before)
        else:
            found = _as_published(ways, flights, settings)

    old, landing = len(before.names), found.catalogue.landing
    shown, place = busiest_first(found.flow, landing)
    shapes = shapes_of(direct, place, len(shown), movements.radius_m)
    kept = np.concatenate([np.arange(old), shown[shown >= old]])
    flow = np.append(np.argsort(kept), -1)[_places(found.flow, np.sort(kept))]
    centres = np.empty((len(landing), *before.centres.shape[1:]))
    centres[:old], centres[shown] = before.centres, shapes.centres
    known = replace(before, centres=centres[kept], catalogue=found.catalogue.keep(kept))
    given = found.names and [found.names[k] for k in kept]
    known = _named(known, movements, flow, waypoints, given)
    known = _with_traffic(known, movements, flights, direct, flow)
    scores, described = np.minimum(found.scores, _HIGHEST_SCORE), (flights, direct, ways)
    return flows_from(known, movements, described, flow, scores, _decision(found.peaks), shapes)


def flows_as_labelled(movements: Movements) -> KnownFlows:
    """Return the flows that the `flow` column of `movements` names."""
    settings, labels = Settings(movements.radius_m, OWN_METHOD), movements.table["flow"]
    return find_flows(movements, settings, own_method=labels).known


def restore_flows(movements: Movements, known: KnownFlows, decision: pl.DataFrame) -> Flows:
    """Return a saved study's flows, from the `flow` and `outlier_score` of its `movements`, the
    flows `known` to its model, and its `decision` graph."""
    flights, direct = features(movements.tracks), features(movements.without_holds())
    described = flights, direct, ways_of(movements, direct, known.covered_m)
    place = {name: k for k, name in enumerate(known.names)}
    flow = np.array([place.get(name, -1) for name in movements.table["flow"]], int)
    scores = movements.table["outlier_score"].cast(pl.Float64).to_numpy()
    return flows_from(known, movements, described, flow, scores, decision)


def _places(values: Ints, ordered: Ints) -> Ints:
    return np.where(values < 0, -1, np.searchsorted(ordered, values))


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


def _by_default(
    ways: Ways, direct: Floats, went_around: Ints, count: int | None, before: KnownFlows
) -> _Found:
    """An outlier is beyond every flow's reach, leaves its flow's profile, or went around."""
    catalogue, flow, strain, peaks = (
        strongest_peaks(ways, count)
        if count
        else discover(ways, before.covered_m, before.catalogue)
    )
    scores = np.maximum(
        strain, profile_scores(direct, np.where(strain <= 1, flow, -1), ways.landing)
    )
    scores[_too_few_to_judge(ways.landing, strain > 1)] = np.nan
    scores[went_around] = np.fmax(scores[went_around], _GO_AROUND_SCORE)
    return _Found(catalogue, np.where(scores <= 1, flow, -1), scores, peaks)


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
    strain = catalogue.match(ways)[1]
    scores = np.where(flow >= 0, np.minimum(strain, 1), np.maximum(strain, _JUST_OUTSIDE_SCORE))
    return _Found(catalogue, flow, scores, [], names)


def _named(
    known: KnownFlows,
    movements: Movements,
    flow: Ints,
    waypoints: pl.DataFrame | None,
    given: list[str] | None,
) -> KnownFlows:
    """Count the flights of each flow, and give the new ones their names and families."""
    outlines, flights = [], np.bincount(flow + 1, minlength=len(known.centres) + 1)[1:].tolist()
    for k, (centre, landing) in enumerate(zip(known.centres, known.landing, strict=True)):
        own = movements.table.select("runway", "flight_id").filter(flow == k)
        runway, first = runway_of(own["runway"]), own["flight_id"].first()
        outlines.append(Outline.of(centre, landing, runway, str(first)))
    taken = {*known.names, *known.families}
    names = given or known.names + name_flows(outlines[len(known.names) :], waypoints, taken)
    families = in_families(outlines, names, flights, known.families)
    return replace(known, names=names, families=families, flights=flights)


def _with_traffic(
    known: KnownFlows, movements: Movements, flights: Floats, direct: Floats, flow: Ints
) -> KnownFlows:
    """Add what a later study needs in order to compare itself with this one."""
    time_s = at_runway(movements.table).dt.epoch("s").to_numpy()
    return replace(
        known,
        movements=np.bincount(movements.arriving, minlength=2).tolist(),
        flown=flown_against(movements, flights, direct, flow, known.centres),
        period_s=[float(time_s.min()), float(time_s.max())] if len(time_s) else None,
    )


def _decision(found: list[PeaksAmong]) -> pl.DataFrame:
    graphs = [pl.DataFrame(schema=_DECISION)]
    for rows, peaks, centres in found:
        centre = np.isin(np.arange(len(rows)), centres)
        columns = rows, peaks.density, peaks.separation, peaks.claim, centre
        graphs.append(pl.DataFrame(dict(zip(_DECISION, columns, strict=True)), _DECISION))
    return pl.concat(graphs)
