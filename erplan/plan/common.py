"""The parts of the plan that every kind of analysis shares."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
)

from erplan.errors import nearest
from erplan.plan.names import LONGEST_NAME, NAME


class Keys(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def plan_keys(cls) -> set[str]:
        """The keys as a plan writes them."""
        return {field.alias or name for name, field in cls.model_fields.items()}


def label(value: object) -> str:
    """How a level is written everywhere: trimmed, with whole numbers as `2` and truth as `true`."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).strip()


def _as_label(value: Any) -> Any:
    return label(value) if isinstance(value, str | int | float) else value


def _as_table_number(value: Any) -> Any:
    if isinstance(value, float):
        raise ValueError(f'Put it in quotes, as in "{value}": without them 14.10 would be read as 14.1.')
    return _as_label(value)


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
Name = Annotated[str, StringConstraints(pattern=NAME, max_length=LONGEST_NAME)]


class IntercurrentEvent(Keys):
    event: str
    """What may happen after treatment starts, as in "discontinuation of treatment"."""
    strategy: Literal["treatment_policy", "hypothetical", "composite", "while_on_treatment", "principal_stratum"]
    """The ICH E9(R1) strategy."""
    handling: str | None = None
    """How the data or filters carry out that strategy."""


class Estimand(Keys):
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


class Options(Keys):
    """The keys of every analysis."""

    METHODS: ClassVar[tuple[str, ...]]
    DEFAULT_PURPOSE: ClassVar[str] = "exploratory"

    kind: str
    """What the analysis does."""
    title: str | None = None
    """Its heading in the report."""
    number: Annotated[str, BeforeValidator(_as_table_number, json_schema_input_type=str | int)] | None = None
    """The number of its table, as in `"14.2.1"`."""
    footnotes: Annotated[tuple[str, ...], Listed] = ()
    """Notes to print under its table."""
    purpose: Literal["primary", "secondary", "sensitivity", "exploratory"] | None = None
    """Unless stated: sensitivity if it `varies` an analysis of the same outcome; otherwise secondary for comparisons of
    arms and summaries, and exploratory for the rest.
    """
    varies: str | None = None
    """For a sensitivity analysis, the analysis whose keys it inherits; give only what differs."""
    for_each: Annotated[dict[str, Any], Field(exclude=True)] = {}
    """Keys with several values, as in `{ population = ["itt", "safety"] }`. Each combination is an analysis."""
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

    def implied(self, confounded: bool) -> dict[str, Any]:
        """What keys that default to None stand for in this analysis, as far as the plan alone settles that.

        Those that the plan leaves out are given these values, which a lock then holds, so that a later erplan cannot
        choose otherwise. `prepare` must accept each as if the plan had stated it. `confounded` is by the diagram.
        """
        return {}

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
    confidence: Annotated[float, Field(ge=0.5, le=0.9999)] = 0.95
    """The level of every interval."""
