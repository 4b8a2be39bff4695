import numpy as np
import pytest

from erplan import r
from erplan.kinds.exposure_response.exposure_curve import AdjustedCurve, Exposed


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
