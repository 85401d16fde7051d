"""What the tracker makes of each report. All that follows it reads only this."""

from enum import IntEnum
from typing import NamedTuple

from tmaflow.runways.in_use import InUse
from tmaflow.support.arrays import Records, record
from tmaflow.tracking.plots import Label
from tmaflow.tracks import TURN_RATE, VZ


class Fix(IntEnum):
    """What came of a report's position. From STALE on it has a state, and from PLACED on it is
    part of that state."""

    GARBLED = 0  # its date is false
    UNPLACED = 1
    LATE = 2
    REPEATED = 3
    STALE = 4  # coasted, frozen or echoed
    SPIKE = 5
    PLACED = 6
    RESTARTED = 7  # the filter began afresh from it


class Phase(IntEnum):
    """What an aircraft is doing, as far as can be told by now."""

    GROUND = 0  # anything but flying traffic: parked, taxiing, rolling, or a test target
    UNSURE = 1
    DEPARTING = 2
    ARRIVING = 3  # bound here by its flight plan or its path, and not yet on final
    FINAL = 4
    FOREIGN = 5  # another airport's


class EventKind(IntEnum):
    """What the tracker tells of a flight, as soon as it is known."""

    TOOK_OFF = 0
    LINED_UP = 1
    WENT_AROUND = 2
    LANDED = 3


UPDATE = record(
    time_s=float,
    clock_s=float,  # time that only runs forward, whatever a garbled report says
    reported=("f4", VZ + 1),  # in the airport's plane, and NaN where unknown
    state=("f4", TURN_RATE + 1),  # as filtered. Z is NaN until an altitude has been reported
    pressure_m="f4",  # what the day's pressure adds to both altitudes
    row="i4",  # of the reports
    description="i4",  # a position in `TrackUpdates.descriptions`
    flight="i4",  # numbered from 1
    slot="i4",  # the flight's, for as long as it is heard from
    leg="i4",  # numbered from 1, and 0 between legs
    absorbed_flight="i4",  # these two have just been found to be this flight and leg, or are 0
    absorbed_leg="i4",
    in_use=("i4", 2),  # by movement, a position in `TrackUpdates.in_use`
    runway="i2",  # of a departure, or of an arrival on final; or -1
    certainty="i1",
    phase="i1",
    fix="i1",
    marks="u1",  # the plot's
    new=bool,  # the first of its flight
    flying=bool,
    flown=bool,  # its leg is now too long for anything but a flight
    landed=bool,  # this and the next are what events have told of its leg
    went_around=bool,
)

EVENT = record(
    row=int,  # the update with which it became known
    kind=int,
    flight=int,
    leg=int,
    runway=int,  # or -1 if it cannot be told
    certainty=int,
    seen=bool,  # false for a landing that is inferred from silence on final
    time_s=float,  # of lift-off, of the threshold (still expected, if LINED_UP) or lowest point
    course_deg=float,
)


class TrackUpdates(NamedTuple):
    """What was known at each report of a batch."""

    rows: Records  # an `UPDATE` for each
    descriptions: list[Label]  # all that a flight had said by then, with its name as `flight_id`
    events: Records
    in_use: tuple[list[InUse], ...] = ()  # for departures, and for arrivals
