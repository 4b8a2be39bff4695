import numpy as np
import pytest
import xgboost

from erplan.kinds.exposure_response.boosting import Boosting
from erplan.kinds.exposure_response.tree_shap import tree_shap

rng = np.random.default_rng(0)

X = rng.normal(size=(400, 4)).round(1)

Y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=400) > 0).astype(int)


@pytest.mark.parametrize(
    "settings", [{"max_depth": 2}, {"max_depth": 6}, {"max_depth": 4, "reg_alpha": 10, "subsample": 0.6}]
)
def test_tree_shap_equals_xgboosts_own(settings):
    x = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    booster = Boosting(x, Y, True).fit(settings, rng.integers(0, 3, 400), 0)
    np.testing.assert_allclose(
        tree_shap(booster, x), booster.predict(xgboost.DMatrix(x), pred_contribs=True)[:, :-1], atol=2e-5
    )
