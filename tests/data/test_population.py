"""Every patient of the population is accounted for."""

import polars as pl
import pytest

from erplan import Refusal

# Patients 1 to 8 alternate between the arms. 7 has no row at all, 8 is not in the population, and 5 and 6 drop out.
SUBJECTS = pl.DataFrame({"id": range(1, 9), "ARM01": list("ABABABAB"), "ITT": list("YYYYYYYN"), "age": range(61, 69)})
VISITS = pl.DataFrame(
    [
        (patient, "AB"[1 - patient % 2], week, -patient * week / 12)
        for patient in (1, 2, 3, 4, 5, 6, 8)
        for week in (12, 24)
    ],
    ["id", "ARM", "week", "change"],
    orient="row",
).filter((pl.col("week") == 12) | ~pl.col("id").is_in([5, 6]))


@pytest.fixture
def analyse(run):
    def analysis(visits=VISITS, source=None, subjects="subjects", **keys):
        study = {"id": "x", "subject": "id"} | ({"subjects": subjects} if subjects else {})
        keys = {"kind": "effect", "data": "visits", "treatment": "ARM", "control": "A", "randomized": True} | keys
        plan = {"study": study, "data": {"subjects": {}, "visits": source or {}}, "populations": {"itt": "ITT = 'Y'"}}
        keys = {"outcome": "change", "methods": "unadjusted"} | keys
        return run(plan | {"analyses": {"a": keys}}, data={"subjects": SUBJECTS, "visits": visits})

    return analysis


def sizes(found, statistic):
    return [found("patients", statistic, arm=arm) for arm in "AB"]


@pytest.mark.parametrize(
    "keys", [{"where": "week = 24"}, {"source": {"where": "week = 24"}}, {"where": "week > 12 AND id < 99"}]
)
def test_a_patient_whom_a_condition_on_visits_leaves_without_a_row_has_a_missing_outcome(analyse, keys):
    with pytest.raises(Refusal, match=r"unknown for 2 patients \('5', '6'\)"):
        analyse(subjects=None, **keys)
    found = analyse(subjects=None, missing_outcome="exclude", **keys)
    assert (sizes(found, "population"), sizes(found, "n")) == ([3, 4], [2, 3])


def test_the_subjects_give_the_population_the_arm_and_the_covariates_of_a_patient_with_no_row_at_all(analyse):
    keys = {"population": "itt", "where": "week = 24", "missing_outcome": "non_responder", "covariates": "age"}
    for treatment in ("ARM", "ARM01"):
        found = analyse(outcome={"event": "COALESCE(change <= -4, true)"}, treatment=treatment, **keys)
        assert (sizes(found, "n"), sizes(found, "events")) == ([4, 3], [1, 2])
    assert found.output.manifest.analyses["a"].description.flow[-1].subjects == 7


def test_a_condition_on_patients_loses_nobody(analyse):
    found = analyse(where="week = 12 AND age < 67")
    assert sizes(found, "population") == sizes(found, "n") == [3, 3]


def test_a_visit_column_is_a_condition_on_visits_even_with_one_row_for_each_patient(analyse):
    last_visits = VISITS.group_by("id", maintain_order=True).last().rename({"week": "AVISITN"})
    with pytest.raises(Refusal, match="unknown for 2 patients"):
        analyse(last_visits, subjects=None, where="AVISITN = 24")


def test_a_baseline_comes_from_the_patients_other_rows_of_the_same_parameter(analyse):
    tests = pl.concat(VISITS.with_columns(test=pl.lit(name), base=pl.col("id") % 3 + k) for k, name in enumerate("uv"))
    keys = {"outcome": {"event": "change <= -4"}, "covariates": "base", "missing_outcome": "non_responder"}
    assert sizes(analyse(tests, subjects=None, where="test = 'v' AND week = 24", **keys), "n") == [3, 4]


def test_rows_of_an_unknown_patient_are_refused(analyse):
    with pytest.raises(Refusal, match=r"2 rows of 1 patient \('99'\) whom 'subjects' lacks"):
        analyse(VISITS.with_columns(pl.col("id").replace(8, 99)), where="week = 12")


def test_only_a_binary_outcome_that_is_a_response_has_non_responders(analyse):
    with pytest.raises(Refusal, match="Only a binary outcome"):
        analyse(where="week = 24", missing_outcome="non_responder")
    with pytest.raises(Refusal, match="makes the good outcome"):
        analyse(outcome={"event": "change > 0"}, missing_outcome="non_responder", better="lower")


def test_the_pilot_studys_dropouts_as_non_responders(run, plan_of, shared_data):
    keys = {"treatment": "TRTP", "control": "Placebo", "randomized": True, "methods": "exact"}
    keys |= {"where": "ITTFL = 'Y' AND AVISITN = 24 AND ANL01FL = 'Y' AND DTYPE <> 'LOCF'"}
    keys |= {"outcome": {"event": "CHG <= -4"}, "missing_outcome": "non_responder"}
    found = run(
        plan_of("effect", {"path": str(shared_data / "cdisc_pilot" / "adqsadas.csv")}, subject="USUBJID", **keys)
    )
    counts = [found("patients", s, arm=arm) for arm in ("Xanomeline High Dose", "Placebo") for s in ("events", "n")]
    assert counts == [7, 84, 11, 86]
