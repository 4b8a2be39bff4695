"""Comparisons of arms in a report: how each quantity is written, and what a finding says of it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from erplan.plan.causal import ComparisonOptions
from erplan.report import numbers
from erplan.report.sentences import Sentences
from erplan.report.view import Entry
from erplan.results import Term

Side = Literal["higher", "lower"]

_SENTENCES = Sentences(__file__, "comparisons.j2")


@dataclass(frozen=True)
class Quantity:
    """A term as a report presents it. `of` is what is higher in the arm when the contrast is.

    A hazard `falls_as_outcome_rises`, since the outcome is the time. A test may have an estimate `beside` it. A
    quantity that `needs` a key is given only where the plan has that key.
    """

    term: Term
    title: str
    form: Literal["value", "percent", "ratio", "rate", "test"]
    of: str = ""
    falls_as_outcome_rises: bool = False
    beside: Term | None = None
    needs: str | None = None

    @property
    def null(self) -> float:
        return 1.0 if self.form == "ratio" else 0.0

    @property
    def name(self) -> str:
        """Within a sentence."""
        is_a_persons = self.title.startswith(("Fisher", "Gray", "Cochran"))
        return self.title if is_a_persons else self.title[0].lower() + self.title[1:]

    def better_side(self, better: Side | None) -> Side | None:
        """The plan's `better` is about the outcome. This is about the quantity."""
        if better is None or not self.falls_as_outcome_rises:
            return better
        return "lower" if better == "higher" else "higher"


def margin_problem(primary: Quantity, better: Side | None, margin: float | None) -> str:
    """What is wrong with a margin, or nothing. One on the wrong side would turn the test round unnoticed."""
    if margin is None:
        return ""
    if better is None:
        return 'A margin needs a direction. Add better = "higher" or "lower".'
    if primary.form == "test":
        return f"{primary.term.name!r} is a test without an estimate, so it has no margin. Choose another primary term."
    if primary.form == "ratio" and margin <= 0:
        return f"The {primary.name} is positive, and so is its margin. Write a ratio, such as 1.3 or 0.8."
    if primary.form == "percent" and abs(margin) >= 1:
        return "A risk difference lies between -1 and 1. Write 10 percentage points as 0.1 or -0.1."
    side = primary.better_side(better)
    is_on_the_better_side = margin > primary.null if side == "higher" else margin < primary.null
    if not is_on_the_better_side:
        return ""
    where = "below" if side == "higher" else "above"
    about_time = " For a time to event, `better` is about the time." if primary.falls_as_outcome_rises else ""
    return (
        f'With better = "{better}", a {side} {primary.name} is better, so the worst value that is still non-inferior '
        f"lies {where} {primary.null:g}, and {margin:g} does not. Correct one or the other.{about_time}"
    )


@dataclass(frozen=True)
class Writer:
    """Writes a quantity's numbers, all to one precision. Risks are percentages."""

    quantity: Quantity
    decimals: int
    unit: str = ""

    @classmethod
    def of(cls, quantity: Quantity, entries: Iterable[Entry], unit: str | None = None) -> "Writer":
        """A value gets the decimals that show two digits of the least standard error, and a rate three of its own."""
        if quantity.form in ("percent", "test"):
            return cls(quantity, 1)
        if quantity.form == "ratio":
            return cls(quantity, 3)
        entries = list(entries)
        errors = [entry["se"] for entry in entries if entry["se"] > 0]
        if errors and quantity.form == "value":
            return cls(quantity, max(numbers.decimals_for(min(errors), 2), 1), unit or "")
        sizes = [abs(entry["estimate"]) for entry in entries if abs(entry["estimate"]) > 0]
        return cls(quantity, max(numbers.decimals_for(max(sizes, default=1), 3), 1), unit or "")

    def number(self, value: float) -> str:
        if self.quantity.form == "ratio" and value >= 10_000:
            return ">9,999"
        return numbers.fixed(100 * value if self.quantity.form == "percent" else value, self.decimals)

    def limits(self, entry: Entry) -> str:
        if math.isnan(entry["lower"]) and math.isnan(entry["upper"]):
            return numbers.NOT_ESTIMABLE
        return f"{self.number(entry['lower'])}, {self.number(entry['upper'])}"

    def with_limits(self, entry: Entry) -> str:
        """As in `1.25 (0.40, 2.10)`."""
        if math.isnan(entry["estimate"]):
            return numbers.NOT_ESTIMABLE
        return f"{self.number(entry['estimate'])} ({self.limits(entry)})"

    def with_error(self, entry: Entry) -> str:
        if math.isnan(entry["estimate"]):
            return numbers.NOT_ESTIMABLE
        return f"{self.number(entry['estimate'])} ({self.number(entry['se'])})"

    def with_unit(self, value: float) -> str:
        unit = "percentage points" if self.quantity.form == "percent" else self.unit
        return f"{self.number(value)} {unit}".strip()

    @property
    def heading(self) -> str:
        return f"{self.quantity.title}, %" if self.quantity.form == "percent" else self.quantity.title


@dataclass(frozen=True)
class Verdict:
    """What the primary test of an arm against control comes to. `test` is its entry."""

    test: Entry
    quantity: Quantity
    options: ComparisonOptions

    @property
    def higher_arm(self) -> str | None:
        return {1: self.test.arm, -1: self.test.versus}.get(self.test["sign"])  # type: ignore[call-overload]

    @property
    def better_arm(self) -> str | None:
        side = self.quantity.better_side(self.options.better)
        if side is None or self.higher_arm is None:
            return None
        is_arm_better = (self.higher_arm == self.test.arm) == (side == "higher")
        return self.test.arm if is_arm_better else self.test.versus

    @property
    def is_tested(self) -> bool:
        return not math.isnan(self.test["p_value"])

    @property
    def is_nominally_significant(self) -> bool:
        return self.test["p_value"] < round(1 - self.options.confidence, 12)

    @property
    def is_nominally_non_inferior(self) -> bool:
        return self.test["p_non_inferiority"] < round(1 - self.options.confidence, 12) / 2

    @property
    def is_in_a_family(self) -> bool:
        return not math.isnan(self.test["rejected"])

    @property
    def is_rejected(self) -> bool:
        return self.test["rejected"] == 1


def comparison_finding(subject: str, verdict: Verdict, estimate: Entry, writer: Writer, adjusted: bool) -> str:
    """`subject` names the outcome. `estimate` is the entry that `writer` writes, which may be the test's own."""
    has_estimate = writer.quantity.form != "test" and not math.isnan(estimate["estimate"])
    return _SENTENCES.text(
        "finding",
        subject=subject,
        verdict=verdict,
        estimate=estimate,
        has_estimate=has_estimate,
        has_limits=has_estimate and not math.isnan(estimate["lower"]),
        writer=writer,
        adjusted=adjusted,
    )


def testing_method(options: ComparisonOptions, primary: Quantity) -> list[str]:
    """The level, the direction and the margin, in words."""
    side = primary.better_side(options.better)
    return _SENTENCES.paragraphs("testing", options=options, primary=primary, side=side)
