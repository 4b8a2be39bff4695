"""Long runs of one operator, as a program writes them: `id = 1 OR id = 2 OR ...`."""

import itertools

from sqlglot import exp


def steps(node: exp.Expr, operators: tuple[type[exp.Expr], ...]) -> tuple[exp.Expr, list[exp.Expr]]:
    """`a + b - c` as a, then the steps `+ b` and `- c`. Its tree is as deep as it is long, too deep for recursion."""
    found = []
    while isinstance(node, operators):
        found.append(node)
        node = node.this
    return node, found[::-1]


def with_lists(terms: list[exp.Expr], joined_by_and: bool) -> list[exp.Expr]:
    """The same terms, with `x = 1 OR x = 2` as `x IN (1, 2)`, and `x <> 1 AND x <> 2` as `x NOT IN (1, 2)`."""
    comparison = exp.NEQ if joined_by_and else exp.EQ

    def compared_with_a_literal(term: exp.Expr) -> exp.Expr | None:
        term = term.unnest()
        return term.this if isinstance(term, comparison) and isinstance(term.expression, exp.Literal) else None

    shortened = []
    for compared, group in itertools.groupby(terms, key=compared_with_a_literal):
        run = list(group)
        if compared is None or len(run) == 1:
            shortened += run
        else:
            listing = exp.In(this=compared.copy(), expressions=[term.unnest().expression.copy() for term in run])
            shortened.append(exp.Not(this=listing) if joined_by_and else listing)
    return shortened
