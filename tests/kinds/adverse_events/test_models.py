import numpy as np
import polars as pl
import pytest
from scipy.special import logsumexp
from sklearn.ensemble import RandomForestRegressor

from erplan.kinds.adverse_events.forest import Forest
from erplan.kinds.adverse_events.grade_predictor import LEARNERS, GradePredictor

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 4)).round(1)
Y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=400) > 0).astype(int)


def test_the_forests_arrays_predict_as_scikit_learn_does_and_a_larger_node_size_stops_its_trees_early():
    theirs = RandomForestRegressor(10, min_samples_split=10, random_state=1).fit(X, np.eye(2)[Y])
    new = np.random.default_rng(1).normal(size=(700, 4)).round(2)
    whole, cut = Forest.of_trees([tree.tree_ for tree in theirs.estimators_], (10, 90))(new, None)
    np.testing.assert_allclose(whole, theirs.predict(new), atol=1e-6)

    def stopped_early(tree, path):
        nodes = np.flatnonzero(path)
        small = nodes[tree.n_node_samples[nodes] < 90]
        return tree.value[small[0] if len(small) else nodes[-1], :, 0]

    by_tree = [[stopped_early(t.tree_, p) for p in t.decision_path(new).toarray()] for t in theirs.estimators_]
    np.testing.assert_allclose(cut, np.mean(by_tree, axis=0), atol=1e-6)


@pytest.mark.parametrize("learner", ["xgboost", "logistic"])
def test_a_learner_recovers_an_adjacent_categories_model(learner):
    rng = np.random.default_rng(2)
    x = rng.normal(size=(4000, 2))
    start = np.log(np.tile([0.5, 0.3, 0.2], (4000, 1)))
    logits = start + 0.8 * x[:, :1] * np.arange(3)
    truth = np.exp(logits - logsumexp(logits, axis=1, keepdims=True))
    y = (rng.random((4000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    fitted = LEARNERS[learner].fit(x, y, start, LEARNERS[learner].SETTINGS[-1:], 0)(x, start)[0]
    assert np.abs(fitted - truth).mean() < 0.02 < 0.1 < np.abs(np.exp(start) - truth).mean()


def test_the_markov_table_adds_half_a_visit_to_each_count():
    frame = pl.DataFrame({"current_grade": ["b", "b", "b", "a", "c"]}, {"current_grade": pl.Enum(["b", "a", "c"])})
    table = GradePredictor.fit(frame, np.array([0, 0, 1, 2, 2]), 3, {}, 0)(frame)
    np.testing.assert_allclose(table[[0, 3]], [np.array([2.5, 1.5, 0.5]) / 4.5, np.array([0.5, 0.5, 1.5]) / 2.5])


def test_imputation_comes_from_the_training_rows_and_an_absent_grade_stays_possible():
    frame = pl.DataFrame(X).with_columns(column_2=pl.when(pl.col("column_3") < 1).then("column_2"))
    predictor = GradePredictor.fit(frame, 2 * Y, 3, {name: each.SETTINGS for name, each in LEARNERS.items()}, 0)
    alone, among_others = predictor(frame)[:40], predictor(frame[:40].vstack(frame.with_columns(column_2=99.0)))[:40]
    np.testing.assert_allclose(alone, among_others, atol=1e-6)
    assert 0 < alone[:, 1].min() <= alone[:, 1].max() < 0.05


def test_values_that_differ_only_by_rounding_error_share_a_normal_score():
    exact = np.column_stack([np.where(Y == 1, 14.0, 7.0 * (X[:, 0] > 0) + 7), X[:, 1]])
    noisy = exact * (1 + 2e-16 * np.random.default_rng(3).integers(-3, 4, exact.shape))
    start = np.zeros((400, 2))
    fitted = [LEARNERS["logistic"].fit(x, Y, start, (0.06,), 0)(x, start) for x in (exact, noisy)]
    np.testing.assert_allclose(*fitted, atol=1e-6)
