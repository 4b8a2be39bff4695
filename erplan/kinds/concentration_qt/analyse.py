"""Fits the model, gives the effect at each dose's Cmax with the verdict of ICH E14, and checks the model."""

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.inference.proportions import quantile_bins
from erplan.kinds.concentration_qt import terms
from erplan.kinds.concentration_qt.model import ACTIVE, BASELINE, CONCENTRATION, SQUARE, QtModel
from erplan.kinds.concentration_qt.options import ConcentrationQtOptions
from erplan.kinds.concentration_qt.prepare import Ecgs
from erplan.kinds.concentration_qt.profiles import add_profiles
from erplan.kinds.concentration_qt.terms import LINEAR_MIXED
from erplan.results import Results

_POINTS_OF_THE_LINE = 21
_DECILES = 10


def analyse(options: ConcentrationQtOptions, ecgs: Ecgs) -> Results:
    results = Results()
    complete = ecgs[ecgs.is_complete]
    model = QtModel(complete, options)
    for index, arm in enumerate(ecgs.arms):
        subjects = complete.subject[complete.arm == index]
        counts = {
            "population": len(set(ecgs.subject[ecgs.arm == index])),
            "n": len(set(subjects)),
            "n_ecgs": len(subjects),
        }
        results.add(LINEAR_MIXED, terms.SUBJECTS, counts, arm=arm)
        if index > 0:
            cmax = _cmax(ecgs[ecgs.arm == index])
            results.add(terms.DESCRIPTIVE, terms.CMAX, cmax, arm=arm)
            _add_effect(results, model, cmax["geometric_mean"], options, arm)
    for concentration in options.at:
        _add_effect(results, model, concentration, options, None)
    coefficients = {
        terms.SLOPE: model.coefficient(CONCENTRATION),
        terms.TREATMENT: model.coefficient(ACTIVE),
        terms.BASELINE: model.coefficient(BASELINE),
        terms.QUADRATIC: QtModel(complete, options, quadratic=True).coefficient(SQUARE),
    }
    for term, found in coefficients.items():
        results.add(LINEAR_MIXED, term, found.tested(options.confidence) | _df(found), reason=found.reason)
    _add_random_effects(results, model, options)
    _add_fit_over_deciles(results, model, options.confidence)
    add_profiles(results, ecgs, options.confidence)
    return results


def _cmax(ecgs: Ecgs) -> dict[str, float]:
    """Of each subject's highest concentration, with or without an ECG. One that is never above zero has no logarithm,
    and is left out, which errs on the high side. The coefficient of variation is sqrt(exp(s^2) - 1).
    """
    highest = np.zeros(ecgs.subject.max() + 1)
    np.fmax.at(highest, ecgs.subject, ecgs.concentration)
    logs = np.log(highest[highest > 0])
    cv = np.sqrt(np.expm1(logs.var(ddof=1))) if len(logs) > 1 else np.nan
    return {"n": len(logs), "geometric_mean": np.exp(logs.mean()), "cv_percent": 100 * cv}


def _add_effect(
    results: Results, model: QtModel, concentration: float, options: ConcentrationQtOptions, arm: str | None
) -> None:
    found = model.placebo_corrected(concentration)
    upper = found.interval(terms.E14_CONFIDENCE)["upper"]
    verdict = {
        "upper_90": upper,
        "below_10_ms": np.nan if np.isnan(upper) else upper < terms.THRESHOLD,
        "extrapolated": concentration > model.ecgs.concentration.max(),
    }
    statistics = found.interval(options.confidence) | _df(found) | verdict
    results.add(
        LINEAR_MIXED,
        terms.PLACEBO_CORRECTED,
        statistics,
        arm=arm,
        versus=options.control,
        at=concentration,
        reason=found.reason,
    )


def _df(estimate: Estimate) -> dict[str, float]:
    return {"df": estimate.df if np.isfinite(estimate.df) else np.nan}


def _add_random_effects(results: Results, model: QtModel, options: ConcentrationQtOptions) -> None:
    fit = model.fit
    if fit is None:
        return
    statistics = {"sd_intercept": fit.sd[0], "sd_residual": fit.residual_sd, "singular": fit.singular}
    if model.has_random_slope:
        statistics["sd_slope"] = fit.sd[1] / model.unit
        statistics["correlation"] = fit.g[0, 1] / (fit.sd[0] * fit.sd[1]) if fit.sd[:2].all() else np.nan
    if options.random_period:
        statistics["sd_period"] = fit.sd[-1]
    results.add(LINEAR_MIXED, terms.RANDOM_EFFECTS, statistics)


def _add_fit_over_deciles(results: Results, model: QtModel, confidence: float) -> None:
    """The line, and beside it the mean corrected change in each tenth of the rows on the drug, clustered by subject."""
    if model.fit is None or np.isnan(model.placebo_corrected(model.unit).value):
        return
    for concentration in np.linspace(0, model.unit, _POINTS_OF_THE_LINE):
        results.add(
            LINEAR_MIXED,
            terms.FITTED_LINE,
            model.placebo_corrected(concentration).interval(confidence),
            at=concentration,
        )
    is_active = model.ecgs.arm > 0
    active = model.ecgs[is_active]
    corrected = model.corrected_observations(model.fit.coefficients)[is_active]
    decile = quantile_bins(active.concentration, _DECILES)
    for k in range(decile.max() + 1):
        own = decile == k
        statistics = Estimate.mean_of(corrected[own], active.subject[own]).interval(confidence)
        statistics |= {"n": own.sum(), "concentration": active.concentration[own].mean()}
        results.add(LINEAR_MIXED, terms.DECILE, statistics, level=str(k + 1))
    results.files[terms.ECGS_FILE] = pl.DataFrame(
        {
            "subject": pl.Series(active.subjects).gather(active.subject),
            "arm": pl.Series(active.arms).gather(active.arm),
            "time": pl.Series(active.times).gather(active.time),
            "concentration": active.concentration,
            "corrected": corrected,
            "smoothed": _local_regression(active.concentration / model.unit, corrected),
        }
    )


def _local_regression(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Cleveland's (1979) lowess, without its robust passes, so that it follows the mean as the model does."""
    from statsmodels.nonparametric.smoothers_lowess import lowess

    with np.errstate(invalid="ignore"):  # where most concentrations are tied
        return lowess(y, x, it=0, delta=0.01, return_sorted=False)
