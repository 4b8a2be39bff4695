from collections import Counter

import numpy as np
import polars as pl
import pytest

import erplan
from erplan import Refusal
from erplan.simulate.adverse_events import adverse_event_trial

KEYS = {"subject": "id", "time": "day", "grade": "grade", "merge": {"2+": [2, 3, 4]}, "engineerings": "actual"}
KEYS |= {"covariates": ["age", "b2", "b3", "b4"], "time_varying": ["albumin", "v2", "v3", "v4", "v5"]}
KEYS |= {"learners": "logistic"}
EXTERNAL = {"external": "cohort = 'external'"}


@pytest.fixture(scope="module")
def visits():
    return adverse_event_trial(np.random.default_rng(0), 300)


@pytest.fixture(scope="module")
def found(run, plan_of, visits):
    keys = {"external": "cohort = 'external'", "follow_up": "day > 150", "subgroups": "age", "label": "edema"}
    keys |= {"ablations": {"no grades": ["current_grade", "grade_history"]}, "thresholds": [0.2, 0.1, 0.99]}
    plan = plan_of("adverse_events", {"labels": {"albumin": "serum albumin"}}, **KEYS, **keys, confidence=0.9)
    return run(plan, data={"trial": visits})


def test_the_true_drivers_are_named_with_their_directions_and_no_other(found):
    assert "predicted the grade of edema at the next visit better than" in found.findings
    assert "relied most on serum albumin and age." in found.findings
    assert "a higher grade with lower serum albumin and higher age." in found.findings


def test_the_gain_holds_in_held_out_data_and_rests_on_the_current_grade(found):
    assert found("gain", "lower", method="selected") > 0 < found("gain_within", "lower", group="external")
    assert found("refit", group="no grades") > 0.1 > abs(found("refit", group="ten most important inputs"))
    assert found.table.filter(term="gain_within", variable="age", statistic="estimate").height == 3


def test_intervals_are_at_the_plans_confidence(found):
    half_width = found("gain", "upper", method="selected") - found("gain", method="selected")
    assert half_width / found("gain", "se", method="selected") == pytest.approx(1.65, abs=0.01)
    assert "90% CI" in found.findings and "95%" not in found.findings


@pytest.mark.parametrize("t", [0.1, 0.2])
@pytest.mark.parametrize("event", ["rise", "highest grade"])
def test_alerts_are_those_that_the_saved_predictions_would_raise(found, event, t):
    rows = pl.read_csv(found.folder / "a" / "predictions.csv", infer_schema_length=None).filter(pl.col("grade") != "2+")
    counts = Counter()
    for row in rows.iter_rows(named=True):
        feared = ["1", "2+"] if event == "rise" and row["grade"] == "0" else ["2+"]
        counts[sum(row[f"p_{grade}"] for grade in feared) >= t, row["next_grade"] in feared] += 1
    tp, fp, fn, tn = counts[True, True], counts[True, False], counts[False, True], counts[False, False]
    expected = {
        "sensitivity": tp / (tp + fn),
        "specificity": tn / (tn + fp),
        "positive_predictive_value": tp / (tp + fp),
        "false_alerts": fp / len(rows),
        "net_benefit": (tp - fp * t / (1 - t)) / len(rows),
        "decision_curve": (tp - fp * t / (1 - t)) / len(rows),
    }
    assert {term: found(term, method="selected", group=event, at=t) for term in expected} == pytest.approx(expected)
    always = found("net_benefit", method="always_alert", group=event, at=t)
    assert always == pytest.approx((tp + fn - (fp + tn) * t / (1 - t)) / len(rows))


def test_the_findings_quote_the_first_threshold_and_one_that_nobody_reaches_has_no_true_share(found):
    sensitivity = found("sensitivity", method="selected", group="rise", at=0.2)
    assert f"risk of 20% or more would have flagged {100 * sensitivity:.1f}%" in found.findings
    assert found("positive_predictive_value", method="selected", group="rise", at=0.99) is None


def test_the_papers_figures_show_values_by_colour_and_the_grade_that_followed(found):
    contributions, dependence = (
        (found.folder / "a" / f"{name}.svg").read_text("utf-8") for name in ("contributions", "dependence")
    )
    assert all(f">{text}<" in contributions for text in ("current grade", "serum albumin", "age", "Low", "High"))
    assert all(f">{text}<" in dependence for text in ("serum albumin", "Next grade", "2+"))
    shap, predictions = (
        pl.read_csv(found.folder / "a" / name, infer_schema_length=None) for name in ("shap.csv", "predictions.csv")
    )
    assert shap.join(predictions, on=["subject", "days", "next_grade"]).height == shap.height


def test_no_held_out_visit_is_fitted_on(found, visits):
    fitted = pl.read_csv(found.folder / "a" / "predictions.csv")
    following = visits.with_columns(later=pl.col("day").shift(-1).over("id"))
    assert (
        fitted.select("subject", "time").rows()
        == following.filter(pl.col("later") <= 150, cohort="main").select("id", "day").rows()
    )
    assert fitted.group_by("subject").agg(pl.col("fold").n_unique())["fold"].max() == 1


def test_the_saved_model_scores_new_visits_as_it_did_the_external_cohort(found, visits):
    external = visits.filter(cohort="external")
    scored = erplan.score(found.folder, "a", {"trial": external})
    came = scored.with_columns(came=pl.col("grade").shift(-1).over("subject")).drop_nulls()
    loss = -np.mean([np.log(row[f"p_{row['came']}"]) for row in came.iter_rows(named=True)])
    assert loss == pytest.approx(found("log_loss_within", method="selected", group="external"))
    assert erplan.score(found.folder, "a", {"trial": external.head(1)}).row(0) == pytest.approx(scored.row(0))


def test_with_covariates_that_are_noise_the_report_claims_no_gain(run, plan_of):
    source = {"simulate": {"design": "adverse_events", "n": 150, "drivers": False}}
    found = run(plan_of("adverse_events", source, **KEYS, title="Swelling"))
    assert found.findings.startswith("Swelling: over")
    assert "no better than the current grade alone" in found.findings and "albumin" not in found.findings


def test_no_gain_is_claimed_for_undoing_the_markov_tables_smoothing(run, plan_of):
    """Six patients leave grade 0 at random, and nobody leaves grade 1."""
    visits = pl.DataFrame({"id": range(24)}).join(pl.DataFrame({"day": range(8)}), how="cross")
    grade = (pl.col("id") < 6) & (pl.col("day") > pl.col("id"))
    keys = {"time": "day", "grade": "grade", "learners": "xgboost", "history": False}
    found = run(plan_of("adverse_events", subject="id", **keys), data={"trial": visits.with_columns(grade=1 * grade)})
    assert found("gain", "lower", method="selected") > 0
    assert "no better than the current grade alone" in found.findings and "does not hold" in found.findings


def test_pbcseq_edema_is_predicted_a_tenth_better_than_by_markov(run, shared_plan):
    plan = shared_plan("pbcseq.toml", "pbcseq")
    plan["analyses"]["edema"]["engineerings"] = "actual"
    found = run(plan)
    assert found.findings.startswith("Over 1,633 visits of 285 patients, the model predicted the grade of edema")
    assert found("transitions", "n", group="0", level="0.5") == 116
    assert found("weighted_f1", method="carry_forward") == pytest.approx(0.827, abs=5e-4)
    assert found("log_loss", method="markov") == pytest.approx(0.511, abs=0.005)
    assert found("log_loss", method="selected") <= 0.9 * found("log_loss", method="markov")


def test_cav_is_predicted_better_than_by_markov(run, plan_of, shared_data):
    keys = {"time": "years", "time_unit": "years", "grade": "state", "covariates": ["dage", "sex", "pdiag"]}
    keys |= {"time_varying": ["age", "cumrej"], "engineerings": "actual", "learners": "logistic"}
    found = run(plan_of("adverse_events", {"path": str(shared_data / "cav" / "cav.csv")}, subject="PTNUM", **keys))
    assert found("gain", "lower", method="selected") > 0


def test_the_cdisc_pilots_skin_events_run_from_its_own_tables(run, shared_plan):
    plan = shared_plan("cdisc_skin.toml", "cdisc_pilot")
    plan["analyses"]["skin"] |= {"engineerings": "long_short", "learners": "logistic"}
    found = run(plan)
    assert found("onset", "events", method="selected") > 100 and found("gain", method="selected") > 0


def test_a_visit_exactly_one_horizon_ahead_is_the_target_in_any_unit_of_time(plan_of, visits):
    def targets(frame, **keys):
        checked = erplan.check(plan_of("adverse_events", **KEYS, horizon=21, **keys), data={"trial": frame})
        return list(checked.prepared["a"].development.y)

    assert targets(visits.with_columns(pl.col("day") / 365.25), time_unit="years") == targets(visits)


def unchanging(visits, but=()):
    return visits.with_columns(grade=pl.when(pl.col("id").is_in(but)).then("grade").otherwise(pl.col("id") % 3))


def with_huge(name, value=1e40):
    return lambda visits: visits.with_columns(pl.when(id=1).then(value).otherwise(name).alias(name))


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda v: v.vstack(v.filter(id=7).head(1)), {}, r"duplicate visits .* 1 patient \('7'\)"),
        (lambda v: v, {"covariates": "v9"}, "'v9' is given as time-invariant, but varies within"),
        (lambda v: v, {"grades": [0, 1, 2], "merge": {}}, r"unknown grade \('3'.* patients \('"),
        (lambda v: v.with_columns(pl.col("grade").cast(pl.String).replace("1", "mild")), {}, "no order of severity"),
        (lambda v: v.with_columns(grade=pl.when(id=5).then(9).otherwise("grade")), {}, r"grade '9': 1 patient \('5'\)"),
        (lambda v: v, {"merge": {"odd": [1, 3]}}, "neighbours"),
        (lambda v: v, {"external": "day > 30"}, "all of a patient's visits or none"),
        (lambda v: v, {"ablations": {"no covariates": "age"}}, "a refit that erplan makes itself"),
        (lambda v: v.filter(day=1), {}, "Only 0 patients have a visit to predict"),
        (unchanging, {}, "never changes between visits, so there is nothing to predict"),
        (lambda v: unchanging(v, but=range(6)), {}, r"changes only for \d patients .* nothing to predict"),
        (lambda v: unchanging(v, but=v.filter(cohort="external")["id"].to_list()), EXTERNAL, "never changes"),
        (with_huge("albumin"), {}, r"'albumin' is 1e\+40 in row 1 of 'trial'.* 1 patient \('1'\)"),
        (with_huge("age", -1e300), {}, r"'age' is -1e\+300 in row 1"),
        (with_huge("day"), {}, r"'day' is 1e\+40 in row 1"),
        (lambda v: v, {"ablations": {"x": "albumen"}}, "Did you mean 'albumin'"),
    ],
)
def test_faulty_visits_are_refused_with_the_patients_named(plan_of, visits, change, keys, message):
    with pytest.raises(Refusal, match=message):
        erplan.check(plan_of("adverse_events", **KEYS | keys), data={"trial": change(visits)})
