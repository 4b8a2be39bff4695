"""A time to event: Cox regression, the log-rank test, and restricted means."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from erplan.inference import measures
from erplan.inference.estimate import Estimate
from erplan.inference.hypotheses import ChiSquare
from erplan.inference.joint import Estimates
from erplan.kinds.effect import terms
from erplan.kinds.effect.doubly_robust import doubly_robust_means
from erplan.kinds.effect.model import ARM, Compare, Comparison, Regression
from erplan.models.censoring import pseudo_outcomes
from erplan.models.cox import CoxFit, cox
from erplan.models.design import Column, Design
from erplan.models.kaplan_meier import KaplanMeier
from erplan.models.log_rank import log_rank
from erplan.models.proportional_hazards import check_of_proportional_hazards
from erplan.results import Term
from erplan.terms import DIFFERENCE


class CoxRegression(Regression):
    """One model of all the arms. A log-rank test of two arms uses those two alone."""

    def fit(self, design: Design) -> Estimates[Column]:
        return self.cox(design).coefficients

    def cox(self, design: Design) -> CoxFit:
        outcome = self.data.outcome
        return cox(
            design, outcome.y, outcome.events, strata=self.data.strata, entry=outcome.start, ties=self.options.ties
        )

    @cached_property
    def main_fit(self) -> CoxFit:
        return self.cox(self.design)

    @cached_property
    def coefficients(self) -> Estimates[Column]:
        return self.main_fit.coefficients

    def compare(self, term: Term) -> Compare:
        if term == terms.HAZARD_RATIO:
            return measures.exponentiated(self.by_arm(self.coefficients))
        if term == terms.LOG_RANK:
            return lambda arm, versus: _log_rank(self.data.pair(arm, versus))
        if term == DIFFERENCE:
            return measures.difference(self.restricted_means, span=self._horizon)
        return measures.ratio(self.restricted_means)

    def of_all_arms(self, term: Term) -> ChiSquare:
        return _log_rank(self.data)

    def mean(self, arm: str) -> Estimate:
        return replace(self.restricted_means[arm], bounds=(0, self._horizon))

    def checks(self) -> dict[Term, ChiSquare | Estimate]:
        overall = KaplanMeier.of(self.data.outcome.y, self.data.outcome.events)
        return {terms.PROPORTIONAL_HAZARDS: check_of_proportional_hazards(self.main_fit, ARM, overall)}

    @cached_property
    def restricted_means(self) -> Estimates[str]:
        """The area under each Kaplan-Meier curve. With covariates it is doubly robust, on pseudo-outcomes."""
        data = self.data
        areas = {}
        for arm in data.arms:
            own = data.outcome[data.rows_of(arm)]
            area = KaplanMeier.of(own.y, own.events).restricted_mean(self._horizon)
            areas[arm] = replace(area, reason=f"{area.reason} in the arm {arm}") if area.reason else area
        unadjusted = Estimates.independent(areas)
        if not data.covariates.columns:
            return unadjusted
        y = pseudo_outcomes(data.outcome, self._horizon, data.arm, data.covariates.x)
        adjusted = doubly_robust_means(data, y, is_risk=False)
        values = np.where(np.isnan(unadjusted.values), np.nan, adjusted.values)
        return replace(adjusted, values=values, reasons=unadjusted.reasons)

    @property
    def _horizon(self) -> float:
        assert self.options.horizon
        return self.options.horizon


def _log_rank(data: Comparison) -> ChiSquare:
    return log_rank(data.outcome.y, data.outcome.events, data.arm, len(data.arms), data.strata)
