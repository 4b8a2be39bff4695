"""Labelled estimates with their joint covariance: what a model returns."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import numpy as np

from erplan.inference.estimate import Estimate

Label = TypeVar("Label", bound=Hashable)
NewLabel = TypeVar("NewLabel", bound=Hashable)

UNDETERMINED = "the data do not determine it"
NO_VARIANCE = "the data give it no standard error"

# A combination that the data determine has a component of about 1e-10 along a free direction, and any other about 1.
_FREE_COMPONENT = 1e-5
_ROUNDING = 1e-12  # a sum that is no more than this share of its terms is zero


@dataclass(frozen=True)
class Estimates(Generic[Label]):
    """Estimates b of coefficients, or of means by arm and visit, with their covariance V.

    `df` is a number, or a function of a combination's weights, as with Satterthwaite's method.

    Each column of `free` is a direction in which b can move and fit no worse: columns of the design are aliased, or the
    likelihood has its maximum at infinity. A combination w'b is estimable only if w is orthogonal to all of them
    (Searle 1971, section 5.4). `reasons` says why a value is NaN, where more is known than that.
    """

    labels: tuple[Label, ...]
    values: np.ndarray
    covariance: np.ndarray
    df: float | Callable[[np.ndarray], float] = np.inf
    free: np.ndarray | None = None
    reasons: Mapping[Label, str] = field(default_factory=dict)

    @classmethod
    def independent(cls, estimates: Mapping[Label, Estimate]) -> "Estimates[Label]":
        """From separate groups of patients."""
        values = np.array([estimate.value for estimate in estimates.values()])
        variances = np.array([estimate.se**2 for estimate in estimates.values()])
        reasons = {label: estimate.reason for label, estimate in estimates.items() if np.isnan(estimate.value)}
        return cls(tuple(estimates), values, np.diag(variances), reasons=reasons)

    def __getitem__(self, label: Label) -> Estimate:
        return self.combination({label: 1})

    def weights(self, by_label: Mapping[Label, float]) -> np.ndarray:
        w = np.zeros(len(self.labels))
        for label, weight in by_label.items():
            w[self.labels.index(label)] = weight
        return w

    def combination(self, by_label: Mapping[Label, float]) -> Estimate:
        """w'b, with the variance w'Vw."""
        w = self.weights(by_label)
        used = w != 0  # what is unknown of the others must not spread to this combination
        value = w[used] @ self.values[used]
        if np.isnan(value) or self.confounded_with(by_label):
            return self.not_estimable(by_label)
        if abs(value) <= _ROUNDING * np.abs(w[used] * self.values[used]).sum():
            value = 0.0
        terms = np.outer(w[used], w[used]) * self.covariance[np.ix_(used, used)]
        variance = terms.sum()
        largest_variance = np.nan_to_num(self.covariance.diagonal()).max()
        if not variance > _ROUNDING * np.abs(terms).sum() + _ROUNDING**2 * (w @ w) * largest_variance:
            return Estimate(float(value), np.nan, reason=NO_VARIANCE)
        df = self.df(w) if callable(self.df) else self.df
        return Estimate(float(value), float(np.sqrt(variance)), df)

    def not_estimable(self, labels: Iterable[Label]) -> Estimate:
        """What a function of these labels is, where it has no value."""
        known = [self.reasons[label] for label in labels if label in self.reasons]
        return Estimate.not_estimable(" and ".join(known) or UNDETERMINED)

    def undetermined(self) -> list[Label]:
        """The labels that take part in any free direction."""
        if self.free is None:
            return []
        return [label for label, row in zip(self.labels, self.free) if np.linalg.norm(row) > 1e-3]

    def confounded_with(self, by_label: Mapping[Label, float]) -> list[Label]:
        """The labels that move when a combination does, with no loss of fit. There are none if it is estimable."""
        if self.free is None:
            return []
        w = self.weights(by_label)
        component = w @ self.free
        if np.linalg.norm(component) <= _FREE_COMPONENT * np.linalg.norm(w):
            return []
        movement = np.abs(self.free @ component)
        return [label for label, moved in zip(self.labels, movement) if moved > 1e-3 * movement.max()]

    def transformed(self, labels: Sequence[NewLabel], matrix: np.ndarray) -> "Estimates[NewLabel]":
        """Lb, with the covariance LVL'. Least-squares means come from coefficients in this way."""
        own_df = self.df
        df = (lambda w: own_df(w @ matrix)) if callable(own_df) else own_df
        free = None if self.free is None else matrix @ self.free
        return Estimates(tuple(labels), matrix @ self.values, matrix @ self.covariance @ matrix.T, df, free)
