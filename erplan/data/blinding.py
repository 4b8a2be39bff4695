"""Shuffles the arms for a blinded run, in such a way that a plan which suits the real data still runs.

The blind does not rest on this, since a column that no plan names may carry the arm: `erplan.runner.blind` withholds
the numbers. The shuffle keeps the real comparison from being fitted, and so from deciding whether an analysis fails.
"""

from collections import Counter
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.data import columns
from erplan.data.lineage import Lineage, restrictions
from erplan.errors import Refusal
from erplan.plan.common import DataOptions, Options
from erplan.plan.schema import Plan
from erplan.seeds import Seed

_MOST_LEVELS = 20  # as many as a comparison may have arms. A column with more is a measurement, and no flag or arm.


def treatment_of(options: Options) -> str | None:
    """The column with the arms that an analysis compares. Every kind that has one calls it `treatment`."""
    return getattr(options, "treatment", None)


@dataclass(frozen=True)
class _Exchange:
    """The arms that some patients really had, and those that a shuffle gave them. Each part has a row for each."""

    patients: pl.Series
    real: list[pl.Series]
    shuffled: list[pl.Series]

    def counterpart(self, arm: pl.Series, rows: pl.Series) -> int | None:
        """The column that another data set's `arm` repeats for these `rows`, by any name, as TRTP repeats TRT01P."""
        own_name_first = sorted(range(len(self.real)), key=lambda k: self.real[k].name != arm.name)
        for k in own_name_first:
            # A column that was joined from here is shuffled already.
            if _agree(arm, self.real[k].gather(rows)) or _agree(arm, self.shuffled[k].gather(rows)):
                return k
        return None


@dataclass(frozen=True)
class _Moving:
    """A data set's columns that a shuffle moves.

    `fixed` have one value for a patient. `crossed` are those of the `treatments` that do not, and `measured` the doses
    and exposures that do not.
    """

    treatments: list[pl.Series]
    fixed: list[pl.Series]
    crossed: list[pl.Series]
    measured: list[pl.Series]


class Shuffle:
    """Shuffles one data set after another, and gives a patient the same arm in all of them.

    `allocations` counts the patients by data set, treatment column and arm. `names` are those of columns and arms.
    """

    def __init__(self, plan: Plan) -> None:
        self.allocations: dict[str, dict[str, dict[str, int]]] = {}
        self.names: set[str] = set()
        self._plan = plan
        self._exchanges: list[_Exchange] = []

    def applied(self, name: str, frame: pl.DataFrame, subject: str | None) -> pl.DataFrame:
        """Each patient gets another's arm, with the doses and exposures that go with it. What is missing stays so.

        In a crossover, where the arm varies within patients, each patient's own treatments change places instead.
        """
        rng = (Seed(self._plan.study.seed) / "blinding" / name).rng()
        patients = _groups([frame[subject]], len(frame)) if subject else np.arange(len(frame))
        usable = [column for column in frame if column.name != subject and _is_plain(column)]
        moving = self._moving(name, usable, patients)
        arms = [_by_patient(column, patients) for column in moving.fixed]
        identities = columns.labels(_by_patient(frame[subject], patients)) if subject else None

        earlier = None if identities is None else self._earlier_exchange(identities, arms)
        if earlier:
            donors = _donors_of_the_same_arm(earlier, rng)
        else:
            donors = _permuted_within(self._strata(usable, patients, [*moving.fixed, *moving.measured]), rng)
            if identities is not None and arms:
                self._exchanges.append(_Exchange(identities, arms, [arm.gather(donors) for arm in arms]))

        shuffled = {column.name: _from_donors(column, patients, donors) for column in (*moving.fixed, *moving.measured)}
        if moving.crossed:
            periods, other_periods = _exchanged_periods(moving.crossed, patients, rng)
            for column in (*moving.crossed, *moving.measured):
                shuffled[column.name] = _from_donors(column, periods, other_periods)
        if earlier:  # there may be no donor with that arm here, as among those with an adverse event
            shuffled |= {given.name: _given(frame[given.name], given.gather(patients)) for given in earlier.shuffled}
        self._note(name, frame, moving.treatments, arms)
        return frame.with_columns(shuffled.values())

    def _moving(self, name: str, usable: list[pl.Series], patients: np.ndarray) -> _Moving:
        analyses = self._plan.analyses.values()
        treatments = _found(usable, {treatment_of(options) for options in analyses})
        revealing = {column for options in analyses for column in options.unblinding_columns}
        named = _found(usable, revealing | {column.name for column in treatments})
        related = _found(usable, _kin(Lineage.of(self._plan, name), {column.name for column in named}))
        return _Moving(
            treatments=treatments,
            fixed=[column for column in related if _is_fixed(column, patients)],
            crossed=[column for column in treatments if not _is_fixed(column, patients)],
            measured=[column for column in named if column.dtype.is_numeric() and not _is_fixed(column, patients)],
        )

    def _earlier_exchange(self, patients: pl.Series, arms: list[pl.Series]) -> _Exchange | None:
        """What these patients were given in the first data set that has them all, with some of the same arms."""
        for exchange in self._exchanges:
            rows = patients.replace_strict(exchange.patients, range(len(exchange.patients)), default=None)
            if rows.has_nulls():
                continue
            found = _Exchange(patients, [], [])
            for arm in arms:
                counterpart = exchange.counterpart(arm, rows)
                if counterpart is not None:
                    found.real.append(exchange.real[counterpart].gather(rows).alias(arm.name))
                    found.shuffled.append(exchange.shuffled[counterpart].gather(rows).alias(arm.name))
            if found.real:
                return found
        return None

    def _strata(self, usable: list[pl.Series], patients: np.ndarray, moved: list[pl.Series]) -> np.ndarray:
        """Who may exchange arms: those with the same flags for the comparisons' filters, and the same columns missing.

        Nor does an arm go in or out of a list of `arms`. So those who failed screening give nobody their arm, and a
        filter that keeps two arms by their codes still does. A summary's filter counts for nothing here, because it
        may select on an outcome, and the arms of those whom it selects must not stay real.
        """
        moved_names = {column.name for column in moved}
        flags = [
            _by_patient(column, patients)
            for column in _found(usable, _filtered_on_by_comparisons(self._plan))
            if column.name not in moved_names and column.n_unique() <= _MOST_LEVELS and _is_fixed(column, patients)
        ]
        values = [columns.labels(_by_patient(column, patients)) for column in moved]
        lists = dict.fromkeys(getattr(options, "arms", ()) for options in self._plan.analyses.values())
        listed = [labels.is_in(list(arms)) for labels in values for arms in lists if arms]
        return _groups([*flags, *listed, *(labels.is_null() for labels in values)], patients.max() + 1)

    def _note(self, name: str, frame: pl.DataFrame, treatments: list[pl.Series], arms: list[pl.Series]) -> None:
        self.names |= set(frame.columns)
        self.allocations[name] = {}
        by_patient = {arm.name: arm for arm in arms}
        for column in treatments:
            if column.n_unique() <= _MOST_LEVELS:
                self.names |= set(columns.labels(column).drop_nulls().unique())
            if column.name in by_patient:
                counts = Counter(columns.labels(by_patient[column.name]).drop_nulls())
                self.allocations[name][column.name] = dict(counts)


def _is_plain(column: pl.Series) -> bool:
    return not column.dtype.is_nested() and column.dtype not in (pl.Object, pl.Binary, pl.Null)


def _found(among: list[pl.Series], names: Set[str | None]) -> list[pl.Series]:
    """The columns with these names, in any letter case."""
    wanted = {name.casefold() for name in names if name}
    return [column for column in among if column.name.casefold() in wanted]


def _filtered_on_by_comparisons(plan: Plan) -> set[str]:
    names: set[str] = set()
    for options in plan.analyses.values():
        with suppress(Refusal):  # a faulty filter is refused where it is used
            if treatment_of(options) and isinstance(options, DataOptions):
                names.update(*(part.columns for part in restrictions(plan, options)))
    return names


def _kin(lineage: Lineage, names: set[str]) -> set[str]:
    """Some columns, those that they were derived from, and those that were derived from nothing but these."""
    kin = lineage.sources(names)
    for derived, inputs in lineage.inputs.items():  # in the plan's order, so each comes after its inputs
        if inputs <= kin:
            kin.add(derived)
    return kin


def _groups(keys: list[pl.Series], size: int) -> np.ndarray:
    """Numbers each distinct combination of values, from zero. Being missing counts as a value."""
    groups = np.zeros(size, np.int64)
    for key in keys:
        codes = key.rank("dense").fill_null(0).to_numpy()
        groups = np.unique(groups * (size + 1) + codes, return_inverse=True)[1]
    return groups


def _by_patient(column: pl.Series, patients: np.ndarray) -> pl.Series:
    """Each patient's first value that is not missing."""
    rows = pl.DataFrame({"patient": patients, "value": column})
    first = rows.group_by("patient").agg(pl.col("value").drop_nulls().first()).sort("patient")
    return first["value"].alias(column.name)


def _is_fixed(column: pl.Series, patients: np.ndarray) -> bool:
    """Whether no patient has two values."""
    return bool((column == _by_patient(column, patients).gather(patients)).all())


def _agree(first: pl.Series, second: pl.Series) -> bool:
    """Whether two columns are both known for someone, and equal wherever they are."""
    equal = (columns.labels(first) == columns.labels(second)).drop_nulls()
    return len(equal) > 0 and equal.all()


def _permuted_within(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each unit's donor, drawn without replacement from its own stratum."""
    donors = np.empty(len(strata), np.intp)
    donors[np.argsort(strata, kind="stable")] = np.lexsort((rng.random(len(strata)), strata))
    return donors


def _donors_of_the_same_arm(exchange: _Exchange, rng: np.random.Generator) -> np.ndarray:
    """For each patient, one who really had the arm that this one was given. Where there is none, the patient."""
    size = len(exchange.patients)
    both = [pl.concat([real, shuffled]) for real, shuffled in zip(exchange.real, exchange.shuffled)]
    real, given = np.split(_groups(both, 2 * size), 2)
    by_arm = np.argsort(real, kind="stable")
    first = np.searchsorted(real[by_arm], given, side="left")
    count = np.searchsorted(real[by_arm], given, side="right") - first
    donors = np.arange(size)
    donors[count > 0] = by_arm[first[count > 0] + rng.integers(count[count > 0])]
    return donors


def _exchanged_periods(
    treatments: list[pl.Series], patients: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's period, which is one patient's rows on one treatment; and each period's donor, of that patient."""
    size = len(patients)
    periods = _groups([pl.Series(patients), *treatments], size)
    strata = _groups([pl.Series(patients), *(column.is_null() for column in treatments)], size)
    _, first_rows = np.unique(periods, return_index=True)
    return periods, _permuted_within(strata[first_rows], rng)


def _from_donors(column: pl.Series, units: np.ndarray, donors: np.ndarray) -> pl.Series:
    """Each unit's values are replaced by its donor's, in order: the kth of n becomes the donor's (k m / n)th of m."""
    known = np.flatnonzero(column.is_not_null().to_numpy())
    known = known[np.argsort(units[known], kind="stable")]
    counts = np.bincount(units[known], minlength=len(donors))
    starts = np.cumsum(counts) - counts
    unit = units[known]
    donor = np.where(counts[donors] > 0, donors, np.arange(len(donors)))[unit]
    k = np.arange(len(known)) - starts[unit]
    source = np.arange(len(column))
    source[known] = known[starts[donor] + k * counts[donor] // counts[unit]]
    return column.gather(source)


def _given(own: pl.Series, values: pl.Series) -> pl.Series:
    """`values` in the place of a column's own, wherever both are known."""
    values = values.cast(own.dtype, strict=False)
    return values.zip_with(own.is_not_null() & values.is_not_null(), own)
