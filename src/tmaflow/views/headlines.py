"""The few sentences with which a report opens."""

import polars as pl

from tmaflow.airport.geojson import Json
from tmaflow.analysis import Analysis
from tmaflow.units import NM
from tmaflow.views.words import counted, duration, listed, percent

_NAMED = 3  # flows in one sentence
_CONTINUOUS = {"arrival": "descents below FL075", "departure": "climbs below FL105"}


def headline(study: Analysis) -> str:
    """Say how much traffic a `study` has, and how many flows it makes."""
    if study.verdict:
        return study.verdict
    counts, flows = study.summary["flights"], study.flows
    usable = counts["in_flow"] + counts["outlier"]
    kinds = study.movements.table["movement"].unique().sort()
    families = counted(len(flows.families.names), "family", "families")
    return (
        f"{counts['in_flow']:,} of {usable:,} {listed([f'{kind}s' for kind in kinds])} within "
        f"{_radius(study)} follow {counted(len(flows.names), 'flow')}"
        + (f", in {families}." if len(flows.families.names) < len(flows.names) else ".")
    )


def findings(study: Analysis) -> dict[str, str]:
    """Return a sentence or two on a `study` under each heading that has something to say."""
    airport = study.measures.indicators.filter(by="airport").to_dicts()
    found = {
        "Time lost": f"{_additional_time(study)} {_events(study)}".strip(),
        "Level flight": _continuous(airport),
        "At night": _night(airport),
        "Outliers": "" if study.verdict else _outliers(study),
    }
    return {heading: text for heading, text in found.items() if text}


def changes(comparison: pl.DataFrame | None) -> str:
    """Say what has changed since an earlier study, by the `comparison` with it."""
    if comparison is None or comparison.is_empty():
        return ""
    old = comparison.filter(~pl.col("new"))
    changed = old.drop_nulls("changed").sort("flights_now", descending=True, maintain_order=True)
    new = comparison.filter("new")["flow"].to_list()
    moved = "No flow has changed by more than chance."
    for busiest in changed.head(1).iter_rows(named=True):
        moved = (
            f"{len(changed)} of {counted(len(old), 'flow')} changed by more than chance. "
            f"The busiest of them is {busiest['flow']}: {busiest['changed']}."
        )
    if len(new) > _NAMED:
        return f"{moved} {len(new)} flows are new."
    return f"{moved} {listed(new) or 'No flow'} {'are' if len(new) > 1 else 'is'} new."


def _radius(study: Analysis) -> str:
    return f"{study.settings.radius_m / NM:.3g}\N{NO-BREAK SPACE}NM"


def _additional_time(study: Analysis) -> str:
    asma = study.summary["asma"]
    if asma["additional_s_mean"] is None:
        return ""
    return (
        f"Additional ASMA time is {duration(asma['additional_s_mean'])} an arrival "
        f"({'provisional, ' * asma['provisional']}{counted(asma['flights'], 'flight')})."
    )


def _events(study: Analysis) -> str:
    events = study.summary["events"]
    held, around = events["held_flights"], events["go_arounds"]
    if not study.summary["movements"]["arrival"]:
        return ""
    holds = (
        f"{counted(held, 'flight') if held else 'No flight'} held once within {_radius(study)}; "
        "holds before that are not counted."
    )
    if around is None:
        return f"{holds} Without altitudes, go-arounds cannot be told."
    return (
        f"{holds} There {'was' if around == 1 else 'were'} "
        f"{counted(around, 'go-around') if around else 'no go-arounds'}."
    )


def _continuous(airport: list[Json]) -> str:
    parts = [
        f"{percent(row['continuous_low_share'])} of {_CONTINUOUS[row['movement']]}"
        for row in airport
        if row["continuous_low_share"] is not None
    ]
    return f"{listed(parts)} have no level stretch." if parts else ""


def _night(airport: list[Json]) -> str:
    parts = [counted(row["night_flights"], row["movement"]) for row in airport]
    return f"{listed(parts)} from 22:00 to 07:00, local time." if parts else ""


def _outliers(study: Analysis) -> str:
    outliers, unplaced = study.measures.outliers, study.summary["flights"]["outlier"]
    sentences = []
    for worst in outliers.head(1).iter_rows(named=True):
        sentences.append(
            f"{counted(len(outliers), 'flight')} ({percent(len(outliers) / len(study.movements))}) "
            f"fit{'s' * (len(outliers) == 1)} no flow. The most unusual is "
            f"{worst['callsign'] or worst['flight_id']}: {worst['explanation'].split(';')[0]}."
        )
    if unjudged := unplaced - len(outliers):
        few = counted(unjudged, "flight")
        sentences.append(f"For {few} in no flow, the traffic is too thin to say what is usual.")
    return " ".join(sentences) or "Every usable flight fits a flow."
