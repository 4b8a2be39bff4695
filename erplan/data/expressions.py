"""A plan's expressions: SQL on one row.

Each is parsed here and checked against a short list of what is allowed. Polars sees only SQL written from that tree.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import polars as pl
from sqlglot import Dialect, exp
from sqlglot.errors import SqlglotError
from sqlglot.parser import Parser
from sqlglot.tokens import TokenType

from erplan.data import columns
from erplan.errors import Refusal, listed, nearest

MOST_CHARACTERS = 20_000
MOST_NESTING = 25

_UNDEFINED_SOMEWHERE = {"LN", "LOG10", "LOG2", "SQRT", "POWER", "POW"}
_ON_NUMBERS = _UNDEFINED_SOMEWHERE | {"ABS", "CEIL", "FLOOR", "EXP", "ROUND", "SIGN"}
_ON_TEXT = {"LOWER", "UPPER", "TRIM", "LENGTH", "CONCAT", "REPLACE", "STARTS_WITH", "ENDS_WITH"}
_TAKE_COUNTS = {"ROUND", "SUBSTR", "LEFT", "RIGHT"}
_ON_ALIKE = {"COALESCE", "NULLIF", "GREATEST", "LEAST"}
FUNCTIONS = sorted(_ON_NUMBERS | _ON_TEXT | _TAKE_COUNTS | _ON_ALIKE)

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between, exp.Like, exp.ILike)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg)
_ALLOWED = (
    *_COMPARISONS,
    *_ARITHMETIC,
    *(exp.And, exp.Or, exp.Not, exp.Is, exp.Paren, exp.Case, exp.If, exp.Cast, exp.DataType, exp.Anonymous),
    *(exp.Column, exp.Identifier, exp.Literal, exp.Boolean, exp.Null),
)
_QUOTES = 'A column named like alk.phos, group, order or end needs double quotes ("end"), and text needs single ones.'
_BANNED = {
    "&": "is bitwise in SQL, and would select the wrong rows. Write AND.",
    "|": "is bitwise in SQL, and would select the wrong rows. Write OR (or CONCAT, to join text).",
    "^": "is not a power in SQL. Write POWER(x, 2).",
    "SELECT": "starts a subquery, and an expression sees only its own row. Use `join`.",
    "OVER": "starts a window, and an expression sees only its own row. Prepare that column beforehand.",
}


class _VerbatimParser(Parser):
    """Leaves function names as they were written, so that none is translated into another."""

    FUNCTIONS: ClassVar[dict[str, Any]] = {}
    FUNCTION_PARSERS: ClassVar[dict[str, Any]] = {"CAST": Parser.FUNCTION_PARSERS["CAST"]}


class _Verbatim(Dialect):
    Parser = _VerbatimParser


@dataclass(frozen=True)
class Scope:
    """The rows to evaluate on; the data set before any filter, whose text values are the known ones; and the mode.

    In a filter, blank text compares as `''`, as in SAS. Elsewhere it is unknown.
    """

    frame: pl.DataFrame
    unfiltered: pl.DataFrame | None
    is_filter: bool = False


@dataclass(frozen=True)
class Restriction:
    """Part of a filter. It may fix its column's value, only ask that it be known, or list codes to keep or drop."""

    columns: frozenset[str]
    fixes: bool
    only_known: bool
    lists: bool


def inputs(text: str) -> set[str]:
    """The columns that an expression reads."""
    return {column.name for column in _parsed(text).find_all(exp.Column)}


def restrictions(text: str) -> list[Restriction]:
    """The parts of a filter that are joined by AND."""
    parts, found = [_parsed(text)], []
    while parts:
        part = parts.pop().unnest()
        if isinstance(part, exp.And):
            parts += [part.expression, part.this]
            continue
        operands = _operands(part)
        single = isinstance(part, exp.EQ | exp.In) and len(operands) == 2
        fixes = single and isinstance(operands[0], exp.Column) and not operands[1].find(exp.Column)
        lists = isinstance(part.this if isinstance(part, exp.Not) else part, exp.In | exp.NEQ | exp.Between)
        only_known = (
            isinstance(part, exp.Not) and isinstance(part.this, exp.Is) and isinstance(part.this.expression, exp.Null)
        )
        found.append(
            Restriction(frozenset(column.name for column in part.find_all(exp.Column)), fixes, only_known, lists)
        )
    return found


def evaluate(text: str, scope: Scope) -> pl.Series:
    if unknown := sorted(inputs(text) - set(scope.frame.columns)):
        hint = "Names are case-sensitive, and text needs single quotes."
        raise Refusal(*(f"{name!r} is not a column. {nearest(name, scope.frame.columns)} {hint}" for name in unknown))
    tree = exp.Paren(this=_parsed(text).copy())
    try:
        for node in reversed(list(tree.walk())):  # operands before their operators
            _check_and_rewrite(node, scope)
        return _values(tree, scope.frame)
    except (pl.exceptions.PolarsError, RecursionError) as error:
        reason = str(error).splitlines()[0]
        raise Refusal(f"{text!r:.200} cannot be evaluated: {reason}. Check the types of its parts.") from None


def condition(text: str, scope: Scope) -> pl.Series:
    values = evaluate(text, scope)
    if values.dtype != pl.Boolean:
        raise Refusal(f"{text!r} is not a condition, and no coding is guessed. Write a comparison, as in {text} = 1.")
    return values


@cache
def _parsed(text: str) -> exp.Expr:
    if len(text) > MOST_CHARACTERS:
        raise Refusal(f"An expression has at most {MOST_CHARACTERS:,} characters. Put long lists in a table to `join`.")
    try:
        tokens, depth = _Verbatim().tokenize(text), 0
        for token in tokens:
            if token.token_type in (TokenType.STRING, TokenType.IDENTIFIER):
                continue
            word = token.text.upper()
            if reason := _BANNED.get(word) or _BANNED.get(word[:1]):
                raise Refusal(f"In {text!r:.200}, {token.text} {reason}")
            depth += (word == "(") - (word == ")")
            if depth > MOST_NESTING:
                raise Refusal(f"An expression nests at most {MOST_NESTING} brackets. Derive its parts one by one.")
        if any(token.comments for token in tokens):
            raise Refusal(f"In {text!r:.200}, -- or /* starts a comment, which hides the rest. Remove it.")
        (tree,) = _Verbatim().parse(text)
        assert tree
    except (SqlglotError, ValueError, AssertionError, RecursionError) as error:
        if isinstance(error, Refusal):
            raise
        raise Refusal(f"{text!r:.200} is not one SQL expression, such as age >= 65 AND sex = 'F'. {_QUOTES}") from None
    for node in tree.walk():
        if isinstance(node, exp.Anonymous) and node.name.upper() not in FUNCTIONS:
            advice = "Write LN or LOG10." if node.name.upper() == "LOG" else f"Use {', '.join(FUNCTIONS)}."
            raise Refusal(f"{node.name} is not a function of one row (aggregates and windows are refused). {advice}")
        if not isinstance(node, _ALLOWED) or node.args.get("table") or node.args.get("field"):
            raise Refusal(f"{node.sql()!r:.200} is not allowed in an expression on one row. {_QUOTES}")
    return tree


def _values(node: exp.Expr, frame: pl.DataFrame) -> pl.Series:
    # Columns go by position, because polars reads a name like ^a$ or * as a pattern.
    node = exp.Paren(this=node.copy())
    names = list(dict.fromkeys(column.name for column in node.find_all(exp.Column)))
    for column in node.find_all(exp.Column):
        column.set("this", exp.to_identifier(f"c{names.index(column.name)}"))
    used = pl.DataFrame(
        {"row": pl.int_range(len(frame), eager=True)} | {f"c{i}": frame[n] for i, n in enumerate(names)}
    )
    return used.with_columns(pl.sql_expr(node.sql(dialect=_Verbatim)).alias("value"))["value"]


def _operands(node: exp.Expr) -> list[exp.Expr]:
    if isinstance(node, exp.Case):
        return [branch.args["true"] for branch in node.args["ifs"]] + [*filter(None, [node.args.get("default")])]
    return list(node.iter_expressions())


def _check_and_rewrite(node: exp.Expr, scope: Scope) -> None:
    function = node.name.upper() if isinstance(node, exp.Anonymous) else None
    if isinstance(node, exp.Literal) and node.is_number:
        parent = node.parent.parent if isinstance(node.parent, exp.Neg) and node.parent else node.parent
        if not (isinstance(parent, exp.Anonymous) and parent.name.upper() in _TAKE_COUNTS):
            node.set("this", f"{float(node.this):.17e}")  # polars reads 0.1 as a decimal, and 2 as 32 bits
    elif isinstance(node, (exp.And, exp.Or, exp.Not)):
        for part in _operands(node):
            is_plain = not isinstance(part.unnest(), (*_COMPARISONS, exp.And, exp.Or, exp.Not, exp.Is))
            if is_plain and _values(part, scope.frame.clear()).dtype != pl.Boolean:
                raise Refusal(f"{_shown(part)} is not a condition. Compare it with a value, as in {_shown(part)} = 1.")
    elif isinstance(node, _ARITHMETIC) or function in _ON_NUMBERS:
        for part in _operands(node)[: 1 if function == "ROUND" else None]:
            _make_numeric(part, scope)
        if isinstance(node, (exp.Add, exp.Sub)):
            if isinstance(_values(node, scope.frame.clear()).dtype, pl.Duration):
                _wrap(node, "CAST(CAST(_ AS BIGINT) AS DOUBLE) / 8.64e10")  # microseconds to days
        elif isinstance(node, (exp.Div, exp.Mod)) or function in _UNDEFINED_SOMEWHERE:
            _wrap(node, "NULLIF(_, CAST('NaN' AS DOUBLE))")  # polars ranks NaN above every number
    elif isinstance(node, (*_COMPARISONS, exp.Case)) or function in _ON_ALIKE:
        _make_alike(node, scope)
    elif isinstance(node, exp.Cast) and node.to.this in exp.DataType.REAL_TYPES:
        _make_numeric(node.this, scope)
        node.set("to", exp.DataType.build("DOUBLE"))


def _make_alike(node: exp.Expr, scope: Scope) -> None:
    parts = _operands(node)
    compares = isinstance(node, _COMPARISONS)
    if compares and any(isinstance(part, (*_COMPARISONS, exp.Null)) for part in parts):
        raise Refusal(
            f"{_shown(node)} does not mean in SQL what it says. Use BETWEEN for a range, and IS NULL for missing."
        )
    texts = [part for part in parts if part.is_string]
    kinds = [(part, _values(part, scope.frame.clear()).dtype) for part in parts if not isinstance(part, exp.Literal)]
    has_number = any(part.is_number for part in parts) or any(kind.is_numeric() for _, kind in kinds)
    if has_number and texts:
        blank = "Use IS NULL for a missing number." if texts[0].this == "" else "Write numbers without quotes."
        raise Refusal(f"{_shown(node)} mixes numbers with the text {texts[0].this!r}. {blank}")
    for part, kind in kinds:
        if kind.is_temporal():
            for text in texts:
                if not re.fullmatch(r"\d{4}-\d\d-\d\d", text.this):
                    raise Refusal(f"{text.this!r} is compared with a date. Write it as 'YYYY-MM-DD'.")
                _wrap(text, "CAST(_ AS DATE)")
            if has_number:
                raise Refusal(f"{_shown(node)} mixes a date with a number. Subtract two dates to get days.")
            texts = []
        elif kind == pl.String and has_number:
            _make_numeric(part, scope)
        elif kind == pl.String and compares:
            _require_held(node, part, [text.this for text in texts], scope)
            if scope.is_filter:
                _wrap(part, "COALESCE(_, '')")


def _require_held(comparison: exp.Expr, part: exp.Expr, texts: list[str], scope: Scope) -> None:
    known = scope.frame if scope.unfiltered is None else scope.unfiltered
    held = _values(part, known).drop_nulls().unique(maintain_order=True).alias(_shown(part))
    if not isinstance(comparison, exp.ILike):
        columns.require_one_spelling(held)
    if isinstance(comparison, (exp.EQ, exp.NEQ, exp.In)):
        if never := [text for text in texts if text and text not in held and scope.unfiltered is not None]:
            raise Refusal(
                *(
                    f"{held.name} never holds {text!r}, so this would select the wrong rows. {nearest(text, held)}"
                    for text in never
                )
            )
    elif (
        not isinstance(comparison, (exp.Like, exp.ILike))
        and held.str.contains(rf"^[\d.,+-]+$|^\d\d?[./ -]?\w+[./ -]?\d+$|{columns.DATE_LIKE}").any()
    ):
        raise Refusal(
            f"{held.name} is text ({listed(held, 3)}), so {_shown(comparison)} would compare letter by letter. Compare "
            "it with a number without quotes; or, for dates, give their format under `dates`."
        )


def _make_numeric(part: exp.Expr, scope: Scope) -> None:
    kind = _values(part, scope.frame.clear()).dtype
    if kind == pl.String:
        guarded = part.find_ancestor(exp.Case) is not None  # its WHEN may keep the text away; then it is missing
        if not guarded:
            columns.as_numbers(_values(part, scope.frame).alias(_shown(part)))
        _wrap(part, "TRY_CAST(_ AS DOUBLE)")
    elif kind.is_temporal():
        if not isinstance(part.parent, exp.Sub):
            raise Refusal(f"{_shown(part)} is a date. The only arithmetic on dates is one minus another, in days.")
        _wrap(part, "CAST(_ AS TIMESTAMP)")
    elif kind.is_integer():
        _wrap(part, "CAST(_ AS DOUBLE)")


def _wrap(node: exp.Expr, template: str) -> None:
    """Put `template` in the node's place, with the node where it has an underscore."""
    (inner,) = _Verbatim().parse(template)
    assert inner
    wrapper = exp.Paren(this=inner)
    wrapper.meta["shown"] = _shown(node)
    node.replace(wrapper)
    next(wrapper.find_all(exp.Column)).replace(node)


def _shown(node: exp.Expr) -> str:
    """A node as the user wrote it, before any rewriting."""

    def undo(part: exp.Expr) -> exp.Expr:
        if "shown" in part.meta:
            return exp.Var(this=part.meta["shown"])
        return exp.Var(this=f"{float(part.this):g}") if isinstance(part, exp.Literal) and part.is_number else part

    return node.transform(undo).sql(dialect=_Verbatim)
