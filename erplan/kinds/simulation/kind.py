"""The kind `simulation`, as the registry holds it."""

from erplan.kinds.base import Kind
from erplan.kinds.simulation import section
from erplan.kinds.simulation.options import SimulationOptions
from erplan.kinds.simulation.prepare import prepare
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.context import Prepared


def _analyse(options: SimulationOptions, prepared: Prepared, seed: Seed) -> Results:
    from erplan.kinds.simulation.analyse import analyse

    return analyse(options, prepared, seed)


KIND = Kind(
    options=SimulationOptions,
    prepare=prepare,
    analyse=_analyse,
    section=section.section,
    method=section.method,
    shells=section.shells,
)
