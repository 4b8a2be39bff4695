"""The rows that compare two exposures, and those that compare two values of a covariate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.inference.rubin import pooled
from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.hazards import HazardModel
from erplan.kinds.exposure_response.observations import Observations, Scenario
from erplan.kinds.exposure_response.standardisation import ResponseModel, responses, responses_at
from erplan.plan.common import label
from erplan.results import Place, Results, Term
from erplan.trial.checked import levels_of

MOST_COVARIATES = 20
_MOST_LEVELS = 10
_NO_LOGARITHM = Estimate.not_estimable("the trial has no placebo, and an exposure of zero has no logarithm")


@dataclass(frozen=True)
class ExposurePair:
    """`versus` tells a pair's rows from those of another that is `at` the same exposure."""

    reference: float
    at: float
    versus: str | None = None

    def add(
        self, results: Results, method: str, term: Term, found: Estimate, data: Observations, confidence: float
    ) -> None:
        is_inside = (
            data.exposure.min() <= min(self.reference, self.at) and max(self.reference, self.at) <= data.exposure.max()
        )
        statistics = found.tested(confidence) | {"reference": self.reference, "extrapolated": not is_inside}
        results.add(method, term, statistics, at=self.at, versus=self.versus, reason=found.reason)


def stated_pairs(contrasts: Sequence[tuple[float, float]]) -> list[ExposurePair]:
    seconds = [at for _, at in contrasts]
    return [ExposurePair(first, at, label(first) if seconds.count(at) > 1 else None) for first, at in contrasts]


def usual_pair(data: Observations) -> ExposurePair:
    """The median exposure against placebo, or without placebo the 90th centile against the 10th."""
    low, median, high = np.quantile(data.exposure[data.exposure > 0], [0.1, 0.5, 0.9], method="nearest")
    if data.has_placebo:
        return ExposurePair(0.0, median)
    return ExposurePair(low, high) if low < high else ExposurePair(data.exposure.min(), data.exposure.max())


def add_contrasts(
    results: Results, method: str, models: Sequence[ResponseModel], pairs: Sequence[ExposurePair], confidence: float
) -> None:
    for pair in pairs:
        found = _NO_LOGARITHM
        if models[0].is_defined_at(min(pair.reference, pair.at)):
            found = responses_at(models, [pair.reference, pair.at]).difference(pair.at, pair.reference)
        pair.add(results, method, terms.CONTRAST, found, models[0].data, confidence)


def add_e_values(
    results: Results, models: Sequence[ResponseModel], pairs: Sequence[ExposurePair], confidence: float
) -> None:
    sd = models[0].data.y.std(ddof=1)
    for pair in pairs:
        found = responses_at(models, [pair.reference, pair.at]).e_values(pair.at, pair.reference, sd, confidence)
        results.add(terms.ADJUSTED, terms.E_VALUE, found, at=pair.at, versus=pair.versus)


def add_relative_hazards(
    results: Results, models: Sequence[HazardModel], pairs: Sequence[ExposurePair], confidence: float
) -> None:
    data = models[0].data
    for pair in pairs:
        found = _NO_LOGARITHM
        if data.has_a_logarithm(min(pair.reference, pair.at)):
            found = pooled([model.ratio(data.at(pair.at), data.at(pair.reference)) for model in models])
        pair.add(results, terms.COX, terms.RELATIVE_HAZARD, found, data, confidence)


@dataclass(frozen=True)
class CovariateChange:
    """Everyone at one value of a covariate against everyone at a reference, with all else as it was observed."""

    variable: str
    value: float | str
    reference: float | str

    def scenarios(self, data: Observations) -> tuple[Scenario, Scenario]:
        return self._with(data, self.value), self._with(data, self.reference)

    def add(self, results: Results, method: str, term: Term, found: Estimate, confidence: float) -> None:
        statistics = found.tested(confidence)
        place: Place
        if isinstance(self.reference, str):
            place = {"level": str(self.value), "versus": self.reference}
        else:
            place = {"at": float(self.value)}
            statistics["reference"] = self.reference
        place["variable"] = self.variable
        results.add(method, term, statistics, reason=found.reason, **place)

    def _with(self, data: Observations, value: float | str) -> Scenario:
        """A number is in the first of its columns, and any second one marks it as missing."""
        x = data.covariates.x.copy()
        own = [j for j, column in enumerate(data.covariates.columns) if column.variable == self.variable]
        if isinstance(value, str):
            x[:, own] = [data.covariates.columns[j].level == value for j in own]
        else:
            x[:, own] = 0
            x[:, own[0]] = value
        return replace(data.as_observed, covariates=replace(data.covariates, x=x))


def covariate_changes(covariates: Sequence[pl.Series]) -> Iterator[CovariateChange]:
    """A number's 5th and 95th centiles against its median, and each level of a category against the first."""
    for covariate in covariates[:MOST_COVARIATES]:
        levels = levels_of(covariate)
        known = covariate.drop_nulls()
        if levels:
            held = [level for level in levels if (known == level).any()]
            others = held[1:] if len(held) <= _MOST_LEVELS else []
            yield from (CovariateChange(covariate.name, level, held[0]) for level in others)
        elif known.n_unique() == 2:
            low, high = known.unique().sort()
            yield CovariateChange(covariate.name, high, low)
        else:
            low, median, high = np.quantile(known.to_numpy(), [0.05, 0.5, 0.95], method="nearest")
            yield from (CovariateChange(covariate.name, value, median) for value in (low, high) if value != median)


def add_covariate_effects(
    results: Results, method: str, models: Sequence[ResponseModel], covariates: Sequence[pl.Series], confidence: float
) -> None:
    for change in covariate_changes(covariates):
        differences = []
        for model in models:
            changed, reference = change.scenarios(model.data)
            both = responses([model], {"changed": [changed], "reference": [reference]})
            differences.append(both.difference("changed", "reference"))
        change.add(results, method, terms.COVARIATE_EFFECT, pooled(differences), confidence)


def add_covariate_hazard_ratios(
    results: Results, models: Sequence[HazardModel], covariates: Sequence[pl.Series], confidence: float
) -> None:
    for change in covariate_changes(covariates):
        ratio = pooled([model.ratio(*change.scenarios(model.data)) for model in models])
        change.add(results, terms.COX, terms.COVARIATE_HAZARD_RATIO, ratio, confidence)
