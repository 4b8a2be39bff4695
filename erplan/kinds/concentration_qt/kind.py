"""The kind `concentration_qt`, as the registry holds it."""

from erplan.kinds.base import Kind
from erplan.kinds.concentration_qt import section
from erplan.kinds.concentration_qt.options import ConcentrationQtOptions
from erplan.kinds.concentration_qt.prepare import PreparedConcentrationQt, prepare
from erplan.kinds.concentration_qt.recompute import recompute
from erplan.results import Results
from erplan.seeds import Seed


def _analyse(options: ConcentrationQtOptions, prepared: PreparedConcentrationQt, seed: Seed) -> Results:
    from erplan.kinds.concentration_qt.analyse import analyse

    return analyse(options, prepared.ecgs)


KIND = Kind(
    options=ConcentrationQtOptions,
    prepare=prepare,
    analyse=_analyse,
    section=section.section,
    method=section.method,
    shells=section.shells,
    recompute=recompute,
)
