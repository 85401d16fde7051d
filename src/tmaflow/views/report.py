"""A study as one page. Text and tables are written here; the page's scripts draw the figures."""

from typing import TYPE_CHECKING

import polars as pl

from tmaflow.units import NM
from tmaflow.views.colours import looks
from tmaflow.views.figures import MOST_SEARCHED, figures
from tmaflow.views.headlines import findings, headline
from tmaflow.views.page import render

if TYPE_CHECKING:
    from tmaflow.analysis import Analysis

_REJECTED_LISTED = 100


def report_page(study: "Analysis") -> str:
    """Return report.html."""
    look, flights = looks(study.flows.known), study.flights
    usable = study.movements.table.group_by("movement").len().sort("movement")
    return render(
        "report",
        summary=study.summary,
        radius_nm=study.settings.radius_m / NM,
        headline=headline(study),
        findings=findings(study),
        usable=dict(usable.iter_rows()),
        looks=look,
        flows=study.measures.flows.to_dicts(),
        comparison=None if study.comparison is None else study.comparison.to_dicts(),
        routes=study.model.tree.routes.table().to_dicts(),
        rejected=flights.filter(pl.col("status") == "rejected").head(_REJECTED_LISTED).to_dicts(),
        unusual={
            "outliers": 0 if study.verdict else len(study.measures.outliers),
            "holds": study.summary["events"]["held_flights"],
            "go_arounds": int((flights["go_arounds"] > 0).sum()),
        },
        has_holes=study.measures.configurations["start"].diff().drop_nulls().n_unique() > 1,
        charted_runways=study.chart.runways is not None,
        most_searched=MOST_SEARCHED,
        data=figures(study, look),
    )
