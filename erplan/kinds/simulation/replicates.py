"""What one method achieves on one simulated trial."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from erplan.data.outcome import Outcome
from erplan.kinds.exposure_response.boosting import Boosting, auroc
from erplan.kinds.exposure_response.exposure_curve import AdjustedCurve, Exposed
from erplan.kinds.exposure_response.grid import exposure_bins
from erplan.kinds.exposure_response.shap_resampling import Explainer, bin_means, spread_of
from erplan.kinds.simulation.options import SimulationOptions
from erplan.kinds.subgroups.methods import Patients, fit
from erplan.learners.folds import assign_folds
from erplan.seeds import Seed
from erplan.simulate.subgroups import BIOMARKERS, COVARIATES, Scenario, subgroup_trial
from erplan.simulate.two_stage import two_stage_trial

NEW_PATIENTS = 2000
_INDUCTION = ["t_I", "c_I", "x_I1", "x_I2", "x_I3", "x_I4"]
_RESAMPLING = {"bootstrap": None, "subsampling 10:90": 0.1, "subsampling 90:10": 0.9}


@dataclass(frozen=True)
class Cell:
    scenario: Scenario
    beta: float
    beta0: float
    n: int

    def name(self, design: str) -> str:
        return f"{self.scenario}, beta {self.beta:g}, beta0 {self.beta0:g}, " * (design == "subgroups") + f"n {self.n}"


class Measure(NamedTuple):
    term: str
    variant: str | None
    value: float


def subgroups(options: SimulationOptions, cell: Cell, method: str, seed: Seed) -> Iterator[Measure]:
    """The AUC for who benefits among new patients, and whether the true biomarkers rank first and second."""
    drawn = subgroup_trial(seed.rng(), cell.n + NEW_PATIENTS, cell.scenario, cell.beta, cell.beta0, options.outcome)
    trial, new = drawn[: cell.n], drawn[cell.n :]
    y = trial["y"].to_numpy().astype(float)
    patients = Patients(
        trial.select(COVARIATES), Outcome(options.outcome, y), y, trial["arm"].to_numpy(), np.full(cell.n, 0.5)
    )
    fitted = fit(method, options, patients, new.select(COVARIATES), seed / method)
    yield Measure("auc", None, auroc(new["true_effect"].to_numpy() > 0, fitted.effects))
    importance = dict(zip(COVARIATES, fitted.importance))
    found = {name: (fitted.importance >= importance[name]).sum() <= 2 and importance[name] > 0 for name in BIOMARKERS}
    yield Measure("detection", None, all(found.values()))
    yield from (Measure("detection", name, hit) for name, hit in found.items())


def two_stage(options: SimulationOptions, cell: Cell, method: str, seed: Seed) -> Iterator[Measure]:
    trial = two_stage_trial(seed.rng(), cell.n)
    return _adjusted(trial, seed) if method == "adjusted" else _published(trial, options.bootstrap, seed)


def _adjusted(trial: pl.DataFrame, seed: Seed) -> Iterator[Measure]:
    """Against the true risk of a large population, over the central 90% of exposure."""
    x, population = trial.select(_INDUCTION).to_numpy(), two_stage_trial((seed / "population").rng(), 50_000)
    ranked = population.filter(r_I=1).sort("t_I")
    at, effect = (
        ranked[(np.linspace(0.05, 0.95, 19) * len(ranked)).astype(int)].select("t_I", "true_t_I_y1").to_numpy().T
    )
    truth = expit((population["true_y1"] - population["true_t_I_y1"]).to_numpy() + effect[:, None]).mean(1)
    data = Exposed(x[:, 0], x[:, 1:], np.arange(5), trial["y1"].to_numpy().astype(float), True, np.arange(len(x)))
    means = AdjustedCurve(data).means(at)
    found = pl.DataFrame([means.interval(index) for index in range(len(at))]).select("estimate", "lower", "upper")
    return _against(truth, found.to_numpy().T, None)


def _published(trial: pl.DataFrame, samples: int, seed: Seed) -> Iterator[Measure]:
    """The paper's warnings: in-sample fit flatters, tuning matters, and subsampling misjudges the spread."""
    y, rows = trial["y1"].to_numpy().astype(float), np.arange(len(trial))
    boosting = Boosting(trial.select(_INDUCTION).to_numpy(), y, True)
    tuned = boosting.tuned(assign_folds(5, seed.rng(), y), seed.integer)
    yield Measure("auc", "best possible", auroc(y, trial["true_y1"].to_numpy()))
    for name, settings in (("untuned", {}), ("tuned", tuned)):
        explainer = Explainer(boosting, settings, np.arange(len(_INDUCTION)), rows)
        inside = boosting.margin(boosting.fit(settings, np.ones(len(y)), seed.integer), boosting.x)
        yield Measure("auc", f"{name}, in sample", auroc(y, inside))
        yield Measure(
            "auc", f"{name}, out of sample", auroc(y, explainer.crossed(assign_folds(10, seed.rng(), y), seed)[0])
        )
    bins, effect = exposure_bins(boosting.x[:, 0], 10)[0], trial["true_t_I_y1"].to_numpy()
    truth = np.bincount(bins, effect - effect.mean()) / np.bincount(bins)
    for name, share in _RESAMPLING.items():
        values = explainer.resampled(samples, np.array([0]), seed / name, share)[:, :, 0]
        yield from _against(truth, np.array(spread_of(bin_means(values, bins))), name)


def _against(truth: np.ndarray, found: np.ndarray, variant: str | None) -> Iterator[Measure]:
    estimate, lower, upper = found
    yield Measure("coverage", variant, np.mean((lower <= truth) & (truth <= upper)))
    yield Measure("width", variant, np.mean(upper - lower))
    yield Measure("bias", variant, np.mean(estimate - truth))
    yield Measure("absolute_error", variant, np.mean(np.abs(estimate - truth)))
