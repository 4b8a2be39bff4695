"""The descriptive statistics of a numeric column."""

import numpy as np


def described(values: np.ndarray) -> dict[str, float]:
    """Quartiles are by SAS's default definition, which is R's type 2. With no values there is only the count."""
    n = len(values)
    if n == 0:
        return {"n": 0}
    least, q1, median, q3, most = np.quantile(values, [0, 0.25, 0.5, 0.75, 1], method="averaged_inverted_cdf")
    deviations = values - median  # exactly zero where all are the same, as the mean's need not be
    sd = deviations.std(ddof=1) if n > 1 else np.nan
    return {"n": n, "mean": values.mean(), "sd": sd, "min": least, "q1": q1, "median": median, "q3": q3, "max": most}
