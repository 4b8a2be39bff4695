"""The report on who benefits. Without evidence that the effect varies, it names no covariate and no subgroup."""

from typing import TYPE_CHECKING

from erplan.kinds.subgroups import terms
from erplan.kinds.subgroups.options import SubgroupsOptions
from erplan.record import Description
from erplan.report import figures, shared_tables
from erplan.report.blocks import Figure, Section, Table, shell
from erplan.report.numbers import ESTIMATE_SHELL, P_SHELL, estimate, fixed, number, p_equals, p_value, percent, series
from erplan.report.view import Entry, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Subgroups = View[SubgroupsOptions]
NAMES = {
    "deeprab": "DeepRAB",
    "causal_forest": "Causal forest",
    "xgboost_ml": "XGBoostML",
    "lrmo": "LRMO",
    "lrmc": "LRMC",
}
_METHODS_TITLE = "The methods side by side, on patients that they did not see"
_METHODS_COLUMNS = ("Method", "Heterogeneity p", "RATE (95% CI)", "RATE less the first's", "Gain over treating all")
_SHOWN = 12


def section(view: Subgroups) -> Section:
    test, average = view.one(terms.HETEROGENEITY, method=view.first_method), view.one(terms.AVERAGE_EFFECT)
    findings = [
        f"On average, {_measure(view)} differed by {estimate(average, True)} for {_contrast(view)}; {_better(view)}."
    ]
    evidence = f"{NAMES[view.first_method]}, {p_equals(test['p_value'])}"
    blocks: list[Table | Figure | str] = [_methods(view), _targeting(view)]
    if test["p_value"] < 0.05 and test["rejected"] != 0:
        findings += [f"There is evidence that the effect varies between patients ({evidence}).", *_who_benefits(view)]
        blocks += [_groups(view), _group_table(view), _importance(view), _importance_table(view)]
    else:
        controlled = ", which does not survive the control of multiplicity" * (test["p_value"] < 0.05)
        findings += [
            f"There is no evidence that the effect varies between patients ({evidence}{controlled}), so no biomarker "
            "and no subgroup is named. That does not show the effect to be the same for all: trials have little "
            "power to tell."
        ]
    return Section(findings, [*blocks, *shared_tables.overlap(view)])


def method(options: SubgroupsOptions, known: Description) -> list[str]:
    confounded = known.identification and known.identification.confounded
    chance = "by logistic regression on the confounders" if confounded else "which is the same for all"
    return [
        "Each patient gets a doubly robust score for the effect, from outcome models fitted on other patients and "
        f"from the chance of treatment, {chance}."
        + " A time to event enters as its restricted mean, adjusted for censoring."
        * bool(options.outcome.time),
        f"Patients are dealt into {options.folds} folds. Every method predicts each fold but the first from the folds "
        "before it, and is judged by the same scores there. Its one-sided test asks whether scores rise with predicted "
        "benefit. The findings rest on the first method alone; the others are for comparison. A rule is found on the "
        "early folds, and its effect is estimated on the rest.",
    ]


def shells(options: SubgroupsOptions) -> list[Table]:
    names = [NAMES[name] for name in options.methods or options.METHODS]
    return [shell(_METHODS_TITLE, _METHODS_COLUMNS, names, [P_SHELL, *[ESTIMATE_SHELL] * 3])]


def _measure(view: Subgroups) -> str:
    outcome = view.title(view.description.outcome)
    if view.options.horizon:
        return f"mean event-free {outcome} up to {number(view.options.horizon)}"
    return f"the risk of {outcome}" if view.description.outcome_type == "binary" else outcome


def _contrast(view: Subgroups) -> str:
    control, active = view.description.levels
    return f"{view.title(view.options.treatment)} {active} against {control}"


def _better(view: Subgroups) -> str:
    return f"{view.options.better} is better"


def _ranked(view: Subgroups) -> list[Entry]:
    return sorted(view.all(terms.IMPORTANCE, method=view.first_method), key=lambda entry: -entry["estimate"])


def _is_modifier(entry: Entry) -> bool:
    return entry["estimate"] >= 0.1 and entry["top_three_share"] >= 0.6


def _who_benefits(view: Subgroups) -> list[str]:
    leading = [
        f"{view.title(entry.variable)} (among the top three in {percent(entry['top_three_share'])} of resamples)"
        for entry in _ranked(view)[:3]
        if _is_modifier(entry)
    ]
    low, _, high = view.all(terms.SUBGROUP_EFFECT, method=view.first_method)
    sentences = [
        f"The leading modifier{'s are' if len(leading) > 1 else ' is'} {series(leading)}."
        if leading
        else "No single covariate leads reliably across resamples."
    ]
    if high["n"] > 1 and low["n"] > 1:
        sentences.append(
            f"The difference was {estimate(high, True)} in the third predicted to benefit most, and "
            f"{estimate(low, True)} in the third predicted to benefit least."
        )
    if rule := view.all(terms.RULE_EFFECT, method=view.first_method):
        inside, outside, difference = rule
        sentences.append(
            f"As a rule: {inside.level}. In patients not used to find it, the difference was {estimate(inside, True)} "
            f"for those who met it and {estimate(outside, True)} for the others ({p_equals(difference['p_value'])} "
            "between them)."
        )
    return sentences


def _methods(view: Subgroups) -> Table:
    rows = []
    for name in view.description.methods:
        paired = view.one(terms.RATE_DIFFERENCE, method=name)
        test, rate, gain = (
            view.one(term, method=name) for term in (terms.HETEROGENEITY, terms.RATE, terms.POLICY_GAIN)
        )
        treats_all = gain["share_treated"] == 1
        cells = [
            estimate(rate),
            estimate(paired) if paired else "",
            "treats everyone" if treats_all else estimate(gain),
        ]
        rows.append([NAMES[name], p_value(test["p_value"]), *cells])
    note = (
        f"Judged on {number(test['n'])} patients. RATE is the area under the targeting curve below; zero means that a "
        "method ranks patients no better than chance. The gain is in the outcome's units, from treating only those "
        "predicted to benefit. The p values are one-sided, and not adjusted for trying several methods."
    )
    return Table("methods", _METHODS_TITLE, _METHODS_COLUMNS, rows, [note])


def _targeting(view: Subgroups) -> Figure:
    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        for index, name in enumerate(view.description.methods):
            entries = view.all(terms.TARGETING, method=name)
            if index:
                axes.plot(
                    figures.values(entries, "at"),
                    figures.values(entries),
                    color=figures.colour(index),
                    label=NAMES[name],
                    lw=1,
                )
            else:
                figures.curve(axes, entries, figures.colour(0), NAMES[name], linewidth=2.2)
        figures.zero_line(axes)
        axes.set(
            xlabel="Share of patients treated, from the highest predicted benefit down",
            ylabel="Benefit beyond the average",
        )
        canvas.legend(loc="outside right upper")

    caption = (
        f"A curve above zero puts those who benefit more first. The band is {NAMES[view.first_method]}'s pointwise "
        "95% interval."
    )
    return Figure("targeting", "The targeting (RATE) curve", caption, draw, 3.0)


def _groups(view: Subgroups) -> Figure:
    def draw(canvas: "Canvas") -> None:
        axes, methods = canvas.subplots(), view.description.methods
        for index, name in enumerate(methods):
            x = [third + 0.1 * (index - (len(methods) - 1) / 2) for third in range(3)]
            figures.points(axes, x, view.all(terms.SUBGROUP_EFFECT, method=name), figures.colour(index), NAMES[name])
        figures.zero_line(axes)
        axes.axhline(
            view.one(terms.AVERAGE_EFFECT)["estimate"],
            color=figures.GREY,
            linestyle="--",
            linewidth=1,
            label="All patients",
        )
        axes.set_xticks(range(3), [name.capitalize() for name in view.distinct(terms.SUBGROUP_EFFECT, "group")])
        axes.set(xlabel="Predicted benefit", ylabel="Difference", xlim=(-0.5, 2.5))
        canvas.legend(loc="outside right upper")

    caption = f"The difference in {_measure(view)} for {_contrast(view)}, with 95% intervals; {_better(view)}."
    return Figure("groups", "The effect by predicted benefit", caption, draw, 3.0)


def _group_table(view: Subgroups) -> Table:
    rows = [_effect_row("All patients", view.one(terms.AVERAGE_EFFECT))]
    rows += [
        _effect_row(f"Predicted benefit: {entry.group}", entry)
        for entry in view.all(terms.SUBGROUP_EFFECT, method=view.first_method)
    ]
    rule = view.all(terms.RULE_EFFECT, method=view.first_method)
    rows += [
        _effect_row(label, entry)
        for label, entry in zip([rule[0].level, "Not meeting that rule"] if rule else [], rule)
    ]
    note = "Each group's patients took no part in fitting the model or the rule that placed them there."
    return Table(
        "groups",
        f"The effect in {NAMES[view.first_method]}'s groups",
        ["Group", "Patients", "Difference (95% CI)", "p"],
        rows,
        [note],
    )


def _effect_row(label: str, entry: Entry) -> list[str]:
    return [label, number(entry["n"]), estimate(entry), p_value(entry["p_value"])]


def _importance(view: Subgroups) -> Figure:
    ranked = _ranked(view)[:_SHOWN]

    def draw(canvas: "Canvas") -> None:
        left, right = canvas.subplots(1, 2, sharey=True, sharex=True)
        left.barh(range(len(ranked)), figures.values(ranked), 0.65)
        prognostic = [view.one(terms.PROGNOSTIC_IMPORTANCE, variable=entry.variable) for entry in ranked]
        right.barh(range(len(ranked)), figures.values(prognostic), 0.65, color=figures.GREY)
        figures.row_labels(left, [view.title(entry.variable) for entry in ranked])
        left.set(title="Predictive: changes the effect", xlabel="Share of importance")
        right.set(title="Prognostic: changes the outcome on control", xlabel="Share of importance")

    caption = (
        f"Predictive importance is {NAMES[view.first_method]}'s. A covariate can foretell the outcome and say nothing "
        "of who benefits."
    )
    return Figure("importance", "Predictive and prognostic covariates", caption, draw, 1.1 + 0.22 * len(ranked))


def _importance_table(view: Subgroups) -> Table:
    others, rows = view.description.methods[1:], []
    for entry in _ranked(view)[:_SHOWN]:
        prognostic = view.one(terms.PROGNOSTIC_IMPORTANCE, variable=entry.variable)["estimate"] >= 0.1
        role = series(["predictive"] * _is_modifier(entry) + ["prognostic"] * prognostic)
        theirs = (view.one(terms.IMPORTANCE, method=name, variable=entry.variable) for name in others)
        ranks = [number(other["rank"]) if other["estimate"] else "–" for other in theirs]
        rows.append(
            [view.title(entry.variable), role, fixed(entry["estimate"], 2), percent(entry["top_three_share"]), *ranks]
        )
    note = (
        "Stability is the share of 10 random halves of the patients in which a covariate was among the top three. "
        "Predictive means an importance of 0.1 or more and a stability of 60% or more; prognostic, a prognostic "
        "importance of 0.1 or more."
    )
    columns = ["Covariate", "Role", "Importance", "Stability", *(f"Rank in {NAMES[name]}" for name in others)]
    return Table("importance", "Importance and its stability", columns, rows, [note], stubs=2)
