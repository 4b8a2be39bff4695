"""The methods and terms that `exposure_response` writes to results.csv, besides those of `erplan.terms`."""

from erplan.results import CHI_SQUARE, IN_A_FAMILY, INTERVAL, TESTED, Term

ADJUSTED = "adjusted"
XGBOOST_SHAP = "xgboost_shap"
LINEAR = "linear"
LOG_LINEAR = "log_linear"
EMAX = "emax"
COX = "cox"
# These describe the data, whichever methods the plan names.
OBSERVED = "observed"
TRUTH = "truth"

WITH_MEANS = (ADJUSTED, LINEAR, LOG_LINEAR, EMAX)  # the methods that give a mean response with its interval
PLACEBO = "placebo"  # among the groups of exposure

_ON_A_CURVE = (*INTERVAL, "band_lower", "band_upper")
CURVE = Term("curve", _ON_A_CURVE)
PLOTTED_CURVE = Term("plotted_curve", _ON_A_CURVE)  # the figure's grid, where `curve` has just the plan's exposures
UNADJUSTED_CURVE = Term("unadjusted_curve", INTERVAL)
CURVE_WITHOUT_PLACEBO = Term("curve_without_placebo", INTERVAL)
FLAT = Term("flat", (*CHI_SQUARE, *IN_A_FAMILY))
FLAT_WITHOUT_PLACEBO = Term("flat_without_placebo", CHI_SQUARE)
SUPPORT = Term("overlap", ("supported_share",))
CONTRAST = Term("contrast", (*TESTED, "reference", "extrapolated"))
E_VALUE = Term("e_value", ("estimate", "for_limit"))
COVARIATE_EFFECT = Term("covariate_effect", (*TESTED, "reference"))

FIT = Term("fit", ("identified", "at_bound", "parameters", "aic"))
INTERCEPT = Term("intercept", INTERVAL)
SLOPE = Term("slope", (*TESTED, *IN_A_FAMILY))
SLOPE_PER_DOUBLING = Term("slope_per_doubling", (*TESTED, *IN_A_FAMILY))
E0 = Term("e0", INTERVAL)
MAXIMAL_EFFECT = Term("emax", TESTED)
EC50 = Term("ec50", INTERVAL)

HAZARD_RATIO = Term("hazard_ratio", (*TESTED, *IN_A_FAMILY))  # per doubling of exposure
RELATIVE_HAZARD = Term("relative_hazard", (*TESTED, "reference", "extrapolated"))  # for a contrast of exposures
COVARIATE_HAZARD_RATIO = Term("covariate_hazard_ratio", (*TESTED, "reference"))
PROPORTIONAL_HAZARDS = Term("proportional_hazards", CHI_SQUARE)

DOSE_RESPONSE = Term("dose_response", (*INTERVAL, "outside_share", "extrapolated"))
DOSE_DIFFERENCE = Term("dose_difference", TESTED)
PREDICTED_EXPOSURE = Term("predicted_exposure", ("p05", "median", "p95"))  # its `group` is one of the three below
FROM_THE_TRIAL = "trial"
BY_PROPORTIONALITY = "proportionality"
SIMULATED = "simulated"
DOSE_ADJUSTMENT = Term("dose_adjustment", ("confounder",))  # a variable of the set for the effect of dose on exposure
DOSE_EXPONENT = Term("dose_exponent", INTERVAL)
DOSE_CHECK = Term("dose_check", CHI_SQUARE)
OBSERVED_DIFFERENCE = Term("observed_difference", TESTED)
PREDICTED_DIFFERENCE = Term("predicted_difference", ("estimate",))
DISCREPANCY = Term("discrepancy", TESTED)  # the observed difference less the predicted one

# `n` counts rows. `missing` are the patients left out for a missing outcome or covariate.
ANALYSED = Term("analysed", ("population", "patients", "n", "missing", "on_placebo", "below_quantification"))
LANDMARK = Term("landmark", ("population", "n", "events", "censored", "without_exposure", "risk_from_start"))
_GROUP = ("n", "patients", "exposure_min", "exposure_max")
QUANTILE = Term("quantile", (*INTERVAL, *_GROUP))
QUARTILE = Term("quartile", (*_GROUP, "events"))  # a group of the Kaplan-Meier curves
DOSE_EXPOSURE = Term("dose_exposure", ("p05", "p25", "median", "p75", "p95", "n", "patients"))
OTHER_METRIC = Term("other_metric", ("correlation",))

SETTING = Term("setting", ("estimate",))
AUROC = Term("auroc", ("estimate",))
R_SQUARED = Term("r_squared", ("estimate",))
RELIABILITY = Term("reliability", ("predicted", "observed", "limit_lower", "limit_upper", "n"))
IMPORTANCE = Term("importance", ("estimate",))
SHAP = Term("shap", ("estimate", "spread_lower", "spread_upper", "n", "truth"))
OUT_OF_SAMPLE = "out of sample"
IN_SAMPLE = "in sample"

# The level of `dose_check`. It is fixed, so that a plan cannot turn the check off by asking for wider intervals.
CONFLICT_LEVEL = 0.05
