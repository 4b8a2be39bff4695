"""Family-wise error control. A hypothesis is rejected where its adjusted p value is at most alpha."""

from collections.abc import Sequence

import numpy as np


def adjusted_p_values(p_values: Sequence[float], method: str) -> list[float]:
    """`method` is `fixed_sequence` (in the order given), `holm` or `hochberg`."""
    p = np.array(p_values, float)
    if method == "fixed_sequence":
        return np.maximum.accumulate(p).tolist()
    order = np.argsort(p, kind="stable")
    scaled = np.minimum(p[order] * np.arange(len(p), 0, -1), 1)
    p[order] = np.maximum.accumulate(scaled) if method == "holm" else np.minimum.accumulate(scaled[::-1])[::-1]
    return p.tolist()
