"""The adjusted curve and what it says of each dose, the simpler models beside it, and the data as observed."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy.special import expit

from erplan.inference.estimate import Estimate
from erplan.inference.rubin import pooled
from erplan.kinds.exposure_response import contrasts, terms
from erplan.kinds.exposure_response.adjusted import add_adjusted
from erplan.kinds.exposure_response.dose_check import active_doses, add_cox_dose_check, add_dose_check
from erplan.kinds.exposure_response.doses import add_doses
from erplan.kinds.exposure_response.exposures import Exposure
from erplan.kinds.exposure_response.grid import Grid
from erplan.kinds.exposure_response.hazards import HazardModel
from erplan.kinds.exposure_response.observed import add_observed
from erplan.kinds.exposure_response.options import ExposureResponseOptions, Truth
from erplan.kinds.exposure_response.parametric import EmaxModel, LinearModel, LogLinearModel, ParametricModel
from erplan.kinds.exposure_response.prepare import PreparedExposure
from erplan.kinds.exposure_response.published import add_published
from erplan.kinds.exposure_response.standardisation import ResponseModel, responses_at
from erplan.kinds.exposure_response.versions import Versions
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import Trial
from erplan.trial.diagram_tests import add_diagram_tests

_PARAMETRIC: dict[str, type[ParametricModel]] = {
    terms.LINEAR: LinearModel,
    terms.LOG_LINEAR: LogLinearModel,
    terms.EMAX: EmaxModel,
}
_AT_A_BOUND = "EC50 runs to a bound, or too few exposures differ"
_NOT_FINITE = "it has no finite estimate"


def analyse(options: ExposureResponseOptions, prepared: PreparedExposure, seed: Seed) -> Results:
    trial = prepared.trial
    methods = prepared.description.methods
    versions = Versions.of(prepared, options.horizon, seed / "imputation")
    data = versions.observations[0]
    grid = Grid.over(data.exposure, data.has_placebo, options.at)
    stated = contrasts.stated_pairs(options.contrasts)
    results = Results()

    fitted: dict[str, Sequence[ResponseModel]] = {}
    if terms.ADJUSTED in methods:
        fitted[terms.ADJUSTED] = versions.additive_models
        pairs = stated or [contrasts.usual_pair(data)]
        add_adjusted(results, versions.additive_models, grid, options.confidence, seed / terms.ADJUSTED)
        contrasts.add_contrasts(results, terms.ADJUSTED, versions.additive_models, pairs, options.confidence)
    is_contradicted = _check_doses(results, versions, prepared, options)
    if terms.ADJUSTED in methods and not is_contradicted:
        contrasts.add_e_values(results, versions.additive_models, pairs, options.confidence)
    if terms.XGBOOST_SHAP in methods:
        add_published(results, trial, versions, grid, options, seed / terms.XGBOOST_SHAP)
    for method in (method for method in methods if method in _PARAMETRIC):
        models = [_PARAMETRIC[method](own) for own in versions.observations]
        _add_parametric(results, method, models, grid, options.confidence)
        if all(model.is_identified for model in models):
            fitted[method] = models
            contrasts.add_contrasts(results, method, models, stated, options.confidence)
    if terms.COX in methods:
        _add_cox(results, versions.hazard_models, options.confidence)
        contrasts.add_relative_hazards(results, versions.hazard_models, stated, options.confidence)
        contrasts.add_covariate_hazard_ratios(results, versions.hazard_models, versions.described, options.confidence)

    if fitted:  # the adjusted curve if it was asked for, and otherwise the first model
        method, leading = next(iter(fitted.items()))
        contrasts.add_covariate_effects(results, method, leading, versions.described, options.confidence)
        if options.dose:
            add_doses(results, method, leading, versions.frames, prepared, options)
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


def _add_parametric(
    results: Results, method: str, models: Sequence[ParametricModel], grid: Grid, confidence: float
) -> None:
    is_identified = all(model.is_identified for model in models)
    is_at_bound = any(model.is_at_bound for model in models)
    reason = ""
    if not is_identified:
        reason = _AT_A_BOUND if is_at_bound else _NOT_FINITE
    fit = {"identified": is_identified, "at_bound": is_at_bound, "parameters": models[0].parameters}
    fit["aic"] = fmean(model.aic for model in models) if is_identified else np.nan
    results.add(method, terms.FIT, fit, reason=reason)
    for term in models[0].reported():
        found = (
            pooled([model.reported()[term] for model in models]) if is_identified else Estimate.not_estimable(reason)
        )
        statistics = found.tested(confidence) if "p_value" in term.statistics else found.interval(confidence)
        if term == terms.EC50:  # its limits come from the log scale, and its error from the delta method
            statistics["se"] *= statistics["estimate"]
        results.add(method, term, statistics, reason=found.reason)
    if is_identified:
        curve = responses_at(models, grid.points)
        for at in grid.points:
            grid.add(results, method, at, curve.level(at).interval(confidence))


def _add_cox(results: Results, models: Sequence[HazardModel], confidence: float) -> None:
    """Proportional hazards are checked in the first imputation."""
    ratio = pooled([model.per_doubling() for model in models])
    results.add(terms.COX, terms.HAZARD_RATIO, ratio.tested(confidence), reason=ratio.reason)
    check = models[0].check_of_proportionality()
    results.add(terms.COX, terms.PROPORTIONAL_HAZARDS, check.tested(), reason=check.reason)
    fit = {"identified": ratio.se > 0, "aic": fmean(model.aic for model in models)}
    results.add(terms.COX, terms.FIT, fit, reason="" if ratio.se > 0 else _NOT_FINITE)


def _add_truth(results: Results, trial: Trial[Exposure], exposure: str, truth: Truth, grid: Grid) -> None:
    predictor = trial.table.numbers(truth.predictor).to_numpy()
    effect = trial.table.numbers(truth.effects[exposure]).to_numpy()
    order = np.argsort(trial.cause.values)
    for at in grid.points:
        linear = predictor - effect + np.interp(at, trial.cause.values[order], effect[order])
        response = linear if trial.outcome.type == "continuous" else expit(linear)
        grid.add(results, terms.TRUTH, at, {"estimate": response.mean()})
