"""`tmaflow demo`."""

from pathlib import Path

import click

from tmaflow.cli.closing import show_study
from tmaflow.cli.console import working
from tmaflow.cli.watch import watch_simulation


@click.command()
@click.option("-o", "--output", default="tmaflow-demo", show_default=True, type=Path, metavar="DIR")
@click.option("--live", is_flag=True, help="Then watch simulated traffic on a live page.")
@click.option("--http", default="0", metavar="PORT", help="The page's port.  [default: any free]")
def demo(output: Path, live: bool, http: str) -> None:
    """Simulate a day of traffic as a CAT062 capture, and mine it."""
    with working():
        from tmaflow.export.keeping import check_study_folder
        from tmaflow.simulation import AIRPORT, Scenario, write
        from tmaflow.study import mine
        from tmaflow.support.progress import step

        check_study_folder(output)
        step("Simulating traffic")
        capture = output / "simulated.pcap"
        write(Scenario(), capture)
        study = mine(capture, AIRPORT, eager=True)
        study.save(output)
    show_study(study, output)
    if live:
        watch_simulation(output / "model", http)
