"""Picks the methods that a simulated design can compare."""

from erplan.analyses.base import Context, Prepared
from erplan.analyses.subgroups.prepare import IN_R, unfit_methods
from erplan.plan.kinds.simulation import SimulationOptions
from erplan.plan.kinds.subgroups import SubgroupsOptions
from erplan.record import Description


def prepare(options: SimulationOptions, context: Context) -> Prepared:
    foreign = [
        method for method in options.METHODS if (method in SubgroupsOptions.METHODS) != (options.design == "subgroups")
    ]
    unfit = unfit_methods(options.outcome) | dict.fromkeys(foreign, f"does not apply to the design {options.design!r}")
    methods = context.methods(options, unfit)
    return Prepared(description=Description(methods), needs_r=bool(IN_R.intersection(methods)))
