"""Data frames as they cross from and to R: each column as numbers, with a description (see columns.R)."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from erplan.errors import Refusal

DESCRIBE = Path(__file__).with_name("columns.R")


def from_r(described: Iterable[Mapping[str, Any]]) -> tuple[pl.DataFrame, dict[str, str]]:
    """The frame, and its columns' labels."""
    columns, labels = {}, {}
    for about in described:
        (name,), (kind,), levels = (_strings(about[key]) for key in ("name", "kind", "levels"))
        if name in columns:
            raise Refusal(f"The data frame has {name!r} twice, so the plan could mean either. Rename one.")
        column = pl.Series(name, np.array(about["values"], float), nan_to_null=True)
        if kind in ("text", "factor"):
            column = pl.Series(name, levels, pl.Enum(levels) if kind == "factor" else pl.String).gather(
                column.cast(pl.UInt32) - 1
            )
        elif kind == "date":
            column = column.floor().cast(pl.Int32).cast(pl.Date)
        elif kind == "time":
            column = (column * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
        columns[name] = column.cast(pl.Boolean) if kind == "logical" else column
        if label := "".join(_strings(about["label"])):
            labels[name] = label
    return pl.DataFrame(columns), labels


def to_r(frame: pl.DataFrame) -> list[dict[str, Any]]:
    described = []
    for column in frame:
        kind, levels, values = "number", [], column
        if isinstance(column.dtype, pl.Enum | pl.String):
            is_factor = isinstance(column.dtype, pl.Enum)
            levels = list(
                column.dtype.categories if isinstance(column.dtype, pl.Enum) else column.drop_nulls().unique()
            )
            kind, values = (
                "factor" if is_factor else "text",
                column.cast(pl.Enum(levels)).to_physical().cast(pl.Int64) + 1,
            )
        elif isinstance(column.dtype, pl.Datetime):
            kind, values = "time", column.dt.epoch("us") / 1e6
        elif column.dtype in (pl.Date, pl.Boolean):
            kind = "date" if column.dtype == pl.Date else "logical"
        described.append(
            {"name": column.name, "kind": kind, "levels": levels, "values": values.cast(pl.Float64).to_numpy()}
        )
    return described


def _strings(value: str | list[str] | None) -> list[str]:
    """reticulate makes a scalar of a vector of one."""
    return [value] if isinstance(value, str) else list(value or ())
