"""Recurrent events: the proportional-rates model of Lin, Wei, Yang and Ying (2000)."""

from erplan.inference import measures
from erplan.inference.joint import Estimates
from erplan.kinds.effect.model import Compare, Regression
from erplan.models.cox import cox
from erplan.models.design import Column, Design
from erplan.results import Term


class ProportionalRates(Regression):
    """Andersen and Gill's Cox model on the intervals at risk, with the sandwich covariance by patient."""

    def fit(self, design: Design) -> Estimates[Column]:
        data = self.data
        outcome = data.outcome
        fit = cox(design, outcome.y, outcome.events, strata=data.strata, entry=outcome.start, ties=self.options.ties)
        return fit.robust(data.patient)

    def compare(self, term: Term) -> Compare:
        return measures.exponentiated(self.by_arm(self.coefficients))
