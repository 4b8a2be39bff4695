import numpy as np
import pytest
import shap

from erplan.kinds.exposure_response.boosting import Boosting
from erplan.kinds.exposure_response.shap_resampling import spread_of
from erplan.kinds.exposure_response.shap_values import shap_values


@pytest.mark.parametrize(
    "settings",
    [{"max_depth": 2}, {"max_depth": 6}, {"max_depth": 4, "reg_alpha": 10, "subsample": 0.6}, {"reg_alpha": 1000}],
)
def test_asking_about_each_kind_of_row_gives_the_values_of_the_whole_booster(settings):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 4)).round(1)
    y = (x[:, 0] * x[:, 1] + x[:, 2] + rng.normal(size=400) > 0).astype(int)
    x[rng.random(x.shape) < 0.1] = np.nan
    booster = Boosting(x, y, True).fit(settings, rng.integers(0, 3, 400), 0)
    np.testing.assert_allclose(shap_values(booster, x), shap.TreeExplainer(booster).shap_values(x), atol=2e-5)


def test_the_spread_leaves_out_the_samples_that_saw_a_row():
    rng = np.random.default_rng(1)
    samples = np.where(rng.random((50, 7)) < 0.6, np.nan, rng.normal(size=(50, 7)))
    expected = [np.nanmean(samples, axis=0), *np.nanquantile(samples, [0.025, 0.975], axis=0)]
    np.testing.assert_allclose(list(spread_of(samples).values()), expected)
