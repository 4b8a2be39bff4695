"""A whole predictor of the next grade: its inputs, its imputation, its learners, and any calibration.

A saved model names these classes and their fields, and those of the three learners. Keep the names.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy.special import softmax

from erplan.features.columns import CURRENT_GRADE
from erplan.kinds.adverse_events.boosted import Boosted
from erplan.kinds.adverse_events.forest import Forest
from erplan.kinds.adverse_events.logistic import Logistic
from erplan.learners.encoding import Encoder

# Each learner is given `start`, the log probabilities of the Markov table, and fits all of its settings at once.
Learner = Forest | Boosted | Logistic
LEARNERS: dict[str, type[Learner]] = {"random_forest": Forest, "xgboost": Boosted, "logistic": Logistic}

LEAST_PROBABILITY = 0.002  # holds the log loss of one surprising visit to about 6
_JEFFREYS_COUNT = 0.5


def never_certain(probabilities: np.ndarray) -> np.ndarray:
    raised = probabilities.astype(float).clip(LEAST_PROBABILITY)
    return raised / raised.sum(axis=-1, keepdims=True)


def pooled(members: Sequence[np.ndarray]) -> np.ndarray:
    """The logarithmic pool (Genest and Zidek 1986): p_k is proportional to the geometric mean of the members' p_k.

    The arithmetic mean would be less sure than its members warrant (Ranjan and Gneiting 2010).
    """
    return softmax(np.log(members, dtype=float).mean(axis=0), axis=-1)


@dataclass(frozen=True)
class Isotonic:
    """For each grade, an increasing map from predicted to observed risk (Zadrozny and Elkan 2002), by its knots."""

    predicted: tuple[np.ndarray, ...]
    observed: tuple[np.ndarray, ...]

    @classmethod
    def fit(cls, probabilities: np.ndarray, y: np.ndarray) -> Self:
        from sklearn.isotonic import IsotonicRegression

        fits = [IsotonicRegression().fit(risk, y == grade) for grade, risk in enumerate(probabilities.T)]
        return cls(tuple(fit.X_thresholds_ for fit in fits), tuple(fit.y_thresholds_ for fit in fits))

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        by_grade = zip(probabilities.T, self.predicted, self.observed)
        mapped = [np.interp(risk, predicted, observed) for risk, predicted, observed in by_grade]
        return never_certain(np.column_stack(mapped))


@dataclass(frozen=True)
class GradePredictor:
    """The pool of its members; with none, the Markov table. All of it is learned from the training rows alone."""

    encoder: Encoder
    transitions: np.ndarray  # current grades, in the encoder's order x next grades
    members: tuple[Learner, ...] = ()
    calibration: Isotonic | None = None

    @classmethod
    def fit(
        cls, frame: pl.DataFrame, y: np.ndarray, grades: int, settings: Mapping[str, tuple[float, ...]], seed: int
    ) -> "GradePredictor":
        """With n_jk visits at grade j followed by grade k, the Markov table is (n_jk + 1/2) / sum_k (n_jk + 1/2).

        That is the posterior mean under Jeffreys's prior. `settings` names the learners.
        """
        encoder = Encoder.of(frame)
        x = encoder(frame)
        counts = np.full((grades, grades), _JEFFREYS_COUNT)
        np.add.at(counts, (_current_grade(encoder, x), y), 1)
        markov = cls(encoder, counts / counts.sum(axis=1, keepdims=True))
        start = markov._start(x)
        members = [LEARNERS[name].fit(x, y, start, values, seed) for name, values in settings.items()]
        return replace(markov, members=tuple(members))

    def __call__(self, frame: pl.DataFrame) -> np.ndarray:
        return self.on_matrix(self.encoder(frame))

    def on_matrix(self, x: np.ndarray) -> np.ndarray:
        """Rows x grades, from rows that the encoder has made. Each member is taken at its first setting."""
        probabilities = pooled([by_setting[0] for by_setting in self.of_each_member(x)])
        return self.calibration(probabilities) if self.calibration else probabilities

    def of_each_member(self, x: np.ndarray) -> list[np.ndarray]:
        """For each member, settings x rows x grades. The Markov table counts as one member with one setting."""
        start = self._start(x)
        if not self.members:
            return [never_certain(np.exp(start))[np.newaxis]]
        return [never_certain(member(x, start)) for member in self.members]

    def _start(self, x: np.ndarray) -> np.ndarray:
        return np.log(self.transitions)[_current_grade(self.encoder, x)]


def _current_grade(encoder: Encoder, x: np.ndarray) -> np.ndarray:
    """Each row's line of the Markov table. Two grades have one indicator, and a refit without the grade has none."""
    indicators = x[:, [name == CURRENT_GRADE for name, _ in encoder.meanings]]
    if indicators.shape[1] > 1:
        return indicators.argmax(axis=1)
    return indicators.sum(axis=1).astype(int)
