"""How much a marker has to say about patients, as a prior weight that it is the one by which the effect varies."""

import numpy as np
from scipy.special import entr

_GROUPS = 8
_LEAST = 1e-3  # so that a constant marker's weight still has a logarithm


def entropy_shares(centiles: np.ndarray) -> np.ndarray:
    """Each marker's share of the summed entropy, -sum_g q_g log q_g, of the shares q_g of patients in its octiles.

    `centiles` is markers x patients, between 0 and 1; tied patients have the same one. A marker with many values gets
    three times the weight of an even split, and a rare indicator much less. It offers that many more ways to divide the
    patients, which is why a forest's splits favour it too.
    """
    octiles = np.minimum((centiles * _GROUPS).astype(int), _GROUPS - 1)
    entropy = np.array([entr(np.bincount(row) / len(row)).sum() for row in octiles]) + _LEAST
    return entropy / entropy.sum()
