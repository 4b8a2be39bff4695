"""The efficacy table, with a column for each arm: what was observed, each arm's estimate, and the comparisons."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from erplan.kinds.effect import terms
from erplan.kinds.effect.findings import SENTENCES
from erplan.kinds.effect.parts import Effect, ShownPart
from erplan.record import OutcomeType
from erplan.report.blocks import INDENT, Table, arm_heading
from erplan.report.comparisons import Quantity, Writer
from erplan.report.naming import outcome_name
from erplan.report.numbers import (
    NOT_ESTIMABLE,
    capitalised,
    count_with_percent,
    decimals_for,
    fixed,
    level,
    number,
    p_value,
)
from erplan.report.view import Entry
from erplan.results import Term
from erplan.terms import DIFFERENCE, FOLLOW_UP, KAPLAN_MEIER, LOWER_QUARTILE, MEAN, MEDIAN, SURVIVAL, UPPER_QUARTILE

_SHARE = Quantity(MEAN, "Share", "percent")
_CHECKS = {
    "time_to_event": (terms.PROPORTIONAL_HAZARDS, "Test of proportional hazards, p"),
    "ordinal": (terms.PROPORTIONAL_ODDS, "Test of proportional odds, p"),
}
_OF_ALL = {*_CHECKS, "competing_risks"}  # the outcomes that always have a test of all arms at once


@dataclass(frozen=True)
class Line:
    """A row of the table. A heading has no cells, and what is of all the arms at once has just the last."""

    label: str
    cells: Sequence[str] = ()
    depth: int = 1


def efficacy_tables(view: Effect, parts: Sequence[ShownPart]) -> list[Table]:
    """The first method's table, and one for any others."""
    first, *others = parts[0].specification.methods
    if not parts[0].is_adjusted and first in (terms.ADJUSTED, terms.UNADJUSTED):
        others = [method for method in others if method not in (terms.ADJUSTED, terms.UNADJUSTED)]
    title = view.options.title or capitalised(outcome_name(view))

    def main_lines(part: ShownPart) -> Iterator[Line]:
        yield from _described_columns(part)
        yield from _OBSERVED[part.specification.endpoint.type](part)
        yield from _estimated(part, first, prefix="")

    def other_lines(part: ShownPart) -> Iterator[Line]:
        for method in others:
            yield from _estimated(part, method, prefix=f"{part.specification.endpoint.methods[method].title}: ")

    tables = [_table("efficacy", title, parts, main_lines, [first])]
    if others:
        own_title = "Other methods" if view.options.title else f"{title}: other methods"
        tables.append(_table("other-methods", own_title, parts, other_lines, others))
    return tables


def _table(
    name: str,
    title: str,
    parts: Sequence[ShownPart],
    lines_of: Callable[[ShownPart], Iterator[Line]],
    methods: list[str],
) -> Table:
    arms = parts[0].arms
    columns = ["", *(arm_heading(arm, number(parts[0].patients(arm)["population"])) for arm in arms)]
    rows = []
    for part in parts:
        if part.label:
            rows.append([part.label, *[""] * len(arms)])
        for line in lines_of(part):
            depth = line.depth + 1 if part.label else line.depth
            rows.append([INDENT * depth + line.label, *[""] * (len(arms) - len(line.cells)), *line.cells])
    return Table(name, title, columns, rows, _notes(parts, methods))


def _notes(parts: Sequence[ShownPart], methods: list[str]) -> list[str]:
    part = parts[0]
    view = part.view
    covariates = [variable.name for variable in view.description.covariates] or view.options.model_columns
    reasons = [
        reason
        for each in parts
        for key, reason in each.view.reasons.items()
        if key.variable is None and (key.method in methods or key.method not in part.specification.methods)
    ]
    return SENTENCES.paragraphs(
        "table_notes",
        specification=part.specification,
        options=view.options,
        methods=methods,
        covariates=[view.title(name) for name in covariates],
        imputed=[f"{view.title(v.name)} ({v.missing})" for v in view.description.covariates if v.missing],
        reasons=list(dict.fromkeys(reasons)),
        dose=view.title(view.options.dose),
        has_tests_of_all_arms=len(part.arms) > 2
        and bool(view.options.dose or part.specification.endpoint.type in _OF_ALL),
    )


def _estimated(part: ShownPart, method: str, prefix: str) -> Iterator[Line]:
    view = part.view
    specification = part.specification
    interval = f"{level(view.confidence)} CI"
    mean = specification.mean(method)
    if mean:
        title = "Doubly robust mean" if specification.confounded and mean.title.startswith("Least") else None
        writer = part.writer(method, mean)
        entries = [view.one(MEAN, method=method, arm=arm) for arm in part.arms]
        yield Line(_headed(prefix, title or writer.heading), depth=0)
        yield from _estimate_lines(writer, entries, interval)
    for quantity in specification.contrasts(method):
        if quantity.form == "test":
            yield from _test_lines(part, method, quantity, prefix)
            continue
        writer = part.writer(method, quantity)
        is_primary = method == part.first_method and quantity == specification.primary
        for place, versus in enumerate(part.arms[:-1] if is_primary else [part.control]):
            entries = [part.contrast(method, quantity, arm, versus) for arm in part.arms[place + 1 :]]
            yield Line(_headed(prefix, f"{writer.heading}, against {versus}"), depth=0)
            yield from _estimate_lines(writer, entries, interval)
            yield Line("p", [p_value(entry["p_value"]) for entry in entries])
            if is_primary and versus == part.control and view.options.margin is not None:
                label = f"One-sided p, non-inferiority at {writer.number(view.options.margin)}"
                yield Line(label, [p_value(entry["p_non_inferiority"]) for entry in entries])
    if method in (terms.ADJUSTED, terms.UNADJUSTED):
        yield from _trend_and_check(part, method, prefix)


def _headed(prefix: str, title: str) -> str:
    return (
        prefix + title[0].lower() + title[1:]
        if prefix and not title.startswith(("Fisher", "Gray", "Cochran"))
        else prefix + title
    )


def _estimate_lines(writer: Writer, entries: Sequence[Entry], interval: str) -> Iterator[Line]:
    if writer.quantity.form == "value":
        yield Line("Estimate (SE)", [writer.with_error(entry) for entry in entries])
        yield Line(interval, [_bracketed(writer.limits(entry)) for entry in entries])
    else:
        yield Line(f"Estimate ({interval})", [writer.with_limits(entry) for entry in entries])


def _bracketed(limits: str) -> str:
    return limits if limits == NOT_ESTIMABLE else f"({limits})"


def _test_lines(part: ShownPart, method: str, quantity: Quantity, prefix: str) -> Iterator[Line]:
    is_stratified = part.view.options.strata and method in (terms.ADJUSTED, terms.MANTEL_HAENSZEL)
    yield Line(_headed(prefix, f"{quantity.title}, stratified" if is_stratified else quantity.title), depth=0)
    tests = [part.contrast(method, quantity, arm) for arm in part.others]
    yield Line(f"p, against {part.control}", [p_value(test["p_value"]) for test in tests])
    overall = part.view.one(quantity.term, method=method, arm="")
    if overall and len(part.others) > 1 and quantity.term != terms.FISHER:
        yield Line("p, all arms", [p_value(overall["p_value"])])


def _trend_and_check(part: ShownPart, method: str, prefix: str) -> Iterator[Line]:
    view = part.view
    if view.options.dose:
        trend = view.one(terms.TREND, method=method)
        yield Line(_headed(prefix, f"Trend with {view.title(view.options.dose)}, p"), [p_value(trend["p_value"])], 0)
    if part.specification.endpoint.type in _CHECKS:
        term, label = _CHECKS[part.specification.endpoint.type]
        yield Line(_headed(prefix, label), [p_value(view.one(term, method=method)["p_value"])], 0)


def _described_columns(part: ShownPart) -> Iterator[Line]:
    for name in part.view.options.describe:
        yield from _numeric_lines(part, part.view.title(name), variable=name)


def _numeric_lines(part: ShownPart, heading: str, variable: str) -> Iterator[Line]:
    entries = [part.view.one(terms.SUMMARY, arm=arm, variable=variable) for arm in part.arms]
    places = part.writer(part.first_method, Quantity(MEAN, "", "value")).decimals
    if variable:  # it has the outcome's precision, unless it is on quite another scale
        own = max([1, *(decimals_for(entry["sd"], 3) for entry in entries)])
        places = places if abs(places - own) <= 1 else own

    def written(template: str, *statistics: str) -> list[str]:
        return [template.format(*(fixed(entry[name], places) for name in statistics)) for entry in entries]

    yield Line(heading, depth=0)
    yield Line("n", [number(entry["n"]) for entry in entries])
    yield Line("Mean (SD)", written("{} ({})", "mean", "sd"))
    yield Line("Median (min, max)", written("{} ({}, {})", "median", "min", "max"))


def _values(part: ShownPart) -> Iterator[Line]:
    unit = part.view.options.outcome.unit
    name = capitalised(outcome_name(part.view))
    yield from _numeric_lines(part, f"{name} ({unit})" if unit else name, variable="")


def _patients(part: ShownPart) -> Iterator[Line]:
    yield Line("Patients analysed", [number(part.patients(arm)["n"]) for arm in part.arms], 0)


def _events(part: ShownPart) -> Iterator[Line]:
    yield from _patients(part)
    counts = [part.patients(arm) for arm in part.arms]
    yield Line("With the event, n (%)", [count_with_percent(entry["events"], entry["percent"]) for entry in counts])


def _rates(part: ShownPart) -> Iterator[Line]:
    yield from _patients(part)
    counts = [part.patients(arm) for arm in part.arms]
    yield Line("Events", [number(entry["events"]) for entry in counts])
    if part.view.options.outcome.time:
        yield Line("Time at risk", [fixed(entry["time_at_risk"], 1) for entry in counts])


def _categories(part: ShownPart) -> Iterator[Line]:
    yield from _patients(part)
    stated = part.view.options.outcome.levels or ["Each category"]
    for category in stated if part.is_shell else part.view.distinct(terms.SUMMARY, "level", variable=""):
        entries = [part.view.one(terms.SUMMARY, arm=arm, variable="", level=category) for arm in part.arms]
        yield Line(category, [count_with_percent(entry["n"], entry["percent"]) for entry in entries])


def _survival(part: ShownPart) -> Iterator[Line]:
    view = part.view
    yield from _events(part)
    unit = f", {view.options.outcome.unit}" if view.options.outcome.unit else ""
    yield Line(f"Kaplan-Meier time to the event{unit} ({level(view.confidence)} CI)", depth=0)
    places = time_decimals(part)
    quartiles = {
        "25th percentile": LOWER_QUARTILE,
        "Median": MEDIAN,
        "75th percentile": UPPER_QUARTILE,
    }
    for label, term in quartiles.items():
        yield Line(label, [_quantile(view.one(term, arm=arm), places) for arm in part.arms])
    yield from _at_times(part, KAPLAN_MEIER, SURVIVAL, "Without the event")


def _incidence(part: ShownPart) -> Iterator[Line]:
    yield from _events(part)
    yield Line("With the competing event", [number(part.patients(arm)["competing"]) for arm in part.arms])
    yield from _at_times(part, terms.AALEN_JOHANSEN, terms.INCIDENCE, "Cumulative incidence")


def _at_times(part: ShownPart, method: str, term: Term, title: str) -> Iterator[Line]:
    view = part.view
    places = time_decimals(part)
    follow_up = [view.one(FOLLOW_UP, arm=arm)["median"] for arm in part.arms]
    yield Line("Median follow-up", [_reached(median, places) for median in follow_up], 0)
    writer = Writer.of(_SHARE, ())
    interval = f"{level(view.confidence)} CI"
    for time in view.options.times:
        when = f"{time:g} {view.options.outcome.unit}" if view.options.outcome.unit else f"time {time:g}"
        rates = [view.one(term, arm=arm, at=time) for arm in part.arms]
        differences = [view.one(DIFFERENCE, method=method, arm=arm, at=time) for arm in part.others]
        yield Line(f"{title} at {when}, %", depth=0)
        yield Line(f"Estimate ({interval})", [writer.with_limits(entry) for entry in rates])
        yield Line(f"Difference from {part.control} ({interval})", [writer.with_limits(entry) for entry in differences])


def time_decimals(part: ShownPart) -> int:
    return max(decimals_for(part.view.one(FOLLOW_UP, arm="")["max"], 3), 1)


def _quantile(entry: Entry, places: int) -> str:
    estimate, lower, upper = (_reached(entry[name], places) for name in ("estimate", "lower", "upper"))
    return f"{estimate} ({lower}, {upper})"


def _reached(time: float, places: int) -> str:
    return "NR" if math.isnan(time) else fixed(time, places)


_OBSERVED: dict[OutcomeType, Callable[[ShownPart], Iterator[Line]]] = {
    "continuous": _values,
    "binary": _events,
    "time_to_event": _survival,
    "competing_risks": _incidence,
    "count": _rates,
    "recurrent_events": _rates,
    "ordinal": _categories,
}
