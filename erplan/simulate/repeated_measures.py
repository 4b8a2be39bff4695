"""A trial with a score at each of several visits, and with patients who drop out."""

from typing import Annotated

import numpy as np
import polars as pl
from pydantic import Field

from erplan.simulate.size import Patients

Share = Annotated[float, Field(ge=0, le=0.9)]

_ARMS = {2: ["Placebo", "Drug"], 3: ["Placebo", "Low dose", "High dose"]}


def repeated_measures_trial(
    rng: np.random.Generator,
    n: Patients = 200,
    visits: Annotated[int, Field(ge=1, le=30)] = 4,
    arms: Annotated[int, Field(ge=2, le=3)] = 2,
    effect: float = -3.0,
    dropout: Share = 0.25,
    gaps: Share = 0.02,
    correlation: Annotated[float, Field(ge=0, le=0.999)] = 0.7,
) -> pl.DataFrame:
    """A row for each visit attended. The top arm's `effect` on `change` grows evenly, and is whole at the last visit.

    Neighbouring visits have the `correlation`, and distant ones less. The SD grows from 4 to 6. A share `dropout`
    leaves before the end, most of them after a poor score, so values are missing at random but not completely so.
    Any later visit but the last is also missed by chance, with the probability `gaps`.
    """
    arm = rng.permutation(n) % arms
    baseline = rng.normal(24, 4, n).round()
    progress = np.arange(1, visits + 1) / visits
    lags = np.abs(np.arange(visits)[:, None] - np.arange(visits))
    errors = rng.standard_normal((n, visits)) @ np.linalg.cholesky(correlation ** np.sqrt(lags)).T
    at_the_end = -5 + effect * arm / (arms - 1) - 0.4 * (baseline - 24)
    change = np.outer(at_the_end, progress) + np.linspace(4, 6, visits) * errors

    attended = np.ones((n, visits), bool)
    for visit in range(1, visits):
        remaining = attended[:, visit - 1]
        hazard = 1 - (1 - dropout) ** (1 / (visits - 1))
        attended[:, visit] = remaining & (rng.random(n) >= _chances(errors[:, visit - 1], remaining, hazard))
    attended[:, 1:-1] &= rng.random(attended[:, 1:-1].shape) >= gaps

    patient, visit_of_row = np.nonzero(attended)
    patients = pl.DataFrame(
        {
            "id": [f"S{k:04d}" for k in range(1, n + 1)],
            "arm": np.array(_ARMS[arms])[arm],
            "region": rng.choice(["Americas", "Asia", "Europe"], n),
            "sex": rng.choice(["F", "M"], n),
            "baseline": baseline,
        }
    )
    weeks = pl.Series(4 * (visit_of_row + 1))
    return patients[patient].with_columns(
        week=weeks, visit="Week " + weeks.cast(pl.String), change=change[attended].round(2)
    )


def _chances(score: np.ndarray, remaining: np.ndarray, hazard: float) -> np.ndarray:
    """Chances of leaving that rise with the score, and whose mean among those who remain is the hazard."""
    weight = 1 / (1 + np.exp(-score))
    return hazard * weight / weight[remaining].mean() if remaining.any() else weight
