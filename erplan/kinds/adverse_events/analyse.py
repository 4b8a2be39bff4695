"""Selects a model of the next grade, judges it on patients outside that choice, and explains it."""

import io
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from erplan.features.columns import TIME_ON_TREATMENT
from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.alerts import add_alerts
from erplan.kinds.adverse_events.baselines import carried_forward, unsmoothed_table
from erplan.kinds.adverse_events.drivers import ExplainedVisits
from erplan.kinds.adverse_events.explanation import FoldExplainer, FoldExplanation
from erplan.kinds.adverse_events.forecast import Forecast
from erplan.kinds.adverse_events.grade_predictor import LEARNERS, GradePredictor
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.kinds.adverse_events.performance import Forecasts, Scorecard
from erplan.kinds.adverse_events.prepare import FOLDS, PreparedVisits, VisitPairs
from erplan.kinds.adverse_events.selection import MARKOV_TABLE, Choice, Development, Search
from erplan.kinds.adverse_events.terms import CARRY_FORWARD, MARKOV, SELECTED
from erplan.learners import storage
from erplan.learners.folds import assign_folds
from erplan.parallel import spread
from erplan.results import Results
from erplan.seeds import Seed


def analyse(options: AdverseEventsOptions, prepared: PreparedVisits, seed: Seed) -> Results:
    grades = prepared.description.levels
    visits = prepared.development
    data = Development(visits.features, visits.y, len(grades), _folds(visits, seed / "folds"))
    # Without a time-varying covariate, all engineerings are the same.
    engineerings = options.engineerings if options.time_varying else options.engineerings[:1]
    search = Search(data, engineerings, options.learners, seed / "search")
    choices = [search.choose(unseen=fold) for fold in search.folds]
    final = search.choose()

    is_shown = _visits_of_one_patient(visits, options.patient)
    values = visits.values.select(pl.all().to_physical().cast(pl.Float64)).to_numpy()
    explainer = FoldExplainer(data, values, _ablations(options), is_shown, seed / "explanation")
    explanations, predictor = _explain_and_refit(explainer, choices, final, seed / "final")

    results = Results()
    scorecard = Scorecard(results, grades, options.confidence)
    forecasts = _with_carry_forward(search.out_of_sample(choices), visits, prepared)
    _add_performance(scorecard, forecasts, options, prepared, seed / "performance")
    shares = [unsmoothed_table(visits[data.folds != f], visits[data.folds == f], len(grades)) for f in search.folds]
    scorecard.add_gain_over_unsmoothed(forecasts[SELECTED], data.gathered(shares), terms.DEVELOPMENT)
    _add_choice(results, final, choices)
    _add_held_out(scorecard, predictor, data, prepared, seed)

    explained = ExplainedVisits.of(explanations, visits.values, grades)
    explained.add_importance(results)
    explained.add_directions(results)
    leading = explained.leading(options.all_covariates)
    _add_losses_without_inputs(scorecard, explanations, leading, data, visits, seed / "refits")

    predictions = _predictions(prepared, data.folds, forecasts[SELECTED])
    results.files["predictions.csv"] = predictions
    results.files["shap.csv"] = explained.by_visit(predictions, is_shown)
    results.files["model.npz"] = _saved(predictor, grades)
    return results


def _folds(visits: VisitPairs, seed: Seed) -> np.ndarray:
    """Patients are dealt to the folds by the rarest grade that they reach."""
    commonest_first = np.argsort(-np.bincount(visits.y))
    rarity = np.argsort(commonest_first)
    return assign_folds(FOLDS, seed.rng(), rarity[visits.y], visits.patients)


def _visits_of_one_patient(visits: VisitPairs, patient: str | None) -> np.ndarray:
    """Of the plan's patient, or else of the one whose grade changed most often."""
    if patient is None:
        changes = np.bincount(visits.patients, visits.y != visits.recorded)
        return visits.patients == changes.argmax()
    return (visits.subjects == patient).to_numpy()


def _ablations(options: AdverseEventsOptions) -> dict[str, tuple[str, ...]]:
    ablations = dict(options.ablations)
    if options.all_covariates:
        ablations[terms.NO_COVARIATES] = options.all_covariates
    return ablations


def _explain_and_refit(
    explainer: FoldExplainer, choices: list[Choice], final: Choice, seed: Seed
) -> tuple[list[FoldExplanation], GradePredictor]:
    """Each fold's best learned model is explained, even where the Markov table beat it.

    The fit on all patients is one more task beside those, so that it keeps no worker waiting.
    """
    everyone = np.ones(len(explainer.data.y), bool)
    tasks: list[Callable[[], Any]] = [partial(explainer, fold, choice.learned) for fold, choice in enumerate(choices)]
    tasks.append(partial(explainer.data.refit, final.best, everyone, seed))
    *explanations, predictor = spread("explaining", operator.call, tasks)
    return explanations, final.calibrated(predictor)


def _forecast(probabilities: np.ndarray, visits: VisitPairs) -> Forecast:
    return Forecast(probabilities, visits.y, visits.current, visits.patients)


def _with_carry_forward(predicted: dict[str, np.ndarray], visits: VisitPairs, prepared: PreparedVisits) -> Forecasts:
    """The selected model and the two baselines come first."""
    carried = carried_forward(prepared.development, visits, len(prepared.description.levels))
    in_order = {SELECTED: predicted[SELECTED], MARKOV: predicted[MARKOV], CARRY_FORWARD: carried} | predicted
    return {method: _forecast(probabilities, visits) for method, probabilities in in_order.items()}


def _add_held_out(
    scorecard: Scorecard, predictor: GradePredictor, data: Development, prepared: PreparedVisits, seed: Seed
) -> None:
    """The final model, in the external cohort and in later follow-up."""
    markov = data.refit(MARKOV_TABLE, np.ones(len(data.y), bool), seed)
    for cohort, visits in prepared.held_out.items():
        predicted = {SELECTED: predictor(visits.features.frame), MARKOV: markov(visits.features.frame)}
        forecasts = _with_carry_forward(predicted, visits, prepared)
        scorecard.add_within(forecasts, seed / cohort, group=cohort)
        shares = unsmoothed_table(prepared.development, visits, data.grades)
        scorecard.add_gain_over_unsmoothed(forecasts[SELECTED], shares, cohort)


def _add_performance(
    scorecard: Scorecard, forecasts: Forecasts, options: AdverseEventsOptions, prepared: PreparedVisits, seed: Seed
) -> None:
    visits = prepared.development
    scorecard.add_overall(forecasts, seed)
    for name in options.subgroups:
        scorecard.add_subgroups(forecasts, visits.values[name], seed)
    highest = len(scorecard.grades) - 1
    at_lowest = visits.current == 0
    scorecard.add_rise(terms.ONSET, terms.ONSET_GAIN, forecasts, at_lowest)
    if options.hides_grade_under_way:
        can_rise = at_lowest
        if highest > 1:
            scorecard.add_worsening_of_unknown_grades()
    else:
        can_rise = visits.current < highest
        scorecard.add_rise(terms.WORSENING, terms.WORSENING_GAIN, forecasts, can_rise & ~at_lowest)
    add_alerts(scorecard.results, forecasts, can_rise, options.thresholds, options.confidence)
    scorecard.add_reliability(forecasts)
    scorecard.add_predictive_check(forecasts[SELECTED], visits.values[TIME_ON_TREATMENT].to_numpy(), seed)
    scorecard.add_transitions(forecasts[SELECTED], prepared.known_grades)


def _add_losses_without_inputs(
    scorecard: Scorecard,
    explanations: list[FoldExplanation],
    leading: list[int],
    data: Development,
    visits: VisitPairs,
    seed: Seed,
) -> None:
    """What the refits lose, and what the same models lose when one of the leading covariates is averaged out.

    SHAP values also rank inputs that a model relies on by chance. Unseen patients are predicted no worse without them.
    """

    def forecast(by_fold: list[np.ndarray]) -> Forecast:
        return _forecast(data.gathered(by_fold), visits)

    refits = {name: forecast([fold.refits[name] for fold in explanations]) for name in explanations[0].refits}
    scorecard.add_refits(refits, seed)
    for j in leading:
        without = forecast([fold.model.without(j) for fold in explanations])
        reliance = refits[terms.ALL_INPUTS].gain_over(without).tested(scorecard.confidence)
        scorecard.results.add(SELECTED, terms.RELIANCE, reliance, variable=data.features.inputs[j])


def _add_choice(results: Results, final: Choice, choices: list[Choice]) -> None:
    agreeing = sum(choice.best.name == final.best.name for choice in choices)
    results.add(SELECTED, terms.CHOICE, {"calibrated": final.calibrate, "folds": agreeing}, level=final.best.name)
    for learner, value in final.best.settings:
        results.add(SELECTED, terms.SETTING, {"estimate": value}, group=learner, variable=LEARNERS[learner].SETTING)


def _predictions(prepared: PreparedVisits, folds: np.ndarray, forecast: Forecast) -> pl.DataFrame:
    visits = prepared.development
    grades = prepared.description.levels
    about = {
        "subject": visits.subjects,
        "time": visits.times,
        "days": visits.values[TIME_ON_TREATMENT],
        "grade": pl.Series(prepared.known_grades)[visits.current],
        "next_grade": pl.Series(grades)[visits.y],
        "fold": folds + 1,
    }
    return pl.DataFrame(about | {f"p_{grade}": p for grade, p in zip(grades, forecast.probabilities.T)})


def _saved(predictor: GradePredictor, grades: tuple[str, ...]) -> bytes:
    content = io.BytesIO()
    storage.save((predictor, grades), content)
    return content.getvalue()
