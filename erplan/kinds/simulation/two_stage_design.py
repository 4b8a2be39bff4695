"""What one exposure-response method achieves on the induction stage of one two-stage trial."""

import numpy as np
import polars as pl
from scipy.special import expit

from erplan.kinds.exposure_response.additive_model import AdditiveModel
from erplan.kinds.exposure_response.boosting import Boosting
from erplan.kinds.exposure_response.grid import exposure_bins
from erplan.kinds.exposure_response.observations import Observations
from erplan.kinds.exposure_response.shap_resampling import Explainer, bin_means, spread_of
from erplan.kinds.exposure_response.standardisation import responses_at
from erplan.kinds.simulation import terms
from erplan.kinds.simulation.cells import DesignCell, Measurement
from erplan.kinds.simulation.options import SimulationOptions
from erplan.learners.folds import assign_folds
from erplan.models.design import Covariates
from erplan.seeds import Seed
from erplan.simulate.two_stage import two_stage_trial

_INPUTS = ["t_I", "c_I", "x_I1", "x_I2", "x_I3", "x_I4"]  # the exposure, its confounder, and noise
_TRAINING_SHARES = {"bootstrap": None, "subsampling 10:90": 0.1, "subsampling 90:10": 0.9}
_POPULATION = 50_000  # patients, whose mean risk is taken as the truth


def measure(options: SimulationOptions, cell: DesignCell, method: str, seed: Seed) -> list[Measurement]:
    trial = two_stage_trial(seed.rng(), cell.n)
    if method == "adjusted":
        return _adjusted_curve(trial, seed)
    return _published_workflow(trial, options.bootstrap, seed)


def _adjusted_curve(trial: pl.DataFrame, seed: Seed) -> list[Measurement]:
    exposures, truth = _true_curve(seed / "population")
    exposure = trial["t_I"].to_numpy()
    covariates = Covariates.of(trial.select(_INPUTS[1:]), len(trial))
    y = trial["y1"].to_numpy().astype(float)
    data = Observations(exposure, exposure == 0, covariates, y, is_risk=True, patient=np.arange(len(trial)))
    curve = responses_at([AdditiveModel(data)], exposures)
    intervals = pl.DataFrame([curve.level(at).interval() for at in exposures])
    estimate, lower, upper = intervals.select("estimate", "lower", "upper").to_numpy().T
    return _against(truth, estimate, lower, upper)


def _true_curve(seed: Seed) -> tuple[np.ndarray, np.ndarray]:
    """The 5th to 95th centiles of exposure among the treated, and the population's risk if all had each."""
    population = two_stage_trial(seed.rng(), _POPULATION)
    treated = population.filter(r_I=1).sort("t_I")
    centiles = treated[(np.linspace(0.05, 0.95, 19) * len(treated)).astype(int)]
    log_odds_without_exposure = (population["true_y1"] - population["true_t_I_y1"]).to_numpy()
    effect_of_exposure = centiles["true_t_I_y1"].to_numpy()
    risks = expit(log_odds_without_exposure + effect_of_exposure[:, None])
    return centiles["t_I"].to_numpy(), risks.mean(axis=1)


def _published_workflow(trial: pl.DataFrame, samples: int, seed: Seed) -> list[Measurement]:
    """The paper's warnings: in-sample fit flatters, tuning matters, and subsampling misjudges the spread."""
    y = trial["y1"].to_numpy().astype(float)
    boosting = Boosting(trial.select(_INPUTS).to_numpy(), y, True)
    tuned = boosting.tuned(assign_folds(5, seed.rng(), y), seed.integer)
    measured = [Measurement(terms.AUC, boosting.score(trial["true_y1"].to_numpy()), "best possible")]
    explainers = {}
    for name, settings in (("untuned", {}), ("tuned", tuned)):
        explainers[name] = Explainer([boosting], settings, np.arange(len(_INPUTS)), np.arange(len(trial)))
        in_sample = boosting.margin(boosting.fit(settings, np.ones(len(y)), seed.integer))
        out_of_sample = explainers[name].crossed(assign_folds(10, seed.rng(), y), seed)[0]
        measured.append(Measurement(terms.AUC, boosting.score(in_sample), f"{name}, in sample"))
        measured.append(Measurement(terms.AUC, boosting.score(out_of_sample), f"{name}, out of sample"))

    decile = exposure_bins(boosting.x[:, 0], boosting.x[:, 0] == 0, 10)[0]
    effect = trial["true_t_I_y1"].to_numpy()
    truth = np.bincount(decile, effect - effect.mean()) / np.bincount(decile)
    for name, share in _TRAINING_SHARES.items():
        shap_values = explainers["tuned"].resampled(samples, np.array([0]), seed / name, share)[:, :, 0]
        estimate, lower, upper = spread_of(bin_means(shap_values, decile)).values()
        measured += _against(truth, estimate, lower, upper, name)
    return measured


def _against(
    truth: np.ndarray, estimate: np.ndarray, lower: np.ndarray, upper: np.ndarray, variant: str | None = None
) -> list[Measurement]:
    """Each measure is a mean over the points of a curve."""
    return [
        Measurement(terms.COVERAGE, float(np.mean((lower <= truth) & (truth <= upper))), variant),
        Measurement(terms.WIDTH, np.mean(upper - lower), variant),
        Measurement(terms.BIAS, np.mean(estimate - truth), variant),
        Measurement(terms.ABSOLUTE_ERROR, np.mean(np.abs(estimate - truth)), variant),
    ]
