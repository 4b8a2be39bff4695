"""How well predicted probabilities foretell a grade. Intervals treat patients, not visits, as independent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.inference.sandwich import cluster_sums
from erplan.kinds.exposure_response.boosting import auroc

_SAMPLES = 400


def log_losses(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    return -np.log(probabilities[..., np.arange(len(y)), y])


@dataclass(frozen=True)
class Forecast:
    """Rows x grades of probabilities, with each row's grade to come, its current grade and its patient."""

    probabilities: np.ndarray
    y: np.ndarray
    current: np.ndarray
    patients: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Forecast":
        return Forecast(self.probabilities[rows], self.y[rows], self.current[rows], self.patients[rows])

    def mean(self, values: np.ndarray) -> Estimate:
        return Estimate.mean_of(values, self.patients)

    def log_losses(self) -> np.ndarray:
        return log_losses(self.probabilities, self.y)

    def ranked_probability_scores(self) -> np.ndarray:
        """The squared distance between the predicted and the observed cumulative distribution, from 0 to 1."""
        reached = self.y[:, None] <= np.arange(self.probabilities.shape[1])
        return ((self.probabilities.cumsum(1) - reached)[:, :-1] ** 2).mean(1)

    def classification(self, rng: np.random.Generator) -> Iterator[tuple[str, int | None, dict[str, float]]]:
        """Each term, with its grade if it has one, for the likeliest grade. Intervals bootstrap patients."""
        grades, patients = np.eye(self.probabilities.shape[1]), np.unique(self.patients, return_inverse=True)[1]
        said, came = grades[self.probabilities.argmax(1)], grades[self.y]
        counts = cluster_sums(np.hstack([said * came, said, came]), patients)
        weights = np.vstack(
            [np.ones(len(counts)), rng.multinomial(len(counts), np.full(len(counts), 1 / len(counts)), _SAMPLES)]
        )
        right, predicted, observed = np.split(weights @ counts, 3, axis=1)
        f1 = 2 * right / (predicted + observed).clip(1)

        def summarised(samples: np.ndarray) -> dict[str, float]:
            return dict(zip(("estimate", "lower", "upper"), (samples[0], *np.quantile(samples[1:], [0.025, 0.975]))))

        yield "weighted_f1", None, summarised((f1 * observed).sum(1) / observed.sum(1))
        yield "macro_f1", None, summarised(f1.sum(1) / (predicted + observed > 0).sum(1))
        for grade in range(len(grades)):
            for term, total in (("precision", predicted), ("recall", observed)):
                found = summarised(right[:, grade] / total[:, grade].clip(1))
                yield term, grade, found if total[0, grade] else dict.fromkeys(found, np.nan)

    def of_a_rise(self) -> "Forecast":
        """The same forecast, of whether the grade will be higher than now."""
        risk = (self.probabilities * (np.arange(self.probabilities.shape[1]) > self.current[:, None])).sum(1)
        return Forecast(np.c_[1 - risk, risk], (self.y > self.current).astype(int), 0 * self.current, self.patients)

    def auroc(self) -> float:
        return auroc(self.y, self.probabilities[:, 1])

    def predictive_check(self, rng: np.random.Generator) -> Iterator[dict[str, float]]:
        """For each grade: its observed share, and the range of its share when grades are drawn from the predictions."""
        for grade, chances in enumerate(self.probabilities.T):
            shares = [np.mean(rng.random(len(chances)) < chances) for _ in range(_SAMPLES)]
            lower, upper = np.quantile(shares, [0.025, 0.975])
            yield {
                "observed": np.mean(self.y == grade),
                "predicted": chances.mean(),
                "limit_lower": lower,
                "limit_upper": upper,
            }
