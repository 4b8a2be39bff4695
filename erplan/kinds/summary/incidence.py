"""Counts the patients with events in each line of a table: their share, worst grade, rate and risk difference."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from erplan.kinds.summary.event_options import Events
from erplan.kinds.summary.events import CountedEvents
from erplan.kinds.summary.terms import ANY_EVENT, DESCRIPTIVE, MIETTINEN_NURMINEN, SUMMARY, UNGRADED, WORST_GRADE
from erplan.results import Results
from erplan.terms import DIFFERENCE
from erplan.trial.checked import levels_of

_EMPTY_ARM = "an arm has no patients"


class EventLine(NamedTuple):
    """A line of a table, by its labels in results.csv."""

    variable: str
    group: str | None = None
    level: str | None = None


@dataclass(frozen=True)
class Tally:
    """One arm in one line. `time_after_onset` is the part of its time at risk that follows patients' first events."""

    patients: int = 0
    events: int = 0
    time_after_onset: float = 0.0


@dataclass(frozen=True)
class Incidence:
    """`affected` has a row for each line and patient with an event in it. `tallies` are by arm, with None for all."""

    options: Events
    patients: pl.DataFrame
    grades: list[str]
    affected: pl.DataFrame
    tallies: dict[str | None, dict[EventLine, Tally]]
    lines: list[EventLine]

    @classmethod
    def of(cls, options: Events, events: CountedEvents, patients: pl.DataFrame) -> "Incidence":
        affected = (
            _in_each_of_its_lines(options, events)
            .group_by(*EventLine._fields, "subject", maintain_order=True)
            .agg(events=pl.len(), worst=pl.col("grade").to_physical().max(), first_onset=pl.col("onset").min())
            .join(patients, on="subject", maintain_order="left")
        )
        arms = (*levels_of(patients["arm"]), None)
        tallies = {arm: _tallies(_of_arm(affected, arm)) for arm in arms}
        sizes = {arm: len(_of_arm(patients, arm)) for arm in arms}
        overview = [EventLine(name) for name in options.overview]
        terms = _term_lines(options, events.listed_terms, tallies, sizes)
        return cls(options, patients, events.grades, affected, tallies, [EventLine(ANY_EVENT), *overview, *terms])

    def add_counts(self, results: Results, arm: str | None) -> None:
        patients = _of_arm(self.patients, arm)
        total_time = float(patients["time_at_risk"].sum()) if self.options.time_at_risk else None
        if total_time is not None:
            results.add(DESCRIPTIVE, SUMMARY, {"time_at_risk": total_time}, arm=arm)
        for line in self.lines:
            tally = self.tallies[arm].get(line, Tally())
            counts = {"n": tally.patients, "percent": percent_of(tally.patients, len(patients)), "events": tally.events}
            rates = {} if total_time is None else self._rates(tally, total_time)
            results.add(DESCRIPTIVE, SUMMARY, counts | rates, arm=arm, **line._asdict())
        if self.options.grade:
            self._add_worst_grades(results, arm, len(patients))

    def add_differences(self, results: Results, control: str, confidence: float) -> None:
        n0 = len(_of_arm(self.patients, control))
        for arm in levels_of(self.patients["arm"]):
            n1 = len(_of_arm(self.patients, arm))
            for line in self.lines if arm != control else ():
                x1, x0 = (self.tallies[name].get(line, Tally()).patients for name in (arm, control))
                statistics = _risk_difference(x1, n1, x0, n0, confidence)
                place = {"arm": arm, "versus": control, **line._asdict()}
                results.add(MIETTINEN_NURMINEN, DIFFERENCE, statistics, reason="" if n1 and n0 else _EMPTY_ARM, **place)

    def _rates(self, tally: Tally, total_time: float) -> dict[str, float | None]:
        """rate = per x patients with the event / time at risk, and event_rate = per x events / total time.

        The time at risk is the total time; or, where onsets are known, it ends at each patient's first event. That is
        the exposure-adjusted incidence rate of Liu et al. (2006).
        """
        assert self.options.time_at_risk
        per = self.options.time_at_risk.per
        time_at_risk = total_time - tally.time_after_onset
        is_positive = time_at_risk > 1e-12 * total_time
        return {
            "time_at_risk": time_at_risk if is_positive else 0,
            "rate": per * tally.patients / time_at_risk if is_positive else None,
            "event_rate": per * tally.events / total_time if total_time else None,
        }

    def _add_worst_grades(self, results: Results, arm: str | None, size: int) -> None:
        """A patient counts at the worst of their known grades, and as not graded only if the line has none for them."""
        rows = _of_arm(self.affected, arm).select(*EventLine._fields, "worst").iter_rows()
        counts = Counter((EventLine(*line), worst) for *line, worst in rows)
        grades: dict[int | None, str] = dict(enumerate(self.grades))
        if self.affected["worst"].has_nulls():
            grades[None] = UNGRADED
        for line in self.lines:
            if line.variable in self.options.overview and not (line.group or line.level):
                continue
            for worst, grade in grades.items():
                statistics = {"n": counts[line, worst], "percent": percent_of(counts[line, worst], size)}
                results.add(
                    DESCRIPTIVE, WORST_GRADE, statistics, arm=arm, group=line.group, level=line.level, variable=grade
                )


def percent_of(n: int, size: int) -> float | None:
    return 100 * n / size if size else None


def _of_arm(frame: pl.DataFrame, arm: str | None) -> pl.DataFrame:
    return frame if arm is None else frame.filter(arm=arm)


def _in_each_of_its_lines(options: Events, events: CountedEvents) -> pl.DataFrame:
    """An event belongs to `any event`, to each line of the overview that it meets, to its class and to its term."""
    nothing = pl.lit(None, pl.String)

    def labelled(rows: pl.DataFrame, variable: str, group: pl.Expr = nothing, level: pl.Expr = nothing) -> pl.DataFrame:
        return rows.select("subject", "grade", "onset", variable=pl.lit(variable), group=group, level=level)

    lines = [labelled(events.rows, ANY_EVENT)]
    lines += [labelled(events.rows.filter(meets), meets.name) for meets in events.overview]
    if len(options.terms) == 2:
        lines.append(labelled(events.rows, options.terms[0], pl.col("organ_class")))
    if options.terms:
        lines.append(labelled(events.rows, options.terms[-1], pl.col("organ_class"), pl.col("term")))
    return pl.concat(lines)


def _tallies(affected: pl.DataFrame) -> dict[EventLine, Tally]:
    time = pl.col("time_at_risk") if "time_at_risk" in affected.columns else pl.lit(None, pl.Float64)
    totals = affected.group_by(*EventLine._fields).agg(
        pl.len(), pl.sum("events"), after=(time - pl.col("first_onset")).sum()
    )
    return {EventLine(*line): Tally(n, events, after) for *line, n, events, after in totals.iter_rows()}


def _term_lines(
    options: Events,
    listed_terms: tuple[str, ...],
    tallies: dict[str | None, dict[EventLine, Tally]],
    sizes: dict[str | None, int],
) -> list[EventLine]:
    """Each organ class followed by its terms, with the commonest of each first, and ties in alphabetical order."""
    arms: list[str | None] = [arm for arm in sizes if arm is not None] or [None]

    def patients(line: EventLine, arm: str | None = None) -> int:
        return tallies[arm].get(line, Tally()).patients

    def is_common(line: EventLine) -> bool:
        least = options.at_least
        return least is None or any(least.is_reached(patients(line, arm), sizes[arm]) for arm in arms)

    def commonest_first(line: EventLine) -> tuple[int, str]:
        return -patients(line), line.level or line.group or ""

    terms = {line for line in tallies[None] if line.level}
    terms |= {EventLine(options.terms[0], level=term) for term in listed_terms}
    common = sorted(filter(is_common, terms), key=commonest_first)
    if len(options.terms) < 2:
        return common
    by_class: dict[EventLine, list[EventLine]] = {}
    for line in common:
        by_class.setdefault(EventLine(options.terms[0], line.group), []).append(line)
    return [line for heading in sorted(by_class, key=commonest_first) for line in (heading, *by_class[heading])]


@cache
def _risk_difference(x1: int, n1: int, x0: int, n0: int, confidence: float) -> dict[str, float]:
    """x1 / n1 - x0 / n0, with Miettinen and Nurminen's limits. Most lines of a long table have the same few counts."""
    from erplan.models.two_by_two import ScoreDifference, TwoByTwo

    table = TwoByTwo.of(np.array([[x1, x0]], float), np.array([[n1, n0]], float), arm=0, versus=1)
    found = ScoreDifference(table).tested(confidence)
    return {name: found[name] for name in ("estimate", "lower", "upper")}
