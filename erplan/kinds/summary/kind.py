"""The kind `summary`, as the registry holds it."""

from erplan.kinds.base import Kind
from erplan.kinds.summary import section
from erplan.kinds.summary.options import SummaryOptions
from erplan.kinds.summary.prepare import PreparedSummary, prepare
from erplan.kinds.summary.recompute import recompute
from erplan.results import Results
from erplan.seeds import Seed


def _analyse(options: SummaryOptions, prepared: PreparedSummary, seed: Seed) -> Results:
    from erplan.kinds.summary.analyse import analyse

    return analyse(options, prepared, seed)


KIND = Kind(
    options=SummaryOptions,
    prepare=prepare,
    analyse=_analyse,
    section=section.section,
    method=section.method,
    shells=section.shells,
    recompute=recompute,
)
