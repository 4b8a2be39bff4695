"""What a search for subgroups may claim, and those claims in sentences."""

from dataclasses import dataclass

from erplan.kinds.subgroups import terms
from erplan.kinds.subgroups.options import SubgroupsOptions
from erplan.report.comparisons import Quantity, Writer
from erplan.report.naming import outcome_name
from erplan.report.numbers import capitalised
from erplan.report.sentences import Sentences
from erplan.report.view import Entry, View

Subgroups = View[SubgroupsOptions]
SENTENCES = Sentences(__file__)
NAMES = {
    "deeprab": "DeepRAB",
    "causal_forest": "Causal forest",
    "xgboost_ml": "XGBoostML",
    "lrmo": "LRMO",
    "lrmc": "LRMC",
}
_MEASURES = {
    "continuous": Quantity(terms.AVERAGE_EFFECT, "Difference in means", "value"),
    "binary": Quantity(terms.AVERAGE_EFFECT, "Risk difference", "percent"),
    "time_to_event": Quantity(terms.AVERAGE_EFFECT, "Difference in mean event-free time", "value"),
}
_LEAST_AGREEMENT = 0.5


@dataclass(frozen=True)
class Claims:
    """Without evidence that the effect varies, no covariate and no subgroup is named."""

    view: Subgroups

    @property
    def test(self) -> Entry:
        return self.view.one(terms.HETEROGENEITY, method=self.view.first_method)

    @property
    def is_nominally_significant(self) -> bool:
        return self.test["p_value"] < terms.LEVEL

    @property
    def varies(self) -> bool:
        """`rejected` has a value only where the test is in a family of hypotheses."""
        return self.is_nominally_significant and self.test["rejected"] != 0

    @property
    def constant_ratio(self) -> Entry | None:
        """The test of the ratio that is likeliest to be the same for all, if the data allow that any is."""
        allowed = [test for test in self.view.all(terms.RATIO_HETEROGENEITY) if test["p_value"] >= terms.LEVEL]
        return max(allowed, key=lambda test: test["p_value"], default=None)

    @property
    def predictive(self) -> list[Entry]:
        if not self.varies:
            return []
        named = [entry for entry in self.view.all(terms.PREDICTIVE) if entry["adjusted_p_value"] < terms.LEVEL]
        return sorted(named, key=lambda entry: entry["adjusted_p_value"])

    @property
    def thirds(self) -> list[Entry]:
        return self.view.all(terms.SUBGROUP_EFFECT, method=self.view.first_method)

    @property
    def rule(self) -> str:
        """The rule in words, if the patients who did not choose it bear it out; otherwise nothing."""
        check = self.rule_effect(terms.DIFFERENCE)
        gain = check["estimate"] if self.view.options.better == "higher" else -check["estimate"]
        is_borne_out = gain > 0 and check["p_value"] < terms.LEVEL and check["agreement"] >= _LEAST_AGREEMENT
        if not (self.predictive and is_borne_out):
            return ""
        conditions = self.view.all(terms.RULE_CONDITION)
        return " ".join(f"{each.group} {self.view.title(each.variable)} {each.level}" for each in conditions).strip()

    def rule_effect(self, group: str) -> Entry:
        return self.view.one(terms.RULE_EFFECT, group=group)

    @property
    def writer(self) -> Writer:
        """Of any effect."""
        measure = _MEASURES[self.view.description.outcome_type or ""]
        return Writer.of(measure, self.view.all(terms.AVERAGE_EFFECT), self.view.options.outcome.unit)


def findings(claims: Claims) -> list[str]:
    view = claims.view
    predictive = [
        SENTENCES.text("covariate", name=view.title(entry.variable), entry=entry) for entry in claims.predictive
    ]
    return SENTENCES.paragraphs(
        "findings",
        claims=claims,
        outcome=capitalised(outcome_name(view)),
        average=view.one(terms.AVERAGE_EFFECT),
        predictive=predictive,
        terms=terms,
        first=NAMES[view.first_method],
    )
