"""Make the built-in table of runways from a copy of OurAirports' runways.csv.

    python scripts/runway_table.py runways.csv

Afterwards, state the copy's date in src/tmaflow/airport/runways.py and in the manual.
"""

import sys

import polars as pl

from tmaflow.airport.runways import TABLE
from tmaflow.sources.landmarks import read_runways
from tmaflow.sources.options import ReadOptions

ends = read_runways(sys.argv[1], ReadOptions())
# Helipads, water lanes and strips named by the compass have no painted number.
ends = ends.filter(pl.col("name").str.contains(r"^(0[1-9]|[12]\d|3[0-6])[LCRT]?$"))
ends = ends.with_columns(pl.col("^.*itude$").round(5), pl.col("^.*_m$").round())
ends = ends.with_columns(pl.col(pl.Float64).cast(pl.Float32)).sort("airport", "name")
ends.write_parquet(TABLE, compression_level=19, statistics=False)
print(f"{len(ends):,} runway ends of {ends['airport'].n_unique():,} airports")
