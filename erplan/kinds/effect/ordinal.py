"""An ordinal outcome: proportional odds."""

import numpy as np

from erplan.inference import measures
from erplan.inference.estimate import Estimate
from erplan.inference.hypotheses import ChiSquare
from erplan.inference.joint import Estimates
from erplan.kinds.effect import terms
from erplan.kinds.effect.model import Compare, Regression
from erplan.models.design import Column, Design
from erplan.models.proportional_odds import check_of_proportional_odds, proportional_odds
from erplan.results import Term


class ProportionalOdds(Regression):
    """An odds ratio above 1 means higher categories in the arm."""

    def fit(self, design: Design) -> Estimates[Column]:
        return proportional_odds(design, self.data.outcome.y)

    def compare(self, term: Term) -> Compare:
        return measures.exponentiated(self.by_arm(self.coefficients))

    def checks(self) -> dict[Term, ChiSquare | Estimate]:
        return {terms.PROPORTIONAL_ODDS: check_of_proportional_odds(self.design, self.data.outcome.y, self.data.arm)}

    def events(self, arm: str) -> None:
        return None

    def obstacle(self, arm: str) -> str:
        rows = self.data.rows_of(arm)
        own = self.data.outcome.y[rows]
        others = self.data.outcome.y[~rows]
        if len(own) and len(others) and (own.max() <= np.min(others) or own.min() >= np.max(others)):
            return f"the categories in the arm {arm} lie wholly to one side of the other arms'"
        return super().obstacle(arm)
