import numpy as np
import polars as pl
import pytest
from reference import digits
from scipy.special import expit

from erplan import r

HIGH, LOW = "Xanomeline High Dose", "Xanomeline Low Dose"


@pytest.fixture(scope="module")
def pilot(run, shared_plan):
    return run(shared_plan("cdisc_pilot.toml", "cdisc_pilot"))


@pytest.mark.parametrize(
    ("analysis", "term", "arm", "versus", "values"),
    [
        ("adas", "difference", LOW, "Placebo", "estimate -0.466782 se 0.818042 p_value 0.5688"),
        ("adas", "difference", HIGH, "Placebo", "estimate -1.006014 se 0.840529 p_value 0.2326"),
        ("adas", "difference", HIGH, LOW, "estimate -0.539231 se 0.836109 p_value 0.5196"),
        ("adas", "trend", None, None, "estimate -0.011792 se 0.010110 p_value 0.2447"),
        ("cibic", "difference", LOW, "Placebo", "estimate -0.087482 se 0.126159"),
        ("cibic", "difference", HIGH, "Placebo", "estimate 0.032878 se 0.129047"),
        ("skin", "hazard_ratio", LOW, "Placebo", "estimate 4.147704 se 0.229510 lower 2.6451 upper 6.5038"),
        ("skin", "hazard_ratio", HIGH, "Placebo", "estimate 5.025970 se 0.233261 lower 3.1818 upper 7.9391"),
        ("skin", "log_rank", None, None, "chi_square 60.2696 df 2"),
    ],
)
def test_the_pilot_studys_effects(pilot, analysis, term, arm, versus, values):
    for statistic, value in zip(values.split()[::2], values.split()[1::2]):
        assert pilot(term, statistic, analysis=analysis, method="adjusted", arm=arm, versus=versus) == digits(value)


def test_the_pilot_studys_medians(pilot):
    medians = {
        arm: [pilot("median", s, arm=arm) for s in ("estimate", "lower", "upper")] for arm in ("Placebo", LOW, HIGH)
    }
    assert medians == {"Placebo": [None] * 3, LOW: [33, 27, 48], HIGH: [36, 23, 46]}


ACTG = {"file": "actg175/actg175.csv", "where": "arms IN (0, 1)", "treatment": "arms", "control": 0}
ANCOVA = ACTG | {"outcome": "cd420", "covariates": ["cd40", "age", "wtkg", "karnof"]}
INDO = {
    "file": "indo_rct/indo_rct.csv",
    "treatment": "rx",
    "control": "0_placebo",
    "outcome": {"event": "outcome = '1_yes'"},
}
COLON = {
    "file": "colon/colon.csv",
    "treatment": "rx",
    "control": "Obs",
    "outcome": {"time": "time", "event": "status = 1"},
}
IST = {"file": "ist/ist.csv", "treatment": "RXASP", "control": "N", "missing_outcome": "exclude"}
IST |= {"outcome": {"event": "CASE WHEN OCCODE BETWEEN 1 AND 4 THEN OCCODE <= 2 END"}}
GBSG = {
    "file": "gbsg/gbsg.csv",
    "treatment": "hormon",
    "control": 0,
    "outcome": {"time": "rfstime", "event": "status = 1"},
}


@pytest.mark.parametrize(
    ("keys", "term", "values"),
    [
        (ANCOVA, "difference", "estimate 69.54117 se 7.335641"),
        (ANCOVA | {"variance": "robust"}, "difference", "se 7.422991"),
        (ACTG | {"outcome": "cd420"}, "difference", "estimate 67.03332 se 8.875742"),
        (
            ACTG | {"outcome": {"time": "days", "event": "cens = 1"}},
            "hazard_ratio",
            "estimate 0.494744 lower 0.388365 se 0.123520",
        ),
        (INDO | {"variance": "ge"}, "difference", "estimate -0.077856 se 0.027205"),
        (INDO | {"variance": "ge", "covariates": "risk"}, "difference", "estimate -0.081721 se 0.026986"),
        (INDO | {"variance": "ge_hc0", "covariates": "risk"}, "difference", "se 0.026974"),
        (
            INDO | {"variance": "ge", "covariates": "site", "interactions": True},
            "difference",
            "estimate -0.074971 se 0.026781",
        ),
        (INDO | {"covariates": "site", "interactions": True}, "difference", "se 0.026910"),
        (COLON | {"where": "etype = 1"}, "hazard_ratio", "estimate 0.599240 lower 0.4749 upper 0.7561"),
        (COLON | {"where": "etype = 2"}, "hazard_ratio", "estimate 0.689554 lower 0.5464 upper 0.8703"),
        (IST, "difference", "estimate -0.012507 se 0.006958"),
        (IST, "conditional_odds_ratio", "log -0.053583 se 0.029812 p_value 0.0723"),
        (
            IST | {"covariates": ["AGE", "RCONSC", "RSBP"]},
            "conditional_odds_ratio",
            "log -0.064759 se 0.032580 p_value 0.0468",
        ),
        (GBSG, "hazard_ratio", "estimate 0.694884 lower 0.543844 upper 0.887873"),
    ],
)
def test_published_trials(run, plan_of, shared_data, keys, term, values):
    keys = dict(keys)
    found = run(
        plan_of("effect", {"path": str(shared_data / keys.pop("file"))}, randomized=True, methods="adjusted", **keys)
    )
    contrast = {"arm": "Lev+5FU", "versus": "Obs"} if keys["control"] == "Obs" else {}
    for statistic, value in zip(values.split()[::2], values.split()[1::2]):
        assert (np.log(found(term)) if statistic == "log" else found(term, statistic, **contrast)) == digits(value)


@pytest.mark.parametrize("seed", range(4))
def test_ancova_cox_kaplan_meier_and_log_rank_agree_with_r(run, plan_of, seed):
    rng, n = np.random.default_rng(seed), 90 + 40 * seed
    data = {
        "arm": np.arange(n) % 3,
        "site": rng.integers(0, 4, n),
        "x": rng.normal(size=n),
        "died": rng.random(n) < 0.75,
    }
    data["time"] = np.ceil(rng.exponential(6 * np.exp(0.3 * data["arm"] + 0.3 * data["x"])))
    expected = r.call(
        """function(d) {
          library(survival)
          d <- transform(data.frame(d), arm = factor(arm), site = factor(site))
          ols <- lm(time ~ arm + x + site, d)
          grid <- expand.grid(arm = levels(d$arm)[3], site = levels(d$site), x = mean(d$x))
          weights <- colMeans(model.matrix(~ arm + x + site, grid, xlev = ols$xlevels))
          cox <- coxph(Surv(time, died) ~ arm + x + strata(site), d, control = coxph.control(eps = 1e-11))
          km <- survfit(Surv(time, died) ~ 1, d[d$arm == 2, ], conf.type = "log-log")
          steps <- summary(km)
          list(ancova = coef(summary(ols))["arm2", -3], hc3 = sqrt(sandwich::vcovHC(ols)[3, 3]),
               mean = c(weights %*% coef(ols), sqrt(weights %*% vcov(ols) %*% weights)),
               cox = coef(summary(cox))["arm2", c(2, 3, 5)],
               steps = cbind(steps$time, steps$surv, steps$lower, steps$upper),
               median = unlist(quantile(km, 0.5)), rmst = summary(km, rmean = 8)$table[c("rmean", "se(rmean)")],
               log_rank = c(survdiff(Surv(time, died) ~ arm + strata(site), d)$chisq,
                            survdiff(Surv(time, died) ~ arm, d)$chisq))
        }""",
        d=data,
    )
    keys = {"treatment": "arm", "control": 0, "randomized": True, "covariates": "x", "strata": "site"}
    plan = plan_of("effect", outcome="time", **keys)
    plan["analyses"]["robust"] = {"varies": "a", "variance": "robust"}
    plan["analyses"]["timed"] = {"varies": "a", "outcome": {"time": "time", "event": "died"}, "horizon": 8}
    found, pair = run(plan, data={"trial": data}), {"method": "adjusted", "arm": "2", "versus": "0"}
    ours = {
        "ancova": [found("difference", s, analysis="a", **pair) for s in ("estimate", "se", "p_value")],
        "hc3": [found("difference", "se", analysis="robust", **pair)],
        "mean": [found("mean", s, analysis="a", method="adjusted", arm="2") for s in ("estimate", "se")],
        "cox": [found("hazard_ratio", s, **pair) for s in ("estimate", "se", "p_value")],
        "steps": found.table.filter(term="survival", arm="2").pivot("statistic", index="at", values="value").to_numpy(),
        "median": [found("median", s, arm="2") for s in ("estimate", "lower", "upper")],
        "rmst": [found("mean", s, analysis="timed", method="unadjusted", arm="2") for s in ("estimate", "se")],
        "log_rank": [found("log_rank", "chi_square", method=method, arm=None) for method in ("adjusted", "unadjusted")],
    }
    for name, values in ours.items():
        np.testing.assert_allclose(np.array(values, float), expected[name], rtol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    "outcome", ["y", {"event": "y > 1", "node": "y"}, {"time": "time", "event": "died", "node": "y"}]
)
def test_under_confounding_the_estimate_holds_with_a_wrong_outcome_model(run, plan_of, outcome):
    rng, n = np.random.default_rng(1), 30_000
    x = rng.normal(size=n)
    arm = rng.random(n) < expit(x)
    y0 = x + 0.6 * np.maximum(x, 0) ** 2 + rng.normal(size=n)
    y, censoring = y0 + arm, rng.exponential(6 * np.exp(0.4 * x))
    data = {"x": x, "arm": arm, "y": y, "time": np.minimum(np.exp(y / 2), censoring), "died": np.exp(y / 2) < censoring}
    timed = "time" in outcome
    measure = (
        (lambda v: np.minimum(np.exp(v / 2), 3)) if timed else (lambda v: v) if outcome == "y" else (lambda v: v > 1)
    )
    keys = {"treatment": "arm", "control": False, "outcome": outcome} | ({"horizon": 3} if timed else {})
    found = run(plan_of("effect", dag={"edges": ["x -> arm -> y", "x -> y"]}, **keys), data={"trial": data})
    truth, se = measure(y0 + 1).mean() - measure(y0).mean(), found("difference", "se", method="adjusted")
    assert (
        abs(found("difference", method="adjusted") - truth)
        < 3 * se
        < 0.1
        < found("difference", method="unadjusted") - truth
    )


def test_a_subgroup_repeats_the_analysis_and_its_interaction_is_found(run, plan_of, trial):
    data = trial.with_columns(pl.col("change") + 10 * ((pl.col("sex") == "F") & (pl.col("dose") == 30)))
    plan = plan_of(
        "effect",
        treatment="arm",
        control="Placebo",
        randomized=True,
        outcome="change",
        covariates="age",
        subgroups="sex",
    )
    plan["analyses"]["women"] = {"varies": "a", "where": "sex = 'F'", "subgroups": []}
    found = run(plan, data={"trial": data})
    alone = found("difference", analysis="women", method="adjusted", arm="High dose", versus="Placebo")
    assert found("subgroup_effect", arm="High dose", level="F") == pytest.approx(alone)
    assert found("interaction", "p_value", arm="High dose") < 0.001 < found("interaction", "p_value", arm="Low dose")


@pytest.mark.parametrize("at_baseline", [pl.lit(0.0), pl.col("weight")])
def test_the_baseline_is_no_visit_and_takes_no_share_of_alpha(run, plan_of, trial, at_baseline):
    later = trial.select("id", "arm", "weight", "change", week=4)
    rows = pl.concat([later.with_columns(change=at_baseline, week=0), later])
    keys = {"subject": "id", "treatment": "arm", "control": "Placebo", "randomized": True, "outcome": "change"}
    plan = plan_of("effect", visit="week", covariates="weight", **keys)
    plan["multiplicity"] = {"method": "holm", "analyses": "a"}
    found, alone = (run(plan, data={"trial": data}) for data in (rows, later))
    assert found.table.equals(alone.table)


@pytest.mark.parametrize(("event", "is_doubted"), [("CNSR = 0", False), ("CNSR = 1", True), ("cnsr > 0", True)])
def test_adams_code_for_censoring_is_doubted_as_the_event(run, plan_of, trial, event, is_doubted):
    keys = {"treatment": "arm", "control": "Placebo", "randomized": True, "outcome": {"time": "days", "event": event}}
    found = run(plan_of("effect", **keys), data={"trial": trial.with_columns(CNSR=1 - pl.col("relapsed"))})
    assert any("in ADaM" in warning for warning in found.output.manifest.warnings) == is_doubted


def test_a_harm_names_arms_that_are_only_numbers_as_arms(run, plan_of, trial):
    keys = {"treatment": "dose", "control": 0, "randomized": True, "outcome": "change", "better": "higher"}
    findings = run(plan_of("effect", **keys), data={"trial": trial}).findings
    assert f"so arm 0 did better: this is a significant harm of arm {trial['dose'].max():g}." in findings
