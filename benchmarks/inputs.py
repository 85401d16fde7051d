"""What the benchmarks read. Made inputs are kept in a folder outside the project, and reused."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

import polars as pl
from measuring import MissingError

from tmaflow.simulation import Scenario, write
from tmaflow.support.tables import write_table

FOLDER = Path(os.environ.get("TMAFLOW_BENCH", Path(tempfile.gettempdir(), "tmaflow-bench")))

# No test or default uses these seeds. A report every 3.8 s gives a flight about 250.
_DAY = Scenario(flights=1000, seed=9101, interval_s=3.8)
_SCENARIOS = {
    "1000.pcap": _DAY,
    "4000.pcap": replace(_DAY, flights=4000, days=4, seed=9102),
    "9000.parquet": replace(_DAY, flights=9000, days=9, seed=9107),
    "100000.parquet": replace(_DAY, flights=100_000, days=100, seed=9103),
    "hub_month.parquet": Scenario(flights=37_500, days=30, seed=9108, interval_s=12.0),
    "5gb.pcap": Scenario(flights=302_000, days=15, seed=9104, overflight_share=0.95),
    "departures.parquet": Scenario(9000, 34, 9105, departure_share=1, overflight_share=0),
}


def real(name: str) -> Path:
    if "TMAFLOW_DATA" not in os.environ:
        raise MissingError(f"set TMAFLOW_DATA to a folder that holds {name}")
    return Path(os.environ["TMAFLOW_DATA"], name)


def simulated(name: str) -> Path:
    path = FOLDER / name
    if not path.exists():
        write(_SCENARIOS[name], path)
    return path


def first_10000() -> Path:
    """Return the first tenth of the 100,000 flights, so that the flows of both can be compared."""
    path = FOLDER / "10000.parquet"
    if not path.exists():
        whole = simulated("100000.parquet")
        first = pl.read_csv(whole.with_suffix(".truth.csv")).sort("start").head(10_000)
        chosen = pl.col("flight_id").is_in(first["flight_id"].implode())
        write_table(pl.scan_parquet(whole).filter(chosen), path)
    return path
