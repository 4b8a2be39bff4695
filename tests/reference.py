"""Comparing with published and reference values."""

import pytest


def digits(written):
    """Equal to every digit that a reference value gives."""
    return pytest.approx(float(written), abs=0.51 * 10 ** -len(written.partition(".")[2]))


def six_digits(*values):
    """Equal to reference values that an optimiser found, and that were rounded to six significant digits."""
    return pytest.approx(values if len(values) > 1 else values[0], rel=2e-5)
