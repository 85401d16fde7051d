"""When each row's position was measured, out of the one or more times that a table gives it."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from tmaflow.errors import InputError
from tmaflow.reports import IDENTITIES, TIME
from tmaflow.sources.days import NoDateError
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.tables.cells import numbers
from tmaflow.sources.tables.columns import Layout
from tmaflow.sources.tables.times import TimeReader

_SLOWEST_LINK_S = 60
_OLDEST_POSITION_S = 3600  # sources repeat a lost aircraft's position for minutes, not for hours
_RESAMPLED_SHARE = 0.05


class Clocks:
    """Times the rows of one table, piece by piece."""

    def __init__(
        self, layout: Layout, options: ReadOptions, decimal_comma: bool, tally: Counter[str]
    ) -> None:
        self._times = TimeReader(options, layout.units.get("timestamp"), tally)
        self._source, self._decimal_comma = layout.source, decimal_comma
        # A maker's own table is as measured. Any other may have been resampled or shifted since.
        self._positions_timed = True if layout.source.marks else None

    def read(self, raw: Mapping[str, pl.Series], columns: Mapping[str, pl.Series]) -> pl.Series:
        """Return UTC times, given a piece's `raw` cells and the `columns` read from them."""
        if "position_time" in raw and self._positions_timed is None:
            self._positions_timed = self._times_positions(raw, columns)
        if "position_time" in raw and self._positions_timed:
            cells = raw["position_time"]
            times = self._confirmed(self._read(cells, raw, columns), cells, raw["timestamp"])
        else:
            times = self._read(raw["timestamp"], raw, columns)
        if "position_age" in raw:
            age_s = numbers(raw["position_age"], self._decimal_comma, {}).fill_null(0)
            age_ns = (age_s.clip(0, _OLDEST_POSITION_S) * 1000).round().cast(pl.Int64) * 10**6
            times = (times.to_physical() - age_ns).cast(TIME)
        return times

    def _read(
        self, cells: pl.Series, raw: Mapping[str, pl.Series], columns: Mapping[str, pl.Series]
    ) -> pl.Series:
        if cells.dtype == TIME:
            return cells.clone()
        flights = next((columns[name] for name in IDENTITIES if name in columns), None)
        try:
            times = self._times.read(
                cells, raw.get("date"), flights, self._decimal_comma, zones=raw.get("utc_offset")
            )
        except NoDateError as error:
            raise NoDateError(f"{error} If a column has dates, give --column date=NAME.") from None
        if self._times.has_days_only:
            raise InputError(
                f"column {cells.name!r} holds dates but no times. "
                "Name the column of times with --column timestamp=NAME."
            )
        return times

    def _times_positions(
        self, raw: Mapping[str, pl.Series], columns: Mapping[str, pl.Series]
    ) -> bool:
        """Tell whether each position has a time of its own, shortly before that of its row."""
        quiet = TimeReader(self._times.options, "utc", Counter())
        try:
            positions, rows = (quiet.read(raw[name]) for name in ("position_time", "timestamp"))
        except InputError:
            return False
        who = {name: columns[name] for name in IDENTITIES if name in columns}
        table = pl.DataFrame({**who, "own": positions, "at": columns["latitude"]})
        table = table.drop_nulls(["own", "at"])
        moved = table.n_unique() - table.drop("at").n_unique()
        is_recent = (rows - positions).dt.total_seconds().abs() < _OLDEST_POSITION_S
        return moved <= _RESAMPLED_SHARE * len(table) and is_recent.sum() > is_recent.count() / 2

    def _confirmed(self, times: pl.Series, cells: pl.Series, row_times: pl.Series) -> pl.Series:
        """Take the row's time where the position has none, or has it from a clock that is wrong."""
        doubtful = times.is_null()
        if self._source.own_clocks and cells.dtype == row_times.dtype == pl.String:
            doubtful |= cells.str.head(16).ne_missing(row_times.str.head(16))  # another minute
        if not doubtful.any():
            return times
        rows = doubtful.arg_true()
        chosen = times.gather(rows)
        others = self._times.read(
            row_times.gather(rows), decimal_comma=self._decimal_comma, strict=False
        )
        late = ((others - chosen).dt.total_seconds().abs() > _SLOWEST_LINK_S).fill_null(
            chosen.is_null()
        )
        return times.scatter(rows, others.zip_with(late, chosen))
