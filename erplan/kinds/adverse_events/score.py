"""Predicts the next grade after new visits, with a saved model."""

from pathlib import Path

import polars as pl

from erplan import record
from erplan.data.catalog import Catalog
from erplan.data.roster import Roster
from erplan.data.table import DataTable
from erplan.features.columns import CURRENT_GRADE
from erplan.features.engineering import engineer
from erplan.features.grades import UNDER_WAY
from erplan.features.records import read_records
from erplan.kinds.adverse_events.grade_predictor import GradePredictor
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.learners import storage
from erplan.plan.names import folder_name


def score(options: AdverseEventsOptions, catalog: Catalog, model: Path) -> pl.DataFrame:
    predictor, grades = storage.load(model, tuple[GradePredictor, tuple[str, ...]])
    options = _as_fitted(options, predictor, grades)
    visits = catalog.table(options.data)
    register = _subjects(catalog)
    if register is not None:
        wanted = {name.casefold() for name in options.all_covariates}
        visits = Roster.with_columns_of(register, visits, lambda column: column.casefold() in wanted)
    records = read_records(visits, options, catalog.table, register=register, fitted_on=_covariates_of(model))
    features = engineer(records, options).frame
    about = {
        "subject": records.table.subjects(),
        "time": records.table.column(options.time),
        "grade": features[CURRENT_GRADE].cast(pl.String),
    }
    return pl.DataFrame(about | {f"p_{grade}": p for grade, p in zip(grades, predictor(features).T)})


def _subjects(catalog: Catalog) -> DataTable | None:
    """The data set of [study] subjects, if it was given for the new patients."""
    name = catalog.plan.study.subjects
    if name is None or not (name in catalog.frames or catalog.sets[name].path):
        return None
    return catalog.table(name)


def _as_fitted(
    options: AdverseEventsOptions, predictor: GradePredictor, grades: tuple[str, ...]
) -> AdverseEventsOptions:
    """New visits may lack some grades, and must be numbered as the model's were.

    The model's own levels say whether it saw the grade of an episode under way, as every model of 0.1.0 did.
    """
    recorded = grades[1:] if options.episodes else grades
    before_merging = tuple(member for grade in recorded for member in options.merge.get(grade, [grade]))
    options = options.model_copy(update={"grades": options.grades or before_merging})
    if options.episodes is None:
        return options
    (current,) = (covariate for covariate in predictor.encoder.covariates if covariate.name == CURRENT_GRADE)
    episodes = options.episodes.model_copy(update={"grade_known_from_start": UNDER_WAY not in current.levels})
    return options.model_copy(update={"episodes": episodes})


def _covariates_of(model: Path) -> tuple[record.Variable, ...]:
    """Their types and levels, from the manifest of the run that saved the model."""
    analyses = record.opened(record.Manifest, model.parent.parent / record.MANIFEST).analyses
    (own,) = (found for name, found in analyses.items() if folder_name(name) == model.parent.name)
    return own.description.covariates
