"""The rows that describe the data: who was analysed, and the response and the exposures as they were observed."""

import numpy as np

from erplan.data.outcome import Outcome
from erplan.inference.estimate import IDENTITY, LOGIT, Estimate, Level
from erplan.inference.proportions import exact_interval
from erplan.kinds.exposure_response import terms
from erplan.kinds.exposure_response.grid import exposure_bins
from erplan.kinds.exposure_response.landmark import Landmark
from erplan.kinds.exposure_response.observations import Observations
from erplan.kinds.exposure_response.options import ExposureResponseOptions
from erplan.kinds.exposure_response.prepare import PreparedExposure
from erplan.models.kaplan_meier import KaplanMeier
from erplan.results import Results
from erplan.terms import KAPLAN_MEIER
from erplan.trial.checked import levels_of
from erplan.trial.time_curves import add_follow_up, add_survival_curve

_METHOD = terms.OBSERVED
_ROWS_FOR_OCTILES = 400  # with fewer, the groups are quartiles
_CENTILES = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}


def add_observed(
    results: Results, data: Observations, prepared: PreparedExposure, options: ExposureResponseOptions
) -> None:
    outcome = prepared.trial.outcome
    _add_counts(results, data, prepared)
    if prepared.landmark:
        _add_landmark(results, prepared.landmark, len(data), options.horizon)
        _add_curves_by_quartile(results, data, outcome, prepared.landmark.time, options.confidence)
    if options.horizon or not prepared.landmark:
        _add_quantiles(results, data, outcome, options)
    dose = prepared.trial.cause.dose
    for level in [] if dose is None else levels_of(dose):
        own = data[np.asarray(dose == level)]
        centiles = {name: np.quantile(own.exposure, share) for name, share in _CENTILES.items()}
        results.add(_METHOD, terms.DOSE_EXPOSURE, centiles | {"n": len(own), "patients": own.patients}, arm=level)
    for name, correlation in prepared.other_metrics.items():
        results.add(_METHOD, terms.OTHER_METRIC, {"correlation": correlation}, variable=name)


def _add_counts(results: Results, data: Observations, prepared: PreparedExposure) -> None:
    counted_out = prepared.landmark.counted_out if prepared.landmark else 0
    counts = {
        "population": prepared.population,
        "patients": data.patients,
        "n": len(data),
        "missing": prepared.population - counted_out - data.patients,
        "on_placebo": data.on_placebo.sum(),
        "below_quantification": np.sum(data.dosed & (data.exposure == 0)),
    }
    results.add(_METHOD, terms.ANALYSED, counts)


def _add_landmark(results: Results, landmark: Landmark, analysed: int, horizon: float | None) -> None:
    everyone = landmark.everyone
    is_gone = everyone.y <= landmark.time
    counts = {
        "population": len(everyone.y),
        "n": analysed,
        "events": np.sum(is_gone & everyone.events),
        "censored": np.sum(is_gone & ~everyone.events),
        "without_exposure": landmark.without_exposure,
    }
    if horizon:
        counts["risk_from_start"] = 1 - KaplanMeier.of(everyone.y, everyone.events).at(horizon).estimate.value
    results.add(_METHOD, terms.LANDMARK, counts, at=landmark.time)


def _add_curves_by_quartile(
    results: Results, data: Observations, outcome: Outcome, landmark: float, confidence: float
) -> None:
    bins, names = exposure_bins(data.exposure, data.on_placebo, 4)
    groups = {}
    for index, name in enumerate(names):
        group = "Placebo" if name == terms.PLACEBO else f"Q{name}"
        own = groups[group] = outcome[bins == index]
        counts = _about(data[bins == index]) | {"events": own.events.sum()}
        results.add(KAPLAN_MEIER, terms.QUARTILE, counts, arm=group)
        add_survival_curve(results, group, own, confidence)
    add_follow_up(results, KAPLAN_MEIER, groups, outcome, start=landmark)


def _add_quantiles(results: Results, data: Observations, outcome: Outcome, options: ExposureResponseOptions) -> None:
    bins, names = exposure_bins(data.exposure, data.on_placebo, 4 if len(data) < _ROWS_FOR_OCTILES else 8)
    for index, name in enumerate(names):
        own = data[bins == index]
        reason = ""
        if own.is_bernoulli:
            found = exact_interval(own.y.sum(), len(own), options.confidence)
        elif options.horizon:
            own_outcome = outcome[bins == index]
            survival = KaplanMeier.of(own_outcome.y, own_outcome.events).at(options.horizon)
            found = _as_risk(survival.interval(options.confidence))
            reason = survival.reason
        else:
            mean = Level(Estimate.mean_of(own.y, own.patient), LOGIT if own.is_risk else IDENTITY)
            found = mean.interval(options.confidence)
        at = np.median(own.exposure)
        results.add(_METHOD, terms.QUANTILE, found | _about(own), group=name, at=at, reason=reason)


def _as_risk(survival: dict[str, float]) -> dict[str, float]:
    return survival | {
        "estimate": 1 - survival["estimate"],
        "lower": 1 - survival["upper"],
        "upper": 1 - survival["lower"],
    }


def _about(group: Observations) -> dict[str, float]:
    return {
        "n": len(group),
        "patients": group.patients,
        "exposure_min": group.exposure.min(),
        "exposure_max": group.exposure.max(),
    }
