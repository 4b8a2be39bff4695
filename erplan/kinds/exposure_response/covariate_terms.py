"""The covariates' part of the additive model: a line and a spline in each, and their products in pairs."""

import itertools

import numpy as np

from erplan.kinds.exposure_response.penalised import Block, PenalisedFit
from erplan.kinds.exposure_response.splines import Bends
from erplan.models.design import Covariates
from erplan.models.risk_sets import divided

# The prior of a linear term, in log odds or in SDs of the outcome, for one SD of its column. It is the scale of Gelman
# et al. (2008), and matters only where the data would leave a coefficient undetermined.
WEAK_SD = 2.5

_KNOTS = 10  # mgcv's default
_MOST_SPLINES = 30  # this and the next only bound the size of the model
_MOST_INTERACTING = 10  # columns, which make 45 products
_MOST_FIXED_LEVELS = 10  # a factor with more, such as the site, is a random effect
_CUTS = np.linspace(0.05, 0.95, 901)
_CLEAR_STEP = 4.0  # standard errors; the greatest of a covariate's reaches that by chance in under 1% of trials
_MUCH_SKEWED = 1.0  # a usual rule of thumb


class CovariateTerms:
    """Learns its scales and knots from the data, and then gives the same columns for any values of the covariates."""

    def __init__(self, covariates: Covariates, exposure: np.ndarray) -> None:
        x = covariates.x
        self._variables = np.array([column.variable for column in covariates.columns])
        self._is_logged = np.array([_is_better_logged(values) for values in x.T], bool)
        x = self._logged(x)
        self._mean = x.mean(axis=0)
        self._sd = np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), 0)
        z = self.standardised(covariates)

        names, sizes = np.unique(self._variables, return_counts=True)
        self._random_factors = names[sizes >= _MOST_FIXED_LEVELS]
        self._is_fixed = ~np.isin(self._variables, self._random_factors)

        # Where there are too many to bend or to multiply, those most related to exposure are the likeliest to confound.
        relation = np.abs((exposure - exposure.mean()) @ z)
        most_related_first = [j for j in np.argsort(-relation, kind="stable") if self._is_fixed[j]]
        numeric = [j for j in most_related_first if len(np.unique(z[:, j])) > 2]
        self._splines = {j: Bends.of(z[:, j], _KNOTS) for j in sorted(numeric[:_MOST_SPLINES])}
        self.interacting = sorted(most_related_first[:_MOST_INTERACTING])
        self._thresholds: dict[int, float] = {}

    def add_thresholds(self, covariates: Covariates, fit: PenalisedFit, residuals: np.ndarray) -> bool:
        """Give a covariate a step where the `fit` of the exposure to these terms misses one, as when a dose is cut
        below some kidney function. A spline rounds a step off, which leaves some of its confounding.

        For the indicator c of a step, the score statistic is (c'r)^2 / (phi (c'c - c'X A^-1 X'c)).
        Returns whether any was added.
        """
        z = self.standardised(covariates)
        for j in self._splines:
            cuts = np.quantile(z[:, j], _CUTS, method="nearest")
            order = np.argsort(z[:, j])
            below = z[order, j].searchsorted(cuts, side="right")
            cx = np.cumsum(fit.x[order], axis=0)[below - 1]
            cr = np.cumsum(residuals[order])[below - 1]
            variance = fit.dispersion * (below - np.sum(cx @ fit.inverse * cx, axis=1))
            statistic = cr**2 / np.maximum(variance, fit.dispersion)  # a step that the fit has already gets no credit
            if statistic.max() > _CLEAR_STEP**2:
                self._thresholds[j] = cuts[statistic.argmax()]
        return bool(self._thresholds)

    def standardised(self, covariates: Covariates) -> np.ndarray:
        return divided(self._logged(covariates.x) - self._mean, self._sd)

    def blocks(self, covariates: Covariates) -> list[Block]:
        z = self.standardised(covariates)
        blocks = [Block("covariates", z[:, self._is_fixed], sd=WEAK_SD)]
        for name in self._random_factors:
            blocks.append(Block(f"levels of {name}", covariates.x[:, self._variables == name]))
        for j, spline in self._splines.items():
            blocks.append(Block(f"bends in {self._variables[j]}", spline(z[:, j])))
        for j, cut in self._thresholds.items():
            blocks.append(Block(f"step in {self._variables[j]}", (z[:, [j]] > cut).astype(float), sd=WEAK_SD))
        pairs = itertools.combinations(self.interacting, 2)
        products = [z[:, j] * z[:, k] for j, k in pairs if self._variables[j] != self._variables[k]]
        if products:
            blocks.append(Block("products of covariates", np.column_stack(products)))
        return blocks

    def _logged(self, x: np.ndarray) -> np.ndarray:
        x = x.copy()
        x[:, self._is_logged] = np.log(x[:, self._is_logged])
        return x


def _is_better_logged(values: np.ndarray) -> bool:
    """Whether a column is positive, with a long tail that its logarithm lacks, as laboratory values often are."""
    if values.min() <= 0 or np.ptp(values) == 0:
        return False
    return _skewness(values) > max(_MUCH_SKEWED, 2 * abs(_skewness(np.log(values))))


def _skewness(values: np.ndarray) -> float:
    deviations = values - values.mean()
    return float(np.mean(deviations**3) / deviations.std() ** 3)
