"""However traffic is damaged, every flight is accounted for and no track is malformed."""

import numpy as np
import polars as pl
from hand_made import UNCHARTED, ZURICH, arrival, departure, landing, take_off, together
from hypothesis import given
from hypothesis import strategies as st

from tmaflow.flights.loading import find_movements
from tmaflow.reports import in_order
from tmaflow.runways.airfields import runways_of
from tmaflow.tracking.tracker import Tracker
from tmaflow.tracking.updates import Fix
from tmaflow.units import NM

TRAFFIC = {
    ZURICH: together(landing("A", "14", velocities=True), take_off("D", "28", at=500)),
    UNCHARTED: together(arrival("A", airport=UNCHARTED), departure("D", airport=UNCHARTED)),
}
SPREADS = {"latitude": 0.3, "longitude": 0.3, "altitude": 9000, "groundspeed": 500, "track": 180}


def damaged(reports, random):
    def some():
        return pl.Series(random.random(len(reports)) < random.choice([0, 0, 0.02, 0.3, 1]))

    for name, spread in SPREADS.items():
        false = pl.col(name) + random.normal(0, spread, len(reports))
        reports = reports.with_columns(pl.when(some()).then(false).otherwise(name).alias(name))
    for name in "altitude", "latitude", "flight_id":
        reports = reports.with_columns(pl.when(~some()).then(name))
    shift = pl.duration(seconds=pl.Series(random.integers(-600, 600, len(reports))) * some())
    reports = reports.with_columns(pl.col("timestamp") + shift, onground=some(), coasted=some())
    first = random.integers(len(reports))
    kept = reports.gather_every(random.choice([1, 15, 60]))
    return kept if random.random() < 0.7 else reports[first : first + random.integers(1, 30)]


@given(st.integers(0, 2**32), st.sampled_from(list(TRAFFIC)))
def test_damaged_traffic(seed, airport):
    reports = damaged(TRAFFIC[airport], np.random.default_rng(seed))
    flights = find_movements(reports, airport, 40 * NM)
    table, movements = flights.table, flights.movements
    assert table["flight_id"].is_unique().all()
    assert set(reports["flight_id"].drop_nulls()) <= set(table["flight_id"])
    assert np.isfinite(movements.tracks.state).all()
    for k in range(len(movements)):
        assert (np.diff(movements.tracks.take(np.array([k])).time_s) > 0).all()

    tracker = Tracker(airport, 40 * NM, runways_of(airport))
    assert not len(tracker.update(reports.clear()).rows)
    tracked = tracker.update(in_order(reports))
    placed = tracked.rows[tracked.rows["fix"] >= Fix.STALE]
    assert len(placed) + tracker.skipped.total() == len(reports)
    assert np.isfinite(placed["state"][:, :2]).all() and np.isfinite(tracked.events["time_s"]).all()
