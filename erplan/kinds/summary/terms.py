"""The methods and terms that `summary` writes to results.csv, besides `erplan.terms.DIFFERENCE`.

An empty `arm` is the total. A line of events has its organ class as `group` and its term as `level`.
"""

from erplan.results import Term

DESCRIPTIVE = "descriptive"
MIETTINEN_NURMINEN = "miettinen_nurminen"

_OF_NUMBERS = ("mean", "sd", "se", "min", "q1", "median", "q3", "max")
_OF_EVENTS = ("events", "time_at_risk", "rate", "event_rate")
SUMMARY = Term("summary", ("n", "percent", "missing", *_OF_NUMBERS, *_OF_EVENTS))

# `group` is the first category and `level` the second. `evaluated` counts the patients who have both, and `missing`
# those who have only the second.
SHIFT = Term("shift", ("n", "percent", "evaluated", "missing"))

# `variable` is the grade.
WORST_GRADE = Term("worst_grade", ("n", "percent"))

ANY_EVENT = "any event"  # as a `variable`
UNCODED = "(not coded)"  # as a term or an organ class
UNGRADED = "(not graded)"  # as a grade
