"""An analysis's results for one parameter at one visit, as its tables, figures and findings read them."""

from dataclasses import dataclass

from erplan.kinds.effect.options import EffectOptions
from erplan.kinds.effect.specification import Specification
from erplan.report.comparisons import Quantity, Writer
from erplan.report.shells import EmptyView
from erplan.report.view import Entry, View
from erplan.terms import DIFFERENCE, MEAN, PATIENTS

Effect = View[EffectOptions]


@dataclass(frozen=True)
class ShownPart:
    """`parameter` and `visit` are empty where the plan has no such key. `suffix` tells the parts' files apart."""

    view: Effect
    specification: Specification
    parameter: str
    visit: str
    suffix: str

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.parameter, self.visit]))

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
    def first_method(self) -> str:
        return self.specification.methods[0]

    @property
    def is_adjusted(self) -> bool:
        """Whether `adjusted` has anything to adjust for. Otherwise it is the same as `unadjusted`."""
        return bool(self.view.description.covariates or (self.is_shell and self.view.options.model_columns))

    @property
    def is_shell(self) -> bool:
        return isinstance(self.view, EmptyView)

    def titled(self, title: str) -> str:
        return f"{title}: {self.label}" if self.label else title

    def patients(self, arm: str) -> Entry:
        return self.view.one(PATIENTS, method=self.first_method, arm=arm)

    def contrast(self, method: str, quantity: Quantity, arm: str, versus: str | None = None) -> Entry:
        return self.view.one(quantity.term, method=method, arm=arm, versus=versus or self.control)

    def writer(self, method: str, quantity: Quantity) -> Writer:
        """Means and their differences share one precision."""
        together = (MEAN, DIFFERENCE) if quantity.form == "value" else (quantity.term,)
        entries = [entry for term in together for entry in self.view.all(term, method=method)]
        return Writer.of(quantity, entries, self.view.options.outcome.unit)


def parts_of(view: Effect) -> list[ShownPart]:
    options = view.options
    specification = Specification.of(options, view.description)
    if isinstance(view, EmptyView):
        parameter = "Each parameter" if options.parameter else ""
        return [ShownPart(view, specification, parameter, "Each visit" if options.visit else "", "")]
    labels = list(dict.fromkeys((entry.parameter, entry.visit) for entry in view.all(PATIENTS)))
    parts = []
    for number, (parameter, visit) in enumerate(labels, 1):
        suffix = f"-part-{number}" if len(labels) > 1 else ""
        parts.append(ShownPart(view.within(parameter=parameter, visit=visit), specification, parameter, visit, suffix))
    return parts
