"""An analysis's patients, and their rows. Every patient of the population is accounted for.

A condition on patients, such as `ITTFL = 'Y'`, says who is in the population. A condition on visits, such as
`AVISITN = 24`, only chooses among a patient's rows: whoever it leaves without one is still in the population.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl

from erplan.data.catalog import Catalog
from erplan.data.roster import Roster
from erplan.data.table import DataTable
from erplan.errors import Problem, Refusal, keyed, nearest
from erplan.plan.common import DataOptions

MOST_SLICES = 5000
_WITHOUT_A_ROW = " without a row"  # no column of a data set starts with a blank


@dataclass(frozen=True)
class Population:
    """`rows` meet every condition. `roster` has every patient of the population, with or without such a row."""

    rows: DataTable
    roster: Roster

    def everyone(self, arm: str | None = None, of_patients: Sequence[str] = ()) -> DataTable:
        """The rows, and one more for each patient who has none; `without_a_row` tells which.

        That row holds only the patient, their `arm` and the columns `of_patients`, as far as their other rows and the
        subjects' data set settle those.
        """
        table = self.rows
        if table.subject is None:
            return table
        absent = self.roster.patients.filter(~self.roster.patients.is_in(table.subjects().implode()))
        if absent.is_empty():
            return table
        names = [name for name in dict.fromkeys(of_patients) if name in table.frame.columns and name != table.subject]
        known = {name: self.roster.values(name, absent) for name in names}
        if arm is not None and arm in table.frame.columns:
            known[arm] = self.roster.arms(arm, absent)
        added = pl.DataFrame({**known, table.subject: absent}).with_columns(pl.lit(True).alias(_WITHOUT_A_ROW))
        frame = pl.concat(
            [table.frame.with_columns(table.subjects().alias(table.subject)), added], how="diagonal_relaxed"
        )
        return replace(table, frame=frame, rows=table.rows.clone().extend_constant(None, len(absent)))

    def slices(self, parameter: str | None, visit: str | None) -> list["Slice"]:
        """The population once for each of its `occasions`."""
        if not (parameter or visit) or not len(self.rows):
            return [Slice(None, None, self)]
        slices = []
        for occasion in self.occasions(parameter, visit):
            rows = replace(self.rows, frame=self.rows.frame[occasion.rows], rows=self.rows.rows[occasion.rows])
            roster = self.roster.of_parameter(parameter, occasion.parameter) if parameter else self.roster
            slices.append(Slice(occasion.parameter, occasion.visit, Population(rows, roster)))
        return slices

    def occasions(self, parameter: str | None, visit: str | None) -> list["Occasion"]:
        """Each parameter and visit that occur together, in the order of their levels."""
        keys = {}
        for key, name in (("parameter", parameter), ("visit", visit)):
            with keyed(key):
                keys[key] = (
                    self.rows.complete(self.rows.categories(name))
                    if name
                    else pl.repeat(None, len(self.rows), eager=True, dtype=pl.String)
                )
        groups = pl.DataFrame(keys).with_row_index().group_by(*keys).agg("index").sort(*keys)
        if len(groups) > MOST_SLICES:
            raise Refusal(
                f"There are more than {MOST_SLICES:,} parameters and visits. Name columns of labels, or filter."
            )
        return [Occasion(own[0], own[1], rows) for own, rows in zip(groups.select(*keys).iter_rows(), groups["index"])]


@dataclass(frozen=True)
class Occasion:
    """`rows` are the positions of a parameter's rows at a visit. A label is None where the plan has no such key."""

    parameter: str | None
    visit: str | None
    rows: pl.Series


@dataclass(frozen=True)
class Slice:
    parameter: str | None
    visit: str | None
    population: Population

    @contextmanager
    def named_in_refusals(self) -> Iterator[None]:
        label = ", ".join(filter(None, [self.parameter, self.visit]))
        try:
            yield
        except Refusal as refusal:
            if not label:
                raise
            raise Refusal(
                *(Problem(problem.key, f"At {label}: {problem.message}") for problem in refusal.problems)
            ) from None


def population_of(catalog: Catalog, options: DataOptions) -> Population:
    """An analysis's data set, after that set's own condition, the population's, and the analysis's."""
    plan = catalog.plan
    with keyed("data"):
        table = catalog.table(options.data)
        population = _start(catalog, table, options)
    name = options.population
    if name is not None:
        with keyed("population"):
            if name not in plan.populations:
                raise Refusal(f"{name!r} is not in [populations]. {nearest(name, plan.populations)}")
            population = _narrowed(population, plan.population(name).where, f"Population {name}")
    if options.where:
        with keyed("where"):
            population = _narrowed(population, options.where, None)
    if not len(population.rows):
        step = next(step for step in population.rows.flow if step.rows == 0)
        raise Refusal(f"No row of {table.name!r} is left after {step.label!r}. Check that against the data.")
    return population


def without_a_row(table: DataTable) -> pl.Series:
    """Which rows of `Population.everyone` stand for a patient who has none."""
    if _WITHOUT_A_ROW not in table.frame.columns:
        return pl.repeat(False, len(table), eager=True)
    return table.frame[_WITHOUT_A_ROW].fill_null(False)


def require_fixed_within_patients(table: DataTable, column: pl.Series) -> None:
    pairs = pl.DataFrame({"patient": table.subjects(), "value": column})
    varies = pairs.select(pl.col("value").n_unique().over("patient") > 1).to_series()
    if varies.any():
        raise Refusal(
            f"{column.name!r} changes between the rows of {table.who(varies)}, and must be fixed for each patient. "
            "Name the column with its value at randomisation."
        )


def _start(catalog: Catalog, table: DataTable, options: DataOptions) -> Population:
    """The rows of the patients whom the subjects' data set has, with those of its columns that the plan may mean."""
    name = catalog.plan.study.subjects
    subjects = None if name is None or table.subject is None else catalog.table(name)
    if subjects is not None and subjects.name == table.name:
        table.require_independent_rows()
        subjects = None
    if subjects is not None:
        wording = f"{options!r} {catalog.plan.populations} {catalog.plan.dag!r}"
        table = Roster.with_columns_of(subjects, table, lambda column: column.casefold() in wording.casefold())
    roster = Roster.of(table, subjects)
    if subjects is not None:
        is_listed = table.subjects().is_in(roster.patients.implode())
        table = table if is_listed.all() else table.keep(is_listed, f"Patients of {subjects.name}")
    where = catalog.sets[table.name].where
    if where:
        roster = roster.narrowed(where, prefer_subjects=False)
    return _counted(table, roster)


def _narrowed(population: Population, condition: str, name: str | None) -> Population:
    """A named population is taken from the subjects' data set, wherever that has its columns."""
    roster = population.roster
    table = population.rows
    is_named = name is not None
    mask = roster.matching(table, condition) if is_named else table.matching(condition)
    table = table.keep(mask, f"{name}: {condition}" if is_named else condition)
    return _counted(table, roster.narrowed(condition, prefer_subjects=is_named))


def _counted(table: DataTable, roster: Roster) -> Population:
    """The flow counts the patients of the population, whether or not they have a row."""
    *earlier, last = table.flow
    patients = last.subjects if table.subject is None else len(roster.patients)
    last = replace(last, subjects=patients, defines_population=True)
    return Population(replace(table, flow=(*earlier, last)), roster)
