"""The plan's keys for `kind = "simulation"`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.kinds.subgroups.options import LearnerOptions, SubgroupsOptions
from erplan.plan.common import Distinct, Listed, Numbers, Options

_ONLY_FOR = {
    "subgroups": {"scenario", "beta", "beta0", "outcome", *LearnerOptions.model_fields},
    "two_stage": {"bootstrap"},
}


class SimulationOptions(LearnerOptions, Options):
    """How the methods do where the truth is known. A list for a parameter gives a cell for each combination."""

    METHODS = (*SubgroupsOptions.METHODS, *ExposureResponseOptions.METHODS[:2])

    kind: Literal["simulation"]
    design: Literal["subgroups", "two_stage"]
    """The DeepRAB paper's scenarios, or the induction stage of the exposure-response paper's trial."""
    replicates: Annotated[int, Field(ge=2, le=10_000)] = 10
    """The number of trials in each cell."""
    n: Annotated[tuple[Annotated[int, Field(ge=200, le=100_000)], ...], Field(min_length=1), Listed, Distinct] = (1000,)
    """The patients in a trial."""
    scenario: Annotated[tuple[Literal["I", "II", "III"], ...], Field(min_length=1), Listed, Distinct] = ("I",)
    """For `subgroups`: a linear, a quadratic or a threshold effect."""
    beta: Annotated[Numbers, Field(min_length=1)] = (0.5,)
    """For `subgroups`: the strength of the predictive biomarkers."""
    beta0: Annotated[Numbers, Field(min_length=1)] = (1.0,)
    """For `subgroups`: the strength of the prognostic biomarkers."""
    outcome: Literal["continuous", "binary"] = "continuous"
    """For `subgroups`: the type of outcome."""
    bootstrap: Annotated[int, Field(ge=20, le=5000)] = 100
    """For `two_stage`: the samples of each way of resampling."""

    @model_validator(mode="after")
    def _keys_of_its_design(self) -> Self:
        for design, keys in _ONLY_FOR.items():
            if design != self.design and (stray := keys & self.model_fields_set):
                raise ValueError(f"`{min(stray)}` is for the design {design!r}, and would be ignored. Remove it.")
        if self.replicates * len(self.n) * len(self.scenario) * len(self.beta) * len(self.beta0) > 200_000:
            raise ValueError("That is more than 200,000 trials. Split the cells among several analyses.")
        return self
