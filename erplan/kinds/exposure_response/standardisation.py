"""Standardisation, or g-computation: a model's mean response over the trial's patients, were they all in a scenario."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.special import expit

from erplan.inference.estimate import IDENTITY, LOGIT, Scale
from erplan.inference.joint import Estimates, Label
from erplan.inference.rubin import pooled_jointly
from erplan.inference.sandwich import cluster_sums
from erplan.kinds.exposure_response.intervals import Responses
from erplan.kinds.exposure_response.observations import Observations, Scenario
from erplan.models.design import Column, Covariates


class ResponseModel(ABC):
    """g(E[y]) = E b_E + C b_C, where g is the logit for a risk. Only the columns E depend on the exposure.

    `coefficients` are b_E and then b_C, and `own_covariate_columns` is C for the rows as they were observed.
    """

    data: Observations
    coefficients: Estimates[Column]
    own_covariate_columns: np.ndarray
    risk_scale: Scale = LOGIT

    @property
    @abstractmethod
    def parameters(self) -> float:
        """The number of coefficients, or the effective number."""

    @abstractmethod
    def exposure_columns(self, scenario: Scenario) -> np.ndarray:
        """E. It may have one row that stands for all."""

    @abstractmethod
    def covariate_columns(self, covariates: Covariates) -> np.ndarray:
        """C."""

    def is_defined_at(self, exposure: float) -> bool:
        return True

    @property
    def scale(self) -> Scale:
        """That on which the limits of a mean response are made."""
        return self.risk_scale if self.data.is_risk else IDENTITY

    @property
    def aic(self) -> float:
        """-2 log likelihood + 2 x parameters. As in R, the variance of a continuous outcome counts as one."""
        x = np.hstack([self.exposure_columns(self.data.as_observed), self.own_covariate_columns])
        parameters = self.parameters if self.data.is_risk else self.parameters + 1
        return 2 * parameters - 2 * log_likelihood(self.data, x @ self.coefficients.values)

    def predicted(self, scenario: Scenario, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's response mu_i, and the gradient of sum_i w_i mu_i in the coefficients."""
        e = self.exposure_columns(scenario)
        c = self.own_covariate_columns if scenario.covariates is None else self.covariate_columns(scenario.covariates)
        b_e, b_c = np.split(self.coefficients.values, [e.shape[1]])
        linear = e @ b_e + c @ b_c
        mu = expit(linear) if self.data.is_risk else linear
        slope = weights * mu * (1 - mu) if self.data.is_risk else weights
        return mu, np.append(slope @ np.broadcast_to(e, (len(mu), e.shape[1])), slope @ c)

    def means(self, scenarios: Mapping[Label, Sequence[Scenario]], rows: np.ndarray | None = None) -> Estimates[Label]:
        """For each label, m = the mean of mu_i over these rows and over that label's scenarios.

        The covariance is J V J' + sum_c d_c d_c'. The first part is the coefficients', by the delta method. The second
        is that of the sample of patients, where d_c is the sum of (mu_i - m) / n over the rows of patient c.
        """
        weights = np.ones(len(self.data)) if rows is None else rows.astype(float)
        weights /= weights.sum()
        values = []
        jacobian = []
        deviations = []
        for alike in scenarios.values():
            predictions = [self.predicted(scenario, weights) for scenario in alike]
            mu = np.mean([each for each, _ in predictions], axis=0)
            values.append(weights @ mu)
            jacobian.append(np.mean([gradient for _, gradient in predictions], axis=0))
            deviations.append(weights * (mu - weights @ mu))
        d = cluster_sums(np.transpose(deviations), self.data.patient)
        linearised = self.coefficients.transformed(tuple(scenarios), np.array(jacobian))
        covariance = linearised.covariance + d.T @ d
        return Estimates(linearised.labels, np.array(values), covariance, linearised.df, linearised.free)


def responses(
    models: Sequence[ResponseModel], scenarios: Mapping[Label, Sequence[Scenario]], rows: np.ndarray | None = None
) -> Responses[Label]:
    """There is a model for each imputation of the confounders, or else just one."""
    return Responses(pooled_jointly([model.means(scenarios, rows) for model in models]), models[0].scale)


def responses_at(models: Sequence[ResponseModel], exposures: Iterable[float]) -> Responses[float]:
    return responses(models, {exposure: [models[0].data.at(exposure)] for exposure in exposures})


def log_likelihood(data: Observations, linear: np.ndarray) -> float:
    """Binomial or normal, at a linear predictor, with the rows taken as independent."""
    if data.is_risk:
        return float(np.sum(data.y * linear - np.logaddexp(0, linear)))
    variance = max(np.mean((data.y - linear) ** 2), np.finfo(float).tiny)
    return float(-len(data) / 2 * (np.log(2 * np.pi * variance) + 1))
