"""The report's descriptive tables, with their findings and their shells."""

import re
from dataclasses import replace

from erplan.kinds.summary import cells, figures
from erplan.kinds.summary.cells import SENTENCES, TOTAL, Summary
from erplan.kinds.summary.event_tables import ShownEvents, event_tables
from erplan.kinds.summary.options import SummaryOptions
from erplan.kinds.summary.variable_tables import (
    decimals_of,
    described,
    numeric_variables,
    variable_tables,
    visits_by_parameter,
)
from erplan.record import Description, Variable
from erplan.report.blocks import Figure, Section, Table
from erplan.report.shells import EmptyView, as_shell

_MOST_NAMED = 3  # terms or variables, in the findings
_ADAM_CATEGORIES = re.compile(
    r"sex|race|ethnic|country|region\d?|avalc|\w+(gr|cat)\d+|[ab]nrind|eo[st]stt|dc(decod|reascd|[st]reas)",
    re.IGNORECASE,
)


def section(view: Summary) -> Section:
    blocks: list[Table | Figure | str] = [*_tables(view)]
    findings = _variable_findings(view) if view.options.variables or view.options.shift else []
    if view.options.visit:
        blocks += figures.means_figures(view)
    if view.options.events:
        events = ShownEvents.of(view, view.options.events)
        blocks += figures.differences_figures(events)
        findings += _event_findings(events)
    return Section(findings, blocks)


def method(options: SummaryOptions, known: Description) -> list[str]:
    return SENTENCES.paragraphs("method", options=options, events=options.events)


def shells(options: SummaryOptions, planned: Description) -> list[Table]:
    arms = options.arms or planned.levels
    if not arms:
        arms = (options.control, "Each other arm") if options.control and options.events else ("Each arm",)
    stated = {variable.name: variable for variable in planned.covariates}
    variables = [stated.get(name) or _by_its_name(name) for name in options.variables]
    known = replace(planned, levels=arms if options.by else (), covariates=tuple(variables))
    return [as_shell(table) for table in _tables(EmptyView.of(options, known))]


def _by_its_name(name: str) -> Variable:
    """What a shell takes a column for, where the plan does not say."""
    if name.upper().endswith("FL"):
        return Variable(name, ("Y",), missing=0)
    return Variable(name, ("Each category",) if _ADAM_CATEGORIES.fullmatch(name) else (), missing=0)


def _tables(view: Summary) -> list[Table]:
    """The first is the one that the plan's title and number are of."""
    tables = variable_tables(view)
    if view.options.events:
        tables += event_tables(ShownEvents.of(view, view.options.events))
    first, *others = tables
    return [replace(first, title=view.options.title or first.title), *others]


def _variable_findings(view: Summary) -> list[str]:
    """Who is described, and the means of the first numeric variables where there is only one of each."""
    arms = view.description.levels
    is_repeated = bool(view.options.parameter or view.options.visit)
    names = [] if is_repeated else numeric_variables(view)[:_MOST_NAMED]
    sizes = {arm: cells.population(view, arm)["n"] for arm in cells.arms_and_total(view)}
    visits = visits_by_parameter(view) if is_repeated else {}
    findings = SENTENCES.paragraphs("patients", sizes=sizes, arms=arms, visits=visits)
    for name in names:
        entries = {arm: described(view, name, arm, "", "") for arm in sizes}
        with_values = [arm for arm in arms if entries[arm]["n"]]
        decimals = decimals_of(view, name, "")
        findings += SENTENCES.paragraphs(
            "mean", title=view.title(name), entries=entries, arms=with_values, decimals=decimals
        )
    return findings


def _event_findings(events: ShownEvents) -> list[str]:
    commonest = sorted(events.terms, key=lambda line: -line.entry(TOTAL)["n"])
    excesses = {arm: [line for line in commonest if line.difference(arm)["lower"] > 0] for arm in events.compared_arms}
    return SENTENCES.paragraphs(
        "event_findings",
        events=events,
        arms=events.view.description.levels,
        commonest=[line for line in commonest[:_MOST_NAMED] if line.entry(TOTAL)["n"]],
        excesses=excesses if events.terms else {},
        most_named=_MOST_NAMED,
        patients=cells.population(events.view, TOTAL)["n"],
    )
