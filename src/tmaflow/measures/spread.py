"""How a measure is summed up over a group of flights."""

import polars as pl

_QUANTILES = {"p10": 0.1, "median": 0.5, "p90": 0.9}


def spread(*measures: str) -> list[pl.Expr]:
    """Return the 10th, 50th and 90th percentiles of each column."""
    return [
        pl.col(measure).quantile(quantile, "linear").alias(f"{measure}_{name}")
        for measure in measures
        for name, quantile in _QUANTILES.items()
    ]
