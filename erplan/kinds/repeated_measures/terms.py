"""The methods and terms that `repeated_measures` writes to results.csv, besides those of `erplan.terms`."""

from erplan.results import INTERVAL, TESTED, Term

MMRM = "mmrm"
MISSING_AT_RANDOM = "missing_at_random"
JUMP_TO_REFERENCE = "jump_to_reference"
COPY_REFERENCE = "copy_reference"
COPY_INCREMENTS = "copy_increments"
IMPUTING = (MISSING_AT_RANDOM, JUMP_TO_REFERENCE, COPY_REFERENCE, COPY_INCREMENTS)
DESCRIPTIVE = "descriptive"  # describes the data, whichever methods the plan names

HYPOTHETICAL = "hypothetical"
TREATMENT_POLICY = "treatment_policy"
STRATEGIES = (HYPOTHETICAL, TREATMENT_POLICY)

AVERAGE_MEAN = Term("average_mean", (*INTERVAL, "df"))
AVERAGE_DIFFERENCE = Term("average_difference", (*TESTED, "df"))
ARM_BY_VISIT = Term("arm_by_visit", ("f", "numerator_df", "df", "p_value"))

# One for each structure tried, which is the `group`. Those that were not used have a reason.
STRUCTURE = Term("covariance_structure", ("used", "minus_2_log_likelihood"))
COVARIANCE = Term("covariance", ("covariance", "correlation"))  # of `visit` with the visit in `level`
RESIDUALS = Term("residuals", ("n", "beyond_3"))

TIPPING_POINT = Term("tipping_point", ("estimate",))
TIPPING_BOUNDARY = Term("tipping_boundary", ("estimate",))  # `at` control's delta
# `at` the arm's delta, with control's as the `level`.
TIPPING_MAP = Term("tipping_map", ("estimate", "p_value", "p_non_inferiority", "holds"))
MONTE_CARLO_ERROR = Term("monte_carlo_error", ("se",))

RESPONDERS = Term("responders", INTERVAL)
RESPONDER_DIFFERENCE = Term("responder_difference", TESTED)
RESPONDER_ODDS_RATIO = Term("responder_odds_ratio", TESTED)

SUMMARY = Term("summary", ("n", "mean", "sd", "min", "q1", "median", "q3", "max"))
PATTERN = Term("pattern", ("n", "percent"))  # the `level` is one of these, and a dropout has the last `visit` seen
COMPLETE = "complete"
WITH_GAPS = "with_gaps"
DROPOUT = "dropout"
NO_OUTCOME = "no_outcome"
EVENTS = Term("intercurrent_events", ("n", "percent"))  # the `level` is the strategy
SET_ASIDE = Term("set_aside", ("n",))  # values

RESIDUALS_FILE = "residuals.csv"
