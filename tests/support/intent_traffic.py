"""Simulated traffic, and a model of its first days, shared by the tests of intent."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from tmaflow import Model
from tmaflow.flights.loading import find_movements
from tmaflow.reports import in_order
from tmaflow.simulation import AIRPORT, simulate

RADIUS_M = 60_000.0


@cache
def simulation():
    return simulate(flights=800, days=4, seed=3, overflight_share=0.08, interval_s=8.0)


def labelled_movements(reports):
    """Take the true labels as flows, so that these tests do not depend on the clustering."""
    movements = find_movements(reports, AIRPORT, RADIUS_M).movements
    flows = simulation().truth.select("flight_id", flow=pl.when(~pl.col("stray")).then("label"))
    table = movements.table.join(flows, "flight_id", "left", maintain_order="left")
    return replace(movements, table=table)


@cache
def split():
    """Return the movements of the first three quarters of the traffic, and the other reports."""
    reports = simulation().reports
    early = pl.col("timestamp").min().over("flight_id") < reports["timestamp"].quantile(0.75)
    return labelled_movements(reports.filter(early)), in_order(reports.filter(~early))


@cache
def model():
    """Shared: a test that learns must work on a copy."""
    return Model.fit(split()[0])


@cache
def answers():
    return model().predict(split()[1])


def without(original, **parts):
    """Return a model with these parts of its forecast in place of the fitted ones."""
    changed, fitted = Model(original.facts), original.fitted
    changed._fitted = replace(fitted, parameters=fitted.parameters._replace(**parts))
    return changed


def copy_of(original, folder):
    original.save(folder)
    return Model.load(folder)


def in_pieces(predictor, reports, sizes):
    """Answer in batches of these sizes, over and over."""
    cuts = np.cumsum([0, *np.resize(sizes, len(reports))])
    cuts = cuts[cuts < len(reports)].tolist()
    pieces = zip(cuts, [*cuts[1:], len(reports)], strict=True)
    return pl.concat([predictor.answer(reports[start:stop]) for start, stop in pieces])


def misses_km(said, other, seconds=120):
    """Return the distance between two tables' forecasts, row by row."""
    columns = f"latitude_{seconds}s", f"longitude_{seconds}s"
    here, there = (
        np.array(AIRPORT.to_plane(*t.select(columns).to_numpy().T)) for t in (said, other)
    )
    return np.hypot(*(here - there)) / 1000
