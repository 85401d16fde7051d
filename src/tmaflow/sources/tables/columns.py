"""Which column of a table holds what, and in which unit."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tmaflow.errors import InputError
from tmaflow.reports import IDENTITIES
from tmaflow.sources.options import UNITS, ReadOptions
from tmaflow.sources.tables.known import GENERIC, KNOWN_SOURCES, KnownSource

# Our name for a column, and others that it goes by, the likeliest first. Names are compared by
# their letters and digits alone, without any unit at their end.
Names = Mapping[str, str]

ATTRIBUTE_NAMES = {
    "flight_id": "fr24id trajectoryid ectrlid",
    "callsign": "acid flight flightnumber flightno ident cs targetidentification 航班号 呼号",
    "typecode": "aircrafttype actype icaotype type",
    "origin": "adep departureairport estdepartureairport originairport origicao origiata from",
    "destination": "ades arrivalairport estarrivalairport destinationairport desticao destiata "
    "dest to",
    "wake": "wtc wakecategory waketurbulencecategory aircraftsize",
    "approach_category": "apc",
}
REPORT_NAMES = {
    "timestamp": "datetime time utc timeofday tod timeover eventtime positiontime ts epoch "
    "unixtime localtime seconds t 时间",
    "position_time": "lastposition lastposupdate timeposition",
    "date": "day localdate",
    "utc_offset": "utcofst gmtoffset tzoffset timezoneoffset timezone tz",
    "latitude": "lat 纬度",
    "longitude": "lon lng long 经度",
    "position": "latlon",
    "altitude": "alt baroaltitude altbaro baroalt barometricaltitude pressurealtitude flightlevel "
    "fl altp altb altind altmsl geoaltitude altgeom altgps gpsaltitude height feet ft meters "
    "metres 高度",
    "groundspeed": "gs gspeed gndspd gpsgroundspeed speed velocity spd kts knots kmh mph 速度 地速",
    "track": "trk truetrack trackangle gpsgroundtrack course heading hdg direction 航向",
    "vertical_rate": "vertrate vspeed vspd verticalspeed vrate vs climbrate rateofclimb roc "
    "rocd barorate geomrate",
    "vx": "xspeed speedx xdirectionspeed xvelocity",
    "vy": "yspeed speedy ydirectionspeed yvelocity",
    **ATTRIBUTE_NAMES,
    "typecode": "aircrafttype actype icaotype",
    "icao24": "hex hexident icao icaoaddress aircraftaddress targetaddress address modes",
    "track_number": "tracknum trackno",
    "onground": "ground isonground",
    **dict.fromkeys(["tracker", "track_begin", "track_end", "coasted", "simulated"], ""),
    **dict.fromkeys(["altitude_source", "filed_runway", "sid", "star"], ""),
}
_LAST_IDENTITIES = "trackid aircraftid registration tailnumber id"

_UNIT_SPELLINGS = {
    "ft": "ft feet foot",
    "m": "m metres meters metre meter",
    "km": "km",
    "fl": "fl hft flightlevel",
    "kt": "kt kts kn knot knots",
    "m/s": "ms mps",
    "km/h": "kmh kph kmph",
    "mph": "mph",
    "ft/min": "ftmin fpm ftpermin",
    "ft/s": "fts fps",
    "m/min": "mmin",
    "deg": "deg degree degrees degtrue",
    "rad": "rad radians",
    "utc": "utc z gmt",
    "s": "s sec secs seconds",
}
UNIT_OF_SPELLING = {word: unit for unit, words in _UNIT_SPELLINGS.items() for word in words.split()}
# What a header may say of its times' zone: an offset or a name, and failing those a hint of one.
_ZONES = (
    r"(?i)(?:(?:utc|gmt) ?|(?<=[(\[]))[-+−] ?[0-9][0-9:.]*"
    r"|(?:A[a-z]+|Europe|Indian|Pacific|US)/[\w/-]{4,}",
    r"(?i)(?<![a-z])(?:local|lcl|lt|[a-z][sd]t|(?:[cew]e|a[cekw]|nz|hk|sg)[sd]?t|mes?z)(?![a-z])",
)


@dataclass(frozen=True)
class Layout:
    """`columns` maps our names to the table's; `units` holds only those that are not assumed.

    The unit of `timestamp` is its zone.
    """

    columns: dict[str, str]
    units: dict[str, str]
    source: KnownSource
    left_out: list[str]  # the headers that were not recognised

    def unit_of(self, quantity: str) -> str:
        """Return the unit in which a `quantity`, a key of `UNITS`, is read."""
        if quantity == "groundspeed" and "vx" in self.columns:  # as in CAT062, their source
            return self.units.get(quantity, "m/s")
        return self.units.get(quantity, next(iter(UNITS[quantity])))


def squeezed(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower())


@lru_cache(maxsize=4096)
def _readings(header: str) -> dict[str, str | None]:
    """Return the names that a header may stand for, each with the unit that it then states."""
    text = unicodedata.normalize("NFKC", header)
    bracket = re.search(r"[(\[]([^)\]]*)", text)
    words = re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", re.split(r"[(\[]", text)[0]))
    unit = UNIT_OF_SPELLING.get(squeezed(bracket[1])) if bracket else None
    readings = {squeezed("".join(words)): unit}
    for cut in range(max(len(words) - 3, 1), len(words)):
        if unit := UNIT_OF_SPELLING.get("".join(words[cut:]).lower()):
            readings.setdefault("".join(words[:cut]).lower(), unit)
    if zone := _zone_in(text):
        rest = squeezed(re.split(r"[(\[]", text.replace(zone, ""))[0])
        if rest in ("date", "time", "datetime", "timestamp"):
            readings.setdefault("localdate" if rest == "date" else "localtime", None)
    return readings


@lru_cache(maxsize=4096)
def _zone_in(header: str) -> str | None:
    words = re.sub("(?<=[a-z])(?=Time|Date|Local)", " ", header)
    return next((found[0] for zone in _ZONES if (found := re.search(zone, words))), None)


def known_words(names: Names, options: ReadOptions) -> set[str]:
    """Return every name by which a column may be recognised."""
    words = {word for name, others in names.items() for word in [squeezed(name), *others.split()]}
    return words | {
        word for given in options.columns.values() if given for word in _readings(given)
    }


def count_known(headers: Sequence[str], words: set[str]) -> int:
    return len({word for header in headers for word in _readings(header[:100])} & words)


def find_layout(headers: Sequence[str], names: Names, options: ReadOptions) -> Layout:
    """Match a table's headers with `names`. The user's word comes first, then a header's own."""
    named: dict[str, tuple[str, str | None]] = {}
    for exact in (True, False):  # `altitude` is preferred to `altitude_m`
        for header in sorted(headers, key=lambda h: bool(_zone_in(h))):  # and UTC to local time
            for word, unit in _readings(header).items():
                if not exact or word == squeezed(header):
                    named.setdefault(word, (header, unit))
    known = (s for s in KNOWN_SOURCES.values() if named.keys() >= set(s.marks.split()))
    source = next(known, GENERIC)

    columns, units = _given_columns(headers, names, options), dict(source.units)
    wanted = {**names, **source.names}
    if names is REPORT_NAMES:
        wanted["other identity"] = _LAST_IDENTITIES
    for name, others in wanted.items():
        free = [w for w in [squeezed(name), *others.split()] if w in named]
        free = [w for w in free if named[w][0] not in columns.values()]
        if free and name not in columns and options.columns.get(name) != "":
            columns[name] = named[free[0]][0]
    if (other := columns.pop("other identity", None)) and columns.keys().isdisjoint(IDENTITIES):
        columns["flight_id"] = other

    for name, header in columns.items():
        word, unit = list(_readings(header).items())[-1]
        unit = unit or UNIT_OF_SPELLING.get(word)  # a header may be only a unit, as `feet` is
        if unit in UNITS.get(quantity_of(name), ["utc"]):
            units[quantity_of(name)] = str(unit)
    if zone := _zone_in(columns.get("timestamp") or columns.get("date", "")):
        units["timestamp"] = zone
    elif units.get("timestamp") == "utc" and _zone_in(columns.get("date", "")):
        del columns["date"]  # a local date is not that of a time in UTC
    left_out = [h for h in dict.fromkeys(headers) if h and h not in columns.values()]
    return Layout(columns, units | dict(options.units), source, left_out)


def quantity_of(column: str) -> str:
    """Return the key of `UNITS` that a `column` of ours goes by."""
    return "groundspeed" if column in ("vx", "vy") else column


def _given_columns(headers: Sequence[str], names: Names, options: ReadOptions) -> dict[str, str]:
    columns = {}
    for name, header in options.columns.items():
        if name not in REPORT_NAMES and name != "label":
            raise InputError(
                f"--column knows {', '.join(REPORT_NAMES)} and label, but not {name!r}."
            )
        matches = [h for h in headers if h == header] or [
            h for h in headers if header and squeezed(header) in (squeezed(h), *_readings(h))
        ]
        if matches and name in names:
            columns[name] = matches[0]
        elif header and names is REPORT_NAMES and name != "label" and not options.skip_unknown:
            raise InputError(f"it has no column {header!r}. Choose among {listed(headers)}.")
    return columns


def listed(headers: Sequence[str]) -> str:
    return ", ".join(repr(header[:30]) for header in headers[:25]) + ", ..." * (len(headers) > 25)
