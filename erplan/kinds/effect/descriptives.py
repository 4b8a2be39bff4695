"""The rows that describe each arm's outcomes as they were observed."""

import numpy as np
import polars as pl

from erplan.inference.descriptive import described
from erplan.kinds.effect import terms
from erplan.kinds.effect.model import Comparison, Model
from erplan.kinds.effect.options import EffectOptions
from erplan.results import Results
from erplan.terms import PATIENTS


def add_patients(results: Results, method: str, model: Model, population: pl.Series) -> None:
    data = model.data
    for arm in data.arms:
        own = data.outcome[data.rows_of(arm)]
        n = data.patients(arm)
        events = model.events(arm)
        counts: dict[str, float] = {"population": len(population.filter(population == arm)), "n": n}
        if events is not None:
            counts["events"] = events
        if own.competing is not None:
            counts["competing"] = own.competing.sum()
        if own.start is not None:
            counts["time_at_risk"] = np.sum(own.y - own.start)
        elif own.time_at_risk is not None:
            counts["time_at_risk"] = own.time_at_risk.sum()
        elif events is not None and n:  # a patient has at most one event
            counts["percent"] = 100 * events / n
        results.add(method, PATIENTS, counts, arm=arm)


def add_columns(results: Results, data: Comparison, columns: pl.DataFrame) -> None:
    for column in columns:
        for arm in data.arms:
            values = column.filter(data.rows_of(arm)).drop_nulls().to_numpy()
            results.add(terms.DESCRIPTIVE, terms.SUMMARY, described(values), arm=arm, variable=column.name)


def add_values(results: Results, data: Comparison, options: EffectOptions) -> None:
    for arm in data.arms:
        results.add(terms.DESCRIPTIVE, terms.SUMMARY, described(data.outcome.y[data.rows_of(arm)]), arm=arm)


def add_categories(results: Results, data: Comparison, options: EffectOptions) -> None:
    levels = data.outcome.levels
    for arm in data.arms:
        counts = np.bincount(data.outcome.y[data.rows_of(arm)].astype(int), minlength=len(levels))
        for level, n in zip(levels, counts):
            percent = 100 * n / counts.sum() if counts.any() else None
            results.add(terms.DESCRIPTIVE, terms.SUMMARY, {"n": n, "percent": percent}, arm=arm, level=level)
