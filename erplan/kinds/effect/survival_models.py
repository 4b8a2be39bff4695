"""Kaplan-Meier curves, log-rank tests, Cox models and restricted means."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from erplan.data.outcome import Outcome, require_follow_up
from erplan.errors import Refusal
from erplan.kinds.effect.arm_effects import Comparison, doubly_robust, usable
from erplan.kinds.exposure_response.curves import Means
from erplan.kinds.exposure_response.smoothed_estimate import Estimate, cluster_sums, critical_value
from erplan.models.censoring import pseudo_outcomes


@dataclass(frozen=True)
class KaplanMeier:
    """At each time of an event."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray

    @classmethod
    def of(cls, outcome: Outcome) -> "KaplanMeier":
        times, events = np.unique(outcome.y[outcome.events], return_counts=True)
        return cls(times, len(outcome.y) - np.sort(outcome.y).searchsorted(times), events)

    @property
    def survival(self) -> np.ndarray:
        return np.cumprod(1 - self.events / self.at_risk)

    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """95% limits on the log-log scale, with Greenwood's variance, as SAS gives them; NaN once survival is zero."""
        survival = np.where(self.survival > 0, self.survival, np.nan)
        spread = np.exp(critical_value() * np.sqrt(self._greenwood().cumsum()) / np.log(survival))
        return survival ** (1 / spread), survival**spread

    def median(self) -> dict[str, float]:
        """NaN where not reached. A curve that lies at one half gives the middle of that stretch, as in R."""

        def crossing(curve: np.ndarray) -> float:
            reached, passed = (self.times[curve < 0.5 + slack] for slack in (1e-9, -1e-9))
            return np.nan if not len(reached) else (reached[0] + passed[0]) / 2 if len(passed) else reached[0]

        return dict(zip(("estimate", "lower", "upper"), map(crossing, (self.survival, *self.limits()))))

    def restricted_mean(self, horizon: float) -> Estimate:
        areas = self.survival * np.diff(np.minimum(self.times, horizon), append=horizon)
        beyond = areas[::-1].cumsum()[::-1]
        return Estimate(np.r_[self.times, horizon].min() + areas.sum(), np.sqrt(beyond**2 @ self._greenwood()))

    def _greenwood(self) -> np.ndarray:
        left = self.at_risk - self.events
        return np.where(left > 0, self.events / self.at_risk / left.clip(1), 0)


def log_rank(data: Comparison) -> dict[str, float]:
    """Of all the arms that are present, within strata."""
    arm = np.eye(data.arms)[data.arm]
    excess, variance = np.zeros(data.arms), np.zeros((data.arms, data.arms))
    for rows in (data.strata == stratum for stratum in np.unique(data.strata)):
        times, step = np.unique(data.outcome.y[rows], return_inverse=True)
        leaving, events = (
            np.array([np.bincount(step, w, len(times)) for w in (arm[rows].T * by)]).T
            for by in (1, data.outcome.events[rows])
        )
        at_risk = leaving[::-1].cumsum(0)[::-1]
        n, d = at_risk.sum(1), events.sum(1)
        share, weight = at_risk / n[:, None], d * (n - d) / (n - 1).clip(1)
        excess += events.sum(0) - d @ share
        variance += np.diag(weight @ share) - (share.T * weight) @ share
    df = np.linalg.matrix_rank(variance, hermitian=True, rtol=1e-10)
    statistic = excess @ np.linalg.pinv(variance, hermitian=True, rtol=1e-10) @ excess
    return {"chi_square": statistic, "df": df, "p_value": chdtrc(df, statistic)}


def cox(data: Comparison) -> Means:
    """Each arm's log hazard ratio against control, from one model of all arms, with Efron's ties."""
    coefficients, covariance = _cox(data, data.indicators[:, 1:])
    return Means(np.r_[0, coefficients], np.pad(covariance, (1, 0)), np.inf, risk=False)


def cox_trend(data: Comparison, dose: np.ndarray) -> Estimate:
    """The log hazard ratio for a unit of dose."""
    coefficients, covariance = _cox(data, dose[:, None] / dose.std())
    return Estimate(coefficients[0] / dose.std(), np.sqrt(covariance[0, 0]) / dose.std())


def restricted_means(data: Comparison, horizon: float) -> Means:
    """The area under each Kaplan-Meier curve; with covariates, doubly robust on pseudo-outcomes."""
    require_follow_up(data.outcome, horizon, data.arm)
    if data.x.shape[1]:
        return doubly_robust(data, pseudo_outcomes(data.outcome, horizon, data.arm, data.x), risk=False)
    areas = [KaplanMeier.of(data.outcome[data.arm == arm]).restricted_mean(horizon) for arm in range(data.arms)]
    return Means(np.array([area.value for area in areas]), np.diag([area.se**2 for area in areas]), np.inf, risk=False)


def _cox(data: Comparison, treatment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method on Efron's partial likelihood. statsmodels' PHReg agrees, but loops over times in Python."""
    strata = np.unique(data.strata, return_inverse=True)[1]

    def within_strata(columns: np.ndarray) -> np.ndarray:
        left = columns - (cluster_sums(columns, strata) / np.bincount(strata)[:, None])[strata]
        return left * (np.abs(left).max(0) > 1e-10 * np.abs(columns).max(0))

    x, size = within_strata(data.x[:, ~data.in_strata]), treatment.shape[1]
    x = x[:, usable(within_strata(treatment), x)]
    design, likelihood = np.c_[treatment - treatment.mean(0), x / x.std(0)], _Efron(data.outcome, strata)
    beta = np.zeros(design.shape[1])
    value, gradient, information = likelihood(design, beta)
    for _ in range(25):
        covariance = np.linalg.pinv(information, hermitian=True, rtol=1e-15)
        step = covariance @ gradient
        if np.abs(step).max() < 1e-9 and np.linalg.eigvalsh(information)[0] > 1e-7:
            return beta[:size], covariance[:size, :size]
        while not (trial := likelihood(design, beta + step))[0] >= value - 1e-9:
            step /= 2
        beta, (value, gradient, information) = beta + step, trial
    raise Refusal(
        "The Cox model did not converge: an arm or a covariate separates those with events from the rest, so a "
        "hazard ratio is infinite. Pool sparse categories, use `strata` for them, or remove that covariate."
    )


class _Efron:
    """The log partial likelihood with its gradient and information, by cumulative sums within strata."""

    def __init__(self, outcome: Outcome, strata: np.ndarray) -> None:
        self.event = outcome.events
        self.strata = []
        for rows in (np.flatnonzero(strata == stratum) for stratum in range(strata.max() + 1)):
            step = np.unique(outcome.y[rows], return_inverse=True)[1]
            steps = np.sort(step[self.event[rows]])  # one entry for each event
            gone = (np.arange(len(steps)) - steps.searchsorted(steps)) / np.bincount(steps, minlength=1)[steps]
            self.strata.append((rows, step, steps, gone))

    def __call__(self, design: np.ndarray, beta: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        linear = design @ beta
        linear -= linear.max()
        value, expected, outer = linear @ self.event, np.zeros(len(linear)), np.zeros((len(beta), len(beta)))
        for rows, step, steps, gone in self.strata:
            risk, event = np.exp(linear[rows]), self.event[rows]
            moments = risk[:, None] * np.c_[np.ones(len(rows)), design[rows]]
            at_risk = cluster_sums(moments, step)[::-1].cumsum(0)[::-1]
            sums = at_risk[steps] - gone[:, None] * cluster_sums(moments * event[:, None], step)[steps]
            total = sums[:, 0].clip(1e-300)
            hazard, spared = (np.bincount(steps, share / total, len(at_risk)) for share in (1, gone))
            expected[rows] = risk * (hazard.cumsum()[step] - event * spared[step])
            value -= np.log(total).sum()
            outer += (sums[:, 1:] / total[:, None]).T @ (sums[:, 1:] / total[:, None])
        return value, (self.event - expected) @ design, (design.T * expected) @ design - outer
