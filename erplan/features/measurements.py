"""The five ways of presenting a time-varying covariate (Amato et al. 2024), from running totals of its values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from erplan.features.columns import Engineered, Feature
from erplan.features.options import FeatureOptions
from erplan.features.records import Measured, Records
from erplan.features.times import last_row_by

_NO_ROW = -1  # picks the entry that `Course` appends to each of its arrays


class Timeline:
    """For each visit, the patient's last row of the measurements by some day. All covariates share these rows."""

    def __init__(self, visits: pl.DataFrame, measurements: pl.DataFrame) -> None:
        self._visits = visits
        self._times = measurements.select("patient", "day")
        self._rows: dict[int, np.ndarray] = {}
        self.patient = measurements["patient"].set_sorted()
        self.at_start = self._last_row_by(visits.select("patient", day="start"), 0)

    def days_before(self, days: int) -> np.ndarray:
        if days not in self._rows:
            self._rows[days] = self._last_row_by(self._visits, days)
        return self._rows[days]

    def visits_before(self, lag: int) -> np.ndarray:
        patient = self._visits["patient"]
        has_that_visit = patient.eq_missing(patient.shift(lag)).to_numpy()
        return np.where(has_that_visit, np.roll(self.days_before(0), lag), _NO_ROW)

    def _last_row_by(self, visits: pl.DataFrame, days_before: int) -> np.ndarray:
        return last_row_by(visits, self._times, days_before).cast(pl.Int64).fill_null(_NO_ROW).to_numpy()


@dataclass(frozen=True)
class Window:
    """For each visit, the count n of the values x in a window, and the sums of (x - c) and of (x - c)^2.

    c is the patient's first value. Taking it off keeps the digits of a covariate that varies little about a high level.
    """

    n: np.ndarray
    sum: np.ndarray
    squares: np.ndarray
    c: np.ndarray
    last: np.ndarray  # the last value by the window's end, which may lie before its start

    def mean(self) -> np.ndarray:
        """c + sum / n. An empty window carries the last value forward."""
        with np.errstate(invalid="ignore"):
            return np.where(self.n > 0, self.c + self.sum / self.n, self.last)

    def sd(self) -> np.ndarray:
        """sqrt((squares - sum^2 / n) / (n - 1)), which is missing with fewer than two values."""
        with np.errstate(invalid="ignore", divide="ignore"):
            variance = (self.squares - self.sum**2 / self.n) / (self.n - 1)
            return np.where(self.n > 1, np.sqrt(variance.clip(0)), np.nan)


class Course:
    """One covariate's values in time, as each visit saw them. NaN is missing."""

    def __init__(self, values: pl.Series, timeline: Timeline) -> None:
        self._frame = pl.DataFrame({"patient": timeline.patient, "x": values})
        self._timeline = timeline

    def last(self, rows: np.ndarray) -> np.ndarray:
        """The last observation carried forward."""
        return self._last[rows]

    def first(self) -> np.ndarray:
        """The patient's first value, even where it came after the visit."""
        return self._first[self._timeline.days_before(0)]

    def window(self, nearest: int, furthest: int | None) -> Window:
        """From `nearest` to `furthest` days before each visit, or back to the first value: a difference of totals."""
        end = self._timeline.days_before(nearest)
        before_start = _NO_ROW if furthest is None else self._timeline.days_before(furthest + 1)
        n, total, squares = (running[end] - running[before_start] for running in self._running_totals)
        return Window(n, total, squares, self._first[end], self._last[end])

    @cached_property
    def _last(self) -> np.ndarray:
        return np.append(self._by_patient(pl.col("x").forward_fill()), np.nan)

    @cached_property
    def _first(self) -> np.ndarray:
        return np.append(self._by_patient(pl.col("x").first(ignore_nulls=True)), np.nan)

    @cached_property
    def _running_totals(self) -> list[np.ndarray]:
        """Up to each row: the patient's n, sum and squares."""
        centred = self._frame["x"].to_numpy() - self._first[:-1]
        is_measured = ~np.isnan(centred)
        centred = np.where(is_measured, centred, 0)
        terms = self._frame.select("patient", n=is_measured, sum=centred, squares=centred**2)
        totals = terms.select(pl.col("n", "sum", "squares").cum_sum().over("patient"))
        return [np.append(total.to_numpy(), 0.0) for total in totals]

    def _by_patient(self, expression: pl.Expr) -> np.ndarray:
        return self._frame.select(expression.over("patient")).to_series().to_numpy()


def of_measurements(visits: pl.DataFrame, records: Records, options: FeatureOptions) -> Engineered:
    """`visits` has the columns patient, day and start."""
    timeline = Timeline(visits, records.measurements)
    for measured in records.measured:
        course = Course(records.measurements[measured.key], timeline)
        for feature, values in _engineerings(measured, course, timeline, options):
            yield feature, pl.Series(values, nan_to_null=True)


def _engineerings(
    measured: Measured, course: Course, timeline: Timeline, options: FeatureOptions
) -> Iterator[tuple[Feature, np.ndarray]]:
    def feature(suffix: str, *engineerings: str) -> Feature:
        return Feature(measured.name + suffix, measured.source, engineerings)

    wanted = options.engineerings
    baseline = course.last(timeline.at_start)
    if options.baseline_from_later:
        baseline = _filled(baseline, course.first())
    actual = _filled(course.last(timeline.days_before(0)), baseline)

    if "actual" in wanted or "last_visits" in wanted:
        yield feature("", "actual", "last_visits"), actual
    if "last_visits" in wanted:
        for lag in range(1, options.last_visits):
            yield feature(f"_lag{lag}", "last_visits"), _filled(course.last(timeline.visits_before(lag)), baseline)
    if "windows" in wanted:
        for nearest, furthest in options.windows:
            yield feature(f"_mean_{nearest}_{furthest}", "windows"), course.window(nearest, furthest).mean()
    if "long_short" in wanted:
        short = course.window(1, options.short_term)
        long = course.window(options.short_term + 1, None)
        yield feature("_short_mean", "long_short"), short.mean()
        yield feature("_short_sd", "long_short"), short.sd()
        yield feature("_long_mean", "long_short"), long.mean()
        yield feature("_long_sd", "long_short"), long.sd()
    if "baseline_change" in wanted:
        yield feature("_baseline", "baseline_change"), baseline
        yield feature("_change", "baseline_change"), actual - baseline


def _filled(values: np.ndarray, substitutes: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(values), substitutes, values)
