"""An analysis's results for one parameter, as its tables, figures and findings read them."""

import re
from dataclasses import dataclass
from functools import cached_property

from erplan.kinds.repeated_measures import terms
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.kinds.repeated_measures.quantities import DIFFERENCE_IN_MEANS, METHOD_NAMES, STRUCTURE_NAMES
from erplan.report.comparisons import Writer
from erplan.report.naming import outcome_name
from erplan.report.numbers import capitalised
from erplan.report.sentences import Sentences
from erplan.report.shells import EmptyView
from erplan.report.view import Entry, View
from erplan.terms import DIFFERENCE, MEAN, PATIENTS

RepeatedMeasures = View[RepeatedMeasuresOptions]

SENTENCES = Sentences(__file__)
NAMES = {"methods": METHOD_NAMES, "structures": STRUCTURE_NAMES}


@dataclass(frozen=True)
class ShownParameter:
    """`parameter` is empty where the plan has no such key. `suffix` tells the parameters' files apart."""

    view: RepeatedMeasures
    parameter: str
    suffix: str

    @property
    def options(self) -> RepeatedMeasuresOptions:
        return self.view.options

    @property
    def methods(self) -> tuple[str, ...]:
        return self.view.description.methods

    @property
    def arms(self) -> tuple[str, ...]:
        return self.view.description.levels

    @property
    def control(self) -> str:
        return self.arms[0]

    @property
    def others(self) -> tuple[str, ...]:
        return self.arms[1:]

    @property
    def is_shell(self) -> bool:
        return isinstance(self.view, EmptyView)

    @cached_property
    def visits(self) -> list[str]:
        if self.is_shell:
            return ["Each other visit", self.options.primary_visit or "Last visit"]
        return self.view.distinct(terms.SUMMARY, "visit")

    @property
    def primary_visit(self) -> str:
        return self.options.primary_visit or self.visits[-1]

    @property
    def outcome(self) -> str:
        """The outcome's name, with the parameter's."""
        name = self.options.outcome.label or self.options.outcome_column if self.is_shell else outcome_name(self.view)
        return ", ".join(filter(None, [capitalised(name), self.parameter]))

    @property
    def outcome_axis(self) -> str:
        return f"{self.outcome} ({self.options.outcome.unit})" if self.options.outcome.unit else self.outcome

    @cached_property
    def writer(self) -> Writer:
        """Means and their differences share one precision, by every method."""
        entries = [entry for term in (MEAN, DIFFERENCE) for entry in self.view.all(term)]
        return Writer.of(DIFFERENCE_IN_MEANS, entries, self.options.outcome.unit)

    def visit_name(self, visit: str) -> str:
        """A bare number follows its column's name, as in `week 24`."""
        return f"{self.view.title(self.options.visit)} {visit}" if re.fullmatch(r"-?[\d.]+", visit) else visit

    def patients(self, arm: str, method: str | None = None) -> Entry:
        return self.view.one(PATIENTS, method=method or self.methods[0], arm=arm)

    def primary(self, method: str, arm: str) -> Entry:
        return self.view.one(DIFFERENCE, method=method, arm=arm, versus=self.control, visit=self.primary_visit)

    def structures(self, method: str) -> list[Entry]:
        """Those tried for all the patients, in order."""
        return [] if self.is_shell else self.view.all(terms.STRUCTURE, method=method, variable="")


def parameters_of(view: RepeatedMeasures) -> list[ShownParameter]:
    if isinstance(view, EmptyView):
        return [ShownParameter(view, "Each parameter" if view.options.parameter else "", "")]
    labels = view.distinct(PATIENTS, "parameter")
    return [
        ShownParameter(view.within(parameter=parameter), parameter, f"-part-{number}" if len(labels) > 1 else "")
        for number, parameter in enumerate(labels, 1)
    ]
