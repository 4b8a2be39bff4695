"""The adjusted curve's one model: penalised splines in log exposure and in the covariates.

With u for the scaled log exposure, z for the standardised covariates, and d = 1 for a dosed row and 0 on placebo,

    g(E[y]) = a_d + d f(u) + d u z'c_1 + (d - mean(d)) z'c_2 + h(z) + k E[u | z],

where f(u) is a straight line, plus a cubic spline's bends, plus a broken line. `CovariateTerms` gives h.
"""

from dataclasses import dataclass

import numpy as np

from erplan.kinds.exposure_response.covariate_terms import WEAK_SD, CovariateTerms
from erplan.kinds.exposure_response.intervals import ARCSINE
from erplan.kinds.exposure_response.observations import Observations, Scenario
from erplan.kinds.exposure_response.penalised import Block, PenalisedFit, fit_penalised
from erplan.kinds.exposure_response.posterior import Posterior
from erplan.kinds.exposure_response.splines import Bends, Rises
from erplan.kinds.exposure_response.standardisation import ResponseModel
from erplan.models.design import Column, Covariates
from erplan.models.risk_sets import divided

# These were chosen in simulations, for intervals that cover smooth curves and steps alike. The methods page of the
# manual says how much each matters.
_OFFSET = 0.5  # of the median, added before taking logs, so that exposures near zero have no great leverage
_KNOTS = 8
_RISES = 36
_SLOPE_SD = 1.0  # in log odds, or in SDs of the outcome, for one SD of log exposure
_PRIOR_POWER = 0.5  # without it REML often finds a straight line, whose intervals allow for no bend at all

_FREE_SD = 1000.0  # as good as no prior
_PLAUSIBLE = 2.5  # residual SDs of log exposure, within which a normal law has 99%


@dataclass(frozen=True)
class LogScale:
    """u = (log(exposure + offset) - mean) / sd, with the mean and the SD of the dosed rows."""

    offset: float
    mean: float
    sd: float

    @classmethod
    def of(cls, exposure: np.ndarray) -> "LogScale":
        offset = _OFFSET * np.median(exposure)
        logged = np.log(exposure + offset)
        return cls(offset, logged.mean(), logged.std()) if np.ptp(logged) else cls(offset, logged[0], 1.0)

    def __call__(self, exposure: np.ndarray) -> np.ndarray:
        return (np.log(exposure + self.offset) - self.mean) / self.sd


class AdditiveModel(ResponseModel):
    """`blocks` are the model's columns with their priors, and `fit` is of y less `origin`, in its `unit`."""

    risk_scale = ARCSINE

    def __init__(self, data: Observations) -> None:
        self.data = data
        self._scale = LogScale.of(data.quantified(data.exposure[data.dosed]))
        u = self._u(data.exposure)
        self._bends = Bends.of(u[data.dosed], _KNOTS)
        self._rises = Rises.of(u[data.dosed], _RISES)
        self._terms = CovariateTerms(data.covariates, u)
        self._own_modifiers = self._modifiers(data.covariates)

        self._exposure_fit = self._fit_of_exposure(u[data.dosed])
        h = self._terms.blocks(data.covariates)
        self._expected_u = self._expected_from(h)
        covariate_blocks = self._with_expected_exposure(h)
        self.own_covariate_columns = self._side_by_side(covariate_blocks)
        self.blocks = [*self._exposure_blocks(data.as_observed), *covariate_blocks]

        self.origin = 0.0 if data.is_risk else data.y.mean()
        self.unit = 1.0 if data.is_risk else data.y.std()
        y = (data.with_half_events() - self.origin) / self.unit
        self.fit = fit_penalised(self.blocks, y, data.is_risk, data.is_bernoulli)
        self.posterior = Posterior(self.fit, y, data)

        columns = tuple(Column(block.name, str(j)) for block in self.blocks for j in range(block.columns.shape[1]))
        b = self.unit * self.fit.coefficients
        b[: self.blocks[0].columns.shape[1]] += self.origin
        self.coefficients = self.posterior.of_coefficients(columns, b, self.unit)

    @property
    def parameters(self) -> float:
        return float(self.fit.edf.sum())

    def exposure_columns(self, scenario: Scenario) -> np.ndarray:
        return self._side_by_side(self._exposure_blocks(scenario))

    def covariate_columns(self, covariates: Covariates) -> np.ndarray:
        return self._side_by_side(self._with_expected_exposure(self._terms.blocks(covariates)))

    def supported_share(self, exposure: float) -> float:
        """The share of dosed rows for which an exposure is within 2.5 SD of what their covariates predict."""
        distance = np.abs(self._u(np.array([exposure])) - self._expected_u[self.data.dosed])
        return float(np.mean(distance <= _PLAUSIBLE * np.sqrt(self._exposure_fit.dispersion)))

    def _fit_of_exposure(self, u: np.ndarray) -> PenalisedFit:
        """E[u | z] among the dosed rows, from the same terms as h. Any step that it needs goes into those."""
        covariates = self.data.covariates[self.data.dosed]
        level = Block("level", np.ones((len(u), 1)), sd=_FREE_SD)
        fit = fit_penalised([level, *self._terms.blocks(covariates)], u, is_risk=False)
        if self._terms.add_thresholds(covariates, fit, u - fit.fitted):
            fit = fit_penalised([level, *self._terms.blocks(covariates)], u, is_risk=False)
        return fit

    def _u(self, exposure: np.ndarray) -> np.ndarray:
        return self._scale(self.data.quantified(exposure))

    def _modifiers(self, covariates: Covariates) -> np.ndarray:
        return self._terms.standardised(covariates)[:, self._terms.interacting]

    def _exposure_blocks(self, scenario: Scenario) -> list[Block]:
        """The spline follows a smooth curve with few degrees of freedom, and the broken line follows a threshold."""
        d = np.where(scenario.on_placebo, 0.0, 1.0)[:, None]
        u = self._u(scenario.exposure)
        z = self._own_modifiers if scenario.covariates is None else self._modifiers(scenario.covariates)
        blocks = [
            Block("levels", np.hstack([d, 1 - d]) if self.data.has_placebo else d, sd=_FREE_SD),
            Block("line", d * u[:, None], sd=_SLOPE_SD),
            Block("bends", d * self._bends(u)),
            Block("rises", d * self._rises(u), prior_power=_PRIOR_POWER),
            Block("modifiers of the slope", d * u[:, None] * z),
        ]
        if self.data.has_placebo:
            blocks.append(Block("modifiers of placebo", (d - self.data.dosed.mean()) * z))
        return blocks

    def _with_expected_exposure(self, h: list[Block]) -> list[Block]:
        """Shrinking a confounder's terms would hand some of its effect to the exposure. With E[u | z] in the model, and
        not shrunk, it does not (Hahn et al. 2018).
        """
        own = self._expected_u
        standardised = divided(self._expected_from(h) - own.mean(), np.where(np.ptp(own) > 0, own.std(), 0))
        return [*h, Block("expected exposure", standardised[:, None], sd=WEAK_SD)]

    def _expected_from(self, h: list[Block]) -> np.ndarray:
        level, *slopes = self._exposure_fit.coefficients
        return level + self._side_by_side(h) @ np.array(slopes)

    def _side_by_side(self, blocks: list[Block]) -> np.ndarray:
        rows = len(self.data)
        return np.hstack([np.broadcast_to(block.columns, (rows, block.columns.shape[1])) for block in blocks])
