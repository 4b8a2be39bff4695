"""The data that the models are fitted to: once for each imputation of the confounders, or else just once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from erplan.data.outcome import Outcome
from erplan.kinds.exposure_response.additive_model import AdditiveModel, LogScale
from erplan.kinds.exposure_response.exposures import Exposure
from erplan.kinds.exposure_response.hazards import HazardModel
from erplan.kinds.exposure_response.observations import Observations
from erplan.kinds.exposure_response.prepare import PreparedExposure
from erplan.kinds.exposure_response.splines import Bends
from erplan.models.censoring import pseudo_outcomes
from erplan.models.design import Covariates
from erplan.seeds import Seed
from erplan.trial.checked import Trial
from erplan.trial.imputation import completed

_KNOTS = 5  # of the exposure's spline in the models of imputation and of censoring


@dataclass(frozen=True)
class Versions:
    """`frames` have every covariate, the dose's too. `described` are those of the outcome's model, as they were
    observed, with the confounders first.
    """

    observations: list[Observations]
    frames: list[pl.DataFrame]
    described: list[pl.Series]
    outcome: Outcome

    @classmethod
    def of(cls, prepared: PreparedExposure, horizon: float | None, seed: Seed) -> "Versions":
        trial = prepared.trial
        names = [variable.name for variable in prepared.description.covariates]
        cause = flexible_columns(trial.cause)
        if trial.cause.dose is not None and set(prepared.assignment.confounders) & set(trial.to_impute):
            cause = np.hstack([cause, trial.cause.dose.to_dummies(drop_first=True).to_numpy()])
        frames = [one.covariates for one in completed(trial, cause, seed)]
        observations = [_observations(trial, frame.select(names), horizon) for frame in frames]
        confounders_first = sorted(names, key=lambda name: name not in trial.identification.propensity)
        return cls(observations, frames, [trial.covariates[name] for name in confounders_first], trial.outcome)

    @cached_property
    def additive_models(self) -> list[AdditiveModel]:
        return [AdditiveModel(own) for own in self.observations]

    @cached_property
    def hazard_models(self) -> list[HazardModel]:
        return [HazardModel(own, self.outcome) for own in self.observations]


def flexible_columns(exposure: Exposure) -> np.ndarray:
    """Placebo, and a spline in log exposure: what a working model needs, so as not to straighten the curve."""
    dosed = ~exposure.on_placebo
    u = LogScale.of(exposure.values[exposure.values > 0])(exposure.values)
    spline = np.column_stack([u, Bends.of(u[dosed], _KNOTS)(u)])
    return np.column_stack([exposure.on_placebo, dosed[:, None] * spline])


def _observations(trial: Trial[Exposure], frame: pl.DataFrame, horizon: float | None) -> Observations:
    """A time to event becomes a pseudo-outcome, whose mean is the risk of the event by the horizon."""
    exposure = trial.cause
    covariates = Covariates.of(frame, len(exposure.values))
    y = trial.outcome.y
    if horizon:
        predictors = np.hstack([flexible_columns(exposure), covariates.x])
        y = pseudo_outcomes(trial.outcome, horizon, exposure.on_placebo.astype(int), predictors, restricted_mean=False)
    is_risk = trial.outcome.type != "continuous"
    return Observations(exposure.values, exposure.on_placebo, covariates, y, is_risk, trial.table.clusters())
