"""Simulated traffic with known truth, at an airport that does not exist."""

from tmaflow.simulation.airspace import AIRPORT
from tmaflow.simulation.capture import datagrams
from tmaflow.simulation.files import sbs_lines, truth_path, write
from tmaflow.simulation.scenario import Scenario
from tmaflow.simulation.traffic import Simulation, simulate, simulate_pieces

__all__ = [
    "AIRPORT",
    "Scenario",
    "Simulation",
    "datagrams",
    "sbs_lines",
    "simulate",
    "simulate_pieces",
    "truth_path",
    "write",
]
