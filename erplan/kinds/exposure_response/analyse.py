"""The adjusted curve, the simple models and the published workflow beside it, and the data as observed."""

from dataclasses import replace

import numpy as np
import polars as pl
from scipy.special import expit

from erplan.inference.proportions import exact_interval
from erplan.kinds.exposure_response import exposure_models
from erplan.kinds.exposure_response.adjusted import add_adjusted
from erplan.kinds.exposure_response.exposure_curve import Exposed
from erplan.kinds.exposure_response.grid import Grid, exposure_bins
from erplan.kinds.exposure_response.options import ExposureResponseOptions, Truth
from erplan.kinds.exposure_response.prepare import Exposure
from erplan.kinds.exposure_response.published import add_published
from erplan.kinds.exposure_response.smoothed_estimate import Estimate
from erplan.learners.encoding import Encoder
from erplan.models.censoring import pseudo_outcomes
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import PreparedTrial, Trial, levels_of
from erplan.trial.diagram_tests import add_diagram_tests


def analyse(options: ExposureResponseOptions, prepared: PreparedTrial[Exposure], seed: Seed) -> Results:
    trial, methods, results = prepared.trial, prepared.description.methods, Results()
    data, grid = exposed(trial, options.horizon), Grid.over(trial.cause.values, options.at)
    if "adjusted" in methods:
        add_adjusted(results, data, grid, trial.cause.dose, seed / "adjusted")
    if "xgboost_shap" in methods:
        add_published(results, trial, data, grid, options, seed / "xgboost_shap")
    if "linear" in methods:
        _add_parametric(results, "linear", ("intercept", "slope"), exposure_models.linear(data, grid.points), grid)
    if "emax" in methods:
        _add_parametric(results, "emax", ("e0", "emax", "ec50"), exposure_models.emax(data, grid.points), grid)
    _add_observed(results, data, trial.cause.dose)
    if options.truth:
        _add_truth(results, trial, options.exposure, options.truth, grid)
    add_diagram_tests(results, trial)
    return results


def exposed(trial: Trial[Exposure], horizon: float | None) -> Exposed:
    exposure, encoder, y = trial.cause.values, Encoder.of(trial.covariates, reference=True), trial.outcome.y
    x = encoder(trial.covariates) if encoder.covariates else np.empty((len(y), 0))
    if horizon:
        logged = np.log(exposure + 0.1 * np.median(exposure[exposure > 0]))
        y = pseudo_outcomes(trial.outcome, horizon, (exposure > 0).astype(int), np.c_[logged, x], restricted_mean=False)
    return Exposed(exposure, x, encoder.owners, y, trial.outcome.type != "continuous", trial.table.clusters())


def _add_parametric(
    results: Results, method: str, terms: tuple[str, ...], fit: exposure_models.Parametric, grid: Grid
) -> None:
    results.add(method, "fit", identified=bool(fit.parameters), at_bound=fit.at_bound)
    for term, found in zip(terms, fit.parameters or [Estimate(np.nan, np.nan)] * len(terms)):
        if term == "ec50":  # its interval comes from the log scale, and its error from the delta method
            found = replace(found, se=min(found.se, 100))
            results.add(method, term, found.interval(np.exp) | {"se": found.se * np.exp(found.value)})
        else:
            results.add(method, term, found.tested() if term in ("slope", "emax") else found.interval())
    if fit.means:
        grid.add(results, method, [fit.means.interval(index) for index in range(len(grid.points))])


def _add_observed(results: Results, data: Exposed, dose: pl.Series | None) -> None:
    bins, names = exposure_bins(data.exposure, 4 if len(data.y) < 400 else 8)
    for index, name in enumerate(names):
        part = data[bins == index]
        found = (
            exact_interval(part.y.sum(), len(part.y))
            if data.bernoulli
            else Estimate.mean_of(part.y, part.clusters).interval()
        )
        found |= {"n": len(part.y), "exposure_min": part.exposure.min(), "exposure_max": part.exposure.max()}
        results.add("observed", "quantile", found, group=name, at=np.median(part.exposure))
    for level in [] if dose is None else levels_of(dose):
        exposure = data.exposure[np.asarray(dose == level)]
        centiles = dict(
            zip(("p05", "p25", "median", "p75", "p95"), np.quantile(exposure, [0.05, 0.25, 0.5, 0.75, 0.95]))
        )
        results.add("observed", "dose_exposure", centiles | {"n": len(exposure)}, arm=level)


def _add_truth(results: Results, trial: Trial[Exposure], exposure: str, truth: Truth, grid: Grid) -> None:
    predictor, effect = (trial.table.numbers(name).to_numpy() for name in (truth.predictor, truth.effects[exposure]))
    order = np.argsort(trial.cause.values)
    linear = (predictor - effect + shift for shift in np.interp(grid.points, trial.cause.values[order], effect[order]))
    grid.add(
        results, "truth", [{"estimate": np.mean(v if trial.outcome.type == "continuous" else expit(v))} for v in linear]
    )
