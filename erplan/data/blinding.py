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
from erplan.data.donors import by_patient, exchanged_periods, from_donors, is_fixed, numbered_groups, permuted_within
from erplan.data.lineage import Lineage, restrictions
from erplan.errors import Refusal
from erplan.plan.causal import CausalOptions
from erplan.plan.common import DataOptions, Options
from erplan.plan.schema import Plan
from erplan.seeds import Seed

_MOST_LEVELS = 20  # as many as a comparison may have arms. A column with more is a measurement, and no flag or arm.
# A population may select on the arm in the subjects' data set, so that column is shuffled to match.
_IN_ADSL = {"TRTP": "TRT01P", "TRTA": "TRT01A", "TRTPN": "TRT01PN", "TRTAN": "TRT01AN"}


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
    """Columns that move together.

    `fixed` have one value for a patient. `crossed` are treatments that do not, and `measured` the doses and exposures
    that do not.
    """

    fixed: list[pl.Series]
    crossed: list[pl.Series]
    measured: list[pl.Series]

    @classmethod
    def of(
        cls,
        usable: list[pl.Series],
        names: set[str],
        treatments: list[pl.Series],
        lineage: Lineage,
        patients: np.ndarray,
    ) -> "_Moving":
        named = _found(usable, names)
        related = _found(usable, _kin(lineage, {column.name for column in named})) if named else []
        varying = [column for column in named if not is_fixed(column, patients)]
        return cls(
            fixed=[column for column in related if is_fixed(column, patients)],
            crossed=_found(treatments, {column.name for column in varying}),
            measured=[column for column in varying if column.dtype.is_numeric()],
        )

    @property
    def columns(self) -> list[pl.Series]:
        return [*self.fixed, *self.crossed, *self.measured]

    def shuffled(self, patients: np.ndarray, donors: np.ndarray, rng: np.random.Generator) -> dict[str, pl.Series]:
        fixed = {column.name: from_donors(column, patients, donors) for column in self.fixed}
        units, other_units = exchanged_periods(self.crossed, patients, rng) if self.crossed else (patients, donors)
        varying = {column.name: from_donors(column, units, other_units) for column in (*self.crossed, *self.measured)}
        return fixed | varying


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
        patients = numbered_groups([frame[subject]], len(frame)) if subject else np.arange(len(frame))
        identities = columns.labels(by_patient(frame[subject], patients)) if subject else None
        usable = [column for column in frame if column.name != subject and _is_plain(column)]
        treatments = _found(usable, {treatment_of(options) for options in self._plan.analyses.values()})
        shuffled: dict[str, pl.Series] = {}
        exchanges = []
        for names in _moving_together(self._plan):
            moving = _Moving.of(usable, names, treatments, Lineage.of(self._plan, name), patients)
            if not moving.columns or any(column.name in shuffled for column in moving.columns):
                continue
            arms = [by_patient(column, patients) for column in moving.fixed]
            earlier = None if identities is None else self._earlier_exchange(identities, arms)
            if earlier:
                donors = _donors_of_the_same_arm(earlier, rng)
            else:
                donors = permuted_within(self._strata(usable, patients, moving.columns), rng)
            shuffled |= moving.shuffled(patients, donors, rng)
            if earlier:  # there may be no donor with that arm here, as among those with an adverse event
                shuffled |= {arm.name: _given(frame[arm.name], arm.gather(patients)) for arm in earlier.shuffled}
            elif identities is not None:
                exchanges.append(_Exchange(identities, arms, [arm.gather(donors) for arm in arms]))
        self._exchanges += exchanges
        self._note(name, frame, treatments, patients)
        return frame.with_columns(shuffled.values())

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
            by_patient(column, patients)
            for column in _found(usable, _filtered_on_by_comparisons(self._plan))
            if column.name not in moved_names and column.n_unique() <= _MOST_LEVELS and is_fixed(column, patients)
        ]
        values = [columns.labels(by_patient(column, patients)) for column in moved]
        lists = dict.fromkeys(getattr(options, "arms", ()) for options in self._plan.analyses.values())
        listed = [labels.is_in(list(arms)) for labels in values for arms in lists if arms]
        return numbered_groups([*flags, *listed, *(labels.is_null() for labels in values)], patients.max() + 1)

    def _note(self, name: str, frame: pl.DataFrame, treatments: list[pl.Series], patients: np.ndarray) -> None:
        self.names |= set(frame.columns)
        self.allocations[name] = {}
        for column in treatments:
            if column.n_unique() <= _MOST_LEVELS:
                self.names |= set(columns.labels(column).drop_nulls().unique())
            if is_fixed(column, patients):
                arms = columns.labels(by_patient(column, patients)).drop_nulls()
                self.allocations[name][column.name] = dict(Counter(arms))


def _moving_together(plan: Plan) -> list[set[str]]:
    """Treatments, doses and exposures move as one, with any other arm that a comparison's filter reads.

    What a summary is `by` moves on its own: it may be an outcome, which would otherwise keep its real arms.
    """
    causes: set[str] = set()
    others: set[str] = set()
    for options in plan.analyses.values():
        treatment = treatment_of(options)
        if treatment:
            causes.add(treatment)
        if treatment or isinstance(options, CausalOptions):
            causes.update(options.unblinding_columns)
        else:
            others.update(options.unblinding_columns)
    causes |= others & _filtered_on_by_comparisons(plan)
    groups = [causes, *({column} for column in sorted(others - causes))]
    return [names | {_IN_ADSL[name.upper()] for name in names if name.upper() in _IN_ADSL} for names in groups]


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


def _agree(first: pl.Series, second: pl.Series) -> bool:
    """Whether two columns are both known for someone, and equal wherever they are."""
    equal = (columns.labels(first) == columns.labels(second)).drop_nulls()
    return len(equal) > 0 and equal.all()


def _donors_of_the_same_arm(exchange: _Exchange, rng: np.random.Generator) -> np.ndarray:
    """For each patient, one who really had the arm that this one was given. Where there is none, the patient."""
    size = len(exchange.patients)
    both = [pl.concat([real, shuffled]) for real, shuffled in zip(exchange.real, exchange.shuffled)]
    real, given = np.split(numbered_groups(both, 2 * size), 2)
    by_arm = np.argsort(real, kind="stable")
    first = np.searchsorted(real[by_arm], given, side="left")
    count = np.searchsorted(real[by_arm], given, side="right") - first
    donors = np.arange(size)
    donors[count > 0] = by_arm[first[count > 0] + rng.integers(count[count > 0])]
    return donors


def _given(own: pl.Series, values: pl.Series) -> pl.Series:
    """`values` in the place of a column's own, wherever both are known."""
    values = values.cast(own.dtype, strict=False)
    return values.zip_with(own.is_not_null() & values.is_not_null(), own)
