"""Where along the exposure a curve is given, and the groups of exposure that patients are counted in."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from erplan.inference.proportions import quantile_bins
from erplan.kinds.exposure_response import terms
from erplan.precision import rounded
from erplan.results import Results

_MOST_DISTINCT = 20  # with no more exposures than this, the curve is given at each
_POINTS = 21  # at centiles, and as many again evenly spaced


@dataclass(frozen=True)
class Grid:
    """Where the plan names exposures, the term `curve` has just those, and `plotted_curve` all the `points`."""

    points: np.ndarray
    asked: tuple[float, ...]

    @classmethod
    def over(cls, exposure: np.ndarray, has_placebo: bool, asked: tuple[float, ...]) -> "Grid":
        """Placebo, and the central 95% of the measured exposures."""
        points = np.unique(exposure)
        if len(points) > _MOST_DISTINCT:
            centiles = np.quantile(exposure[exposure > 0], np.linspace(0.025, 0.975, _POINTS))
            evenly = np.linspace(centiles[0], centiles[-1], _POINTS)
            points = np.clip([float(f"{point:.4g}") for point in (*centiles, *evenly)], centiles[0], centiles[-1])
            if has_placebo:
                points = np.append(0, points)
        asked = tuple(rounded(point) for point in asked)
        return cls(np.unique([*(rounded(point) for point in points), *asked]), asked)

    def add(self, results: Results, method: str, at: float, statistics: Mapping[str, float]) -> None:
        if self.asked:
            results.add(method, terms.PLOTTED_CURVE, statistics, at=at)
        if at in self.asked or not self.asked:
            results.add(method, terms.CURVE, statistics, at=at)


def exposure_bins(exposure: np.ndarray, on_placebo: np.ndarray, count: int) -> tuple[np.ndarray, list[str]]:
    """Each row's bin, and the bins' names: placebo if there is one, and then quantiles of the dosed rows from 1."""
    names = [terms.PLACEBO] if on_placebo.any() else []
    quantile = quantile_bins(exposure[~on_placebo], count)
    bins = np.zeros(len(exposure), int)
    bins[~on_placebo] = len(names) + quantile
    return bins, names + [str(number + 1) for number in range(quantile.max() + 1)]
