"""A count of events over a time at risk: negative binomial regression."""

from functools import cached_property

import numpy as np

from erplan.inference import measures
from erplan.inference.estimate import Estimate
from erplan.inference.hypotheses import ChiSquare
from erplan.inference.joint import Estimates
from erplan.kinds.effect import terms
from erplan.kinds.effect.model import Compare, Regression
from erplan.models.design import Column, Design
from erplan.models.negative_binomial import CountFit, negative_binomial
from erplan.results import Term


class NegativeBinomial(Regression):
    def fit(self, design: Design) -> Estimates[Column]:
        return self._fitted(design).coefficients

    @cached_property
    def main_fit(self) -> CountFit:
        return self._fitted(self.design)

    @cached_property
    def coefficients(self) -> Estimates[Column]:
        return self.main_fit.coefficients

    def mean(self, arm: str) -> Estimate:
        """The rate at the typical covariates, as SAS's LSMEANS gives it. Its standard error is that of its log."""
        return self.by_arm(self.coefficients)[arm].exponentiated()

    def compare(self, term: Term) -> Compare:
        return measures.exponentiated(self.by_arm(self.coefficients))

    def checks(self) -> dict[Term, ChiSquare | Estimate]:
        return {terms.DISPERSION: self.main_fit.dispersion}

    def events(self, arm: str) -> int:
        return int(self.data.outcome.y[self.data.rows_of(arm)].sum())

    def _fitted(self, design: Design) -> CountFit:
        outcome = self.data.outcome
        assert outcome.time_at_risk is not None
        return negative_binomial(design, outcome.y, offset=np.log(outcome.time_at_risk))
