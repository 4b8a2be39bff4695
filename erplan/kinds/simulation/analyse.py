"""Runs the replicates of each cell, and gives each measure's mean with its Monte Carlo error."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.kinds.simulation import subgroups_design, two_stage_design
from erplan.kinds.simulation.cells import DesignCell, Measurement, cells_of
from erplan.kinds.simulation.options import SimulationOptions
from erplan.parallel import spread
from erplan.results import Results, Term
from erplan.seeds import Seed
from erplan.trial.context import Prepared

_MEASURES = {"subgroups": subgroups_design.measure, "two_stage": two_stage_design.measure}


@dataclass(frozen=True)
class Replicate:
    """One method on one of a cell's trials, which are numbered from 1."""

    cell: DesignCell
    number: int
    method: str


def analyse(options: SimulationOptions, prepared: Prepared, seed: Seed) -> Results:
    combinations = product(cells_of(options), range(1, options.replicates + 1), prepared.description.methods)
    replicates = [Replicate(cell, number, method) for cell, number, method in combinations]
    measured = spread("replicates", partial(_measure, options, seed), replicates)

    values: dict[tuple[str, Term, str, str | None], list[float]] = defaultdict(list)
    rows = []
    for replicate, measurements in zip(replicates, measured):
        cell, method = replicate.cell.name, replicate.method
        for each in measurements:
            values[method, each.term, cell, each.variant].append(each.value)
            rows.append((cell, replicate.number, method, each.term.name, each.variant, float(each.value)))

    results = Results()
    for (method, term, cell, variant), found in values.items():
        known = np.array(found)[~np.isnan(found)]
        results.add(method, term, Estimate.mean_of(known).interval() | {"n": len(known)}, group=cell, variable=variant)
    columns = ["cell", "replicate", "method", "term", "variable", "value"]
    results.files["replicates.csv"] = pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)
    return results


def _measure(options: SimulationOptions, seed: Seed, replicate: Replicate) -> list[Measurement]:
    """Every method gets the same trial, since its seed does not name the method."""
    trial_seed = seed / replicate.cell.name / replicate.number
    return _MEASURES[options.design](options, replicate.cell, replicate.method, trial_seed)
