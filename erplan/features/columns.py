"""The engineered columns, and the input that each presents."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

# The inputs that erplan makes itself. A plan's `ablations` use these names.
CURRENT_GRADE = "current_grade"
GRADE_HISTORY = "grade_history"
TIME_ON_TREATMENT = "time_on_treatment"
TIME_TO_NEXT_VISIT = "time_to_next_visit"
RECENT_DOSE = "recent_dose"
EARLIER_DOSE = "earlier_dose"


@dataclass(frozen=True)
class Feature:
    """A column such as `albumin_change`, whose `source` is the input `albumin`.

    `engineerings` are those that use it; all do where it is empty.
    """

    name: str
    source: str
    engineerings: tuple[str, ...] = ()

    def is_used_by(self, engineering: str) -> bool:
        return not self.engineerings or engineering in self.engineerings


Engineered = Iterator[tuple[Feature, pl.Series]]


@dataclass(frozen=True)
class Features:
    """`frame` has a row for each visit, and a column for each of `columns`."""

    frame: pl.DataFrame
    columns: tuple[Feature, ...]

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(column.source for column in self.columns))

    def names(self, engineering: str, without: Collection[str] = ()) -> list[str]:
        """The columns of one engineering, less those of some inputs."""
        used = (column for column in self.columns if column.is_used_by(engineering))
        return [column.name for column in used if column.source not in without]

    def filter(self, rows: np.ndarray | pl.Series) -> "Features":
        return Features(self.frame.filter(rows), self.columns)
