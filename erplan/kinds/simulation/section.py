"""The report on simulated trials."""

from typing import TYPE_CHECKING

from erplan.kinds.simulation.options import SimulationOptions
from erplan.kinds.subgroups.section import NAMES
from erplan.record import Description
from erplan.report import figures
from erplan.report.blocks import Figure, Section, Table, shell
from erplan.report.numbers import fixed, percent, series
from erplan.report.view import Entry, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

Simulation = View[SimulationOptions]
_ERRORS = "Each cell is a mean, with its Monte Carlo standard error in brackets."
_INTERVAL_COLUMNS = ("Interval", "Cell", "Coverage", "Width", "Bias", "Absolute error")


def section(view: Simulation) -> Section:
    return _subgroups(view) if view.options.design == "subgroups" else _two_stage(view)


def method(options: SimulationOptions, known: Description) -> list[str]:
    shared = f"Each cell has {options.replicates} simulated trials, and every method gets the same ones."
    if options.design == "two_stage":
        return [
            f"{shared} They are the induction stage of a two-stage trial. SHAP bands are held against the true "
            f"marginal effect of exposure in each decile, with {options.bootstrap} samples each; the adjusted curve "
            "against the true risk."
        ]
    return [
        f"{shared} The AUC is for telling who truly benefits, among 2,000 new patients. A method detects the "
        f"biomarkers when it ranks x1 and x2 first and second. DeepRAB follows its {options.procedure} procedure, and "
        f"the forest and XGBoost are {'tuned by cross-validation' if options.tune_baselines else 'at their defaults'}."
    ]


def shells(options: SimulationOptions) -> list[Table]:
    if options.design == "two_stage":
        return [
            shell(
                "How often intervals cover the truth",
                _INTERVAL_COLUMNS,
                ["Interval"],
                ["n xxx", *["x.xxx (x.xxx)"] * 4],
            )
        ]
    return [shell("AUC for who benefits", ["Cell", "Each method"], options.scenario, ["x.xxx (x.xxx)"])]


def _mean(entry: Entry) -> str:
    return f"{fixed(entry['estimate'], 3)} ({fixed(entry['se'], 3)})"


def _subgroups(view: Simulation) -> Section:
    cells, methods = view.distinct("detection", "group"), view.description.methods
    findings = []
    for cell in cells[:12]:
        ranked = sorted(
            (entry for entry in view.all("auc", group=cell) if entry["n"]), key=lambda entry: -entry["estimate"]
        )
        scores = series([f"{NAMES[entry.method]} {fixed(entry['estimate'], 3)}" for entry in ranked])
        findings.append(
            f"Scenario {cell}: " + (f"the mean AUC was {scores}." if ranked else "nobody benefits, so there is no AUC.")
        )

    def table(term: str, title: str) -> Table:
        rows = [
            [cell, *(_mean(view.one(term, method=name, group=cell, variable="")) for name in methods)] for cell in cells
        ]
        return Table(term, title, ["Scenario", *(NAMES[name] for name in methods)], rows, [_ERRORS])

    def draw(canvas: "Canvas") -> None:
        axes = canvas.subplots()
        for index, name in enumerate(methods):
            rows = [row + 0.13 * (index - (len(methods) - 1) / 2) for row in range(len(cells))]
            entries = [view.one("auc", method=name, group=cell) for cell in cells]
            axes.errorbar(
                figures.values(entries),
                rows,
                xerr=figures.values(entries, "se"),
                fmt="o",
                ms=4,
                lw=1,
                label=NAMES[name],
            )
        figures.row_labels(axes, cells)
        axes.set_xlabel("AUC")
        canvas.legend(loc="outside right upper")

    figure = Figure(
        "auc", "AUC for who benefits", "Means, with one Monte Carlo standard error.", draw, 1.2 + 0.55 * len(cells)
    )
    return Section(
        findings, [table("auc", "AUC for who benefits"), figure, table("detection", "Both biomarkers detected")]
    )


def _two_stage(view: Simulation) -> Section:
    findings, blocks = [], []
    for cell in view.distinct("coverage", "group"):
        if auc := {entry.variable: fixed(entry["estimate"], 2) for entry in view.all("auc", group=cell)}:
            findings.append(
                f"With {cell}, untuned XGBoost had an AUROC of {auc['untuned, in sample']} in sample and "
                f"{auc['untuned, out of sample']} out of it; tuned, {auc['tuned, in sample']} and "
                f"{auc['tuned, out of sample']}. The best possible is {auc['best possible']}."
            )
        covered = [f"{percent(entry['estimate'])} for {_interval(entry)}" for entry in view.all("coverage", group=cell)]
        findings.append(f"With {cell}, the share of 95% intervals that covered the truth was {series(covered)}.")
    if rows := [[entry.variable.capitalize(), entry.group, _mean(entry)] for entry in view.all("auc")]:
        blocks.append(Table("auroc", "XGBoost's AUROC", ["Model", "Cell", "AUROC"], rows, [_ERRORS], stubs=2))
    terms = ("coverage", "width", "bias", "absolute_error")
    rows = [
        [
            _interval(e),
            e.group,
            *(_mean(view.one(term, method=e.method, group=e.group, variable=e.variable)) for term in terms),
        ]
        for e in view.all("coverage")
    ]
    note = f"{_ERRORS} The adjusted curve is on the scale of risk, and SHAP values on that of log odds."
    return Section(
        findings,
        [*blocks, Table("coverage", "How often intervals cover the truth", _INTERVAL_COLUMNS, rows, [note], 2)],
    )


def _interval(entry: Entry) -> str:
    return f"SHAP by {entry.variable}" if entry.variable else "the adjusted curve"
