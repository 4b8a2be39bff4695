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
from erplan.models.risk_sets import LifeTable
from erplan.results import Results, Term
from erplan.terms import CENSORED, DIFFERENCE, KAPLAN_MEIER, SURVIVAL
from erplan.trial.time_curves import MOST_STEPS, add_follow_up, add_survival_curve, at_most, marked_times


def add_kaplan_meier(results: Results, data: Comparison, options: EffectOptions) -> None:
    method = KAPLAN_MEIER
    by_arm = _by_arm(data)
    curves = {
        arm: add_survival_curve(results, arm, own, options.confidence, options.times) for arm, own in by_arm.items()
    }
    for time in options.times:
        rates = {arm: curve.at(time) for arm, curve in curves.items()}
        _add_rates(results, method, SURVIVAL, rates, time, options.confidence)
    add_follow_up(results, method, _by_arm(data), data.outcome)


def add_cumulative_incidence(results: Results, data: Comparison, options: EffectOptions) -> None:
    method = terms.AALEN_JOHANSEN
    outcome = data.outcome
    table = LifeTable.of(outcome.y, outcome.events, outcome.competing, data.arm, len(data.arms))
    curves = CumulativeIncidence.of(table)
    for index, arm in enumerate(data.arms):
        steps = np.flatnonzero(table.events[:, index])
        for step in steps[at_most(MOST_STEPS, len(steps))]:
            height = {"estimate": curves.incidence[step, index]}
            results.add(method, terms.INCIDENCE_CURVE, height, arm=arm, at=table.times[step])
        for time in marked_times(outcome[data.rows_of(arm)]):
            height = {"estimate": curves.incidence[table.times.searchsorted(time), index]}
            results.add(method, CENSORED, height, arm=arm, at=time)
    for time in options.times:
        rates = {arm: curves.at(time, index) for index, arm in enumerate(data.arms)}
        _add_rates(results, method, terms.INCIDENCE, rates, time, options.confidence)
    add_follow_up(results, method, _by_arm(data), data.outcome)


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


def _by_arm(data: Comparison) -> dict[str, Outcome]:
    return {arm: data.outcome[data.rows_of(arm)] for arm in data.arms}
