"""`tmaflow demo`."""

import json
from types import SimpleNamespace

import polars as pl
import pytest
from studies import PROMISED, agreement
from watching import Watch, eventually

from tmaflow.sources.attributes import apply_labels, read_labels


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """One run serves both tests: with --live, the demo mines its day and then watches another."""
    folder = tmp_path_factory.mktemp("demo")
    with Watch("-o", folder, command=("demo", "--live")) as watching:
        eventually(lambda: watching.state()["aircraft"])
        state = watching.state()
        status = watching.stop()
        return SimpleNamespace(folder=folder, said=watching.stdout, state=state, status=status)


def test_demo_writes_everything_and_says_that_it_is_simulated(demo):
    folder, said = demo.folder, demo.said
    assert {path.name for path in folder.iterdir()} >= PROMISED
    assert "Simulated" in said and "ARR NE 07L" in said
    summary = json.loads((folder / "summary.json").read_text())
    total = summary["flights"].pop("total")
    assert summary["simulated"] and total == sum(summary["flights"].values()) == 1000
    flights = pl.read_csv(folder / "flights.csv", try_parse_dates=True)
    assert flights["flight_id"].n_unique() == total
    assert agreement(apply_labels(flights, read_labels(folder / "simulated.truth.csv"))) > 0.93
    tracks = pl.read_parquet(folder / "tracks.parquet")
    usable = flights.filter(pl.col("status").is_in(["in_flow", "outlier"]))
    assert set(tracks["flight_id", "flow"].rows()) == set(usable["flight_id", "flow"].rows())


def test_the_live_demo_serves_simulated_traffic(demo):
    assert demo.state["aircraft"] and demo.state["simulated"]
    assert demo.status == 0
