"""The terms of `kind = "subgroups"`."""

from erplan.results import IN_A_FAMILY, INTERVAL, TESTED, Term

AVERAGE_EFFECT = Term("average_effect", (*TESTED, "n"))
HETEROGENEITY = Term("heterogeneity", ("z", "p_value", "n", *IN_A_FAMILY))
IMPORTANCE = Term("importance", ("estimate", "rank", "top_three_share", "median_rank"))
PROGNOSTIC_IMPORTANCE = Term("prognostic_importance", ("estimate",))
SUBGROUP_EFFECT = Term("subgroup_effect", (*TESTED, "n"))
RULE_EFFECT = Term("rule_effect", (*TESTED, "n"))
CALIBRATION = Term("calibration", INTERVAL)
RATE = Term("rate", TESTED)
TARGETING = Term("targeting", INTERVAL)
POLICY_GAIN = Term("policy_gain", (*TESTED, "share_treated"))
RATE_DIFFERENCE = Term("rate_difference", TESTED)
POLICY_GAIN_DIFFERENCE = Term("policy_gain_difference", TESTED)
OVERLAP = Term("overlap", ("min", "p05", "median", "p95", "max", "n", "effective_n"))
