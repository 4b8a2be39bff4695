"""Cox's proportional-hazards model, with strata, entry times and weights.

statsmodels' PHReg has no weights, and loops over the times of events in Python.

At a time with d tied events, Breslow (1974) compares each with the whole risk set. Efron (1977) reasons that they
happened in some order: the second was compared with a set that had lost, on average, 1/d of each tied patient, the
third with one that had lost 2/d, and so on. So event e has the fraction f_e = 0, 1/d, ..., (d - 1)/d by Efron's method,
and f_e = 0 by Breslow's. Row i then counts in the risk set of event e with

    a_ie = Y_i(t_e) - f_e [row i has an event at t_e].

With r_i = w_i exp(x_i'b), and w_e the mean weight of the events tied with e (Therneau and Grambsch 2000, 3.3 and 7.3):

    S0_e = sum_i a_ie r_i          xbar_e = sum_i a_ie r_i x_i / S0_e          dH_e = w_e / S0_e
    l = sum_{events} w_i x_i'b - sum_e w_e log S0_e
    U = sum_{events} w_i x_i - sum_e w_e xbar_e
    I = sum_e w_e V_e,   where V_e = sum_i a_ie r_i x_i x_i' / S0_e - xbar_e xbar_e'.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from erplan.inference.joint import Estimates
from erplan.inference.sandwich import cluster_sums, robust_covariance
from erplan.models.design import Column, Design
from erplan.models.newton import LogLikelihood, maximise
from erplan.models.risk_sets import RiskSets, rows_by_stratum

Ties = Literal["efron", "breslow"]


@dataclass(frozen=True)
class Moments:
    """One stratum's quantities at some b: `r` for each row, and the others for each event."""

    r: np.ndarray
    log_likelihood: float
    xbar: np.ndarray
    dh: np.ndarray


class Stratum:
    """One stratum's part of the partial likelihood. `rows` are its rows of the whole data; events go in time order."""

    def __init__(
        self,
        rows: np.ndarray,
        x: np.ndarray,
        time: np.ndarray,
        event: np.ndarray,
        weights: np.ndarray,
        risk_sets: RiskSets,
        ties: Ties,
    ) -> None:
        self.rows = rows
        self.x = x - x.mean(axis=0)  # changes no estimate, and keeps rounding error out of what the baseline absorbs
        self.weights = weights
        self.risk_sets = risk_sets
        self.event_rows = np.flatnonzero(event)[np.argsort(time[event], kind="stable")]
        self.event_times = time[self.event_rows]
        self._time_index = risk_sets.times.searchsorted(self.event_times)
        self._d = np.bincount(self._time_index)[self._time_index]
        place_in_tie = np.arange(len(self._d)) - self._time_index.searchsorted(self._time_index)
        self._f = place_in_tie / self._d if ties == "efron" else np.zeros(len(self._d))
        self._w = self._over_ties(weights[self.event_rows]) / self._d

    def moments(self, b: np.ndarray) -> Moments:
        linear = self.x @ b
        linear -= linear.max()  # a constant cancels from the likelihood, and this one prevents overflow
        r = self.weights * np.exp(linear)
        terms = r[:, None] * np.column_stack([np.ones(len(r)), self.x])
        whole_set = self.risk_sets.sum_over_rows(terms)[self._time_index]
        sums = whole_set - self._f[:, None] * self._over_ties(terms[self.event_rows])
        s0 = sums[:, 0]
        log_likelihood = (self.weights * linear)[self.event_rows].sum() - self._w @ np.log(s0)
        return Moments(r, log_likelihood, sums[:, 1:] / s0[:, None], self._w / s0)

    def score(self, at: Moments, g: np.ndarray | float = 1.0) -> np.ndarray:
        """U, with each event's term multiplied by g_e."""
        return (g * self.weights[self.event_rows]) @ self.x[self.event_rows] - (g * self._w) @ at.xbar

    def information(self, at: Moments, g: np.ndarray | float = 1.0) -> np.ndarray:
        """I, with each event's term multiplied by g_e."""
        expected_events = at.r * self._over_events((g * at.dh)[:, None])[:, 0]
        return (self.x.T * expected_events) @ self.x - (at.xbar.T * (g * self._w)) @ at.xbar

    def rounding_error(self, at: Moments) -> float:
        """With entry times S0_e is a difference of two sums, so its relative error is up to eps sum_i r_i / S0_e.

        That matters only as a coefficient runs to infinity, where it would otherwise pass for information.
        """
        return float(np.finfo(float).eps * at.r.sum() * np.abs(at.dh).sum()) if self.risk_sets.has_entry else 0.0

    def score_residuals(self, at: Moments) -> np.ndarray:
        """Each row's share of U: w_i (x_i - xbar) at its own event, less r_i sum_e a_ie (x_i - xbar_e) dH_e."""
        hazard = self._over_events(at.dh[:, None])
        residuals = -at.r[:, None] * (self.x * hazard - self._over_events(at.xbar * at.dh[:, None]))
        mean_xbar = self._over_ties(at.xbar) / self._d[:, None]
        residuals[self.event_rows] += self.weights[self.event_rows, None] * (self.x[self.event_rows] - mean_xbar)
        return residuals

    def _over_ties(self, values: np.ndarray) -> np.ndarray:
        """For each event, the sum over the events at its time."""
        return cluster_sums(values, self._time_index)[self._time_index]

    def _over_events(self, values: np.ndarray) -> np.ndarray:
        """sum_e a_ie values_e, for each row i."""
        sums = self.risk_sets.sum_over_times(cluster_sums(values, self._time_index))
        sums[self.event_rows] -= self._over_ties(self._f[:, None] * values)
        return sums


@dataclass(frozen=True)
class CoxFit:
    """`strata` are those that have an event; no other tells anything."""

    coefficients: Estimates[Column]
    log_likelihood: float
    strata: Sequence[Stratum]
    rows: int

    def score_residuals(self) -> np.ndarray:
        residuals = np.zeros((self.rows, len(self.coefficients.labels)))
        for stratum in self.strata:
            residuals[stratum.rows] = stratum.score_residuals(stratum.moments(self.coefficients.values))
        return residuals

    def robust(self, patient: np.ndarray) -> Estimates[Column]:
        """With the sandwich covariance by patient. For recurrent events that is the model of Lin, Wei, Yang and Ying
        (2000).
        """
        if not self.strata:
            return self.coefficients
        covariance = robust_covariance(self.coefficients.covariance, self.score_residuals(), patient)
        return replace(self.coefficients, covariance=covariance)


def cox(
    design: Design,
    time: np.ndarray,
    event: np.ndarray,
    *,
    strata: np.ndarray | None = None,
    entry: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    ties: Ties = "efron",
    ridge: float = 0.0,
) -> CoxFit:
    """Row i is at risk over (entry_i, time_i]. Tied times must be identical; see `precision.with_exact_ties`."""
    weights = np.ones(len(time)) if weights is None else weights
    parts = []
    for rows in rows_by_stratum(np.zeros(len(time), int) if strata is None else strata):
        if event[rows].any():
            event_times = np.unique(time[rows][event[rows]])
            risk_sets = RiskSets(event_times, time[rows], None if entry is None else entry[rows])
            parts.append(Stratum(rows, design.matrix[rows], time[rows], event[rows], weights[rows], risk_sets, ties))
    return fit_strata(design, parts, ridge)


def fit_strata(design: Design, strata: Sequence[Stratum], ridge: float = 0.0) -> CoxFit:
    """Maximises the sum of the strata's log likelihoods, less ridge b'b / 2."""
    size = len(design.columns)

    def log_likelihood(b: np.ndarray) -> LogLikelihood:
        value = -ridge * (b @ b) / 2
        score = -ridge * b
        information = ridge * np.eye(size)
        rounding_error = 0.0
        for stratum in strata:
            at = stratum.moments(b)
            value += at.log_likelihood
            score += stratum.score(at)
            information += stratum.information(at)
            rounding_error += stratum.rounding_error(at)
        return LogLikelihood(value, score, information, rounding_error)

    maximum = maximise(log_likelihood, np.zeros(size), design.columns)
    return CoxFit(maximum.coefficients, maximum.log_likelihood, strata, len(design.matrix))
