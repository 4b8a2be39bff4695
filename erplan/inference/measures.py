"""Measures of effect: functions of a model's labelled estimates, with standard errors by the delta method."""

from dataclasses import dataclass, replace
from typing import Generic

import numpy as np

from erplan.inference.estimate import IDENTITY, LOG, LOGIT, Estimate, Scale
from erplan.inference.joint import Estimates, Label
from erplan.precision import agree


@dataclass(frozen=True)
class Measure(Generic[Label]):
    """h(b_label) - h(b_reference), for a link h. Its gradient in b is h'(b_label) and -h'(b_reference).

    The result is on `scale`: where h is a logarithm, the measure is a ratio.
    """

    estimates: Estimates[Label]
    link: Scale
    scale: Scale
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def __call__(self, label: Label, reference: Label) -> Estimate:
        with np.errstate(divide="ignore", invalid="ignore"):
            value = self.link.forward(self._value(label)) - self.link.forward(self._value(reference))
        if not np.isfinite(value):
            return self.estimates.not_estimable([label, reference])
        linearised = self.estimates.combination(self._gradient(label, reference))
        if np.isnan(linearised.value):
            return linearised
        if agree(self._value(label), self._value(reference)):
            value = 0.0
        return replace(linearised, value=float(value), scale=self.scale, bounds=self.bounds)

    def _value(self, label: Label) -> float:
        return self.estimates.values[self.estimates.labels.index(label)]

    def _gradient(self, label: Label, reference: Label) -> dict[Label, float]:
        with np.errstate(divide="ignore", invalid="ignore"):
            return {
                label: self.link.derivative(self._value(label)),
                reference: -self.link.derivative(self._value(reference)),
            }


def difference(means: Estimates[Label], span: float = np.inf) -> Measure[Label]:
    """`span` is the width of the means' range, such as 1 for risks. Limits are cut there, as SAS cuts them."""
    return Measure(means, IDENTITY, IDENTITY, (-span, span))


def ratio(means: Estimates[Label]) -> Measure[Label]:
    return Measure(means, LOG, LOG)


def odds_ratio(risks: Estimates[Label]) -> Measure[Label]:
    return Measure(risks, LOGIT, LOG)


def exponentiated(coefficients: Estimates[Label]) -> Measure[Label]:
    """exp(b_label - b_reference): a hazard, rate or odds ratio from a model on the log scale."""
    return Measure(coefficients, IDENTITY, LOG)
