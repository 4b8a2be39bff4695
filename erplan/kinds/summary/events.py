"""Checks the events of a table, and gives each its term, its grade and its lines of the overview."""

import re
from dataclasses import dataclass

import polars as pl

from erplan.data import columns, letter_case
from erplan.data.catalog import Catalog
from erplan.data.roster import Roster, require_known_patients
from erplan.data.table import DataTable
from erplan.errors import Problem, Problems, Refusal, keyed, listed
from erplan.kinds.summary.event_options import Events
from erplan.kinds.summary.patients import read_times
from erplan.kinds.summary.terms import UNCODED
from erplan.trial.checked import levels_of

MOST_GRADES = 20
# The severities of CDISC's AESEV, and the two further grades of the CTCAE.
_SEVERITIES = ("mild", "moderate", "severe", "lifethreatening", "fatal", "death")
_YES = ("y", "yes", "true", "1")
_NO = ("n", "no", "false", "0")


@dataclass(frozen=True)
class CountedEvents:
    """The population's events. `rows` has `subject`, `organ_class`, `term`, `grade` and `onset`, each null if unused.

    `overview` has a true-or-false column for each of its lines. `listed_terms` are shown even if nobody has them.
    """

    rows: pl.DataFrame
    overview: pl.DataFrame
    listed_terms: tuple[str, ...]
    titles: dict[str, str]

    @property
    def grades(self) -> list[str]:
        return levels_of(self.rows["grade"])


def read_events(options: Events, catalog: Catalog, population: DataTable, patients: pl.Series) -> CountedEvents:
    whole = _of_known_patients(options, catalog, population)
    table = whole.keep(whole.subjects().is_in(patients.implode()), "")
    if options.where:
        with keyed("where"):
            table = table.filter(options.where)

    found = dict.fromkeys(("organ_class", "term", "grade"), pl.Series(dtype=pl.String).clear(len(table)))
    found["onset"] = pl.Series(dtype=pl.Float64).clear(len(table))
    problems = Problems()
    for role, name in zip(("term", "organ_class"), reversed(options.terms)):
        with problems.under("terms"):
            found[role] = table.categories(name).cast(pl.String).fill_null(UNCODED)
    if options.grade:
        with problems.under(""):
            found["grade"] = _grades(table, whole, options.grade, options)
    if options.time_at_risk and options.time_at_risk.onset:
        with problems.under("time_at_risk.onset"):
            found["onset"] = read_times(table, options.time_at_risk.onset, options.time_at_risk)
    overview = {}
    for name, condition in options.overview.items():
        with problems.under(f"overview.{name}"):
            overview[name] = _meets(table, condition)
    problems.refuse()
    rows = pl.DataFrame({"subject": table.subjects(), **found})
    return CountedEvents(rows, pl.DataFrame(overview), _listed_terms(table, options), dict(table.titles))


def _of_known_patients(options: Events, catalog: Catalog, population: DataTable) -> DataTable:
    """The study's subjects lend their columns to the events, as to any other data set."""
    with keyed("data"):
        table = catalog.table(options.data)
        if not table.subject or not population.subject:
            raise Refusal("Events are matched to patients by the subject column. Name it in both data sets.")
        subjects = catalog.plan.study.subjects
        if subjects is None:
            require_known_patients(table, population)
            return table
        wording = repr(options).casefold()
        return Roster.with_columns_of(catalog.table(subjects), table, lambda column: column.casefold() in wording)


def _listed_terms(table: DataTable, options: Events) -> tuple[str, ...]:
    """Those of the plan's `levels`. A factor's are not, since they may be the whole dictionary."""
    if len(options.terms) != 1:
        return ()
    order = table.level_order(options.terms[0])
    return order.levels if order.source == "plan" else ()


def _meets(table: DataTable, condition: str) -> pl.Series:
    """The bare name of a flag stands for its being Y."""
    if not letter_case.find(condition, table.own_columns):
        return table.matching(condition).fill_null(False)
    answers = columns.labels(table.column(condition)).str.to_lowercase()
    if not answers.drop_nulls().is_in([*_YES, *_NO]).all():
        raise Refusal(f"{condition!r} holds more than yes and no. Write a condition on it, and give that a name.")
    return answers.is_in(_YES).fill_null(False)


def _grades(table: DataTable, whole: DataTable, name: str, options: Events) -> pl.Series:
    """Each event's grade, as an enumeration from the mildest to the worst."""
    with keyed("grade"):
        written = table.categories(name).cast(pl.String)
    if not options.grades:
        return written.cast(pl.Enum(_order_of_grades(whole, name)))
    shown_as = {grade: pool.label for pool in options.pools for grade in pool.grades}
    unlisted = [grade for grade in columns.levels(written) if grade not in shown_as]
    if unlisted:
        message = f"{name!r} also holds {listed(unlisted)}. List those too, or `recode` them as missing."
        raise Refusal(Problem("grades", message))
    return written.replace(shown_as).cast(pl.Enum([pool.label for pool in options.pools]))


def _order_of_grades(table: DataTable, name: str) -> list[str]:
    """Alphabetical order says nothing of which grade is worse, and a factor's levels are often in just that order."""
    order = table.level_order(name)
    grades = order.arrange(columns.levels(table.column(name)), declared=True)
    if len(grades) > MOST_GRADES:
        raise Refusal(Problem("grade", f"{name!r} has more than {MOST_GRADES} values. Name the column with the grade."))
    words = [re.sub(r"[\W_]", "", grade.casefold()) for grade in grades]
    if order.source != "plan" and set(words) <= set(_SEVERITIES):
        return [grade for _, grade in sorted(zip(map(_SEVERITIES.index, words), grades))]
    differ_only_in_a_number = len({re.sub(r"\d+", "#", grade) for grade in grades}) <= 1
    if order.is_stated or differ_only_in_a_number:
        return grades
    message = f"Nothing says which of {listed(grades)} is the worse. List them here, from the mildest to the worst."
    raise Refusal(Problem("grades", message))
