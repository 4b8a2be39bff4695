import numpy as np
import pytest

from erplan import r
from erplan.models.cox import cox
from erplan.models.design import Column, Design


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_entry_times_weights_strata_and_ties_agree_with_coxph(ties):
    rng = np.random.default_rng(0)
    entry = rng.integers(0, 5, 150).astype(float)
    d = {"entry": entry, "time": entry + rng.integers(1, 8, 150), "event": rng.random(150) < 0.7}
    d |= {"w": rng.uniform(0.3, 3, 150), "s": rng.integers(0, 3, 150), "id": rng.integers(0, 60, 150)}
    x = rng.normal(size=(150, 2))
    design = Design(x, (Column("a"), Column("b")))
    fit = cox(design, d["time"], d["event"], strata=d["s"], entry=entry, weights=d["w"], ties=ties)
    expected = r.call(
        """function(d, x, ties) {
          strata <- survival::strata
          formula <- survival::Surv(entry, time, event) ~ x + strata(s)
          fit <- survival::coxph(formula, d, weights = w, cluster = id, ties = ties)
          list(b = coef(fit), model = fit$naive.var, robust = fit$var)
        }""",
        d=d,
        x=x,
        ties=ties,
    )
    assert fit.coefficients.values == pytest.approx(expected["b"], rel=1e-6)
    assert fit.coefficients.covariance == pytest.approx(expected["model"], rel=1e-6)
    assert fit.robust(d["id"]).covariance == pytest.approx(expected["robust"], rel=1e-6)


def test_rounding_error_in_a_large_trial_neither_stops_convergence_nor_hides_what_is_not_estimable():
    rng = np.random.default_rng(0)
    arm = rng.integers(0, 3, 200_000)
    entry = rng.integers(0, 500, len(arm)).astype(float)
    time = entry + np.ceil(rng.exponential(100 * np.exp(0.5 * arm)))
    fit = cox(Design.of_factor("arm", "ABC", arm), time, arm < 2, entry=entry).coefficients
    a, b, c = fit.labels
    assert fit.combination({b: 1, a: -1}).value == pytest.approx(-0.5, abs=0.02)
    assert fit.combination({c: 1, a: -1}).reason and fit[a].reason
