"""Pseudo-outcomes for a censored time: a number for each patient whose conditional mean is that of the uncensored one.

This is the doubly robust transformation of Rubin and van der Laan (2007). Let Y be what is wanted: min(T, horizon), or
whether the event has happened by the horizon. Let U be the time up to which the patient was followed,

    G(t) = P(not censored up to and at t | x)   and   Q(t) = E[Y | T > t, x].

With K = Y where it was observed, and K = Q(U) where the patient was censored first, the pseudo-outcome is

    Y* = K / G(U-) - sum_{t < U} Q(t) (1 / G(t) - 1 / G(t-)).

Its mean given x is that of Y if either G or Q is right. Each comes from a ridge Cox model with a baseline for each arm.
"""

from dataclasses import dataclass

import numpy as np

from erplan.data.outcome import Outcome
from erplan.models.cox import cox
from erplan.models.design import Column, Design
from erplan.models.risk_sets import divided, from_here_on

_MOST_TIMES = 400  # later times are rounded up to this many, which keeps the cost linear in the patients
_PATIENTS_AT_ONCE = 2000  # only to bound memory
_LEAST_UNCENSORED = 0.02  # so that no weight 1 / G is over 50
_FEWEST_EVENTS = 10  # with fewer, a working model has no covariates
_MOST_LOG_RISK = 5.0


@dataclass(frozen=True)
class Hazard:
    """A working model in one arm: its baseline hazard at each time of the grid, and each patient's relative risk."""

    baseline: np.ndarray
    risk: np.ndarray

    @classmethod
    def of(
        cls, step: np.ndarray, happened: np.ndarray, risk: np.ndarray, gone_first: np.ndarray, times: int
    ) -> "Hazard":
        """Breslow's estimate. Those who are `gone_first` leave the risk set before anything else at their time."""
        at_risk = from_here_on(np.bincount(step, risk, times)) - np.bincount(step, risk * gone_first, times)
        return cls(divided(np.bincount(step, happened, times), at_risk).clip(0, 1), risk)

    def survival(self, patients: np.ndarray) -> np.ndarray:
        """Patients x times: prod (1 - baseline) ^ risk."""
        return np.cumprod((1 - self.baseline) ** self.risk[patients, None], axis=1)


def pseudo_outcomes(
    outcome: Outcome, horizon: float, arm: np.ndarray, x: np.ndarray, restricted_mean: bool = True
) -> np.ndarray:
    """Stand-ins for min(T, horizon), or with `restricted_mean` false for the event having happened by the horizon."""
    time = np.minimum(outcome.y, horizon)
    event = outcome.events & (outcome.y <= horizon)
    censored = ~event & (outcome.y < horizon)
    observed = time.astype(float) if restricted_mean else event.astype(float)
    if not censored.any():
        return observed
    event_risk = _relative_risk(x, time, event, arm)
    censoring_risk = _relative_risk(x, time, censored, arm)

    pseudo = observed.copy()
    for value in np.unique(arm[censored]):
        rows = np.flatnonzero(arm == value)
        grid = _grid(time[rows], horizon)
        step = grid.searchsorted(time[rows])
        # At a tie, events come before censoring.
        of_event = Hazard.of(step, event[rows], event_risk[rows], np.zeros(len(rows)), len(grid))
        of_censoring = Hazard.of(step, censored[rows], censoring_risk[rows], event[rows], len(grid))
        for part in np.array_split(np.arange(len(rows)), len(rows) // _PATIENTS_AT_ONCE + 1):
            q = _expected_from(of_event.survival(part), grid, restricted_mean)
            g = of_censoring.survival(part)
            pseudo[rows[part]] = _transformed(observed[rows[part]], censored[rows[part]], step[part], q, g)
    return pseudo


def _transformed(
    observed: np.ndarray, censored: np.ndarray, step: np.ndarray, q: np.ndarray, g: np.ndarray
) -> np.ndarray:
    """Y* for some patients, each followed up to their own `step` of the grid. q and g are patients x times."""
    patient = np.arange(len(step))
    weight_before = 1 / np.column_stack([np.ones(len(step)), g]).clip(_LEAST_UNCENSORED)  # 1 / G(t-)
    correction_before = np.column_stack([np.zeros(len(step)), np.cumsum(q * np.diff(weight_before), axis=1)])
    k = np.where(censored, q[patient, step], observed)
    return k * weight_before[patient, step] - correction_before[patient, step]


def _expected_from(survival: np.ndarray, grid: np.ndarray, restricted_mean: bool) -> np.ndarray:
    """Q(t): t + (the area under S from t to the horizon) / S(t), or for the event 1 - S(horizon) / S(t)."""
    survival = survival.clip(1e-12)
    if not restricted_mean:
        return 1 - survival[:, -1:] / survival
    areas = survival * np.diff(grid, append=grid[-1])
    return grid + from_here_on(areas.T).T / survival


def _grid(time: np.ndarray, horizon: float) -> np.ndarray:
    grid = np.unique(np.append(time, horizon))
    if len(grid) <= _MOST_TIMES:
        return grid
    return np.unique(np.quantile(grid, np.linspace(0, 1, _MOST_TIMES), method="higher"))


def _relative_risk(x: np.ndarray, time: np.ndarray, happened: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """exp(z'b) from a Cox model of the standardised covariates z, stratified by arm.

    The ridge of 5 + p is the information of about that many events. It keeps the weights steady with many covariates,
    and matters little in a trial with a hundred events or more.
    """
    size = x.shape[1]
    if not size or happened.sum() < _FEWEST_EVENTS:
        return np.ones(len(time))
    z = divided(x - x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 0))
    design = Design(z, tuple(Column(str(j)) for j in range(size)))
    fit = cox(design, time, happened, strata=arm, ties="breslow", ridge=5.0 + size)
    return np.exp(np.clip(z @ fit.coefficients.values, -_MOST_LOG_RISK, _MOST_LOG_RISK))
