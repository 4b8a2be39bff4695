"""What a clinic would get from acting whenever the predicted risk reaches a threshold."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import betaincinv

from erplan.inference.estimate import Estimate, critical_value
from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.forecast import Forecast
from erplan.kinds.adverse_events.terms import ALWAYS_ALERT, MARKOV, SELECTED
from erplan.precision import agree
from erplan.results import Results

_CURVE_STEP = 0.02
_CURVE_END = 0.5  # above it, a false alert would be held worse than a missed event


@dataclass(frozen=True)
class Alerts:
    """For each visit at risk: whether it gets an alert at the threshold t, and whether the event followed."""

    alert: np.ndarray
    event: np.ndarray
    t: float

    @classmethod
    def at(cls, t: float, forecast: Forecast) -> "Alerts":
        risk = forecast.probabilities[:, 1]
        return cls((risk > t) | agree(risk, t), forecast.y == 1, t)

    def benefits(self) -> np.ndarray:
        """Each visit's part in the net benefit, TP / n - (FP / n) t / (1 - t) (Vickers and Elkin 2006).

        To act at the risk t is to hold a false alert as t / (1 - t) of the worth of a true one.
        """
        true_alert = self.alert & self.event
        false_alert = self.alert & ~self.event
        return true_alert - false_alert * self.t / (1 - self.t)


def add_alerts(
    results: Results,
    forecasts: Mapping[str, Forecast],
    can_rise: np.ndarray,
    thresholds: tuple[float, ...],
    confidence: float,
) -> None:
    """Alerts for any rise in grade, and for reaching the highest, at the visits known to be below the highest."""
    if not can_rise.any():
        return
    at_risk = {method: forecasts[method][can_rise] for method in (SELECTED, MARKOV)}
    highest = at_risk[SELECTED].grades[-1]
    grade_to_exceed = {terms.RISE: at_risk[SELECTED].current}
    if highest > 1:
        grade_to_exceed[terms.HIGHEST_GRADE] = highest - 1
    for event, grade in grade_to_exceed.items():
        risks = {method: forecast.of_exceeding(grade) for method, forecast in at_risk.items()}
        for t in thresholds:
            _add_threshold(results, risks, event, t, confidence)
        curve_end = max(_CURVE_END, *thresholds)
        for t in np.arange(_CURVE_STEP, curve_end + _CURVE_STEP / 2, _CURVE_STEP):
            if t < 1:
                for method, alerts in _policies(risks, t).items():
                    net_benefit = {"estimate": alerts.benefits().mean()}
                    results.add(method, terms.DECISION_CURVE, net_benefit, group=event, at=t)


def share_by_patient(happened: np.ndarray, patients: np.ndarray, confidence: float) -> dict[str, float]:
    """A share p of n visits by m patients, with the limits of Korn and Graubard (1998).

    They are Clopper and Pearson's, at the effective size n* = p (1 - p) / se^2 (t_{n-1} / t_{m-1})^2, where se treats
    patients as independent. n* is at most n. Where se is zero and so says nothing, each patient counts once.
    """
    n = len(happened)
    m = len(np.unique(patients))
    p = happened.mean()
    se = Estimate.mean_of(happened.astype(float), patients).se
    effective = m
    if se > 0:
        t_ratio = critical_value(confidence, n - 1) / critical_value(confidence, m - 1)
        effective = min(n, p * (1 - p) / se**2 * t_ratio**2)
    x = p * effective
    tail = (1 - confidence) / 2
    lower = betaincinv(x, effective - x + 1, tail) if p > 0 else 0.0
    upper = betaincinv(x + 1, effective - x, 1 - tail) if p < 1 else 1.0
    return {"estimate": p, "lower": lower, "upper": upper, "n": n}


def _policies(risks: Mapping[str, Forecast], t: float) -> dict[str, Alerts]:
    policies = {method: Alerts.at(t, risk) for method, risk in risks.items()}
    event = policies[SELECTED].event
    return policies | {ALWAYS_ALERT: Alerts(np.ones_like(event), event, t)}


def _add_threshold(results: Results, risks: Mapping[str, Forecast], event: str, t: float, confidence: float) -> None:
    add = partial(results.add, group=event, at=t)
    patients = risks[SELECTED].patients
    policies = _policies(risks, t)
    for method in (SELECTED, MARKOV):
        alert = policies[method].alert
        happened = policies[method].event
        shares = [  # each term, what it counts, among which visits, and why there may be none
            (terms.SENSITIVITY, alert, happened, "no visit was followed by the event"),
            (terms.SPECIFICITY, ~alert, ~happened, "every visit was followed by the event"),
            (terms.POSITIVE_PREDICTIVE_VALUE, happened, alert, "no predicted risk reached the threshold"),
            (terms.FALSE_ALERTS, alert & ~happened, np.ones_like(alert), ""),
        ]
        for term, counted, among, reason in shares:
            if among.any():
                add(method, term, share_by_patient(counted[among], patients[among], confidence))
            else:
                add(method, term, dict.fromkeys(term.statistics) | {"n": 0}, reason=reason)
    for method, alerts in policies.items():
        net_benefit = replace(Estimate.mean_of(alerts.benefits(), patients), bounds=(-t / (1 - t), 1))
        add(method, terms.NET_BENEFIT, net_benefit.interval(confidence))
    gains = policies[SELECTED].benefits() - policies[MARKOV].benefits()
    add(SELECTED, terms.NET_BENEFIT_GAIN, Estimate.mean_of(gains, patients).tested(confidence))
