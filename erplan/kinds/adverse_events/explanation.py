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
class ModelOnFold:
    """A fold's model, with what is needed to ask how it would predict that fold without an input."""

    predictor: GradePredictor
    x: np.ndarray  # the fold's visits, encoded
    background: np.ndarray
    owners: np.ndarray  # for each column, the number of its input

    def shap(self, rows: np.ndarray, seed: Seed) -> np.ndarray:
        return shap_values(self.predictor.on_matrix, self.x[rows], self.background, self.owners, seed.integer)

    def without(self, j: int) -> np.ndarray:
        """The mean prediction when input j takes each of the background's values in place of its own."""
        replaced = [np.where(self.owners == j, row, self.x) for row in self.background]
        return np.mean([self.predictor.on_matrix(x) for x in replaced], axis=0)


@dataclass(frozen=True)
class FoldExplanation:
    model: ModelOnFold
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
        model = self._on_fold(predictor, held, seed / "background")
        shap = model.shap(np.isin(np.flatnonzero(held), rows), seed / "shap")

        left_out = dict(self.ablations)
        inputs = self.data.features.inputs
        if len(inputs) > _KEPT_INPUTS:
            importance = np.abs(shap[is_sampled]).mean(axis=0).sum(axis=1)
            ranking = np.argsort(-importance, kind="stable")
            left_out[TOP_TEN] = tuple(inputs[j] for j in ranking[_KEPT_INPUTS:])
        held_visits = self.data.features.frame.filter(held)
        refits = {ALL_INPUTS: predictor(held_visits)}
        for name, without in left_out.items():
            refits[name] = self.data.refit(candidate, ~held, seed, without)(held_visits)
        return FoldExplanation(model, rows, is_sampled, shap, refits)

    def _on_fold(self, predictor: GradePredictor, held: np.ndarray, seed: Seed) -> ModelOnFold:
        features = self.data.features
        number_of_input = {name: j for j, name in enumerate(features.inputs)}
        input_of_column = {column.name: number_of_input[column.source] for column in features.columns}
        owners = np.array([input_of_column[name] for name, _ in predictor.encoder.meanings])
        x = predictor.encoder(features.frame)
        background = latin_hypercube(x[~held], owners, self.values[~held], seed.rng())
        return ModelOnFold(predictor, x[held], background, owners)
