"""The report on the effect of each arm."""

import math
from typing import TYPE_CHECKING

from erplan.kinds.effect.options import EffectOptions
from erplan.record import Description
from erplan.report import figures, shared_tables
from erplan.report.blocks import INDENT, Figure, Section, Table, shell
from erplan.report.numbers import ESTIMATE_SHELL, P_SHELL, estimate, fixed, number, p_equals, p_value, series
from erplan.report.view import Entry, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Effect = View[EffectOptions]
_COLUMNS = ("Comparison", "Estimate (95% CI)", "SE", "p")
_NAMES = {
    "continuous": {"mean": "Least-squares mean", "difference": "Difference in means"},
    "binary": {
        "mean": "Marginal risk",
        "difference": "Risk difference",
        "ratio": "Risk ratio",
        "odds_ratio": "Marginal odds ratio",
        "conditional_odds_ratio": "Conditional odds ratio",
    },
    "time_to_event": {
        "mean": "Restricted mean time",
        "hazard_ratio": "Hazard ratio",
        "difference": "Difference in restricted mean time",
        "ratio": "Ratio of restricted mean times",
    },
}


def section(view: Effect) -> Section:
    blocks = [_arms(view), _comparisons(view), _kaplan_meier(view), *_subgroups(view), *shared_tables.overlap(view)]
    return Section(_findings(view), [block for block in blocks if block])


def method(options: EffectOptions, known: Description) -> list[str]:
    found = known.identification
    confounded = bool(found and found.confounded)
    columns = dict.fromkeys(["the arm", *options.model_columns, *(found.adjustment if found else ())])
    terms = series([name for name in columns if not (options.outcome.time and name in options.strata)])
    errors = "robust (HC3)" if options.variance == "robust" else "model-based"
    variance = {"ge": "Ge et al. (2011)", "ge_hc0": "Ge et al. (2011) on the HC0 covariance"}.get(
        options.variance or "", "Ye et al. (2023)"
    )
    sentences = {
        "continuous": f"A continuous outcome has an analysis of covariance on {terms}, with {errors} standard errors.",
        "binary": f"A binary outcome has a logistic model on {terms}"
        + ", with each covariate's interaction with the arm" * options.interactions
        + f". Its marginal risks come by g-computation, with the variance of {variance}.",
        "time_to_event": f"Hazard ratios come from one Cox model of all arms, with Efron's ties, on {terms}."
        + " Each arm is also compared with control by a log-rank test." * (not confounded)
        + f" The adjusted analysis is stratified by {', '.join(options.strata)}." * bool(options.strata)
        + " Kaplan-Meier limits are on the log-log scale.",
    }
    if confounded:
        sentences["continuous"] = sentences["binary"] = (
            f"As the diagram shows confounding, adjusted means and their contrasts are doubly robust in {terms}: "
            "augmented inverse-probability weighting, with a regression in each arm."
        )
    # Without data, a plain column may turn out to be either continuous or binary.
    stated = known.outcome_type or ("time_to_event" if options.outcome.time else options.outcome.event and "binary")
    text = list(dict.fromkeys(sentences[kind] for kind in ([stated] if stated else ["continuous", "binary"])))
    if options.horizon:
        text += [f"The restricted mean is up to {number(options.horizon)}; adjusted, it is doubly robust."]
    text += ["The unadjusted analysis has only the arm."] * ("unadjusted" in known.methods)
    text += ["Each subgroup repeats the analysis, and a Wald test compares its levels."] * bool(options.subgroups)
    return [" ".join(text)]


def shells(options: EffectOptions) -> list[Table]:
    others = [arm for arm in options.arms if arm != options.control] or ["Each arm"]
    measure = "Median" if options.outcome.time else "Mean or risk"
    tables = [
        shell(
            "The outcome in each arm",
            ["Arm", "Patients", f"{measure} (95% CI)"],
            [options.control, *others],
            ["xxx", ESTIMATE_SHELL],
        ),
        shell(
            "Comparisons of the arms",
            _COLUMNS,
            [f"{arm} against {options.control}" for arm in others],
            [ESTIMATE_SHELL, "x.xxx", P_SHELL],
        ),
    ]
    columns = ["Subgroup", "Patients", "Estimate (95% CI)", "Interaction p"]
    return tables + [
        shell("The effect in subgroups", columns, options.subgroups, ["xxx", ESTIMATE_SHELL, P_SHELL])
    ] * bool(options.subgroups)


def _names(view: Effect) -> dict[str, str]:
    names = _NAMES[view.description.outcome_type or "continuous"]
    return names | {"mean": "Mean"} if _confounded(view) and view.description.outcome_type == "continuous" else names


def _confounded(view: Effect) -> bool:
    return bool(view.description.identification and view.description.identification.confounded)


def _leading(view: Effect) -> str:
    return view.options.leading_term(_confounded(view))


def _shown_methods(view: Effect) -> tuple[str, ...]:
    """With nothing to adjust for, the two methods are one."""
    return view.description.methods if view.description.covariates else view.description.methods[:1]


def _findings(view: Effect) -> list[str]:
    term, (control, *others), findings = _leading(view), view.description.levels, []
    adjusted = "adjusted " * bool(view.first_method == "adjusted" and view.description.covariates)
    for arm in others:
        test, shown = (
            view.one(name, method=view.first_method, arm=arm, versus=control)
            for name in (term, term.replace("log_rank", "hazard_ratio"))
        )
        text = (
            f"{view.title(view.description.outcome)}, {arm} against {control}: the "
            f"{adjusted}{_names(view)[shown.term.name].lower()} was {estimate(shown, True)}, "
            f"{'log-rank ' * (term == 'log_rank')}{p_equals(test['p_value'])}."
        )
        if not math.isnan(test["rejected"]):
            text += (
                f" Under the control of multiplicity this is {'not ' * (not test['rejected'])}significant (adjusted "
                f"{p_equals(test['adjusted_p_value'])})."
            )
        findings.append(text)
    if trend := view.one("trend", method=view.first_method):
        findings.append(f"The test of a trend with dose gave {p_equals(trend['p_value'])}.")
    if tests := [entry for entry in view.all("interaction") if entry["df"] > 0]:
        low = [
            f"{view.title(e.variable)}{f' for {e.arm}' * (len(others) > 1)} ({p_equals(e['p_value'])})"
            for e in tests
            if e["p_value"] < 0.05
        ]
        outcome = f"these had p < 0.05: {'; '.join(low)}" if low else "none had p < 0.05"
        findings.append(f"Of {len(tests)} test{'s' * (len(tests) > 1)} of interaction with subgroups, {outcome}.")
    if _confounded(view):
        findings.append(
            "Treatment is confounded here: the unadjusted comparison is biased, and the adjusted one rests on the "
            "diagram."
        )
    return findings


def _median(entry: Entry) -> str:
    found, lower, upper = (
        "NR" if math.isnan(entry[key]) else number(entry[key], 4) for key in ("estimate", "lower", "upper")
    )
    return f"{found} ({lower} to {upper})"


def _arms(view: Effect) -> Table:
    kind, methods = (
        view.description.outcome_type,
        [name for name in _shown_methods(view) if view.all("mean", method=name)],
    )
    columns = [
        "Arm",
        "Patients",
        *["Events"] * (kind != "continuous"),
        *["Median (95% CI)"] * (kind == "time_to_event"),
    ]
    mean = _names(view)["mean"]
    columns += [f"{mean} (95% CI)" if name == "adjusted" else "Unadjusted (95% CI)" for name in methods]
    rows = []
    for arm in view.description.levels:
        size = view.one("patients", arm=arm)
        row = [arm, number(size["n"]), *[number(size["events"])] * (kind != "continuous")]
        row += [_median(view.one("median", arm=arm))] * (kind == "time_to_event")
        rows.append(row + [estimate(view.one("mean", method=name, arm=arm)) for name in methods])
    notes = ["NR is not reached."] * (kind == "time_to_event")
    notes += [f"Means are of event-free time up to {number(view.options.horizon or 0)}."] * bool(view.options.horizon)
    if imputed := [f"{v.name} ({v.missing})" for v in view.description.covariates if v.missing]:
        notes.append(f"Missing covariates were imputed, and marked in the model: {', '.join(imputed)}.")
    return Table("arms", f"{view.title(view.description.outcome)} in each arm", columns, rows, notes)


def _comparisons(view: Effect) -> Table:
    rows, blank = [], ["", "", ""]
    for name in _shown_methods(view):
        qualifier = f", {name}" * bool(view.description.covariates)
        for term, title in _names(view).items():
            if term != "mean" and (entries := view.all(term, method=name)):
                rows += [
                    [title + qualifier, *blank],
                    *(_row(f"{INDENT}{e.arm} against {e.versus}", e) for e in entries),
                ]
        if tests := view.all("log_rank", method=name):
            stratified = ", stratified" * bool(name == "adjusted" and view.options.strata)
            if stratified or name == _shown_methods(view)[-1]:
                rows.append([f"Log-rank test{stratified}", *blank])
                for test in tests if len(tests) > 2 else tests[1:]:
                    label = f"{test.arm} against {test.versus}" if test.arm else "All arms"
                    rows.append(
                        [
                            INDENT + label,
                            f"χ² {fixed(test['chi_square'], 2)}, {number(test['df'])} df",
                            "",
                            p_value(test["p_value"]),
                        ]
                    )
        rows += [
            _row(f"Trend per unit of {view.title(view.options.dose)}{qualifier}", e)
            for e in view.all("trend", method=name)
        ]
    notes = ["P values are not adjusted for multiplicity."]
    if view.description.outcome_type != "continuous":
        notes.append(
            "A ratio's standard error is that of its logarithm."
            + " The trend is in the log odds or log hazard." * bool(view.options.dose)
        )
    if covariates := [variable.name for variable in view.description.covariates]:
        notes.append(f"Adjusted for {', '.join(covariates)}.")
    return Table(
        "comparisons", f"{view.title(view.description.outcome)}: comparisons of the arms", _COLUMNS, rows, notes
    )


def _row(label: str, entry: Entry) -> list[str]:
    return [label, estimate(entry), number(entry["se"]), p_value(entry["p_value"])]


def _kaplan_meier(view: Effect) -> Figure | None:
    arms = view.description.levels

    def draw(canvas: "Canvas") -> None:
        axes, risk = canvas.subplots(2, sharex=True, height_ratios=[13, len(arms)])
        for index, arm in enumerate(arms):
            steps, colour = view.all("survival", arm=arm), figures.colour(index)
            times = [0, *figures.values(steps, "at"), view.one("follow_up", arm=arm)["max"]]
            level, lower, upper = (
                [1, *figures.values(steps, key), steps[-1][key]] for key in ("estimate", "lower", "upper")
            )
            axes.step(times, level, where="post", color=colour, label=arm)
            axes.fill_between(times, lower, upper, step="post", color=colour, alpha=0.13, linewidth=0)
            for entry in view.all("at_risk", arm=arm):
                risk.text(entry.at, index, number(entry["n"]), ha="center", va="center", color=colour)
        axes.set(ylim=(0, 1.02), ylabel="Share without the event", xlabel=view.title(view.description.outcome))
        axes.set_xticks(figures.values(view.all("at_risk", arm=arms[0]), "at"))
        axes.tick_params(labelbottom=True)
        axes.legend()
        figures.row_labels(risk, arms)
        risk.set(title="At risk", frame_on=False)
        risk.xaxis.set_visible(False)

    caption = "With pointwise 95% intervals. The curves are not adjusted."
    return (
        Figure("kaplan_meier", "Kaplan-Meier curves", caption, draw, 3.9 + 0.22 * len(arms))
        if view.all("survival")
        else None
    )


def _subgroups(view: Effect) -> list[Table | Figure]:
    if not view.options.subgroups:
        return []
    term, (control, *others) = _leading(view).replace("log_rank", "hazard_ratio"), view.description.levels
    rows, labels, measure = [], ["All patients"], _names(view)[term]
    for arm in others:
        for test in view.all("interaction", arm=arm):
            rows.append(
                [
                    view.title(test.variable) + f": {arm} against {control}" * (len(others) > 1),
                    "",
                    "",
                    p_value(test["p_value"]),
                ]
            )
            rows += [
                [INDENT + e.level, number(e["n"]), estimate(e), ""]
                for e in view.all("subgroup_effect", arm=arm, variable=test.variable)
            ]
    labels += [f"{view.title(entry.variable)}: {entry.level}" for entry in view.all("subgroup_effect", arm=others[0])]

    def draw(canvas: "Canvas") -> None:
        for axes, arm in zip(figures.panels(canvas, len(others), len(others), sharey=True), others):
            overall = view.one(term, method=view.first_method, arm=arm, versus=control)
            figures.forest(
                axes, labels, [overall, *view.all("subgroup_effect", arm=arm)], null=float(term != "difference")
            )
            axes.set(title=f"{arm}\nagainst {control}", xlabel=measure)
            if term != "difference":
                figures.ratio_axis(axes)

    notes = [
        f"{view.title(e.variable)} is missing for {number(e['n'])} patients." for e in view.all("subgroup_missing")
    ]
    return [
        Table(
            "subgroups",
            "The effect in subgroups",
            ["Subgroup", "Patients", f"{measure} (95% CI)", "Interaction p"],
            rows,
            notes,
        ),
        Figure(
            "subgroups",
            "The effect in subgroups",
            "With 95% intervals, not adjusted for multiplicity.",
            draw,
            1.3 + 0.24 * len(labels),
        ),
    ]
