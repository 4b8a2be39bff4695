"""Hands an analysis's patients and options to the scripts in `in_r`, which compute its numbers again.

R is told which covariance structure each fit used, since whether an optimiser converges is no number to compare. Random
draws cannot be repeated either, so for multiple imputation R is given the imputed values, and analyses and pools them.
"""

from pathlib import Path
from typing import Any

import numpy as np

from erplan.kinds.repeated_measures.imputed import MultipleImputation
from erplan.kinds.repeated_measures.methods import Answers, Methods
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.kinds.repeated_measures.prepare import PreparedParameter, PreparedRepeatedMeasures
from erplan.kinds.repeated_measures.responders import responses
from erplan.trial.checked import levels_of
from erplan.trial.recomputation import COMPARISON_SCRIPT, Recomputed, for_r, recomputed_by

_SCRIPTS = [Path(__file__).with_name("in_r") / f"{name}.R" for name in ("model", "imputation", "analyse")]
_MOST_IMPUTED = 20_000_000  # values, which take 160 MB in each process
_MOST_REFITTED = 20_000  # patients times the square of the visits: R's jackknife then takes a few minutes


def recompute(options: RepeatedMeasuresOptions, prepared: PreparedRepeatedMeasures) -> Recomputed:
    found = Recomputed()
    for part in prepared.parts:
        methods = Methods.of(part, options, prepared.seed)
        names = prepared.description.methods
        plan = _plan(part, options) | {
            "methods": {name: _method(methods.answers(name), part) for name in names},
            "subgroups": _subgroups(part, methods, names[0]),
        }
        own = recomputed_by([COMPARISON_SCRIPT, *_SCRIPTS], trial=_patients(part), course=_course(part), plan=plan)
        found.include(own, parameter=part.parameter)
    return found


def _patients(part: PreparedParameter) -> dict[str, Any]:
    trial = part.trial
    return {
        "arm": trial.cause.to_list(),
        "row": np.flatnonzero(part.analysed) + 1,
        **for_r(trial.covariates, "covariate"),
        **for_r(part.subgroups, "subgroup"),
    }


def _course(part: PreparedParameter) -> dict[str, Any]:
    """Of the whole population. Visits are numbered from 1."""
    course = part.course
    return {
        "arm": part.population.to_list(),
        "y": course.outcomes,
        "event": course.event + 1,
        "method": [str(method) for method in course.method],
    }


def _plan(part: PreparedParameter, options: RepeatedMeasuresOptions) -> dict[str, Any]:
    arms = levels_of(part.population)
    names = part.trial.covariates.columns
    stated = options.tipping_point if isinstance(options.tipping_point, dict) else {}
    return {
        "arms": arms,
        "visits": list(part.visits),
        "primary_visit": part.primary_visit,
        "by_visit": [f"covariate{j}" for j, name in enumerate(names, 1) if name in options.by_visit],
        "df": options.df,
        "weights": options.mean_weights,
        "confidence": options.confidence,
        "better": options.better,
        "margin": options.margin,
        "imputation": options.imputation,
        "is_jackknife_affordable": len(part.trial.cause) * len(part.visits) ** 2 <= _MOST_REFITTED,
        "delta": np.array([options.delta.get(arm, 0.0) for arm in arms]),
        "delta_per_visit": options.delta_per_visit,
        "tipped": options.tipped_arms(arms[1:]),
        "map": {f"arm{k}": np.array(stated[arm]) for k, arm in enumerate(arms, 1) if stated.get(arm)},
        "imputed": bool(part.trial.to_impute),
    }


def _method(answers: Answers, part: PreparedParameter) -> dict[str, Any]:
    given: dict[str, Any] = {"structure": _structure(answers)}
    analysis = answers.analysis
    if isinstance(analysis, MultipleImputation):
        options = analysis.cohort.options
        if options.imputations * analysis.cohort.course.outcomes.size <= _MOST_IMPUTED:
            given["completed"] = np.array([completed[:, :-1] for completed in analysis.completed()])
            if options.responder and part.primary_visit in analysis.columns:
                given["responded"] = np.array(list(responses(analysis, part.trial.table, part.primary_visit)))
    return given


def _subgroups(part: PreparedParameter, methods: Methods, method: str) -> dict[str, Any]:
    found = {}
    for j, column in enumerate(part.subgroups, 1):
        levels = levels_of(column)
        within = [methods.within((column == level).fill_null(False).to_numpy()) for level in levels]
        structures = [_structure(own.answers(method)) for own in within]
        found[f"subgroup{j}"] = {"variable": column.name, "levels": levels, "structures": structures}
    return found


def _structure(answers: Answers) -> str:
    return next((one.structure for one in answers.tried if not one.reason), "")
