"""The order of a trial's visits, or of its times of measurement, which is never guessed; and which is the baseline."""

import re
from collections.abc import Collection, Iterable
from itertools import pairwise

import numpy as np
import polars as pl

from erplan.data import columns, letter_case, remedies
from erplan.data.donors import by_patient
from erplan.data.table import DataTable
from erplan.errors import Refusal, listed
from erplan.precision import agree

_NUMBER = re.compile(r"((?:(?<!\S)-)?\d+(?:\.\d+)?)")  # the dash of "Week-2" is no sign, and that of "Day -2" is one


def ordered_visits(table: DataTable, name: str, labels: Collection[str]) -> list[str] | None:
    """By the plan's `levels`, a numeric twin, the labels' own numbers, or a factor's levels. Otherwise None.

    R gives a factor alphabetical levels unless told otherwise, with Week 12 before Week 2. So the numbers in the labels
    come before a factor's levels, and alphabetical levels say nothing.
    """
    order = table.level_order(name)
    arranged = order.arrange(labels)
    is_whole = set(labels) <= set(order.levels)
    if len(arranged) < 2 or (order.source in ("plan", "twin") and is_whole):
        return arranged
    if table.column(name).dtype.is_numeric():
        return sorted(labels, key=float)
    by_their_numbers = _by_their_numbers(labels)
    if by_their_numbers:
        return by_their_numbers
    is_alphabetical = list(order.levels) in (sorted(order.levels), sorted(order.levels, key=str.casefold))
    return arranged if order.source == "factor" and is_whole and not is_alphabetical else None


def require_ordered_visits(table: DataTable, name: str, labels: Collection[str]) -> list[str]:
    """A refusal names the labels that are unlike most others, and their patients."""
    ordered = ordered_visits(table, name, labels)
    if ordered is not None:
        return ordered
    wordings = [_wording(label) for label in labels]
    usual = max(wordings, key=wordings.count)
    odd = [label for label in labels if _wording(label) != usual or wordings.count(usual) == 1] or list(labels)
    who = table.who(columns.labels(table.column(name)).is_in(odd).fill_null(False))
    raise Refusal(
        f"The values of {name!r} cannot be ordered: nothing says where {listed(odd)} of {who} belong. Name a numeric "
        f"column; or list the labels in order in the data set's `levels`, as in {remedies.levels(name)}; or "
        "exclude those rows with `where`."
    )


def baseline_values(table: DataTable, covariates: Iterable[str]) -> np.ndarray:
    """For each row, what its outcome may be at baseline: 0 for a change, or the patient's value of a covariate."""
    patient = table.clusters()
    values = [np.zeros(len(table))]
    for name in covariates:
        if letter_case.find(name, table.own_columns) and table.column(name).dtype.is_numeric():
            of_each_patient = by_patient(table.column(name).cast(pl.Float64), patient)
            values.append(of_each_patient.to_numpy()[patient])
    return np.column_stack(values)


def is_at_baseline(y: np.ndarray, baselines: np.ndarray) -> bool:
    """Whether a visit's outcomes equal one column of its `baseline_values`, wherever both are known."""
    for baseline in baselines.T:
        are_known = ~np.isnan(y) & ~np.isnan(baseline)
        if are_known.any() and agree(y[are_known], baseline[are_known]).all():
            return True
    return False


def _by_their_numbers(labels: Collection[str]) -> list[str] | None:
    """Labels that differ only in their numbers, none of which ever goes down: not 12/2025 and 01/2026. But the days
    begin again in each cycle, as from "Cycle 1 Day 15" to "Cycle 2 Day 1".
    """
    if len({_wording(label) for label in labels}) > 1:
        return None
    ordered = sorted(labels, key=_numbers)
    are_in_cycles = _wording(ordered[0])[0] in ("cycle", "c")
    for earlier, later in pairwise(map(_numbers, ordered)):
        begins_a_cycle = are_in_cycles and earlier[:1] != later[:1]
        goes_down = any(a > b for a, b in zip(earlier, later))
        if earlier == later or (goes_down and not begins_a_cycle):
            return None
    return ordered


def _numbers(label: str) -> list[float]:
    return [float(number) for number in _NUMBER.findall(label)]


def _wording(label: str) -> tuple[str, ...]:
    """The text around a label's numbers. That of "1 month" is that of "2 Months"."""
    return tuple(text.strip().casefold().removesuffix("s") for text in _NUMBER.split(label)[::2])
