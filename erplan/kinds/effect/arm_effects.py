"""Each arm's mean for a continuous or a binary outcome: by ANCOVA, by g-computation, or doubly robust."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from erplan.data.outcome import Outcome
from erplan.errors import Refusal
from erplan.inference.scores import arm_scores
from erplan.kinds.exposure_response.curves import Means
from erplan.kinds.exposure_response.smoothed_estimate import Estimate
from erplan.learners.penalised import fit_penalised
from erplan.models.regression import full_rank, least_squares, logistic


@dataclass(frozen=True)
class Comparison:
    """Arms are numbered from 0 (control). For each column of `x`, `factors` is the categorical covariate that it codes,
    or -1, and `in_strata` is whether that is one of the `strata`. `chances` are given where treatment is confounded."""

    outcome: Outcome
    arm: np.ndarray
    x: np.ndarray
    factors: np.ndarray
    strata: np.ndarray
    in_strata: np.ndarray
    chances: np.ndarray | None

    @property
    def arms(self) -> int:
        return int(self.arm.max()) + 1

    @property
    def indicators(self) -> np.ndarray:
        return np.eye(self.arms)[self.arm]

    def __getitem__(self, rows: np.ndarray) -> "Comparison":
        chances = None if self.chances is None else self.chances[rows]
        return replace(
            self,
            outcome=self.outcome[rows],
            arm=self.arm[rows],
            x=self.x[rows],
            strata=self.strata[rows],
            chances=chances,
        )


def usable(treatment: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Which columns of x add something to the others. Refused if the covariates decide the treatment."""
    centred = x - x.mean(0)
    kept = full_rank(np.c_[np.ones(len(x)), centred * (np.ptp(x, axis=0) > 0)])[1:]
    if not full_rank(np.c_[centred[:, kept], treatment]).all():
        raise Refusal(
            "The covariates tell the arms apart exactly, so the effect cannot be told from theirs. Remove the one "
            "that does."
        )
    return kept


def continuous(data: Comparison, robust: bool) -> Means:
    """Least-squares means: at the mean of each number, and with equal weight on each category's levels, as in SAS."""
    if data.chances is not None:
        return doubly_robust(data, data.outcome.y, risk=False)
    kept = usable(data.indicators, data.x)
    levels = np.array([(data.factors[kept] == factor).sum() + 1 for factor in data.factors[kept]])
    reference = np.where(data.factors[kept] >= 0, 1 / levels, data.x[:, kept].mean(0))
    fit = least_squares(np.c_[data.indicators, data.x[:, kept] - reference], data.outcome.y, robust)
    return Means(fit.coefficients[: data.arms], fit.covariance[: data.arms, : data.arms], fit.df, risk=False)


def binary(data: Comparison, variance: str, interactions: bool) -> tuple[Means, Means]:
    """Each arm's marginal risk, and the arms' coefficients in the logistic model without interactions."""
    y, x, arms = data.outcome.y, _standardised_covariates(data), data.arms
    fit = main = logistic(np.c_[data.indicators, x], y, arms, robust=variance == "ge_hc0")
    conditional = Means(main.coefficients[:arms], main.covariance[:arms, :arms], np.inf, risk=False)
    if data.chances is not None:
        return doubly_robust(data, y, risk=True), conditional

    def design(indicators: np.ndarray) -> np.ndarray:
        return np.hstack([indicators, *((x * column[:, None] for column in indicators.T) if interactions else [x])])

    if interactions:
        if not full_rank(design(data.indicators)).all():
            raise Refusal(
                "A covariate's level is absent from an arm, so its interaction has no estimate. Pool levels, or drop "
                "`interactions`."
            )
        fit = logistic(design(data.indicators), y, 0, robust=variance == "ge_hc0")
    designs = [design(np.tile(row, (len(y), 1))) for row in np.eye(arms)]
    risks = np.array([expit(each @ fit.coefficients) for each in designs]).T
    if variance == "ye":
        covariance = _ye(y, data.arm, risks)
    else:  # Ge et al. (2011): the delta method, with the covariates held fixed
        gradients = np.array([(risk * (1 - risk)) @ each / len(y) for risk, each in zip(risks.T, designs)])
        covariance = gradients @ fit.covariance @ gradients.T
    return Means(risks.mean(0), covariance, np.inf, risk=True), conditional


def doubly_robust(data: Comparison, y: np.ndarray, risk: bool) -> Means:
    """Augmented inverse-probability weighting, with a regression in each arm.

    The variance is that of the scores, with each residual as it would be had its patient been left out.
    """
    x = np.c_[np.ones(len(y)), _standardised_covariates(data)]
    chances = np.tile(np.bincount(data.arm) / len(y), (len(y), 1)) if data.chances is None else data.chances
    expected, inflated = np.empty((len(y), data.arms)), y.astype(float)
    for arm in range(data.arms):
        rows = data.arm == arm
        # The slight ridge lets a level that an arm lacks, or one without events, take the arm's own mean.
        fit = fit_penalised(
            x[rows], y[rows], np.zeros(x.shape[1], int), risk, np.r_[1e-9, np.full(x.shape[1] - 1, 0.1)]
        )
        linear = x @ fit.coefficients
        expected[:, arm] = expit(linear) if risk else linear
        leverage = fit.weights * ((x[rows] @ np.linalg.inv(fit.information)) * x[rows]).sum(1)
        inflated[rows] = fit.fitted + (y[rows] - fit.fitted) / (1 - leverage).clip(0.1)
    values = arm_scores(y, data.arm, expected, chances).mean(0)
    return Means(values, np.cov(arm_scores(inflated, data.arm, expected, chances).T) / len(y), np.inf, risk)


def trend(data: Comparison, dose: np.ndarray, robust: bool) -> Estimate:
    """The slope on dose in place of the arms: of the mean, or of the log odds."""
    design, y = np.c_[dose, np.ones(len(dose)), _standardised_covariates(data)], data.outcome.y
    fit = logistic(design, y, 2, robust) if data.outcome.type == "binary" else least_squares(design, y, robust)
    return Estimate(fit.coefficients[0], np.sqrt(fit.covariance[0, 0]), fit.df)


def _standardised_covariates(data: Comparison) -> np.ndarray:
    x = data.x[:, usable(data.indicators, data.x)]
    return (x - x.mean(0)) / x.std(0)


def _ye(y: np.ndarray, arm: np.ndarray, risks: np.ndarray) -> np.ndarray:
    """Ye et al. (2023), which holds under simple randomisation even if the model is wrong."""
    arms, overall = risks.shape[1], np.cov(risks.T)
    within = np.array([np.cov(y[arm == a], risks[arm == a].T)[0] for a in range(arms)])
    cross = within[:, 1:]
    residual = within[:, 0] - 2 * cross.diagonal() + overall.diagonal()
    return (np.diag(residual * len(y) / np.bincount(arm)) + cross + cross.T - overall) / len(y)
