"""Restricted maximum likelihood (Patterson and Thompson 1971), in the notation of `layout`.

D_a is the derivative of S by its parameter theta_a. Over all patients, R = W - W X Phi X' W takes the outcomes to the
weighted residuals. statsmodels' MixedLM has no covariance of visits, and neither Kenward and Roger's nor
Satterthwaite's inference.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from erplan.inference.joint import Estimates
from erplan.models.mixed.covariance import Covariance, Parametrisation
from erplan.models.mixed.layout import Layout, Rank
from erplan.models.newton import LogLikelihood, maximise

# Scoring is the safer far from the maximum, and its steps are cheap. Newton's method finishes what it leaves.
_SCORING_STEPS = 12
_NEWTON_STEPS = 60  # a fit that has a maximum takes fewer than 20; one that has none would go on for ever
_CONVERGED = 1e-10  # the last step is then under 1e-5 standard errors, and the next would be far smaller


class Gls:
    """Generalised least squares at one covariance S, with the restricted likelihood and its derivatives there.

    Phi = (X'WX)^- is the model's covariance of the coefficients b = Phi X'Wy. An aliased column has zeros in both.
    """

    def __init__(self, layout: Layout, covariance: np.ndarray, rank: Rank) -> None:
        self.layout = layout
        self.covariance = covariance
        self.rank = rank
        self.precisions, log_det_v = layout.loadings.precisions(covariance)
        cross = layout.cross_products(self.precisions)
        kept = (rank.kept[:, None], rank.kept)
        log_det_xwx = 2 * np.log(np.linalg.cholesky(cross[kept]).diagonal()).sum()
        self.phi = np.zeros_like(cross[:-1, :-1])
        self.phi[kept] = np.linalg.inv(cross[kept])
        self.coefficients = self.phi @ cross[:-1, -1]
        self._to_residual = np.append(-self.coefficients, 1)  # r_i = U_i c
        sum_of_squares = self._to_residual @ cross @ self._to_residual
        constant = (layout.observations - len(rank.kept)) * np.log(2 * np.pi)
        self.log_likelihood = -(layout.counts @ log_det_v + log_det_xwx + sum_of_squares + constant) / 2

    @cached_property
    def gradient(self) -> np.ndarray:
        """The derivative by S: sum_i (u_i u_i' + H_i - W_i) / 2, with u_i = W_i r_i and H_i = W_i X_i Phi X_i' W_i."""
        return (self._squares_and_leverages - self._summed_precisions).sum(axis=0) / 2

    def score(self, at: Covariance) -> np.ndarray:
        return at.first.reshape(len(at.first), -1) @ self.gradient.ravel()

    def scoring_information(self, at: Covariance) -> np.ndarray:
        """sum_i tr(W_i D_a W_i D_b) / 2, that of maximum likelihood. It is cheap, and steps on it end at the same place
        (Jennrich and Schluchter 1986).
        """
        return _traces(self.precisions, self._summed_precisions, at.first) / 2

    def expected_information(self, at: Covariance) -> np.ndarray:
        """tr(R D_a R D_b) / 2."""
        leverages = self._sandwiched(np.pad(self.phi, (0, 1)))
        phi_p = self.phi @ self.p_matrices(at)
        return self.scoring_information(at) - _traces(self.precisions, leverages, at.first) + trace_products(phi_p) / 2

    def observed_information(self, at: Covariance) -> np.ndarray:
        """y'R D_a R D_b Ry - tr(R D_a R D_b) / 2, less the gradient's product with the second derivative of S."""
        cross = self._derivative_products(at)
        phi_p = self.phi @ cross[:, :-1, :-1]
        h = cross[:, :-1] @ self._to_residual  # X'W D_a W r
        information = (
            _traces(self.precisions, self._squares_and_leverages, at.first)
            - self.scoring_information(at)
            - trace_products(phi_p) / 2
            - h @ self.phi @ h.T
        )
        if at.second is not None:
            information -= np.tensordot(at.second, self.gradient)
        return (information + information.T) / 2

    def p_matrices(self, at: Covariance) -> np.ndarray:
        """P_a = -sum_i X_i' W_i D_a W_i X_i, for every a."""
        return -self._derivative_products(at)[:, :-1, :-1]

    def _derivative_products(self, at: Covariance) -> np.ndarray:
        w = self.precisions
        return np.array([self.layout.cross_products(w @ d @ w) for d in at.first])

    @cached_property
    def _squares_and_leverages(self) -> np.ndarray:
        """For each pattern, sum_i (u_i u_i' + H_i)."""
        a = np.outer(self._to_residual, self._to_residual)
        a[:-1, :-1] += self.phi
        return self._sandwiched(a)

    @property
    def _summed_precisions(self) -> np.ndarray:
        return self.layout.counts[:, None, None] * self.precisions

    def _sandwiched(self, a: np.ndarray) -> np.ndarray:
        return self.precisions @ self.layout.outer_products(a) @ self.precisions


@dataclass(frozen=True)
class RemlFit:
    """Where the solver stopped. `theta` has the parameters, and as their covariance the inverse information."""

    gls: Gls
    parametrisation: Parametrisation
    at: Covariance
    theta: Estimates[int]
    converged: bool


def fit_reml(
    layout: Layout, rank: Rank, near: Callable[[np.ndarray], Parametrisation], start: np.ndarray
) -> RemlFit | None:
    """Fisher scoring from the covariance `start`, then Newton's method. None if that does not converge.

    `near` gives parameters for S that start near a given matrix, and are well scaled there.
    """
    rough = near(start)
    scored = climb(layout, rank, rough, rough.start, Gls.scoring_information, _SCORING_STEPS, _CONVERGED)
    if scored is None:
        return None
    fine = near(scored.at.matrix)
    fit = climb(layout, rank, fine, fine.start, Gls.observed_information, _NEWTON_STEPS, _CONVERGED)
    return fit if fit and fit.converged else None


def climb(
    layout: Layout,
    rank: Rank,
    parametrisation: Parametrisation,
    start: np.ndarray,
    information: Callable[[Gls, Covariance], np.ndarray],
    most_steps: int,
    tolerance: float,
) -> RemlFit | None:
    """Steps of the one solver. One that leaves S not positive definite is halved. None if S is so at the start."""
    outside = LogLikelihood(-np.inf, np.zeros(len(start)), np.eye(len(start)))
    latest: tuple[Gls, Covariance] | None = None

    def log_likelihood(theta: np.ndarray) -> LogLikelihood:
        nonlocal latest
        at = parametrisation(theta)
        if at is None:
            return outside
        try:
            gls = Gls(layout, at.matrix, rank)
        except np.linalg.LinAlgError:  # S is singular to the precision of the machine
            return outside
        latest = (gls, at)
        return LogLikelihood(gls.log_likelihood, gls.score(at), information(gls, at))

    maximum = maximise(log_likelihood, start, range(len(start)), most_steps, tolerance)
    if latest is None:
        return None
    gls, at = latest
    return RemlFit(gls, parametrisation, at, maximum.coefficients, maximum.converged)


def trace_products(matrices: np.ndarray) -> np.ndarray:
    """tr(M_a M_b) for all a and b."""
    count = len(matrices)
    return matrices.reshape(count, -1) @ matrices.mT.reshape(count, -1).T


def _traces(left: np.ndarray, right: np.ndarray, d: np.ndarray) -> np.ndarray:
    """The sum over patterns of tr(L D_a R D_b), for all a and b. Summing comes first, which is the cheaper."""
    patterns, k, _ = left.shape
    summed = (left.reshape(patterns, -1).T @ right.reshape(patterns, -1)).reshape(k, k, k, k)
    flat = d.reshape(len(d), -1)
    return flat @ summed.transpose(0, 2, 1, 3).reshape(k * k, k * k) @ flat.T
