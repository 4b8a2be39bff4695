"""Picks the methods that a simulated design can compare."""

from erplan.kinds.simulation.options import SimulationOptions
from erplan.kinds.subgroups.options import SubgroupsOptions
from erplan.kinds.subgroups.prepare import IN_R, unfit_methods
from erplan.record import Description
from erplan.trial.context import Context, Prepared


def prepare(options: SimulationOptions, context: Context) -> Prepared:
    unfit = unfit_methods(options.outcome)
    for method in options.METHODS:
        its_design = "subgroups" if method in SubgroupsOptions.METHODS else "two_stage"
        if its_design != options.design:
            unfit[method] = f"does not apply to the design {options.design!r}"
    methods = context.methods(options, unfit)
    return Prepared(description=Description(methods), needs_r=bool(IN_R.intersection(methods)))
