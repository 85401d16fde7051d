"""`tmaflow passes`."""

from pathlib import Path

import click

from tmaflow.cli.console import show_table, working
from tmaflow.cli.mine import place_options, window_options


@click.command()
@click.argument("study", type=Path)
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help=".csv or .parquet")
@click.option("--near", metavar="LAT,LON", help="One point, in degrees.")
@place_options
@click.option("--below", metavar="ALTITUDE", help="Anywhere in the pass, above sea level: 5000ft.")
@window_options
@click.option("--time-zone", metavar="ZONE", help="Of times without an offset.  [default: UTC]")
def passes(
    study: Path,
    output: Path,
    near: str | None,
    places: Path | None,
    within: str,
    below: str | None,
    start: str | None,
    end: str | None,
    time_zone: str | None,
) -> None:
    """List every flight that passed a point, crossed a line or flew over an area.

    STUDY is a folder that `tmaflow mine` wrote.
    """
    with working():
        import polars as pl

        from tmaflow.export.saved_tracks import saved_sky
        from tmaflow.places.shapes import find_places
        from tmaflow.support.tables import check_table_output, write_table
        from tmaflow.window import Window

        check_table_output(output, [places] if places else [])
        window, sky = Window.of(start, end, time_zone), saved_sky(study)
        chosen = find_places(near, places, within, sky.airport, sky.radius_m)
        table = sky.passes(chosen, below, window)
        write_table(table, output)
    limits = f" below {below}" * bool(below) + f" {window}" * bool(window)
    click.echo(f"Passes{limits}: {len(table):,}. Wrote {output}")
    counts = pl.len(), pl.col("flight_id").n_unique(), pl.col("lowest_ft").min()
    found = {name: rest for name, *rest in table.group_by("place").agg(counts).rows()}
    rows = [
        [place.name, *(f"{n:,}" for n in found.get(place.name, (0, 0)) if n is not None)]
        for place in chosen
    ]
    show_table(["Place", "Passes", "Flights", "Lowest (ft)"], rows)
