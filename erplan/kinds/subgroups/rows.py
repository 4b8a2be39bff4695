"""Writes what a search for subgroups found as rows of results.csv."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.kinds.subgroups import terms
from erplan.kinds.subgroups.fitting import MethodFits
from erplan.kinds.subgroups.ranking import Ranking
from erplan.kinds.subgroups.rules import CheckedRule
from erplan.kinds.subgroups.splits import Splits
from erplan.kinds.subgroups.verdict import HeterogeneityTests
from erplan.results import Results, Term

_TARGETED_SHARES = np.arange(1, 10) / 10


@dataclass(frozen=True)
class SubgroupRows:
    results: Results
    active: str
    control: str
    confidence: float
    splits: Splits

    def average_effect(self, estimates: Sequence[Estimate], n: int) -> None:
        self._estimate(terms.DOUBLY_ROBUST, terms.AVERAGE_EFFECT, self.splits.combined(estimates), {"n": n})

    def tests(self, tests: HeterogeneityTests, methods: Sequence[str], covariates: Sequence[str], n: int) -> None:
        """The global test needs no learner. It stands under every method, so that each has the trial's one verdict."""
        for method in methods:
            statistics = {"z": tests.difference.z, "p_value": tests.difference.p_value, "n": n}
            self._contrast(method, terms.HETEROGENEITY, statistics)
        for ratio, test in tests.ratios.items():
            statistics = {"z": test.z, "p_value": test.p_value}
            self._contrast(terms.SCORE_TEST, terms.RATIO_HETEROGENEITY, statistics, group=ratio)
        for name, p in zip(covariates, tests.predictive_p_values):
            self.results.add(terms.SCORE_TEST, terms.PREDICTIVE, {"adjusted_p_value": p}, variable=name)

    def ranking(self, method: str, rankings: Sequence[Ranking], sign: int) -> None:
        """Each row is a mean over the sequences. `sign` turns a benefit back into an effect."""
        self._estimate(method, terms.CALIBRATION, self.splits.combined([each.calibration() for each in rankings]))
        self._estimate(method, terms.RATE, self._mean_of([each.rate() for each in rankings]))
        for share in _TARGETED_SHARES:
            targeting = self._mean_of([each.targeting(share) for each in rankings])
            self._estimate(method, terms.TARGETING, targeting, at=share)
        gain = self._mean_of([each.gain_over_treating_all() for each in rankings])
        share_treated = np.mean([np.mean(each.benefit > 0) for each in rankings])
        self._estimate(method, terms.POLICY_GAIN, gain, {"share_treated": float(share_treated)})
        for index, third in enumerate(terms.THIRDS):
            inside = [sign * each.scores[each.groups(len(terms.THIRDS)) == index] for each in rankings]
            n = round(np.mean([len(scores) for scores in inside]))
            self._estimate(method, terms.SUBGROUP_EFFECT, self._mean_of(inside), {"n": n}, group=third)

    def comparison(self, method: str, ranking: Ranking, first_method: str, first: Ranking) -> None:
        """Paired differences from the first method, on one sequence."""
        rate = Estimate.mean_of(ranking.rate() - first.rate())
        gain = Estimate.mean_of(ranking.gain_over_treating_all() - first.gain_over_treating_all())
        self._estimate(method, terms.RATE_DIFFERENCE, rate, group=first_method)
        self._estimate(method, terms.POLICY_GAIN_DIFFERENCE, gain, group=first_method)

    def importance(self, method: str, covariates: Sequence[str], fits: MethodFits) -> None:
        importance = fits.importance()
        ranks = _ranks(importance)
        ranks_in_halves = np.array([_ranks(half) for half in fits.importance_in_halves()])
        for index, name in enumerate(covariates):
            statistics = {"estimate": importance[index], "rank": ranks[index]}
            if len(ranks_in_halves) > 1:
                places = ranks_in_halves[:, index]
                statistics |= {"top_three_share": np.mean(places <= 3), "median_rank": np.median(places)}
            self.results.add(method, terms.IMPORTANCE, statistics, variable=name)

    def rule(self, method: str, checked: CheckedRule | None) -> None:
        if checked is None:
            return
        rule = checked.rule
        for group, estimate, more in (
            (terms.MEETS_THE_RULE, checked.inside, {"n": float(checked.sizes[0])}),
            (terms.THE_OTHERS, checked.outside, {"n": float(checked.sizes[1])}),
            (terms.DIFFERENCE, checked.difference, {"agreement": checked.agreement}),
        ):
            self._estimate(method, terms.RULE_EFFECT, estimate, more, group=group, level=rule.text)
        for joined_by, condition in zip([None, rule.joined_by], rule.conditions):
            self.results.add(
                method,
                terms.RULE_CONDITION,
                {"n": condition.met.sum()},
                group=joined_by,
                variable=condition.covariate,
                level=condition.relation,
            )

    def _mean_of(self, by_sequence: Sequence[np.ndarray]) -> Estimate:
        return self.splits.combined([Estimate.mean_of(values) for values in by_sequence])

    def _estimate(
        self, method: str, term: Term, estimate: Estimate, more: Mapping[str, float] | None = None, **place: Any
    ) -> None:
        is_tested = "p_value" in term.statistics
        statistics = estimate.tested(self.confidence) if is_tested else estimate.interval(self.confidence)
        self._contrast(method, term, {**statistics, **(more or {})}, reason=estimate.reason, **place)

    def _contrast(self, method: str, term: Term, statistics: Mapping[str, float], **place: Any) -> None:
        self.results.add(method, term, statistics, arm=self.active, versus=self.control, **place)


def _ranks(importance: np.ndarray) -> np.ndarray:
    """From 1. Covariates that tie share the worst of their places."""
    return (importance >= importance[:, None]).sum(axis=1)
