"""The kind `adverse_events`, as the registry holds it."""

from pathlib import Path

import polars as pl

from erplan.data.catalog import Catalog
from erplan.kinds.adverse_events import section
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.kinds.adverse_events.prepare import PreparedVisits, prepare
from erplan.kinds.base import Kind
from erplan.results import Results
from erplan.seeds import Seed


def _analyse(options: AdverseEventsOptions, prepared: PreparedVisits, seed: Seed) -> Results:
    from erplan.kinds.adverse_events.analyse import analyse

    return analyse(options, prepared, seed)


def _score(options: AdverseEventsOptions, catalog: Catalog, model: Path) -> pl.DataFrame:
    from erplan.kinds.adverse_events.score import score

    return score(options, catalog, model)


KIND = Kind(
    options=AdverseEventsOptions,
    prepare=prepare,
    analyse=_analyse,
    section=section.section,
    method=section.method,
    shells=section.shells,
    score=_score,
)
