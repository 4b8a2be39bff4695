"""The adjusted curve and what it says of each dose, the simpler models beside it, and the data as observed."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from erplan.kinds.exposure_response import contrasts, terms
from erplan.kinds.exposure_response.adjusted import add_adjusted
from erplan.kinds.exposure_response.conventional import PARAMETRIC, add_cox, add_parametric
from erplan.kinds.exposure_response.dose_check import active_doses, add_cox_dose_check, add_dose_check
from erplan.kinds.exposure_response.doses import add_doses
from erplan.kinds.exposure_response.exposures import Exposure
from erplan.kinds.exposure_response.grid import Grid
from erplan.kinds.exposure_response.observed import add_observed
from erplan.kinds.exposure_response.options import ExposureResponseOptions, Truth
from erplan.kinds.exposure_response.prepare import PreparedExposure
from erplan.kinds.exposure_response.published import add_published
from erplan.kinds.exposure_response.standardisation import ResponseModel
from erplan.kinds.exposure_response.versions import Versions
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import Trial
from erplan.trial.diagram_tests import add_diagram_tests


def analyse(options: ExposureResponseOptions, prepared: PreparedExposure, seed: Seed) -> Results:
    trial = prepared.trial
    methods = prepared.description.methods
    versions = Versions.of(prepared, options.horizon, seed / "imputation")
    data = versions.observations[0]
    grid = Grid.over(data.exposure, data.has_placebo, options.at)
    results = Results()

    fitted: dict[str, Sequence[ResponseModel]] = {}
    if terms.ADJUSTED in methods:
        fitted[terms.ADJUSTED] = versions.additive_models
        add_adjusted(results, versions.additive_models, grid, options.confidence, seed / terms.ADJUSTED)
    is_contradicted = _check_doses(results, versions, prepared, options)
    if terms.ADJUSTED in methods:
        pairs = contrasts.stated_pairs(options.contrasts) or [contrasts.usual_pair(data)]
        contrasts.add_contrasts(results, terms.ADJUSTED, versions.additive_models, pairs, options.confidence)
        if not is_contradicted:
            contrasts.add_e_values(results, versions.additive_models, pairs, options.confidence)
    if terms.XGBOOST_SHAP in methods:
        add_published(results, trial, versions, grid, options, seed / terms.XGBOOST_SHAP)
    for method in methods:
        if method in PARAMETRIC:
            fitted[method] = add_parametric(results, method, versions, grid, options)
    if terms.COX in methods:
        add_cox(results, versions, options)

    # Doses and covariates rest on the adjusted curve, or without it on the first model that is identified.
    leading = next((method for method, models in fitted.items() if models), None)
    if leading:
        contrasts.add_covariate_effects(results, leading, fitted[leading], versions.described, options.confidence)
    if leading and options.dose:
        add_doses(results, leading, fitted[leading], versions.frames, prepared, options)
    add_observed(results, data, prepared, options)
    if options.truth:
        _add_truth(results, trial, options.exposure, options.truth, grid)
    add_diagram_tests(results, trial)
    return results


def _check_doses(
    results: Results, versions: Versions, prepared: PreparedExposure, options: ExposureResponseOptions
) -> bool:
    """Whether randomised doses contradict the curve. They are checked whichever methods the plan names."""
    exposure = prepared.trial.cause
    if exposure.dose is None or exposure.is_assigned or not prepared.assignment.is_randomised:
        return False
    doses = active_doses(versions.observations[0], exposure.dose)
    if len(doses) < 2:
        return False
    if prepared.landmark and not options.horizon:
        test = add_cox_dose_check(results, versions.hazard_models, doses)
    else:
        test = add_dose_check(results, versions.additive_models, doses, options.confidence)
    return test["p_value"] < terms.CONFLICT_LEVEL


def _add_truth(results: Results, trial: Trial[Exposure], exposure: str, truth: Truth, grid: Grid) -> None:
    predictor = trial.table.numbers(truth.predictor).to_numpy()
    effect = trial.table.numbers(truth.effects[exposure]).to_numpy()
    order = np.argsort(trial.cause.values)
    for at in grid.points:
        linear = predictor - effect + np.interp(at, trial.cause.values[order], effect[order])
        response = linear if trial.outcome.type == "continuous" else expit(linear)
        grid.add(results, terms.TRUTH, at, {"estimate": response.mean()})
