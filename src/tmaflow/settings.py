"""What a user can choose about a study. The defaults need no tuning."""

from dataclasses import dataclass

from tmaflow.errors import InputError

METHODS = ("auto", "dtw-dbscan", "ofae-dpca", "ofae-dtw-dpca")
DEFAULT_RADIUS = "40nm"
DEFAULT_WITHIN = "2km"

_RADIUS_LIMITS_M = 5000, 500_000


@dataclass(frozen=True)
class Repair:
    """The paper's λ, and its T: the points on each side that set a point's bounds."""

    tolerance: float = 0.5
    window: int = 51

    def __post_init__(self) -> None:
        if not 0 <= self.tolerance <= 1 or self.window < 2:
            raise InputError("The repair's λ must be from 0 to 1, and its T at least 2.")


@dataclass(frozen=True)
class Settings:
    """`cutoff` is d_c for the published density peaks, and the scan radius for DBSCAN."""

    radius_m: float
    method: str = "auto"
    flows: int | None = None
    cutoff: float | None = None
    repair: Repair = Repair()

    def __post_init__(self) -> None:
        if not _RADIUS_LIMITS_M[0] <= self.radius_m <= _RADIUS_LIMITS_M[1]:
            raise InputError(f"The radius is {self.radius_m / 1000:g} km. Give 5km to 500km.")
        if self.method not in METHODS:
            raise InputError(f"There is no method {self.method!r}. Use {', '.join(METHODS)}.")
        if self.flows is not None and (self.flows < 1 or self.method == "dtw-dbscan"):
            raise InputError("--flows takes 1 or more, and any method but dtw-dbscan.")
        if self.cutoff is not None and (not self.cutoff > 0 or self.method == "auto"):
            raise InputError("--cutoff takes a number above 0, and one of the published methods.")
