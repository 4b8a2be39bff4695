"""Reads episodes, doses and laboratory values onto the visits' own numbering of patients and their kind of time."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from erplan.data import columns
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Refusal, listed, nearest
from erplan.features.grades import NO_EPISODE, UNDER_WAY, graded
from erplan.features.options import Dosing, Episodes, FeatureOptions, Labs
from erplan.features.times import Clock, is_at_the_time_before, is_before
from erplan.features.variables import quantities

KEYS = ["patient", "day"]


@dataclass(frozen=True)
class Numbering:
    """The patients who have visits, numbered from 0 in the order of `subjects`, and the clock of those visits."""

    subjects: pl.Series
    clock: Clock

    @classmethod
    def of(cls, visits: DataTable, options: FeatureOptions) -> "Numbering":
        if not visits.subject:
            raise Refusal("Visits are tied to patients by the subject column. Name it in place of subject = false.")
        subjects = columns.labels(visits.complete(visits.column(visits.subject)).unique().sort())
        columns.require_one_spelling(subjects)
        return cls(subjects, Clock.of(visits, options))

    def keys(self, table: DataTable, time: str) -> pl.DataFrame:
        """Each row's patient and day. The patient is null for one who has no visits in this analysis."""
        patient = table.subjects().cast(pl.Enum(self.subjects), strict=False).to_physical().cast(pl.UInt32)
        return pl.DataFrame({"patient": patient, "day": table.complete(self.clock.days(table, time))})


def read_episodes(
    table: DataTable, numbering: Numbering, names: Episodes, options: FeatureOptions, needs_every_grade: bool
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Patient, start, end and grade; and the grades' names. Grade 0 is the absence of an episode.

    Unless `needs_every_grade`, one that goes on may have no grade yet, and counts as the lowest.
    """
    episodes = _intervals(table, numbering, names.start, names.end)
    codes, grades = graded(table, options, may_lack=False if needs_every_grade else episodes["end"].is_infinite())
    for reserved in (NO_EPISODE, UNDER_WAY):
        if reserved in grades:
            raise Refusal(
                f"{reserved!r} is a grade of the episodes, and erplan's own name for a visit's state. Exclude rows "
                "that are no episode with `where`, or rename the grade with `merge`."
            )
    episodes = episodes.with_columns(grade=codes.fill_null(0) + 1)
    return episodes.drop_nulls("patient"), (NO_EPISODE, *grades)


def read_doses(table: DataTable, numbering: Numbering, names: Dosing) -> pl.DataFrame:
    """Patient, start, end and daily dose, sorted."""
    dose = table.complete(quantities(table, names.dose))
    if (dose < 0).any():
        raise Refusal(f"{names.dose!r} is negative for {table.who(dose < 0)}. Correct those rows.")
    doses = _intervals(table, numbering, names.start, names.end).with_columns(dose=dose).with_row_index("row")
    doses = doses.drop_nulls("patient").sort("patient", "start", "end")
    previous_end = pl.col("end").shift().over("patient")
    overlapping = doses.filter(~is_before(previous_end, pl.col("start")))["row"]
    if len(overlapping):
        overlaps = pl.int_range(len(table), eager=True).is_in(overlapping.implode())
        raise Refusal(
            f"Doses overlap for {table.who(overlaps)}, and would be counted twice. An interval includes its last day, "
            "and one with no end goes on. Correct those rows."
        )
    return doses.drop("row")


def read_labs(table: DataTable, numbering: Numbering, names: Labs, column_of: Mapping[str, str]) -> pl.DataFrame:
    """Patient, day, and a column for each test in `column_of`. Repeats of a test at one time are averaged."""
    tests = columns.labels(table.column(names.test))
    columns.require_one_spelling(tests)
    _require_tests(table, list(column_of), tests.drop_nulls().unique().sort().to_list())
    is_used = tests.is_in(list(column_of)).fill_null(False)
    table = table.keep(is_used, "Tests used")
    results = numbering.keys(table, names.time)
    results = results.with_columns(test=tests.filter(is_used), value=quantities(table, names.value))
    results = results.drop_nulls().sort(*KEYS, "value")  # so that no mean depends on the order of the rows
    first_of_tied_days = pl.when(~is_at_the_time_before(results)).then("day").forward_fill()
    means = {column: pl.col("value").filter(pl.col("test") == test).mean() for test, column in column_of.items()}
    return results.with_columns(day=first_of_tied_days).group_by(KEYS).agg(**means)


def _require_tests(table: DataTable, wanted: list[str], held: list[str]) -> None:
    if not wanted:
        raise Refusal(f"None of its tests ({listed(held)}) is under `time_varying`. List some, or remove it.")
    for test in wanted:
        if test in held:
            continue
        if table.checks_values:
            raise Refusal(f"{test!r} is neither a column of the visits nor a test. {nearest(test, held)}")
        warnings.warn(
            f"{table.name!r} has no result of {test!r}, so it is missing throughout.", ErplanWarning, stacklevel=2
        )


def _intervals(table: DataTable, numbering: Numbering, start: str, end: str | None) -> pl.DataFrame:
    """Patient, start and end. A missing end is infinite; without the column, each interval is one day."""
    intervals = numbering.keys(table, start).rename({"day": "start"})
    if end is None:
        return intervals.with_columns(end="start")
    intervals = intervals.with_columns(end=numbering.clock.days(table, end).fill_null(float("inf")))
    is_backwards = intervals.select(is_before(pl.col("end"), pl.col("start"))).to_series()
    if is_backwards.any():
        raise Refusal(f"{end!r} is before {start!r} for {table.who(is_backwards)}. Correct or exclude those rows.")
    return intervals
