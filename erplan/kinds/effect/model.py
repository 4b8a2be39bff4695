"""What every outcome's model is given, and what it provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from erplan.data.outcome import Outcome
from erplan.inference.estimate import Estimate
from erplan.inference.hypotheses import ChiSquare, Contrast
from erplan.inference.joint import Estimates
from erplan.kinds.effect.specification import Specification
from erplan.models.design import Column, Covariates, Design
from erplan.results import Term

ARM = " arm"  # no column of a data set starts with a blank

Compare = Callable[[str, str], Contrast]


class ArmMean(Protocol):
    @property
    def reason(self) -> str: ...

    def interval(self, confidence: float) -> dict[str, float]: ...


@dataclass(frozen=True)
class Comparison:
    """The rows of one analysis, as arrays. `arm` numbers the `arms`, of which control is the first.

    `covariates` include the strata. `chances` are each row's probability of each arm, where treatment is confounded.
    """

    arms: tuple[str, ...]
    arm: np.ndarray
    patient: np.ndarray
    outcome: Outcome
    covariates: Covariates
    strata: np.ndarray
    chances: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "Comparison":
        return replace(
            self,
            arm=self.arm[rows],
            patient=self.patient[rows],
            outcome=self.outcome[rows],
            covariates=self.covariates[rows],
            strata=self.strata[rows],
            chances=None if self.chances is None else self.chances[rows],
        )

    def rows_of(self, arm: str) -> np.ndarray:
        return self.arm == self.arms.index(arm)

    def pair(self, arm: str, versus: str) -> "Comparison":
        """These two arms alone, with `arm` second."""
        both = self[self.rows_of(arm) | self.rows_of(versus)]
        return replace(both, arms=(versus, arm), arm=both.rows_of(arm).astype(int), chances=None)

    def patients(self, arm: str) -> int:
        return len(np.unique(self.patient[self.rows_of(arm)]))

    @property
    def arm_design(self) -> Design:
        return Design.of_factor(ARM, self.arms, self.arm)


class Model(ABC):
    """One method's analysis of one type of outcome. Nothing is fitted until it is asked for."""

    def __init__(self, data: Comparison, specification: Specification) -> None:
        self.data = data
        self.specification = specification
        self.options = specification.options

    @abstractmethod
    def compare(self, term: Term) -> Compare:
        """The function that gives a term for an arm against another."""

    def mean(self, arm: str) -> ArmMean:
        raise NotImplementedError

    def of_all_arms(self, term: Term) -> ChiSquare | None:
        """A test's version for all the arms at once, if it has one."""
        return None

    def checks(self) -> dict[Term, ChiSquare | Estimate]:
        """What the model tells of its own assumptions."""
        return {}

    def events(self, arm: str) -> int | None:
        """The arm's number of events, if the outcome has such a thing."""
        return int(self.data.outcome.events[self.data.rows_of(arm)].sum())

    def obstacle(self, arm: str) -> str:
        """What it is about an arm that can leave a quantity without an estimate. Empty if there is nothing."""
        if self.data.patients(arm) == 0:
            return f"no patient in the arm {arm} could be analysed"
        if self.events(arm) == 0:
            return f"no patient in the arm {arm} had the event"
        if self.data.patients(arm) == 1:
            return f"the arm {arm} has one patient"
        return ""

    def covariates_in_the_way(self, arm: str, versus: str | None) -> list[str]:
        """The covariates whose effects cannot be told from this arm's."""
        return []


class Regression(Model):
    """A model with a linear predictor in the arm and the covariates."""

    @abstractmethod
    def fit(self, design: Design) -> Estimates[Column]: ...

    @cached_property
    def covariates(self) -> Covariates:
        if self.specification.endpoint.stratifies_the_hazard:
            return self.data.covariates.without(self.options.strata)
        return self.data.covariates

    @cached_property
    def design(self) -> Design:
        return self.data.arm_design + self.covariates.design

    @cached_property
    def coefficients(self) -> Estimates[Column]:
        return self.fit(self.design)

    def by_arm(self, coefficients: Estimates[Column]) -> Estimates[str]:
        """Each arm's linear predictor at the typical covariates. Their differences are those of its coefficients."""
        arms = len(self.data.arms)
        rows = np.hstack([np.eye(arms), np.tile(self.covariates.typical_row(), (arms, 1))])
        return coefficients.transformed(self.data.arms, rows)

    def trend(self, dose: np.ndarray) -> Estimate:
        """The slope of the linear predictor on dose, with dose in place of the arms."""
        unit = np.ptp(dose) or 1
        columns = (Column(" intercept"), Column(" dose"))
        design = Design(np.column_stack([np.ones(len(dose)), (dose - dose.mean()) / unit]), columns)
        return self.fit(design + self.covariates.design).combination({Column(" dose"): 1 / unit})

    def covariates_in_the_way(self, arm: str, versus: str | None) -> list[str]:
        weights = {Column(ARM, arm): 1.0}
        if versus is not None:
            weights[Column(ARM, versus)] = -1.0
        involved = self.coefficients.confounded_with(weights)
        if not involved:  # the contrast itself is finite, so what is at fault is any free direction
            involved = self.coefficients.undetermined()
        return list(dict.fromkeys(_named(column) for column in involved if not column.variable.startswith(" ")))


def _named(column: Column) -> str:
    return column.variable if column.level is None else f"{column.variable} ({column.level})"
