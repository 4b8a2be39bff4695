"""The rows of the method `xgboost_shap`: the exposure-response paper's workflow."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit

from erplan.inference.proportions import quantile_bins, reliability
from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.boosting import Boosting
from erplan.kinds.exposure_response.exposures import Exposure
from erplan.kinds.exposure_response.grid import Grid, exposure_bins
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.kinds.exposure_response.shap_resampling import Explainer, bin_means, spread_of
from erplan.kinds.exposure_response.versions import Versions
from erplan.learners.encoding import Encoder
from erplan.learners.folds import assign_folds
from erplan.parallel import spread
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import Trial, levels_of

_METHOD = terms.XGBOOST_SHAP
_TUNING_FOLDS = 5
_FOLDS = 10
_DECILES = 10
_MOST_PLOTTED = 6


def add_published(
    results: Results,
    trial: Trial[Exposure],
    versions: Versions,
    grid: Grid,
    options: ExposureResponseOptions,
    seed: Seed,
) -> None:
    """Where a confounder was imputed, XGBoost is tuned on the first version of the data."""
    data = versions.observations[0]
    exposure = pl.Series(options.exposure, data.exposure)
    covariates = dict.fromkeys(column.variable for column in data.covariates.columns)
    inputs = [pl.DataFrame([exposure, *(frame[name] for name in covariates)]) for frame in versions.frames]
    encoder = Encoder.of(inputs[0], impute=False)
    is_binary = trial.outcome.type == "binary"
    boostings = [Boosting(encoder(own), version.y, is_binary) for own, version in zip(inputs, versions.observations)]
    strata = trial.outcome.events if data.is_risk else np.zeros(len(data), bool)

    tuning_folds = assign_folds(_TUNING_FOLDS, (seed / "tuning").rng(), strata, data.patient)
    settings = boostings[0].tuned(tuning_folds, (seed / "tuning").integer)
    for name, value in settings.items():
        results.add(_METHOD, terms.SETTING, {"estimate": value}, variable=name)

    explainer = Explainer(boostings, settings, encoder.owners, data.patient)
    folds = assign_folds(_FOLDS, (seed / "folds").rng(), strata, data.patient)
    margin, shap = explainer.crossed(folds, seed / "folds")
    on_all_rows = partial(Boosting.on_all_rows, settings=settings, exposures=grid.points, seed=seed.integer)
    margins_in_sample, curves = zip(*spread("fitting XGBoost", on_all_rows, boostings))
    _add_performance(results, boostings[0], margin, terms.OUT_OF_SAMPLE, options.confidence)
    _add_performance(results, boostings[0], margins_in_sample[0], terms.IN_SAMPLE, options.confidence)
    for at, mean in zip(grid.points, np.mean(curves, axis=0)):
        grid.add(results, _METHOD, at, {"estimate": np.clip(mean, 0, 1) if data.is_risk else mean})

    names = inputs[0].columns
    importance = np.abs(shap).mean(axis=0)
    for name, value in zip(names, importance):
        results.add(_METHOD, terms.IMPORTANCE, {"estimate": value}, variable=name)
    predictions = {"subject": trial.table.subjects(), "predicted": expit(margin) if is_binary else margin}
    results.files["predictions.csv"] = pl.DataFrame(
        predictions | {f"shap_{name}": own for name, own in zip(names, shap.T)}
    )

    plotted = _plotted(trial, names, importance)
    samples = explainer.resampled(options.bootstrap, plotted, seed / "bootstrap")
    as_observed = [exposure, *(trial.covariates[name] for name in names[1:])]
    by_patient = [
        _add_dependence(results, trial, as_observed[j], samples[:, :, k], options) for k, j in enumerate(plotted)
    ]
    results.files["shap.csv"] = pl.concat(by_patient)


def _add_performance(results: Results, boosting: Boosting, margin: np.ndarray, group: str, confidence: float) -> None:
    term = terms.AUROC if boosting.binary else terms.R_SQUARED
    results.add(_METHOD, term, {"estimate": boosting.score(margin)}, group=group)
    if boosting.binary:
        for level, statistics in reliability(expit(margin), boosting.y, confidence=confidence):
            results.add(_METHOD, terms.RELIABILITY, statistics, group=group, level=level)


def _plotted(trial: Trial[Exposure], names: Sequence[str], importance: np.ndarray) -> np.ndarray:
    """The exposure, then the confounders, then the other covariates; each kind from the most important down."""
    confounders = {role.node for role in trial.identification.roles if role.role == "confounder"}
    covariates = sorted(range(1, len(names)), key=lambda j: (names[j] not in confounders, -importance[j]))
    return np.array([0, *covariates][:_MOST_PLOTTED])


def _add_dependence(
    results: Results, trial: Trial[Exposure], variable: pl.Series, samples: np.ndarray, options: ExposureResponseOptions
) -> pl.DataFrame:
    """Add a variable's SHAP values by decile or level, and return them by patient.

    `spread_lower` and `spread_upper` are centiles of the bootstrap samples. They are no interval for the effect.
    """
    values = variable.to_physical().cast(pl.Float64).to_numpy()
    if variable.name == options.exposure:
        bins, names = exposure_bins(values, trial.cause.on_placebo, _DECILES)
    else:
        bins, names = _covariate_bins(values, levels_of(variable))
    truth = np.full(len(values), np.nan)
    has_truth = options.truth is not None and variable.name in options.truth.effects
    if options.truth and has_truth:
        effect = trial.table.numbers(options.truth.effects[variable.name]).to_numpy()
        truth = effect - effect.mean()

    by_bin = spread_of(bin_means(samples, bins), options.confidence)
    for index, name in enumerate(names[: bins.max() + 1]):
        inside = bins == index
        statistics = {statistic: found[index] for statistic, found in by_bin.items()} | {"n": inside.sum()}
        if has_truth:
            statistics["truth"] = truth[inside].mean()
        at = None if levels_of(variable) else np.median(values[inside])
        results.add(_METHOD, terms.SHAP, statistics, variable=variable.name, level=name, at=at)
    labels = {"subject": trial.table.subjects(), "variable": variable.name, "value": values, "bin": bins + 1}
    return pl.DataFrame(labels | spread_of(samples, options.confidence) | {"truth": truth}, nan_to_null=True)


def _covariate_bins(values: np.ndarray, levels: list[str]) -> tuple[np.ndarray, list[str]]:
    """A category's levels, or a number's deciles. A missing value is in the bin -1."""
    is_known = ~np.isnan(values)
    bins = np.full(len(values), -1)
    bins[is_known] = values[is_known] if levels else quantile_bins(values[is_known], _DECILES)
    return bins, levels or [str(number + 1) for number in range(bins.max() + 1)]
