"""Descriptive tables."""

from erplan.kinds.summary.options import SummaryOptions
from erplan.record import Description
from erplan.report.blocks import INDENT, Section, Table, shell
from erplan.report.numbers import decimals_for, fixed, number, series
from erplan.report.view import Entry, View

Summary = View[SummaryOptions]


def section(view: Summary) -> Section:
    arms = [*view.description.levels, ""]
    sizes = {arm: number(view.one("summary", arm=arm, variable="")["n"]) for arm in arms}
    columns = [f"{arm or 'Total'} (N={size})" for arm, size in sizes.items()]
    split = f": {series([f'{sizes[arm]} in {arm}' for arm in arms[:-1]])}" if arms[:-1] else ""
    findings, tables = [f"There are {sizes['']} patients{split}."], []
    if view.options.variables:
        rows = [
            row
            for variable in view.description.covariates
            for row in _described(view, variable.name, variable.levels, arms)
        ]
        note = "Percentages are of N. Quartiles follow SAS's default definition."
        tables.append(
            Table("summary", view.options.title or "Characteristics of the patients", ["", *columns], rows, [note])
        )
    if view.options.events:
        tables.append(_events(view, columns))
        shares = [
            f"{_count(view.one('summary', arm=arm, variable='any event'))} {f'in {arm}' if arm else 'in all'}"
            for arm in arms
        ]
        findings.append(f"At least one event occurred in {series(shares)}.")
    return Section(findings, tables)


def method(options: SummaryOptions, known: Description) -> list[str]:
    events = " A subject counts once in each line of events, and the denominators come from the population." * bool(
        options.events
    )
    return [f"Numbers are described by their mean, standard deviation and quantiles, and categories by counts.{events}"]


def shells(options: SummaryOptions) -> list[Table]:
    columns = ["", *(f"{arm} (N=xx)" for arm in [*(options.arms or ["Each arm"] * bool(options.by)), "Total"])]
    title, width = options.title, len(columns) - 1
    tables = [shell(title or "Characteristics of the patients", columns, options.variables, ["xx.x (xx.x)"] * width)]
    events = [
        shell(
            title or "Subjects with events",
            columns,
            ["Any event", "Organ class", f"{INDENT}Term"],
            ["xx (xx.x%)"] * width,
        )
    ]
    return tables * bool(options.variables) + events * bool(options.events)


def _count(entry: Entry) -> str:
    return f"{number(entry['n'])} ({fixed(entry['percent'], 1)}%)" if entry["n"] else "0"


def _described(view: Summary, name: str, levels: tuple[str, ...], arms: list[str]) -> list[list[str]]:
    whole = [view.one("summary", arm=arm, variable=name, level="") for arm in arms]
    lines = {
        level: [_count(view.one("summary", arm=arm, variable=name, level=level)) for arm in arms] for level in levels
    }
    if not levels:
        places = max(1, decimals_for(whole[-1]["sd"], 2))

        def each(template: str, *statistics: str) -> list[str]:
            return [template.format(*(fixed(entry[statistic], places) for statistic in statistics)) for entry in whole]

        lines = {"n": [number(entry["n"]) for entry in whole], "Mean (SD)": each("{} ({})", "mean", "sd")}
        lines |= {
            "Median (Q1, Q3)": each("{} ({}, {})", "median", "q1", "q3"),
            "Min, max": each("{}, {}", "min", "max"),
        }
    rows = [[view.title(name), *[""] * len(arms)], *([INDENT + label, *cells] for label, cells in lines.items())]
    return rows + [[f"{INDENT}Missing", *(number(entry["missing"]) for entry in whole)]] * bool(whole[-1]["missing"])


def _events(view: Summary, columns: list[str]) -> Table:
    lines: dict[tuple[str, str], list[str]] = {}
    for entry in view.all("summary"):
        if entry["events"] >= 0:
            lines.setdefault((entry.group, entry.level), []).append(_count(entry))
    rows = [
        [INDENT * bool(group and term) + (term or group or "Any event"), *cells]
        for (group, term), cells in lines.items()
    ]
    where = (
        f" Events are those where {view.options.events.where}."
        if view.options.events and view.options.events.where
        else ""
    )
    note = f"A subject counts once in each line. Percentages are of N. Lines are in order of total frequency.{where}"
    return Table(
        "events", view.options.title or "Subjects with events", ["Organ class and term", *columns], rows, [note]
    )
