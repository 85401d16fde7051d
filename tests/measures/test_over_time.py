"""What was recorded and what was quiet; trends; and a day against what is usual."""

from datetime import UTC, datetime, timedelta

import hand_made as made
import polars as pl
import pytest

import tmaflow
from tmaflow.measures.over_time import period_start
from tmaflow.measures.recording import recorded_days, recorded_hours
from tmaflow.measures.usual import against_usual

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)


def times(days, hours, each=10):
    every = ((d, h, k) for d in days for h in hours for k in range(each))
    return pl.Series([MONDAY + timedelta(d, 3600 * h + 60 * k) for d, h, k in every])


def test_a_curfew_is_quiet_but_an_outage_and_a_receiver_that_is_off_at_night_are_not():
    open_hours = range(6, 23)
    week = pl.concat([times([0, 1, 3, 4], open_hours), times([2], {*open_hours} - {12, 13})])
    hours = recorded_hours(week, week.clear(), "UTC")
    counts = dict(hours.group_by("hour").len().rows())
    assert (counts[3], counts[11], counts[12], counts[13]) == (4, 5, 4, 4)

    days = times(range(5), range(7, 22))
    hours = recorded_hours(days, days.clear(), "UTC")
    assert not hours["night"].any() and recorded_days(hours) == 5
    assert recorded_hours(days, times(range(4), [23], each=1), "UTC")["night"].any()


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Asia/Beirut", "2024-03-31"),  # midnight is skipped
        ("Asia/Beirut", "2024-10-27"),  # the hour before it is repeated
        ("Pacific/Auckland", "2024-04-07"),
        ("America/Los_Angeles", "2024-03-10"),
        ("Asia/Kolkata", "2024-03-31"),
    ],
)
@pytest.mark.parametrize(("period", "name"), [("day", "%F"), ("week", "%G%V"), ("month", "%Y%m")])
def test_a_period_begins_at_its_first_local_moment(zone, day, period, name):
    middle, time = datetime.fromisoformat(day).replace(tzinfo=UTC), pl.col("time")
    span = middle - timedelta(40), middle + timedelta(9)
    table = pl.datetime_range(*span, "30m", time_unit="ns", eager=True).to_frame("time")
    first = time.min().over(time.dt.convert_time_zone(zone).dt.to_string(name))
    table = table.select(found=period_start(time, zone, period), first=first)
    table = table.filter(pl.col("first") > span[0])
    assert len(table) and (table["found"] == table["first"]).all()


@pytest.mark.parametrize(
    ("apart", "period", "rows"), [(2, "day", 6), (20, "week", 6), (99, "month", 6)]
)
def test_trends_are_by_a_period_that_suits_and_skip_what_was_not_recorded(apart, period, rows):
    flight = made.arrival("A", interval_s=12)
    flights = [
        flight.with_columns(
            pl.col("timestamp") + timedelta(apart * k, 3600 * hour), flight_id=pl.lit(f"A{k}{hour}")
        )
        for k in range(6)
        for hour in (9, 10, 1)[: 2 + k % 2]
    ]
    measures = tmaflow.mine(pl.concat(flights).drop("callsign"), "LSZH").measures
    airport = measures.trends.filter(by="airport")
    assert (measures.trend_period, len(airport)) == (period, rows)
    assert airport["flights", "night_flights"].rows() == [(2, None), (3, 1)] * 3
    shares = measures.trends.group_by("start", "by").agg(pl.sum("share"))["share"]
    assert shares.to_numpy() == pytest.approx(1, abs=1e-5)


def test_a_day_is_set_beside_the_same_hours_of_the_days_that_were_recorded():
    at = pl.concat([times([0, 1, 2, 5], range(6, 22)), times([6], range(6, 12), each=5)])
    last = pl.col("runway_time") >= MONDAY + timedelta(6)
    odd = pl.col("runway_time") == at.max()
    flights = pl.DataFrame({"runway_time": at, "start": at, "end": at}).with_columns(
        pl.lit("arrival").alias("movement"),
        flight_id=pl.lit("1"),
        callsign=pl.lit("ODD1"),
        status=pl.when(odd).then(pl.lit("outlier")).otherwise(pl.lit("in_flow")),
        reason=pl.lit("went around"),
        outlier_score=2.0,
        configuration=pl.when(last).then(pl.lit("ARR 32")).otherwise(pl.lit("ARR 14")),
        additional_s=pl.when(last).then(300).otherwise(60),
        holds=0,
        go_arounds=odd.cast(int),
    )
    start = MONDAY + timedelta(6, 6 * 3600)
    assert against_usual(flights, start, at.max(), "Europe/Zurich").lines() == [
        "Sun 2024-01-07 07:00 to Sun 12:04 local time, beside the same hours of 4 other days:",
        "  Arrivals: 30 (usually 55), the least of all",
        "  Additional time, s an arrival: 300 (usually 60), the most of all",
        "  Go-arounds: 1 (usually 0), the most of all",
        "  Outliers: 1 (usually 0), the most of all",
        "  ARR 32: 100% of flights (usually 0%)",
        "The most unusual flights:",
        "  ODD1: went around",
    ]
    alone = against_usual(flights.filter(last), start, at.max(), "UTC").lines()
    assert "too few other days" in alone[0] and alone[1] == "  Arrivals: 30"
