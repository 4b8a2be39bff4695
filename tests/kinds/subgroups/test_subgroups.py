import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import erplan
from erplan import Refusal

KEYS = {"treatment": "arm", "control": "a", "outcome": "y", "better": "higher", "folds": 3, "methods": ["deeprab"]}
KEYS |= {"covariates": ["age", "marker", "site"], "randomized": True}


@pytest.fixture(scope="module")
def data():
    """Those over 50 gain 3; the marker is only prognostic."""
    rng, n = np.random.default_rng(0), 450
    age, marker, arm = rng.uniform(20, 80, n).round(), rng.normal(size=n), rng.random(n) < 0.6
    y = 2 * marker + 3 * arm * (age > 50) + rng.normal(size=n)
    columns = {
        "age": age,
        "marker": np.where(rng.random(n) < 0.05, np.nan, marker),
        "arm": np.where(arm, "b", "a"),
        "y": y,
    }
    return pl.DataFrame(columns | {"site": rng.choice(["north", "south", "east", ""], n)})


@pytest.fixture(scope="module")
def found(run, plan_of, data):
    return run(plan_of("subgroups", **KEYS), data={"trial": data})


def test_the_modifier_its_rule_and_its_effect_are_found(found):
    assert found("heterogeneity", "p_value") < 1e-6 and found("predictive", "adjusted_p_value", variable="age") < 1e-6
    assert "The predictive covariate is age (" in found.findings and "marker" not in found.findings
    assert "erplan's extension of DeepRAB" in found.findings
    assert found("importance", variable="age") > 0.9 < found("prognostic_importance", variable="marker")
    assert "As a rule: age > 5" in found.findings or "As a rule: age > 4" in found.findings
    for group, truth in (("highest third", 3), ("lowest third", 0)):
        se = found("subgroup_effect", "se", group=group)
        assert abs(found("subgroup_effect", group=group) - truth) < 3 * se < 1.2


def test_another_seed_gives_the_same_claims_and_nearly_the_same_effects(run, plan_of, data, found):
    plan = plan_of("subgroups", **KEYS, confidence=0.9)
    other = run(plan | {"study": plan["study"] | {"seed": 2}}, data={"trial": data})
    assert other.table.filter(term="rule_effect")["level"][0] == found.table.filter(term="rule_effect")["level"][0]
    for group in ("lowest third", "highest third"):
        se = other("subgroup_effect", "se", group=group)
        assert other("subgroup_effect", group=group) == pytest.approx(found("subgroup_effect", group=group), abs=se)
    width = other("average_effect", "upper") - other("average_effect", "lower")
    assert width == pytest.approx(2 * 1.648 * other("average_effect", "se"), rel=1e-3) and "90% CI" in other.findings


def test_units_arms_and_direction_change_only_sign_and_scale(run, plan_of, data, found):
    other = run(
        plan_of("subgroups", **KEYS | {"control": "b"}), data={"trial": data.with_columns(y=7 - 1000 * pl.col("y"))}
    )
    assert other("heterogeneity", "z") == pytest.approx(found("heterogeneity", "z"), rel=1e-3)
    assert other("importance", variable="site") == pytest.approx(found("importance", variable="site"), abs=1e-4)
    assert other("rate") == pytest.approx(1000 * found("rate"), rel=1e-3)
    assert "As a rule: age >" in other.findings


def test_where_lower_is_better_the_others_benefit(run, plan_of, data):
    lower = run(plan_of("subgroups", **KEYS | {"better": "lower", "methods": "xgboost_ml"}), data={"trial": data})
    benefit = pl.read_csv(lower.folder / "a" / "benefit.csv")["xgboost_ml"]
    assert benefit.filter(data["age"] > 50).mean() < benefit.filter(data["age"] <= 50).mean() - 1
    assert lower("subgroup_effect", group="highest third") < 1 and "As a rule: age ≤" in lower.findings


def test_a_risk_difference_that_only_follows_the_risk_is_called_that(run, plan_of):
    rng, n = np.random.default_rng(0), 3000
    frailty, arm = rng.normal(size=n), rng.choice(["a", "b"], n)
    data = {"frailty": frailty, "arm": arm, "y": rng.random(n) < expit(1.3 * frailty - 1 - 1.5 * (arm == "b"))}
    keys = {"covariates": ["frailty"], "methods": "xgboost_ml", "better": "lower"}
    outcome = {"event": "y IS TRUE", "label": "stroke"}
    findings = run(plan_of("subgroups", **KEYS | keys | {"outcome": outcome}), data={"trial": data}).findings
    assert "one odds ratio for all" in findings and "only because the risk itself does" in findings
    assert findings.startswith("Stroke, b against a") and "percentage points" in findings
    assert "frailty" not in findings and "IS TRUE" not in findings and "As a rule" not in findings


def test_a_missing_confounder_is_refused_or_imputed_with_the_outcome(run, plan_of):
    """With the median and a marker in its place, the estimate would be about 1.5."""
    rng, n = np.random.default_rng(0), 500
    x = rng.normal(size=n)
    arm = rng.random(n) < expit(x)
    data = {"x": np.where(rng.random(n) < 0.3, np.nan, x), "arm": arm, "y": 2 * x + arm + rng.normal(size=n)}
    keys = KEYS | {"control": False, "covariates": [], "methods": "xgboost_ml"}
    dag = {"edges": ["x -> arm -> y", "x -> y"]}
    with pytest.raises(Refusal, match="'x' is missing"):
        erplan.check(plan_of("subgroups", dag=dag, **keys), data={"trial": data})
    found = run(plan_of("subgroups", dag=dag, missing_covariates="impute", **keys), data={"trial": data})
    assert found("average_effect") == pytest.approx(1, abs=0.25) and found("average_effect", "n") == n
    assert found("heterogeneity", "p_value") > 0.05


def test_new_patients_are_scored_by_the_saved_model(found, cli, tmp_path):
    (tmp_path / "new.csv").write_text("site,age,marker\nnorth,70,NA\nsouth,30,0.5\n")
    assert cli("score", found.folder, "a", "--data", "trial=new.csv", cwd=tmp_path).returncode == 0
    assert pl.read_csv(tmp_path / "scores.csv")["benefit"].to_list() == pytest.approx([3, 0], abs=0.6)
    with pytest.raises(Refusal, match="knows only"):
        erplan.score(found.folder, "a", {"trial": {"site": ["west"], "age": [1], "marker": [1]}})


def test_age_is_the_leading_covariate_in_actg175(run, plan_of, shared_data):
    covariates = ["age", "wtkg", "karnof", "cd40", "cd80", "hemo", "homo", "drugs", "race", "gender", "symptom", "str2"]
    source = {"path": str(shared_data / "actg175" / "actg175.csv"), "where": "arms IN (1, 2)"}
    keys = {
        "treatment": "arms",
        "control": 2,
        "outcome": "cd420",
        "better": "higher",
        "covariates": covariates,
        "folds": 3,
        "methods": ["deeprab", "lrmo"],
    }
    found = run(plan_of("subgroups", source, subject="pidnum", randomized=True, **keys))
    assert found.table.filter(term="heterogeneity", statistic="p_value")["method"].to_list() == [
        "deeprab",
        "lrmo",
    ]
    assert found("importance", "rank", method="deeprab", variable="age") == 1


def test_indo_rct_shows_no_heterogeneity_and_names_nothing(run, plan_of, shared_data):
    keys = {"treatment": "rx", "control": "0_placebo", "outcome": {"event": "outcome = '1_yes'"}, "better": "lower"}
    keys |= {
        "covariates": ["risk", "age", "gender", "sod", "pep", "recpanc", "site"],
        "methods": "xgboost_ml",
        "folds": 3,
    }
    found = run(plan_of("subgroups", {"path": str(shared_data / "indo_rct" / "indo_rct.csv")}, randomized=True, **keys))
    assert "no evidence that the effect varies" in found.findings and "recpanc" not in found.findings
    assert not list(found.folder.glob("a/importance.*")) and not list(found.folder.glob("a/groups.*"))


def test_a_time_to_event_is_judged_by_restricted_mean_time(run, plan_of):
    rng, n = np.random.default_rng(2), 400
    x, arm = rng.normal(size=n), rng.integers(0, 2, n)
    time, censoring = rng.exponential(np.where((arm == 1) & (x > 0), 8, 1)), rng.exponential(5, n)
    data = {"x": x, "z": rng.normal(size=n), "arm": arm, "time": np.minimum(time, censoring), "died": time < censoring}
    keys = KEYS | {"control": 0, "covariates": ["x", "z"], "outcome": {"time": "time", "event": "died"}}
    with pytest.raises(Refusal, match="horizon"):
        erplan.check(plan_of("subgroups", **keys), data={"trial": data})
    found = run(
        plan_of("subgroups", **keys | {"horizon": 2, "methods": ["deeprab", "causal_forest"]}), data={"trial": data}
    )
    truth = 8 * (1 - np.exp(-2 / 8)) - (1 - np.exp(-2))
    assert "As a rule: x > " in found.findings
    for method in ("deeprab", "causal_forest"):
        assert found("heterogeneity", "p_value", method=method) < 0.01
        assert found("subgroup_effect", method=method, group="highest third") == pytest.approx(truth, abs=0.3)


def test_confounding_is_removed_and_no_overlap_is_refused(run, plan_of):
    rng, n = np.random.default_rng(3), 1500
    x, keys = rng.normal(size=n), KEYS | {"control": False, "covariates": [], "methods": "xgboost_ml"}
    arm, plan = rng.random(n) < expit(x), plan_of("subgroups", dag={"edges": ["x -> arm -> y", "x -> y"]}, **keys)
    found = run(plan, data={"trial": {"x": x, "arm": arm, "y": 2 * x + arm + rng.normal(size=n)}})
    assert found("average_effect") == pytest.approx(1, abs=0.2) and found(
        "overlap", "p05", arm="true"
    ) == pytest.approx(0.16, abs=0.07)
    with pytest.raises(Refusal, match="do not overlap"):
        erplan.check(plan, data={"trial": {"x": x, "arm": x > 0, "y": rng.normal(size=n)}})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.head(25), "too few for 3 folds"),
        (lambda d: d.with_columns(y=pl.col("y") > 7.5), "events, too few"),
        (lambda d: d.with_columns(y=1), "same for every patient"),
        (lambda d: d.with_columns(arm=pl.lit("a")), "needs 2 to"),
        (lambda d: d.with_columns(age=1 / (pl.col("age") - 50)), "infinite"),
        (lambda d: pl.concat([d] * 450), "The limits are"),
    ],
)
def test_data_that_cannot_support_the_search_are_refused(plan_of, data, change, message):
    with pytest.raises(Refusal, match=message):
        erplan.check(plan_of("subgroups", **KEYS), data={"trial": change(data)})


def test_a_simulation_reports_auc_and_detection_with_monte_carlo_errors(run, plan_of):
    keys = {"design": "subgroups", "n": 300, "beta": [0, 1], "replicates": 3, "methods": ["deeprab", "lrmo"]}
    found, cell = run(plan_of("simulation", **keys)), "I, beta 1, beta0 1, n 300"
    assert (
        found("auc", method="deeprab", group=cell) > 0.98 and 0 < found("auc", "se", method="lrmo", group=cell) < 0.02
    )
    assert found("detection", method="deeprab", group=cell, variable=None) == 1
    assert found("auc", method="deeprab", group="I, beta 0, beta0 1, n 300") is None
