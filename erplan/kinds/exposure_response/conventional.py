"""The rows of the conventional models: linear, log-linear, Emax and Cox."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.inference.rubin import pooled
from erplan.kinds.exposure_response import contrasts, terms
from erplan.kinds.exposure_response.grid import Grid
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.kinds.exposure_response.parametric import EmaxModel, LinearModel, LogLinearModel, ParametricModel
from erplan.kinds.exposure_response.standardisation import responses_at
from erplan.kinds.exposure_response.versions import Versions
from erplan.results import Results, Term

PARAMETRIC: dict[str, type[ParametricModel]] = {
    terms.LINEAR: LinearModel,
    terms.LOG_LINEAR: LogLinearModel,
    terms.EMAX: EmaxModel,
}
_AT_A_BOUND = "EC50 runs to a bound, or too few exposures differ"
_NOT_FINITE = "it has no finite estimate"


def add_parametric(
    results: Results, method: str, versions: Versions, grid: Grid, options: ExposureResponseOptions
) -> Sequence[ParametricModel]:
    """Returns the model of each version of the data, or none if it is not identified."""
    models = [PARAMETRIC[method](data) for data in versions.observations]
    is_identified = all(model.is_identified for model in models)
    is_at_bound = any(model.is_at_bound for model in models)
    fit = {"identified": is_identified, "at_bound": is_at_bound, "parameters": models[0].parameters}
    if not is_identified:
        reason = _AT_A_BOUND if is_at_bound else _NOT_FINITE
        results.add(method, terms.FIT, fit | {"aic": np.nan}, reason=reason)
        for term in models[0].reported():
            _add_parameter(results, method, term, Estimate.not_estimable(reason), options.confidence)
        return []

    results.add(method, terms.FIT, fit | {"aic": fmean(model.aic for model in models)})
    for term in models[0].reported():
        _add_parameter(results, method, term, pooled([model.reported()[term] for model in models]), options.confidence)
    curve = responses_at(models, grid.points)
    for at in grid.points:
        grid.add(results, method, at, curve.level(at).interval(options.confidence))
    contrasts.add_contrasts(results, method, models, contrasts.stated_pairs(options.contrasts), options.confidence)
    return models


def add_cox(results: Results, versions: Versions, options: ExposureResponseOptions) -> None:
    """Proportional hazards are checked in the first version of the data."""
    models = versions.hazard_models
    ratio = pooled([model.per_doubling() for model in models])
    _add_parameter(results, terms.COX, terms.HAZARD_RATIO, ratio, options.confidence)
    check = models[0].check_of_proportionality()
    results.add(terms.COX, terms.PROPORTIONAL_HAZARDS, check.tested(), reason=check.reason)
    fit = {"identified": ratio.se > 0, "aic": fmean(model.aic for model in models)}
    results.add(terms.COX, terms.FIT, fit, reason="" if ratio.se > 0 else _NOT_FINITE)
    contrasts.add_relative_hazards(results, models, contrasts.stated_pairs(options.contrasts), options.confidence)
    contrasts.add_covariate_hazard_ratios(results, models, versions.described, options.confidence)


def _add_parameter(results: Results, method: str, term: Term, found: Estimate, confidence: float) -> None:
    statistics = found.tested(confidence) if "p_value" in term.statistics else found.interval(confidence)
    if term == terms.EC50:  # its limits come from the log scale, and its error from the delta method
        statistics["se"] *= statistics["estimate"]
    results.add(method, term, statistics, reason=found.reason)
