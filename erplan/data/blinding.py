"""Shuffles the arms for a blinded run."""

import numpy as np
import polars as pl

from erplan.data.lineage import Lineage
from erplan.plan.schema import Plan
from erplan.seeds import Seed


def with_arms_shuffled(plan: Plan, name: str, frame: pl.DataFrame, subject: str | None) -> pl.DataFrame:
    """Each patient gets another's treatment, before any filter can select on it."""
    revealing = {column for options in plan.analyses.values() for column in options.unblinding_columns}
    names = sorted(Lineage.of(plan, name).sources(revealing) & set(frame.columns) - {subject})
    patients = frame[subject].rank("dense").fill_null(0).to_numpy() if subject else np.arange(len(frame))
    _, patients, counts = np.unique(patients, return_inverse=True, return_counts=True)
    rng = (Seed(plan.study.seed) / "blinding").rng()
    donors = rng.permutation(len(counts))[patients]
    starts = np.cumsum(counts) - counts
    rows = np.argsort(patients, kind="stable")[starts[donors] + rng.integers(counts[donors])]
    return frame.with_columns(frame[column].gather(rows) for column in names)
