"""What an analysis's keys come to for its type of outcome: its methods, their quantities, and its primary term."""

from dataclasses import dataclass

from erplan.errors import Problems
from erplan.kinds.effect import terms
from erplan.kinds.effect.endpoints import BINARY, CONTINUOUS, ENDPOINTS, Endpoint
from erplan.kinds.effect.options import EffectOptions
from erplan.record import Description, OutcomeType
from erplan.report.comparisons import Quantity, margin_problem
from erplan.results import Term
from erplan.terms import DIFFERENCE


@dataclass(frozen=True)
class Specification:
    options: EffectOptions
    endpoint: Endpoint
    methods: tuple[str, ...]
    confounded: bool

    @classmethod
    def of(cls, options: EffectOptions, known: Description) -> "Specification":
        confounded = bool(known.identification and known.identification.confounded)
        return cls.of_plan(options, known.methods, confounded, known.outcome_type)

    @classmethod
    def of_plan(
        cls, options: EffectOptions, methods: tuple[str, ...], confounded: bool, found: OutcomeType | None = None
    ) -> "Specification":
        """With those of the methods that apply. Until the data have `found` it, the keys say what a plain column is."""
        stated = found or options.outcome.stated_type
        endpoint = ENDPOINTS[stated] if stated else _of_a_plain_column(options)
        unfit = unfit_methods(endpoint, confounded)
        methods = tuple(method for method in methods if method not in unfit)
        return cls(options, endpoint, methods or (terms.ADJUSTED,), confounded)

    def contrasts(self, method: str) -> list[Quantity]:
        """Under confounding there is no test that ignores the covariates."""
        offered = [quantity for quantity in self.endpoint.methods[method].contrasts if self._is_wanted(quantity)]
        if self.confounded and method == terms.ADJUSTED:
            return [quantity for quantity in offered if quantity.form != "test"]
        return offered

    def mean(self, method: str) -> Quantity | None:
        quantity = self.endpoint.methods[method].mean
        return quantity if quantity and self._is_wanted(quantity) else None

    def quantity(self, term: Term) -> Quantity:
        """Of the first method."""
        return next(quantity for quantity in self.contrasts(self.methods[0]) if quantity.term == term)

    @property
    def primary(self) -> Quantity:
        """Under confounding a difference leads where there is one, since it alone is doubly robust."""
        offered = {quantity.term.name: quantity for quantity in self.contrasts(self.methods[0])}
        if self.options.primary_term in offered:
            return offered[self.options.primary_term]
        if self.confounded and DIFFERENCE.name in offered:
            return offered[DIFFERENCE.name]
        return next(iter(offered.values()))

    @property
    def estimated(self) -> Quantity:
        """The primary term; or where that is a test, the estimate that goes beside it."""
        return self.quantity(self.primary.beside) if self.primary.beside else self.primary

    @property
    def variance(self) -> str | None:
        return self.options.variance or next(iter(self.endpoint.variances), None)

    def require_coherent_keys(self) -> None:
        """A key that does not apply to this outcome would be ignored, so it is refused."""
        options = self.options
        problems = Problems()
        outcome = f"a {self.endpoint.type.replace('_', ' ')} outcome"
        for key in ("interactions", "ties", "times"):
            is_set = getattr(options, key) != EffectOptions.model_fields[key].default
            if is_set and key not in self.endpoint.keys:
                problems.add(key, f"This does not apply to {outcome}, and would be ignored. Remove it.")
        if options.variance and self.confounded:
            problems.add("variance", f"{options.variance!r} does not apply to a doubly robust estimate. Remove it.")
        elif options.variance and options.variance not in self.endpoint.variances:
            choices = ", ".join(self.endpoint.variances) or "none"
            problems.add("variance", f"{options.variance!r} does not apply to {outcome}, whose choices are: {choices}.")
        if self.confounded and not self.endpoint.methods[self.methods[0]].removes_confounding:
            message = "The diagram shows confounding, so findings cannot rest on an unadjusted comparison."
            problems.add("methods", f'{message} Put "adjusted" first.')
        if self.confounded and self.endpoint.methods[terms.ADJUSTED].mean and not self.mean(terms.ADJUSTED):
            problems.add("horizon", "Under confounding, a time to event is summarised up to a horizon. State one.")
        if options.primary_term not in (None, self.primary.term.name):
            problems.add("primary_term", self._why_not_the_primary_term())
        elif message := margin_problem(self.primary, options.better, options.margin):
            problems.add("margin", message)
        if self.estimated.form == "test" and options.subgroups:
            problems.add("subgroups", f"{self.methods[0]!r} has no estimate to compare. Put another method first.")
        problems.refuse()

    def _is_wanted(self, quantity: Quantity) -> bool:
        return quantity.needs is None or bool(getattr(self.options, quantity.needs))

    def _why_not_the_primary_term(self) -> str:
        name = self.options.primary_term
        first = self.methods[0]
        for method, offered in self.endpoint.methods.items():
            for quantity in offered.contrasts:
                if quantity.term.name == name and not self._is_wanted(quantity):
                    return f"{name!r} is taken up to a {quantity.needs}. State one, in the units of time."
                if quantity.term.name == name and method == first:
                    return f"The diagram shows confounding, which {name!r} ignores. Remove this key."
        for method, offered in self.endpoint.methods.items():
            if any(quantity.term.name == name for quantity in offered.contrasts):
                return f"{name!r} belongs to the method {method!r}. Put that first in `methods`."
        choices = ", ".join(quantity.term.name for quantity in self.contrasts(first))
        return f"{name!r} does not apply to this outcome. Choose from {choices}."


def unfit_methods(endpoint: Endpoint, confounded: bool) -> dict[str, str]:
    """Why each method that does not apply does not."""
    unfit = {}
    for method in (terms.MANTEL_HAENSZEL, terms.EXACT):
        if method not in endpoint.methods:
            unfit[method] = "is for a binary outcome"
        elif confounded:
            unfit[method] = "does not remove the confounding that the diagram shows"
    return unfit


def _of_a_plain_column(options: EffectOptions) -> Endpoint:
    only_for_binary = [
        options.interactions,
        options.variance in BINARY.variances,
        options.missing_outcome == "non_responder",
        options.primary_term not in (None, DIFFERENCE.name),
        any(method not in CONTINUOUS.methods for method in options.methods or ()),
    ]
    return BINARY if any(only_for_binary) else CONTINUOUS
