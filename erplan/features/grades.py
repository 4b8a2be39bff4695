"""Grades: their order, their merging, and the grade that episodes give a visit."""

import itertools

import polars as pl

from erplan.data import columns
from erplan.data.table import DataTable
from erplan.errors import Refusal, listed
from erplan.features.options import FeatureOptions

MOST_GRADES = 10


def graded(table: DataTable, options: FeatureOptions) -> tuple[pl.Series, tuple[str, ...]]:
    """Each row's grade, numbered from 0 for the least severe, and the grades' names after merging."""
    column = table.column(options.grade or "")
    text, merged = columns.labels(column), {old: new for new, members in options.merge.items() for old in members}
    order = list(options.grades)
    if not order:
        if len(words := text.filter(column.cast(pl.Float64, strict=False).is_null()).drop_nulls()):
            raise Refusal(
                f"{column.name!r} holds {listed(words.unique().sort())} for "
                f"{table.who(text.is_in(words.implode()).fill_null(False))}, and no order of severity is guessed. "
                "List the grades under `grades`, least severe first; or correct the value."
            )
        order = columns.levels(pl.concat([text, pl.Series(list(merged), dtype=pl.String)]))
    if (unknown := ~text.is_in(order).fill_null(False)).any():
        found = listed(text.filter(unknown).fill_null("missing").unique().sort())
        raise Refusal(
            f"{column.name!r} has an unknown grade ({found}) for {table.who(unknown)}. The grades are "
            f"{listed(order, 12)}. Correct it, add it to `grades`, or exclude those rows with `where`."
        )
    names = [name for name, _ in itertools.groupby(merged.get(grade, grade) for grade in order)]
    if len(set(names)) < len(names) or set(merged) - set(order):
        raise Refusal(f"`merge` joins neighbours among the grades {listed(order, 12)}, and no others. Correct it.")
    if len(names) > MOST_GRADES:
        raise Refusal(f"{column.name!r} has more than {MOST_GRADES} grades. Join some with `merge`.")
    return text.replace_strict(
        {grade: names.index(merged.get(grade, grade)) for grade in order}, return_dtype=pl.Int64
    ), tuple(names)


def worst_under_way(visits: pl.DataFrame, episodes: pl.DataFrame) -> pl.Series:
    """For each visit, the highest grade among the episodes that have started and not ended; 0 if there is none."""
    worst = pl.zeros(len(visits), pl.Int64, eager=True)
    for (grade,), own in episodes.sort("grade", "patient", "start").group_by("grade", maintain_order=True):
        reach = own.select("patient", "start", pl.col("end").cum_max().over("patient"))
        found = visits.join_asof(reach, left_on="day", right_on="start", by="patient", check_sortedness=False)
        worst = worst.set((found["end"] >= found["day"]).fill_null(False), grade)
    return worst
