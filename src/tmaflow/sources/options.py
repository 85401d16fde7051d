"""What a file may not say about itself."""

import datetime as dt
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from tmaflow.errors import InputError
from tmaflow.units import FT, FT_PER_MIN, KT, check_on_earth

# What to multiply by to get the unit of the reports, which comes first.
_SPEEDS = {"kt": 1.0, "m/s": 1 / KT, "km/h": 1 / 3.6 / KT, "mph": 0.44704 / KT}
UNITS = {
    "altitude": {"ft": 1.0, "m": 1 / FT, "fl": 100.0, "km": 1000 / FT},
    "groundspeed": _SPEEDS,
    "vertical_rate": {"ft/min": 1.0, "m/s": 1 / FT_PER_MIN, "ft/s": 60.0, "m/min": 1 / FT},
    "track": {"deg": 1.0, "rad": 180 / math.pi},
}
PROJECTIONS = {"stereographic": "sterea", "equidistant": "aeqd", "orthographic": "ortho"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Each is needed only where a message asks for it."""

    date: dt.date | None = None  # of the first report, where the input has only times of day
    time_zone: str | None = None  # of times that carry no offset; UTC unless given
    date_order: Literal["dmy", "mdy"] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # our name to the file's
    units: Mapping[str, str] = field(default_factory=dict)  # a key of UNITS to one of its units
    xy_origin: tuple[float, float] | None = None  # latitude and longitude of I062/100's zero
    xy_projection: str = "stereographic"
    ports: tuple[int, ...] = ()  # of a capture's UDP datagrams; all if empty
    skip_unknown: bool = False  # set by `plan_files` for a file that was found in a folder
    files: int = 1  # set by `plan_files`: how many are read together

    def __post_init__(self) -> None:
        if isinstance(self.date, str):
            try:
                object.__setattr__(self, "date", dt.date.fromisoformat(self.date))
            except ValueError:
                raise InputError(f"{self.date!r} is not a date. Give it as YYYY-MM-DD.") from None
        if self.date and not 1970 <= self.date.year < 2200:
            raise InputError(f"{self.date} is not a day of recorded traffic. Check --date.")
        if self.time_zone:
            from tmaflow.airport.local_time import zone_named  # `--help` need not import Polars

            zone_named(self.time_zone)
        _check_choice(self.date_order, "an order of day and month", [None, "dmy", "mdy"])
        _check_choice(self.xy_projection, "a known projection", list(PROJECTIONS))
        for quantity, unit in self.units.items():
            _check_choice(quantity, "a column with a unit", list(UNITS))
            _check_choice(unit, f"a unit of {quantity}", list(UNITS[quantity]))
        if self.xy_origin:
            check_on_earth(*self.xy_origin)


def _check_choice(value: str | None, what: str, choices: list[str | None]) -> None:
    if value not in choices:
        known = ", ".join(repr(choice) for choice in choices if choice)
        raise InputError(f"{value!r} is not {what}. Give one of {known}.")
