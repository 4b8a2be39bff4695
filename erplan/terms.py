"""The terms of results.csv that several kinds of analysis share. A kind declares its own in its `terms.py`."""

from erplan.results import CHI_SQUARE, IN_A_FAMILY, INTERVAL, TESTED, Term

AS_HYPOTHESIS = ("sign", "p_non_inferiority", *IN_A_FAMILY)  # what the primary term may have besides its own
COMPARED = (*TESTED, "df", *AS_HYPOTHESIS)

# `population` is the arm's size, and `n` those of them who were analysed.
PATIENTS = Term("patients", ("population", "n", "events", "percent", "competing", "time_at_risk"))
MEAN = Term("mean", (*INTERVAL, "df"))
DIFFERENCE = Term("difference", COMPARED)

SUBGROUP_EFFECT = Term("subgroup_effect", (*TESTED, "n", "n_arm", "n_versus", "events_arm", "events_versus"))
SUBGROUP_MISSING = Term("subgroup_missing", ("n",))
INTERACTION = Term("interaction", CHI_SQUARE)

OVERLAP = Term("overlap", ("n", "effective_n", "min", "p05", "median", "p95", "max"))
INDEPENDENCE = Term("independence", ("p_value", "adjusted_p_value"))

KAPLAN_MEIER = "kaplan_meier"  # the method of the terms below
_QUANTILE = ("estimate", "lower", "upper")
LOWER_QUARTILE = Term("lower_quartile", _QUANTILE)
MEDIAN = Term("median", _QUANTILE)
UPPER_QUARTILE = Term("upper_quartile", _QUANTILE)
SURVIVAL = Term("survival", INTERVAL)  # at each step of the curve, and at any stated time
CENSORED = Term("censored", ("estimate",))  # the curve's height at a time of censoring
AT_RISK = Term("at_risk", ("n",))
FOLLOW_UP = Term("follow_up", ("median", "max"))
