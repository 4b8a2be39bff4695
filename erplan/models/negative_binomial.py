"""Negative binomial regression of counts, with the variance mu + k mu^2."""

from dataclasses import dataclass

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.inference.joint import Estimates
from erplan.models.design import Column, Design
from erplan.models.newton import LogLikelihood, maximise

_LOG_K = Column(" log dispersion")
_LEAST_K = 1e-7  # less than this changes no standard error, and would lose the likelihood its digits
_LEAST_GAIN = 1e-4  # in log likelihood; less is rounding, on the way down to k = 0


@dataclass(frozen=True)
class CountFit:
    coefficients: Estimates[Column]
    dispersion: Estimate


def negative_binomial(design: Design, y: np.ndarray, offset: np.ndarray) -> CountFit:
    """log mu = Xb + offset, with b and k estimated together by maximum likelihood (Lawless 1987).

    The covariance is the inverse observed information of b and k together, as in SAS's GENMOD. R's glm.nb takes the
    expected information at a fixed k instead.

    The score for k at zero is sum_i [(y_i - mu_i)^2 - y_i] / 2. Where that is not positive, there is a maximum at
    k = 0, which is Poisson regression. One large count that is fitted closely can make it so, however much the others
    vary. So a higher maximum is then sought from k = 1.
    """
    x = design.matrix
    size = x.shape[1]
    overall_log_rate = np.log((y.sum() + 0.5) / (np.exp(offset).sum() + 1e-300))
    start = np.linalg.lstsq(x, np.full(len(y), overall_log_rate))[0]
    poisson = maximise(lambda b: _poisson(x, y, offset, b), start, design.columns)
    mu = np.exp(x @ poisson.coefficients.values + offset)
    moment_k = np.sum((y - mu) ** 2 - y) / max(mu @ mu, 1e-6)
    peaks_at_zero = poisson.converged and moment_k < _LEAST_K

    start = np.append(poisson.coefficients.values, np.log(moment_k if moment_k >= _LEAST_K else 1))
    maximum = maximise(lambda both: _negative_binomial(x, y, offset, both), start, (*design.columns, _LOG_K))
    if peaks_at_zero and not maximum.log_likelihood > poisson.log_likelihood + _LEAST_GAIN:
        return CountFit(poisson.coefficients, Estimate(0.0, np.nan))
    joint = maximum.coefficients
    log_k = joint[_LOG_K]
    k = np.exp(log_k.value)
    return CountFit(joint.transformed(design.columns, np.eye(size, size + 1)), Estimate(k, k * log_k.se))


def _poisson(x: np.ndarray, y: np.ndarray, offset: np.ndarray, b: np.ndarray) -> LogLikelihood:
    log_mu = x @ b + offset
    mu = np.exp(log_mu)
    return LogLikelihood(np.sum(y * log_mu - mu), (y - mu) @ x, (x.T * mu) @ x)


def _negative_binomial(x: np.ndarray, y: np.ndarray, offset: np.ndarray, both: np.ndarray) -> LogLikelihood:
    """l_i = sum_{j < y_i} log(1 + k j) + y_i log mu_i - (y_i + 1/k) log(1 + k mu_i), in b and a = log k.

    Lawless's sum over j stands for a ratio of gamma functions, and stays accurate as k nears zero.
    """
    k = np.exp(both[-1])
    log_mu = x @ both[:-1] + offset
    mu = np.exp(log_mu)
    inflation = 1 + k * mu
    log_inflation = np.log1p(k * mu)
    patients_above = len(y) - np.cumsum(np.bincount(y.astype(int)))  # for each j, those with y_i > j
    kj = k * np.arange(len(patients_above))

    value = patients_above @ np.log1p(kj) + np.sum(y * log_mu - (y + 1 / k) * log_inflation)
    score_b = ((y - mu) / inflation) @ x
    score_a = patients_above @ (kj / (1 + kj)) + np.sum(log_inflation / k - (1 + k * y) * mu / inflation)
    information_bb = (x.T * (mu * (1 + k * y) / inflation**2)) @ x
    information_ba = (k * mu * (y - mu) / inflation**2) @ x
    information_aa = np.sum(log_inflation / k - mu / inflation + k * mu * (y - mu) / inflation**2)
    information_aa -= patients_above @ (kj / (1 + kj) ** 2)
    information = np.block([[information_bb, information_ba[:, None]], [information_ba, information_aa]])
    return LogLikelihood(value, np.append(score_b, score_a), information)
