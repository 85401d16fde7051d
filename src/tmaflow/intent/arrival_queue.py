"""The arrivals in the air, in the order in which they are expected to land."""

import math
from operator import itemgetter

import numpy as np

from tmaflow.intent.states import COVERAGE, ENTRY_X, ENTRY_Y, Situation
from tmaflow.support.arrays import Floats, Ints, Records, record
from tmaflow.support.kernels import inner, kernel

SPACING_S = 60.0  # the least on one runway: 2.5 NM, the closest that radar allows, at 150 kt

# What the other arrivals say of this one. A delay is how far an expected landing has slipped.
FIGURES = record(
    delay="f4",  # its own, since it was first seen
    ahead="f4",  # the number expected before it
    close_ahead="f4",  # this and the next two are counts that fade with the time between the two
    far_ahead="f4",
    close_behind="f4",
    gap="f4",  # to the one before
    wait="f4",  # if all ahead landed at a busy runway's spacing
    delay_ahead="f4",  # of those ahead, since they were first seen
    slippage="f4",  # seconds of delay per second flown, among all arrivals lately
    delay_since_here="f4",  # of those ahead, since they had as long to go as this one has
    witnesses="f4",  # the weight of those
)

# A report of an arrival, with its landing as expected, earliest and latest: NaN if it is none.
# `ended` is a flight that has just ceased to be an arrival, or 0.
EXPECTED = record(time_s=float, flight=int, runway=int, landed=bool, ended=int, due_s=(float, 3))

_CLOSE_S, _FAR_S, _LATELY_S = 120.0, 400.0, 600.0  # one place in the queue, a few, and a dozen
_BUSY_SPACING_S = 75.0
_SAME_ENTRY = 0.3  # of the radius; flights from one entry are delayed alike
_ANY_ENTRY = 0.1  # the weight of one from another entry
_NO_WITNESS = 0.25  # the weight of the presumption that there is no delay

_SILENT_S, _OVERDUE_S = 240.0, 30.0  # after either, a flight has left the queue
_LATE_S = 5.0  # one that is this long past its time, and unheard, is no longer ahead of others
_MOST, _MINUTES = 256, 64
_SEEN_DOWN_S = 180.0  # a flight last seen this near its landing shows how good its forecasts were
_ADAPTING = 0.25  # how far one flight moves the log of the intervals' width
_WIDTHS = math.log(0.5), math.log(5)

_ARRIVAL = record(
    flight=int,
    runway=int,
    in_order=bool,
    **dict.fromkeys(("first_s", "heard_s", "first_due_s", "due_s", "spaced_s"), float),
    entry=(float, 2),
    due_by_minutes_to_go=(float, _MINUTES),  # this and the next are 0 where unknown
    interval_by_minutes_flown=(float, (_MINUTES, 2)),
)
_TOTALS = record(count=int, time_s=float, slipped_s=float, flown_s=float, log_width=float)
_Queue = tuple[Records, Ints, Records]


class ArrivalQueue:
    """Takes the reports of arrivals in time order, through just one of its two methods."""

    def __init__(self) -> None:
        # The first `count` of the order are the rows of the arrivals in the air.
        self._queue = np.zeros(_MOST, _ARRIVAL), np.arange(_MOST), np.zeros(1, _TOTALS)

    def others(self, now: Situation, to_go_s: Floats, radius_m: float) -> Records:
        """Return the `FIGURES` for each report, given the time that it would take by itself."""
        entry = now.states[:, [ENTRY_X, ENTRY_Y]] / np.float32(radius_m * _SAME_ENTRY)
        figures = np.zeros(len(to_go_s), FIGURES)
        _others(self._queue, now, now.time_s + to_go_s, np.ascontiguousarray(entry), figures)
        return figures

    def sequence(self, reports: Records) -> tuple[Floats, Ints]:
        """Space the landings on each runway, and fit the intervals to how the last ones held.

        Return the `due_s` of each `EXPECTED` as it then is, and its place in the order: from 1,
        and 0 if it has none.
        """
        times_s, place = reports["due_s"].copy(), np.zeros(len(reports), np.int64)
        _sequence(self._queue, reports, times_s, place)
        return times_s, place

    def order(self, now_s: float) -> list[tuple[int, float]]:
        """Return the flights that are still to land, and when, in the order of `sequence`."""
        arrivals, order, totals = self._queue
        waiting = arrivals[order[: totals["count"][0]]]
        heard = abs(now_s - waiting["heard_s"]) <= _SILENT_S
        waiting = waiting[waiting["in_order"] & heard & (waiting["spaced_s"] > now_s - _LATE_S)]
        return sorted(waiting[["flight", "spaced_s"]].tolist(), key=itemgetter(1))


@inner
def _adapt_width(arrival: Records, totals: Records) -> None:
    """Widen the intervals if this flight's missed more than they should, and else narrow them."""
    if arrival.due_s - arrival.heard_s > _SEEN_DOWN_S:
        return
    given, missed, intervals = 0, 0, arrival.interval_by_minutes_flown
    for minute in range(min(int((arrival.heard_s - arrival.first_s) / 60), _MINUTES)):
        if intervals[minute, 0] > 0:
            given += 1
            missed += not intervals[minute, 0] <= arrival.due_s <= intervals[minute, 1]
    if given:
        log_width = totals.log_width + _ADAPTING * (missed / given - (1 - COVERAGE))
        totals.log_width = min(max(log_width, _WIDTHS[0]), _WIDTHS[1])


@inner
def _place(
    arrivals: Records, order: Ints, totals: Records, flight: int, time_s: float, due_s: float
) -> int:
    """Let go of those that have landed, and return the place that this flight now takes."""
    count, its_place = 0, -1
    for place in range(totals.count):
        other = arrivals[order[place]]
        gone = abs(time_s - other.heard_s) > _SILENT_S or other.due_s < time_s - _OVERDUE_S
        if other.flight == flight:
            its_place = count
        elif gone or count == _MOST - 2:
            _adapt_width(other, totals)
            continue
        order[count], order[place] = order[place], order[count]
        count += 1
    if its_place < 0:
        its_place, new, count = count, arrivals[order[count]], count + 1
        new.flight, new.first_s, new.heard_s = flight, time_s, time_s
        new.first_due_s = new.due_s = due_s
        for minute in range(_MINUTES):
            new.due_by_minutes_to_go[minute] = new.interval_by_minutes_flown[minute, 0] = 0
    totals.count = count

    arrival = arrivals[order[its_place]]
    fade = math.exp(-abs(time_s - totals.time_s) / _LATELY_S)
    totals.slipped_s = fade * totals.slipped_s + due_s - arrival.due_s
    totals.flown_s = fade * totals.flown_s + abs(time_s - arrival.heard_s)
    totals.time_s, arrival.heard_s, arrival.due_s = time_s, time_s, due_s
    row = order[its_place]
    for place in range(its_place, count - 1):  # to the back, and then forward to where it belongs
        order[place] = order[place + 1]
    turn = count - 1
    while turn > 0 and arrivals[order[turn - 1]].due_s > due_s:
        order[turn] = order[turn - 1]
        turn -= 1
    order[turn] = row
    return turn


@kernel
def _others(queue: _Queue, now: Situation, due_s: Floats, entry: Floats, figures: Records) -> None:
    arrivals, order, totals, flight, time_s = (
        queue[0],
        queue[1],
        queue[2][0],
        now.flight,
        now.time_s,
    )
    for i in range(len(flight)):
        place = _place(arrivals, order, totals, flight[i], time_s[i], due_s[i])
        arrival, out = arrivals[order[place]], figures[i]
        arrival.entry[0], arrival.entry[1] = entry[i, 0], entry[i, 1]
        minutes = min(int((due_s[i] - time_s[i]) / 60), _MINUTES - 1)
        for minute in range(minutes, _MINUTES):
            if arrival.due_by_minutes_to_go[minute] > 0:
                break
            arrival.due_by_minutes_to_go[minute] = due_s[i]

        free_s, gap_s = 0.0, _FAR_S
        for before in range(place):
            other = arrivals[order[before]]
            gap_s = due_s[i] - other.due_s
            free_s = max(free_s, other.due_s) + _BUSY_SPACING_S
            near = math.exp(-gap_s / _FAR_S)
            out.close_ahead += math.exp(-gap_s / _CLOSE_S)
            out.far_ahead += near
            out.delay_ahead += near * (other.due_s - other.first_due_s)
            then_s = other.due_by_minutes_to_go[minutes]
            if then_s > 0:
                east, north = other.entry[0] - entry[i, 0], other.entry[1] - entry[i, 1]
                witness = near * (_ANY_ENTRY + 1 / (1 + east * east + north * north))
                out.delay_since_here += witness * (other.due_s - then_s)
                out.witnesses += witness
        for after in range(place + 1, totals.count):
            out.close_behind += math.exp((due_s[i] - arrivals[order[after]].due_s) / _CLOSE_S)
        out.delay_ahead /= out.far_ahead + _NO_WITNESS
        out.delay_since_here /= out.witnesses + _NO_WITNESS
        out.delay, out.ahead = due_s[i] - arrival.first_due_s, place
        out.gap, out.wait = min(gap_s, _FAR_S), max(free_s - due_s[i], 0)
        out.slippage = totals.slipped_s / (totals.flown_s + _LATELY_S)


@inner
def _space(arrivals: Records, order: Ints, runway: int, time_s: float) -> None:
    """Space all of a runway's landings afresh, or two that swap places would each wait for both."""
    free_s = -np.inf
    for row in order:
        each = arrivals[row]
        if each.runway == runway and each.in_order:
            can_yield = each.due_s - time_s > SPACING_S
            each.spaced_s = max(each.due_s, free_s) if can_yield else each.due_s
            free_s = each.spaced_s + SPACING_S


@kernel
def _sequence(queue: _Queue, reports: Records, times_s: Floats, turn: Ints) -> None:
    arrivals, order, totals = queue[0], queue[1], queue[2][0]
    for i in range(len(reports)):
        report = reports[i]
        time_s, due_s = report.time_s, report.due_s[0]
        for each in range(totals.count if report.ended else 0):
            arrivals[order[each]].in_order &= arrivals[order[each]].flight != report.ended
        if math.isnan(due_s):
            continue
        # One that is a little late has not landed until the tracker says so.
        waiting = not report.landed and due_s >= time_s - _OVERDUE_S
        due_s = max(due_s, time_s) if waiting else min(due_s, time_s)
        arrival = arrivals[order[_place(arrivals, order, totals, report.flight, time_s, due_s)]]
        arrival.runway, arrival.in_order, arrival.spaced_s = report.runway, waiting, due_s
        _space(arrivals, order[: totals.count], report.runway, time_s)
        spaced_s, turn[i], width = arrival.spaced_s, waiting, math.exp(totals.log_width)
        for each in range(totals.count if waiting else 0):
            other = arrivals[order[each]]
            turn[i] += other.in_order and time_s - _LATE_S < other.spaced_s < spaced_s

        earliest_s = max(due_s + width * min(times_s[i, 1] - due_s, 0), min(time_s, due_s))
        latest_s = max(due_s + width * (times_s[i, 2] - due_s), spaced_s)
        times_s[i, 0], times_s[i, 1], times_s[i, 2] = spaced_s, earliest_s, latest_s
        minute = min(max(int((time_s - arrival.first_s) / 60), 0), _MINUTES - 1)
        intervals = arrival.interval_by_minutes_flown
        intervals[minute, 0], intervals[minute, 1] = earliest_s, latest_s
