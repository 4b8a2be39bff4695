"""Turns the fitted models into the rows of results.csv, and the files of the analysis's folder."""

import io
from dataclasses import dataclass

import numpy as np
import polars as pl

from erplan.features.columns import TIME_ON_TREATMENT
from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.alerts import add_alerts
from erplan.kinds.adverse_events.baselines import carried_forward, unsmoothed_table
from erplan.kinds.adverse_events.drivers import ExplainedVisits
from erplan.kinds.adverse_events.explanation import FoldExplanation
from erplan.kinds.adverse_events.forecast import Forecast
from erplan.kinds.adverse_events.grade_predictor import LEARNERS, GradePredictor
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.kinds.adverse_events.performance import Forecasts, Scorecard
from erplan.kinds.adverse_events.prepare import PreparedVisits, VisitPairs
from erplan.kinds.adverse_events.selection import MARKOV_TABLE, Choice, Development, Search
from erplan.kinds.adverse_events.terms import CARRY_FORWARD, MARKOV, SELECTED
from erplan.learners import storage
from erplan.results import Results
from erplan.seeds import Seed


@dataclass(frozen=True)
class FittedModels:
    search: Search
    choices: list[Choice]  # each made without one fold
    final: Choice  # made with all
    predictor: GradePredictor  # the final choice, fitted on all
    explanations: list[FoldExplanation]
    is_shown: np.ndarray  # the visits of the patient whose risk is drawn


def results_of(models: FittedModels, options: AdverseEventsOptions, prepared: PreparedVisits, seed: Seed) -> Results:
    grades = prepared.description.levels
    visits = prepared.development
    data = models.search.data
    results = Results()
    scorecard = Scorecard(results, grades, options.confidence)

    forecasts = _with_carry_forward(models.search.out_of_sample(models.choices), visits, prepared)
    _add_performance(scorecard, forecasts, options, prepared, seed / "performance")
    held = [data.folds == fold for fold in models.search.folds]
    shares = data.gathered([unsmoothed_table(visits[~rows], visits[rows], len(grades)) for rows in held])
    scorecard.add_gain_over_unsmoothed(forecasts[SELECTED], shares, terms.DEVELOPMENT)
    _add_choice(results, models.final, models.choices)
    _add_held_out(scorecard, models.predictor, data, prepared, seed)

    explained = ExplainedVisits.of(models.explanations, visits.values, grades)
    explained.add_importance(results)
    explained.add_directions(results)
    leading = explained.leading(options.all_covariates)
    _add_losses_without_inputs(scorecard, models.explanations, leading, data, visits, seed / "refits")

    predictions = _predictions(prepared, data.folds, forecasts[SELECTED])
    results.files["predictions.csv"] = predictions
    results.files["shap.csv"] = explained.by_visit(predictions, models.is_shown)
    results.files["model.npz"] = _saved(models.predictor, grades)
    return results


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
