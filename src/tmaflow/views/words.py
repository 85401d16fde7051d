"""Numbers and times as a reader sees them."""

from datetime import datetime

from tmaflow.airport.local_time import zone_named

_MISSING = "–"


def number(value: float | None, digits: int = 0) -> str:
    """Return a `value` with so many decimal `digits`."""
    return _MISSING if value is None else f"{value:z,.{digits}f}".replace("-", "−")


def signed(value: float, digits: int = 0) -> str:
    """Return a change, `value`, with its sign and so many decimal `digits`."""
    return "+" * (round(value, digits) > 0) + number(value, digits)


def percent(share: float | None, digits: int = 0) -> str:
    """Return a `share` with so many decimal `digits`. Some is never none, and most never all."""
    if share is None:
        return _MISSING
    least = 10.0**-digits
    if 0 < 100 * share < least:
        return f"<{least:g}%"
    return f">{100 - least:g}%" if 0 < 100 - 100 * share < least else f"{share:.{digits}%}"


def minutes(seconds: float | None) -> str:
    """Return `seconds` as in 4:07."""
    if seconds is None:
        return _MISSING
    seconds = round(seconds)
    return f"{'−' * (seconds < 0)}{abs(seconds) // 60}:{abs(seconds) % 60:02}"


def duration(seconds: float) -> str:
    """Return `seconds` for a sentence, as in 4 min 7 s."""
    parts = zip(divmod(abs(round(seconds)), 60), ("min", "s"), strict=True)
    words = " ".join(f"{count}\N{NO-BREAK SPACE}{unit}" for count, unit in parts if count)
    return "−" * (round(seconds) < 0) + (words or "0\N{NO-BREAK SPACE}s")


def feet(height_ft: float) -> str:
    """Return `height_ft` for a sentence."""
    return f"{number(height_ft)}\N{NO-BREAK SPACE}ft"


def hours(seconds: float) -> str:
    """Return a sum of `seconds` for a sentence, as in 48 hours or 35 minutes."""
    whole = round(seconds / 60)
    return counted(round(whole / 60), "hour") if whole >= 5 * 60 else counted(whole, "minute")


def moment(time: datetime | None, zone: str) -> str:
    """Return a `time` as the clocks of a time `zone` show it."""
    if time is None:
        return _MISSING
    local = time.astimezone(zone_named(zone))
    return f"{local.day} {local:%b %Y %H:%M}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a `count` with its `noun`, or its `plural` where that is not made with an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(parts: list[str], last: str = "and") -> str:
    """Join `parts` with commas, and with a word before the `last`."""
    return f" {last} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


FILTERS = {say.__name__: say for say in (number, signed, percent, minutes, moment, counted)}
