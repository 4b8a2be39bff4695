"""Data frames as they cross from and to R: each column as numbers, with a description (see columns.R)."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from erplan.errors import Refusal

DESCRIBE = Path(__file__).with_name("columns.R")


def from_r(described: Iterable[Mapping[str, Any]]) -> tuple[pl.DataFrame, dict[str, str]]:
    """The frame, and its columns' labels. A factor becomes an enumeration."""
    columns = {}
    labels = {}
    for about in described:
        (name,) = _strings(about["name"])
        if name in columns:
            raise Refusal(f"The data frame has {name!r} twice, so the plan could mean either. Rename one.")
        (kind,) = _strings(about["kind"])
        numbers = pl.Series(name, np.array(about["values"], float), nan_to_null=True)
        columns[name] = _decoded(numbers, kind, _strings(about["levels"]))
        label = "".join(_strings(about["label"]))
        if label:
            labels[name] = label
    return pl.DataFrame(columns), labels


def to_r(frame: pl.DataFrame) -> list[dict[str, Any]]:
    described = []
    for column in frame:
        numbers, kind, levels = _encoded(column)
        values = numbers.cast(pl.Float64).to_numpy()
        described.append({"name": column.name, "kind": kind, "levels": levels, "values": values})
    return described


def _decoded(numbers: pl.Series, kind: str, levels: list[str]) -> pl.Series:
    """R numbers its levels from 1, and counts days or seconds since 1970."""
    match kind:
        case "factor":
            return pl.Series(numbers.name, levels, pl.Enum(levels)).gather(numbers.cast(pl.UInt32) - 1)
        case "text":
            return pl.Series(numbers.name, levels, pl.String).gather(numbers.cast(pl.UInt32) - 1)
        case "date":
            return numbers.floor().cast(pl.Int32).cast(pl.Date)
        case "time":
            return (numbers * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        case "logical":
            return numbers.cast(pl.Boolean)
    return numbers


def _encoded(column: pl.Series) -> tuple[pl.Series, str, list[str]]:
    """The numbers, kind and levels from which `_decoded` would give the column back."""
    if isinstance(column.dtype, pl.Enum):
        return column.to_physical().cast(pl.Int64) + 1, "factor", list(column.dtype.categories)
    if column.dtype == pl.String:
        numbers, _, levels = _encoded(column.cast(pl.Enum(column.drop_nulls().unique())))
        return numbers, "text", levels
    if isinstance(column.dtype, pl.Datetime):
        return column.dt.epoch("us") / 1e6, "time", []
    if column.dtype == pl.Date:
        return column, "date", []
    if column.dtype == pl.Boolean:
        return column, "logical", []
    return column, "number", []


def _strings(value: str | list[str] | None) -> list[str]:
    """reticulate makes a scalar of a vector of one."""
    return [value] if isinstance(value, str) else list(value or ())
