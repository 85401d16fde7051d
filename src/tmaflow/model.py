"""What `mine` saves, and what `predict` and `watch` load."""

from __future__ import annotations

import warnings
from dataclasses import replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from tmaflow.airport import Airport
from tmaflow.airport.runways import Runway
from tmaflow.errors import InputError
from tmaflow.flights.finalise import Flights
from tmaflow.flights.movements import Movements
from tmaflow.flows.baseline import KnownFlows
from tmaflow.intent import storage
from tmaflow.intent.facts import Facts
from tmaflow.intent.neighbours import OtherTraffic
from tmaflow.intent.past import PastFlights
from tmaflow.measures.asma import FILE_NAME as REFERENCE_FILE
from tmaflow.measures.asma import Reference
from tmaflow.reports import ARRIVAL, in_order
from tmaflow.routes.tree import RouteTree
from tmaflow.runways.airfields import runways_of
from tmaflow.sources.attributes import read_attributes
from tmaflow.sources.inputs import read
from tmaflow.support.archive import locate
from tmaflow.units import NM

if TYPE_CHECKING:  # most studies are never asked for a forecast, and need not load its code
    from tmaflow.intent.explain import WaysOn
    from tmaflow.intent.forks import Weights
    from tmaflow.intent.predictor import Predictor
    from tmaflow.intent.training import FittedModel


def describe(folder: str | PathLike[str]) -> storage.About:
    """Return what the model in `folder` is of, and what it has learned, without loading it.

    Raises:
        InputError: If there is no model, or it is damaged.
    """
    return storage.describe(locate(Path(folder), storage.FILE_NAME))


class Model:
    """The routes and flows of one airport, and its past flights, from which to predict others.

    Make one with `load`, `fit` or `empty`, or take a study's `model`.

    Args:
        facts: What it has observed.
        reference: The unimpeded times of its study, which `mine --model` measures against.
    """

    def __init__(self, facts: Facts, reference: Reference | None = None) -> None:
        self.facts, self.reference = facts, reference
        self._fitted: FittedModel | None = None

    @property
    def fitted(self) -> FittedModel:
        """All that forecasts need. It is derived from the facts when first asked for."""
        from tmaflow.intent.cache import fitted_model

        if self._fitted is None or self._fitted.library.past is not self.facts.past:
            self._fitted = fitted_model(self.facts)
        return self._fitted

    @classmethod
    def fit(
        cls,
        movements: Movements,
        flows: KnownFlows | None = None,
        reference: Reference | None = None,
        recorded: Flights | None = None,
    ) -> Self:
        """Learn from a study's flights.

        Args:
            movements: With each one's `flow` in their table.
            flows: Those flows as the study found them. If left out, they are made from the column.
            reference: The study's unimpeded times, to be saved with the model.
            recorded: All the flights of the same time, which show the neighbours' traffic.
        """
        if flows is None:
            from tmaflow.flows.mining import flows_as_labelled

            flows = flows_as_labelled(movements)
        return cls(Facts.of(movements, flows, recorded=recorded), reference)

    def add(
        self,
        movements: Movements,
        flows: KnownFlows,
        labels: pl.DataFrame | None = None,
        recorded: Flights | None = None,
    ) -> None:
        """Learn what has been added to the model's study. `learned_since_mine` does not count it.

        Args:
            movements: With each one's `flow` in their table. None is learned twice.
            flows: The study's flows as they are now.
            labels: The `flight_id` and new `flow` of earlier flights, remembered or not.
            recorded: As for `fit`.
        """
        facts, self._fitted = self.facts, None
        if len(new := facts.unknown(movements)):
            facts.remember(new)
            facts.recount()
        if labels is not None:
            facts.relabel(labels)
        facts.relabel(movements.table)  # `--learn` may have met them first
        facts.flows, facts.runways = flows, movements.runways
        facts.others += OtherTraffic.of(recorded)

    @classmethod
    def empty(cls, airport: Airport, radius_m: float) -> Self:
        """Return a model that knows only an `airport` and its `radius_m`, to learn as it runs."""
        if not np.isfinite(airport.elevation_m):
            airport = replace(airport, elevation_m=0.0)
        radius_m = float(radius_m)
        flows = KnownFlows.empty(airport, radius_m)
        return cls(Facts(airport, radius_m, flows, runways_of(airport)))

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Read a saved model, of any format so far.

        Args:
            folder: The model's folder, its file, or the output folder of `mine`.

        Raises:
            InputError: If it is damaged, or of a later format.
        """
        path = locate(Path(folder), storage.FILE_NAME)
        return cls(storage.load(path), Reference.load(path))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the whole model where `load`, given the same `folder`, will find it."""
        path = Path(folder)
        if path.is_file() and path.suffix != ".npz":
            raise InputError(f"{path} is a file. Give a folder for the model.")
        try:
            path = locate(path, storage.FILE_NAME)
        except InputError:
            path /= storage.FILE_NAME
        storage.save(self.facts, path)
        if self.reference is None:
            path.with_name(REFERENCE_FILE).unlink(missing_ok=True)  # it would be another model's
        else:
            self.reference.save(path.parent)

    def __repr__(self) -> str:
        facts, airport = self.facts, self.airport
        arrivals = int((facts.past.movement == ARRIVAL).sum())
        flows = {*facts.flows.names, *facts.past.flights["flow"].drop_nulls()}
        return (
            f"Model of {airport.code} ({airport.name}) within {self.radius_m / NM:.3g} NM\n"
            f"  {arrivals:,} arrivals and {len(facts.past) - arrivals:,} departures, "
            f"{self.learned_since_mine:,} learned since it was mined\n"
            f"  {len(flows)} flows, {len(self.tree.routes)} routes, "
            f"runways {' '.join(runway.name for runway in self.runways) or 'unknown'}"
        )

    @property
    def airport(self) -> Airport:
        """The airport, which is the origin of the model's plane."""
        return self.facts.airport

    @property
    def radius_m(self) -> float:
        """The radius of its area."""
        return self.facts.radius_m

    @property
    def runways(self) -> tuple[Runway, ...]:
        """The airport's runways."""
        return self.facts.runways

    @property
    def flows(self) -> KnownFlows:
        """Its flows, with their names and examples."""
        return self.facts.flows

    @property
    def tree(self) -> RouteTree:
        """Its routes."""
        return self.facts.tree

    @property
    def past(self) -> PastFlights:
        """The flights that it remembers: their table `flights`, and their `tracks`."""
        return self.facts.past

    @property
    def learned_since_mine(self) -> int:
        """How many flights `predict` and `watch` have added."""
        return self.facts.learned_since_mine

    def predictor(
        self, learn: bool = False, attributes: Any = None, method: str | Weights = "auto"
    ) -> Predictor:
        """Return a predictor for a stream of reports.

        `learn`, `attributes` and `method` are as for `predict`.
        """
        from tmaflow.intent.predictor import Predictor

        table = None if attributes is None else read_attributes(attributes)
        return Predictor(self.fitted, learn, table, method)

    def predict(
        self,
        reports: Any,
        learn: bool = False,
        attributes: Any = None,
        method: str | Weights = "auto",
    ) -> pl.DataFrame:
        """Answer each report inside the radius, in time order, from what was known at its time.

        It warns if the model has learned some of these very flights.

        Args:
            reports: Anything that `tmaflow.read` takes.
            learn: Whether this model learns each flight after it has ended. `save` keeps that.
            attributes: A file or table of call signs, types and destinations.
            method: How to infer the next route: `auto`, `dynamic`, `static`, `both` or `Weights`.
        """
        predictor = self.predictor(learn, attributes, method)
        answers = predictor.answer(in_order(read(reports)))
        predictor.finish()
        if predictor.known_flights_note:
            warnings.warn(predictor.known_flights_note, stacklevel=2)
        return answers

    def explain(
        self, reports: Any, flight_id: str, at: datetime | None = None, attributes: Any = None
    ) -> WaysOn:
        """Return a flight's likely ways on and why.

        Args:
            reports: Anything that `tmaflow.read` takes.
            flight_id: As `predict` names the flight.
            at: Its last report in flight up to this time is explained. UTC if it has no zone.
            attributes: As for `predict`.
        """
        reports = in_order(read(reports))
        if at is not None:
            moment = pl.lit(at) if at.tzinfo else pl.lit(at).dt.replace_time_zone("UTC")
            reports = reports.filter(pl.col("timestamp") <= moment.dt.convert_time_zone("UTC"))
        answers = self.predictor(attributes=attributes).answer(reports)
        answers = answers.filter(pl.col("flight_id") == flight_id, pl.col("movement").is_not_null())
        predictor = self.predictor(attributes=attributes)
        if len(answers):
            predictor.answer(reports.filter(pl.col("timestamp") <= answers["timestamp"][-1]))
        if (ways := predictor.ways_on(flight_id)) is None:
            raise InputError(
                f"No flight {flight_id!r} flies in the terminal area in these reports. "
                "Give a `flight_id` that `predict` answers for."
            )
        return ways
