"""The order of a category's levels, and who stated it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import polars as pl

from erplan.data import columns


@dataclass(frozen=True)
class LevelOrder:
    """Levels in order: from the plan's `levels`, a factor's own levels, a numeric twin, or else sorted naturally."""

    levels: tuple[str, ...]
    source: Literal["plan", "factor", "twin", "natural"]

    @property
    def is_stated(self) -> bool:
        """Whether the plan or the data gave this order. Natural order says nothing of rank: mild, severe, worst."""
        return self.source != "natural"

    @property
    def declared(self) -> tuple[str, ...]:
        """The levels that exist even where nobody has them. A twin orders labels, but declares none."""
        return self.levels if self.source in ("plan", "factor") else ()

    def arrange(self, held: Iterable[str], declared: bool = False) -> list[str]:
        """The held levels in this order, with any that it lacks at the end. `declared` adds those that nobody has."""
        wanted = dict.fromkeys(held)
        if declared:
            wanted |= dict.fromkeys(self.declared)
        placed = [level for level in self.levels if level in wanted]
        return list(dict.fromkeys([*placed, *wanted]))


def of_factor(column: pl.Series, recode: Mapping[str, str]) -> LevelOrder | None:
    """An enumeration's levels, trimmed and recoded as its values are."""
    if not isinstance(column.dtype, pl.Enum):
        return None
    levels = columns.trimmed(column.dtype.categories).replace(recode)
    return LevelOrder(tuple(columns.trimmed(levels).drop_nulls().unique(maintain_order=True)), "factor")


def of_twin(frame: pl.DataFrame, name: str) -> LevelOrder | None:
    """The order of a text column's numeric twin, where each label has one number and each number one label.

    CDISC names a twin by adding N (AGEGR1N, AVISITN, TRTPN) or NUM (VISITNUM); that of PARAMCD is PARAMN.
    """
    if frame[name].dtype != pl.String:
        return None
    stem = name.upper()
    twin_names = {f"{stem}N", f"{stem}NUM", f"{stem}_N", f"{stem}_NUM"}
    if stem == "PARAMCD":
        twin_names.add("PARAMN")
    for twin in frame.columns:
        if twin.upper() in twin_names and frame[twin].dtype.is_numeric():
            pairs = pl.DataFrame({"label": frame[name], "number": frame[twin]}).drop_nulls().unique()
            if 0 < len(pairs) == pairs["label"].n_unique() == pairs["number"].n_unique():
                return LevelOrder(tuple(pairs.sort("number")["label"]), "twin")
    return None
