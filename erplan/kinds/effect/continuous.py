"""A continuous outcome: analysis of covariance."""

from functools import cached_property

from erplan.inference import measures
from erplan.inference.estimate import Estimate
from erplan.inference.joint import Estimates
from erplan.kinds.effect.doubly_robust import doubly_robust_means
from erplan.kinds.effect.model import Compare, Regression
from erplan.models.design import Column, Design
from erplan.models.linear import least_squares
from erplan.results import Term


class Ancova(Regression):
    def fit(self, design: Design) -> Estimates[Column]:
        return least_squares(design, self.data.outcome.y, robust=self.specification.variance == "robust")

    @cached_property
    def means(self) -> Estimates[str]:
        """Least-squares means; or under confounding, doubly robust ones."""
        if self.data.chances is not None:
            return doubly_robust_means(self.data, self.data.outcome.y, is_risk=False)
        return self.by_arm(self.coefficients)

    def mean(self, arm: str) -> Estimate:
        return self.means[arm]

    def compare(self, term: Term) -> Compare:
        return measures.difference(self.means)

    def events(self, arm: str) -> None:
        return None
