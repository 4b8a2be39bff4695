"""The methods and terms that `effect` writes to results.csv, besides those of `erplan.terms`."""

from erplan.results import CHI_SQUARE, INTERVAL, TESTED, Term
from erplan.terms import AS_HYPOTHESIS, COMPARED

ADJUSTED = "adjusted"
UNADJUSTED = "unadjusted"
MANTEL_HAENSZEL = "mantel_haenszel"
EXACT = "exact"
# These describe the data, whichever methods the plan names.
DESCRIPTIVE = "descriptive"
AALEN_JOHANSEN = "aalen_johansen"

RATIO = Term("ratio", COMPARED)
ODDS_RATIO = Term("odds_ratio", COMPARED)
CONDITIONAL_ODDS_RATIO = Term("conditional_odds_ratio", COMPARED)
HAZARD_RATIO = Term("hazard_ratio", COMPARED)
SUBDISTRIBUTION_HAZARD_RATIO = Term("subdistribution_hazard_ratio", COMPARED)
RATE_RATIO = Term("rate_ratio", COMPARED)
TREND = Term("trend", TESTED)

LOG_RANK = Term("log_rank", (*CHI_SQUARE, *AS_HYPOTHESIS))
GRAY = Term("gray", (*CHI_SQUARE, *AS_HYPOTHESIS))
CMH = Term("cmh", (*CHI_SQUARE, *AS_HYPOTHESIS))
FISHER = Term("fisher", ("p_value", *AS_HYPOTHESIS))

PROPORTIONAL_HAZARDS = Term("proportional_hazards", CHI_SQUARE)
PROPORTIONAL_ODDS = Term("proportional_odds", CHI_SQUARE)
DISPERSION = Term("dispersion", ("estimate", "se"))

SUMMARY = Term("summary", ("n", "percent", "mean", "sd", "min", "q1", "median", "q3", "max"))

INCIDENCE = Term("incidence", INTERVAL)  # at each of `times`
INCIDENCE_CURVE = Term("incidence_curve", ("estimate",))
