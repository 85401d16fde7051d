"""The size of every item of CAT062, editions 1.16 to 1.21, as tables for the kernels."""

import numpy as np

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

# The fields that are decoded. A record's row of places says where each starts, or holds 0.
SOURCE, SERVICE, TIME, POSITION, XY, VELOCITY, SURFACE_ID, TRACK_NUMBER, STATUS = range(9)
MEASURED_LEVEL, GEOMETRIC, BAROMETRIC, CLIMB, ADDRESS, AIRCRAFT_ID = range(9, 15)
PLAN_ID, TYPE, WAKE, ORIGIN, DESTINATION, RUNWAY, SID, STAR = range(15, 23)
SPAN = 23  # which payload held the record; until it is whole, where unwanted fields are noted
PLACES = 24
_ITEM_PLACES = {
    **{"010": SOURCE, "015": SERVICE, "070": TIME, "105": POSITION, "100": XY, "185": VELOCITY},
    **{"245": SURFACE_ID, "040": TRACK_NUMBER, "080": STATUS, "136": MEASURED_LEVEL},
    **{"130": GEOMETRIC, "135": BAROMETRIC, "220": CLIMB},
}
_SUBFIELD_PLACES = {
    "380": {0: ADDRESS, 1: AIRCRAFT_ID},
    "390": {1: PLAN_ID, 4: TYPE, 5: WAKE, 6: ORIGIN, 7: DESTINATION, 8: RUNWAY, 14: SID, 15: STAR},
}

# Row 0 is the record and the others are its compound items; a column is a flag of the map.
MAP_BYTES = 5
_FLAGS = 7 * MAP_BYTES
_ROWS = [list(_ITEMS.values()), *_SUBFIELDS.values()]
SIZES = np.array([row + [UNKNOWN] * (_FLAGS - len(row)) for row in _ROWS])
PLACE_OF = np.array(
    [[_ITEM_PLACES.get(item, SPAN) for item in _ITEMS]]
    + [[_SUBFIELD_PLACES.get(i, {}).get(n, SPAN) for n in range(_FLAGS)] for i in _SUBFIELDS]
)

# Categories in use, by which a block's header is told from noise.
_CATEGORIES = [
    *(1, 2, 3, 4, 7, 8, 9, 10, 11, 15, 16, 17, 18, 19, 20, 21, 23, 25, 30, 31, 32, 34, 48),
    *(61, 62, 63, 65, 150, 181, 205, 239, 240, 244, 247, 252, 253),
]
IS_CATEGORY = np.isin(np.arange(256), _CATEGORIES)

TICKS_PER_S = 128
DEGREES_PER_STEP = 180 / 2**25
