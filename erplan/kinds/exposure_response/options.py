"""The plan's keys for `kind = "exposure_response"`."""

from typing import Annotated, Literal

from pydantic import Field

from erplan.plan.causal import CausalOptions
from erplan.plan.common import Keys, Numbers


class Truth(Keys):
    """For simulated data: columns with the truth, to be drawn over the estimates. All are on the link scale."""

    predictor: str
    """Each row's linear predictor."""
    effects: dict[str, str]
    """For the exposure and any confounders, the column with its additive part of that predictor."""


class ExposureResponseOptions(CausalOptions):
    """How the outcome would change with exposure. A time to event is taken as the risk of the event by the horizon."""

    METHODS = ("adjusted", "xgboost_shap", "linear", "emax")

    kind: Literal["exposure_response"]
    exposure: str
    """The column with the exposure, which is zero on placebo."""
    dose: str | None = None
    """The column with the dose, for each dose's exposure range and predicted response."""
    at: Numbers = ()
    """The exposures at which to give the curve; by default a grid over the observed range."""
    bootstrap: Annotated[int, Field(ge=1, le=5000)] = 500
    """The number of bootstrap samples for `xgboost_shap`."""
    truth: Truth | None = None
    """The truth of a simulation."""

    @property
    def cause(self) -> tuple[str, str]:
        return "exposure", self.exposure

    @property
    def unblinding_columns(self) -> tuple[str, ...]:
        return (self.exposure, *filter(None, [self.dose]))
