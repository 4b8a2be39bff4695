import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal

import erplan
from erplan import Refusal
from erplan.learners.deeprab.conditional import TermsFit, of_every_marker
from erplan.learners.deeprab.histogram import BinnedMarkers
from erplan.learners.deeprab.outcomes import OutcomeModel
from erplan.learners.deeprab.ridge import _LOG_PRIOR, _VARIANCES, DenseSlopes
from erplan.learners.deeprab.shapes import Ranks
from erplan.learners.sample import Sample
from erplan.learners.variance import relative_variances


def test_every_candidates_bayes_factor_is_a_ratio_of_normal_densities():
    rng, n, noise, precision = np.random.default_rng(0), 60, 0.7, 8.0
    x, arm = np.c_[rng.normal(size=n), rng.random(n) < 0.3], rng.integers(0, 2, n)
    markers = BinnedMarkers(Ranks.of(x, 12)(x), 12, arm)
    y, parent, *present = rng.normal(size=(4, n)).astype(np.float32)
    shapes, actions = [0, 5, 33], np.array([[1, 1], [0, 1], [-0.4, 0.6]], np.float32)
    penalties = np.full(3, noise * precision, np.float32)

    fit = TermsFit.of(np.array(present), penalties[:2], y)
    additions, _ = of_every_marker(fit, parent, markers.shapes.table[shapes], actions, markers.histogram)

    def log_density(columns):
        columns = np.array(columns, float)
        return multivariate_normal(cov=noise * np.eye(n) + columns.T @ columns / precision).logpdf(y)

    candidates = [markers.product(((marker, shape),)) * parent for marker in range(2) for shape in shapes]
    expected = [
        [log_density([*present, action[arm] * u]) - log_density(present) for u in candidates] for action in actions
    ]
    assert additions.log_bayes_factors(penalties, noise) == pytest.approx(np.array(expected), abs=1e-3)


def test_the_dense_slopes_are_ridge_regressions_averaged_by_their_evidence():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(3, 50))
    y = 0.4 * z[0] + rng.normal(size=50)
    evidence = [multivariate_normal(cov=np.eye(50) + v / 3 * z.T @ z).logpdf(y) for v in _VARIANCES] + _LOG_PRIOR
    ridges = [np.linalg.solve(z @ z.T + 3 / v * np.eye(3), z @ y) for v in _VARIANCES]
    expected = np.average(ridges, axis=0, weights=np.exp(evidence - evidence.max()))
    assert DenseSlopes(z, np.ones((1, 50))).redraw(y, 1.0, rng)[0] == pytest.approx(expected)


def test_the_variance_function_is_recovered():
    rng = np.random.default_rng(0)
    prognosis = rng.uniform(-1, 1, 20_000)
    v = np.exp(1.5 * prognosis)
    assert relative_variances(prognosis, np.sqrt(v) * rng.normal(size=20_000)) == pytest.approx(v / v.mean(), rel=0.1)


def test_a_rare_outcome_with_a_group_at_high_risk_gets_its_risks():
    """An undamped step on the log odds diverges here."""
    rng, n = np.random.default_rng(0), 3000
    x, arm = np.c_[rng.random(n) < 0.04, rng.normal(size=n)], rng.integers(0, 2, n)
    y = 1.0 * (rng.random(n) < expit(-4.5 + 5 * x[:, 0] - 0.5 * arm))
    risks = OutcomeModel.fit(Sample(x, y, arm, np.full(n, 0.5)), rng, 6)(x)
    for group in (x[:, 0] == 1, x[:, 0] == 0):
        assert np.choose(arm, risks)[group].mean() == pytest.approx(y[group].mean(), rel=0.3)


def test_cutting_off_outliers_does_not_bias_the_average_effect():
    """One treated patient in twelve gains 12, and the others nothing. The median gain is 0, and the mean 1."""
    rng, n = np.random.default_rng(0), 1000
    x, arm = rng.normal(size=(n, 3)), rng.integers(0, 2, n)
    y = arm * 12 * (rng.random(n) < 1 / 12) + rng.normal(size=n)
    predicted = erplan.DeepRAB(random_state=0).fit(x, y, arm, 0.5).predict(x)
    assert predicted.mean() == pytest.approx(y[arm == 1].mean() - y[arm == 0].mean(), abs=0.15)


def test_a_model_of_a_risk_is_saved_whole_and_does_not_depend_on_the_coding(tmp_path):
    rng, n = np.random.default_rng(0), 1000
    x, arm = rng.normal(size=(n, 3)), rng.integers(0, 2, n)
    effect = expit(x[:, 1] + 2 * (x[:, 0] > 0)) - expit(x[:, 1])
    y = rng.random(n) < expit(x[:, 1]) + arm * effect
    model = erplan.DeepRAB(random_state=0).fit(x, y, arm, 0.5)
    assert np.mean((model.predict(x) - effect) ** 2) < 0.25 * effect.var()
    model.save(tmp_path / "model.npz")
    assert (erplan.DeepRAB.load(tmp_path / "model.npz").predict(x) == model.predict(x)).all()
    recoded = erplan.DeepRAB(random_state=0).fit(x, 5 - 2 * y, 1 - arm, 0.5)
    assert recoded.predict(x) == pytest.approx(2 * model.predict(x), abs=1e-6)


def test_bounds_that_do_not_hold_the_outcome_are_refused():
    x = np.arange(40.0)[:, None]
    with pytest.raises(Refusal, match="bounds are"):
        erplan.DeepRAB(bounds=(0, 1)).fit(x, x[:, 0], np.arange(40) % 2, 0.5)
