"""The longitudinal features on their own, from data frames."""

from dataclasses import replace
from typing import Any

import polars as pl

from erplan.data import columns, level_order
from erplan.data.catalog import in_memory
from erplan.data.readers.raw import Raw
from erplan.data.table import DataTable
from erplan.features.engineering import engineer
from erplan.features.options import FeatureOptions
from erplan.features.records import read_records
from erplan.plan.load import validated


def longitudinal_features(visits: Any, subject: str, **keys: Any) -> pl.DataFrame:
    """A row for each visit, sorted by subject and time, with the inputs that `kind = "adverse_events"` would use.

    The keys are the plan's: `time`, `grade`, `covariates`, `time_varying`, `engineerings`, `windows` and so on. In
    `dosing`, `episodes` and `labs`, `data` is a frame: `dosing={"data": ex, "start": ..., "end": ..., "dose": ...}`.
    Every patient in those frames must have a visit.
    """
    frames = {"visits": visits}
    for key in ("dosing", "episodes", "labs"):
        if isinstance(keys.get(key), dict) and "data" in keys[key]:
            frames[key] = keys[key]["data"]
            keys[key] = keys[key] | {"data": key}

    def table(name: str) -> DataTable:
        return _table(name, in_memory(frames[name]), subject)

    options = validated(FeatureOptions, keys)
    records = read_records(table("visits"), options, table)
    identifiers = [records.table.own_name(subject), records.table.own_name(options.time)]
    as_given = in_memory(visits).frame.select(identifiers)[records.table.rows - 1]
    return as_given.with_columns(engineer(records, options).frame)


def _table(name: str, raw: Raw, subject: str) -> DataTable:
    """With no plan to declare them, the frame's own types hold: a number stays one, and a factor keeps its order."""
    numeric = frozenset(column.name for column in raw.frame if column.dtype.is_numeric() or column.dtype == pl.Boolean)
    orders = {column: level_order.of_factor(levels, {}) for column, levels in raw.factor_levels().items()}
    table = DataTable.of(name, pl.DataFrame(map(columns.plain, raw.frame)), subject)
    return replace(table, numeric=numeric, orders=orders)
