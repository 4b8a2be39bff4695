"""Each type of outcome: the methods that it has, what they estimate, and the keys that apply to it.

The plan's check, the analysis and the report all read this table. A type's model is in the file of its name, and its
methods text is the macro of its name in `sentences.j2`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from erplan.kinds.effect import terms
from erplan.record import OutcomeType
from erplan.report.comparisons import Quantity
from erplan.terms import DIFFERENCE, MEAN


@dataclass(frozen=True)
class Method:
    """The first of `contrasts` is the primary term, unless the plan names another."""

    title: str
    contrasts: tuple[Quantity, ...]
    mean: Quantity | None = None
    removes_confounding: bool = False


@dataclass(frozen=True)
class Endpoint:
    """`keys` are those that apply to this type and not to all. `variances` starts with the default."""

    type: OutcomeType
    methods: Mapping[str, Method]
    keys: tuple[str, ...] = ()
    variances: tuple[Literal["model", "robust", "ye", "ge", "ge_hc0"], ...] = ()
    stratifies_the_hazard: bool = False  # otherwise strata are covariates


def _regression(*contrasts: Quantity, mean: Quantity | None = None) -> dict[str, Method]:
    """One model, with the covariates and strata and without them."""
    adjusted = Method("Adjusted", contrasts, mean, removes_confounding=True)
    return {terms.ADJUSTED: adjusted, terms.UNADJUSTED: Method("Unadjusted", contrasts, mean)}


CONTINUOUS = Endpoint(
    "continuous",
    _regression(
        Quantity(DIFFERENCE, "Difference in means", "value", of="mean"),
        mean=Quantity(MEAN, "Least-squares mean", "value"),
    ),
    variances=("model", "robust"),
)

_PROPORTION = "proportion with the event"
_RISK = Quantity(MEAN, "Risk", "percent")
_RISK_DIFFERENCE = Quantity(DIFFERENCE, "Risk difference", "percent", of=_PROPORTION)
_RISK_RATIO = Quantity(terms.RATIO, "Risk ratio", "ratio", of=_PROPORTION)
BINARY = Endpoint(
    "binary",
    {
        **_regression(
            _RISK_DIFFERENCE,
            _RISK_RATIO,
            Quantity(terms.ODDS_RATIO, "Marginal odds ratio", "ratio", of=_PROPORTION),
            Quantity(terms.CONDITIONAL_ODDS_RATIO, "Conditional odds ratio", "ratio", of=_PROPORTION),
            mean=_RISK,
        ),
        terms.MANTEL_HAENSZEL: Method(
            "Mantel-Haenszel",
            (
                _RISK_DIFFERENCE,
                _RISK_RATIO,
                Quantity(terms.ODDS_RATIO, "Odds ratio", "ratio", of=_PROPORTION),
                Quantity(terms.CMH, "Cochran-Mantel-Haenszel test", "test", of=_PROPORTION, beside=DIFFERENCE),
            ),
        ),
        terms.EXACT: Method("Exact", (Quantity(terms.FISHER, "Fisher's exact test", "test", of=_PROPORTION),), _RISK),
    },
    keys=("interactions",),
    variances=("ye", "ge", "ge_hc0"),
)

_HAZARD_RATIO = Quantity(terms.HAZARD_RATIO, "Hazard ratio", "ratio", of="hazard", falls_as_outcome_rises=True)
_RESTRICTED = "restricted mean time without the event"
TIME_TO_EVENT = Endpoint(
    "time_to_event",
    _regression(
        _HAZARD_RATIO,
        replace(_HAZARD_RATIO, term=terms.LOG_RANK, title="Log-rank test", form="test", beside=terms.HAZARD_RATIO),
        Quantity(DIFFERENCE, "Difference in restricted mean time", "value", of=_RESTRICTED, needs="horizon"),
        Quantity(terms.RATIO, "Ratio of restricted mean times", "ratio", of=_RESTRICTED, needs="horizon"),
        mean=Quantity(MEAN, "Restricted mean time", "value", needs="horizon"),
    ),
    keys=("ties", "times"),
    stratifies_the_hazard=True,
)

_SUBDISTRIBUTION = Quantity(
    terms.SUBDISTRIBUTION_HAZARD_RATIO,
    "Subdistribution hazard ratio",
    "ratio",
    of="cumulative incidence",
    falls_as_outcome_rises=True,
)
COMPETING_RISKS = Endpoint(
    "competing_risks",
    _regression(
        _SUBDISTRIBUTION,
        replace(_HAZARD_RATIO, title="Cause-specific hazard ratio", of="cause-specific hazard"),
        replace(_SUBDISTRIBUTION, term=terms.GRAY, title="Gray's test", form="test", beside=_SUBDISTRIBUTION.term),
    ),
    keys=("ties", "times"),
    stratifies_the_hazard=True,
)

_RATE_RATIO = Quantity(terms.RATE_RATIO, "Rate ratio", "ratio", of="rate of events")
COUNT = Endpoint("count", _regression(_RATE_RATIO, mean=Quantity(MEAN, "Rate", "rate")))
RECURRENT_EVENTS = Endpoint("recurrent_events", _regression(_RATE_RATIO), keys=("ties",), stratifies_the_hazard=True)

ORDINAL = Endpoint(
    "ordinal", _regression(Quantity(terms.ODDS_RATIO, "Common odds ratio", "ratio", of="chance of a higher category"))
)

ENDPOINTS: dict[OutcomeType, Endpoint] = {
    endpoint.type: endpoint
    for endpoint in (CONTINUOUS, BINARY, TIME_TO_EVENT, COMPETING_RISKS, COUNT, RECURRENT_EVENTS, ORDINAL)
}
