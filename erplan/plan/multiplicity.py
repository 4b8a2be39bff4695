"""The keys of `[multiplicity]`."""

from typing import Annotated, Literal

from pydantic import Field

from erplan.plan.common import Keys, Names


class Family(Keys):
    """Hypotheses that share one error rate."""

    method: Literal["fixed_sequence", "holm", "hochberg"]
    """The procedure."""
    analyses: Annotated[Names, Field(min_length=1)]
    """In testing order. `"name"` is each of an analysis's arms against control, and `"name: arm"` one of them."""
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The two-sided family-wise error rate."""
