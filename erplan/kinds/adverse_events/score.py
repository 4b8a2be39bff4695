"""Predicts the next grade after new visits, with a saved model."""

from pathlib import Path

import polars as pl

from erplan.data.catalog import Catalog
from erplan.features.engineering import engineer
from erplan.features.records import read_records
from erplan.kinds.adverse_events.grade_predictor import GradePredictor
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.learners import storage


def score(options: AdverseEventsOptions, catalog: Catalog, model: Path) -> pl.DataFrame:
    predictor, grades = storage.load(model, tuple[GradePredictor, tuple[str, ...]])
    # New visits may lack some grades, and must be numbered as the model's were.
    recorded = grades[1:] if options.episodes else grades
    known = [member for grade in recorded for member in options.merge.get(grade, [grade])]
    options = options.model_copy(update={"grades": options.grades or tuple(known)})
    records = read_records(catalog.table(options.data), options, catalog.table)
    features = engineer(records, options).frame
    # A level of a time-varying category that these visits never hold has no column here, and is zero throughout.
    absent = [name for name in predictor.encoder.names if name not in features.columns and "=" in name]
    probabilities = predictor(features.with_columns(pl.lit(0.0).alias(name) for name in absent))
    each = {
        "subject": records.table.subjects(),
        "time": records.table.frame[options.time],
        "grade": features["current_grade"].cast(pl.String),
    }
    return pl.DataFrame(each | {f"p_{grade}": column for grade, column in zip(grades, probabilities.T)})
