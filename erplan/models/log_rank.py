"""The log-rank test."""

import numpy as np

from erplan.inference.hypotheses import ChiSquare
from erplan.models.risk_sets import LifeTable, divided, rows_by_stratum


def log_rank(time: np.ndarray, event: np.ndarray, arm: np.ndarray, arms: int, strata: np.ndarray) -> ChiSquare:
    """Observed less expected events in each arm, added over times and strata (Mantel 1966).

    At a time with d events among n at risk, of whom the shares p are in each arm, d p are expected. Their
    hypergeometric covariance is d (n - d) / (n - 1) (diag(p) - p p').
    """
    excess = np.zeros(arms)
    variance = np.zeros((arms, arms))
    for rows in rows_by_stratum(strata):
        table = LifeTable.of(time[rows], event[rows], group=arm[rows], groups=arms)
        n = table.at_risk.sum(axis=1)
        d = table.events.sum(axis=1)
        p = table.at_risk / n[:, None]
        weight = divided(d * (n - d), n - 1)
        excess += table.events.sum(axis=0) - d @ p
        variance += np.diag(weight @ p) - (p.T * weight) @ p
    return ChiSquare.of_score(excess, variance)
