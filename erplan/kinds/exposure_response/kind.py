"""The kind `exposure_response`, as the registry holds it."""

from erplan.kinds.base import Kind
from erplan.kinds.exposure_response import section
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.kinds.exposure_response.prepare import PreparedExposure, prepare
from erplan.kinds.exposure_response.together import together
from erplan.results import Results
from erplan.seeds import Seed


def _analyse(options: ExposureResponseOptions, prepared: PreparedExposure, seed: Seed) -> Results:
    from erplan.kinds.exposure_response.analyse import analyse

    return analyse(options, prepared, seed)


KIND = Kind(
    options=ExposureResponseOptions,
    prepare=prepare,
    analyse=_analyse,
    section=section.section,
    method=section.method,
    shells=section.shells,
    together=together,
)
