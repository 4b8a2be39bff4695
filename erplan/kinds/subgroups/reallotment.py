"""Score statistics for many patterns, in the trial as it was and with its arms allotted again."""

from collections.abc import Iterator

import numpy as np

# The prior variance of a pattern's z statistic about 0, if the effect does follow that pattern. A change that a trial
# can just detect has a z of 3 to 4. It bears on the power alone.
G = 12.0
_DRAWS = (1_999, 9_999)  # the fewest and the most
_WORK = 1e10  # patients x patterns x draws: half a second
_CELLS_AT_ONCE = 2_000_000


class ScoreStatistics:
    """z_k = sum_i t_ik / sqrt(sum_i t_ik^2), where t_ik is patient i's term in the score for pattern k.

    A term is written c_i a_ik. The contrast c_i is the arm less its chance, and only that changes in a draw. Each draw
    has a denominator of its own. That keeps the test's size in large samples where the effect is constant only on
    average, as when the arms' variances differ (Chung and Romano 2013).
    """

    def __init__(self, terms: np.ndarray, treated: np.ndarray, chance: np.ndarray) -> None:
        self.contrast = (treated - chance).astype(np.float32)
        a = terms / self.contrast[:, None]
        chance_of_the_other_arm = np.abs(self.contrast)
        self.variances = chance_of_the_other_arm * (1 - chance_of_the_other_arm)
        sd = np.sqrt(self.variances @ a**2)
        self.a = (a / np.where(sd > 0, sd, 1)).astype(np.float32)  # each numerator now has the variance 1
        self.squares = self.a**2

    def observed(self) -> np.ndarray:
        """1 x patterns."""
        return self._z(self.contrast[None])

    def reallotted(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Batches of draws x patterns. In a draw each patient gets an arm afresh by their own chance of it, and keeps
        their a_ik: a conditional randomisation test (Candes et al. 2018).
        """
        in_the_other_arm = self.contrast - np.sign(self.contrast)
        draws = int(np.clip(_WORK / self.a.size, *_DRAWS))
        batch = max(_CELLS_AT_ONCE // max(self.a.shape), 100)
        for start in range(0, draws, batch):
            uniform = rng.random((min(batch, draws - start), len(self.contrast)), np.float32)
            yield self._z(np.where(uniform < np.abs(self.contrast), in_the_other_arm, self.contrast))

    def correlations(self, patterns: slice) -> np.ndarray:
        """Between some patterns' statistics."""
        a = self.a[:, patterns].astype(float)
        return (a.T * self.variances) @ a

    def _z(self, contrasts: np.ndarray) -> np.ndarray:
        return contrasts @ self.a / np.sqrt(contrasts**2 @ self.squares + 1e-12)  # a pattern of zeros gets 0


def log_bayes_factors(z: np.ndarray, g: float | np.ndarray = G) -> np.ndarray:
    """The log of the density of z under N(0, 1 + g), over that under N(0, 1) (Wakefield 2009)."""
    return (z**2 * (g / (1 + g)) - np.log1p(g).astype(z.dtype)) / 2


def log_mean(log_values: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """log sum_k prior_k exp(log_values_k), for each row."""
    largest = log_values.max(axis=1)
    return largest + np.log(np.exp(log_values - largest[:, None]) @ prior.astype(log_values.dtype))


def p_values(observed: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """For each observed log Bayes factor, (1 + the draws that reach it) / (1 + the draws) (Phipson and Smyth 2010).

    Where no draw does, the p value may be smaller still. A Bayes factor has the mean 1 under the null hypothesis, so in
    large samples p is at most its reciprocal, by Markov's inequality.
    """
    reaching = (drawn >= observed[:, None] - 1e-5).sum(axis=1)  # the margin is for rounding in 32 bits
    p = (1 + reaching) / (1 + len(drawn))
    bound = np.exp(-observed.astype(float).clip(0, 690))
    return np.where(reaching == 0, np.minimum(p, bound), p)
