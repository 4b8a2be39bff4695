"""The parts of the plan that every kind of analysis shares."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from erplan.errors import nearest


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )


def label(value: object) -> str:
    """How a level is written everywhere: trimmed, with whole numbers as `2` and truth as `true`."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def _as_label(value: Any) -> Any:
    return label(value) if isinstance(value, str | int | float) else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | dict) else value


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if len(set(values)) < len(values):
        repeated = next(value for value in values if values.count(value) > 1)
        raise ValueError(f"{repeated!r} is listed twice. List it once.")
    return values


# A single value stands for a list of one, as it does in R.
Listed = BeforeValidator(_as_list)
Distinct = AfterValidator(_distinct)
Label = Annotated[str, BeforeValidator(_as_label, json_schema_input_type=str | float | bool)]
Labels = Annotated[tuple[Label, ...], Listed, Distinct]
Names = Annotated[tuple[str, ...], Field(max_length=5000), Listed, Distinct]
Numbers = Annotated[tuple[float, ...], Field(max_length=1000), Listed, Distinct]
Positive = Annotated[float, Field(gt=0)]
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w-]*$", max_length=64)]


class OutcomeSpec(Section):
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


class IntercurrentEvent(Section):
    event: str
    """What may happen after treatment starts, as in "discontinuation of treatment"."""
    strategy: Literal["treatment_policy", "hypothetical", "composite", "while_on_treatment", "principal_stratum"]
    """The ICH E9(R1) strategy."""
    handling: str | None = None
    """How the data or filters carry out that strategy."""


class Estimand(Section):
    """The ICH E9(R1) attributes, in words. They are reported; the data and filters must carry them out."""

    population: str
    """The patients in question."""
    treatment: str
    """The treatments compared."""
    variable: str
    """What is measured on each patient."""
    intercurrent_events: Annotated[tuple[IntercurrentEvent, ...], Listed] = ()
    """Each event with its strategy."""
    summary_measure: str
    """The population-level summary."""


class Options(Section):
    """The keys of every analysis."""

    METHODS: ClassVar[tuple[str, ...]]
    DEFAULT_PURPOSE: ClassVar[str] = "exploratory"

    kind: str
    """What the analysis does."""
    title: str | None = None
    """Its heading in the report."""
    purpose: Literal["primary", "secondary", "sensitivity", "exploratory"] | None = None
    """Unless stated: sensitivity with `varies`, secondary for `effect` and `summary`, and otherwise exploratory."""
    varies: str | None = None
    """The analysis whose keys this one inherits; give only what differs."""
    estimand: Estimand | None = None
    """What is to be estimated."""
    methods: Annotated[tuple[str, ...], Field(min_length=1), Listed, Distinct] | None = None
    """The methods to run; by default all that apply. Findings and multiplicity use the first."""

    @field_validator("methods")
    @classmethod
    def _known_methods(cls, methods: tuple[str, ...] | None) -> tuple[str, ...] | None:
        for method in methods or ():
            if method not in cls.METHODS:
                raise ValueError(f"{method!r} is not a method of this kind. {nearest(method, cls.METHODS)}")
        return methods

    @property
    def unblinding_columns(self) -> tuple[str, ...]:
        """The columns that a blinded run shuffles."""
        return ()

    @property
    def role(self) -> str:
        return self.purpose or ("sensitivity" if self.varies else self.DEFAULT_PURPOSE)


class DataOptions(Options):
    """The keys of every analysis of a data set."""

    data: str | None = None
    """The data set; optional where the plan has one."""
    population: str | None = None
    """A name from `[populations]`."""
    where: str | None = None
    """A further condition on rows, for this analysis alone."""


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
