"""Holding the start of a table against its own positions, and acting on it in every piece."""

from collections import Counter

import polars as pl

from tmaflow.errors import InputError
from tmaflow.reports import IDENTITIES
from tmaflow.sources.options import UNITS, ReadOptions
from tmaflow.sources.tables.columns import Layout, listed, quantity_of
from tmaflow.sources.tables.plausible import check_positions, check_seconds
from tmaflow.sources.tables.steps import CHECKED_ROWS, ENOUGH, sample_steps
from tmaflow.sources.tables.units import height_units, motion_units

_MANY_FILES = 5  # among which one odd flight need not stop the rest


class OddFlight(str):
    """The words that count a file whose one flight fails the checks of a whole table."""


class Review:
    """Corrects the reports of the table called `name`, and notes in `tally` what it did."""

    def __init__(self, name: str, options: ReadOptions, tally: Counter[str]) -> None:
        self.begun = False
        self._name, self._options, self._tally = name, options, tally
        self._found: dict[str, str | None] = {}  # a unit, or None for a column that is set aside
        self._altitude_proved = False

    def corrected(self, reports: pl.DataFrame, layout: Layout) -> pl.DataFrame:
        """Return the next `reports`, read by `layout`, in the units that the first ones showed."""
        if not self.begun:
            self.begun = True
            self._judge(reports.head(CHECKED_ROWS), layout)
        self._note(reports, layout)
        for quantity, unit in self._found.items():
            factors = UNITS[quantity]
            factor = unit and factors[unit] / factors[layout.unit_of(quantity)]
            reports = reports.with_columns(pl.col(quantity) * pl.lit(factor, pl.Float64))
        return reports

    def _judge(self, reports: pl.DataFrame, layout: Layout) -> None:
        check_seconds(reports)
        steps = sample_steps(reports)
        if len(steps.speed_kt) < ENOUGH:
            return
        taken, flying = {quantity: layout.unit_of(quantity) for quantity in UNITS}, steps.flying()
        try:
            extent = reports.select(pl.col("latitude", "longitude").abs().max()).row(0)
            check_positions(steps, max(extent))
            self._found = motion_units(flying, taken, layout.units)
            taken["groundspeed"] = self._found.get("groundspeed") or taken["groundspeed"]
            heights = height_units(flying, reports["altitude"], taken, layout.units, self._options)
        except InputError:
            # One real flight in thousands fails alone, by a stale value or a chance likeness.
            who = next((reports[n] for n in IDENTITIES if reports[n].count()), pl.Series([0]))
            if self._options.files < _MANY_FILES or who.n_unique() > 1:
                raise
            words = "file read like the others, though its one flight's values do not fit its"
            self._tally[OddFlight(f"{words} positions: {self._name}")] += 1
        else:
            self._found |= heights.found
            self._altitude_proved = heights.altitude_proved

    def _note(self, reports: pl.DataFrame, layout: Layout) -> None:
        for name, header in layout.columns.items():
            if (quantity := quantity_of(name)) not in UNITS:
                continue
            # Our own names carry their units, though an altitude in metres can pass for a low one.
            evident = header == name and (name != "altitude" or self._altitude_proved)
            if unit := self._found.get(quantity):
                words = f"read as {unit}, as the table itself shows (see --unit)"
            elif quantity in self._found:
                words = "set aside, since they do not fit the positions"
            elif evident or quantity in (*layout.units, "track"):
                continue
            else:
                words = f"taken as {layout.unit_of(quantity)} (see --unit)"
            self._tally[f"values of {header!r} {words}"] += reports[quantity].count()
        wanted = "altitude" not in layout.columns and "altitude" not in self._options.columns
        if wanted and layout.left_out:
            self._tally[
                f"reports without altitude, from a table whose {listed(layout.left_out)} "
                "were left out (see --column altitude=NAME)"
            ] += len(reports)
