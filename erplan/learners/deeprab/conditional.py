"""Bayesian regression on the skip path's present terms, and the evidence for adding one more.

With the terms' columns X, noise variance sigma^2 and priors b_t ~ N(0, 1 / lambda_t), let
A = X'X + sigma^2 diag(lambda) and H = X A^-1 X'. For a further column u, whose coefficient has the precision lambda,

    score = u'(y - H y),    precision = u'u - u'H u + sigma^2 lambda.

The coefficient's posterior mean is score / precision, and the log Bayes factor for adding the column, with all
coefficients integrated out, is

    score^2 / (2 sigma^2 precision) - log(precision / (sigma^2 lambda)) / 2.

Here a column is held as a row, over the patients, and in 32 bits.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from erplan.learners.deeprab.histogram import Histogram


@dataclass(frozen=True)
class TermsFit:
    """With A = L L', `basis` is B = L^-1 X', so that H = B'B."""

    inverse_root: np.ndarray  # L^-1
    basis: np.ndarray  # B, terms x patients
    projection: np.ndarray  # B y; the coefficients' posterior mean is A^-1 X'y = (B y)' L^-1
    residual: np.ndarray  # y - H y

    @classmethod
    def of(cls, columns: np.ndarray, penalties: np.ndarray, y: np.ndarray) -> "TermsFit":
        """`penalties` are sigma^2 lambda."""
        a = (columns @ columns.T).astype(float)
        a += np.diag(penalties + 1e-5 * a.diagonal())  # the second part outweighs rounding in 32 bits
        root, _ = dpotrf(a, lower=1)  # LAPACK is called directly, as scipy's checks take longer than it does
        inverse_root = dtrtri(root, lower=1)[0].astype(np.float32)
        basis = inverse_root @ columns
        projection = basis @ y
        return cls(inverse_root, basis, projection, y - projection @ basis)


@dataclass(frozen=True)
class Additions:
    """Columns that could be added, as actions x candidates. `unexplained` is u'u - u'H u."""

    score: np.ndarray
    unexplained: np.ndarray

    def posterior_means(self, penalties: np.ndarray) -> np.ndarray:
        return self.score / (self.unexplained + penalties[:, None])

    def log_bayes_factors(self, penalties: np.ndarray, noise: float) -> np.ndarray:
        """`penalties` are each action's sigma^2 lambda, and `noise` is sigma^2."""
        precision = self.unexplained + penalties[:, None]
        return self.score**2 / (precision * np.float32(2 * noise)) - np.log(precision / penalties[:, None]) / 2


def of_columns(fit: TermsFit, columns: np.ndarray) -> Additions:
    """One candidate, with a column for each action."""
    unexplained = (columns**2).sum(axis=1) - ((columns @ fit.basis.T) ** 2).sum(axis=1)
    return Additions((columns @ fit.residual)[:, None], np.maximum(unexplained, 0)[:, None])


def of_every_marker(
    fit: TermsFit, parent: np.ndarray, shapes: np.ndarray, actions: np.ndarray, histogram: Histogram
) -> tuple[Additions, np.ndarray]:
    """The candidates u_i = action(arm_i) parent_i shape(marker_i), for all markers x shapes.

    Within an arm such a column is the parent times a function of one marker's bin. So its inner products with anything
    follow from sums by arm, marker and bin, and one pass over the patients serves all candidates.

    Also returns B u for an action of 1 in one arm alone, as arms x candidates x terms.
    """
    terms = len(fit.basis)
    sums = histogram(np.vstack([fit.basis, fit.residual, parent]) * parent)
    inner_products = (shapes @ sums).reshape(2, -1, terms + 2)
    b_u = inner_products[:, :, :terms]
    u_residual = inner_products[:, :, terms]
    u_u = (sums[..., -1].reshape(-1, shapes.shape[1]) @ (shapes**2).T).reshape(2, -1)

    # u = a_0 u_0 + a_1 u_1, and the two arms' parts share no patient, so only u'H u has a cross term.
    within_arms = u_u - np.einsum("act,act->ac", b_u, b_u)
    between_arms = np.einsum("ct,ct->c", b_u[0], b_u[1])
    unexplained = actions**2 @ within_arms - 2 * actions.prod(axis=1, keepdims=True) * between_arms
    return Additions(actions @ u_residual, np.maximum(unexplained, 0)), b_u
