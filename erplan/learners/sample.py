"""What a learner of treatment effects is fitted on."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sample:
    x: np.ndarray
    y: np.ndarray
    treated: np.ndarray  # 0 or 1
    propensity: np.ndarray

    @property
    def is_binary(self) -> bool:
        return bool(np.isin(self.y, (0, 1)).all())
