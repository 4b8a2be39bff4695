"""Two predictions that need no fitting: the current grade carried forward, and the plain shares of the transitions."""

import numpy as np

from erplan.kinds.adverse_events.grade_predictor import never_certain
from erplan.kinds.adverse_events.prepare import VisitPairs


def carried_forward(seen: VisitPairs, visits: VisitPairs, grades: int) -> np.ndarray:
    """Certainty of the current grade. A hidden one is taken as the commonest of the seen visits during an episode."""
    commonest = np.arange(grades)
    for known in np.unique(seen.current):
        commonest[known] = np.bincount(seen.recorded[seen.current == known]).argmax()
    return np.eye(grades)[commonest[visits.current]]


def unsmoothed_table(seen: VisitPairs, visits: VisitPairs, grades: int) -> np.ndarray:
    """n_jk / sum_k n_jk, with the learners' floor.

    The Markov table adds half a visit to each count. Where a grade never changes, a model can beat it by undoing that
    alone, without knowing anything more. So a gain is claimed only if it also holds against these plain shares.
    """
    counts = np.zeros((grades, grades))
    np.add.at(counts, (seen.current, seen.y), 1)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    return never_certain(shares[visits.current])
