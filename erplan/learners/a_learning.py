"""The A-learning losses as the paper has them: M(y, (treated - propensity) * f(x))."""

from dataclasses import dataclass

import numpy as np

from erplan.learners.sample import Sample


@dataclass(frozen=True)
class ALearning:
    """M is (y - v)^2 on a standardised outcome, or y log(1 + exp(-v)) on a binary one.

    Under the second, f estimates the log risk ratio (Chen et al. 2017). Two risks with that ratio and the mean m differ
    by 2 m tanh(f / 2), which is taken at the average risk.
    """

    logistic: bool
    mean: float
    scale: float

    @classmethod
    def of(cls, sample: Sample) -> "ALearning":
        return cls(sample.is_binary, float(sample.y.mean()), float(sample.y.std()))

    def target(self, y: np.ndarray) -> np.ndarray:
        return y if self.logistic else (y - self.mean) / self.scale

    def effect(self, score: np.ndarray) -> np.ndarray:
        return 2 * self.mean * np.tanh(score / 2) if self.logistic else self.scale * score
