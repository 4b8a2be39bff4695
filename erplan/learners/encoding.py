"""Turns covariates into a matrix of numbers, with the same columns at fit and at prediction."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from erplan.data import columns
from erplan.errors import Refusal, listed

MOST_LEVELS = 1000
MISSING = "(missing)"


@dataclass(frozen=True)
class Covariate:
    """Numeric where `levels` is empty, and then `fill` is its median. `gaps` is whether it had missing values."""

    name: str
    levels: tuple[str, ...]
    gaps: bool
    fill: float


@dataclass(frozen=True)
class Encoder:
    """A category becomes one column for each level, and one for being missing. A missing number stays NaN, or with
    `impute` becomes the median and gets a column that marks it. `reference` drops each category's first level.
    """

    covariates: tuple[Covariate, ...]
    impute: bool = True
    reference: bool = False

    @classmethod
    def of(cls, x: Any, impute: bool = True, reference: bool = False) -> "Encoder":
        return cls(tuple(_learned(column) for column in as_frame(x)), impute, reference)

    @property
    def names(self) -> list[str]:
        return [covariate.name for covariate in self.covariates]

    @property
    def owners(self) -> np.ndarray:
        """For each column of the matrix, the index of its covariate."""
        place = {name: index for index, name in enumerate(self.names)}
        return np.array([place[name] for name, _ in self.meanings], int)

    @property
    def meanings(self) -> list[tuple[str, str | None]]:
        """For each column of the matrix, its covariate and the level that it codes, if that is a category."""
        found: list[tuple[str, str | None]] = []
        for covariate in self.covariates:
            found += [(covariate.name, covariate.levels[level]) for level in self._coded(covariate)]
            if not covariate.levels:
                found.append((covariate.name, None))
            if self._marked(covariate):
                found.append((covariate.name, MISSING if covariate.levels else None))
        return found

    def __call__(self, x: Any) -> np.ndarray:
        frame = as_frame(x, self.names)
        matrix = np.empty((len(frame), len(self.meanings)), order="F")
        parts = (self._columns(covariate, column) for covariate, column in zip(self.covariates, frame))
        for j, values in enumerate(itertools.chain.from_iterable(parts)):
            matrix[:, j] = values
        return matrix

    def _coded(self, covariate: Covariate) -> range:
        """The levels that get a column. With two, the first would only mirror the second."""
        count = len(covariate.levels)
        drops_first = count == 2 or (self.reference and count > 2)
        return range(1 if drops_first else 0, count)

    def _marked(self, covariate: Covariate) -> bool:
        return covariate.gaps and (self.impute or bool(covariate.levels))

    def _columns(self, covariate: Covariate, column: pl.Series) -> list[np.ndarray]:
        if covariate.levels:
            text = column if isinstance(column.dtype, pl.Enum) else columns.labels(columns.plain(column))
            coded = text.cast(pl.Enum(covariate.levels), strict=False)
            if coded.null_count() > text.null_count():
                unknown = text.filter(coded.is_null()).drop_nulls().unique(maintain_order=True)
                raise Refusal(
                    f"{covariate.name!r} holds {listed(unknown)}, and the model knows only {listed(covariate.levels)}. "
                    "Recode it, or give the column a categorical type with all its levels before fitting."
                )
            codes = coded.to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
            values = [codes == level for level in self._coded(covariate)]
            missing = codes < 0
        else:
            numbers = _finite(column)
            missing = np.isnan(numbers)
            values = [np.where(missing, covariate.fill, numbers) if self.impute else numbers]
        return [*values, missing] if self._marked(covariate) else values


def as_frame(x: Any, names: list[str] | None = None) -> pl.DataFrame:
    """A numpy, polars or pandas table as polars. Given `names`, its columns by those names, or else by position."""
    if not hasattr(x, "columns"):
        array = np.asarray(x)
        if array.ndim != 2:
            raise Refusal(
                f"X has the shape {array.shape}. Give a row for each patient and a column for each covariate."
            )
        if names is not None and array.shape[1] != len(names):
            raise Refusal(
                f"X has {array.shape[1]} columns, and the model was fitted on {len(names)}. Give the same ones."
            )
        parts = (pl.Series(column.tolist(), strict=False) if array.dtype == object else column for column in array.T)
        return pl.DataFrame(dict(zip(names or (f"x{j}" for j in range(array.shape[1])), parts)))
    frame = pl.DataFrame(x)
    if not isinstance(x, pl.DataFrame):  # a pandas category may have levels that these rows lack
        levels = {str(name): kind.categories for name, kind in x.dtypes.items() if kind.name == "category"}
        for name, known in levels.items():
            text = [columns.labels(columns.plain(part)) for part in (frame[name], pl.Series(known.tolist()))]
            frame = frame.with_columns(text[0].cast(pl.Enum(columns.levels(text[1]))))
    if absent := [name for name in names or () if name not in frame.columns]:
        raise Refusal(f"The model needs {listed(absent)}, which these data lack. Add those columns.")
    return frame if names is None else pl.DataFrame(frame[name] for name in names)


def _learned(column: pl.Series) -> Covariate:
    if column.dtype not in (pl.String, pl.Categorical) and not isinstance(column.dtype, pl.Enum):
        numbers = _finite(column)
        known = numbers[~np.isnan(numbers)]
        return Covariate(column.name, (), len(known) < len(numbers), float(np.median(known)) if len(known) else 0.0)
    text = columns.plain(column)
    columns.require_one_spelling(text)
    if column.dtype == pl.String and text.str.contains(columns.NUMBER_LIKE).any():
        columns.as_numbers(text)  # numbers mixed with text are refused
    levels = columns.levels(columns.plain(column.dtype.categories) if isinstance(column.dtype, pl.Enum) else text)
    if len(levels) > MOST_LEVELS:
        raise Refusal(f"{column.name!r} has more than {MOST_LEVELS:,} levels. Group them, or leave it out.")
    return Covariate(column.name, tuple(levels), text.has_nulls(), 0.0)


def _finite(column: pl.Series) -> np.ndarray:
    """With NaN for missing."""
    if column.dtype != pl.Float64:
        categories = isinstance(column.dtype, pl.Enum | pl.Categorical)
        column = columns.as_numbers(column.cast(pl.String) if categories else column)
    numbers = column.to_numpy()
    if (infinite := np.isinf(numbers)).any():
        raise Refusal(f"{column.name!r} is infinite in row {infinite.argmax() + 1}. Correct it, or make it missing.")
    return numbers
