"""What an analysis returns: rows of results.csv, and the files for its own folder."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, SupportsFloat

import polars as pl

KEYS = ("analysis", "method", "term", "arm", "versus", "group", "variable", "level", "at", "statistic")
SCHEMA = pl.Schema({name: pl.Float64 if name in ("at", "value") else pl.String for name in (*KEYS, "value")})

# More digits than any estimate has, and fewer than the order of a sum touches.
SIGNIFICANT_DIGITS = 12
_FORMULA = r"^'*[=@+\-\t\r]."


class Results:
    """One number to a row. `files` maps a file name to a per-patient frame (written as CSV) or to bytes."""

    def __init__(self) -> None:
        self._values: dict[tuple[str | float | None, ...], float | None] = {}
        self.files: dict[str, pl.DataFrame | bytes] = {}

    def add(
        self,
        method: str,
        term: str,
        values: Mapping[str, SupportsFloat] | None = None,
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
        """Add one row for each statistic, in `values` or by keyword.

        None and NaN become an empty value: asked for, but not estimable.
        """
        for statistic, value in {**(values or {}), **statistics}.items():
            key = (method, term, arm, versus, group, variable, level, _rounded(at), statistic)
            if key in self._values:
                raise KeyError(f"two results share the key {key}")
            self._values[key] = _rounded(value)

    def value(self, method: str, term: str, statistic: str, arm: str | None, versus: str | None) -> float | None:
        return self._values[method, term, arm, versus, None, None, None, None, statistic]

    def table(self, analysis: str) -> pl.DataFrame:
        rows = [(analysis, *key, value) for key, value in self._values.items()]
        return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def stack(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=SCHEMA), *tables])


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it, which `read_csv` takes off."""

    def guarded(text: pl.Expr) -> pl.Expr:
        risky = text.str.contains(_FORMULA) & text.cast(pl.Float64, strict=False).is_null()
        return pl.when(risky).then("'" + text).otherwise(text).name.keep()

    frame.with_columns(guarded(pl.col(pl.String))).write_csv(path)


def read_csv(path: Path, schema: Mapping[str, Any]) -> pl.DataFrame:
    frame = pl.read_csv(path.read_bytes(), schema_overrides=dict(schema), infer_schema_length=None)
    return frame.with_columns(pl.col(pl.String).str.replace(f"^'({_FORMULA[1:]})", "$1"))


def _rounded(value: SupportsFloat | None) -> float | None:
    if value is None or math.isnan(value):
        return None
    return float(f"{float(value):.{SIGNIFICANT_DIGITS}g}") + 0.0  # adding zero turns -0.0 into 0.0
