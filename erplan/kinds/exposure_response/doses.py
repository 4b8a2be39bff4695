"""The response at each dose: the curve, averaged over the exposures that all dosed patients would have at that dose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.inference.joint import Estimates
from erplan.inference.rubin import pooled, pooled_jointly
from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.exposures import amount_of
from erplan.kinds.exposure_response.intervals import Responses
from erplan.kinds.exposure_response.observations import Observations, Scenario
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.kinds.exposure_response.parametric import regression
from erplan.kinds.exposure_response.prepare import PreparedExposure
from erplan.kinds.exposure_response.splines import Bends
from erplan.kinds.exposure_response.standardisation import ResponseModel
from erplan.models.design import Column, Covariates, Design
from erplan.results import Results
from erplan.trial.checked import levels_of

_CONFOUNDER_KNOTS = 5  # Harrell's (2015) usual number for a spline without a penalty
_SIMULATED_QUANTILES = 100  # which stand for all of a dose's simulated exposures
_MOST_OUTSIDE = 0.05  # the share of a dose's exposures that may lie beyond the trial's before it is marked
_STEP = 1e-4  # in log exposure, for the slope of the curve
_TANGLED = "the effect of the dose on exposure cannot be told apart from that of its confounders"


class DoseShifts:
    """log exposure = shift_dose + the dose's adjustment set + error, by least squares among the dosed rows.

    A row's exposure at another dose is its own times exp(shift_other - shift_own). So it stays tied to that patient's
    covariates, and to whatever else makes their exposure high or low. A numeric confounder has a spline.
    """

    def __init__(
        self, data: Observations, dose: pl.Series, adjustment: pl.DataFrame, confounders: Sequence[str]
    ) -> None:
        self._data = data
        self.levels = [level for level in levels_of(dose) if (dose.filter(data.dosed) == level).any()]
        self._at_level = np.column_stack([(dose == level).to_numpy() for level in self.levels]).astype(float)
        covariates = Covariates.of(adjustment, len(data))[data.dosed].design
        bends = [
            Bends.of(values, _CONFOUNDER_KNOTS)(values)
            for values, column in zip(covariates.matrix.T, covariates.columns)
            if column.variable in confounders
        ]
        x = np.hstack([self._at_level[data.dosed], covariates.matrix, *bends])
        log_exposure = np.log(data.quantified(data.exposure[data.dosed]))
        design = Design(x, tuple(Column(str(j)) for j in range(x.shape[1])))
        fit = regression(design, log_exposure, replace(data[data.dosed], is_risk=False))
        self.shifts = fit.transformed(self.levels, np.eye(len(self.levels), x.shape[1]))

    @property
    def are_estimable(self) -> bool:
        first, *others = self.levels
        return not any(self.shifts.confounded_with({level: 1, first: -1}) for level in others)

    def rescaled(self, level: str, factor: float) -> Scenario:
        """Every row at a tested dose, with its exposure there multiplied by a factor."""
        data = self._data
        log_ratio = self._moves(level) @ self.shifts.values
        return Scenario(factor * data.quantified(data.exposure) * np.exp(log_ratio), np.zeros(len(data), bool))

    def gradient(self, model: ResponseModel, level: str, factor: float) -> np.ndarray:
        """That of the mean response at such a dose, in the shifts."""
        weights = self._data.dosed / self._data.dosed.sum()
        above, _ = model.predicted(self.rescaled(level, factor * np.exp(_STEP)), weights)
        below, _ = model.predicted(self.rescaled(level, factor * np.exp(-_STEP)), weights)
        return (weights * (above - below) / (2 * _STEP)) @ self._moves(level)

    def exponent(self) -> Estimate:
        """The slope of the shifts on log dose, which is 1 where exposure is proportional to dose."""
        levels = [level for level in self.levels if amount_of(level) > 0]
        if len(levels) < 2:
            return Estimate.not_estimable("fewer than two doses are given as amounts")
        log_dose = np.log([amount_of(level) for level in levels])
        centred = log_dose - log_dose.mean()
        return self.shifts.combination(dict(zip(levels, centred / (centred @ centred))))

    def _moves(self, level: str) -> np.ndarray:
        """Rows x levels: 1 for the level that a row goes to, and -1 for its own."""
        return (np.array(self.levels) == level) - self._at_level


@dataclass(frozen=True)
class Regimen:
    """A dose's exposures are a `tested` dose's times a `factor`, or `simulated` ones. Placebo has neither."""

    source: str
    tested: str | None = None
    factor: float = 1.0
    simulated: np.ndarray | None = None
    is_beyond_the_tested: bool = False

    def scenarios(self, shifts: DoseShifts) -> list[Scenario]:
        if self.tested is not None:
            return [shifts.rescaled(self.tested, self.factor)]
        if self.simulated is None:
            return [Scenario(np.zeros(1), np.ones(1, bool))]
        middles = (np.arange(_SIMULATED_QUANTILES) + 0.5) / _SIMULATED_QUANTILES
        return [Scenario(np.array([at]), np.zeros(1, bool)) for at in np.quantile(self.simulated, middles)]

    def exposures(self, shifts: DoseShifts, dosed: np.ndarray) -> np.ndarray:
        if self.tested is not None:
            return shifts.rescaled(self.tested, self.factor).exposure[dosed]
        return np.zeros(1) if self.simulated is None else self.simulated


def add_doses(
    results: Results,
    method: str,
    models: Sequence[ResponseModel],
    frames: Sequence[pl.DataFrame],
    prepared: PreparedExposure,
    options: ExposureResponseOptions,
) -> None:
    """`frames` have the covariates of each model's imputation."""
    dose = prepared.trial.cause.dose
    assert dose is not None
    data = models[0].data
    assignment = prepared.assignment
    shifts = []
    for frame in frames:
        adjustment = pl.DataFrame(column for column in frame if column.name in assignment.adjustment)
        shifts.append(DoseShifts(data, dose, adjustment, assignment.confounders))
    for name in assignment.adjustment:
        results.add(method, terms.DOSE_ADJUSTMENT, {"confounder": name in assignment.confounders}, variable=name)
    regimens = _regimens(data, dose, prepared, options)
    obstacle = assignment.obstacle or ("" if shifts[0].are_estimable else _TANGLED)
    if obstacle:
        for name in regimens:
            results.add(
                method, terms.DOSE_RESPONSE, Estimate.not_estimable(obstacle).interval(), arm=name, reason=obstacle
            )
        return

    means = pooled_jointly([_means(model, own, regimens) for model, own in zip(models, shifts)])
    found = Responses(means, models[0].scale)
    lowest = min(levels_of(dose), key=lambda level: data.exposure[(dose == level).to_numpy()].mean())
    for name, regimen in regimens.items():
        exposures = regimen.exposures(shifts[0], data.dosed)
        centiles = dict(zip(("p05", "median", "p95"), np.quantile(exposures, [0.05, 0.5, 0.95])))
        results.add(method, terms.PREDICTED_EXPOSURE, centiles, arm=name, group=regimen.source)
        outside = _outside_share(exposures, data)
        marks = {"outside_share": outside, "extrapolated": outside > _MOST_OUTSIDE or regimen.is_beyond_the_tested}
        results.add(method, terms.DOSE_RESPONSE, found.level(name).interval(options.confidence) | marks, arm=name)
        if name != lowest:
            difference = found.difference(name, lowest)
            statistics = difference.tested(options.confidence)
            results.add(method, terms.DOSE_DIFFERENCE, statistics, arm=name, versus=lowest, reason=difference.reason)
    exponent = pooled([own.exponent() for own in shifts])
    if exponent.se > 0:
        results.add(method, terms.DOSE_EXPONENT, exponent.interval(options.confidence))


def _regimens(
    data: Observations, dose: pl.Series, prepared: PreparedExposure, options: ExposureResponseOptions
) -> dict[str, Regimen]:
    """An untested dose is scaled from the tested one that is nearest to it in ratio."""
    regimens = {}
    for level in levels_of(dose):
        is_placebo = data.on_placebo[(dose == level).to_numpy()].mean() > 0.5
        regimens[level] = Regimen(terms.FROM_THE_TRIAL, tested=None if is_placebo else level)
    amounts = {level: amount_of(level) for level, own in regimens.items() if own.tested and amount_of(level) > 0}

    def is_beyond(amount: float) -> bool:
        return bool(amounts) and (0 < amount < min(amounts.values()) or amount > max(amounts.values()))

    for name, amount in prepared.further_doses.proportional.items():
        if amount == 0:
            regimens[name] = Regimen(terms.FROM_THE_TRIAL)
            continue
        _, nearest = min((abs(np.log(amount / tested)), level) for level, tested in amounts.items())
        factor = (amount / amounts[nearest]) ** options.dose_exponent
        regimens[name] = Regimen(terms.BY_PROPORTIONALITY, nearest, factor, is_beyond_the_tested=is_beyond(amount))
    for name, exposures in prepared.further_doses.simulated.items():
        regimens[name] = Regimen(terms.SIMULATED, simulated=exposures, is_beyond_the_tested=is_beyond(amount_of(name)))
    return regimens


def _means(model: ResponseModel, shifts: DoseShifts, regimens: Mapping[str, Regimen]) -> Estimates[str]:
    """The uncertainty of the shifts is added by the delta method. It is independent of that of the curve."""
    means = model.means({name: regimen.scenarios(shifts) for name, regimen in regimens.items()}, model.data.dosed)
    gradient = np.zeros((len(regimens), len(shifts.levels)))
    for row, regimen in zip(gradient, regimens.values()):
        if regimen.tested is not None:
            row[:] = shifts.gradient(model, regimen.tested, regimen.factor)
    of_shifts = np.nan_to_num(shifts.shifts.covariance)  # there is none where the dose fixes the exposure
    return replace(means, covariance=means.covariance + gradient @ of_shifts @ gradient.T)


def _outside_share(exposures: np.ndarray, data: Observations) -> float:
    """The share that lie beyond the range of the trial's dosed rows, by more than rounding error."""
    observed = data.exposure[data.dosed]
    is_outside = (exposures < observed.min() * (1 - 1e-9)) | (exposures > observed.max() * (1 + 1e-9))
    return float(np.mean(is_outside & (exposures > 0)))
