"""Any table to reports: the one reader that all tabular sources share."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.reports import OPTIONAL, SCHEMA, TIME, complete
from tmaflow.sources.options import UNITS, ReadOptions
from tmaflow.sources.streams import UnknownKindError
from tmaflow.sources.tables import cells
from tmaflow.sources.tables.columns import IDENTITIES, REPORT_NAMES, Layout, find_layout, listed
from tmaflow.sources.tables.plausible import SWAP_BACK, check_plausible
from tmaflow.sources.tables.table import Table
from tmaflow.sources.tables.times import TimeReader

ODD_FLIGHT = "file read like the others, though its one flight's values do not fit its positions"

_KINDS = {**SCHEMA, **OPTIONAL}
_SLOWEST_LINK_S = 60


def read_table(table: Table, options: ReadOptions, tally: Counter[str]) -> Iterator[pl.DataFrame]:
    """Yield the reports of a table, piece by piece."""
    layout = find_layout(table.headers, REPORT_NAMES, options)
    columns = layout.columns
    if "latitude" in columns and "longitude" in columns:
        columns.pop("position", None)
    if "groundspeed" in columns or not columns.keys() >= {"vx", "vy"}:
        columns.pop("vx", None), columns.pop("vy", None)
    if "timestamp" not in columns and "date" in columns:
        columns["timestamp"] = columns.pop("date")
    needed = ["timestamp"] + ["latitude", "longitude"] * ("position" not in columns)
    if missing := [name for name in needed if name not in columns]:
        raise UnknownKindError(
            f"it has no column of {' or '.join(missing)} among {listed(table.headers)}. "
            f"Name yours with --column {missing[0]}=NAME."
        )
    reader = _Reader(table, layout, options, tally)
    for piece in table.pieces(layout):
        reports = reader.reports(piece)
        if len(reports):
            yield reports


class _Reader:
    def __init__(self, table: Table, layout: Layout, options: ReadOptions, tally: Counter[str]):
        self.table, self.layout, self.tally = table, layout, tally
        self.units = {quantity: next(iter(units)) for quantity, units in UNITS.items()}
        if "vx" in layout.columns:  # as in CAT062, from which such tables come
            self.units["groundspeed"] = "m/s"
        self.units |= layout.units
        self.times = TimeReader(options, layout.units.get("timestamp") == "utc", tally)
        self.decimal_comma = table.decimal_comma(layout)
        self.among_many = options.among_many
        self.flight_id: str | None = None
        self.checked = self.altitude_proved = False

    def reports(self, piece: pl.DataFrame) -> pl.DataFrame:
        raw = {ours: piece[theirs] for ours, theirs in self.layout.columns.items()}
        if "position" in raw:
            pair = raw["position"].cast(pl.String).str.splitn(",", 2).struct.unnest()
            raw["latitude"], raw["longitude"] = (c.alias(raw["position"].name) for c in pair)
        columns = {n: self._column(n, raw[n]) for n in _KINDS if n in raw and n != "timestamp"}
        if "vx" in raw:
            columns |= self._velocity(raw["vx"], raw["vy"], columns.get("track"))
        if "altitude" in raw and raw["altitude"].dtype == pl.String and "onground" not in raw:
            on_ground = raw["altitude"] == "ground"
            columns |= {"onground": on_ground} if on_ground.any() else {}
        columns["timestamp"] = self._times(raw, columns)
        reports = self._placed(self._timed(pl.DataFrame(columns)))
        if reports.is_empty():
            return reports
        reports = self._identified(complete(reports))
        if self.layout.source.zero_is_missing and "onground" in reports:
            reports = _without_false_zeros(reports)
        if not self.checked:
            self._check(reports)
        self._note_assumed_units(reports)
        return reports

    def _check(self, reports: pl.DataFrame) -> None:
        self.checked = True
        try:
            self.altitude_proved = check_plausible(reports, self.units, set(self.layout.units))
        except InputError:
            # One real flight in a thousand fails alone, by a stale value or a chance likeness.
            who = next((reports[n] for n in IDENTITIES if reports[n].count()), pl.Series([0]))
            if not self.among_many or who.n_unique() > 1:
                raise
            self.tally[f"{ODD_FLIGHT}: {self.table.name}"] += 1

    def _column(self, name: str, raw: pl.Series) -> pl.Series:
        kind = _KINDS[name]
        if kind == pl.Boolean:
            return cells.flags(raw)
        if kind == pl.String:
            texts = cells.texts(raw, name, self.table.protected)
            if name == "icao24" and texts.count() < raw.count():
                lost = int((~cells.is_blank(raw)).sum()) - texts.count()
                self.tally["addresses left empty that are 000000 or read like 4.00E+08"] += lost
            return texts
        if not kind.is_numeric():
            return raw.cast(kind, strict=False)
        if raw.dtype == kind and kind.is_integer():
            return raw
        if name == "altitude" and raw.dtype == pl.String:
            raw = raw.set((raw == "ground").fill_null(False), None)
        return self._numbers(name, raw).cast(kind, strict=False)

    def _numbers(self, name: str, raw: pl.Series) -> pl.Series:
        factor, units = 1.0, cells.HEMISPHERES.get(name, {})
        if name in UNITS:
            factor = UNITS[name][self.units[name]]
            units = {unit: other / factor for unit, other in UNITS[name].items()}
        is_paired = name in cells.HEMISPHERES and "position" in self.layout.columns
        values = cells.numbers(raw, self.decimal_comma and not is_paired, units)  # as 47.4,8.403
        remedy = f"Correct them, or name another column with --column {name}=NAME."
        cells.account_for(raw, values, "numbers", remedy, self.tally)
        return values if factor == 1 else values * factor

    def _velocity(
        self, vx: pl.Series, vy: pl.Series, track: pl.Series | None
    ) -> dict[str, pl.Series]:
        east, north = pl.col("east"), pl.col("north")
        both = {"east": self._numbers("groundspeed", vx), "north": self._numbers("groundspeed", vy)}
        speed = (east**2 + north**2).sqrt()
        course = pl.when(speed > 0).then(pl.arctan2(east, north).degrees() % 360)
        return pl.DataFrame(both).select(groundspeed=speed, track=course).to_dict()

    def _times(self, raw: dict[str, pl.Series], columns: dict[str, pl.Series]) -> pl.Series:
        if raw["timestamp"].dtype == TIME and "position_time" not in raw:
            return raw["timestamp"]
        flights = next((columns[name] for name in IDENTITIES if name in columns), None)
        best = raw.get("position_time", raw["timestamp"])
        times = self.times.read(best, raw.get("date"), flights, self.decimal_comma)
        if "position_time" in raw:
            times = self._confirmed(times, best, raw["timestamp"])
        if self.times.has_days_only:
            raise InputError(
                f"column {best.name!r} holds dates but no times. "
                "Name the column of times with --column timestamp=NAME."
            )
        return times

    def _confirmed(self, times: pl.Series, cells: pl.Series, row_times: pl.Series) -> pl.Series:
        """Take the row's time where the position has none, or has it from a clock that is wrong."""
        doubtful, own_clocks = times.is_null(), self.layout.source.own_clocks
        if own_clocks and cells.dtype == row_times.dtype == pl.String:
            doubtful |= cells.str.head(16).ne_missing(row_times.str.head(16))  # another minute
        if not doubtful.any():
            return times
        rows = doubtful.arg_true()
        own = times.gather(rows)
        others = self.times.read(
            row_times.gather(rows), decimal_comma=self.decimal_comma, strict=False
        )
        late = ((others - own).dt.total_seconds().abs() > _SLOWEST_LINK_S).fill_null(own.is_null())
        return times.scatter(rows, others.zip_with(late, own))

    def _timed(self, reports: pl.DataFrame) -> pl.DataFrame:
        if not reports["timestamp"].has_nulls():
            return reports
        filled = pl.any_horizontal(pl.all().is_not_null())
        untimed = reports.filter(pl.col("timestamp").is_null(), filled)
        self.tally["rows skipped that have no time"] += len(untimed)
        return reports.drop_nulls("timestamp")

    def _placed(self, reports: pl.DataFrame) -> pl.DataFrame:
        """Empty the positions that are not on Earth, half missing, or 0, 0, which means none."""
        north, east = reports["latitude"].to_numpy(), reports["longitude"].to_numpy()
        off_earth = (abs(north) > 90) | (east < -180) | (east > 360)
        if off_earth.sum() > max(3, len(north) / 20):
            swapped = (abs(east[off_earth]) <= 90).all() and (abs(north[off_earth]) <= 360).all()
            remedy = f"They seem swapped. {SWAP_BACK}" if swapped else "Save decimal degrees."
            raise InputError(
                f"{north[off_earth][0]:g}, {east[off_earth][0]:g} is not a latitude and a "
                f"longitude. {remedy}"
            )
        self.tally["positions left empty that are not on Earth"] += int(off_earth.sum())
        none = off_earth | ((north == 0) & (east == 0)) | (np.isnan(north) != np.isnan(east))
        if not (none.any() or (east > 180).any()):
            return reports
        east = np.where(east > 180, east - 360, east)
        return reports.with_columns(
            pl.Series(name, np.where(none, np.nan, degrees), nan_to_null=True)
            for name, degrees in (("latitude", north), ("longitude", east))
        )

    def _identified(self, reports: pl.DataFrame) -> pl.DataFrame:
        """Name the flight of a table that holds one, by its call sign or file and its start."""
        if self.flight_id is None:
            anonymous = not any(reports[name].count() for name in IDENTITIES)
            if self.checked or not (anonymous or self.layout.source.one_flight):
                return reports
            times, callsigns = reports["timestamp"], reports["callsign"].drop_nulls()
            if len(callsigns) and (callsigns == callsigns[0]).all():
                callsigns = callsigns.head(1)  # which spares counting them
            in_order = times.is_sorted() or times.is_sorted(descending=True)
            if reports["flight_id"].count() or (callsigns.n_unique() > 1 and not in_order):
                return reports  # several downloads pasted together
            name = callsigns.mode().sort()[0] if len(callsigns) else self.table.name
            start = times.bottom_k(1).dt.strftime("%Y%m%dT%H%M%S").item()
            self.flight_id = f"{name}_{start}"
            self.tally["tables taken as one flight, since no column tells flights apart"] += (
                anonymous
            )
        return reports.with_columns(flight_id=pl.lit(self.flight_id))

    def _note_assumed_units(self, reports: pl.DataFrame) -> None:
        """Our own names carry their units, though an altitude in metres can pass for a low one."""
        for ours, theirs in self.layout.columns.items():
            quantity = "groundspeed" if ours in ("vx", "vy") else ours
            evident = theirs == ours and (ours != "altitude" or self.altitude_proved)
            if quantity in UNITS and quantity not in (*self.layout.units, "track") and not evident:
                words = f"values of {theirs!r} taken as {self.units[quantity]} (see --unit)"
                self.tally[words] += reports[quantity].count()


def _without_false_zeros(reports: pl.DataFrame) -> pl.DataFrame:
    """Empty the zeros of rows that are incomplete: with no position, or no speed in the air."""
    unplaced = pl.col("latitude").is_null()
    incomplete = unplaced | ((pl.col("groundspeed") == 0) & ~pl.col("onground"))
    motion = dict.fromkeys(["groundspeed", "track", "vertical_rate"], incomplete)
    return reports.with_columns(
        pl.when(doubtful & (pl.col(name) == 0)).then(None).otherwise(name).alias(name)
        for name, doubtful in (motion | {"altitude": unplaced}).items()
    )
