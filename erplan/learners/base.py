"""What every estimator of a treatment effect shares: checked inputs, encoded covariates, and the propensity."""

from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from erplan.errors import Refusal, listed
from erplan.learners.encoding import Encoder, as_frame
from erplan.learners.propensity import arm_probabilities, usable
from erplan.learners.sample import Sample

FEWEST_PER_ARM = 5


class EffectEstimator(BaseEstimator):
    """`predict` gives the expected outcome under treatment minus that under control.

    `feature_importances_` has one share for each column of X, and sums to 1 unless no covariate matters.
    """

    IMPUTES: ClassVar[bool] = True
    random_state: Any

    def fit(self, X: Any, y: Any, treatment: Any, propensity: Any = None) -> Self:
        """Fit to covariates (numpy, polars or pandas), an outcome, and a treatment coded 0/1 or false/true.

        `propensity` is the chance of treatment: one number, or one for each patient. It is estimated unless given.
        """
        frame = as_frame(X)
        self.encoder_ = Encoder.of(frame, self.IMPUTES)
        self.n_features_in_ = frame.width
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.array(frame.columns, object)
        y = vector(y, "y", len(frame))
        treated = _checked_treatment(treatment, len(frame))
        if np.ptp(y) == 0:
            raise Refusal("y is constant, so there is no effect to estimate. Check the outcome.")
        if propensity is not None:
            propensity = _checked_propensity(propensity, len(frame))
        importance = self._fit(self._sample(frame, y, treated, propensity), self._seed())
        self.feature_importances_ = importance / (importance.sum() or 1)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The estimated treatment effect for each row."""
        check_is_fitted(self)
        x = self.encoder_(X)
        return self._predict(x).astype(float) if len(x) else np.empty(0)

    def _seed(self) -> int:
        """Below 2^31, as R needs. Without a `random_state` it is fresh, and numpy's global state is left alone."""
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state) % 2**31
        state = np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)
        return int(state.randint(2**31 - 1))

    def _sample(self, frame: pl.DataFrame, y: np.ndarray, treated: np.ndarray, propensity: np.ndarray | None) -> Sample:
        if propensity is None:
            # The ridge grows with the covariates, so that among many, chance alone does not predict treatment.
            x = Encoder.of(frame)(frame)
            ridge = max(1.0, 25 * x.shape[1] ** 2 / len(x))
            propensity = usable(arm_probabilities(x, treated, ridge=ridge))[:, 1]
        return Sample(self.encoder_(frame), y, treated, propensity)

    def _by_covariate(self, by_column: np.ndarray) -> np.ndarray:
        return np.bincount(self.encoder_.owners, by_column)

    def _fit(self, sample: Sample, seed: int) -> np.ndarray:
        """Fit, and return each covariate's importance."""
        raise NotImplementedError

    def _predict(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError


def vector(values: Any, name: str, length: int) -> np.ndarray:
    try:
        numbers = np.asarray(values, float).ravel()
    except (TypeError, ValueError):
        raise Refusal(f"{name} holds text or missing values. Give numbers.") from None
    if len(numbers) != length or not length:
        raise Refusal(f"{name} has {len(numbers)} values, and X has {length} rows with covariates. They must match.")
    if not np.isfinite(numbers).all():
        raise Refusal(f"{name} is missing or infinite in row {np.isfinite(numbers).argmin() + 1}. Leave such rows out.")
    return numbers


def _checked_treatment(treatment: Any, length: int) -> np.ndarray:
    treated = vector(treatment, "treatment", length)
    if not np.isin(treated, (0, 1)).all():
        raise Refusal(f"treatment holds {listed(np.unique(treated).tolist())}. Code control 0 and treatment 1.")
    if min(treated.sum(), (1 - treated).sum()) < FEWEST_PER_ARM:
        raise Refusal(f"treatment is constant, or nearly. A comparison needs {FEWEST_PER_ARM} patients in each arm.")
    return treated.astype(int)


def _checked_propensity(propensity: Any, length: int) -> np.ndarray:
    if np.size(propensity) == 1:
        propensity = np.full(length, propensity)
    chances = vector(propensity, "propensity", length)
    if not ((chances > 0) & (chances < 1)).all():
        raise Refusal("propensity reaches 0 or 1, where there is no comparison. Leave those patients out.")
    return chances
