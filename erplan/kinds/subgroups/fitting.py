"""Every fit of a learner that a search for subgroups needs, as independent tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from erplan.kinds.subgroups.methods import LearnerFit, fit
from erplan.kinds.subgroups.options import LearnerOptions
from erplan.kinds.subgroups.patients import Patients
from erplan.kinds.subgroups.splits import Splits
from erplan.parallel import spread
from erplan.seeds import Seed


@dataclass(frozen=True)
class FitJob:
    """A fit on the first folds of a sequence, which predicts the later ones. With all folds `seen`, there are none."""

    method: str
    sequence: int
    seen: int


@dataclass(frozen=True)
class HeldOut:
    """One fold's predicted effects from each model of a sequence. `models` says which, by the number of folds seen."""

    sequence: int
    patients: np.ndarray
    effects: np.ndarray
    models: np.ndarray


@dataclass(frozen=True)
class MethodFits:
    """One method's fits, by sequence and the number of folds seen. It is judged on the sequences `judged`."""

    fits: dict[tuple[int, int], LearnerFit]
    judged: range
    splits: Splits

    @property
    def model(self) -> bytes | None:
        """That of all patients."""
        return self.fits[0, self.splits.folds].model

    def held_out(self) -> list[HeldOut]:
        """For each judged sequence, first each model's predictions for the fold that follows its own.

        The mean over many sequences is the same whichever later fold a model is judged on. So where there are many,
        each model is judged on its other later folds in turn too, which steadies that mean and needs no more fits.
        """
        turns = range(self.splits.folds - 1 if len(self.judged) > 1 else 1)
        return [self._held_out(sequence, turn) for turn in turns for sequence in self.judged]

    def _held_out(self, sequence: int, turn: int) -> HeldOut:
        places = self.splits.places(sequence)
        patients, effects, models = [], [], []
        for seen in range(1, self.splits.folds):
            place = seen + turn % (self.splits.folds - seen)
            patients.append(np.flatnonzero(places == place))
            effects.append(self.fits[sequence, seen].effects[places[places >= seen] == place])
            models.append(np.full(len(patients[-1]), seen))
        return HeldOut(sequence, np.concatenate(patients), np.concatenate(effects), np.concatenate(models))

    def from_all_other_folds(self) -> np.ndarray:
        """Each patient's predicted effect, as a mean over the deals that were fitted."""
        last = self.splits.folds - 1
        total = np.zeros(self.splits.deals.shape[1])
        count = np.zeros(len(total))
        for (sequence, seen), fitted in self.fits.items():
            if seen == last:
                is_last = self.splits.places(sequence) == last
                total[is_last] += fitted.effects
                count[is_last] += 1
        return total / count

    def importance(self) -> np.ndarray:
        """The mean over the fits on all folds and on all but one, which is steadier than one fit's."""
        largest = [fitted.importance for (_, seen), fitted in self.fits.items() if seen >= self.splits.folds - 1]
        mean = np.mean(largest, axis=0)
        return mean / (mean.sum() or 1)

    def importance_in_halves(self) -> list[np.ndarray]:
        """In each judged sequence's fit on half of the folds."""
        return [self.fits[sequence, self.splits.half].importance for sequence in self.judged]


def fit_methods(
    methods: Sequence[str], options: LearnerOptions, imputations: Sequence[Patients], splits: Splits, seed: Seed
) -> dict[str, MethodFits]:
    """The first method, on which the findings rest, is judged on every sequence. The others are judged on the first."""
    judged = dict.fromkeys(methods, range(1)) | {methods[0]: splits.sequences}
    jobs = [job for method in methods for job in _jobs(method, judged[method], splits)]
    done = spread("fitting", partial(_run, options, imputations, splits, seed), jobs)
    found = {}
    for method in methods:
        fits = {(job.sequence, job.seen): fitted for job, fitted in zip(jobs, done) if job.method == method}
        found[method] = MethodFits(fits, judged[method], splits)
    return found


def _jobs(method: str, judged: range, splits: Splits) -> list[FitJob]:
    """The largest come first, so that the workers finish together."""
    on_everyone = FitJob(method, 0, splits.folds)
    crossed = [FitJob(method, sequence, splits.folds - 1) for sequence in splits.sequences[:: len(splits.deals)]]
    sequential = [FitJob(method, sequence, seen) for seen in range(splits.folds - 1, 0, -1) for sequence in judged]
    return list(dict.fromkeys([on_everyone, *crossed, *sequential]))


def _run(
    options: LearnerOptions, imputations: Sequence[Patients], splits: Splits, seed: Seed, job: FitJob
) -> LearnerFit:
    patients = imputations[job.sequence % len(imputations)]
    places = splits.places(job.sequence)
    return fit(
        job.method,
        options,
        patients[places < job.seen],
        patients.covariates.filter(places >= job.seen),
        seed / job.method / job.sequence / job.seen,
        save=job.seen == splits.folds,
        is_brief=job.seen < splits.half,  # such a fit only ranks one fold, and no importance is taken from it
    )
