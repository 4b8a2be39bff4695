"""What the report calls an analysis's outcome, exposure and models, and how it writes their numbers."""

import itertools
from dataclasses import dataclass
from functools import cached_property

from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.report.comparisons import Quantity, Writer
from erplan.report.naming import outcome_name
from erplan.report.numbers import capitalised, number
from erplan.report.sentences import Sentences
from erplan.report.shells import EmptyView
from erplan.report.view import Entry, View

ExposureResponse = View[ExposureResponseOptions]

SENTENCES = Sentences(__file__)
MODEL_NAMES = {
    terms.ADJUSTED: "Adjusted curve",
    terms.XGBOOST_SHAP: "XGBoost",
    terms.LINEAR: "Linear",
    terms.LOG_LINEAR: "Log-linear",
    terms.EMAX: "Emax",
    terms.COX: "Cox",
}
RATIO = Writer(Quantity(terms.HAZARD_RATIO, "Hazard ratio", "ratio"), decimals=2)

_LEAST_SUPPORT = 0.5  # the share of patients


@dataclass(frozen=True)
class Shown:
    """One analysis, as its findings, tables and figures speak of it."""

    view: ExposureResponse

    @property
    def options(self) -> ExposureResponseOptions:
        return self.view.options

    @property
    def is_risk(self) -> bool:
        return self.view.description.outcome_type != "continuous"

    @property
    def outcome(self) -> str:
        return capitalised(outcome_name(self.view))

    @property
    def exposure(self) -> str:
        return self.view.title(self.options.exposure)

    @property
    def measure(self) -> str:
        """What the curve gives, as in `mean` or `risk by 180 days`."""
        return SENTENCES.text("measure", shown=self)

    @property
    def axis(self) -> str:
        """The outcome, its measure and its unit."""
        unit = "%" if self.is_risk else self.options.outcome.unit
        return f"{self.outcome}: {self.measure}, {unit}" if unit else f"{self.outcome}: {self.measure}"

    @cached_property
    def writer(self) -> Writer:
        quantity = Quantity(terms.CURVE, "Response", "percent" if self.is_risk else "value")
        return Writer.of(quantity, self.view.all(terms.QUANTILE), self.options.outcome.unit)

    @property
    def leading_method(self) -> str:
        """The adjusted curve if the plan has it, and otherwise the first method that gave a curve."""
        with_a_curve = [method for method in (terms.ADJUSTED, *self.view.description.methods) if self.curve(method)]
        return with_a_curve[0] if with_a_curve else ""

    @property
    def is_contradicted(self) -> bool:
        return self.view.one(terms.DOSE_CHECK)["p_value"] < terms.CONFLICT_LEVEL

    def is_significant(self, test: Entry) -> bool:
        """At the level of the plan's intervals."""
        return test["p_value"] < round(1 - self.view.confidence, 12)

    def curve(self, method: str) -> list[Entry]:
        return self.view.all(terms.PLOTTED_CURVE if self.options.at else terms.CURVE, method=method)

    def doses(self) -> list[str]:
        """Tested and untested, from the lowest exposure up."""
        exposures = {entry.arm: entry["median"] for entry in self.view.all(terms.DOSE_EXPOSURE)}
        exposures |= {entry.arm: entry["median"] for entry in self.view.all(terms.PREDICTED_EXPOSURE)}
        return sorted(exposures, key=lambda dose: exposures[dose])

    def thin_stretches(self) -> list[tuple[float, float]]:
        """The stretches of exposure that fewer than half of the patients could plausibly have."""
        stretches = []
        support = self.view.all(terms.SUPPORT)
        for is_thin, run in itertools.groupby(support, lambda entry: entry["supported_share"] < _LEAST_SUPPORT):
            first, *others = run
            if is_thin and others:
                stretches.append((first.at, others[-1].at))
        return stretches

    def amount(self, value: float) -> str:
        """An exposure or a covariate's value within a label, where a shell would otherwise keep its digits."""
        return "xx" if isinstance(self.view, EmptyView) else number(value)

    def level_of_exposure(self, value: float) -> str:
        is_placebo = value == 0 and self.view.one(terms.ANALYSED)["on_placebo"] > 0
        return "placebo" if is_placebo else self.amount(value)

    def pair(self, contrast: Entry) -> str:
        return f"{self.level_of_exposure(contrast.at)} against {self.level_of_exposure(contrast['reference'])}"

    def covariate_change(self, entry: Entry) -> str:
        name = self.view.title(entry.variable) or "Each covariate"
        if entry.level:
            return f"{name}: {entry.level} against {entry.versus}"
        return f"{name}: {self.amount(entry.at)} against {self.amount(entry['reference'])}"
