"""DeepRAB as a scikit-learn estimator."""

from pathlib import Path
from typing import Any, BinaryIO, Literal, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from erplan.errors import Refusal
from erplan.learners import storage
from erplan.learners.base import EffectEstimator
from erplan.learners.deeprab.ensemble import Ensemble, fit_ensemble
from erplan.learners.deeprab.published import Published, fit_published
from erplan.learners.encoding import Encoder
from erplan.learners.sample import Sample


class DeepRAB(EffectEstimator):
    """Estimates who benefits from a treatment, and ranks the covariates that say so.

    `procedure="ensemble"` is erplan's own, and needs no tuning. `"published"` follows the paper, and cross-validates
    `grid_sample` of its grid's settings (None for all 1,440). `device` is where torch trains the networks.
    """

    def __init__(
        self,
        procedure: Literal["ensemble", "published"] = "ensemble",
        grid_sample: int | None = 12,
        device: str = "cpu",
        random_state: Any = None,
    ):
        self.procedure, self.grid_sample, self.device, self.random_state = procedure, grid_sample, device, random_state

    def save(self, file: str | Path | BinaryIO) -> None:
        """Write the fitted model as plain arrays, which `load` reads without running any code."""
        check_is_fitted(self)
        storage.save((self.encoder_, self.model_, self.feature_importances_), file)

    @classmethod
    def load(cls, file: str | Path | BinaryIO) -> Self:
        encoder, model, importances = storage.load(file, tuple[Encoder, Ensemble | Published, np.ndarray])
        loaded = cls("ensemble" if isinstance(model, Ensemble) else "published")
        loaded.encoder_, loaded.model_, loaded.feature_importances_ = encoder, model, importances
        loaded.feature_names_in_, loaded.n_features_in_ = np.array(encoder.names, object), len(encoder.names)
        return loaded

    def _fit(self, sample: Sample, seed: int) -> np.ndarray:
        if self.procedure not in ("ensemble", "published"):
            raise Refusal(f"procedure is {self.procedure!r}. Choose 'ensemble' or 'published'.")
        self.model_: Ensemble | Published
        with threadpool_limits(1):  # the arrays are too small to gain from threads, and their sums would depend on them
            if self.procedure == "ensemble":
                self.model_, importance = fit_ensemble(sample, self.encoder_.owners, seed, self.device)
            else:
                self.model_, importance = fit_published(
                    sample, self.encoder_.owners, seed, self.device, self.grid_sample
                )
        return importance

    def _predict(self, x: np.ndarray) -> np.ndarray:
        return self.model_.effect(x)
