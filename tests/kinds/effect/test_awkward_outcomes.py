"""Whatever the trial found, the plan runs: what has no finite estimate says why, and the rest is reported."""

import itertools

import awkward_trials
import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import erplan
from erplan import Refusal, r

TIME = {"time": "t", "event": "e = 1"}
# Trials with separation, an exact fit, no variance, or an estimate that is exactly null.
DEGENERATE = (10270, 10335, 10440, 10836, 10887, 10911, 11458, 11542, 50033, 50244, 51614)


@pytest.mark.parametrize("seed", [*range(42), *DEGENERATE])
def test_every_number_of_an_awkward_trial_agrees_with_r_and_its_intervals_are_possible(seed):
    table = awkward_trials.checked_in_r(seed)
    assert table.filter(~pl.col("agrees")).is_empty() and table["agrees"].any()
    assert awkward_trials.impossible_intervals(table, awkward_trials.TYPES[seed % 7]).is_empty()


def test_an_arm_without_events_has_a_difference_and_fishers_test_but_no_odds_ratio(effect):
    found = effect({"arm": ["Placebo"] * 60 + ["Drug"] * 60, "y": [0] * 108 + [1] * 12}, "Placebo", outcome="y")
    assert found("difference", method="adjusted") == 0.2 and found("odds_ratio", method="adjusted") is None
    assert found("fisher", "p_value") == pytest.approx(0.0003, abs=5e-5)
    assert "not estimable, because no patient in the arm Placebo had the event" in found.findings


@pytest.mark.parametrize("outcome", ["e", TIME, {"count": "e"}, {"ordinal": "e"}, TIME | {"competing": "e = 2"}])
def test_a_trial_without_any_event_runs(effect, outcome):
    found = effect({"arm": [0, 1] * 10, "t": range(1, 21), "e": [0] * 20}, 0, outcome=outcome)
    assert "not estimable" in found.findings and found("patients", "n", method="adjusted", arm="1") == 10


def test_an_arm_without_events_has_curves_and_a_log_rank_test(effect):
    data = {"arm": [0, 1] * 20, "t": range(1, 41), "e": [1, 0] * 20}
    found = effect(data, 0, outcome=TIME, methods="unadjusted", horizon=50, times=[10, 50])
    (expected,) = r.call(
        "function(d) survival::survdiff(survival::Surv(t, e) ~ arm, d)$chisq",
        d={k: np.array(v) for k, v in data.items()},
    )
    assert found("log_rank", "chi_square", arm="1") == pytest.approx(expected) and found("hazard_ratio") is None
    assert found("survival", arm="1", at=10) == 1 and found("survival", arm="1", at=50) is None
    assert "nobody was followed as far as 50 in the arm 1" in found.findings


def test_an_arm_without_events_in_a_subgroup_leaves_the_other_arms_estimate(effect):
    rng = np.random.default_rng(0)
    data = pl.DataFrame({"arm": list("ABC") * 40, "g": rng.choice(["u", "v"], 120), "t": rng.integers(1, 99, 120)})
    data = data.with_columns(e=((pl.col("arm") != "C") | (pl.col("g") == "u")).cast(int))
    found = effect(data, "A", {"levels": {"g": ["u", "v", "nobody"]}}, outcome=TIME, subgroups="g")
    expected = r.call(
        "function(d) exp(coef(survival::coxph(survival::Surv(t, e) ~ arm, d)))",
        d={
            name: column.to_numpy() if name in "te" else column.to_list()
            for name, column in data.filter(g="v").filter(pl.col("arm") != "C").to_dict().items()
        },
    )
    assert found("subgroup_effect", arm="B", level="v") == pytest.approx(expected[0], rel=1e-6)
    assert found("subgroup_effect", arm="C", level="v") is None is found("subgroup_effect", arm="B", level="nobody")


def test_a_site_without_events_and_markers_of_missing_values_give_the_limit_of_glm(effect):
    rng = np.random.default_rng(1)
    data = {"arm": np.arange(200) % 2, "place": rng.choice(["a", "b", "c"], 200), "x": rng.normal(size=200)}
    data["y"] = (rng.random(200) < expit(data["x"])) & (data["place"] != "c") & (np.arange(200) > 2)
    data["x"][:3] = np.nan
    found = effect(data, 0, outcome="y", covariates=["place", "x"], missing_covariates="impute", methods="adjusted")
    expected = r.call(
        """function(d) {
          d <- transform(data.frame(d), gap = is.na(x), x = ifelse(is.na(x), 0, x))
          fit <- suppressWarnings(glm(y ~ arm + place + x + gap, binomial, d, epsilon = 1e-13, maxit = 99))
          risk <- function(a) mean(predict(fit, transform(d, arm = a), type = "response"))
          risk(1) - risk(0)
        }""",
        d=data | {"place": data["place"].tolist()},
    )
    assert found("difference") == pytest.approx(expected[0], rel=1e-6) and found("difference", "se") > 0


def test_a_covariate_that_tells_the_arms_apart_is_named(effect, trial):
    data = trial.with_columns(marked=pl.col("dose") > 0)
    found = effect(data, "Placebo", outcome="change", covariates="marked")
    assert found("difference", method="adjusted", arm="High dose", versus="Placebo") is None
    assert found("difference", method="adjusted", arm="Low dose", versus="High dose") > 0
    assert "cannot be told apart from that of marked" in found.findings


def test_least_squares_means_of_nested_factors_are_emmeans_whatever_their_order_and_names(effect):
    place = np.repeat([0, 1, 2, 3], [4, 6, 8, 10])
    y = np.random.default_rng(0).normal(3 * place).round(1)
    data = {"arm": np.arange(28) % 2, "area": np.where(place < 3, "EU", "US").tolist(), "y": y}
    data |= {"place": [f"s{k}" for k in place], "renamed": [f"z{-k % 4}" for k in place]}
    expected = r.call(
        "function(d) predict(emmeans::emmeans(lm(y ~ factor(arm) + area + place, data.frame(d)), 'arm'))", d=data
    )
    for covariates in (["area", "place"], ["place", "area"], ["area", "renamed"]):
        found = effect(data, 0, outcome="y", covariates=covariates, methods="adjusted")
        assert [found("mean", arm=arm) for arm in "01"] == pytest.approx(expected)


def test_a_risk_difference_of_a_tiny_trial_stays_within_one(effect):
    found = effect({"arm": [0, 0, 0, 1, 1, 1], "y": [0, 0, 1, 0, 1, 1]}, 0, outcome="y")
    assert found("difference", "upper", method="adjusted") == 1 > found("difference", "upper", method="mantel_haenszel")


def test_a_curve_that_ends_at_one_half_has_no_median(effect):
    data = {"arm": [0] * 4 + [1] * 4, "t": [1, 2, 3, 4] * 2, "e": [1, 1, 0, 0, 1, 1, 0, 1]}
    found = effect(data, 0, outcome=TIME)
    assert found("median", arm="0") is None and found("median", arm="1") == 3


def test_times_that_differ_in_their_last_bits_are_tied_and_at_risk_at_a_tick(effect):
    exact = {"arm": list("AAAABBBB"), "t": [0.3, 0.6, 0.6, 1.2, 0.3, 0.3, 0.6, 0.9], "e": [0, 1, 1, 1, 1, 0, 1, 1]}
    start = np.array([50.1, 60.3, 7.7, 0.1, 99.9, 20.2, 33.3, 41.1])
    noisy = exact | {"t": (start + exact["t"]) - start}
    assert not np.array_equal(noisy["t"], exact["t"])
    found = effect(noisy, "A", outcome=TIME)
    assert found.table.equals(effect(exact, "A", outcome=TIME).table) and found("at_risk", "n", arm="A", at=0.6) == 3


def test_an_arm_whose_outcomes_are_all_missing_stays_an_arm(effect, trial):
    data = trial.with_columns(change=pl.when(pl.col("dose") != 30).then("change"))
    found = effect(data, "Placebo", outcome="change", missing_outcome="exclude", methods="adjusted")
    assert [found("patients", s, arm="High dose") for s in ("population", "n")] == [100, 0]
    assert found("difference", arm="Low dose", versus="Placebo") < 0
    assert "no patient in the arm High dose could be analysed" in found.findings


@pytest.mark.parametrize(
    ("data", "outcome", "message"),
    [
        ({"y": [0.5, 1, 2, 3]}, {"count": "y"}, "not a whole number"),
        ({"y": [0, 1, 2, 3], "t": [0, 1, 1, 1]}, {"count": "y", "time": "t"}, "is zero for"),
        ({"y": list("abab")}, {"ordinal": "y"}, "order is not guessed"),
        ({"y": list("abac")}, {"ordinal": "y", "levels": ["a", "b"]}, "holds 'c', which `levels` lacks"),
        ({"t": [1, 2, 3, 4], "e": [1, 2, 0, 1]}, TIME | {"competing": "e > 0"}, "Both `event` and `competing`"),
        ({"t": [1, 2, 3, 4], "e": [1, 1, 0, 1], "s": [0, 2, 0, 0]}, TIME | {"start": "s"}, "no later than it starts"),
        ({"y": [1, 2, 1, 2]}, {"column": "y", "type": "binary"}, "neither 0 nor 1"),
    ],
)
def test_an_outcome_that_cannot_be_what_the_plan_says_is_refused(effect, data, outcome, message):
    with pytest.raises(Refusal, match=message):
        effect({"arm": [0, 1, 0, 1]} | data, 0, outcome=outcome)


def test_each_parameter_and_visit_is_an_analysis_of_its_own_in_one_table(effect):
    rng = np.random.default_rng(0)
    rows = itertools.product(range(30), ["ALT", "AST"], ["Baseline", "Week 2", "Week 12"])
    data = pl.DataFrame(list(rows), ["id", "test", "week"], orient="row").with_columns(arm=pl.col("id") % 2)
    data = data.with_columns(y=pl.when(pl.col("week") != "Baseline").then(pl.Series(rng.normal(size=180))))[1:-1]
    keys = {"subject": "id", "outcome": "y", "missing_outcome": "exclude", "methods": "adjusted"}
    family = {"method": "fixed_sequence", "analyses": ["a: ALT: Week 2", "a: 1: AST: Week 12"]}
    found = effect(data, 0, parameter="test", visit="week", multiplicity=family, **keys)
    alone = effect(data, 0, where="test = 'AST' AND week = 'Week 12'", **keys)
    last = {"parameter": "AST", "visit": "Week 12"}
    assert found("difference", **last) == alone("difference") and found("difference", "testing_order", **last) == 2
    assert [found("patients", s, arm="1", **last) for s in ("population", "n")] == [15, 14]
    assert found.table["visit"].unique(maintain_order=True).to_list() == ["Week 2", "Week 12"]


def test_one_large_count_that_is_fitted_closely_does_not_hide_the_dispersion(run, plan_of):
    """The likelihood has a lower maximum at Poisson's model, whose standard error is a third smaller."""
    y = [0, 3, 3, 0, 69, 2, 0, 0, 0, 0, 2, 0]
    x = [0.5, -0.2, -0.5, -0.1, 3.2, -0.4, -0.6, -0.2, -0.7, -0.1, -0.7, -0.3]
    data = {"trial": pl.DataFrame({"arm": ["A", "B"] * 6, "y": y, "x": x})}
    keys = {"treatment": "arm", "control": "A", "randomized": True, "covariates": "x", "methods": "adjusted"}
    found = run(plan_of("effect", outcome={"count": "y"}, **keys), data=data)
    (theta,) = r.call("function(y, x) MASS::glm.nb(y ~ gl(2, 1, 12) + x)$theta", y=np.array(y), x=np.array(x))
    assert found("dispersion") == pytest.approx(1 / theta, rel=1e-4) and found("dispersion") > 1
    checked = erplan.verify_against_r(found.folder, data=data).table.filter(term="dispersion")
    assert checked["agrees"].to_list() == [True, True]
