"""Each patient's doubly robust score for the effect, from outcome models that were fitted on other patients."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from erplan.inference.scores import arm_scores
from erplan.kinds.subgroups.patients import Patients
from erplan.kinds.subgroups.splits import Splits
from erplan.learners.deeprab.outcomes import OutcomeModel
from erplan.learners.encoding import Encoder
from erplan.learners.sample import Sample
from erplan.parallel import spread
from erplan.seeds import Seed

_SWEEPS = 6  # an outcome model need only take away noise, so a short search serves


@dataclass(frozen=True)
class DoublyRobustScores:
    """`values` has a row for each deal, or for each imputation where those are more."""

    values: np.ndarray
    prognostic_importance: np.ndarray

    def of_sequence(self, sequence: int) -> np.ndarray:
        return self.values[sequence % len(self.values)]


def doubly_robust_scores(imputations: Sequence[Patients], splits: Splits, seed: Seed) -> DoublyRobustScores:
    """mu_1 - mu_0 + w (y - mu_1) / pi - (1 - w) (y - mu_0) / (1 - pi), where mu_w is the skip path's."""
    rows = max(len(splits.deals), len(imputations))
    tasks = list(product(range(rows), range(splits.folds)))
    done = spread("outcome models", partial(_of_one_fold, imputations, splits, seed), tasks)
    values = np.empty((rows, len(imputations[0])))
    for (row, fold), (scores, _) in zip(tasks, done):
        values[row, splits.deals[row % len(splits.deals)] == fold] = scores
    importance = np.mean([importance for _, importance in done], axis=0)
    return DoublyRobustScores(values, importance / (importance.sum() or 1))


def _of_one_fold(
    imputations: Sequence[Patients], splits: Splits, seed: Seed, task: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The fold's scores, and the covariates' importance in its outcome model."""
    row, fold = task
    patients = imputations[row % len(imputations)]
    is_inside = splits.deals[row % len(splits.deals)] == fold
    inside = patients[is_inside]
    others = patients[~is_inside]
    encoder = Encoder.of(patients.covariates)
    rng = (seed / row / fold).rng()

    x = encoder(others.covariates)
    bounds = (0, patients.horizon) if patients.horizon else None
    model = OutcomeModel.fit(Sample(x, others.y, others.treated, others.propensity, bounds), rng, _SWEEPS)
    mu = model(encoder(inside.covariates)).T.clip(patients.y.min(), patients.y.max())
    chances = np.column_stack([1 - inside.propensity, inside.propensity])
    control, treated = arm_scores(inside.y, inside.treated, mu, chances).T
    return treated - control, model.prognostic_importance(x, encoder.owners, rng)
