import numpy as np
import pytest

from erplan.data.outcome import Outcome
from erplan.models.censoring import pseudo_outcomes
from erplan.models.kaplan_meier import KaplanMeier


def test_without_covariates_pseudo_outcomes_average_to_kaplan_meier():
    rng = np.random.default_rng(2)
    outcome, none = (
        Outcome("time_to_event", rng.integers(1, 30, 200).astype(float), rng.random(200) < 0.6),
        np.empty((200, 0)),
    )
    curve, arm = KaplanMeier.of(outcome.y, outcome.event), np.zeros(200, int)
    assert pseudo_outcomes(outcome, 20, arm, none).mean() == pytest.approx(curve.restricted_mean(20).value)
    assert pseudo_outcomes(outcome, 20, arm, none, False).mean() == pytest.approx(
        1 - curve.survival[curve.times <= 20][-1]
    )
