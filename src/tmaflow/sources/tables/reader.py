"""Any table to reports: the one reader that all tabular sources share."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tmaflow.errors import InputError
from tmaflow.reports import IDENTITIES, OPTIONAL, SCHEMA, complete
from tmaflow.sources import limits
from tmaflow.sources.options import UNITS, ReadOptions
from tmaflow.sources.streams import UnknownKindError
from tmaflow.sources.tables import cells
from tmaflow.sources.tables.clocks import Clocks
from tmaflow.sources.tables.columns import REPORT_NAMES, Layout, find_layout, listed
from tmaflow.sources.tables.known import ANSWERS, PASSES
from tmaflow.sources.tables.plausible import SWAP_BACK, check_one_aircraft
from tmaflow.sources.tables.review import Review
from tmaflow.sources.tables.steps import CHECKED_ROWS
from tmaflow.sources.tables.table import Piece, Table
from tmaflow.sources.tables.units import DERIVABLE

_KINDS = {**SCHEMA, **OPTIONAL}
_OTHER = "other: "  # before the header of a column that is read only to see if it is the identity
_MOST_OTHERS = 50
_NUMBERED_ROWS = 20  # an id that differs in each of so many rows numbers rows, and not flights


def read_table(table: Table, options: ReadOptions, tally: Counter[str]) -> Iterator[pl.DataFrame]:
    """Yield the reports of a `table`, piece by piece, counting in `tally` what was assumed."""
    reader = _Reader(table, options, tally)
    for piece in table.pieces(reader.layout):
        reports = reader.reports(piece)
        if len(reports):
            yield reports


def _report_layout(headers: Sequence[str], options: ReadOptions) -> Layout:
    layout = find_layout(headers, REPORT_NAMES, options)
    if layout.source in (ANSWERS, PASSES):
        raise UnknownKindError("it holds results of tmaflow. Give the reports that they came from.")
    columns = layout.columns
    if "latitude" in columns and "longitude" in columns:
        columns.pop("position", None)
    if "groundspeed" in columns or not columns.keys() >= {"vx", "vy"}:
        columns.pop("vx", None), columns.pop("vy", None)
    for stand_in in ("position_time", "date"):
        if "timestamp" not in columns and stand_in in columns:
            columns["timestamp"] = columns.pop(stand_in)
    needed = ["timestamp"] + ["latitude", "longitude"] * ("position" not in columns)
    if missing := [name for name in needed if name not in columns]:
        raise UnknownKindError(
            f"it has no column of {' or '.join(missing)} among {listed(headers) or 'none'}. "
            f"Name yours with --column {missing[0]}=NAME."
        )
    unsure = columns.keys().isdisjoint(IDENTITIES) or _may_number_rows(layout, options)
    if unsure and options.columns.get("flight_id") != "":
        columns |= {_OTHER + header: header for header in layout.left_out[:_MOST_OTHERS]}
    return layout


def _may_number_rows(layout: Layout, options: ReadOptions) -> bool:
    is_plain_id = layout.columns.get("flight_id", "").lower() == "id"
    return is_plain_id and "flight_id" not in options.columns


class _Reader:
    def __init__(self, table: Table, options: ReadOptions, tally: Counter[str]):
        self.table, self.options, self.tally = table, options, tally
        self.width, self.layout = len(table.headers), _report_layout(table.headers, options)
        self.decimal_comma = table.decimal_comma(self.layout)
        self.clocks = Clocks(self.layout, options, self.decimal_comma, tally)
        self.review = Review(table.name, options, tally)
        self.flight_id: str | None = None
        self.numbers_rows = False

    def reports(self, piece: Piece) -> pl.DataFrame:
        if len(self.table.headers) > self.width:
            self.width = len(self.table.headers)
            self.layout = _report_layout(self.table.headers, self.options)
        raw = {column: piece[header] for column, header in self.layout.columns.items()}
        if "position" in raw:
            pair = raw["position"].cast(pl.String).str.splitn(",", 2).struct.unnest()
            raw["latitude"], raw["longitude"] = (c.alias(raw["position"].name) for c in pair)
        if not self.review.begun and _may_number_rows(self.layout, self.options):
            self.numbers_rows = raw["flight_id"].n_unique() == len(piece) >= _NUMBERED_ROWS
        if self.numbers_rows:
            raw.pop("flight_id", None)
        columns = {n: self._column(n, raw[n]) for n in _KINDS if n in raw and n != "timestamp"}
        if "vx" in raw:
            columns |= self._velocity(raw["vx"], raw["vy"])
        if "altitude" in raw and "onground" not in raw:
            on_ground = (columns["altitude"] == 0) & self.layout.source.zero_is_ground
            if raw["altitude"].dtype == pl.String:
                on_ground = (raw["altitude"] == "ground") | on_ground.fill_null(False)
            columns |= {"onground": on_ground} if on_ground.any() else {}
        if "geometric_altitude" in raw and "icao24" in raw and columns["altitude"].has_nulls():
            columns |= _geometric(columns, self._numbers("altitude", raw["geometric_altitude"]))
        columns["timestamp"] = self.clocks.read(raw, columns)
        unknown = {name: raw[name] for name in raw if name.startswith(_OTHER)}
        reports = self._placed(self._timed(pl.DataFrame(columns | unknown)))
        if reports.is_empty():
            return reports
        others = [reports.drop_in_place(name).alias(raw[name].name) for name in unknown]
        reports = self._identified(complete(reports), others)
        if self.layout.source.zero_is_missing and "onground" in reports:
            reports = _without_false_zeros(reports)
        return self.review.corrected(reports, self.layout)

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
            factor = UNITS[name][self.layout.unit_of(name)]
            units = {unit: other / factor for unit, other in UNITS[name].items()}
        is_paired = name in cells.HEMISPHERES and "position" in self.layout.columns
        values = cells.numbers(raw, self.decimal_comma and not is_paired, units)  # as 47.4,8.403
        remedy = f"Correct them, or name another column with --column {name}=NAME."
        cells.account_for(raw, values, "numbers", None if name in DERIVABLE else remedy, self.tally)
        return values if factor == 1 else values * factor

    def _velocity(self, vx: pl.Series, vy: pl.Series) -> dict[str, pl.Series]:
        east, north = pl.col("east"), pl.col("north")
        both = {"east": self._numbers("groundspeed", vx), "north": self._numbers("groundspeed", vy)}
        speed = (east**2 + north**2).sqrt()
        course = pl.when(speed > 0).then(pl.arctan2(east, north).degrees() % 360)
        return pl.DataFrame(both).select(groundspeed=speed, track=course).to_dict()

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
        if limits.too_many(int(off_earth.sum()), len(north)):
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

    def _identified(self, reports: pl.DataFrame, others: list[pl.Series]) -> pl.DataFrame:
        """Name the flight of a table that holds one, by its call sign or file and its start."""
        if self.flight_id is None:
            anonymous = not any(reports[name].count() for name in IDENTITIES)
            if self.review.begun or not (anonymous or self.layout.source.one_flight):
                return reports
            if anonymous:
                check_one_aircraft(reports.head(CHECKED_ROWS), others)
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


def _geometric(columns: dict[str, pl.Series], geometric_ft: pl.Series) -> dict[str, pl.Series]:
    """Give aircraft with no barometric altitude their geometric one. Mixed, the two would jump."""
    unmeasured = pl.col("altitude").count().over("icao24") == 0
    used = pl.DataFrame(columns).select(unmeasured).to_series() & geometric_ft.is_not_null()
    if not used.any():
        return {}
    source = used.replace_strict({True: "geometric"}, default=None).cast(_KINDS["altitude_source"])
    return {"altitude": geometric_ft.zip_with(used, columns["altitude"]), "altitude_source": source}


def _without_false_zeros(reports: pl.DataFrame) -> pl.DataFrame:
    """Empty the zeros of rows that are incomplete: with no position, or no speed in the air."""
    unplaced = pl.col("latitude").is_null()
    incomplete = unplaced | ((pl.col("groundspeed") == 0) & ~pl.col("onground"))
    motion = dict.fromkeys(["groundspeed", "track", "vertical_rate"], incomplete)
    return reports.with_columns(
        pl.when(doubtful & (pl.col(name) == 0)).then(None).otherwise(name).alias(name)
        for name, doubtful in (motion | {"altitude": unplaced}).items()
    )
