"""A trial whose true effect is known, as every panel of benchmarks/subgroups.py draws it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from erplan.data.outcome import Outcome
from erplan.kinds.subgroups.patients import Patients

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class DrawnTrial:
    """`effect` is the true effect for the `new` patients, who are not in the trial. `modifiers` name its covariates."""

    covariates: pl.DataFrame
    outcome: Outcome
    arm: np.ndarray
    new: pl.DataFrame
    effect: np.ndarray
    modifiers: frozenset[str] = frozenset()
    horizon: float | None = None
    propensity: np.ndarray | float = 0.5

    @property
    def patients(self):
        return Patients.of(self.covariates, self.outcome, self.arm, self.propensity, self.horizon)
