"""The plan's keys for `kind = "effect"`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from erplan.plan.causal import ComparisonOptions
from erplan.plan.common import Distinct, Listed, Names, Positive


class EffectOptions(ComparisonOptions):
    """The effect of each arm against control, by a conventional analysis."""

    METHODS = ("adjusted", "unadjusted", "mantel_haenszel", "exact")
    OUTCOME_TYPES = ("continuous", "binary", "time_to_event", "count", "ordinal", "recurrent_events", "competing_risks")

    kind: Literal["effect"]
    parameter: str | None = None
    """A column, such as PARAM, within each of whose values the analysis is repeated."""
    visit: str | None = None
    """A column, such as AVISIT, within each of whose values the analysis is repeated."""
    variance: Literal["model", "robust", "ye", "ge", "ge_hc0"] | None = None
    """Continuous: `model` (default) or `robust` (HC3). Binary: `ye` (default), `ge`, or `ge_hc0`."""
    interactions: bool = False
    """For a binary outcome, whether the working model has every covariate's interaction with the arm."""
    ties: Literal["efron", "breslow"] = "efron"
    """How a Cox model treats tied times. SAS's default is `breslow`."""
    times: Annotated[tuple[Positive, ...], Field(max_length=100), Listed, Distinct] = ()
    """The times at which to give the share without the event, or its cumulative incidence, and their differences."""
    dose: str | None = None
    """A numeric column with each arm's dose, for a test of trend."""
    describe: Names = ()
    """Numeric columns to describe in the table above the outcome, such as the baseline and the value at the visit."""
    primary_term: (
        Literal[
            "difference",
            "ratio",
            "odds_ratio",
            "conditional_odds_ratio",
            "cmh",
            "fisher",
            "hazard_ratio",
            "log_rank",
            "subdistribution_hazard_ratio",
            "gray",
            "rate_ratio",
        ]
        | None
    ) = None
    """The first method's term for findings, subgroups, `margin` and multiplicity. By default it is the first that the
    manual lists for the outcome.
    """

    def implied(self, confounded: bool) -> dict[str, Any]:
        from erplan.kinds.effect.specification import Specification  # which is built on these options

        specification = Specification.of_plan(self, self.methods or self.METHODS, confounded)
        implied = {"primary_term": specification.primary.term.name}
        if self.outcome.stated_type and specification.variance and not confounded:
            implied["variance"] = specification.variance
        return implied

    @property
    def unblinding_columns(self) -> tuple[str, ...]:
        return (self.treatment, *filter(None, [self.dose]))
