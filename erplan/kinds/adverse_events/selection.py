"""Chooses a model by cross-validation, and judges that choice on folds that took no part in it.

This is nested cross-validation (Varma and Simon 2006). A model fitted without folds i and j serves the inner loop of
both, so five outer folds need 15 fits, not 25.
"""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl

from erplan.features.columns import CURRENT_GRADE, Features
from erplan.inference.estimate import Estimate
from erplan.kinds.adverse_events.forecast import log_losses
from erplan.kinds.adverse_events.grade_predictor import LEARNERS, GradePredictor, Isotonic, pooled
from erplan.kinds.adverse_events.terms import ISOTONIC, MARKOV, SELECTED, UNCALIBRATED
from erplan.parallel import spread
from erplan.seeds import Seed


@dataclass(frozen=True)
class Candidate:
    """Learners with one setting each, to be pooled, on an engineering."""

    engineering: str
    settings: tuple[tuple[str, float], ...]

    @property
    def name(self) -> str:
        if not self.settings:
            return MARKOV
        learner = self.settings[0][0] if len(self.settings) == 1 else "average"
        return f"{learner}/{self.engineering}"


MARKOV_TABLE = Candidate(engineering="", settings=())


@dataclass(frozen=True)
class Development:
    """The visits that models are fitted on, with each one's next grade and fold."""

    features: Features
    y: np.ndarray
    grades: int
    folds: np.ndarray

    def fit(
        self,
        engineering: str,
        settings: Mapping[str, tuple[float, ...]],
        rows: np.ndarray,
        seed: Seed,
        without: Collection[str] = (),
    ) -> GradePredictor:
        """`settings` gives each learner's, and `without` names inputs to leave out."""
        names = self.features.names(engineering, without) if settings else [CURRENT_GRADE]
        frame = pl.DataFrame(self.features.frame[name] for name in names).filter(rows)
        return GradePredictor.fit(frame, self.y[rows], self.grades, settings, seed.integer)

    def refit(
        self, candidate: Candidate, rows: np.ndarray, seed: Seed, without: Collection[str] = ()
    ) -> GradePredictor:
        settings = {learner: (value,) for learner, value in candidate.settings}
        return self.fit(candidate.engineering, settings, rows, seed, without)

    def gathered(self, by_fold: list[np.ndarray]) -> np.ndarray:
        """Each fold's rows, put back in the order of the visits."""
        whole = np.empty((len(self.y), *by_fold[0].shape[1:]))
        for fold, part in enumerate(by_fold):
            whole[self.folds == fold] = part
        return whole


@dataclass(frozen=True)
class Choice:
    tuned: tuple[Candidate, ...]  # every learner and engineering, at its best settings
    best: Candidate
    learned: Candidate  # the best but for the Markov table
    isotonic: Isotonic
    calibrate: bool

    def calibrated(self, predictor: GradePredictor) -> GradePredictor:
        return replace(predictor, calibration=self.isotonic if self.calibrate else None)


@dataclass(frozen=True)
class HeldOutFit:
    """One fit of the search: every learner and setting on an engineering, without one fold or two."""

    folds: tuple[int, ...]
    engineering: str


class Search:
    """Makes every fit, and keeps only its predictions for the folds that it was made without."""

    def __init__(self, data: Development, engineerings: tuple[str, ...], learners: tuple[str, ...], seed: Seed) -> None:
        self.data = data
        self.engineerings = engineerings
        self.learners = learners
        self.folds = range(data.folds.max() + 1)
        left_out = [*itertools.combinations(self.folds, 1), *itertools.combinations(self.folds, 2)]
        fits = [HeldOutFit(folds, way) for folds in left_out for way in (MARKOV_TABLE.engineering, *engineerings)]
        self._predicted = dict(zip(fits, spread("fitting", partial(_predict_held_out, data, learners, seed), fits)))

    def choose(self, unseen: int | None = None) -> Choice:
        """The choice made by log loss without one fold, or with all.

        Among many candidates one often leads by luck. So the first engineering's average stands unless the best
        average leads it by a standard error, and a single learner must lead the winner of those by as much.
        """
        seen = self.data.folds != unseen
        y = self.data.y[seen]

        @cache
        def losses(candidate: Candidate) -> np.ndarray:
            return log_losses(self._cross_predicted(candidate, unseen)[seen], y)

        def loss(candidate: Candidate) -> float:
            return float(losses(candidate).mean())

        tuned: list[Candidate] = []
        averages = []
        for engineering in self.engineerings:
            singles = [min(_each_setting(engineering, learner), key=loss) for learner in self.learners]
            average = Candidate(engineering, tuple(single.settings[0] for single in singles))
            tuned += dict.fromkeys([*singles, average])  # the average of one learner is that learner
            averages.append(average)

        learned = averages[0]
        for challenger in (min(averages, key=loss), min(tuned, key=loss)):
            lead = Estimate.mean_of(losses(learned) - losses(challenger))
            if lead.value > lead.se:
                learned = challenger
        best = min(MARKOV_TABLE, learned, key=loss)

        uncalibrated = self._cross_predicted(best, unseen)[seen]
        calibrate = _calibrated_loss(uncalibrated, y, self.data.folds[seen]) < loss(best)
        return Choice((*tuned, MARKOV_TABLE), best, learned, Isotonic.fit(uncalibrated, y), calibrate)

    def out_of_sample(self, choices: list[Choice]) -> dict[str, np.ndarray]:
        """By method, each fold as predicted by what the other folds chose: the model, its settings and calibration."""
        by_fold = []
        for fold, choice in enumerate(choices):
            uncalibrated = self._of_fold(choice.best, fold)
            isotonic = choice.isotonic(uncalibrated)
            selected = isotonic if choice.calibrate else uncalibrated
            candidates = {candidate.name: self._of_fold(candidate, fold) for candidate in choice.tuned}
            by_fold.append({SELECTED: selected, ISOTONIC: isotonic, UNCALIBRATED: uncalibrated} | candidates)
        return {method: self.data.gathered([each[method] for each in by_fold]) for method in by_fold[0]}

    def _cross_predicted(self, candidate: Candidate, unseen: int | None) -> np.ndarray:
        """Each visit's probabilities from the fit without its own fold and without `unseen`."""
        return self.data.gathered([self._of_fold(candidate, fold, unseen) for fold in self.folds])

    def _of_fold(self, candidate: Candidate, fold: int, unseen: int | None = None) -> np.ndarray:
        left_out = (fold,) if unseen is None else tuple(sorted({fold, unseen}))
        by_learner = self._predicted[HeldOutFit(left_out, candidate.engineering)]
        if candidate == MARKOV_TABLE:
            members = [by_learner[0][0]]
        else:
            members = [
                by_learner[self.learners.index(learner)][LEARNERS[learner].SETTINGS.index(value)]
                for learner, value in candidate.settings
            ]
        is_own = self.data.folds[np.isin(self.data.folds, left_out)] == fold
        return pooled([member[is_own] for member in members])


def _each_setting(engineering: str, learner: str) -> list[Candidate]:
    return [Candidate(engineering, ((learner, value),)) for value in LEARNERS[learner].SETTINGS]


def _calibrated_loss(probabilities: np.ndarray, y: np.ndarray, folds: np.ndarray) -> float:
    """The log loss when each fold is calibrated on the others."""
    calibrated = np.empty_like(probabilities)
    for fold in np.unique(folds):
        held = folds == fold
        calibrated[held] = Isotonic.fit(probabilities[~held], y[~held])(probabilities[held])
    return float(log_losses(calibrated, y).mean())


def _predict_held_out(data: Development, learners: tuple[str, ...], seed: Seed, fit: HeldOutFit) -> list[np.ndarray]:
    """For each learner, settings x held-out visits x grades."""
    held = np.isin(data.folds, fit.folds)
    settings = {}
    if fit.engineering != MARKOV_TABLE.engineering:
        settings = {learner: LEARNERS[learner].SETTINGS for learner in learners}
    predictor = data.fit(fit.engineering, settings, ~held, seed / str(fit.folds) / fit.engineering)
    x = predictor.encoder(data.features.frame.filter(held))
    return [probabilities.astype(np.float32) for probabilities in predictor.of_each_member(x)]
