"""The mixed model for repeated measures (MMRM): y_i ~ N(X_i b, S), of which some visits are missed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from erplan.models.mixed import covariance
from erplan.models.mixed.layout import Layout, Rank
from erplan.models.mixed.reml import Gls, RemlFit, climb, fit_reml
from erplan.models.mixed.visit_layout import PatientRows

NO_VARIATION = "the model leaves no variation in the outcomes from which to estimate it"
NOT_CONVERGED = "its likelihood reached no maximum at a positive definite covariance"
NOT_IDENTIFIED = "the visits observed do not determine all its parameters"

_ROUNDING = 1e-12  # of the largest outcome
_EM_STEPS = 5  # these only find a start
# A structure that the data contradict, as a gross outlier does, can have several maxima. So it is also started from
# these correlations between all visits, which are the two ends of the usual range.
_OTHER_STARTS = (0.0, 0.999)


@dataclass(frozen=True)
class RefitLimits:
    """A refit by scoring ends after a step whose squared length in standard errors is below `tolerance`. If that takes
    more than `steps`, scoring is too slow for this to show that it is near, and a fit of its own takes over.
    """

    steps: int
    tolerance: float


def _for_the_jackknife(patients: int) -> RefitLimits:
    """Keeps its standard errors to five digits. What a step of scoring leaves undone shrinks as 1 / n."""
    return RefitLimits(6, min(1e-11 * patients**2, 1e-6))


_FOR_A_DRAW = RefitLimits(15, 1e-2)  # small beside the draw's own distance of 1 in each parameter


@dataclass(frozen=True)
class Measurements:
    """Arrays with a row for each patient. `outcomes` has a column for each visit, and NaN where that was missed.

    Covariates `by_visit` have a coefficient at each visit, and `common` ones have one for all visits. `positions` are
    the visits' places in the schedule.
    """

    outcomes: np.ndarray
    by_visit: np.ndarray
    common: np.ndarray
    positions: np.ndarray

    def means(self, b: np.ndarray) -> np.ndarray:
        """X_i b, for each patient at every visit."""
        return self.by_visit @ self.by_visit_part(b) + (self.common @ b[self._split :])[:, None]

    def by_visit_part(self, b: np.ndarray) -> np.ndarray:
        """The coefficients of `by_visit`, with a row for each covariate and a column for each visit."""
        return b[: self._split].reshape(-1, len(self.positions))

    def design_at(self, by_visit: np.ndarray, common: np.ndarray) -> np.ndarray:
        """X of a patient with these covariates."""
        visits = len(self.positions)
        return np.hstack([np.kron(by_visit, np.eye(visits)), np.tile(common, (visits, 1))])

    @property
    def _split(self) -> int:
        return self.by_visit.shape[1] * len(self.positions)


@dataclass(frozen=True)
class Parameters:
    """b and S. The data leave b undetermined along each column of `free`."""

    coefficients: np.ndarray
    covariance: np.ndarray
    free: np.ndarray


@dataclass(frozen=True)
class Attempt:
    """One structure's fit, or else the `reason` that there is none."""

    structure: str
    fit: RemlFit | None
    reason: str = ""


class Mmrm:
    """The fits are of the residuals from ordinary least squares, so that sums of squares lose no digits to the mean.

    A fit's own coefficients are therefore to be added to `offset`, as `parameters` does.
    """

    def __init__(self, data: Measurements) -> None:
        self.data = data
        raw = PatientRows(data.by_visit, data.common, data.outcomes).layout
        self.rank = raw.rank
        self.offset = Gls(raw, np.eye(len(data.positions)), self.rank).coefficients
        self._residuals = data.outcomes - data.means(self.offset)
        self._residuals[np.abs(self._residuals) <= _ROUNDING * np.nanmax(np.abs(data.outcomes))] = 0
        self._rows = PatientRows(data.by_visit, data.common, self._residuals)

    def attempts(self, structures: Sequence[str]) -> Iterator[Attempt]:
        """Each structure's fit in turn, made when it is asked for."""
        layout = self._rows.layout
        if layout.observations <= len(self.rank.kept) or not np.nan_to_num(self._residuals).any():
            yield from (Attempt(structure, None, NO_VARIATION) for structure in structures)
            return
        start = self._start(layout)
        sd = np.sqrt(start.diagonal())
        others = [np.outer(sd, sd) * np.where(np.eye(len(sd)), 1, rho) for rho in _OTHER_STARTS]
        for structure in structures:
            yield self._attempt(
                structure, layout, self.rank, [start] if structure == "unstructured" else [start, *others]
            )

    def parameters(self, gls: Gls) -> Parameters:
        return Parameters(self.offset + gls.coefficients, gls.covariance, gls.rank.free)

    def without(self, patient: int, whole: Attempt) -> Parameters | None:
        """The fit to everybody else. None if that does not converge."""
        layout = self._rows.without(patient)
        found = self._refitted(whole, layout, layout.rank, _for_the_jackknife(len(self._residuals)))
        return None if found is None else self.parameters(found.gls)

    def drawn(self, whole: Attempt, rng: np.random.Generator) -> Parameters | None:
        """A draw from the approximate posterior. None if its fit does not converge.

        Let CC' be the estimate of S, and FF' the estimate from errors simulated with that covariance. C is taken to
        stand to the true root as F does to C, so the draw of that root is C F^-1 C. For an unstructured S and complete
        data that is an exact posterior; FF' itself would be too small in a small trial. Given S, b has its posterior
        under a flat prior, N(b(S), Phi(S)).
        """
        assert whole.fit is not None
        c = np.linalg.cholesky(whole.fit.at.matrix)
        simulated = self._rows.with_outcomes(rng.standard_normal(self._residuals.shape) @ c.T)
        found = self._refitted(whole, simulated, self.rank, _FOR_A_DRAW)
        if found is None:
            return None
        root = c @ np.linalg.solve(np.linalg.cholesky(found.at.matrix), c)
        gls = Gls(self._rows.layout, root @ root.T, self.rank)
        kept = self.rank.kept
        error = np.zeros(len(self.offset))
        error[kept] = np.linalg.cholesky(gls.phi[np.ix_(kept, kept)]) @ rng.standard_normal(len(kept))
        given = self.parameters(gls)
        return replace(given, coefficients=given.coefficients + error)

    def _attempt(self, structure: str, layout: Layout, rank: Rank, starts: Sequence[np.ndarray]) -> Attempt:
        """The highest maximum that any start reaches."""
        near = partial(covariance.of_visits, structure, self.data.positions)
        fits = filter(None, (fit_reml(layout, rank, near, start) for start in starts))
        fit = max(fits, key=lambda found: found.gls.log_likelihood, default=None)
        if fit is None:
            return Attempt(structure, None, NOT_CONVERGED)
        return Attempt(structure, None, NOT_IDENTIFIED) if fit.theta.undetermined() else Attempt(structure, fit)

    def _refitted(self, whole: Attempt, layout: Layout, rank: Rank, limits: RefitLimits) -> RemlFit | None:
        """The fit to a resample, by scoring from the whole trial's."""
        fit = whole.fit
        assert fit is not None
        start = fit.theta.values
        found = climb(layout, rank, fit.parametrisation, start, Gls.scoring_information, limits.steps, limits.tolerance)
        if found and found.converged:
            return found
        return self._attempt(whole.structure, layout, rank, [fit.at.matrix]).fit

    def _start(self, layout: Layout) -> np.ndarray:
        """From the residuals' variances, steps of the EM algorithm for an unstructured S: S + (2 / n) S (dl/dS) S."""
        variances = np.nanmean(self._residuals**2, axis=0)
        start = np.diag(np.where(variances > 0, variances, variances.mean()))
        for _ in range(_EM_STEPS):
            following = start + 2 / layout.counts.sum() * start @ Gls(layout, start, self.rank).gradient @ start
            if not covariance.is_positive_definite(following):
                break
            start = following
        return start
