import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from erplan import r
from erplan.kinds.exposure_response.additive_model import AdditiveModel
from erplan.kinds.exposure_response.adjusted import flat_test
from erplan.kinds.exposure_response.intervals import e_value
from erplan.kinds.exposure_response.observations import Observations
from erplan.kinds.exposure_response.splines import Bends
from erplan.kinds.exposure_response.standardisation import responses_at
from erplan.models.design import Covariates


def observations(exposure, x, y, is_risk=False, patient=None):
    patient = np.arange(len(y)) if patient is None else patient
    return Observations(exposure, exposure == 0, Covariates.of(pl.DataFrame(x), len(y)), y, is_risk, patient)


def confounded(rng, n, curve, is_risk=False, patients=None):
    patient = np.arange(n) % (patients or n)
    x = rng.normal(size=(n, 2))[patient]
    own = rng.normal(size=(2, n))[:, patient] if patients else np.zeros((2, n))
    exposure = np.exp(0.5 * x[:, 0] + 0.3 * x[:, 0] * x[:, 1] + 0.4 * own[0] + 0.4 * rng.normal(size=n))
    exposure[patient % 5 == 0] = 0
    linear = curve(exposure) + np.sin(x[:, 0]) + 0.6 * x[:, 0] * x[:, 1] + own[1]
    y = (rng.random(n) < expit(linear)).astype(float) if is_risk else linear + rng.normal(size=n)
    return observations(exposure, x, y, is_risk, patient)


def bell(exposure):
    return 2 * np.exp(-((exposure - 1.5) ** 2))


@pytest.mark.parametrize("is_risk", [True, False])
def test_mgcv_chooses_the_same_penalties_and_gives_the_same_fit(is_risk):
    """mgcv is given the columns. It chooses by REML every penalty that erplan chooses by REML alone."""
    model = AdditiveModel(confounded(np.random.default_rng(1), 500, bell, is_risk))
    block = np.repeat(np.arange(len(model.blocks)), [each.columns.shape[1] for each in model.blocks])
    is_given = [each.sd is not None or each.prior_power > 0 for each in model.blocks]
    penalties = model.fit.penalty[block.searchsorted(np.arange(len(is_given)))]
    theirs = r.call(
        """function(y, x, block, sp, family) {
          penalties <- lapply(unique(block), function(j) diag(as.numeric(block == j)))
          fit <- mgcv::gam(y ~ x - 1, paraPen = list(x = c(penalties, list(sp = as.numeric(sp)))), family = family,
                           method = "REML")
          link <- predict(fit, se.fit = TRUE)
          cbind(as.numeric(link$fit), as.numeric(link$se.fit))
        }""",
        y=(model.data.y - model.origin) / model.unit,
        x=model.fit.x,
        block=block,
        sp=np.where(is_given, penalties, -1),
        family="binomial" if is_risk else "gaussian",
    )
    x = model.fit.x
    se = np.sqrt(model.fit.dispersion * np.sum(x @ model.fit.inverse * x, axis=1))
    assert np.abs((x @ model.fit.coefficients - theirs[:, 0]) / se).mean() < 0.05
    assert np.abs(se / theirs[:, 1] - 1).mean() < 0.03


def test_the_curve_is_close_to_that_of_a_usual_model_in_mgcv():
    data = confounded(np.random.default_rng(5), 2000, bell)
    at = np.array([0, 0.4, 1, 1.5, 2.5])
    theirs = r.call(
        """function(y, e, x, at) {
          columns <- function(e) data.frame(dosed = as.numeric(e > 0), u = log(e + 0.5), x)
          fit <- mgcv::gam(y ~ s(u, by = dosed, k = 15) + s(X1) + s(X2) + X1:X2, data = columns(e), method = "REML")
          sapply(at, function(value) mean(predict(fit, columns(rep(value, length(y))))))
        }""",
        y=data.y,
        e=data.exposure,
        x=data.covariates.x,
        at=at,
    )
    curve = responses_at([AdditiveModel(data)], at).means
    assert np.all(np.abs(curve.values - theirs) < np.sqrt(curve.covariance.diagonal()))


def test_a_splines_penalty_is_the_integral_of_its_squared_second_derivative():
    rng = np.random.default_rng(0)
    bends = Bends.of(rng.exponential(size=200), 8)
    x, step = np.linspace(-1, 10, 20_001, retstep=True)
    second = np.diff(bends(x), 2, axis=0) / step**2
    roughness = second.T @ second * step
    np.testing.assert_allclose(roughness / roughness[0, 0], np.eye(6), atol=1e-4)


@pytest.mark.parametrize(("is_risk", "patients"), [(False, None), (False, 40), (True, None)])
def test_with_confounding_and_no_effect_intervals_cover_and_the_flat_test_seldom_rejects(is_risk, patients):
    rng = np.random.default_rng(6)
    population = rng.normal(size=(2, 100_000))
    truth = expit(np.sin(population[0]) + 0.6 * population.prod(axis=0)).mean() if is_risk else 0
    covered = []
    rejected = []
    for _ in range(40):
        model = AdditiveModel(confounded(rng, 200, np.zeros_like, is_risk, patients))
        curve = responses_at([model], [0, 0.5, 1, 2])
        limits = [curve.level(at).interval() for at in curve.means.labels]
        covered += [each["lower"] < truth < each["upper"] for each in limits]
        rejected.append(flat_test([model])["p_value"] < 0.05)
    assert np.mean(covered) > 0.89
    assert sum(rejected) <= 4


def test_a_confounder_that_acts_as_a_step_makes_no_curve():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(600, 1))
    exposure = np.exp(-0.3 * x[:, 0] - 0.5 * (x[:, 0] > 0.5) + 0.2 * rng.normal(size=600))
    model = AdditiveModel(observations(exposure, x, 3.0 * (x[:, 0] > 0.5) + rng.normal(size=600)))
    assert responses_at([model], [0.4, 1.5]).difference(1.5, 0.4).p_value() > 0.05


@pytest.mark.parametrize("on_placebo", [0, 1])
def test_a_placebo_arm_with_one_outcome_keeps_its_level_and_differs_from_the_rest(on_placebo):
    rng = np.random.default_rng(3)
    exposure = np.append(np.zeros(30), rng.lognormal(size=60))
    y = np.append(np.full(30, on_placebo), rng.random(60) < 0.5).astype(float)
    model = AdditiveModel(observations(exposure, rng.normal(size=(90, 2)), y, is_risk=True))
    found = responses_at([model], [0]).level(0).interval()
    nearest, furthest = sorted(abs(found[limit] - on_placebo) for limit in ("lower", "upper"))
    assert abs(found["estimate"] - on_placebo) == pytest.approx(0.5 / 31, rel=0.05)
    assert nearest == 0
    assert 0.07 < furthest < 0.12  # Clopper and Pearson's limit for 0 of 30 is 0.116
    assert flat_test([model])["p_value"] < 0.001


def test_neither_units_nor_the_order_of_rows_change_the_curve():
    data = confounded(np.random.default_rng(4), 200, bell)
    order = np.random.default_rng(0).permutation(200)
    other = observations(1e6 * data.exposure[order], 50 + 3 * data.covariates.x[order], 7 + 1e-4 * data.y[order])
    first = responses_at([AdditiveModel(data)], [0, 1.5]).difference(1.5, 0)
    second = responses_at([AdditiveModel(other)], [0, 1.5e6]).difference(1.5e6, 0)
    assert (1e4 * second.value, 1e4 * second.se, second.df) == pytest.approx(
        (first.value, first.se, first.df), rel=1e-4
    )


def test_e_values_are_those_of_vanderweele_and_dings_example():
    """Breastfeeding and death from respiratory infection: a risk ratio of 3.9, with a lower limit of 1.8."""
    assert [e_value(3.9), e_value(1.8), e_value(1 / 3.9), e_value(1)] == pytest.approx([7.26, 3.0, 7.26, 1], abs=0.005)
