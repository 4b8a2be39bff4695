import polars as pl
import pytest

import erplan

# Patient c has no row at all, f none at week 10, and g is outside the population. Patient e has no baseline category.
LABS = pl.DataFrame(
    [
        *((patient, "Baseline", 0, 10.0, "N", "N") for patient in "abdf"),
        ("a", "Week 10", 10, 12.0, "N", "H"),
        ("b", "Week 10", 10, 16.0, "N", "N"),
        ("d", "Week 10", 10, 7.0, "N", "L"),
        ("e", "Week 10", 10, 30.0, None, "H"),
        ("g", "Week 10", 10, 99.0, "N", "H"),
        ("a", "End", 99, 12.0, "N", "H"),
        ("a", None, None, 50.0, "N", "H"),
    ],
    schema=["id", "AVISIT", "AVISITN", "AVAL", "BNRIND", "ANRIND"],
    orient="row",
).with_columns(PARAM=pl.lit("ALT"))
BY_VISIT = {"parameter": "PARAM", "visit": "AVISIT"}
SHIFT = {"from": "BNRIND", "to": "ANRIND"}


def test_every_visits_n_is_the_populations_and_patients_without_a_row_are_missing(summary):
    found = summary(LABS, variables="AVAL", **BY_VISIT)
    week_10 = {"variable": "AVAL", "visit": "Week 10", "parameter": "ALT", "arm": "P"}
    assert [found("summary", name, **week_10) for name in ("n", "missing", "mean", "se")] == [2, 1, 14, 2]
    assert found.shown[0] == "|P (N=3)|T (N=3)"
    assert found.table["visit"].drop_nulls().unique(maintain_order=True).to_list() == ["Baseline", "Week 10", "End"]
    assert (found.folder / "a" / "means.svg").exists()
    assert "1 row has no 'AVISIT'" in found.output.manifest.warnings[0]


def test_a_condition_on_visits_does_not_shrink_n(summary):
    found = summary(LABS, variables="ANRIND", where="AVISITN = 10")
    assert {"|P (N=3)|T (N=3)|Total (N=6)", "H|1 (33.3%)|1 (33.3%)|2 (33.3%)", "Missing|1|1|2"} <= set(found.shown)


def test_a_shift_table_is_square_in_clinical_order_and_leaves_out_baseline(summary):
    found = summary(LABS, shift=SHIFT, **BY_VISIT)
    assert found("shift", "n", arm="P", visit="Week 10", group="N", level="H") == 1
    assert found("shift", "n", arm=None, visit="Week 10", group="H", level="L") == 0
    assert found.shown[1:9] == [
        "BNRIND|L|N|H|L|N|H",
        "ALT||||||",
        "Week 10||||||",
        "n in the arm|2|||1||",
        "L|0|0|0|0|0|0",
        "N|0|1 (50.0%)|1 (50.0%)|1 (100.0%)|0|0",
        "H|0|0|0|0|0|0",
        "Missing|0|0|0|0|0|1",
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (BY_VISIT, r"more than one row for 1 patient \('a'\) within one PARAM and AVISIT, as at 'ALT', 'End'"),
        ({"parameter": "PARAM"}, "name the `visit` too"),
        ({}, "more than one row"),
    ],
)
def test_a_patient_is_never_counted_twice(summary, keys, message):
    with pytest.raises(erplan.Refusal, match=message):
        summary(pl.concat([LABS, LABS.filter(AVISIT="End")]), shift=SHIFT, **keys)


def test_true_and_false_are_categories_and_declared_levels_show_as_zeros(summary):
    patients = {"old": [True, *[False] * 7], "stage": pl.Series(["II"] * 8, dtype=pl.Enum(["III", "II"]))}
    sources = {"adsl": {"levels": {"arm": ["T", "P", "Q"]}}}
    found = summary(patients=patients, sources=sources, variables=["old", "stage"])
    assert found.shown[0] == "|T (N=3)|P (N=3)|Q (N=0)|Total (N=6)"
    assert found.shown[3:6] == ["true|0|1 (33.3%)|0|1 (16.7%)", "stage||||", "III|0|0|0|0"]


def test_a_flag_is_one_line_and_an_empty_column_refuses_nothing(summary):
    nothing = pl.Series([None] * 8, dtype=pl.String)
    found = summary(patients={"DTHFL": nothing, "cause": nothing}, variables=["SAFFL", "DTHFL", "cause"])
    assert found.shown[1:3] == ["SAFFL|3 (100.0%)|3 (100.0%)|6 (100.0%)", "DTHFL|0|0|0"]
    assert found("summary", "missing", variable="cause", arm=None) == 6


def test_small_values_keep_their_digits_and_share_one_precision(summary):
    found = summary(patients={"x": [0.0412, 0.0391, 0.04, 0.05, 0.05, 0.05, 0, 0]}, variables="x")
    assert "Mean (SD)|0.0401 (0.0011)|0.0500 (0.0000)|0.0451 (0.0055)" in found.shown


def test_patients_without_a_row_count_only_in_the_total_of_a_table_by_an_outcome(summary):
    found = summary(LABS, variables="AVAL", where="AVISITN = 10", by="ANRIND")
    assert found.shown[0] == "|H (N=2)|L (N=1)|N (N=1)|Total (N=6)"
    assert "count only in the total" in found.output.manifest.warnings[0]


def test_each_parameter_lists_only_its_own_categories(summary):
    rows = {"id": list("adad"), "PARAM": ["ECG", "ECG", "Urine", "Urine"], "AVALC": ["Abnormal", "Normal", "+", "+"]}
    found = summary(rows, variables="AVALC", parameter="PARAM")
    assert found.table.filter(parameter="Urine")["level"].drop_nulls().unique().to_list() == ["+"]


def test_r_agrees_on_visits_with_gaps(summary):
    found = summary(LABS, variables=["AVAL", "ANRIND"], shift=SHIFT, **BY_VISIT)
    agrees = erplan.verify_against_r(found.folder, data=found.frames).table["agrees"]
    assert agrees.all() and not agrees.has_nulls()


def test_a_blinded_run_finds_the_arm_of_a_patient_without_a_row(summary):
    arms = dict(zip("abcdefgh", "PPPTTTPT"))
    rows = LABS.with_columns(TRTA=pl.col("id").replace(arms))
    keys = {"patients": {"TRT01A": list(arms.values())}, "by": "TRTA", "variables": "AVAL", **BY_VISIT}
    assert summary(rows, **keys).shown[0] == "|P (N=3)|T (N=3)"
    assert summary(rows, blinded=True, **keys).output.manifest.status == "complete"
