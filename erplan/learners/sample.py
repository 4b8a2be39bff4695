"""What a learner of treatment effects is fitted on."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sample:
    """`bounds` are those of the expected outcome, where it has any: 0 and 1 for a risk."""

    x: np.ndarray
    y: np.ndarray
    treated: np.ndarray  # 0 or 1
    propensity: np.ndarray
    bounds: tuple[float, float] | None = None

    @property
    def is_binary(self) -> bool:
        return bool(np.isin(self.y, (0, 1)).all())
