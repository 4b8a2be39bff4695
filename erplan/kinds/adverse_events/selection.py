"""Chooses a model by cross-validation, and judges that choice on folds that took no part in it.

A model fitted without folds i and j serves the inner loop of both, so five outer folds need 15 fits, not 25.
"""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl

from erplan.features.engineering import CURRENT_GRADE, Features
from erplan.inference.estimate import Estimate
from erplan.kinds.adverse_events.grade_models import SETTINGS
from erplan.kinds.adverse_events.grade_predictor import GradePredictor, Isotonic, pooled
from erplan.kinds.adverse_events.grade_scores import log_losses
from erplan.parallel import spread
from erplan.seeds import Seed


@dataclass(frozen=True)
class Candidate:
    """Learners with one setting each, to be averaged, on an engineering. With no learner it is the Markov model."""

    engineering: str
    settings: tuple[tuple[str, float], ...] = ()

    @property
    def name(self) -> str:
        learner = self.settings[0][0] if len(self.settings) == 1 else "average"
        return f"{learner}/{self.engineering}" if self.settings else "markov"


@dataclass(frozen=True)
class Development:
    """The visits that models are fitted on."""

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
        """`without` names inputs to leave out."""
        columns = (
            c
            for c in self.features.columns
            if engineering in (c.engineerings or [engineering]) and c.source not in without
        )
        names = [column.name for column in columns] if settings else [CURRENT_GRADE]
        frame = pl.DataFrame(self.features.frame[name] for name in names).filter(rows)
        return GradePredictor.fit(frame, self.y[rows], self.grades, settings, seed.integer)

    def refit(
        self, candidate: Candidate, rows: np.ndarray, seed: Seed, without: Collection[str] = ()
    ) -> GradePredictor:
        return self.fit(
            candidate.engineering, {learner: (value,) for learner, value in candidate.settings}, rows, seed, without
        )


@dataclass(frozen=True)
class Choice:
    """`tuned` is every candidate at its best settings. `learned` is the best that is not the Markov model."""

    tuned: tuple[Candidate, ...]
    best: Candidate
    learned: Candidate
    isotonic: Isotonic
    calibrate: bool

    def calibrated(self, predictor: GradePredictor) -> GradePredictor:
        return replace(predictor, calibration=self.isotonic if self.calibrate else None)


class Search:
    def __init__(self, data: Development, engineerings: tuple[str, ...], learners: tuple[str, ...], seed: Seed) -> None:
        self.data, self.engineerings, self.learners = data, engineerings, learners
        self.folds = tuple(range(data.folds.max() + 1))
        jobs = [
            (out, way)
            for size in (1, 2)
            for out in itertools.combinations(self.folds, size)
            for way in ("", *engineerings)
        ]
        self._fitted = dict(zip(jobs, spread("fitting", partial(_predict_left_out, data, learners, seed), jobs)))

    def predictions(self, candidate: Candidate, unseen: int | None = None) -> np.ndarray:
        """Each row's probabilities from the fit without its fold, and without the fold `unseen`, whose own rows are
        NaN.
        """
        found = np.full((len(self.data.y), self.data.grades), np.nan)
        for fold in set(self.folds) - {unseen}:
            out = tuple(sorted({fold, fold if unseen is None else unseen}))
            members = self._fitted[out, candidate.engineering]
            picked = [
                members[self.learners.index(name)][SETTINGS[name].index(value)] for name, value in candidate.settings
            ]
            own = self.data.folds[np.isin(self.data.folds, out)] == fold
            found[self.data.folds == fold] = pooled([member[own] for member in picked or [members[0][0]]])
        return found

    def choose(self, unseen: int | None = None) -> Choice:
        """The choice made without one fold, or with all."""
        seen = self.data.folds != unseen
        y, folds = self.data.y[seen], self.data.folds[seen]

        @cache
        def losses(candidate: Candidate) -> np.ndarray:
            return log_losses(self.predictions(candidate, unseen)[seen], y)

        def loss(candidate: Candidate) -> float:
            return float(losses(candidate).mean())

        tuned = []
        for way in self.engineerings:
            singles = [
                min((Candidate(way, ((name, value),)) for value in SETTINGS[name]), key=loss) for name in self.learners
            ]
            tuned += singles + [Candidate(way, tuple(single.settings[0] for single in singles))] * (len(singles) > 1)
        # Among many, one often leads by luck. So the best average must lead the first engineering's by a standard
        # error, and a single learner must lead that.
        averages = [candidate for candidate in tuned if len(candidate.settings) == len(self.learners)]
        learned = averages[0]
        for challenger in (min(averages, key=loss), min(tuned, key=loss)):
            lead = Estimate.mean_of(losses(learned) - losses(challenger))
            learned = challenger if lead.value > lead.se else learned
        best = min(Candidate(""), learned, key=loss)
        raw = self.predictions(best, unseen)[seen]
        crossed = np.empty_like(raw)
        for held in (folds == fold for fold in np.unique(folds)):
            crossed[held] = Isotonic.fit(raw[~held], y[~held])(raw[held])
        helps = bool(log_losses(crossed, y).mean() < loss(best))
        return Choice((*tuned, Candidate("")), best, learned, Isotonic.fit(raw, y), helps)


def _predict_left_out(
    data: Development, learners: tuple[str, ...], seed: Seed, job: tuple[tuple[int, ...], str]
) -> list[np.ndarray]:
    out, engineering = job
    left_out, settings = np.isin(data.folds, out), {name: SETTINGS[name] for name in learners if engineering}
    predictor = data.fit(engineering, settings, ~left_out, seed / str(out) / engineering)
    return [
        found.astype(np.float32) for found in predictor.each(predictor.encoder(data.features.frame.filter(left_out)))
    ]
