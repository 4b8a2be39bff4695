"""Gray's (1988) test that the arms have the same cumulative incidence."""

import numpy as np

from erplan.inference.hypotheses import ChiSquare
from erplan.models.aalen_johansen import CumulativeIncidence
from erplan.models.risk_sets import LifeTable, divided, just_before, rows_by_stratum


def gray(
    time: np.ndarray, event: np.ndarray, competing: np.ndarray, arm: np.ndarray, arms: int, strata: np.ndarray
) -> ChiSquare:
    """Scores and their covariances are added over strata. Times have equal weight (rho = 0)."""
    score = np.zeros(arms)
    variance = np.zeros((arms, arms))
    for rows in rows_by_stratum(strata):
        curves = CumulativeIncidence.of(LifeTable.of(time[rows], event[rows], competing[rows], arm[rows], arms))
        score += _score(curves)
        variance += _covariance(curves)
    return ChiSquare.of_score(score, variance)


def _score(curves: CumulativeIncidence) -> np.ndarray:
    """z_k = sum_t (d_k - d R_k / sum_r R_r). R_k = n_k (1 - F_k(t-)) / S_k(t-) is the risk set of arm k, enlarged to
    keep those who had the competing event.
    """
    table = curves.table
    enlarged = divided(table.at_risk * (1 - just_before(curves.incidence, 0)), just_before(curves.survival, 1))
    share = divided(enlarged, enlarged.sum(axis=1, keepdims=True))
    return table.events.sum(axis=0) - table.events.sum(axis=1) @ share


def _covariance(curves: CumulativeIncidence) -> np.ndarray:
    """Gray's equation 2.10, with the corrections for ties that SAS and R's cmprsk make.

    Let h_r = n_r / S_r(t-) and h = sum_r h_r. Under the null hypothesis the common incidence F0 rises by dF0 = d / h.
    With D_kr = h_k ([k = r] - h_r / h), and C_kr(t) = sum_{u > t} D_kr(u) dF0(u) / (1 - F0(u-)), arm r adds

        sum_t a_kr a_jr dF0 / h_r   +   sum_t b_kr b_jr var(the step of its competing incidence)

    to the covariance of z_k and z_j, where b_kr = -C_kr (1 - F0) / S_r and a_kr = D_kr + C_kr + b_kr.
    """
    table = curves.table
    arms = table.at_risk.shape[1]
    survival_before = just_before(curves.survival, 1)
    h = divided(table.at_risk, survival_before)
    total_h = h.sum(axis=1)
    d = table.events.sum(axis=1)
    step_f0 = divided(d, total_h)
    f0 = np.cumsum(step_f0)
    with np.errstate(divide="ignore", invalid="ignore"):
        hazard = np.nan_to_num(step_f0 / (1 - just_before(f0, 0)), posinf=0)
    competing_variance = curves.step_variance(table.competing)

    covariance = np.zeros((arms, arms))
    for r in range(arms):
        big_d = h * (np.eye(arms)[r] - (h[:, r] / total_h)[:, None])
        so_far = np.cumsum(big_d * hazard[:, None], axis=0)
        c = so_far[-1:] - so_far
        b = -c * divided(1 - f0, curves.survival[:, r])[:, None]
        a = big_d + c + b
        with np.errstate(divide="ignore", invalid="ignore"):
            for_ties = np.where((d > 1) & (h[:, r] > 0), 1 - (d - 1) / (total_h * survival_before[:, r] - 1), 1)
        covariance += (a.T * (for_ties * divided(step_f0, h[:, r]))) @ a
        covariance += (b.T * competing_variance[:, r]) @ b
    return covariance
