"""An analysis's outcome, read from its rows and checked."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from erplan.data import columns, expressions, remedies
from erplan.data.population import without_a_row
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Problem, Refusal, keyed, listed
from erplan.plan.causal import CausalOptions
from erplan.plan.outcome import OutcomeSpec
from erplan.precision import rounded, with_exact_ties
from erplan.record import OutcomeType

MOST_CATEGORIES = 100
MOST_EVENTS_OF_ONE_PATIENT = 1_000_000


@dataclass(frozen=True)
class Outcome:
    """`y` is the value, 0 or 1, the count, the time, or the place among the ordered `levels`.

    `event` and `competing` are true where a time ended in such an event. `start` is when a row came to be at risk, and
    `time_at_risk` is that of a count.
    """

    type: OutcomeType
    y: np.ndarray
    event: np.ndarray | None = None
    competing: np.ndarray | None = None
    start: np.ndarray | None = None
    time_at_risk: np.ndarray | None = None
    levels: tuple[str, ...] = ()

    @property
    def events(self) -> np.ndarray:
        """Who had the event, for a binary outcome or a time to event."""
        return self.y == 1 if self.event is None else self.event

    def __getitem__(self, rows: np.ndarray) -> "Outcome":
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **{name: value[rows] for name, value in arrays.items()})


def columns_of(spec: OutcomeSpec) -> set[str]:
    named = {spec.column, spec.count, spec.ordinal, spec.time, spec.start}
    for condition in filter(None, [spec.event, spec.competing]):
        named |= expressions.inputs(condition)
    return {name for name in named if name is not None}


def is_unknown(table: DataTable, spec: OutcomeSpec) -> pl.Series:
    """For each row, whether its outcome is missing. That of a patient without a row always is."""
    unknown = without_a_row(table)
    with keyed("outcome"):
        for name in filter(None, [spec.column, spec.count, spec.ordinal, spec.time, spec.start]):
            unknown = unknown | table.column(name).is_null()
        for condition in filter(None, [spec.event, spec.competing]):
            unknown = unknown | table.condition(condition).is_null()
    return unknown


def with_known_outcome(table: DataTable, options: CausalOptions) -> DataTable:
    """The rows to analyse, by the plan's rule for missing outcomes."""
    unknown = is_unknown(table, options.outcome)
    if not unknown.any() or options.missing_outcome == "non_responder":
        return table
    if options.missing_outcome == "exclude":
        return table.keep(~unknown, "Outcome known")
    sentences = [f"The outcome is unknown for {table.who(unknown)}, and dropping them may bias the result."]
    if lost := int(without_a_row(table).sum()):
        sentences.append(f"Of those, {lost} belong to the population but have no row that meets the conditions.")
    elif options.outcome.event:
        sentences.append("If a blank flag means no event, say so with COALESCE(flag, 'N') in `event`.")
    sentences.append('To exclude and count them, write missing_outcome = "exclude".')
    if options.outcome.stated_type == "binary":
        sentences.append('To count them as having no event, write "non_responder".')
    raise Refusal(Problem("outcome", " ".join(sentences)))


def read_outcome(table: DataTable, options: CausalOptions) -> Outcome:
    """Of rows that have been through `with_known_outcome`."""
    spec = options.outcome
    with keyed("outcome"):
        if spec.ordinal:
            outcome = _ordinal(table, spec.ordinal, spec.levels)
        elif spec.count:
            outcome = _count(table, spec.count, spec.time, spec.per)
        elif spec.time:
            outcome = _times(table, spec)
        else:
            outcome = _value_or_event(table, spec)
    if options.missing_outcome == "non_responder" and outcome.type != "binary":
        message = 'Only a binary outcome has non-responders. Write "exclude", or give the response as an `event`.'
        raise Refusal(Problem("missing_outcome", message))
    if options.horizon is not None and outcome.type != "time_to_event":
        raise Refusal(Problem("horizon", "Only a time to event has a horizon, so it would be ignored. Remove it."))
    return outcome


def require_variation(outcome: Outcome, spec: OutcomeSpec) -> None:
    """An exploratory analysis has nothing to learn from an outcome that never varies."""
    if outcome.event is not None and not outcome.event.any():
        message = f"{spec.event!r} is true of no patient, so there are no events. Check the condition."
        raise Refusal(Problem("outcome", message))
    if outcome.event is None and np.ptp(outcome.y) == 0:
        message = "The outcome is the same for every patient, so there is nothing to estimate. Check the filters."
        raise Refusal(Problem("outcome", message))


def require_follow_up(outcome: Outcome, horizon: float | None, groups: np.ndarray) -> None:
    """A horizon must be stated, have events before it, and lie within the follow-up of every group."""
    if horizon is None:
        raise Refusal(Problem("horizon", "A time to event is summarised up to a horizon. State one, in its units."))
    for group in np.unique(groups):
        own = outcome[groups == group]
        last = own.y.max()
        if last < rounded(horizon) and not own.events[own.y == last].all():
            message = (
                f"{horizon:g} is past the last follow-up of an arm, where survival is unknown. Choose at most {last:g}."
            )
            raise Refusal(Problem("horizon", message))
    if not (outcome.events & (outcome.y < horizon)).any():
        message = f"No event happens before {horizon:g}. Choose a later one, in the units of time."
        raise Refusal(Problem("horizon", message))


def _value_or_event(table: DataTable, spec: OutcomeSpec) -> Outcome:
    """An outcome that is still unknown here is that of a non-responder."""
    values = _numbers_and_no_labels(table, spec.column) if spec.column else table.condition(spec.event or "")
    y = np.where(is_unknown(table, spec), 0, values.cast(pl.Float64).to_numpy())
    is_zero_or_one = np.isin(y, (0, 1))
    if spec.type == "binary" and not is_zero_or_one.all():
        raise Refusal(
            f"{spec.column!r} is neither 0 nor 1 for {table.who(~is_zero_or_one)}, and no coding is guessed. Say which "
            f"is the event, as in {remedies.event(values.name, y.max())}."
        )
    return Outcome(spec.stated_type or ("binary" if is_zero_or_one.all() else "continuous"), y)


def _numbers_and_no_labels(table: DataTable, name: str) -> pl.Series:
    column = table.column(name)
    if column.dtype == pl.String and column.cast(pl.Float64, strict=False).null_count() == len(column):
        values = column.drop_nulls().unique().sort()
        if 0 < len(values) <= 12:
            raise Refusal(
                f"{name!r} holds {listed(values)}, and no coding is guessed. Say which is the event, as in "
                f"{remedies.event(name, values[-1])}."
            )
    return table.numbers(name)


def _times(table: DataTable, spec: OutcomeSpec) -> Outcome:
    assert spec.time and spec.event and spec.stated_type
    time = _not_negative(table, spec.time)
    event = table.condition(spec.event).to_numpy()
    _warn_of_censoring_as_the_event(table, spec.event, event)
    if spec.start:
        start, time = np.split(with_exact_ties(np.append(_not_negative(table, spec.start), time)), 2)
        _require_separate_intervals(table, start, time)
        return Outcome(spec.stated_type, time, event, start=start)
    if not spec.competing:
        return Outcome(spec.stated_type, with_exact_ties(time), event)
    competing = table.condition(spec.competing).to_numpy()
    if (event & competing).any():
        raise Refusal(
            f"Both `event` and `competing` are true of {table.who(event & competing)}. Write conditions that say which "
            "came first."
        )
    return Outcome(spec.stated_type, with_exact_ties(time), event, competing)


def _warn_of_censoring_as_the_event(table: DataTable, condition: str, event: np.ndarray) -> None:
    """It is not refused, because a plan may mean it, as for the time to dropout."""
    inputs = expressions.inputs(condition)
    if {name.upper() for name in inputs} != {"CNSR"}:
        return
    name, *_ = inputs
    is_zero = (columns.labels(table.column(name)) == "0").to_numpy()
    if event.any() and not (event & is_zero).any():
        message = (
            f"The event is {condition!r}, but in ADaM {name} is 0 at an event, and more where the time is censored. "
            f"Unless the censored patients are meant, write {name} = 0."
        )
        warnings.warn(message, ErplanWarning, stacklevel=2)


def _require_separate_intervals(table: DataTable, start: np.ndarray, time: np.ndarray) -> None:
    if (time <= start).any():
        raise Refusal(
            f"An interval ends no later than it starts for {table.who(time <= start)}, so it holds no time at risk. "
            "Correct it; two events on one day need different times, or one row."
        )
    patient = table.clusters()
    order = np.lexsort((start, patient))
    overlaps = np.zeros(len(order), bool)
    overlaps[order[1:]] = (patient[order[1:]] == patient[order[:-1]]) & (start[order[1:]] < time[order[:-1]])
    if overlaps.any():
        raise Refusal(
            f"Intervals overlap for {table.who(overlaps)}, who would be at risk twice at once. Start each row where "
            "the one before it ends."
        )


def _count(table: DataTable, name: str, time: str | None, per: float | None) -> Outcome:
    counts = _not_negative(table, name)
    is_wrong = (counts % 1 != 0) | (counts > MOST_EVENTS_OF_ONE_PATIENT)
    if is_wrong.any():
        raise Refusal(
            f"{name!r} is not a whole number up to {MOST_EVENTS_OF_ONE_PATIENT:,} for {table.who(is_wrong)}. Name the "
            "column with the number of events, and give the time at risk under `time`."
        )
    time_at_risk = np.ones(len(counts)) if time is None else _not_negative(table, time)
    if (time_at_risk == 0).any():
        raise Refusal(
            f"{time!r} is zero for {table.who(time_at_risk == 0)}, who have no rate. Count the first day as a day at "
            'risk, or derive NULLIF(time, 0) and write missing_outcome = "exclude".'
        )
    return Outcome("count", counts, time_at_risk=time_at_risk / (per or 1))


def _ordinal(table: DataTable, name: str, stated: tuple[str, ...]) -> Outcome:
    column = table.column(name)
    labels = columns.labels(column)
    if not stated and not column.dtype.is_numeric():
        raise Refusal(
            f"{name!r} is text, whose order is not guessed. List its values from lowest to highest, as in "
            f"levels = {columns.levels(column)[:8]}."
        )
    levels = list(stated) or columns.labels(column.unique().sort()).to_list()
    if len(levels) > MOST_CATEGORIES:
        raise Refusal(f"{name!r} has more than {MOST_CATEGORIES} values. Group them, or analyse it as a plain column.")
    place = labels.cast(pl.Enum(levels), strict=False).to_physical()
    if place.has_nulls():
        unlisted = labels.filter(place.is_null()).unique(maintain_order=True)
        raise Refusal(f"{name!r} holds {listed(unlisted)}, which `levels` lacks. List it, or `recode` it as missing.")
    return Outcome("ordinal", place.to_numpy().astype(float), levels=tuple(levels))


def _not_negative(table: DataTable, name: str) -> np.ndarray:
    values = table.numbers(name).to_numpy()
    if (values < 0).any():
        raise Refusal(f"{name!r} is negative for {table.who(values < 0)}. Correct or exclude those rows.")
    return values
