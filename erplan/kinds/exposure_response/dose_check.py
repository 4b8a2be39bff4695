"""Holds the curve against the randomised doses.

If the dose acts only through the exposure, and nothing confounds the curve, then the difference that the curve predicts
between two doses is the one observed. An exposure that depends on the outcome, or a confounder that the diagram lacks,
breaks that. Placebo has a level of its own in the model, so it checks nothing.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from erplan.inference.estimate import Estimate
from erplan.inference.rubin import pooled_jointly
from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.additive_model import AdditiveModel
from erplan.kinds.exposure_response.hazards import HazardModel
from erplan.kinds.exposure_response.intervals import wald_test
from erplan.kinds.exposure_response.observations import Observations
from erplan.models.design import Column, Design
from erplan.results import Place, Results
from erplan.trial.checked import levels_of

_FEWEST_ROWS = 5  # the mean of fewer has no variance to speak of


def active_doses(data: Observations, dose: pl.Series) -> dict[str, np.ndarray]:
    """The dosed rows of each dose, from the lowest exposure up."""
    rows_of = {level: data.dosed & (dose == level).to_numpy() for level in levels_of(dose)}
    levels = [level for level, rows in rows_of.items() if rows.sum() >= _FEWEST_ROWS]
    return {level: rows_of[level] for level in sorted(levels, key=lambda level: data.exposure[rows_of[level]].mean())}


def add_dose_check(
    results: Results, models: Sequence[AdditiveModel], doses: dict[str, np.ndarray], confidence: float
) -> dict[str, float]:
    """Each dose against the lowest. Observed less predicted is then the difference of their mean residuals."""
    data = models[0].data
    lowest, *others = doses
    shares = {level: rows / rows.sum() for level, rows in doses.items()}
    c = np.column_stack([shares[level] - shares[lowest] for level in others])
    gaps = pooled_jointly([model.posterior.sums_of_residuals(tuple(others), c, model.unit) for model in models])
    test = wald_test(gaps)
    results.add(terms.ADJUSTED, terms.DOSE_CHECK, test)
    for level, weights in zip(others, c.T):
        observed = _observed_difference(data, doses[level], doses[lowest], weights)
        place: Place = {"arm": level, "versus": lowest}
        results.add(terms.ADJUSTED, terms.OBSERVED_DIFFERENCE, observed.tested(confidence), **place)
        results.add(
            terms.ADJUSTED, terms.PREDICTED_DIFFERENCE, {"estimate": observed.value - gaps[level].value}, **place
        )
        results.add(terms.ADJUSTED, terms.DISCREPANCY, gaps[level].tested(confidence), **place)
    return test


def add_cox_dose_check(
    results: Results, models: Sequence[HazardModel], doses: dict[str, np.ndarray]
) -> dict[str, float]:
    """Without a horizon there is no curve, and the test is that the dose adds nothing to the Cox model."""
    _, *others = doses
    indicators = np.column_stack([doses[level] for level in others]).astype(float)
    design = Design(indicators, tuple(Column("dose", level) for level in others))
    effects = pooled_jointly([model.effects_left_to(design) for model in models])
    test = wald_test(effects)
    results.add(terms.COX, terms.DOSE_CHECK, test)
    return test


def _observed_difference(data: Observations, rows: np.ndarray, reference: np.ndarray, weights: np.ndarray) -> Estimate:
    """With the variance by patient, since in a crossover they are at both doses."""
    residuals = data.y - np.where(rows, data.y[rows].mean(), data.y[reference].mean())
    by_patient = np.bincount(data.patient, weights * residuals)
    m = len(np.unique(data.patient[rows | reference]))
    variance = m / max(m - 2, 1) * np.sum(by_patient**2)
    found = Estimate(float(weights @ data.y), np.sqrt(variance), max(m - 2, 1))
    return replace(found, bounds=(-1, 1)) if data.is_risk else found
