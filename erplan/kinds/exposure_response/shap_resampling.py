"""SHAP values on patients that a model did not see, by cross-validation and by resampling."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from erplan.kinds.exposure_response.boosting import Boosting, Hyperparameters
from erplan.kinds.exposure_response.shap_values import shap_values
from erplan.parallel import spread
from erplan.seeds import Seed

_SAMPLES_PER_TASK = 25


@dataclass(frozen=True)
class Explainer:
    """`owners` gives each column's variable; a category's columns are added up. A patient's rows stay together.

    Where a confounder was imputed there are several `versions` of the data, and folds and samples take them in turn.
    """

    versions: Sequence[Boosting]
    settings: Hyperparameters
    owners: np.ndarray
    patient: np.ndarray

    def crossed(self, folds: np.ndarray, seed: Seed) -> tuple[np.ndarray, np.ndarray]:
        """Each row's margin and SHAP values, from the model of the other folds."""
        margin = np.empty(len(folds))
        shap = np.empty((len(folds), self.owners.max() + 1))
        by_fold = spread("cross-validating XGBoost", partial(self._fold, folds, seed), range(folds.max() + 1))
        for fold, (own_margin, own_shap) in enumerate(by_fold):
            margin[folds == fold] = own_margin
            shap[folds == fold] = own_shap
        return margin, shap

    def resampled(self, samples: int, kept: np.ndarray, seed: Seed, share: float | None = None) -> np.ndarray:
        """Samples x rows x `kept` variables, with NaN for a row that a sample was fitted on.

        Samples are drawn with replacement, or given `share`, are that share of the patients without replacement.
        """
        tasks = [range(samples)[start : start + _SAMPLES_PER_TASK] for start in range(0, samples, _SAMPLES_PER_TASK)]
        return np.concatenate(spread("resampling XGBoost", partial(self._samples, kept, seed, share), tasks))

    def _fold(self, folds: np.ndarray, seed: Seed, fold: int) -> tuple[np.ndarray, np.ndarray]:
        data = self.versions[fold % len(self.versions)]
        is_held_out = folds == fold
        booster = data.fit(self.settings, ~is_held_out, (seed / fold).integer)
        return data.margin(booster, is_held_out), self._by_variable(booster, data.x[is_held_out])

    def _samples(self, kept: np.ndarray, seed: Seed, share: float | None, indices: range) -> np.ndarray:
        patients = self.patient.max() + 1
        size = patients if share is None else round(share * patients)
        found = np.full((len(indices), len(self.patient), len(kept)), np.nan, np.float32)
        for values, index in zip(found, indices):
            data = self.versions[index % len(self.versions)]
            drawn = (seed / index).rng().choice(patients, size, replace=share is None)
            counts = np.bincount(drawn, minlength=patients)[self.patient]
            booster = data.fit(self.settings, counts, (seed / index).integer)
            is_out_of_bag = counts == 0
            values[is_out_of_bag] = self._by_variable(booster, data.x[is_out_of_bag])[:, kept]
        return found

    def _by_variable(self, booster: Any, x: np.ndarray) -> np.ndarray:
        belongs_to = np.eye(self.owners.max() + 1)[self.owners]
        return shap_values(booster, x) @ belongs_to


def spread_of(samples: np.ndarray, share: float = 0.95) -> dict[str, np.ndarray]:
    """The mean, and the limits of the central `share`, along the first axis and without NaN.

    The centiles are those of `numpy.nanquantile`, which loops over the columns in Python.
    """
    ordered = np.sort(samples, axis=0)  # with NaN last
    count = np.sum(~np.isnan(samples), axis=0)
    columns = np.arange(samples.shape[1])

    def centile(below_it: float) -> np.ndarray:
        position = below_it * np.maximum(count - 1, 0)
        below = ordered[np.floor(position).astype(int), columns]
        above = ordered[np.ceil(position).astype(int), columns]
        return below + (above - below) * (position % 1)

    mean = np.nansum(samples, axis=0, dtype=float) / np.where(count > 0, count, np.nan)
    return {"estimate": mean, "spread_lower": centile((1 - share) / 2), "spread_upper": centile((1 + share) / 2)}


def bin_means(samples: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Samples x bins: each sample's mean over its unseen rows in a bin. Rows whose bin is negative are left out."""
    is_member = (bins[:, None] == np.arange(bins.max() + 1)).astype(np.float32)
    count = ~np.isnan(samples) @ is_member
    return np.nan_to_num(samples) @ is_member / np.where(count > 0, count, np.nan)
