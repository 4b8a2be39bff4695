"""The kind `effect`, as the registry holds it."""

from erplan.kinds.base import Kind
from erplan.kinds.effect import section
from erplan.kinds.effect.options import EffectOptions
from erplan.kinds.effect.prepare import PreparedEffect, prepare
from erplan.kinds.effect.recompute import recompute
from erplan.results import Results
from erplan.seeds import Seed


def _analyse(options: EffectOptions, prepared: PreparedEffect, seed: Seed) -> Results:
    from erplan.kinds.effect.analyse import analyse

    return analyse(options, prepared, seed)


KIND = Kind(
    options=EffectOptions,
    prepare=prepare,
    analyse=_analyse,
    section=section.section,
    method=section.method,
    shells=section.shells,
    recompute=recompute,
)
