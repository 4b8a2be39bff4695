"""A binary outcome: logistic regression with g-computation, Mantel-Haenszel, and exact methods."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from erplan.inference import measures
from erplan.inference.estimate import LOGIT, Level
from erplan.inference.hypotheses import ChiSquare, Contrast
from erplan.inference.joint import UNDETERMINED, Estimates
from erplan.inference.proportions import exact_interval
from erplan.kinds.effect import terms
from erplan.kinds.effect.doubly_robust import doubly_robust_means
from erplan.kinds.effect.model import ARM, Compare, Model, Regression
from erplan.models import two_by_two
from erplan.models.design import Column, Design
from erplan.models.g_computation import ge_covariance, predicted_risks, ye_covariance
from erplan.models.logistic import LogisticFit, logistic
from erplan.models.two_by_two import TwoByTwo
from erplan.results import Term
from erplan.terms import DIFFERENCE


class BinaryModel(Model):
    def obstacle(self, arm: str) -> str:
        if self.events(arm) == self.data.patients(arm) > 0:
            return f"every patient in the arm {arm} had the event"
        return super().obstacle(arm)


class GComputation(BinaryModel, Regression):
    """Each arm's risk is the mean, over all patients, of the risk that a logistic model predicts for them in that arm,
    as in the FDA's 2023 guidance on covariate adjustment.
    """

    def fit(self, design: Design) -> Estimates[Column]:
        return self._logistic(design).coefficients

    def mean(self, arm: str) -> Level:
        return Level(replace(self.risks[arm], bounds=(0, 1)), LOGIT)

    def compare(self, term: Term) -> Compare:
        if term == terms.CONDITIONAL_ODDS_RATIO:
            return measures.exponentiated(self.by_arm(self.coefficients))
        if term == DIFFERENCE:
            return measures.difference(self.risks, span=1)
        return measures.ratio(self.risks) if term == terms.RATIO else measures.odds_ratio(self.risks)

    @cached_property
    def risks(self) -> Estimates[str]:
        data = self.data
        y = data.outcome.y
        if data.chances is not None:
            return doubly_robust_means(data, y, is_risk=True)
        fit = self._logistic(self._working_design(data.arm))
        designs = [self._working_design(np.full(len(y), arm)).matrix for arm in range(len(data.arms))]
        predicted = np.column_stack([predicted_risks(fit, x, y[data.arm == arm]) for arm, x in enumerate(designs)])
        if self.specification.variance == "ye":
            covariance = ye_covariance(y, data.arm, predicted)
        else:
            covariance = ge_covariance(designs, predicted, fit.coefficients.covariance)
        return Estimates(data.arms, predicted.mean(axis=0), covariance)

    def _logistic(self, design: Design) -> LogisticFit:
        return logistic(design, self.data.outcome.y, robust=self.specification.variance == "ge_hc0")

    def _working_design(self, arm: np.ndarray) -> Design:
        """For the patients, were they in these arms."""
        design = Design.of_factor(ARM, self.data.arms, arm)
        covariates = self.covariates.design
        if not self.options.interactions:
            return design + covariates
        for index, name in enumerate(self.data.arms):
            columns = tuple(replace(column, arm=name) for column in covariates.columns)
            design += Design(covariates.matrix * (arm == index)[:, None], columns)
        return design

    def covariates_in_the_way(self, arm: str, versus: str | None) -> list[str]:
        named = super().covariates_in_the_way(arm, versus)
        if named or not self.options.interactions:
            return named
        free = self.fit(self._working_design(self.data.arm)).undetermined()
        return list(dict.fromkeys(column.variable for column in free if column.variable != ARM))


class MantelHaenszel(BinaryModel):
    """Each comparison uses its own two arms, within the plan's strata."""

    def compare(self, term: Term) -> Compare:
        if term == terms.CMH:
            return lambda arm, versus: self._test([self.data.arms.index(versus), self.data.arms.index(arm)])
        by_term: dict[Term, Callable[[TwoByTwo], Contrast]] = {
            DIFFERENCE: two_by_two.ScoreDifference,
            terms.RATIO: two_by_two.common_risk_ratio,
            terms.ODDS_RATIO: two_by_two.common_odds_ratio,
        }
        return lambda arm, versus: by_term[term](self._table(arm, versus))

    def of_all_arms(self, term: Term) -> ChiSquare | None:
        return self._test(list(range(len(self.data.arms))))

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        """Events and patients, by stratum and arm."""
        data = self.data
        events = np.zeros((data.strata.max(initial=0) + 1, len(data.arms)))
        patients = np.zeros_like(events)
        np.add.at(events, (data.strata, data.arm), data.outcome.y)
        np.add.at(patients, (data.strata, data.arm), 1)
        return events, patients

    def _table(self, arm: str, versus: str) -> TwoByTwo:
        return TwoByTwo.of(*self._counts, self.data.arms.index(arm), self.data.arms.index(versus))

    def _test(self, arms: list[int]) -> ChiSquare:
        events, patients = self._counts
        return two_by_two.cochran_mantel_haenszel(events[:, arms], patients[:, arms])


@dataclass(frozen=True)
class ObservedRisk:
    events: int
    patients: int

    @property
    def reason(self) -> str:
        return "" if self.patients else UNDETERMINED

    def interval(self, confidence: float) -> dict[str, float]:
        if not self.patients:
            return dict.fromkeys(["estimate", "lower", "upper"], np.nan)
        return exact_interval(self.events, self.patients, confidence)


class Exact(MantelHaenszel):
    """Clopper-Pearson limits and Fisher's test. Its data have one stratum."""

    def mean(self, arm: str) -> ObservedRisk:
        return ObservedRisk(self.events(arm) or 0, self.data.patients(arm))

    def compare(self, term: Term) -> Compare:
        return lambda arm, versus: two_by_two.FisherTest(self._table(arm, versus))

    def of_all_arms(self, term: Term) -> None:
        return None
