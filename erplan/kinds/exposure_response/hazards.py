"""Cox regression of a time to event on log exposure, from the landmark on."""

import numpy as np

from erplan.data.outcome import Outcome
from erplan.inference.estimate import Estimate
from erplan.inference.hypotheses import ChiSquare
from erplan.inference.joint import Estimates
from erplan.kinds.exposure_response.observations import Observations, Scenario
from erplan.models.cox import cox
from erplan.models.design import Column, Design, standardised
from erplan.models.kaplan_meier import KaplanMeier
from erplan.models.proportional_hazards import check_of_proportional_hazards

_DOUBLINGS = Column("exposure")
_PLACEBO = Column("exposure", "placebo")


class HazardModel:
    """log hazard = b log2(exposure) + the covariates, with a level of its own for placebo, and Efron's method for ties.

    Everyone is at risk from the landmark, and nobody has an event before it, so no entry times are needed.
    """

    def __init__(self, data: Observations, outcome: Outcome) -> None:
        self.data = data
        self._outcome = outcome
        on_exposure = (_DOUBLINGS, _PLACEBO) if data.has_placebo else (_DOUBLINGS,)
        on_covariates = tuple(Column("covariate", str(j)) for j in range(len(data.covariates.columns)))
        self._design = Design(self._rows(data.as_observed), on_exposure + on_covariates)
        self._fit = cox(self._design, outcome.y, outcome.events)

    @property
    def aic(self) -> float:
        """Of the partial likelihood, as R gives it."""
        return 2 * np.linalg.matrix_rank(self._design.matrix) - 2 * self._fit.log_likelihood

    def per_doubling(self) -> Estimate:
        return self._fit.coefficients[_DOUBLINGS].exponentiated()

    def ratio(self, scenario: Scenario, reference: Scenario) -> Estimate:
        """The hazard ratio of two scenarios. The model is additive, so that is the same for every patient."""
        change = (self._rows(scenario) - self._rows(reference))[0]
        return self._fit.coefficients.combination(dict(zip(self._design.columns, change))).exponentiated()

    def check_of_proportionality(self) -> ChiSquare:
        """For the exposure and placebo together."""
        overall = KaplanMeier.of(self._outcome.y, self._outcome.events)
        return check_of_proportional_hazards(self._fit, _DOUBLINGS.variable, overall)

    def effects_left_to(self, doses: Design) -> Estimates[Column]:
        """The log hazard ratios of some doses, once they are added to the model."""
        both = cox(doses + self._design, self._outcome.y, self._outcome.events).coefficients
        return both.transformed(doses.columns, np.eye(len(doses.columns), len(both.labels)))

    def _rows(self, scenario: Scenario) -> np.ndarray:
        own = self.data.covariates
        covariates = standardised((scenario.covariates or own).x, own.x)
        doublings = self.data.in_doublings(scenario)
        return np.hstack([np.broadcast_to(doublings, (len(covariates), doublings.shape[1])), covariates])
