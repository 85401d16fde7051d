"""The makers whose tables mean more than their headers say."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class KnownSource:
    """What sets a maker's table apart from a generic one. It is known by all of its `marks`."""

    marks: str
    names: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    one_flight: bool = False
    own_clocks: bool = False  # positions are timed by receivers, whose clocks may be wrong
    zero_is_missing: bool = False  # a value that was not received is written as 0
    zero_is_ground: bool = False  # so is the altitude on the ground, however high that is
    ragged: bool = False  # rows go on past the last named column


# A table of no known maker is often an extract from Flightradar24, or made to its habit.
GENERIC = KnownSource("", zero_is_ground=True)
ANSWERS = KnownSource("nextroute flowprobability")  # what `predict` and `watch` write
PASSES = KnownSource("place distancenm offsetnm")

_AVIATION = {"altitude": "ft", "groundspeed": "kt", "vertical_rate": "ft/min", "timestamp": "utc"}
KNOWN_SOURCES = {
    "tmaflow's answers": ANSWERS,
    "tmaflow's passes": PASSES,
    "OpenSky": KnownSource(
        marks="velocity baroaltitude",
        names={"timestamp": "time lastcontact", "geometric_altitude": "geoaltitude"},
        units={"altitude": "m", "groundspeed": "m/s", "vertical_rate": "m/s", "timestamp": "utc"},
    ),
    "Flightradar24 download": KnownSource(
        marks="utc callsign position direction",
        units=_AVIATION,
        one_flight=True,
        zero_is_ground=True,
    ),
    "Flightradar24 granular": KnownSource(
        marks="networktime noposition",
        names={"timestamp": "networktime", "position_time": "receivertime"},
        units=_AVIATION,
        own_clocks=True,
        zero_is_missing=True,
        ragged=True,
    ),
    "Flightradar24 API": KnownSource(
        marks="fr24id gspeed", names={"typecode": "type"}, units=_AVIATION, zero_is_ground=True
    ),
    "readsb": KnownSource(
        marks="now hex",
        # Its `lastPosition` is a place, and not a time as traffic's is.
        names={"timestamp": "now", "position_age": "seenpos", "position_time": "", "typecode": "t"}
        | {"geometric_altitude": "altgeom"},
        units=_AVIATION,
    ),
    "VariFlight": KnownSource(
        marks="anum fnum height",
        names={"callsign": "fnum", "track": "angle"},
        units={"altitude": "m", "groundspeed": "km/h", "timestamp": "utc"},
        one_flight=True,
    ),
}
