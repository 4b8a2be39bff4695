"""The plan's keys for `kind = "summary"`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from erplan.kinds.summary.event_options import Events
from erplan.kinds.summary.terms import ANY_EVENT
from erplan.plan.common import DataOptions, Keys, Label, Labels, Names


class Shift(Keys):
    """Two categorical columns to count against each other."""

    before: str = Field(alias="from")
    """The column with the category at baseline, such as BNRIND."""
    after: str = Field(alias="to")
    """The column with the category at the visit, such as ANRIND."""


class SummaryOptions(DataOptions):
    """The standard tables. `data` has one row for each patient, or one for each patient, `parameter` and `visit`."""

    METHODS = ("descriptive",)
    DEFAULT_PURPOSE = "secondary"

    kind: Literal["summary"]
    by: str | None = None
    """The column whose levels are the table's columns."""
    arms: Labels = ()
    """Those levels in the order for the table."""
    control: Label | None = None
    """The arm from which the others' risks of `events` are subtracted."""
    variables: Names = ()
    """Numeric and categorical columns to describe."""
    parameter: str | None = None
    """A column, such as PARAM, within each of whose values `variables` and `shift` are given."""
    visit: str | None = None
    """A column, such as AVISIT, within each of whose values they are given."""
    shift: Shift | None = None
    """A shift table, as in `{ from = "BNRIND", to = "ANRIND" }`."""
    events: Events | None = None
    """Events to count."""

    @model_validator(mode="after")
    def _something_to_describe(self) -> Self:
        if not self.variables and not self.events and not self.shift:
            raise ValueError("There is nothing to describe. List `variables`, or give `events` or `shift`.")
        if (self.parameter or self.visit) and not (self.variables or self.shift):
            raise ValueError("Events are not counted by `parameter` or `visit`, which would be ignored. Remove them.")
        return self

    @model_validator(mode="after")
    def _distinct_lines(self) -> Self:
        """In results.csv all of these are a `variable`."""
        for name in self.events.overview if self.events else ():
            if not name.strip() or name in (ANY_EVENT, *self.variables):
                raise ValueError(f"{name!r} cannot name a line of the overview here. Choose another name.")
        return self

    @property
    def unblinding_columns(self) -> tuple[str, ...]:
        return (self.by,) if self.by else ()

    def control_among(self, arms: tuple[str, ...]) -> str | None:
        """The arm that risk differences are from, if there are to be any."""
        are_wanted = self.events and self.events.differences and len(arms) > 1
        return self.control if are_wanted and self.control in arms else None
