"""Lines with their heights as KML 2.2, for Google Earth."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement

from tmaflow.airport import Airport
from tmaflow.support.arrays import Floats
from tmaflow.tracks import X, Y, Z

_NAMESPACE = "http://www.opengis.net/kml/2.2"
_COLOURS = {"arrival": "b27200", "departure": "005ed5"}  # blue and vermilion, as bbggrr
_OPAQUE, _SHEER = "ff", "30"
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Line(NamedTuple):
    """`points_m` is x, y and altitude. `facts` are shown when the line is clicked."""

    name: str
    movement: str
    folder: str
    points_m: Floats
    facts: Mapping[str, object]


def write(title: str, lines: Iterable[Line], airport: Airport, raised: bool, path: Path) -> None:
    """Write lines, at their altitudes with a curtain down to the ground if they are `raised`."""
    root = Element("kml", xmlns=_NAMESPACE)
    document = _add(root, "Document", name=title)
    for movement, colour in _COLOURS.items():
        style = SubElement(document, "Style", id=movement)
        _add(style, "LineStyle", color=_OPAQUE + colour, width=3)
        _add(style, "PolyStyle", color=_SHEER + colour, outline=0)
    folders: dict[str, Element] = {}
    for line in lines:
        if line.folder not in folders:
            folders[line.folder] = _add(document, "Folder", name=line.folder)
        mark = _add(folders[line.folder], "Placemark", name=line.name, styleUrl=f"#{line.movement}")
        facts = SubElement(mark, "ExtendedData")
        for name, value in line.facts.items():
            if value is not None:
                _add(facts, "Data", value=value).set("name", name)
        latitude, longitude = airport.to_degrees(line.points_m[:, X], line.points_m[:, Y])
        points = zip(longitude, latitude, line.points_m[:, Z] * raised, strict=True)
        _add(
            mark,
            "LineString",
            extrude=int(raised),
            altitudeMode="absolute" if raised else "clampToGround",
            coordinates=" ".join(f"{east:.6f},{north:.6f},{up:.0f}" for east, north, up in points),
        )
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _add(parent: Element, tag: str, **children: object) -> Element:
    element = SubElement(parent, tag)
    for name, value in children.items():
        SubElement(element, name).text = _NOT_XML.sub("", str(value))
    return element
