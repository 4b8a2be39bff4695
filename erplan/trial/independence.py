"""Tests a conditional independence on the data."""

import numpy as np
import polars as pl
from scipy.special import fdtrc

from erplan.inference.sandwich import cluster_sums
from erplan.learners.encoding import Encoder


def independence_p_value(a: pl.Series, b: pl.Series, given: list[pl.Series], clusters: np.ndarray) -> float | None:
    """The generalised covariance measure (Shah and Peters 2020): whether what `given` leaves of `a` and of `b` is
    correlated, after additive spline regressions. None where the complete rows are too few to tell."""
    frame = pl.DataFrame([a, b, *given])
    complete = frame.select(pl.all_horizontal(column.is_not_null() for column in frame)).to_series()
    if complete.sum() < 30:
        return None
    a, b, *given = frame.filter(complete)
    clusters = np.unique(clusters[complete.to_numpy()], return_inverse=True)[1]
    design = np.column_stack([np.ones(len(a)), *(_basis(column, smooth=True) for column in given)])
    sides = [_basis(column, smooth=False) for column in (a, b)]
    left, right = (side - design @ np.linalg.lstsq(design, side, rcond=1e-10)[0] for side in sides)
    terms, count = left.shape[1] * right.shape[1], clusters.max() + 1
    if not terms or count < 10 * terms or len(a) < 3 * design.shape[1] or min(left.std(), right.std()) < 1e-8:
        return None
    products = cluster_sums((left[:, :, None] * right[:, None, :]).reshape(len(a), terms), clusters)
    # Hotelling's test that the products have mean zero, as a regression of 1 on them.
    coefficients, _, rank, _ = np.linalg.lstsq(products, np.ones(count), rcond=1e-8)
    explained = min(products.sum(0) @ coefficients / count, 1 - 1e-12) * (1 - design.shape[1] / len(a))
    return float(fdtrc(rank, count - rank, explained / (1 - explained) * (count - rank) / rank)) if rank else None


def _basis(column: pl.Series, smooth: bool) -> np.ndarray:
    if isinstance(column.dtype, pl.Enum):
        return Encoder.of(column.to_frame(), reference=True)(column.to_frame())
    rank = column.rank().to_numpy() / len(column)
    if not smooth:
        return rank[:, None]
    values = column.to_numpy()
    hinges = np.maximum(rank[:, None] - np.array([0.1, 0.3, 0.5, 0.7, 0.9]), 0) ** 2
    return np.c_[(values - values.mean()) / (values.std() or 1), rank, rank**2, hinges]
