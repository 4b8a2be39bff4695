"""Picks the methods that a simulated design can compare."""

from erplan.kinds.simulation.options import SimulationOptions
from erplan.kinds.subgroups.options import SubgroupsOptions
from erplan.kinds.subgroups.prepare import IN_R, unfit_methods
from erplan.record import Description
from erplan.trial.context import Context, Prepared


def prepare(options: SimulationOptions, context: Context) -> Prepared:
    foreign = [
        method for method in options.METHODS if (method in SubgroupsOptions.METHODS) != (options.design == "subgroups")
    ]
    unfit = unfit_methods(options.outcome) | dict.fromkeys(foreign, f"does not apply to the design {options.design!r}")
    methods = context.methods(options, unfit)
    return Prepared(description=Description(methods), needs_r=bool(IN_R.intersection(methods)))
