"""The keys that analyses of a treatment or an exposure share."""

from collections.abc import Iterable
from typing import ClassVar, Literal, Self

from pydantic import model_validator

from erplan.graph.dag import Dag
from erplan.plan.common import DataOptions, Label, Labels, Names, Options, Positive
from erplan.plan.outcome import OutcomeKey
from erplan.record import OutcomeType


class CausalOptions(DataOptions):
    """The keys of every analysis of a treatment or an exposure."""

    OUTCOME_TYPES: ClassVar[tuple[OutcomeType, ...]] = ("continuous", "binary", "time_to_event")
    GOVERNS_EVERY_COVARIATE: ClassVar[bool] = False  # with `missing_covariates`; otherwise it governs confounders

    outcome: OutcomeKey
    """A column name, or a table such as `{ event = ... }` or `{ time = ..., event = ... }`."""
    covariates: Names = ()
    """Columns for the model, besides the diagram's adjustment set."""
    adjust: Names | None = None
    """An adjustment set to use in place of the one that erplan would choose. It is checked against the diagram."""
    randomized: bool = False
    """Without a diagram: treatment was assigned at random, and the covariates precede it."""
    missing_outcome: Literal["refuse", "exclude", "non_responder"] = "refuse"
    """Whether patients with an unknown outcome, or without a row, are refused; excluded and counted; or, for a binary
    outcome, counted as having no event.
    """
    missing_covariates: Literal["refuse", "exclude", "impute"] = "refuse"
    """What to do with patients who lack a confounder, or in a confirmatory analysis any covariate. A confounder is
    imputed many times; any other covariate gets the median, or a level of its own, and is marked in the model.
    """
    horizon: Positive | None = None
    """For a time to event, the time up to which survival is summarised."""

    @model_validator(mode="after")
    def _an_outcome_of_this_kind(self) -> Self:
        stated = self.outcome.stated_type
        if stated and stated not in self.OUTCOME_TYPES:
            known = ", ".join(self.OUTCOME_TYPES).replace("_", " ")
            raise ValueError(f'The outcome of this kind is one of: {known}. For any other, use kind = "effect".')
        if self.missing_outcome == "non_responder" and getattr(self, "better", None) == "lower":
            raise ValueError(
                'A non-responder is counted as having no event, which better = "lower" makes the good outcome. Give '
                'the response as the event, with better = "higher".'
            )
        return self

    @property
    def named_columns(self) -> tuple[str, ...]:
        """Every column that a key names, so that the report can have its label."""
        values = [getattr(self, key) for key in type(self).model_fields]
        listed = [item for value in values for item in (value if isinstance(value, tuple) else [value])]
        return tuple(item for item in listed if isinstance(item, str))

    @property
    def cause(self) -> tuple[str, str]:
        """The key that names the treatment or exposure, and its column."""
        raise NotImplementedError

    def as_it_reads(self, dag: Dag, analyses: Iterable[Options]) -> Dag:
        """The diagram from which this analysis takes its adjustment set, given all the plan's analyses."""
        return dag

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


class ComparisonOptions(TreatmentOptions):
    """The keys of every confirmatory comparison of arms."""

    DEFAULT_PURPOSE = "secondary"
    GOVERNS_EVERY_COVARIATE = True

    arms: Labels = ()
    """The arms in the order for tables; by default control, then the others in their own order."""
    strata: Names = ()
    """Categorical factors of the adjusted model. They stratify a Cox model, and the log-rank, Gray's and
    Mantel-Haenszel tests.
    """
    subgroups: Names = ()
    """Categorical baseline columns: the effect within each level, and a test of interaction."""
    better: Literal["higher", "lower"] | None = None
    """Which outcome is the better one. For a time to event, with or without competing risks, this is about the time, so
    "higher" means longer. For counts and recurrent events it is about their number.
    """
    margin: float | None = None
    """The worst value of the primary term that would still be non-inferior, such as -0.1 or 1.3."""

    @property
    def model_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.covariates, *self.strata)))

    @property
    def conditioning_columns(self) -> tuple[str, ...]:
        return (*self.model_columns, *self.subgroups)
