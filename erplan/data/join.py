"""Takes columns from one data set into another, without ever multiplying or dropping rows."""

import warnings

import polars as pl

from erplan.data import columns
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Refusal, listed
from erplan.plan.data_set import Join


def joined(name: str, frame: pl.DataFrame, other: DataTable, join: Join) -> tuple[pl.DataFrame, dict[str, str]]:
    """The frame with the other's columns, and the new name of each."""
    taken = {old: old + join.suffix for old in join.columns or [c for c in other.frame.columns if c not in join.on]}
    if clashes := sorted(set(taken.values()) & set(frame.columns)):
        raise Refusal(f"{listed(clashes)} would come from both data sets. Choose `columns`, or give a `suffix`.")
    ours, theirs = (
        pl.DataFrame(columns.labels(table.column(key)) for key in join.on)
        for table in (DataTable.of(name, frame), other)
    )
    theirs = theirs.with_row_index(" row").drop_nulls()
    if (repeated := theirs.drop(" row").is_duplicated()).any():
        raise Refusal(
            f"{join.data!r} has more than one row for "
            f"{listed(theirs.filter(repeated)[join.on[0]].unique().sort(), 3)}, so the join would multiply rows. "
            "Filter that data set, or add a key to `on`."
        )
    matches = ours.join(theirs, on=join.on, how="left", maintain_order="left")[" row"]
    for key in join.on:
        require_matching_keys(ours[key], theirs[key], join.data)
    if matches.has_nulls():
        message = (
            f"{matches.null_count()} rows of {name!r} have no match in {join.data!r}; its columns are missing there."
        )
        warnings.warn(message, ErplanWarning, stacklevel=2)
    return frame.with_columns(other.column(old).gather(matches).alias(new) for old, new in taken.items()), taken


def require_matching_keys(ours: pl.Series, theirs: pl.Series, name: str) -> None:
    """Refuse keys that match nothing in the data set `name`, or that would but for leading zeros or letter case."""

    def loosely(keys: pl.Series) -> pl.Series:
        return keys.str.to_lowercase().str.strip_chars_start("0")

    ours, theirs = ours.drop_nulls().unique(maintain_order=True), theirs.drop_nulls().unique(maintain_order=True)
    unmatched = ours.filter(~ours.is_in(theirs.implode()))
    near = unmatched.filter(loosely(unmatched).is_in(loosely(theirs).implode()))
    if len(near) or len(unmatched) == len(ours):
        raise Refusal(
            f"Keys such as {listed(near if len(near) else unmatched, 3)} find no row of {name!r}, which has "
            f"{listed(theirs, 3)}. Write them alike in both, with the same leading zeros and letter case."
        )
