"""The dip: a descent and then a climb. Go-arounds, low approaches and touch-and-goes are dips."""

import numpy as np

from tmaflow.support.arrays import Records, record
from tmaflow.support.kernels import inner

DIP_M = 120.0  # more than a change of altimeter setting or a sloppy level-off
DIP = record(summit_z=float, lowest_z=float, lowest_s=float, previous_z=float)


@inner
def reset_dip(dip: Records, z: float, time_s: float) -> None:
    """Begin to look for a dip from this altitude, which is NaN at the start of a leg."""
    dip.summit_z = dip.lowest_z = dip.previous_z = z
    dip.lowest_s = time_s


@inner
def dip_ended(dip: Records, z: float, time_s: float) -> float:
    """Take a leg's next altitude. If that completes a dip, return its lowest time; or else NaN."""
    lowest_s, descended = dip.lowest_s, dip.summit_z > dip.lowest_z + DIP_M
    climbed = min(dip.previous_z, z) > dip.lowest_z + DIP_M  # one report alone may be false
    if climbed or not (descended or z <= dip.summit_z):
        reset_dip(dip, z, time_s)
    elif z <= dip.lowest_z:
        dip.lowest_z, dip.lowest_s = z, time_s
    dip.previous_z = z
    return lowest_s if climbed and descended else np.nan
