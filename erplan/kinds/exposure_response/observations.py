"""An analysis's rows, as the arrays that every model of exposure-response is fitted to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from erplan.models.design import Covariates


@dataclass(frozen=True)
class Scenario:
    """An exposure for every row, or one for them all. The rows keep their own covariates unless others are given."""

    exposure: np.ndarray
    on_placebo: np.ndarray
    covariates: Covariates | None = None


@dataclass(frozen=True)
class Observations:
    """`exposure` is zero on placebo, and for a dosed row that is below quantification.

    Where y `is_risk`, its mean lies between 0 and 1: y is an event, or the pseudo-outcome of a censored one. `patient`
    numbers each row's patient from zero.
    """

    exposure: np.ndarray
    on_placebo: np.ndarray
    covariates: Covariates
    y: np.ndarray
    is_risk: bool
    patient: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> "Observations":
        patient = np.unique(self.patient[rows], return_inverse=True)[1]
        return Observations(
            self.exposure[rows], self.on_placebo[rows], self.covariates[rows], self.y[rows], self.is_risk, patient
        )

    @property
    def dosed(self) -> np.ndarray:
        return ~self.on_placebo

    @property
    def has_placebo(self) -> bool:
        return bool(self.on_placebo.any())

    @property
    def patients(self) -> int:
        return int(self.patient.max()) + 1

    @property
    def is_repeated(self) -> bool:
        return self.patients < len(self)

    @property
    def is_bernoulli(self) -> bool:
        """Whether the binomial likelihood is the true one, so that no robust variance is needed."""
        return self.is_risk and not self.is_repeated and bool(np.isin(self.y, (0, 1)).all())

    @property
    def as_observed(self) -> Scenario:
        return Scenario(self.exposure, self.on_placebo)

    def at(self, exposure: float) -> Scenario:
        """Everyone at one exposure. Zero is placebo if the trial has one, and otherwise below quantification."""
        return Scenario(np.array([exposure], float), np.array([exposure == 0 and self.has_placebo]))

    def quantified(self, exposure: np.ndarray) -> np.ndarray:
        """With half the least measured exposure in place of zero, as is usual below quantification (Beal 2001)."""
        return np.where(exposure > 0, exposure, self._least_measured / 2)

    def in_doublings(self, scenario: Scenario) -> np.ndarray:
        """Columns for a model in log exposure: log2(exposure / its median), and an indicator if there is a placebo."""
        median = np.median(self.exposure[self.exposure > 0])
        doublings = np.where(scenario.on_placebo, 0, np.log2(self.quantified(scenario.exposure) / median))
        return np.column_stack([doublings, scenario.on_placebo] if self.has_placebo else [doublings])

    def has_a_logarithm(self, exposure: float) -> bool:
        """Zero has one only as placebo or as below quantification, and so only where some row has that exposure."""
        return exposure > 0 or self.exposure.min() == 0

    def without_covariates(self) -> "Observations":
        return replace(self, covariates=Covariates(np.empty((len(self), 0)), ()))

    def with_half_events(self) -> np.ndarray:
        """y, but where none or all of placebo's n rows have the event, they share half an event or half a non-event.

        Their risk is then (0 + 1/2) / (n + 1), as with Jeffreys's prior, and its log odds are finite. The same holds
        for the dosed rows.
        """
        y = self.y.copy()
        for rows in (self.on_placebo, self.dosed):
            least = 0.5 / (rows.sum() + 1)
            if self.is_risk and rows.any() and not least < y[rows].mean() < 1 - least:
                y[rows] = np.clip(y[rows].mean(), least, 1 - least)
        return y

    @cached_property
    def _least_measured(self) -> float:
        return float(self.exposure[self.exposure > 0].min())
