"""The linear, log-linear and Emax models. Covariates enter linearly, and a risk is modelled as log odds."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from erplan.inference.estimate import Estimate
from erplan.inference.joint import Estimates
from erplan.inference.sandwich import robust_covariance
from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.observations import Observations, Scenario
from erplan.kinds.exposure_response.standardisation import ResponseModel, log_likelihood
from erplan.models.design import Column, Covariates, Design, standardised
from erplan.models.linear import least_squares
from erplan.models.logistic import logistic
from erplan.results import Term

_EC50_GRID = 15  # only to find which stretch holds the maximum
_AT_A_BOUND = 1e-3  # in log EC50


def regression(design: Design, y: np.ndarray, data: Observations) -> Estimates[Column]:
    """With the model's own covariance, as R prints it. For repeated or censored outcomes it is the sandwich by patient,
    times m / (m - 1) (n - 1) / (n - p) for m patients, n rows and p coefficients (HC1), on m - 1 degrees of freedom.
    """
    x = design.matrix
    fit = logistic(design, y).coefficients if data.is_risk else least_squares(design, y)
    if data.is_bernoulli or not (data.is_risk or data.is_repeated):
        return fit
    assert fit.free is not None
    m = data.patients
    n = len(y)
    residual_df = max(n - x.shape[1] + fit.free.shape[1], 1)
    residuals = y - (expit(x @ fit.values) if data.is_risk else x @ fit.values)
    dispersion = 1 if data.is_risk else residuals @ residuals / residual_df
    robust = robust_covariance(fit.covariance / dispersion, x * residuals[:, None], data.patient)
    return replace(fit, covariance=m / (m - 1) * (n - 1) / residual_df * robust, df=m - 1)


class ParametricModel(ResponseModel):
    """A model is identified if its dependence on exposure is, whatever becomes of a category without events."""

    is_at_bound = False

    def __init__(self, data: Observations) -> None:
        self.data = data
        self.own_covariate_columns = self.covariate_columns(data.covariates)
        self.coefficients = self._fitted(self.exposure_columns(data.as_observed))

    @abstractmethod
    def reported(self) -> dict[Term, Estimate]:
        """The parameters that results.csv has, in the units of the data."""

    @property
    def is_identified(self) -> bool:
        of_exposure = [found for term, found in self.reported().items() if term not in (terms.INTERCEPT, terms.E0)]
        return not self.is_at_bound and all(found.se > 0 for found in of_exposure)

    @property
    def parameters(self) -> float:
        return np.linalg.matrix_rank(
            np.hstack([self.exposure_columns(self.data.as_observed), self.own_covariate_columns])
        )

    def covariate_columns(self, covariates: Covariates) -> np.ndarray:
        return standardised(covariates.x, self.data.covariates.x)

    def _fitted(self, exposure_columns: np.ndarray) -> Estimates[Column]:
        x = np.hstack([exposure_columns, self.own_covariate_columns])
        return regression(Design(x, tuple(Column(str(j)) for j in range(x.shape[1]))), self._y(), self.data)

    def _y(self) -> np.ndarray:
        return self.data.y

    def _intercept(self) -> Estimate:
        """At the covariates' means."""
        first, *others = self.coefficients.labels
        means = self.own_covariate_columns.mean(axis=0)
        return self.coefficients.combination({first: 1} | dict(zip(others[len(others) - len(means) :], means)))

    def _coefficient(self, index: int, times: float = 1.0) -> Estimate:
        return self.coefficients.combination({self.coefficients.labels[index]: times})


class LinearModel(ParametricModel):
    """intercept + slope x exposure."""

    def exposure_columns(self, scenario: Scenario) -> np.ndarray:
        return np.column_stack([np.ones(len(scenario.exposure)), scenario.exposure / self.data.exposure.std()])

    def reported(self) -> dict[Term, Estimate]:
        return {terms.INTERCEPT: self._intercept(), terms.SLOPE: self._coefficient(1, 1 / self.data.exposure.std())}


class LogLinearModel(ParametricModel):
    """level + slope x log2(exposure). Placebo, where the logarithm has no value, has a level of its own."""

    def exposure_columns(self, scenario: Scenario) -> np.ndarray:
        return np.column_stack([np.ones(len(scenario.exposure)), self.data.in_doublings(scenario)])

    @property
    def is_identified(self) -> bool:
        """Where all dosed rows have one outcome, a slope would come from the half events alone."""
        return super().is_identified and np.ptp(self._y()[self.data.dosed]) > 0

    def is_defined_at(self, exposure: float) -> bool:
        return self.data.has_a_logarithm(exposure)

    def reported(self) -> dict[Term, Estimate]:
        return {terms.SLOPE_PER_DOUBLING: self._coefficient(1)}

    def _y(self) -> np.ndarray:
        return self.data.with_half_events()


class EmaxModel(ParametricModel):
    """E0 + Emax s, where s = exposure / (EC50 + exposure).

    EC50 is profiled, from a hundredth of the least exposure to ten times the greatest. The model is then linearised
    there, with the derivative of s in log EC50, -s (1 - s), as a further column. That column's coefficient is Emax
    times a step in log EC50. It is zero at the maximum, and the covariance is that of nonlinear least squares.
    """

    def __init__(self, data: Observations) -> None:
        self._log_ec50 = np.log(np.median(data.exposure[data.exposure > 0]))
        super().__init__(data)
        measured = data.exposure[data.exposure > 0]
        grid = np.linspace(np.log(measured.min() / 100), np.log(measured.max() * 10), _EC50_GRID)
        best = np.argmin([self._profile(log_ec50) for log_ec50 in grid])
        neighbours = grid[np.clip([best - 1, best + 1], 0, len(grid) - 1)]
        self._log_ec50 = minimize_scalar(self._profile, bounds=neighbours, method="bounded", options={"xatol": 1e-7}).x
        is_at_an_end = np.abs(grid[[0, -1]] - self._log_ec50).min() < _AT_A_BOUND
        self.is_at_bound = is_at_an_end or len(np.unique(data.exposure)) < 3
        self.coefficients = self._fitted(self.exposure_columns(data.as_observed))

    def exposure_columns(self, scenario: Scenario) -> np.ndarray:
        s = _share(scenario.exposure, self._log_ec50)
        return np.column_stack([np.ones(len(s)), s, -s * (1 - s)])

    def reported(self) -> dict[Term, Estimate]:
        emax = self._coefficient(1)
        step = self._coefficient(2, np.divide(1, emax.value))
        log_ec50 = replace(step, value=self._log_ec50).exponentiated()
        return {terms.E0: self._intercept(), terms.MAXIMAL_EFFECT: emax, terms.EC50: log_ec50}

    def _profile(self, log_ec50: float) -> float:
        """Less the log likelihood, with the other parameters at their best."""
        data = self.data
        x = np.column_stack([np.ones(len(data)), _share(data.exposure, log_ec50), self.own_covariate_columns])
        return -log_likelihood(data, x @ self._fitted(x[:, :2]).values)


def _share(exposure: np.ndarray, log_ec50: float) -> np.ndarray:
    return exposure / (np.exp(log_ec50) + exposure)
