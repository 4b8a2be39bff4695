"""The patients of one analysis as arrays, and what every method answers for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.inference.joint import NO_VARIANCE, UNDETERMINED
from erplan.kinds.repeated_measures.events import PatientCourses
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.kinds.repeated_measures.prepare import PreparedParameter
from erplan.models.design import Covariates
from erplan.models.mixed.mmrm import Measurements
from erplan.trial.checked import Trial, levels_of

NO_STRUCTURE = "no covariance structure could be fitted"


class Target(NamedTuple):
    """An arm's mean, or its difference from the arm `versus`: at a visit, or with None averaged over the visits."""

    arm: str
    versus: str | None
    visit: str | None

    def weights(self, arms: Sequence[str]) -> np.ndarray:
        return np.array([(arm == self.arm) - (arm == self.versus) for arm in arms], float)


@dataclass(frozen=True)
class Tried:
    """A covariance structure, and the `reason` if it was not used."""

    structure: str
    reason: str = ""
    minus_2_log_likelihood: float = np.nan


@dataclass(frozen=True)
class Cohort:
    """`arm` numbers the `arms`, of which control is the first."""

    options: RepeatedMeasuresOptions
    arms: tuple[str, ...]
    visits: tuple[str, ...]
    arm: np.ndarray
    course: PatientCourses
    covariates: Covariates

    @classmethod
    def of(cls, part: PreparedParameter, trial: Trial[pl.Series], options: RepeatedMeasuresOptions) -> "Cohort":
        arm = trial.cause.to_physical().to_numpy().astype(int)
        covariates = Covariates.of(trial.covariates, len(arm))
        return cls(options, tuple(levels_of(trial.cause)), part.visits, arm, part.course[part.analysed], covariates)

    def __getitem__(self, rows: np.ndarray) -> "Cohort":
        return replace(self, arm=self.arm[rows], course=self.course[rows], covariates=self.covariates[rows])

    @property
    def arm_indicators(self) -> np.ndarray:
        return np.eye(len(self.arms))[self.arm]

    @property
    def is_by_visit(self) -> np.ndarray:
        """For each column of the covariates."""
        return np.array([column.variable in self.options.by_visit for column in self.covariates.columns], bool)

    def measurements(self, outcomes: np.ndarray) -> Measurements:
        """The MMRM's data, in which each arm has a mean at each visit. An empty visit keeps only its place."""
        positions = np.flatnonzero((~np.isnan(outcomes)).any(axis=0))
        x = self.covariates.design.matrix
        by_visit = np.hstack([self.arm_indicators, x[:, self.is_by_visit]])
        return Measurements(outcomes[:, positions], by_visit, x[:, ~self.is_by_visit], positions)

    def typical_row(self, rows: np.ndarray) -> np.ndarray:
        """The covariates at which least-squares means are taken. `rows` has a patient for each row of the model."""
        if self.options.mean_weights == "proportional":
            return self.covariates.design.matrix[rows].mean(axis=0)
        return self.covariates.typical_row(rows)

    def explained(self, estimate: Estimate, target: Target) -> Estimate:
        """With a reason that names what the data lack, where the model knows only that it has no estimate."""
        if estimate.reason not in (UNDETERMINED, NO_VARIANCE):
            return estimate
        visits = self.visits if target.visit is None else [target.visit]
        observed = self.course.observed[:, [self.visits.index(visit) for visit in visits]]
        for arm in filter(None, [target.arm, target.versus]):
            if not observed[self.arm == self.arms.index(arm)].any(axis=0).all():
                where = "one of the visits" if target.visit is None else "that visit"
                return replace(estimate, reason=f"no patient in the arm {arm} has an outcome at {where}")
        if estimate.reason == UNDETERMINED:
            return replace(estimate, reason="the data cannot tell it apart from the effects of the covariates")
        return estimate
