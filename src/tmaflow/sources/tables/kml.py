"""Timed tracks in KML, as FlightAware, Flightradar24 and tar1090 export them."""

import re
from collections import Counter
from dataclasses import dataclass, field

import polars as pl
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser, ParseError

from tmaflow.errors import InputError
from tmaflow.sources import limits
from tmaflow.sources.streams import Stream, UnknownKindError
from tmaflow.sources.tables.table import Table, frame_table

KML_START = re.compile(rb"(?s)(?:\xef\xbb\xbf)?\s*(?:<[?!].*?)?<(?:\w+:)?kml[\s>]")

_FEATURES = ("Document", "Folder", "Placemark")
_GEOMETRIES = ("MultiTrack", "Track", "Point")
_CALL_SIGN = re.compile("[A-Z0-9][-A-Z0-9]{1,7}")
_FLIGHTAWARE_AIRPORTS = re.compile(r"([A-Z0-9]{3,4})\s[-–—]\s([A-Z0-9]{3,4})")
_FLIGHTRADAR_FACTS = {
    "typecode": re.compile(r"Aircraft<span[^>]{0,200}>\((\w{2,4})\)"),
    "origin": re.compile(r"/airport/(\w{3,4})/departures"),
    "destination": re.compile(r"/airport/(\w{3,4})/arrivals"),
}
_COLUMNS = ("timestamp", "place", "mode", "flight_id", "callsign", "icao24", *_FLIGHTRADAR_FACTS)


@dataclass
class _Feature:
    """A document, a folder, a placemark, or a geometry in one. `when` is a track's or a stamp."""

    kind: str
    name: str = ""
    description: str = ""
    mode: str = ""
    when: list[str] = field(default_factory=list)
    places: list[str] = field(default_factory=list)


class _Collector:
    """Takes the parser's events, and keeps the tracks and the points."""

    def __init__(self) -> None:
        self.found: list[list[_Feature]] = []  # each after the features that hold it
        self._path: list[str] = [""]
        self._open = [_Feature("Document")]
        self._text: list[str] = []

    def start(self, tag: str, _: object) -> None:
        if len(self._path) > limits.XML_DEPTH:
            raise InputError(
                f"it is KML nested deeper than the limit of {limits.XML_DEPTH}. Export it again."
            )
        self._path.append(tag.rpartition("}")[2])
        self._text.clear()
        if self._path[-1] in _FEATURES + _GEOMETRIES:
            self._open.append(_Feature(self._path[-1]))

    def data(self, text: str) -> None:
        self._text.append(text)

    def end(self, _: str) -> None:
        tag, text, feature = self._path.pop(), "".join(self._text).strip(), self._open[-1]
        self._text.clear()
        match self._path[-1], tag:
            case _ if tag in _FEATURES + _GEOMETRIES:
                if feature.places:
                    self.found.append(self._open.copy())
                self._open.pop()
            case parent, "name" if parent == feature.kind:
                feature.name = text[: limits.TEXT_CHARACTERS]
            case parent, "description" if parent == feature.kind:
                feature.description = text
            case parent, "altitudeMode" if parent in _GEOMETRIES:
                feature.mode = text[: limits.TEXT_CHARACTERS]
            case "Track" | "TimeStamp", "when":
                feature.when.append(text)
            case ("Track", "coord") | ("Point", "coordinates"):
                feature.places.append(text)


def kml_table(stream: Stream, tally: Counter[str]) -> Table:
    """Return the tracks in a `stream` or, if it has none, its timed points. `tally` takes notes."""
    collector = _Collector()
    try:
        parser = DefusedXMLParser(target=collector, encoding="utf-8", forbid_dtd=True)
        content = b"".join(stream.up_to(limits.XML_BYTES, "Export fewer flights."))
        parser.feed(stream.as_utf8(content).lstrip())
        parser.close()
    except DefusedXmlException:
        raise InputError(
            "it is KML that declares a document type or entities, which are not read. "
            "Remove its <!DOCTYPE>, or export it again."
        ) from None
    except ParseError as error:
        raise InputError(
            f"it is KML that is cut short or damaged ({error}). Copy it again."
        ) from None
    timed = [path for path in collector.found if path[-1].when]
    timed = timed or [path for path in collector.found if path[-2].when]
    if not timed:
        raise UnknownKindError(
            "it is KML with no times: lines and places, but no track. Export the flight's track."
        )
    rows, numbers = [], dict[int, int]()
    for *holders, geometry in timed:
        path = [holders[0], *(feature for feature in holders if feature.kind in _FEATURES)]
        mark, mode = path[-1], geometry.mode or holders[-1].mode
        when = geometry.when or mark.when
        if len(when) != len(geometry.places):
            raise InputError(
                f"it is KML in which {mark.name[:40]!r} has {len(when):,} times for "
                f"{len(geometry.places):,} positions. Export it again."
            )
        number = numbers.setdefault(id(mark), len(numbers) + 1)
        about = _about(path, geometry.kind, stream.stem, number)
        rows += [(*point, mode, *about) for point in zip(when, geometry.places, strict=True)]
    table = pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")
    # tar1090 writes the last point of each part twice.
    return frame_table(_as_reports(table.unique(maintain_order=True), tally), stream.stem)


def _about(path: list[_Feature], kind: str, stem: str, number: int) -> tuple[str | None, ...]:
    """Return the name, call sign, address, type and airports of a placemark's flight."""
    mark, holder = path[-1], path[-2]
    if kind == "Point":  # Flightradar24 calls its document VB7083/VIV7083
        document = next(feature for feature in reversed(path) if feature.kind == "Document")
        name = document.name.rpartition("/")[2].strip()
        found = (fact.search(document.description[:20_000]) for fact in _FLIGHTRADAR_FACTS.values())
        return name or stem, _call_sign(name), None, *(f[1] if f else None for f in found)
    # tar1090 names a track by its registration or, lacking that, by its address.
    if holder.name == f"{mark.name} track" and re.fullmatch("~?[0-9A-F]{6}", mark.name):
        return mark.name, None, mark.name, None, None, None
    airports = _FLIGHTAWARE_AIRPORTS.fullmatch(mark.description)
    route = airports.groups() if airports else (None, None)
    return mark.name or f"{stem}_{number}", _call_sign(mark.name), None, None, *route


def _call_sign(name: str) -> str | None:
    return name if _CALL_SIGN.fullmatch(name) else None


def _as_reports(table: pl.DataFrame, tally: Counter[str]) -> pl.DataFrame:
    parts = pl.col("place").str.extract_all(r"[^\s,]+").list
    height, mode = parts.get(2, null_on_oob=True), pl.col("mode")
    # Unless a track says that it is absolute, 0 is the ground, however high that is.
    clamped = (mode != "absolute") & (height.cast(float, strict=False) == 0).fill_null(False)
    relative = mode.str.starts_with("relative")
    tally["heights in KML left empty that are above the ground and not the sea"] += int(
        table.select(relative.sum()).item()
    )
    start = pl.col("timestamp").min().over("flight_id").str.replace_all("[-:]", "").str.head(15)
    return table.with_columns(
        flight_id=pl.format("{}_{}", "flight_id", start),
        longitude=parts.get(0, null_on_oob=True),
        latitude=parts.get(1, null_on_oob=True),
        altitude_m=pl.when(~clamped & ~relative).then(height),
        onground=pl.when(clamped & (mode == "absolute").any()).then(True),
    ).drop("place", "mode")
