"""Finding the records of CAT062 among blocks, some of them damaged or of other categories."""

import numpy as np

from tmaflow.sources.asterix import layout
from tmaflow.sources.asterix.layout import IS_CATEGORY, PLACE_OF, SIZES
from tmaflow.sources.asterix.octets import NS_PER_S, RECEIVED_NS, START, STOP, Octets, u8, u16, u32
from tmaflow.support.arrays import Ints
from tmaflow.support.kernels import inner, kernel

# What `find_records` counts, after the blocks of each category.
DAMAGED, DOUBLED, STRAY_BYTES, COUNTS = range(256, 260)
CAT062 = 62
SMALLEST_RECORD = 7  # a map of two bytes, a time and a track number

_ORADIS_HEADER = 6
_HEADERS_AHEAD = 3
_LOOK_AHEAD = (_HEADERS_AHEAD + 1) * 65536
_LAST_TICK = (86400 + 1) * layout.TICKS_PER_S  # a day may have a leap second
_DOUBLED_WITHIN_NS = NS_PER_S
_SEEN_SLOTS, _PROBES = 16384, 8


def nothing_seen() -> Ints:
    """Return the memory of recent blocks that `find_records` keeps: a hash and a time for each."""
    return np.zeros((_SEEN_SLOTS, 2), np.int64)


@inner
def _past_field(data: Octets, at: int, stop: int, size: int) -> int:
    """Return where a field ends, which is beyond `stop` if it does not fit."""
    if size > 0:
        return at + size
    if at >= stop or size == layout.UNKNOWN:
        return stop + 1
    if size == layout.EXPLICIT:
        return at + u8(data, at) if u8(data, at) else stop + 1
    if size < layout.REPEATED:
        return at + 1 + u8(data, at) * (layout.REPEATED - size)
    at -= size
    while at <= stop and u8(data, at - 1) & 1:
        at -= size
    return at


@inner
def _past_map(data: Octets, at: int, stop: int) -> tuple[int, int]:
    """Return where a presence map ends, and its flags with the first at bit 34."""
    flags = 0
    for byte in range(min(layout.MAP_BYTES, stop - at)):
        flags |= u8(data, at + byte) >> 1 << 28 - 7 * byte
        if not u8(data, at + byte) & 1:
            return at + byte + 1, flags
    return stop + 1, 0


@inner
def _past_record(data: Octets, at: int, stop: int, places: Ints, row: int) -> int:
    """Note where a record's fields are. Return its end, which is beyond `stop` if it is unsound."""
    for place in range(layout.SPAN + 1):
        places[row, place] = 0
    at, items = _past_map(data, at, stop)
    item = 0
    while items:
        if items >> 34 and SIZES[0, item] > layout.COMPOUND:
            compound, field = SIZES[0, item] - layout.COMPOUND, 0
            at, fields = _past_map(data, at, stop)
            while fields:
                if fields >> 34:
                    places[row, PLACE_OF[compound, field]] = at
                    at = _past_field(data, at, stop, SIZES[compound, field])
                fields, field = fields << 1 & (1 << 35) - 1, field + 1
        elif items >> 34:
            places[row, PLACE_OF[0, item]] = at
            at = _past_field(data, at, stop, SIZES[0, item])
        items, item = items << 1 & (1 << 35) - 1, item + 1

    time, position = places[row, layout.TIME], places[row, layout.POSITION]
    if at > stop or not time or not places[row, layout.TRACK_NUMBER]:
        return stop + 1
    if u32(data, time) >> 8 >= _LAST_TICK:  # the track number follows, so a fourth byte is there
        return stop + 1
    if position and (
        (u32(data, position) + (1 << 24)) & 0xFFFFFFFF > 1 << 25
        or (u32(data, position + 4) + (1 << 25)) & 0xFFFFFFFF > 1 << 26
    ):
        return stop + 1
    return at


@inner
def _leads_on(data: Octets, at: int, stop: int) -> bool:
    """Tell whether headers of blocks follow one another from here, so a length can be trusted."""
    for _ in range(_HEADERS_AHEAD):
        if at + 3 > stop:
            return at == stop
        if not IS_CATEGORY[u8(data, at)] or u16(data, at + 1) <= 3:
            return False
        at += u16(data, at + 1)
    return True


@inner
def _seen_lately(data: Octets, at: int, stop: int, now_ns: int, seen: Ints) -> bool:
    digest = stop - at
    for word in range(at, stop, 8):
        start = min(word, stop - 8)
        digest ^= digest >> 29 ^ u32(data, start) << 32 ^ u32(data, start + 4)
        digest *= 0x2545F4914F6CDD1D
    free = digest >> 40 & _SEEN_SLOTS - 1
    for probe in range(_PROBES):
        slot = (digest >> 40) + probe & _SEEN_SLOTS - 1
        if abs(now_ns - seen[slot, 1]) > _DOUBLED_WITHIN_NS:
            free = slot
        elif seen[slot, 0] == digest:
            return True
    seen[free, 0], seen[free, 1] = digest, now_ns
    return False


@kernel
def find_records(
    data: Octets, spans: Ints, framed: bool, more: bool, seen: Ints, places: Ints, counts: Ints
) -> tuple[int, int]:
    """Fill a row of `places` for each record of a sound block. Return the rows and the bytes used.

    Spans are `framed` if each is a datagram or a frame, and not if one holds a run of bare blocks,
    of which `more` may follow. After damage, the next sound block is sought byte by byte.
    """
    rows = at = 0 * len(spans)  # a literal would have what it is passed to compiled twice
    for span in range(len(spans)):
        at, stop, now_ns = spans[span, START], spans[span, STOP], spans[span, RECEIVED_NS]
        lost = wrapped = False
        while at < (stop - _LOOK_AHEAD if more and not lost else stop - 65536 * more):
            category = u8(data, at)
            end = at + u16(data, at + 1) if at + 3 <= stop else at
            fits, resume = at + 3 < end <= stop, at + 1
            if category == CAT062 and fits:
                row, record = rows, at + 3
                while record < end:
                    after = _past_record(data, record, end, places, row)
                    if after <= end:
                        resume = record  # no block starts in sound records, so time stays linear
                    places[row, layout.SPAN] = span
                    row, record = row + 1, after
                if record == end and (not lost or places[rows, layout.SOURCE]):
                    if now_ns and _seen_lately(data, at, end, now_ns, seen):
                        counts[DOUBLED] += 1
                    else:
                        counts[CAT062] += 1
                        rows = row
                    at, lost, wrapped = end, False, False
                    continue
            if not lost:
                inside = at + _ORADIS_HEADER
                if (
                    inside + 3 <= stop
                    and IS_CATEGORY[u8(data, inside)]
                    and u16(data, at) == _ORADIS_HEADER + u16(data, inside + 1)
                ):
                    at, wrapped = inside, True
                    continue
                bounded = wrapped or (framed and category != CAT062 and IS_CATEGORY[category])
                if fits and (bounded or _leads_on(data, end, stop)):
                    counts[DAMAGED if category == CAT062 else category] += 1
                    at, wrapped = end, False
                    continue
                counts[DAMAGED] += category == CAT062
            counts[STRAY_BYTES] += resume - at
            at, lost = resume, True
    return rows, at
