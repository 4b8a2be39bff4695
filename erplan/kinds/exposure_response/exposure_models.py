"""The linear and Emax models of exposure-response, with the covariates entering linearly."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from erplan.kinds.exposure_response.curves import Means
from erplan.kinds.exposure_response.exposure_curve import Exposed
from erplan.kinds.exposure_response.smoothed_estimate import Estimate, cluster_sums
from erplan.kinds.exposure_response.splines import standardised
from erplan.learners import penalised
from erplan.learners.penalised import PenalisedFit, fit_penalised
from erplan.models.regression import full_rank

# The link's dependence on exposure, and its derivatives in the parameters that follow the intercept.
Shape = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Parametric:
    """`parameters` are on the link scale; the first is the intercept at the covariates' means.

    They are empty where the model has no finite fit, and then so is `means`.
    """

    parameters: list[Estimate]
    means: Means | None
    at_bound: bool = False


def linear(data: Exposed, exposures: Iterable[float]) -> Parametric:
    """Parameters: the intercept and the slope."""
    unit, covariates = data.exposure.std(), _covariates(data)
    fit = _fit(data, data.exposure / unit, covariates)
    slope = fit.coefficients[1] / unit
    return _finished(data, fit, covariates, [slope], lambda e: (slope * e, e[:, None]), exposures)


def emax(data: Exposed, exposures: Iterable[float]) -> Parametric:
    """Parameters: E0, Emax and log EC50.

    EC50 is profiled, from a hundredth of the least exposure to ten times the greatest.
    """
    covariates, dosed = _covariates(data), data.exposure[data.exposure > 0]

    def at(log_ec50: float) -> PenalisedFit:
        return _fit(data, data.exposure / (np.exp(log_ec50) + data.exposure), covariates)

    def deviance(log_ec50: float) -> float:
        fitted = at(log_ec50).fitted
        if not data.risk:
            return float(np.mean((data.y - fitted) ** 2) / data.y.var())
        return float(-np.mean(data.y * np.log(fitted + 1e-300) + (1 - data.y) * np.log(1 - fitted + 1e-300)))

    grid = np.linspace(np.log(dosed.min() / 100), np.log(dosed.max() * 10), 15)
    best = int(np.argmin([deviance(value) for value in grid]))
    bracket = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    log_ec50 = minimize_scalar(deviance, bounds=bracket, method="bounded", options={"xatol": 1e-7}).x
    if min(log_ec50 - grid[0], grid[-1] - log_ec50) < 1e-3 or len(np.unique(data.exposure)) < 3:
        return Parametric([], None, at_bound=True)
    fit, ec50 = at(log_ec50), np.exp(log_ec50)
    top = fit.coefficients[1]

    def shape(exposure: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        share = exposure / (ec50 + exposure)
        return top * share, np.c_[share, -top * share * (1 - share)]

    return _finished(data, fit, covariates, [top, log_ec50], shape, exposures)


def _covariates(data: Exposed) -> np.ndarray:
    x = standardised(data.x)
    return x[:, full_rank(x)]


def _fit(data: Exposed, effect: np.ndarray, covariates: np.ndarray) -> PenalisedFit:
    design = np.c_[np.ones(len(effect)), effect, covariates]
    # Next to no penalty: it only keeps a rare category without events from running to infinity.
    return fit_penalised(design, data.y, np.zeros(design.shape[1], int), data.risk, np.full(design.shape[1], 1e-9))


def _finished(
    data: Exposed,
    fit: PenalisedFit,
    covariates: np.ndarray,
    values: list[float],
    shape: Shape,
    exposures: Iterable[float],
) -> Parametric:
    """Errors are the model's own, as R prints them; or robust (HC1, by patient) for repeated or censored outcomes."""
    jacobian = np.c_[np.ones(len(data.y)), shape(data.exposure)[1], covariates]
    (rows, size), patients, residual = jacobian.shape, data.clusters.max() + 1, data.y - fit.fitted
    norms = np.linalg.norm(jacobian, axis=0) + 1e-300
    scaled = jacobian / norms
    bread = np.linalg.inv((scaled.T * fit.weights) @ scaled + 1e-14 * np.eye(size))
    separated = data.risk and bread.diagonal()[1 : 1 + len(values)].max() > 1e6 and fit.weights.min() < 1e-7
    if separated or rows <= size:
        return Parametric([], None)
    covariance, df = (bread, np.inf) if data.risk else (bread * (residual @ residual) / (rows - size), rows - size)
    if data.repeated or (data.risk and not data.bernoulli):
        sums = cluster_sums(scaled * residual[:, None], data.clusters)
        covariance, df = (
            bread @ sums.T @ sums @ bread * patients / (patients - 1) * (rows - 1) / (rows - size),
            patients - 1,
        )
    covariance = covariance / np.outer(norms, norms)
    base = fit.coefficients[0] + covariates @ fit.coefficients[2:]

    def predicted(exposure: float) -> tuple[np.ndarray, np.ndarray]:
        effect, derivatives = shape(np.array([exposure]))
        each = penalised.mean(base + effect, data.risk)
        weight = penalised.slope(each, data.risk) / rows
        return each, np.r_[weight.sum(), weight.sum() * derivatives[0], weight @ covariates]

    errors = np.sqrt(covariance.diagonal().clip(0))
    parameters = [Estimate(value, se, df) for value, se in zip([fit.coefficients[0], *values], errors)]
    return Parametric(
        parameters, Means.by_g_computation(map(predicted, exposures), covariance, data.clusters, df, data.risk)
    )
