"""What the report calls an analysis's outcome. It never shows a condition's SQL."""

from typing import Any

from erplan.plan.causal import CausalOptions
from erplan.report.view import View


def outcome_name(view: View[Any]) -> str:
    """The plan's label; or else the data's label for the outcome's column, the analysis's title, or the column's name.

    An event, with or without a time, is not named after a column: "Analysis Value" or "days" would say nothing.
    """
    options: CausalOptions = view.options
    spec = options.outcome
    if spec.event:
        return spec.label or options.title or spec.node or view.name.replace("_", " ")
    column = spec.main_column or ""
    return spec.label or view.description.titles.get(column) or options.title or column
