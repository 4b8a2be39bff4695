"""The methods and terms that `concentration_qt` writes to results.csv."""

from erplan.results import INTERVAL, TESTED, Term

LINEAR_MIXED = "linear_mixed"
DESCRIPTIVE = "descriptive"

# ICH E14: an effect is excluded if the upper limit of the two-sided 90% interval is below 10 ms.
THRESHOLD = 10.0
E14_CONFIDENCE = 0.9

_COEFFICIENT = (*TESTED, "df")
SLOPE = Term("slope", _COEFFICIENT)
TREATMENT = Term("treatment", _COEFFICIENT)  # of being on the drug, at a concentration of zero
BASELINE = Term("baseline", _COEFFICIENT)
QUADRATIC = Term("quadratic", _COEFFICIENT)  # in a second model, which checks that a line will do
RANDOM_EFFECTS = Term(
    "random_effects", ("sd_intercept", "sd_slope", "correlation", "sd_period", "sd_residual", "singular")
)

# `at` an arm's geometric mean Cmax, or without an arm at a concentration of the plan.
PLACEBO_CORRECTED = Term("placebo_corrected", (*INTERVAL, "df", "upper_90", "below_10_ms", "extrapolated"))
FITTED_LINE = Term("fitted_line", INTERVAL)
DECILE = Term("decile", (*INTERVAL, "n", "concentration"))  # numbered in `level`

SUBJECTS = Term("patients", ("population", "n", "n_ecgs"))
CMAX = Term("cmax", ("n", "geometric_mean", "cv_percent"))

# Observed at each time, which is the `visit`. Changes are from baseline, less those on placebo.
CONCENTRATION = Term("concentration", ("mean",))
QTC_CHANGE = Term("qtc_change", INTERVAL)
HEART_RATE_CHANGE = Term("heart_rate_change", INTERVAL)
# The clearest rise in the change from the peak of concentration, whose time is the `level`, to a later `visit`.
HYSTERESIS = Term("hysteresis", ("estimate", "se", "p_value"))

ECGS_FILE = "ecgs.csv"
