import copy

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import erplan
from erplan.errors import Refusal

PATIENTS = pl.DataFrame(
    {
        "ID": range(12),
        "ARM": ["A", "b"] * 6,
        "WT": [60, 72, 81, 55, 90, 66, 70, 75, 58, 88, 93, 61],
        "GRP": [1, 1, 2, 2, 3, 3] * 2,
        "AGE": range(40, 52),
    }
)
RESULTS = pl.DataFrame({"ID": range(12), "CHG": [0.5, 2, 1, 3.5, 0, 2.5, 1, 4, 0.2, 3, 1.5, 2]})
PLAN = {
    "study": {"id": "case", "subject": "ID"},
    "data": {
        "results": {},
        "trial": {
            "join": {"data": "results", "on": "ID", "columns": "CHG"},
            "recode": {"ARM": {"b": "B"}},
            "derive": {"heavy": "WT > 70"},
            "categorical": "GRP",
            "labels": {"WT": "Weight"},
            "where": "AGE >= 40",
        },
    },
    "dag": {"edges": ["ARM, WT -> CHG"], "baseline": ["GRP", "AGE"]},
    "analyses": {
        "a": {"kind": "effect", "data": "trial", "treatment": "ARM", "control": "A", "outcome": "CHG", "strata": "GRP"},
        "s": {"kind": "summary", "data": "trial", "by": "ARM", "variables": ["WT", "GRP", "heavy"]},
    },
}
FRAMES = {"trial": PATIENTS, "results": RESULTS}


def test_one_plan_serves_files_that_spell_their_columns_differently(run):
    expected = run(PLAN, data=FRAMES)
    found = run(PLAN, data={"trial": PATIENTS.rename(str.lower), "results": RESULTS.rename(str.title)})
    assert_frame_equal(found.table, expected.table)
    for name in PLAN["analyses"]:
        assert found.output.manifest.analyses[name].description == expected.output.manifest.analyses[name].description


def checked(dag=None, data_set=None, results=None, **keys):
    plan = copy.deepcopy(PLAN)
    plan["analyses"]["a"] |= keys
    plan["data"]["trial"] |= data_set or {}
    plan["data"]["results"] |= results or {}
    if not dag:
        del plan["dag"]
        plan["analyses"]["a"]["randomized"] = True
    return erplan.check(plan, data=FRAMES)


def test_a_column_may_have_two_spellings_where_no_check_compares_them():
    description = checked(covariates="wt", where="arm IN ('A', 'B') AND Wt > 0").prepared["a"].description
    assert [variable.name for variable in description.covariates] == ["wt", "GRP"]
    assert description.titles["wt"] == "Weight"


@pytest.mark.parametrize(
    "change",
    [
        {"covariates": "chg"},
        {"covariates": "arm"},
        {"covariates": "grp"},
        {"subgroups": "Chg"},
        {"where": "chg > 0"},
        {"outcome": {"event": "chg > 1"}, "covariates": "CHG"},
        {"data_set": {"derive": {"heavy": "chg > 1"}}, "covariates": "heavy"},
        {"data_set": {"derive": {"heavy": "CHG > 1"}}, "covariates": "HEAVY"},
        {"data_set": {"derive": {"heavy": "arm = 'A'"}}, "covariates": "heavy"},
        {"dag": True, "where": "wt > 0"},
        {
            "results": {"derive": {"good": "CHG > 1"}},
            "data_set": {"join": {"data": "results", "on": "ID", "columns": ["CHG", "GOOD"]}},
            "covariates": "GOOD",
        },
    ],
)
def test_a_second_spelling_never_gets_round_a_check(change):
    with pytest.raises(Refusal, match=r"by two names|is derived as 'good'"):
        checked(**change)


def test_a_join_of_all_columns_leaves_out_the_key_in_any_spelling(read):
    table = read("ID,y\n1,2\n", others={"other": {"ID": [1], "x": [3]}}, join={"data": "other", "on": "id"})
    assert table.own_columns == ["ID", "y", "x"]


def test_columns_that_differ_only_in_case_stay_distinct(read):
    table = read("id,dose,DOSE\n1,1,10\n")
    assert table.evaluate("DOSE - dose").to_list() == [9]
    with pytest.raises(Refusal, match="could mean any of 'dose', 'DOSE'"):
        table.column("Dose")
