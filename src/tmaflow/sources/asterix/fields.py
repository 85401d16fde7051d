"""The fields of CAT062 records as columns."""

from typing import NamedTuple, cast

import numpy as np
import polars as pl

from tmaflow.reports import OPTIONAL
from tmaflow.sources.asterix import layout
from tmaflow.sources.asterix.octets import Octets, signed, u8, u16, u32
from tmaflow.support.arrays import Floats, Ints, Records
from tmaflow.support.kernels import inner, kernel
from tmaflow.units import KT

ALTITUDE_SOURCES = cast(pl.Enum, OPTIONAL["altitude_source"])

_LATITUDE, _LONGITUDE, _ALTITUDE, _EAST, _NORTH, _CLIMB = range(6)
_TICK, _TRACK_NUMBER, _TRACKER, _STATUS = range(4)
_TEXTS: tuple[str, ...] = ("icao24", "callsign", "typecode", "origin", "destination", "wake")
_TEXTS += ("filed_runway", "sid", "star")
_ICAO24, _CALLSIGN, _TYPECODE, _ORIGIN, _DESTINATION, _WAKE, _RUNWAY, _SID, _STAR = range(9)
_EACH_BYTE = 0x0101010101010101
_SIX_BIT_LETTERS = np.array(
    list(b" ABCDEFGHIJKLMNOPQRSTUVWXYZ".ljust(48) + b"0123456789".ljust(16))
)
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8).astype(np.int64)
_MEASURED_HEIGHTS = 1 << 1 | 1 << 2 | 1 << 3 | 1 << 7  # GNSS, 3D radar, triangulation, MLAT

# The status column holds the wanted bits of I062/080: those of its second byte, and above them
# those of its later bytes. Higher still is where the altitude came from.
_STATUS_MASKS = np.array([0, 0xE0, 0, 0x80, 0x02, 0x10])
_FLAGS = {"track_begin": 0x20, "track_end": 0x40, "coasted": 0x8200, "simulated": 0x80}
_ON_SURFACE, _SURFACE_KNOWN, _SOURCE_SHIFT = 0x1000, 1 << 16, 17


class Decoded(NamedTuple):
    """In the rows listed in `planar`, latitude and longitude hold y and x in metres."""

    ticks: Ints
    planar: Ints
    latitude: Floats
    longitude: Floats
    columns: dict[str, pl.Series]


def read_fields(data: Octets, places: Records) -> Decoded:
    """Decode the records that `find_records` found."""
    rows = len(places)
    numbers, integers = np.empty((6, rows)), np.empty((4, rows), np.int32)
    texts = np.zeros((len(_TEXTS), rows), np.int64)
    _read_numbers(data, places, numbers, integers)
    _read_texts(data, places, texts)

    east, north, status = numbers[_EAST], numbers[_NORTH], integers[_STATUS]
    speed = np.sqrt(east * east + north * north)
    track = np.arctan2(-east, -north, out=east)  # the opposite way, which needs no wrapping
    track *= 180 / np.pi
    track += 180
    track[track == 360] = 0
    track[speed == 0] = np.nan
    measures = {
        "altitude": numbers[_ALTITUDE],
        "groundspeed": np.divide(speed, KT, out=north),
        "track": track,
        "vertical_rate": numbers[_CLIMB],
    }
    columns = {name: pl.Series(values, nan_to_null=True) for name, values in measures.items()}
    columns |= {name: _strings(words) for name, words in zip(_TEXTS, texts, strict=True)}
    columns |= {name: pl.Series(status & mask != 0) for name, mask in _FLAGS.items()}
    surface = (status & _SURFACE_KNOWN != 0).view(np.uint8) + (status & _ON_SURFACE != 0)
    sources = pl.Series([None, *ALTITUDE_SOURCES.categories], dtype=ALTITUDE_SOURCES)
    columns |= {
        "track_number": pl.Series(integers[_TRACK_NUMBER]),
        "tracker": pl.Series(integers[_TRACKER]),
        "onground": pl.Series([None, False, True])[pl.Series(surface.astype(np.uint32))],
        "altitude_source": sources[pl.Series((status >> _SOURCE_SHIFT).view(np.uint32))],
    }
    planar = np.flatnonzero((places["position"] == 0) & ~np.isnan(numbers[_LATITUDE]))
    return Decoded(integers[_TICK], planar, numbers[_LATITUDE], numbers[_LONGITUDE], columns)


@inner
def _i16(data: Octets, at: int) -> float:
    """Return a signed number, or NaN for a field that is absent."""
    return signed(u16(data, at), 16) * 1.0 if at else np.nan


@inner
def _status(data: Octets, at: int) -> int:
    status, byte = 0, 1
    while at and byte < len(_STATUS_MASKS) and u8(data, at + byte - 1) & 1:
        status |= (u8(data, at + byte) & _STATUS_MASKS[byte]) << 8 * (byte > 1)
        byte += 1
    return status | _SURFACE_KNOWN * (byte == len(_STATUS_MASKS))


@inner
def _altitude(data: Octets, place: Records) -> tuple[float, int]:
    """Return the most trustworthy altitude, and its number in ALTITUDE_SOURCES from 1."""
    if place.measured_level:
        return _i16(data, place.measured_level) * 25, 1
    if place.barometric:
        level = u16(data, place.barometric)
        return signed(level, 15) * 25.0, 2 + (level >> 15)
    if place.geometric and place.status:
        source = u8(data, place.status) >> 2 & 7
        if _MEASURED_HEIGHTS >> source & 1:
            return _i16(data, place.geometric) * 6.25, 4
    return np.nan, 0


@kernel
def _read_numbers(data: Octets, places: Records, numbers: Floats, integers: Ints) -> None:
    for row in range(len(places)):
        place = places[row]
        position, xy = place.position, place.xy
        north = east = np.nan
        if position:
            north = signed(u32(data, position), 32) * layout.DEGREES_PER_STEP
            east = signed(u32(data, position + 4), 32) * layout.DEGREES_PER_STEP
        elif xy:
            east = signed(u32(data, xy), 32) // 256 * 0.5
            north = signed(u32(data, xy + 2) << 8, 32) // 256 * 0.5
        numbers[_LATITUDE, row], numbers[_LONGITUDE, row] = north, east
        velocity = place.velocity
        numbers[_EAST, row] = _i16(data, velocity) * 0.25
        numbers[_NORTH, row] = _i16(data, velocity + 2 * (velocity > 0)) * 0.25
        numbers[_CLIMB, row] = _i16(data, place.climb) * 6.25
        numbers[_ALTITUDE, row], source = _altitude(data, place)

        integers[_STATUS, row] = _status(data, place.status) | source << _SOURCE_SHIFT
        integers[_TICK, row] = u32(data, place.time) >> 8
        integers[_TRACK_NUMBER, row] = u16(data, place.track_number)
        sender, service = place.source, place.service
        tracker = (u16(data, sender) << 8) * (sender > 0) | u8(data, service) * (service > 0)
        integers[_TRACKER, row] = tracker


@inner
def _trimmed(letters: int) -> int:
    """Return text, as the bytes of one number, from after any spaces up to padding or garbage."""
    while letters & 0xFF == ord(" "):
        letters >>= 8
    # All eight bytes at once: the top bit of each is set unless it is from 33 to 126.
    low = letters & 0x7F * _EACH_BYTE
    unprintable = (letters | low + _EACH_BYTE | ~(low + 95 * _EACH_BYTE)) >> 7 & _EACH_BYTE
    return letters & (unprintable & -unprintable) - 1


@inner
def _ascii(data: Octets, at: int, length: int) -> int:
    letters = 0
    for index in range(length if at else 0):
        letters |= u8(data, at + index) << 8 * index
    return _trimmed(letters)


@inner
def _runway(letters: int) -> int:
    """Keep two digits and any L, C or R. Some trackers fill this field with garbage."""
    tens, ones, side = letters & 0xFF, letters >> 8 & 0xFF, letters >> 16
    if not (ord("0") <= tens <= ord("3") and ord("0") <= ones <= ord("9")):
        return 0
    return letters if side in (ord("L"), ord("C"), ord("R")) else letters & 0xFFFF


@inner
def _six_bit(data: Octets, at: int) -> int:
    if not at:
        return 0
    letters, packed = 0, u16(data, at) << 32 | u32(data, at + 2)
    for index in range(8):
        letters |= _SIX_BIT_LETTERS[packed >> 42 - 6 * index & 63] << 8 * index
    return _trimmed(letters)


@kernel
def _read_texts(data: Octets, places: Records, texts: Ints) -> None:
    for row in range(len(places)):
        place = places[row]
        at = place.address
        address = u32(data, at - 1) & 0xFFFFFF if at else 0
        if address:
            digits = 0
            for digit in range(6):
                digits |= _HEX_DIGITS[address >> 20 - 4 * digit & 15] << 8 * digit
            texts[_ICAO24, row] = digits
        plan, sent = place.plan_id, place.aircraft_id
        callsign = _ascii(data, plan, 7)
        if not callsign:
            callsign = _six_bit(data, sent)
        if not callsign and place.surface_id:
            callsign = _six_bit(data, place.surface_id + 1)
        texts[_CALLSIGN, row] = callsign
        texts[_TYPECODE, row] = _ascii(data, place.typecode, 4)
        texts[_ORIGIN, row] = _ascii(data, place.origin, 4)
        texts[_DESTINATION, row] = _ascii(data, place.destination, 4)
        texts[_WAKE, row] = _ascii(data, place.wake, 1)
        texts[_RUNWAY, row] = _runway(_ascii(data, place.runway, 3))
        texts[_SID, row] = _ascii(data, place.sid, 7)
        texts[_STAR, row] = _ascii(data, place.star, 7)


def _strings(words: Ints) -> pl.Series:
    """Return packed words as text, making each distinct string only once."""
    if not words.any():
        return pl.Series(dtype=pl.String).clear(len(words))
    slots = np.zeros(2 << len(words).bit_length(), np.uint32)
    codes, distinct = np.empty(len(words), np.uint32), np.zeros(len(words) + 1, np.int64)
    count = _number_words(words, slots, codes, distinct)
    texts = [word.decode() or None for word in distinct[:count].astype("<i8").view("S8").tolist()]
    return pl.Series(texts, dtype=pl.String)[pl.Series(codes)]


@kernel
def _number_words(words: Ints, slots: Ints, codes: Ints, distinct: Ints) -> int:
    """Number the distinct words by a hash table, with 0 for none. Return how many there are."""
    count, mask = 1, len(slots) - 1
    for row in range(len(words)):
        code = 0
        word = words[row]
        if word:
            slot = (word ^ word >> 31) * 0x2545F4914F6CDD1D >> 36 & mask
            while slots[slot] and distinct[slots[slot]] != word:
                slot = slot + 1 & mask
            if not slots[slot]:
                slots[slot], distinct[count] = count, word
                count += 1
            code = slots[slot]
        codes[row] = code
    return count
