"""Runs the replicates of each cell, and gives each measure's mean with its Monte Carlo error."""

from collections import defaultdict
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.kinds.simulation import replicates
from erplan.kinds.simulation.options import SimulationOptions
from erplan.kinds.simulation.replicates import Cell, Measure
from erplan.parallel import spread
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.context import Prepared


def analyse(options: SimulationOptions, prepared: Prepared, seed: Seed) -> Results:
    cells = [Cell(*values) for values in product(options.scenario, options.beta, options.beta0, options.n)]
    tasks = list(product(cells, range(1, options.replicates + 1), prepared.description.methods))
    measured = spread("replicates", partial(_replicate, options, seed), tasks)
    gathered: dict[tuple[str, str, str, str | None], list[float]] = defaultdict(list)
    each = []
    for (cell, index, method), measures in zip(tasks, measured):
        for measure in measures:
            gathered[method, measure.term, cell.name(options.design), measure.variant].append(measure.value)
            each.append((cell.name(options.design), index, method, measure.term, measure.variant, float(measure.value)))
    results = Results()
    for (method, term, group, variant), values in gathered.items():
        known = np.array(values)[~np.isnan(values)]
        results.add(method, term, Estimate.mean_of(known).interval() | {"n": len(known)}, group=group, variable=variant)
    columns = ["cell", "replicate", "method", "term", "variable", "value"]
    results.files["replicates.csv"] = pl.DataFrame(each, columns, orient="row", infer_schema_length=None)
    return results


def _replicate(options: SimulationOptions, seed: Seed, task: tuple[Cell, int, str]) -> list[Measure]:
    """Every method gets the same trial, since its seed does not name the method."""
    cell, index, method = task
    run = replicates.subgroups if options.design == "subgroups" else replicates.two_stage
    return list(run(options, cell, method, seed / cell.name(options.design) / index))
