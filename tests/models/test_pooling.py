import numpy as np
import pytest

from erplan.inference.joint import Estimates
from erplan.inference.rubin import pooled, pooled_jointly


def test_a_combination_of_jointly_pooled_estimates_is_that_combination_pooled():
    rng = np.random.default_rng(0)
    imputations = [
        Estimates(("a", "b", "c"), rng.normal(size=3), np.cov(rng.normal(size=(3, 9))), 30) for _ in range(6)
    ]
    weights = {"a": 1, "c": -2}
    jointly = pooled_jointly(imputations).combination(weights)
    alone = pooled([one.combination(weights) for one in imputations])
    assert (jointly.value, jointly.se, jointly.df) == pytest.approx((alone.value, alone.se, alone.df))
