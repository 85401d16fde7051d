"""A left join for wide tables of many flights."""

import polars as pl


def looked_up(table: pl.DataFrame, facts: pl.DataFrame, *keys: str) -> pl.DataFrame:
    """Add the `facts` that have each row's `keys`. Unlike a join, this copies no other column."""
    return table.with_columns(table.select(keys).join(facts, keys, "left", maintain_order="left"))
