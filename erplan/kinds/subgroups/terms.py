"""The terms of `kind = "subgroups"`, and the labels that go with them."""

from erplan.results import IN_A_FAMILY, INTERVAL, TESTED, Term

# The methods of the rows that rest on no learner.
DOUBLY_ROBUST = "doubly_robust"
SCORE_TEST = "score_test"

LEVEL = 0.05  # of the global test, of the check of a rule, and the family-wise error of naming covariates

AVERAGE_EFFECT = Term("average_effect", (*TESTED, "n"))
HETEROGENEITY = Term("heterogeneity", ("z", "p_value", "n", *IN_A_FAMILY))
RATIO_HETEROGENEITY = Term("ratio_heterogeneity", ("z", "p_value"))  # `group` is the ratio
PREDICTIVE = Term("predictive", ("adjusted_p_value",))

IMPORTANCE = Term("importance", ("estimate", "rank", "top_three_share", "median_rank"))
PROGNOSTIC_IMPORTANCE = Term("prognostic_importance", ("estimate",))

SUBGROUP_EFFECT = Term("subgroup_effect", (*TESTED, "n"))
THIRDS = ("lowest third", "middle third", "highest third")

RULE_EFFECT = Term("rule_effect", (*TESTED, "n", "agreement"))  # `level` is the rule
MEETS_THE_RULE, THE_OTHERS, DIFFERENCE = "meets the rule", "the others", "difference"
RULE_CONDITION = Term("rule_condition", ("n",))  # `group` joins it to the one before, and `level` is its relation

CALIBRATION = Term("calibration", INTERVAL)
RATE = Term("rate", TESTED)
TARGETING = Term("targeting", INTERVAL)
POLICY_GAIN = Term("policy_gain", (*TESTED, "share_treated"))
RATE_DIFFERENCE = Term("rate_difference", TESTED)
POLICY_GAIN_DIFFERENCE = Term("policy_gain_difference", TESTED)
