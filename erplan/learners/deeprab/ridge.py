"""The skip path's dense part: a small slope for every marker, which takes up many weak effects."""

import numpy as np

# The variance v of the dense part, for an outcome of variance 1. Its prior is 0.7 on next to none, and the rest even.
_VARIANCES = np.geomspace(1e-4, 1, 17)
_LOG_PRIOR = np.log([0.7, *np.full(16, 0.3 / 16)])


def draw(weights: np.ndarray, rng: np.random.Generator) -> int:
    """An index, with chances in proportion to the weights. `rng.choice` spends several times as long on its checks."""
    total = weights.cumsum(dtype=float)
    return min(int(total.searchsorted(rng.random() * total[-1])), len(weights) - 1)


class DenseSlopes:
    """y = X b + noise, with b ~ N(0, v / p) for p markers, and X_ij = z_ji times patient i's loading under one action.

    With X'X = Q diag(d) Q', s = Q'X'y and k = sigma^2 p / v, the posterior of Q'b has the mean s / (d + k) and the
    variance sigma^2 / (d + k). The log marginal likelihood of v and the action is, up to a constant,

        sum_j [s_j^2 / (sigma^2 (d_j + k)) - log(1 + d_j / k)] / 2.
    """

    def __init__(self, z: np.ndarray, loadings: np.ndarray) -> None:
        """`z` is markers x patients, and `loadings` is actions x patients."""
        self.z = z
        self.loadings = loadings
        designs = (z * loading for loading in loadings)
        d, self.q = np.linalg.eigh(np.array([x @ x.T for x in designs], float))
        self.d = d.clip(0)
        self.fitted = np.zeros(z.shape[1], np.float32)

    def redraw(self, y: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        """Draw v, the action and b, and put X b in `fitted`. Returns the posterior mean of b, as actions x markers."""
        markers = len(self.z)
        s = np.einsum("ap,apq->aq", (self.loadings * y) @ self.z.T, self.q)
        k = noise * markers / _VARIANCES[:, None, None]
        precision = self.d + k  # variances x actions x markers
        log_likelihood = (s**2 / (noise * precision) - np.log(precision / k)).sum(axis=2) / 2
        log_posterior = log_likelihood + _LOG_PRIOR[:, None]
        posterior = np.exp(log_posterior - log_posterior.max())
        posterior /= posterior.sum()
        means = s / precision

        variance, action = divmod(draw(posterior.ravel(), rng), len(self.loadings))
        rotated = means[variance, action] + rng.standard_normal(markers) * np.sqrt(noise / precision[variance, action])
        b = self.q[action] @ rotated
        self.fitted = b.astype(np.float32) @ self.z * self.loadings[action]
        return np.einsum("apq,aq->ap", self.q, (posterior[:, :, None] * means).sum(axis=0))
