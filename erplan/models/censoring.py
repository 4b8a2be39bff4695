"""Pseudo-outcomes for a censored time: a number for each patient whose conditional mean is that of the uncensored one.

This is the doubly robust transformation of Rubin and van der Laan (2007). It holds if either of two working models is
right, one for censoring and one for the event; each is a shrunken proportional hazards model with a baseline for each
arm.
"""

import numpy as np

from erplan.data.outcome import Outcome

_MOST_TIMES = 400
_LEAST_UNCENSORED = 0.02


def pseudo_outcomes(
    outcome: Outcome, horizon: float, arm: np.ndarray, x: np.ndarray, restricted_mean: bool = True
) -> np.ndarray:
    """Stand-ins for min(T, horizon), or with `restricted_mean` false for the event having happened by the horizon."""
    time = np.minimum(outcome.y, horizon)
    event = outcome.events & (outcome.y <= horizon)
    censored = ~event & (outcome.y < horizon)
    observed = time if restricted_mean else event.astype(float)
    z = (x - x.mean(0)) / np.maximum(x.std(0), 1e-300)
    event_risk, censoring_risk = (np.exp(_log_risk(z, time, which, arm)) for which in (event, censored))
    pseudo = observed.astype(float)
    for rows in (np.flatnonzero(arm == value) for value in np.unique(arm)):
        if not censored[rows].any():
            continue
        grid = np.unique(np.r_[time[rows], horizon])
        if len(grid) > _MOST_TIMES:
            grid = np.unique(np.quantile(grid, np.linspace(0, 1, _MOST_TIMES), method="higher"))
        step = grid.searchsorted(time[rows])
        # At a tie, events come before censoring.
        event_hazard = _baseline(step, event[rows], event_risk[rows], np.zeros(len(rows)), len(grid))
        censoring_hazard = _baseline(step, censored[rows], censoring_risk[rows], event[rows], len(grid))
        for part in np.array_split(np.arange(len(rows)), len(rows) // 2000 + 1):
            who, at, index = rows[part], step[part], np.arange(len(part))
            surviving = np.cumprod((1 - event_hazard) ** event_risk[who, None], axis=1).clip(1e-12)
            if restricted_mean:
                expected = (
                    grid + np.cumsum((surviving * np.diff(grid, append=horizon))[:, ::-1], axis=1)[:, ::-1] / surviving
                )
            else:
                expected = 1 - surviving[:, -1:] / surviving
            uncensored = np.cumprod((1 - censoring_hazard) ** censoring_risk[who, None], axis=1)
            weight = 1 / np.c_[np.ones(len(who)), uncensored].clip(_LEAST_UNCENSORED)
            correction = np.c_[np.zeros(len(who)), np.cumsum(expected * np.diff(weight), axis=1)]
            known = np.where(censored[who], expected[index, at], observed[who])
            pseudo[who] = known * weight[index, at] - correction[index, at]
    return pseudo


def _baseline(
    step: np.ndarray, happened: np.ndarray, risk: np.ndarray, gone_first: np.ndarray, steps: int
) -> np.ndarray:
    at_risk = np.bincount(step, risk, steps)[::-1].cumsum()[::-1] - np.bincount(step, risk * gone_first, steps)
    return (np.bincount(step, happened, steps) / at_risk.clip(1e-12)).clip(0, 1)


def _log_risk(z: np.ndarray, time: np.ndarray, happened: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """The linear predictor of a ridge Cox model stratified by arm, with Breslow's ties."""
    from scipy.optimize import minimize

    if not z.shape[1] or happened.sum() < 10:
        return np.zeros(len(time))
    strata = [
        (rows, np.unique(time[rows], return_inverse=True)[1]) for rows in (arm == value for value in np.unique(arm))
    ]
    ridge = 5.0 + z.shape[1]

    def loss(beta: np.ndarray) -> tuple[float, np.ndarray]:
        linear = z @ beta
        value, residual = ridge * beta @ beta / 2 - linear @ happened, -happened.astype(float)
        for rows, step in strata:
            risk, count = np.exp(linear[rows].clip(-30, 30)), np.bincount(step, happened[rows])
            at_risk = np.bincount(step, risk)[::-1].cumsum()[::-1]
            value += count @ np.log(at_risk)
            residual[rows] += risk * np.cumsum(count / at_risk)[step]
        return value, ridge * beta + residual @ z

    return (z @ minimize(loss, np.zeros(z.shape[1]), jac=True, method="L-BFGS-B", tol=1e-12).x).clip(-5, 5)
