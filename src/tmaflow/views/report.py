"""A study as one page. Text and tables are written here; the page's scripts draw the figures."""

import polars as pl

from tmaflow.analysis import Analysis
from tmaflow.views.colours import looks
from tmaflow.views.figures import MOST_SEARCHED, figures
from tmaflow.views.headlines import changes, findings, headline
from tmaflow.views.page import render

_REJECTED_LISTED = 100
_AIRLINES_LISTED = 10  # for arrivals, and for departures


def report_page(study: Analysis) -> str:
    """Return the report.html of a `study`."""
    measures = study.measures
    rank = pl.col("flights").rank("ordinal", descending=True).over("by", "movement")
    indicators = measures.indicators.filter(
        (pl.col("by") != "airline") | (rank <= _AIRLINES_LISTED)
    )
    return render(
        "report",
        summary=study.summary,
        headline=headline(study),
        findings=findings(study),
        changes=changes(study.comparison),
        looks=looks(study.flows.known),
        comparison=None if study.comparison is None else study.comparison.to_dicts(),
        indicators=indicators.to_dicts(),
        asma=measures.asma.to_dicts(),
        spacing=measures.spacing.to_dicts(),
        throughput=measures.throughput.to_dicts(),
        routes=study.model.tree.routes.table(study.movements.runways).to_dicts(),
        loaded=study.movements.reported is None,
        rejected=study.flights.filter(status="rejected").head(_REJECTED_LISTED).to_dicts(),
        place_count=len(study.places),
        most_searched=MOST_SEARCHED,
        data=figures(study),
    )
