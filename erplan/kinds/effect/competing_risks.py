"""Competing risks: Fine-Gray and cause-specific regression, and Gray's test."""

from erplan.inference import measures
from erplan.inference.hypotheses import ChiSquare
from erplan.inference.joint import Estimates
from erplan.kinds.effect import terms
from erplan.kinds.effect.model import Compare, Comparison, Regression
from erplan.models.cox import cox
from erplan.models.design import Column, Design
from erplan.models.fine_gray import fine_gray
from erplan.models.gray import gray
from erplan.results import Term


class CompetingRisks(Regression):
    """The cause-specific Cox model takes the competing event as censoring. Fine and Gray's keeps it in the risk set."""

    def fit(self, design: Design) -> Estimates[Column]:
        outcome = self.data.outcome
        assert outcome.competing is not None
        return fine_gray(design, outcome.y, outcome.events, outcome.competing, self.data.strata)

    def compare(self, term: Term) -> Compare:
        if term == terms.GRAY:
            return lambda arm, versus: _gray(self.data.pair(arm, versus))
        if term == terms.SUBDISTRIBUTION_HAZARD_RATIO:
            return measures.exponentiated(self.by_arm(self.coefficients))
        outcome = self.data.outcome
        cause_specific = cox(self.design, outcome.y, outcome.events, strata=self.data.strata, ties=self.options.ties)
        return measures.exponentiated(self.by_arm(cause_specific.coefficients))

    def of_all_arms(self, term: Term) -> ChiSquare:
        return _gray(self.data)


def _gray(data: Comparison) -> ChiSquare:
    outcome = data.outcome
    assert outcome.competing is not None
    return gray(outcome.y, outcome.events, outcome.competing, data.arm, len(data.arms), data.strata)
