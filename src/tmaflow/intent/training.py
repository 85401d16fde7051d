"""Learning from a study's movements. Each flight is foretold from the others, never from itself."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from tmaflow.airport import Airport
from tmaflow.flights.tracks import VX, VY, Movements, X, Y, Z
from tmaflow.intent import analogues as an
from tmaflow.intent import descent, forecast
from tmaflow.intent import states as st
from tmaflow.intent.attributes import attributes_of, level_keys, tags
from tmaflow.intent.belief import FLOW, NEXT_ROUTE, POSITION, Comparer, Knowledge, Skill, factors
from tmaflow.intent.library import Library, routes_flown, worth_remembering
from tmaflow.intent.neighbours import ANALOGUES
from tmaflow.intent.runway_use import DIRECTIONS
from tmaflow.intent.traffic import Situation, Traffic
from tmaflow.intent.trails import LEG, Trails
from tmaflow.routes.tree import ARRIVAL, DEPARTURE, RouteTree
from tmaflow.support.arrays import Bools, Floats, Ints
from tmaflow.support.kernels import in_threads
from tmaflow.support.progress import step

_FEWEST_FLIGHTS = 40  # fewer would fit the network to their accidents
_EXAMPLES, _COMPARED = 20_000, 3000
_SAME_SPELL_S = 1800.0
_CHUNK = 16_384


class _Examples(NamedTuple):
    """Some reports as they would have been seen live, and what came of them."""

    now: Situation
    flight: Ints
    truth_km: Floats
    seen: Bools


def untrained(airport: Airport, radius_m: float) -> Knowledge:
    """Return the knowledge of an airport whose traffic has not been seen."""
    if not np.isfinite(airport.elevation_m):
        airport = replace(airport, elevation_m=0.0)
    directions, library = pl.DataFrame(schema=DIRECTIONS), Library.empty(airport)
    return Knowledge(airport, float(radius_m), directions, RouteTree(), library, Skill())


def train(movements: Movements) -> Knowledge:
    """Learn from as many of the movements as the library will remember."""
    known = untrained(movements.airport, movements.radius_m)
    if not len(movements):
        return known
    if not (wanted := worth_remembering(movements.table)).all():
        movements = movements.take(np.flatnonzero(wanted))
    movement = np.where(movements.table["movement"] == "arrival", ARRIVAL, DEPARTURE)
    table = movements.table.with_columns(movement=movement)
    if len(movements.runways):
        courses = {end.direction: end.course_deg for end in movements.runways}
        known.directions = pl.DataFrame(list(courses.items()), DIRECTIONS, orient="row")

    step("Learning routes")
    known.tree.fit(movements.tracks, movement)
    step("Learning intent")
    table = table.with_columns(routes_flown(known.tree, movements.tracks, movement))
    trails, legs, examples = _replay(known, movements, movement == ARRIVAL)
    flown = np.flatnonzero(legs)
    if not len(flown):
        return replace(known)
    library = known.library.with_flights(table[flown], trails.of_legs(legs[flown], 0))
    known = replace(known, library=replace(library, smoothing=library.gates.best_smoothing()))
    if len(flown) >= _FEWEST_FLIGHTS:
        with threadpool_limits(1):  # small products: threads cost time and change the last digit
            known.skill = _fit_skill(known, trails, examples, flown, movements)
    return known


def _replay(
    known: Knowledge, movements: Movements, landing: Bools
) -> tuple[Trails, Ints, _Examples]:
    """Pass the reports, as they came and in time order, through what `predict` would.

    Return the trails, each flight's longest leg or 0, and a sample of the reports.
    """
    tracks, reported = movements.tracks, movements.reported
    starts, lasts = tracks.offsets[:-1], tracks.offsets[1:] - 1
    owner = np.repeat(np.arange(len(movements)), tracks.lengths)
    # The point on the circle was made, not reported. It is kept where it is the only one.
    on_circle = np.hypot(*reported.state[starts, :Z].T) > known.radius_m - 2
    real = np.ones(len(owner), bool)
    real[starts[on_circle & (lasts > starts)]] = False
    begins = np.zeros(len(owner), bool)
    begins[starts + ~real[starts]] = True
    order = np.argsort(tracks.time_s, kind="stable")
    order = order[real[order] & np.isfinite(reported.state[order, X])]

    points = ((tracks.time_s[lasts] - tracks.time_s[starts]) / st.STEP_S + 4).sum()
    traffic = Traffic(
        known.airport, known.radius_m, known.directions, 1 << int(points).bit_length()
    )
    flight_tags = tags(level_keys(attributes_of(movements.table), known.airport))
    random = np.random.default_rng(0)
    parts, rows, pairs = [], [], []
    for first in range(0, len(order), _CHUNK):
        at = order[first : first + _CHUNK]
        state, flight = reported.state.take(at, axis=0), owner[at]
        coasted = np.zeros(len(at), bool)
        now = traffic.observe(
            flight, begins[at], tracks.time_s[at], state, coasted, flight_tags[flight]
        )
        chosen = np.flatnonzero((now.leg > 0) & (random.random(len(at)) < _EXAMPLES / len(order)))
        parts.append(now.take(chosen))
        rows.append(at[chosen])
        legs, where = np.unique(now.leg, return_index=True)
        pairs.append(np.column_stack([flight[where], legs]))

    flight, leg = np.concatenate(pairs).T
    sizes = np.bincount(traffic.trails.links[:, LEG], minlength=leg.max(initial=0) + 1)
    sizes[0] = 0
    longest = np.zeros(len(movements), np.int64)
    by_size = np.argsort(sizes[leg], kind="stable")
    longest[flight[by_size]] = leg[by_size]

    now, flight = _joined(parts), owner[np.concatenate(rows)]
    times_s = [now.time_s + horizon_s for horizon_s in st.HORIZONS_S]
    futures = np.stack([st.positions_at(tracks, flight, t, landing[flight]) for t in times_s], 1)
    seen = np.column_stack(times_s) <= tracks.time_s[lasts[flight], None]
    truth_km = forecast.to_own_axes(now.states, futures).astype(np.float32)
    return traffic.trails, longest, _Examples(now, flight, truth_km, seen)


def _joined(parts: list[Situation]) -> Situation:
    firsts = np.cumsum([0] + [len(part.runways) for part in parts])
    parts = [part._replace(epoch=part.epoch + n) for part, n in zip(parts, firsts, strict=False)]
    *columns, _ = zip(*parts, strict=True)
    return Situation._make([*map(np.concatenate, columns), []])


def _fit_skill(
    known: Knowledge, trails: Trails, examples: _Examples, flown: Ints, movements: Movements
) -> Skill:
    library, count = known.library, len(flown)
    order = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(examples.flight, flown)))
    now, flight = examples.now.take(order), flown.searchsorted(examples.flight[order])
    truth_km, seen = examples.truth_km[order], examples.seen[order]
    gates = library.gates.evidence(library.keys, leave_out=np.arange(count))
    comparer = Comparer(known, trails, now, gates, flight)

    # Flights of the same spell share its wind and vectoring, which a later day's will not.
    start_s = movements.tracks.time_s[movements.tracks.offsets[flown]]
    spell_s = min(_SAME_SPELL_S, float(np.ptp(start_s)) / 30)

    def blocks(start: int, stop: int) -> Iterator[tuple[slice, Floats, Ints]]:
        for rows, pairs, flights in comparer.blocks(start, stop):
            near = (flights >= 0) & (abs(start_s[flights] - start_s[flight[rows], None]) <= spell_s)
            pairs[:, an.PRIOR][near], flights[near] = an.EXCLUDED, -1
            yield rows, pairs, flights

    few = min(_COMPARED, len(order))
    pairs, flights = (
        np.empty((few, an.COMPARED, ANALOGUES), np.float32),
        np.empty((few, ANALOGUES), int),
    )
    for rows, block, voters in blocks(0, few):
        pairs[rows], flights[rows] = block[:, : an.COMPARED], voters
    own, terms = flight[:few], known.skill.terms.copy()

    slope = descent.position_slope(truth_km)
    terms[POSITION] = descent.fit_terms(terms[POSITION], pairs, np.arange(few), slope, count)
    flows = library.flow_numbers
    slope = descent.label_slope(np.where(flights < 0, -1, flows[flights]), flows[own])
    terms[FLOW] = descent.fit_terms(terms[FLOW], pairs, np.arange(few), slope, count)
    route = _routes_at(known, movements, flown[own], now.time_s[:few])
    votes = np.where(flights < 0, -1, known.forks.taken[route[:, None], flights])
    taken = known.forks.taken[route, own]
    at_fork = np.flatnonzero((taken >= 0) & ((known.forks.branches[route] >= 0).sum(axis=1) > 1))
    slope = descent.label_slope(votes, taken)
    terms[NEXT_ROUTE] = descent.fit_terms(terms[NEXT_ROUTE], pairs, at_fork, slope, count)

    summaries, scale = (
        np.empty((len(order), forecast.SUMMARY), np.float32),
        factors(terms[POSITION]),
    )

    def summarise(start: int, stop: int) -> None:
        for rows, pairs, flights in blocks(start, stop):
            weights = np.empty(flights.shape, np.float32)
            an.weigh(pairs, scale, weights)
            forecast.summarise(pairs, weights, summaries[rows])

    in_threads(summarise, len(order), 2048)
    usual = np.flatnonzero(summaries[:, forecast.STRANGENESS] < forecast.UNLIKE)
    if len(usual) < _FEWEST_FLIGHTS or not seen.any(axis=0).all():
        return known.skill
    inputs = forecast.network_inputs(now.states[usual], summaries[usual])
    network = descent.fit_network(inputs, summaries[usual], truth_km[usual], seen[usual], count)
    return Skill(terms, network, _wander(now.states, truth_km, seen))


def _routes_at(known: Knowledge, movements: Movements, flight: Ints, time_s: Floats) -> Ints:
    """Return the rows of the routes on which these flights were at these times."""
    wanted, which = np.unique(flight, return_inverse=True)
    tracks = movements.tracks.take(wanted)
    landing = movements.table["movement"].to_numpy()[wanted] == "arrival"
    ids = known.tree.follow_tracks(tracks, np.where(landing, ARRIVAL, DEPARTURE))
    return known.tree.routes.rows(ids[st.rows_at(tracks, which, time_s)])


def _wander(states: Floats, truth_km: Floats, seen: Bools) -> Floats:
    way_km = np.hypot(states[:, VX], states[:, VY])[:, None] * np.array(st.HORIZONS_S) / 1000
    missed = np.hypot(truth_km[:, :, X] - way_km, truth_km[:, :, Y]) / (way_km + 0.1)
    return np.array([np.quantile(missed[seen[:, h], h], descent.COVERAGE) for h in range(3)], "f4")
