"""The chance of treatment given covariates, by logistic regression."""

import numpy as np

from erplan.errors import Refusal

EXTREME = 0.01
MOST_EXTREME_SHARE = 0.15


def arm_probabilities(x: np.ndarray, arm: np.ndarray, ridge: float = 1.0) -> np.ndarray:
    """Patients x arms, by multinomial regression on the standardised covariates.

    The log likelihood is less ridge |b|^2 / 2, which is slight and keeps a rare category from separating the arms.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    z = StandardScaler().fit_transform(x)
    model = LogisticRegression(C=1 / ridge if ridge else np.inf, solver="newton-cholesky", tol=1e-10)
    return model.fit(z, arm).predict_proba(z)


def usable(probabilities: np.ndarray) -> np.ndarray:
    """Probabilities kept off zero. Refused where many patients had next to no chance of some arm."""
    floor = EXTREME * np.minimum(1, 5 * probabilities.mean(0))  # a rare arm is unlikely for everyone
    extreme = (probabilities < 2.5 * floor).any(axis=1).mean()
    if extreme > MOST_EXTREME_SHARE:
        raise Refusal(
            f"The arms do not overlap: the covariates all but decide the treatment of {extreme:.0%} of the patients, "
            "so an effect would be extrapolated. Restrict the population to patients who could have had any of them."
        )
    kept = np.maximum(probabilities, floor)
    return kept / kept.sum(1, keepdims=True)
