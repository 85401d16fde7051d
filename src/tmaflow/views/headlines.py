"""The few sentences with which a report opens."""

from typing import TYPE_CHECKING

import polars as pl

from tmaflow.units import NM
from tmaflow.views.words import counted, duration, listed, percent

if TYPE_CHECKING:
    from tmaflow.analysis import Analysis

_NAMED = 3  # runways or new flows in one sentence
_ENOUGH_FOR_A_MEDIAN = 10
_NOTABLE_S = 30


def headline(study: "Analysis") -> str:
    """Say how much traffic there is, and how many flows it makes."""
    if study.verdict:
        return study.verdict
    counts = study.summary["flights"]
    usable = counts["in_flow"] + counts["outlier"]
    kinds = study.movements.table["movement"].unique().sort()
    return (
        f"{counts['in_flow']:,} of {usable:,} {listed([f'{kind}s' for kind in kinds])} within "
        f"{study.settings.radius_m / NM:.3g} NM follow {counted(len(study.flows.names), 'flow')}."
    )


def findings(study: "Analysis") -> dict[str, str]:
    """Return a sentence or two under each heading that has something to say."""
    found = {
        "Then and now": _changes(study.comparison),
        "Busiest": _busiest(study.measures.flows),
        "Runways": _runways(study.summary["runways"]),
        "Time lost": _time_lost(study),
        "Outliers": "" if study.verdict else _outliers(study),
    }
    return {heading: text for heading, text in found.items() if text}


def _busiest(flows: pl.DataFrame) -> str:
    tops = flows.unique("movement", keep="first", maintain_order=True).iter_rows(named=True)
    parts = [f"{top['flow']} carries {percent(top['share'])} of {top['movement']}s" for top in tops]
    return ", and ".join(parts) + "." if parts else ""


def _runways(runways: dict[str, dict[str, int]]) -> str:
    sentences = []
    for movement, counts in runways.items():
        used = sorted((name for name in counts if name != "unknown"), key=lambda n: -counts[n])
        total = sum(counts.values())
        parts = [f"{name} ({percent(counts[name] / total)})" for name in used[:_NAMED]]
        mostly = "mostly " * (len(used) > _NAMED)
        if parts:
            sentences.append(f"{movement.capitalize()}s {mostly}used runway {listed(parts)}.")
    return " ".join(sentences)


def _time_lost(study: "Analysis") -> str:
    sentences = []
    slow = study.measures.flows.filter(
        pl.col("flights") >= _ENOUGH_FOR_A_MEDIAN, pl.col("additional_s_median") >= _NOTABLE_S
    )
    for worst in slow.top_k(1, by="additional_s_median").iter_rows(named=True):
        sentences.append(
            f"A typical flight on {worst['flow']} takes {duration(worst['additional_s_median'])} "
            "longer than an unimpeded one."
        )
    events = study.summary["events"]
    held, around = events["held_flights"], events["go_arounds"]
    if held or around:
        holding = counted(held, "flight") if held else "No flight"
        were = "was" if around == 1 else "were"
        going = counted(around, "go-around") if around else "no go-arounds"
        sentences.append(f"{holding} held, and there {were} {going}.")
    return " ".join(sentences)


def _outliers(study: "Analysis") -> str:
    outliers = study.measures.outliers
    if outliers.is_empty():
        return "Every usable flight fits a flow."
    worst, share = outliers.row(0, named=True), study.summary["quality"]["outlier_share"]
    return (
        f"{counted(len(outliers), 'flight')} ({percent(share)}) "
        f"fit{'s' * (len(outliers) == 1)} no flow. The most unusual is "
        f"{worst['callsign'] or worst['flight_id']}: {worst['explanation'].split(';')[0]}."
    )


def _changes(comparison: pl.DataFrame | None) -> str:
    if comparison is None or comparison.is_empty():
        return ""
    moved, new = comparison.row(0, named=True), comparison.filter("new")["flow"].to_list()
    shares = "No flow's share has moved."
    if moved["share_change"]:
        shares = (
            f"{moved['flow']} moved most, from {percent(moved['share_then'], 1)} to "
            f"{percent(moved['share_now'], 1)} of {moved['movement']}s in flows."
        )
    if len(new) > _NAMED:
        return f"{shares} {len(new)} flows are new."
    return f"{shares} {listed(new) or 'No flow'} {'are' if len(new) > 1 else 'is'} new."
