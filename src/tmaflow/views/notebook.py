"""A study, a flow or a flight in a notebook, drawn by the report's own scripts."""

from html import escape

from tmaflow.analysis import Analysis
from tmaflow.views.figures import map_figures, one_flight
from tmaflow.views.headlines import cautions, headline
from tmaflow.views.page import render
from tmaflow.views.tables import HANDFUL

_HEIGHTS_PX = {"study": 860, "flow": 1080, "flight": 700}


def map_html(study: Analysis, flow: str | None = None, flight_id: str | None = None) -> str:
    """Return a frame that shows a study's map, and shuts the page's scripts in.

    Args:
        study: What `mine` found.
        flow: Show this flow or family, with its profiles, in place of the whole study.
        flight_id: Show this flight against its flow, in place of the whole study.
    """
    kind = "flight" if flight_id else "flow" if flow else "study"
    data = one_flight(study, flight_id) if flight_id else map_figures(study)
    if flow:
        choices = data["flows"] + data["families"]
        data["opening"] = next(each["key"] for each in choices if each["name"] == flow)
    texts = {"headline": headline(study), "cautions": cautions(study), "handful": HANDFUL}
    page = render("report", "notebook", kind=kind, summary=study.summary, data=data, **texts)
    return (
        f'<iframe sandbox="allow-scripts" title="Map of a {kind}" srcdoc="{escape(page)}" '
        f'style="width:100%;height:{_HEIGHTS_PX[kind]}px;border:0"></iframe>'
    )
