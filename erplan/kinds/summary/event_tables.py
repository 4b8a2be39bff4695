"""The tables of a summary's events: the overview, by worst grade, rates, and by term with risk differences."""

from collections.abc import Sequence
from dataclasses import dataclass

from erplan.kinds.summary import cells
from erplan.kinds.summary.cells import SENTENCES, TOTAL, Summary, row
from erplan.kinds.summary.event_options import Events
from erplan.kinds.summary.terms import ANY_EVENT, SUMMARY, UNGRADED, WORST_GRADE
from erplan.report.blocks import Span, Table
from erplan.report.comparisons import Quantity, Writer
from erplan.report.numbers import count_with_percent, decimals_for, fixed, level, number
from erplan.report.view import Entry
from erplan.terms import DIFFERENCE

RISK_DIFFERENCE = Writer.of(Quantity(DIFFERENCE, "Risk difference", "percent"), ())


@dataclass(frozen=True)
class ShownLine:
    """A line of events, with its labels in results.csv."""

    view: Summary
    variable: str
    group: str = ""
    level: str = ""

    @property
    def label(self) -> str:
        if self.variable == ANY_EVENT:
            return "Any event"
        return self.level or self.group or self.view.title(self.variable)

    @property
    def depth(self) -> int:
        return 1 if self.group and self.level else 0

    def entry(self, arm: str) -> Entry:
        labels = {"variable": self.variable, "group": self.group, "level": self.level}
        return self.view.one(SUMMARY, arm=arm, **labels)

    def count(self, arm: str) -> str:
        entry = self.entry(arm)
        return count_with_percent(entry["n"], entry["percent"])

    def at_grade(self, arm: str, grade: str) -> Entry:
        return self.view.one(WORST_GRADE, arm=arm, group=self.group, level=self.level, variable=grade)

    def difference(self, arm: str) -> Entry:
        return self.view.one(DIFFERENCE, arm=arm, variable=self.variable, group=self.group, level=self.level)


@dataclass(frozen=True)
class ShownEvents:
    """`control` is None where there are no risk differences."""

    view: Summary
    options: Events
    control: str | None
    any_event: ShownLine
    overview: list[ShownLine]
    by_term: list[ShownLine]

    @classmethod
    def of(cls, view: Summary, options: Events) -> "ShownEvents":
        if not options.terms:
            by_term = []
        elif not cells.is_shell(view):
            entries = [entry for entry in view.all(SUMMARY, arm=TOTAL) if entry["events"] >= 0]
            by_term = [ShownLine(view, e.variable, e.group, e.level) for e in entries if e.group or e.level]
        elif len(options.terms) == 1:
            by_term = [ShownLine(view, "", level="Each term")]
        else:
            by_term = [ShownLine(view, "", "Each organ class", term) for term in ("", "Each term")]
        overview = [ShownLine(view, name) for name in options.overview]
        control = view.options.control_among(view.description.levels)
        return cls(view, options, control, ShownLine(view, ANY_EVENT), overview, by_term)

    @property
    def compared_arms(self) -> list[str]:
        return [arm for arm in self.view.description.levels if arm != self.control] if self.control else []

    @property
    def terms(self) -> list[ShownLine]:
        return [line for line in self.by_term if line.level]

    @property
    def grades(self) -> list[str]:
        """From the mildest to the worst."""
        if cells.is_shell(self.view):
            return [pool.label for pool in self.options.pools] or ["Each grade"]
        return [grade for grade in self.view.distinct(WORST_GRADE, "variable") if grade != UNGRADED]

    @property
    def stub_heading(self) -> str:
        return ["", "Term", "Organ class and term"][len(self.options.terms)]

    def titled(self, title: str) -> str:
        if self.view.options.title:  # which is printed above it, and the notes give any `at_least`
            return title
        return SENTENCES.text("events_title", title=title, events=self.options, has_arms=bool(self.view.options.by))

    def notes(self, macro: str, by_term: bool, **values: object) -> list[str]:
        notes = SENTENCES.paragraphs(macro, events=self.options, **values)
        is_empty = not self.any_event.entry(TOTAL)["n"]
        has_arms = bool(self.view.options.by)
        shared = {"by_term": by_term, "is_empty": is_empty, "has_arms": has_arms}
        return notes + SENTENCES.paragraphs("lines_notes", events=self.options, **shared)


def event_tables(events: ShownEvents) -> list[Table]:
    """The tables by grade and of rates hold the plain counts too, so those get a table only for their differences."""
    options = events.options
    tables = []
    if events.overview:
        tables.append(_counts_table(events, "overview", "Overview of events", events.overview))
    if options.grade:
        tables.append(_grades_table(events))
    are_counts_shown = bool(options.grade or options.time_at_risk) and not events.control
    is_any_event_shown = bool(tables or options.time_at_risk)
    if (options.terms and not are_counts_shown) or not is_any_event_shown:
        tables.append(_counts_table(events, "events", events.titled("Patients with events"), events.by_term))
    if options.time_at_risk:
        tables.append(_rates_table(events))
    return tables


def _counts_table(events: ShownEvents, name: str, title: str, lines: Sequence[ShownLine]) -> Table:
    view = events.view
    arms = cells.arms_and_total(view)
    rows = []
    for line in (events.any_event, *lines):
        differences = [RISK_DIFFERENCE.with_limits(line.difference(arm)) for arm in events.compared_arms]
        rows.append(row(line.depth, line.label, [*map(line.count, arms), *differences]))
    by_term = name == "events"
    columns = [
        events.stub_heading if by_term else "",
        *(cells.heading(view, arm) for arm in arms),
        *events.compared_arms,
    ]
    spans = []
    if events.control:
        differences_heading = f"Difference from {events.control}, % ({level(view.confidence)} CI)"
        spans = [Span("Patients, n (%)", len(arms)), Span(differences_heading, len(events.compared_arms))]
    notes = events.notes("counts_notes", by_term, has_differences=bool(events.control))
    return Table(name, title, columns, rows, notes, spans=spans)


def _grades_table(events: ShownEvents) -> Table:
    """Each line has the patients with any grade, and under it those with each grade as their worst."""
    view = events.view
    arms = cells.arms_and_total(view)
    grades = [*events.grades, UNGRADED]
    rows = []
    for line in (events.any_event, *events.by_term):
        rows.append(row(line.depth, line.label, [line.count(arm) for arm in arms]))
        depth = 2 if len(events.options.terms) == 2 else 1  # below the terms, so as not to be taken for one
        for grade in grades:
            entries = [line.at_grade(arm, grade) for arm in arms]
            is_always_shown = line is events.any_event and grade != UNGRADED
            if is_always_shown or entries[-1]["n"] > 0:
                label = f"Grade {grade}" if grade[0].isdigit() else grade
                rows.append(row(depth, label, [count_with_percent(entry["n"], entry["percent"]) for entry in entries]))
    columns = [f"{events.stub_heading}\nWorst grade".strip(), *(cells.heading(view, arm) for arm in arms)]
    notes = events.notes("grades_notes", True, grade=view.title(events.options.grade))
    return Table("worst-grade", events.titled("Patients with events, by worst grade"), columns, rows, notes)


def _rates_table(events: ShownEvents) -> Table:
    view = events.view
    time = events.options.time_at_risk
    assert time
    arms = cells.arms_or_total(view)
    lines = [events.any_event, *events.overview, *events.by_term]
    rates = [line.entry(arm)["rate"] for line in lines for arm in arms]
    rate_decimals = max(decimals_for(min((rate for rate in rates if rate > 0), default=1), 2), 1)
    if cells.is_shell(view):
        rate_decimals = 1

    def with_rate(count: float, rate: float) -> str:
        return f"{number(count)} ({fixed(rate, rate_decimals)})" if count else "0"

    def of_arm(entry: Entry) -> list[str]:
        own_time = [fixed(entry["time_at_risk"], 1)] if time.onset else []
        return [*own_time, with_rate(entry["n"], entry["rate"]), with_rate(entry["events"], entry["event_rate"])]

    headings = [*(["Time at risk"] if time.onset else []), "Patients\nn (rate)", "Events\nn (rate)"]
    totals = [fixed(cells.population(view, arm)["time_at_risk"], 1) for arm in arms]
    unit = "patient-years" if time.unit else "patient-time"
    rows = [row(0, f"Total {unit}", [cell for total in totals for cell in (total, *[""] * (len(headings) - 1))])]
    rows += [row(line.depth, line.label, [cell for arm in arms for cell in of_arm(line.entry(arm))]) for line in lines]
    column = view.title(time.column) if time.column.isidentifier() else "the plan's time at risk"
    notes = events.notes("rates_notes", True, time=time, column=column)
    columns = [events.stub_heading, *(headings * len(arms))]
    spans = cells.arm_spans(view, len(headings))
    return Table("rates", events.titled("Rates of events by time at risk"), columns, rows, notes, spans=spans)
