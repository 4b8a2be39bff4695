"""Two bases for a function of one variable, each scaled so that its usual penalty is a plain sum of squares."""

from dataclasses import dataclass

import numpy as np

_NEGLIGIBLE = 1e-10  # of the largest eigenvalue; knots that nearly coincide give less


@dataclass(frozen=True)
class Bends:
    """What a natural cubic spline has beyond a straight line.

    Such a spline is f(x) = a + b x + sum_k d_k |x - knot_k|^3, where sum_k d_k = sum_k d_k knot_k = 0. The integral of
    f''^2 is 12 d'Ed, with E_jk = |knot_j - knot_k|^3 (Green and Silverman 1994, section 7.3). Here d = `transform` c,
    so that the integral is a multiple of c'c.

    The columns are freed of their linear `trend` in the data, and have a mean square of 1 between them. Neither step
    changes the splines that they and a line can make, nor the penalty, but for its unit.
    """

    knots: np.ndarray
    transform: np.ndarray
    trend: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, count: int) -> "Bends":
        """There are `count` - 2 columns, or fewer if x has few values."""
        knots = _spline_knots(x, count)
        if len(knots) < 3:
            return cls(knots, np.zeros((len(knots), 0)), np.zeros((2, 0)))
        allowed = np.linalg.svd(_line(knots))[0][:, 2:]  # the directions of d that meet both constraints
        roughness, directions = np.linalg.eigh(allowed.T @ _cubed_distances(knots, knots) @ allowed)
        kept = roughness > _NEGLIGIBLE * roughness.max()
        transform = allowed @ directions[:, kept] / np.sqrt(roughness[kept])

        columns = _cubed_distances(x, knots) @ transform
        trend = np.linalg.lstsq(_line(x), columns)[0]
        size = np.sqrt(np.sum((columns - _line(x) @ trend) ** 2) / len(x))
        return cls(knots, transform / size, trend / size)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return _cubed_distances(x, self.knots) @ self.transform - _line(x) @ self.trend


@dataclass(frozen=True)
class Rises:
    """A broken line. Column k climbs from 0 to 1 between knots k and k + 1, so its coefficient is the rise there.

    A penalty on the sum of the squared rises is that of a first-order P-spline (Eilers and Marx 1996). The knots are at
    evenly spaced quantiles, and the columns are centred in the data.
    """

    knots: np.ndarray
    centre: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, count: int) -> "Rises":
        """There are `count` columns, or fewer if x has few values."""
        knots = np.unique(np.quantile(x, np.linspace(0, 1, count + 1), method="nearest"))
        uncentred = cls(knots, np.zeros(len(knots) - 1))
        return cls(knots, uncentred(x).mean(axis=0))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return np.clip((x[:, None] - self.knots[:-1]) / np.diff(self.knots), 0, 1) - self.centre


def _spline_knots(x: np.ndarray, count: int) -> np.ndarray:
    """Half way between quantiles and even spacing, so that neither the tails nor the bulk lack knots.

    They span the central 99% of x, so that an outlier takes none.
    """
    distinct = np.unique(x)
    if len(distinct) <= count:
        return distinct
    quantiles = np.quantile(x, np.linspace(0.005, 0.995, count))
    evenly = np.linspace(quantiles[0], quantiles[-1], count)
    return np.unique((quantiles + evenly) / 2)


def _line(x: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(x)), x])


def _cubed_distances(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    distance = np.abs(x[:, None] - knots)
    return distance * distance * distance  # several times as fast as a power
