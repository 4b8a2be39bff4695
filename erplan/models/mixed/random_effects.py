"""A linear model with random effects: y_i = X_i b + Z_i u_i + e_i, where u_i ~ N(0, G) and e_i ~ N(0, s^2 I).

A subject may have many rows, and there are q effects. Turning the rows by Q_i' of Z_i = Q_i R_i leaves q rows with the
covariance R_i G R_i' + s^2 I, and others that are independent with the variance s^2. In the terms of `layout`, the
complete vector is then (u_i, q errors), S is the block diagonal of G and s^2 I, and the loadings are [R_i I]. All the
independent rows make one more pattern.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from erplan.inference.joint import Estimates
from erplan.models.design import Column, Design
from erplan.models.linear import least_squares
from erplan.models.mixed.covariance import Covariance, Parametrisation, symmetric_elements
from erplan.models.mixed.layout import Layout, Loadings
from erplan.models.mixed.reml import RemlFit, fit_reml
from erplan.models.mixed.small_sample import DfMethod, KenwardRoger, Satterthwaite

_SINGULAR = 1e-4  # of s, as in lme4's isSingular


@dataclass(frozen=True)
class RandomEffects:
    """Columns of Z, of order 1. The effects of `correlated` have an unstructured covariance. Those of `exchangeable`,
    such as one for each period, are independent, with one variance.
    """

    correlated: np.ndarray
    exchangeable: np.ndarray

    @property
    def matrix(self) -> np.ndarray:
        return np.hstack([self.correlated, self.exchangeable])

    def components(self) -> np.ndarray:
        """The matrices D_a in which S is linear: G's elements, the exchangeable effects' variance if any, and s^2."""
        r = self.correlated.shape[1]
        q = r + self.exchangeable.shape[1]
        places = np.arange(2 * q)
        found = list(np.pad(symmetric_elements(r), [(0, 0), (0, 2 * q - r), (0, 2 * q - r)]))
        if q > r:
            found.append(np.diag((places >= r) & (places < q)))
        found.append(np.diag(places >= q))
        return np.array(found, float)


@dataclass(frozen=True)
class RandomEffectsFit:
    coefficients: Estimates[Column]
    g: np.ndarray
    residual_sd: float

    @property
    def sd(self) -> np.ndarray:
        """Of each effect. On the boundary it is exactly zero."""
        sd = np.sqrt(self.g.diagonal())
        return np.where(sd < _SINGULAR * self.residual_sd, 0, sd)

    @property
    def singular(self) -> bool:
        """Whether a variance is zero, or a correlation is 1 or -1."""
        return bool(np.linalg.eigvalsh(self.g)[0] < (_SINGULAR * self.residual_sd) ** 2)


def fit_random_effects(
    design: Design, effects: RandomEffects, y: np.ndarray, subjects: np.ndarray, df: DfMethod
) -> RandomEffectsFit | None:
    """By REML. None if that does not converge, or if nothing is left from which to estimate s^2.

    `subjects` numbers each row's subject. The fit is of the residuals from least squares, which keeps every digit.
    """
    ordinary = least_squares(design, y)
    if np.isnan(ordinary.covariance).all():
        return None
    residuals = y - design.matrix @ ordinary.values
    z = effects.matrix
    layout = SubjectLayout(np.column_stack([design.matrix, residuals]), z, subjects)
    components = effects.components()
    start = residuals.var() / 2 * np.eye(components.shape[1])
    fit = fit_reml(layout, layout.rank, partial(Factored, components), start)
    if fit is None or layout.counts[-1] == 0:
        return None
    inference = (
        _kenward_roger(fit, components)
        if df == "kenward_roger"
        else Satterthwaite(fit.gls, fit.at, fit.theta.covariance)
    )
    values = ordinary.values + fit.gls.coefficients
    coefficients = Estimates(design.columns, values, inference.covariance, inference.df, layout.rank.free)
    q = z.shape[1]
    return RandomEffectsFit(coefficients, fit.at.matrix[:q, :q], float(np.sqrt(fit.at.matrix[-1, -1])))


def _kenward_roger(fit: RemlFit, components: np.ndarray) -> KenwardRoger:
    """As the paper has it, and R's pbkrtest: in the variance components, with their expected information."""
    at = Covariance(fit.gls.covariance, components * fit.gls.covariance[-1, -1])
    return KenwardRoger(fit.gls, at, np.linalg.pinv(fit.gls.expected_information(at), rtol=1e-12, hermitian=True))


class Factored(Parametrisation):
    """S = LL', where L = sum_a theta_a B_a is lower triangular, and B_a is the lower triangle of a component.

    Any theta gives a covariance, and a variance of zero is an ordinary point at which Newton's method converges.
    """

    def __init__(self, components: np.ndarray, near: np.ndarray) -> None:
        unit = near[-1, -1]
        shapes = np.tril(components)
        self._b = np.sqrt(unit) * shapes
        products = self._b[:, None] @ self._b.mT
        self._second = products + products.mT
        factor = np.linalg.cholesky(near / unit + _SINGULAR * np.eye(len(near)))  # a start at zero could not leave it
        self.start = (shapes * factor).sum(axis=(1, 2)) / shapes.sum(axis=(1, 2))

    def __call__(self, theta: np.ndarray) -> Covariance:
        factor = np.tensordot(theta, self._b, axes=1)
        half = self._b @ factor.T
        return Covariance(factor @ factor.T, half + half.mT, self._second)


class SubjectLayout(Layout):
    """`rows` are [X y]. Each subject is a pattern, and the last pattern has all the independent rows."""

    def __init__(self, rows: np.ndarray, z: np.ndarray, subjects: np.ndarray) -> None:
        q = z.shape[1]
        sizes = np.unique(subjects, return_counts=True)[1]
        loadings = np.zeros((len(sizes) + 1, q, 2 * q))
        self._turned = np.zeros((len(sizes), q, rows.shape[1]))
        remainders = np.empty_like(rows)
        for i, own in enumerate(np.split(np.argsort(subjects, kind="stable"), sizes.cumsum()[:-1])):
            basis, r = np.linalg.qr(z[own])
            turned = basis.T @ rows[own]
            loadings[i, : len(r)] = np.hstack([r, np.eye(len(r), q)])
            self._turned[i, : len(r)] = turned
            remainders[own] = rows[own] - basis @ turned
        loadings[-1, 0, q] = 1
        self._independent = remainders.T @ remainders
        super().__init__(Loadings(loadings), np.append(np.ones(len(sizes)), np.maximum(sizes - q, 0).sum()))

    def cross_products(self, m: np.ndarray) -> np.ndarray:
        _, q, columns = self._turned.shape
        weighted = m[:-1, q:, q:] @ self._turned
        return self._turned.reshape(-1, columns).T @ weighted.reshape(-1, columns) + m[-1, q, q] * self._independent

    def outer_products(self, a: np.ndarray) -> np.ndarray:
        subjects, q, _ = self._turned.shape
        products = np.zeros((subjects + 1, 2 * q, 2 * q))
        products[:-1, q:, q:] = self._turned @ a @ self._turned.mT
        products[-1, q, q] = np.sum(a * self._independent)
        return products
