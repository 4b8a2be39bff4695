"""What a reader returns."""

from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class Raw:
    """A data set as its source holds it. `typed` is false where the format cannot tell text from numbers.

    `factors` has the levels of the categorical columns that are no enumeration in `frame`.
    """

    frame: pl.DataFrame
    labels: dict[str, str] = field(default_factory=dict)
    typed: bool = True
    factors: dict[str, pl.Series] = field(default_factory=dict)

    def factor_levels(self) -> dict[str, pl.Series]:
        enumerated = {name: kind.categories for name, kind in self.frame.schema.items() if isinstance(kind, pl.Enum)}
        return enumerated | self.factors
