"""Describes the variables, the shifts and the events, in each arm and then in total (where `arm` is empty)."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from erplan.data.population import Occasion
from erplan.inference.descriptive import described
from erplan.kinds.summary.incidence import Incidence, percent_of
from erplan.kinds.summary.options import SummaryOptions
from erplan.kinds.summary.prepare import PreparedSummary
from erplan.kinds.summary.terms import DESCRIPTIVE, SHIFT, SUMMARY
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import levels_of


def analyse(options: SummaryOptions, prepared: PreparedSummary, seed: Seed) -> Results:
    results = Results()
    arms = prepared.description.levels
    incidence = None
    if options.events and prepared.events:
        incidence = Incidence.of(options.events, prepared.events, prepared.patients)
    levels = _levels_by_parameter(prepared)
    for arm in (*arms, None):
        size = len(prepared.patients if arm is None else prepared.patients.filter(arm=arm))
        results.add(DESCRIPTIVE, SUMMARY, {"n": size}, arm=arm)
        for occasion, rows in _rows_of(arm, prepared):
            part = Results()
            for column in prepared.variables:
                if isinstance(column.dtype, pl.Enum):
                    _add_categories(part, column[rows], levels[column.name, occasion.parameter], arm, size)
                else:
                    _add_numbers(part, column[rows], arm, size, with_error=options.visit is not None)
            if prepared.shift is not None:
                _add_shift(part, prepared.shift[rows], arm)
            results.include(part, parameter=occasion.parameter, visit=occasion.visit)
        if incidence:
            incidence.add_counts(results, arm)
    control = options.control_among(arms)
    if incidence and control:
        incidence.add_differences(results, control, options.confidence)
    return results


def _rows_of(arm: str | None, prepared: PreparedSummary) -> Iterator[tuple[Occasion, pl.Series]]:
    for occasion in prepared.occasions:
        rows = occasion.rows
        yield occasion, rows if arm is None else rows.filter(prepared.arm[rows] == arm)


def _levels_by_parameter(prepared: PreparedSummary) -> dict[tuple[str, str | None], list[str]]:
    """One column may hold the categories of several parameters. Each is given its own, and the declared ones."""
    rows: dict[str | None, list[pl.Series]] = {}
    for occasion in prepared.occasions:
        rows.setdefault(occasion.parameter, []).append(occasion.rows)
    levels = {}
    for column in prepared.variables.select(pl.selectors.enum()):
        for parameter, own in rows.items():
            shown = {*column[pl.concat(own)].unique(), *prepared.declared[column.name]}
            levels[column.name, parameter] = [level for level in levels_of(column) if level in shown or not parameter]
    return levels


def _add_numbers(results: Results, column: pl.Series, arm: str | None, size: int, with_error: bool) -> None:
    """A patient of the population who has no value, or no row, is `missing`. The standard error is sd / sqrt(n)."""
    statistics = described(column.drop_nulls().to_numpy())
    n = statistics["n"]
    if with_error and n:
        statistics["se"] = statistics["sd"] / np.sqrt(n)
    results.add(DESCRIPTIVE, SUMMARY, statistics | {"missing": size - n}, arm=arm, variable=column.name)


def _add_categories(results: Results, column: pl.Series, levels: list[str], arm: str | None, size: int) -> None:
    """Percentages are of the arm's whole population."""
    counts = dict(column.drop_nulls().alias("level").value_counts().iter_rows())
    for level in levels:
        n = counts.get(level, 0)
        statistics = {"n": n, "percent": percent_of(n, size)}
        results.add(DESCRIPTIVE, SUMMARY, statistics, arm=arm, variable=column.name, level=level)
    results.add(DESCRIPTIVE, SUMMARY, {"missing": size - sum(counts.values())}, arm=arm, variable=column.name)


def _add_shift(results: Results, shift: pl.DataFrame, arm: str | None) -> None:
    """Percentages are of the patients who have both categories."""
    counts = {(before, after): n for before, after, n in shift.group_by("before", "after").len().iter_rows()}
    evaluated = len(shift.drop_nulls())
    results.add(DESCRIPTIVE, SHIFT, {"evaluated": evaluated}, arm=arm)
    for before in levels_of(shift["before"]):
        for after in levels_of(shift["after"]):
            n = counts.get((before, after), 0)
            statistics = {"n": n, "percent": percent_of(n, evaluated)}
            results.add(DESCRIPTIVE, SHIFT, statistics, arm=arm, group=before, level=after)
    for after in levels_of(shift["after"]):
        results.add(DESCRIPTIVE, SHIFT, {"missing": counts.get((None, after), 0)}, arm=arm, level=after)
