"""Numbers recomputed in R, for `erplan verify --against-r`.

R is given an analysis's rows and options as data. Its scripts use the standard packages, and share no numerical code
with erplan. `recomputation.R` has what every script uses to hand back its numbers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from erplan import r
from erplan.precision import rounded
from erplan.results import Key

_COLLECTOR = Path(__file__).with_suffix(".R")
COMPARISON_SCRIPT = Path(__file__).with_name("comparison.R")  # goes before the scripts of a comparison of arms


@dataclass(frozen=True)
class RNumber:
    """`value` is None where R finds no finite one. `doubt` says why it may be arbitrary where erplan gives none."""

    value: float | None
    package: str
    doubt: str = ""


@dataclass
class Recomputed:
    """`unchecked` says, by method and term, why R has no number."""

    numbers: dict[Key, dict[str, RNumber]] = field(default_factory=dict)
    unchecked: dict[tuple[str, str], str] = field(default_factory=dict)

    def include(self, part: "Recomputed", *, parameter: str | None = None, visit: str | None = None) -> None:
        for key, statistics in part.numbers.items():
            self.numbers.setdefault(key.of_part(parameter, visit), {}).update(statistics)
        self.unchecked |= part.unchecked


def recomputed_by(scripts: Sequence[Path], **arguments: Any) -> Recomputed:
    """Runs erplan's own R scripts in turn, with the arguments as their variables. They call `put` and `skip`."""
    code = "\n".join(path.read_text("utf-8") for path in (_COLLECTOR, *scripts))
    answer = r.call(f"function({', '.join(arguments)}) {{\n{code}\ncollected()\n}}", **arguments)
    found = Recomputed()
    for row in _records(answer["rows"]):
        at = None if math.isnan(row["at"]) else rounded(row["at"])
        key = Key(*(at if name == "at" else row[name] for name in Key._fields))  # type: ignore[arg-type]
        value = None if math.isnan(row["value"]) else float(row["value"])
        found.numbers.setdefault(key, {})[row["statistic"]] = RNumber(value, row["package"], row["doubt"])
    for row in _records(answer["unchecked"]):
        found.unchecked[row["method"], row["term"]] = row["reason"]
    return found


def for_r(frame: pl.DataFrame, prefix: str) -> dict[str, Any]:
    """A frame's columns as R takes them: categories as text, and under plain names that any formula can hold."""
    columns = {}
    for number, column in enumerate(frame, 1):
        is_number = column.dtype.is_numeric()
        columns[f"{prefix}{number}"] = column.to_numpy() if is_number else column.cast(pl.String).to_list()
    return columns


def _records(columns: dict[str, Any] | None) -> list[dict[str, Any]]:
    return [dict(zip(columns, row)) for row in zip(*columns.values())] if columns else []
