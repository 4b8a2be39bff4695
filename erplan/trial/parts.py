"""What the confirmatory kinds share in preparing a comparison, which may have a part for each parameter or visit."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from erplan.record import Description, Variable
from erplan.trial.checked import Trial, levels_of
from erplan.trial.context import variables


def with_strata_as_categories(trial: Trial[pl.Series], strata: Sequence[str]) -> Trial[pl.Series]:
    """A stratum is a category even where it holds numbers."""
    categories = [trial.table.categories(name) for name in strata if name in trial.covariates.columns]
    return replace(trial, covariates=trial.covariates.with_columns(categories))


def description_of_parts(trials: Sequence[Trial[pl.Series]]) -> Description:
    """Where there are several parts, the flow of patients stops before each one's own exclusions."""
    first = trials[0]
    shared_steps = [step for step in first.description.flow if all(step in t.description.flow for t in trials)]
    covariates: dict[str, Variable] = {}
    for trial in trials:
        for variable in variables(trial.covariates):
            if variable.name not in covariates or variable.missing > covariates[variable.name].missing:
                covariates[variable.name] = variable
    return replace(
        first.description,
        flow=tuple(shared_steps),
        covariates=tuple(covariates.values()),
        levels=tuple(levels_of(first.cause)),
    )
