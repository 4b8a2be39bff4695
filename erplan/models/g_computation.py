"""G-computation: every patient's risk in each arm by a logistic model, and the covariance of their means."""

import numpy as np

from erplan.models.logistic import LogisticFit


def predicted_risks(fit: LogisticFit, x: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """If none or all of an arm's patients had the event, its coefficient is infinite, and outweighs any covariate."""
    if len(observed) == 0:
        return np.full(len(x), np.nan)
    if np.ptp(observed) == 0:
        return np.full(len(x), observed[0])
    return fit.risks(x)


def ye_covariance(y: np.ndarray, arm: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Ye, Bannick, Yi and Shao (2023), which holds under simple randomisation even if the model is wrong.

    With m_a the predictions under arm a, pi_a that arm's share, M their covariance over all patients, and C_ab the
    covariance of y with m_b within arm a:

        n V = diag((var_a(y) - 2 C_aa + M_aa) / pi_a) + C + C' - M.
    """
    n, arms = predicted.shape
    if n < 2:
        return np.full((arms, arms), np.nan)
    m = np.cov(predicted.T)
    c = np.full((arms, arms), np.nan)
    own = np.full(arms, np.nan)
    for a in range(arms):
        rows = arm == a
        if rows.sum() > 1:
            variance_of_y, *with_predictions = np.cov(y[rows], predicted[rows].T)[0]
            c[a] = with_predictions
            own[a] = (variance_of_y - 2 * c[a, a] + m[a, a]) / rows.mean()
    return (np.diag(own) + c + c.T - m) / n


def ge_covariance(designs: list[np.ndarray], predicted: np.ndarray, of_coefficients: np.ndarray) -> np.ndarray:
    """Ge et al. (2011): G V G', with the covariates held fixed. Row a of G is the mean of m_a (1 - m_a) x(a)."""
    gradients = np.array([(m * (1 - m)) @ x / len(m) for m, x in zip(predicted.T, designs)])
    return gradients @ of_coefficients @ gradients.T
