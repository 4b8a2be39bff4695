"""Design matrices with labelled columns, and the covariates' part of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from erplan.learners.encoding import Encoder
from erplan.precision import agree


@dataclass(frozen=True)
class Column:
    """What a coefficient is of: a numeric variable, or one level of a factor. `arm` marks an interaction."""

    variable: str
    level: str | None = None
    arm: str | None = None


@dataclass(frozen=True)
class Design:
    matrix: np.ndarray
    columns: tuple[Column, ...]

    @classmethod
    def of_factor(cls, variable: str, levels: Sequence[str], codes: np.ndarray) -> "Design":
        """An indicator for every level, which together make the intercept."""
        return cls(np.eye(len(levels))[codes], tuple(Column(variable, level) for level in levels))

    def __add__(self, other: "Design") -> "Design":
        """Side by side, as in a model's formula."""
        return Design(np.hstack([self.matrix, other.matrix]), self.columns + other.columns)


@dataclass(frozen=True)
class Covariates:
    """Covariates as numbers: a factor has an indicator for each level but its first.

    A missing category is a level of its own. A missing number is the median, with a further column that marks it.
    """

    x: np.ndarray
    columns: tuple[Column, ...]

    @classmethod
    def of(cls, frame: pl.DataFrame, rows: int) -> "Covariates":
        """From Float64 and Enum columns. A frame without any cannot say how many `rows` it has."""
        if not frame.width:
            return cls(np.empty((rows, 0)), ())
        encoder = Encoder.of(frame, reference=True)
        return cls(encoder(frame), tuple(Column(variable, level) for variable, level in encoder.meanings))

    def __getitem__(self, rows: np.ndarray) -> "Covariates":
        return replace(self, x=self.x[rows])

    def without(self, variables: Sequence[str]) -> "Covariates":
        kept = [j for j, column in enumerate(self.columns) if column.variable not in variables]
        return Covariates(self.x[:, kept], tuple(self.columns[j] for j in kept))

    @property
    def design(self) -> Design:
        """Centred and scaled, which changes no contrast of a model with an intercept or a baseline hazard."""
        return Design(standardised(self.x, self.x), self.columns)

    def typical_row(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The row of `design` at which least-squares means are taken, as in SAS and emmeans.

        A number is at its mean, and the levels of a factor have equal weight. Where one factor is nested in another,
        as sites are in regions, each region's weight is shared equally among its sites. With `rows`, which may repeat,
        the means and the levels are those of these rows.
        """
        used = self if rows is None else self[rows]
        if not len(used.x):
            return np.zeros(len(self.columns))
        row = used.x.mean(axis=0)
        factors = used._factors()
        for variable, codes in factors.items():
            patient_weights = _level_weights(codes, list(factors.values()))[codes] / np.bincount(codes)[codes]
            own = self._indicators(variable)
            row[own] = patient_weights @ used.x[:, own]
        return standardised(row, self.x)

    def _indicators(self, variable: str) -> list[int]:
        return [j for j, column in enumerate(self.columns) if column.variable == variable and column.level is not None]

    def _factors(self) -> dict[str, np.ndarray]:
        """Each factor's level for each patient, numbered from zero over the levels that occur."""
        factors = {}
        for variable in dict.fromkeys(column.variable for column in self.columns if column.level is not None):
            indicators = self.x[:, self._indicators(variable)]
            level = indicators @ np.arange(1, indicators.shape[1] + 1)
            factors[variable] = np.unique(level, return_inverse=True)[1]
        return factors


def standardised(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
    """`rows` less the median of x, in units of `spreads(x)`. A column that is constant in x becomes zero."""
    if not len(x):
        return rows
    is_constant = agree(x.min(axis=0), x.max(axis=0))
    return np.where(is_constant, 0, (rows - np.median(x, axis=0)) / spreads(x))


def spreads(x: np.ndarray) -> np.ndarray:
    """For each column, the median distance from its median, among the values that differ from that.

    Unlike a standard deviation it is 1 for an indicator, however rare, and an outlier does not move it.
    """
    found = np.ones(x.shape[1])
    for j, column in enumerate(x.T):
        centre = np.median(column)
        distances = np.abs(column - centre)[~agree(column, centre)]
        if len(distances):
            found[j] = np.median(distances)
    return found


def _level_weights(codes: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    """The weight of each level of one factor in a least-squares mean."""
    count = codes.max() + 1
    coarser = [other for other in factors if other.max() < codes.max() and _is_nested(codes, other)]
    finest = [outer for outer in coarser if all(_is_nested(outer, other) for other in coarser)]
    if not finest:
        return np.full(count, 1 / count)
    outer = finest[0]
    outer_level = np.zeros(count, int)
    outer_level[codes] = outer
    return _level_weights(outer, factors)[outer_level] / np.bincount(outer_level)[outer_level]


def _is_nested(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether each level of `inner` occurs with just one level of `outer`."""
    pairs = np.unique(inner * (outer.max() + 1) + outer)
    return len(pairs) == inner.max() + 1
