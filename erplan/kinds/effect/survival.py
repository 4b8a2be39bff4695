"""The rows for Kaplan-Meier curves and log-rank tests."""

import numpy as np

from erplan.kinds.effect.arm_effects import Comparison
from erplan.kinds.effect.survival_models import KaplanMeier, log_rank
from erplan.results import Results

METHOD = "kaplan_meier"


def add_log_rank(results: Results, method: str, data: Comparison, arms: tuple[str, ...]) -> None:
    """Of each arm against control on those two arms alone, and of all arms together (where `arm` is empty)."""
    results.add(method, "log_rank", log_rank(data))
    for index, arm in enumerate(arms[1:], 1):
        results.add(method, "log_rank", log_rank(data[np.isin(data.arm, (0, index))]), arm=arm, versus=arms[0])


def add_kaplan_meier(results: Results, data: Comparison, arms: tuple[str, ...]) -> None:
    last = data.outcome.y.max()
    magnitude = 10 ** np.floor(np.log10(last / 8))
    step = next(magnitude * size for size in (1, 2, 5, 10) if last / (magnitude * size) <= 8)
    for index, arm in enumerate(arms):
        outcome = data.outcome[data.arm == index]
        curve = KaplanMeier.of(outcome)
        results.add(METHOD, "median", curve.median(), arm=arm)
        lower, upper = curve.limits()
        # Past 500 steps a curve is given at 500 of them, which a figure cannot tell from all.
        for k in np.unique(np.linspace(0, len(curve.times) - 1, 500).round().astype(int)):
            results.add(
                METHOD,
                "survival",
                arm=arm,
                at=curve.times[k],
                estimate=curve.survival[k],
                lower=lower[k],
                upper=upper[k],
            )
        for time in np.arange(0, last + step / 1e6, step):
            results.add(METHOD, "at_risk", arm=arm, at=time, n=(outcome.y >= time).sum())
        results.add(METHOD, "follow_up", arm=arm, max=outcome.y.max())
