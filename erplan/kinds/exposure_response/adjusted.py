"""The rows of the method `adjusted`: the curve, what a reviewer holds it against, and the response at each dose."""

from dataclasses import replace

import numpy as np
import polars as pl

from erplan.kinds.exposure_response.curves import e_value
from erplan.kinds.exposure_response.exposure_curve import AdjustedCurve, Exposed
from erplan.kinds.exposure_response.grid import Grid
from erplan.kinds.exposure_response.prepare import FEWEST_EVENTS, FEWEST_PATIENTS, FEWEST_ROWS
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import levels_of

METHOD = "adjusted"


def add_adjusted(results: Results, data: Exposed, grid: Grid, dose: pl.Series | None, seed: Seed) -> None:
    model = AdjustedCurve(data)
    means = model.means(grid.points)
    critical = means.band(seed.rng())
    grid.add(results, METHOD, [means.interval(index, critical) for index in range(len(grid.points))])
    results.add(METHOD, "flat", model.flat_test())
    for at in grid.points[grid.points > 0]:
        results.add(METHOD, "overlap", at=at, supported_share=model.supported_share(at))
    _add_contrast(results, model, data)
    if data.x.shape[1]:
        crude = AdjustedCurve(replace(data, x=data.x[:, :0], owners=data.owners[:0]))
        _add_curve(results, "unadjusted_curve", crude, grid.points)
    if (data.exposure == 0).any() and _has_a_curve(dosed := data[data.exposure > 0]):
        without = AdjustedCurve(dosed)
        _add_curve(results, "curve_without_placebo", without, grid.points[grid.points >= dosed.exposure.min()])
        results.add(METHOD, "flat_without_placebo", without.flat_test())
    if dose is not None:
        _add_doses(results, model, data, dose)


def _add_curve(results: Results, term: str, model: AdjustedCurve, points: np.ndarray) -> None:
    means = model.means(points)
    for index, at in enumerate(points):
        results.add(METHOD, term, means.interval(index), at=at)


def _has_a_curve(data: Exposed) -> bool:
    enough = len(data.y) >= FEWEST_ROWS and data.clusters.max() + 1 >= FEWEST_PATIENTS and np.ptp(data.exposure) > 0
    return enough and (not data.risk or FEWEST_EVENTS <= data.y.sum() <= len(data.y) - FEWEST_EVENTS)


def _add_contrast(results: Results, model: AdjustedCurve, data: Exposed) -> None:
    """A contrast fixed beforehand, and how strong a confounder would have to be to explain it.

    It is the median exposure against placebo, or without placebo the 90th centile against the 10th.
    """
    dosed = data.exposure[data.exposure > 0]
    low, median, high = np.quantile(dosed, [0.1, 0.5, 0.9], method="nearest")
    reference, at = (0.0, median) if model.has_placebo else (low, high) if low < high else (dosed.min(), dosed.max())
    means = model.means([reference, at])
    results.add(METHOD, "contrast", means.difference(1, 0).tested() | {"reference": reference}, at=at)
    # A difference in means becomes a risk ratio by VanderWeele and Ding's approximation, exp(0.91 d).
    found = means.log_ratio(1, 0) if data.risk else means.difference(1, 0)
    ratio = found.interval(
        lambda value: float(np.exp(np.clip(value * (1 if data.risk else 0.91 / data.y.std()), -30, 30)))
    )
    nearest = float(np.clip(1, ratio["lower"], ratio["upper"]))
    results.add(METHOD, "e_value", at=at, estimate=e_value(ratio["estimate"]), for_limit=e_value(nearest))


def _add_doses(results: Results, model: AdjustedCurve, data: Exposed, dose: pl.Series) -> None:
    """Each dosed patient's exposure is rescaled to every dose, so that it stays tied to their covariates."""
    levels, codes, dosed = levels_of(dose), dose.to_physical().to_numpy(), data.exposure > 0
    own, indicators = data.exposure[dosed], np.eye(len(levels))[codes[dosed]]
    shift = np.linalg.lstsq(np.c_[indicators, data.x[dosed] - data.x[dosed].mean(0)], np.log(own))[0][: len(levels)]
    rescaled = [(own * np.exp(shift[k] - shift[codes[dosed]])).clip(own.min(), own.max()) for k in range(len(levels))]
    # A dose's rows without any exposure (placebo, or below quantification) count at zero, in their share.
    zero = np.array([np.mean(~dosed[codes == k]) for k in range(len(levels))])
    means = model.means([0.0, *rescaled], dosed).mixed(np.c_[zero, np.diag(1 - zero)])
    lowest = int(np.argmin([np.mean(data.exposure[codes == k]) for k in range(len(levels))]))
    for k, level in enumerate(levels):
        results.add(METHOD, "dose_response", means.interval(k), arm=level)
        if k != lowest:
            results.add(
                METHOD, "dose_difference", means.difference(k, lowest).tested(), arm=level, versus=levels[lowest]
            )
