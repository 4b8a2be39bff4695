"""The global test, the naming of covariates and the rule, without any learner."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import kstest, multivariate_normal

from erplan import r
from erplan.data.outcome import Outcome
from erplan.inference.estimate import Estimate
from erplan.kinds.subgroups import reallotment
from erplan.kinds.subgroups.heterogeneity import _ManyMarkers, constant_effect, global_p_value
from erplan.kinds.subgroups.patients import Patients
from erplan.kinds.subgroups.patterns import Markers
from erplan.kinds.subgroups.rules import RuleSearch
from erplan.kinds.subgroups.stepwise import forward_selection
from erplan.kinds.subgroups.verdict import heterogeneity_tests
from erplan.kinds.subgroups.working_model import DIFFERENCE, ODDS_RATIO, RISK_RATIO, fit_working_model
from erplan.seeds import Seed


def patients_of(x, y, arm, propensity=0.5):
    outcome = Outcome("binary" if y.dtype == bool else "continuous", y.astype(float))
    return Patients.of(pl.DataFrame(x), outcome, arm.astype(int), propensity)


@pytest.fixture
def few_draws(monkeypatch):
    monkeypatch.setattr(reallotment, "_DRAWS", (199, 199))


@pytest.mark.parametrize("design", ["confounded", "rare events and unequal arms", "unequal variances"])
def test_p_values_are_not_too_small_where_the_effect_is_constant(design, few_draws):
    rng, p = np.random.default_rng(0), []
    for _ in range(120):
        x = rng.normal(size=(200, 2))
        chance = expit(x[:, 0]) if design == "confounded" else 0.75
        arm = rng.random(200) < chance
        noise = rng.normal(size=200) * (np.where(arm, 1, 3) if design == "unequal variances" else 1)
        y = rng.random(200) < expit(x[:, 0] - 2.5) if "rare" in design else np.exp(x[:, 0]) + arm + noise
        p.append(global_p_value(constant_effect(patients_of(x, y, arm, chance), DIFFERENCE), rng))
    assert np.mean(np.array(p) <= 0.05) < 0.1 and kstest(p, "uniform", alternative="greater").pvalue > 0.01


def test_the_verdict_hardly_depends_on_the_seed_or_on_the_order_of_patients():
    rng = np.random.default_rng(2)
    x, arm = rng.normal(size=(300, 4)), rng.integers(0, 2, 300)
    patients = patients_of(x, x[:, 1] + 0.35 * arm * x[:, 0] + rng.normal(size=300), arm)
    z = [heterogeneity_tests([patients], Seed(seed)).difference.z for seed in range(3)]
    order = rng.permutation(300)
    z.append(heterogeneity_tests([patients_of(x[order], patients.y[order], arm[order])], Seed(0)).difference.z)
    assert 1 < z[0] < 3 and np.ptp(z) < 0.2


def test_a_covariate_that_only_follows_a_predictive_one_is_not_named():
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(1500, 3)), rng.integers(0, 2, 1500)
    x[:, 1] = np.exp(x[:, 0] + 0.5 * x[:, 1])
    y = 2 * x[:, 2] + 3 * arm * (x[:, 0] > 0.4) + rng.normal(size=1500)
    modifier, follower, prognostic = heterogeneity_tests([patients_of(x, y, arm)], Seed(0)).predictive_p_values
    assert modifier < 1e-6 and follower > 0.05 and prognostic > 0.05


@pytest.mark.parametrize("ratio", ["odds ratio", "risk ratio"])
def test_a_constant_ratio_makes_no_covariate_predictive(ratio, few_draws):
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(4000, 2)), rng.integers(0, 2, 4000)
    risk = expit(1.3 * x[:, 0] - 1 - 1.5 * arm) if ratio == "odds ratio" else expit(1.3 * x[:, 0]) * 0.4**arm
    tests = heterogeneity_tests([patients_of(x, rng.random(4000) < risk, arm)], Seed(0))
    assert tests.difference.p_value < 1e-6 and tests.ratios[ratio].p_value > 0.01
    assert tests.predictive_p_values.min() > 0.01


@pytest.mark.parametrize("outcome", ["continuous", "binary"])
def test_a_chance_pattern_in_the_noisier_arm_is_not_taken_for_heterogeneity(outcome, few_draws):
    rng, p = np.random.default_rng(0), []
    for _ in range(120):
        x = rng.normal(size=(200, 10))
        arm = rng.random(200) < 0.5
        has_event = rng.random(200) < 0.03 + 0.45 * arm
        y = has_event if outcome == "binary" else x[:, 0] + (1 + 3 * arm) * rng.normal(size=200)
        p.append(global_p_value(constant_effect(patients_of(x, y, arm), DIFFERENCE), rng))
    assert np.mean(np.array(p) <= 0.05) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_an_arm_without_events_says_nothing_of_how_a_ratio_varies(seed):
    rng = np.random.default_rng(seed)
    x, arm = rng.normal(size=(300, 4)), np.arange(300) % 2
    tests = heterogeneity_tests([patients_of(x, rng.random(300) < arm * expit(2 * x[:, 0] - 1), arm)], Seed(0))
    assert tests.difference.p_value < 0.001 and max(ratio.p_value for ratio in tests.ratios.values()) > 0.05


@pytest.mark.parametrize("scale", [DIFFERENCE, ODDS_RATIO, RISK_RATIO])
def test_a_workers_copy_of_a_scale_gives_the_same_test(scale):
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=(200, 3)), np.arange(200) % 2
    patients = patients_of(x, rng.random(200) < expit(x[:, 0] - 2 + 2 * arm), arm)
    nulls = (constant_effect(patients, each) for each in (scale, pickle.loads(pickle.dumps(scale))))
    here, there = (global_p_value(null, np.random.default_rng(1)) for null in nulls)
    assert here == there


def test_the_logistic_working_model_is_rs_glm():
    rng = np.random.default_rng(0)
    x, arm = 1.0 * (rng.random((3000, 2)) < 0.4), rng.integers(0, 2, 3000)
    patients = patients_of(x, rng.random(3000) < expit(1.5 * x[:, 0] - arm), arm)
    model = fit_working_model(patients, ODDS_RATIO, Markers.of(patients.covariates).singles())
    residuals = r.call(
        "function(y, x, arm) unname(residuals(glm(y ~ x + arm, family = binomial), 'response'))",
        y=patients.y,
        x=x[:, 0],
        arm=arm,
    )
    assert model.prognostic == {0} and model.weights * model.residuals == pytest.approx(residuals, abs=1e-3)


def test_a_draw_for_an_odds_ratio_gives_a_patient_the_term_of_the_same_outcome_in_the_other_arm():
    arm = np.tile([0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1], 50)
    y = np.tile([1, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0], 50) == 1
    patients = patients_of(np.arange(600)[:, None] // 12 * 1.0, y, arm, 1 / 3)
    model = fit_working_model(patients, ODDS_RATIO, Markers.of(patients.covariates).singles())
    a = model.contrast * model.weights * model.residuals / (arm - model.chance)
    for outcome, share_treated in ((y, 3 / 4), (~y, 1 / 8)):
        assert model.chance[outcome] == pytest.approx(share_treated, abs=0.01)
        assert a[outcome] == pytest.approx(a[outcome][0])


def test_forward_selection_takes_the_columns_that_least_squares_would():
    rng = np.random.default_rng(0)
    x, weights, forced = rng.normal(size=(150, 12)), rng.uniform(0.5, 2, 150), np.ones((150, 1))
    y = x[:, [7, 2, 4]] @ [1, 0.7, 0.4] + rng.normal(size=150)

    def left(columns):
        design = np.hstack([forced, x[:, columns]]) * np.sqrt(weights)[:, None]
        return np.linalg.lstsq(design, y * np.sqrt(weights))[1][0]

    before = []
    for column, t_squared in forward_selection(y, weights, forced, x, 5.0).items():
        assert column == min(set(range(12)) - set(before), key=lambda other: left([*before, other]))
        assert t_squared == pytest.approx(150 * (1 - left([*before, column]) / left(before)))
        before.append(column)
    assert before[:3] == [7, 2, 4]


def test_the_bayes_factor_for_many_markers_is_a_ratio_of_normal_densities():
    correlations, prior = np.array([[1, 0.6, 0.1], [0.6, 1, -0.2], [0.1, -0.2, 1]]), np.array([0.5, 0.3, 0.2])
    z = np.array([[2.0, -1, 0.5]])
    alternative = correlations + reallotment.G * correlations @ np.diag(prior) @ correlations
    expected = multivariate_normal(cov=alternative).logpdf(z) - multivariate_normal(cov=correlations).logpdf(z)
    assert _ManyMarkers(correlations, prior).log_bayes_factor(z) == pytest.approx([expected], abs=1e-5)


def test_a_rule_that_fits_only_noise_is_not_borne_out():
    rng = np.random.default_rng(0)
    covariates, scores = pl.DataFrame(rng.normal(size=(300, 6))), rng.normal(size=300)
    checked = RuleSearch(covariates, scores, np.ones(300)).checked_rule(covariates.columns, scores, rng)
    met = checked.rule.met
    assert (Estimate.mean_of(scores[met]) - Estimate.mean_of(scores[~met])).p_value() < 0.05
    assert checked.difference.p_value() > 0.2


def test_a_rule_of_two_conditions_is_found_with_its_effects():
    rng = np.random.default_rng(0)
    covariates = pl.DataFrame({"age": rng.integers(21, 81, 1000) * 1.0, "sex": rng.choice(["F", "M"], 1000)})
    covariates = covariates.cast({"sex": pl.Enum(["F", "M"])})
    truth = ((covariates["age"] > 40) & (covariates["sex"] == "F")).to_numpy()
    scores = 2 * truth + rng.normal(size=1000)
    checked = RuleSearch(covariates, scores, np.ones(1000)).checked_rule(["age", "sex"], scores, rng)
    assert checked.rule.text.startswith("sex is F and age > ") and np.mean(checked.rule.met == truth) > 0.97
    assert [checked.inside.value, checked.outside.value] == pytest.approx([2, 0], abs=0.2) and checked.agreement == 1
