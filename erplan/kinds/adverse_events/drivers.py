"""What the SHAP values of all folds say of each input."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.explanation import FoldExplanation
from erplan.results import Results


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

    def add_importance(self, results: Results) -> None:
        """An input's mean absolute SHAP value for each grade, and the sum of those (Amato et al. 2024, figure 2)."""
        importance = np.abs(self.shap[self.is_sampled]).mean(axis=0)
        for name, by_grade in zip(self.values.columns, importance):
            results.add(terms.SELECTED, terms.IMPORTANCE, {"estimate": by_grade.sum()}, variable=name)
            for grade, part in zip(self.grades, by_grade):
                results.add(terms.SELECTED, terms.IMPORTANCE_BY_GRADE, {"estimate": part}, variable=name, level=grade)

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
