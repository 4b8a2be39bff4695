"""What an analysis returns: rows of results.csv, and the files for its own folder."""

import math
from collections.abc import Iterable
from typing import SupportsFloat

import polars as pl

KEYS = ("analysis", "method", "term", "arm", "versus", "group", "variable", "level", "at", "statistic")
SCHEMA = pl.Schema({name: pl.Float64 if name in ("at", "value") else pl.String for name in (*KEYS, "value")})

# More digits than any estimate has, and fewer than the order of a sum touches.
SIGNIFICANT_DIGITS = 12


class Results:
    """One number to a row. `files` maps a file name to a per-patient frame (written as CSV) or to bytes."""

    def __init__(self) -> None:
        self._values: dict[tuple[str | float | None, ...], float | None] = {}
        self.files: dict[str, pl.DataFrame | bytes] = {}

    def add(
        self,
        method: str,
        term: str,
        /,
        *,
        arm: str | None = None,
        versus: str | None = None,
        group: str | None = None,
        variable: str | None = None,
        level: str | None = None,
        at: SupportsFloat | None = None,
        **statistics: SupportsFloat | None,
    ) -> None:
        """Add one row for each statistic. None and NaN become an empty value: asked for, but not estimable."""
        for statistic, value in statistics.items():
            key = (method, term, arm, versus, group, variable, level, _rounded(at), statistic)
            if key in self._values:
                raise KeyError(f"two results share the key {key}")
            self._values[key] = _rounded(value)

    def table(self, analysis: str) -> pl.DataFrame:
        rows = [(analysis, *key, value) for key, value in self._values.items()]
        return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def stack(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=SCHEMA), *tables])


def _rounded(value: SupportsFloat | None) -> float | None:
    if value is None or math.isnan(value):
        return None
    return float(f"{float(value):.{SIGNIFICANT_DIGITS}g}") + 0.0  # adding zero turns -0.0 into 0.0
