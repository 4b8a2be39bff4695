"""The patients of a search for subgroups, with their outcome as one number."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from erplan.data.outcome import Outcome
from erplan.learners.encoding import Encoder
from erplan.models.censoring import pseudo_outcomes


@dataclass(frozen=True)
class Patients:
    """`y` is the outcome as a number: for a time to event, its pseudo-outcome for the time up to `horizon`."""

    covariates: pl.DataFrame
    outcome: Outcome
    y: np.ndarray
    treated: np.ndarray  # 0 or 1
    propensity: np.ndarray
    horizon: float | None = None

    @classmethod
    def of(
        cls,
        covariates: pl.DataFrame,
        outcome: Outcome,
        treated: np.ndarray,
        propensity: np.ndarray | float,
        horizon: float | None = None,
    ) -> Self:
        y = outcome.y
        if horizon:
            y = pseudo_outcomes(outcome, horizon, treated, Encoder.of(covariates)(covariates))
        return cls(covariates, outcome, y, treated, np.full(len(y), propensity), horizon)

    @property
    def risk(self) -> np.ndarray | None:
        """The outcome as a share: the event, or the part of the horizon lost to it. A continuous one has none."""
        if self.horizon:
            return 1 - self.y / self.horizon
        return self.y if self.outcome.type == "binary" else None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray) -> "Patients":
        return Patients(
            self.covariates.filter(rows),
            self.outcome[rows],
            self.y[rows],
            self.treated[rows],
            self.propensity[rows],
            self.horizon,
        )
