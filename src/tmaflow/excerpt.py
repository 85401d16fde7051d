"""One flow or one flight of a study, to look at in a notebook."""

from dataclasses import dataclass

import polars as pl

from tmaflow.analysis import Analysis
from tmaflow.export.tracks import as_reports


@dataclass(frozen=True, repr=False, eq=False)
class Excerpt:
    """What `Study.flow` and `Study.flight` return. A notebook shows it as a map.

    Attributes:
        flights: Its rows of `study.flights`.
    """

    study: Analysis
    flights: pl.DataFrame
    flow: str | None = None

    @property
    def tracks(self) -> pl.DataFrame:
        """The repaired tracks of its flights, as reports."""
        found = self.study.tracks_of(self.flights["flight_id"])
        return pl.concat(as_reports(self.study, *part) for part in found).collect()

    def __repr__(self) -> str:
        if self.flow is not None:
            return f"<{self.flow} at {self.study.airport.code}: {len(self.flights):,} flights>"
        facts = self.flights.select("callsign", "movement", "runway", "flow", "reason").row(0)
        return f"<Flight {self.flights['flight_id'][0]}: {', '.join(filter(None, facts))}>"

    def _repr_html_(self) -> str:
        from tmaflow.views.notebook import map_html

        flight_id = None if self.flow else self.flights["flight_id"][0]
        return map_html(self.study, self.flow, flight_id)
