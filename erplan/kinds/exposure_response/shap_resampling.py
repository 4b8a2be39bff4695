"""SHAP values on patients that a model did not see, by cross-validation and by resampling."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from erplan.kinds.exposure_response.boosting import Boosting, Settings
from erplan.kinds.exposure_response.tree_shap import tree_shap
from erplan.parallel import spread
from erplan.seeds import Seed

_SAMPLES_PER_TASK = 25


@dataclass(frozen=True)
class Explainer:
    """`owners` gives each column's variable; a category's columns are added up. Rows of one cluster stay together."""

    boosting: Boosting
    settings: Settings
    owners: np.ndarray
    clusters: np.ndarray

    def crossed(self, folds: np.ndarray, seed: Seed) -> tuple[np.ndarray, np.ndarray]:
        """Each row's margin and SHAP values, from the model of the other folds."""
        margin, shap = np.empty(len(folds)), np.empty((len(folds), self.owners.max() + 1))
        for fold, found in enumerate(
            spread("cross-validating XGBoost", partial(self._fold, folds, seed), range(folds.max() + 1))
        ):
            margin[folds == fold], shap[folds == fold] = found
        return margin, shap

    def resampled(self, samples: int, kept: np.ndarray, seed: Seed, share: float | None = None) -> np.ndarray:
        """Samples x rows x `kept` variables, with NaN for a row that a sample was fitted on.

        Samples are drawn with replacement, or given `share`, are that share of the patients without replacement.
        """
        chunks = [
            range(start, min(start + _SAMPLES_PER_TASK, samples)) for start in range(0, samples, _SAMPLES_PER_TASK)
        ]
        return np.concatenate(spread("resampling XGBoost", partial(self._samples, kept, seed, share), chunks))

    def _fold(self, folds: np.ndarray, seed: Seed, fold: int) -> tuple[np.ndarray, np.ndarray]:
        booster = self.boosting.fit(self.settings, folds != fold, (seed / fold).integer)
        return self.boosting.margin(booster, self.boosting.x[folds == fold]), self._shap(booster, folds == fold)

    def _samples(self, kept: np.ndarray, seed: Seed, share: float | None, indices: range) -> np.ndarray:
        patients = self.clusters.max() + 1
        found = np.full((len(indices), len(self.clusters), len(kept)), np.nan, np.float32)
        for values, index in zip(found, indices):
            drawn = (seed / index).rng().choice(patients, round(patients * (share or 1)), replace=share is None)
            counts = np.bincount(drawn, minlength=patients)[self.clusters]
            booster = self.boosting.fit(self.settings, counts, (seed / index).integer)
            values[counts == 0] = self._shap(booster, counts == 0)[:, kept]
        return found

    def _shap(self, booster: object, rows: np.ndarray) -> np.ndarray:
        return tree_shap(booster, self.boosting.x[rows]) @ np.eye(self.owners.max() + 1)[self.owners]


def spread_of(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean and the 2.5th and 97.5th centiles along the first axis, leaving NaN out."""
    ordered, count = np.sort(samples, axis=0), (~np.isnan(samples)).sum(0)

    def centile(share: float) -> np.ndarray:
        position = share * (count - 1).clip(0)
        below, above = (
            np.take_along_axis(ordered, way(position).astype(int)[None], 0)[0] for way in (np.floor, np.ceil)
        )
        return below + (above - below) * (position % 1)

    return np.nansum(samples, axis=0, dtype=float) / np.where(count, count, np.nan), centile(0.025), centile(0.975)


def bin_means(samples: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Samples x bins: each sample's mean over its unseen rows in a bin. Rows whose bin is negative are left out."""
    member = (bins[:, None] == np.arange(bins.max() + 1)).astype(np.float32)
    count = ~np.isnan(samples) @ member
    return np.nan_to_num(samples) @ member / np.where(count, count, np.nan)
