"""Where an aircraft cannot be. The filter, the repair and the route tree all ask here."""

from tmaflow.support.kernels import inner

# Beyond any civil aircraft, in any wind. The slack is for position noise and late time stamps.
TOP_SPEED_MS, POSITION_SLACK_M = 400.0, 1000.0
# The start of an emergency descent. The slack is for a few garbled steps of 100 ft.
TOP_CLIMB_MS, ALTITUDE_SLACK_M = 30.0, 150.0
# A longer step between two positions is a hole: it can hide a base turn, or most of a hold.
HOLE_S = 150.0


@inner
def reachable_m(elapsed_s: float) -> float:
    """Return how far apart two reports of one aircraft can be."""
    return TOP_SPEED_MS * elapsed_s + POSITION_SLACK_M


@inner
def climbable_m(elapsed_s: float) -> float:
    """Return the same for their altitudes."""
    return TOP_CLIMB_MS * elapsed_s + ALTITUDE_SLACK_M
