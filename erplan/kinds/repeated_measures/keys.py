"""Checks that an analysis's keys fit together. A key that would be ignored is refused."""

from collections.abc import Sequence

from erplan.errors import Problems, nearest
from erplan.kinds.repeated_measures.options import RepeatedMeasuresOptions
from erplan.kinds.repeated_measures.quantities import DIFFERENCE_IN_MEANS
from erplan.report.comparisons import margin_problem


def check_keys(options: RepeatedMeasuresOptions, problems: Problems) -> None:
    if options.imputing_methods and not options.imputation:
        problems.add(
            "imputation",
            f'{options.imputing_methods[0]!r} needs imputation = "jackknife" (conditional means) or "rubin" (multiple '
            "imputation). Their standard errors estimate different things, so the plan must name one.",
        )
    for key in ("delta", "tipping_point", "responder"):
        if getattr(options, key) and not options.imputing_methods:
            problems.add(key, 'This acts on imputed values. Add a method such as "missing_at_random" to `methods`.')
    if options.responder and options.imputation == "jackknife":
        problems.add("responder", 'A conditional mean has no spread, so it miscounts responders. Use "rubin".')
    if options.delta_per_visit and not (options.delta or options.tipping_point):
        problems.add("delta_per_visit", "There is no `delta` or `tipping_point`, so this would be ignored. Remove it.")
    message = margin_problem(DIFFERENCE_IN_MEANS, options.better, options.margin)
    if message:
        problems.add("margin", message)


def check_named_arms(options: RepeatedMeasuresOptions, arms: Sequence[str], problems: Problems) -> None:
    for key, by_arm in (("delta", options.delta), ("tipping_point", options.tipping_point)):
        for arm in by_arm if isinstance(by_arm, dict) else ():
            if arm not in arms:
                problems.add(key, f"{arm!r} is not an arm. {nearest(arm, arms)}")
