"""Grades: their order, their merging, and what episodes say of a visit."""

import itertools

import polars as pl

from erplan.data import columns
from erplan.data.table import DataTable
from erplan.errors import Refusal, listed
from erplan.features.options import FeatureOptions
from erplan.features.times import is_before, last_row_by

MOST_GRADES = 10  # twice CTCAE's five; a column with more is a measurement
NO_EPISODE = "none"
UNDER_WAY = "under way"


def graded(
    table: DataTable, options: FeatureOptions, may_lack: pl.Series | bool = False
) -> tuple[pl.Series, tuple[str, ...]]:
    """Each row's grade, numbered from 0 for the least severe, and the grades' names after merging.

    `may_lack` marks the rows whose grade may be missing.
    """
    text = columns.labels(table.column(options.grade or ""))
    merged_into = {old: new for new, members in options.merge.items() for old in members}
    order = list(options.grades) or _numeric_order(table, text, list(merged_into))
    _require_known(table, text, order, may_lack)

    new_names = [merged_into.get(grade, grade) for grade in order]
    names = [name for name, _ in itertools.groupby(new_names)]
    if len(set(names)) < len(names) or not set(merged_into) <= set(order):
        raise Refusal(f"`merge` joins neighbours among the grades {listed(order, 12)}, and no others. Correct it.")
    if len(names) > MOST_GRADES:
        raise Refusal(f"{text.name!r} has more than {MOST_GRADES} grades. Join some with `merge`.")
    codes = [names.index(name) for name in new_names]
    return text.replace_strict(order, codes, default=None, return_dtype=pl.Int64), tuple(names)


def worst_under_way(visits: pl.DataFrame, episodes: pl.DataFrame) -> pl.Series:
    """For each visit, the highest grade among the episodes that have started and not ended; 0 if there is none.

    A grade is under way if the latest end, among its episodes that have started, is not before the visit.
    """
    worst = pl.zeros(len(visits), pl.Int64, eager=True)
    for grade in episodes["grade"].unique().sort():
        own = episodes.filter(grade=grade).sort("patient", "start")
        own = own.select("patient", day="start", latest_end=pl.col("end").cum_max().over("patient"))
        at_visits = visits.with_columns(own["latest_end"].gather(last_row_by(visits, own)))
        is_under_way = at_visits.select(~is_before(pl.col("latest_end"), pl.col("day"))).to_series()
        worst = worst.set(is_under_way.fill_null(False), grade)
    return worst


def worst_ended(visits: pl.DataFrame, episodes: pl.DataFrame) -> pl.Series:
    """For each visit, the highest grade among the episodes whose last day was before it; 0 if there is none."""
    first_ends = episodes.group_by("patient", "grade").agg(pl.col("end").min())
    pairs = visits.select("patient", "day").with_row_index("row").join(first_ends, on="patient")
    ended = pairs.filter(is_before(pl.col("end"), pl.col("day"))).group_by("row").agg(pl.col("grade").max())
    return pl.zeros(len(visits), pl.Int64, eager=True).scatter(ended["row"], ended["grade"])


def _numeric_order(table: DataTable, text: pl.Series, merged: list[str]) -> list[str]:
    """Numbers order themselves. Those that `merge` names count as grades even where nobody has them."""
    is_word = text.is_not_null() & text.cast(pl.Float64, strict=False).is_null()
    if is_word.any():
        raise Refusal(
            f"{text.name!r} holds {listed(text.filter(is_word).unique().sort())} for {table.who(is_word)}, and no "
            "order of severity is guessed. List the grades under `grades`, least severe first; or correct the value."
        )
    return columns.levels(pl.concat([text, pl.Series(merged, dtype=pl.String)]))


def _require_known(table: DataTable, text: pl.Series, order: list[str], may_lack: pl.Series | bool) -> None:
    is_unknown = ~text.is_in(order).fill_null(False) & ~(text.is_null() & may_lack)
    if is_unknown.any():
        unknown = text.filter(is_unknown).fill_null("missing").unique().sort()
        raise Refusal(
            f"{text.name!r} has an unknown grade ({listed(unknown)}) for {table.who(is_unknown)}. The grades are "
            f"{listed(order, 12)}. Correct it, add it to `grades`, or exclude those rows with `where`."
        )
