"""Selects a model of the next grade, and judges it against the baselines on patients outside that choice."""

import io
from functools import partial

import numpy as np
import polars as pl

from erplan.features.engineering import Features
from erplan.kinds.adverse_events import performance
from erplan.kinds.adverse_events.explanation import Explained, explain, inputs_of
from erplan.kinds.adverse_events.grade_models import SETTING_NAMES
from erplan.kinds.adverse_events.grade_scores import Forecast
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.kinds.adverse_events.prepare import FOLDS, PreparedVisits
from erplan.kinds.adverse_events.selection import Candidate, Choice, Development, Search
from erplan.learners import storage
from erplan.learners.folds import assign_folds
from erplan.parallel import spread
from erplan.results import Results
from erplan.seeds import Seed

NO_COVARIATES = "no covariates"


def analyse(options: AdverseEventsOptions, prepared: PreparedVisits, seed: Seed) -> Results:
    used, grades, results = prepared.cohort == "development", prepared.description.levels, Results()
    y, patients, frame = prepared.y[used], prepared.patients[used], prepared.features.frame.filter(used)
    rarity = np.argsort(np.argsort(-np.bincount(y)))  # patients are dealt by the rarest grade that they reach
    data = Development(
        Features(frame, prepared.features.columns),
        y,
        len(grades),
        assign_folds(FOLDS, (seed / "folds").rng(), rarity[y], patients),
    )
    search = Search(
        data,
        options.engineerings if options.time_varying else options.engineerings[:1],
        options.learners,
        seed / "search",
    )
    choices = [search.choose(unseen=fold) for fold in search.folds]

    def forecast(probabilities: np.ndarray, rows: np.ndarray = used) -> Forecast:
        return Forecast(probabilities, prepared.y[rows], prepared.current[rows], prepared.patients[rows])

    crossed = {name: forecast(found) for name, found in _out_of_sample(search, choices).items()}
    crossed["carry_forward"] = forecast(np.eye(len(grades))[prepared.current[used]])
    performance.add_all(results, crossed, grades, frame, options.subgroups, seed / "performance")

    final, everyone = search.choose(), np.ones(len(y), bool)
    predictor = final.calibrated(data.refit(final.best, everyone, seed / "final"))
    results.add(
        "selected",
        "choice",
        level=final.best.name,
        calibrated=final.calibrate,
        folds=sum(c.best.name == final.best.name for c in choices),
    )
    for learner, value in final.best.settings:
        results.add("selected", "setting", group=learner, variable=SETTING_NAMES[learner], estimate=value)
    models = {"selected": predictor, "markov": data.refit(Candidate(""), everyone, seed)}
    for cohort in ("external", "follow-up"):
        if (rows := prepared.cohort == cohort).any():
            found = {
                name: forecast(model(prepared.features.frame.filter(rows)), rows) for name, model in models.items()
            }
            found["carry_forward"] = forecast(np.eye(len(grades))[prepared.current[rows]], rows)
            performance.add_scores(results, found, grades, seed / cohort, group=cohort)

    subjects = prepared.table.subjects().filter(used)
    changes = np.bincount(patients, y != prepared.current[used])
    shown = (subjects == (options.patient or subjects[int(np.argmax(changes[patients]))])).to_numpy()
    ablations = dict(options.ablations)
    if options.covariates or options.time_varying:
        ablations[NO_COVARIATES] = (*options.covariates, *options.time_varying)
    explained = spread("explaining", partial(explain, data, ablations, shown, seed / "explanation"), enumerate(choices))
    refits = {
        name: forecast(_gathered(data.folds, [fold.refits[name] for fold in explained])) for name in explained[0].refits
    }
    performance.add_refits(results, refits, seed / "refits")

    each = pl.DataFrame(
        {
            "subject": subjects,
            "time": prepared.table.frame[options.time].filter(used),
            "days": frame["time_on_treatment"],
        }
    )
    each = each.with_columns(
        grade=pl.Series(grades)[prepared.current[used]], next_grade=pl.Series(grades)[y], fold=data.folds + 1
    )
    results.files["predictions.csv"] = each.with_columns(
        pl.Series(f"p_{g}", p) for g, p in zip(grades, crossed["selected"].probabilities.T)
    )
    results.files["shap.csv"] = _add_importance(results, data, explained, grades, each, shown)
    storage.save((predictor, grades), saved := io.BytesIO())
    results.files["model.npz"] = saved.getvalue()
    return results


def _out_of_sample(search: Search, choices: list[Choice]) -> dict[str, np.ndarray]:
    """Each fold as predicted by what the other folds chose: the model, its settings and its calibration."""
    parts: dict[str, list[np.ndarray]] = {"selected": [], "isotonic": [], "uncalibrated": []}
    for fold, choice in enumerate(choices):
        held = search.data.folds == fold
        raw = search.predictions(choice.best)[held]
        found = {
            "selected": choice.isotonic(raw) if choice.calibrate else raw,
            "isotonic": choice.isotonic(raw),
            "uncalibrated": raw,
        }
        for name, probabilities in (found | {c.name: search.predictions(c)[held] for c in choice.tuned}).items():
            parts.setdefault(name, []).append(probabilities)
    return {name: _gathered(search.data.folds, found) for name, found in parts.items()}


def _gathered(folds: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    whole = np.empty((len(folds), parts[0].shape[1]))
    whole[np.argsort(folds, kind="stable")] = np.concatenate(parts)
    return whole


def _add_importance(
    results: Results,
    data: Development,
    explained: list[Explained],
    grades: tuple[str, ...],
    each: pl.DataFrame,
    shown: np.ndarray,
) -> pl.DataFrame:
    """Add each input's mean absolute SHAP value, and return the values by visit."""
    rows, sampled, shap = (
        np.concatenate([getattr(fold, name) for fold in explained]) for name in ("rows", "sampled", "shap")
    )
    frames, frame = [], data.features.frame
    for name, values in zip(inputs_of(data), shap.transpose(1, 0, 2)):
        importance = np.abs(values[sampled]).mean(0)
        results.add("selected", "importance", variable=name, estimate=importance.sum())
        for grade, part in zip(grades, importance):
            results.add("selected", "importance_by_grade", variable=name, level=grade, estimate=part)
        value = frame[next(column.name for column in data.features.columns if column.source == name)]
        about = {
            "variable": pl.lit(name),
            "value": value.to_physical().cast(pl.Float64)[rows],
            "sampled": sampled,
            "shown": shown[rows],
        }
        frames.append(
            each.select("subject", "days")[rows].with_columns(
                **about, **{f"shap_{g}": v for g, v in zip(grades, values.T)}
            )
        )
    return pl.concat(frames)
