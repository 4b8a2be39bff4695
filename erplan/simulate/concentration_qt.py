"""A single-dose study with paired ECGs and concentrations."""

from typing import Annotated, Literal

import numpy as np
import polars as pl
from pydantic import Field

from erplan.simulate.size import Patients

_DOSES = np.array([0, 50, 150, 400])  # mg
_ARMS = np.array(["Placebo", "50 mg", "150 mg", "400 mg"])
_HOURS = np.array([0.5, 1, 2, 3, 4, 6, 8, 12, 24])


def concentration_qt_study(
    rng: np.random.Generator,
    n: Patients = 48,
    layout: Literal["parallel", "crossover"] = "parallel",
    slope: float = 0.004,
    delay: Annotated[float, Field(ge=0, le=12)] = 0.0,
) -> pl.DataFrame:
    """Placebo and three doses, with a row for each time. Cmax is about 5 ng/mL for each mg, at 2 hours.

    QTc rises by `slope` ms for each ng/mL of the concentration `delay` hours before. Subjects differ in that slope by
    an SD of 0.0015, and in their level by 5 ms. QTc also follows the time of day, and regresses to the mean baseline.
    """
    subject = np.arange(n) if layout == "parallel" else np.repeat(np.arange(n), len(_DOSES))
    periods = len(subject)
    arm = np.arange(periods) % len(_DOSES)
    baseline = rng.normal(400, 14, n)[subject] + rng.normal(0, 5, periods)
    peak = 5 * _DOSES[arm] * np.exp(rng.normal(0, 0.25, n)[subject] + rng.normal(0, 0.1, periods))
    own_slope = rng.normal(slope, 0.0015, n)[subject]
    level = rng.normal(0, 5, n)[subject] - 0.2 * (baseline - 400)
    shape = (periods, len(_HOURS))
    drug = np.outer(own_slope * peak, _profile(_HOURS - delay))
    change = level[:, None] + drug - 4 * np.sin(_HOURS * np.pi / 12) + rng.normal(0, 5.5, shape)
    heart_rate = rng.normal(62, 7, n)[subject]

    period = np.repeat(np.arange(periods), len(_HOURS))
    return pl.DataFrame(
        {
            "id": [f"S{k + 1:04d}" for k in subject[period]],
            "arm": _ARMS[arm[period]],
            "hours": np.tile(_HOURS, periods),
            "conc": np.outer(peak, _profile(_HOURS)).ravel().round(1),
            "qtcf": (baseline[:, None] + change).ravel().round(1),
            "qtcf_baseline": baseline[period].round(1),
            "hr": (heart_rate[:, None] + rng.normal(0, 4, shape)).ravel().round(),
            "hr_baseline": (heart_rate + rng.normal(0, 3, periods))[period].round(),
        }
    )


def _profile(hours: np.ndarray) -> np.ndarray:
    """First-order absorption and elimination, at 1.2 and 0.15 an hour, as a share of the peak."""
    since = np.maximum(hours, 0)
    return (np.exp(-0.15 * since) - np.exp(-1.2 * since)) / 0.65
