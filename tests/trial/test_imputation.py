"""Drawing a missing number."""

import numpy as np
import polars as pl

from erplan.trial.imputation import _donors_of_a_number


def drawn(values, is_missing, x, rng):
    return values[_donors_of_a_number(pl.Series(np.where(is_missing, np.nan, values)), x, rng)]


def test_a_draw_in_a_sparse_tail_keeps_the_patients_own_prediction():
    """The five nearest patients lie mostly below one in the tail, so their own values would be too low."""
    rng = np.random.default_rng(0)
    errors = []
    for _ in range(200):
        x = np.sort(rng.exponential(size=100))
        values = x + 0.02 * rng.normal(size=100)
        is_missing = np.arange(100) == 96
        errors.append(drawn(values, is_missing, np.column_stack([np.ones(100), x]), rng)[0] - values[96])
    assert abs(np.mean(errors)) < 0.1 and np.std(errors) < 0.35


def test_a_number_with_two_values_is_drawn_with_its_true_chance():
    rng = np.random.default_rng(1)
    x = rng.uniform(size=8000)
    values = 1.0 * (rng.random(8000) < x**2)
    is_missing = rng.random(8000) < 0.5 * x
    found = drawn(values, is_missing, np.column_stack([np.ones(8000), x]), rng)
    assert set(found) == {0, 1} and abs(found.mean() - np.mean(x[is_missing] ** 2)) < 0.04
