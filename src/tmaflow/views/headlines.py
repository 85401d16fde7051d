"""The sentences with which a report opens and a command ends."""

from typing import NamedTuple

import polars as pl

from tmaflow.analysis import Analysis
from tmaflow.flights.coverage import coverage_warnings
from tmaflow.units import NM
from tmaflow.views.circuits import circuit_counts
from tmaflow.views.procedures import adherence
from tmaflow.views.tables import HANDFUL, indicator_table, usable
from tmaflow.views.words import counted, duration, feet, hours, listed, percent

_LEADING = 5  # findings; the others wait in their sections
_NAMED = 3  # things in one sentence
_TELLING = 0.1  # of the traffic: what concerns less does not open a report
_NIGHT_ROUTE = 0.5  # the share of its flights at night is so much above its runway's
_CONTINUOUS = {"arrival": "descents below FL075", "departure": "climbs below FL105"}


class Finding(NamedTuple):
    """A few sentences, the `section` of the report that bears them out, and if it `leads`."""

    heading: str
    section: str
    text: str
    leads: bool = False


def account(study: Analysis) -> str:
    """Say what became of a `study`'s flights."""
    counts = study.summary["flights"]
    return (
        f"Flights: {counts['total']:,} (in a flow {counts['in_flow']:,}, outliers "
        f"{counts['outlier']:,}, rejected {counts['rejected']:,}, other {counts['other']:,})."
    )


def cautions(study: Analysis) -> list[str]:
    """Say what the recording does not show. A reader needs that before any finding."""
    short = study.summary["coverage_note"]
    return coverage_warnings(study.recorded.table) + [short] * bool(short)


def headline(study: Analysis) -> str:
    """Say how much traffic a `study` has, and how many flows it makes."""
    if study.verdict:
        return study.verdict
    flights, flows, families = usable(study), study.measures.flows, study.measures.families
    kinds = listed([f"{kind}s" for kind in flights["movement"].unique().sort()])
    grouped = f", in {counted(len(families), 'family', 'families')}" * (len(families) < len(flows))
    return (
        f"{flights['flow'].count():,} of {len(flights):,} {kinds} within {_radius(study)} "
        f"follow {counted(len(flows), 'flow')}{grouped}."
    )


def configurations(study: Analysis) -> str:
    """Name a `study`'s commonest runway configurations."""
    first = study.modes.configurations["configuration", "time_share"].head(_NAMED)
    shares = "; ".join(f"{name} {percent(share)}" for name, share in first.rows())
    return f"Runways, by share of the time: {shares}." if shares else ""


def findings(study: Analysis) -> list[Finding]:
    """Return what there is to say of a `study`, with what matters most at its airport first."""
    circuits = circuit_counts(study)
    unusual = "outliers" if len(study.measures.outliers) else "flows"
    found = [
        Finding("Then and now", "changes", _changes(study)),
        Finding("Overhead", "places", _overhead(study)),
        Finding("Held level", "level", _held_level(study)),
        Finding("Time lost", "indicators", _sentences(_additional_time(study), _events(study))),
        Finding("Procedures", "procedures", adherence(study)),
        Finding("At night", "time", _night(study)),
        Finding("Continuous flight", "indicators", _continuous(study)),
        Finding("Outliers", unusual, _outliers(study)),
    ]
    uses = circuits.drop("runway").sum_horizontal().sum()
    place = 1 if uses >= max(HANDFUL, _TELLING * len(usable(study))) else len(found)
    section = "circuits" if uses >= HANDFUL else "indicators"
    found.insert(place, Finding("Circuits", section, _circuits(circuits)))
    stated = [each for each in found if each.text]
    return [each._replace(leads=place < _LEADING) for place, each in enumerate(stated)]


def _changes(study: Analysis) -> str:
    """Say the largest change of each sort: one turn of the wind makes many of the same."""
    if study.changes is None:
        return ""
    largest = study.changes.unique("kind", keep="first", maintain_order=True).head(_NAMED)
    return " ".join(largest["text"]) or "No runway, configuration or flow changed beyond chance."


def _sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def _radius(study: Analysis) -> str:
    return f"{study.settings.radius_m / NM:.3g}\N{NO-BREAK SPACE}NM"


def _additional_time(study: Analysis) -> str:
    asma = study.summary["asma"]
    if asma["flights"] < HANDFUL:
        return ""
    text = (
        f"Additional time averages {duration(asma['additional_s_mean'])} over "
        f"{counted(asma['flights'], 'arrival')}"
    )
    if asma["official_s_mean"] is None:
        return f"{text}, on provisional references."
    if asma["official_flights"] == asma["flights"]:
        return f"{text}."
    return (
        f"{text}; the strict ASMA figure, for {asma['official_flights']:,} of them, is "
        f"{duration(asma['official_s_mean'])}."
    )


def _events(study: Analysis) -> str:
    """Holes, and tracks that end high, may hide more than are seen."""
    flights = usable(study)
    if "arrival" not in flights["movement"]:
        return ""
    held, around = ((flights[event] > 0).sum() for event in ("holds", "go_arounds"))
    holds = (
        f"The tracks show {counted(int(held), 'flight') if held else 'no flight'} holding "
        f"after entry at {_radius(study)}"
    )
    if not study.has_altitudes:
        return f"{holds}. Without altitudes, go-arounds cannot be told."
    return f"{holds}, and {f'{around:,}' if around else 'none'} going around."


def _overhead(study: Analysis) -> str:
    if study.place_summary is None:
        return ""
    place = max(study.place_summary.iter_rows(named=True), key=lambda place: place["passes"])
    text = f"{place['place']} has {place['passes_per_day']:,.1f} passes a day"
    if place["passes_per_night"] is not None:
        text += f", {place['passes_per_night']:,.1f} of them at night"
    if place["with_height"] >= HANDFUL:
        text += f", and half are at {feet(place['median_ft'])} or lower"
    return f"{text}."


def _held_level(study: Analysis) -> str:
    for place in study.measures.level_places.head(1).iter_rows(named=True):
        text = (
            f"{place['family']} flies level at {feet(place['altitude_ft'])}, "
            f"around {place['distance_nm']:.0f}\N{NO-BREAK SPACE}NM out, "
            f"for {hours(place['level_total_s'])}: "
            f"{percent(place['share'])} of all {place['movement']}s' level time."
        )
        if place["crosses"] is None:
            return text
        return (
            f"{text} There it passes {place['passes']} {place['crosses']}, "
            f"a median {feet(place['gap_ft_median'])} apart; that is no proof of cause."
        )
    return ""


def _circuits(by_runway: pl.DataFrame) -> str:
    total = by_runway.drop("runway").sum().row(0, named=True)
    nouns = {
        "touch_and_go": ("touch-and-go", "touch-and-goes"),
        "low_approach": ("low approach", "low approaches"),
    }
    made = [counted(total[kind], *noun) for kind, noun in nouns.items() if total[kind]]
    return _sentences(
        f"{counted(total['circuit'], 'flight')} stayed in the circuit." if total["circuit"] else "",
        f"Aircraft made {listed(made)} in all." if made else "",
    )


def _continuous(study: Analysis) -> str:
    airport = indicator_table(study).filter(by="airport").drop_nulls("continuous_low_share")
    parts = [
        f"{percent(row['continuous_low_share'])} of {row['low_flights']:,} "
        f"{_CONTINUOUS[row['movement']]}"
        for row in airport.iter_rows(named=True)
    ]
    return f"{listed(parts)} have no level stretch." if parts else ""


def _night(study: Analysis) -> str:
    """With no flight at night nothing is said, since the night may not have been recorded."""
    flights, night = usable(study), pl.col("night")
    counts = flights.filter(night)["movement"].value_counts().sort("movement")
    if counts.is_empty():
        return ""
    parts = [counted(count, movement) for movement, count in counts.rows()]
    text = f"{listed(parts)} flew from 22:00 to 07:00, local time."
    # Against its runway's share, or a wind that turned for one night would make a night route.
    excess = night - night.mean().over("movement", "direction")
    families = (
        flights.with_columns(excess=excess)
        .drop_nulls("family")
        .group_by("family")
        .agg(night.sum(), pl.len(), pl.col("excess").mean())
        .filter(night >= HANDFUL, pl.col("excess") >= _NIGHT_ROUTE)
        .sort("night", "family", descending=[True, False])
    )
    for name, nightly, count, _ in families.head(1).rows():
        share = percent(nightly / count)
        text += f" {name} is a night route: {share} of its {count:,} flights flew then."
    return text


def _outliers(study: Analysis) -> str:
    outliers, unplaced = study.measures.outliers, study.summary["flights"]["outlier"]
    if study.verdict:
        return ""
    sentences = []
    for worst in outliers.head(1).iter_rows(named=True):
        sentences.append(
            f"{counted(len(outliers), 'flight')} ({percent(len(outliers) / len(usable(study)))}) "
            f"fit{'s' * (len(outliers) == 1)} no flow. The most unusual is "
            f"{worst['callsign'] or worst['flight_id']}: {worst['explanation'].split(';')[0]}."
        )
    if unjudged := unplaced - len(outliers):
        few = counted(unjudged, "flight")
        sentences.append(f"For {few} in no flow, the traffic is too thin to say what is usual.")
    return " ".join(sentences) or "Every usable flight fits a flow."
