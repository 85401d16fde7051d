"""What `mine` saves, and what `predict` and `watch` load."""

from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any, Self

import polars as pl

from tmaflow.airport import Airport
from tmaflow.errors import InputError
from tmaflow.flights.tracks import Movements
from tmaflow.intent import storage
from tmaflow.intent.belief import Knowledge
from tmaflow.intent.explain import WaysOn
from tmaflow.intent.forks import Weights
from tmaflow.intent.predictor import Predictor
from tmaflow.intent.roster import in_order
from tmaflow.intent.training import train, untrained
from tmaflow.routes.tree import RouteTree
from tmaflow.sources import read
from tmaflow.sources.attributes import read_attributes
from tmaflow.support.archive import locate


class Model:
    """The routes of one airport, and a memory of its flights from which to foretell others."""

    def __init__(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge

    @classmethod
    def fit(cls, movements: Movements) -> Self:
        """Learn from movements, whose table names each one's `flow`."""
        return cls(train(movements))

    @classmethod
    def empty(cls, airport: Airport, radius_m: float) -> Self:
        """Return a model that knows only where the airport is, to learn as it runs."""
        return cls(untrained(airport, radius_m))

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Read a saved model. A damaged one, or one of a later format, raises `InputError`."""
        return cls(storage.load(Path(folder)))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the model, in one step, where `load` given the same path will find it."""
        path = Path(folder)
        if path.is_file() and path.suffix != ".npz":
            raise InputError(f"{path} is a file. Give a folder for the model.")
        try:
            path = locate(path, storage.FILE_NAME)
        except InputError:
            path /= storage.FILE_NAME
        storage.save(self.knowledge, path)

    @property
    def airport(self) -> Airport:
        return self.knowledge.airport

    @property
    def radius_m(self) -> float:
        return self.knowledge.radius_m

    @property
    def tree(self) -> RouteTree:
        return self.knowledge.tree

    def predictor(
        self, learn: bool = False, attributes: Any = None, method: str | Weights = "auto"
    ) -> Predictor:
        """Return a predictor for a stream of reports. `attributes` is a file or a table."""
        table = None if attributes is None else read_attributes(attributes)
        return Predictor(self.knowledge, learn, table, method)

    def predict(
        self,
        reports: Any,
        learn: bool = False,
        attributes: Any = None,
        method: str | Weights = "auto",
    ) -> pl.DataFrame:
        """Answer each report inside the radius, in time order, from what was known at its time.

        `reports` is anything that `tmaflow.read` takes. With `learn`, this model learns each flight
        after it has ended; `save` keeps what was learned.
        """
        predictor = self.predictor(learn, attributes, method)
        answers = predictor.answer(in_order(read(reports)))
        predictor.finish()
        return answers

    def explain(
        self, reports: Any, flight_id: str, at: datetime | None = None, attributes: Any = None
    ) -> WaysOn:
        """Return a flight's likely ways on and why, at its last report in flight up to `at`."""
        reports = in_order(read(reports))
        if at is not None:
            moment = pl.lit(at) if at.tzinfo else pl.lit(at).dt.replace_time_zone("UTC")
            reports = reports.filter(pl.col("timestamp") <= moment.dt.convert_time_zone("UTC"))
        own = self.predictor(attributes=attributes).answer(reports)
        own = own.filter(pl.col("flight_id") == flight_id, pl.col("movement").is_not_null())
        predictor = self.predictor(attributes=attributes)
        if len(own):
            predictor.answer(reports.filter(pl.col("timestamp") <= own["timestamp"][-1]))
        if (ways := predictor.ways_on(flight_id)) is None:
            raise InputError(
                f"No flight {flight_id!r} flies in the terminal area in these reports. "
                "Give a `flight_id` that `predict` answers for."
            )
        return ways
