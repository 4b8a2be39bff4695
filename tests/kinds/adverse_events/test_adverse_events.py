import numpy as np
import polars as pl
import pytest

import erplan
from erplan import Refusal
from erplan.simulate.adverse_events import adverse_event_trial

KEYS = {"subject": "id", "time": "day", "grade": "grade", "merge": {"2+": [2, 3, 4]}, "engineerings": "actual"}
KEYS |= {"covariates": ["age", "b2", "b3", "b4"], "time_varying": ["albumin", "v2", "v3", "v4", "v5"]}


@pytest.fixture(scope="module")
def visits():
    return adverse_event_trial(np.random.default_rng(0), 300)


@pytest.fixture(scope="module")
def found(run, plan_of, visits):
    held_out = {"external": "cohort = 'external'", "follow_up": "day > 150", "subgroups": "age"}
    ablations = {"no grades": ["current_grade", "grade_history"]}
    return run(plan_of("adverse_events", **KEYS, **held_out, ablations=ablations), data={"trial": visits})


def test_albumin_and_age_lead_and_the_gain_holds_in_held_out_data(found):
    assert "relied most on albumin and age." in found.findings
    assert found("gain", "lower", method="selected") > 0 < found("gain_within", "lower", group="external")
    assert found("refit", group="no grades") > 0.1 > abs(found("refit", group="ten most important inputs"))
    assert found.table.filter(term="gain_within", variable="age", statistic="estimate").height == 3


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
    found = run(
        plan_of("adverse_events", {"simulate": {"design": "adverse_events", "n": 250, "drivers": False}}, **KEYS)
    )
    assert "no better than the current grade alone" in found.findings and "albumin" not in found.findings


def test_pbcseq_edema_is_predicted_a_tenth_better_than_by_markov(run, shared_plan):
    found = run(shared_plan("pbcseq.toml", "pbcseq"))
    assert found("transitions", "n", group="0", level="0.5") == 116
    assert found("weighted_f1", method="carry_forward") == pytest.approx(0.827, abs=5e-4)
    assert found("log_loss", method="markov") == pytest.approx(0.511, abs=0.005)
    assert found("log_loss", method="selected") <= 0.9 * found("log_loss", method="markov")


def test_cav_is_predicted_better_than_by_markov(run, plan_of, shared_data):
    keys = {"time": "years", "time_unit": "years", "grade": "state", "covariates": ["dage", "sex", "pdiag"]}
    keys |= {"time_varying": ["age", "cumrej"], "engineerings": "actual"}
    found = run(plan_of("adverse_events", {"path": str(shared_data / "cav" / "cav.csv")}, subject="PTNUM", **keys))
    assert found("gain", "lower", method="selected") > 0


def test_the_cdisc_pilots_skin_events_run_from_its_own_tables(run, shared_plan):
    plan = shared_plan("cdisc_skin.toml", "cdisc_pilot")
    plan["analyses"]["skin"] |= {"engineerings": "long_short", "learners": "logistic"}
    found = run(plan)
    assert found("onset", "events", method="selected") > 100 and found("gain", method="selected") > 0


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
        (lambda v: v, {"ablations": {"x": "albumen"}}, "Did you mean 'albumin'"),
    ],
)
def test_faulty_visits_are_refused_with_the_patients_named(plan_of, visits, change, keys, message):
    with pytest.raises(Refusal, match=message):
        erplan.check(plan_of("adverse_events", **KEYS | keys), data={"trial": change(visits)})
