"""Who is at risk at each time, in the two forms that survival methods need: counts by group, and sums of any values."""

from dataclasses import dataclass

import numpy as np

from erplan.inference.sandwich import cluster_sums


@dataclass(frozen=True)
class LifeTable:
    """Counts with a row for each distinct time and a column for each group. A patient is at risk up to and at their
    own time, so at a tie events come before censoring.
    """

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    competing: np.ndarray

    @classmethod
    def of(
        cls,
        time: np.ndarray,
        event: np.ndarray,
        competing: np.ndarray | None = None,
        group: np.ndarray | None = None,
        groups: int = 1,
    ) -> "LifeTable":
        times, step = np.unique(time, return_inverse=True)
        cell = step if group is None else step * groups + group

        def count(which: np.ndarray | None) -> np.ndarray:
            return np.bincount(cell, which, len(times) * groups).reshape(len(times), groups).astype(float)

        at_risk = from_here_on(count(None))
        return cls(times, at_risk, count(event), np.zeros_like(at_risk) if competing is None else count(competing))


class RiskSets:
    """The risk sets of one stratum, at each distinct time of an event. Row i is in those of (entry_i, time_i].

    With Y_i(t) for that, the two sums below are each other's transpose. Both are cumulative sums, so a Cox model's cost
    grows with the number of rows and not with its square.
    """

    def __init__(self, event_times: np.ndarray, time: np.ndarray, entry: np.ndarray | None = None) -> None:
        self.times = event_times
        self.has_entry = entry is not None
        self._times_up_to_exit = event_times.searchsorted(time, side="right")
        self._times_up_to_entry = None if entry is None else event_times.searchsorted(entry, side="right")

    def sum_over_rows(self, values: np.ndarray) -> np.ndarray:
        """sum_i Y_i(t) values_i, for each time t."""
        count = len(self.times) + 1
        change = cluster_sums(values, self._times_up_to_exit, count)
        if self._times_up_to_entry is not None:
            change -= cluster_sums(values, self._times_up_to_entry, count)
        return from_here_on(change)[1:]

    def sum_over_times(self, values: np.ndarray) -> np.ndarray:
        """sum_t Y_i(t) values_t, for each row i."""
        so_far = np.cumsum(np.insert(values, 0, 0, axis=0), axis=0)
        if self._times_up_to_entry is None:
            return so_far[self._times_up_to_exit]
        return so_far[self._times_up_to_exit] - so_far[self._times_up_to_entry]


def from_here_on(values: np.ndarray) -> np.ndarray:
    """For each row, the sum of it and all later rows."""
    return np.cumsum(values[::-1], axis=0)[::-1]


def just_before(curve: np.ndarray, start: float) -> np.ndarray:
    """A step function's value just before each of its times."""
    return np.insert(curve, 0, start, axis=0)[:-1]


def divided(numerator: np.ndarray | float, denominator: np.ndarray) -> np.ndarray:
    """The ratio, and zero where the denominator is not positive, as where nobody is at risk."""
    shape = np.broadcast_shapes(np.shape(numerator), denominator.shape)
    return np.divide(numerator, denominator, out=np.zeros(shape), where=denominator > 0)


def rows_by_stratum(strata: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(strata, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)
