"""A plan's subgroups: their columns, and the rows for the effect within each level and for the test of interaction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from erplan.data.population import require_fixed_within_patients
from erplan.data.table import DataTable
from erplan.errors import Problems, Refusal
from erplan.results import Results
from erplan.terms import INTERACTION, SUBGROUP_EFFECT, SUBGROUP_MISSING
from erplan.trial.checked import levels_of

if TYPE_CHECKING:
    from erplan.inference.estimate import Estimate
    from erplan.inference.hypotheses import Contrast

MOST_LEVELS = 50
MOST_NUMBERS = 10  # a numeric column with more values was not meant as groups


@dataclass(frozen=True)
class WithinSubgroup:
    """An arm against control in one level. `wald` enters the test of interaction. The counts are the arm's, then
    control's.
    """

    contrast: "Contrast"
    wald: "Estimate"
    patients: tuple[int, int]
    events: tuple[int | None, int | None] = (None, None)
    reason: str = ""


def read_subgroups(table: DataTable, names: Sequence[str]) -> pl.DataFrame:
    problems = Problems()
    columns = []
    for name in names:
        with problems.under(""):
            column = table.categories(name, declared=True)
            is_numeric = not levels_of(table.variable(name))
            if len(levels_of(column)) > (MOST_NUMBERS if is_numeric else MOST_LEVELS):
                raise Refusal(f'{name!r} has {len(levels_of(column))} values. Derive its groups, as in "{name} >= 65".')
            require_fixed_within_patients(table, column)
            columns.append(column)
    problems.refuse()
    return pl.DataFrame(columns)


def add_subgroups(
    results: Results,
    method: str,
    subgroups: pl.DataFrame,
    arms: Sequence[str],
    analyse: Callable[[np.ndarray], Sequence[WithinSubgroup]],
    confidence: float,
) -> None:
    """`analyse` takes a level's rows, and compares each arm but the first with the first."""
    from erplan.inference.hypotheses import homogeneity

    control, *others = arms
    for column in subgroups:
        name = column.name
        if column.has_nulls():
            results.add(method, SUBGROUP_MISSING, {"n": column.null_count()}, variable=name)
        by_level = {level: analyse((column == level).fill_null(False).to_numpy()) for level in levels_of(column)}
        for index, arm in enumerate(others):
            for level, found in by_level.items():
                own = found[index]
                statistics = _statistics(own, confidence)
                results.add(
                    method,
                    SUBGROUP_EFFECT,
                    statistics,
                    arm=arm,
                    versus=control,
                    variable=name,
                    level=level,
                    reason=own.reason,
                )
            test = homogeneity([found[index].wald for found in by_level.values()])
            results.add(method, INTERACTION, test.tested(), arm=arm, versus=control, variable=name, reason=test.reason)


def _statistics(found: WithinSubgroup, confidence: float) -> dict[str, float | None]:
    statistics: dict[str, float | None] = {**found.contrast.tested(confidence)}
    statistics |= {"n": sum(found.patients), "n_arm": found.patients[0], "n_versus": found.patients[1]}
    if found.events[0] is not None:
        statistics |= {"events_arm": found.events[0], "events_versus": found.events[1]}
    return statistics
