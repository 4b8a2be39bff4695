"""How well predicted probabilities foretell a grade. Intervals treat patients, not visits, as independent."""

from dataclasses import dataclass, replace

import numpy as np

from erplan.inference.estimate import Estimate
from erplan.inference.sandwich import cluster_sums

SAMPLES = 400  # leaves ten samples beyond each 95% limit


def log_losses(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    """-log p_i(y_i) for each row. scikit-learn gives only their mean, and an interval needs each."""
    return -np.log(probabilities[np.arange(len(y)), y])


@dataclass(frozen=True)
class Forecast:
    """Each visit's predicted probabilities, the grade that came, the grade at the visit, and the patient."""

    probabilities: np.ndarray  # visits x grades
    y: np.ndarray
    current: np.ndarray
    patients: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Forecast":
        return Forecast(self.probabilities[rows], self.y[rows], self.current[rows], self.patients[rows])

    @property
    def grades(self) -> np.ndarray:
        return np.arange(self.probabilities.shape[1])

    def mean(self, values: np.ndarray) -> Estimate:
        return Estimate.mean_of(values, self.patients)

    def log_losses(self) -> np.ndarray:
        return log_losses(self.probabilities, self.y)

    def mean_log_loss(self) -> Estimate:
        return replace(self.mean(self.log_losses()), bounds=(0, np.inf))

    def gain_over(self, baseline: "Forecast") -> Estimate:
        """The baseline's log loss less this forecast's, paired by visit."""
        return self.mean(baseline.log_losses() - self.log_losses())

    def ranked_probability_scores(self) -> np.ndarray:
        """The mean over the K - 1 lower grades of (P(y <= k) - 1(y <= k))^2 (Epstein 1969; Murphy 1971)."""
        predicted = self.probabilities.cumsum(axis=1)
        observed = self.y[:, None] <= self.grades
        return ((predicted - observed)[:, :-1] ** 2).mean(axis=1)

    def mean_ranked_probability_score(self) -> Estimate:
        return replace(self.mean(self.ranked_probability_scores()), bounds=(0, 1))

    def of_exceeding(self, grade: np.ndarray | int) -> "Forecast":
        """The same forecast, of whether the next grade is above this one: 1 if it is, and 0 if not."""
        is_above = self.grades > np.reshape(grade, (-1, 1))
        risk = (self.probabilities * is_above).sum(axis=1)
        happened = (self.y > grade).astype(int)
        return Forecast(np.column_stack([1 - risk, risk]), happened, np.zeros_like(self.current), self.patients)

    def auroc(self) -> float:
        """Of a forecast of 0 or 1. NaN unless both happened."""
        from sklearn.metrics import roc_auc_score

        if self.y.min() == self.y.max():
            return np.nan
        return float(roc_auc_score(self.y, self.probabilities[:, 1]))

    def simulated_shares(self, grade: int, rng: np.random.Generator) -> np.ndarray:
        """The share of visits followed by a grade, in trials where each next grade is drawn from its prediction."""
        risk = self.probabilities[:, grade]
        return np.array([np.mean(rng.random(len(risk)) < risk) for _ in range(SAMPLES)])


@dataclass(frozen=True)
class Confusion:
    """Counts of visits for the likeliest grade. Row 0 is the data, and each other row a bootstrap sample of patients.

    The scores are scikit-learn's. They come from counts because it has no intervals, and calling it for each sample,
    score and method would take longer than the rest of a run.
    """

    right: np.ndarray  # samples x grades: predicted, and observed
    predicted: np.ndarray
    observed: np.ndarray

    @classmethod
    def of(cls, forecast: Forecast, rng: np.random.Generator) -> "Confusion":
        predicted = forecast.probabilities.argmax(axis=1)[:, None] == forecast.grades
        observed = forecast.y[:, None] == forecast.grades
        _, patients = np.unique(forecast.patients, return_inverse=True)
        n = patients.max() + 1
        times_drawn = np.vstack([np.ones(n), rng.multinomial(n, np.full(n, 1 / n), SAMPLES)])

        def counted(visits: np.ndarray) -> np.ndarray:
            return times_drawn @ cluster_sums(visits, patients)

        return cls(counted(predicted & observed), counted(predicted), counted(observed))

    def precision(self) -> np.ndarray:
        """Samples x grades. As in scikit-learn, 0 / 0 is 0."""
        return self.right / self.predicted.clip(1)

    def recall(self) -> np.ndarray:
        return self.right / self.observed.clip(1)

    def f1(self) -> np.ndarray:
        """The harmonic mean of precision and recall."""
        return 2 * self.right / (self.predicted + self.observed).clip(1)

    def weighted_f1(self) -> np.ndarray:
        """For each sample, the mean of the grades' F1, weighted by how often each was observed."""
        return (self.f1() * self.observed).sum(axis=1) / self.observed.sum(axis=1)

    def macro_f1(self) -> np.ndarray:
        """For each sample, the mean F1 of the grades that were predicted or observed."""
        return self.f1().sum(axis=1) / (self.predicted + self.observed > 0).sum(axis=1)


def percentile_interval(samples: np.ndarray, confidence: float) -> dict[str, float]:
    """Of a score of `Confusion`: its value in the data, and its percentile limits (Efron and Tibshirani 1993)."""
    lower, upper = np.quantile(samples[1:], [(1 - confidence) / 2, (1 + confidence) / 2])
    return {"estimate": samples[0], "lower": lower, "upper": upper}
