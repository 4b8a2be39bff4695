"""A plan's expressions: SQL on one row, with the meaning that a SAS programmer expects.

`parsing` turns text into a tree of allowed parts, and needs no data. `evaluation` computes that tree column by column,
with `arithmetic` and `text` for the functions, and refuses `misspellings`. No SQL engine ever runs a plan's text.
"""

from erplan.data.expressions.evaluation import condition, evaluate
from erplan.data.expressions.filter_parts import Restriction, restrictions
from erplan.data.expressions.functions import FUNCTIONS
from erplan.data.expressions.parsing import Expression, inputs
from erplan.data.expressions.scope import ColumnScope

__all__ = ["FUNCTIONS", "ColumnScope", "Expression", "Restriction", "condition", "evaluate", "inputs", "restrictions"]
