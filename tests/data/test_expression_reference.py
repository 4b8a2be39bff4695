"""Every function and operator against a plain reference: exact fractions, and Python's own text."""

import fnmatch
import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from erplan.data.expressions import FUNCTIONS
from erplan.data.table import DataTable

WRITTEN = ["0", "1", "-1", "2", "3", "-7", "0.1", "0.3", "0.7", "-0.5", "2.5", "1.005", "4.35", "100", "1000", "-25"]
NUMBERS = [None, *map(Fraction, WRITTEN)]
TEXTS = [None, "a", "LOCF", "LO", "a b", "größe", "50%", "a.c", "x_y", "(1+", "日本語", "aaa"]


def table_of(**columns):
    """Every combination of the columns' values, as exact rows and as a table that checks no spelling."""
    rows = list(itertools.product(*columns.values()))
    floats = [[float(value) if isinstance(value, Fraction) else value for value in row] for row in rows]
    frame = pl.DataFrame(floats, schema=list(columns), orient="row", infer_schema_length=None)
    return rows, DataTable("t", frame, None, frame, pl.int_range(len(frame), eager=True), checks_values=False)


PAIRS, OF_PAIRS = table_of(a=NUMBERS, b=NUMBERS)
WORDS, OF_WORDS = table_of(s=TEXTS, t=TEXTS, k=[0, 1, 2, 9])


def strict(function):
    """Missing where an argument is, or where Python finds no real value."""

    def value(*arguments):
        try:
            found = None if None in arguments else function(*arguments)
            return None if isinstance(found, complex) or (found and not math.isfinite(found)) else found
        except (ZeroDivisionError, ValueError, OverflowError):
            return None

    return value


def sign(x):
    return (x > 0) - (x < 0)


def half_away(x, decimals=0):
    unit = Fraction(10) ** -decimals
    return sign(x) * math.floor(abs(x) / unit + Fraction(1, 2)) * unit


def known(*values):
    return [value for value in values if value is not None]


def both(p, q):
    return False if False in (p, q) else None if None in (p, q) else True


def negated(p):
    return None if p is None else not p


UNARY = {
    "(- {})": strict(operator.neg),
    "ABS({})": strict(abs),
    "SIGN({})": strict(lambda x: Fraction(sign(x))),
    "FLOOR({})": strict(lambda x: Fraction(math.floor(x))),
    "CEIL({})": strict(lambda x: Fraction(math.ceil(x))),
    "CAST({} AS INTEGER)": strict(lambda x: Fraction(math.trunc(x))),
    "ROUND({})": strict(half_away),
    "ROUND({}, 2)": strict(lambda x: half_away(x, 2)),
    "ROUND({}, -1)": strict(lambda x: half_away(x, -1)),
}
BINARY = {
    "({} + {})": strict(operator.add),
    "({} - {})": strict(operator.sub),
    "({} * {})": strict(operator.mul),
    "({} / {})": strict(operator.truediv),
    "({} % {})": strict(lambda a, b: a - b * math.trunc(a / b)),
    "MOD({}, {})": strict(lambda a, b: a - b * math.trunc(a / b)),
    "GREATEST({}, {})": lambda a, b: max(known(a, b), default=None),
    "LEAST({}, {})": lambda a, b: min(known(a, b), default=None),
    "COALESCE({}, {})": lambda a, b: b if a is None else a,
    "NULLIF({}, {})": lambda a, b: None if a == b else a,
}
COMPARISONS = {
    "{} = {}": strict(operator.eq),
    "{} <> {}": strict(operator.ne),
    "{} < {}": strict(operator.lt),
    "{} <= {}": strict(operator.le),
    "{} > {}": strict(operator.gt),
    "{} >= {}": strict(operator.ge),
    "{} > {} IS NULL": lambda a, b: None in (a, b),
    "{} IN (0.3, {})": lambda a, b: negated(both(strict(operator.ne)(a, Fraction("0.3")), strict(operator.ne)(a, b))),
    "{} BETWEEN 0.3 AND {}": lambda a, b: both(strict(operator.ge)(a, Fraction("0.3")), strict(operator.le)(a, b)),
}
INEXACT = {
    "EXP(a)": strict(lambda a, b: math.exp(a)),
    "LN(a)": strict(lambda a, b: math.log(a)),
    "LOG10(a)": strict(lambda a, b: math.log10(a)),
    "LOG2(a)": strict(lambda a, b: math.log2(a)),
    "SQRT(a)": strict(lambda a, b: math.sqrt(a)),
    "POWER(a, b)": strict(lambda a, b: float(a) ** float(b)),
    "POW(a, b)": strict(lambda a, b: float(a) ** float(b)),
}
ON_TEXT = {
    "LOWER(s)": lambda s, t, k: s.lower(),
    "UPPER(s)": lambda s, t, k: s.upper(),
    "TRIM(CONCAT(' ', s, ' '))": lambda s, t, k: s,
    "LENGTH(s)": lambda s, t, k: len(s),
    "CONCAT(s, k / 2, t)": lambda s, t, k: f"{s}{k / 2:g}{t}",
    "REPLACE(s, 'a', t)": lambda s, t, k: s.replace("a", t),
    "REPLACE(s, '.', '$0')": lambda s, t, k: s.replace(".", "$0"),
    "STARTS_WITH(s, t)": lambda s, t, k: s.startswith(t),
    "ENDS_WITH(s, t)": lambda s, t, k: s.endswith(t),
    "SUBSTR(s, k + 1)": lambda s, t, k: s[k:],
    "SUBSTR(s, 2, k)": lambda s, t, k: s[1 : 1 + k],
    "LEFT(s, k)": lambda s, t, k: s[:k],
    "RIGHT(s, k)": lambda s, t, k: s[max(len(s) - k, 0) :],
    "s = t": lambda s, t, k: s == t,
    "s < t": lambda s, t, k: s < t,
    "s NOT IN ('a', 'LO')": lambda s, t, k: s not in ("a", "LO"),
    "s ILIKE 'lo%'": lambda s, t, k: s.lower().startswith("lo"),
}


def assert_same(found, expected):
    np.testing.assert_allclose(found.cast(pl.Float64).to_numpy(), np.array(expected, float), rtol=1e-9)


def applied(form, function, *parts):
    """A part is its text and its reference."""
    return form.format(*(text for text, _ in parts)), lambda a, b: function(*(value(a, b) for _, value in parts))


A, B = ("a", lambda a, b: a), ("b", lambda a, b: b)
LEAVES = st.sampled_from([A, B, A, B, *((f"({w})", lambda a, b, w=w: Fraction(w)) for w in ("0.1", "3", "100"))])


def combined(forms, *parts):
    return st.builds(lambda form, *chosen: applied(form, forms[form], *chosen), st.sampled_from(list(forms)), *parts)


ONE_STEP = combined(BINARY, LEAVES, LEAVES)
TWO_STEPS = combined(UNARY, ONE_STEP) | combined(BINARY, ONE_STEP, LEAVES)


@pytest.mark.parametrize("form", [*UNARY, *BINARY, *COMPARISONS])
def test_each_operation_on_numbers_agrees_with_exact_fractions(form):
    for first in (A, applied("({} * {})", BINARY["({} * {})"], A, B), applied("({} / {})", BINARY["({} / {})"], A, B)):
        parts = [first] if form in UNARY else [first, B]
        text, reference = applied(form, (UNARY | BINARY | COMPARISONS)[form], *parts)
        assert_same(OF_PAIRS.evaluate(text), [reference(a, b) for a, b in PAIRS])


@given(combined(COMPARISONS, TWO_STEPS, LEAVES), combined(COMPARISONS, LEAVES, TWO_STEPS))
def test_composed_conditions_agree_with_exact_fractions(p, q):
    for form, logic in {
        "{} AND NOT {}": lambda p, q: both(p, negated(q)),
        "{} OR {}": lambda p, q: negated(both(negated(p), negated(q))),
        "CASE WHEN {} THEN TRUE WHEN {} THEN FALSE END": lambda p, q: True if p else False if q else None,
    }.items():
        text, reference = applied(form, logic, p, q)
        assert OF_PAIRS.matching(text).to_list() == [reference(a, b) for a, b in PAIRS], text


@pytest.mark.parametrize("text", INEXACT)
def test_logs_roots_and_powers_are_missing_where_they_have_no_value(text):
    assert_same(OF_PAIRS.evaluate(text), [INEXACT[text](a, b if "b" in text else 1) for a, b in PAIRS])


@pytest.mark.parametrize("text", ON_TEXT)
def test_in_a_filter_every_text_function_takes_a_blank_as_empty_text(text):
    expected = pl.Series("expected", [ON_TEXT[text](s or "", t or "", k) for s, t, k in WORDS])
    if expected.dtype == pl.String:
        expected = expected.str.strip_chars()
    assert OF_WORDS.with_columns([expected]).matching(f"({text}) = expected").to_list() == [True] * len(WORDS)


@pytest.mark.parametrize("text", [text for text in ON_TEXT if "CONCAT" not in text])
def test_elsewhere_a_blank_gives_a_missing_value(text):
    assert OF_WORDS.filter("s IS NULL").evaluate(text).is_null().all()


@given(st.text("a%_.cLO(+ 5", max_size=4))
def test_like_has_two_wildcards_and_nothing_else_is_special(pattern):
    glob = pattern.replace("%", "*").replace("_", "?")
    expected = [fnmatch.fnmatchcase(s or "", glob) for s, _, _ in WORDS]
    assert OF_WORDS.matching(f"s LIKE '{pattern}'").to_list() == expected


def test_the_reference_covers_every_function():
    tested = " ".join([*UNARY, *BINARY, *INEXACT, *ON_TEXT])
    assert [name for name in FUNCTIONS if f"{name}(" not in tested] == []
