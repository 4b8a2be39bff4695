import numpy as np
import polars as pl
from sklearn.ensemble import RandomForestClassifier

from erplan.kinds.adverse_events.grade_models import SETTINGS, Forest, grown_trees
from erplan.kinds.adverse_events.grade_predictor import GradePredictor
from erplan.kinds.adverse_events.permutation_shap import permutation_shap

rng = np.random.default_rng(0)

X = rng.normal(size=(400, 4)).round(1)

Y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=400) > 0).astype(int)


def test_permutation_shap_is_exact_for_pairs_and_adds_up():
    def predict(x):
        return (x[:, 0] * x[:, 1] + x[:, 2] + x[:, 3])[:, None]

    shap = permutation_shap(predict, X[:9], np.zeros((2, 4)), np.array([0, 1, 2, 2]), rng)[:, :, 0]
    np.testing.assert_allclose(
        shap, np.c_[X[:9, 0] * X[:9, 1] / 2, X[:9, 0] * X[:9, 1] / 2, X[:9, 2:].sum(1)], atol=1e-12
    )


def test_the_stored_forest_predicts_as_its_trees_do_and_like_scikit_learns_forest():
    found = Forest.fit(X, Y, X[:, :2], (10, 90), 1)(X, None)
    trees = grown_trees(X, np.eye(2)[Y], 10, 1)
    np.testing.assert_allclose(found[0], np.mean([t.predict(X.astype("f"))[..., 0] for t in trees], 0), atol=1e-5)
    for own, least in zip(found, (10, 90)):
        theirs = RandomForestClassifier(min_samples_split=least, min_samples_leaf=3, max_features=3, random_state=1)
        assert np.abs(own - theirs.fit(X, Y).predict_proba(X)).mean() < 0.03


def test_imputation_comes_from_the_training_rows_and_an_absent_grade_stays_possible():
    frame = pl.DataFrame(X).with_columns(column_2=pl.when(pl.col("column_3") < 1).then("column_2"))
    predictor = GradePredictor.fit(frame, 2 * Y, 3, SETTINGS, 0)
    alone, among_others = predictor(frame)[:40], predictor(frame[:40].vstack(frame.with_columns(column_2=99.0)))[:40]
    np.testing.assert_allclose(alone, among_others, atol=1e-6)
    assert 0 < alone[:, 1].min() <= alone[:, 1].max() < 0.05
