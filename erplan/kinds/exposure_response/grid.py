"""Where along the exposure a curve is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from erplan.inference.proportions import quantile_bins
from erplan.results import Results


@dataclass(frozen=True)
class Grid:
    """Where the plan names exposures, the term `curve` has just those, and `plotted_curve` all the `points`."""

    points: np.ndarray
    asked: tuple[float, ...]

    @classmethod
    def over(cls, exposure: np.ndarray, asked: tuple[float, ...]) -> "Grid":
        points = np.unique(exposure)
        if len(points) > 20:
            centiles = np.quantile(exposure[exposure > 0], np.linspace(0.025, 0.975, 21))
            inner = np.r_[centiles, np.linspace(centiles[0], centiles[-1], 21)]
            points = np.r_[
                points[points == 0], np.clip([float(f"{value:.4g}") for value in inner], centiles[0], centiles[-1])
            ]
        return cls(
            np.unique([float(f"{value:.10g}") for value in (*points, *asked)]),
            tuple(float(f"{at:.10g}") for at in asked),
        )

    def add(self, results: Results, method: str, statistics: Sequence[Mapping[str, float]]) -> None:
        for at, found in zip(self.points, statistics, strict=True):
            if self.asked:
                results.add(method, "plotted_curve", found, at=at)
            if at in self.asked or not self.asked:
                results.add(method, "curve", found, at=at)


def exposure_bins(exposure: np.ndarray, count: int) -> tuple[np.ndarray, list[str]]:
    """Each row's quantile bin, with placebo in one of its own; and the bins' names."""
    dosed, bins = exposure > 0, np.zeros(len(exposure), int)
    bins[dosed] = quantile_bins(exposure[dosed], count) + (not dosed.all())
    return bins, ["placebo"] * (not dosed.all()) + [str(k + 1) for k in range(len(np.unique(bins[dosed])))]
