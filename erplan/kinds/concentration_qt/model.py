"""The white paper's pre-specified linear mixed model (Garnett et al. 2018).

For subject i, on treatment j, at the nominal time k, with the concentration C, the change in QTc from baseline is

    (theta_0 + eta_0i) + theta_1 active_j + (theta_2 + eta_2i) C + theta_3k + theta_4 (baseline - its mean)

The random intercept and slope have an unstructured covariance. The placebo-corrected change is theta_1 + theta_2 C.
"""

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.inference.joint import Estimates
from erplan.kinds.concentration_qt.options import ConcentrationQtOptions
from erplan.kinds.concentration_qt.prepare import Ecgs
from erplan.models.design import Column, Design
from erplan.models.mixed.random_effects import RandomEffects, RandomEffectsFit, fit_random_effects
from erplan.models.mixed.small_sample import with_enough_df

ACTIVE = Column("active")
CONCENTRATION = Column("concentration")
BASELINE = Column("baseline")
SQUARE = Column("square")

NO_FIT = "the mixed model could not be fitted, even without its random slope"
_BASELINE_UNIT = 10.0  # ms, which is about its SD


class QtModel:
    """Of complete rows. The fit is in units of the highest concentration; `coefficient` gives the data's own.

    If the model does not converge, it is fitted without the random slope.
    """

    def __init__(self, ecgs: Ecgs, options: ConcentrationQtOptions, quadratic: bool = False) -> None:
        self.ecgs = ecgs
        self.unit = float(ecgs.concentration.max()) or 1.0
        self._units = {ACTIVE: 1.0, CONCENTRATION: self.unit, BASELINE: _BASELINE_UNIT, SQUARE: self.unit**2}
        c = ecgs.concentration / self.unit
        columns = {
            ACTIVE: ecgs.arm > 0,
            CONCENTRATION: c,
            BASELINE: (ecgs.baseline - ecgs.baseline.mean()) / _BASELINE_UNIT,
        }
        if quadratic:
            columns[SQUARE] = c**2
        self.design = Design(np.column_stack(list(columns.values())), tuple(columns)) + Design.of_factor(
            "time", ecgs.times, ecgs.time
        )
        periods = np.eye(len(ecgs.arms))[ecgs.arm] if options.random_period else np.empty((len(c), 0))
        intercept_and_slope = np.column_stack([np.ones(len(c)), c])

        def fit(correlated: np.ndarray) -> RandomEffectsFit | None:
            effects = RandomEffects(correlated, periods)
            return fit_random_effects(self.design, effects, ecgs.change, ecgs.subject, options.df)

        whole = fit(intercept_and_slope) if c.any() else None
        self.has_random_slope = whole is not None
        self.fit = whole or fit(intercept_and_slope[:, :1])

    def coefficient(self, column: Column) -> Estimate:
        return self._combination({column: 1 / self._units[column]})

    def placebo_corrected(self, concentration: float) -> Estimate:
        return self._combination({ACTIVE: 1, CONCENTRATION: concentration / self.unit})

    def corrected_observations(self, coefficients: Estimates[Column]) -> np.ndarray:
        """Each change, less what the model expects on placebo at that time and baseline."""
        on_placebo = np.array([column not in (ACTIVE, CONCENTRATION) for column in self.design.columns])
        return self.ecgs.change - self.design.matrix[:, on_placebo] @ coefficients.values[on_placebo]

    def _combination(self, weights: dict[Column, float]) -> Estimate:
        if self.fit is None:
            return Estimate.not_estimable(NO_FIT)
        return with_enough_df(self.fit.coefficients.combination(weights))
