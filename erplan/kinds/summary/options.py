"""The plan's keys for `kind = "summary"`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from erplan.plan.common import DataOptions, Keys, Labels, Names


class Events(Keys):
    """A data set with a row for each event. A subject counts once in each line, over the analysis's population."""

    data: str
    """The data set of events."""
    terms: Annotated[Names, Field(min_length=1, max_length=2)]
    """The column with the term; or that with the organ class, then that with the term."""
    where: str | None = None
    """The events that count, as in `"TRTEMFL = 'Y'"`."""


class SummaryOptions(DataOptions):
    """Demographics, disposition and the incidence of adverse events. `data` has one row for each subject."""

    METHODS = ("descriptive",)
    DEFAULT_PURPOSE = "secondary"

    kind: Literal["summary"]
    by: str | None = None
    """The column whose levels are the table's columns."""
    arms: Labels = ()
    """Those levels in the order for the table."""
    variables: Names = ()
    """Numeric and categorical columns to describe."""
    events: Events | None = None
    """Events to count by term."""

    @model_validator(mode="after")
    def _something_to_describe(self) -> Self:
        if not self.variables and not self.events:
            raise ValueError("There is nothing to describe. List `variables`, or give `events`.")
        return self

    @property
    def unblinding_columns(self) -> tuple[str, ...]:
        return (self.by,) if self.by else ()
