"""Fine and Gray's (1999) model of the subdistribution hazard.

It is a Cox model in which a patient who has the competing event at T_i stays at risk afterwards, with the weight
G(t-) / G(T_i-): the chance that they would still be uncensored, by the Kaplan-Meier curve G of censoring. Ties are
Breslow's, and the covariance allows for G being estimated, as in SAS's PHREG and R's crr.
"""

from dataclasses import replace

import numpy as np

from erplan.inference.joint import Estimates
from erplan.inference.sandwich import cluster_sums, robust_covariance
from erplan.models.cox import Moments, Stratum, fit_strata
from erplan.models.design import Column, Design
from erplan.models.kaplan_meier import KaplanMeier
from erplan.models.risk_sets import RiskSets, from_here_on, rows_by_stratum


class SubdistributionRiskSets(RiskSets):
    """The usual risk sets, and after them the weighted stay of those with the competing event.

    The weight is a factor for the time, G(t-), times one for the patient, 1 / G(T_i-). So no row need be split.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray, competing: np.ndarray) -> None:
        super().__init__(np.unique(time[event]), time)
        self.time = time
        self.censored = ~event & ~competing
        censoring = KaplanMeier.of(time, self.censored)
        self.time_factor = censoring.just_before(self.times)[:, None]
        self.patient_factor = (competing / censoring.just_before(time))[:, None]
        self._stay = RiskSets(self.times, np.full(len(time), np.inf), entry=time)

    def sum_over_rows(self, values: np.ndarray) -> np.ndarray:
        return super().sum_over_rows(values) + self.time_factor * self._stay.sum_over_rows(self.patient_factor * values)

    def sum_over_times(self, values: np.ndarray) -> np.ndarray:
        stay = self._stay.sum_over_times(self.time_factor * values)
        return super().sum_over_times(values) + self.patient_factor * stay


def fine_gray(
    design: Design, time: np.ndarray, event: np.ndarray, competing: np.ndarray, strata: np.ndarray
) -> Estimates[Column]:
    """Each stratum has its own baseline hazard and its own G (Zhou et al. 2011)."""
    parts = []
    for rows in rows_by_stratum(strata):
        if event[rows].any():
            sets = SubdistributionRiskSets(time[rows], event[rows], competing[rows])
            ones = np.ones(len(rows))
            parts.append(Stratum(rows, design.matrix[rows], time[rows], event[rows], ones, sets, "breslow"))
    fit = fit_strata(design, parts)
    influence = fit.score_residuals()
    for stratum in parts:
        influence[stratum.rows] += _through_censoring(stratum, stratum.moments(fit.coefficients.values))
    return replace(fit.coefficients, covariance=robust_covariance(fit.coefficients.covariance, influence))


def _through_censoring(stratum: Stratum, at: Moments) -> np.ndarray:
    """psi_i = sum_u q(u) / n(u) dM_i(u): how patient i moves the score by way of G.

    n(u) are at risk at u, and M_i is the martingale of i's censoring. Over the patients j with the competing event
    before u, and the events e from u on,

        q(u) = sum_j sum_e (x_j - xbar_e) r_j G(t_e-) / G(T_j-) dH_e,

    which is a difference of products of a sum over j and a sum over e.
    """
    sets = stratum.risk_sets
    assert isinstance(sets, SubdistributionRiskSets)
    times, step = np.unique(sets.time, return_inverse=True)

    def before(values: np.ndarray) -> np.ndarray:
        by_time = cluster_sums(values, step)
        return np.cumsum(by_time, axis=0) - by_time

    def from_then_on(values: np.ndarray) -> np.ndarray:
        return from_here_on(cluster_sums(values, step[stratum.event_rows], len(times)))

    of_patient = sets.patient_factor * at.r[:, None]
    of_event = sets.time_factor[sets.times.searchsorted(stratum.event_times)] * at.dh[:, None]
    q = before(of_patient * stratum.x) * from_then_on(of_event) - before(of_patient) * from_then_on(of_event * at.xbar)
    n = from_here_on(np.bincount(step))[:, None]
    censoring_hazard = np.bincount(step, sets.censored)[:, None] / n
    return sets.censored[:, None] * (q / n)[step] - np.cumsum(q / n * censoring_hazard, axis=0)[step]
