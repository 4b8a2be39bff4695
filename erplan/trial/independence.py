"""Tests a conditional independence on the data, by the generalised covariance measure (Shah and Peters 2020)."""

import numpy as np
import polars as pl
from scipy.special import fdtrc

from erplan.inference.sandwich import cluster_sums
from erplan.learners.encoding import Encoder

_FEWEST_ROWS = 30
_PATIENTS_PER_PRODUCT = 10
_ROWS_PER_COEFFICIENT = 3
_KNOTS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])  # quantiles


def independence_p_value(a: pl.Series, b: pl.Series, given: list[pl.Series], clusters: np.ndarray) -> float | None:
    """If a is independent of b given z, the product of their residuals on z has the mean zero.

    The regressions on z are additive splines. A category has a residual for each level but one, so there may be
    several products. The result is None where the complete rows are too few to tell.
    """
    frame = pl.DataFrame([a, b, *given])
    is_complete = frame.select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    n = int(is_complete.sum())
    if n < _FEWEST_ROWS:
        return None
    a, b, *given = frame.filter(is_complete)
    patients, cluster = np.unique(clusters[is_complete.to_numpy()], return_inverse=True)

    design = np.column_stack([np.ones(n), *map(_spline_basis, given)])
    residuals_a = _residuals(_ranks_or_indicators(a), design)
    residuals_b = _residuals(_ranks_or_indicators(b), design)
    products = (residuals_a[:, :, None] * residuals_b[:, None, :]).reshape(n, -1)

    coefficients = design.shape[1]
    if len(patients) < _PATIENTS_PER_PRODUCT * products.shape[1] or n < _ROWS_PER_COEFFICIENT * coefficients:
        return None
    if products.size == 0 or min(residuals_a.std(), residuals_b.std()) < 1e-8:
        return None
    return _hotelling(cluster_sums(products, cluster), shrinkage=1 - coefficients / n)


def _hotelling(products: np.ndarray, shrinkage: float) -> float | None:
    """Hotelling's test that m rows have the mean zero, as the regression of 1 on them.

    With its rank k and uncentred R^2, F = R^2 / (1 - R^2) (m - k) / k. `shrinkage` multiplies R^2, to allow for the
    coefficients that the residuals have used up.
    """
    m = len(products)
    coefficients, _, k, _ = np.linalg.lstsq(products, np.ones(m), rcond=1e-8)
    if k == 0:
        return None
    r_squared = products.sum(axis=0) @ coefficients / m
    r_squared = min(r_squared, 1 - 1e-12) * shrinkage
    f = r_squared / (1 - r_squared) * (m - k) / k
    return float(fdtrc(k, m - k, f))


def _residuals(y: np.ndarray, design: np.ndarray) -> np.ndarray:
    return y - design @ np.linalg.lstsq(design, y, rcond=1e-10)[0]


def _ranks_or_indicators(column: pl.Series) -> np.ndarray:
    if isinstance(column.dtype, pl.Enum):
        return Encoder.of(column.to_frame(), reference=True)(column.to_frame())
    return column.rank().to_numpy()[:, None] / len(column)


def _spline_basis(column: pl.Series) -> np.ndarray:
    """For a number: itself, and a quadratic spline in its rank."""
    if isinstance(column.dtype, pl.Enum):
        return _ranks_or_indicators(column)
    values = column.to_numpy()
    standardised = (values - values.mean()) / (values.std() or 1)
    rank = _ranks_or_indicators(column)
    past_the_knots = np.maximum(rank - _KNOTS, 0) ** 2
    return np.column_stack([standardised, rank, rank**2, past_the_knots])
