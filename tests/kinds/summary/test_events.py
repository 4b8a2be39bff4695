import polars as pl
import pytest

import erplan

AE = pl.DataFrame(
    [
        ("a", "Skin", "Rash", "MILD", "N", 10),
        ("a", "Skin", "Rash", "SEVERE", "Y", 40),
        ("a", "Skin", "Itch", None, "N", 5),
        ("d", "Skin", "Rash", "MODERATE", "N", 20),
        ("d", "Skin", "Rash", None, "N", 30),
        ("e", "Skin", "Rash", "MILD", "N", 100),
        ("e", "Gut", None, "MILD", None, 1),
        ("g", "Gut", "Nausea", "SEVERE", "Y", 1),  # outside the population
    ],
    schema=["id", "soc", "pt", "sev", "ser", "day"],
    orient="row",
)
TERMS = {"terms": ["soc", "pt"]}


def test_a_patient_counts_once_in_a_line_and_the_commonest_come_first(summary):
    found = summary(ae=AE, events=TERMS)
    assert found.shown[1:] == [
        "Any event|1 (33.3%)|2 (66.7%)|3 (50.0%)",
        "Skin|1 (33.3%)|2 (66.7%)|3 (50.0%)",
        "Rash|1 (33.3%)|2 (66.7%)|3 (50.0%)",
        "Itch|1 (33.3%)|0|1 (16.7%)",
        "Gut|0|1 (33.3%)|1 (16.7%)",
        "(not coded)|0|1 (33.3%)|1 (16.7%)",
    ]
    assert found("summary", "events", arm=None, variable="pt", group="Skin", level="Rash") == 5


def test_each_patient_counts_once_at_their_worst_known_grade(summary):
    found = summary(ae=AE, events=TERMS | {"grade": "sev"})

    def grades(**line):
        rows = found.table.filter(pl.col("arm").is_null(), *(pl.col(key).eq_missing(own) for key, own in line.items()))
        return rows.filter(term="worst_grade", statistic="n").select("variable", "value").rows()

    assert grades(level="Rash") == [("MILD", 1), ("MODERATE", 1), ("SEVERE", 1), ("(not graded)", 0)]
    assert grades(level="Itch")[-1] == ("(not graded)", 1)
    assert sum(n for _, n in grades(group=None, level=None)) == 3


@pytest.mark.parametrize(
    ("values", "grades", "worst"),
    [
        ([2, 10], [], "10"),
        (["Grade 2", "Grade 10"], [], "Grade 10"),
        (["Severe", "Life-threatening"], [], "Life-threatening"),
        (pl.Series(["SEVERE", "FATAL"], dtype=pl.Enum(["FATAL", "SEVERE"])), [], "FATAL"),
        (["slight", "bad"], ["slight", "bad"], "bad"),
        ([2, 4], {"1-2": [1, 2], "3+": [3, 4, 5]}, "3+"),
    ],
)
def test_the_order_of_grades(summary, values, grades, worst):
    found = summary(ae={"id": ["a", "a"], "g": values}, events={"grade": "g", "grades": grades})
    assert found.table.filter(term="worst_grade", statistic="n", arm="P", value=1)["variable"].to_list() == [worst]


@pytest.mark.parametrize("overview", [{"ser": "ser = 'Y'"}, "ser", [{"label": "ser", "where": "ser = 'Y'"}]])
def test_an_overview_counts_each_named_condition(summary, overview):
    assert summary(ae=AE, events={"overview": overview}).shown[2:] == ["ser|1 (33.3%)|0|1 (16.7%)"]


@pytest.mark.parametrize("least", [50, "66.6%", {"percent": 100 * 2 / 3}, 0.34, "2 patients", {"patients": 2}])
def test_a_frequency_keeps_the_terms_that_reach_it_in_some_arm(summary, least):
    found = summary(ae=AE, events=TERMS | {"at_least": least})
    assert [row.partition("|")[0] for row in found.shown[1:]] == ["Any event", "Skin", "Rash"]


def test_rates_are_over_the_populations_time_up_to_any_first_onset(summary):
    rash = {"arm": "T", "level": "Rash"}
    plain = summary(ae=AE, events={"terms": "pt", "time_at_risk": "days"})
    assert [plain("summary", name, **rash) for name in ("time_at_risk", "rate", "event_rate")] == pytest.approx(
        [300, 100 * 2 / 300, 100 * 3 / 300]
    )
    time = {"column": "days + 1", "unit": "days", "per": 1000, "onset": "day"}
    found = summary(ae=AE, events={"terms": "pt", "time_at_risk": time})
    assert found("summary", "rate", **rash) == pytest.approx(1000 * 2 / ((20 + 100 + 151) / 365.25))
    assert found("summary", "event_rate", **rash) == pytest.approx(1000 * 3 / (303 / 365.25))


def test_risk_differences_have_newcombes_published_miettinen_nurminen_limits(run):
    """Example (a) of Newcombe (1998), 56/70 against 48/80."""
    patients = {"id": range(150), "arm": ["T"] * 70 + ["P"] * 80}
    keys = {"kind": "summary", "data": "adsl", "by": "arm", "control": "P", "events": {"data": "ae"}}
    plan = {"study": {"id": "x", "subject": "id"}, "analyses": {"a": keys}}
    found = run(plan, data={"adsl": patients, "ae": {"id": [*range(56), *range(70, 118)]}})
    limits = [found("difference", name, arm="T", versus="P") for name in ("estimate", "lower", "upper")]
    assert limits == pytest.approx([0.2, 0.0528, 0.3382], abs=5e-5)
    assert "20.0 (5.3, 33.8)" in (found.folder / "a" / "events.rtf").read_text()
    assert (found.folder / "a" / "risk-differences.svg").exists()


EVERYTHING = TERMS | {
    "grade": "sev",
    "overview": {"Serious": "ser = 'Y'"},
    "time_at_risk": {"column": "days", "onset": "day"},
}


@pytest.mark.parametrize("events", [AE, AE.clear(), AE.filter(ser="N")], ids=["some", "no rows", "none serious"])
def test_every_table_is_made_and_r_agrees_whatever_the_events(summary, events):
    where = {"where": "ser = 'Y'"} if len(events) < len(AE) else {}
    sources = {"adsl": {"levels": {"arm": ["P", "T", "nobody"]}}}
    found = summary(ae=events, events=EVERYTHING | where, control="P", sources=sources)
    assert {path.stem for path in found.folder.glob("a/*.rtf")} == {"overview", "worst-grade", "events", "rates"}
    assert found("summary", "n", variable="any event", arm=None) == (0 if where else 3)
    agrees = erplan.verify_against_r(found.folder, data=found.frames).table["agrees"]
    assert agrees.all() and not agrees.has_nulls()


def test_shells_have_the_real_tables_headings(summary):
    keys = {"events": EVERYTHING, "control": "P", "arms": ["P", "T"]}
    real, blinded = (summary(ae=AE, blinded=blinded, **keys).shown for blinded in (False, True))
    headings = [row.replace("N=3", "N=xx").replace("N=6", "N=xx") for row in real if "N=" in row]
    assert len(headings) == 4 and headings == [row for row in blinded if "N=" in row]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"grade": "pt"}, "events.grades: Nothing says which"),
        ({"grade": "sev", "grades": ["MILD", "MODERATE"]}, "also holds 'SEVERE'"),
        ({"grade": "sev", "grades": {"a": "MILD", "b": "MILD"}}, "listed twice"),
        ({"grades": ["MILD"]}, "Name that column as `grade`"),
        ({"terms": "pt", "at_least": 0.5}, "may mean 0.5% or 50%"),
        ({"terms": "pt", "at_least": "often"}, "Write a percentage"),
        ({"overview": True}, "Name each line"),
        ({"overview": ["ser = 'Y'"]}, "has no name"),
        ({"overview": "sev"}, "more than yes and no"),
        ({"time_at_risk": "days - 60"}, r"missing or negative for 1 patient \('d'\)"),
        ({"time_at_risk": {"column": "days", "unit": "days", "per": 365.25}}, "counts patient-years"),
    ],
)
def test_what_is_ambiguous_is_refused(summary, keys, message):
    with pytest.raises(erplan.Refusal, match=message):
        summary(ae=AE, events=keys)


@pytest.mark.parametrize("study", [{}, {"subjects": "adsl"}])
def test_events_of_unknown_patients_are_refused(study):
    keys = {"kind": "summary", "data": "adsl", "events": {"data": "ae", "terms": "pt"}}
    plan = {"study": {"id": "x", "subject": "id", **study}, "analyses": {"a": keys}}
    with pytest.raises(erplan.Refusal, match=r"4 rows of 2 patients \('a', 'g'\) whom 'adsl' lacks"):
        erplan.check(plan, data={"adsl": {"id": ["d", "e"]}, "ae": AE})
