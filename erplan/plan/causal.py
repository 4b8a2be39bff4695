"""The keys that analyses of a treatment or an exposure share."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from erplan.plan.common import DataOptions, Keys, Label, Names, Positive


class OutcomeSpec(Keys):
    """A column; an `event` condition (binary); or `time` with `event` (time to event)."""

    column: str | None = None
    """A column that is binary if it holds only 0/1 or true/false, and otherwise continuous."""
    event: str | None = None
    """The condition under which the event happened, as in `"CNSR = 0"`."""
    time: str | None = None
    """The column with the time of the event or of censoring."""
    node: str | None = None
    """The outcome's node in the diagram, where that is not its column."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.column is None) == (self.event is None) or (self.time and not self.event):
            raise ValueError(
                'Write a column name, { event = "condition" }, or { time = "column", event = "condition" }. '
                "No coding of events is guessed."
            )
        return self


OutcomeKey = Annotated[
    OutcomeSpec,
    BeforeValidator(lambda v: {"column": v} if isinstance(v, str) else v, json_schema_input_type=str | OutcomeSpec),
]


class CausalOptions(DataOptions):
    """The keys of every analysis of a treatment or an exposure."""

    outcome: OutcomeKey
    """A column name, `{ event = ... }` or `{ time = ..., event = ... }`."""
    covariates: Names = ()
    """Columns for the model, besides the diagram's adjustment set."""
    adjust: Names | None = None
    """An adjustment set to use in place of the one that erplan would choose. It is checked against the diagram."""
    randomized: bool = False
    """Without a diagram: treatment was assigned at random, and the covariates precede it."""
    missing_outcome: Literal["refuse", "exclude"] = "refuse"
    """Whether rows with an unknown outcome are refused, or excluded and counted."""
    horizon: Positive | None = None
    """For a time to event, the time up to which survival is summarised."""

    @property
    def cause(self) -> tuple[str, str]:
        """The key that names the treatment or exposure, and its column."""
        raise NotImplementedError

    @property
    def model_columns(self) -> tuple[str, ...]:
        """Every column that the plan has a model condition on."""
        return self.covariates

    @property
    def conditioning_columns(self) -> tuple[str, ...]:
        """Those, and the columns within whose levels effects are estimated."""
        return self.model_columns

    @property
    def unblinding_columns(self) -> tuple[str, ...]:
        return (self.cause[1],)


class TreatmentOptions(CausalOptions):
    """The keys of every comparison of arms."""

    treatment: str
    """The column with the arm."""
    control: Label
    """The arm that the others are compared with."""

    @property
    def cause(self) -> tuple[str, str]:
        return "treatment", self.treatment


MissingCovariates = Literal["refuse", "exclude", "impute"]
