"""What an analysis returns: rows of results.csv, and the files for its own folder."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, SupportsFloat, TypedDict, Unpack

import polars as pl

from erplan.precision import rounded

_LABELS = ("analysis", "method", "term", "arm", "versus", "group", "variable", "level")
SCHEMA = pl.Schema(
    {
        **dict.fromkeys(_LABELS, pl.String),
        "at": pl.Float64,
        "statistic": pl.String,
        "value": pl.Float64,
        "parameter": pl.String,
        "visit": pl.String,
    }
)
KEYS = tuple(name for name in SCHEMA if name != "value")

INTERVAL = ("estimate", "se", "lower", "upper")
TESTED = (*INTERVAL, "p_value")
CHI_SQUARE = ("chi_square", "df", "p_value")
IN_A_FAMILY = ("adjusted_p_value", "rejected", "testing_order", "family")  # what control of multiplicity adds to a test

_FORMULA = r"^'*[=@+\-\t\r]."


@dataclass(frozen=True)
class Term:
    """A quantity in results.csv, and the statistics that it may have.

    Each kind declares its terms in `terms.py`, for the code that writes them and the section that reads them.
    """

    name: str
    statistics: tuple[str, ...]

    def require(self, statistic: str) -> None:
        if statistic not in self.statistics:
            raise KeyError(f"the term {self.name!r} declares no statistic {statistic!r}")


class Place(TypedDict, total=False):
    """What a term's value is of. A contrast is `arm` against `versus`; `at` is an exposure or a time."""

    arm: str | None
    versus: str | None
    group: str | None
    variable: str | None
    level: str | None
    at: SupportsFloat | None
    parameter: str | None
    visit: str | None


class Key(NamedTuple):
    """The rows of one analysis that differ only in their statistic."""

    method: str
    term: str
    arm: str | None = None
    versus: str | None = None
    group: str | None = None
    variable: str | None = None
    level: str | None = None
    at: float | None = None
    parameter: str | None = None
    visit: str | None = None

    def of_part(self, parameter: str | None, visit: str | None) -> "Key":
        """Within one parameter and visit. A key that has a visit of its own keeps it."""
        return self._replace(parameter=self.parameter or parameter, visit=self.visit or visit)


class Results:
    """`files` maps a file name to a per-patient frame (written as CSV) or to bytes.

    `reasons` says why a quantity is not estimable. The manifest keeps them, since results.csv holds only numbers.
    """

    def __init__(self) -> None:
        self.values: dict[Key, dict[str, float | None]] = {}
        self.reasons: dict[Key, str] = {}
        self.files: dict[str, pl.DataFrame | bytes] = {}

    def add(
        self,
        method: str,
        term: Term,
        statistics: Mapping[str, SupportsFloat | None],
        /,
        *,
        reason: str = "",
        **place: Unpack[Place],
    ) -> None:
        """Add one row for each statistic. None and NaN become an empty value: asked for, but not estimable."""
        labels: dict[str, Any] = {**place, "at": _stored(place.get("at"))}
        key = Key(method, term.name, **labels)
        self.add_at(key, term, statistics)
        if reason:
            self.reasons[key] = reason

    def add_at(self, key: Key, term: Term, statistics: Mapping[str, SupportsFloat | None]) -> None:
        row = self.values.setdefault(key, {})
        for statistic, value in statistics.items():
            term.require(statistic)
            if statistic in row:
                raise KeyError(f"two results share the key {key} and the statistic {statistic!r}")
            row[statistic] = _stored(value)

    def include(self, part: "Results", *, parameter: str | None = None, visit: str | None = None) -> None:
        """Take in the results of one parameter or visit."""
        self.values |= {key.of_part(parameter, visit): row for key, row in part.values.items()}
        self.reasons |= {key.of_part(parameter, visit): reason for key, reason in part.reasons.items()}
        self.files |= part.files

    def table(self, analysis: str) -> pl.DataFrame:
        rows = [
            (analysis, *key[:-2], statistic, value, key.parameter, key.visit)
            for key, statistics in self.values.items()
            for statistic, value in statistics.items()
        ]
        return pl.DataFrame(rows, schema=SCHEMA, orient="row")


def stack(tables: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=SCHEMA), *tables])


def write_results(table: pl.DataFrame, path: Path | IO[bytes]) -> None:
    """A whole number is written 8, and not 8.0."""
    write_csv(table.with_columns(pl.col(pl.Float64).cast(pl.String).str.strip_suffix(".0")), path)


def read_results(path: Path) -> pl.DataFrame:
    """Format 1 lacks the columns `parameter` and `visit`, which are then empty."""
    return read_csv(path, SCHEMA).match_to_schema(SCHEMA, missing_columns="insert")


def write_csv(frame: pl.DataFrame, path: Path | IO[bytes]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it, which `read_csv` takes off."""
    text = pl.col(pl.String)
    is_formula = text.str.contains(_FORMULA) & text.cast(pl.Float64, strict=False).is_null()
    frame.with_columns(pl.when(is_formula).then("'" + text).otherwise(text).name.keep()).write_csv(path)


def read_csv(path: Path, schema: Mapping[str, Any]) -> pl.DataFrame:
    """`schema` gives the types of those of its columns that the file has."""
    content = path.read_bytes()
    header = pl.read_csv(content, n_rows=0, infer_schema=False).columns
    types = {name: schema[name] for name in header if name in schema}
    frame = pl.read_csv(content, schema_overrides=types, infer_schema_length=None)
    return frame.with_columns(pl.col(pl.String).str.replace(f"^'({_FORMULA[1:]})", "$1"))


def _stored(value: SupportsFloat | None) -> float | None:
    if value is None or math.isnan(value):
        return None
    return rounded(float(value))
