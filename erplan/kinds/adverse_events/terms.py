"""The terms of `kind = "adverse_events"`, and the labels that their rows carry."""

from dataclasses import dataclass

from erplan.results import INTERVAL, TESTED, Term

# Methods. Each candidate is one too, as in "xgboost/actual".
SELECTED = "selected"
MARKOV = "markov"
CARRY_FORWARD = "carry_forward"
ISOTONIC = "isotonic"
UNCALIBRATED = "uncalibrated"
OBSERVED = "observed"
ALWAYS_ALERT = "always_alert"

# What an alert warns of.
RISE = "rise"
HIGHEST_GRADE = "highest grade"

# Groups of visits.
DEVELOPMENT = "development"
EXTERNAL = "external"
FOLLOW_UP = "follow-up"
SUBGROUP = "subgroup"

# The refits that erplan makes besides the plan's ablations.
ALL_INPUTS = "all inputs"
NO_COVARIATES = "no covariates"
TOP_TEN = "ten most important inputs"

_LIMITS = ("estimate", "lower", "upper")
_AGAINST_LIMITS = ("observed", "predicted", "limit_lower", "limit_upper")


@dataclass(frozen=True)
class ScoreTerms:
    log_loss: Term
    gain: Term
    ranked_probability_score: Term
    weighted_f1: Term
    macro_f1: Term


# Only the cross-validated figures for all patients go by the bare names, so that those are easy to pick out.
OVERALL = ScoreTerms(
    Term("log_loss", (*INTERVAL, "n", "patients")),
    Term("gain", (*TESTED, "share")),
    Term("ranked_probability_score", INTERVAL),
    Term("weighted_f1", _LIMITS),
    Term("macro_f1", _LIMITS),
)
WITHIN = ScoreTerms(
    Term("log_loss_within", OVERALL.log_loss.statistics),
    Term("gain_within", OVERALL.gain.statistics),
    Term("ranked_probability_score_within", INTERVAL),
    Term("weighted_f1_within", _LIMITS),
    Term("macro_f1_within", _LIMITS),
)
GAIN_OVER_UNSMOOTHED = Term("gain_over_unsmoothed", TESTED)
PRECISION = Term("precision", _LIMITS)
RECALL = Term("recall", _LIMITS)

ONSET = Term("onset", (*INTERVAL, "auroc", "n", "events"))
ONSET_GAIN = Term("onset_gain", TESTED)
WORSENING = Term("worsening", ONSET.statistics)
WORSENING_GAIN = Term("worsening_gain", TESTED)

SENSITIVITY = Term("sensitivity", (*_LIMITS, "n"))
SPECIFICITY = Term("specificity", SENSITIVITY.statistics)
POSITIVE_PREDICTIVE_VALUE = Term("positive_predictive_value", SENSITIVITY.statistics)
FALSE_ALERTS = Term("false_alerts", SENSITIVITY.statistics)
NET_BENEFIT = Term("net_benefit", INTERVAL)
NET_BENEFIT_GAIN = Term("net_benefit_gain", TESTED)
DECISION_CURVE = Term("decision_curve", ("estimate",))

TRANSITIONS = Term("transitions", ("n",))
RELIABILITY = Term("reliability", (*_AGAINST_LIMITS, "n"))
PREDICTIVE_CHECK = Term("predictive_check", _AGAINST_LIMITS)

CHOICE = Term("choice", ("calibrated", "folds"))
SETTING = Term("setting", ("estimate",))
REFIT = Term("refit", (*TESTED, "log_loss", "weighted_f1"))

IMPORTANCE = Term("importance", ("estimate",))
IMPORTANCE_BY_GRADE = Term("importance_by_grade", ("estimate",))
RELIANCE = Term("reliance", TESTED)
SHAP_BY_LEVEL = Term("shap_by_level", ("estimate", "n"))
DIRECTION = Term("direction", ("estimate",))

# The `group` of a direction: which of an input's values go with a higher predicted grade.
HIGHER = "higher"
LOWER = "lower"
MIDDLE = "middle"
BOTH_ENDS = "both ends"
ONE_LEVEL = "one level"
UNCLEAR = "unclear"
