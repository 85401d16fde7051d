"""The size of every item of CAT062, editions 1.16 to 1.21, as tables for the kernels."""

import numpy as np

from tmaflow.support.arrays import record

# A size is a number of bytes, or one of these.
UNKNOWN = 0  # a spare flag
EXTENDED, EXTENDED_BY_3 = -1, -3  # goes on while the lowest bit is set
EXPLICIT = -4  # the first byte is the length
REPEATED = -100  # minus n: a count, then that many entries of n bytes
COMPOUND = 1000  # plus a row of SIZES: a presence map of its own, then subfields

_X, _R = EXTENDED, REPEATED
_SUBFIELDS = {
    "380": [
        *(3, 6, 2, 2, 2, 2, 2),
        *(_X, _R - 15, 2, 2, 7, 2, 2),
        *(2, 2, 2, 2, 1, 8, 1),
        *(6, 2, 1, _R - 8, 2, 2, 2),
    ],
    "290": [1, 1, 1, 1, 2, 1, 1, 1, 1, 1],
    "295": [1] * 31,
    "390": [*(2, 7, 4, 1, 4, 1, 4), *(4, 3, 2, 2, _R - 4, 6, 1), *(7, 7, 2, 7)],
    "110": [1, 4, 6, 2, 2, 1, 1],
    "500": [4, 2, 4, 1, 1, 2, 2, 1],
    "340": [2, 4, 2, 2, 2, 1],
}
_C = {item: COMPOUND + row for row, item in enumerate(_SUBFIELDS, 1)}
_ITEMS = {
    **{"010": 2, "spare": UNKNOWN, "015": 1, "070": 3, "105": 8, "100": 6, "185": 4},
    **{"210": 2, "060": 2, "245": 7, "380": _C["380"], "040": 2, "080": _X, "290": _C["290"]},
    **{"200": 1, "295": _C["295"], "136": 2, "130": 2, "135": 2, "220": 2, "390": _C["390"]},
    **{"270": _X, "300": 1, "110": _C["110"], "120": 2, "510": EXTENDED_BY_3, "500": _C["500"]},
    **{"340": _C["340"], **{f"spare {n}": UNKNOWN for n in range(5)}},
    **{"RE": EXPLICIT, "SP": EXPLICIT},
}

# The fields that are decoded. A record's row of `PLACES` says where each starts, or holds 0.
_ITEM_PLACES = {
    **{"010": "source", "015": "service", "070": "time", "105": "position", "100": "xy"},
    **{"185": "velocity", "245": "surface_id", "040": "track_number", "080": "status"},
    **{"136": "measured_level", "130": "geometric", "135": "barometric", "220": "climb"},
}
_SUBFIELD_PLACES = {
    "380": {0: "address", 1: "aircraft_id"},
    "390": {1: "plan_id", 4: "typecode", 5: "wake", 6: "origin", 7: "destination", 8: "runway"}
    | {14: "sid", 15: "star"},
}
# `span` is the payload that held the record. Until that is whole, unwanted fields are noted there.
_NAMES = [
    *_ITEM_PLACES.values(),
    *(n for s in _SUBFIELD_PLACES.values() for n in s.values()),
    "span",
]
PLACES = record(**dict.fromkeys(_NAMES, "i4"))
SOURCE, TIME, POSITION = map(_NAMES.index, ("source", "time", "position"))
TRACK_NUMBER, SPAN = map(_NAMES.index, ("track_number", "span"))

# Row 0 is the record and the others are its compound items; a column is a flag of the map.
MAP_BYTES = 5
_FLAGS = 7 * MAP_BYTES
_ROWS = [list(_ITEMS.values()), *_SUBFIELDS.values()]
SIZES = np.array([row + [UNKNOWN] * (_FLAGS - len(row)) for row in _ROWS])
PLACE_OF = np.array(
    [[_NAMES.index(_ITEM_PLACES.get(item, "span")) for item in _ITEMS]]
    + [
        [_NAMES.index(_SUBFIELD_PLACES.get(i, {}).get(n, "span")) for n in range(_FLAGS)]
        for i in _SUBFIELDS
    ]
)

# Categories in use, by which a block's header is told from noise.
_CATEGORIES = [
    *(1, 2, 3, 4, 7, 8, 9, 10, 11, 15, 16, 17, 18, 19, 20, 21, 23, 25, 30, 31, 32, 34, 48),
    *(61, 62, 63, 65, 150, 181, 205, 239, 240, 244, 247, 252, 253),
]
IS_CATEGORY = np.isin(np.arange(256), _CATEGORIES)

TICKS_PER_S = 128
DEGREES_PER_STEP = 180 / 2**25
