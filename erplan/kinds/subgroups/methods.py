"""The five methods by name, and one fit of one of them."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from erplan.kinds.subgroups.options import LearnerOptions
from erplan.kinds.subgroups.patients import Patients
from erplan.seeds import Seed

if TYPE_CHECKING:  # scikit-learn takes a second to import, and only the workers need it
    from erplan.learners.base import EffectEstimator


@dataclass(frozen=True)
class LearnerFit:
    """The predicted effects, each covariate's importance, and the saved model where one was asked for."""

    effects: np.ndarray
    importance: np.ndarray
    model: bytes | None = None


def fit(
    method: str,
    options: LearnerOptions,
    patients: Patients,
    new: pl.DataFrame,
    seed: Seed,
    save: bool = False,
    is_brief: bool = False,
) -> LearnerFit:
    """Fit a method on some patients, and predict for the `new` ones. Only DeepRAB can be saved, or be brief."""
    model = _estimator(method, options, patients.horizon, is_brief).set_params(random_state=seed.integer)
    if method == "causal_forest" and patients.horizon:  # it adjusts for censoring itself
        outcome = patients.outcome
        model.fit(patients.covariates, outcome.y, patients.treated, patients.propensity, event=outcome.event)
    else:
        model.fit(patients.covariates, patients.y, patients.treated, patients.propensity)
    saved = io.BytesIO()
    if save and method == "deeprab":
        model.save(saved)
    return LearnerFit(model.predict(new), model.feature_importances_, saved.getvalue() or None)


def _estimator(method: str, options: LearnerOptions, horizon: float | None, is_brief: bool) -> "EffectEstimator":
    from erplan.learners import forests, lasso, xgboost_ml

    match method:
        case "deeprab":
            from erplan.learners.deeprab.estimator import BriefDeepRAB, DeepRAB

            bounds = (0, horizon) if horizon else None
            estimator = BriefDeepRAB if is_brief and options.procedure == "ensemble" else DeepRAB
            return estimator(options.procedure, options.grid_sample, options.device, bounds=bounds)
        case "causal_forest" if horizon:
            return forests.CausalSurvivalForest(horizon, tune=options.tune_baselines)
        case "causal_forest":
            return forests.CausalForest(tune=options.tune_baselines)
        case "xgboost_ml":
            return xgboost_ml.XGBoostML(tune=options.tune_baselines)
        case "lrmo":
            return lasso.ModifiedOutcomeLasso()
        case "lrmc":
            return lasso.ModifiedCovariateLasso()
    raise KeyError(method)
