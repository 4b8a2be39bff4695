"""What the SHAP values of all folds say of each input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.explanation import FoldExplanation
from erplan.kinds.adverse_events.performance import levels_or_terciles
from erplan.results import Results

MOST_DRIVERS = 3  # as many inputs as the paper's figure 4 shows


@dataclass(frozen=True)
class ExplainedVisits:
    rows: np.ndarray  # of the development visits
    is_sampled: np.ndarray
    shap: np.ndarray  # rows x inputs x grades
    values: pl.DataFrame  # rows x inputs: each input's value at the visit
    grades: tuple[str, ...]

    @classmethod
    def of(cls, folds: Sequence[FoldExplanation], values: pl.DataFrame, grades: tuple[str, ...]) -> "ExplainedVisits":
        rows = np.concatenate([fold.rows for fold in folds])
        is_sampled = np.concatenate([fold.is_sampled for fold in folds])
        return cls(rows, is_sampled, np.concatenate([fold.shap for fold in folds]), values[rows], grades)

    def importance(self) -> np.ndarray:
        """Inputs x grades: the mean absolute SHAP value (Amato et al. 2024, figure 2)."""
        return np.abs(self.shap[self.is_sampled]).mean(axis=0)

    def leading(self, covariates: Sequence[str]) -> list[int]:
        """The numbers of the most important inputs among these."""
        ranking = np.argsort(-self.importance().sum(axis=1), kind="stable")
        return [j for j in ranking if self.values.columns[j] in covariates][:MOST_DRIVERS]

    def add_importance(self, results: Results) -> None:
        for name, by_grade in zip(self.values.columns, self.importance()):
            results.add(terms.SELECTED, terms.IMPORTANCE, {"estimate": by_grade.sum()}, variable=name)
            for grade, part in zip(self.grades, by_grade):
                results.add(terms.SELECTED, terms.IMPORTANCE_BY_GRADE, {"estimate": part}, variable=name, level=grade)

    def add_directions(self, results: Results) -> None:
        """Each input's mean SHAP value at each of its levels or thirds, and what those say of its direction.

        These are SHAP values of the expected grade, sum_k k p_k, and so are sum_k k phi_k.
        """
        of_expected_grade = self.shap[self.is_sampled] @ np.arange(len(self.grades))
        for values, phi in zip(self.values.filter(self.is_sampled), of_expected_grade.T):
            means = {}
            for level, rows in levels_or_terciles(values):
                means[level] = phi[rows].mean()
                statistics = {"estimate": means[level], "n": rows.sum()}
                results.add(terms.SELECTED, terms.SHAP_BY_LEVEL, statistics, variable=values.name, level=level)
            if means:
                is_ordered = not isinstance(values.dtype, pl.Enum) and values.drop_nulls().n_unique() > 2
                by_level = np.array(list(means.values()))
                results.add(
                    terms.SELECTED,
                    terms.DIRECTION,
                    {"estimate": np.ptp(by_level)},
                    variable=values.name,
                    group=direction(by_level, is_ordered, np.abs(phi).mean()),
                    level=list(means)[by_level.argmax()],
                )

    def by_visit(self, visits: pl.DataFrame, is_shown: np.ndarray) -> pl.DataFrame:
        """A row for each explained visit and input. A category's value is the number of its level, from 0."""
        explained = visits[self.rows].select("subject", "days", "next_grade")
        frames = []
        for j, values in enumerate(self.values):
            frame = explained.with_columns(
                variable=pl.lit(values.name),
                value=values.to_physical().cast(pl.Float64),
                sampled=self.is_sampled,
                shown=is_shown[self.rows],
            )
            shap = [pl.Series(f"shap_{grade}", self.shap[:, j, k]) for k, grade in enumerate(self.grades)]
            frames.append(frame.with_columns(shap))
        return pl.concat(frames).select(pl.exclude("next_grade"), "next_grade")


def direction(means: np.ndarray, is_ordered: bool, mean_absolute: float) -> str:
    """Which values raise the prediction, from the mean SHAP value at each level, or in each third from the lowest.

    A difference counts if it exceeds the input's mean absolute SHAP value. For a straight line in a normal covariate,
    the outer thirds differ by 2.7 times that; for an input that acts only by being missing, by nothing.
    """
    if not is_ordered:
        return terms.ONE_LEVEL if np.ptp(means) > mean_absolute else terms.UNCLEAR
    low, middle, high = means[[0, len(means) // 2, -1]]
    if middle - max(low, high) > mean_absolute:
        return terms.MIDDLE
    if min(low, high) - middle > mean_absolute:
        return terms.BOTH_ENDS
    if high - low > mean_absolute:
        return terms.HIGHER
    if low - high > mean_absolute:
        return terms.LOWER
    return terms.UNCLEAR
