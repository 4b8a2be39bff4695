"""DeepRAB as a scikit-learn estimator."""

from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from erplan.errors import Refusal
from erplan.learners import storage
from erplan.learners.base import EffectEstimator
from erplan.learners.deeprab.ensemble import Ensemble, fit_ensemble, fit_parts
from erplan.learners.deeprab.published import Published, fit_published
from erplan.learners.encoding import Encoder
from erplan.learners.sample import Sample


class DeepRAB(EffectEstimator):
    """Estimates who benefits from a treatment, and ranks the covariates that say so.

    `procedure="ensemble"` is erplan's extension of DeepRAB, and needs no tuning. `"published"` follows the paper, and
    cross-validates `grid_sample` of its grid's settings (None for all 1,440). `device` is where torch trains the
    networks.

    `bounds` are the least and the greatest that the expected outcome can be, such as 0 and the horizon for a restricted
    time. The ensemble then models it on the logit scale, as it does a binary outcome without being told.
    """

    model_: Ensemble | Published

    def __init__(
        self,
        procedure: Literal["ensemble", "published"] = "ensemble",
        grid_sample: int | None = 12,
        device: str = "cpu",
        random_state: Any = None,
        bounds: tuple[float, float] | None = None,
    ):
        self.procedure = procedure
        self.grid_sample = grid_sample
        self.device = device
        self.random_state = random_state
        self.bounds = bounds

    def save(self, file: str | Path | BinaryIO) -> None:
        """Write the fitted model as plain arrays, which `load` reads without running any code."""
        check_is_fitted(self)
        storage.save((self.encoder_, self.model_, self.feature_importances_), file)

    @classmethod
    def load(cls, file: str | Path | BinaryIO) -> Self:
        encoder, model, importances = storage.load(file, tuple[Encoder, Ensemble | Published, np.ndarray])
        loaded = cls("ensemble" if isinstance(model, Ensemble) else "published")
        loaded.encoder_ = encoder
        loaded.model_ = model
        loaded.feature_importances_ = importances
        loaded.feature_names_in_ = np.array(encoder.names, object)
        loaded.n_features_in_ = len(encoder.names)
        return loaded

    def _fit(self, sample: Sample, seed: int) -> np.ndarray:
        if self.procedure not in ("ensemble", "published"):
            raise Refusal(f"procedure is {self.procedure!r}. Choose 'ensemble' or 'published'.")
        if self.bounds is not None and not -np.inf < self.bounds[0] < sample.y.mean() < self.bounds[1] < np.inf:
            raise Refusal(
                f"bounds are {self.bounds}, and the mean of y is {sample.y.mean():g}. Give two finite numbers around "
                "it, the lower first."
            )
        owners = self.encoder_.owners
        with threadpool_limits(1):  # the arrays are too small to gain from threads, and their sums would depend on them
            if self.procedure == "ensemble":
                self.model_, importance = fit_ensemble(replace(sample, bounds=self.bounds), owners, seed, self.device)
            else:
                self.model_, importance = fit_published(sample, owners, seed, self.device, self.grid_sample)
        return importance

    def _predict(self, x: np.ndarray) -> np.ndarray:
        return self.model_.effect(x)


class BriefDeepRAB(DeepRAB):
    """The ensemble with a shorter search, and with no importances. It is for fits whose results are averaged."""

    def _fit(self, sample: Sample, seed: int) -> np.ndarray:
        self.model_ = fit_parts(replace(sample, bounds=self.bounds), seed, self.device, is_brief=True).average()
        return np.zeros(self.n_features_in_)
