"""Takes columns from one data set into another, without ever multiplying or dropping rows."""

import warnings

import polars as pl

from erplan.data import columns, letter_case
from erplan.data.table import DataTable
from erplan.errors import ErplanWarning, Refusal, listed
from erplan.plan.data_set import Join

_ROW = " row"  # no column's name starts with a space


def joined(table: DataTable, other: DataTable, join: Join) -> DataTable:
    """The table with the other's columns, which keep their labels, types and order of levels."""
    keys = [letter_case.require(key, other.own_columns, other.name) for key in join.on]
    wanted = join.columns or [name for name in other.own_columns if name not in keys]
    new_names = {name: name + join.suffix for name in wanted}
    clashes = sorted(set(new_names.values()) & set(table.frame.columns))
    if clashes:
        raise Refusal(f"{listed(clashes)} would come from both data sets. Choose `columns`, or give a `suffix`.")
    matches = _matching_rows(table, other, join)
    if matches.has_nulls():
        message = (
            f"{matches.null_count()} rows of {table.name!r} have no match in {join.data!r}; its columns are missing "
            "there."
        )
        warnings.warn(message, ErplanWarning, stacklevel=2)
    return table.with_columns_of(other, new_names, matches)


def _matching_rows(table: DataTable, other: DataTable, join: Join) -> pl.Series:
    """For each row of the table, the position of the other's row with the same keys, or null."""
    ours = pl.DataFrame(columns.labels(table.column(key)) for key in join.on)
    theirs = pl.DataFrame(columns.labels(other.column(key)) for key in join.on).with_row_index(_ROW).drop_nulls()
    repeated = theirs.filter(theirs.drop(_ROW).is_duplicated())
    if len(repeated):
        raise Refusal(
            f"{join.data!r} has more than one row for {listed(repeated[join.on[0]].unique().sort(), 3)}, so the join "
            "would multiply rows. Filter that data set, or add a key to `on`."
        )
    for key in join.on:
        require_matching_keys(ours[key], theirs[key], join.data)
    return ours.join(theirs, on=join.on, how="left", maintain_order="left")[_ROW]


def require_matching_keys(ours: pl.Series, theirs: pl.Series, name: str) -> None:
    """Refuse keys that match nothing in the data set `name`, or that would but for leading zeros or their spelling."""
    ours = ours.drop_nulls().unique(maintain_order=True)
    theirs = theirs.drop_nulls().unique(maintain_order=True)
    if ours.is_empty() or theirs.is_empty():
        return
    unmatched = ours.filter(~ours.is_in(theirs.implode()))
    if unmatched.is_empty():
        return
    nearly_matched = unmatched.filter(_loosely(unmatched).is_in(_loosely(theirs).implode()))
    if len(nearly_matched) or len(unmatched) == len(ours):
        examples = nearly_matched if len(nearly_matched) else unmatched
        raise Refusal(
            f"Keys such as {listed(examples, 3)} find no row of {name!r}, which has {listed(theirs, 3)}. Write them "
            "alike in both, with the same leading zeros, letter case and blanks."
        )


def _loosely(keys: pl.Series) -> pl.Series:
    return columns.folded(keys).str.strip_chars_start("0")
