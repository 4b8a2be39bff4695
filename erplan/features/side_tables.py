"""Reads episodes, doses and laboratory values onto the visits' own numbering of patients and their kind of time."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from erplan.data import columns
from erplan.data.join import require_matching_keys
from erplan.data.table import DataTable
from erplan.errors import Refusal, listed, nearest
from erplan.features.grades import NO_EPISODE, graded
from erplan.features.options import Dosing, Episodes, FeatureOptions, Labs
from erplan.features.times import Clock

KEYS = ["patient", "day"]


@dataclass(frozen=True)
class Roster:
    """The patients who have visits, numbered from 0 in the order of `subjects`, and the clock of those visits."""

    visits: DataTable
    subjects: pl.Series
    clock: Clock

    @classmethod
    def of(cls, visits: DataTable, options: FeatureOptions) -> "Roster":
        if not visits.subject:
            raise Refusal("Visits are tied to patients by the subject column. Name it in place of subject = false.")
        subjects = columns.labels(visits.complete(visits.column(visits.subject)).unique().sort())
        columns.require_one_spelling(subjects)
        return cls(visits, subjects, Clock.of(visits, options))

    def keys(self, table: DataTable, time: str) -> pl.DataFrame:
        """Each row's patient and day. The patient is null for one who has no visits."""
        if not table.subject:
            raise Refusal(f"{table.name!r} needs a subject column to be matched with the visits. Name it.")
        if table.name != self.visits.name:
            known = columns.labels(self.visits.unfiltered[self.visits.subject or ""])
            require_matching_keys(table.subjects(), known, self.visits.name)
        patient = table.subjects().cast(pl.Enum(self.subjects), strict=False).to_physical().cast(pl.UInt32)
        return pl.DataFrame({"patient": patient, "day": table.complete(self.clock.days(table, time))})


def read_episodes(
    table: DataTable, roster: Roster, names: Episodes, options: FeatureOptions
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Patient, start, end and grade; and the grades' names. Grade 0 is the absence of an episode."""
    codes, grades = graded(table, options)
    episodes = _intervals(table, roster, names.start, names.end).with_columns(grade=codes + 1)
    return episodes.drop_nulls("patient"), (NO_EPISODE, *grades)


def read_doses(table: DataTable, roster: Roster, names: Dosing) -> pl.DataFrame:
    """Patient, start, end and daily dose, sorted."""
    dose = table.complete(table.numbers(names.dose))
    if (dose < 0).any():
        raise Refusal(f"{names.dose!r} is negative for {table.who(dose < 0)}. Correct those rows.")
    doses = _intervals(table, roster, names.start, names.end).with_columns(dose=dose).with_row_index("row")
    doses = doses.drop_nulls("patient").sort("patient", "start", "end")
    overlapping = doses.filter(pl.col("start") <= pl.col("end").shift().over("patient"))["row"]
    if len(overlapping):
        overlaps = pl.int_range(len(table), eager=True).is_in(overlapping.implode())
        raise Refusal(
            f"Doses overlap for {table.who(overlaps)}, and would be counted twice. An interval includes its last day, "
            "and one with no end goes on. Correct those rows."
        )
    return doses.drop("row")


def read_labs(table: DataTable, roster: Roster, names: Labs, column_of: Mapping[str, str]) -> pl.DataFrame:
    """Patient, day, and a column for each test in `column_of`. Repeats of a test at one time are averaged."""
    tests = table.categories(names.test).cast(pl.String)
    _require_tests(table, list(column_of), tests.drop_nulls().unique().sort().to_list())
    is_used = tests.is_in(list(column_of))
    table = table.keep(is_used, "Tests used")
    results = roster.keys(table, names.time).with_columns(test=tests.filter(is_used), value=table.numbers(names.value))
    results = results.drop_nulls().sort(*KEYS, "value")  # so that no mean depends on the order of the rows
    means = {column: pl.col("value").filter(pl.col("test") == test).mean() for test, column in column_of.items()}
    return results.group_by(KEYS).agg(**means)


def _require_tests(table: DataTable, wanted: list[str], held: list[str]) -> None:
    if not wanted:
        raise Refusal(f"None of its tests ({listed(held)}) is under `time_varying`. List some, or remove it.")
    for test in wanted:
        if table.checks_values and test not in held:
            raise Refusal(f"{test!r} is neither a column of the visits nor a test. {nearest(test, held)}")


def _intervals(table: DataTable, roster: Roster, start: str, end: str | None) -> pl.DataFrame:
    """Patient, start and end. A missing end is infinite; without the column, each interval is one day."""
    intervals = roster.keys(table, start).rename({"day": "start"})
    if end is None:
        return intervals.with_columns(end="start")
    intervals = intervals.with_columns(end=roster.clock.days(table, end).fill_null(float("inf")))
    is_backwards = intervals["end"] < intervals["start"]
    if is_backwards.any():
        raise Refusal(f"{end!r} is before {start!r} for {table.who(is_backwards)}. Correct or exclude those rows.")
    return intervals
