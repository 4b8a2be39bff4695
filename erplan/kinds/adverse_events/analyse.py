"""Selects a model of the next grade, judges it on patients outside that choice, and explains it."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.explanation import FoldExplainer, FoldExplanation
from erplan.kinds.adverse_events.grade_predictor import GradePredictor
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.kinds.adverse_events.prepare import FOLDS, PreparedVisits, VisitPairs
from erplan.kinds.adverse_events.rows import FittedModels, results_of
from erplan.kinds.adverse_events.selection import Choice, Development, Search
from erplan.learners.folds import assign_folds
from erplan.parallel import spread
from erplan.results import Results
from erplan.seeds import Seed


def analyse(options: AdverseEventsOptions, prepared: PreparedVisits, seed: Seed) -> Results:
    visits = prepared.development
    data = Development(visits.features, visits.y, len(prepared.description.levels), _folds(visits, seed / "folds"))
    # Without a time-varying covariate, all engineerings are the same.
    engineerings = options.engineerings if options.time_varying else options.engineerings[:1]
    search = Search(data, engineerings, options.learners, seed / "search")
    *choices, final = spread("choosing", search.choose, [*search.folds, None])

    is_shown = _visits_of_one_patient(visits, options.patient)
    values = visits.values.select(pl.all().to_physical().cast(pl.Float64)).to_numpy()
    explainer = FoldExplainer(data, values, _ablations(options), is_shown, seed / "explanation")
    explanations, predictor = _explain_and_refit(explainer, choices, final, seed / "final")

    # A task too, since the workers have already spent a second on importing scikit-learn and XGBoost.
    models = FittedModels(search, choices, final, predictor, explanations, is_shown)
    (results,) = spread("scoring", partial(results_of, options=options, prepared=prepared, seed=seed), [models])
    return results


def _folds(visits: VisitPairs, seed: Seed) -> np.ndarray:
    """Patients are dealt to the folds by the rarest grade that they reach."""
    commonest_first = np.argsort(-np.bincount(visits.y))
    rarity = np.argsort(commonest_first)
    return assign_folds(FOLDS, seed.rng(), rarity[visits.y], visits.patients)


def _visits_of_one_patient(visits: VisitPairs, patient: str | None) -> np.ndarray:
    """Of the plan's patient, or else of the one whose grade changed most often."""
    if patient is None:
        changes = np.bincount(visits.patients, visits.y != visits.recorded)
        return visits.patients == changes.argmax()
    return (visits.subjects == patient).to_numpy()


def _ablations(options: AdverseEventsOptions) -> dict[str, tuple[str, ...]]:
    ablations = dict(options.ablations)
    if options.all_covariates:
        ablations[terms.NO_COVARIATES] = options.all_covariates
    return ablations


def _explain_and_refit(
    explainer: FoldExplainer, choices: list[Choice], final: Choice, seed: Seed
) -> tuple[list[FoldExplanation], GradePredictor]:
    """Each fold's best learned model is explained, even where the Markov table beat it.

    The fit on all patients is one more task beside those, so that it keeps no worker waiting.
    """
    everyone = np.ones(len(explainer.data.y), bool)
    tasks: list[Callable[[], Any]] = [partial(explainer, fold, choice.learned) for fold, choice in enumerate(choices)]
    tasks.append(partial(explainer.data.refit, final.best, everyone, seed))
    *explanations, predictor = spread("explaining", operator.call, tasks)
    return explanations, final.calibrated(predictor)
