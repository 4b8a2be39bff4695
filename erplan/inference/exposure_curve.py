"""The adjusted exposure-response curve: penalised splines, then g-computation.

The model has a spline in exposure, a term of its own for placebo, splines in each covariate, and the interactions and
thresholds that the residuals of the outcome or of the exposure point to. Shrinking a confounder's terms would hand some of
its effect to the exposure, so the exposure that the covariates predict enters too, unshrunk (Hahn et al. 2018).

The best estimate of a curve is smoothed, and so biased where it bends. Intervals around it would cover too often where
the truth is straight and too seldom at a peak, so they are centred on a less smoothed fit, whose bias is slight.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, fdtrc, softmax

from erplan.inference.curves import Means
from erplan.inference.estimate import cluster_sums
from erplan.learners import penalised
from erplan.learners.penalised import PenalisedFit, fit_penalised
from erplan.learners.splines import CovariateTerms, Screen, Spline, assembled, standardised, tensor

_PENALTIES = np.geomspace(3e-3, 3e3, 15)
_PRIOR = -0.25 * np.log(_PENALTIES) - 0.5 / np.sqrt(_PENALTIES)
_FOR_INTERVALS = (np.arange(15) - 3).clip(0, 6)  # a twentieth of each penalty, and at most about 1
_BIAS_LEFT = 0.3  # the part of the Bayesian allowance for bias that the less smoothed fit keeps


@dataclass(frozen=True)
class Exposed:
    """Rows of an exposure-response analysis. `y` is on a logit link where it is a `risk`; `owners` groups x's columns."""

    exposure: np.ndarray
    x: np.ndarray
    owners: np.ndarray
    y: np.ndarray
    risk: bool
    clusters: np.ndarray

    @property
    def repeated(self) -> bool:
        return self.clusters.max() + 1 < len(self.clusters)

    @property
    def bernoulli(self) -> bool:
        """Whether the binomial likelihood is the true one, so that no robust variance is needed."""
        return self.risk and not self.repeated and bool(np.isin(self.y, (0, 1)).all())

    def __getitem__(self, rows: np.ndarray) -> "Exposed":
        clusters = np.unique(self.clusters[rows], return_inverse=True)[1]
        return Exposed(self.exposure[rows], self.x[rows], self.owners, self.y[rows], self.risk, clusters)


class _Scale:
    """Log exposure after an offset (in medians), standardised over the dosed rows, and zero on placebo."""

    def __init__(self, exposure: np.ndarray, offset: float) -> None:
        dosed = exposure[exposure > 0]
        self.offset = offset * np.median(dosed)
        logged = np.log(dosed + self.offset)
        self.centre, self.spread = (logged.mean(), logged.std()) if np.ptp(logged) else (logged[0], 1.0)
        self.spline = Spline.of(self(dosed), 12)

    def __call__(self, exposure: np.ndarray) -> np.ndarray:
        return np.where(exposure > 0, (np.log(exposure + self.offset) - self.centre) / self.spread, 0)

    def bends(self, exposure: np.ndarray) -> np.ndarray:
        return self.spline(self(exposure)) * (exposure > 0)[:, None]


class AdjustedCurve:
    def __init__(self, data: Exposed) -> None:
        self.data, self.covariates = data, CovariateTerms(data.x, data.owners)
        # A saturating curve is simple in log exposure, and a bell in nearly plain exposure. The data weigh the two.
        self.log, self.plain = _Scale(data.exposure, 0.1), _Scale(data.exposure, 3.0)
        self.centre, self.scale = (0.0, 1.0) if data.risk else (data.y.mean(), data.y.std() or 1.0)
        self.y, self.has_placebo = (data.y - self.centre) / self.scale, bool((data.exposure == 0).any())
        self.modifiers: list[np.ndarray] = []
        self.predicted_exposure, self.exposure_sd = self._exposure_model()
        self.design, self.blocks, self.fit = self._fitted()
        if data.x.shape[1]:
            self.modifiers = self._modifiers(screen := Screen(self.design, self.fit, self.y))
            if self.covariates.add_what_is_missing(screen) or self.modifiers:
                self.design, self.blocks, self.fit = self._fitted()
        self.moving = (self.blocks >= 1) & (self.blocks <= 2 + len(self.modifiers))  # the columns that hold exposure
        self.moving[: 1 + self.has_placebo] = True
        self.df = data.clusters.max() if data.repeated else np.inf if data.risk else max(len(self.y) - self.fit.edf, 1)
        self.best, self.less_smoothed, self.covariance = self._averaged_over_smoothness()

    def means(self, exposures: Sequence[float | np.ndarray] | np.ndarray, rows: np.ndarray | None = None) -> Means:
        """The mean response of these rows' patients, were all to have an exposure (or each their own)."""
        rows = np.ones(len(self.y), bool) if rows is None else rows
        clusters = np.unique(self.data.clusters[rows], return_inverse=True)[1]
        predictions = self._predictions(self.less_smoothed, exposures, rows)
        centred = Means.by_g_computation(predictions, self.covariance, clusters, self.df, self.data.risk)
        return replace(centred, best=np.array([each.mean() for each, _ in self._predictions(self.best, exposures, rows)]))

    def flat_test(self) -> dict[str, float]:
        """A score test of a line and two bends in log exposure, and of placebo, in the model without exposure.

        Its columns are fixed beforehand, so that choosing the curve's smoothness cannot inflate its size.
        """
        data, design = self.data, self.design[:, ~self.moving]
        scaled, dosed = self.log(data.exposure), data.exposure > 0
        tested = np.c_[self._line(data.exposure), Spline.of(scaled[dosed], 4)(scaled) * dosed[:, None]]
        null = fit_penalised(design, self.y, np.zeros(design.shape[1], int), data.risk, self.fit.penalty[~self.moving])
        left = tested - design @ np.linalg.solve(null.information, (design.T * null.weights) @ tested)
        residual, count = self.y - null.fitted, data.clusters.max() + 1
        if data.bernoulli:
            variance = (tested.T * null.weights) @ left
        else:
            sums = cluster_sums(left * residual[:, None], data.clusters)
            variance = sums.T @ sums * len(residual) / max(len(residual) - null.edf, 1)
        score, rank = left.T @ residual, np.linalg.matrix_rank(variance, hermitian=True, rtol=1e-7)
        statistic = score @ np.linalg.pinv(variance, hermitian=True, rtol=1e-7) @ score
        p = chdtrc(rank, statistic)
        if data.repeated:  # Hotelling's, since the variance rests on few patients
            share = min(statistic / count, 1 - 1e-12)
            p = fdtrc(rank, count - rank, share / (1 - share) * (count - rank) / rank)
        return {"chi_square": statistic, "df": rank, "p_value": p}

    def supported_share(self, exposure: float) -> float:
        """The share of dosed patients for whom an exposure is within 2.5 SD of what their covariates predict."""
        distance = self.log(np.array([exposure])) - self.predicted_exposure[self.data.exposure > 0]
        return float(np.mean(np.abs(distance) <= 2.5 * self.exposure_sd + 1e-9))

    def _predictions(
        self, coefficients: np.ndarray, exposures: Iterable[float | np.ndarray], rows: np.ndarray
    ) -> Iterable[tuple[np.ndarray, np.ndarray]]:
        fixed = self.design[np.ix_(rows, ~self.moving)]
        base = fixed @ coefficients[~self.moving]
        for exposure in exposures:
            columns = np.hstack(self._exposure_columns(np.atleast_1d(exposure), rows))
            each = penalised.mean(base + columns @ coefficients[self.moving], self.data.risk)
            weight, gradient = penalised.slope(each, self.data.risk) / len(each), np.empty(len(coefficients))
            gradient[self.moving], gradient[~self.moving] = weight @ columns, weight @ fixed
            yield self.centre + self.scale * each, self.scale * gradient

    def _exposure_model(self) -> tuple[np.ndarray, float]:
        """Log exposure as the covariates predict it. The terms that this needs go into the outcome's model too."""
        scaled, dosed, terms = self.log(self.data.exposure), self.data.exposure > 0, self.covariates
        if not self.data.x.shape[1] or not scaled.any():
            return np.zeros(len(scaled)), float(scaled[dosed].std())
        for attempt in range(3):
            design, blocks = assembled([np.ones((len(scaled), 1)), terms.linear], terms.blocks)
            fit = fit_penalised(design[dosed], scaled[dosed], blocks, False)
            if attempt == 2 or not terms.add_what_is_missing(Screen(design, fit, scaled, dosed)):
                break
        return design @ fit.coefficients, float(np.sqrt(fit.dispersion))

    def _modifiers(self, screen: Screen) -> list[np.ndarray]:
        line, sides = self._line(self.data.exposure), self.covariates.sides
        p = [screen.p_value(tensor(line, side[:, :1])) for side in sides]
        return [sides[j][:, :1] for j in np.argsort(p)[:4] if p[j] < 0.05 / len(p)]

    def _line(self, exposure: np.ndarray) -> np.ndarray:
        return np.c_[self.log(exposure), exposure == 0][:, : 1 + self.has_placebo]

    def _exposure_columns(self, exposure: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        """The line, the bends on either scale, and the interaction with each modifier."""
        plain = np.c_[self.plain.bends(exposure), 3 * (self.plain(exposure) - self.log(exposure))]
        parts = [np.broadcast_to(p, (rows.sum(), p.shape[1])) for p in (self._line(exposure), self.log.bends(exposure), plain)]
        return [*parts, *(np.c_[parts[0], parts[1][:, :2]] * modifier[rows] for modifier in self.modifiers)]

    def _fitted(self) -> tuple[np.ndarray, np.ndarray, PenalisedFit]:
        line, *curved = self._exposure_columns(self.data.exposure, np.ones(len(self.y), bool))
        predicted = standardised(self.predicted_exposure)
        free = [line, np.ones((len(self.y), 1)), self.covariates.linear, predicted[:, None]]
        design, blocks = assembled(free, [*curved, Spline.of(predicted, 6)(predicted), *self.covariates.blocks])
        return design, blocks, fit_penalised(design, self.y, blocks, self.data.risk)

    def _averaged_over_smoothness(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Over the posterior of the scale and its penalty: the coefficients, the less smoothed ones, and their covariance."""
        fit, bends = self.fit, np.isin(self.blocks, (1, 2))
        gram, working = fit.information - np.diag(fit.penalty), fit.information @ fit.coefficients
        evidence, candidates, covariances, meat = [], [], [], self._meat(gram)
        for block, strength in itertools.product((1, 2), _PENALTIES):
            penalty = np.where(self.blocks == block, strength * fit.dispersion, np.where(bends, 1e7, fit.penalty))
            inverse = np.linalg.inv(gram + np.diag(penalty))
            candidates.append(beta := inverse @ working)
            covariances.append(inverse @ (meat + np.diag(penalty * np.where(bends, _BIAS_LEFT, 1)) * fit.dispersion) @ inverse)
            evidence.append((beta @ working / fit.dispersion + np.linalg.slogdet(inverse)[1] + np.log(penalty).sum()) / 2)
        chance = softmax(evidence + np.tile(_PRIOR, 2))
        looser = np.bincount(np.r_[_FOR_INTERVALS, len(_PENALTIES) + _FOR_INTERVALS], chance, len(chance))
        apart = candidates - looser @ candidates
        covariance = np.tensordot(looser, covariances, 1) + _BIAS_LEFT * (apart.T * looser) @ apart
        return chance @ candidates, looser @ candidates, covariance

    def _meat(self, gram: np.ndarray) -> np.ndarray:
        """The variance of the score: the model's own, or else robust (HC2), with each patient's rows added up."""
        if self.data.bernoulli:
            return gram
        leverage = self.fit.weights * ((self.design @ np.linalg.inv(self.fit.information)) * self.design).sum(1)
        residual = (self.y - self.fit.fitted) / np.sqrt((1 - leverage).clip(0.05))
        sums = cluster_sums(self.design * residual[:, None], self.data.clusters)
        return sums.T @ sums * len(sums) / (len(sums) - 1)
