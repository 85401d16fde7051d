"""`tmaflow demo`."""

from pathlib import Path

import click

from tmaflow.cli.console import working
from tmaflow.cli.mine import show_study


@click.command()
@click.option("-o", "--output", default="tmaflow-demo", show_default=True, type=Path, metavar="DIR")
def demo(output: Path) -> None:
    """Simulate a day of traffic as a CAT062 capture, and mine it."""
    with working():
        from tmaflow.output import check_folder
        from tmaflow.progress import step
        from tmaflow.simulation import AIRPORT, Scenario, write
        from tmaflow.study import mine

        check_folder(output)
        step("Simulating traffic")
        capture = output / "simulated.pcap"
        write(Scenario(), capture)
        study = mine(capture, AIRPORT)
        study.save(output)
    show_study(study, output)
