"""The keys of an analysis's `outcome`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from erplan.plan.common import Keys, Labels, Positive
from erplan.record import OutcomeType

# The keys that make each form of outcome. A plain column has no type until the plan or the data give it one.
_FORMS: dict[frozenset[str], OutcomeType | None] = {
    frozenset({"column"}): None,
    frozenset({"event"}): "binary",
    frozenset({"time", "event"}): "time_to_event",
    frozenset({"time", "event", "competing"}): "competing_risks",
    frozenset({"start", "time", "event"}): "recurrent_events",
    frozenset({"count"}): "count",
    frozenset({"count", "time"}): "count",
    frozenset({"ordinal"}): "ordinal",
}


class OutcomeSpec(Keys):
    """A `column`; an `event` (binary); `time` with `event` (time to event), and with `competing` too (competing risks);
    `start`, `time` and `event` (recurrent events); a `count`, with or without `time`; or an `ordinal` column.
    """

    column: str | None = None
    """A column that is binary if it holds only 0/1 or true/false, and otherwise continuous."""
    type: Literal["continuous", "binary"] | None = None
    """The type of `column`, in place of what its values suggest."""
    event: str | None = None
    """The condition under which the event happened, as in `"CNSR = 0"`."""
    time: str | None = None
    """The column with the time of the event or of censoring. For a count, the time at risk."""
    competing: str | None = None
    """The condition under which another event happened first, and prevented this one."""
    start: str | None = None
    """For recurrent events, the column with the start of each row's interval at risk, which ends at `time`."""
    count: str | None = None
    """The column with each patient's number of events."""
    per: Positive | None = None
    """For a count, the time at risk that a rate is given for, such as 365.25 for rates per year from days."""
    ordinal: str | None = None
    """The column with an ordered category."""
    levels: Labels = ()
    """The categories of `ordinal`, from lowest to highest. Numbers order themselves."""
    label: str | None = None
    """What findings and tables call the outcome."""
    unit: str | None = None
    """The unit of a continuous outcome, or of time, as in `"mmHg"` or `"days"`."""
    node: str | None = None
    """The outcome's node in the diagram, where that is not its column."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self._form not in _FORMS:
            raise ValueError(
                'Write a column name, { event = "condition" }, { time = "column", event = "condition" } (with '
                '`competing` or `start` if need be), { count = "column", time = "column" } or { ordinal = "column" }. '
                "No coding of events is guessed."
            )
        if self.type and _FORMS[self._form] not in (None, self.type):
            raise ValueError(f"These keys do not make a {self.type} outcome. Remove `type`, which is for a `column`.")
        if self.levels and not self.ordinal:
            raise ValueError("Only an `ordinal` outcome has `levels`, so they would be ignored. Remove them.")
        if self.per and not (self.count and self.time):
            raise ValueError("Only a `count` with a `time` has `per`, so it would be ignored. Remove it.")
        return self

    @property
    def stated_type(self) -> OutcomeType | None:
        """None where the data decide between continuous and binary."""
        return _FORMS[self._form] or self.type

    @property
    def main_column(self) -> str | None:
        """The column that the outcome is named after. An `event` alone has none."""
        return self.column or self.count or self.ordinal or self.time

    @property
    def _form(self) -> frozenset[str]:
        return frozenset(key for form in _FORMS for key in form if getattr(self, key) is not None)


def _as_table(value: object) -> object:
    return {"column": value} if isinstance(value, str) else value


OutcomeKey = Annotated[OutcomeSpec, BeforeValidator(_as_table, json_schema_input_type=str | OutcomeSpec)]
