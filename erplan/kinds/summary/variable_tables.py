"""The tables of a summary's variables and shifts, for patients or for each parameter and visit."""

import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from erplan.kinds.summary import cells
from erplan.kinds.summary.cells import SENTENCES, TOTAL, Summary, heading_row, row
from erplan.kinds.summary.terms import SHIFT, SUMMARY
from erplan.record import Variable
from erplan.report.blocks import Table
from erplan.report.numbers import count_with_percent, decimals_for, fixed, number
from erplan.report.view import Entry

Row = list[str]
RowsAt = Callable[[int, str, str], list[Row]]  # of a depth, a parameter and a visit

_BEFORE_TREATMENT = re.compile("baseline|screening", re.IGNORECASE)


def variable_tables(view: Summary) -> list[Table]:
    """By parameter or visit, numeric variables stand side by side under each arm. Otherwise they follow one another."""
    options = view.options
    side_by_side = numeric_variables(view) if options.parameter or options.visit else []
    in_turn = [variable for variable in view.description.covariates if variable.name not in side_by_side]
    tables = []
    if side_by_side:
        tables.append(_values_table(view, side_by_side))
    if in_turn:
        tables.append(_characteristics_table(view, in_turn))
    if options.shift:
        tables.append(_shift_table(view))
    return tables


def numeric_variables(view: Summary) -> list[str]:
    return [variable.name for variable in view.description.covariates if not variable.levels]


def visits_by_parameter(view: Summary) -> dict[str, list[str]]:
    """A label is empty where the plan has no such key."""
    options = view.options
    if cells.is_shell(view):
        return {"Each parameter" if options.parameter else "": ["Each visit" if options.visit else ""]}
    if options.variables:
        entries = view.all(SUMMARY, arm=TOTAL, variable=options.variables[0], level="")
    else:
        entries = view.all(SHIFT, arm=TOTAL, group="", level="")
    visits: dict[str, list[str]] = {}
    for entry in entries:
        visits.setdefault(entry.parameter, []).append(entry.visit)
    return visits


def described(view: Summary, name: str, arm: str, parameter: str, visit: str, level: str = "") -> Entry:
    return view.one(SUMMARY, arm=arm, variable=name, level=level, parameter=parameter, visit=visit)


def _nested(view: Summary, width: int, rows_at: RowsAt) -> list[Row]:
    """Each parameter, then each of its visits, then that visit's own rows. One that has none is left out."""
    rows = []
    for parameter, visits in visits_by_parameter(view).items():
        depth = 1 if parameter else 0
        own = []
        for visit in visits:
            at_visit = rows_at(depth + 1 if visit else depth, parameter, visit)
            own += [heading_row(depth, visit, width), *at_visit] if visit and at_visit else at_visit
        rows += [heading_row(0, parameter, width), *own] if parameter and own else own
    return rows


def _within(view: Summary) -> str:
    """As in ` by parameter and visit`."""
    keys = [key for key in ("parameter", "visit") if getattr(view.options, key)]
    return f" by {' and '.join(keys)}" if keys else ""


def decimals_of(view: Summary, name: str, parameter: str) -> int:
    """One precision for a variable's every statistic, arm and visit: two digits of its usual standard deviation."""
    if cells.is_shell(view):
        return 1
    totals = view.all(SUMMARY, arm=TOTAL, variable=name, level="", parameter=parameter)
    deviations = [entry["sd"] for entry in totals if entry["sd"] > 0]
    means = [abs(entry["mean"]) for entry in totals if entry["n"]]
    decimals = decimals_for(statistics.median(deviations), 2) if deviations else decimals_for(max(means, default=0), 3)
    return min(max(decimals, 1), 12)


def _numeric_rows(depth: int, entries: Sequence[Entry], decimals: Sequence[int]) -> list[Row]:
    """A column in which nobody has a value shows only its n of 0. Commas part numbers, so none marks thousands."""

    def written(template: str, *names: str) -> list[str]:
        return [
            template.format(*(fixed(entry[name], places).replace(",", "") for name in names)) if entry["n"] else ""
            for entry, places in zip(entries, decimals)
        ]

    return [
        row(depth, "n", [number(entry["n"]) for entry in entries]),
        row(depth, "Mean (SD)", written("{} ({})", "mean", "sd")),
        row(depth, "Median", written("{}", "median")),
        row(depth, "Q1, Q3", written("{}, {}", "q1", "q3")),
        row(depth, "Min, max", written("{}, {}", "min", "max")),
    ]


def _values_table(view: Summary, names: Sequence[str]) -> Table:
    arms = cells.arms_or_total(view)
    decimals = {
        (name, parameter): decimals_of(view, name, parameter)
        for name in names
        for parameter in visits_by_parameter(view)
    }

    def rows_at(depth: int, parameter: str, visit: str) -> list[Row]:
        entries = [described(view, name, arm, parameter, visit) for arm in arms for name in names]
        return _numeric_rows(depth, entries, [decimals[name, parameter] for _ in arms for name in names])

    columns = [view.title(name) for _ in arms for name in names]
    rows = _nested(view, len(columns), rows_at)
    notes = SENTENCES.paragraphs("values_notes")
    return Table(
        "values", f"Values{_within(view)}", ["", *columns], rows, notes, spans=cells.arm_spans(view, len(names))
    )


def _characteristics_table(view: Summary, variables: Sequence[Variable]) -> Table:
    def rows_at(depth: int, parameter: str, visit: str) -> list[Row]:
        return [own for variable in variables for own in _variable_rows(view, variable, depth, parameter, visit)]

    columns = [cells.heading(view, arm) for arm in cells.arms_and_total(view)]
    notes = SENTENCES.paragraphs(
        "characteristics_notes",
        has_numbers=any(not variable.levels for variable in variables),
        has_categories=any(variable.levels for variable in variables),
        has_flags=any(map(_is_a_flag, variables)),
        is_shell=cells.is_shell(view),
    )
    title = f"Categories{_within(view)}" if _within(view) else "Characteristics of the patients"
    return Table("summary", title, ["", *columns], _nested(view, len(columns), rows_at), notes)


def _is_a_flag(variable: Variable) -> bool:
    """ADaM's flags end in FL, and only their Y is of interest."""
    return variable.name.upper().endswith("FL") and bool(variable.levels) and set(variable.levels) <= {"Y", "N"}


def _variable_rows(view: Summary, variable: Variable, depth: int, parameter: str, visit: str) -> Iterator[Row]:
    def entries(level: str = "") -> list[Entry]:
        return [described(view, variable.name, arm, parameter, visit, level) for arm in cells.arms_and_total(view)]

    def counts(level: str) -> list[str]:
        return [count_with_percent(entry["n"], entry["percent"]) if entry else "0" for entry in entries(level)]

    if _is_a_flag(variable):
        yield row(depth, view.title(variable.name).removesuffix(" Flag"), counts("Y"))
        return
    whole = entries()
    yield heading_row(depth, view.title(variable.name), len(whole))
    if not variable.levels:
        yield from _numeric_rows(depth + 1, whole, [decimals_of(view, variable.name, parameter)] * len(whole))
    for level in variable.levels:
        if described(view, variable.name, TOTAL, parameter, visit, level):  # or else it is another parameter's
            yield row(depth + 1, level, counts(level))
    if whole[-1]["missing"]:
        yield row(depth + 1, "Missing", [number(entry["missing"]) for entry in whole])


def _shift_table(view: Summary) -> Table:
    """Rows are the categories at baseline, and under each arm stand those at the visit."""
    assert view.options.shift
    arms = cells.arms_or_total(view)
    if cells.is_shell(view):
        before = after = ["Each category"]
    else:
        before, after = (
            [label for label in view.distinct(SHIFT, key, arm=TOTAL) if label] for key in ("group", "level")
        )
    columns = [category for _ in arms for category in after] or [""] * len(arms)
    rows = _nested(view, len(columns), partial(_shift_rows, view, before, after))
    titles = {"before": view.title(view.options.shift.before), "after": view.title(view.options.shift.after)}
    notes = SENTENCES.paragraphs("shift_notes", **titles, by_visit=bool(view.options.visit), is_empty=not rows)
    spans = cells.arm_spans(view, len(after) or 1)
    return Table("shift", f"Shifts{_within(view)}", [titles["before"], *columns], rows, notes, spans=spans)


def _shift_rows(
    view: Summary, before: Sequence[str], after: Sequence[str], depth: int, parameter: str, visit: str
) -> list[Row]:
    arms = cells.arms_or_total(view)

    def entry(arm: str, first: str = "", second: str = "") -> Entry:
        return view.one(SHIFT, arm=arm, group=first, level=second, parameter=parameter, visit=visit)

    has_shifts = any(entry(TOTAL, first, second)["n"] for first in before for second in after if first != second)
    if not after or (_BEFORE_TREATMENT.search(visit) and not has_shifts):  # it compares baseline with itself
        return []
    evaluated = [cell for arm in arms for cell in (number(entry(arm)["evaluated"]), *[""] * (len(after) - 1))]
    rows = [row(depth, "n in the arm", evaluated)]
    for first in before:
        entries = [entry(arm, first, second) for arm in arms for second in after]
        rows.append(row(depth, first, [count_with_percent(one["n"], one["percent"]) for one in entries]))
    if any(entry(TOTAL, second=second)["missing"] for second in after):
        missing = [number(entry(arm, second=second)["missing"]) for arm in arms for second in after]
        rows.append(row(depth, "Missing", missing))
    return rows
