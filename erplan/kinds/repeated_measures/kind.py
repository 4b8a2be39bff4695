"""The kind `repeated_measures`, as the registry holds it."""

from erplan.kinds.base import Kind
from erplan.kinds.repeated_measures import section, sensitivity
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.kinds.repeated_measures.prepare import PreparedRepeatedMeasures, prepare
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.recomputation import Recomputed


def _analyse(options: RepeatedMeasuresOptions, prepared: PreparedRepeatedMeasures, seed: Seed) -> Results:
    from erplan.kinds.repeated_measures.analyse import analyse

    return analyse(options, prepared)


def _recompute(options: RepeatedMeasuresOptions, prepared: PreparedRepeatedMeasures) -> Recomputed:
    from erplan.kinds.repeated_measures.recompute import recompute

    return recompute(options, prepared)


KIND = Kind(
    options=RepeatedMeasuresOptions,
    prepare=prepare,
    analyse=_analyse,
    section=section.section,
    method=section.method,
    shells=section.shells,
    together=sensitivity.together,
    recompute=_recompute,
)
