"""Reads the exposure and the dose, and tells placebo from an exposure that is below quantification."""

import warnings
from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Problem, Refusal, keyed, listed
from erplan.kinds.exposure_response.options import UNNAMED_DOSE, ExposureResponseOptions
from erplan.trial.checked import levels_of

MOST_DOSES = 20

# Without a dose, zeros are taken for a placebo arm only if there are this many. The share is a little under the
# smallest usual allocation, of 1 in 10.
_FEWEST_ON_PLACEBO = 5
_LEAST_SHARE_ON_PLACEBO = 0.08


@dataclass(frozen=True)
class Exposure:
    """A zero among the `values` that is not `on_placebo` is below quantification."""

    values: np.ndarray
    on_placebo: np.ndarray
    dose: pl.Series | None

    @property
    def is_assigned(self) -> bool:
        """Whether it has one value at each dose, or without a dose so few values that they must be doses."""
        if self.dose is None:
            return len(np.unique(self.values)) <= min(MOST_DOSES, len(self.values) / 3)
        return pl.DataFrame({"dose": self.dose, "exposure": self.values}).n_unique() == self.dose.n_unique()


def read_exposure(table: DataTable, options: ExposureResponseOptions, needs_placebo_told: bool) -> Exposure:
    """Only a model that gives placebo a level of its own `needs_placebo_told` from zero exposure."""
    with keyed("dose"):
        dose = _dose(table, options.dose) if options.dose else None
    with keyed("exposure"):
        values = _values(table, options)
    is_zero = values == 0
    if options.zero_exposure or not is_zero.any():
        return Exposure(values, is_zero & (options.zero_exposure == "placebo"), dose)
    on_placebo = _placebo_without_a_dose(table, values) if dose is None else _placebo_by_dose(dose, is_zero)
    if on_placebo is None and needs_placebo_told:
        raise Refusal(Problem("zero_exposure", _question(table, options, is_zero)))
    return Exposure(values, is_zero if on_placebo is None else on_placebo, dose)


def exposure_or_unknown(table: DataTable, options: ExposureResponseOptions) -> pl.Series:
    """Nobody measures the exposure on placebo, so there a missing one is zero."""
    values = table.numbers(options.exposure)
    if options.dose is None:
        return values
    dose = table.categories(options.dose)
    on_placebo = dose.is_in([level for level in levels_of(dose) if _names_placebo(level)]).fill_null(False)
    values = values.set(_stands_for_nothing(values, on_placebo), 0.0)
    return values.set(on_placebo & values.is_null(), 0.0)


def _stands_for_nothing(values: pl.Series, on_placebo: pl.Series) -> pl.Series:
    """The rows on placebo that hold a stand-in for "below quantification", such as half of the limit.

    It is the least of all exposures, and most of those on placebo. The level of a body's own substance would vary.
    """
    is_least = (on_placebo & (values > 0) & (values == values.min())).fill_null(False)
    measured = (on_placebo & values.is_not_null()).sum()
    if is_least.sum() < max(measured / 2, 2):
        return pl.repeat(False, len(values), eager=True)
    least = values.filter(is_least)[0]
    message = f"On placebo {values.name!r} is mostly its least value, {least:g}, which is taken as no exposure."
    warnings.warn(message, ErplanWarning, stacklevel=2)
    return is_least


def amount_of(level: str) -> float:
    """A dose's level as a number, or NaN where it is not one."""
    try:
        return float(level)
    except ValueError:
        return np.nan


def _dose(table: DataTable, name: str) -> pl.Series:
    dose = table.complete(table.categories(name))
    if len(levels_of(dose)) > MOST_DOSES:
        raise Refusal(f"{name!r} has more than {MOST_DOSES} values. Name the column with the assigned dose level.")
    return dose


def _values(table: DataTable, options: ExposureResponseOptions) -> np.ndarray:
    name = options.exposure
    column = exposure_or_unknown(table, options)
    if column.has_nulls():
        raise Refusal(_about_missing_exposures(table, options, column.is_null()))
    values = column.to_numpy()
    if (values < 0).any():
        raise Refusal(
            f"{name!r} is negative for {table.who(values < 0)}. Give it on its own scale, with zero for placebo; "
            "erplan takes logs itself. If that is a code for missing, list it under `missing`."
        )
    if np.ptp(values) == 0:
        raise Refusal(f"{name!r} is constant, at {values[0]:g}, so it has no curve. Check the column and filters.")
    return values


def _about_missing_exposures(table: DataTable, options: ExposureResponseOptions, is_missing: pl.Series) -> str:
    sentences = [
        f"{options.exposure!r} is missing for {table.who(is_missing)}. Those who have a late exposure stayed well for "
        "long enough to have it measured, so a curve of them alone would be biased."
    ]
    if options.outcome.time:
        sentences.append("Set `landmark` to the time by which it is measured.")
    else:
        sentences.append("If the outcome could come first, analyse the time to it, with a `landmark`.")
    sentences.append("Or name an earlier measure that every patient has, or fill it in from a population PK model.")
    if options.dose is None:
        sentences.append("If these patients are on placebo, name the `dose`.")
    return " ".join(sentences)


def _names_placebo(level: str) -> bool:
    return amount_of(level) == 0 or level.casefold() == "placebo"


def _placebo_by_dose(dose: pl.Series, is_zero: np.ndarray) -> np.ndarray | None:
    """None where the dose does not tell.

    A level that says what it is, by its amount or as "placebo", is that. Of the others, one is dosed if most of its
    rows have an exposure. If just one is left, none of whose rows has any, it is placebo, unless another says so.
    """
    rows_of = {level: (dose == level).to_numpy() for level in levels_of(dose)}
    placebo = [level for level in rows_of if _names_placebo(level)]
    unsaid = [level for level in rows_of if level not in placebo and np.isnan(amount_of(level))]
    in_doubt = [level for level in unsaid if is_zero[rows_of[level]].mean() >= 0.5]
    if in_doubt:
        if placebo or len(in_doubt) > 1 or not is_zero[rows_of[in_doubt[0]]].all():
            return None
        placebo = in_doubt
    return is_zero & dose.is_in(placebo).to_numpy()


def _placebo_without_a_dose(table: DataTable, values: np.ndarray) -> np.ndarray | None:
    """Zeros that are as many as an arm are placebo. A few among patients who have an exposure at other times are not.

    None for any others, and wherever some other column says that they had a dose.
    """
    is_zero = values == 0
    patient = table.clusters()
    with_a_zero = np.unique(patient[is_zero])
    if Exposure(values, is_zero, None).is_assigned:
        return is_zero
    if len(with_a_zero) >= _FEWEST_ON_PLACEBO and is_zero.mean() >= _LEAST_SHARE_ON_PLACEBO:
        return None if _has_a_dose(table, is_zero) else is_zero
    if np.isin(with_a_zero, patient[~is_zero]).all():
        return np.zeros(len(values), bool)
    return None


def _has_a_dose(table: DataTable, rows: np.ndarray) -> bool:
    """Whether a column that is called "dose" is positive in any of these rows."""
    named = [table.column(name) for name in table.own_columns if name.casefold() == UNNAMED_DOSE]
    return any(column.dtype.is_numeric() and (column.filter(rows) > 0).any() for column in named)


def _question(table: DataTable, options: ExposureResponseOptions, is_zero: np.ndarray) -> str:
    if options.dose:
        levels = levels_of(table.categories(options.dose))
        how = f"Give the dose as a number, with 0 for placebo, in place of {listed(levels)}"
    else:
        how = "Name the column with the `dose`"
    return (
        f"{options.exposure!r} is zero for {table.who(is_zero)}, and erplan cannot tell whether that is placebo or "
        f'below quantification. {how}; or write zero_exposure = "placebo" or "below_quantification".'
    )
