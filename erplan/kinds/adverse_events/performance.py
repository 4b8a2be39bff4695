"""The rows that say how well each model predicts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np
import polars as pl

from erplan.inference.proportions import quantile_bins, reliability
from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.forecast import Confusion, Forecast, percentile_interval
from erplan.kinds.adverse_events.terms import CARRY_FORWARD, ISOTONIC, MARKOV, SELECTED
from erplan.precision import SIGNIFICANT_DIGITS, with_exact_ties
from erplan.results import Place, Results, Term
from erplan.seeds import Seed

Forecasts = Mapping[str, Forecast]  # by method, all of the same visits

_PERIODS = 8  # of the predictive check: enough to show a drift, with an eighth of the visits in each


@dataclass(frozen=True)
class Scorecard:
    """Adds the scores of forecasts to an analysis's results."""

    results: Results
    grades: tuple[str, ...]
    confidence: float

    def add_overall(self, forecasts: Forecasts, seed: Seed) -> None:
        for method, forecast in forecasts.items():
            confusion = Confusion.of(forecast, seed.rng())
            self._add_scores(terms.OVERALL, method, forecasts, confusion)
            self._add_by_grade(terms.PRECISION, method, confusion.precision(), confusion.predicted[0], "predicted")
            self._add_by_grade(terms.RECALL, method, confusion.recall(), confusion.observed[0], "observed")

    def add_within(self, forecasts: Forecasts, seed: Seed, **place: Unpack[Place]) -> None:
        """The selected model and the baselines, in a held-out cohort or a subgroup."""
        for method in (SELECTED, MARKOV, CARRY_FORWARD):
            self._add_scores(terms.WITHIN, method, forecasts, Confusion.of(forecasts[method], seed.rng()), **place)

    def add_gain_over_unsmoothed(self, selected: Forecast, shares: np.ndarray, cohort: str) -> None:
        gain = selected.gain_over(replace(selected, probabilities=shares)).tested(self.confidence)
        self.results.add(SELECTED, terms.GAIN_OVER_UNSMOOTHED, gain, group=cohort)

    def add_subgroups(self, forecasts: Forecasts, covariate: pl.Series, seed: Seed) -> None:
        for level, rows in levels_or_terciles(covariate):
            within = {method: forecast[rows] for method, forecast in forecasts.items()}
            self.add_within(within, seed, group=terms.SUBGROUP, variable=covariate.name, level=level)

    def add_rise(self, term: Term, gain_term: Term, forecasts: Forecasts, at_risk: np.ndarray) -> None:
        """How well a rise in grade is foretold, at some of the visits."""
        if not at_risk.any():
            return
        current = forecasts[SELECTED].current[at_risk]
        rises = {method: forecasts[method][at_risk].of_exceeding(current) for method in (SELECTED, MARKOV)}
        for method, rise in rises.items():
            log_loss = rise.mean_log_loss().interval(self.confidence)
            self.results.add(method, term, log_loss | {"auroc": rise.auroc(), "n": len(rise.y), "events": rise.y.sum()})
        self.results.add(SELECTED, gain_term, rises[SELECTED].gain_over(rises[MARKOV]).tested(self.confidence))

    def add_worsening_of_unknown_grades(self) -> None:
        reason = "the grade of an episode under way was not known at the visit"
        self.results.add(SELECTED, terms.WORSENING, dict.fromkeys(terms.WORSENING.statistics), reason=reason)

    def add_reliability(self, forecasts: Forecasts) -> None:
        for method in (SELECTED, ISOTONIC):
            forecast = forecasts[method]
            for code, grade in enumerate(self.grades):
                for level, statistics in reliability(forecast.probabilities[:, code], forecast.y == code):
                    self.results.add(method, terms.RELIABILITY, statistics, group=grade, level=level)

    def add_predictive_check(self, forecast: Forecast, days: np.ndarray, seed: Seed) -> None:
        """In each period, each grade's observed share, and the central 95% of its shares if the model is right."""
        periods = quantile_bins(with_exact_ties(days), _PERIODS)
        for period in np.unique(periods):
            rows = periods == period
            within = forecast[rows]
            rng = seed.rng()
            for code, grade in enumerate(self.grades):
                lower, upper = np.quantile(within.simulated_shares(code, rng), [0.025, 0.975])
                shares = {
                    "observed": np.mean(within.y == code),
                    "predicted": within.probabilities[:, code].mean(),
                    "limit_lower": lower,
                    "limit_upper": upper,
                }
                self.results.add(SELECTED, terms.PREDICTIVE_CHECK, shares, level=grade, at=np.median(days[rows]))

    def add_transitions(self, forecast: Forecast, current_grades: tuple[str, ...]) -> None:
        for code, current in enumerate(current_grades):
            counts = np.bincount(forecast.y[forecast.current == code], minlength=len(self.grades))
            for following, count in zip(self.grades, counts):
                self.results.add(terms.OBSERVED, terms.TRANSITIONS, {"n": count}, group=current, level=following)

    def add_refits(self, refits: Mapping[str, Forecast], seed: Seed) -> None:
        """By how much each refit on fewer inputs raises the log loss of the same model with all of them."""
        for name, refit in refits.items():
            scores = {
                "log_loss": refit.log_losses().mean(),
                "weighted_f1": Confusion.of(refit, seed.rng()).weighted_f1()[0],
            }
            if name != terms.ALL_INPUTS:
                scores = refits[terms.ALL_INPUTS].gain_over(refit).tested(self.confidence) | scores
            self.results.add(SELECTED, terms.REFIT, scores, group=name)

    def _add_scores(
        self, named: terms.ScoreTerms, method: str, forecasts: Forecasts, confusion: Confusion, **place: Unpack[Place]
    ) -> None:
        forecast = forecasts[method]

        def add(term: Term, statistics: Mapping[str, float]) -> None:
            self.results.add(method, term, statistics, **place)

        add(
            named.ranked_probability_score,
            forecast.mean_ranked_probability_score().interval(self.confidence),
        )
        if method != CARRY_FORWARD:  # which is certain, so that its first miss has an infinite loss
            sizes = {"n": len(forecast.y), "patients": len(np.unique(forecast.patients))}
            add(named.log_loss, forecast.mean_log_loss().interval(self.confidence) | sizes)
        if method not in (CARRY_FORWARD, MARKOV):
            share = 1 - forecast.log_losses().mean() / forecasts[MARKOV].log_losses().mean()
            add(named.gain, forecast.gain_over(forecasts[MARKOV]).tested(self.confidence) | {"share": share})
        add(named.weighted_f1, percentile_interval(confusion.weighted_f1(), self.confidence))
        add(named.macro_f1, percentile_interval(confusion.macro_f1(), self.confidence))

    def _add_by_grade(self, term: Term, method: str, samples: np.ndarray, totals: np.ndarray, counted: str) -> None:
        for grade, own, total in zip(self.grades, samples.T, totals):
            if total:
                self.results.add(method, term, percentile_interval(own, self.confidence), level=grade)
            else:
                empty = dict.fromkeys(term.statistics)
                self.results.add(method, term, empty, level=grade, reason=f"this grade was never {counted}")


def levels_or_terciles(column: pl.Series) -> Iterator[tuple[str, np.ndarray]]:
    """The label and the rows of each level of a category, or each third of a number. A missing value is in none."""
    if isinstance(column.dtype, pl.Enum):
        for level in column.drop_nulls().unique().sort():
            yield level, (column == level).fill_null(False).to_numpy()
        return
    values = column.cast(pl.Float64).to_numpy()
    is_known = ~np.isnan(values)
    terciles = np.full(len(values), -1)
    terciles[is_known] = quantile_bins(with_exact_ties(values[is_known]), 3)
    groups = [terciles == tercile for tercile in range(terciles.max() + 1)]
    for digits in range(4, SIGNIFICANT_DIGITS + 1):  # as few as tell the thirds apart
        labels = [_range(values[rows], digits) for rows in groups]
        if len(set(labels)) == len(labels):
            break
    yield from zip(labels, groups)


def _range(values: np.ndarray, digits: int) -> str:
    least = f"{values.min():.{digits}g}"
    greatest = f"{values.max():.{digits}g}"
    return least if least == greatest else f"{least} to {greatest}"
