"""`tmaflow simulate`."""

from pathlib import Path
from typing import Any

import click

from tmaflow.cli.console import working


@click.command(context_settings={"show_default": True})
@click.option("--flights", default=1000, help="Flights over all the days.")
@click.option("--days", default=1, help="Days of traffic.")
@click.option("--seed", default=0, help="The same seed gives the same traffic.")
@click.option(
    "--departures", "departure_share", default=0.5, help="Share of the airport's flights."
)
@click.option("--overflights", "overflight_share", default=0.05, help="Share of all flights.")
@click.option("--interval", "interval_s", default=4.0, help="Seconds between a flight's reports.")
@click.option("--hours", default=24.0, help="Pack each day's traffic into this many hours.")
@click.option("--runway", type=click.Choice(["07", "25"]), help="Keep to one runway direction.")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .pcap (CAT062), .parquet, .csv or .sbs file.",
)
def simulate(output: Path, **settings: Any) -> None:
    """Write simulated traffic, with its truth beside it."""
    with working():
        from tmaflow.simulation import AIRPORT, Scenario, truth_path, write

        truth = write(Scenario(**settings), output)
    click.echo(f"Wrote {len(truth):,} simulated flights to {output}.")
    click.echo(f"Their truth is in {truth_path(output)}. The airport is at {AIRPORT.code}.")
