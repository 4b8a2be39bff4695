import numpy as np
import pytest
from scipy.stats import binomtest

from erplan.kinds.adverse_events.alerts import Alerts, share_by_patient
from erplan.kinds.adverse_events.forecast import Forecast


@pytest.mark.parametrize(
    ("confidence", "limits"), [(0.95, (0.1870548144, 0.4710794232)), (0.8, (0.2267454669, 0.4190390865))]
)
def test_a_shares_limits_are_those_of_rs_survey_package(confidence, limits):
    """survey 4.5: svyciprop(~y, svydesign(~id, weights = ~1), method = "beta")."""
    visit = np.arange(120)
    patients = visit // 4
    share = share_by_patient((patients % 5 == 0) | (visit % 7 == 0), patients, confidence)
    assert (share["lower"], share["upper"]) == pytest.approx(limits)


def test_a_share_of_none_or_all_has_the_exact_limits_of_its_patients():
    patients = np.arange(30) // 3
    exact = binomtest(0, 10).proportion_ci()
    none, all_of_them = (share_by_patient(np.full(30, value), patients, 0.95) for value in (False, True))
    assert (none["lower"], none["upper"]) == pytest.approx(exact)
    assert (all_of_them["lower"], all_of_them["upper"]) == pytest.approx((1 - exact.high, 1))


def test_a_risk_that_equals_the_threshold_to_twelve_digits_raises_an_alert():
    risk = np.array([0.7 - 0.4, 0.29])
    zeros = np.zeros(2, int)
    assert list(Alerts.at(0.3, Forecast(np.column_stack([1 - risk, risk]), zeros, zeros, zeros)).alert) == [True, False]
