"""The cells of a simulation, and what is measured on each of their trials."""

from dataclasses import dataclass
from itertools import product

from erplan.kinds.simulation.options import SimulationOptions
from erplan.results import Term
from erplan.simulate.subgroups import Scenario


@dataclass(frozen=True)
class DesignCell:
    """One combination of the plan's parameters. Its name is its `group` in results.csv, and seeds its trials."""

    name: str
    scenario: Scenario
    beta: float
    beta0: float
    n: int


@dataclass(frozen=True)
class Measurement:
    """What one method achieved on one trial. `variant` is its `variable` in results.csv."""

    term: Term
    value: float
    variant: str | None = None


def cells_of(options: SimulationOptions) -> list[DesignCell]:
    cells = []
    for scenario, beta, beta0, n in product(options.scenario, options.beta, options.beta0, options.n):
        name = f"{scenario}, beta {beta:g}, beta0 {beta0:g}, n {n}" if options.design == "subgroups" else f"n {n}"
        cells.append(DesignCell(name, scenario, beta, beta0, n))
    return cells
