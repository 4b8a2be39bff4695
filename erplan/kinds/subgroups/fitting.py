"""Every fit that a search for subgroups needs, as independent tasks."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from erplan.inference.scores import arm_scores
from erplan.kinds.subgroups.methods import Fit, Patients, fit
from erplan.kinds.subgroups.options import LearnerOptions
from erplan.learners.deeprab.outcomes import OutcomeModel
from erplan.learners.encoding import Encoder
from erplan.learners.folds import assign_folds
from erplan.learners.sample import Sample
from erplan.parallel import spread
from erplan.seeds import Seed

HALVES = 10


@dataclass(frozen=True)
class Job:
    """A fit on `all` patients, on the folds `before` one, on those `other` than one, or on a random `half`."""

    method: str
    rows: Literal["all", "before", "other", "half"]
    index: int = 0


@dataclass(frozen=True)
class Fits:
    """`unseen` is each patient's effect as predicted from the earlier folds, and `crossed` from all the other folds."""

    full: Fit
    unseen: np.ndarray
    crossed: np.ndarray
    discovery: np.ndarray  # what the model of the discovery folds predicts for those folds
    halves: list[np.ndarray]


def discovery_folds(folds: np.ndarray) -> int:
    """How many of the folds a rule is found on."""
    return (int(folds.max()) + 2) // 2


def doubly_robust_scores(patients: Patients, folds: np.ndarray, seed: Seed) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's score for the effect, from outcome models of the other folds; and prognostic importance."""
    fitted = spread("outcome models", partial(_outcome_model, patients, folds, seed), range(folds.max() + 1))
    expected = np.empty((len(folds), 2))
    for fold, (outcomes, _) in enumerate(fitted):
        expected[folds == fold] = outcomes.T.clip(patients.y.min(), patients.y.max())
    scores = arm_scores(patients.y, patients.treated, expected, np.c_[1 - patients.propensity, patients.propensity])
    importance = np.mean([importance for _, importance in fitted], axis=0)
    return scores[:, 1] - scores[:, 0], importance / (importance.sum() or 1)


def fit_methods(
    methods: tuple[str, ...], options: LearnerOptions, patients: Patients, folds: np.ndarray, seed: Seed
) -> dict[str, Fits]:
    """Only the first method, on which the findings rest, is refitted on halves."""
    last = int(folds.max())
    jobs = [Job(method, "all") for method in methods]
    jobs += [Job(method, "other", fold) for method in methods for fold in range(last)]
    jobs += [Job(method, "before", fold) for method in methods for fold in range(last, 0, -1)]
    jobs += [Job(methods[0], "half", half) for half in range(HALVES)]
    done = dict(zip(jobs, spread("fitting", partial(run_job, options, patients, folds, seed), jobs)))
    found = {}
    for method in methods:
        unseen, crossed, cut = np.full(len(folds), np.nan), np.empty(len(folds)), discovery_folds(folds)
        for fold in range(last + 1):
            crossed[folds == fold] = done[Job(method, "other" if fold < last else "before", fold)].effects[
                : (folds == fold).sum()
            ]
            if fold:
                unseen[folds == fold] = done[Job(method, "before", fold)].effects[: (folds == fold).sum()]
        discovery = done[Job(method, "before", cut)].effects[(folds == cut).sum() :]
        halves = [done[job].importance for job in jobs if (job.method, job.rows) == (method, "half")]
        found[method] = Fits(done[Job(method, "all")], unseen, crossed, discovery, halves)
    return found


def run_job(options: LearnerOptions, patients: Patients, folds: np.ndarray, seed: Seed, job: Job) -> Fit:
    """It predicts its fold; the model that a rule is found on then also predicts its own patients."""
    covariates = patients.covariates
    new = covariates.filter(folds == job.index) if job.rows in ("before", "other") else covariates.clear()
    if job.rows == "half":  # halves come in pairs that share no patient, with the same mix of arms and events
        strata = patients.treated + 2 * (patients.outcome.events & (patients.outcome.type != "continuous"))
        rows = assign_folds(2, (seed / "halves" / (job.index // 2)).rng(), strata) == job.index % 2
    else:
        rows = {"all": folds >= 0, "before": folds < job.index, "other": folds != job.index}[job.rows]
    if job.rows == "before" and job.index == discovery_folds(folds):
        new = new.vstack(covariates.filter(rows))
    return fit(
        job.method, options, patients[rows], new, seed / job.method / job.rows / job.index, save=job.rows == "all"
    )


def _outcome_model(patients: Patients, folds: np.ndarray, seed: Seed, fold: int) -> tuple[np.ndarray, np.ndarray]:
    encoder, known, rng = Encoder.of(patients.covariates), patients[folds != fold], (seed / fold).rng()
    x = encoder(known.covariates)
    model = OutcomeModel.fit(Sample(x, known.y, known.treated, known.propensity), rng)
    return model(encoder(patients.covariates.filter(folds == fold))), model.prognostic_importance(
        x, encoder.owners, rng
    )
