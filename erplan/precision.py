"""Numbers that agree to 12 significant digits are equal.

That is more digits than any measurement has, and fewer than the rounding error of arithmetic on doubles touches:
50.4 - 50.1 and 60.6 - 60.3 are the same time, although their last bits differ.
"""

import numpy as np

SIGNIFICANT_DIGITS = 12


def rounded(value: float) -> float:
    """The nearest number of 12 significant digits."""
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}") + 0.0  # adding zero turns -0.0 into 0.0


def agree(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
    """Whether numbers differ by less than half a unit in the twelfth digit of the larger."""
    with np.errstate(divide="ignore", invalid="ignore"):
        first_digit = 10 ** np.floor(np.log10(np.maximum(np.abs(a), np.abs(b))))
        last_digit = first_digit * 10.0 ** (1 - SIGNIFICANT_DIGITS)
        return np.equal(a, b) | (np.abs(np.subtract(a, b)) < last_digit / 2)


def with_exact_ties(values: np.ndarray) -> np.ndarray:
    """The values, with those that agree made identical, so that `==` finds every tie."""
    distinct, position = np.unique(values, return_inverse=True)
    starts_a_tie = np.ones(len(distinct), bool)
    starts_a_tie[1:] = ~agree(distinct[1:], distinct[:-1])
    tie = np.cumsum(starts_a_tie) - 1
    shared_value = np.array([rounded(value) for value in distinct[starts_a_tie].tolist()])
    return shared_value[tie[position]]
