"""Describes each variable, and counts the subjects with each event, by arm and in total (where `arm` is empty)."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from erplan.kinds.summary.options import SummaryOptions
from erplan.kinds.summary.prepare import PreparedSummary
from erplan.results import Results
from erplan.seeds import Seed
from erplan.trial.checked import levels_of

METHOD = "descriptive"


def analyse(options: SummaryOptions, prepared: PreparedSummary, seed: Seed) -> Results:
    results = Results()
    lines = [] if prepared.events is None else list(_lines(prepared.events))
    for arm in (*prepared.description.levels, None):
        rows = np.ones(len(prepared.subjects), bool) if arm is None else np.asarray(prepared.arm == arm)
        add, size = partial(results.add, METHOD, arm=arm), int(rows.sum())
        add("summary", n=size)
        for column in prepared.variables.filter(rows) if options.variables else ():
            if levels_of(column):
                counts = dict(column.alias("level").value_counts().iter_rows())
                for level in levels_of(column):
                    add(
                        "summary",
                        variable=column.name,
                        level=level,
                        n=counts.get(level, 0),
                        percent=100 * counts.get(level, 0) / size,
                    )
            else:
                add("summary", _numeric(column.drop_nulls().to_numpy()), variable=column.name)
            add("summary", variable=column.name, missing=column.null_count())
        if prepared.events is not None and options.events:
            own_lines = _lines(
                prepared.events.filter(pl.col("subject").is_in(prepared.subjects.filter(rows).implode()))
            )
            own = {(organ_class, term): found for organ_class, term, *found in own_lines}
            for organ_class, term, *_ in lines:
                subjects, events = own.get((organ_class, term), (0, 0))
                variable = options.events.terms[-1 if term else 0] if term or organ_class else "any event"
                statistics = {"n": subjects, "percent": 100 * subjects / size, "events": events}
                add("summary", statistics, group=organ_class, variable=variable, level=term)
    return results


def _numeric(values: np.ndarray) -> dict[str, float]:
    """Quartiles are by SAS's default definition."""
    if not len(values):
        return {"n": 0}
    centiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1], method="averaged_inverted_cdf")
    sd = values.std(ddof=1) if len(values) > 1 else np.nan
    return {"n": len(values), "mean": values.mean(), "sd": sd} | dict(
        zip(("min", "q1", "median", "q3", "max"), centiles)
    )


def _lines(events: pl.DataFrame) -> Iterator[tuple[str | None, str | None, int, int]]:
    """Subjects and events: in all, then for each organ class followed by its terms, the commonest first."""

    def counted(frame: pl.DataFrame, key: str) -> list[tuple[str | None, int, int]]:
        totals = frame.group_by(key).agg(subjects=pl.col("subject").n_unique(), events=pl.len())
        return totals.sort("subjects", key, descending=[True, False]).rows()

    yield None, None, events["subject"].n_unique(), len(events)
    for organ_class, subjects, count in counted(events, "organ_class"):
        if organ_class is not None:
            yield organ_class, None, subjects, count
        for term, subjects, count in counted(events.filter(pl.col("organ_class").eq_missing(organ_class)), "term"):
            yield organ_class, term, subjects, count
