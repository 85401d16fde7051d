"""Where a recording is too poor to tell what a study would, in words."""

import polars as pl

from tmaflow.flights.screen import Cause
from tmaflow.tracking.gate import HOLE_S

_TELLING_SHARE = 0.1  # every recording has a few poor tracks, and cuts some at its start and end


def coverage_warnings(flights: pl.DataFrame) -> list[str]:
    """Return a sentence for each fault that many tracks have, given rows of `Flights.table`."""
    moves, lost = pl.col("movement") != "other", pl.col("cause").eq_missing(Cause.LOST)
    judged = flights.filter(moves | lost)
    unseen_s = pl.col("unseen_s") if "unseen_s" in flights else pl.lit(0)  # not in older studies
    mostly_unseen = 2 * unseen_s > (pl.col("end") - pl.col("start")).dt.total_seconds()
    sparse = pl.col("cause").eq_missing(Cause.FEW_REPORTS) | mostly_unseen.fill_null(False)
    faults = {
        "end too high to tell their airport, and are left out": lost,
        "end too high, or too far from a centre line, to tell their runway": (
            moves & pl.col("runway").is_null() & ~sparse
        ),
        "are too sparse for flows: they have few reports, or are unseen for most of their way": (
            sparse
        ),
        f"have a hole of over {HOLE_S:.0f} s. Figures that need what it hides are left empty": (
            (unseen_s > 0) & ~sparse
        ),
    }
    counts = {words: len(judged.filter(holds)) for words, holds in faults.items()}
    return [
        f"{count / len(judged):.0%} of the tracks ({count:,} of {len(judged):,}) {words}."
        for words, count in counts.items()
        if count > _TELLING_SHARE * len(judged)
    ]
