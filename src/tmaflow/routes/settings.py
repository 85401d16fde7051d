"""The thresholds of the route tree."""

from dataclasses import astuple, dataclass

UNKNOWN = -1  # a movement


@dataclass(frozen=True, kw_only=True)
class RouteSettings:
    """Thresholds on equation 1 are in standard deviations, and runs in kilometres flown."""

    low: float = 2.5
    high: float = 4.0
    short_run_km: int = 2
    long_run_km: int = 5
    # In learning, a flight joins a route only within this part of `low`. Otherwise a route would
    # widen until it swallowed its neighbour.
    joining: float = 0.6

    # The a of equation 2 is 1/n for the n-th flight, so that early flights count no more than
    # later ones, until it falls to this.
    least_rate: float = 0.005

    # The greatest standard deviation of a route; the least is half of it. Flights leave a runway
    # in line and spread at an angle. Far out, tight lines are two routes from about 3 NM apart,
    # the radar separation of a terminal area; at the airport, close parallel runways are one.
    runway_width_m: float = 1000.0
    width_per_m: float = 0.035
    greatest_width_m: float = 3000.0

    # What a route must carry, of its movement's flights, if they fill its whole width. A route
    # that is flown exactly needs a sixteenth of this: that is a procedure, however rare.
    least_share: float = 0.06
    least_flights: int = 3
    half_life_days: float = 14.0

    def __post_init__(self) -> None:
        if not all(0 <= value < 1e6 for value in astuple(self)):
            raise ValueError("No setting of the route tree may be negative or unbounded.")
        if not (0 < self.low <= self.high <= 10 and 1 <= self.short_run_km <= self.long_run_km):
            raise ValueError("The route tree needs 0 < low <= high <= 10 and 1 <= short <= long.")
        if self.long_run_km > LONGEST_RUN_KM:
            raise ValueError(f"long_run_km may be {LONGEST_RUN_KM} at most.")
        if min(self.runway_width_m, self.greatest_width_m, self.half_life_days) == 0:
            raise ValueError("The widths and the half-life of routes must be above 0.")


LONGEST_RUN_KM = 8
