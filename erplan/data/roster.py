"""Who is in a population, and what is known of a patient apart from any one of their rows."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from erplan.data import columns, expressions, letter_case
from erplan.data.join import require_matching_keys
from erplan.data.table import DataTable
from erplan.errors import Refusal, listed

# These say which visit or record a row is, even in a data set that happens to have one row for each patient.
_OF_A_RECORD = re.compile(r"(?i)a?visit(n|num)?|atptn?|param(cd|n)?|dtype|anl\d\dfl|ablfl")


@dataclass(frozen=True)
class Roster:
    """`patients` are the population's, as text. `whole` is the analysis's data set before any condition.

    `subjects` is the plan's data set with a row for each patient. `choices` are the conditions on visits so far, each
    as a function that gives a mask of `whole`.
    """

    patients: pl.Series
    whole: DataTable
    subjects: DataTable | None
    choices: tuple[Callable[[], pl.Series], ...] = ()

    @classmethod
    def of(cls, table: DataTable, subjects: DataTable | None) -> "Roster":
        whole = _before_any_condition(table)
        if subjects is None:
            return cls(_patients_of(whole).drop_nulls().unique(maintain_order=True), whole, None)
        return cls(subjects.subjects(), whole, subjects)

    @staticmethod
    def with_columns_of(subjects: DataTable, table: DataTable, is_wanted: Callable[[str], bool]) -> DataTable:
        """The table with the wanted columns of the subjects' data set that it lacks. Its patients must all be there."""
        if subjects.subject is None:
            raise Refusal(
                f"[study] subjects names {subjects.name!r}, which has no patient column. Give it a `subject`."
            )
        subjects.require_independent_rows()
        require_known_patients(table, subjects)
        whole = _before_any_condition(table)
        row = _position(_patients_of(whole), subjects.subjects())
        lacking = [name for name in subjects.frame.columns if not _has(table, [name])]
        whole = whole.with_columns_of(subjects, {name: name for name in lacking if is_wanted(name)}, row)
        lent = whole.frame.drop(table.frame.columns, strict=False)
        frame = table.frame.with_columns(column.gather(table.rows - 1) for column in lent)
        return replace(whole, frame=frame, rows=table.rows)

    def matching(self, table: DataTable, condition: str) -> pl.Series:
        """For each row of the table, whether it meets a population's condition."""
        if self.subjects is None:
            return table.matching(condition)
        row = _position(table.subjects(), self.subjects.subjects())
        mask = pl.repeat(True, len(table), eager=True)
        for part in expressions.restrictions(condition):
            subjects = self._subjects_with(part.columns)
            mask = mask & (
                table.matching(part.expression) if subjects is None else subjects.matching(part.expression).gather(row)
            )
        return mask

    def narrowed(self, condition: str, prefer_subjects: bool) -> "Roster":
        """Without the patients who fail a part of the condition that is about patients.

        A part is about patients if its columns are the same on all of each patient's rows. A patient who has no row at
        all is judged on the subjects' data set; where that lacks the columns, nothing shows that they fail.
        """
        roster = self
        for part in expressions.restrictions(condition) if self.whole.subject else ():
            subjects = self._subjects_with(part.columns)
            if subjects is not None and prefer_subjects:
                roster = roster._without_those_who_fail(part, subjects, roster.patients)
                continue
            if subjects is not None:
                without_rows = roster.patients.filter(~roster.patients.is_in(_patients_of(self.whole).implode()))
                roster = roster._without_those_who_fail(part, subjects, without_rows)
            if self._is_about_patients(part.columns):
                roster = roster._without_those_who_fail(part, self.whole, roster.patients)
            else:
                roster = replace(roster, choices=(*roster.choices, partial(self.whole.matching, part.expression)))
        return roster

    def of_parameter(self, column: str, label: str | None) -> "Roster":
        """So that a patient without a row takes a baseline from their other rows of this same parameter."""
        return replace(self, choices=(lambda: columns.labels(self.whole.column(column)) == label, *self.choices))

    def values(self, name: str, patients: pl.Series) -> pl.Series:
        """These patients' values of a column, where the data settle them.

        They do if no patient has two values on their rows, or on the rows that one condition chooses, as with a
        baseline within a parameter. Failing that, the subjects' data set may have the column.
        """
        pairs = pl.DataFrame({"patient": _patients_of(self.whole), "value": self.whole.column(name)})
        found = pairs["value"].clear(len(patients))
        for choice in (pairs["value"].is_not_null, *self.choices):
            try:
                distinct = pairs.filter(choice()).drop_nulls().unique()
            except Refusal:  # it has no value on rows that another condition keeps away from it
                continue
            if distinct["patient"].is_unique().all():
                found = found.fill_null(distinct["value"].gather(_position(patients, distinct["patient"])))
            if not found.has_nulls():
                break
        if self._subjects_with([name]) is not None:
            found = found.fill_null(self._of_subjects(name, patients).cast(found.dtype, strict=False))
        return found

    def arms(self, name: str, patients: pl.Series) -> pl.Series:
        """As `values`. For a patient with no row at all, TRTP is TRT01P: any column of the subjects' data set that
        equals this one for every patient who has it, provided that all such columns agree on this patient too.
        """
        found = self.values(name, patients)
        if found.has_nulls() and self.whole.unshuffled is not None:
            return found.fill_null(self._stand_in_arms(name, patients))
        if found.has_nulls() and self.subjects is not None:
            everyone = self.subjects.subjects()
            known = columns.labels(self.values(name, everyone))
            alike = [column for column in self.subjects.frame if column.dtype == found.dtype]
            twins = [
                column.name for column in alike if (columns.labels(column).eq_missing(known) | known.is_null()).all()
            ]
            candidates = [self._of_subjects(twin, patients) for twin in twins]
            if candidates and all(candidate.equals(candidates[0], check_names=False) for candidate in candidates):
                found = found.fill_null(candidates[0])
        if found.has_nulls():
            raise Refusal(
                f"The population has patients ({listed(patients.filter(found.is_null()), 5)}) without a row here, and "
                f"nothing settles their {name!r}, so they cannot be counted in an arm. Name the arm's column in the "
                "data set of [study] subjects."
            )
        return found

    def _stand_in_arms(self, name: str, patients: pl.Series) -> pl.Series:
        """A shuffled arm equals no column that stayed as it was. So a blinded run asks only whether the real data
        settle these patients' arms, and deals them the arms in turn.
        """
        subjects = None if self.subjects is None else _unshuffled(self.subjects)
        replace(self, whole=_unshuffled(self.whole), subjects=subjects).arms(name, patients)
        arms = self.values(name, self.patients).drop_nulls().unique().sort()
        return arms.gather(pl.int_range(len(patients), eager=True) % len(arms))

    def _subjects_with(self, names: Iterable[str]) -> DataTable | None:
        if self.subjects is not None and _has(self.subjects, names):
            return self.subjects
        return None

    def _of_subjects(self, name: str, patients: pl.Series) -> pl.Series:
        assert self.subjects is not None
        return self.subjects.column(name).gather(_position(patients, self.subjects.subjects()))

    def _without_those_who_fail(self, part: expressions.Restriction, table: DataTable, among: pl.Series) -> "Roster":
        """Each of these patients is judged on their first row of the table."""
        patients = _patients_of(table)
        judged = table.keep(patients.is_first_distinct() & patients.is_in(among.implode()), "")
        failing = judged.subjects().filter(~judged.matching(part.expression).fill_null(False))
        return replace(self, patients=self.patients.filter(~self.patients.is_in(failing.implode())))

    def _is_about_patients(self, names: frozenset[str]) -> bool:
        if any(_OF_A_RECORD.fullmatch(name) for name in names):
            return False
        patients = self.whole.column(self.whole.subject or "")
        rows = pl.DataFrame([patients.alias(" patient"), *(self.whole.column(name) for name in names)])
        return rows.filter(patients.is_not_null()).n_unique() == patients.drop_nulls().n_unique()


def require_known_patients(table: DataTable, subjects: DataTable) -> None:
    """Refuse rows whose patient the subjects' data set lacks, even before its own conditions."""
    known = _patients_of(_before_any_condition(subjects))
    require_matching_keys(table.subjects(), known, subjects.name)
    is_unknown = ~table.subjects().is_in(known.implode())
    if is_unknown.any():
        raise Refusal(
            f"{table.name!r} has {is_unknown.sum()} rows of {table.who(is_unknown)} whom {subjects.name!r} lacks, so "
            "they would be left out unseen. Correct those identifiers, or exclude the rows with their data set's "
            "`where`."
        )


def _has(table: DataTable, names: Iterable[str]) -> bool:
    return all(letter_case.find(name, table.own_columns) for name in names)


def _before_any_condition(table: DataTable) -> DataTable:
    return replace(table, frame=table.unfiltered, rows=pl.int_range(1, len(table.unfiltered) + 1, eager=True))


def _unshuffled(table: DataTable) -> DataTable:
    if table.unshuffled is None:
        return table
    return replace(table, frame=table.frame.with_columns(table.unshuffled[table.rows - 1]), unshuffled=None)


def _patients_of(table: DataTable) -> pl.Series:
    """Unlike `DataTable.subjects`, this lets a row lack its patient, since a condition may yet remove it."""
    return columns.labels(table.column(table.subject) if table.subject else table.rows)


def _position(patients: pl.Series, among: pl.Series) -> pl.Series:
    """Each patient's index among others who are distinct, or null."""
    index = pl.DataFrame({"patient": among}).with_row_index()
    return pl.DataFrame({"patient": patients}).join(index, on="patient", how="left", maintain_order="left")["index"]
