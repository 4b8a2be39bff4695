"""The plan's keys for `kind = "subgroups"`."""

from typing import Annotated, Literal

from pydantic import Field

from erplan.plan.causal import TreatmentOptions
from erplan.plan.common import Keys


class LearnerOptions(Keys):
    """How the methods that look for subgroups are fitted."""

    procedure: Literal["ensemble", "published"] = "ensemble"
    """erplan's extension of DeepRAB, or DeepRAB as published: one network, tuned by 10-fold cross-validation."""
    grid_sample: Annotated[int, Field(ge=1, le=1440)] = 12
    """How many of the published grid's 1,440 settings to try, drawn by the seed."""
    tune_baselines: bool = False
    """Whether to tune the forest and XGBoost by cross-validation, as the paper does. The lassos always are."""
    device: Annotated[str, Field(pattern=r"^(cpu|mps|cuda(:\d+)?)$")] = "cpu"
    """Where torch trains DeepRAB's networks."""


class SubgroupsOptions(LearnerOptions, TreatmentOptions):
    """Who benefits from treatment, and which covariates say so."""

    METHODS = ("deeprab", "causal_forest", "xgboost_ml", "lrmo", "lrmc")

    kind: Literal["subgroups"]
    better: Literal["higher", "lower"]
    """Which outcome is the better one. For a time to event this is about the time, so "higher" means longer."""
    propensity: Annotated[float, Field(ge=0.01, le=0.99)] | None = None
    """In a randomised trial, the chance of the treated arm; by default its share of the patients."""
    folds: Annotated[int, Field(ge=3, le=20)] = 5
    """The number of folds on which methods are judged. The time grows with its square."""
