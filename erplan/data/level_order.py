"""The order of a category's levels, and who stated it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from erplan.data import columns
from erplan.data.tidy import recoded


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


def of_factor(levels: pl.Series, recode: dict[str, str]) -> LevelOrder:
    """A factor's levels, trimmed and recoded as its values are."""
    labels = recoded(columns.plain(levels), recode, decimal=".")
    return LevelOrder(tuple(labels.drop_nulls().unique(maintain_order=True)), "factor")


def of_twin(frame: pl.DataFrame, name: str) -> LevelOrder | None:
    """The order of a text column's numeric twin, where each label has one number and each number one label."""
    if frame[name].dtype != pl.String:
        return None
    twin_names = _twin_names(name)
    for twin in frame.columns:
        if twin.upper() in twin_names and frame[twin].dtype.is_numeric():
            pairs = pl.DataFrame({"label": frame[name], "number": frame[twin]}).unique().drop_nulls()
            if 0 < len(pairs) == pairs["label"].n_unique() == pairs["number"].n_unique():
                return LevelOrder(tuple(pairs.sort("number")["label"]), "twin")
    return None


def with_twins(names: list[str]) -> list[str]:
    """The columns beside which another is named like a twin."""
    upper_case = {name.upper() for name in names}
    return [name for name in names if _twin_names(name) & upper_case]


def _twin_names(name: str) -> set[str]:
    """CDISC adds N (AGEGR1N, AVISITN, TRTPN) or NUM (VISITNUM). The twin of PARAMCD is PARAMN."""
    stem = "PARAM" if name.upper() == "PARAMCD" else name.upper()
    return {f"{stem}N", f"{stem}NUM", f"{stem}_N", f"{stem}_NUM"}
