"""For one outer fold: SHAP values of its model, and that model refitted on fewer inputs."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from erplan.kinds.adverse_events.grade_predictor import GradePredictor
from erplan.kinds.adverse_events.selection import Candidate, Development
from erplan.kinds.adverse_events.shap_values import latin_hypercube, shap_values
from erplan.kinds.adverse_events.terms import ALL_INPUTS, TOP_TEN
from erplan.seeds import Seed

VISITS_PER_FOLD = 60  # 300 in all, which gives a mean absolute SHAP value to about a twentieth of itself
_KEPT_INPUTS = 10  # as in the paper's final model


@dataclass(frozen=True)
class FoldExplanation:
    rows: np.ndarray  # of the development visits
    is_sampled: np.ndarray  # for each of `rows`: drawn at random, and not only there for one patient's figure
    shap: np.ndarray  # rows x inputs x grades
    refits: dict[str, np.ndarray]  # each refit's predictions for the whole fold


@dataclass(frozen=True)
class FoldExplainer:
    data: Development
    values: np.ndarray  # visits x inputs: one number for each input, by which to rank the visits
    ablations: Mapping[str, tuple[str, ...]]
    is_shown: np.ndarray  # the visits that must be explained
    seed: Seed

    def __call__(self, fold: int, candidate: Candidate) -> FoldExplanation:
        """The model is fitted on the other folds, and explained on this one, without a look at this one's outcomes."""
        seed = self.seed / fold
        held = self.data.folds == fold
        predictor = self.data.refit(candidate, ~held, seed)
        sample = seed.rng().permutation(np.flatnonzero(held))[:VISITS_PER_FOLD]
        rows = np.union1d(sample, np.flatnonzero(self.is_shown & held))
        is_sampled = np.isin(rows, sample)
        shap = self._shap(predictor, rows, ~held, seed / "shap")

        left_out = dict(self.ablations)
        inputs = self.data.features.inputs
        if len(inputs) > _KEPT_INPUTS:
            importance = np.abs(shap[is_sampled]).mean(axis=0).sum(axis=1)
            ranking = np.argsort(-importance, kind="stable")
            left_out[TOP_TEN] = tuple(inputs[j] for j in ranking[_KEPT_INPUTS:])
        models = {ALL_INPUTS: predictor}
        for name, without in left_out.items():
            models[name] = self.data.refit(candidate, ~held, seed, without)
        held_visits = self.data.features.frame.filter(held)
        return FoldExplanation(rows, is_sampled, shap, {name: model(held_visits) for name, model in models.items()})

    def _shap(self, predictor: GradePredictor, rows: np.ndarray, training: np.ndarray, seed: Seed) -> np.ndarray:
        features = self.data.features
        number_of_input = {name: j for j, name in enumerate(features.inputs)}
        input_of_column = {column.name: number_of_input[column.source] for column in features.columns}
        owners = np.array([input_of_column[name] for name, _ in predictor.encoder.meanings])
        x = predictor.encoder(features.frame)
        background = latin_hypercube(x[training], owners, self.values[training], seed.rng())
        return shap_values(predictor.on_matrix, x[rows], background, owners, seed.integer)
