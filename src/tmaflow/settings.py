"""What a user can choose about a study. The defaults need no tuning."""

from dataclasses import dataclass

from tmaflow.errors import InputError

METHODS = ("auto", "dtw-dbscan", "ofae-dpca", "ofae-dtw-dpca")
OWN_METHOD = "own"  # a clusterer or labels, given in Python
REPAIRS, SCALINGS = ("auto", "published"), ("feature", "column")
DEFAULT_RADIUS = "40nm"
DEFAULT_WITHIN = "2km"
DEFAULT_KEEP_WITHIN, DEFAULT_KEEP_UP_TO = "1.5km", "7000ft"  # as airports measure track keeping

_RADIUS_LIMITS_M = 5000, 500_000  # from the airfield itself to where one plane no longer serves


@dataclass(frozen=True)
class Repair:
    """The paper's λ, and its T: the points on each side that set a point's bounds.

    The `method` "published" is the paper's rule alone.
    """

    tolerance: float = 0.5
    window: int = 51
    method: str = "auto"

    def __post_init__(self) -> None:
        if not 0 <= self.tolerance <= 1 or self.window < 2:
            raise InputError("The repair's λ must be from 0 to 1, and its T at least 2.")
        if self.method not in REPAIRS:
            raise InputError(f"There is no repair {self.method!r}. Use {' or '.join(REPAIRS)}.")


@dataclass(frozen=True)
class Settings:
    """`cutoff` is d_c for the published density peaks, and the scan radius for DBSCAN.

    `scaling` is how a published method scales features: each as a whole, or by column.
    """

    radius_m: float
    method: str = "auto"
    flows: int | None = None
    cutoff: float | None = None
    repair: Repair = Repair()
    scaling: str = "feature"

    def __post_init__(self) -> None:
        if not _RADIUS_LIMITS_M[0] <= self.radius_m <= _RADIUS_LIMITS_M[1]:
            raise InputError(f"The radius is {self.radius_m / 1000:g} km. Give 5km to 500km.")
        if self.method not in (*METHODS, OWN_METHOD):
            raise InputError(f"There is no method {self.method!r}. Use {', '.join(METHODS)}.")
        if self.method == OWN_METHOD and (self.flows, self.cutoff) != (None, None):
            raise InputError(
                "A method of your own brings its settings. Leave out flows and cutoff."
            )
        if self.scaling not in (SCALINGS if self.method in METHODS[1:] else SCALINGS[:1]):
            raise InputError(
                "--scaling takes feature, or column with one of the published methods."
            )
        if self.flows is not None and (self.flows < 1 or self.method == "dtw-dbscan"):
            raise InputError("--flows takes 1 or more, and any method but dtw-dbscan.")
        if self.cutoff is not None and (not self.cutoff > 0 or self.method == "auto"):
            raise InputError("--cutoff takes a number above 0, and one of the published methods.")
