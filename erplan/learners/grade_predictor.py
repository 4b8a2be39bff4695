"""A whole predictor of the next grade: its inputs, its imputation, its learners, and any calibration."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.learners.encoding import Encoder
from erplan.learners.grade_models import MODELS, Boosted, Forest, Logistic

_LEAST = 2e-3  # no grade is ever ruled out


def never_certain(probabilities: np.ndarray) -> np.ndarray:
    kept = probabilities.astype(float).clip(_LEAST)
    return kept / kept.sum(-1, keepdims=True)


@dataclass(frozen=True)
class Isotonic:
    """For each grade, an increasing map from predicted to observed risk."""

    predicted: tuple[np.ndarray, ...]
    observed: tuple[np.ndarray, ...]

    @classmethod
    def fit(cls, probabilities: np.ndarray, y: np.ndarray) -> "Isotonic":
        from sklearn.isotonic import IsotonicRegression

        fits = [IsotonicRegression().fit(column, y == grade) for grade, column in enumerate(probabilities.T)]
        return cls(tuple(fit.X_thresholds_ for fit in fits), tuple(fit.y_thresholds_ for fit in fits))

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        return never_certain(
            np.array([np.interp(*each) for each in zip(probabilities.T, self.predicted, self.observed)]).T
        )


@dataclass(frozen=True)
class Markov:
    """The table of transitions from the current grade, which is the encoded rows' only content."""

    transitions: np.ndarray

    @classmethod
    def fit(cls, current: np.ndarray, y: np.ndarray, grades: int) -> "Markov":
        counts = np.bincount(current * grades + y, minlength=grades**2).reshape(grades, grades) + 0.5
        return cls(counts / counts.sum(1, keepdims=True))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.transitions[(x[:, 0] if x.shape[1] == 1 else x.argmax(1)).astype(int)][None]


@dataclass(frozen=True)
class GradePredictor:
    """The average of its members. The encoder, and so the imputation, is learned from the training rows alone."""

    encoder: Encoder
    members: tuple[Forest | Boosted | Logistic | Markov, ...]
    calibration: Isotonic | None = None

    @classmethod
    def fit(
        cls, frame: pl.DataFrame, y: np.ndarray, grades: int, settings: Mapping[str, tuple[float, ...]], seed: int
    ) -> "GradePredictor":
        """With no `settings` of any learner, `frame` is the current grade alone, and this is the Markov model."""
        encoder = Encoder.of(frame)
        if not settings:
            return cls(encoder, (Markov.fit(frame.to_series().to_physical().to_numpy().astype(int), y, grades),))
        x = encoder(frame)
        return cls(encoder, tuple(MODELS[learner].fit(x, y, grades, own, seed) for learner, own in settings.items()))

    def each(self, frame: pl.DataFrame) -> list[np.ndarray]:
        """For each member, settings x rows x grades."""
        x = self.encoder(frame)
        return [never_certain(member(x)) for member in self.members]

    def __call__(self, frame: pl.DataFrame) -> np.ndarray:
        return self.on_matrix(self.encoder(frame))

    def on_matrix(self, x: np.ndarray) -> np.ndarray:
        """Rows x grades, from rows that the encoder has made."""
        mean = np.mean([never_certain(member(x)[0]) for member in self.members], axis=0)
        return self.calibration(mean) if self.calibration else mean
