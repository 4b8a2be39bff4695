"""The keys of `[multiplicity]`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, WrapSerializer, model_validator

from erplan.plan.common import Keys, Listed, Names

Procedure = Literal["fixed_sequence", "holm", "hochberg", "dunnett", "graph"]
Share = Annotated[float, Field(ge=0, le=1)]

_ROUNDING = 1e-9  # three weights of 0.3333333333333333 are meant to make 1


class Family(Keys):
    """Hypotheses that share one error rate. Several families are a list, `[[multiplicity]]`."""

    method: Procedure
    """The procedure."""
    analyses: Annotated[Names, Field(min_length=1, max_length=200)]
    """In testing order. `"name"` is each of an analysis's hypotheses, and `"name: arm"` one arm's. A parameter or a
    visit narrows it in the same way, as in `"name: arm: Week 24"`.
    """
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The two-sided family-wise error rate."""
    weights: Annotated[tuple[Share, ...], Listed] = ()
    """For `graph`: each hypothesis's share of alpha at the start, in the order of `analyses`."""
    transitions: tuple[Annotated[tuple[Share, ...], Listed], ...] = ()
    """For `graph`: a row for each hypothesis, with the shares of its alpha that its rejection passes on."""

    @model_validator(mode="after")
    def _a_valid_graph(self) -> Self:
        count = len(self.analyses)
        if self.method != "graph":
            if self.weights or self.transitions:
                raise ValueError('`weights` and `transitions` are for method = "graph", and would be ignored.')
            return self
        if len(self.weights) != count or [len(row) for row in self.transitions] != [count] * count:
            raise ValueError(
                f"A graph of {count} hypotheses needs {count} `weights`, and {count} rows of {count} `transitions`."
            )
        if not 0 < sum(self.weights) <= 1 + _ROUNDING:
            raise ValueError(
                f"The `weights` add up to {sum(self.weights):g}. They must make more than 0, and at most 1."
            )
        for index, (name, row) in enumerate(zip(self.analyses, self.transitions)):
            if row[index] != 0:
                raise ValueError(f"{name!r} passes alpha to itself. Put zeros on the diagonal of `transitions`.")
            if sum(row) > 1 + _ROUNDING:
                raise ValueError(f"The `transitions` from {name!r} add up to {sum(row):g}. They may make at most 1.")
        return self


def _one_as_a_table(families: tuple[Family, ...], serialise: SerializerFunctionWrapHandler) -> Any:
    """So that a plan's meaning is the same whether its one family is `[multiplicity]` or `[[multiplicity]]`."""
    written = serialise(families)
    return written[0] if len(written) == 1 else written


Families = Annotated[tuple[Family, ...], Field(max_length=50), Listed, WrapSerializer(_one_as_a_table)]
