"""Linear and logistic regression on statsmodels, with a refusal wherever it would give a meaningless number."""

import warnings
from dataclasses import dataclass

import numpy as np

from erplan.errors import ErplanWarning, Refusal

_MOST_SEPARATED = 0.01


def full_rank(design: np.ndarray) -> np.ndarray:
    """Which columns to keep: each that is no combination of those before it, as R's `lm` decides."""
    scaled = design / (np.linalg.norm(design, axis=0) + 1e-300)
    left, kept = scaled.T @ scaled, np.zeros(design.shape[1], bool)
    for j in range(len(kept)):
        if left[j, j] > 1e-11:
            kept[j] = True
            left -= np.outer(left[:, j], left[j]) / left[j, j]
    return kept


@dataclass(frozen=True)
class Regression:
    coefficients: np.ndarray
    covariance: np.ndarray
    df: float


def least_squares(design: np.ndarray, y: np.ndarray, robust: bool) -> Regression:
    """With the model's own covariance, or if `robust` HC3."""
    from statsmodels.regression.linear_model import OLS

    if len(y) <= design.shape[1]:
        raise Refusal(
            f"{len(y)} patients are too few for a model with {design.shape[1]} coefficients. Use fewer covariates."
        )
    scale = np.linalg.norm(design, axis=0)
    fit = OLS(y, design / scale).fit()
    if fit.ssr <= 1e-20 * (y @ y):
        raise Refusal(
            "The covariates and arms give the outcome exactly, so there is no variance. Remove the one that holds it."
        )
    covariance = fit.normalized_cov_params * fit.scale
    if robust:
        # A patient alone in a category is fitted exactly, and adds nothing.
        left = 1 - (fit.model.wexog * fit.model.pinv_wexog.T).sum(1)
        weighted = fit.model.pinv_wexog * np.where(left > 1e-10, fit.resid / left.clip(1e-10), 0)
        covariance = weighted @ weighted.T
    return Regression(fit.params / scale, covariance / np.outer(scale, scale), fit.df_resid)


def logistic(design: np.ndarray, y: np.ndarray, treatment_columns: int, robust: bool) -> Regression:
    """With the model's own covariance, or if `robust` HC0. The first columns are those of the treatment.

    Under separation the likelihood has no maximum, and statsmodels would only warn. It is refused unless it is confined
    to a few patients in small categories without events, whose risks go to zero and leave all else as it is.
    """
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    with warnings.catch_warnings(action="ignore"):
        fit = GLM(y, design, Binomial()).fit(tol=1e-10, maxiter=60)
    weight = fit.mu * (1 - fit.mu)
    covariance = np.linalg.pinv((design.T * weight) @ design, rtol=1e-15, hermitian=True)
    # At a true maximum a further Newton step is nil. Under separation it moves the separated patients by one, for ever.
    adrift = (np.abs(design @ (covariance @ (design.T @ (y - fit.mu)))) > 0.1) | (weight < 1e-14)
    if adrift.any() and full_rank(design[~adrift]).sum() < design.shape[1]:
        if (
            adrift.mean() > _MOST_SEPARATED
            or _rank(design[~adrift]) - _rank(design[~adrift, treatment_columns:]) < treatment_columns - 1
        ):
            raise Refusal(
                f"The logistic model has separation: its covariates predict the outcome of {adrift.sum()} patients "
                "perfectly, so it has no finite estimate. Pool sparse categories, or remove the covariate that holds "
                "the outcome."
            )
        message = (
            f"{adrift.sum()} patients are in categories where all have the same outcome. Their fitted risks are 0 or 1."
        )
        warnings.warn(message, ErplanWarning, stacklevel=2)
    elif not fit.converged:
        raise Refusal("The logistic model did not converge. Use fewer covariates, or pool sparse categories.")
    if robust:
        scores = design * (y - fit.mu)[:, None] @ covariance
        covariance = scores.T @ scores
    return Regression(fit.params, covariance, np.inf)


def _rank(design: np.ndarray) -> int:
    return int(full_rank(design).sum())
