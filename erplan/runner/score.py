"""Scores new patients or visits with a model that a run saved."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from erplan.data.catalog import Catalog
from erplan.errors import Problems, Refusal, listed, nearest
from erplan.kinds.registry import KINDS
from erplan.plan.names import folder_name
from erplan.plan.schema import Plan
from erplan.runner.output import Output


def score(folder: str | Path, analysis: str, data: Mapping[str, Any]) -> pl.DataFrame:
    """`data` gives a frame, or the path of a file, for each data set that the analysis reads.

    They are read, recoded, joined and derived as the plan says; a step whose columns they lack is left out.
    """
    output = Output.open(folder)
    if analysis not in output.views:
        raise Refusal(f"{analysis!r} is not an analysis of that run. {nearest(analysis, output.views)}")
    options = output.plan.analyses[analysis]
    apply_model = KINDS[options.kind].score
    model = output.folder / folder_name(analysis) / "model.npz"
    if apply_model is None or not model.exists() or output.manifest.blinded:
        raise Refusal(
            f"{analysis!r} saved no model to use. Unblinded runs of `subgroups` with DeepRAB, and `adverse_events`, do."
        )
    unknown = set(data) - set(output.plan.data or data)
    if unknown:
        raise Refusal(f"{listed(unknown)} is not a data set of the plan. {nearest(min(unknown), output.plan.data)}")
    paths = {name: str(given) for name, given in data.items() if isinstance(given, str | Path)}
    frames = {name: given for name, given in data.items() if name not in paths}
    problems = Problems()
    covariates = output.manifest.analyses[analysis].description.covariates
    numeric = tuple(covariate.name for covariate in covariates if not covariate.levels)
    catalog = Catalog(_with_sources(output.plan, paths, numeric), Path.cwd(), frames, problems, scoring=True)
    with problems.under(""):
        scored = apply_model(options, catalog, model)
    problems.refuse()
    return scored


def _with_sources(plan: Plan, paths: Mapping[str, str], numeric: tuple[str, ...]) -> Plan:
    """No data set keeps its old source, so that one left out is refused and not silently taken from the trial.

    The covariates that the model had as `numeric` stay so, whatever erplan would make of them today.
    """
    sets = {}
    for name, old in plan.data.items():
        own = tuple(column for column in numeric if column not in (*old.categorical, *old.levels))
        sets[name] = old.model_copy(update={"path": paths.get(name), "r": None, "simulate": None, "numeric": own})
    return plan.model_copy(update={"data": sets})
