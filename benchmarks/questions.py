"""What is asked of a study once it is mined, as a command and in Python, small and large."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from inputs import simulated
from measuring import TMAFLOW, Figure, call, command

import tmaflow
from tmaflow.simulation import AIRPORT
from tmaflow.views import report_page

_PLACES = 2000  # the most that are taken


def questions(scratch: Path) -> Iterator[Figure]:
    """`report`, `backbones`, `passes` and `evaluate`, on a day and on a hub's month."""
    places = scratch / "places.geojson"
    middle = AIRPORT.longitude, AIRPORT.latitude
    points = middle + np.random.default_rng(9109).uniform(-0.3, 0.3, (_PLACES, 2))
    places.write_text(json.dumps({"type": "MultiPoint", "coordinates": points.tolist()}))
    for name in "1000.pcap", "hub_month.parquet":
        yield from _asked(simulated(name), places, scratch / name)


def _asked(source: Path, places: Path, scratch: Path) -> Iterator[Figure]:
    folder, near = scratch / "study", f"{AIRPORT.latitude + 0.05},{AIRPORT.longitude}"
    command(TMAFLOW, "mine", source, "--airport", AIRPORT.code, "-o", folder)
    study, passes = tmaflow.Study.load(folder), ("passes", folder, "-o", scratch / "p.parquet")
    jobs = {
        "report": (
            ("report", folder, "-o", scratch / "report.html"),
            lambda: report_page(tmaflow.Study.load(folder)),
        ),
        "backbones": (("backbones", folder, "-o", scratch / "noise"), study.backbones),
        "passes, one point": ((*passes, "--near", near), lambda: study.passes(near)),
        f"passes, {_PLACES:,} points": (
            (*passes, "--places", places),
            lambda: study.passes(places=places),
        ),
        "evaluate": (("evaluate", source, "--airport", AIRPORT.code, "-o", scratch / "e"), None),
    }
    for job, (words, work) in jobs.items():
        inside = f"; in Python {call(work, runs=1)}" if work else ""
        cost = command(TMAFLOW, *words)
        yield Figure(f"{source.name}: {job}", cost.wall_s, "s", f"{cost.peak_gb:.2f} GB{inside}")
