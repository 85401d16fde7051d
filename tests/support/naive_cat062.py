"""Random CAT062 records made by libasterix, and the reports that it reads from them."""

import math
import re

from asterix import base, generated

EDITIONS = [getattr(generated, f"Cat_062_1_{minor}") for minor in range(16, 22)]
TEXT_SIZES = {"CS": 7, "TAC": 4, "WTC": 1, "DEP": 4, "DST": 4, "STD": 7, "STA": 7}
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"


def random_value(kind, rng):
    """Return random content for any item, following only libasterix's own definition of it."""
    if issubclass(kind, base.NonSpare):
        rule = kind.cv_rule
        return random_value(getattr(rule, "cv_variation", None) or rule.cv_default_variation, rng)
    if issubclass(kind, base.Element | base.Group):
        return rng.getrandbits(kind.cv_bit_size)
    if issubclass(kind, base.Extended):
        return tuple(rng.getrandbits(7) for _ in range(rng.randint(1, len(kind.cv_items_list))))
    if issubclass(kind, base.Repetitive):
        return [random_value(kind.cv_variation, rng) for _ in range(rng.randint(1, 3))]
    if issubclass(kind, base.Explicit):
        return rng.randbytes(rng.randint(0, 20))
    share, fields = rng.random(), kind.cv_items_dict
    names = [name for name in fields if rng.random() < share] or [rng.choice(list(fields))]
    return {name: random_value(fields[name], rng) for name in names}


def random_text(size, rng):
    return "".join(rng.choices(LETTERS, k=rng.randint(0, size))).ljust(size)


def random_record(edition, rng):
    items = random_value(edition.cv_record, rng)
    items |= {"040": rng.getrandbits(16), "070": rng.randrange(86400 * 128)}
    items["105"] = (rng.randint(-(2**24), 2**24), rng.randint(-(2**25), 2**25 - 1))
    for name in items.get("390", {}).keys() & TEXT_SIZES.keys():
        items["390"][name] = random_text(TEXT_SIZES[name], rng)
    if "RDS" in items.get("390", {}):
        items["390"]["RDS"] = int.from_bytes(rng.choice([b"07L", b"25 ", b"36x", b"r\0\1"]))
    if "ID" in items.get("380", {}):
        items["380"]["ID"] = random_text(8, rng)
    if "245" in items:
        items["245"] = (0, 0, random_text(8, rng))
    return edition.cv_record.create(items)


def reports_of(edition, block):
    (raw,) = base.RawDatablock.parse(base.Bits.from_bytes(block))
    return [report_of(record) for record in edition.cv_uap.parse(raw.get_raw_records())]


def report_of(record):
    def field(item, *names):
        found = record.get_item(item)
        for name in names:
            found = None if found is None else found.variation.get_item(name)
        return found

    def number(*path):
        found = field(*path)
        return None if found is None else found.variation.content.as_quantity()

    def bits(*path):
        has = len(path) < 2 or path[1] in field_names(path[0])
        found = field(*path) if has else None
        return None if found is None else found.as_uint()

    def field_names(item):
        return type(record).cv_items_dict[item].cv_rule.cv_variation.cv_items_dict

    def text(*path):
        found = field(*path)
        value = "" if found is None else found.variation.content.as_string()
        return re.sub("[^A-Z0-9]", "", value) or None

    levels = [number("136"), number("135", "CTB")]
    altitudes = [level * 100 for level in levels if level is not None]
    if bits("080", "SRC") in (1, 2, 3, 7):
        altitudes.append(number("130"))
    runway = re.match(rb"\d\d[LCR]?", (bits("390", "RDS") or 0).to_bytes(3))
    east, north = number("185", "VX"), number("185", "VY")
    return {
        "time_of_day": number("070"),
        "latitude": number("105", "LAT"),
        "longitude": number("105", "LON"),
        "altitude": altitudes[0] if altitudes else None,
        "groundspeed": None if east is None else math.hypot(east, north) * 3600 / 1852,
        "track": math.degrees(math.atan2(east, north)) % 360 if east or north else None,
        "vertical_rate": number("220"),
        "icao24": f"{bits('380', 'ADR'):06x}" if bits("380", "ADR") else None,
        "callsign": text("390", "CS") or text("380", "ID") or text("245", "CHR"),
        "track_number": bits("040"),
        "typecode": text("390", "TAC"),
        "origin": text("390", "DEP"),
        "destination": text("390", "DST"),
        "wake": text("390", "WTC"),
        "filed_runway": runway and runway[0].decode(),
        "sid": text("390", "STD"),
        "star": text("390", "STA"),
        "tracker": (bits("010") or 0) << 8 | (bits("015") or 0),
        "track_begin": bool(bits("080", "TSB")),
        "track_end": bool(bits("080", "TSE")),
        "coasted": bool(bits("080", "CST") or bits("080", "FPLT")),
        "simulated": bool(bits("080", "SIM")),
        **(
            {
                "onground": [None, False, True][
                    (bits("080", "SFC") or 0) + (bits("080", "SFC") is not None)
                ]
            }
            if "SFC" in field_names("080")
            else {}
        ),
    }
