"""The report on adverse events. Drivers are named only where the model has shown that they help."""

from typing import TYPE_CHECKING

import polars as pl

from erplan.kinds.adverse_events.options import AdverseEventsOptions
from erplan.record import Description
from erplan.report import figures
from erplan.report.blocks import Figure, Section, Table, shell
from erplan.report.figures import values
from erplan.report.numbers import ESTIMATE_SHELL, estimate, fixed, number, percent, series
from erplan.report.view import Entry, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

AdverseEvents = View[AdverseEventsOptions]
_MAIN = {"selected": "Selected model", "markov": "Markov table", "carry_forward": "Carry forward"}
_SCORES = {
    "log_loss": "Log loss",
    "ranked_probability_score": "Ranked probability score",
    "weighted_f1": "Weighted F1",
    "macro_f1": "Macro F1",
}
_TITLE = "The model against the baselines, on patients outside its choice"
_BY_PATIENT = "Brackets hold 95% intervals by patient."


def section(view: AdverseEvents) -> Section:
    reliability = {
        f"Grade {grade}": view.all("reliability", method="selected", group=grade) for grade in view.description.levels
    }
    blocks: list[Table | Figure | None] = [_performance(view), _rises(view), _within(view), _by_grade(view)]
    blocks += [figures.reliability("The selected model's reliability", reliability), _predictive_check(view)]
    if _is_better(view):
        blocks += [_importance(view), _dependence(view), _patient(view)]
    return Section(_findings(view), [block for block in [*blocks, _refits(view), _candidates(view)] if block])


def method(options: AdverseEventsOptions, known: Description) -> list[str]:
    target = f"the first visit at least {number(options.horizon)} days later" if options.horizon else "the next visit"
    future = "As the plan asks, some inputs use what happened after the visit, which flatters every figure here."
    return [
        f"At each visit the grade at {target} is predicted. "
        + (
            future
            if options.baseline_from_later or options.time_to_next_visit
            else "No input uses anything after the visit."
        ),
        f"The learners ({', '.join(options.learners)}) and their average are tuned on each engineering "
        f"({', '.join(options.engineerings)}), by log loss. The first engineering's average is selected unless "
        "another leads by a standard error, or the Markov table does better. "
        "Isotonic calibration is kept only where it lowers the log loss. All of that, and the imputation, is "
        "repeated within each of five folds of patients, and judged on the fold that took no part. SHAP values are "
        "on the scale of probability, for a sample of unseen visits. They explain the prediction, and are not causal "
        "effects.",
    ]


def shells(options: AdverseEventsOptions) -> list[Table]:
    return [shell(_TITLE, ["Model", *_SCORES.values()], list(_MAIN.values()), [ESTIMATE_SHELL] * len(_SCORES))]


def _is_better(view: AdverseEvents) -> bool:
    return view.one("gain", method="selected")["lower"] > 0


def _covariates_help(view: AdverseEvents) -> bool:
    return _is_better(view) and view.one("refit", group="no covariates")["lower"] > 0


def _ranked(view: AdverseEvents, covariates_only: bool = False) -> list[Entry]:
    own = {*view.options.covariates, *view.options.time_varying}
    entries = [entry for entry in view.all("importance") if entry.variable in own or not covariates_only]
    return sorted(entries, key=lambda entry: -entry["estimate"])


def _name(view: AdverseEvents, name: str) -> str:
    return (
        view.title(name) if name in (*view.options.covariates, *view.options.time_varying) else name.replace("_", " ")
    )


def _findings(view: AdverseEvents) -> list[str]:
    gain, (selected, markov) = (
        view.one("gain", method="selected"),
        (fixed(view.one("log_loss", method=m)["estimate"], 3) for m in ("selected", "markov")),
    )
    f1 = [fixed(view.one("weighted_f1", method=name)["estimate"], 3) for name in ("selected", "carry_forward")]
    verdict = (
        f"predicts the next grade better than the baselines, by {percent(gain['share'])} in log loss"
        if _is_better(view)
        else "is no better than the baselines"
    )
    findings = [
        f"The model {verdict}: {selected} against the Markov table's {markov}, a difference of {estimate(gain, True)}.",
        f"Its weighted F1 is {f1[0]}, and that of carrying the current grade forward {f1[1]}: F1 mostly reflects that "
        "grades persist.",
    ]
    if _covariates_help(view):
        ranked = _ranked(view, covariates_only=True)
        leading = [
            view.title(entry.variable) for entry in ranked[:3] if entry["estimate"] >= 0.3 * ranked[0]["estimate"]
        ]
        findings.append(f"Among the covariates, it relies most on {series(leading)}.")
    elif view.one("refit", group="no covariates"):
        findings.append(
            "There is no evidence that the covariates add anything to the patient's own course, so none is named as "
            "a driver."
        )
    for term in ("onset", "worsening"):
        if (found := view.one(term, method="selected"))["events"] > 0 and _is_better(view):
            better = "better" if view.one(f"{term}_gain")["lower"] > 0 else "no better"
            findings.append(
                f"For {term} ({number(found['events'])} cases) its AUROC is {fixed(found['auroc'], 2)}, and it is "
                f"{better} than the Markov table."
            )
    for group, where in (("external", "In the external cohort"), ("follow-up", "In later follow-up")):
        if found := view.one("gain_within", group=group):
            findings.append(
                f"{where} it is {'better' if found['lower'] > 0 else 'no better'} than the Markov table, by "
                f"{estimate(found, True)}."
            )
    return findings


def _scores(view: AdverseEvents, method: str) -> list[str]:
    return [estimate(found) if (found := view.one(term, method=method)) else "–" for term in _SCORES]


def _performance(view: AdverseEvents) -> Table:
    choice = view.one("choice")
    names = _MAIN | {"uncalibrated": "Selected, never calibrated", "isotonic": "Selected, always calibrated"}
    notes = [
        f"{_BY_PATIENT} Lower is better for the first two scores. Carrying forward gives no probabilities, and so no "
        "log loss.",
        f"On all the patients the choice is {choice.level}, {'with' if choice['calibrated'] else 'without'} "
        f"calibration; {number(choice['folds'])} of the 5 folds chose the same.",
    ]
    return Table(
        "performance",
        _TITLE,
        ["Model", *_SCORES.values()],
        [[name, *_scores(view, key)] for key, name in names.items()],
        notes,
    )


def _candidates(view: AdverseEvents) -> Table:
    names = [name for name in view.distinct("log_loss", "method") if "/" in name]
    rows = [[name.replace("/", ", ").replace("_", " "), *_scores(view, name)] for name in names]
    note = f"{_BY_PATIENT} The best line here is flattered by being picked; the selected model's figures are not."
    return Table("candidates", "Each learner and engineering", ["Model", *_SCORES.values()], rows, [note])


def _rises(view: AdverseEvents) -> Table:
    rows = [
        [
            term.capitalize(),
            _MAIN[entry.method],
            number(entry["n"]),
            number(entry["events"]),
            estimate(entry),
            fixed(entry["auroc"], 2) if entry.method == "selected" else "–",
        ]
        for term in ("onset", "worsening")
        for entry in view.all(term)
    ]
    note = f"Onset is a rise from the lowest grade, and worsening a rise from any other. {_BY_PATIENT}"
    return Table(
        "rises", "Onset and worsening", ["", "Model", "Visits", "Cases", "Log loss", "AUROC"], rows, [note], stubs=2
    )


def _within(view: AdverseEvents) -> Table | None:
    rows = []
    for loss in view.all("log_loss_within", method="selected"):
        gain, f1 = (
            view.one(f"{t}_within", method="selected", group=loss.group, variable=loss.variable, level=loss.level)
            for t in ("gain", "weighted_f1")
        )
        label = f"{view.title(loss.variable)} {loss.level}" if loss.variable else loss.group.capitalize()
        rows.append([label, number(loss["n"]), estimate(loss), estimate(gain), estimate(f1)])
    columns = ["Visits of", "Visits", "Log loss", "Gain over Markov", "Weighted F1"]
    return (
        Table("validation", "The selected model in subgroups and held-out data", columns, rows, [_BY_PATIENT])
        if rows
        else None
    )


def _by_grade(view: AdverseEvents) -> Table:
    grades = view.description.levels
    rows = [
        [grade, *(number(entry["n"]) for entry in view.all("transitions", group=grade))]
        + [estimate(view.one(term, method="selected", level=grade)) for term in ("precision", "recall")]
        for grade in grades
    ]
    note = (
        "Counts are of visits at a grade, by the grade that followed. Precision and recall are the selected model's "
        "for that grade."
    )
    return Table(
        "grades",
        "Transitions, precision and recall",
        ["Grade", *(f"To {g}" for g in grades), "Precision", "Recall"],
        rows,
        [note],
    )


def _refits(view: AdverseEvents) -> Table:
    rows = [
        [e.group, fixed(e["log_loss"], 3), estimate(e) if e.group != "all inputs" else "", fixed(e["weighted_f1"], 3)]
        for e in view.all("refit")
    ]
    note = (
        "Each fold's best learned model, refitted without some inputs. The ten are ranked within each fold. "
        f"{_BY_PATIENT}"
    )
    return Table(
        "ablations", "Refits on fewer inputs", ["Refit", "Log loss", "Rise in log loss", "Weighted F1"], rows, [note]
    )


def _predictive_check(view: AdverseEvents) -> Figure:
    grades = view.description.levels

    def draw(canvas: "Canvas") -> None:
        for axes, grade in zip(figures.panels(canvas, len(grades), 4, sharey=True), grades):
            bins = view.all("predictive_check", level=grade)
            axes.fill_between(
                values(bins, "at"), values(bins, "limit_lower"), values(bins, "limit_upper"), alpha=0.25, linewidth=0
            )
            axes.plot(values(bins, "at"), values(bins, "observed"), "o-", color="black", markersize=3, linewidth=1)
            axes.set(title=f"Grade {grade}", xlabel="Days on treatment")
        canvas.axes[0].set_ylabel("Share of next visits")

    caption = "The line is observed. The ribbon holds 95% of the shares when each next grade is drawn from the model."
    return Figure("predictive_check", "Visual predictive check", caption, draw, 2.5 * -(-len(grades) // 4))


def _shown_inputs(view: AdverseEvents) -> list[str]:
    own = {entry.variable for entry in _ranked(view, covariates_only=True)}
    return [entry.variable for entry in _ranked(view) if _covariates_help(view) or entry.variable not in own]


def _importance(view: AdverseEvents) -> Figure:
    names = _shown_inputs(view)[:12]

    def draw(canvas: "Canvas") -> None:
        axes, left = canvas.subplots(), pl.zeros(len(names), eager=True)
        for grade in view.description.levels:
            widths = pl.Series(
                [view.one("importance_by_grade", variable=name, level=grade)["estimate"] for name in names]
            )
            axes.barh(range(len(names)), widths, 0.65, left=left, label=f"Grade {grade}")
            left += widths
        figures.row_labels(axes, [_name(view, name) for name in names])
        axes.set_xlabel("Mean absolute SHAP value")
        axes.legend(loc="lower right")

    return Figure(
        "importance",
        "What the model relies on",
        "The average change in each grade's probability.",
        draw,
        1 + 0.22 * len(names),
    )


def _dependence(view: AdverseEvents) -> Figure | None:
    names, worst = [entry.variable for entry in _ranked(view, covariates_only=True)[:3]], view.description.levels[-1]

    def draw(canvas: "Canvas") -> None:
        shap = view.file("shap.csv", "variable").filter("sampled")
        for axes, name in zip(figures.panels(canvas, len(names), sharey=True), names):
            own = shap.filter(variable=name)
            axes.plot(own["value"], own[f"shap_{worst}"], ".", markersize=3, alpha=0.6)
            figures.zero_line(axes)
            axes.set_xlabel(view.title(name))
            if levels := next(
                (v.levels for v in view.description.covariates if v.name == name and name in view.options.covariates),
                (),
            ):
                axes.set_xticks(range(len(levels)), levels)
        canvas.axes[0].set_ylabel(f"SHAP value for grade {worst}")

    caption = "Each point is a visit. A covariate's value includes all its engineered columns."
    return (
        Figure("dependence", "How the leading covariates move the risk", caption, draw, 2.7)
        if _covariates_help(view)
        else None
    )


def _patient(view: AdverseEvents) -> Figure:
    grades = view.description.levels

    def draw(canvas: "Canvas") -> None:
        shap = view.file("shap.csv", "variable").filter("shown")
        visits = view.file("predictions.csv", "grade", "next_grade", "time").filter(subject=shap["subject"][0])
        top, middle, bottom = canvas.subplots(3, sharex=True, height_ratios=[1, 2, 2])
        top.plot(
            visits["days"],
            [grades.index(grade) for grade in visits["next_grade"]],
            "o-",
            color="black",
            markersize=4,
            lw=1,
        )
        top.set_yticks(range(len(grades)), grades)
        top.set(title=f"Patient {shap['subject'][0]}", ylabel="Grade to come")
        middle.stackplot(
            visits["days"], *(visits[f"p_{g}"] for g in grades), labels=[f"Grade {g}" for g in grades], alpha=0.75
        )
        middle.set(ylabel="Predicted probability", ylim=(0, 1))
        for index, name in enumerate(_shown_inputs(view)[:4]):
            own = shap.filter(variable=name)
            bottom.plot(
                own["days"],
                own[f"shap_{grades[-1]}"],
                "o-",
                ms=3,
                lw=1,
                color=figures.colour(index + 3),
                label=_name(view, name),
            )
        figures.zero_line(bottom)
        bottom.set(xlabel="Days on treatment at the visit", ylabel=f"SHAP, grade {grades[-1]}")
        for axes in (middle, bottom):
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return Figure(
        "patient", "One patient's risk and its drivers", "Predicted by a model that did not see this patient.", draw, 5
    )
