"""What each part of a filter does to its columns, as the causal diagram needs to know."""

from dataclasses import dataclass

from sqlglot import exp

from erplan.data.expressions.parsing import columns_in, parsed


@dataclass(frozen=True)
class Restriction:
    """Part of a filter, and the columns that it reads."""

    expression: exp.Expr  # the part itself, which can be evaluated like any condition
    columns: frozenset[str]
    fixes: bool  # it leaves its column one value: sex = 'F'
    only_known: bool  # it asks only for a value: chg IS NOT NULL
    lists: bool  # it lists codes to keep or drop: code IN (1, 2), code <> 9, code BETWEEN 1 AND 4


def restrictions(text: str) -> list[Restriction]:
    """The parts of a filter that are joined by AND, from left to right."""
    found = []
    waiting = [parsed(text)]
    while waiting:
        part = waiting.pop().unnest()
        if isinstance(part, exp.And):
            waiting += [part.expression, part.this]
        else:
            found.append(_restriction(part))
    return found


def _restriction(part: exp.Expr) -> Restriction:
    negated = isinstance(part, exp.Not)
    test = part.this if negated else part
    return Restriction(
        expression=part,
        columns=frozenset(columns_in(part)),
        fixes=_fixes_a_column(part),
        only_known=negated and isinstance(test, exp.Is) and isinstance(test.expression, exp.Null),
        lists=isinstance(test, exp.In | exp.NEQ | exp.Between),
    )


def _fixes_a_column(part: exp.Expr) -> bool:
    operands = list(part.iter_expressions())
    if not isinstance(part, exp.EQ | exp.In) or len(operands) != 2:
        return False
    column, value = operands
    return isinstance(column, exp.Column) and not columns_in(value)
