import polars as pl
import pytest

from erplan.errors import Refusal

SEVERITY = pl.Enum(["mild", "moderate", "severe", "fatal"])
GRADED = pl.DataFrame({"id": [1, 2, 3], "grade": pl.Series(["severe", "fatal", "mild"], dtype=SEVERITY)})
AGES = "id,AGEGR1,AGEGR1N\n1,65-80,2\n2,>80,3\n3,<65,1\n4,<65,1\n"


def levels(table, name, declared=False):
    return list(table.categories(name, declared).dtype.categories)


def test_a_factor_keeps_its_order_and_only_a_table_gets_the_levels_that_nobody_has(read):
    table = read(GRADED)
    assert levels(table, "grade") == list(table.variable("grade").dtype.categories) == ["mild", "severe", "fatal"]
    assert levels(table, "grade", declared=True) == ["mild", "moderate", "severe", "fatal"]
    assert table.level_order("grade").is_stated


def test_the_order_survives_a_filter_a_recoding_and_a_join(read):
    assert levels(read(GRADED).filter("id < 3"), "grade") == ["severe", "fatal"]
    recoded = read(GRADED, recode={"grade": {"fatal": "severe", "mild": "slight"}})
    assert levels(recoded, "grade", declared=True) == ["slight", "moderate", "severe"]
    joined = read("id\n1\n2\n", others={"other": GRADED}, join={"data": "other", "on": "id", "suffix": "_0"})
    assert levels(joined, "grade_0") == ["severe", "fatal"]


def test_a_numeric_twin_orders_its_labels_but_declares_none(read):
    table = read(AGES)
    assert levels(table, "AGEGR1") == ["<65", "65-80", ">80"]
    assert levels(table.filter("id > 1"), "AGEGR1", declared=True) == ["<65", ">80"]


def test_a_twin_orders_a_column_that_is_joined_without_it(read):
    other = pl.read_csv(AGES.encode())
    table = read("id\n1\n2\n3\n", others={"other": other}, join={"data": "other", "on": "id", "columns": "AGEGR1"})
    assert levels(table, "AGEGR1") == ["<65", "65-80", ">80"]


def test_a_twin_counts_only_where_it_maps_one_to_one(read):
    table = read("id,VISIT,VISITNUM\n1,Screening,1\n1,Baseline,2\n1,Extra,2.1\n1,Extra,2.2\n")
    assert not table.level_order("VISIT").is_stated
    assert levels(table.filter("VISIT <> 'Extra'"), "VISIT") == ["Screening", "Baseline"]


def test_the_plans_list_comes_first_and_refuses_other_values(read):
    table = read(AGES, levels={"AGEGR1": [">80", "unknown", "65-80", "<65"], "AGEGR1N": [3, 2, 1]})
    assert levels(table, "AGEGR1", declared=True) == [">80", "unknown", "65-80", "<65"]
    assert list(table.variable("AGEGR1N").dtype.categories) == ["3", "2", "1"]
    with pytest.raises(Refusal, match=r"levels\.AGEGR1: 'AGEGR1' also holds '>80'"):
        read(AGES, levels={"AGEGR1": ["<65", "65-80"]})
    assert len(read(AGES, levels={"AGEGR1": ["<65", "65-80"]}, where="AGEGR1N < 3")) == 3


def test_other_labels_are_in_natural_order(read):
    table = read("id,dose\n1,10 mg\n2,2 mg\n")
    assert levels(table, "dose") == ["2 mg", "10 mg"]
    assert not table.level_order("dose").is_stated


def test_a_factors_level_is_recoded_as_its_values_are(read):
    grade = pl.Series(["1.0", "99.0"], dtype=pl.Enum(["2.0", "1.0", "99.0"]))
    table = read(pl.DataFrame({"id": [1, 2], "grade": grade}), recode={"grade": {"99": ""}})
    assert levels(table, "grade", declared=True) == ["2.0", "1.0"]
