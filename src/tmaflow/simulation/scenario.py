"""What to simulate."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypedDict

from tmaflow.errors import InputError
from tmaflow.simulation.airspace import DIRECTIONS

START_S = datetime(2025, 3, 3, tzinfo=UTC).timestamp()
DAY_S = 86_400.0


@dataclass(frozen=True)
class Scenario:
    """The same scenario always gives the same traffic."""

    flights: int = 1000  # over all the days, overflights included
    days: int = 1
    seed: int = 0
    departure_share: float = 0.5  # of the flights that use the airport
    overflight_share: float = 0.05  # of all flights
    interval_s: float = 4.0
    runway: str | None = None  # "07" or "25" throughout, or None to change with the wind
    hours: float = 24.0  # each day's traffic is packed into its first so many hours
    faults: bool = True  # noise, spikes, gaps and coasted reports
    hold_share: float = 0.08  # of arrivals, on average
    go_around_share: float = 0.01  # of arrivals
    stray_share: float = 0.02  # of arrivals and departures

    def __post_init__(self) -> None:
        shares = {name: (0, 1) for name in vars(self) if name.endswith("_share")}
        limits = {
            "days": (1, 3660),
            "flights": (1, min(500_000 * self.days, 10_000_000)),
            "seed": (0, 2**63 - 1),
            "interval_s": (0.5, 120),
            "hours": (0.1, 24),
        }
        for name, (least, most) in (limits | shares).items():
            if not least <= (value := getattr(self, name)) <= most:
                raise InputError(f"{name} cannot be {value}. Give from {least} to {most:,}.")
        if self.runway is not None and self.runway not in DIRECTIONS:
            raise InputError(f"The simulated airport has no runway {self.runway!r}. Give 07 or 25.")


class Settings(TypedDict, total=False):
    """The further fields of `Scenario`, as keywords."""

    departure_share: float
    overflight_share: float
    interval_s: float
    runway: str | None
    hours: float
    faults: bool
    hold_share: float
    go_around_share: float
    stray_share: float
