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
            "long": [10**17 + 1, 10**17 + 2, 10**17 + 3],
            "none": pl.Series([None] * 3, dtype=pl.Int64),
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
        ("LN(x) > 0", [False, None, None]),
        ("AGE > 50", [False, True, None]),
        ("age > 50 IS NULL", [False, False, True]),
        ("age = 40 IS NOT NULL AND age IS NOT MISSING", [True, True, False]),
        ("(age > 50) IS NOT TRUE", [True, False, True]),
        ("(x < 0) = (flag IS NULL)", [True, True, True]),
        ("(age > 50) + (x < 0) = 2", [False, True, None]),
        ("flag <> 'Y' AND flag <> 'N' AND age <> 1 AND age <> 2", [False, True, False]),
        ("flag = ' '", [False, True, False]),
        ("flag IN ('Y ', '')", [True, True, False]),
        ("NOT STARTS_WITH(flag, 'Y')", [False, True, True]),
        ("flag NOT LIKE 'Y%'", [False, True, True]),
        ("LENGTH(flag) = 0", [False, True, False]),
        ("SUBSTR(flag, 2) IS NULL", [True, True, True]),
        ("CONCAT('V', age + 1) = 'V41'", [True, False, False]),
        ("age LIKE '7%'", [False, True, False]),
        ("conc <> '<LLOQ' AND conc > 2", [False, False, True]),
        ("stop <= start + 10", [True, True, False]),
        ("stop - 10 = DATE '2020-01-01'", [False, True, False]),
        ("stop BETWEEN '2020-01-02 12:00' AND '2020-01-31'", [False, True, True]),
        ("long = 100000000000000002", [False, True, False]),
        ("long IN (100000000000000001, 1.5)", [True, False, False]),
        ("none = 'Y' OR none > 3 OR stop < none", [None, None, None]),
        ("none <> 'LOCF'", [True, True, True]),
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
        ("agee > 1", "Did you mean 'age'"),
        ("CASE WHEN conc > 2 THEN TRUE ELSE FALSE END", "row 2 holds '<LLOQ'"),
        ("CAST(CONCAT(x > 0) AS DOUBLE) > 0", "row 1 holds 'true'"),
        ("ROUND(x, 0.1) > 0", "not SAS's rounding unit"),
        ("ABS(x, 1) > 0", r"ABS\(number\)"),
        ("LEFT(flag, 0.5) = ''", "whole number"),
        ("age IS 40", "IS takes NULL"),
        ("age IN ()", "does not mean"),
        ("age BETWEEN SYMMETRIC 70 AND 1", "not allowed"),
        ("stop > 20200101", "mixed with a date"),
        ("stop > '01JAN2020'", "YYYY-MM-DD"),
        ("stop > written", "`dates`"),
        ("stop * 2 > start", "no meaning for a date"),
        ("NOT " * 5000 + "x > 0", "not one SQL expression"),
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


def test_a_blank_is_unknown_outside_filters_except_against_a_blank_and_in_when():
    assert TABLE.condition("flag <> 'Y'").to_list() == [False, None, True]
    assert TABLE.condition("STARTS_WITH(flag, 'Y')").to_list() == [True, None, False]
    assert TABLE.condition("flag = ''").to_list() == [False, True, False]
    assert TABLE.evaluate("CASE WHEN flag <> 'Y' THEN 1 ELSE 0 END").to_list() == [0, 1, 1]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("ROUND(0.5)", 1),
        ("ROUND(2.5)", 3),
        ("ROUND(-2.5)", -3),
        ("ROUND(1.005, 2)", 1.01),
        ("ROUND(25, -1)", 30),
        ("ROUND(1000000000000)", 10**12),
        ("ROUND(0.1, 400)", 0.1),
        ("FLOOR(4.35 * 100)", 435),
        ("CEIL(1.1 * 100)", 110),
        ("CAST(-4.35 * 100 AS INTEGER)", -435),
        ("-7 % 3", -1),
        ("MOD(0.3, 0.1)", 0),
        ("(0.7 - 7) / 7 * 100 <= -90", True),
        ("LOG10(1000) >= 3", True),
        ("SIGN(0.1 + 0.2 - 0.3)", 0),
        ("1.00000000001 > 1", True),
        ("CONCAT(0.1 + 0.2, '/', 0 * -1.5)", "0.3/0"),
        ("CAST('2020-01-31T10:30' AS DATE)", datetime.date(2020, 1, 31)),
        ("IF(1 > 2, 'a', 'b')", "b"),
        ("CASE 0.1 + 0.2 WHEN 0.3 THEN 'same' END", "same"),
        *((undefined, None) for undefined in ("1 / 0", "1 % 0", "LN(0)", "LOG2(-1)", "SQRT(-1)", "POWER(0, -1)")),
        *((undefined, None) for undefined in ("EXP(1000)", "POWER(NULL, 0)", "1 / (0.1 + 0.2 - 0.3)", "1 / 0 > 30")),
    ],
)
def test_arithmetic_is_as_in_sas(expression, expected):
    assert TABLE.evaluate(expression).to_list() == [expected] * 3


@pytest.mark.parametrize(
    "condition",
    ["flag = 'Y' AND age IN (1, 2.5)", "stop - start > age", "COALESCE(flag, 'N') LIKE 'N%'", "SUBSTR(flag, 1) < 'Z'"],
)
def test_a_condition_on_no_rows_selects_none(condition):
    assert len(TABLE.filter("age > 100").filter(condition)) == 0


@pytest.mark.parametrize("term", ["age = {}", "(age / 1 = {}.0)", "{} = age"])
def test_a_long_list_of_conditions_is_evaluated(term):
    terms = [term.format(k) for k in (*range(100, 1600), 40)]
    assert TABLE.filter(" OR ".join(terms)).frame["age"].to_list() == [40]


def test_a_long_sum_is_evaluated():
    assert TABLE.evaluate(" + ".join(["age"] * 1500)).to_list() == [60_000, 105_000, None]
