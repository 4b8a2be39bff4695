import pytest

from erplan.errors import Refusal

EVENTS = """id,serious,flag,none,dtype,arm,severity,grade,note
1,N,Y,,LOCF,Placebo,MILD,slight,ok
2,N,,,,Active,MODERATE,slight,ok.
3,,Y,,,Active,MILD,bad,other
"""


@pytest.mark.parametrize(
    "condition",
    [
        "serious = 'Y'",
        "COALESCE(serious, 'N') IN ('Y', 'U')",
        "none = 'Y'",
        "UPPER(COALESCE(none, 'x')) = 'LOCF'",
        "severity = 'SEVERE'",
        "LOWER(severity) = 'severe'",
        "arm LIKE 'Xano%'",
    ],
)
def test_a_value_that_merely_did_not_occur_selects_no_rows(read, condition):
    assert len(read(EVENTS).filter(condition)) == 0


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("serious = 'y'", "never holds 'y'"),
        ("serious = 'Yes'", "never holds 'Yes'"),
        ("flag = 'N'", "A blank is written ''"),
        ("'Plcebo' <> arm", "Did you mean 'Placebo'"),
        ("severity = 'Severe'", "never holds 'Severe'"),
        ("grade = 'worst'", "`levels`"),
        ("CASE dtype WHEN 'LOFC' THEN 0 ELSE 1 END = 1", "never holds 'LOFC'"),
        ("NULLIF(dtype, 'LOFC') IS NULL", "never holds 'LOFC'"),
        ("dtype NOT LIKE 'LOFC'", "never holds 'LOFC'"),
        ("(dtype) = ('LOFC')", "never holds 'LOFC'"),
        ("UPPER(arm) = 'Placebo'", "never holds 'Placebo'"),
        ("arm LIKE 'plac%'", "another letter case"),
        ("STARTS_WITH(arm, 'plac')", "another letter case"),
        ("note = 'ok'", "holds both"),
        ("ENDS_WITH(note, 'k')", "holds both"),
    ],
)
def test_a_misspelling_is_refused_wherever_it_stands(read, condition, message):
    with pytest.raises(Refusal, match=message):
        read(EVENTS).filter(condition)


def test_declared_levels_may_be_asked_for_in_filters_and_derived_columns(read):
    table = read(EVENTS, levels={"grade": ["slight", "bad", "worst"]}, derive={"worst": "UPPER(grade) = 'WORST'"})
    assert len(table.filter("grade = 'worst' OR worst")) == 0


def test_a_value_that_an_earlier_filter_removed_is_no_misspelling(read):
    assert len(read(EVENTS, where="arm = 'Active'").filter("arm = 'Placebo'")) == 0


def test_two_spellings_of_a_value_that_is_not_asked_for_do_no_harm(read):
    assert len(read(EVENTS).filter("note = 'other' AND note <> ''")) == 1


@pytest.mark.parametrize(
    "variant", ["drug a", "Drug A.", "DrugA", "Drug  A", "Drug\u00a0A", "Ｄｒｕｇ Ａ", "Drug A\u200b", "Drug A。"]
)
def test_labels_that_a_reader_could_not_tell_apart_are_refused(read, variant):
    table = read(f"id,arm\n1,{variant}\n2,Drug A\n3,Drug A\n")
    with pytest.raises(Refusal, match='= "Drug A" }'):
        table.categories("arm")


def test_labels_that_differ_in_substance_are_kept(read):
    assert len(read("id,arm\n1,1.5 mg\n2,15 mg\n3,A+\n4,A-\n").categories("arm").dtype.categories) == 4
