"""A study as one page. Text and tables are written here; the page's scripts draw the figures."""

import polars as pl

from tmaflow.analysis import Analysis
from tmaflow.views.circuits import circuit_counts
from tmaflow.views.colours import looks
from tmaflow.views.figures import MOST_SEARCHED, figures
from tmaflow.views.headlines import cautions, findings, headline
from tmaflow.views.page import render
from tmaflow.views.procedures import procedure_rows
from tmaflow.views.tables import HANDFUL, indicator_table

_LISTED = 100  # rejected flights, and periods of a configuration
_CHANGES_LISTED = 10
_AIRLINES_LISTED = 10  # for arrivals, and for departures


def report_page(study: Analysis) -> str:
    """Return the report.html of a `study`."""
    measures = study.measures
    rank = pl.col("flights").rank("ordinal", descending=True).over("by", "movement")
    indicators = indicator_table(study).filter(
        (pl.col("by") != "airline") | (rank <= _AIRLINES_LISTED)
    )
    return render(
        "report",
        summary=study.summary,
        headline=headline(study),
        findings=findings(study),
        cautions=cautions(study),
        changes=[]
        if study.changes is None
        else study.changes["text"].head(_CHANGES_LISTED).to_list(),
        charted=procedure_rows(study),
        handful=HANDFUL,
        circuits=circuit_counts(study).to_dicts(),
        periods=study.modes.periods.tail(_LISTED).to_dicts(),
        looks=looks(study.flows.known),
        comparison=None if study.comparison is None else study.comparison.to_dicts(),
        indicators=indicators.to_dicts(),
        asma=measures.asma.filter(pl.col("flights") >= HANDFUL).to_dicts(),
        spacing=measures.spacing.to_dicts(),
        throughput=measures.throughput.filter(
            pl.col("arrivals") + pl.col("departures") >= HANDFUL
        ).to_dicts(),
        loaded=study.movements.reported is None,
        rejected=study.flights.filter(status="rejected").head(_LISTED).to_dicts(),
        place_count=len(study.places),
        most_searched=MOST_SEARCHED,
        data=figures(study),
    )
