"""The skip path's dense part: a small slope for every marker, which takes up many weak effects."""

import numpy as np

_VARIANCES = np.geomspace(1e-4, 1, 17)  # of all slopes together, for an outcome of variance 1
_PRIOR = np.log(np.r_[0.7, np.full(16, 0.3 / 16)])


def draw(weights: np.ndarray, rng: np.random.Generator) -> int:
    """An index, with chances in proportion to the weights."""
    total = weights.cumsum(dtype=float)
    return min(int(total.searchsorted(rng.random() * total[-1])), len(weights) - 1)


class Ridge:
    """`z` is markers x patients. The slopes act through one row of `loadings`, which is drawn with their variance."""

    def __init__(self, z: np.ndarray, loadings: np.ndarray) -> None:
        self.z, self.loadings = z, loadings
        values, self.vectors = np.linalg.eigh(np.array([(part := z * row) @ part.T for row in loadings], float))
        self.values = values.clip(0)
        self.fitted = np.zeros(z.shape[1], np.float32)

    def redraw(self, residual: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
        """Draw new slopes into `fitted`, and return their posterior mean for each row of the loadings."""
        rotated = np.einsum("lp,lpq->lq", (self.loadings * (residual + self.fitted)) @ self.z.T, self.vectors)
        penalty = noise * len(self.z) / _VARIANCES[:, None, None]
        precision = self.values + penalty
        log_odds = 0.5 * (rotated**2 / precision / noise - np.log(precision / penalty)).sum(2) + _PRIOR[:, None]
        chance = np.exp(log_odds - log_odds.max())
        variance, row = divmod(draw(chance.ravel(), rng), len(self.loadings))
        jitter = rng.standard_normal(len(self.z)) * np.sqrt(noise / precision[variance, row])
        slopes = self.vectors[row] @ (rotated[row] / precision[variance, row] + jitter)
        self.fitted = slopes.astype(np.float32) @ self.z * self.loadings[row]
        return np.einsum("lpq,lq->lp", self.vectors, (chance[:, :, None] * rotated / precision).sum(0) / chance.sum())
