"""The plan's keys for `kind = "exposure_response"`."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import Field, field_validator

from erplan.graph.dag import Dag
from erplan.kinds.exposure_response.metrics import are_metrics_of_one_exposure, with_one_exposure
from erplan.plan.causal import CausalOptions
from erplan.plan.common import Distinct, Keys, Listed, Numbers, Options, Positive

NotNegative = Annotated[float, Field(ge=0)]
UNNAMED_DOSE = "dose"  # without the key `dose`, a column of this name may still show that a zero is not placebo


class Truth(Keys):
    """For simulated data: columns with the truth, to be drawn over the estimates. All are on the link scale."""

    predictor: str
    """Each row's linear predictor."""
    effects: dict[str, str]
    """For the exposure and any confounders, the column with its additive part of that predictor."""


class SimulatedExposures(Keys):
    """A data set with a row for each simulated patient at each dose, as from a population PK model."""

    data: str
    """The data set."""
    dose: str | None = None
    """Its column with the dose; by default it has the name of the analysis's."""
    exposure: str | None = None
    """Its column with the exposure; by default it has the name of the analysis's."""


class ExposureResponseOptions(CausalOptions):
    """How the outcome would change with exposure. A time to event is taken as the risk of the event by the horizon."""

    METHODS = ("adjusted", "xgboost_shap", "linear", "log_linear", "emax", "cox")

    kind: Literal["exposure_response"]
    exposure: str
    """The column with the exposure, which is zero on placebo and below quantification."""
    dose: str | None = None
    """The column with the assigned dose, for the response at each dose and the check against randomised doses."""
    zero_exposure: Literal["placebo", "below_quantification"] | None = None
    """What every exposure of zero means, where the dose does not tell."""
    landmark: NotNegative | None = None
    """For a time to event, the time by which the exposure is known. Patients no longer at risk then are counted out."""
    at: Numbers = ()
    """The exposures at which to give the curve; by default a grid over the observed range."""
    contrasts: Annotated[tuple[tuple[NotNegative, NotNegative], ...], Field(max_length=100), Distinct] = ()
    """Pairs of exposures, as in `[[0, 30]]`: the response at the second, less that at the first."""
    doses: Annotated[tuple[NotNegative, ...], Field(max_length=50), Listed, Distinct] = ()
    """Doses that were not tested, at which to predict the response."""
    dose_exponent: Positive = 1.0
    """At those doses, exposure is taken as proportional to this power of the dose."""
    simulated_exposures: SimulatedExposures | None = None
    """Exposures to use at their doses, in place of proportionality."""
    bootstrap: Annotated[int, Field(ge=1, le=5000)] = 500
    """The number of bootstrap samples for `xgboost_shap`."""
    truth: Truth | None = None
    """The truth of a simulation."""

    @field_validator("contrasts")
    @classmethod
    def _of_two_exposures(cls, contrasts: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
        for reference, exposure in contrasts:
            if reference == exposure:
                raise ValueError(f"[{reference:g}, {exposure:g}] compares an exposure with itself. Give two.")
        return contrasts

    @property
    def cause(self) -> tuple[str, str]:
        return "exposure", self.exposure

    @property
    def unblinding_columns(self) -> tuple[str, ...]:
        return (self.exposure, self.dose or UNNAMED_DOSE)

    def other_metrics(self, dag: Dag, analyses: Iterable[Options]) -> list[str]:
        """The exposures of the plan's other analyses that measure the same thing as this one's."""
        others = [other for other in analyses if isinstance(other, ExposureResponseOptions)]
        metrics = {
            other.exposure
            for other in others
            if are_metrics_of_one_exposure(dag, self.exposure, self.dose, other.exposure, other.dose)
        }
        return sorted(metrics)

    def as_it_reads(self, dag: Dag, analyses: Iterable[Options]) -> Dag:
        return with_one_exposure(dag, self.exposure, self.other_metrics(dag, analyses))
