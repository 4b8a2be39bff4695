"""What an expression is evaluated on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl


@dataclass(frozen=True)
class ColumnScope:
    """The columns that an expression reads, under the names that it gives them.

    `unfiltered` has those columns before any filter. Their values, with the `declared` levels, are the ones that text
    may be compared with. It is None where that cannot be judged, as for a few new patients.
    """

    columns: Mapping[str, pl.Series]
    rows: pl.Series  # each row's number in its data set, for messages
    unfiltered: Mapping[str, pl.Series] | None = None
    declared: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    decimal: str = "."
