"""Fits each method to some patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.cohort import NO_STRUCTURE, Cohort, Target, Tried
from erplan.kinds.repeated_measures.imputation import ImputationModel, imputation_model, outcomes_to_fit
from erplan.kinds.repeated_measures.imputed import Imputed, Jackknife, MultipleImputation
from erplan.kinds.repeated_measures.mixed_model import MixedModel
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.kinds.repeated_measures.prepare import PreparedParameter
from erplan.seeds import Seed
from erplan.trial.imputation import completed


@dataclass(frozen=True)
class Answers:
    """One method's analysis, which is None if an imputation model could not be fitted. `patients` are those in it."""

    analysis: MixedModel | Imputed | None
    tried: Sequence[Tried]
    patients: np.ndarray

    def estimate(self, target: Target) -> Estimate:
        return self.analysis.estimate(target) if self.analysis else Estimate.not_estimable(NO_STRUCTURE)


class Methods:
    """There are several cohorts where a confounder is imputed. Methods that fit the same outcomes share one model."""

    def __init__(self, cohorts: Sequence[Cohort], seed: Seed) -> None:
        self.cohorts = cohorts
        self.cohort = cohorts[0]
        self._seed = seed
        self._models: dict[bytes, tuple[list[Tried], ImputationModel | None]] = {}

    @classmethod
    def of(cls, part: PreparedParameter, options: RepeatedMeasuresOptions, seed: Seed) -> "Methods":
        """A confounder is imputed from the arm and from the outcome at each visit, with a stand-in for a missed one."""
        seed = seed / (part.parameter or "")
        trials = [part.trial]
        if part.trial.to_impute:
            observed = Cohort.of(part, part.trial, options)
            outcomes = np.ma.masked_invalid(observed.course.outcomes)
            centred = (outcomes - outcomes.mean(axis=0)).filled(np.nan)
            by_visit = np.where(np.isnan(centred), part.trial.outcome.y[:, None], centred)
            trials = completed(part.trial, np.hstack([observed.arm_indicators[:, 1:], by_visit]), seed / "confounders")
        return cls([Cohort.of(part, trial, options) for trial in trials], seed)

    def within(self, rows: np.ndarray) -> "Methods":
        return Methods([cohort[rows] for cohort in self.cohorts], self._seed)

    def answers(self, method: str) -> Answers:
        cohort = self.cohort
        if method == terms.MMRM:
            mixed = MixedModel(self.cohorts)
            return Answers(mixed, mixed.tried, cohort.course.has_an_outcome)
        outcomes = outcomes_to_fit(cohort, method)
        key = np.isnan(outcomes).tobytes()
        if key not in self._models:
            self._models[key] = imputation_model(cohort, outcomes, self._seed)
        tried, model = self._models[key]
        analyse = Jackknife if cohort.options.imputation == "jackknife" else MultipleImputation
        analysis = analyse(cohort, model, method, self._seed) if model else None
        return Answers(analysis, tried, np.ones(len(cohort.arm), bool))
