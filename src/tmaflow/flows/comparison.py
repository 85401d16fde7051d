"""Then and now: the flows of an earlier study in later traffic."""

import polars as pl

from tmaflow.flows.baseline import FlowBook


def compare(then: FlowBook, now: FlowBook) -> pl.DataFrame:
    """Return each flow's flights and share of its movement's flows in both studies.

    The later book begins with the flows of the earlier; any after them are `new`.
    """
    added = len(now.names) - len(then.names)
    table = pl.DataFrame(
        {
            "flow": pl.Series(now.names, dtype=pl.String),
            "movement": pl.Series(["departure", "arrival"]).gather(
                now.catalogue.landing.astype(int)
            ),
            "flights_then": pl.Series(then.flights + [0] * added, dtype=pl.Int64),
            "flights_now": pl.Series(now.flights, dtype=pl.Int64),
            "new": pl.Series([False] * len(then.names) + [True] * added, dtype=pl.Boolean),
        }
    )
    flights = pl.col("flights_then", "flights_now")
    shares = (flights / flights.sum().over("movement")).fill_nan(0).round(4)
    table = table.with_columns(shares.name.map(lambda name: name.replace("flights", "share")))
    change = (pl.col("share_now") - pl.col("share_then")).round(4)
    table = table.with_columns(share_change=change)
    return table.sort(change.abs(), "flow", descending=[True, False])
