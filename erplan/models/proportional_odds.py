"""The proportional-odds model of an ordinal outcome (McCullagh 1980).

logit P(Y <= j) = cut_j - x'b, so a positive coefficient means higher categories, as in R's polr. SAS reverses the sign.
"""

import numpy as np
from scipy.special import expit, logit

from erplan.inference.hypotheses import ChiSquare
from erplan.inference.joint import Estimates
from erplan.models.design import Column, Design
from erplan.models.newton import LogLikelihood, Maximum, maximise


def proportional_odds(design: Design, y: np.ndarray) -> Estimates[Column]:
    """The coefficients b, with the inverse observed information. Categories that nobody has play no part."""
    fit = _fitted(design, y, np.zeros(len(y), int)).coefficients
    return fit.transformed(design.columns, np.eye(len(design.columns), len(fit.labels)))


def check_of_proportional_odds(design: Design, y: np.ndarray, arm: np.ndarray) -> ChiSquare:
    """The likelihood-ratio test against a model in which each arm has cuts of its own (Peterson and Harrell 1990).

    With K categories and A arms it has (A - 1)(K - 2) degrees of freedom.
    """
    df = (len(np.unique(arm)) - 1) * (len(np.unique(y)) - 2)
    if df < 1:
        return ChiSquare.not_estimable("it needs two arms and three categories")
    common = _fitted(design, y, np.zeros(len(y), int))
    separate = _fitted(design, y, arm)
    if not (common.converged and separate.converged):
        return ChiSquare.not_estimable("a model did not converge")
    return ChiSquare(max(2 * (separate.log_likelihood - common.log_likelihood), 0), df)


def _fitted(design: Design, y: np.ndarray, group: np.ndarray) -> Maximum[Column]:
    """Each group has a cut between each two neighbouring categories that it holds.

    Patient i contributes log(F(u_i) - F(l_i)), where F is the logistic distribution, and u_i and l_i are the cuts above
    and below their category, less x_i'b. Both are linear in the parameters: u = U theta and l = L theta.
    """
    cuts = [(g, category) for g in np.unique(group) for category in np.unique(y[group == g])[:-1]]
    above = np.zeros((len(y), len(cuts)))
    below = np.zeros((len(y), len(cuts)))
    start = np.zeros(len(cuts))
    for j, (g, category) in enumerate(cuts):
        own = group == g
        next_category = y[own & (y > category)].min()
        above[:, j] = own & (y == category)
        below[:, j] = own & (y == next_category)
        start[j] = logit(np.mean(y[own] <= category))
    upper_rows = np.hstack([-design.matrix, above])
    lower_rows = np.hstack([-design.matrix, below])
    is_highest = ~above.any(axis=1)
    is_lowest = ~below.any(axis=1)

    def log_likelihood(theta: np.ndarray) -> LogLikelihood:
        upper = np.where(is_highest, np.inf, upper_rows @ theta)
        lower = np.where(is_lowest, -np.inf, lower_rows @ theta)
        probability = expit(upper) * expit(-lower) * -np.expm1(lower - upper)  # F(u) - F(l), without cancellation
        # f / P and f' / P at each cut, where f = F (1 - F) and f' = f (1 - 2 F)
        slope_upper = expit(upper) * expit(-upper) / probability
        slope_lower = expit(lower) * expit(-lower) / probability
        bend_upper = slope_upper * (1 - 2 * expit(upper))
        bend_lower = slope_lower * (1 - 2 * expit(lower))
        scores = upper_rows * slope_upper[:, None] - lower_rows * slope_lower[:, None]
        bends = (upper_rows.T * bend_upper) @ upper_rows - (lower_rows.T * bend_lower) @ lower_rows
        return LogLikelihood(np.log(probability).sum(), scores.sum(axis=0), scores.T @ scores - bends)

    labels = (*design.columns, *(Column(" cut", str(j)) for j in range(len(cuts))))
    return maximise(log_likelihood, np.append(np.zeros(len(design.columns)), start), labels)
