"""Each patient's intercurrent events, and what their strategies do to the outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.data import columns, letter_case
from erplan.data.table import DataTable
from erplan.errors import Refusal, keyed, listed, nearest
from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.kinds.repeated_measures.rows import VisitGrid


@dataclass(frozen=True)
class PatientCourses:
    """What became of each patient. A visit is given by its index, and the number of visits stands for none.

    `outcomes` lack the values that were `set_aside`, which are counted. `event` is the first visit that any event
    affects, and `method` how the plan imputes after it, or empty for the analysis's own. `strategies` has a column for
    each of `terms.STRATEGIES`, which is true where the patient had such an event.
    """

    outcomes: np.ndarray
    set_aside: np.ndarray
    event: np.ndarray
    method: np.ndarray
    strategies: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "PatientCourses":
        return PatientCourses(**{name: values[rows] for name, values in vars(self).items()})

    @property
    def observed(self) -> np.ndarray:
        return ~np.isnan(self.outcomes)

    @property
    def has_an_outcome(self) -> np.ndarray:
        return self.dropout > 0

    @property
    def is_complete(self) -> np.ndarray:
        return self.observed.sum(axis=1) == self.outcomes.shape[1]

    @property
    def dropout(self) -> np.ndarray:
        return after_the_last(self.outcomes)


def after_the_last(outcomes: np.ndarray) -> np.ndarray:
    """The visit after each patient's last outcome."""
    return (~np.isnan(outcomes) * np.arange(1, outcomes.shape[1] + 1)).max(axis=1)


def read_course(patients: DataTable, grid: VisitGrid, options: RepeatedMeasuresOptions) -> PatientCourses:
    """Of several events, the first sets the imputation, and the first hypothetical one ends the values."""
    n, visits = grid.outcomes.shape
    event = np.full(n, visits) if options.intercurrent_events else after_the_last(grid.outcomes)
    method = np.full(n, "", object)
    strategies = np.zeros((n, len(terms.STRATEGIES)), bool)
    kept_until = np.full(n, visits)
    for keys in options.intercurrent_events:
        with keyed("visit"):
            visit = _first_affected(patients, keys.visit, grid.visits)
        has_event = visit < visits
        with keyed("strategy"):
            strategy = _word_of_each(patients, keys.strategy, terms.STRATEGIES, has_event)
        with keyed("method"):
            own = _word_of_each(patients, keys.method, terms.IMPUTING, has_event) if keys.method else np.full(n, "")
        method = np.where(visit < event, own, method)
        event = np.minimum(event, visit)
        strategies |= has_event[:, None] & (strategy[:, None] == np.array(terms.STRATEGIES))
        kept_until = np.where(strategy == terms.HYPOTHETICAL, np.minimum(kept_until, visit), kept_until)
    _require_the_estimands_strategies(options, strategies)
    is_set_aside = (np.arange(visits) >= kept_until[:, None]) & ~np.isnan(grid.outcomes)
    return PatientCourses(
        np.where(is_set_aside, np.nan, grid.outcomes), is_set_aside.sum(axis=1), event, method, strategies
    )


def _first_affected(patients: DataTable, name: str, visits: Sequence[str]) -> np.ndarray:
    """Where visits are numbers, an event between two of them affects the later one."""
    scheduled = pl.Series(visits).cast(pl.Float64, strict=False)
    if patients.column(name).dtype.is_numeric() and not scheduled.has_nulls() and scheduled.is_sorted():
        return scheduled.to_numpy().searchsorted(patients.numbers(name).fill_null(np.inf).to_numpy())
    labels = columns.labels(patients.column(name))
    place = labels.cast(pl.Enum(visits), strict=False).to_physical().cast(pl.Int64)
    is_unknown = place.is_null() & labels.is_not_null()
    if is_unknown.any():
        raise Refusal(
            f"{name!r} holds {listed(labels.filter(is_unknown).unique(maintain_order=True))} for "
            f"{patients.who(is_unknown)}, and the visits are {listed(visits, 30)}. Give the first of those that the "
            "event affects, or a blank if it affects none."
        )
    return place.fill_null(len(visits)).to_numpy()


def _word_of_each(patients: DataTable, given: str, words: Sequence[str], has_event: np.ndarray) -> np.ndarray:
    """`given` is one of the words, or a column that holds one for each patient with the event."""
    if given in words:
        return np.full(len(patients), given)
    if not letter_case.find(given, patients.own_columns):
        raise Refusal(
            f"{given!r} is not a column, nor one of {listed(words)}. {nearest(given, [*words, *patients.own_columns])}"
        )
    held = columns.labels(patients.column(given)).str.to_lowercase().str.replace_all("[ -]", "_").fill_null("")
    is_wrong = ~held.is_in(words) & pl.Series(has_event)
    if is_wrong.any():
        raise Refusal(
            f"{given!r} holds {listed(held.filter(is_wrong).unique(maintain_order=True))} for {patients.who(is_wrong)} "
            f"with the event. Give each one of {listed(words)}, with `recode` if need be."
        )
    return held.to_numpy()


def _require_the_estimands_strategies(options: RepeatedMeasuresOptions, strategies: np.ndarray) -> None:
    worded = {event.strategy for event in options.estimand.intercurrent_events} if options.estimand else set()
    for strategy, has_it in zip(terms.STRATEGIES, strategies.T):
        if worded and has_it.any() and strategy not in worded:
            raise Refusal(
                f"An event is handled by the strategy {strategy!r}, which the `estimand` does not name. The report "
                "would describe one analysis and show another. Correct one of them."
            )
