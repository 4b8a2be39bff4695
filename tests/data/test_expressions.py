import datetime

import polars as pl
import pytest

from erplan.data.table import DataTable
from erplan.errors import Refusal

TABLE = DataTable.of(
    "trial",
    pl.DataFrame(
        {
            "age": [40, 70, None],
            "x": [0.1, -1.0, 0.0],
            "flag": ["Y", None, "N"],
            "alk.phos": [1, 2, 3],
            "conc": ["1.5", "<LLOQ", "3"],
            "cased": ["y", "Y", "N"],
            "start": [datetime.date(2020, 1, 1)] * 3,
            "stop": [datetime.date(2020, 1, day) for day in (2, 11, 31)],
            "written": ["01/02/2020", "02/01/2021", "03/03/2019"],
        }
    ),
)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("flag = 'Y'", [True, False, False]),
        ("flag <> 'Y'", [False, True, True]),
        ("flag NOT IN ('Y', 'N')", [False, True, False]),
        ("flag = ''", [False, True, False]),
        ("flag IS NULL", [False, True, False]),
        ("COALESCE(flag, 'N') = 'N'", [False, True, True]),
        ("age >= 65", [False, True, None]),
        ("age / 80 = 0.5", [True, False, None]),
        ("x = 0.1", [True, False, False]),
        ("x IN (-1, 0.1)", [True, True, False]),
        ("LN(x) > 0", [False, None, False]),
        ('"alk.phos" BETWEEN 2 AND 3 AND NOT x < 0', [False, False, True]),
        ("POWER(2, -1) = 0.5 AND age * 100000 * 100000 > 0", [True, True, None]),
        ("stop - start > 9", [False, True, True]),
        ("stop < '2020-01-11'", [True, False, False]),
        ("CASE WHEN conc = '<LLOQ' THEN 0 ELSE conc END < 2", [True, True, False]),
        ("UPPER(cased) = 'Y'", [True, True, False]),
        ("SUBSTR(conc, 1, 1) = '<' OR ROUND(x, 1) = 0", [False, True, True]),
    ],
)
def test_a_filter_selects_what_it_says(condition, expected):
    assert TABLE.matching(condition).to_list() == expected


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("age > 1 & x > 0", "bitwise"),
        ("age > 1 || x > 0", "bitwise"),
        ("age IN (SELECT a FROM read_csv('secret.csv'))", "subquery"),
        ("age IN (FROM t)", "not"),
        ("age > AVG(age)", "aggregates"),
        ("ROW_NUMBER() OVER () = 1", "window"),
        ("age > 1; DROP TABLE t", "not one SQL expression"),
        ("x ^ 2 > 1", "POWER"),
        ("log(x) > 1", "LN or LOG10"),
        ("alk.phos > 1", "double quotes"),
        ("Age > 1", "Did you mean 'age'"),
        ("flag = 'y'", "never holds 'y'"),
        ("flag IN ('Y', 'No')", "never holds 'No'"),
        ("cased = 'Y'", "recode"),
        ("1 < x < 2", "BETWEEN"),
        ("age = NULL", "IS NULL"),
        ("age = '40'", "without quotes"),
        ("age AND x > 0", "not a condition"),
        ("age", "not a condition"),
        ("conc > 2", "row 2 holds '<LLOQ'"),
        ("written > '01/01/2020'", "letter by letter"),
        ("age --1 > 0", "comment"),
        ("(" * 500 + "1" + ")" * 500, "nests"),
    ],
)
def test_an_expression_that_would_mislead_is_refused(condition, message):
    with pytest.raises(Refusal, match=message):
        TABLE.matching(condition)


def test_rows_with_an_unknown_filter_are_counted_apart():
    step = TABLE.filter("age > 50").flow[-1]
    assert (step.rows, step.removed, step.unknown) == (1, 2, 1)


def test_a_blank_flag_leaves_an_event_unknown():
    assert TABLE.condition("flag = 'Y'").to_list() == [True, None, False]


def test_a_long_list_of_conditions_is_evaluated():
    assert TABLE.matching(" OR ".join(f"age = {k}" for k in range(60))).to_list() == [True, False, None]
