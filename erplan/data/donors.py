"""Moves values between units, which are patients or periods. Units are numbered from zero, and each has a donor."""

import numpy as np
import polars as pl


def numbered_groups(keys: list[pl.Series], size: int) -> np.ndarray:
    """Numbers each distinct combination of values, from zero. Being missing counts as a value."""
    groups = np.zeros(size, np.int64)
    for key in keys:
        codes = key.rank("dense").fill_null(0).to_numpy()
        groups = np.unique(groups * (size + 1) + codes, return_inverse=True)[1]
    return groups


def by_patient(column: pl.Series, patients: np.ndarray) -> pl.Series:
    """Each patient's first value that is not missing."""
    rows = pl.DataFrame({"patient": patients, "value": column})
    first = rows.group_by("patient").agg(pl.col("value").drop_nulls().first()).sort("patient")
    return first["value"].alias(column.name)


def is_fixed(column: pl.Series, patients: np.ndarray) -> bool:
    """Whether no patient has two values."""
    return bool((column == by_patient(column, patients).gather(patients)).all())


def permuted_within(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each unit's donor, drawn without replacement from its own stratum."""
    donors = np.empty(len(strata), np.intp)
    donors[np.argsort(strata, kind="stable")] = np.lexsort((rng.random(len(strata)), strata))
    return donors


def exchanged_periods(
    treatments: list[pl.Series], patients: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's period, which is one patient's rows on one treatment; and each period's donor, of that patient."""
    size = len(patients)
    periods = numbered_groups([pl.Series(patients), *treatments], size)
    strata = numbered_groups([pl.Series(patients), *(column.is_null() for column in treatments)], size)
    _, first_rows = np.unique(periods, return_index=True)
    return periods, permuted_within(strata[first_rows], rng)


def from_donors(column: pl.Series, units: np.ndarray, donors: np.ndarray) -> pl.Series:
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
