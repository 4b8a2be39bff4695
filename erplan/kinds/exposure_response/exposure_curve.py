"""The adjusted exposure-response curve: penalised splines, then g-computation.

The model has a spline in exposure, a term of its own for placebo, splines in each covariate, and the interactions and
thresholds that the residuals of the outcome or of the exposure point to. Shrinking a confounder's terms would hand some
of its effect to the exposure, so the exposure that the covariates predict enters too, unshrunk (Hahn et al. 2018).

The best estimate averages over smoothness and over the usual shapes, and so is biased where the truth bends otherwise.
Intervals around it would cover too often where the truth is straight and too seldom at a peak, so they are centred on a
less smoothed fit, whose bias is slight.
"""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc, fdtrc, softmax

from erplan.kinds.exposure_response.curves import Means
from erplan.kinds.exposure_response.smoothed_estimate import cluster_sums
from erplan.kinds.exposure_response.splines import CovariateTerms, Screen, Spline, assembled, standardised, tensor
from erplan.kinds.exposure_response.usual_shapes import usual_shapes
from erplan.learners import penalised
from erplan.learners.penalised import PenalisedFit, fit_penalised

_PENALTIES = np.geomspace(3e-3, 3e3, 15)
_PRIOR = -0.25 * np.log(_PENALTIES) - 0.5 / np.sqrt(_PENALTIES)
_FOR_INTERVALS = (np.arange(15) - 3).clip(0, 6)  # a twentieth of each penalty, and at most about 1
_USUAL = 0.7  # the prior chance that the curve has one of the usual shapes
_SHAPE_SD, _LINE_SD = 2.0, 1.0  # of its height, and of a spline's line, in log odds or in SDs of the outcome
_BIAS_LEFT = 0.3  # the part of the Bayesian allowance for bias that the less smoothed fit keeps


@dataclass(frozen=True)
class Exposed:
    """An analysis's rows. `y` is on a logit link where it is a `risk`; `owners` groups x's columns."""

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
        self.centre = float(logged.mean() if np.ptp(logged) else logged[0])
        self.spread = float(logged.std() if np.ptp(logged) else 1)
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
        self.centre = 0.0 if data.risk else float(data.y.mean())
        self.scale = 1.0 if data.risk else float(data.y.std() or 1)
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
        gram, working = self.fit.information - np.diag(self.fit.penalty), self.fit.information @ self.fit.coefficients
        self.best = self._best(gram, working)
        self.less_smoothed, self.covariance = self._less_smoothed(gram, working)

    def means(self, exposures: Sequence[float | np.ndarray] | np.ndarray, rows: np.ndarray | None = None) -> Means:
        """The mean response of these rows' patients, were all to have an exposure (or each their own)."""
        rows = np.ones(len(self.y), bool) if rows is None else rows
        clusters = np.unique(self.data.clusters[rows], return_inverse=True)[1]
        predictions = self._predictions(self.less_smoothed, exposures, rows)
        centred = Means.by_g_computation(predictions, self.covariance, clusters, self.df, self.data.risk)
        return replace(
            centred, best=np.array([each.mean() for each, _ in self._predictions(self.best, exposures, rows)])
        )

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
        parts = [
            np.broadcast_to(p, (rows.sum(), p.shape[1]))
            for p in (self._line(exposure), self.log.bends(exposure), plain)
        ]
        return [*parts, *(np.c_[parts[0], parts[1][:, :2]] * modifier[rows] for modifier in self.modifiers)]

    def _fitted(self) -> tuple[np.ndarray, np.ndarray, PenalisedFit]:
        line, *curved = self._exposure_columns(self.data.exposure, np.ones(len(self.y), bool))
        predicted = standardised(self.predicted_exposure)
        free = [line, np.ones((len(self.y), 1)), self.covariates.linear, predicted[:, None]]
        design, blocks = assembled(free, [*curved, Spline.of(predicted, 6)(predicted), *self.covariates.blocks])
        return design, blocks, fit_penalised(design, self.y, blocks, self.data.risk)

    def _less_smoothed(self, gram: np.ndarray, working: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients and their covariance, over the posterior of the spline's scale and penalty, with each penalty
        loosened.
        """
        fit, bends = self.fit, np.isin(self.blocks, (1, 2))
        evidence, candidates, covariances, meat = [], [], [], self._meat(gram)
        for block, strength in itertools.product((1, 2), _PENALTIES):
            penalty = np.where(self.blocks == block, strength * fit.dispersion, np.where(bends, 1e7, fit.penalty))
            inverse = np.linalg.inv(gram + np.diag(penalty))
            candidates.append(beta := inverse @ working)
            covariances.append(
                inverse @ (meat + np.diag(penalty * np.where(bends, _BIAS_LEFT, 1)) * fit.dispersion) @ inverse
            )
            evidence.append(
                (beta @ working / fit.dispersion + np.linalg.slogdet(inverse)[1] + np.log(penalty).sum()) / 2
            )
        chance = softmax(evidence + np.tile(_PRIOR, 2))
        looser = np.bincount(np.r_[_FOR_INTERVALS, len(_PENALTIES) + _FOR_INTERVALS], chance, len(chance))
        apart = candidates - looser @ candidates
        covariance = np.tensordot(looser, covariances, 1) + _BIAS_LEFT * (apart.T * looser) @ apart
        return looser @ candidates, covariance

    def _best(self, gram: np.ndarray, working: np.ndarray) -> np.ndarray:
        """The posterior mean over the splines and the usual shapes, each of which is a prior for the curve's
        coefficients.
        """
        fit, own = self.fit, np.isin(self.blocks, (1, 2))
        own[: 1 + self.has_placebo] = True
        rest = np.linalg.inv(fit.information[np.ix_(~own, ~own)])
        through = rest @ gram[np.ix_(~own, own)]
        information = (gram[np.ix_(own, own)] - gram[np.ix_(own, ~own)] @ through) / fit.dispersion
        score = (working[own] - working[~own] @ through) / fit.dispersion

        blocks, sample = self.blocks[own], np.argsort(self.data.exposure)[:: len(self.y) // 1000 + 1]
        roots = [
            np.diag(np.where(blocks == 0, _LINE_SD, (blocks == block) / strength**0.5))
            for block in (1, 2)
            for strength in _PENALTIES
        ]
        shapes, chances = usual_shapes(self.data.exposure[sample])
        basis = np.c_[np.ones(len(sample)), self.design[sample][:, own]]
        directions = np.linalg.solve(basis.T @ basis + 1e-4 * np.eye(basis.shape[1]), basis.T @ shapes)[1:]
        roots += [_SHAPE_SD * direction[:, None] for direction in directions.T]
        evidence, means = [], []
        for root in roots:
            precision = root.T @ information @ root + np.eye(root.shape[1])
            means.append(mean := root @ np.linalg.solve(precision, root.T @ score))
            evidence.append((mean @ score - np.linalg.slogdet(precision)[1]) / 2)
        prior = np.r_[(1 - _USUAL) * softmax(np.tile(_PRIOR, 2)), _USUAL * chances]
        best = np.empty(len(own))
        best[own] = softmax(evidence + np.log(prior)) @ means
        best[~own] = rest @ working[~own] - through @ best[own]
        return best

    def _meat(self, gram: np.ndarray) -> np.ndarray:
        """The variance of the score: the model's own, or else robust (HC2), with each patient's rows added up."""
        if self.data.bernoulli:
            return gram
        leverage = self.fit.weights * ((self.design @ np.linalg.inv(self.fit.information)) * self.design).sum(1)
        residual = (self.y - self.fit.fitted) / np.sqrt((1 - leverage).clip(0.05))
        sums = cluster_sums(self.design * residual[:, None], self.data.clusters)
        return sums.T @ sums * len(sums) / (len(sums) - 1)
