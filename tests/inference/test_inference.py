import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn import metrics

from erplan import r
from erplan.data.outcome import Outcome
from erplan.inference.censoring import pseudo_outcomes
from erplan.inference.exposure_curve import AdjustedCurve, Exposed
from erplan.inference.grade_scores import Forecast
from erplan.inference.heterogeneity import Judged
from erplan.inference.independence import independence_p_value
from erplan.inference.survival import KaplanMeier
from erplan.learners.propensity import arm_probabilities


def test_rate_and_its_curve_are_grfs():
    rng = np.random.default_rng(0)
    priority = rng.normal(size=500).round(1)
    scores = priority + 2 * rng.normal(size=500)
    theirs = r.call(
        """function(scores, priority) {
          rate <- grf::rank_average_treatment_effect.fit(scores, priority, R = 1000)
          list(c(rate$estimate, rate$std.err), rate$TOC$estimate[3])
        }""",
        scores=scores,
        priority=priority,
    )
    judged = Judged(scores, priority, np.ones(500, int), np.ones(500))
    assert [judged.rate().mean(), judged.targeting(0.3).mean()] == pytest.approx([theirs[0][0], theirs[1][0]])
    assert judged.rate().std() / 500**0.5 == pytest.approx(theirs[0][1], rel=0.3)


def test_the_heterogeneity_test_keeps_its_size_with_a_learner_that_overfits():
    rng, folds, rejected = np.random.default_rng(1), np.arange(200) % 5, []
    for _ in range(1500):
        x, scores = rng.normal(size=(200, 1)), 1 + rng.normal(size=200)
        benefit = np.choose(folds, [x @ (x[folds < k].T @ (scores[folds < k] - 1)) for k in range(5)])
        rejected.append(
            Judged(scores[folds > 0], benefit[folds > 0], folds[folds > 0], np.ones(160)).heterogeneity()["p_value"]
            < 0.05
        )
    assert 0.035 < np.mean(rejected) < 0.065


def test_without_covariates_pseudo_outcomes_average_to_kaplan_meier():
    rng = np.random.default_rng(2)
    outcome, none = (
        Outcome("time_to_event", rng.integers(1, 30, 200).astype(float), rng.random(200) < 0.6),
        np.empty((200, 0)),
    )
    curve, arm = KaplanMeier.of(outcome), np.zeros(200, int)
    assert pseudo_outcomes(outcome, 20, arm, none).mean() == pytest.approx(curve.restricted_mean(20).value)
    assert pseudo_outcomes(outcome, 20, arm, none, False).mean() == pytest.approx(
        1 - curve.survival[curve.times <= 20][-1]
    )


def test_propensities_are_those_of_glm():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(300, 2)) * [1, 100]
    arm = (rng.random(300) < expit(x[:, 0])).astype(int)
    theirs = r.call("function(x, arm) unname(fitted(glm(arm ~ x, binomial)))", x=x, arm=arm)
    np.testing.assert_allclose(arm_probabilities(x, arm, ridge=0)[:, 1], theirs, atol=1e-6)


def test_the_independence_test_keeps_its_size_under_a_curved_cause_and_finds_an_edge():
    rng, p = np.random.default_rng(4), []
    for strength in [0] * 200 + [0.5]:
        z = rng.normal(size=300)
        a = z**2 + rng.normal(size=300)
        b = pl.Series(
            "b", np.where(z**2 + strength * a + rng.normal(size=300) > 1, "high", "low"), pl.Enum(["high", "low"])
        )
        p.append(independence_p_value(pl.Series("a", a), b, [pl.Series("z", z)], np.arange(300)))
    assert np.mean(np.array(p[:-1]) < 0.05) < 0.09 and p[-1] < 0.001


def confounded(rng, n, curve, patients=None):
    clusters = np.arange(n) % (patients or n)
    x, own = rng.normal(size=(n, 3))[clusters], rng.normal(size=(2, n))[:, clusters] * bool(patients)
    exposure = np.exp(0.5 * x[:, 0] + 0.3 * x[:, 0] * x[:, 1] + 0.4 * own[0] + 0.4 * rng.normal(size=n))
    y = curve(exposure) + np.sin(x[:, 0]) + x[:, 0] * x[:, 1] + own[1] + rng.normal(size=n)
    return Exposed(exposure, x, np.arange(3), y, False, clusters)


def test_the_adjusted_curve_is_close_to_mgcvs():
    data, at = (
        confounded(np.random.default_rng(5), 2000, lambda e: 2 * np.sin(np.log(e) * 1.5)),
        np.array([0.4, 1, 2.5]),
    )
    theirs = r.call(
        """function(y, e, x, at) {
          d <- data.frame(y, u = log(e), x)
          fit <- mgcv::gam(y ~ s(u) + s(X1) + s(X2) + s(X3) + X1:X2, data = d, method = "REML")
          sapply(at, function(value) mean(predict(fit, transform(d, u = log(value)))))
        }""",
        y=data.y,
        e=data.exposure,
        x=data.x,
        at=at,
    )
    np.testing.assert_allclose(AdjustedCurve(data).means(at).best, theirs, atol=0.08)


@pytest.mark.parametrize("patients", [None, 50])
def test_with_confounding_and_no_effect_intervals_cover_and_the_flat_test_seldom_rejects(patients):
    rng, covered, rejected = np.random.default_rng(6), [], []
    for _ in range(60):
        model = AdjustedCurve(confounded(rng, 300, lambda e: 0, patients))
        means = model.means(np.array([0.5, 1, 2]))
        covered += [means.interval(k)["lower"] < 0 < means.interval(k)["upper"] for k in range(3)]
        rejected.append(model.flat_test()["p_value"] < 0.05)
    assert np.mean(covered) > 0.89 and np.mean(rejected) < 0.12


def test_grade_scores_are_scikit_learns():
    rng = np.random.default_rng(7)
    probabilities, y = rng.dirichlet([3, 2, 1], 200), rng.integers(0, 3, 200)
    forecast, said = Forecast(probabilities, y, 0 * y, np.arange(200) // 4), probabilities.argmax(1)
    ours = {(term, grade): found["estimate"] for term, grade, found in forecast.classification(rng)}
    assert ours["weighted_f1", None] == pytest.approx(metrics.f1_score(y, said, average="weighted"))
    assert ours["macro_f1", None] == pytest.approx(metrics.f1_score(y, said, average="macro"))
    assert ours["precision", 2] == pytest.approx(metrics.precision_score(y, said, average=None)[2])
    assert forecast.log_losses().mean() == pytest.approx(metrics.log_loss(y, probabilities))
    assert forecast.of_a_rise().auroc() == pytest.approx(metrics.roc_auc_score(y > 0, 1 - probabilities[:, 0]))
    assert Forecast(np.array([[0.5, 0.3, 0.2]]), np.array([0]), y, y).ranked_probability_scores() == pytest.approx(
        [0.145]
    )
