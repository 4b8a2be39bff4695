"""Computes an expression's tree, one node at a time, on whole columns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from sqlglot import exp

from erplan.data import columns
from erplan.data.expressions import arithmetic, chains, conversions
from erplan.data.expressions.comparisons import Comparer
from erplan.data.expressions.functions import FUNCTIONS, Argument, is_missing
from erplan.data.expressions.misspellings import KnownText
from erplan.data.expressions.operands import Operand, alike
from erplan.data.expressions.parsing import ARITHMETIC, COMPARISONS, Expression, columns_in, parsed, shown
from erplan.data.expressions.scope import ColumnScope
from erplan.errors import Refusal

_FORMULAS: dict[type[exp.Expr], Callable[..., np.ndarray]] = {
    exp.Add: arithmetic.add,
    exp.Sub: arithmetic.subtract,
    exp.Mul: np.multiply,
    exp.Div: np.divide,
    exp.Mod: arithmetic.remainder,
}


def evaluate(text: str, scope: ColumnScope) -> pl.Series:
    """An expression's value in each row. What is computed from blank text is missing."""
    return _whole(text, scope, blank_is_text=False).values


def condition(text: Expression, scope: ColumnScope, is_filter: bool) -> pl.Series:
    """True, false or unknown in each row. In a filter, blank text is '', as in SAS."""
    return _whole(text, scope, blank_is_text=is_filter).as_condition()


def _whole(text: Expression, scope: ColumnScope, blank_is_text: bool) -> Operand:
    every_row = pl.repeat(True, len(scope.rows), eager=True)
    try:
        found = _Evaluator(scope, every_row, blank_is_text).operand(parsed(text))
    except RecursionError:
        raise Refusal(f"{str(text)!r:.200} nests too deeply. Derive its parts one by one.") from None
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise Refusal(f"{str(text)!r:.200} cannot be evaluated: {reason}. Check the types of its parts.") from None
    return replace(found, values=found.values.alias("value"))


@dataclass(frozen=True)
class _Evaluator:
    """`needed` marks the rows for which the part in hand can still decide the result."""

    scope: ColumnScope
    needed: pl.Series
    blank_is_text: bool
    known_text: dict[exp.Expr, KnownText | None] = field(default_factory=dict)  # kept, for a column in many terms

    def operand(self, node: exp.Expr) -> Operand:
        return self._as_operand(node, self._values(node))

    def _as_operand(self, node: exp.Expr, values: pl.Series) -> Operand:
        if len(values) != len(self.needed):  # a constant
            values = values.new_from_index(0, len(self.needed))
        return Operand(node, values, self.needed, self.scope)

    def _only(self, rows: pl.Series) -> "_Evaluator":
        return replace(self, needed=self.needed & rows)

    @property
    def _comparer(self) -> Comparer:
        return Comparer(self._known, self.blank_is_text)

    def _values(self, node: exp.Expr) -> pl.Series:
        match node:
            case exp.Column():
                return self.scope.columns[node.name]
            case exp.Literal() | exp.Boolean() | exp.Null():
                return conversions.constant(node)
            case exp.Paren():
                return self._values(node.this)
            case exp.Neg():
                return 0 - self.operand(node.this).as_numbers()
            case exp.Not():
                return ~self.operand(node.this).as_condition()
            case exp.And() | exp.Or():
                return self._logic(node)
            case exp.Is():
                return self._is(node)
            case exp.Case():
                return self._case(node.args["ifs"], node.args.get("default"), node.this)
            case exp.If():
                return self._case([node], node.args.get("false"), None)
            case exp.Cast():
                return conversions.cast(self.operand(node.this), node.to)
            case exp.Anonymous():
                return self._call(node)
        if isinstance(node, COMPARISONS):
            return self._comparison(node)
        return self._arithmetic(node)

    def _logic(self, node: exp.And | exp.Or) -> pl.Series:
        """With three values: false AND unknown is false, and true OR unknown is true."""
        first, steps = chains.steps(node, (type(node),))
        terms = [first, *(step.expression for step in steps)]
        first, *others = chains.with_lists(terms, joined_by_and=isinstance(node, exp.And))
        result = self.operand(first).as_condition()
        for term in others:
            if isinstance(node, exp.And):
                undecided = _filled(result, True)
                result = result & self._only(undecided).operand(term).as_condition()
            else:
                undecided = ~_filled(result, False)
                result = result | self._only(undecided).operand(term).as_condition()
        return result

    def _is(self, node: exp.Is) -> pl.Series:
        tested = self.operand(node.this)
        if isinstance(node.expression, exp.Null):
            return is_missing(tested.values)
        return tested.as_condition().eq_missing(node.expression.this)

    def _arithmetic(self, node: exp.Expr) -> pl.Series:
        first, steps = chains.steps(node, ARITHMETIC)
        left = self.operand(first)
        for step in steps:
            right = self.operand(step.expression)
            if left.is_date or right.is_date:
                values = conversions.date_arithmetic(left, step, right)
            else:
                values = arithmetic.computed(_FORMULAS[type(step)], left.as_numbers(), right.as_numbers())
            left = self._as_operand(step, values)
        return left.values

    def _comparison(self, node: exp.Expr) -> pl.Series:
        compare = self._comparer
        a = self.operand(node.this)
        match node:
            case exp.In():
                return self._among(a, node.expressions)
            case exp.Between():
                low = self.operand(node.args["low"])
                high = self.operand(node.args["high"])
                return ~compare.less(a, low) & ~compare.less(high, a)
            case exp.Like() | exp.ILike():
                pattern = columns.composed(node.expression.this)
                matches = compare.like(a, pattern, ignore_case=isinstance(node, exp.ILike))
                return ~matches if node.args.get("negate") else matches
        b = self.operand(node.expression)
        match node:
            case exp.EQ():
                return compare.equal(a, b)
            case exp.NEQ():
                return ~compare.equal(a, b)
            case exp.LT():
                return compare.less(a, b)
            case exp.GT():
                return compare.less(b, a)
            case exp.LTE():
                return ~compare.less(b, a)
            case _:
                return ~compare.less(a, b)

    def _among(self, a: Operand, choices: list[exp.Expr]) -> pl.Series:
        """a IN (choices). A list of quoted text, or of whole numbers, takes one pass however long it is."""
        if (a.is_text or a.is_empty) and all(choice.is_string for choice in choices):
            return self._comparer.among_texts(a, [choice.this for choice in choices])
        if a.values.dtype == pl.Int64 and all(conversions.is_whole_constant(choice) for choice in choices):
            return a.values.is_in([int(choice.this) for choice in choices])
        found = pl.Series([False])
        for choice in choices:
            found = self._comparer.equal(a, self.operand(choice)) | found
        return found

    def _case(self, branches: list[exp.If], default: exp.Expr | None, subject: exp.Expr | None) -> pl.Series:
        """Each row takes the first branch whose WHEN is true. A WHEN picks rows as a filter does."""
        remaining = pl.repeat(True, len(self.needed), eager=True)
        compared = None if subject is None else self.operand(subject)
        taken_by_branch = []
        results = []
        for branch in branches:
            picker = replace(self._only(remaining), blank_is_text=True)
            when = picker.operand(branch.this)
            if compared is None:
                met = when.as_condition()
            else:
                met = picker._comparer.equal(replace(compared, needed=picker.needed), when)
            taken = remaining & met.fill_null(False)
            remaining = remaining & ~taken
            taken_by_branch.append(taken)
            results.append(self._only(taken).operand(branch.args["true"]))
        otherwise = self._only(remaining).operand(default or exp.Null())

        otherwise, *results = alike([otherwise, *results])
        values = otherwise.values
        for taken, result in zip(taken_by_branch, results):
            values = result.values.zip_with(taken, values)
        return values

    def _call(self, node: exp.Anonymous) -> pl.Series:
        name = node.name.upper()
        function = FUNCTIONS[name]
        operands = [self.operand(argument) for argument in node.expressions]
        if name == "NULLIF":
            self._comparer.check_equality(*operands)
        elif name in ("STARTS_WITH", "ENDS_WITH"):
            self._comparer.check_affix(operands[0], operands[1], function.compute)
        if function.argument(0) == "value":
            operands = alike(operands)
            if name in ("GREATEST", "LEAST") and operands[0].is_text:
                self._comparer.check_order(operands)
        arguments = [self._argument(operand, function.argument(position)) for position, operand in enumerate(operands)]
        return function.compute(*arguments)

    def _argument(self, operand: Operand, wanted: Argument) -> pl.Series:
        match wanted:
            case "number":
                return operand.as_numbers()
            case "count":
                return operand.as_counts()
            case "text":
                return operand.as_text(self.blank_is_text)
            case "value":
                return operand.values

    def _known(self, operand: Operand) -> KnownText | None:
        if self.scope.unfiltered is None or operand.quoted is not None or not (operand.is_text or operand.is_empty):
            return None
        if operand.node not in self.known_text:
            self.known_text[operand.node] = _known_text(operand.node, self.scope)
        return self.known_text[operand.node]


def _known_text(node: exp.Expr, scope: ColumnScope) -> KnownText | None:
    """The text that a node gives on the unfiltered rows, and on a further row for each declared level."""
    assert scope.unfiltered is not None
    names = sorted(columns_in(node))
    held = pl.DataFrame({name: scope.unfiltered[name] for name in names}).unique(maintain_order=True)
    declared = [
        pl.DataFrame({name: scope.declared[name]}).cast(held[name].dtype, strict=False)
        for name in names
        if scope.declared.get(name)
    ]
    rows = pl.concat([held, *declared], how="diagonal")
    if all(column.null_count() == len(column) for column in rows):
        return None  # with nothing but blanks, no text is more likely a misspelling than another
    unchecked = ColumnScope(rows.to_dict(), pl.int_range(len(rows), eager=True))
    no_row = pl.repeat(False, len(rows), eager=True)
    values = _Evaluator(unchecked, no_row, blank_is_text=False).operand(node).values
    if values.dtype != pl.String:
        return None
    values = columns.trimmed(values).alias(shown(node))
    return KnownText(values.drop_nulls().unique(maintain_order=True), values.head(len(held)).has_nulls())


def _filled(condition: pl.Series, value: bool) -> pl.Series:
    """Asking polars to fill costs more than the rest of a simple term, of which there may be thousands."""
    return condition.fill_null(value) if condition.has_nulls() else condition
