"""Then and now: how an earlier study's flows are flown in later traffic, and what is chance."""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from tmaflow.errors import InputError
from tmaflow.flights.features import POINTS, features
from tmaflow.flights.movements import Movements, at_runway
from tmaflow.flows.baseline import SECTIONS, Flown, KnownFlows
from tmaflow.flows.paths import NO_RUNWAY, SEEN_WHOLE
from tmaflow.flows.profiles import at_distances
from tmaflow.flows.results import Flows
from tmaflow.flows.shapes import CORRIDOR, passing
from tmaflow.reports import from_epoch
from tmaflow.support.arrays import Floats, Ints
from tmaflow.support.geometry import along_m
from tmaflow.support.sampling import evenly
from tmaflow.support.threads import parallel_map
from tmaflow.tracks import Z
from tmaflow.units import FT, NM

_MOST_FLOWN = 15_000
_OFFSET_STEP = 5  # points of a centre line, from one offset of a flight to the next
_RESAMPLES = 200
_FEWEST_FLIGHTS = 8  # of a flow in each study: resamples of fewer say nothing of chance
# Flights of one day share its wind and runway, so whole days are resampled; in a short study,
# hours; and failing that, flights.
_BLOCKS_S, _FEWEST_BLOCKS = (86_400, 3600), 8
_CHANCE = 0.05
_GREAT = 10  # a change of so many times the least worth a word makes a flow another one
_MOST_OVERLAP = 0.05  # of a study's flights: at midnight, two days' files may share a few


class _Measure(NamedTuple):
    """A column, the least change worth a word, and the words for a rise and for a fall."""

    column: str
    digits: int
    notable: float
    rise: str
    fall: str


_SHARE = _Measure("share_change", 6, 0.01, "share up {:.1%}", "share down {:.1%}")
_LATERAL = _Measure("lateral_shift_nm", 2, 0.2, "{:.1f} NM right", "{:.1f} NM left")
_SHAPE = (
    _Measure("vertical_shift_ft", -1, 200, "{:,.0f} ft higher", "{:,.0f} ft lower"),
    _Measure("width_change_nm", 2, 0.3, "{:.1f} NM wider", "{:.1f} NM narrower"),
    _Measure("distance_change_nm", 2, 0.5, "{:.1f} NM longer", "{:.1f} NM shorter"),
    _Measure("time_change_s", 0, 15, "{:.0f} s slower", "{:.0f} s quicker"),
)
_MEASURES = _SHARE, _LATERAL, *_SHAPE


class _Estimate(NamedTuple):
    """Values, their standard errors, and the degrees of freedom behind those."""

    value: Floats
    error: Floats
    freedom: int

    def since(self, then: "_Estimate") -> "_Estimate":
        error, freedom = np.hypot(self.error, then.error), min(self.freedom, then.freedom)
        return _Estimate(self.value - then.value, error, freedom)

    def margin(self, chance: float) -> Floats:
        from scipy.special import stdtrit

        return np.asarray(stdtrit(self.freedom, 1 - chance / 2) * self.error)


def flown_against(
    movements: Movements,
    flights: Floats,
    unheld: Floats,
    flow: Ints,
    centres: Floats,
    seen_share: Floats,
) -> Flown:
    """Measure a sample of `movements`, against `centres[flow]`.

    `flights` are their features, and `unheld` the same without holds. A flight that was
    seen only in part counts towards shares, but has no shape: its `distance_m` is 0.
    """
    rows, tracks = evenly(len(flow), _MOST_FLOWN), movements.tracks
    flow, landing = flow[rows], movements.arriving[rows]
    aside_m = np.zeros((len(rows), SECTIONS), np.float32)
    above_m, distance_m = np.zeros((2, len(rows)), np.float32)

    def measure(k: int) -> None:
        members, direct = flights[rows[flow == k]], unheld[rows[flow == k]]
        outwards = slice(None, None, -1 if landing[flow == k][0] else 1)
        aside = passing(direct, centres[k], _OFFSET_STEP)[0]
        aside_m[flow == k] = aside.reshape(len(members), SECTIONS, -1).mean(axis=2)
        line = np.nan_to_num(centres[k, outwards])
        altitudes_m = at_distances(direct[:, outwards], along_m(line), Z)
        above_m[flow == k] = (altitudes_m - line[:, Z]).mean(axis=1)
        distance_m[flow == k] = along_m(members)[:, -1]

    parallel_map(measure, np.unique(flow[flow >= 0]).tolist())
    time_s = at_runway(movements.table).dt.epoch("s").to_numpy()[rows].astype(float)
    duration_s = tracks.time_s[tracks.offsets[rows + 1] - 1] - tracks.time_s[tracks.offsets[rows]]
    distance_m[seen_share[rows] < SEEN_WHOLE] = 0
    direction = movements.table["direction"].fill_null(NO_RUNWAY).to_numpy()[rows].astype(str)
    return Flown(flow, landing, time_s, aside_m, above_m, distance_m, duration_s, direction)


def compare(then: KnownFlows, flows: Flows, movements: Movements) -> pl.DataFrame:
    """Return a row for each flow, the most changed first, as in docs/how-to/compare.md.

    `flows` are those of the later `movements`, found with those of `then` to begin with.
    """
    now, flights, flow = flows.known, flows.features, flows.known_flow()
    old = len(then.names)
    _refuse_overlap(then, now)
    direct = features(movements.without_holds())
    flow = np.where(flow < old, flow, -1)
    later = flown_against(movements, flights, direct, flow, then.centres, flows.seen_share)
    flights_then = np.pad(then.flights, (0, len(now.names) - old)).astype(int)
    shares = [
        _shares(known, counts, now)
        for known, counts in ((then, flights_then), (now, np.array(now.flights, int)))
    ]
    # `changed` may be wrong by chance in one whole table of twenty, not in one figure of twenty.
    strict = _CHANCE / max(len(now.names) * (SECTIONS + len(_SHAPE) + 1), 1)
    rows = []
    for k, name in enumerate(now.names):
        before, after = (share[k] for share in shares)
        row = {
            "flow": name,
            "family": now.families[k],
            "movement": "arrival" if now.landing[k] else "departure",
            "flights_then": flights_then[k],
            "flights_now": now.flights[k],
            "new": k >= old,
            "share_then": round(before.value[0], _SHARE.digits),
            "share_now": round(after.value[0], _SHARE.digits),
        }
        changes = [(_SHARE, after.since(before), 0, 1)]
        samples = [
            flown.take((flown.flow == k) & (flown.distance_m > 0)) for flown in (then.flown, later)
        ]
        if min(len(sample.flow) for sample in samples) >= _FEWEST_FLIGHTS:
            change = _shape(samples[1]).since(_shape(samples[0]))
            section = _most_moved(change)
            row["lateral_shift_at_nm"] = _from_runway_nm(then, k, section)
            changes.append((_LATERAL, change, section, SECTIONS))
            changes += [(measure, change, SECTIONS + i, 1) for i, measure in enumerate(_SHAPE)]
        line = _line(then, k) if k < old else None
        rows.append(row | _change_columns(changes, strict, after.value[0]) | {"line_then": line})
    return _table(rows, then, now)


def _refuse_overlap(then: KnownFlows, now: KnownFlows) -> None:
    """Flights that are in both periods would hide a change, and make chance seem smaller."""
    if not (then.period_s and now.period_s):
        return
    first_s, last_s = max(then.period_s[0], now.period_s[0]), min(then.period_s[1], now.period_s[1])
    times_s = (known.flown.time_s for known in (then, now))
    if any(((first_s <= at) & (at <= last_s)).sum() > _MOST_OVERLAP * len(at) for at in times_s):
        first, last = (datetime.fromtimestamp(time_s, UTC) for time_s in (first_s, last_s))
        raise InputError(
            f"This traffic and the study given as --model overlap, from {first:%F %H:%M} to "
            f"{last:%F %H:%M} UTC. Choose two separate periods with --from and --to."
        )


def _line(known: KnownFlows, flow: int) -> str:
    """Return a centre line as WKT, in longitude and latitude."""
    latitude, longitude = known.airport.to_degrees(*known.centres[flow, :, :Z].T)
    return str(shapely.to_wkt(shapely.linestrings(longitude, latitude), rounding_precision=5))


def _resampled(time_s: Floats) -> tuple[Floats, int]:
    """Return each flight's weight as it is and in each resample, and the degrees of freedom."""
    blocks = (np.unique(time_s // span_s, return_inverse=True)[1] for span_s in _BLOCKS_S)
    block = next((b for b in blocks if b.max() + 1 >= _FEWEST_BLOCKS), np.arange(len(time_s)))
    count = int(block.max()) + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
    weights = np.vstack([np.ones(count), drawn])[:, block]
    return weights / weights.sum(axis=1, keepdims=True), count - 1


def _estimate(values: Floats, freedom: int) -> _Estimate:
    return _Estimate(values[0], values[1:].std(axis=0) * np.sqrt(1 + 1 / freedom), freedom)


def _shares(known: KnownFlows, counts: Ints, now: KnownFlows) -> list[_Estimate]:
    """Return each flow's share of its movement in the study `known`, where it had `counts`."""
    found = {}
    for kind in False, True:
        total, sample = known.movements[kind], known.flown.take(known.flown.landing == kind)
        weights, freedom = _resampled(sample.time_s) if len(sample.flow) > 1 else (None, total)
        for k in np.flatnonzero(now.landing == kind).tolist():
            # No surer than if flights were independent, even where a flow has all or none.
            rough = (counts[k] + 1) / (total + 2)
            error = np.sqrt(rough * (1 - rough) / total) if total else np.nan
            if weights is not None:
                error = max(error, _estimate(weights @ (sample.flow == k), freedom).error)
            found[k] = _Estimate(np.array([counts[k] / max(total, 1)]), np.array([error]), freedom)
    return [found[k] for k in range(len(counts))]


def _shape(sample: Flown) -> _Estimate:
    """Return the mean offset in each section, and then the measures of `_SHAPE`."""
    weights, freedom = _resampled(sample.time_s)

    def percentiles(values: Floats, *levels: float) -> Floats:
        order = values.argsort()
        below = weights[:, order].cumsum(axis=1)
        return np.array([values[order][(below >= level / 100).argmax(axis=1)] for level in levels])

    widths_m = [np.ptp(percentiles(aside, *CORRIDOR), axis=0) for aside in sample.aside_m.T]
    columns = (
        weights @ sample.aside_m / NM,
        weights @ sample.above_m / FT,
        np.mean(widths_m, axis=0) / NM,
        percentiles(sample.distance_m, 50)[0] / NM,
        percentiles(sample.duration_s, 50)[0],
    )
    return _estimate(np.column_stack(columns), freedom)


def _most_moved(change: _Estimate) -> int:
    """Return the section that has surely moved furthest or, if none has, that seems to.

    A mean over the whole line would hide a shift: through a turn, right becomes left.
    """
    moved = abs(change.value[:SECTIONS])
    surely = moved - change.margin(_CHANCE / SECTIONS)[:SECTIONS]
    return int((surely if surely.max() > _LATERAL.notable else moved).argmax())


def _from_runway_nm(known: KnownFlows, flow: int, section: int) -> float:
    along = along_m(known.centres[flow])
    middle_m = along[int((section + 0.5) * POINTS / SECTIONS)]
    return round(float(along[-1] - middle_m if known.landing[flow] else middle_m) / NM, 1)


def _change_columns(
    changes: list[tuple[_Measure, _Estimate, int, int]], strict: float, share: float
) -> dict[str, object]:
    """Return the columns of each change: item i of an estimate, chosen among so many.

    The `size` is the share that the flow gained or lost or, as its shape changed, up to its own.
    """
    row: dict[str, object] = {}
    words, size = [], 0.0
    for measure, change, i, among in changes:
        value, margin = float(change.value[i]), float(change.margin(_CHANCE / among)[i])
        for end, side in ("", 0), ("_low", -margin), ("_high", margin):
            row[measure.column + end] = round(value + side, measure.digits)
        if abs(value) > change.margin(strict)[i] and abs(value) >= measure.notable:
            wording = measure.rise if value > 0 else measure.fall
            words.append(wording.format(abs(round(value, measure.digits))).replace("%", " points"))
            moved = share * min(abs(value) / (_GREAT * measure.notable), 1)
            size = max(size, abs(value) if measure is _SHARE else moved)
    return row | {"changed": ", ".join(words) or None, "size": round(size, _SHARE.digits)}


def _table(rows: list[dict[str, object]], then: KnownFlows, now: KnownFlows) -> pl.DataFrame:
    schema = {
        **{"flow": str, "movement": str, "flights_then": int, "flights_now": int, "new": bool},
        **{"share_then": float, "share_now": float},
        **{m.column + end: float for m in _MEASURES for end in ("", "_low", "_high")},
        **{"lateral_shift_at_nm": float, "changed": str, "family": str},
        **{"size": float, "line_then": str},
    }
    periods = {
        f"{when}_{end}": from_epoch(pl.lit(time_s, pl.Float64))
        for when, known in (("then", then), ("now", now))
        for end, time_s in zip(("start", "end"), known.period_s or (None, None), strict=True)
    }
    table = pl.DataFrame(rows, pl.Schema(schema)).fill_nan(None).with_columns(**periods)
    return table.sort(-pl.col("size"), -pl.col("share_change").abs(), "flow")
