"""A whole predictor of the next grade: its inputs, its imputation, its learners, and any calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import softmax

from erplan.features.engineering import CURRENT_GRADE
from erplan.kinds.adverse_events.grade_models import MODELS, Boosted, Forest, Logistic
from erplan.learners.encoding import Encoder

_LEAST = 2e-3  # no grade is ever ruled out


def never_certain(probabilities: np.ndarray) -> np.ndarray:
    kept = probabilities.astype(float).clip(_LEAST)
    return kept / kept.sum(-1, keepdims=True)


def pooled(members: Sequence[np.ndarray]) -> np.ndarray:
    """The average on the log scale. That of the probabilities would be less sure than its members warrant."""
    return softmax(np.log(members, dtype=float).mean(0), axis=-1)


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
class GradePredictor:
    """The average of its members; with none, the Markov table. All of it is learned from the training rows alone."""

    encoder: Encoder
    transitions: np.ndarray
    members: tuple[Forest | Boosted | Logistic, ...] = ()
    calibration: Isotonic | None = None

    @classmethod
    def fit(
        cls, frame: pl.DataFrame, y: np.ndarray, grades: int, settings: Mapping[str, tuple[float, ...]], seed: int
    ) -> "GradePredictor":
        encoder = Encoder.of(frame)
        x = encoder(frame)
        counts = np.bincount(_current(encoder, x) * grades + y, minlength=grades**2).reshape(grades, grades) + 0.5
        markov = cls(encoder, counts / counts.sum(1, keepdims=True))
        members = (MODELS[learner].fit(x, y, markov._start(x), own, seed) for learner, own in settings.items())
        return replace(markov, members=tuple(members))

    def __call__(self, frame: pl.DataFrame) -> np.ndarray:
        return self.on_matrix(self.encoder(frame))

    def on_matrix(self, x: np.ndarray) -> np.ndarray:
        """Rows x grades, from rows that the encoder has made."""
        mean = pooled([found[0] for found in self.each(x)])
        return self.calibration(mean) if self.calibration else mean

    def each(self, x: np.ndarray) -> list[np.ndarray]:
        """For each member, settings x rows x grades."""
        start = self._start(x)
        return [never_certain(member(x, start)) for member in self.members] or [never_certain(np.exp(start))[None]]

    def _start(self, x: np.ndarray) -> np.ndarray:
        return np.log(self.transitions)[_current(self.encoder, x)]


def _current(encoder: Encoder, x: np.ndarray) -> np.ndarray:
    """Each row's current grade; 0 throughout where that is no input."""
    own = x[:, np.array(encoder.names)[encoder.owners] == CURRENT_GRADE]
    return own.argmax(1) if own.shape[1] > 1 else own.sum(1).astype(int)
