"""An analysis's outcome: continuous, binary, or a time to event."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.data import expressions
from erplan.data.table import DataTable
from erplan.errors import Problem, Refusal, keyed, listed
from erplan.plan.causal import CausalOptions, OutcomeSpec
from erplan.record import OutcomeType


@dataclass(frozen=True)
class Outcome:
    """`y` is the value, 0 or 1, or the time; `event` is true where a time ended in the event."""

    type: OutcomeType
    y: np.ndarray
    event: np.ndarray | None = None

    @property
    def events(self) -> np.ndarray:
        """Who had the event, for a binary outcome or a time to event."""
        return self.y == 1 if self.event is None else self.event

    def __getitem__(self, rows: np.ndarray) -> "Outcome":
        return Outcome(self.type, self.y[rows], None if self.event is None else self.event[rows])


def columns_of(spec: OutcomeSpec) -> set[str]:
    return {*filter(None, [spec.column, spec.time]), *(expressions.inputs(spec.event) if spec.event else ())}


def with_known_outcome(table: DataTable, options: CausalOptions) -> DataTable:
    """The rows whose outcome is known. Others are refused, unless the plan excludes them."""
    with keyed("outcome"):
        unknown = pl.select(pl.any_horizontal(part.is_null() for part in _parts(table, options.outcome))).to_series()
        if not unknown.any():
            return table
        if options.missing_outcome == "exclude":
            return table.keep(~unknown, "Outcome known")
        blank = "If a blank flag means no event, say so with COALESCE(flag, 'N') in `event`. " * bool(
            options.outcome.event
        )
        raise Refusal(
            f"The outcome is unknown for {table.who(unknown)}, and dropping them may bias the result. {blank}"
            'To exclude and count them, write missing_outcome = "exclude".'
        )


def read_outcome(table: DataTable, options: CausalOptions) -> Outcome:
    spec = options.outcome
    with keyed("outcome"):
        first, *rest = (part.cast(pl.Float64).to_numpy() for part in _parts(table, spec))
        if spec.time:
            if (first < 0).any():
                raise Refusal(f"{spec.time!r} is negative for {table.who(first < 0)}. Correct or exclude those rows.")
            if not rest[0].any():
                raise Refusal(f"{spec.event!r} is true of no patient, so there are no events. Check the condition.")
            return Outcome("time_to_event", first, rest[0] == 1)
        if np.ptp(first) == 0:
            raise Refusal(
                "The outcome is the same for every patient, so there is nothing to estimate. Check the filters."
            )
    if options.horizon is not None:
        raise Refusal(Problem("horizon", "Only a time to event has a horizon, so it would be ignored. Remove it."))
    return Outcome("binary" if np.isin(first, (0, 1)).all() else "continuous", first)


def require_follow_up(outcome: Outcome, horizon: float | None, groups: np.ndarray) -> None:
    """A horizon must be stated, have events before it, and lie within the follow-up of every group."""
    if horizon is None:
        raise Refusal(Problem("horizon", "A time to event is summarised up to a horizon. State one, in its units."))
    for group in np.unique(groups):
        times, events = outcome.y[groups == group], outcome.events[groups == group]
        if times.max() < horizon and not events[times == times.max()].all():
            message = (
                f"{horizon:g} is past the last follow-up of an arm, where survival is unknown. Choose at most "
                f"{times.max():g}."
            )
            raise Refusal(Problem("horizon", message))
    if not (outcome.events & (outcome.y < horizon)).any():
        raise Refusal(
            Problem("horizon", f"No event happens before {horizon:g}. Choose a later one, in the units of time.")
        )


def _parts(table: DataTable, spec: OutcomeSpec) -> list[pl.Series]:
    if spec.column:
        column = table.column(spec.column)
        is_label = column.dtype == pl.String and column.cast(pl.Float64, strict=False).null_count() == len(column)
        if is_label and 0 < len(values := column.drop_nulls().unique().sort()) <= 12:
            raise Refusal(
                f"{spec.column!r} holds {listed(values)}, and no coding is guessed. Say which is the event, as in "
                f"outcome = {{ event = \"{spec.column} = '{values[-1]}'\" }}."
            )
        return [table.numbers(spec.column)]
    return [*([table.numbers(spec.time)] if spec.time else []), table.condition(spec.event or "").alias(" event")]
