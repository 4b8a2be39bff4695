import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

import erplan
from erplan import Refusal, r
from erplan.learners.lasso import ModifiedCovariateLasso, ModifiedOutcomeLasso
from erplan.learners.xgboost_ml import XGBoostML

rng = np.random.default_rng(0)
X, W = rng.normal(size=(600, 4)), rng.integers(0, 2, 600)
EFFECT = 1 + 2 * X[:, 0]
Y = X[:, 1] + W * EFFECT + rng.normal(size=600)
ESTIMATORS = [erplan.DeepRAB(), erplan.CausalForest(500), XGBoostML(), ModifiedOutcomeLasso(), ModifiedCovariateLasso()]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_each_learner_estimates_the_effect_on_its_own_scale_from_any_kind_of_table(estimator):
    model = clone(estimator).set_params(random_state=1).fit(X, Y, treatment=W, propensity=0.5)
    slope, intercept = np.polyfit(EFFECT, predicted := model.predict(X), 1)
    assert 0.7 < slope < 1.2 and abs(intercept) < 0.4 and model.feature_importances_.argmax() == 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), predicted)
    named = clone(model).fit(
        pl.DataFrame(X, list("abcd")), pl.Series(Y), treatment=pd.Series(W == 1), propensity=np.full(600, 0.5)
    )
    np.testing.assert_array_equal(named.predict(pd.DataFrame(X, columns=list("abcd"))[list("dcba")]), predicted)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_each_learner_takes_one_categorical_covariate_with_missing_values(estimator):
    sign = pd.DataFrame({"sign": pd.Categorical(np.where(X[:, 2] > 1.5, None, np.where(X[:, 0] > 0, "up", "down")))})
    model = clone(estimator).set_params(random_state=1).fit(sign, Y, treatment=W)
    up, down = model.predict(pl.DataFrame({"sign": ["up", "down"]}))
    assert up - down == pytest.approx(3.2, abs=1) and model.feature_importances_.tolist() == [1]


@pytest.mark.parametrize("propensity", [0.5, None])
def test_the_causal_forest_is_grfs_whatever_the_threads(propensity):
    direct = r.call(
        """function(X, Y, W, p) {
          forest <- grf::causal_forest(X, Y, W, W.hat = p, seed = 7, num.trees = 500, num.threads = 1)
          list(predict(forest, X)$predictions, c(grf::variable_importance(forest)))
        }""",
        X=X,
        Y=Y,
        W=W,
        p=propensity,
    )
    model = erplan.CausalForest(500, n_jobs=2, random_state=7).fit(X, Y, treatment=W, propensity=propensity)
    np.testing.assert_array_equal(model.predict(X), direct[0])
    np.testing.assert_allclose(model.feature_importances_, direct[1])


def test_deeprab_beats_grf_on_a_shape_that_it_was_not_built_on():
    effect = 1.5 * np.cos(2 * X[:, 2]) * (X[:, 3] > -0.5)
    y = Y - W * EFFECT + (W - 0.5) * effect
    fits = (
        learner(random_state=0).fit(X[:450], y[:450], W[:450], 0.5) for learner in (erplan.DeepRAB, erplan.CausalForest)
    )
    ours, theirs = (np.mean((model.predict(X[450:]) - effect[450:]) ** 2) for model in fits)
    assert ours < 0.7 * theirs


def test_deeprab_is_not_fooled_by_confounding():
    generator = np.random.default_rng(1)
    x = generator.normal(size=(3000, 4))
    w = generator.logistic(size=3000) < 1.2 * x[:, 0]
    predicted = (
        erplan.DeepRAB(random_state=0)
        .fit(x, 2 * x[:, 0] + x[:, 0] ** 2 + w + generator.normal(size=3000), w)
        .predict(x)
    )
    assert np.sqrt(np.mean((predicted - 1) ** 2)) < 0.25


@pytest.mark.parametrize("y", [Y, Y > 1], ids=["squared", "logistic"])
def test_the_published_procedure_learns_with_either_loss_and_saves_without_pickle(y, tmp_path):
    model = erplan.DeepRAB("published", grid_sample=2, random_state=2).fit(X, y, W, 0.5)
    assert np.corrcoef(model.predict(X), EFFECT)[0, 1] > 0.7 and model.model_.network.weights[0].shape == (1, 4, 4)
    model.save(tmp_path / "model.npz")
    np.testing.assert_array_equal(erplan.DeepRAB.load(tmp_path / "model.npz").predict(X), model.predict(X))
    (tmp_path / "model.npz").write_bytes(pickle.dumps(model))
    with pytest.raises(Refusal, match="not this kind of saved model"):
        erplan.DeepRAB.load(tmp_path / "model.npz")


def test_tuning_xgboost_stops_it_from_fitting_noise():
    x, y, w = X[:100], (Y - W * EFFECT)[:100], W[:100]
    assert (
        XGBoostML(True, 0).fit(x, y, w, 0.5).predict(x).std()
        < 0.8 * XGBoostML(False, 0).fit(x, y, w, 0.5).predict(x).std()
    )


@pytest.mark.parametrize("learner", [erplan.DeepRAB, erplan.CausalForest])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, Y, 2 * W - 1), "Code control 0"),
        ((X, Y, 0 * W), "constant"),
        ((X, 0 * Y, W), "constant"),
        ((np.where(X < 2, X, np.inf), Y, W), "infinite"),
        ((X, np.where(W, Y, np.nan), W), "missing"),
        ((X[1:], Y, W), "must match"),
        ((X, Y, W, 1.0), "reaches 0 or 1"),
    ],
)
def test_input_that_would_give_a_wrong_number_is_refused(learner, arguments, message):
    with pytest.raises(Refusal, match=message):
        learner().fit(*arguments)


def test_a_device_that_is_not_there_is_refused():
    with pytest.raises(Refusal, match="cannot use the device"):
        erplan.DeepRAB(device="cuda:99").fit(X[:50], Y[:50], W[:50])
