"""The plan's keys for `kind = "repeated_measures"`."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from erplan.kinds.repeated_measures import terms
from erplan.plan.causal import ComparisonOptions
from erplan.plan.common import Distinct, Keys, Label, Labels, Listed, Names, label

Structure = Literal[
    "unstructured", "toeplitz_heterogeneous", "toeplitz", "ar1_heterogeneous", "ar1", "compound_symmetry"
]
Deltas = Annotated[tuple[float, ...], Field(max_length=51), Listed, Distinct]


def _as_deltas_by_arm(value: Any) -> Any:
    """Arms that are only named leave their deltas to erplan."""
    if isinstance(value, str | list | tuple):
        return {label(arm): () for arm in ([value] if isinstance(value, str) else value)}
    return value


TippingPoint = Annotated[
    bool | dict[str, Deltas],
    BeforeValidator(_as_deltas_by_arm, json_schema_input_type=bool | Labels | dict[str, Deltas]),
]


class EventInData(Keys):
    """An intercurrent event, as the data record it for each patient."""

    visit: str
    """The column with the first visit that the event affects. It is blank for a patient without the event."""
    strategy: str
    """`"hypothetical"` sets the values from that visit on aside, and `"treatment_policy"` keeps them. Or a column that
    holds one of the two for each patient.
    """
    method: str | None = None
    """How values missing after this event are imputed, in place of the analysis's own method: an imputation method,
    or a column that holds one for each patient.
    """

    @property
    def columns(self) -> list[str]:
        given = filter(None, [self.visit, self.strategy, self.method])
        return [name for name in given if name not in (*terms.STRATEGIES, *terms.IMPUTING)]


class RepeatedMeasuresOptions(ComparisonOptions):
    """A continuous outcome at several visits: a mixed model for repeated measures (MMRM), which alone runs by default,
    and analyses that impute the missing values.
    """

    METHODS = (terms.MMRM, *terms.IMPUTING)
    OUTCOME_TYPES = ("continuous",)

    kind: Literal["repeated_measures"]
    visit: str
    """The column with the visit."""
    primary_visit: Label | None = None
    """The visit for findings, subgroups, `margin`, multiplicity and tipping points; by default the last."""
    by_visit: Names = ()
    """Covariates with their own effect at each visit. They need not be under `covariates` too."""
    parameter: str | None = None
    """A column, such as PARAM, within each of whose values the analysis is repeated."""
    covariance: Annotated[tuple[Structure, ...], Field(min_length=1), Listed, Distinct] = get_args(Structure)
    """Structures for the covariance of the visits. The first that converges is used."""
    df: Literal["kenward_roger", "satterthwaite"] = "kenward_roger"
    """The MMRM's standard errors and degrees of freedom. Kenward-Roger is the linear form."""
    mean_weights: Literal["equal", "proportional"] = "equal"
    """How least-squares means weight the levels of a category."""
    missing_outcome: Literal["refuse", "exclude"] = "exclude"
    """The MMRM leaves out missed visits, and the other methods impute them. `"refuse"` allows none."""
    imputation: Literal["jackknife", "rubin"] | None = None
    """For the imputation methods: conditional means with the jackknife, or multiple imputation with Rubin's rules."""
    imputations: Annotated[int, Field(ge=2, le=10_000)] = 500
    """How many, for Rubin's rules."""
    intercurrent_events: Annotated[tuple[EventInData, ...], Field(max_length=20), Listed] = ()
    """Each patient's events and strategies, from the data. Without this key the event is the dropout."""
    delta: dict[str, float] = {}
    """What is added to the values imputed after the event or the dropout, by arm, as in `{ Drug = 3 }`."""
    delta_per_visit: bool = False
    """Whether a delta is added once at the first such visit, twice at the second, and so on."""
    tipping_point: TippingPoint = False
    """Find the delta that overturns the result: `true` for every arm, or the arms' names. A table by arm, as in
    `{ Drug = [0, 2, 4], Placebo = [-2, 0] }`, also gives the deltas of the map.
    """
    responder: str | None = None
    """A condition on the outcome at the primary visit, as in `"CHG <= -0.5 * BASE"`, judged in each imputation."""

    def implied(self, confounded: bool) -> dict[str, Any]:
        return {"methods": (terms.MMRM,)}

    @property
    def model_columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.covariates, *self.by_visit, *self.strata)))

    @property
    def imputing_methods(self) -> list[str]:
        return [method for method in self.methods or () if method in terms.IMPUTING]

    def tipped_arms(self, others: Sequence[str]) -> list[str]:
        """Those of the arms other than control that get a tipping point. Deltas for control alone leave them all."""
        if not isinstance(self.tipping_point, dict):
            return list(others) if self.tipping_point else []
        named = [arm for arm in others if arm in self.tipping_point]
        return named or (list(others) if self.tipping_point else [])

    @property
    def outcome_column(self) -> str:
        return self.outcome.column or ""
