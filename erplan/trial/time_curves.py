"""The rows from which a report draws Kaplan-Meier curves, for arms or for any other groups of patients."""

from collections.abc import Collection, Mapping

import numpy as np

from erplan.data.outcome import Outcome
from erplan.models.kaplan_meier import KaplanMeier
from erplan.precision import rounded
from erplan.results import Results
from erplan.terms import AT_RISK, CENSORED, FOLLOW_UP, KAPLAN_MEIER, LOWER_QUARTILE, MEDIAN, SURVIVAL, UPPER_QUARTILE

MOST_STEPS = 500  # a figure cannot tell this many from all
MOST_MARKS = 100
_QUARTILES = {LOWER_QUARTILE: 0.25, MEDIAN: 0.5, UPPER_QUARTILE: 0.75}


def add_survival_curve(
    results: Results, arm: str, outcome: Outcome, confidence: float, stated_times: Collection[float] = ()
) -> KaplanMeier:
    """One group's quartiles, steps and marks of censoring. A step at one of `stated_times` is left to the caller."""
    curve = KaplanMeier.of(outcome.y, outcome.events)
    for term, share in _QUARTILES.items():
        results.add(KAPLAN_MEIER, term, curve.quantile(share, confidence), arm=arm)
    lower, upper = curve.limits(confidence)
    for step in at_most(MOST_STEPS, len(curve.times)):
        if curve.times[step] not in stated_times:
            statistics = {"estimate": curve.survival[step], "lower": lower[step], "upper": upper[step]}
            results.add(KAPLAN_MEIER, SURVIVAL, statistics, arm=arm, at=curve.times[step])
    for time in marked_times(outcome):
        results.add(KAPLAN_MEIER, CENSORED, {"estimate": curve.at(time).estimate.value}, arm=arm, at=time)
    return curve


def add_follow_up(
    results: Results, method: str, by_arm: Mapping[str, Outcome], everyone: Outcome, start: float = 0.0
) -> None:
    """The numbers at risk from `start` on, and the median follow-up by reversing Kaplan-Meier (Schemper and Smith
    1996). No tick comes so soon after the start that their labels would overlap.
    """
    last = everyone.y.max()
    ticks = [start, *(tick for tick in _ticks(last) if tick > start + last / 20)]
    for arm, own in (*by_arm.items(), (None, everyone)):
        median = KaplanMeier.of(own.y, _is_censored(own)).quantile(0.5, confidence=0.95)["estimate"]
        longest = own.y.max() if len(own.y) else None
        results.add(method, FOLLOW_UP, {"median": median, "max": longest}, arm=arm)
        for time in ticks if arm is not None else ():
            results.add(method, AT_RISK, {"n": np.sum(own.y >= time)}, arm=arm, at=time)


def marked_times(outcome: Outcome) -> np.ndarray:
    """The times of censoring that a figure marks."""
    censored = np.unique(outcome.y[_is_censored(outcome)])
    return censored[at_most(MOST_MARKS, len(censored))]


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


def at_most(most: int, count: int) -> np.ndarray:
    """Evenly spread indices, with the first and the last."""
    if count <= most:
        return np.arange(count)
    return np.linspace(0, count - 1, most).round().astype(int)
