"""The rows for each arm's Kaplan-Meier or cumulative-incidence curve, and for what is read from it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from erplan.data.outcome import Outcome
from erplan.inference import measures
from erplan.inference.estimate import Level
from erplan.inference.joint import Estimates
from erplan.kinds.effect import terms
from erplan.kinds.effect.model import Comparison
from erplan.kinds.effect.options import EffectOptions
from erplan.models.aalen_johansen import CumulativeIncidence
from erplan.models.kaplan_meier import KaplanMeier
from erplan.models.risk_sets import LifeTable
from erplan.precision import rounded
from erplan.results import Results, Term
from erplan.terms import DIFFERENCE

MOST_STEPS = 500  # a figure cannot tell this many from all
MOST_MARKS = 100
_QUARTILES = {terms.LOWER_QUARTILE: 0.25, terms.MEDIAN: 0.5, terms.UPPER_QUARTILE: 0.75}


def add_kaplan_meier(results: Results, data: Comparison, options: EffectOptions) -> None:
    method = terms.KAPLAN_MEIER
    curves = {}
    for arm in data.arms:
        own = data.outcome[data.rows_of(arm)]
        curve = curves[arm] = KaplanMeier.of(own.y, own.events)
        for term, share in _QUARTILES.items():
            results.add(method, term, curve.quantile(share, options.confidence), arm=arm)
        lower, upper = curve.limits(options.confidence)
        for step in _at_most(MOST_STEPS, len(curve.times)):
            if curve.times[step] not in options.times:
                statistics = {"estimate": curve.survival[step], "lower": lower[step], "upper": upper[step]}
                results.add(method, terms.SURVIVAL, statistics, arm=arm, at=curve.times[step])
        censored = np.unique(own.y[~own.events])
        for time in censored[_at_most(MOST_MARKS, len(censored))]:
            results.add(method, terms.CENSORED, {"estimate": curve.at(time).estimate.value}, arm=arm, at=time)
    for time in options.times:
        rates = {arm: curve.at(time) for arm, curve in curves.items()}
        _add_rates(results, method, terms.SURVIVAL, rates, time, options.confidence)
    _add_follow_up(results, method, data)


def add_cumulative_incidence(results: Results, data: Comparison, options: EffectOptions) -> None:
    method = terms.AALEN_JOHANSEN
    outcome = data.outcome
    table = LifeTable.of(outcome.y, outcome.events, outcome.competing, data.arm, len(data.arms))
    curves = CumulativeIncidence.of(table)
    for index, arm in enumerate(data.arms):
        steps = np.flatnonzero(table.events[:, index])
        for step in steps[_at_most(MOST_STEPS, len(steps))]:
            height = {"estimate": curves.incidence[step, index]}
            results.add(method, terms.INCIDENCE_CURVE, height, arm=arm, at=table.times[step])
        censored = np.unique(outcome.y[data.rows_of(arm) & _is_censored(outcome)])
        for time in censored[_at_most(MOST_MARKS, len(censored))]:
            height = {"estimate": curves.incidence[table.times.searchsorted(time), index]}
            results.add(method, terms.CENSORED, height, arm=arm, at=time)
    for time in options.times:
        rates = {arm: curves.at(time, index) for index, arm in enumerate(data.arms)}
        _add_rates(results, method, terms.INCIDENCE, rates, time, options.confidence)
    _add_follow_up(results, method, data)


def _add_rates(
    results: Results, method: str, term: Term, rates: Mapping[str, Level], time: float, confidence: float
) -> None:
    """Each arm's rate at a stated time, and its difference from control's, with the two variances added."""
    named = {}
    for arm, rate in rates.items():
        reason = f"{rate.reason} in the arm {arm}" if rate.reason else ""
        named[arm] = replace(rate.estimate, reason=reason)
        results.add(method, term, rate.interval(confidence), arm=arm, at=time, reason=reason)
    control, *others = rates
    difference = measures.difference(Estimates.independent(named), span=1)
    for arm in others:
        found = difference(arm, control)
        results.add(method, DIFFERENCE, found.tested(confidence), arm=arm, versus=control, at=time, reason=found.reason)


def _add_follow_up(results: Results, method: str, data: Comparison) -> None:
    """The numbers at risk, and the median follow-up by reversing Kaplan-Meier (Schemper and Smith 1996)."""
    ticks = _ticks(data.outcome.y.max())
    for arm in (*data.arms, None):
        own = data.outcome if arm is None else data.outcome[data.rows_of(arm)]
        median = KaplanMeier.of(own.y, _is_censored(own)).quantile(0.5, confidence=0.95)["estimate"]
        longest = own.y.max() if len(own.y) else None
        results.add(method, terms.FOLLOW_UP, {"median": median, "max": longest}, arm=arm)
        for time in ticks if arm is not None else ():
            results.add(method, terms.AT_RISK, {"n": np.sum(own.y >= time)}, arm=arm, at=time)


def _is_censored(outcome: Outcome) -> np.ndarray:
    return ~outcome.events if outcome.competing is None else ~(outcome.events | outcome.competing)


def _ticks(last: float) -> list[float]:
    """From zero to `last`, in at most eight steps of 1, 2 or 5 times a power of ten."""
    if last == 0:
        return [0.0]
    power_of_ten = 10 ** np.floor(np.log10(last / 8))
    step = next(power_of_ten * size for size in (1, 2, 5, 10) if rounded(8 * power_of_ten * size) >= last)
    ticks = [rounded(count * step) for count in range(9)]
    return [tick for tick in ticks if tick <= last]


def _at_most(most: int, count: int) -> np.ndarray:
    """Evenly spread indices, with the first and the last."""
    if count <= most:
        return np.arange(count)
    return np.linspace(0, count - 1, most).round().astype(int)
