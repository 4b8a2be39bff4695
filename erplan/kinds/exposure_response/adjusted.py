"""The rows of the method `adjusted`: the curve, its test, and what a reviewer holds it against."""

from collections.abc import Sequence

import numpy as np

from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.additive_model import AdditiveModel
from erplan.kinds.exposure_response.grid import Grid, exposure_bins
from erplan.kinds.exposure_response.observations import Observations, Scenario
from erplan.kinds.exposure_response.prepare import FEWEST_EVENTS, FEWEST_PATIENTS, FEWEST_ROWS
from erplan.kinds.exposure_response.standardisation import responses, responses_at
from erplan.results import Results, Term
from erplan.seeds import Seed

_METHOD = terms.ADJUSTED
_GROUPS = 3  # the fewest that can show a bell
_CENTILES = (0.125, 0.375, 0.625, 0.875)  # of a group's exposures, which stand for them all


def add_adjusted(results: Results, models: Sequence[AdditiveModel], grid: Grid, confidence: float, seed: Seed) -> None:
    curve = responses_at(models, grid.points)
    band_confidence = curve.band_confidence(confidence, seed.rng())
    for at in grid.points:
        band = curve.level(at).interval(band_confidence)
        limits = {"band_lower": band["lower"], "band_upper": band["upper"]}
        grid.add(results, _METHOD, at, curve.level(at).interval(confidence) | limits)
    results.add(_METHOD, terms.FLAT, flat_test(models))
    parameters = np.mean([model.parameters for model in models])
    results.add(_METHOD, terms.FIT, {"parameters": parameters, "aic": np.mean([model.aic for model in models])})
    for at in grid.points[grid.points > 0]:
        share = np.mean([model.supported_share(at) for model in models])
        results.add(_METHOD, terms.SUPPORT, {"supported_share": share}, at=at)

    data = models[0].data
    if data.covariates.columns:
        crude = AdditiveModel(data.without_covariates())
        _add_curve(results, terms.UNADJUSTED_CURVE, [crude], grid.points, confidence)
    if data.has_placebo and _has_a_curve(data[data.dosed]):
        without_placebo = [AdditiveModel(model.data[data.dosed]) for model in models]
        _add_curve(results, terms.CURVE_WITHOUT_PLACEBO, without_placebo, grid.points[grid.points > 0], confidence)
        results.add(_METHOD, terms.FLAT_WITHOUT_PLACEBO, flat_test(without_placebo))


def flat_test(models: Sequence[AdditiveModel]) -> dict[str, float]:
    """The Wald test that the curve has one height on placebo and, on average, over each third of the exposures.

    It uses the curve's own estimates and covariance. The groups are fixed beforehand, so choosing the penalties from
    the data does not inflate it.
    """
    data = models[0].data
    bins, names = exposure_bins(data.exposure, data.on_placebo, _GROUPS)
    groups = {}
    for index, name in enumerate(names):
        exposures = np.quantile(data.exposure[bins == index], _CENTILES, method="nearest")
        groups[name] = [Scenario(np.array([at]), np.array([name == terms.PLACEBO])) for at in exposures]
    return responses(models, groups).test_of_equality()


def _add_curve(
    results: Results, term: Term, models: Sequence[AdditiveModel], points: np.ndarray, confidence: float
) -> None:
    curve = responses_at(models, points)
    for at in points:
        results.add(_METHOD, term, curve.level(at).interval(confidence), at=at)


def _has_a_curve(data: Observations) -> bool:
    """By the rules that `prepare` has for the whole trial."""
    if len(data) < FEWEST_ROWS or data.patients < FEWEST_PATIENTS or np.ptp(data.exposure) == 0:
        return False
    return FEWEST_EVENTS <= data.y.sum() <= len(data) - FEWEST_EVENTS if data.is_risk else np.ptp(data.y) > 0
