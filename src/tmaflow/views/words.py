"""Numbers and times as a reader sees them."""

from datetime import datetime

_MISSING = "–"


def number(value: float | None, digits: int = 0) -> str:
    return _MISSING if value is None else f"{value:,.{digits}f}"


def percent(share: float, digits: int = 0) -> str:
    """Never round some to none, or most to all."""
    least = 10.0**-digits
    if 0 < 100 * share < least:
        return f"<{least:g}%"
    return f">{100 - least:g}%" if 0 < 100 - 100 * share < least else f"{share:.{digits}%}"


def minutes(seconds: int | None) -> str:
    """Return minutes and seconds, as in 4:07."""
    if seconds is None:
        return _MISSING
    return f"{'−' * (seconds < 0)}{abs(seconds) // 60}:{abs(seconds) % 60:02}"


def duration(seconds: int) -> str:
    """Return a time for a sentence, as in 4 min 7 s."""
    parts = zip(divmod(seconds, 60), ("min", "s"), strict=True)
    return " ".join(f"{count}\N{NO-BREAK SPACE}{unit}" for count, unit in parts if count)


def moment(time: datetime | None) -> str:
    return _MISSING if time is None else f"{time.day} {time:%b %Y %H:%M}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(parts: list[str]) -> str:
    """Join with commas and a last "and"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


FILTERS = {say.__name__: say for say in (number, percent, minutes, moment, counted)}
