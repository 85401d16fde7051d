"""Every local time comes from one database."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest

import tmaflow
from tmaflow.airport.local_time import local_text, offset_changes, zone_named
from tmaflow.window import Window


@pytest.mark.parametrize("zone", ["America/Vancouver", "Australia/Lord_Howe", "America/St_Johns"])
def test_writing_reading_windows_and_pages_agree_with_the_database(zone):
    """Vancouver's rules changed in 2026, which older databases do not know."""
    times = [datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=1007 * n) for n in range(1500)]
    local = [time.astimezone(zone_named(zone)) for time in times]
    texts = pl.select(local_text(pl.lit(pl.Series(times)), zone)).to_series()
    assert texts.to_list() == [time.isoformat() for time in local]

    once = [t for t in local if t.replace(fold=1).utcoffset() == t.replace(fold=0).utcoffset()]
    table = pl.DataFrame(
        {"time": [f"{t:%F %T}" for t in once], "lat": 49, "lon": -123, "hex": "a1"}
    )
    assert tmaflow.read(table, time_zone=zone)["timestamp"].to_list() == once
    assert Window.of(table["time"][-1], None, zone).start == once[-1]
    for time in local[::10]:
        held = [ahead_s for from_s, ahead_s in offset_changes(zone) if from_s <= time.timestamp()]
        assert held[-1] == time.utcoffset().total_seconds()


def test_no_other_database_is_asked():
    other = re.compile(r"""(?:convert|replace)_time_zone\((?!None|"UTC")|\bZoneInfo\(""")
    files = Path(tmaflow.__file__).parent.rglob("*.py")
    assert not [path.name for path in files if other.search(path.read_text(encoding="utf-8"))]
