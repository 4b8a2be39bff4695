"""Predicts new patients' benefit, with a saved DeepRAB model."""

from pathlib import Path

import polars as pl

from erplan.data.catalog import Catalog
from erplan.kinds.subgroups.options import SubgroupsOptions
from erplan.learners.deeprab.estimator import DeepRAB


def score(options: SubgroupsOptions, catalog: Catalog, model: Path) -> pl.DataFrame:
    table = catalog.table(options.data)
    effect = DeepRAB.load(model).predict(table.frame)
    benefit = effect if options.better == "higher" else -effect
    return pl.DataFrame({"subject": table.subjects(), "effect": effect, "benefit": benefit})
