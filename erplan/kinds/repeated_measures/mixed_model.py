"""The method `mmrm`: least-squares means from a mixed model for repeated measures."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.inference.joint import UNDETERMINED, Estimates
from erplan.inference.rubin import pooled
from erplan.kinds.repeated_measures.cohort import NO_STRUCTURE, Cohort, Target, Tried
from erplan.models.design import spreads
from erplan.models.mixed.mmrm import Mmrm
from erplan.models.mixed.reml import RemlFit
from erplan.models.mixed.small_sample import INFERENCE, FTest, with_enough_df

Cell = tuple[str, str]  # an arm and a visit


class LeastSquaresMeans:
    """One fit's mean for each arm at each visit."""

    def __init__(self, cohort: Cohort, model: Mmrm, fit: RemlFit) -> None:
        self.cohort = cohort
        self.data = model.data
        self.fit = fit
        self.parameters = model.parameters(fit.gls)
        self.visits = [cohort.visits[position] for position in self.data.positions]
        self.inference = INFERENCE[cohort.options.df](fit.gls, fit.at, fit.theta.covariance)

    @cached_property
    def means(self) -> Estimates[Cell]:
        b = self.parameters.coefficients
        coefficients = Estimates(
            tuple(range(len(b))), b, self.inference.covariance, self.inference.df, self.parameters.free
        )
        return coefficients.transformed([(arm, visit) for arm in self.cohort.arms for visit in self.visits], self._rows)

    def estimate(self, target: Target) -> Estimate:
        visits = self.cohort.visits if target.visit is None else [target.visit]
        if not set(visits) <= set(self.visits):
            return Estimate.not_estimable(UNDETERMINED)
        by_arm = dict(zip(self.cohort.arms, target.weights(self.cohort.arms)))
        weights = {(arm, visit): by_arm[arm] / len(visits) for arm in by_arm for visit in visits}
        return with_enough_df(self.means.combination(weights))

    def arm_by_visit(self) -> FTest:
        """That each arm's difference from control is the same at every visit at which it has an estimate."""
        control, *others = self.cohort.arms
        contrasts = []
        for arm in others:
            differences = [{(arm, visit): 1.0, (control, visit): -1.0} for visit in self.visits]
            known = [self.means.weights(one) for one in differences if not self.means.confounded_with(one)]
            contrasts += [(later - known[0]) @ self._rows for later in known[1:]]
        if not contrasts:
            return FTest.not_estimable("no difference has an estimate at two visits")
        return self.inference.f_test(np.array(contrasts), self.parameters.coefficients)

    @property
    def minus_2_log_likelihood(self) -> float:
        """As SAS gives it. The term log |X'WX| depends on the covariates' units, which the fit had changed."""
        by_visit = self.cohort.is_by_visit
        log_units = np.log(spreads(self.cohort.covariates.x))
        at_each_visit = np.append(np.zeros(len(self.cohort.arms)), log_units[by_visit])
        of_coefficients = np.append(np.repeat(at_each_visit, len(self.visits)), log_units[~by_visit])
        return float(-2 * self.fit.gls.log_likelihood + 2 * of_coefficients[self.fit.gls.rank.kept].sum())

    @cached_property
    def _rows(self) -> np.ndarray:
        """Each arm's design at the typical covariates, over the rows that have an outcome."""
        typical = self.cohort.typical_row(np.nonzero(self.cohort.course.observed)[0])
        by_visit = self.cohort.is_by_visit
        arms = np.eye(len(self.cohort.arms))
        return np.vstack([self.data.design_at(np.append(arm, typical[by_visit]), typical[~by_visit]) for arm in arms])


class MixedModel:
    """With the first covariance structure that can be fitted. There are several cohorts where a confounder is imputed,
    and then one structure must serve for all.
    """

    def __init__(self, cohorts: Sequence[Cohort]) -> None:
        self.cohort = cohorts[0]
        self.tried: list[Tried] = []
        self.fits: list[LeastSquaresMeans] = []
        if not self.cohort.course.observed.any():
            return
        models = [Mmrm(cohort.measurements(cohort.course.outcomes)) for cohort in cohorts]
        for attempts in zip(*(model.attempts(self.cohort.options.covariance) for model in models)):
            structure = attempts[0].structure
            fits = [attempt.fit for attempt in attempts if attempt.fit]
            if len(fits) == len(models):
                self.fits = [LeastSquaresMeans(*each) for each in zip(cohorts, models, fits)]
                self.tried.append(
                    Tried(structure, "", self.only_fit.minus_2_log_likelihood if self.only_fit else np.nan)
                )
                return
            self.tried.append(Tried(structure, next(attempt.reason for attempt in attempts if attempt.reason)))

    @property
    def only_fit(self) -> LeastSquaresMeans | None:
        return self.fits[0] if len(self.fits) == 1 else None

    def estimate(self, target: Target) -> Estimate:
        if not self.fits:
            return Estimate.not_estimable(NO_STRUCTURE)
        return self.cohort.explained(pooled([fit.estimate(target) for fit in self.fits]), target)

    def arm_by_visit(self) -> FTest:
        if self.only_fit:
            return self.only_fit.arm_by_visit()
        return FTest.not_estimable("it is not pooled over imputations of a confounder" if self.fits else NO_STRUCTURE)
