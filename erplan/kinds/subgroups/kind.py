"""The kind `subgroups`, as the registry holds it."""

from pathlib import Path

import polars as pl

from erplan.data.catalog import Catalog
from erplan.kinds.base import Kind
from erplan.kinds.subgroups import section
from erplan.kinds.subgroups.options import SubgroupsOptions
from erplan.kinds.subgroups.prepare import prepare
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import PreparedTrial


def _analyse(options: SubgroupsOptions, prepared: PreparedTrial[pl.Series], seed: Seed) -> Results:
    from erplan.kinds.subgroups.analyse import analyse

    return analyse(options, prepared, seed)


def _score(options: SubgroupsOptions, catalog: Catalog, model: Path) -> pl.DataFrame:
    from erplan.kinds.subgroups.score import score

    return score(options, catalog, model)


KIND = Kind(
    options=SubgroupsOptions,
    prepare=prepare,
    analyse=_analyse,
    section=section.section,
    method=section.method,
    shells=section.shells,
    score=_score,
)
