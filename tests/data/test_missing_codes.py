"""A code for a missing value is never analysed as a measurement."""

import numpy as np
import polars as pl
import pytest

from erplan.errors import Refusal

WEIGHTS = np.linspace(40, 140, 30).tolist()


def as_csv(values):
    return pl.DataFrame({"id": range(len(values)), "x": pl.Series(values, dtype=pl.Float64)}).write_csv()


@pytest.mark.parametrize("source", [as_csv, lambda values: pl.read_csv(as_csv(values).encode())])
@pytest.mark.parametrize(
    ("values", "code"), [(WEIGHTS, -99), (WEIGHTS, 999), ([0, 1, 2] * 5, 99), ([-3, 0, 4] * 5, -999), (WEIGHTS, 99999)]
)
def test_an_undeclared_code_is_refused_and_each_remedy_works(read, source, values, code):
    content = source([code, *values, code])
    with pytest.raises(Refusal, match=f"'x' is {code} for 2 patients.*code for missing") as refused:
        read(content).numbers("x")
    recoded = read(content, recode={"x": {str(code): ""}}).numbers("x")
    assert "recode" in str(refused.value) and recoded.drop_nulls().to_list() == pytest.approx(values)
    assert read(content, numeric="x").numbers("x")[0] == code


@pytest.mark.parametrize(
    "values",
    [
        [*range(60, 76), 99],  # an age
        [*range(-80, 50, 10), -99],  # a percentage change
        [*range(100, 400, 10), 999],  # a day
        [*[100] * 12, 99],  # compliance
        [*range(90, 101), 99],
        [1, 2, 99],
    ],
)
def test_a_row_of_nines_that_could_be_a_measurement_is_one(read, values):
    assert read(as_csv(values)).numbers("x").to_list() == values


@pytest.mark.parametrize("word", ["NaN", "nan", "<NA>", "NULL"])
def test_a_programs_word_for_missing_is_no_level_unless_the_plan_lists_it(read, word):
    content = f"id,arm\n1,A\n2,{word}\n3,B\n"
    with pytest.raises(Refusal, match=f"'arm' is '{word}' for 1 patient"):
        read(content).categories("arm")
    assert read(content, recode={"arm": {word: ""}}).categories("arm").to_list() == ["A", None, "B"]
    assert read(content, levels={"arm": ["A", "B", word]}).categories("arm").to_list() == ["A", word, "B"]
