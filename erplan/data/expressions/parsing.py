"""Parses an expression with sqlglot, and refuses whatever is not on a short list. Nothing here sees data."""

from functools import cache
from typing import Any, ClassVar

from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.parser import Parser
from sqlglot.tokens import Token, Tokenizer, TokenType

from erplan.data.expressions.functions import FUNCTIONS
from erplan.errors import Refusal

Expression = str | exp.Expr  # a plan's text, or a part of its tree

MOST_CHARACTERS = 100_000
MOST_NESTING = 25

ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod)
COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between, exp.Like, exp.ILike)
_LOGIC = (exp.And, exp.Or, exp.Not, exp.Is, exp.Case, exp.If)
_VALUES = (exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null)
_ALLOWED = (*ARITHMETIC, *COMPARISONS, *_LOGIC, *_VALUES, exp.Neg, exp.Paren, exp.Cast, exp.DataType, exp.Anonymous)
_UNSUPPORTED_CLAUSES = ("table", "field", "symmetric", "format", "default")

_QUOTES = 'A column named like alk.phos, group, order or end needs double quotes ("end"), and text needs single ones.'
_BANNED = {
    "&": "is bitwise in SQL, and would select the wrong rows. Write AND.",
    "|": "is bitwise in SQL, and would select the wrong rows. Write OR (or CONCAT, to join text).",
    "^": 'is neither a power nor "not" in SQL. Write POWER(x, 2), or <> for "not equal".',
    "SELECT": "starts a subquery, and an expression sees only its own row. Use `join`.",
    "OVER": "starts a window, and an expression sees only its own row. Prepare that column beforehand.",
}


class _PlanTokenizer(Tokenizer):
    """Gives IS the precedence of =, so that `chg > 1 IS NULL` tests the comparison, as in SAS, and not the 1."""

    KEYWORDS: ClassVar[dict[str, TokenType]] = {**Tokenizer.KEYWORDS, "IS": TokenType.NULLSAFE_EQ}


class _PlanParser(Parser):
    """Leaves function names as they were written, so that none is translated into another."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {"CAST": Parser.FUNCTION_PARSERS["CAST"]}


class _PlanDialect(Dialect):
    Tokenizer = _PlanTokenizer
    Parser = _PlanParser


def inputs(text: Expression) -> set[str]:
    """The columns that an expression reads."""
    return columns_in(parsed(text))


def columns_in(node: exp.Expr) -> set[str]:
    return {column.name for column in node.find_all(exp.Column)}


def shown(node: exp.Expr) -> str:
    """Part of an expression, for a message."""
    return node.sql(dialect=_PlanDialect)[:200]


def parsed(expression: Expression) -> exp.Expr:
    """The expression's tree. It is shared, and must not be changed."""
    return _tree_of(expression) if isinstance(expression, str) else expression


@cache
def _tree_of(text: str) -> exp.Expr:
    if len(text) > MOST_CHARACTERS:
        raise Refusal(f"An expression has at most {MOST_CHARACTERS:,} characters. Put long lists in a table to `join`.")
    not_sql = Refusal(f"{text!r:.200} is not one SQL expression, such as age >= 65 AND sex = 'F'. {_QUOTES}")
    try:
        tokens = _PlanDialect().tokenize(text)
        _check_tokens(tokens, text)
        statements = _PlanDialect().parser().parse(tokens, text)
    except (SqlglotError, RecursionError):
        raise not_sql from None
    if len(statements) != 1 or statements[0] is None:
        raise not_sql
    root = exp.Paren(this=statements[0])  # so that the top node, too, has a parent in which to be replaced
    for test in list(root.find_all(exp.NullSafeEQ)):
        test.replace(_is_test(test))
    for node in root.walk():
        _check_node(node)
    return root.this


def _check_tokens(tokens: list[Token], text: str) -> None:
    depth = 0
    for token in tokens:
        if token.comments:
            raise Refusal(f"In {text!r:.200}, -- or /* starts a comment, which hides the rest. Remove it.")
        if token.token_type in (TokenType.STRING, TokenType.IDENTIFIER):
            continue
        word = token.text.upper()
        reason = _BANNED.get(word) or _BANNED.get(word[:1])
        if reason:
            raise Refusal(f"In {text!r:.200}, {token.text} {reason}")
        if word == "(":
            depth += 1
        elif word == ")":
            depth -= 1
        if depth > MOST_NESTING:
            raise Refusal(f"An expression nests at most {MOST_NESTING} brackets. Derive its parts one by one.")


def _is_test(test: exp.NullSafeEQ) -> exp.Expr:
    """`x IS [NOT] NULL`, from the form that `_PlanTokenizer` gives it. SAS also writes IS MISSING."""
    target = test.expression.unnest()
    negated = isinstance(target, exp.Not)
    if negated:
        target = target.this
    if isinstance(target, exp.Column) and target.name.upper() in ("MISSING", "UNKNOWN"):
        target = exp.Null()
    if not isinstance(target, exp.Null | exp.Boolean):
        raise Refusal(f"IS takes NULL, TRUE or FALSE, and not {shown(target)}. Compare values with = or <>.")
    positive = exp.Is(this=test.this, expression=target)
    return exp.Not(this=positive) if negated else positive


def _check_node(node: exp.Expr) -> None:
    has_clause = not isinstance(node, exp.Case) and any(node.args.get(key) for key in _UNSUPPORTED_CLAUSES)
    if not isinstance(node, _ALLOWED) or has_clause:
        raise Refusal(f"{shown(node)!r} is not allowed in an expression on one row. {_QUOTES}")
    if isinstance(node, exp.Anonymous):
        _check_call(node)
    if isinstance(node, COMPARISONS):
        operands = list(node.iter_expressions())
        if len(operands) < 2 or any(isinstance(operand, (*COMPARISONS, exp.Null)) for operand in operands):
            raise Refusal(
                f"{shown(node)} does not mean in SQL what it says. Use BETWEEN for a range, and IS NULL for missing."
            )
    if isinstance(node, exp.Like | exp.ILike) and not node.expression.is_string:
        raise Refusal(f"In {shown(node)}, the pattern must be text in single quotes, as in LIKE 'Week%'.")


def _check_call(call: exp.Anonymous) -> None:
    name = call.name.upper()
    if name not in FUNCTIONS:
        advice = "Write LN or LOG10." if name == "LOG" else f"Use {', '.join(sorted(FUNCTIONS))}."
        raise Refusal(f"{call.name} is not a function of one row (aggregates and windows are refused). {advice}")
    if not FUNCTIONS[name].accepts(len(call.expressions)):
        raise Refusal(f"{shown(call)} has the wrong number of arguments. Write {FUNCTIONS[name].usage(name)}.")
    if name == "REPLACE" and not call.expressions[1].is_string:
        raise Refusal(f"In {shown(call)}, what is replaced must be text in single quotes, as in REPLACE(x, 'kg', '').")
