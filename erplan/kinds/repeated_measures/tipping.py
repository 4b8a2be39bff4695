"""Tipping points: how much worse the imputed values must be for the conclusion to be lost."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from erplan.inference.estimate import Estimate, critical_value
from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.cohort import Target
from erplan.kinds.repeated_measures.imputed import Imputed
from erplan.plan.common import label
from erplan.precision import rounded
from erplan.results import Results

_STEPS_EACH_WAY = 5  # of a map whose deltas the plan does not give
_NO_SLOPE = 1e-9  # a delta of 1 moves the estimate by about the share of the arm that is imputed
_HALVINGS = 45  # leave 13 digits


@dataclass(frozen=True)
class Tipping:
    """The conclusion is that the whole interval for `target` lies on the better side of the margin, or else of zero.

    Where the plan does not say which side is better, it is that of the estimate.
    """

    analysis: Imputed
    target: Target

    def estimate(self, in_arm: float, in_control: float) -> Estimate:
        arms = self.analysis.cohort.arms
        deltas = np.zeros(len(arms))
        deltas[[0, arms.index(self.target.arm)]] = in_control, in_arm
        return self.analysis.estimate(self.target, deltas)

    def clearance(self, in_arm: float, in_control: float) -> float:
        """How far the interval's worse limit is from the null value. The conclusion holds where this is positive."""
        found = self.estimate(in_arm, in_control)
        confidence = self.analysis.cohort.options.confidence
        return self._side * (found.value - self._null) - critical_value(confidence, found.df) * found.se

    def point(self, in_control: float, mildest: float) -> float:
        """The arm's delta at which the clearance is zero. NaN if the conclusion fails already at the `mildest` delta.

        Bisection finds it between that and the delta which brings the estimate itself to the null value.
        """
        holds = mildest
        if not self.clearance(holds, in_control) > 0:
            return math.nan
        fails = (self._null - self.estimate(0, in_control).value) / self.slope
        for _ in range(_HALVINGS):
            middle = (holds + fails) / 2
            if self.clearance(middle, in_control) > 0:
                holds = middle
            else:
                fails = middle
        return (holds + fails) / 2

    def mildest(self, deltas: list[float]) -> float:
        return max(deltas, key=lambda delta: self._side * self.slope * delta)

    def usual_deltas(self) -> list[float]:
        """Evenly spaced round numbers about zero, which reach past the tipping point."""
        reach = max(1.5 * abs(self.clearance(0, 0)), self.estimate(0, 0).se) / abs(self.slope)
        power = 10.0 ** math.floor(math.log10(reach / _STEPS_EACH_WAY))
        step = next(size * power for size in (1, 2, 5, 10) if size * power * _STEPS_EACH_WAY >= reach)
        return [rounded(step * k) for k in range(-_STEPS_EACH_WAY, _STEPS_EACH_WAY + 1)]

    @cached_property
    def slope(self) -> float:
        return float(self.analysis.slope(self.target)[self.analysis.cohort.arms.index(self.target.arm)])

    @cached_property
    def _side(self) -> float:
        better = self.analysis.cohort.options.better
        return self.estimate(0, 0).sign if better is None else {"higher": 1, "lower": -1}[better]

    @property
    def _null(self) -> float:
        return self.analysis.cohort.options.margin or 0.0


def add_tipping_point(results: Results, method: str, analysis: Imputed, target: Target) -> None:
    """With control's delta at zero; and a map of both deltas, with the boundary through it."""
    tipping = Tipping(analysis, target)
    place = target._asdict()
    unshifted = tipping.estimate(0, 0)
    reason = unshifted.reason
    if not reason and abs(tipping.slope) < _NO_SLOPE:
        reason = f"the arm {target.arm} has no imputed value there that a delta would move"
    if reason:
        results.add(method, terms.TIPPING_POINT, {"estimate": None}, reason=reason, **place)
        return
    point = tipping.point(0, mildest=0)
    reason = "there is no conclusion to overturn, even without a delta" if math.isnan(point) else ""
    results.add(method, terms.TIPPING_POINT, {"estimate": point}, reason=reason, **place)

    options = analysis.cohort.options
    stated = options.tipping_point if isinstance(options.tipping_point, dict) else {}
    of_arm = sorted(stated.get(target.arm) or tipping.usual_deltas())
    for in_control in sorted(stated.get(options.control) or tipping.usual_deltas()):
        boundary = tipping.point(in_control, tipping.mildest(of_arm))
        if not math.isnan(boundary):
            results.add(method, terms.TIPPING_BOUNDARY, {"estimate": boundary}, at=in_control, **place)
        for in_arm in of_arm:
            found = tipping.estimate(in_arm, in_control)
            statistics = {"estimate": found.value, "p_value": found.p_value()}
            if options.better and options.margin is not None:
                statistics["p_non_inferiority"] = found.one_sided_p_value(options.better, options.margin)
            statistics["holds"] = tipping.clearance(in_arm, in_control) > 0
            results.add(method, terms.TIPPING_MAP, statistics, at=in_arm, level=label(in_control), **place)
