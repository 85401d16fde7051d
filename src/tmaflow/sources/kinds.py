"""Telling the kind of a file from its first bytes."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

from tmaflow.errors import InputError
from tmaflow.sources.options import ReadOptions
from tmaflow.sources.sbs import SBS_LINE
from tmaflow.sources.streams import Stream, UnknownKindError, opened
from tmaflow.sources.tables.columns import REPORT_NAMES, Names, find_layout
from tmaflow.sources.tables.delimited import delimited_table
from tmaflow.sources.tables.documents import JSON_START, json_table
from tmaflow.sources.tables.kml import KML_START, kml_table
from tmaflow.sources.tables.known import ANSWERS
from tmaflow.sources.tables.table import POLARS_ERRORS, Table, parquet_table

# The first bytes of a pcap: is it little-endian, and how many nanoseconds is its unit of time?
PCAP_MAGIC = {
    b"\xd4\xc3\xb2\xa1": (True, 1000),
    b"\xa1\xb2\xc3\xd4": (False, 1000),
    b"\x4d\x3c\xb2\xa1": (True, 1),
    b"\xa1\xb2\x3c\x4d": (False, 1),
}
PCAPNG_MAGIC = b"\n\r\r\n"

_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\r"))
_ZIP_OF = rb"(?s)PK\x03\x04.{26}"  # and then the name of its first file
_WORKBOOK = "it is a workbook or a document. Save the sheet as CSV."
_NOT_READ = "which is not read. Convert it to CSV, with a time and a position in each row."
_UNDECODED = "it is Mode S as AVR or Beast, which is not decoded. Log SBS-1, from port 30003."
_REFUSED = {
    rb"\Z": "it is empty. Check that it was copied or saved in full.",
    rb"\x80[\x02-\x05]": "it is a pickle, and opening one can run any code. Save it as Parquet.",
    _ZIP_OF + rb"(?:\[Content_Types|_rels/|docProps/|xl/|mimetype)": _WORKBOOK,
    _ZIP_OF + rb"[\w.]+\.npy": "it holds NumPy's arrays, as a model does. Give the tracks.",
    rb"\xd0\xcf\x11\xe0": _WORKBOOK,
    rb"\x28\xb5\x2f\xfd": "it is packed with Zstandard. Unpack it first.",
    rb"(?s).{257}ustar": "it is a tar archive. Unpack it, and give the folder.",
    rb'"?MSG(?:"|[;\t]|, )': "it is SBS-1 that a spreadsheet has changed. Give the original log.",
    rb"7z\xbc\xaf|Rar!": "it is packed with 7-Zip or RAR. Unpack it, and give the folder.",
    rb"(?s)A.*?\nH[FOP]DTE": f"it is a flight recorder's IGC log, {_NOT_READ}",
    rb"(?:.*\n)?\$G[A-Z]{4},": f"it is NMEA, {_NOT_READ}",
    rb"(?s)\s*(?:<\?.*?)?<gpx": f"it is GPX, {_NOT_READ}",
    rb"SQLite format": f"it is an SQLite database, {_NOT_READ}",
    rb"ARROW1": f"it is Arrow or Feather, {_NOT_READ}",
    rb"(?:[*@][0-9A-Fa-f]{14,40};|\x1a[23][\s\S]{14,42}\x1a[123])": _UNDECODED,
    rb"\s*<[!?a-zA-Z]": "it is HTML, or XML other than KML. Export the tracks as CSV or KML.",
}
_TEXT_SHARE = 0.95  # of bytes that are no control codes. Random bytes have 0.89, and ASTERIX fewer


class Kind(Enum):
    CAPTURE = "a capture"
    RECORDING = "bytes with no signature, which may be ASTERIX"
    PARQUET = "Parquet"
    JSON = "JSON"
    KML = "KML"
    ZIP = "a zip"
    SBS = "an SBS-1 log"
    DELIMITED = "any other text"
    REFUSED = "a kind that is known and not read"


def kind_of(stream: Stream) -> Kind:
    head = stream.head
    if head[:4] in (*PCAP_MAGIC, PCAPNG_MAGIC):
        return Kind.CAPTURE
    if head.startswith(b"PAR1"):
        return Kind.PARQUET
    if KML_START.match(head):
        return Kind.KML
    if _refusal(head):
        return Kind.REFUSED
    if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return Kind.ZIP
    if len(head.translate(None, _CONTROL_BYTES)) < _TEXT_SHARE * len(head):
        return Kind.RECORDING
    if JSON_START.match(head):
        return Kind.JSON
    return Kind.SBS if SBS_LINE.search(head) else Kind.DELIMITED


def _refusal(head: bytes) -> str | None:
    return next((why for start, why in _REFUSED.items() if re.match(start, head)), None)


def as_table(stream: Stream, names: Names, options: ReadOptions, tally: Counter[str]) -> Table:
    """Open a file as a table, some of whose columns are among `names`."""
    match kind_of(stream):
        case Kind.PARQUET:
            return parquet_table(stream)
        case Kind.JSON:
            return json_table(stream, tally)
        case Kind.KML:
            return kml_table(stream, tally)
        case Kind.DELIMITED:
            return delimited_table(stream, names, options, tally)
    raise UnknownKindError(_refusal(stream.head) or "it is not a table. Give CSV, Parquet or JSON.")


def holds_answers(path: Path) -> bool:
    """Tell whether the file at `path` is a table that `predict` wrote."""
    try:
        with naming(path), opened(path) as stream:
            table = as_table(stream, REPORT_NAMES, ReadOptions(), Counter())
    except InputError:
        return False
    return find_layout(table.headers, REPORT_NAMES, ReadOptions()).source is ANSWERS


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Turn whatever goes wrong in reading a source into one message that names it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source}: {error}") from None
    except RecursionError:
        raise InputError(f"{source}: it is nested deeper than can be read. Flatten it.") from None
    except (OSError, UnicodeError, *POLARS_ERRORS) as error:
        if reason := getattr(error, "strerror", None):
            raise InputError(f"{source}: {reason}. Check the path.") from None
        detail = str(error).partition("\n")[0][:200]
        raise InputError(
            f"{source}: it is cut short, damaged or not a flat table ({detail}). Save it again."
        ) from error
