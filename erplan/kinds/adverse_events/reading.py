"""What the findings, tables and figures all ask of an analysis's results."""

from erplan.features.columns import CURRENT_GRADE
from erplan.kinds.adverse_events import terms
from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.report.sentences import Sentences
from erplan.report.view import Entry, View

AdverseEvents = View[AdverseEventsOptions]
SENTENCES = Sentences(__file__)


def gain_in(view: AdverseEvents, cohort: str) -> Entry:
    if cohort == terms.DEVELOPMENT:
        return view.one(terms.OVERALL.gain, method=terms.SELECTED)
    return view.one(terms.WITHIN.gain, group=cohort)


def beats_markov(view: AdverseEvents, cohort: str = terms.DEVELOPMENT) -> bool:
    """With its smoothing, and without."""
    return gain_in(view, cohort)["lower"] > 0 and view.one(terms.GAIN_OVER_UNSMOOTHED, group=cohort)["lower"] > 0


def covariates_help(view: AdverseEvents) -> bool:
    """Drivers are named only where the model has shown that it predicts worse without the covariates."""
    return beats_markov(view) and view.one(terms.REFIT, group=terms.NO_COVARIATES)["lower"] > 0


def ranked_inputs(view: AdverseEvents, grade: str | None = None) -> list[str]:
    """By their importance for one grade, or for all. Covariates are among them only if they help."""
    entries = view.all(terms.IMPORTANCE) if grade is None else view.all(terms.IMPORTANCE_BY_GRADE, level=grade)
    hidden = () if covariates_help(view) else view.options.all_covariates
    ranked = sorted(entries, key=lambda entry: -entry["estimate"])
    return [entry.variable for entry in ranked if entry.variable not in hidden]


def drivers(view: AdverseEvents) -> list[str]:
    """The leading covariates without which unseen patients are predicted worse, in the order of their importance."""
    if not covariates_help(view):
        return []
    return [entry.variable for entry in view.all(terms.RELIANCE) if entry["lower"] > 0]


def input_name(view: AdverseEvents, name: str) -> str:
    if name == CURRENT_GRADE and view.options.hides_grade_under_way:
        return "episode under way"
    return view.title(name) if name in view.options.all_covariates else in_words(name)


def in_words(name: str) -> str:
    """As in `random forest, last visits`."""
    return name.replace("/", ", ").replace("_", " ")


def event_name(view: AdverseEvents, event: str) -> str:
    """What an alert warns of."""
    if event == terms.HIGHEST_GRADE:
        return f"Grade {view.description.levels[-1]}"
    return "Onset" if view.options.hides_grade_under_way else "Any rise"
