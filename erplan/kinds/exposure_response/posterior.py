"""The uncertainty of a penalised fit, in the notation of `penalised.py`, with S = diag(lambda).

The error of the coefficients is A^-1 X'e - A^-1 S b, where e is the noise in y. The second part is the bias of
smoothing, and under the prior its covariance is phi A^-1 S A^-1. With that part included, intervals cover at their
level on average along a curve (Nychka 1988; Marra and Wood 2012).
"""

import numpy as np

from erplan.inference.joint import Estimates, Label
from erplan.inference.sandwich import cluster_sums
from erplan.kinds.exposure_response.observations import Observations
from erplan.kinds.exposure_response.penalised import PenalisedFit
from erplan.models.risk_sets import divided, rows_by_stratum

_MOST_LEVERAGE = 0.99  # only so that a row which is fitted exactly divides by no zero


class Posterior:
    """The noise of a Bernoulli outcome has the variance W. Any other's comes from the residuals, by patient."""

    def __init__(self, fit: PenalisedFit, y: np.ndarray, data: Observations) -> None:
        self._fit = fit
        self._patient = data.patient
        self._residuals = y - fit.fitted
        self._corrected = None if data.is_bernoulli else self._corrected_residuals(data.is_repeated)
        self._residual_df = data.patients - 1 if data.is_repeated else max(len(y) - fit.edf.sum(), 1)

    def of_coefficients(self, labels: tuple[Label, ...], b: np.ndarray, unit: float) -> Estimates[Label]:
        """`b` is in the outcome's own `unit`. For a Bernoulli outcome the covariance comes to A^-1.

        That is itself estimated, through W, so it gets the residual degrees of freedom, as in SAS's GLIMMIX. With
        normal limits the flat test is too liberal in a trial of 60 patients.
        """
        fit = self._fit
        if self._corrected is None:
            return Estimates(labels, b, fit.inverse, self._residual_df)
        return self._estimates(labels, b, unit * fit.x @ fit.inverse, unit * fit.inverse)

    def sums_of_residuals(self, labels: tuple[Label, ...], c: np.ndarray, unit: float) -> Estimates[Label]:
        """C'(y - fitted) in the outcome's own `unit`, whose error is (C - XM)'e + M'Sb, where M = A^-1 X'WC."""
        fit = self._fit
        c = unit * c
        m = fit.inverse @ (fit.x.T @ (fit.weights[:, None] * c))
        return self._estimates(labels, self._residuals @ c, c - fit.x @ m, m)

    def _estimates(
        self, labels: tuple[Label, ...], values: np.ndarray, on_noise: np.ndarray, on_bias: np.ndarray
    ) -> Estimates[Label]:
        """Values whose error is L'e + M'Sb, given L and M."""
        fit = self._fit
        of_bias = fit.dispersion * (on_bias.T * fit.penalty) @ on_bias
        if self._corrected is None:
            return Estimates(labels, values, (on_noise.T * fit.weights) @ on_noise + of_bias)
        by_patient = cluster_sums(on_noise * self._corrected[:, None], self._patient)

        def df(w: np.ndarray) -> float:
            """Satterthwaite's variance^2 / sum_c g_c^2, where g_c is patient c's part of the variance under the model.

            The level of a small placebo arm thus has about as many degrees of freedom as that arm has patients.
            """
            g = np.bincount(self._patient, fit.dispersion * fit.weights * (on_noise @ w) ** 2)
            variance = g.sum() + w @ of_bias @ w
            return min(self._residual_df, variance**2 / (g @ g)) if g.any() else self._residual_df

        return Estimates(labels, values, by_patient.T @ by_patient + of_bias, df)

    def _corrected_residuals(self, is_repeated: bool) -> np.ndarray:
        """Residuals are smaller than the noise. Each patient's are multiplied by (I - H_c)^(-1/2), where H_c is their
        part of the hat matrix H = ZZ' (Bell and McCaffrey 2002). With a row for each patient that is HC2.
        """
        fit = self._fit
        root_w = np.sqrt(fit.weights)
        z = root_w[:, None] * fit.x @ np.linalg.cholesky((fit.inverse + fit.inverse.T) / 2)
        if not is_repeated:
            return self._residuals * _inflation(np.sum(z**2, axis=1))
        r = divided(self._residuals, root_w)
        for rows in rows_by_stratum(self._patient):
            u, singular_values, _ = np.linalg.svd(z[rows], full_matrices=False)
            r[rows] += u @ ((_inflation(singular_values**2) - 1) * (r[rows] @ u))
        return root_w * r


def _inflation(leverage: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(1 - np.minimum(leverage, _MOST_LEVERAGE))
